"""The sentences of a report: what was evaluated, how to read it, and which model leads."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.subgroups import describe_segments
from ..core.columns import show
from ..core.predictions import Predictions
from ..metrics.metric import Metric, Recorded
from ..metrics.scoring import Assessment, Record
from ..temporal.times import instants
from .cells import count_of, listed
from .document import Verbatim

MOST_CLASSES_SHOWN = 12


def title(table: Predictions) -> str:
    """Say in one line what was evaluated."""
    task, folds = table.task, table.folds
    n_rows, n_untested = (table.coverage[name] for name in ("n_rows", "never_tested"))
    rows = count_of(n_rows, "row")
    facts = [f"{n_rows - n_untested:,} of {rows} tested" if n_untested else rows]
    if table.group is not None:
        facts.append(count_of(len(pd.unique(table.group)), "group"))
    if task.is_multiclass or task.is_multilabel:
        facts.append(count_of(len(task.labels), "class" if task.has_classes else "label"))
    facts.append(_folds(table))
    if task.positive is not None:
        facts.append(f"positive class {task.label(task.positive)!r}")
    kind = task.name.capitalize() if task.is_pooled else "Scores by fold"
    if task.has_classes or task.is_multilabel:
        kind += " classification"
    return f"{'PARTIAL RESULT. ' if folds.failed else ''}{kind}: {', '.join(facts)}"


def _folds(table: Predictions) -> str:
    """Count the folds. Time folds that test the same rows again overlap; they are not repeats."""
    folds = table.folds
    count = int(np.count_nonzero(table.by_fold.sizes())) + len(folds.failed)
    if folds.temporal:
        return count_of(count, "overlapping time fold" if table.overlaps else "time fold")
    n_repeats = len(folds.repeats[0])
    return count_of(count, "fold") + (f" in {n_repeats:,} repeats" if n_repeats > 1 else "")


def legend(table: Predictions, assessments: Sequence[Assessment]) -> list[str]:
    """Say how each headline is formed, and why."""
    names_by_form: dict[str, list[str]] = {}
    for assessment in assessments:
        names_by_form.setdefault(_form(table, assessment), []).append(assessment.metric.name)
    usual = names_by_form.pop("", None)
    sentences = ["The headline estimates the score on new data."]
    sentences += [f"For {listed(names)} it is {form}." for form, names in names_by_form.items()]
    if usual and len(table.folds) > 1:
        subject = "For the other metrics it" if names_by_form else "It"
        sentences.append(
            f"{subject} is the pooled value, which scores all folds' predictions together."
        )
    return sentences


def _form(table: Predictions, assessment: Assessment) -> str:
    """Describe a headline that is not simply the pooled value."""
    if assessment.basis == "pooled":
        reason = assessment.metric.why_pooled(table)
        return reason and f"the pooled value, because {reason}"
    if np.isnan(assessment.pooled):
        return "the fold mean, because there is no pooled value"
    if len(table.folds) == 1:
        return ""
    reason = "because the fold models' scores may differ in scale"
    if is_fold_mean(assessment):
        return f"the fold mean, {reason}"
    how = "averages each class over the folds that can score it, and then averages the classes"
    if getattr(assessment.metric, "average", "") == "binary":
        how = "leaves out the folds that failed or that lack the class"
    return f"a mean over folds, {reason}. Unlike the plain fold mean, it {how}"


def is_fold_mean(assessment: Assessment) -> bool:
    """Say whether the headline is the plain mean of the fold scores."""
    same = np.isclose(assessment.headline, assessment.mean, rtol=1e-9, atol=0, equal_nan=True)
    return assessment.basis == "mean" and bool(same)


def notes(table: Predictions) -> list[str]:
    """Say what a reader must know of the rows to read the numbers."""
    lines, counts = [], table.coverage
    if table.sample_weight is not None:
        lines.append("Scores and counts are weighted by sample_weight.")
    if counts["never_tested"]:
        lines.append(_untested(table, counts["never_tested"]))
    if counts["tested_again"]:
        again = count_of(counts["tested_again"], "row")
        lines.append(f"Tested more than once: {again}, for {len(table):,} predictions in all.")
    if table.overlaps:
        lines.append("The test periods overlap, and the intervals allow for that.")
    if table.task.is_binary and table.task.positive is None:
        labels = show(table.task.labels)
        lines.append(f"There is no positive class. Pass pos_label, one of {labels}.")
    return [*lines, *table.folds.notes]


def gaps(metrics: Iterable[Metric], summary: pd.DataFrame) -> list[str]:
    """Say why values are missing, once for each reason."""
    no_interval = summary.attrs["reasons"]
    names_by_gap: dict[tuple[str, str], list[str]] = {}
    for metric in metrics:
        if isinstance(metric, Recorded) and metric.reason:
            names_by_gap.setdefault(("pooled value", metric.reason), []).append(metric.name)
        elif metric.name in no_interval:
            names_by_gap.setdefault(("interval", no_interval[metric.name]), []).append(metric.name)
    return [f"No {what} for {listed(names)}. {why}" for (what, why), names in names_by_gap.items()]


def _untested(table: Predictions, n_untested: int) -> str:
    text = f"Never tested: {n_untested:,} of {table.coverage['n_rows']:,} rows"
    if not table.folds.temporal or not len(table):
        return f"{text}."
    rows = table.rows
    clock = np.arange(len(rows)) if rows.time is None else instants(rows.time)
    before = clock < clock[table.positions].min()
    early = np.count_nonzero(before if rows.selected is None else before & rows.selected)
    share = "all" if early == n_untested else f"{early:,}"
    text += f", {share} of them earlier than the first test period."
    if table.rule is not None and table.rule.held_out:
        text += " The first fold is left out, as no earlier predictions could choose its cut-off."
    return text


def verdict(summary: pd.DataFrame, pairs: pd.DataFrame, leading: Assessment) -> list[str]:
    """Say which model leads, which cannot be told from it, and if the fold mean disagrees."""
    metric = leading.metric
    failed = summary.index[summary["n_failed"] > 0] if "n_failed" in summary else []
    complete = summary.drop(index=failed)
    if complete["headline"].isna().all():
        return [Verbatim(f"No model has a complete, defined {metric.name}, so none leads.")]
    leader, kind = complete.index[0], "pooled" if leading.basis == "pooled" else "fold-mean"
    p_values = pairs[pairs["model_a"] == leader].set_index("model_b")["p_adjusted"]
    clauses = [
        f"{verb} {listed(p_values.index[chosen])}"
        for verb, chosen in [
            ("is clearly ahead of", p_values < 0.05),
            ("cannot be told from", p_values >= 0.05),
        ]
        if chosen.any()
    ]
    tied = complete.index[complete["rank"] == 1][1:]
    place = f"ties with {listed(tied)} for the lead" if len(tied) else "leads"
    lines = [f"{leader} {place} on {kind} {metric.name}."]
    if clauses:
        lines[0] += f" It {', and '.join(clauses)} (paired tests at the 5% level, Holm-adjusted)."
    merit = metric.merit(complete["mean"].to_numpy())
    if merit.max() > merit[0] and not np.isclose(merit.max(), merit[0], rtol=1e-9, atol=0):
        lines.append(f"The fold mean would have picked {complete.index[merit.argmax()]}.")
    if len(failed):
        lines.append(f"Ranked last, as some folds failed: {listed(failed)}.")
    reasons = pairs.attrs["reasons"] if p_values.isna().any() and not len(failed) else []
    return [*map(Verbatim, lines), *(f"There is no test. {reason}" for reason in reasons)]


def model_facts(record: Record) -> dict[str, str]:
    """Name the model, its decision rule and its tags."""
    tags = record.provenance.get("tags") or {}
    facts = {
        "Model": _model(record.provenance),
        "Decision rule": _rule(record.table),
        "Tags": "; ".join(f"{name}: {value}" for name, value in tags.items()),
    }
    return {name: fact for name, fact in facts.items() if fact}


def design_facts(record: Record) -> dict[str, str]:
    """Describe the tested rows, and how they were split."""
    table, splitter = record.table, record.provenance.get("splitter")
    source = f", from {splitter}" if splitter else ""
    units = f"The intervals treat each {table.unit} as one observation."
    return {"Tested on": _rows(table), "Validation": f"{_folds(table)}{source}. {units}"}


def _model(provenance: Mapping[str, Any]) -> str:
    """Name the estimator, and those inside it."""
    name, params = provenance.get("estimator"), provenance.get("params") or {}
    if not name:
        return "Not recorded. The result was made from predictions."
    parents = {key.rpartition("__")[0] for key in params}

    def with_parts(name: object, path: str) -> str:
        inside = [key for key in params if key in parents and key.rpartition("__")[0] == path]
        parts = ", ".join(with_parts(params[key], key) for key in inside)
        return f"{name}({parts})" if parts else str(name)

    return with_parts(name, "")


def _rule(table: Predictions) -> str:
    task = table.task
    if table.rule is not None:
        return table.rule.description
    if not len(task.labels):
        return ""
    if table.y_pred is None:
        return "None. There are scores, but no predicted labels."
    if not task.has_classes or table.decisive_method != "predict_proba":
        return "The model's own predicted labels. No threshold was set in cvagg."
    if task.is_multiclass:
        return "Predict the most probable class, the default."
    return f"Predict {task.label(task.scored)!r} when its probability is above 0.5, the default."


def _rows(table: Predictions) -> str:
    if table.rows.counted or not len(table):
        return f"{count_of(table.pool.sizes(table.copies)[0], 'row')}."
    (whole,) = pd.DataFrame(describe_segments(table, table.pool)).to_dict("records")
    task, n_rows = table.task, whole.pop("n_rows")
    text = count_of(n_rows, "row")
    if table.group is not None:
        text += f" in {count_of(whole.pop('n_groups'), 'group')}"
    if "start" in whole:
        text += f", from {_moment(whole['start'])} to {_moment(whole['end'])}"
    if task.is_regression and table.y_true.ndim == 1:
        values = table.y_true.min(), np.median(table.y_true), table.y_true.max()
        low, median, high = (
            f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}" for value in values
        )
        return f"{text}. The true values run from {low} to {high}, with a median of {median}."
    if not 0 < len(task.labels) <= MOST_CLASSES_SHOWN:
        return f"{text}."
    sizes = [size for name, size in whole.items() if name.startswith("n_")]
    kind = "of class" if task.has_classes else "with label"
    each = [f"{n:,} ({n / n_rows:.1%}) {kind} {task.label(k)!r}" for k, n in enumerate(sizes)]
    return f"{text}: {listed(each)}."


def _moment(time: object) -> str:
    is_day = isinstance(time, pd.Timestamp) and time == time.normalize()
    return str(time)[:10] if is_day else str(time)
