"""A confidence interval around a metric's headline."""

import math
from typing import NamedTuple

from scipy.special import stdtrit

from ..core.predictions import Predictions
from ..metrics.kinds import Metric
from .influence import UNSEEN, Influence
from .scores import Assessment
from .uncertainty import check_level, headline_and_obstacle, inflation, linearise
from .units import clusters, spread


class Interval(NamedTuple):
    """An interval's ends, or NaN and the reason."""

    low: float
    high: float
    reason: str = ""


def interval(
    table: Predictions, metric: Metric, level: float = 0.95, *, assessment: Assessment | None = None
) -> Interval:
    """Bound the score that the fold models would have on new data like the table's.

    Parameters
    ----------
    table : Predictions
    metric : Metric
    level : float
        The confidence level.
    assessment : Assessment, optional
        The metric's assessment on this table, which saves scoring it again.

    Returns
    -------
    Interval
    """
    check_level(level)
    headline, reason = headline_and_obstacle(table, metric, assessment)
    if reason:
        return Interval(math.nan, math.nan, reason)
    influence = linearise(table, metric, headline, aligned=clusters(table) is not None)
    variance, dof = spread(table, influence.blocks)
    reach = float(stdtrit(dof, (1 + level) / 2)) * math.sqrt(inflation(table, metric))
    score = metric.sign * headline
    least, most = sorted(metric.sign * bound for bound in metric.bounds)
    if math.isfinite(most - least):
        size = _effective_size(score, variance, influence, least, most - least)
        shares = _wilson((score - least) / (most - least), reach**2 / size)
        ends = [least + share * (most - least) for share in shares]
    else:  # a loss, whose error grows with its distance from perfect
        perfect = least if math.isfinite(least) else most
        if score == perfect or variance <= (1e-12 * (score - perfect)) ** 2:
            return Interval(
                math.nan, math.nan, "The errors do not vary, so their spread is unknown."
            )
        stretch = math.exp(min(reach * math.sqrt(variance) / abs(score - perfect), 700))
        ends = [perfect + (score - perfect) * factor for factor in (1 / stretch, stretch)]
    low, high = sorted(metric.sign * float(end) for end in ends)
    return Interval(
        min(max(low, metric.bounds[0]), headline), max(min(high, metric.bounds[1]), headline)
    )


def _effective_size(
    score: float, variance: float, influence: Influence, least: float, width: float
) -> float:
    """Return the number of coin tosses whose share of heads would be as precise as the score.

    Unseen rows keep it finite where the sample shows no variance, as at a perfect score.
    """
    if math.isnan(influence.smoothed):  # suppose them at both ends of the range
        share, row = (score - least) / width, math.sqrt(influence.flip) / width
        variance += UNSEEN * influence.flip * (share**2 + (1 - share) ** 2)
        share = (share + UNSEEN * row) / (1 + 2 * UNSEEN * row)
    else:
        share, variance = (influence.smoothed - least) / width, variance + influence.unseen
    return share * (1 - share) * width**2 / variance


def _wilson(share: float, pull: float) -> tuple[float, float]:
    """Return Wilson's score interval, where `pull` is the squared quantile over the size."""
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
