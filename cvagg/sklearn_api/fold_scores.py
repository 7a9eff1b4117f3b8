"""Score one fold in the worker, with scikit-learn's numbers, errors and warnings.

A native formula answers wherever it is sure to agree. On any unusual fold scikit-learn's own
scorer is called, on the stored responses, so that it warns or fails in its own words.
Small folds with nothing unusual can wait, to be scored all at once, which is several times faster.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ..core.predictions import Predictions
from ..core.sklearn_private import scorer_parts
from ..core.task import Outputs
from ..engine.plan import Plan
from ..engine.spec import FitSpec, FoldResult, Scorer, Tested
from ..metrics.assessment import pooled_score
from ..metrics.kinds import CountMetric, MeanMetric, Metric, RankMetric
from ..metrics.replay import StandIn

MOST_CLASSES_TO_REMEMBER = 16
FEW_ROWS = 500
MOST_ROWS_TO_WAIT = 5_000  # larger folds are worth scoring in parallel


class Pending(float):
    """Stands for a fold score until `with_pending_scores` computes it."""


@dataclass(frozen=True, eq=False)
class SklearnScorer(Scorer):
    """A `make_scorer` object, and the metric that equals it, if one does."""

    metric: Metric | None = None
    may_wait: bool = False  # the caller will call `with_pending_scores`
    # A count metric's values and warnings, by confusion matrix. Small folds often have the same.
    answers: dict[bytes | None, Any] = field(default_factory=dict)

    @property
    def needs_model(self) -> bool:
        """Never: the stored responses will do."""
        return False

    def score(self, tested: Tested) -> Any:
        """Score some rows of a fold."""
        if not (self.metric and _is_plain(tested)):
            return self._replay(tested)
        table = tested.table if self.params else tested.unweighted
        if self.may_wait and tested.part == "test" and _can_wait(self.metric, table, tested.model):
            return Pending()
        key = _once(_confusion, table) if isinstance(self.metric, CountMetric) else None
        if key not in self.answers:
            value, said = _native_score(self.metric, table, tested.model), []
            if key is None:
                return self._replay(tested) if value is None else value
            if value is None:
                with warnings.catch_warnings(record=True) as said:
                    warnings.simplefilter("always")
                    value = self._replay(tested)
            self.answers[key] = value, [(str(w.message), w.category) for w in said]
        value, messages = self.answers[key]
        for message, category in messages:
            warnings.warn(message, category, stacklevel=1)
        return value

    def _replay(self, tested: Tested) -> Any:
        model, parts = tested.model, scorer_parts(self.call)
        if parts is None or tested.responses.keys().isdisjoint(parts.methods):
            return super().score(tested)  # for scikit-learn to say what the model lacks
        kind = get_tags(model).estimator_type
        stand_in = StandIn(tested.responses, getattr(model, "classes_", None), kind)
        return self.apply(stand_in, tested.rows, tested)


def with_pending_scores(
    results: list[FoldResult], plan: Plan, spec: FitSpec, table: Predictions
) -> list[FoldResult]:
    """Compute the scores that waited. `table` is the results' predictions."""
    alike = not plan.folds.unseen and len({_layout(r.outputs) for r in results if r.outputs}) == 1
    scores = [dict(result.test_scores) for result in results]
    for name, scorer in spec.scorers.items():
        waiting = [
            k for k, own in enumerate(scores) if type(own.get(name, {}).get(name)) is Pending
        ]
        if not waiting:
            continue
        assert isinstance(scorer, SklearnScorer)
        assert scorer.metric
        values = scorer.metric.score(table, table.by_fold).values if alike else None
        for fold in waiting:
            if values is None:
                alone = plan.table(
                    [r.outputs if k == fold else None for k, r in enumerate(results)]
                )
                scores[fold][name] = {name: pooled_score(alone, scorer.metric)}
            else:
                scores[fold][name] = {name: float(values[fold])}
    return [replace(r, test_scores=own) for r, own in zip(results, scores, strict=True)]


