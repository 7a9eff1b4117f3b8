"""Read a call's arguments: the rows, the task that they pose, and the splitter.

The task is decided by `task=`, then the estimators' tags, then the metrics, then the values.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import is_outlier_detector
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import get_tags

from ..core.columns import count_rows, index_of, show
from ..core.rows import Rows, check_aligned
from ..core.task import Task
from ..core.tasks import TaskLike, looks_continuous, read_truth
from ..metrics.scoring import task_of_metrics
from .estimators import class_names, last_step

# Cluster 0 of one fold is not cluster 0 of the next, and a ranker's scores hold within a query.
TASK_OF_KIND: dict[str | None, TaskLike] = {
    "classifier": "classification",
    "outlier_detector": "classification",
    "regressor": "regression",
    "clusterer": "other",
    "density_estimator": "other",
    "ranker": "other",
}
# StratifiedGroupKFold loops over groups in Python, and so many groups balance by themselves.
MOST_GROUPS_TO_STRATIFY = 5_000


def read_rows(
    models: Sequence[Any],
    X: Any,
    y: Any,
    task: TaskLike | None = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    quantiles: Any = None,
) -> Rows:
    """Read each input row, for the task that the models are set."""
    tasks = {TASK_OF_KIND.get(_kind(model)) for model in models}
    if tasks >= {"classification", "regression"} and task != "regression":
        raise ValueError(
            "Classifiers and regressors cannot be compared on classes. Pass one kind, or "
            "task='regression' to score all their predictions as numbers."
        )
    if "regression" in tasks and task in ("classification", "binary", "multiclass", "multilabel"):
        raise ValueError(
            f"task={task!r} does not suit a regressor, which predicts numbers. Use a classifier, "
            "or pass the regressor's predictions to from_predictions as y_score."
        )
    tagged = (name for name in ("other", "regression", "classification") if name in tasks)
    declared = task or next(tagged, None) or task_of_metrics(scoring)
    quantiles = _levels_declared_by(models) if quantiles is None else quantiles
    found = (
        Task.read(X, "X") if y is None else read_truth(y, "y", task=declared, quantiles=quantiles)
    )
    return Rows.of(*found, index_of(X, y), sample_weight=sample_weight, groups=groups)


def _levels_declared_by(models: Sequence[Any]) -> tuple[float, ...] | None:
    """Return the quantiles that a pooled search or a shipped model knows that it predicts."""
    each = (getattr(last_step(model)[1], "_predicted_levels", None) for model in models)
    levels = {tuple(np.ravel(own).tolist()) for own in each if own is not None}
    if len(levels) > 1:
        raise ValueError(
            f"The models predict different quantiles, {show(sorted(levels))}. Evaluate each on its "
            "own, and compare the results."
        )
    return next(iter(levels), ()) or None


def _kind(model: Any) -> str | None:
    # The boosters' rankers have no tag, or a regressor's.
    ranks = any(name.endswith("Ranker") for name in class_names(last_step(model)[1]))
    return "ranker" if ranks else get_tags(model).estimator_type


def check_rows(X: Any, y: Any, params: Mapping[str, Any], **per_row: Any) -> None:
    """Refuse per-row input that is out of step with X, fit parameters included."""
    columns = {
        f"params[{name!r}]": value
        for name, value in params.items()
        if index_of(value) is not None and len(value) == count_rows(X, "X")
    }
    check_aligned(X=X, y=y, **per_row, **columns)


def check_truth(models: Sequence[Any], y: Any, rows: Rows) -> None:
    """Refuse a `y` that nothing can be learned from."""
    task = rows.task
    if y is None and any(_kind(m) in ("classifier", "regressor", "ranker") for m in models):
        raise ValueError("y is missing. Pass the true value of each row after X.")
    if task.has_classes and rows.truth.min() == rows.truth.max():
        label = task.label(rows.truth[0])
        raise ValueError(f"y holds only one class, {label!r}. Check how it was made or filtered.")
    if task.has_classes and len(task.labels) == len(rows) and looks_continuous(task.labels):
        raise ValueError("y looks continuous: no two rows have the same class. Use a regressor.")


def anomaly_code(models: Sequence[Any], task: Task) -> int | None:
    """Return the class that an outlier detector means by -1, if one of the models is a detector."""
    if not task.is_pooled or not any(map(is_outlier_detector, models)):
        return None
    if task.is_binary and np.array_equal(task.labels, [-1, 1]):
        return 0
    if not task.is_binary:
        raise ValueError(
            "An outlier detector tells anomalies from normal rows, so y must have two classes, "
            f"but it has {show(task.labels)}. Pass a y that is True for each anomaly."
        )
    if task.positive is None:
        raise ValueError(f"Which class is the anomaly? Pass pos_label, one of {show(task.labels)}.")
    return task.positive


def routing_enabled() -> bool:
    """Whether scikit-learn's metadata routing is switched on."""
    return bool(get_config()["enable_metadata_routing"])


class SplitterWrapper:
    """Base of the splitters that only pass on another's splits."""

    cv: Any


def unwrap(cv: Any) -> Any:
    """Return the splitter that draws the splits."""
    return unwrap(cv.cv) if isinstance(cv, SplitterWrapper) else cv


def choose_splitter(cv: Any, rows: Rows, *, classifier: bool) -> Any:
    """Return scikit-learn's splitter for `cv`, except that a number keeps groups whole."""
    cv = unwrap(cv)
    if isinstance(cv, type):
        raise TypeError(f"cv is a class. Pass an instance: {cv.__name__}().")
    if cv is not None and not isinstance(cv, Integral):
        return check_cv(cv)
    n_splits = 5 if cv is None else int(cv)
    stratified = classifier and rows.task.has_classes
    if rows.group_names is not None:
        return group_splitter(n_splits, len(rows.group_names), stratified)
    return StratifiedKFold(n_splits) if stratified else check_cv(n_splits)


def group_splitter(n_splits: int, n_groups: int, stratified: bool) -> Any:
    """Return the splitter that a number of folds stands for when there are groups."""
    few = n_groups <= MOST_GROUPS_TO_STRATIFY
    return (StratifiedGroupKFold if stratified and few else GroupKFold)(n_splits)
