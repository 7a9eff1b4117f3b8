"""ROC and precision-recall curves, formed in the same way as the headline of their areas."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import tally
from ..core.task import SCORE_METHODS
from ..metrics.catalogue import native_metric
from ..metrics.rank_metrics import RankMetric, Sorted, sort_sides

Area = Literal["roc_auc", "average_precision"]
GRID = (np.arange(1000) + 0.5) / 1000  # where curves are averaged


class Curve(NamedTuple):
    """A line's corners, and the area under it."""

    x: np.ndarray
    y: np.ndarray
    area: float
    parts: Sequence["Curve"] = ()  # of a mean over folds: the pooled curve, and then each fold's


def scored_classes(table: Predictions, most: int | None) -> list[int]:
    """List the positive class, or else the `most` commonest, leaving out any with no curve."""
    task, method = table.task, table.require(SCORE_METHODS, "A curve")
    if task.has_classes:
        sizes = tally([table.y_true], task.labels.shape, table.weight)
    else:
        sizes = np.average(table.y_true, axis=0, weights=table.weight)
    codes = np.argsort(-sizes, kind="stable").tolist() if task.positive is None else [task.positive]
    has_both = table.sides.sum(axis=1).min(axis=0) > 0
    usable = (k for k in codes if has_both[k] and not np.isnan(table.class_scores(method, k)).any())
    return sorted(islice(usable, most))


def headline_curve(table: Predictions, codes: Sequence[int], area: Area) -> Curve:
    """Trace a class against the rest, or the mean of several, on the scores that rank them."""
    if len(codes) > 1:
        return _mean([headline_curve(table, [code], area) for code in codes], area)
    task = table.task
    averaged = "roc_auc_ovr" if area == "roc_auc" else "average_precision_macro"
    is_plain = task.positive is not None or (area == "roc_auc" and not task.is_multiclass)
    metric = native_metric(area if is_plain else averaged, task)
    assert isinstance(metric, RankMetric)
    scores = metric.as_ranked(table).class_scores(metric.method(table), codes[0])
    inside = table.is_class(codes[0])

    def trace(rows: np.ndarray | slice) -> Curve:
        weight = None if table.weight is None else table.weight[rows]
        sides = sort_sides(scores[rows], inside[rows], weight)
        if np.isnan(value := metric.formula(*sides)):
            return Curve(GRID[:0], GRID[:0], value)
        return Curve(*_corners(*sides, area), value)

    pooled = trace(slice(None))
    by_fold = len(table.folds) > 1 and metric.basis(table) == "mean"
    folds = [c for c in map(trace, table.by_fold.members()) if len(c.x)] if by_fold else []
    return _mean(folds, area)._replace(parts=[pooled, *folds]) if folds else pooled


def _mean(curves: Sequence[Curve], area: Area) -> Curve:
    """Average the curves' heights, so that the area under the mean is the mean of their areas."""
    if area == "roc_auc":
        y = np.r_[0, np.mean([np.interp(GRID, c.x, c.y) for c in curves], axis=0), 1]
    else:
        y = np.pad(np.mean([c.y[c.x.searchsorted(GRID)] for c in curves], axis=0), 1, "edge")
    return Curve(np.r_[0, GRID, 1], y, float(np.mean([curve.area for curve in curves])))


def _corners(positives: Sorted, negatives: Sorted, area: Area) -> tuple[np.ndarray, np.ndarray]:
    """Count at the scores of the positives, since a curve turns nowhere else."""
    weighed = slice(None) if positives.weight is None else positives.weight > 0
    cuts = np.unique(positives.scores[weighed])
    if area == "average_precision":
        tp, fp = (side.above(cuts)[::-1] for side in (positives, negatives))
        return np.append(0, tp / positives.total), np.append(1, tp / (tp + fp))
    fp, tp = (
        np.column_stack([side.above(cuts, "in"), side.above(cuts, "out")]).ravel()[::-1]
        for side in (negatives, positives)
    )
    return np.r_[0, fp / negatives.total, 1], np.r_[0, tp / positives.total, 1]
