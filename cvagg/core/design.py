"""The design of a validation: which fold tested which row, and what is independent of what.

It follows from the truth, the folds, the groups and the times, never from what a model predicted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import encode, index_of, plain, show
from .rows import Rows, with_levels_of
from .segments import Segments, code_type, pick, tally
from .splits import Split
from .task import Task

# Time folds that share less than this part of their times only touch, as when a cut splits a day.
LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class Finding:
    """Something about a result that deserves a look.

    Parameters
    ----------
    code : str
        A stable name, listed in the manual's page on checks.
    message : str
        What was seen.
    evidence : dict
        The numbers behind it.
    advice : str
        What to do.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([0, 0, 0, 1], [0, 0, 0, 0])
    >>> finding = result.checks()[-1]
    >>> finding.code, finding.evidence
    ('class-never-predicted', {'labels': [1], 'support': 1.0})
    """

    code: str
    message: str
    evidence: dict[str, Any]
    advice: str

    def __str__(self) -> str:
        return f"[{self.code}] {self.message} {self.advice}"


NOT_RECORDED = "are not yet recorded"  # stands in `Folds.failed`, in place of an error


@dataclass(frozen=True, eq=False)
class Folds:
    """What is known of each fold. Mappings are keyed by the fold's position."""

    names: np.ndarray
    repeat: np.ndarray  # the name of the repeat that each fold belongs to
    temporal: bool = False  # the folds test successive stretches of time
    shuffled_dates: bool = False  # the rows have times, and the folds mix them
    splits: Sequence[Split] | None = None  # to fit the same folds again
    # Over time, for each input row: the first fold that trained on it, or else `len(folds)`.
    first_trained: np.ndarray | None = None
    first_step: np.ndarray | None = None  # in a subset of time folds, where each fold began
    unseen: Mapping[int, np.ndarray] = field(default_factory=dict)  # labels missing in training
    layout: np.ndarray | None = None  # (folds, 2, bins): percent of rows trained on, and tested
    notes: tuple[str, ...] = ()  # what the splitter wants the reader to know
    findings: tuple[Finding, ...] = ()  # what only X or the estimator could show
    failed: Mapping[int, str] = field(default_factory=dict)  # the error of each failed fold
    error_score: float = np.nan  # a failed fold's score
    params: tuple[Mapping[str, Any], ...] = ()  # what each fold's model chose, as JSON values

    @classmethod
    def numbered(cls, count: int) -> "Folds":
        """Make folds 0 to `count` - 1 of a single repeat."""
        return cls(np.arange(count), np.zeros(count, dtype=np.intp))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_unfinished(self) -> bool:
        """Whether the folds that lack predictions are those that a loop has not yet come to."""
        return NOT_RECORDED in self.failed.values()

    @property
    def missing(self) -> str:
        """How many folds lack predictions, and why."""
        why = NOT_RECORDED if self.is_unfinished else "failed"
        return f"{len(self.failed):,} of {len(self):,} folds {why}"

    def name(self, position: int) -> Any:
        """Return a fold's name as a Python value."""
        return plain(self.names[position])

    def named(self, name: Any) -> np.ndarray:
        """Mark the folds with this name. Where no name could be a position, a number is one."""
        names = pd.Index(self.names)
        may_be_name = names.dtype.kind in "iuf" and names.isin([name, *range(len(self))]).any()
        by_position = isinstance(name, int | np.integer) and not may_be_name
        chosen = np.asarray((np.arange(len(self)) if by_position else names) == name)
        if not chosen.any():
            raise ValueError(f"There is no fold {name!r}. The folds are {show(self.names)}.")
        return chosen

    @property
    def index(self) -> pd.Index:
        """Each fold's name, with its repeat's where the name alone is not unique."""
        if (names := pd.Index(self.names, name="fold", copy=True)).is_unique:
            return names
        return pd.MultiIndex.from_arrays([self.repeat, names], names=["repeat", "fold"])

    @cached_property
    def repeats(self) -> tuple[np.ndarray, np.ndarray]:
        """The names of the repeats, and each fold's position among them."""
        return encode(self.repeat, "repeat")


