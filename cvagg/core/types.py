"""What the public functions accept."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import pandas as pd
from numpy.typing import ArrayLike


class Shaped(Protocol):
    """Any other container of rows: a sparse matrix, or a polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of rows, and of columns."""


class Estimator(Protocol):
    """A scikit-learn estimator."""

    fit: Callable[..., Any]


class Splitter(Protocol):
    """A scikit-learn splitter."""

    split: Callable[..., Iterable[tuple[ArrayLike, ArrayLike]]]


PerRow = ArrayLike | pd.Series | pd.DataFrame | Shaped  # one entry for each row
Label = Hashable
MetricLike = str | Callable[..., Any]  # a name, a `make_scorer` object or a callable
ScoringLike = MetricLike | Sequence[MetricLike] | Mapping[str, MetricLike]
CV = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
PathLike = str | os.PathLike[str]
