"""Sentences on what a result covers."""

from collections.abc import Iterable

import numpy as np

from ..core.predictions import Predictions
from ..core.splits import mask_of
from ..core.target import show
from ..core.times import instants
from ..metrics.kinds import Recorded
from .scores import Assessment

TASKS = {
    "binary": "Binary classification",
    "multiclass": "Multiclass classification",
    "multilabel": "Multilabel classification",
    "regression": "Regression",
    "other": "Scores by fold",
}


def count_of(number: float, noun: str) -> str:
    """Write "1 fold" or "1,200 folds"."""
    return f"{number:,.0f} {noun}" + ("" if number == 1 else "es" if noun[-1] == "s" else "s")


def coverage(table: Predictions) -> dict[str, int]:
    """Count the input's rows, and those that were tested never and more than once."""
    if table.row is None:
        return {"n_rows": table.n_rows, "never_tested": 0, "tested_again": 0}
    tests = np.bincount(table.row, minlength=table.n_rows)
    never, again = int((tests == 0).sum()), int((tests > 1).sum())
    return {"n_rows": table.n_rows, "never_tested": never, "tested_again": again}


def title(table: Predictions) -> str:
    """Say in one line what was evaluated."""
    target, folds = table.target, table.folds
    n_rows = table.weight.sum() if table.counted and table.weight is not None else table.n_rows
    facts = [count_of(n_rows, "row")]
    if table.group_names is not None:
        facts.append(count_of(len(table.group_names), "group"))
    if target.task in ("multiclass", "multilabel"):
        facts.append(count_of(len(target.labels), "class" if target.has_classes else "label"))
    facts.append(count_of(len(folds), "time fold" if folds.temporal else "fold"))
    if (n_repeats := len(folds.repeats[0])) > 1:
        facts[-1] += f" in {n_repeats:,} repeats"
    if target.positive is not None:
        facts.append(f"positive class {target.label(target.positive)!r}")
    return f"{'PARTIAL RESULT. ' if folds.failed else ''}{TASKS[target.task]}: {', '.join(facts)}"


def notes(table: Predictions, assessments: Iterable[Assessment]) -> list[str]:
    """Say what a reader must know to read the numbers."""
    lines, counts = [], coverage(table)
    if table.weight is not None and not table.counted:
        lines.append("Scores and counts are weighted by sample_weight.")
    if counts["never_tested"]:
        lines.append(_untested(table, counts["never_tested"]))
    if counts["tested_again"]:
        again = count_of(counts["tested_again"], "row")
        lines.append(f"Tested more than once: {again}, for {len(table):,} predictions in all.")
    if table.target.task == "binary" and table.target.positive is None:
        lines.append(f"No positive class. Pass pos_label, one of {show(table.target.labels)}.")
    lines += table.folds.notes
    for metric in (assessment.metric for assessment in assessments):
        if isinstance(metric, Recorded) and metric.reason:
            lines.append(f"{metric.name!r} has no pooled value. {metric.reason}")
    return lines


def _untested(table: Predictions, n_untested: int) -> str:
    text = f"Never tested: {n_untested:,} of {table.n_rows:,} rows"
    if not table.folds.temporal or not len(table):
        return f"{text}."
    clock = np.arange(table.n_rows) if table.time is None else instants(table.time)
    early = int((clock < clock[mask_of(table.rows, table.n_rows)].min()).sum())
    share = "all" if early == n_untested else f"{early:,}"
    return f"{text}, {share} of them earlier than the first test period."
