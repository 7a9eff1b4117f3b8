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
from ..core.task import SCORE_METHODS
from ..metrics.catalogue import REGRESSION, ROC_AUC
from ..metrics.metric import Average, Influence, Metric, ratio

ENOUGH_HEAVY_ROWS = 20  # so many of the heaviest rows show their own variance
FEW_UNITS = 15  # the allowance for a skewed mean of few groups or periods, times their number
FEWEST_ROWS, MOST_ROWS = 20, 2000  # in a probe


class Spread(NamedTuple):
    """The variance that a score would have on a fixed test set, and how well it is known."""

    variance: float
    dof: float

    def quantile(self, level: float) -> float:
        """Return the number of standard errors from the middle of an interval to its end."""
        return -float(stdtrit(self.dof, (1 - level) / 2))


def needs_entries(design: Design) -> bool:
    """Whether the variance depends on which entry has which influence."""
    return design.unit != "row" or design.times_tested > 1 or design.sample_weight is not None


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


def _over_rows(design: Design, values: np.ndarray) -> float:
    times_tested, squares = design.times_tested, float(values @ values)
    if times_tested > 1 and design.knows_rows:
        sums = np.bincount(design.positions, values)
        variance = float(sums @ sums)
    else:  # exact if every test of a row came out the same, and otherwise on the safe side
        variance = squares * times_tested
    if design.sample_weight is None:
        return variance
    return variance + times_tested * _hidden_by_weights(
        design, design.sample_weight, values, squares
    )


def _hidden_by_weights(
    design: Design, weight: np.ndarray, values: np.ndarray, squares: float
) -> float:
    """Return the variance that is missed when a few heavy rows happen to be easy ones.

    They could have erred as the others of their class do, which Kish's effective size allows for.
    """
    weight = weight / weight.max()
    classes = design.pool
    if design.task.has_classes:  # weights often follow the class
        classes = Segments(design.y_true, len(design.task.labels))
    squared = weight**2
    typical = ratio(classes.sizes(squared), classes.sizes(weight))
    by_kish = np.nansum(typical * classes.sizes(values**2 / np.where(weight > 0, weight, 1)))
    n_heavy = squared.sum() ** 2 / (squared @ squared) / design.times_tested
    return float(max(by_kish - squares, 0) * min(1, ENOUGH_HEAVY_ROWS / n_heavy))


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
    least, most = _stable_factor(metric), _cautious_factor(table, metric, paired)
    if table.unit != "row" and not paired:
        least += FEW_UNITS / table.n_units
    return most if least >= most else min(most, least + _instability(*models))


def _stable_factor(metric: Metric) -> float:
    """Return the factor for a perfectly stable learner. The rougher the metric, the larger."""
    if metric.is_pairwise:
        return 1.15
    return 1.25 if metric.is_mean else 1.35


def _cautious_factor(design: Design, metric: Metric, paired: bool) -> float:
    """Return the factor that suits a learner that memorises its rows.

    Two rows that each sway the other's prediction count twice, so the factor is about 2. Cutting
    scores into labels weakens that tie, and over time it runs one way only. Ranks also tie the
    groups of one fold to each other.
    """
    if design.overlaps:  # neighbouring blocks of time still share some rows
        return 2.0
    if design.unit == "time fold" and not paired:
        return 1.3 if metric.is_count else 2.0
    if design.unit == "time fold":
        return 1.6
    if not paired:
        return 1.6 if metric.is_count else 2.0
    if design.unit == "group":
        return 2.4 if metric.is_ranking else 2.0
    return 1.8 if metric.is_count else 2.0


class _Probe(NamedTuple):
    """Some rows, as they were tested and as another fold's model predicted them."""

    tested: Predictions
    again: Predictions
    units: Segments | None  # where they are not the rows


def _instability(*models: tuple[Predictions, Metric]) -> float:
    """Bound the covariance between folds, as a share of the variance. Infinite if unknown."""
    design = models[0][0]
    if len(design.folds) == 1 and design.folds.layout is not None:  # one split, known to be so
        return 0.0
    probe, influences = _probe(design), []
    for table, metric in models:
        other = _probe(table)
        if not (probe and other and np.array_equal(probe.tested.positions, other.tested.positions)):
            return np.inf
        if (influence := _probe_influence(table, other, metric)) is None:
            return np.inf
        influences.append(influence)
    tested, again = influences[0] - sum(influences[1:])
    by_row = np.column_stack([tested - again, tested])
    by_unit = [] if probe is None or probe.units is None else [probe.units.sums(by_row)]
    change, size = np.transpose([(sums**2).sum(axis=0) for sums in [by_row, *by_unit]])
    if not (size > 0).all():
        return np.inf
    others_in_repeat = (len(design.folds) - 1) / design.times_tested
    return float((change / size).max() * others_in_repeat / 2)


