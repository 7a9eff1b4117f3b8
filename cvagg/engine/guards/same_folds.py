"""A result's folds as a splitter, so that a later model is fitted on exactly the same rows."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.columns import as_array, column_names, count_rows, index_of, plain
from ...core.predictions import Predictions
from ...metrics.scoring import Record
from ...temporal.walk_forward import Timeline
from .copied_rows import value_bits
from .inner_splits import names_rows

N_FINGERPRINTS = 3  # columns: more would cost over 1% of a cheap model's cross-validation
N_CANDIDATES = 16  # evenly spaced columns, among which they are chosen
# Two columns of so few distinct values, such as deciles, may well have the same counts of each.
FEW_VALUES = 10
SAME_ROWS = "To use a result's folds, pass the rows that it was made from, in the same order."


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
            raise ValueError(
                "The rows that this result's folds trained on cannot be known. Pass the splitter "
                "that made it as cv. If each fold trained on all the others, that is "
                "cv=PredefinedSplit(result.predictions['fold'])."
            )
        self._splits = table.folds.splits
        _check_rows(table, X, y)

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


def _check_rows(table: Predictions, X: Any, y: Any) -> None:
    """Refuse other rows than the table's. An index that names them decides, and else X and y."""
    rows, index = table.rows, index_of(X, y)
    if (n_rows := count_rows(X, "X")) != len(rows):
        raise ValueError(f"X has {n_rows:,} rows, and the result had {len(rows):,}. {SAME_ROWS}")
    if index is not None and rows.key is not None:
        if not index.equals(rows.key):
            raise ValueError(f"The index of X is not the one that the result had. {SAME_ROWS}")
        if names_rows(index):
            return
    if y is not None and table.task.is_pooled:
        fix = f"{SAME_ROWS} For another target, give X an index that names its rows, both times."
        now, then = np.asarray(as_array(y, "y"))[table.positions], table.task.decoded(table.y_true)
        if now.shape != then.shape:
            raise ValueError(f"y has other columns than the result's truth. {fix}")
        if (differs := (now != then).reshape(len(now), -1).any(axis=1)).any():
            at = differs.argmax()
            raise ValueError(
                f"y is {plain(now[at])!r} at row {table.positions[at]}, where the result has "
                f"{plain(then[at])!r}. {fix}"
            )
    if rows.fingerprints is not None and _was_reordered(X, rows.fingerprints):
        raise ValueError(
            f"A column of X holds the values that the result had, in another order. {SAME_ROWS} "
            "If they are the same rows, give X an index that names them, both times."
        )


def fingerprints(X: Any) -> np.ndarray | None:
    """Hash a few varied columns of X: each has a hash that ignores order, and one that does not."""
    varied: list[Any] = []
    others: list[Any] = []
    try:
        table = _as_table(X)
        for column in _columns(table, table.shape[1] // N_CANDIDATES + 1):
            sample = value_bits(column[:: len(column) // 50 + 1])
            (varied if len(set(sample.tolist())) > FEW_VALUES else others).append(column)
            if len(varied) == N_FINGERPRINTS:
                break
        hashes = [_hashes(value_bits(column)) for column in [*varied, *others][:N_FINGERPRINTS]]
    except (TypeError, ValueError):  # values that only the model can read
        return None
    return np.array(hashes, np.uint64) if hashes else None


def _was_reordered(X: Any, before: np.ndarray) -> bool:
    """Whether X holds the fingerprinted columns in another order, beyond coincidence."""
    now = fingerprints(X)
    if now is None or np.array_equal(now, before):
        return False
    old = set(map(tuple, before.tolist()))
    found = {}  # the columns that have an old one's values
    for column in _columns(_as_table(X)):
        with suppress(TypeError, ValueError):
            hashes = _hashes(value_bits(column))
            if any(hashes[0] == values for values, _ in old):
                found[hashes] = value_bits(column)
    if any(_is_key(found[hashes]) for hashes in old & found.keys()):
        return False
    moved = {values for values, _ in old - found.keys()}
    if len(moved) == N_FINGERPRINTS and np.array_equal(now[:, 0], before[:, 0]):
        return True  # however few their values, these are not all like the old ones by chance
    return any(len(np.unique(found[key])) > FEW_VALUES for key in found if key[0] in moved)


def _is_key(column: np.ndarray) -> bool:
    """Whether a column tells every row apart, and is no counter that may have been made anew."""
    values = pd.Index(column.view(np.float64))
    return values.is_unique and not (
        values.is_monotonic_increasing or values.is_monotonic_decreasing
    )


def _as_table(X: Any) -> Any:
    """Return X with two axes. A sparse row stands as its number of entries, and its first entry."""
    if column_names(X) is not None:
        return X
    if sparse.issparse(X):
        X = X.tocsr()
        sizes, starts = np.diff(X.indptr), X.indptr[:-1]
        first = (part.take(starts, mode="clip") for part in (X.indices, X.data) if X.nnz)
        return np.column_stack([sizes, *(np.where(sizes, part, 0) for part in first)])
    if isinstance(X, list) and isinstance(X[0], str):
        X = np.array(X, dtype=object)
    if not hasattr(X, "dtype"):  # reading a list of rows would cost as much as a fold does
        return np.empty((0, 0))
    return np.asarray(X).reshape(len(X), -1)


def _columns(table: Any, step: int = 1) -> Iterator[Any]:
    """Yield a table's columns, but not those of lists or other objects that cannot be hashed."""
    for position in range(0, table.shape[1], step):
        column = table.iloc[:, position].array if hasattr(table, "iloc") else table[:, position]
        if isinstance(column[0], Hashable):
            yield getattr(column, "asi8", column)  # dates with a zone would become objects


def _hashes(column: np.ndarray) -> tuple[int, int]:
    mixed = column.copy()  # contiguous, so that X is read only once
    mixed ^= mixed >> np.uint64(32)  # the low bits of a round float are 0
    return int(mixed @ mixed), int(mixed @ np.arange(len(mixed), dtype=np.uint64))
