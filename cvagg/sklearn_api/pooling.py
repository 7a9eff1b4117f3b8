"""Pool one model's folds, without ever losing a fold score that scikit-learn would give."""

from dataclasses import replace

import numpy as np

from ..core.predictions import Predictions
from ..core.sklearn_private import calls_score_method, scorer_parts
from ..engine.plan import Plan
from ..engine.scheduler import tabulate
from ..engine.spec import FitSpec, FoldResult, Scorer, gather_scores, take_params
from ..metrics.assessment import pooled_score
from ..metrics.headline import basis
from ..metrics.identity import identity
from ..metrics.kinds import Metric, Recorded
from ..metrics.replay import replay
from ..metrics.scoring import NOT_POOLED, Scoring
from .score_method import proven_metric


def pool_results(
    plan: Plan, spec: FitSpec, scoring: Scoring, results: list[FoldResult]
) -> tuple[Predictions, dict[str, Metric]]:
    """Return the predictions, and a metric for each score."""
    table = tabulate(plan, spec, results)
    return table, pooled_metrics(table, spec, scoring, results)


def pooled_metrics(
    table: Predictions, spec: FitSpec, scoring: Scoring, results: list[FoldResult]
) -> dict[str, Metric]:
    """Return a metric for each score: one of the table where that is the same, else a record."""
    found, metrics = scoring.under(table.task).metrics, {}
    for name, (given_by, values) in gather_scores(results, spec, "test").items():
        scorer, metric = spec.scorers[given_by], found.get(given_by)
        if calls_score_method(scorer.call):
            metric = proven_metric(name, values, table)
        # The table holds the weights, if any scorer had them, but no other metadata.
        as_table = {*scorer.params} == (set() if table.weight is None else {"sample_weight"})
        if metric and as_table and table.available(metric.methods):
            metrics[name] = metric
        else:
            metrics[name] = _recorded(name, values, scorer, metric, table)
    return metrics


def skips_hard_folds(
    table: Predictions, metric: Metric, spec: FitSpec, results: list[FoldResult]
) -> bool:
    """Whether the headline is a mean without folds on which the scorer failed. That must not win.

    A fold that lacks a class excuses the scorer.
    """
    if not isinstance(metric, Recorded) or basis(table, metric) != "mean":
        return False
    scorer, values = gather_scores(results, spec, "test")[metric.name]
    failed = np.isnan(values.astype(np.float64)) | [scorer not in r.test_scores for r in results]
    if failed.any() and len(table.task.labels):
        failed &= table.sides.all(axis=(0, 2))
    return bool(failed.any())


def _recorded(
    name: str, values: np.ndarray, scorer: Scorer, metric: Metric | None, table: Predictions
) -> Recorded:
    """Keep a scorer's fold scores, and pool it now, with its own metadata, if that can be done."""
    kept = Recorded(name=name, fold_values=values, headline="mean", identity=identity(scorer.call))
    parts = scorer_parts(scorer.call)
    if parts is None and (metric is None or scorer.params):
        return replace(kept, reason=NOT_POOLED)
    try:
        if metric and not scorer.params:
            pooled = pooled_score(replace(table, weight=None), metric)
        else:
            assert parts
            method = table.require(parts.methods, "Pooling")
            params = take_params(scorer.params, table.positions, table.n_rows)
            pooled = replay(scorer.call, table, method, slice(None), **params)
    except Exception as error:
        return replace(kept, reason=str(error))
    assert metric
    return replace(
        kept, pooled=pooled, headline=metric.headline, fewest_positives=metric.fewest_positives
    )
