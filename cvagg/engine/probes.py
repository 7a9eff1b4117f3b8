"""Evidence of a learner's stability: the last fold's model also predicts some of its own rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.predictions import Predictions
from ..core.splits import mask_of
from ..core.task import SCORE_METHODS, Outputs
from .plan import Plan
from .respond import read_responses, respond
from .spec import FoldData, FoldResult, Inputs

FEWEST_PROBES, MOST_PROBES = 100, 1000
PROBED_SHARE = 0.1  # of the predictions


def with_probes(plan: Plan) -> Plan:
    """Choose rows that the last fold trains on and another tests, evenly over the classes."""
    *others, last = plan.splits
    truth = plan.rows
    if not others or not truth.task.is_pooled:
        return plan
    tested = mask_of(np.concatenate([split.test for split in others]), len(truth))
    rows = np.flatnonzero(tested & mask_of(last.train, len(truth)))
    count = int(np.clip(PROBED_SHARE * plan.n_predictions, FEWEST_PROBES, MOST_PROBES))
    if len(rows) > count:
        waits = np.random.default_rng(0).standard_exponential(len(rows))
        if truth.task.has_classes:
            waits *= np.bincount(classes := truth.truth[rows])[classes]
        rows = np.sort(rows[np.argpartition(waits, count)[:count]])
    return replace(plan, splits=[*others, replace(last, probe=rows)]) if len(rows) else plan


def probe(model: Any, inputs: Inputs, data: FoldData) -> Outputs | None:
    """Score the fold's probe rows in one call. A model that cannot only loses the evidence."""
    regression = data.spec.rows.task.is_regression
    spec = replace(data.spec, needed=(("predict",) if regression else SCORE_METHODS,), optional=())
    try:
        responses = respond(model, inputs, "probe", spec)
        return read_responses(model, responses, len(data.rows("probe")), spec)
    except Exception:
        return None


def with_in_sample(table: Predictions, plan: Plan, results: Sequence[FoldResult]) -> Predictions:
    """Attach what the last fold's model said of its probe rows."""
    rows, probed = plan.splits[-1].probe, results[-1].probed
    if rows is None or probed is None:
        return table
    fold = np.full(len(rows), len(results) - 1, dtype=table.fold.dtype)
    in_sample = Predictions.of(
        table.rows, rows, fold=fold, folds=table.folds, outputs=probed.under(table.task)
    )
    return replace(table, in_sample=in_sample)
