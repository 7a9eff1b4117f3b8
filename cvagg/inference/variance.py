"""The variance of a score: its `spreads` on a fixed test set, times the `variance_factor`.

The factor allows for folds that train on each other's rows. Two folds' errors covary only as far as
each one's rows sway the other's model, which shows in how far two fold models disagree on the same
rows. `docs/simulation.md` tests the constants.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..core.columns import same_division
from ..core.design import Design, Folds
from ..core.predictions import Predictions
from ..core.segments import Segments
from ..core.steps import trace
from ..core.task import SCORE_METHODS
from ..metrics.catalogue import REGRESSION, ROC_AUC
from ..metrics.metric import Average, Influence, Metric, ratio

# The factor for a perfectly stable learner, by the metric's family. Rougher metrics need more.
STABLE_FACTORS = {"pairs": 1.15, "means": 1.25, "counts": 1.35, "ranks": 1.35, "other": 1.35}
FEW_UNITS = 15  # times `scarcity`, this is added to the factor, since a mean of few is skewed
# The factor for a learner that memorises its rows. Two rows that each sway the other's prediction
# then count twice.
CAUTIOUS_FACTOR = 2.0
# That factor by kind of metric and unit, for an interval and for a paired test. Cutting scores into
# labels weakens the rows' sway, and over time it runs one way only. Ranks also link the groups
# of one fold to each other.
CAUTIOUS_FACTORS = {
    "counts": {"row": (1.6, 1.8), "group": (1.6, 2.0), "time fold": (1.3, 1.6)},
    "ranks": {"row": (2.0, 2.0), "group": (2.0, 2.4), "time fold": (2.0, 1.6)},
    "other": {"row": (2.0, 2.0), "group": (2.0, 2.0), "time fold": (2.0, 1.6)},
}

ENOUGH_HEAVY_ROWS = 20  # so many of the heaviest rows show their own variance
FEWEST_ROWS, MOST_ROWS = 20, 2000  # in a probe


class Spread(NamedTuple):
    """The variance that a score would have on a fixed test set, and how well it is known."""

    variance: float
    dof: float

    def quantile(self, level: float) -> float:
        """Return the number of standard errors from the middle of an interval to its end."""
        return -float(stdtrit(self.dof, (1 - level) / 2))


def spreads(design: Design, influence: Influence) -> list[Spread]:
    """Add up squared influence over rows, and then over units if those are not the rows."""
    values = influence.values
    if influence.dofs:
        variances = np.nanmean(values**2, axis=1) * values.shape[1]
        return list(map(Spread, variances.tolist(), influence.dofs))
    variance = _over_rows(design, values)
    if design.clusters is None:
        return [Spread(variance, design.n_units - 1)]
    count = max(_effective_units(design, design.clusters, influence), 2)
    sums = design.clusters.sizes(values)
    by_unit = Spread(float(sums @ sums) * count / (count - 1), count - 1)
    n_rows = np.count_nonzero(design.weight) if design.weight is not None else len(design)
    # Where one unit holds nearly all that matters, its rows say little about other units.
    dof = 1 if by_unit.dof == 1 else max(n_rows / design.times_tested - 1, by_unit.dof)
    return [Spread(variance, dof), by_unit]


def between_fits(parts: np.ndarray, sizes: np.ndarray) -> Spread:
    """Measure the variance of a sum from the parts that separate fits contribute to it."""
    known = np.isfinite(parts) & (sizes > 0)
    if (count := int(known.sum())) < 2:
        return Spread(0.0, 1)
    deviations = parts[known] - parts[known].sum() * sizes[known] / sizes[known].sum()
    return Spread(float(deviations @ deviations) * count / (count - 1), count - 1)


def _over_rows(design: Design, values: np.ndarray) -> float:
    """Add up squared influence, with all the tests of a row as one."""
    squares = float(values @ values)
    # Exact if every test of a row came out the same, and otherwise on the safe side.
    variance = squares * design.times_tested
    if design.times_tested > 1 and design.knows_rows:
        variance = float(np.sum(np.bincount(design.by_row.codes, values) ** 2))
    if design.sample_weight is None:
        return variance
    # A few heavy rows may happen to be easy ones. They could have erred as the others of their
    # class do, which Kish's effective sample size allows for.
    weight, classes = design.sample_weight / design.sample_weight.max(), design.pool
    if design.task.has_classes:  # weights often follow the class
        classes = Segments(design.y_true, len(design.task.labels))
    squared = weight**2
    typical = ratio(classes.sizes(squared), classes.sizes(weight))
    by_kish = np.nansum(typical * classes.sizes(values**2 / np.where(weight > 0, weight, 1)))
    n_heavy = squared.sum() ** 2 / (squared @ squared) / design.times_tested
    hidden = max(by_kish - squares, 0) * min(1, ENOUGH_HEAVY_ROWS / n_heavy)
    return variance + design.times_tested * float(hidden)


def _effective_units(design: Design, clusters: Segments, influence: Influence) -> float:
    """Return Kish's effective number of units, given their uneven shares of the variance."""
    if not influence.sparse:
        sizes = clusters.sizes(design.weight)
        return float(sizes.sum() ** 2 / (sizes @ sizes))
    squared, count = influence.values**2, design.n_units
    shares = clusters.sizes(squared)
    # Taking out the fourth powers leaves the unevenness that is not just the luck of single rows.
    unevenness = float(shares @ shares - squared @ squared)
    return min(count, shares.sum() ** 2 / unevenness) if unevenness > 0 else count


