"""The confidence interval of a headline, and the paired and unpaired tests of two."""

import math
import operator
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from ..core.predictions import Predictions
from ..metrics.metric import Influence, Metric
from ..metrics.scoring import Assessment
from .resampling import bundled, random_groups, scored_parts
from .variance import Spread, between_fits, scarcity, spreads, variance_factor

FEWEST_UNITS = 3
MOST_STRETCH = 20  # an interval from a twentieth of a loss to twenty times it says nothing
# A sample of few groups, periods or huge losses more often lacks the bad ones than the good ones,
# so the interval of a loss leans to its bad side. Past this many of them, it leans less and less.
LEAN, LEANING_UNITS = 0.1, 20


class Interval(NamedTuple):
    """An interval's ends, or NaN and the reason."""

    low: float = math.nan
    high: float = math.nan
    reason: str = ""


class Difference(NamedTuple):
    """One headline minus another, with its interval and p-value, or NaN and the reason."""

    difference: float
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan
    reason: str = ""
    error: float = math.nan  # the standard error, widened as the interval is for few units


class Uncertainty(NamedTuple):
    """A model's headline and its influence, which serves any number of paired tests."""

    table: Predictions
    metric: Metric
    headline: float
    influence: Influence | None = None
    reason: str = ""  # why there is no influence


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a share."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def uncertainty_of(
    table: Predictions, metric: Metric, headline: float | None = None, *, aligned: bool = True
) -> Uncertainty:
    """Find how far each prediction moves the headline. A paired test needs it `aligned`."""
    headline = metric.headline(table) if headline is None else headline
    found = (
        _obstacle(table, metric, headline)
        or metric.influence(table, headline, aligned)
        or random_groups(table, metric, headline)
    )
    if isinstance(found, str):
        return Uncertainty(table, metric, headline, reason=found)
    return Uncertainty(table, metric, headline, found)


def _obstacle(table: Predictions, metric: Metric, headline: float) -> str:
    """Say why no error can be estimated, if none can."""
    if metric.is_recorded:
        return "Only its scores were kept, so it cannot be scored on parts of the rows."
    # An average over classes stays meaningful when some of its parts are 0/0.
    single = metric.is_count and not metric.averages_classes
    if not np.isfinite(headline) or (single and metric.score(table, table.pool).undefined[0]):
        return "The score is undefined on these predictions."
    if table.n_units >= FEWEST_UNITS:
        return ""
    units = "time folds that do not overlap" if table.overlaps else f"{table.unit}s"
    return f"It takes at least {FEWEST_UNITS} {units}, and this result has {int(table.n_units)}."


def interval(
    table: Predictions, metric: Metric, level: float = 0.95, *, assessment: Assessment | None = None
) -> Interval:
    """Bound the score that the fold models would have on new data like the table's.

    The metric's `assessment` on this table saves scoring it again.
    """
    check_level(level)
    if metric.interval is not None and level == 0.95:
        return Interval(*metric.interval)
    known = assessment.headline if assessment else None
    # For plain rows, the variance does not depend on which entry has which influence.
    aligned = table.unit != "row" or table.times_tested > 1 or table.sample_weight is not None
    return interval_of(uncertainty_of(table, metric, known, aligned=aligned), level)


