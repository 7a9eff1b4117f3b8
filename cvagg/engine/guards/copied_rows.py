"""Notice a class that was oversampled before the split.

Its rows then have copies and those of a larger class have not. Discrete data has copies too, but
in every class, or else of rows whose values are common enough to meet by chance.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.design import Finding
from ...core.rows import Rows
from ...core.sklearn_private import take_rows
from ...core.splits import Split

# Among 8 * sqrt(n) of a class's n rows, doubling it leaves about 32 copies, whatever n is.
SAMPLE_PER_ROOT = 8
LEAST_COPIED_ROWS = 5  # distinct ones: a placeholder row that recurs is no oversampling
LEAST_SHARE = 0.25  # of the class's test rows that have a copy in training
LEAST_CONTRAST = 4  # times the rate of copies in a class with more distinct rows
MOST_CHANCE_COPIES = 0.01  # that a typical copied row would have if columns were independent
CELLS_AT_ONCE = 2**19
COLUMNS = 64  # enough to tell rows apart in a sample


def copy_findings(X: Any, rows: Rows, splits: list[Split]) -> Iterator[Finding]:
    """Find a class whose test rows have copies in training. Most data costs only a sample."""
    if not rows.task.has_classes:
        return
    y = rows.truth
    shares = (SAMPLE_PER_ROOT / np.sqrt(np.bincount(y).clip(min=1))).clip(max=1)
    sample = np.flatnonzero(np.random.default_rng(0).random(len(y), np.float32) < shares[y])
    try:
        if _copied_class(row_hashes(_some_columns(X), sample), y[sample], shares) is None:
            return
        keys = row_hashes(X, np.arange(len(y)))
    except (TypeError, ValueError):  # rows that only the model can read, such as graphs
        return
    if (code := _copied_class(keys, y, np.ones_like(shares))) is None:
        return
    some = splits[:: max(1, len(splits) // 20)]
    sides = ((s.train[y[s.train] == code], s.test[y[s.test] == code]) for s in some)
    has_copy = pd.concat(pd.Series(keys[test], test).isin(keys[train]) for train, test in sides)
    label, share = rows.task.label(code), float(has_copy.mean())
    if share >= LEAST_SHARE and not _recur_anyway(X, keys, has_copy.index[has_copy], y == code):
        yield Finding(
            "oversampled",
            f"{share:.0%} of the test rows of class {label!r} have an exact copy among the "
            "training rows, as when a class is oversampled before the split. The scores then "
            "reward memory, and are too high.",
            {"label": label, "share_copied": share},
            "Evaluate the original rows. Use class weights, or oversample inside an "
            "imbalanced-learn pipeline, which leaves the test rows alone.",
        )


def _some_columns(X: Any) -> Any:
    if isinstance(X, np.ndarray) and X.ndim > 2 and X.flags.c_contiguous:  # such as images
        X = X.reshape(len(X), -1)
    is_wide = isinstance(X, np.ndarray | pd.DataFrame) and X.ndim == 2 and X.shape[1] > COLUMNS
    return getattr(X, "iloc", X)[:, :: X.shape[1] // COLUMNS] if is_wide else X


def _copied_class(keys: np.ndarray, y: np.ndarray, shares: np.ndarray) -> int | None:
    """Return the class with the highest rate of copies, if the most varied one has far fewer.

    The rows are a sample, which holds these `shares` of the classes.
    """
    is_copy = pd.Index(keys + y.astype(np.uint64)).duplicated()
    sizes, copies = np.bincount(y, None, len(shares)), np.bincount(y, is_copy, len(shares))
    rate, distinct = copies / sizes.clip(min=1) / shares, (sizes - copies) / shares
    code = int(np.argmax(np.where(copies >= LEAST_COPIED_ROWS, rate, 0)))
    # A smaller class may have no copies by luck, so only the most varied of the others counts.
    other = int(np.argmax(np.where(np.arange(len(sizes)) == code, -1, distinct)))
    spread = len(np.unique(keys[is_copy & (y == code)])) >= LEAST_COPIED_ROWS
    # Oversampling enlarges a smaller class. A sample cannot tell which class that was.
    was_smaller = distinct[code] <= distinct[other] or shares.min() < 1
    return code if spread and was_smaller and rate[code] > LEAST_CONTRAST * rate[other] else None


def _recur_anyway(X: Any, keys: np.ndarray, copied: pd.Index, in_class: np.ndarray) -> bool:
    """Whether the median copied row's values are common enough in its class to recur anyway."""
    shuffled = np.random.default_rng(0).permutation
    copied, others = shuffled(copied)[:100], shuffled(np.flatnonzero(in_class))[:1000]
    differs = keys[copied, None] != keys[others]  # a row's own copies are no evidence
    expected = np.full(len(copied), float(len(pd.unique(keys[in_class]))))
    for values, column in zip(_cells(X, copied).T, _cells(X, others).T, strict=True):
        expected *= ((values[:, None] == column) & differs).mean(axis=1)
        if np.median(expected) < MOST_CHANCE_COPIES:
            return False
    return True


def row_hashes(X: Any, rows: np.ndarray) -> np.ndarray:
    """Hash each of these rows to 64 bits."""
    width = 1 if sparse.issparse(X) else math.prod(getattr(X, "shape", ())[1:])
    step = max(1, CELLS_AT_ONCE // max(width, COLUMNS))
    blocks = (_cells(X, rows[start : start + step]) for start in range(0, len(rows), step))
    return np.concatenate([mix_bits(bits) @ _multipliers(bits.shape[1]) for bits in blocks])


def mix_bits(bits: np.ndarray) -> np.ndarray:
    """Mix high bits into the low ones, which are 0 in a round float and would stay so."""
    return bits ^ (bits >> np.uint64(32))


@cache
def _multipliers(count: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)


def _cells(X: Any, rows: np.ndarray) -> np.ndarray:
    """Return a matrix of these rows, with 64 bits for each value."""
    part = X[rows] if type(X) is np.ndarray else take_rows(X, rows)
    if sparse.issparse(part):  # folded into a few columns
        columns = np.arange(part.shape[1])
        weights = _multipliers(len(columns)) / 2.0**64
        part = (part @ sparse.csr_array((weights, (columns, columns % COLUMNS)))).toarray()
    elif isinstance(part, pd.DataFrame) and any(d.kind not in "biuf" for d in part.dtypes):
        return np.column_stack([value_bits(column.to_numpy()) for _, column in part.items()])
    texts = isinstance(part, list) and isinstance(part[0], str)  # NumPy would pad to the longest
    return value_bits(np.asarray(part, dtype=object if texts else None)).reshape(len(rows), -1)


def value_bits(values: Any) -> np.ndarray:
    """Return 64 bits for each value: a number's own as a float, and else a hash."""
    values = np.asarray(values)
    if values.dtype.kind in "biuf":
        return values.astype(np.float64, copy=False).view(np.uint64)
    hashable = values if values.dtype.kind in "mMO" else values.astype(object)
    return pd.util.hash_array(hashable.ravel())
