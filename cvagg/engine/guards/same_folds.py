"""A result's folds as a splitter, so that a later model is fitted on exactly the same rows."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from ...core.columns import as_array, count_rows, index_of, plain
from ...core.splits import RowOrder, mask_of
from ...metrics.record import Record
from ...temporal.times import instants
from ...temporal.walk_forward import Timeline
from .recoding import ranks, recodes

# A result with no record of its training rows still names its splitter. These train on all the
# rows that they do not test,
TRAIN_ON_THE_REST = {
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "PredefinedSplit"),
    *("RepeatedKFold", "RepeatedStratifiedKFold", "LeaveOneOut", "LeaveOneGroupOut"),
}
# and these can be drawn again. The same test rows then prove that the training rows are the same.
DRAWN_AGAIN = {"ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "TimeSeriesSplit"}
UNKNOWN = (
    "The rows that this result's folds trained on cannot be known. Pass the splitter that made "
    "it as cv. If each fold trained on all the others, that is "
    "cv=PredefinedSplit(result.predictions['fold'])."
)


class SameFolds:
    """The folds of a result, for an X and a y that are the rows it was made from."""

    def __init__(self, record: Record, X: Any, y: Any) -> None:
        table = self.table = record.table
        table.require_rows("Fitting the same folds again")
        self._splitter = record.provenance.get("splitter") or ""
        self._training = training = table.folds.training
        self.shuffle = table.folds.shuffled_dates
        if training and not training.fits(len(table.folds), table.n_rows, table.time is not None):
            raise ValueError("This result's record of its training rows is damaged.")
        sizes = table.by_fold.sizes()
        whole = (sizes == training.forms[:, 1]).all() if training else table.selected is None
        if not (whole and sizes.all()):
            raise ValueError(
                "This result holds only part of its folds: it is a subset, or some folds failed "
                "or were left untested. Use the whole result, or the splitter that made it."
            )
        self._kind = self._splitter.partition("(")[0]
        if not training and self._kind not in TRAIN_ON_THE_REST | DRAWN_AGAIN:
            raise ValueError(UNKNOWN)
        self._check_rows(X, y)

    def __repr__(self) -> str:
        return self._splitter

    def groups(self) -> np.ndarray | None:
        """Return each input row's group, if the result has groups."""
        table = self.table
        if table.group is None or table.group_names is None:
            return None
        codes = np.full(table.n_rows, -1)
        codes[table.rows] = table.group
        if self._training and self._training.group is not None:
            codes = self._training.group
        if codes.min() < 0 or codes.max() >= len(table.group_names):
            raise ValueError("This result knows the groups of its test rows only. Pass groups too.")
        return table.group_names[codes]

    def timeline(self, X: Any) -> Timeline | None:
        """Return the rows' times and the folds' names, if the folds follow time."""
        time, folds = self.table.time, self.table.folds
        if not folds.temporal or time is None:
            return None
        return Timeline(time, folds.names, folds.notes, partial(self.split, X))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return len(self.table.folds)

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test rows."""
        table = self.table
        rows = table.rows.astype(np.intp, copy=False)
        tests = [rows[members] for members in table.by_fold.members()]
        trains: Iterable[np.ndarray]
        if self._training:
            by_time = None if table.time is None else RowOrder.by(instants(table.time))
            trains = self._training.rows(tests, table.n_rows, by_time)
        elif self._kind in TRAIN_ON_THE_REST:
            trains = (np.flatnonzero(~mask_of(test, table.n_rows)) for test in tests)
        else:
            trains = self._drawn_again(tests, X, y, groups)
        return zip(trains, tests, strict=True)

    def _drawn_again(
        self, tests: list[np.ndarray], X: Any, y: Any, groups: Any
    ) -> Iterator[np.ndarray]:
        try:
            call: Any = ast.parse(self._splitter, mode="eval").body
            settings = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        except (SyntaxError, ValueError):  # as when its seed was a generator
            raise ValueError(UNKNOWN) from None
        if settings.get("random_state", 0) is None:
            raise ValueError(UNKNOWN)
        groups = groups if self._kind.startswith("Group") else None
        pairs = getattr(model_selection, self._kind)(**settings).split(X, y, groups)
        for (train, test), known in zip(islice(pairs, len(tests)), tests, strict=True):
            if not np.array_equal(np.sort(test), np.sort(known)):
                raise ValueError(UNKNOWN)
            yield train

    def _check_rows(self, X: Any, y: Any) -> None:
        table = self.table
        fix = "To use a result's folds, pass the rows that it was made from, in the same order."
        if (n_rows := count_rows(X, "X")) != table.n_rows:
            raise ValueError(f"X has {n_rows:,} rows, and the result had {table.n_rows:,}. {fix}")
        index = index_of(X, y)
        if index is not None and table.index is not None and not index.equals(table.index):
            raise ValueError(f"The index of X is not the one that the result had. {fix}")
        if y is None or table.target.task == "other":
            return
        rows, entries = np.unique(table.rows, return_index=True)
        now, then = np.asarray(as_array(y, "y"))[rows], table.decoded(table.y_true[entries])
        named = index is not None and table.index is not None and _names_rows(index)
        if np.array_equal(now, then) or _is_other_target(now, then, named):
            return
        fix += " For another target, give X an index that names its rows."
        if now.shape != then.shape:
            raise ValueError(f"y has other columns than the result's truth. {fix}")
        at = np.argmax((now != then).reshape(len(now), -1).any(axis=1))
        raise ValueError(
            f"y is {plain(now[at])!r} at row {rows[at]}, where the result has "
            f"{plain(then[at])!r}. {fix}"
        )


def _names_rows(index: pd.Index) -> bool:
    """Whether an index would show a new order. Sorting and `reset_index` leave 0, 1, 2, ..."""
    return index.is_unique and not index.equals(pd.RangeIndex(len(index)))


def _is_other_target(now: np.ndarray, then: np.ndarray, named: bool) -> bool:
    """Whether a new `y` is of the same rows: they are named, or one truth recodes the other."""
    if Counter(now.ravel().tolist()) == Counter(then.ravel().tolist()):
        return False  # the old truth, in another order
    new, old = ranks(now), ranks(then)
    if named or new.shape != old.shape:
        return named
    return all(recodes(a, b) or recodes(b, a) for a, b in zip(new.T, old.T, strict=True))
