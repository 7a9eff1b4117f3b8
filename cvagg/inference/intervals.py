"""A confidence interval around a metric's headline."""

import math
from typing import NamedTuple

from ..core.predictions import Predictions
from ..metrics.assessment import Assessment
from ..metrics.kinds import Metric, Recorded
from .stability import variance_factor
from .uncertainty import Uncertainty, check_level, uncertainty_of
from .variance import needs_entries, spreads

MOST_STRETCH = 20  # an interval from a twentieth of a loss to twenty times it says nothing
# A sample of few groups or periods more often lacks the bad ones than the good ones, so the
# interval of a loss leans to its bad side. Past this many units, it leans less and less.
LEAN, LEANING_UNITS = 0.1, 20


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
    if isinstance(metric, Recorded) and metric.interval is not None and level == 0.95:
        return Interval(*metric.interval)
    known = assessment.headline if assessment else None
    return interval_of(uncertainty_of(table, metric, known, aligned=needs_entries(table)), level)


def interval_of(uncertainty: Uncertainty, level: float = 0.95) -> Interval:
    """Turn a headline's influence into an interval, in a shape that suits the metric's range."""
    table, metric, headline, influence, reason = uncertainty
    if influence is None:
        return Interval(math.nan, math.nan, reason)
    factor = variance_factor((table, metric))
    among = [(s.quantile(level), s.variance + influence.unseen) for s in spreads(table, influence)]
    quantile, variance = max(among, key=lambda own: own[0] ** 2 * own[1])  # of rows, or of units
    reach = quantile * math.sqrt(factor * variance)
    score = metric.sign * headline - influence.bias
    if math.sqrt(variance) <= 1e-12 * abs(score):
        return Interval(math.nan, math.nan, "The errors show no spread to estimate from.")
    least, most = influence.bounds or sorted(metric.sign * bound for bound in metric.bounds)
    if math.isfinite(width := most - least):
        # Read the score as a share of as many coin tosses as would give it this variance.
        pull = reach**2 / ((influence.smoothed - least) * (most - influence.smoothed))
        ends = [least + width * end for end in _wilson((score - least) / width, pull)]
        if influence.skew:
            # A rare class with few hits shows little variance, though the score is far from its
            # ends. This shift takes the long side about as far as an exact Poisson bound.
            shift = quantile**2 * factor * influence.skew / 4
            ends.append(score + shift + math.copysign(math.hypot(reach, shift), shift))
    elif math.isfinite(perfect := least if math.isfinite(least) else most):
        loss = score - perfect  # its error grows with its size
        if reach > abs(loss) * math.log(MOST_STRETCH):
            reason = "The error rests on too few periods, groups or rows to be bounded usefully."
            return Interval(math.nan, math.nan, reason)
        design = table
        lean = 0 if design.unit == "row" else LEAN * min(1, LEANING_UNITS / design.n_units)
        ends = [perfect + loss * math.exp((lean + side) * reach / abs(loss)) for side in (-1, 1)]
    else:
        ends = [score - reach, score + reach]
    if influence.bounds:  # they are only inferred, so they may stretch an end but not pull one in
        ends += [score - reach, score + reach]
    low, *_, high = sorted(metric.sign * float(min(max(end, least), most)) for end in ends)
    return Interval(min(low, headline), max(high, headline))


def _wilson(share: float, pull: float) -> tuple[float, float]:
    """Return Wilson's score interval, where `pull` is the squared quantile over the size."""
    share = min(max(share, 0), 1)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)
