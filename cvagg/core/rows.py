"""The rows of the input, and how anything else is matched to them: by key, never by length."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .columns import count_rows, encode, index_of, is_unnamed, plain, read_weights
from .task import Task


@dataclass(frozen=True, eq=False)
class Rows:
    """Each row of the input, tested or not."""

    task: Task
    truth: np.ndarray  # class codes, multilabel booleans or numbers
    key: pd.Index | None = None  # without one, rows are known only by their position
    weight: np.ndarray | None = None
    group: np.ndarray | None = None  # positions in `group_names`
    group_names: np.ndarray | None = None
    time: pd.Index | None = None
    selected: np.ndarray | None = None  # marks the rows that a subset is of
    counted: bool = False  # these are confusion cells, and `weight` is their number of rows
    fingerprints: np.ndarray | None = None  # of X's columns, to notice the same rows reordered
    knows_untested: bool = True  # a file of format 2 lacks the truth of rows that no fold tested
    ordered: bool = True  # false where results are joined whose inputs were in different orders
    # Stored predictions that name their rows have a line for each test, with an index of its own.
    n_lines: int = 0
    line_labels: pd.Index | None = None

    @classmethod
    def of(
        cls,
        task: Task,
        truth: np.ndarray,
        key: pd.Index | None = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> "Rows":
        """Read the user's weights and groups, which are in the order of the truth."""
        group_names, group = (None, None) if groups is None else encode(groups, "groups")
        return cls(task, truth, key, read_weights(sample_weight), group, group_names)

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def labels(self) -> pd.Index:
        """Each row's key, or else its position."""
        return pd.RangeIndex(len(self)) if self.key is None else self.key

    @property
    def groups(self) -> np.ndarray | None:
        """Each row's group, by its own name."""
        return None if self.group_names is None else self.group_names[self.group]

    @cached_property
    def steps(self) -> np.ndarray:
        """Each row's position among the distinct times. Without times, that is its own."""
        return np.arange(len(self)) if self.time is None else pd.factorize(self.time, sort=True)[0]

    def under(self, task: Task) -> "Rows":
        """Restate the truth for a task to which predictions may have added labels."""
        truth = task.restated("predict", self.truth, self.task.labels)
        return self if task is self.task else replace(self, task=task, truth=truth)

    def with_positive(self, pos_label: Any) -> "Rows":
        """Name the positive class; `None` keeps the present one."""
        return replace(self, task=self.task.with_positive(pos_label))

    def among(self, key: pd.Index | None, count: int) -> np.ndarray:
        """Return where each row stands among `count` others with this key, or -1.

        Where either side has no key, the rows are the same only if there are as many.
        """
        if self.key is None or key is None or self.key.equals(with_levels_of(self.key, key)):
            return np.arange(count) if count == len(self) else np.full(len(self), -1)
        unique = self.key.is_unique and key.is_unique
        return find_labels(self.key, key) if unique else np.full(len(self), -1)

    def locate(self, values: Any, name: str, row: np.ndarray, line: np.ndarray) -> np.ndarray:
        """Return where some rows stand among a user's values. `line` is their input position."""
        index, size = index_of(values), self.n_lines or len(self)
        if index is not None and self.n_lines and self._is_by_line(values, name, row, line):
            return _by_label(values, name, self.line_labels, size, line)
        if index is not None:
            return _by_label(values, name, self.key, len(self), row)
        if not self.ordered:
            raise ValueError(
                f"The models' inputs were in different orders, so the positions of {name} cannot "
                "be matched. Pass a pandas object, which is matched by its index."
            )
        if (given := count_rows(values, name)) != size:
            raise ValueError(
                f"{name} has {given:,} values, but the input's number of rows is {size:,}. "
                "An array is matched by position, so pass a value for each row of the input, "
                "tested or not. Or pass a pandas object, which is matched by its index."
            )
        return line

    def _is_by_line(self, values: Any, name: str, row: np.ndarray, line: np.ndarray) -> bool:
        """Whether an index labels the lines of the stored table, and not the rows by their ids."""
        lines = pd.RangeIndex(self.n_lines) if self.line_labels is None else self.line_labels
        if (index := _as_keys(values.index)).names != lines.names:
            return False
        ids = self.labels[row]
        if (find_labels(ids, index.unique()) < 0).any():
            return True
        # It has every id, as the lines' own labels may have by chance.
        only_lines, every_line = index.isin(lines).all(), lines.isin(index).all()
        is_column = index.equals(lines) or (only_lines and every_line and lines.is_unique)
        if index.equals(lines) and not lines.is_monotonic_increasing:
            return True  # chance does not give the lines' own unsorted order
        if is_column and len(lines) > len(self):
            # The further labels may be rows that random splits left out. Then they would not give
            # all lines of a row the same value.
            column = values.iloc[_by_label(values, name, lines, len(lines), line)]
            if len(set(np.bincount(row)) - {0}) == 1 or _agrees(column.set_axis(row)):
                return True
        may_be_part = only_lines and (self.line_labels is not None or is_unnamed(index))
        listed = lines[line].isin(index)
        if (every_line or may_be_part) and not lines[line][listed].equals(ids[listed]):
            raise ValueError(
                f"The index of {name} could label the lines of the stored predictions, or hold "
                f"the ids in row=. For ids, name it: {name}.rename_axis('id'). For a value on "
                f"each line, pass {name}.to_numpy()."
            )
        return False


