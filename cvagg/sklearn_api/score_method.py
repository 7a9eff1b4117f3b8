"""What an estimator's own `score` method computes, so that `scoring=None` can be pooled."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_outlier_detector
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer_names
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline

from ..core.predictions import Predictions
from ..engine.estimators import is_search
from ..metrics.assessment import fold_scores
from ..metrics.catalogue import native_metric
from ..metrics.kinds import Metric

CLASSIFIERS = (ClassifierMixin, DummyClassifier, KNeighborsClassifier, RadiusNeighborsClassifier)
PLAIN_SCORES = {
    **{kind.score: "accuracy" for kind in CLASSIFIERS},
    **{kind.score: "r2" for kind in (RegressorMixin, DummyRegressor)},
}


def proven_metric(name: str, values: np.ndarray, table: Predictions) -> Metric | None:
    """Return accuracy or R², if it gives what an unknown `score` method gave in every fold."""
    if not table.available(["predict"]):
        return None
    metric = native_metric("r2" if table.task.is_regression else "accuracy", table.task)
    assert metric
    # A library that predicts in single precision also scores in it.
    same = np.allclose(fold_scores(table, metric)[0], values, rtol=1e-6, atol=1e-6, equal_nan=True)
    return replace(metric, name=name) if same else None


def plain_score(estimator: Any) -> str | None:
    """Return the name of the scorer that the estimator's `score` method equals, if known."""
    owner = next((kind for kind in type(estimator).__mro__ if "score" in vars(kind)), object)
    if isinstance(estimator, Pipeline) and owner.__module__.endswith("learn.pipeline"):
        return plain_score(estimator.steps[-1][1])  # scikit-learn's or imbalanced-learn's
    if is_search(estimator) and owner.__module__.startswith("sklearn."):
        if getattr(estimator, "pos_label", None) is not None or is_outlier_detector(estimator):
            return None  # a pooled search then gives the names its own meaning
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
