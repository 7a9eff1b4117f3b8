"""The plain record behind a result, which the layers above compute on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ..core.predictions import Predictions
from . import assessment
from .catalogue import NoPositiveClass
from .kinds import Metric
from .scoring import NOT_POOLED, find_metric, name_scoring


@dataclass(frozen=True, eq=False)
class Record:
    """Predictions, the metrics that were asked for (none means the defaults), and their origin."""

    table: Predictions
    asked: Mapping[str, Metric]
    provenance: Mapping[str, Any]

    def metrics(self, scoring: Any = None) -> dict[str, Metric]:
        """Find metrics. A name that was asked for keeps the meaning that it had then."""
        if scoring is None and self.asked:
            return dict(self.asked)
        table, metrics = self.table, {}
        named = name_scoring(
            table.task.default_metrics(table.outputs) if scoring is None else scoring
        )
        for name, item in named.items():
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
            metrics[name] = replace(metric, name=name)
        return metrics

    def metric(self, metric: Any) -> Metric:
        """Find one metric."""
        if metric is None or isinstance(metric, list | tuple | set | Mapping):
            raise TypeError("Pass one metric, such as 'f1'. For several, use summary([...]).")
        return next(iter(self.metrics(metric).values()))

    def assess(self, scoring: Any = None) -> list[assessment.Assessment]:
        """Score the pool and the folds."""
        if scoring is None:
            return self.shown
        return [assessment.assess(self.table, m) for m in self.metrics(scoring).values()]

    @cached_property
    def shown(self) -> list[assessment.Assessment]:
        """The scores of the metrics that the result shows."""
        return [assessment.assess(self.table, metric) for metric in self.metrics().values()]
