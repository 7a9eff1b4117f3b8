"""A result beside a baseline on the same rows."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from ..core.pairing import on_shared_folds, pair_with
from ..core.predictions import Predictions
from ..metrics.kinds import Metric, Recorded
from ..metrics.record import Record

SIDES = ["this model", "baseline"]


def beside(record: Record, baseline: Record, metrics: Mapping[str, Metric]) -> ComparisonRecord:
    """Compare a result with a baseline, on those of these metrics that both can give."""
    own = record.table.in_input_order()
    if own.task.is_regression and baseline.table.task.has_classes:
        raise ValueError("The baseline was read as classes. Make it with task='regression'.")
    try:
        other = pair_with(own, _same_entries(own, baseline.table))
    except ValueError as error:
        raise ValueError(f"The result and its baseline cannot be compared: {error}") from None
    other = replace(other, cost=own.cost)  # both are judged at this result's prices
    asked = {name: m for name, m in metrics.items() if other.available(m.methods)}
    asked = {name: metric for name, metric in asked.items() if not isinstance(metric, Recorded)}
    if not asked:
        raise ValueError(
            "The baseline cannot be scored on any of this result's metrics. Choose metrics that "
            "both have the predictions for, with result.with_scoring(...)."
        )
    # A metric is bound to class codes, which shift if one side predicts a class of its own.
    same_codes = list(own.task.labels) == list(other.task.labels)
    records = Record(own, asked, {}), Record(other, asked if same_codes else {}, {})
    both = ComparisonRecord(dict(zip(SIDES, records, strict=True)), same_splits=True)
    both.metric_names = [*asked]
    return both


def _same_entries(own: Predictions, other: Predictions) -> Predictions:
    """Keep the baseline's predictions of the rows that the result tested, if it has them all."""
    other = on_shared_folds(dict(zip(SIDES, (own, other), strict=True)))["baseline"]
    if other.n_rows != own.n_rows or own.rows.counted or other.rows.counted:
        return other
    by_fold = other.coverage["tested_again"] > 0
    wanted, held = (
        pd.Index(t.fold.astype(int) * t.n_rows * by_fold + t.positions) for t in (own, other)
    )
    if not held.is_unique or ((positions := held.get_indexer(wanted)) < 0).any():
        return other
    return other.take(positions)
