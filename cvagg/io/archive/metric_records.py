"""The metrics that a result was asked for, as entries of the archive's manifest."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.predictions import Predictions
from ...core.task import PREDICTED, SCORES
from ...inference.intervals import interval
from ...metrics import assessment
from ...metrics.catalogue import native_metric
from ...metrics.kinds import Metric, Recorded
from ...metrics.scoring import find_metric
from .members import expect, typed


def recorded(metric: Metric, table: Predictions) -> Metric:
    """Take all that a scorer gives now, for a copy of the result that cannot keep its code."""
    kept: Any = assessment.record(table, metric)
    if kept.reason:  # it cannot be pooled
        return kept
    low, high, reason = interval(table, metric)
    return replace(kept, interval=None if reason else (low, high))


def write_metric(name: str, metric: Metric, table: Predictions) -> dict[str, Any]:
    """Describe a metric by its formula's name, or else by its scores.

    Floats are written as text, since JSON has neither NaN nor infinity.
    """
    metric = metric if metric.formula_name else recorded(metric, table)
    record: dict[str, Any] = {
        "name": name,
        "methods": metric.methods,
        "sign": metric.sign,
        "bounds": [repr(float(bound)) for bound in metric.bounds],
        "greater_is_better": metric.greater_is_better,
        "headline": metric.headline,
        "zero_division": repr(float(metric.fill)),
    }
    if isinstance(metric, Recorded):
        return record | {
            "scorer": metric.scorer_name,
            "fold_scores": [repr(float(score)) for score in metric.fold_values],
            "pooled": repr(float(metric.pooled)),
            "reason": metric.reason,
            "undefined": list(metric.undefined_folds),
            "identity": metric.identity,
            "interval": metric.interval and [repr(float(end)) for end in metric.interval],
        }
    return record | {"formula": metric.formula_name, "positive": getattr(metric, "positive", None)}


def read_metric(record: dict[str, Any], table: Predictions) -> Metric:
    """Undo `write_metric`."""
    name, (low, high) = typed(record["name"], str), map(float, record["bounds"])
    traits: dict[str, Any] = {
        "name": name,
        "methods": tuple(record["methods"]),
        "sign": typed(record["sign"], int),
        "bounds": (low, high),
        "greater_is_better": typed(record["greater_is_better"], bool),
        "headline": record["headline"],
        "fill": float(record["zero_division"]),
    }
    invalid = f"the metric {name!r} is invalid"
    expect(traits["sign"] in (1, -1) and traits["headline"] in ("pooled", "mean"), invalid)
    expect(
        set(traits["methods"]) <= set(PREDICTED | SCORES | dict(table.task.outputs)) and low < high,
        invalid,
    )
    if "formula" in record:
        positive = typed(record["positive"], int, type(None))
        expect(positive in (None, *range(len(table.task.labels))), invalid)
        metric = native_metric(record["formula"], replace(table.task, positive=positive))
        if metric is None:
            raise ValueError(f"there is no formula {record['formula']!r}")
        expect(traits["methods"] and set(traits["methods"]) <= set(metric.methods), invalid)
        return replace(metric, **traits)
    ends = record.get("interval")  # version 1 lacks this, `undefined` and `identity`
    kept = Recorded(
        undefined_folds=tuple(typed(fold, int) for fold in record.get("undefined", ())),
        interval=ends and (float(ends[0]), float(ends[1])),
        fold_values=np.array([float(score) for score in record["fold_scores"]]),
        pooled=float(record["pooled"]),
        reason=typed(record["reason"], str),
        identity=typed(record.get("identity", ""), str),
        scorer_name=typed(record["scorer"], str),
        **traits,
    )
    expect(len(kept.fold_values) == len(table.folds), invalid)
    expect(all(0 <= fold < len(table.folds) for fold in kept.undefined_folds), invalid)
    if kept.scorer_name:
        with suppress(ValueError):  # the scores outlive a name that scikit-learn drops
            return find_metric(name, kept.scorer_name, table.task) or kept
    return kept
