"""When a plot has something to say on the page."""

from dataclasses import replace

import numpy as np

from ...analysis.comparisons import ComparisonRecord
from ...analysis.curves import scored_classes
from ...core.outputs import SCORE_METHODS
from ...core.predictions import Predictions
from ...metrics.assessment import Assessment
from ...metrics.record import Record
from ..printout import has_counts
from ..prose import MOST_CLASSES_SHOWN

FEWEST_IN_FOLD = 5  # rows; the scores of smaller folds are little more than right or wrong


def always(record: object) -> bool:
    """Show the plot on every page."""
    return True


def never(record: object) -> bool:
    """Leave the plot off the page, as it needs more than the record."""
    return False


def regression(record: Record) -> bool:
    """Say whether there are predicted numbers."""
    table = record.table
    return table.target.task == "regression" and table.y_pred is not None and len(table) > 0


def many_classes(record: Record) -> bool:
    """Say whether the confusion matrix is too large to be a table."""
    return has_counts(record.table) and len(record.table.target.labels) > MOST_CLASSES_SHOWN


def scored(record: Record | ComparisonRecord) -> bool:
    """Say whether some class can be ranked against the rest."""
    tables = [table for table in _tables(record) if table.available(SCORE_METHODS)]
    return bool(tables) and all(scored_classes(t, t.target.positive, 1) for t in tables)


def one_class_scored(record: Record | ComparisonRecord) -> bool:
    """Say whether there is a positive class with scores."""
    return _tables(record)[0].target.positive is not None and scored(record)


def probabilities(record: Record | ComparisonRecord) -> bool:
    """Say whether the scores are probabilities."""
    return any(table.proba is not None for table in _tables(record)) and scored(record)


def risk_of_one_class(record: Record | ComparisonRecord) -> bool:
    """Say whether there is a positive class with probabilities."""
    return one_class_scored(record) and probabilities(record)


def scores_move_in_time(record: Record) -> bool:
    """Say whether the first metric differs between time folds."""
    return record.table.folds.temporal and any(map(_varies, record.shown[:1]))


def fold_scores_differ(record: Record) -> bool:
    """Say whether the first metric differs between folds that have no order in time."""
    table = record.table
    large = table.pool.sizes(table.copies)[0] >= FEWEST_IN_FOLD * len(table.folds)
    return large and not table.folds.temporal and any(map(_varies, record.shown[:1]))


def ordered_in_time(record: Record) -> bool:
    """Say whether it matters where each fold lies. Shuffled folds all look alike."""
    table = record.table
    dated = table.folds.temporal or table.folds.shuffled_dates
    return dated and len(table.folds) > 1 and not table.counted


def led_by_varying_metric(record: Record) -> Record:
    """Keep the first metric whose fold scores say something, unlike an F1 of 0 in every fold."""
    # Where the cut-off spoils the first metric it spoils the others of labels, so those come last.
    others = sorted(record.shown[1:], key=lambda a: "predict" in a.metric.methods)
    metric = next((a.metric for a in record.shown[:1] + others if _varies(a)), None)
    return record if metric is None else replace(record, asked={metric.name: metric})


def _varies(assessment: Assessment) -> bool:
    defined = assessment.folds[~assessment.undefined & ~np.isnan(assessment.folds)]
    return 2 * len(defined) > len(assessment.folds) and bool(np.ptp(defined))


def _tables(record: Record | ComparisonRecord) -> list[Predictions]:
    return [record.table] if isinstance(record, Record) else list(record.tables.values())
