"""What can be known of an estimator before it is fitted."""

from collections.abc import Iterable
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer_names
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ..core.columns import as_array
from ..core.predictions import Predictions
from ..core.sklearn_private import BaseSearchCV
from ..core.target import looks_continuous

SUPERVISED = {"classifier", "regressor"}
CLASSIFIERS = (ClassifierMixin, DummyClassifier, KNeighborsClassifier, RadiusNeighborsClassifier)
PLAIN_SCORES = {
    **{kind.score: "accuracy" for kind in CLASSIFIERS},
    **{kind.score: "r2" for kind in (RegressorMixin, DummyRegressor)},
}


def check_estimator(estimator: Any, name: str = "estimator") -> None:
    """Refuse what is not an instance of a scikit-learn estimator."""
    if isinstance(estimator, type):
        raise TypeError(f"{name} is a class. Pass an instance: {estimator.__name__}().")
    if not (hasattr(estimator, "fit") and hasattr(estimator, "__sklearn_tags__")):
        raise TypeError(
            f"{name} must be a scikit-learn estimator, but it is a {type(estimator).__name__}. "
            "For another kind of model, record its predictions with cvagg.PooledCV."
        )
    if isinstance(last_step(estimator)[1], FrozenEstimator):
        raise ValueError(
            f"{name} is frozen, so no fold would refit it, and it may have seen their test rows. "
            "Pass the model itself or, for one trained on other data, use from_predictions."
        )


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of a pipeline's final estimator's parameters, and that estimator."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def check_truth(estimators: Iterable[Any], y: Any, truth: Predictions) -> None:
    """Refuse a `y` that nothing can be learned from."""
    if y is None and any(get_tags(e).estimator_type in SUPERVISED for e in estimators):
        raise ValueError("y is missing. Pass the true value of each row after X.")
    if truth.target.has_classes and truth.y_true.min() == truth.y_true.max():
        label = truth.target.label(truth.y_true[0])
        raise ValueError(f"y holds only one class, {label!r}. Check how it was made or filtered.")


def is_regression(estimators: Iterable[Any], y: Any) -> bool | None:
    """Tell regression from classification. `None` means that predictions cannot be pooled."""
    kinds = {get_tags(estimator).estimator_type for estimator in estimators}
    if kinds >= SUPERVISED:
        raise ValueError("Classifiers and regressors cannot be compared. Pass one kind.")
    if y is None or kinds & {"clusterer", "density_estimator"}:
        return None  # cluster 0 of one fold is not cluster 0 of the next
    if kinds & SUPERVISED:
        return "regressor" in kinds
    return looks_continuous(as_array(y, "y"))


def plain_score(estimator: Any) -> str | None:
    """Return the name of the scorer that the estimator's `score` method equals, if known."""
    owner = next((kind for kind in type(estimator).__mro__ if "score" in vars(kind)), object)
    if isinstance(estimator, Pipeline) and owner.__module__.endswith("learn.pipeline"):
        return plain_score(estimator.steps[-1][1])  # scikit-learn's or imbalanced-learn's
    if isinstance(estimator, BaseSearchCV) and owner.__module__.startswith("sklearn."):
        if isinstance(estimator.scoring, str):
            return estimator.scoring if estimator.scoring in get_scorer_names() else None
        return None if estimator.scoring is not None else _agreed_score(estimator)
    return PLAIN_SCORES.get(vars(owner).get("score"))


def _agreed_score(search: Any) -> str | None:
    """Return the searched estimator's plain score, unless a candidate replaces an estimator."""
    space = getattr(search, "param_grid", None) or getattr(search, "param_distributions", {})
    params = search.estimator.get_params()
    names = [name for grid in (space if isinstance(space, list) else [space]) for name in grid]
    swaps = any(name == "steps" or hasattr(params.get(name), "score") for name in names)
    return None if swaps else plain_score(search.estimator)