def _by_label(
    values: Any, name: str, key: pd.Index | None, size: int, wanted: np.ndarray
) -> np.ndarray:
    """Find some of `size` rows in a pandas object, or say why its index does not show them."""
    index, labels = values.index, pd.RangeIndex(size) if key is None else key
    if with_levels_of(labels, index).equals(labels):
        return wanted
    by_position = f"If it is in the order of the input, pass {name}.to_numpy()."
    if key is None:
        # The labels of `predictions` are then positions. But so are those of a shuffled table.
        is_shuffle = len(index) == size and index.is_unique
        if is_shuffle or index.dtype.kind not in "iu" or not index.isin(labels).all():
            raise ValueError(
                f"The input had no index, so the index of {name} cannot be matched. {by_position}"
            )
    elif not key.is_unique:
        raise ValueError(
            f"Labels recur in the input's index, and {name} has another index, so its rows cannot "
            f"be matched. {by_position}"
        )
    first = np.flatnonzero(~index.duplicated())
    if len(first) < len(index) and not _agrees(values):
        raise ValueError(
            f"A label recurs in the index of {name} with different values, so its rows cannot be "
            f"matched. Keep one value for each row. {by_position}"
        )
    found = find_labels(labels, index[first])[wanted]
    if (found < 0).any():
        missing = plain(labels[wanted[found.argmin()]])
        raise ValueError(
            f"The index of {name} lacks the row {missing!r}, and pandas input is matched by its "
            f"index. Pass a value for each row that was tested. {by_position}"
        )
    return first[found]


def _agrees(values: Any) -> bool:
    """Whether a pandas object has the same value wherever a label recurs."""
    first = values[~values.index.duplicated()]
    return bool(first.iloc[find_labels(values.index, first.index)].equals(values))


def find_labels(labels: pd.Index, index: pd.Index) -> np.ndarray:
    """Return each label's position in a unique index, or -1."""
    if labels.nlevels != index.nlevels:
        return np.full(len(labels), -1)
    return _as_keys(with_levels_of(labels, index)).get_indexer(labels)


def _as_keys(index: pd.Index) -> pd.Index:
    """Make intervals plain labels. pandas would look within them, and fail where they overlap."""
    kind = getattr(index, "categories", index)
    return index.astype(object) if isinstance(kind, pd.IntervalIndex) else index


def with_levels_of(labels: pd.Index, index: pd.Index) -> pd.Index:
    """Put levels in the other's order, by name. Unnamed ones keep their order among themselves."""
    if labels.names == index.names or Counter(labels.names) != Counter(index.names):
        return index
    ours, theirs = (np.argsort([*map(repr, own.names)], kind="stable") for own in (labels, index))
    return index.reorder_levels(theirs[np.argsort(ours)].tolist())


def check_aligned(**inputs: Any) -> None:
    """Refuse arguments of one call that differ in length, or that hold one index in two orders."""
    given = {name: values for name, values in inputs.items() if values is not None}
    lengths = {name: count_rows(values, name) for name, values in given.items()}
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{name} has {length:,}" for name, length in lengths.items())
        raise ValueError(f"The inputs differ in their number of rows: {sizes}. Pass one per row.")
    indexed = [(name, i) for name, values in given.items() if (i := index_of(values)) is not None]
    for (first, reference), (name, index) in combinations(indexed, 2):
        index = with_levels_of(reference, index)
        differs = not index.equals(reference)
        if differs and index.isin(reference).all() and reference.isin(index).all():
            row = int(np.argmax(index != reference))
            raise ValueError(
                f"{name} holds the index labels of {first} in another order (from row {row} on), "
                f"and rows are paired by position. To pair by label, reindex: "
                f"{name}.reindex({first}.index). If the positions are right, pass arrays: "
                f"{name}.to_numpy()."
            )