def variance_factor(*models: tuple[Predictions, Metric]) -> float:
    """Return the factor on the variance of one model's score, or of the difference of two."""
    (table, metric), paired = models[0], len(models) > 1
    skew = 0.0 if paired else FEW_UNITS * scarcity(table, metric)
    if all(own.is_one_fit for own, _ in models) or _has_one_test_set(table):
        # No training is shared, so this is the textbook's variance, but for a skewed loss.
        bessel = table.n_units / (table.n_units - 1) if table.unit == "row" else 1
        return bessel if np.isfinite(metric.bounds).all() else min(bessel + skew, CAUTIOUS_FACTOR)
    least, most = STABLE_FACTORS[metric.family] + skew, CAUTIOUS_FACTOR
    if not table.overlaps:  # or else neighbouring blocks of time still share some rows
        kind = "counts" if metric.is_count else "ranks" if metric.is_ranking else "other"
        most = CAUTIOUS_FACTORS[kind][table.unit][paired]
    return most if least >= most else min(most, least + _instability(*models))


def _has_one_test_set(design: Design) -> bool:
    """Whether all folds test the same rows, as the fits of several seeds do."""
    return design.knows_rows and design.times_tested == np.count_nonzero(design.by_fold.sizes())


def scarcity(table: Predictions, metric: Metric) -> float:
    """Return 1 / n, where the score rests on n groups, periods or huge losses. Else near 0."""
    if metric.family == "other" and table.task.is_regression and table.y_pred is not None:
        metric = REGRESSION["mse"]  # a user's scorer may weigh large errors as much
    return metric.tail_weight(table) + (0 if table.unit == "row" else 1 / table.n_units)


class _Probe(NamedTuple):
    """Some rows, as they were tested and as another fold's model predicted them."""

    tested: Predictions
    again: Predictions
    units: Segments | None  # where they are not the rows


def _instability(*models: tuple[Predictions, Metric]) -> float:
    """Bound the covariance between folds, as a share of the variance. Infinite if unknown."""
    design = models[0][0]
    influences = []
    for table, metric in models:
        if "probe" not in table.pool.memo:
            table.pool.memo["probe"] = _find_probe(table)
        probe, first = table.pool.memo["probe"], design.pool.memo["probe"]
        if probe is None or not np.array_equal(probe.tested.row, first.tested.row):
            return np.inf
        if (influence := _probe_influence(table, probe, metric)) is None:
            return np.inf
        influences.append(influence)
    tested, again = influences[0] - sum(influences[1:])
    by_row = np.column_stack([tested - again, tested])
    levels = [by_row] if first.units is None else [by_row, first.units.sums(by_row)]
    change, size = np.transpose([(sums**2).sum(axis=0) for sums in levels])
    if not (size > 0).all():
        return np.inf
    others_in_repeat = (len(design.folds) - 1) / design.times_tested
    return float((change / size).max() * others_in_repeat / 2)


