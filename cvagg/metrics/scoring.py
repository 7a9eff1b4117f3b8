"""Turn what users pass as `scoring` into metrics. Every entry point does so here, once.

The adapter for scikit-learn's scorers is imported on first need: scikit-learn takes longer to
import than a report on stored predictions takes to compute.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ..core.task import Task
from ..core.types import MetricLike, ScoringLike
from .catalogue import native_metric
from .kinds import Metric

NOT_POOLED = (
    "It may depend on more than the predictions, so it runs on each fold's own model. "
    "If it does not, wrap the metric with make_scorer."
)


@dataclass(frozen=True, eq=False)
class Scoring:
    """What was asked for, by name, and a metric for each item that needs only predictions."""

    items: Mapping[str, Any]
    metrics: Mapping[str, Metric]
    task: Task
    weighted: bool
    bind: bool

    @classmethod
    def resolve(
        cls, scoring: ScoringLike | None, task: Task, *, weighted: bool, bind: bool = True
    ) -> Self:
        """Find the metrics, and refuse any that does not suit the task.

        With `bind`, a scorer object that names no positive class follows the task's. Without,
        it keeps the meaning that it has in scikit-learn.
        """
        items = {} if scoring is None else name_scoring(scoring)
        if not task.is_pooled:
            from .sklearn_scorers import check_sklearn_names

            check_sklearn_names(items.values())
            return cls(items, {}, task, weighted, bind)
        found = {
            name: find_metric(name, item, task, weighted=weighted, bind=bind)
            for name, item in items.items()
        }
        return cls(items, {name: m for name, m in found.items() if m}, task, weighted, bind)

    def under(self, task: Task) -> Self:
        """Restate the metrics for a task to which a model's predictions may have added labels."""
        if len(task.labels) == len(self.task.labels) or not self.items:
            return self
        return self.resolve(self.items, task, weighted=self.weighted, bind=self.bind)

    @property
    def unpooled(self) -> dict[str, Any]:
        """The items that must run on each fold's model."""
        return {name: item for name, item in self.items.items() if name not in self.metrics}


def name_scoring(scoring: ScoringLike) -> dict[str, Any]:
    """Give a name to each metric of a name, a scorer, a list or a dict."""
    if hasattr(scoring, "shape"):
        raise TypeError("scoring takes metric names, not an array. Check the order of arguments.")
    if isinstance(scoring, Mapping):
        named = dict(scoring)
    else:
        items: Any = sorted(scoring, key=_name) if isinstance(scoring, set) else scoring
        named = {}
        for item in items if isinstance(items, list | tuple) else [items]:
            if named.setdefault(_name(item), item) != item:
                raise ValueError(f"Two metrics are named {_name(item)!r}. Name them in a dict.")
    if not named:
        raise ValueError("scoring is empty. Name a metric, or leave it out for the defaults.")
    return named


def _name(item: MetricLike) -> str:
    if isinstance(item, str):
        return item
    from .sklearn_scorers import scorer_title

    return scorer_title(item)


def find_metric(
    name: str, item: MetricLike, task: Task, *, weighted: bool = False, bind: bool = True
) -> Metric | None:
    """Return the metric for a name or a `make_scorer` object, or `None` for another callable."""
    if isinstance(item, str) and (metric := native_metric(item, task)):
        return replace(metric, name=name)
    from .sklearn_scorers import bound_metric, scorer_metric

    if bind or isinstance(item, str):
        return bound_metric(name, item, task, weighted)
    return scorer_metric(name, item, task)
