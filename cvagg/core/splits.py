"""Train and test rows, held compactly."""

import os
import threading
import weakref
from dataclasses import dataclass, field, replace
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

LAYOUT_BINS = 200
MOST_IN_MEMORY = 2**20  # positions, over all folds
MOST_KEPT = 2**22  # numbers in a result's splits; only many shuffled splits of many rows need more

# How a split holds its training rows. These numbers are part of the archive format.
REST, LISTED, RUNS, RUNS_IN_TIME, PACKED = range(5)


def stable_order(key: np.ndarray) -> np.ndarray:
    """Return the positions that sort a key. Ties keep their order, since a fit may depend on it."""
    if key.dtype != np.int64 or (key[1:] >= key[:-1]).all():
        return np.argsort(key, kind="stable")
    # NumPy's stable sort is a radix sort only up to 16 bits, and then twice as fast.
    offsets = (key - key.min()).view(np.uint64)
    shifts = range(0, int(offsets.max()).bit_length(), 16)
    return np.lexsort([(offsets >> shift).astype(np.uint16) for shift in shifts])


class RowOrder(NamedTuple):
    """An order of the rows, and each row's rank in it."""

    rows: np.ndarray
    rank: np.ndarray

    @classmethod
    def by(cls, key: np.ndarray) -> "RowOrder":
        """Order rows by a key; ties keep their order."""
        rows = stable_order(key)
        return cls(rows, stable_order(rows))


class RowStore:
    """Holds lists of positions: in memory, and in a temporary file once they pass a million."""

    def __init__(self, n_rows: int) -> None:
        self.dtype, self.lock = np.min_scalar_type(n_rows), threading.Lock()
        self.file = SpooledTemporaryFile(MOST_IN_MEMORY * self.dtype.itemsize)  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def keep(self, rows: np.ndarray) -> "StoredRows":
        """Store positions. All are stored before any is read."""
        offset = self.file.seek(0, os.SEEK_END)
        self.file.write(rows.astype(self.dtype).data)
        return StoredRows(self, offset, len(rows))


@dataclass(frozen=True)
class StoredRows:
    """Positions in a store. They travel to another process as an array."""

    store: RowStore
    offset: int
    size: int

    def _bytes(self) -> bytes:
        with self.store.lock:
            self.store.file.seek(self.offset)
            return self.store.file.read(self.size * self.store.dtype.itemsize)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.frombuffer(self._bytes(), self.store.dtype).astype(np.intp)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.frombuffer, (self._bytes(), self.store.dtype)  # which joblib writes to no file


