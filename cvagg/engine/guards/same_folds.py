"""A result's folds as a splitter, so that a later model is fitted on exactly the same rows."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, filterfalse, islice
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.columns import as_array, column_names, count_rows, index_of, plain
from ...core.predictions import Predictions
from ...metrics.scoring import Record
from ...temporal.walk_forward import Timeline
from .copied_rows import mix_bits, value_bits
from .inner_splits import names_rows

N_FINGERPRINTS = 3  # columns: more would cost over 1% of a cheap model's cross-validation
N_CANDIDATES = 16  # evenly spaced columns, among which they are chosen
# Two columns of so few distinct values, such as deciles, may well have the same counts of each.
FEW_VALUES = 10
SAME_ROWS = "To use a result's folds, pass the rows that it was made from, in the same order."


class SameFolds:
    """The folds of a result, for an X and a y that are the rows it was made from."""

    def __init__(self, record: Record, X: Any, y: Any) -> None:
        table = self._table = record.table
        table.require_rows("Fitting the same folds again")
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
        if table.folds.temporal and "training_size" in record.provenance:
            raise ValueError(
                "This size of a learning curve does not keep its own training rows, but the whole "
                "past that scales its errors. Pass a WalkForward with a window as cv."
            )
        _check_rows(table, X, y)
        self._splits, self._name = table.folds.splits, record.provenance.get("splitter") or ""
        self.groups, self.shuffle = table.rows.groups, table.folds.shuffled_dates

    def __repr__(self) -> str:
        return self._name

    def timeline(self, X: Any) -> Timeline | None:
        """Return the rows' times and the folds' names, if the folds follow time."""
        time, folds = self._table.rows.time, self._table.folds
        if not folds.temporal or time is None:
            return None
        return Timeline(time, folds.names, folds.notes, partial(self.split, X))

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Any]:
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
    with suppress(TypeError, ValueError):  # values that only the model can read
        varied = filter(_is_varied, _columns(X, N_CANDIDATES))
        others = filterfalse(_is_varied, _columns(X, N_CANDIDATES))
        if hashes := [_hashes(c) for c in islice(chain(varied, others), N_FINGERPRINTS)]:
            return np.array(hashes, np.uint64)
    return None


def _is_varied(column: Any) -> bool:
    return len(set(value_bits(column[:: len(column) // 50 + 1]).tolist())) > FEW_VALUES


def _was_reordered(X: Any, before: np.ndarray) -> bool:
    """Whether X holds the fingerprinted columns in another order, beyond coincidence."""
    now = fingerprints(X)
    if now is None or np.array_equal(now, before):
        return False
    old, found = set(map(tuple, before.tolist())), {}  # the columns that have an old one's values
    for column in _columns(X):
        with suppress(TypeError, ValueError):
            if (hashes := _hashes(column))[0] in before[:, 0].tolist():
                found[hashes] = value_bits(column)
    for unmoved in (pd.Index(found[hashes].view(np.float64)) for hashes in old & found.keys()):
        is_counter = unmoved.is_monotonic_increasing or unmoved.is_monotonic_decreasing
        if unmoved.is_unique and not is_counter:
            return False  # it tells every row apart, and cannot have been made anew
    moved = {values for values, _ in old - found.keys()}
    if len(moved) == N_FINGERPRINTS and np.array_equal(now[:, 0], before[:, 0]):
        return True  # however few their values, these are not all like the old ones by chance
    return any(len(np.unique(found[key])) > FEW_VALUES for key in found if key[0] in moved)


def _columns(X: Any, most: int | None = None) -> Iterator[Any]:
    """Yield evenly spaced columns of X, except those of lists or other unhashable objects."""
    if sparse.issparse(X):  # a row stands as its number of entries, and its first entry
        X = X.tocsr()
        sizes = np.diff(X.indptr)
        first = (part.take(X.indptr[:-1], mode="clip") for part in (X.indices, X.data) if X.nnz)
        X = np.column_stack([sizes, *(np.where(sizes, part, 0) for part in first)])
    elif isinstance(X, list) and isinstance(X[0], str):
        X = np.array(X, dtype=object)
    if column_names(X) is None:
        if not hasattr(X, "dtype"):
            return  # reading a list of rows would cost as much as a fold does
        X = np.asarray(X).reshape(len(X), -1)
    for position in range(0, X.shape[1], X.shape[1] // most + 1 if most else 1):
        column = X.iloc[:, position].array if hasattr(X, "iloc") else X[:, position]
        if isinstance(column[0], Hashable):
            yield getattr(column, "asi8", column)  # dates with a zone would become objects


def _hashes(column: Any) -> tuple[int, int]:
    bits = mix_bits(np.ascontiguousarray(value_bits(column)))  # so that X is read only once
    return int(bits @ bits), int(bits @ np.arange(len(bits), dtype=np.uint64))