def interval_of(uncertainty: Uncertainty, level: float = 0.95) -> Interval:
    """Turn a headline's influence into an interval, in a shape that suits the metric's range."""
    table, metric, headline, influence, reason = uncertainty
    if influence is None:
        return Interval(reason=reason)
    factor = variance_factor((table, metric))
    spread = widest_spread(table, metric, influence, level)
    half_width = spread.quantile(level) * math.sqrt(factor * spread.variance)
    score = metric.sign * headline - influence.bias
    if math.sqrt(spread.variance) <= 1e-12 * abs(score):
        return Interval(reason="The errors show no spread to estimate from.")
    least, most = influence.bounds or sorted(metric.sign * bound for bound in metric.bounds)
    if math.isfinite(most - least):
        # Wilson's score interval, for as many coin tosses as would have this half-width.
        share = min(max((score - least) / (most - least), 0), 1)
        z2_over_n = half_width**2 / ((influence.smoothed - least) * (most - influence.smoothed))
        ends = [least + (most - least) * end for end in _wilson(share, z2_over_n)]
        if influence.skew:
            # A rare class with few hits shows little variance, though the score is far from its
            # ends. This shift takes the long side about as far as an exact Poisson bound.
            shift = spread.quantile(level) ** 2 * factor * influence.skew / 4
            ends.append(score + shift + math.copysign(math.hypot(half_width, shift), shift))
    elif math.isfinite(perfect := least if math.isfinite(least) else most):
        loss = score - perfect  # its error grows with its size, so it goes on the log scale
        if half_width > abs(loss) * math.log(MOST_STRETCH):
            return Interval(
                reason="The error rests on too few periods, groups or rows to be bounded usefully."
            )
        lean = LEAN * min(1, LEANING_UNITS * scarcity(table, metric))
        ends = [perfect + loss * math.exp((lean + s) * half_width / abs(loss)) for s in (-1, 1)]
    else:
        ends = [score - half_width, score + half_width]
    if influence.bounds:  # they are only inferred, so they may widen the interval but not narrow it
        ends += [score - half_width, score + half_width]
    ends.append(max(ends) + influence.shortfall)
    low, *_, high = sorted(metric.sign * float(min(max(end, least), most)) for end in ends)
    return Interval(min(low, headline), max(high, headline))


def widest_spread(table: Predictions, metric: Metric, influence: Influence, level: float) -> Spread:
    """Return the spread, of rows or of units, that an interval takes times `variance_factor`."""
    # The pseudo-counts only set a floor to the textbook variance of an AUC or a mean.
    join = max if table.is_one_fit and not metric.is_count else operator.add
    both = [Spread(join(v, influence.pseudo_variance), dof) for v, dof in spreads(table, influence)]
    return max(both, key=lambda spread: spread.quantile(level) ** 2 * spread.variance)


def _wilson(share: float, z2_over_n: float) -> list[float]:
    half = math.sqrt(z2_over_n * share * (1 - share) + z2_over_n**2 / 4)
    return [(share + z2_over_n / 2 + side) / (1 + z2_over_n) for side in (-half, half)]


def paired_test(
    a: Uncertainty,
    b: Uncertainty,
    level: float = 0.95,
    *,
    shared_training: bool = True,
    of_learners: bool = True,
) -> Difference:
    """Test A minus B, of one metric on tables with the same entries in the same order.

    The p-value is two-sided, and below `1 - level` just when the interval excludes 0.
    `shared_training` allows for the folds having trained on each other's rows. A test
    `of_learners`, and not of these very fold models, then allows for the luck of each fit too.
    """
    check_level(level)
    if a.influence is None or b.influence is None:
        return Difference(a.headline - b.headline, reason=a.reason or b.reason)
    gaps = a.influence._replace(values=a.influence.values - b.influence.values)
    extra = (a.influence.paired_pseudo_variance + b.influence.paired_pseudo_variance) / 2
    factor = variance_factor((a.table, a.metric), (b.table, b.metric)) if shared_training else 1
    are_fixed = a.table.is_one_fit and b.table.is_one_fit
    if shared_training and are_fixed and not a.metric.is_count:  # not so on a race's first fold
        extra = 0  # this is then DeLong's test, or Student's
    found = [Spread(factor * (variance + extra), dof) for variance, dof in spreads(a.table, gaps)]
    if shared_training and of_learners and not are_fixed:
        # Each fit has luck of its own, which shows where folds or repeats differ more than rows.
        explained = max(spread.variance for spread in found)
        for division in ("by_fold", "by_repeat"):
            (of_a, sizes), (of_b, _) = _contributions(a, division), _contributions(b, division)
            if (spread := between_fits(of_a - of_b, sizes)).variance > explained:
                found.append(spread)
    return _t_test(a, b, found, level)


def unpaired_test(a: Uncertainty, b: Uncertainty, level: float = 0.95) -> Difference:
    """Test A minus B, of one metric on independent rows, by Welch's method.

    One fit, month or site cannot show how such units vary, so it borrows that from the other side.
    """
    check_level(level)
    if a.influence is None or b.influence is None:
        return Difference(a.headline - b.headline, reason=a.reason or b.reason)
    (of_a, pooled_a), (of_b, pooled_b) = _variances(a, b, level), _variances(b, a, level)
    welch = sum(part.variance for part in of_a + of_b)
    noise = sum(part.variance**2 / part.dof for part in of_a + of_b)  # for Satterthwaite's formula
    # Rows that happen to lack the rare, large errors look both good and certain. If nothing has
    # changed, both sides have one variance, so Student's pooled one counts where it is the larger.
    total = welch + max(pooled_a + pooled_b, 0) + (a.influence.bias - b.influence.bias) ** 2
    return _t_test(a, b, [Spread(total, welch**2 / noise if noise else 1)], level)


