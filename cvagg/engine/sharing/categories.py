"""Give a DataFrame's categories codes once, and look up what an encoder makes of each.

An encoder learns which categories its training rows hold, and an imputer before it the commonest.
So scikit-learn's own are fitted on a *sample*: a few rows that agree with the training rows in just
that. They transform a sample too, and each row takes what they gave for its categories.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from ...core.sklearn_private import private


class Categories:
    """Some columns as codes. Each column has a range of its own, whose last is for the missing."""

    # With slots, `parts_of` does not search it in each fold.
    __slots__ = ("codes", "dtypes", "fits", "missing", "starts", "values")

    def __init__(self, X: pd.DataFrame, as_frames: bool) -> None:
        columns = [column for _, column in X.items()]
        codes = np.column_stack([*map(_codes_of, columns)])
        self.starts = np.cumsum([0, *codes.max(axis=0) + 2])
        self.codes = codes + np.where(codes < 0, self.starts[1:], self.starts[:-1])
        # By column, the types that stand for a missing value: NaN's, None's or pd.NA's.
        self.missing = [
            {*map(type, column[own])} if own.any() else set()
            for column, own in zip(columns, codes.T < 0, strict=True)
        ]
        if max(map(len, self.missing)) > 1:
            raise TypeError("An encoder tells None from NaN.")
        rows = np.zeros(self.starts[-1], np.intp)  # one that has each code
        rows[self.codes] = np.arange(len(X))[:, None]
        shares = zip(columns, np.split(rows, self.starts[1:-1]), strict=True)
        self.values = np.concatenate([np.asarray(c.array.take(own), object) for c, own in shares])
        # An array is read far faster than a frame, and for text it is read alike.
        is_text = pd.api.types.infer_dtype(self.values[pd.notna(self.values)]) == "string"
        self.dtypes = None if is_text and not as_frames else X.dtypes
        self.fits: dict[bytes, Any] = {}  # what was fitted on some samples

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes of some rows, and how often each occurs."""
        codes = self.codes.take(rows, axis=0)
        return codes, np.bincount(codes.ravel(), minlength=self.starts[-1])

    def sample(self, counts: np.ndarray, with_modes: bool = False) -> Any:
        """Return rows of codes: each that was counted, once, and then one of them again and again.

        With modes, that is the commonest in a column with missing values, and a tie gives `None`.
        """
        depth = np.add.reduceat(counts > 0, self.starts[:-1], dtype=int).max() + 1
        sample = np.empty((depth, len(self.missing)), np.intp)
        for j, (start, end) in enumerate(pairwise(self.starts)):
            own, known = np.flatnonzero(counts[start:end]), counts[start : end - 1]
            fills = with_modes and self.missing[j]
            if len(modes := np.flatnonzero(known == known.max()) if fills else own[:1]) > 1:
                return None
            sample[: len(own), j], sample[len(own) :, j] = start + own, start + modes
        return sample

    def table(self, codes: np.ndarray) -> Any:
        """Return the values that some rows of codes stand for."""
        if self.dtypes is None:
            return self.values[codes]
        return pd.DataFrame(self.values[codes], None, self.dtypes.index, object).astype(self.dtypes)


def _codes_of(column: pd.Series) -> np.ndarray:
    """Return a code for each value, and -1 for a missing one.

    Refuse a type that scikit-learn reads in one way or another, as the rows at hand lack values.
    """
    match kind := column.dtype:
        case pd.StringDtype() | np.dtype(kind="O"):
            # Arrow refuses mixed types, and older pandas reads text only up to a null character.
            texts = pa.array(column.values, from_pandas=True)
            if texts.type in (pa.string(), pa.large_string()):
                return pd.arrays.ArrowExtensionArray(texts).factorize()[0]
        case pd.CategoricalDtype():
            if kind.categories.inferred_type == "string" or not column.hasnans:
                return column.array.codes.astype(np.intp)
        case np.dtype(kind="b" | "i" | "u" | "f"):
            return column.factorize()[0]
    raise TypeError(f"Values of type {kind} get no codes.")


class Lookup:
    """What an encoder gave for a sample, and for each code in the outputs of its own column."""

    __slots__ = ("by_code", "empty", "row_of")

    def __init__(self, encoder: Any, output: Any, sample: np.ndarray, n_codes: int) -> None:
        self.empty, self.row_of = output[:0].copy(), np.full(n_codes, -1)
        self.row_of[sample] = np.arange(len(sample))[:, None]
        widths = private(encoder, "_n_features_outs") if hasattr(encoder, "drop") else 1
        cells = sparse.coo_array(output if sparse.issparse(output) else np.asarray(output))
        codes = sample[cells.row, np.repeat(np.arange(sample.shape[1]), widths)[cells.col]]
        once = self.row_of[codes] == cells.row
        places = codes[once].astype(np.int32), cells.col[once]
        self.by_code = sparse.csr_array((cells.data[once], places), (n_codes, output.shape[1]))

    def take(self, codes: np.ndarray, index: pd.Index) -> Any:
        """Return what the encoder would give for these rows of codes, in the same container."""
        cells = self.by_code[codes.ravel()]
        parts = cells.data, cells.indices, cells.indptr[:: codes.shape[1]].copy()
        if sparse.issparse(self.empty):
            return type(self.empty)(parts, (len(codes), cells.shape[1]))
        values = sparse.csr_array(parts, (len(codes), cells.shape[1])).toarray()
        is_array = isinstance(self.empty, np.ndarray)
        return values if is_array else pd.DataFrame(values, index, self.empty.columns, copy=False)
