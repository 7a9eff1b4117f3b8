"""The variance of a score over a table's rows, and over its groups or blocks of time."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..core.predictions import Predictions
from ..core.segments import Segments
from ..metrics.formulas import ratio
from .influence import Influence

ENOUGH_HEAVY_ROWS = 20  # so many of the heaviest rows show their own variance


class Spread(NamedTuple):
    """The variance that a score would have on a fixed test set, and how well it is known."""

    variance: float
    dof: float

    def quantile(self, level: float) -> float:
        """Return the number of standard errors from the middle of an interval to its end."""
        return -float(stdtrit(self.dof, (1 - level) / 2))


def needs_entries(table: Predictions) -> bool:
    """Whether the variance depends on which entry has which influence."""
    design = table
    return design.unit != "row" or design.times_tested > 1 or table.sample_weight is not None


def spreads(table: Predictions, influence: Influence) -> list[Spread]:
    """Add up squared influence over rows, and then over units if those are not the rows."""
    values, design = influence.values, table
    if influence.dofs:
        variances = np.nanmean(values**2, axis=1) * values.shape[1]
        return list(map(Spread, variances.tolist(), influence.dofs))
    variance = _over_rows(table, values)
    if design.clusters is None:
        return [Spread(variance, design.n_units - 1)]
    count = max(_even_units(table, design.clusters, influence), 2)
    sums = design.clusters.sizes(values)
    by_unit = Spread(float(sums @ sums) * count / (count - 1), count - 1)
    n_rows = np.count_nonzero(table.weight) if table.weight is not None else len(table)
    # Where one unit holds nearly all that matters, its rows say little about other units.
    dof = 1 if by_unit.dof == 1 else max(n_rows / design.times_tested - 1, by_unit.dof)
    return [Spread(variance, dof), by_unit]


def _over_rows(table: Predictions, values: np.ndarray) -> float:
    times_tested, squares = table.times_tested, float(values @ values)
    if times_tested > 1 and table.knows_rows:
        sums = np.bincount(table.positions, values)
        variance = float(sums @ sums)
    else:  # exact if every test of a row came out the same, and otherwise on the safe side
        variance = squares * times_tested
    if table.sample_weight is None:
        return variance
    return variance + times_tested * _hidden_by_weights(table, table.sample_weight, values, squares)


def _hidden_by_weights(
    table: Predictions, weight: np.ndarray, values: np.ndarray, squares: float
) -> float:
    """Return the variance that is missed when a few heavy rows happen to be easy ones.

    They could have erred as the others of their class do, which Kish's effective size allows for.
    """
    weight = weight / weight.max()
    classes = table.pool
    if table.task.has_classes:  # weights often follow the class
        classes = Segments(table.y_true, len(table.task.labels))
    squared = weight**2
    typical = ratio(classes.sizes(squared), classes.sizes(weight))
    by_kish = np.nansum(typical * classes.sizes(values**2 / np.where(weight > 0, weight, 1)))
    n_heavy = squared.sum() ** 2 / (squared @ squared) / table.times_tested
    return float(max(by_kish - squares, 0) * min(1, ENOUGH_HEAVY_ROWS / n_heavy))


def _even_units(table: Predictions, clusters: Segments, influence: Influence) -> float:
    """Return how many even units these are worth, given their uneven shares of the variance."""
    if not influence.sparse:
        sizes = clusters.sizes(table.weight)
        return float(sizes.sum() ** 2 / (sizes @ sizes))
    squared, count = influence.values**2, table.n_units
    shares = clusters.sizes(squared)
    # Taking out the fourth powers leaves the unevenness that is not just the luck of single rows.
    unevenness = float(shares @ shares - squared @ squared)
    return min(count, shares.sum() ** 2 / unevenness) if unevenness > 0 else count
