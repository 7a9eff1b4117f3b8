"""The test of two headlines that were measured on different rows."""

import math
from typing import NamedTuple

from scipy.special import stdtr

from .intervals import Difference, Uncertainty, check_level
from .variance import Spread, spreads, variance_factor


class Sample(NamedTuple):
    """What one result knows of the variance of its headline."""

    n_rows: float
    of_rows: float  # were its rows independent
    of_units: float  # what its groups or periods add to that
    total: float  # of its interval, which also allows for folds that share training rows
    dof: float


def unpaired_test(a: Uncertainty, b: Uncertainty, level: float = 0.95) -> Difference:
    """Test A minus B, of one metric on independent rows, by Welch's method.

    A small sample can hide its variance, so what the other one shows of it counts too. The
    p-value is two-sided, and below `1 - level` just when the interval excludes 0.
    """
    check_level(level)
    difference = a.headline - b.headline
    if a.influence is None or b.influence is None:
        return Difference(difference, math.nan, math.nan, math.nan, a.reason or b.reason)
    first, second = _sample(a, level), _sample(b, level)
    sides = [(a.table, first, first.n_rows / second.n_rows)]
    sides += [(b.table, second, second.n_rows / first.n_rows)]
    # Rows that happen to lack the rare, large errors look both good and certain. If nothing has
    # changed both sides have one variance, so Student's pooled one counts where it is the larger.
    pooling = [own.of_rows * (ratio - 1) for _, own, ratio in sides]
    parts = []
    for (table, own, ratio), pooled in zip(sides, pooling, strict=True):
        # Nor can one month show how months differ. It is worth as many as its rows would fill.
        unseen = own.of_units * min(ratio, table.n_units) * (a.table.unit != b.table.unit)
        parts.append(own.total + unseen + (pooled if sum(pooling) > 0 else 0))
    if not (variance := sum(parts)):
        return Difference(difference, difference, difference, float(difference == 0))
    dof = 1 / ((parts[0] / variance) ** 2 / first.dof + (parts[1] / variance) ** 2 / second.dof)
    error = math.sqrt(variance + (a.influence.bias - b.influence.bias) ** 2)
    half = Spread(variance, dof).quantile(level) * error
    width = a.metric.bounds[1] - a.metric.bounds[0]
    low, high = max(difference - half, -width), min(difference + half, width)
    return Difference(difference, low, high, 2 * float(stdtr(dof, -abs(difference) / error)))


def _sample(uncertainty: Uncertainty, level: float) -> Sample:
    table, metric, _, influence, _ = uncertainty
    assert influence is not None
    found, extra = spreads(table, influence), influence.pseudo_variance
    widest = max(found, key=lambda spread: spread.quantile(level) ** 2 * (spread.variance + extra))
    factor = variance_factor((table, metric))
    return Sample(
        table.pool.sizes(table.copies)[0] / table.times_tested,
        found[0].variance + extra,
        factor * max(found[-1].variance - found[0].variance, 0),
        factor * (widest.variance + extra),
        widest.dof,
    )
