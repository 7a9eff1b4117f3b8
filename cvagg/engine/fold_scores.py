"""Score one fold in the worker, with scikit-learn's numbers, errors and warnings.

A native formula answers wherever it is sure to agree. On any unusual fold scikit-learn's own
scorer is called, on the stored responses, so that it warns or fails in its own words.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ..core.outputs import Outputs
from ..core.predictions import Predictions
from ..core.sklearn_private import check_response_method, score_or_warn, scorer_parts, take_params
from ..metrics.kinds import CountMetric, MeanMetric, Metric, RankMetric
from ..metrics.replay import StandIn
from .work import FoldData, Inputs, Part


def score_fold(
    model: Any,
    inputs: Inputs,
    data: FoldData,
    part: Part,
    responses: Mapping[str, Any],
    outputs: Outputs | None,
) -> dict[Any, Any]:
    """Return what each of the work's scorers gives."""
    work, rows = data.work, data.rows(part)
    table = None if outputs is None else work.truth.take(rows).with_outputs(outputs)
    if table is not None and table.target is not work.truth.target:
        table = None  # a label that the truth lacks may change what scikit-learn accepts
    # `evaluate` fails the whole fold instead of setting one score aside.
    error_score = work.error_score if work.like_sklearn else "raise"
    scores = {}
    for name, scorer in work.scorers.items():
        params = take_params(work.X, scorer.params, rows) if scorer.params else {}
        value = None
        if table is not None and scorer.metric is not None:
            value = _native_score(scorer.metric, table, model, params)
        if value is None:
            parts = scorer_parts(scorer.call)
            if parts is None or responses.keys().isdisjoint(parts.methods):
                if parts and len(work.scorers) > 1:
                    check_response_method(model, list(parts.methods))
                subject, X = model, inputs(part)
            else:
                kind = get_tags(model).estimator_type
                subject, X = StandIn(responses, getattr(model, "classes_", None), kind), rows
            named = name is not None and work.like_sklearn
            call = partial(_named, name, scorer.call) if named else scorer.call
            value = score_or_warn(subject, X, data.y(part), call, params, error_score)
            value = value[name] if named and isinstance(value, dict) else value
        scores[name] = value
    return scores


def _named(name: str, scorer: Any, *args: Any, **params: Any) -> dict[str, Any]:
    return {name: scorer(*args, **params)}


def _native_score(
    metric: Metric, table: Predictions, model: Any, params: Mapping[str, Any]
) -> float | None:
    if not isinstance(metric, CountMetric | MeanMetric | RankMetric) or not len(table):
        return None
    if not params and table.weight is not None:
        table = replace(table, weight=None)
    method = table.available(metric.methods)
    if method is None or not _is_usual(metric, method, table, model):
        return None
    values, undefined = metric.score(table, table.pool)
    return None if undefined[0] else float(values[0])


def _is_usual(metric: Metric, method: str, table: Predictions, model: Any) -> bool:
    target = table.target
    if isinstance(metric, CountMetric):
        if metric.average in ("binary", "micro") or not target.has_classes:
            return True
        return bool(np.sum(table.counts(table.pool).present) > 1)
    if method == "predict":
        return True
    n_classes = len(target.labels)
    if not target.has_classes or len(getattr(model, "classes_", ())) != n_classes:
        return False
    if not np.bincount(table.y_true, minlength=n_classes).all():
        return False
    scores = table.proba if method == "predict_proba" else table.margin
    assert scores is not None
    if method == "decision_function":
        return bool(np.isfinite(scores).all())
    if scores.ndim != 2 or scores.min() < 0 or scores.max() > 1:
        return False
    total = scores @ np.ones(n_classes, dtype=scores.dtype)
    return bool(np.abs(total - 1).max() < min(1e-5, np.sqrt(np.finfo(scores.dtype).eps)))
