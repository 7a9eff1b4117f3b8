"""Decide the task: by `task=`, then the estimators' tags, then the metrics, then the values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.utils import get_tags

from ..core.columns import show
from ..core.rows import Rows
from ..core.task import Task
from ..core.tasks import TaskLike, looks_continuous
from ..metrics.tasks import task_of_metrics
from .estimators import class_names, last_step
from .plan import read_rows

# Cluster 0 of one fold is not cluster 0 of the next, and a ranker's scores hold within a query.
TASK_OF_KIND: dict[str | None, TaskLike] = {
    "classifier": "classification",
    "outlier_detector": "classification",
    "regressor": "regression",
    "clusterer": "other",
    "density_estimator": "other",
    "ranker": "other",
}


def read_task(
    models: Sequence[Any],
    X: Any,
    y: Any,
    *,
    task: TaskLike | None = None,
    scoring: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> Rows:
    """Read the truth of each input row, for the task that the models are set."""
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
    tagged = (own for own in ("other", "regression", "classification") if own in tasks)
    chosen: Any = task or next(tagged, None) or task_of_metrics(scoring)
    return read_rows(X, y, task=chosen, groups=groups, sample_weight=sample_weight)


def _kind(model: Any) -> str | None:
    # The boosters' rankers have no tag, or a regressor's.
    ranks = any(name.endswith("Ranker") for name in class_names(last_step(model)[1]))
    return "ranker" if ranks else get_tags(model).estimator_type


def check_truth(models: Sequence[Any], y: Any, truth: Rows) -> None:
    """Refuse a `y` that nothing can be learned from."""
    task = truth.task
    if y is None and any(_kind(m) in ("classifier", "regressor", "ranker") for m in models):
        raise ValueError("y is missing. Pass the true value of each row after X.")
    if task.has_classes and truth.truth.min() == truth.truth.max():
        label = task.label(truth.truth[0])
        raise ValueError(f"y holds only one class, {label!r}. Check how it was made or filtered.")
    if task.has_classes and len(task.labels) == len(truth) and looks_continuous(task.labels):
        raise ValueError("y looks continuous: no two rows have the same class. Use a regressor.")


def with_positive(truth: Rows, pos_label: Any, models: Sequence[Any]) -> Rows:
    """Name the positive class. For outlier detectors it is the anomaly by default."""
    task = truth.task
    if pos_label is None and _marked_as_detectors_do(task) and _any_detector(models):
        pos_label = -1
    return truth.with_positive(pos_label)


def anomaly_code(models: Sequence[Any], task: Task) -> int | None:
    """Return the class that an outlier detector means by -1, if one of the models is a detector."""
    if not task.is_pooled or not _any_detector(models):
        return None
    if _marked_as_detectors_do(task):
        return 0
    if not task.is_binary:
        raise ValueError(
            "An outlier detector tells anomalies from normal rows, so y must have two classes, "
            f"but it has {show(task.labels)}. Pass a y that is True for each anomaly."
        )
    if task.positive is None:
        raise ValueError(f"Which class is the anomaly? Pass pos_label, one of {show(task.labels)}.")
    return task.positive


def _any_detector(models: Sequence[Any]) -> bool:
    return any(is_outlier_detector(model) for model in models)


def _marked_as_detectors_do(task: Task) -> bool:
    return task.is_binary and np.array_equal(task.labels, [-1, 1])
