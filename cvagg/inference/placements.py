"""How far each prediction moves the headline of a ranking metric."""

import math
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import chunks
from ..metrics import ranking
from ..metrics.headline import ranked_within
from ..metrics.kinds import RankMetric
from ..metrics.ranking import Sorted, sort_sides
from .influence import Influence, typical_weight

RUN = 8192  # sorted scores that are looked up at a time
BIAS_OF_MAXIMUM = 0.7  # in standard errors

# From a run of one side's sorted scores to the slope of a fold's value in each one's weight.
Slope = Callable[[np.ndarray], np.ndarray]


class Ranked(NamedTuple):
    """One class in one fold."""

    sides: tuple[Sorted, Sorted]
    rows: tuple[Any, Any]  # each side's positions in the table, where they are needed
    value: float
    sizes: list[float]  # each side's effective number of rows; an empty side limits nothing


def of_ranks(table: Predictions, metric: RankMetric, headline: float, aligned: bool) -> Influence:
    """Linearise the average over classes of each one's mean over the folds that can rank it."""
    method, classes = metric.method_and_classes(table)
    aligned, score = aligned or len(classes) > 1, metric.sign * headline
    segments = ranked_within(table, metric)
    members = list(segments.members()) if len(classes) > 1 else segments.members()
    influence = np.zeros(len(table) if aligned else 1)
    row, bias, total = 0.0, 0.0, 0.0
    times_tested = table.times_tested
    for code in classes:
        folds = (_rank(table, metric, method, code, rows, aligned) for rows in members)
        if not (ranked := [fold for fold in folds if not np.isnan(fold.value)]):
            continue
        mean, share, lead = fmean(fold.value for fold in ranked), 1.0, 0.0
        if metric.average == "weighted":  # a positive also moves its class's share
            share, lead = sum(fold.sides[0].total for fold in ranked), mean - score
        total, share = total + share, share / len(ranked)
        for fold in ranked:
            if metric.formula in BIASES:
                copies = times_tested if segments.count == 1 else 1.0
                bias += share * BIASES[metric.formula](*fold.sides, copies)
            for rows, values in _runs(metric, fold, fold.value - mean, lead):
                if aligned:
                    influence[rows] += share * values
                else:
                    influence[0] = math.hypot(influence[0], share * math.sqrt(values @ values))
        row = max(row, share * fmean(1 / min(fold.sizes) for fold in ranked))
    total = total or np.nan
    influence /= total
    found = Influence.with_extremes(influence, metric, score, row * times_tested / total)
    return found._replace(bias=bias / total)


def _rank(
    table: Predictions, metric: RankMetric, method: str, code: int, rows: Any, aligned: bool
) -> Ranked:
    scores = table.class_scores(method, code, rows)
    if table.folds.unseen:  # a model ranks last a class that it never saw
        scores = np.where(np.isnan(scores), -np.inf, scores)
    positive = table.y_true[rows, code] if table.y_true.ndim == 2 else table.y_true[rows] == code
    weight, placed = table.weight, (None, None)
    if aligned:
        order = np.argsort(scores)
        found = order + (rows.start or 0) if isinstance(rows, slice) else rows[order]
        scores, positive = scores[order], positive[order]
        placed = found[positive], found[~positive]
        sides = (
            Sorted(scores[positive], None if weight is None else weight[placed[0]]),
            Sorted(scores[~positive], None if weight is None else weight[placed[1]]),
        )
    else:
        sides = sort_sides(scores, positive, None if weight is None else weight[rows])
    sizes = [side.total / typical_weight(side.weight) if side.total else np.inf for side in sides]
    return Ranked(sides, placed, metric.formula(*sides), sizes)


