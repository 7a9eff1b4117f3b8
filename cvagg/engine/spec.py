"""What a worker is given, and what it sends back."""

from collections.abc import Callable, Mapping, Sized
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from ..core.rows import Rows
from ..core.sklearn_private import take_rows
from ..core.splits import Split
from ..core.task import Outputs
from .chosen import Choice
from .estimators import is_search, parts_of

if TYPE_CHECKING:
    from .scorers import Scorer

# The rows to fit on, the rows to test, and all or some training rows as input to predict.
FoldPart = Literal["fit", "test", "train", "probe"]
Inputs = Callable[[FoldPart], Any]
# A fit raised; the model lacks a method; the method raised; its answer makes no sense; a scorer
# raised.
Stage = Literal["fit", "lookup", "predict", "read", "score"]


class Failure(NamedTuple):
    """An error on a fold, as text that can leave a worker process."""

    stage: Stage
    message: str  # in one line
    traceback: str


@dataclass(frozen=True, eq=False)
class FitSpec:
    """All that the folds of one call have in common."""

    X: Any
    y: Any
    rows: Rows
    error_score: Any = "raise"
    train_scores: bool = False
    keep_models: bool = False
    fit_params: Mapping[str, Any] = field(default_factory=dict)  # of all models: see `Scheduler`
    needed: tuple[tuple[str, ...], ...] = ()  # from each, the first method that the model has
    optional: tuple[str, ...] = ()  # methods to call too, where the model has them
    scorers: Mapping[str, "Scorer"] = field(default_factory=dict)
    anomaly: int | None = None  # the class that an outlier detector means by -1
    # Told the stage, error, model and fold of each failure, so that it can end the run by raising.
    on_failure: Callable[[Stage, Exception, Any, Any], None] | None = None

    def __sizeof__(self) -> int:
        # Dask ships an argument once, not with every task, only if it reports some size.
        return 1024 + 8 * len(self.rows)


@dataclass(frozen=True, eq=False)
class FoldResult:
    """What one candidate gave on one fold."""

    outputs: Outputs | None = None
    # By scorer, its scores by name. A scorer that failed is absent. One whose score is deferred
    # has an empty dict, which `Run.table` fills.
    test_scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    train_scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    failures: tuple[Failure, ...] = ()
    model: Any = None
    chosen: list[Choice] = field(default_factory=list)
    probed: Outputs | None = None  # for the split's `probe` rows

    @property
    def fault(self) -> str | None:
        """In one line, why there are no outputs."""
        return self.failures[0].message if self.failures and self.outputs is None else None

    def __getstate__(self) -> list[tuple[Any, dict[str, Any]]]:
        """Send a kept model whole, with the results that a search's own pickle leaves out."""
        searches = (part for part, *_ in parts_of(self.model, fitted=True) if is_search(part))
        return [(holder, vars(holder)) for holder in (self, *searches)]

    def __setstate__(self, state: list[tuple[Any, dict[str, Any]]]) -> None:
        for holder, attributes in state:
            vars(holder).update(attributes)


Cells = Mapping[int, FoldResult]  # one model's results, by fold
TIMES = ("fit_time", "score_time")


class FoldData:
    """One fold's share of the data. Each request gives a fresh copy, which a model may alter."""

    def __init__(self, spec: FitSpec, split: Split, name: Any) -> None:
        self.spec, self.name = spec, name
        self.rows: dict[FoldPart, Any] = dict.fromkeys(["fit", "train"], split.train)
        self.rows |= {"test": split.test, "probe": split.probe}

    def X(self, part: FoldPart) -> Any:
        """Return a part's features."""
        return _take(self.spec.X, self.rows[part])

    def y(self, part: FoldPart) -> Any:
        """Return a part's truth, in the user's own type."""
        return None if self.spec.y is None else _take(self.spec.y, self.rows[part])

    def fit_params(self, names: Mapping[str, str]) -> dict[str, Any]:
        """Return some of the spec's fit parameters under new names, cut to the training rows."""
        params = {argument: self.spec.fit_params[name] for argument, name in names.items()}
        return take_params(params, self.rows["fit"], len(self.spec.rows))

    def kernel(self, estimator: Any) -> Inputs:
        """Return the inputs of an estimator that takes a precomputed kernel."""
        X = self.spec.X
        if not hasattr(X, "shape"):
            raise ValueError(f"{type(estimator).__name__} needs its kernel as an array.")
        if X.shape[0] != X.shape[1]:
            raise ValueError("X should be a square kernel matrix")
        return lambda part: take_rows(self.X(part), self.rows["fit"], axis=1)


def take_params(params: Mapping[str, Any], rows: np.ndarray, n_rows: int) -> dict[str, Any]:
    """Cut the parameters that have a value for each of the `n_rows` rows to some of those."""
    return {
        name: _take(indexable(value)[0], rows) if _length(value) == n_rows else value
        for name, value in params.items()
    }


def _length(value: Any) -> int | None:
    if hasattr(value, "shape") or hasattr(value, "__array__"):
        return next(iter(np.shape(value)), None)
    return len(value) if isinstance(value, Sized) and not isinstance(value, str | Mapping) else None


def _take(values: Any, rows: np.ndarray) -> Any:
    is_plain_array = type(values) is np.ndarray and values.flags.c_contiguous
    if is_plain_array or type(values) in (pd.DataFrame, pd.Series):
        return values.take(rows, axis=0)  # several times faster than indexing
    return take_rows(values, rows)
