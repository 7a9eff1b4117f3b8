"""The allowance for folds that train on each other's rows, measured where there is evidence.

Two folds' errors covary only as far as each one's rows sway the other's model. That shows in how
far two fold models disagree on the same rows. `docs/simulation.md` tests the constants.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.columns import same_division
from ..core.design import Design, Folds
from ..core.predictions import Predictions
from ..core.segments import Segments
from ..core.task import SCORE_METHODS
from ..metrics import losses, ranking
from ..metrics.kinds import Average, CountMetric, MeanMetric, Metric, RankMetric
from .influence import of_means
from .placements import of_ranks

FEW_UNITS = 15  # the allowance for a skewed mean of few groups or periods, times their number
FEWEST_ROWS, MOST_ROWS = 20, 2000  # that two models both predicted


class Twice(NamedTuple):
    """Some rows, as the influence that each has under two fold models."""

    rows: np.ndarray
    units: Segments | None  # where they are not the rows
    influence: np.ndarray  # (2, rows)


def variance_factor(*models: tuple[Predictions, Metric]) -> float:
    """Return the factor on the variance of one model's score, or of the difference of two."""
    (table, metric), paired = models[0], len(models) > 1
    design, least = table, _stable_factor(metric)
    if design.unit != "row" and not paired:
        least += FEW_UNITS / design.n_units
    most = _cautious_factor(design, metric, paired)
    return most if least >= most else min(most, least + float(_instability(*models)))


def _stable_factor(metric: Metric) -> float:
    """Return the factor for a perfectly stable learner. The rougher the metric, the larger."""
    if isinstance(metric, RankMetric) and metric.formula in (ranking.roc_auc, ranking.gini):
        return 1.15
    return 1.25 if isinstance(metric, MeanMetric) else 1.35


def _cautious_factor(design: Design, metric: Metric, paired: bool) -> float:
    """Return the factor that suits a learner that memorises its rows.

    Two rows that each sway the other's prediction count twice, so the factor is about 2. Cutting
    scores into labels weakens that tie, and over time it runs one way only. Ranks also tie the
    groups of one fold to each other.
    """
    counts = isinstance(metric, CountMetric)
    if design.overlaps:  # neighbouring blocks of time still share some rows
        return 2.0
    if design.unit == "time fold":
        return 1.6 if paired else 1.3 if counts else 2.0
    if not paired:
        return 1.6 if counts else 2.0
    if design.unit == "group":
        return 2.4 if isinstance(metric, RankMetric) else 2.0
    return 1.8 if counts else 2.0


def _instability(*models: tuple[Predictions, Metric]) -> float:
    """Bound the covariance between folds, as a share of the variance. Infinite if unknown."""
    table = models[0][0]
    if len(table.folds) == 1 and table.folds.layout is not None:  # one split, known to be so
        return 0.0
    first, *others = (_influence_twice(table, metric) for table, metric in models)
    if first is None or any(b is None or not np.array_equal(first.rows, b.rows) for b in others):
        return np.inf
    own, second = first.influence - sum(other.influence for other in others if other)
    pair = np.array([own - second, own])
    by_unit = [] if first.units is None else [first.units.sums(pair.T).T]
    squares = np.array([(sums**2).sum(axis=1) for sums in [pair, *by_unit]])
    if not (squares[:, 1] > 0).all():
        return np.inf
    others_in_repeat = (len(table.folds) - 1) / table.times_tested
    return (squares[:, 0] / squares[:, 1]).max() * others_in_repeat / 2


def _influence_twice(table: Predictions, metric: Metric) -> Twice | None:
    if table.rule is not None and table.rule.held_out and "predict" in metric.methods:
        return None  # the scores do not show how the rule varies
    memo = table.pool.memo
    if "two opinions" not in memo:
        memo["two opinions"] = _two_opinions(table)
    if memo["two opinions"] is None:
        return None
    *pair, units = memo["two opinions"]
    if (judge := _judge(pair[1], metric)) is None:
        return None
    if (key := f"twice {judge.measure(table.task)}") not in memo:
        memo[key] = Twice(
            pair[0].positions, units, np.array([_influence(said, judge) for said in pair])
        )
    return memo[key]


def _influence(sample: Predictions, judge: MeanMetric | RankMetric) -> np.ndarray:
    if isinstance(judge, MeanMetric):
        values = of_means(sample, judge, True).values
    else:  # a perfect ranking leaves only rounding error, which is no evidence
        values = of_ranks(sample, judge, 0.5, True).values.round(12)
    assert sample.weight is not None
    # A row of weight w stands for w rows, whose squares add up, not their sizes.
    return values / np.sqrt(sample.weight)


def _judge(second: Predictions, metric: Metric) -> MeanMetric | RankMetric | None:
    """Choose a smooth metric to judge by. Labels flip too seldom to show stability in few rows."""
    if isinstance(metric, MeanMetric) and second.available(metric.methods):
        return metric
    if second.task.is_regression:
        return MeanMetric(name="mae", terms=losses.absolute_error, bounds=(0, np.inf))
    if method := second.available(SCORE_METHODS):
        average: Average = "binary" if second.task.is_binary else "macro"
        return RankMetric(
            name="auc",
            formula=ranking.roc_auc,
            average=average,
            methods=(method,),
            headline="pooled",
        )
    return None


def _two_opinions(table: Predictions) -> tuple[Predictions, Predictions, Segments | None] | None:
    """Return some rows as tested and as another fold model predicted them, and their units."""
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
    second = {
        name: values[found] for name, values in other.outputs.items() if name in table.outputs
    }
    first = table.take(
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
    return first, replace(first, outputs=second), units


def _first_repeat(table: Predictions) -> Predictions | None:
    design = table
    if design.times_tested == 1 or not design.knows_rows or table.folds.temporal:
        return None
    entries = np.flatnonzero(table.by_repeat.codes == table.by_repeat.codes.min())
    return table.take(entries[:: len(entries) // MOST_ROWS + 1])


def _sampling_weights(table: Predictions, entries: np.ndarray) -> np.ndarray:
    """Undo the sample's preference for rare classes."""
    if not table.task.has_classes:
        return np.ones(len(entries))
    sampled = table.y_true[entries]
    return table.sides[0].sum(axis=0)[sampled].clip(1) / np.bincount(sampled)[sampled]
