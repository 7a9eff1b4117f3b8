"""The headline: the estimate of the score on new rows. How it is formed is decided here alone.

`docs/why-pool.md` has the simulation behind the constants.
"""

import numpy as np
from scipy.special import chdtrc

from ..core.predictions import Predictions
from ..core.segments import Segments
from .formulas import chi_squared, ratio
from .kinds import Basis, Metric, RankMetric, Recorded

FEWEST_FOR_PRECISION = 25  # positives in a fold; with fewer, its average precision is too high
FEWEST_GROUPS = 9.5  # in a fold; with fewer, too many of its pairs lie within one group
FEWEST_GROUPS_TO_POOL = 8  # in all; with fewer, leaving one out shifts a model's scores too far
# So many folds, and so small, may each be one patient or one day.
MANY_FOLDS, SMALL_FOLD = 20, 200


def basis(table: Predictions, metric: Metric) -> Basis:
    """Say whether the headline is the pooled value or a mean over folds."""
    return "pooled" if metric.headline == "pooled" or why_pooled(table, metric) else "mean"


def why_pooled(table: Predictions, metric: Metric) -> str:
    """Say why a ranking metric cannot be averaged over these folds, or nothing if it can."""
    unpoolable = isinstance(metric, Recorded) and np.isnan(metric.pooled)
    if metric.headline == "pooled" or unpoolable or not len(table.task.labels):
        return ""
    design = table
    sides = design.sides[:, design.sides[:, :, 0].any(axis=0)]
    if sides.shape[1] < 2:
        return ""
    if isinstance(metric, RankMetric) and metric.average == "binary":
        sides = sides[:, :, [table.task.scored if metric.positive is None else metric.positive]]
    sides = sides[:, :, sides.any(axis=1).all(axis=0)]
    ranked = (sides * sides.all(axis=0)).sum(axis=1) / sides.sum(axis=1)
    if (ranked.max(axis=0) < 0.5).any():
        return "too few folds hold rows both in and out of a class"
    if metric.fewest_positives and (sides[0] < metric.fewest_positives).any():
        return f"some folds have fewer than {metric.fewest_positives} positives"
    if design.groups_per_fold < FEWEST_GROUPS and design.n_groups >= FEWEST_GROUPS_TO_POOL:
        return "each fold has too few groups for a score of its own"
    if design.unit != "group" and _are_clusters(*sides):
        return "the folds are small, and their class shares differ by more than chance"
    return ""


def _are_clusters(inside: np.ndarray, outside: np.ndarray) -> bool:
    """Test whether many small folds differ in some class's share, by Pearson's chi-squared."""
    sizes = inside + outside
    if len(sizes) < MANY_FOLDS or not sizes.size or sizes.mean() >= SMALL_FOLD:
        return False
    return bool(chdtrc(len(sizes) - 1, chi_squared(inside, outside)).min() < 0.001 / sizes.shape[1])


def ranked_within(table: Predictions, metric: Metric) -> Segments:
    """Return the segments within which a ranking metric's headline compares scores."""
    return table.by_fold if basis(table, metric) == "mean" else table.pool


def of_ranks(table: Predictions, metric: RankMetric) -> float:
    """Average each class over the folds in which it has a value, and then the classes."""
    if table.folds.unseen and table.proba is None and table.margin is not None:
        # A model ranks last a class that it never saw, and that class still counts.
        table = table.with_values(
            "decision_function", np.where(np.isnan(table.margin), -np.inf, table.margin)
        )
    values, support = metric.by_class(table, ranked_within(table, metric))
    means = ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
    return float(over_classes(metric, means, np.nansum(support, axis=0)))


def over_classes(metric: RankMetric, values: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Average `(..., classes)` over the classes that have a value. None counts as 0."""
    shares = np.where(np.isnan(values), 0, support if metric.average == "weighted" else 1)
    return metric.sign * ratio(np.nansum(values * shares, axis=-1), shares.sum(axis=-1))