def _variances(own: Uncertainty, other: Uncertainty, level: float) -> tuple[list[Spread], float]:
    """Return one side's parts of the difference's variance, and what pooling would add to them."""
    table, metric, _, influence, _ = own
    assert influence is not None
    n_own, n_other = (t.pool.sizes(t.copies)[0] / t.times_tested for t in (table, other.table))
    variance, dof = widest_spread(table, metric, influence, level)
    found, parts = spreads(table, influence), []
    if other.table.is_one_fit and not table.folds.temporal:
        # A single fit's luck is not averaged over folds. The spread between the folds measures it.
        folds = between_fits(*_contributions(own, "by_fold"))
        luck = max(folds.variance - variance / table.times_tested, 0) * (folds.dof + 1)
        parts.append(Spread(luck, folds.dof))
    if table.unit != other.table.unit:
        # One new month cannot show how months differ, so it borrows that. Its rows count as so
        # many months or groups as they would fill, unless they are declared to be one group.
        is_one = other.table.unit == "row" and other.table.group is not None
        between = max(found[-1].variance - found[0].variance, 0)
        variance += between * (table.n_units if is_one else min(n_own / n_other, table.n_units))
    parts.append(Spread(variance_factor((table, metric)) * variance, dof))
    return parts, found[0].variance * (n_own / n_other - 1)


def _t_test(a: Uncertainty, b: Uncertainty, found: list[Spread], level: float) -> Difference:
    """Test A minus B, given one or more estimates of its variance."""
    difference = a.headline - b.headline
    of_a, of_b = (own.influence.shortfall if own.influence else 0 for own in (a, b))
    least, most = sorted(difference + a.metric.sign * shortfall for shortfall in (-of_b, of_a))
    gap, half, p_value = max(least, -most, 0), 0.0, float(least <= 0 <= most)
    for spread in found:  # a difference must stand out against each
        if error := math.sqrt(spread.variance):
            half = max(half, spread.quantile(level) * error)
            p_value = max(p_value, 2 * float(stdtr(spread.dof, -gap / error)))
    width = a.metric.bounds[1] - a.metric.bounds[0]
    low, high = max(least - half, -width), min(most + half, width)
    return Difference(difference, low, high, p_value, error=half / float(ndtri((1 + level) / 2)))


def _contributions(own: Uncertainty, division: str) -> tuple[np.ndarray, np.ndarray]:
    """Return what each fold, or each repeat, adds to a headline, and their sizes."""
    table, metric, headline, influence, _ = own
    assert influence is not None
    segments = getattr(table, division)
    if not influence.dofs:
        return segments.sizes(influence.values), segments.sizes(table.weight)
    segments = bundled(segments)
    return scored_parts(table, metric, headline, segments), segments.sizes(table.weight)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Adjust p-values by Holm's method, to bound the chance of any false alarm. NaN stays."""
    adjusted = np.array(p_values, dtype=np.float64)
    order = np.argsort(adjusted)[: np.count_nonzero(~np.isnan(adjusted))]  # NaN sorts last
    scaled = adjusted[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def summarise(table: Predictions, assessments: list[Assessment]) -> pd.DataFrame:
    """Tabulate assessments. `attrs["reasons"]` says why a metric has no interval."""
    rows, reasons = [], {}
    for a in assessments:
        low, high, reason = interval(table, a.metric, assessment=a)
        n_undefined = int(a.undefined.sum())
        rows.append((a.headline, low, high, a.pooled, a.mean, np.sqrt(a.var), a.var, n_undefined))
        if reason:
            reasons[a.metric.name] = reason
    frame = pd.DataFrame(
        rows,
        index=pd.Index([a.metric.name for a in assessments], name="metric"),
        columns=["headline", "ci_low", "ci_high", "pooled", "mean", "std", "var", "n_undefined"],
    )
    if table.folds.failed:
        frame["n_failed"] = len(table.folds.failed)
    frame.attrs["reasons"] = reasons
    return frame
