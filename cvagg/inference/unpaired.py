"""The test of two headlines that were measured on different rows."""

import math

from .intervals import Difference, Uncertainty, check_level, t_test, widest_spread
from .variance import Spread, spreads, variance_factor


def unpaired_test(a: Uncertainty, b: Uncertainty, level: float = 0.95) -> Difference:
    """Test A minus B, of one metric on independent rows, by Welch's method.

    A small sample can hide its variance, so what the other one shows of it counts too.
    """
    check_level(level)
    if a.influence is None or b.influence is None:
        reason = a.reason or b.reason
        return Difference(a.headline - b.headline, math.nan, math.nan, math.nan, reason)
    (first, pooled_a), (second, pooled_b) = _variance(a, b, level), _variance(b, a, level)
    parts = [first.variance, second.variance]
    # Rows that happen to lack the rare, large errors look both good and certain. If nothing has
    # changed, both sides have one variance, so Student's pooled one counts where it is the larger.
    if pooled_a + pooled_b > 0:
        parts = [max(parts[0] + pooled_a, 0), max(parts[1] + pooled_b, 0)]
    total = sum(parts) + (a.influence.bias - b.influence.bias) ** 2
    noise = parts[0] ** 2 / first.dof + parts[1] ** 2 / second.dof
    return t_test(a, b, [Spread(total, sum(parts) ** 2 / noise if noise else 1)], level)


def _variance(own: Uncertainty, other: Uncertainty, level: float) -> tuple[Spread, float]:
    """Return what one side shows of the difference's variance, and what pooling would add."""
    table, metric, _, influence, _ = own
    assert influence is not None
    n_own, n_other = (t.pool.sizes(t.copies)[0] / t.times_tested for t in (table, other.table))
    (variance, dof), found = (
        widest_spread(table, metric, influence, level),
        spreads(table, influence),
    )
    if table.unit != other.table.unit:
        # One new month cannot show how months differ, so it borrows that. Its rows count as so
        # many months or groups as they would fill, unless they are declared to be one group.
        is_one = other.table.unit == "row" and other.table.group is not None
        between = max(found[-1].variance - found[0].variance, 0)
        variance += between * (table.n_units if is_one else min(n_own / n_other, table.n_units))
    pooled = found[0].variance * (n_own / n_other - 1)
    return Spread(variance_factor((table, metric)) * variance, dof), pooled
