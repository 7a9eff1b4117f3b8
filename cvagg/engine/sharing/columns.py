"""Spare each fold the reading of a DataFrame's columns, in the branches of a `ColumnTransformer`.

The transformers are always scikit-learn's own. Encoders work on a few rows, as `categories.py`
explains, and the steps for numbers get an array.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from ...core.sklearn_private import private
from ..estimators import has_callbacks
from ..spec import FitSpec
from .categories import Categories, Lookup
from .plain import can_share_steps, copy_with, is_pipeline
from .stand_ins import Columns, StandIn, rows_being_read

ENCODERS = (pre.OneHotEncoder, pre.OrdinalEncoder)
SCALERS = (pre.StandardScaler, pre.MinMaxScaler, pre.MaxAbsScaler, pre.RobustScaler)
MOST_FITS_KEPT = 8


class SharedColumns:
    """Makes stand-ins for the steps that begin a branch of a `ColumnTransformer`."""

    def __init__(self, spec: FitSpec) -> None:
        # A stand-in takes no metadata, and leaves unlearnt what no row will need.
        is_frame = type(spec.X) is pd.DataFrame and spec.X.columns.is_unique
        self._can_share = is_frame and can_share_steps(spec)

    def suits(self, step: Any, columns: Columns) -> bool:
        """Whether it is a branch that begins with a known step."""
        # The parts of a FeatureUnion get one frame, which an earlier part may have altered.
        is_branch = bool(columns) and all(selected is not None for selected in columns)
        return self._can_share and is_branch and _is_known(_steps(step)[0])

    def stand_in(self, step: Any, columns: Columns) -> Any:
        """Return the branch, with one stand-in for as many of its first steps as possible."""
        kinds = [*map(type, takewhile(_is_known, _steps(step)))]
        end = 2 if kinds[0] is SimpleImputer else 1
        encodes = any(kind in ENCODERS for kind in kinds[:end])
        make, end = (Encoding, end) if encodes else (Scaling, len(kinds))
        if end == len(_steps(step)):
            return make(step)
        return copy_with(step, steps=[(step.steps[0][0], make(step[:end])), *step.steps[end:]])


def _steps(step: Any) -> list[Any]:
    is_plain = type(step) is Pipeline and is_pipeline(step)
    return [one for _, one in step.steps] if is_plain else [step]


def _is_known(step: Any) -> bool:
    """Whether it treats each column by itself, and leaves its input as it was."""
    imputes = type(step) is SimpleImputer and isinstance(step.strategy, str)
    return (
        (pd.isna(step.missing_values) is True if imputes else type(step) in ENCODERS + SCALERS)
        and getattr(step, "copy", True) is True
        and _container(step) in ("default", "pandas")
        and not has_callbacks(step)
    )


def _container(step: Any) -> str:
    """Name what `set_output` asks of a step."""
    return private("utils._set_output", "_get_output_config")("transform", step)["dense"]


def _apply(steps: list[Any], method: str, X: Any) -> Any:
    for step in steps:
        X = getattr(step, method)(X)
    return X


class Steps(StandIn):
    """Stands in for a branch's first steps. `steps_` holds the real ones, fitted."""

    def __init__(self, step: Any) -> None:
        super().__init__(step)
        self.by_names: dict[tuple[Any, ...], Any] = {}
        self.as_frames = "pandas" in map(_container, _steps(step))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns that the steps give."""
        return _apply(self.steps_, "get_feature_names_out", input_features)

    def _read_all_rows(self, read: Callable[[pd.DataFrame, bool], Any], X: Any) -> Any:
        """Return what `read` makes of all rows of a branch's columns, or `None` if it cannot."""
        if (reading := rows_being_read(X)) is None:
            return None
        if (names := tuple(X.columns.tolist())) not in self.by_names:
            self.by_names[names] = None
            with suppress(ValueError, TypeError):
                self.by_names[names] = read(reading[0].spec.X[X.columns], self.as_frames)
        return self.by_names[names]