def _probe_influence(table: Predictions, probe: _Probe, metric: Metric) -> np.ndarray | None:
    """Return each probed row's influence `(2, rows)` under the two models, if any can be found."""
    if any(step.fold_parameters for step in trace(table.steps, metric.methods)[0]):
        return None  # the scores do not show how a held-out step varies
    # Labels flip too seldom to show stability in few rows, so a smooth metric stands in.
    if metric.family == "means" and not metric.season and probe.again.available(metric.methods):
        proxy = metric
    elif table.task.is_regression:
        proxy = REGRESSION["mae"]
    elif method := probe.again.available(SCORE_METHODS):
        average: Average = "binary" if table.task.is_binary else "macro"
        proxy = replace(ROC_AUC, average=average, methods=(method,), preferred_basis="pooled")
    else:
        return None
    if (key := f"probe {proxy.measure(table.task)}") not in table.pool.memo:
        both = (proxy.influence(rows, 0.5, aligned=True) for rows in (probe.tested, probe.again))
        values = np.array([influence.values for influence in both if influence])
        if proxy.is_ranking:  # a perfect ranking leaves only rounding error, which is no evidence
            values = values.round(12)
        # A row of weight w stands for w rows, whose squares add up, not their sizes.
        assert probe.tested.weight is not None
        table.pool.memo[key] = values / np.sqrt(probe.tested.weight)
    return table.pool.memo[key]


def _find_probe(table: Predictions) -> _Probe | None:
    """Find rows that two fold models predicted: in sample, or else in another repeat."""
    if (other := table.in_sample) is not None:
        other = other.take(np.flatnonzero(other.fold == other.fold.max(initial=0)))
    elif table.times_tested > 1 and table.knows_rows and not table.folds.temporal:
        first_repeat = np.flatnonzero(table.by_repeat.codes == table.by_repeat.codes.min())
        other = table.take(first_repeat[:: len(first_repeat) // MOST_ROWS + 1])
    if other is None or not np.array_equal(other.task.labels, table.task.labels):
        return None
    entry_of_row = np.empty(table.n_rows, np.intp)  # too long to fill for each of many subgroups
    entry_of_row[other.positions] = -1
    entry_of_row[table.positions] = np.arange(len(table))  # a row's last test
    entries = entry_of_row[other.positions]
    found = np.flatnonzero((entries >= 0) & (table.fold[entries] != other.fold))
    entries = entries[found]
    if len(found) < FEWEST_ROWS or not np.array_equal(table.y_true[entries], other.y_true[found]):
        return None
    # Repeats that divide the rows alike have models that trained on the same ones.
    if table.in_sample is None and same_division(table.fold[entries], other.fold[found]):
        return None
    weight = np.ones(len(entries))
    if table.task.has_classes:  # undo the sample's preference for rare classes
        sampled = table.y_true[entries]
        weight = table.sides[0].sum(axis=0)[sampled].clip(1) / np.bincount(sampled)[sampled]
    again = {name: values[found] for name, values in other.outputs.items() if name in table.outputs}
    tested = table.take(
        entries,
        fold=np.zeros(len(entries), dtype=np.uint8),
        folds=replace(Folds.numbered(1), unseen=table.folds.unseen),
        rows=replace(table.rows, group=None, group_names=None),
        weight=weight,
    )
    clusters = table.clusters
    units = None if clusters is None else Segments(clusters.codes[entries], clusters.count)
    return _Probe(tested, replace(tested, outputs=again), units)