def _probe_influence(table: Predictions, probe: _Probe, metric: Metric) -> np.ndarray | None:
    """Return each probed row's influence `(2, rows)` under the two models, if it is evidence."""
    if table.rule is not None and table.rule.held_out and "predict" in metric.methods:
        return None  # the scores do not show how the rule varies
    if (proxy := _smooth_proxy(probe.again, metric)) is None:
        return None
    if (key := f"probe {proxy.measure(table.task)}") not in table.pool.memo:
        both = [
            proxy.influence(sample, 0.5, aligned=True) for sample in (probe.tested, probe.again)
        ]
        values = np.array([influence.values for influence in both if influence])
        if proxy.is_ranking:  # a perfect ranking leaves only rounding error, which is no evidence
            values = values.round(12)
        # A row of weight w stands for w rows, whose squares add up, not their sizes.
        assert probe.tested.weight is not None
        table.pool.memo[key] = values / np.sqrt(probe.tested.weight)
    return table.pool.memo[key]


def _smooth_proxy(sample: Predictions, metric: Metric) -> Metric | None:
    """Choose the metric to measure stability by. Labels flip too seldom to show it in few rows."""
    if metric.is_mean and sample.available(metric.methods):
        return metric
    if sample.task.is_regression:
        return REGRESSION["mae"]
    if method := sample.available(SCORE_METHODS):
        average: Average = "binary" if sample.task.is_binary else "macro"
        return replace(ROC_AUC, average=average, methods=(method,), preferred_basis="pooled")
    return None


def _probe(table: Predictions) -> _Probe | None:
    if "probe" not in table.pool.memo:
        table.pool.memo["probe"] = _find_probe(table)
    return table.pool.memo["probe"]


def _find_probe(table: Predictions) -> _Probe | None:
    """Find rows that two fold models predicted: in sample, or else in another repeat."""
    other = table.in_sample if table.in_sample is not None else _first_repeat(table)
    if other is None or not np.array_equal(other.task.labels, table.task.labels):
        return None
    entry_of_row = np.full(table.n_rows, -1)
    entry_of_row[table.positions] = np.arange(len(table))  # a row's last test
    entries = entry_of_row[other.positions]
    found = np.flatnonzero((entries >= 0) & (table.fold[entries] != other.fold))
    entries = entries[found]
    if len(found) < FEWEST_ROWS or not np.array_equal(table.y_true[entries], other.y_true[found]):
        return None
    # Repeats that divide the rows alike have models that trained on the same ones.
    if table.in_sample is None and same_division(table.fold[entries], other.fold[found]):
        return None
    again = {name: values[found] for name, values in other.outputs.items() if name in table.outputs}
    tested = table.take(
        entries,
        fold=np.zeros(len(entries), dtype=np.uint8),
        folds=replace(Folds.numbered(1), unseen=table.folds.unseen),
        rows=replace(table.rows, group=None, group_names=None),
        weight=_sampling_weights(table, entries),
    )
    units = None
    if (clusters := table.clusters) is not None:
        used, codes = np.unique(clusters.codes[entries], return_inverse=True)
        units = Segments(codes, len(used))
    return _Probe(tested, replace(tested, outputs=again), units)


def _first_repeat(table: Predictions) -> Predictions | None:
    if table.times_tested == 1 or not table.knows_rows or table.folds.temporal:
        return None
    entries = np.flatnonzero(table.by_repeat.codes == table.by_repeat.codes.min())
    return table.take(entries[:: len(entries) // MOST_ROWS + 1])


def _sampling_weights(table: Predictions, entries: np.ndarray) -> np.ndarray:
    """Undo the sample's preference for rare classes."""
    if not table.task.has_classes:
        return np.ones(len(entries))
    sampled = table.y_true[entries]
    return table.sides[0].sum(axis=0)[sampled].clip(1) / np.bincount(sampled)[sampled]