def _runs(
    metric: RankMetric, fold: Ranked, deviation: float, lead: float
) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield some positions in the table, and their influence on one fold's value.

    Within a fold it adds up to zero, and a lone positive has none. So the fold's `deviation`
    from the mean is shared out too, mostly to the smaller side, which mostly caused it.
    """
    n_positive, n_negative = fold.sizes
    to_positives = deviation / (1 + n_positive / n_negative)
    extras = to_positives + lead, deviation - to_positives
    for side, rows, extra in zip(fold.sides, fold.rows, extras, strict=True):
        slope = SLOPES[metric.formula](*fold.sides, fold.value, side is fold.sides[0])
        for run in chunks(len(side.scores) if side.total else 0, RUN):
            values = slope(side.scores[run]) + extra / side.total
            weight = 1 if side.weight is None else side.weight[run]
            yield None if rows is None else rows[run], values * weight
        del slope  # it may hold a number for each positive


def _roc_auc_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    """Give DeLong's placement values, less their mean."""

    def outranked(scores: np.ndarray, by: Sorted) -> np.ndarray:
        return (by.above(scores, "in") + by.above(scores, "out")) / (2 * by.total)

    if positive:
        return lambda scores: (1 - outranked(scores, negatives) - value) / positives.total
    return lambda scores: (outranked(scores, positives) - value) / negatives.total


def _average_precision_slope(
    positives: Sorted, negatives: Sorted, value: float, positive: bool
) -> Slope:
    """Give a row's effect on the precision of the positives that it outranks, and on its own."""
    on_others = np.zeros(len(positives.scores) + 1)
    for run in chunks(len(positives.scores), RUN):
        precision, flagged = _precision_at(positives.scores[run], positives, negatives)
        weight = 1 if positives.weight is None else positives.weight[run]
        on_others[1:][run] = weight * (positive - precision) / flagged
    np.cumsum(on_others, out=on_others)

    def slope(scores: np.ndarray) -> np.ndarray:
        own = _precision_at(scores, positives, negatives)[0] - value if positive else 0
        outranked = np.searchsorted(positives.scores, scores, "right")
        return (own + on_others[outranked]) / positives.total

    return slope


def _precision_at(
    cuts: np.ndarray, positives: Sorted, negatives: Sorted
) -> tuple[np.ndarray, np.ndarray]:
    """Return the precision at each cut-off, and the number of rows that it flags."""
    tp = positives.above(cuts)
    flagged = tp + negatives.above(cuts)
    flagged = np.where(flagged > 0, flagged, np.inf)
    return tp / flagged, flagged


def _average_precision_bias(positives: Sorted, negatives: Sorted, copies: float) -> float:
    """Give what each positive adds to the precision at its own score, just by being counted."""
    total = 0.0
    for run in chunks(len(positives.scores), RUN):
        precision, flagged = _precision_at(positives.scores[run], positives, negatives)
        own = copies * (1 if positives.weight is None else positives.weight[run])
        total += positives.sum((1 - precision) * np.minimum(own / flagged, 1), run)
    return total / positives.total


def _ks_bias(positives: Sorted, negatives: Sorted, copies: float) -> float:
    """Give the part of the widest gap that is luck."""
    cut = np.array([ranking.widest_gap(positives, negatives)[0]])
    variance = sum(
        share * (1 - share) * copies * typical_weight(side.weight) / side.total
        for side in (positives, negatives)
        for share in side.above(cut) / side.total
    )
    return BIAS_OF_MAXIMUM * np.sqrt(max(variance, 0))


def _gini_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    slope = _roc_auc_slope(positives, negatives, (value + 1) / 2, positive)
    return lambda scores: 2 * slope(scores)


def _ks_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    """Give a row's effect on its side's share above the cut-off of the widest gap."""
    cut, gap = ranking.widest_gap(positives, negatives)
    side, sign = (positives, np.sign(gap)) if positive else (negatives, -np.sign(gap))
    share = side.above(np.array([cut])) / side.total
    return lambda scores: sign * ((scores >= cut) - share) / side.total


SLOPES: dict[Any, Callable[[Sorted, Sorted, float, bool], Slope]] = {
    ranking.roc_auc: _roc_auc_slope,
    ranking.average_precision: _average_precision_slope,
    ranking.gini: _gini_slope,
    ranking.ks: _ks_slope,
}
BIASES: dict[Any, Callable[[Sorted, Sorted, float], float]] = {
    ranking.average_precision: _average_precision_bias,
    ranking.ks: _ks_bias,
}
