"""What the metrics that were asked for say about the task."""

from typing import Any

import numpy as np

from ..core.task import Task
from ..core.tasks import Classes, Multilabel, Regression, TaskLike
from .scoring import find_metric, name_scoring

_CLASSES = (Classes.of(np.arange(2)), Multilabel(np.arange(2)))


def task_of_metrics(scoring: Any) -> TaskLike | None:
    """Return the task that these metric names need, or `None` if they do not say.

    Numeric classes can be scored as numbers too, so one metric of classes decides for all.
    """
    items = [] if scoring is None else name_scoring(scoring).values()
    names = [item for item in items if isinstance(item, str)]
    of_numbers = [name for name in names if _suits(name, Regression())]
    if any(_suits(name, task) for name in {*names} - {*of_numbers} for task in _CLASSES):
        return "classification"
    return "regression" if of_numbers else None


def _suits(name: str, task: Task) -> bool:
    try:
        return find_metric(name, name, task) is not None
    except ValueError:  # a misspelt name is refused later, with the names that suit the real task
        return False
