"""The metrics that a result was asked for, as entries of the archive's manifest."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ...core.predictions import Predictions
from ...core.task import PREDICTED, SCORES
from ...inference.intervals import interval
from ...metrics.catalogue import native_metric
from ...metrics.metric import Metric, Recorded
from ...metrics.scoring import assess, find_metric
from .members import expect, typed


def recorded(metric: Metric, table: Predictions) -> Recorded:
    """Take all that a scorer gives now, for a copy of the result that cannot keep its code."""
    scores = assess(table, metric)
    kept = scores.metric
    if not isinstance(kept, Recorded):
        kept = Recorded(
            name=metric.name,
            scorer_name=metric.scorer_name,
            identity=metric.identity,
            greater_is_better=metric.greater_is_better,
            fewest_positives=metric.fewest_positives,
            fold_values=scores.folds,
            undefined_folds=tuple(np.flatnonzero(scores.undefined).tolist()),
            pooled=scores.pooled,
        )
    low, high, reason = interval(table, scores.metric, assessment=scores)
    return replace(kept, preferred_basis=scores.basis, interval=None if reason else (low, high))


def write_metric(name: str, metric: Metric, table: Predictions) -> dict[str, Any]:
    """Describe a metric by its formula's name, or else by its scores."""
    kept = metric if metric.is_native else recorded(metric, table)
    traits = {
        "name": name,
        "methods": kept.methods,
        "sign": kept.sign,
        "bounds": [*map(_text, kept.bounds)],
        "greater_is_better": kept.greater_is_better,
        "headline": kept.preferred_basis,
        "zero_division": _text(kept.fill),
    }
    if not isinstance(kept, Recorded):
        return traits | {"formula": kept.formula_name, "positive": kept.positive}
    return traits | {
        "scorer": kept.scorer_name,
        "fold_scores": [*map(_text, kept.fold_values)],
        "pooled": _text(kept.pooled),
        "reason": kept.reason,
        "undefined": list(kept.undefined_folds),
        "identity": kept.identity,
        "interval": kept.interval and [*map(_text, kept.interval)],
    }


def _text(number: float) -> str:
    """Write a float as text, since JSON has neither NaN nor infinity."""
    return repr(float(number))


def read_metric(record: dict[str, Any], table: Predictions) -> Metric:
    """Undo `write_metric`."""
    name, (low, high) = typed(record["name"], str), map(float, record["bounds"])
    traits: dict[str, Any] = {
        "name": name,
        "methods": tuple(record["methods"]),
        "sign": typed(record["sign"], int),
        "bounds": (low, high),
        "greater_is_better": typed(record["greater_is_better"], bool),
        "preferred_basis": record["headline"],
        "fill": float(record["zero_division"]),
    }
    invalid = f"the metric {name!r} is invalid"
    expect(traits["sign"] in (1, -1) and record["headline"] in ("pooled", "mean"), invalid)
    expect(set(traits["methods"]) <= {*PREDICTED, *SCORES, *table.task.outputs}, invalid)
    expect(low < high, invalid)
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
