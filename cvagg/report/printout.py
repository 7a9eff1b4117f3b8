"""What the printout of a result or a comparison says. The command and notebooks show it too."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from ..analysis.checks import comparison_findings, run_checks
from ..analysis.comparisons import ComparisonRecord
from ..analysis.tables import confusion_matrix
from ..core.predictions import Predictions
from ..inference.intervals import summarise
from ..metrics.scoring import Assessment, Record, assess
from . import prose, tables
from .document import Document, Section, Table, names, numbers
from .prose import MOST_CLASSES_SHOWN

MOST_CLASSES_IN_JSON = 1000  # of a confusion matrix


def describe(record: Record | ComparisonRecord, *, with_values: bool = False) -> Document:
    """Gather a printout: the scores, any further tables, and last the notes and findings.

    `with_values` adds what only JSON shows, under the keys that `docs/command-line.md` lists.
    """
    if isinstance(record, Record):
        summary = summarise(record.table, record.shown)
        document = of_result(record, summary)
        return replace(document, values=_values(record, summary)) if with_values else document
    ranking = record.ranking()
    pairs = record.pairs(None, ranking)
    document = of_comparison(record, ranking, pairs)
    if not with_values:
        return document
    values = {
        "metric": record.metric_names[0],
        "ranking": ranking.reset_index().to_dict("records"),
        "pairwise": pairs.to_dict("records"),
    }
    models = {name: describe(own, with_values=True) for name, own in record.records.items()}
    return replace(document, values=values, models=models)


def of_result(record: Record, summary: pd.DataFrame) -> Document:
    """Gather a result's printout around its summary."""
    table = record.table
    sections = [_scores(table, summary, record.shown)]
    notes = prose.notes(table) + prose.gaps([a.metric for a in record.shown], summary)
    if has_counts(table) and len(table.task.labels) <= MOST_CLASSES_SHOWN:
        heading = f"Pooled confusion {'matrix' if table.task.has_classes else 'counts'}"
        matrix = tables.confusion_matrix(confusion_matrix(table, None, None))
        sections.append(Section(heading, [matrix]))
    elif has_counts(table):
        notes.append(
            "The confusion matrix is too large to print. See class_report() and confusion_matrix()."
        )
    sections.append(Section(notes=notes, findings=[((), found) for found in run_checks(record)]))
    rule = "" if table.rule is None else f"Decision rule: {table.rule}"
    return Document(prose.title(table), sections, rule)


def of_comparison(record: ComparisonRecord, ranking: pd.DataFrame, pairs: pd.DataFrame) -> Document:
    """Gather a comparison's printout around its ranking and its paired tests."""
    ranked = {name: record.records[name] for name in ranking.index}
    leader = ranked[ranking.index[0]]
    table, asked = leader.table, record.metric_names if leader.asked else record.metric_names[:1]
    assessments = [assess(table, leader.metric(name)) for name in asked]
    sections = [_scores(table, ranking, assessments)]
    if others := {name: record.metrics(name) for name in asked[1:]}:
        columns = [
            numbers(name, [metrics[model].headline(own.table) for model, own in ranked.items()])
            for name, metrics in others.items()
        ]
        headlines = Table([names("model", ranked), *columns], may_split=True)
        sections.append(Section("Headlines of the other metrics", [headlines]))
    notes = prose.verdict(ranking, pairs, assessments[0]) + prose.notes(table)
    sections.append(Section(notes=notes, findings=comparison_findings(ranked)))
    return Document(f"{len(ranked)} models on {asked[0]}. {prose.title(table)}", sections)


def has_counts(table: Predictions) -> bool:
    """Say whether the table has predicted labels to count."""
    return table.y_pred is not None and not table.task.is_regression


def _scores(table: Predictions, summary: pd.DataFrame, shown: Sequence[Assessment]) -> Section:
    legend = prose.legend(table, shown)
    if summary["n_undefined"].any():
        legend.append('The column "undefined" counts the folds whose score involves 0/0.')
    return Section(tables=[tables.summary(summary)], legend=legend)


def _values(record: Record, summary: pd.DataFrame) -> dict[str, Any]:
    table, task = record.table, record.table.task
    metrics = summary.to_dict("index")
    for assessment in record.shown:
        metrics[assessment.metric.name].update(basis=assessment.basis, fold_scores=assessment.folds)
    fits = has_counts(table) and task.has_classes and len(task.labels) <= MOST_CLASSES_IN_JSON
    return {
        "task": task.name,
        "labels": pd.Index(task.labels).tolist(),
        "pos_label": task.pos_label,
        "rule": table.rule and asdict(table.rule),
        **table.coverage,
        "folds": pd.Index(table.folds.names).tolist(),
        "partial": bool(table.folds.failed),
        "metrics": metrics,
        "confusion_matrix": confusion_matrix(table, None, None).to_numpy() if fits else None,
    }