def _layout(outputs: Outputs) -> tuple[Any, ...]:
    return len(outputs.task.labels), *sorted(outputs.values)


def _native_method(metric: Metric, table: Predictions, model: Any) -> str | None:
    """Name the method whose responses a native formula can score on this fold, if there is one."""
    if not isinstance(metric, CountMetric | MeanMetric | RankMetric):
        return None
    method = table.available(metric.methods)
    if method is None or method == "predict":
        return method
    return method if hasattr(model, "classes_") and _once(_usual_scores, table, method) else None


def _can_wait(metric: Metric, table: Predictions, model: Any) -> bool:
    """Whether the metric is sure to be defined on this fold, and the fold is small."""
    if len(table) > MOST_ROWS_TO_WAIT or not (method := _native_method(metric, table, model)):
        return False
    if not table.task.has_classes:
        return table.task.is_regression and bool(np.ptp(table.y_true, axis=0).all())
    return method != "predict" or _once(_has_every_class, table)


def _has_every_class(table: Predictions) -> bool:
    assert table.y_pred is not None
    n_classes = len(table.task.labels)
    return all(np.bincount(c, minlength=n_classes).all() for c in (table.y_true, table.y_pred))


def _is_plain(tested: Tested) -> bool:
    """Whether the fold has outputs, and classes that do not change what scikit-learn accepts."""
    task = tested.data.spec.rows.task
    if tested.outputs is None or tested.outputs.task is not task or not len(tested.rows):
        return False
    classes = getattr(tested.model, "classes_", task.labels) if task.has_classes else None
    return classes is None or len(classes) == len(task.labels)


def _once(function: Callable[..., Any], table: Predictions, *args: str) -> Any:
    """Look at a fold's table once, however many scorers ask."""
    memo, key = table.by_fold.memo, f"{function.__name__}{args}"
    if key not in memo:
        memo[key] = function(table, *args)
    return memo[key]


def _confusion(table: Predictions) -> bytes | None:
    """Return the confusion counts as a key, unless they are too many to keep."""
    n_labels = len(table.task.labels)
    if n_labels > MOST_CLASSES_TO_REMEMBER or table.y_pred is None:
        return None
    if table.task.has_classes and table.weight is None and len(table) < FEW_ROWS:
        cells = table.y_true.astype(np.intp) * n_labels + table.y_pred
        return np.bincount(cells, minlength=n_labels**2).tobytes()  # the quickest for few rows
    counts = table.counts(table.by_fold)
    return np.array([*counts.cells, np.broadcast_to(counts.present, counts.tp.shape)]).tobytes()


def _native_score(metric: Metric, table: Predictions, model: Any) -> float | None:
    if not _native_method(metric, table, model):
        return None
    all_classes = isinstance(metric, CountMetric) and metric.average not in ("binary", "micro")
    if (
        all_classes
        and table.task.has_classes
        and np.count_nonzero(table.counts(table.by_fold).present) < 2
    ):
        return None
    values, undefined = metric.score(table, table.by_fold)
    return None if undefined[0] else float(values[0])


def _usual_scores(table: Predictions, method: str) -> bool:
    """Whether the fold holds every class, and scores that scikit-learn takes without a word."""
    n_classes = len(table.task.labels)
    if not table.task.has_classes or not np.bincount(table.y_true, minlength=n_classes).all():
        return False
    scores = table.proba if method == "predict_proba" else table.margin
    assert scores is not None
    if method == "decision_function":
        return bool(np.isfinite(scores).all())
    if scores.ndim != 2 or scores.min() < 0 or scores.max() > 1:
        return False
    total = scores @ np.ones(n_classes, dtype=scores.dtype)
    return bool(np.abs(total - 1).max() < min(1e-5, np.sqrt(np.finfo(scores.dtype).eps)))
