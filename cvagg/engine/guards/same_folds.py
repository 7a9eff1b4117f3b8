"""A result's folds as a splitter, so that a later model is fitted on exactly the same rows."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import as_array, count_rows, index_of, plain
from ...metrics.record import Record
from ...temporal.walk_forward import Timeline
from .recoding import ranks, recodes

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
        self.shuffle = table.folds.shuffled_dates
        if not table.is_whole:
            raise ValueError(
                "This result holds only part of its folds: it is a subset, or some folds failed "
                "or were left untested. Use the whole result, or the splitter that made it."
            )
        if table.folds.splits is None:
            raise ValueError(UNKNOWN)
        self._splits = table.folds.splits
        self._check_rows(X, y)

    def __repr__(self) -> str:
        return self._splitter

    def groups(self) -> np.ndarray | None:
        """Return each input row's group, if the result has groups."""
        return self.table.rows.groups

    def timeline(self, X: Any) -> Timeline | None:
        """Return the rows' times and the folds' names, if the folds follow time."""
        time, folds = self.table.rows.time, self.table.folds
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
        return ((split.train, split.test.copy()) for split in self._splits)

    def _check_rows(self, X: Any, y: Any) -> None:
        table = self.table
        fix = "To use a result's folds, pass the rows that it was made from, in the same order."
        if (n_rows := count_rows(X, "X")) != table.n_rows:
            raise ValueError(f"X has {n_rows:,} rows, and the result had {table.n_rows:,}. {fix}")
        index = index_of(X, y)
        if index is not None and table.rows.key is not None and not index.equals(table.rows.key):
            raise ValueError(f"The index of X is not the one that the result had. {fix}")
        if y is None or not table.task.is_pooled:
            return
        rows, entries = np.unique(table.positions, return_index=True)
        now, then = np.asarray(as_array(y, "y"))[rows], table.task.decoded(table.y_true[entries])
        named = index is not None and table.rows.key is not None and _names_rows(index)
        if np.array_equal(now, then) or _is_other_target(now, then, named):
            return
        fix += " For another task, give X an index that names its rows."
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