class Scaling(Steps):
    """Imputers and scalers, which would make the same array of the frame at each call."""

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the real steps, but leave out the statistics that no row will ask for."""
        self.steps_ = first, *rest = [*map(clone, _steps(self.step))]
        gaps = self._read_all_rows(_columns_with_gaps, X)
        # The warning about an empty column must name it.
        self.as_array_ = gaps is not None and not np.isnan(np.asarray(X)[:, gaps]).all(0).any()
        X = np.asarray(X) if self.as_array_ else X
        if not self.as_array_ or type(first) is not SimpleImputer:
            return _apply(self.steps_, "fit_transform", X)
        needed = np.array(X if gaps.any() else X[:1])
        needed[:, ~gaps] = 0  # which a median sorts at once
        return _apply(rest, "fit_transform", first.fit(needed).transform(X))

    def transform(self, X: Any) -> Any:
        """Return what the real steps give."""
        return _apply(self.steps_, "transform", np.asarray(X) if self.as_array_ else X)


def _columns_with_gaps(X: pd.DataFrame, as_frames: bool) -> np.ndarray | None:
    """Mark the columns with missing values, if an array can do for the frame."""
    are_numbers = all(isinstance(kind, np.dtype) and kind.kind in "iuf" for kind in X.dtypes)
    return np.isnan(np.asarray(X)).any(axis=0) if are_numbers and not as_frames else None


class Encoding(Steps):
    """An encoder, perhaps behind an imputer."""

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the real steps on a sample that teaches them the same, or else on these rows."""
        self.steps_, self.coded_ = _steps(self.step), self._read_all_rows(Categories, X)
        if self.coded_ and (reading := rows_being_read(X)):
            codes, counts = self.coded_.take(reading[1])
            if all(self._only_fills(imputer, counts, len(X)) for imputer in self.steps_[:-1]):
                self.steps_, self.lookups_ = self._fitted(codes, counts)
                lookup = self._lookup(counts)
                if self.steps_[-1].handle_unknown == "error":  # before the model is fitted in vain
                    self._lookup(self.coded_.take(reading[0].rows["test"])[1])
                return lookup.take(codes, X.index)
        self.steps_, self.coded_ = [*map(clone, self.steps_)], None
        return _apply(self.steps_, "fit_transform", X)

    def transform(self, X: Any) -> Any:
        """Return what the real steps would give."""
        if not (self.coded_ and (reading := rows_being_read(X))):
            return _apply(self.steps_, "transform", X)
        codes, counts = self.coded_.take(reading[1])
        return self._lookup(counts).take(codes, X.index)

    def _only_fills(self, imputer: SimpleImputer, counts: np.ndarray, n_rows: int) -> bool:
        """Whether it fills all that is missing, and neither drops a column nor adds one."""
        return (
            set().union(*self.coded_.missing) <= {type(imputer.missing_values)}
            and counts[self.coded_.starts[1:] - 1].max() < n_rows
            and not imputer.add_indicator
        )

    def _fitted(self, codes: np.ndarray, counts: np.ndarray) -> tuple[list[Any], list[Lookup]]:
        """Return fitted steps and their lookup so far. Folds with equal samples share them."""
        coded, encoder = self.coded_, self.steps_[-1]
        fill = getattr(self.steps_[0], "strategy", None)
        by_count = encoder.min_frequency or encoder.max_categories or fill in ("mean", "median")
        sample = None if by_count else coded.sample(counts, with_modes=fill == "most_frequent")
        if (fitted := coded.fits.get(key := sample is not None and sample.tobytes())) is None:
            *imputers, encoder = steps = [*map(clone, self.steps_)]
            encoder.fit(_apply(imputers, "fit_transform", coded.table(sample if key else codes)))
            fitted = steps, []
            if key and len(coded.fits) < MOST_FITS_KEPT:
                coded.fits[key] = fitted
        return fitted

    def _lookup(self, counts: np.ndarray) -> Lookup:
        """Have the real steps transform the counted codes, and warn or fail as they would.

        Codes of the training rows need that only once, unless listed categories leave some out.
        """
        if self.lookups_ and self.lookups_[0].row_of[counts > 0].min() >= 0:
            return self.lookups_[0]
        sample = self.coded_.sample(counts)
        output = _apply(self.steps_, "transform", self.coded_.table(sample))
        lookup = Lookup(self.steps_[-1], output, sample, len(counts))
        if not self.lookups_ and self.steps_[-1].categories == "auto":
            self.lookups_.append(lookup)
        return lookup
