"""Sums and confusion counts over folds, groups or any other division of the predictions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, starmap
from typing import Any

import numpy as np

CHUNK = 2**16  # rows whose temporaries stay in the processor's cache
CELLS = ("tp", "fp", "fn", "tn")


def code_type(count: int) -> np.dtype:
    """Return the smallest type that holds the codes 0 to `count` - 1."""
    return np.min_scalar_type(count - 1) if count <= 2**32 else np.dtype(np.intp)


def reuse_freed_memory(n_values: int) -> None:
    """Have glibc keep memory between a model's calls, where it would map it afresh for each.

    It does so once it has freed a block of that size, which need never be touched. That saves a
    third to a half of the time of a cheap model on large data.
    """
    np.empty(min(n_values, 2**21))  # it ignores a block of over 32 MB


def chunks(n_rows: int, size: int = CHUNK) -> Iterator[slice]:
    """Cut rows into runs, so that temporaries stay small."""
    return (slice(start, start + size) for start in range(0, n_rows, size))


def pick(values: Any, positions: Any) -> Any:
    """Index values that may be `None`, by positions that are `None` to keep them all."""
    return values if values is None or positions is None else values[positions]


def tally(
    keys: Sequence[np.ndarray], shape: tuple[int, ...], weight: np.ndarray | None = None
) -> np.ndarray:
    """Count the rows, or sum their weights, for each combination of codes."""
    size = math.prod(shape)
    totals = np.zeros(size, dtype=np.int64 if weight is None else np.float64)
    for rows in chunks(len(keys[0]), max(CHUNK, 4 * size)):
        cell = keys[0][rows].astype(code_type(size + 1))
        for key, length in zip(keys[1:], shape[1:], strict=True):
            cell *= length
            np.add(cell, key[rows], out=cell, casting="unsafe")
        totals += np.bincount(cell, None if weight is None else weight[rows], size)
    return totals.reshape(shape)


@dataclass(frozen=True, eq=False)
class Segments:
    """A division of one table's predictions: its folds, its groups, or the pool as a whole."""

    codes: np.ndarray
    count: int
    memo: dict[str, Any] = field(default_factory=dict, repr=False)

    def sizes(self, weight: np.ndarray | None = None) -> np.ndarray:
        """Return each segment's number of predictions, or their total weight."""
        if self.count == 1:
            return np.array([len(self.codes) if weight is None else weight.sum()])
        return tally([self.codes], (self.count,), weight)

    def sums(self, terms: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Sum terms `(rows, ...)` of these rows within each segment: `(segments, ...)`."""
        if self.count == 1:
            return np.einsum("i...->...", terms, dtype=np.float64)[None]  # faster than sum
        codes = self.codes[rows].astype(np.intp)
        columns = terms.reshape(len(terms), math.prod(terms.shape[1:])).T
        totals = [np.bincount(codes, column, self.count) for column in columns]
        return np.stack(totals, axis=-1).reshape(self.count, *terms.shape[1:])

    def members(self) -> Iterator[np.ndarray | slice]:
        """Yield each segment's positions in the table."""
        codes = self.codes
        if self.count == 1 or (codes[1:] >= codes[:-1]).all():
            yield from starmap(slice, pairwise([0, *np.cumsum(self.sizes()).tolist()]))
        elif self.count <= 16:  # a few scans need less memory than a sort
            yield from (np.flatnonzero(codes == code) for code in range(self.count))
        else:
            yield from np.split(np.argsort(codes, kind="stable"), np.cumsum(self.sizes())[:-1])


@dataclass(frozen=True)
class Counts:
    """Counts of shape `(..., classes)`. Leading axes may be folds, replicates or thresholds.

    `present` marks the classes that a class average runs over. As in scikit-learn, those are
    the ones that occur in the truth or the predictions, whatever their weight.
    """

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray
    present: np.ndarray | bool = True

    @classmethod
    def binary(cls, cells: Sequence[np.ndarray], code: int = 1) -> "Counts":
        """Spell out both classes from the TP, FP, FN and TN of one."""
        tp, fp, fn, tn = cells if code == 1 else cells[::-1]
        pairs = [(tn, tp), (fn, fp), (fp, fn), (tp, tn)]
        return cls(*(np.moveaxis(np.array(pair, dtype=np.float64), 0, -1) for pair in pairs))

    @property
    def cells(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """TP, FP, FN and TN."""
        return self.tp, self.fp, self.fn, self.tn

    def of_class(self, code: int) -> "Counts":
        """Keep one class, on an axis of length one."""
        return Counts(*(cell[..., code, None] for cell in self.cells))

    def summed(self, axis: int) -> "Counts":
        """Add up along an axis, which keeps a length of one."""
        tp, fp, fn, tn = (cell.sum(axis=axis, keepdims=True) for cell in self.cells)
        present = np.broadcast_to(self.present, self.tp.shape).any(axis=axis, keepdims=True)
        return Counts(tp, fp, fn, tn, np.asarray(present))


def count_classes(
    y_true: np.ndarray,
    y_pred: np.ndarray,
    n_classes: int,
    segments: Segments,
    weight: np.ndarray | None,
) -> Counts:
    """Count class codes within each segment."""
    shape = (segments.count, n_classes)
    if segments.count * n_classes**2 <= max(len(y_true), 1024):
        # One pass fills whole matrices, which are worth it only while they are small.
        matrices = tally([segments.codes, y_true, y_pred], (*shape, n_classes), weight)
        tp = matrices.diagonal(axis1=1, axis2=2).astype(np.float64)
        errors = matrices * (1.0 - np.eye(n_classes))
        fp, fn = errors.sum(axis=1), errors.sum(axis=2)
    else:
        wrong = y_true != y_pred
        by_truth = tally([segments.codes, y_true, wrong], (*shape, 2), weight).astype(np.float64)
        tp, fn = by_truth[..., 0], by_truth[..., 1]
        fp = tally([segments.codes, y_pred, wrong], (*shape, 2), weight)[..., 1].astype(np.float64)
    involved, total = tp + fp + fn, (tp + fn).sum(axis=1, keepdims=True)
    tn, present = total - involved, involved > 0
    if weight is not None:
        tn[tn < 1e-13 * total] = 0  # rounding must not turn 0/0 into a number
        if not weight.all():
            present = count_classes(y_true, y_pred, n_classes, segments, None).present
    return Counts(tp, fp, fn, tn, present)


def indicator_cells(y_true: np.ndarray, y_pred: np.ndarray) -> Counts:
    """Mark each entry of two boolean arrays as TP, FP, FN or TN."""
    return Counts(y_true & y_pred, ~y_true & y_pred, y_true & ~y_pred, ~y_true & ~y_pred)


def count_indicators(
    y_true: np.ndarray, y_pred: np.ndarray, segments: Segments, weight: np.ndarray | None
) -> Counts:
    """Count each column of a multilabel matrix within each segment."""
    shape = (segments.count, 2, 2)
    columns = zip(y_true.T, y_pred.T, strict=True)
    cells = np.stack([tally([segments.codes, *pair], shape, weight) for pair in columns], axis=-1)
    (tn, fp), (fn, tp) = np.moveaxis(cells.astype(np.float64), 0, 2)
    return Counts(tp, fp, fn, tn)
