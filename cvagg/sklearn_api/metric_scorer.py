"""Scorers for what only cvagg can score: its own names, a named positive class, a detector."""

from dataclasses import dataclass
from typing import Any

from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import MetadataRequest

from ..core.predictions import Predictions
from ..core.sklearn_private import private
from ..core.types import Estimator, Label, MetricLike, PerRow
from ..engine.respond import outputs_of
from ..engine.spec import Scorer, Tested
from ..engine.task import read_task
from ..metrics.assessment import pooled_score
from ..metrics.scoring import Scoring, find_metric


@dataclass(frozen=True)
class MetricScorer:
    """A metric in the form that scikit-learn calls. A fitted search has one as `scorer_`."""

    metric: MetricLike
    pos_label: Label | None = None

    def __call__(
        self, estimator: Estimator, X: PerRow, y: PerRow, sample_weight: PerRow | None = None
    ) -> float:
        """Score a fitted model on some rows."""
        truth = read_task([estimator], X, y, scoring=self.metric, sample_weight=sample_weight)
        if truth.task.has_classes and hasattr(estimator, "classes_"):
            truth = truth.under(truth.task.including(estimator.classes_))
        truth = truth.with_positive(self.pos_label)
        metric = find_metric("score", self.metric, truth.task)
        assert metric
        method = next((m for m in metric.methods if hasattr(estimator, m)), metric.methods[0])
        table = Predictions.of(truth, outputs=outputs_of(estimator, X, [method], truth))
        metric = find_metric("score", self.metric, table.task)  # the model may add a label
        assert metric
        return pooled_score(table, metric)

    def get_metadata_routing(self) -> Any:
        """Ask for what the scorer asks for. A metric's name takes any weights that are given."""
        if not isinstance(self.metric, str):
            return self.metric.get_metadata_routing()  # type: ignore[attr-defined]
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell scikit-learn's search whether to pass weights on while routing is off."""
        if isinstance(self.metric, str) and self.metric not in get_scorer_names():
            return True
        return private(get_scorer(self.metric), "_accept_sample_weight")()


@dataclass(frozen=True, eq=False, kw_only=True)
class TableScorer(Scorer):
    """Gives what a `MetricScorer` would, from the predictions that the fold has already made."""

    scoring: Scoring
    name: str

    @property
    def needs_model(self) -> bool:
        """Never: the predictions will do."""
        return False

    def score(self, tested: Tested) -> Any:
        """Score some rows of a fold."""
        methods = self.scoring.metrics[self.name].methods
        if tested.outputs is None or not tested.table.available(methods):
            return super().score(tested)  # for the error to name its cause
        table = tested.table if self.params else tested.unweighted
        metric = self.scoring.under(table.task).metrics[self.name]
        return metric.score(table, table.by_fold).values[0]
