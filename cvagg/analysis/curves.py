"""ROC and precision-recall curves, formed in the same way as the headline of their areas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import tally
from ..core.task import SCORE_METHODS
from ..metrics.catalogue import native_metric
from ..metrics.rank_metrics import RankMetric, Sorted, sort_sides
from .tables import class_shares

Area = Literal["roc_auc", "average_precision"]
GRID = (np.arange(1000) + 0.5) / 1000  # where curves are averaged


class Curve(NamedTuple):
    """A line's corners, and the area under it."""

    x: np.ndarray
    y: np.ndarray
    area: float


@dataclass(frozen=True, eq=False)
class ClassCurves:
    """One class's curves. There are `folds` only where the headline is a mean over them."""

    pooled: Curve
    folds: Sequence[Curve]
    headline: Curve


def scored_classes(table: Predictions, only: int | None, most: int) -> list[int]:
    """List the commonest classes that have scores, and rows both in and out of them."""
    method, n_labels = table.available(SCORE_METHODS), len(table.task.labels)
    if method is None or not n_labels:
        return []
    if table.task.has_classes:
        sizes = tally([table.y_true], (n_labels,), table.weight)
    else:
        sizes = class_shares(table, table.pool, range(n_labels))[0]
    weighed = slice(None) if table.weight is None else table.weight > 0

    def usable(code: int) -> bool:
        inside = table.is_class(code)[weighed]
        scored = not np.isnan(table.class_scores(method, code)).any()
        return bool(scored and inside.any() and not inside.all())

    codes = np.argsort(-sizes, kind="stable").tolist() if only is None else [only]
    return list(islice(filter(usable, codes), most))


def class_curves(table: Predictions, code: int, area: Area) -> ClassCurves:
    """Trace a class against the rest, on the scores that the summary ranks by."""
    averaged = {"roc_auc": "roc_auc_ovr", "average_precision": "average_precision_macro"}
    multiclass = table.task.is_multiclass
    lone = table.task.positive is not None or (area == "roc_auc" and not multiclass)
    metric = native_metric(area if lone else averaged[area], table.task)
    assert isinstance(metric, RankMetric)
    scores = table.class_scores(metric.method(table), code)
    inside = table.is_class(code)

    def trace(rows: np.ndarray | slice) -> Curve:
        weight = None if table.weight is None else table.weight[rows]
        sides = sort_sides(scores[rows], inside[rows], weight)
        if np.isnan(value := metric.formula(*sides)):
            return Curve(GRID[:0], GRID[:0], value)
        return Curve(*_corners(*sides, area), value)

    pooled, folds = trace(slice(None)), []
    if len(table.folds) > 1 and metric.basis(table) == "mean":
        folds = [curve for curve in map(trace, table.by_fold.members()) if len(curve.x)]
    return ClassCurves(pooled, folds, mean_curve(folds, area) if folds else pooled)


def mean_curve(curves: Sequence[Curve], area: Area) -> Curve:
    """Average the curves' heights, so that the area under the mean is the mean of their areas."""
    if area == "roc_auc":
        heights = sum((np.interp(GRID, c.x, c.y) for c in curves), 0 * GRID) / len(curves)
        ends = 0, 1
    else:
        heights = sum((c.y[c.x.searchsorted(GRID)] for c in curves), 0 * GRID) / len(curves)
        ends = heights[0], heights[-1]
    mean_area = float(np.mean([curve.area for curve in curves]))
    return Curve(np.r_[0, GRID, 1], np.r_[ends[0], heights, ends[1]], mean_area)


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
