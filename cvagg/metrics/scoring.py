"""From what users pass as `scoring` to metrics, and from a table and its metrics to scores.

The adapter for scikit-learn's scorers is imported on first need: scikit-learn takes longer to
import than a report on stored predictions takes to compute.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..core.predictions import Predictions
from ..core.task import Task
from ..core.tasks import Classes, Multilabel, Regression, TaskLike
from ..core.types import Label, MetricLike, ScoringLike
from .catalogue import NoPositiveClass, native_metric
from .metric import Basis, Metric, Recorded, known_mean

NOT_POOLED = (
    "It may depend on more than the predictions, so it runs on each fold's own model. "
    "If it does not, wrap the metric with make_scorer."
)


@dataclass(frozen=True, eq=False)
class Scoring:
    """What a run was asked for, by name, and a metric for each item that needs only predictions."""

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
        metrics = {name: metric for name, metric in found.items() if metric}
        for name, metric in metrics.items():
            task.check_gives(metric.methods, repr(metric.formula_name or name))
        return cls(items, metrics, task, weighted, bind)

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
        return metric.named(name)
    from .sklearn_scorers import bound_metric, scorer_metric

    if bind or isinstance(item, str):
        return bound_metric(name, item, task, weighted)
    return scorer_metric(name, item, task)


def task_of_metrics(scoring: Any) -> TaskLike | None:
    """Return the task that these metric names need, or `None` if they do not say.

    Numeric classes can be scored as numbers too, so one metric of classes decides for all.
    """
    items = [] if scoring is None else name_scoring(scoring).values()
    names = [item for item in items if isinstance(item, str)]
    of_numbers = [name for name in names if _suits(name, Regression())]
    of_labels = Classes.of(np.arange(2)), Multilabel(np.arange(2))
    if any(_suits(name, task) for name in {*names} - {*of_numbers} for task in of_labels):
        return "classification"
    return "regression" if of_numbers else None


def _suits(name: str, task: Task) -> bool:
    try:
        return find_metric(name, name, task) is not None
    except ValueError:  # a misspelt name is refused later, with the names that suit the real task
        return False


@dataclass(frozen=True, eq=False)
class Assessment:
    """A metric's values on a table. A fold score of NaN is left out of the mean and variance."""

    metric: Metric
    pooled: float
    folds: np.ndarray
    undefined: np.ndarray
    headline: float  # what intervals, rankings and searches use
    basis: Basis

    @property
    def mean(self) -> float:
        """The mean of the fold scores."""
        return float(known_mean(self.folds))

    @property
    def var(self) -> float:
        """The sample variance of the fold scores."""
        known = self.folds[~np.isnan(self.folds)]
        return float(known.var(ddof=1)) if len(known) > 1 and np.isfinite(known).all() else np.nan


def assess(table: Predictions, metric: Metric) -> Assessment:
    """Score the pool and each fold, and form the headline."""
    folds, undefined = metric.fold_scores(table)
    is_the_pool = len(folds) == 1 and not table.folds.failed and np.isfinite(folds[0])
    try:
        pooled = float(folds[0]) if is_the_pool else metric.pooled_score(table)
    except ValueError as error:  # a scorer that refuses the pool keeps its fold scores
        pooled = np.nan
        metric = Recorded(
            name=metric.name,
            identity=metric.identity,
            fold_values=folds,
            undefined_folds=tuple(np.flatnonzero(undefined).tolist()),
            reason=str(error),
        )
    headline = metric.headline(table, pooled=pooled, folds=folds)
    return Assessment(metric, pooled, folds, undefined, headline, metric.basis(table))


@dataclass(frozen=True, eq=False)
class Record:
    """What a result holds: predictions, the metrics asked for (or none), and their origin."""

    table: Predictions
    asked: Mapping[str, Metric]
    provenance: Mapping[str, Any]

    def metrics(self, scoring: Any = None) -> dict[str, Metric]:
        """Find metrics. A name that was asked for keeps the meaning that it had then."""
        if scoring is None and self.asked:
            return dict(self.asked)
        table, metrics = self.table, {}
        if scoring is None:
            scoring = table.task.default_metrics(table.outputs)
        for name, item in name_scoring(scoring).items():
            metric = self.asked.get(item) if isinstance(item, str) else None
            weighted = table.sample_weight is not None
            try:
                metric = metric or find_metric(name, item, table.task, weighted=weighted)
            except NoPositiveClass as error:
                raise ValueError(f"{error} With no refit: with_scoring(pos_label=...).") from None
            if metric is None:
                raise ValueError(
                    f"Pass this callable to evaluate as scoring, and then ask for it by its name, "
                    f"{name!r}. {NOT_POOLED}"
                )
            metrics[name] = metric.named(name)
        return metrics

    def metric(self, metric: Any) -> Metric:
        """Find one metric."""
        if metric is None or isinstance(metric, list | tuple | set | Mapping):
            raise TypeError("Pass one metric, such as 'f1'. For several, use summary([...]).")
        return next(iter(self.metrics(metric).values()))

    def metric_or_first(self, metric: Any) -> Metric:
        """Find one metric or, for `None`, the first that the result shows."""
        return next(iter(self.metrics().values())) if metric is None else self.metric(metric)

    def assess(self, scoring: Any = None) -> list[Assessment]:
        """Score the pool and the folds."""
        return [assess(self.table, m) for m in self.metrics(scoring).values()]

    @cached_property
    def shown(self) -> list[Assessment]:
        """The scores of the metrics that the result shows."""
        return self.assess()

    def with_positive(self, pos_label: Label | None) -> "Record":
        """Name the positive class. A new one drops the metrics that were asked for."""
        table = self.table.with_positive(pos_label)
        is_new = table.task.positive != self.table.task.positive
        return Record(table, {}, self.provenance) if is_new else self

    def with_table(self, table: Predictions) -> "Record":
        """Put in other predictions, and keep the metrics that can score them and mean the same."""
        old, new = ((t.name, len(t.labels), t.positive) for t in (self.table.task, table.task))
        asked = {name: m for name, m in self.asked.items() if table.available(m.methods)}
        return Record(table, asked if old == new else {}, self.provenance)

    def led_by(self, *metrics: Metric) -> "Record":
        """Show these metrics first, and then those that the record shows."""
        first = {metric.name: metric for metric in metrics}
        return replace(self, asked=first | self.metrics() | first)
