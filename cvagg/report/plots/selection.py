"""Which plots a page shows: those that have something to say, in the order listed here."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.comparisons import ComparisonRecord
from ...analysis.curves import scored_classes
from ...core.predictions import Predictions
from ...core.task import SCORE_METHODS
from ...metrics.scoring import Assessment, Record
from ..document import Figure
from ..printout import has_counts
from ..prose import MOST_CLASSES_SHOWN
from . import ComparisonPlots, ResultPlots
from .canvas import picture

FEWEST_IN_FOLD = 5  # rows; the scores of smaller folds are little more than right or wrong


def figures(record: Record | ComparisonRecord) -> list[Figure]:
    """Draw the plots of a page."""
    plots = _of_result(record) if isinstance(record, Record) else _of_comparison(record)
    return [picture(plot) for plot, applies in plots.items() if applies]


def has_risks(tables: Collection[Predictions]) -> bool:
    """Say whether there are probabilities of a positive class."""
    risks = any(table.proba is not None and table.task.positive is not None for table in tables)
    return risks and _has_curves(tables)


def _of_result(record: Record) -> dict[Callable[..., Any], object]:
    # Where the cut-off spoils the first metric it spoils the others of labels, so those come last.
    others = sorted(record.shown[1:], key=lambda scores: "predict" in scores.metric.methods)
    varying = next(filter(_varies, record.shown[:1] + others), None)
    if varying:
        record = replace(record, asked={varying.metric.name: varying.metric})
    plot, table, folds = ResultPlots(record), record.table, record.table.folds
    curves = _has_curves([table])
    numbers = table.task.is_regression and table.y_pred is not None and len(table) > 0
    large_folds = table.pool.sizes(table.copies)[0] >= FEWEST_IN_FOLD * len(folds)
    dated = folds.temporal or folds.shuffled_dates  # shuffled folds all look alike
    return {
        plot.over_time: varying and folds.temporal,
        plot.predicted_vs_true: numbers,
        plot.residuals: numbers,
        plot.confusion_matrix: has_counts(table) and len(table.task.labels) > MOST_CLASSES_SHOWN,
        plot.roc: curves,
        plot.precision_recall: curves,
        plot.calibration: curves and table.proba is not None,
        plot.decision_curve: has_risks([table]),
        plot.thresholds: curves and table.task.positive is not None,
        plot.fold_scores: varying and large_folds and not folds.temporal,
        plot.splits: dated and len(folds) > 1 and not table.rows.counted,
    }


def _of_comparison(record: ComparisonRecord) -> dict[Callable[..., Any], object]:
    plot, tables = ComparisonPlots(record), record.tables.values()
    curves, risks = _has_curves(tables), has_risks(tables)
    return {
        plot.intervals: True,
        plot.roc: curves,
        plot.precision_recall: curves,
        plot.calibration: risks,
        plot.decision_curve: risks,
    }


def _has_curves(tables: Collection[Predictions]) -> bool:
    """Say whether some tables have scores, and each of those a class to rank against the rest."""
    scored = [table for table in tables if table.available(SCORE_METHODS)]
    return bool(scored) and all(scored_classes(own, own.task.positive, 1) for own in scored)


def _varies(scores: Assessment) -> bool:
    """Say whether the fold scores tell something, unlike an F1 of 0 in every fold."""
    defined = scores.folds[~scores.undefined & ~np.isnan(scores.folds)]
    return 2 * len(defined) > len(scores.folds) and bool(np.ptp(defined))