@dataclass(frozen=True, eq=False)
class Split:
    """One fold's rows, in the order given, since a fit may depend on it.

    Training rows take no room where they are all the others. Where they follow the input's order
    or time, they are the start and stop of each run, or a bit a row. Otherwise leave-one-out, or a
    fold for each day, would need memory quadratic in the rows. Rows in any other order, as from
    `ShuffleSplit`, must be listed, and go to a `RowStore`.
    """

    _test: np.ndarray | StoredRows
    n_rows: int
    form: int = REST
    # The training rows, in that form.
    held: np.ndarray | StoredRows = field(default_factory=lambda: np.empty(0, np.uint8))
    time_order: np.ndarray | None = None
    probe: np.ndarray | None = None  # training rows to predict too, as evidence of stability

    @classmethod
    def of(
        cls,
        train: np.ndarray,
        test: np.ndarray,
        n_rows: int,
        by_time: RowOrder | None,
        store: RowStore,
    ) -> "Split":
        """Hold these positions in the shortest form."""
        if _rises(train):
            trained = mask_of(train, n_rows)
            if np.array_equal(trained, ~mask_of(test, n_rows)):
                return cls(test, n_rows)
            runs = _runs(trained)
            if 8 * runs.nbytes > n_rows:
                return cls(test, n_rows, PACKED, np.packbits(trained))
            return cls(test, n_rows, RUNS, runs)
        if by_time and _rises(ranks := by_time.rank[train]):
            runs = _runs(mask_of(ranks, n_rows))
            return cls(test, n_rows, RUNS_IN_TIME, store.keep(runs), by_time.rows)
        return cls(store.keep(test), n_rows, LISTED, store.keep(train))

    @property
    def test(self) -> np.ndarray:
        """The positions of the test rows."""
        return np.asarray(self._test, dtype=np.intp)

    @property
    def train(self) -> np.ndarray:
        """The positions of the training rows, as a new array."""
        if self.form == REST:
            return np.flatnonzero(~mask_of(self.test, self.n_rows))
        if self.form == PACKED:
            return np.flatnonzero(
                np.unpackbits(np.asarray(self.held, np.uint8), count=self.n_rows).view(bool)
            )
        rows = np.array(self.held, dtype=np.intp)
        if self.time_order is not None and len(rows) == 2:  # one span of time, as is usual
            return self.time_order[rows[0] : rows[1]].copy()
        if self.form != LISTED:
            starts, stops = rows.reshape(-1, 2).T
            sizes = stops - starts
            rows = np.repeat(stops - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        return rows if self.time_order is None else self.time_order[rows]


def kept_splits(splits: list[Split]) -> list[Split] | None:
    """Return splits for a result to keep, with no temporary file; `None` if they are too large."""
    if sum(split.held.size for split in splits) > MOST_KEPT:
        return None
    small = np.min_scalar_type(splits[0].n_rows)
    return [
        replace(split, _test=split.test.astype(small), held=np.asarray(split.held).astype(small))
        if split.form in (LISTED, RUNS_IN_TIME)
        else split
        for split in splits
    ]


def _runs(mask: np.ndarray) -> np.ndarray:
    """Return the start and the stop of each run of marked positions."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False))


def _rises(positions: np.ndarray) -> bool:
    return bool((positions[1:] > positions[:-1]).all())


def mask_of(positions: np.ndarray, n_rows: int) -> np.ndarray:
    """Mark these positions."""
    mask = np.zeros(n_rows, dtype=bool)
    mask[positions] = True
    return mask


def read_positions(rows: Any, n_rows: int, name: str) -> np.ndarray:
    """Return a copy of row positions, given as integers or as a mask."""
    positions = np.asarray(rows)
    if positions.dtype == bool and positions.shape == (n_rows,):
        return np.flatnonzero(positions)
    if positions.ndim != 1 or (len(positions) and positions.dtype.kind not in "iu"):
        raise ValueError(f"{name} must be row positions, or a mask of {n_rows:,} booleans.")
    low, high = positions.min(initial=0), positions.max(initial=0)
    if low < -n_rows or high >= n_rows:
        raise IndexError(
            f"{name} holds {high if high >= n_rows else low}, but there are {n_rows:,} rows. "
            "Pass positions, not index labels."
        )
    return positions.astype(np.intp) % n_rows if low < 0 else positions.astype(np.intp)


class Bins:
    """The rows, in time order where they have one, cut into equal runs to draw splits by."""

    def __init__(self, n_rows: int, by_time: RowOrder | None) -> None:
        rank = by_time.rank if by_time else np.arange(n_rows)
        self.of_row = (rank * min(LAYOUT_BINS, n_rows) // max(n_rows, 1)).astype(np.uint8)
        self.sizes = np.bincount(self.of_row)

    def percent(self, rows: np.ndarray) -> np.ndarray:
        """Return how much of each bin these rows make up, rounded up so that one row shows."""
        counts = np.bincount(self.of_row[rows], minlength=len(self.sizes))
        return np.ceil(np.minimum(100 * counts / self.sizes, 100)).astype(np.uint8)


def number_repeats(splits: list[Split]) -> np.ndarray:
    """Start a new repeat at each fold that tests a row which the current repeat has tested."""
    repeats = np.zeros(len(splits), dtype=np.intp)
    last_tested_in = np.full(splits[0].n_rows, -1)
    current = 0
    for position, split in enumerate(splits):
        current += int((last_tested_in[split.test] == current).any())
        repeats[position] = last_tested_in[split.test] = current
    return repeats