@dataclass(frozen=True, eq=False)
class Design:
    """One entry for each time that a fold tested a row, in no particular order."""

    rows: Rows
    folds: Folds
    fold: np.ndarray  # positions in `folds`
    y_true: np.ndarray
    weight: np.ndarray | None = None
    row: np.ndarray | None = None  # positions in `rows`; None means 0, 1, 2, ...
    line: np.ndarray | None = None  # positions in a stored table that lists some rows again

    def __len__(self) -> int:
        return len(self.y_true)

    @property
    def task(self) -> Task:
        """What is predicted."""
        return self.rows.task

    @property
    def n_rows(self) -> int:
        """The number of input rows, tested or not."""
        rows = self.rows
        return int(rows.weight.sum()) if rows.counted and rows.weight is not None else len(rows)

    @property
    def positions(self) -> np.ndarray:
        """Each entry's position among the rows."""
        return np.arange(len(self)) if self.row is None else self.row

    @property
    def input_positions(self) -> np.ndarray:
        """Each entry's position in the input: that of its row, or of its line in a stored table."""
        return self.positions if self.line is None else self.line

    @cached_property
    def group(self) -> np.ndarray | None:
        """Each entry's position among the names of the groups."""
        return pick(self.rows.group, self.row)

    @property
    def times(self) -> pd.Index | None:
        """Each entry's time."""
        return pick(self.rows.time, self.row)

    @property
    def sample_weight(self) -> np.ndarray | None:
        """The user's weights, if there are any."""
        return None if self.rows.counted else self.weight

    @property
    def copies(self) -> np.ndarray | None:
        """How many rows each entry stands for, where that is not one."""
        return self.weight if self.rows.counted else None

    def require_rows(self, purpose: str) -> None:
        """Refuse a table of confusion cells."""
        if self.rows.counted:
            raise ValueError(
                f"{purpose} needs rows, and a result made from counts has no rows. See "
                "fold_counts(), or use from_predictions."
            )

    def is_class(self, code: int, entries: Any = slice(None)) -> np.ndarray:
        """Mark the entries whose truth is, or includes, this class."""
        if self.task.is_multilabel:
            return self.y_true[entries, code]
        return self.y_true[entries] == code

    def with_weight(self, entries: np.ndarray) -> np.ndarray:
        """Leave out those of some entries whose weight is 0."""
        return entries if self.weight is None else entries[self.weight[entries] > 0]

    @property
    def input_order(self) -> np.ndarray:
        """The entries in the order in which users see them: by repeat, and then by row."""
        return self.positions if self.row is None else np.lexsort((self.row, self.by_repeat.codes))

    def align(self, values: Any, name: str) -> np.ndarray:
        """Return where each entry's value stands among a user's values for the rows.

        A pandas object is matched by its index, and anything else by position in the input. One
        with the very index of `CVResult.predictions` has a value for each prediction.
        """
        self.require_rows(f"Reading {name} row by row")
        index, rows, row = index_of(values), self.rows, self.positions
        line = self.input_positions
        if index is not None and (rows.n_lines or not index.equals(rows.labels)):
            order = self.input_order
            if with_levels_of(rows.labels, index).equals(rows.labels[row[order]]):
                shown = np.argsort(order)
                is_also_input = index.equals(rows.line_labels)
                if is_also_input and not values.iloc[shown].equals(values.iloc[line]):
                    raise ValueError(
                        f"{name} has the index of both the stored table and result.predictions, "
                        f"which list the repeats in different orders. For a column of that table, "
                        f"pass {name}.to_numpy(). Or sort the table by repeat."
                    )
                return shown
        return rows.locate(values, name, row, line)

    @property
    def coverage(self) -> dict[str, int]:
        """The number of rows, and of those that were tested never and more than once."""
        if self.row is None or self.rows.counted:
            return {"n_rows": self.n_rows, "never_tested": 0, "tested_again": 0}
        tests = pick(np.bincount(self.row, minlength=self.n_rows), self.rows.selected)
        never, again = int((tests == 0).sum()), int((tests > 1).sum())
        return {"n_rows": len(tests), "never_tested": never, "tested_again": again}

    @cached_property
    def pool(self) -> Segments:
        """All entries as one segment."""
        return Segments(np.broadcast_to(np.uint8(0), len(self)), 1)

    @cached_property
    def by_fold(self) -> Segments:
        """A segment for each fold."""
        return Segments(self.fold, len(self.folds))

    @cached_property
    def by_row(self) -> Segments:
        """A segment for each row."""
        return _compact(self.positions, len(self.rows))

    @cached_property
    def by_repeat(self) -> Segments:
        """A segment for each repeat."""
        names, of_fold = self.folds.repeats
        return self.pool if len(names) == 1 else Segments(of_fold[self.fold], len(names))

    @cached_property
    def first_steps(self) -> np.ndarray:
        """The step at which each time fold began, or else the number of rows if it is empty."""
        if self.folds.first_step is not None:  # a subset's own entries may not show it
            return self.folds.first_step
        first = np.full(len(self.folds), len(self.rows))
        np.minimum.at(first, self.fold, self.rows.steps[self.positions])
        return first

    @property
    def is_whole(self) -> bool:
        """Whether every fold has all its test rows, which a subset or a failed fold has not."""
        sizes, splits = self.by_fold.sizes().tolist(), self.folds.splits
        if splits is None:
            return all(sizes) and self.rows.selected is None
        return all(sizes) and sizes == [len(split.test) for split in splits]

    @property
    def is_fixed(self) -> bool:
        """Whether these are a fixed model's predictions, which have no folds of their own."""
        return len(self.folds) == 1 and self.folds.layout is None and not self.rows.counted

    @cached_property
    def unit(self) -> Literal["row", "group", "time fold"]:
        """What counts as one independent observation. Within a single group, that is the row."""
        if self.folds.temporal:
            return "time fold"
        return "row" if self.group is None or (self.group == self.group[:1]).all() else "group"

    @cached_property
    def clusters(self) -> Segments | None:
        """The groups, or the blocks of time folds; `None` where rows are the units."""
        if self.unit != "time fold":
            return None if self.unit == "row" else _compact(self.unit_codes, self.n_groups)
        # A block is a first fold, and the later ones that overlap it in time. A forecast's error
        # builds up from where its fold began, so that counts even if only its last step is kept.
        ends = pd.Series(self.rows.steps[self.positions]).groupby(self.fold).max()
        spans = pd.DataFrame({"first": self.first_steps[ends.index], "last": ends})
        blocks, block, reach = np.zeros(len(self.folds), code_type(len(self.folds))), -1, -1
        for fold, first, last in spans.sort_values(["first", "last"]).itertuples():
            if reach - first + 1 <= LEAST_OVERLAP * (last - first + 1):
                block, reach = block + 1, last
            blocks[fold] = block
        return Segments(blocks[self.fold], int(blocks.max()) + 1)

    @property
    def unit_codes(self) -> np.ndarray:
        """Each entry's unit. All entries of one row have the same, in any subset too."""
        if self.unit == "group" and self.group is not None:
            return self.group
        return self.positions if self.clusters is None else self.clusters.codes

    @cached_property
    def n_units(self) -> float:
        """The number of clusters, or else of rows, that have any weight. Repeats add none."""
        if self.clusters is not None:
            return float(np.count_nonzero(self.clusters.sizes(self.weight)))
        if self.copies is not None:
            return float(self.copies.sum())
        rows = len(self) if self.weight is None else np.count_nonzero(self.weight)
        return rows / self.times_tested

    def deal(self, n_parts: int) -> Segments:
        """Deal whole units at random into parts. Every table of these rows gets the same deal."""
        counts = {"row": len(self.rows), "group": self.n_groups, "time fold": len(self.folds)}
        count = counts[self.unit]
        return Segments(_deal(count, n_parts)[self.unit_codes], min(count, n_parts))

    @property
    def overlaps(self) -> bool:
        """Whether some time folds test the same stretch of time."""
        blocks = self.clusters if self.folds.temporal else None
        return blocks is not None and blocks.count < int(np.count_nonzero(self.by_fold.sizes()))

    @cached_property
    def knows_rows(self) -> bool:
        """Whether it is known which entries are of one row. Repeats without `row=` hide that."""
        if len(self.folds.repeats[0]) == 1 or self.line is not None or not len(self):
            return True
        fitted_here = self.folds.layout is not None
        return self.row is not None and (fitted_here or self.by_row.sizes().max() > 1)

    @cached_property
    def times_tested(self) -> float:
        """How often the row of a typical entry was tested."""
        if not len(self) or (len(self.folds.repeats[0]) == 1 and not self.folds.temporal):
            return 1.0
        if not self.knows_rows:  # any repeat may then hold the same rows as any other
            return float(np.count_nonzero(self.by_repeat.sizes()))
        tests = self.by_row.sizes()
        return float(tests @ tests / len(self))

    @cached_property
    def sides(self) -> np.ndarray:
        """The number of rows `(2, folds, classes)` in and out of each class. Weight 0 is no row."""
        rows = self.copies if self.sample_weight is None else (self.sample_weight > 0).astype(float)
        if self.task.has_classes:
            inside = tally([self.fold, self.y_true], (len(self.folds), len(self.task.labels)), rows)
        else:
            inside = self.by_fold.sums(self.y_true * (True if rows is None else rows[:, None]))
        return np.array([inside, self.by_fold.sizes(rows)[:, None] - inside], dtype=np.float64)

    @property
    def n_groups(self) -> int:
        """The number of groups that the folds were drawn from, whether or not they are tested."""
        return 0 if self.rows.group_names is None else len(self.rows.group_names)

    @cached_property
    def groups_per_fold(self) -> float:
        """How many equal groups a typical row's fold is worth. Without groups, infinitely many."""
        if self.unit != "group" or self.group is None or not len(self):
            return np.inf
        pairs = self.group.astype(np.int64) * len(self.folds) + self.fold
        pairs, rows = np.unique(pairs, return_counts=True)
        sizes = self.by_fold.sizes()[pairs % len(self.folds)]
        return float(len(self) / (rows**2 / sizes).sum())


def _compact(codes: np.ndarray, count: int) -> Segments:
    """Divide by codes, in their order. A small subgroup does not pay for all that it lacks."""
    if count <= 2 * len(codes):
        return Segments(codes, count)
    used, codes = np.unique(codes, return_inverse=True)
    return Segments(codes, len(used))


@lru_cache(maxsize=2)  # a search asks once for each candidate
def _deal(n_units: int, n_parts: int) -> np.ndarray:
    return (np.random.default_rng(0).permutation(n_units) % n_parts).astype(code_type(n_parts))
