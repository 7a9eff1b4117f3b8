"""Findings about a result: each has a stable code, its evidence, and what to do."""

from collections.abc import Mapping

from ...core.design import Finding
from ...core.types import Label
from ...metrics.scoring import Record
from . import folds, model

# What is said of the default cut-off, or of the folds, would be said of model after model.
ONCE_FOR_ALL = {"threshold", "class-never-predicted", "majority-guess", "pooled-mean-gap"}


def run_checks(record: Record) -> list[Finding]:
    """Return the findings, gravest first."""
    table = record.table
    found = [*table.folds.findings, *folds.failed_folds(table.folds)]
    if not len(table):
        return found
    facts = model.Facts(record)
    return [
        *found,
        *folds.class_missing_in_training(table.folds),
        *folds.shuffled_dates(table.folds),
        *model.against_chance(facts),
        *model.too_good(facts),
        *model.percentage_of_zero(facts),
        *model.predicted_labels(facts),
        *model.miscalibrated(facts),
        *folds.pooled_differs_from_mean(facts),
        *folds.merged_auc_differs(facts),
        *folds.class_share_drifts(facts),
    ]


def comparison_findings(records: Mapping[Label, Record]) -> list[tuple[list[Label], Finding]]:
    """Return each finding once, with the models that it is about. Its numbers are the first's."""
    merged: dict[tuple[str, str], tuple[list[Label], Finding]] = {}
    for name, record in records.items():
        for finding in run_checks(record):
            key = finding.code, "" if finding.code in ONCE_FOR_ALL else finding.message
            merged.setdefault(key, ([], finding))[0].append(name)
    return list(merged.values())
