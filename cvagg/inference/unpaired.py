"""The test of two headlines that were measured on different rows."""

import math

from .intervals import Difference, Uncertainty, check_level, parts_of, t_test, widest_spread
from .variance import Spread, between_fits, spreads, variance_factor


def unpaired_test(a: Uncertainty, b: Uncertainty, level: float = 0.95) -> Difference:
    """Test A minus B, of one metric on independent rows, by Welch's method.

    One fit, month or site cannot show how such units vary, so it borrows that from the other side.
    """
    check_level(level)
    if a.influence is None or b.influence is None:
        reason = a.reason or b.reason
        return Difference(a.headline - b.headline, math.nan, math.nan, math.nan, reason)
    (of_a, pooled_a), (of_b, pooled_b) = _variances(a, b, level), _variances(b, a, level)
    welch = sum(part.variance for part in of_a + of_b)
    noise = sum(part.variance**2 / part.dof for part in of_a + of_b)  # for Satterthwaite's formula
    # Rows that happen to lack the rare, large errors look both good and certain. If nothing has
    # changed, both sides have one variance, so Student's pooled one counts where it is the larger.
    total = welch + max(pooled_a + pooled_b, 0) + (a.influence.bias - b.influence.bias) ** 2
    return t_test(a, b, [Spread(total, welch**2 / noise if noise else 1)], level)


def _variances(own: Uncertainty, other: Uncertainty, level: float) -> tuple[list[Spread], float]:
    """Return one side's parts of the difference's variance, and what pooling would add to them."""
    table, metric, _, influence, _ = own
    assert influence is not None
    n_own, n_other = (t.pool.sizes(t.copies)[0] / t.times_tested for t in (table, other.table))
    variance, dof = widest_spread(table, metric, influence, level)
    found, parts = spreads(table, influence), []
    if other.table.is_one_fit and not table.folds.temporal:
        # A single fit's luck is not averaged over folds. The spread between the folds measures it.
        folds = between_fits(*parts_of(own, "by_fold"))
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
