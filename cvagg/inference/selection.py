"""The score of the best of several candidates, without the optimism of having picked it.

This is bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis, 2018): on each
resample of the out-of-fold predictions, pick a winner, and score it on what the resample left out.
"""

from functools import cache

import numpy as np

from ..core.counts import Counts
from ..core.predictions import Predictions
from ..metrics.assessment import Assessment
from ..metrics.formulas import ratio
from ..metrics.kinds import CountMetric, MeanMetric, Recorded
from .uncertainty import by_formula

N_RESAMPLES = 250
# Units are dealt at random into bundles, so that the cost does not grow with the rows. A scorer
# without a formula is called on each bundle, so it gets few.
BUNDLES, SCORED_BUNDLES = 128, 10


class Selection:
    """Reduces each candidate to its scores in and out of each resample, so none need be kept."""

    def __init__(self) -> None:
        self._candidates: dict[int, np.ndarray] = {}

    def add(self, number: int, table: Predictions, assessment: Assessment) -> None:
        """Take in a candidate whose folds all finished."""
        inside, outside = self._resample(table, assessment).reshape(2, -1)
        self._candidates[number] = np.array([assessment.metric.merit(inside), outside])

    def corrected(self) -> float:
        """Return the winner's corrected score; NaN if there is too little to resample."""
        if not self._candidates:
            return np.nan
        merits, outside = np.stack([found for _, found in sorted(self._candidates.items())], axis=1)
        scores = outside[np.argmax(merits, axis=0), np.arange(N_RESAMPLES)]
        return float(np.nanmean(scores)) if np.isfinite(scores).any() else np.nan

    def _resample(self, table: Predictions, assessment: Assessment) -> np.ndarray:
        metric, headline = assessment.metric, assessment.headline
        bundles = table.deal(BUNDLES)
        draws, sizes = _draws(bundles.count), bundles.sizes(table.weight)
        drawn = draws @ sizes
        if isinstance(metric, CountMetric):
            tp, fp, fn, tn = (draws @ cell for cell in table.counts(bundles).cells)
            present = tp + fp + fn > 0 if table.task.has_classes else True
            if metric.average == "binary":  # with no positives left out, there is nothing to find
                drawn = (tp + fn)[:, metric.positive]
            scores = metric.of_counts(Counts(tp, fp, fn, tn, present)).values
        elif isinstance(metric, MeanMetric):
            totals = np.tensordot(draws, metric.totals(table, bundles)[0], axes=1)
            scores = metric.of_means(ratio(totals, drawn[:, None, None])).values
        elif influence := by_formula(table, metric, headline):
            moves = metric.sign * draws @ bundles.sizes(influence.values)
            scores = headline + ratio(moves, drawn / sizes.sum())
        else:
            values = self._scores_of_parts(table, assessment)
            known = np.isfinite(values)
            draws, values = _draws(len(values)), np.where(known, values, 0)
            drawn = draws @ known
            scores = headline + ratio(draws @ values, drawn) - ratio(values.sum(), known.sum())
        return np.where(drawn > 0, scores, np.nan)

    def _scores_of_parts(self, table: Predictions, assessment: Assessment) -> np.ndarray:
        """Use the fold scores if they are all there is, or as good as bundles and come free."""
        design, metric = table, assessment.metric
        apart = design.times_tested == 1 and not design.overlaps
        if isinstance(metric, Recorded) or (apart and 1 < len(table.folds) <= SCORED_BUNDLES):
            return assessment.folds
        return metric.score(table, table.deal(SCORED_BUNDLES)).values


@cache
def _draws(count: int) -> np.ndarray:
    """Return how often each resample draws each bundle and then, below, which it leaves out."""
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), N_RESAMPLES)
    return np.vstack([drawn, drawn == 0]).astype(np.float64)
