"""The columns of X, in whatever container, and copies of its rows with some columns swapped."""

from collections.abc import Hashable, Mapping, Sequence
from difflib import get_close_matches
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.columns import column_names, show

# Columns, and for each row the row to take them from.
Swap = tuple[list[int], np.ndarray]


class Features:
    """A DataFrame, a polars table, an array or a sparse matrix of features."""

    def __init__(self, X: Any) -> None:
        if sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, list | tuple):  # mixed text and numbers must not all become text
            X = np.array(X, dtype=None if np.asarray(X[0]).dtype.kind in "biuf" else object)
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X)  # `take` would otherwise copy it at every call
        self.X, names = X, column_names(X)
        if not (names or sparse.issparse(X) or isinstance(X, np.ndarray)) or len(X.shape) < 2:
            raise TypeError(
                f"Importance shuffles columns, and X is a {type(X).__name__} without any that it "
                "can shuffle. Evaluate a DataFrame, a matrix or a sparse matrix."
            )
        self.names = names or list(range(X.shape[1]))

    @property
    def cells_per_row(self) -> int:
        """How many values a row holds."""
        X = self.X
        return int(X.nnz // X.shape[0] + 1 if sparse.issparse(X) else np.prod(X.shape[1:]))

    def sets(self, features: Any) -> dict[Hashable, list[int]]:
        """Read `features` as named sets of column positions. By default each column is a set."""
        if features is None:
            if len(set(self.names)) < len(self.names):
                raise ValueError("Some columns of X share a name. Pass features by position.")
            return {name: [position] for position, name in enumerate(self.names)}
        if not isinstance(features, Mapping):
            features = {
                " + ".join(map(str, columns)) if self._is_set(columns) else columns: columns
                for columns in (features if self._is_set(features) else [features])
            }
        sets = {
            name: [self._position(c) for c in (columns if self._is_set(columns) else [columns])]
            for name, columns in features.items()
        }
        if not sets or not all(sets.values()):
            raise ValueError("features holds an empty set. Name one or more columns in each.")
        return sets

    def _is_set(self, columns: Any) -> bool:
        is_name = isinstance(columns, tuple) and columns in self.names
        return pd.api.types.is_list_like(columns) and not is_name

    def _position(self, column: Any) -> int:
        if isinstance(column, bool | np.bool_):
            raise ValueError("features holds True and False. Pass the columns that they mark.")
        if column in self.names:
            return self.names.index(column)
        numbered = any(isinstance(name, Integral) for name in self.names)
        if isinstance(column, Integral) and not numbered and 0 <= int(column) < len(self.names):
            return int(column)
        close = get_close_matches(str(column), [str(name) for name in self.names], n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"It has {show(self.names)}."
        raise ValueError(f"X has no column {column!r}. {hint}")

    def stacked(self, rows: np.ndarray, swaps: Sequence[Swap]) -> Any:
        """Stack a copy of these rows for each swap, in X's own container and types."""
        X = self.X
        if isinstance(X, np.ndarray):
            stack = X.take(np.tile(rows, (len(swaps), 1)), axis=0)
            for copy, (columns, donors) in zip(stack, swaps, strict=True):
                for column in columns:
                    copy[:, column] = X[:, column][donors]
            return stack.reshape(-1, *X.shape[1:])
        if sparse.issparse(X):
            return sparse.vstack([_swap_sparse(X, rows, *swap) for swap in swaps], format="csr")
        own = np.tile(rows, (len(swaps), 1))
        sources: dict[int, np.ndarray] = {}
        for number, (columns, donors) in enumerate(swaps):
            for column in columns:
                if column not in sources:
                    sources[column] = own.copy()
                sources[column][number] = donors
        if not isinstance(X, pd.DataFrame):  # polars
            swapped = [X.to_series(column).gather(at.ravel()) for column, at in sources.items()]
            return X[own.ravel()].with_columns(swapped)
        frame = X.take(own.ravel())
        for column, at in sources.items():
            frame.isetitem(column, X.iloc[:, column].take(at.ravel()).set_axis(frame.index))
        return frame


def _swap_sparse(X: Any, rows: np.ndarray, columns: Sequence[int], donors: np.ndarray) -> Any:
    kept, given = X[rows], X[donors]
    kept.data[np.isin(kept.indices, columns)] = 0
    given.data[~np.isin(given.indices, columns)] = 0
    return kept + given
