"""What the printout of a result or a comparison says. Pages, notebooks and the command use it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from ..analysis.checks import run_checks
from ..analysis.comparisons import ComparisonRecord
from ..analysis.tables import confusion_matrix, has_counts
from ..core.columns import show
from ..core.design import Finding
from ..core.predictions import Predictions
from ..core.steps import in_words
from ..core.types import Label
from ..inference.intervals import summarise
from ..metrics.centring import can_centre
from ..metrics.headline import needs_centring
from ..metrics.metric import Metric
from ..metrics.scoring import Assessment, Record, assess
from ..temporal.times import instants
from . import changes, tables
from .cells import count_of, listed
from .document import Document, Section, Table, Verbatim, names, numbers

MOST_CLASSES_SHOWN = 12
MOST_CLASSES_IN_JSON = 1000  # of a confusion matrix
# These would be said of model after model, in nearly the same words.
ONCE_FOR_ALL = {
    *("threshold", "class-never-predicted", "majority-guess", "pooled-mean-gap", "miscalibrated")
}


def describe(record: Record | ComparisonRecord, *, with_values: bool = False) -> Document:
    """Gather a printout: the scores, any further tables, and last the notes and findings.

    `with_values` adds what only JSON shows, under the keys that `docs/command-line.md` lists.
    """
    if isinstance(record, ComparisonRecord):
        ranking = record.ranking()
        document = of_comparison(record, ranking, record.pairs(None, ranking))
        records = record.records.items() if with_values else ()
        return replace(document, models={n: describe(r, with_values=True) for n, r in records})
    table, task = record.table, record.table.task
    summary = summarise(table, record.shown)
    if not with_values:
        return of_result(record, summary)
    metrics = summary.to_dict("index")
    for scores in record.shown:
        metrics[scores.metric.name].update(basis=scores.basis, fold_scores=scores.folds)
    fits = has_counts(table) and task.has_classes and len(task.labels) <= MOST_CLASSES_IN_JSON
    values = {
        "task": task.name,
        "labels": pd.Index(task.labels).tolist(),
        "pos_label": task.pos_label,
        "rule": table.rule and asdict(table.rule),
        "steps": in_words(table.steps),
        **table.coverage,
        "folds": pd.Index(table.folds.names).tolist(),
        "partial": bool(table.folds.failed),
        "metrics": metrics,
        "confusion_matrix": confusion_matrix(table).to_numpy() if fits else None,
    }
    return replace(of_result(record, summary), values=values)


def of_result(record: Record, summary: pd.DataFrame) -> Document:
    """Gather a result's printout around its summary."""
    table = record.table
    sections = [_scores(table, summary, record.shown)]
    notes = _notes(table) + gaps([scores.metric for scores in record.shown], summary)
    if table.is_one_fit:
        notes.append("These are the textbook intervals of one fitted model.")
    if any("predict" in scores.metric.methods for scores in record.shown):
        sections += matrix(table)
        if has_counts(table) and len(table.task.labels) > MOST_CLASSES_SHOWN:
            notes.append(
                "The confusion matrix is too large to print. See class_report() and "
                "confusion_matrix()."
            )
    sections.append(Section(notes=notes, findings=[((), found) for found in run_checks(record)]))
    if len(table.steps) > bool(table.rule):
        steps = [Verbatim(f"{n}. {words}") for n, words in enumerate(in_words(table.steps), 1)]
        return Document(_title(table), [Section("Steps", notes=steps), *sections])
    return Document(_title(table), sections, f"Decision rule: {table.rule}" if table.rule else "")


def of_comparison(record: ComparisonRecord, ranking: pd.DataFrame, pairs: pd.DataFrame) -> Document:
    """Gather a comparison's printout around its ranking and its paired tests."""
    ranked, leader = ranking.index, record.records[ranking.index[0]]
    table, asked = leader.table, record.metric_names if leader.asked else record.metric_names[:1]
    assessments = [assess(table, leader.metric(name)) for name in asked]
    kind, about, side = "models", f". {_title(table)}", "model"
    if rows := record.training_rows:
        kind, side, ranked = "training sizes", "size", ranked.sort_values()
        notes = changes.on_more_rows(record, ranking, pairs, asked[0]) + _notes(table)
    elif record.is_paired:
        notes = _verdict(ranking, pairs, assessments[0], _claim(record)) + _notes(table)
    else:  # how the leader's headline is formed says nothing of the others'
        kind, about, assessments = "unpaired results", "", []
        notes = changes.on_other_rows([*record.records], ranking, pairs, asked[0])
        for name, own in record.tables.items():
            own_notes = _notes(own)
            if (first := next(iter(record.records[name].metrics()))) not in record.metric_names:
                own_notes.append(f"Its first metric, {first}, is left out, as another lacks it.")
            notes.append(Verbatim(" ".join([f"{name}: {_title(own)}.", *own_notes])))
    sections = [_scores(table, ranking.reindex(ranked).rename_axis(side), assessments)]
    if others := {name: record.metrics(name) for name in asked[1:]}:
        columns = [
            numbers(name, [metrics[m].headline(record.tables[m]) for m in ranked])
            for name, metrics in others.items()
        ]
        headlines = Table([names(side, ranked), *columns], may_split=True)
        sections.append(Section("Headlines of the other metrics", [headlines]))
    # Each finding comes once, with the models that it is about. Its numbers are the first's.
    findings: dict[tuple[str, str], tuple[list[Label], Finding]] = {}
    for name in ranked[-1:] if rows else ranked:  # a model on few rows is expected to be poor
        for finding in run_checks(record.records[name]):
            is_shared = record.is_paired and finding.code in ONCE_FOR_ALL
            key = finding.code, "" if is_shared else finding.message + finding.advice
            findings.setdefault(key, ([], finding))[0].append(name)
    sections.append(Section(notes=notes, findings=[*findings.values()]))
    values = {
        "metric": asked[0],
        "ranking": ranking.reset_index().to_dict("records"),
        "pairwise": pairs.to_dict("records"),
    }
    return Document(f"{len(ranked)} {kind} on {asked[0]}{about}", sections, values=values)


def _title(table: Predictions) -> str:
    """Say in one line what was evaluated."""
    task, coverage = table.task, table.coverage
    n_rows, n_untested = coverage["n_rows"], coverage["never_tested"]
    rows = count_of(n_rows, "row")
    facts = [f"{n_rows - n_untested:,} of {rows} tested" if n_untested else rows]
    if table.group is not None:
        facts.append(count_of(len(pd.unique(table.group)), "group"))
    if task.is_multiclass or task.is_multilabel:
        facts.append(count_of(len(task.labels), "class" if task.has_classes else "label"))
    facts.append(count_folds(table))
    if task.positive is not None:
        facts.append(f"positive class {task.pos_label!r}")
    kind = f"{task.name} classification" if len(task.labels) else task.name
    heading = kind.capitalize() if task.is_pooled else "Scores by fold"
    return f"{'PARTIAL RESULT. ' if table.folds.failed else ''}{heading}: {', '.join(facts)}"


def count_folds(table: Predictions) -> str:
    """Count the folds. Time folds that test the same rows again overlap; they are not repeats."""
    count = int(np.count_nonzero(table.by_fold.sizes())) + len(table.folds.failed)
    if table.folds.temporal:
        return count_of(count, "overlapping time fold" if table.overlaps else "time fold")
    n_repeats = table.by_repeat.count
    return count_of(count, "fold") + (f" in {n_repeats:,} repeats" if n_repeats > 1 else "")


def matrix(table: Predictions) -> list[Section]:
    """Tabulate the pooled confusion matrix, if there is one and it is small enough to read."""
    if not has_counts(table) or len(table.task.labels) > MOST_CLASSES_SHOWN:
        return []
    heading = f"Pooled confusion {'matrix' if table.task.has_classes else 'counts'}"
    return [Section(heading, [tables.confusion_matrix(confusion_matrix(table))])]


def _scores(table: Predictions, summary: pd.DataFrame, shown: Sequence[Assessment]) -> Section:
    return Section(tables=[tables.summary(summary)], legend=legend(table, shown))


def legend(table: Predictions, assessments: Sequence[Assessment]) -> list[str]:
    """Say how the headlines are formed, and why where that is not the metric's usual way."""
    if len(table.folds) == 1 or not assessments:
        return []
    names_by_form = defaultdict(list)
    for scores in assessments:
        names_by_form[_form(table, scores)].append(scores.metric.name)
    *others, last = sorted(names_by_form, key=lambda form: form == "pooled")
    exceptions = "".join(f"{form} for {listed(names_by_form[form])}, " for form in others)
    sentences = [f"The headline is {exceptions}{'and otherwise ' if others else ''}{last}."]
    for metric in (scores.metric for scores in assessments if scores.basis == "pooled"):
        if reason := metric.why_pooled(table):  # the first such metric speaks for the others
            sentences.append(f"{metric.name} is pooled because {reason}.")
            if not table.is_one_fit and needs_centring(table) and not can_centre(table):
                sentences.append("Without the fold models to centre, it may be too low.")
            break
    return sentences


def _form(table: Predictions, scores: Assessment) -> str:
    if scores.basis == "pooled":
        return "centred and pooled" if scores.metric.is_ranking and can_centre(table) else "pooled"
    if is_plain(scores):
        return "the fold mean"
    if scores.metric.average == "binary":
        return "the mean of the folds that can score it"
    return "the average of each class's own fold mean"


def is_plain(scores: Assessment) -> bool:
    """Say whether a headline is the very pooled value, or fold mean, that the summary shows."""
    plain = scores.pooled if scores.basis == "pooled" else scores.mean
    return bool(np.isclose(scores.headline, plain, rtol=1e-9, atol=0, equal_nan=True))


def _notes(table: Predictions) -> list[str]:
    """Say what a reader must know of the rows to read the numbers."""
    lines, counts = [], table.coverage
    if table.sample_weight is not None:
        lines.append("Scores and counts are weighted by sample_weight.")
    if n_untested := counts["never_tested"]:
        when = _when_untested(table, n_untested) if table.folds.temporal and len(table) else "."
        lines.append(f"Never tested: {n_untested:,} of {counts['n_rows']:,} rows{when}")
    if counts["tested_again"]:
        again = count_of(counts["tested_again"], "row")
        lines.append(f"Tested more than once: {again}, for {len(table):,} predictions in all.")
    if table.overlaps:
        lines.append("The test periods overlap, and the intervals allow for that.")
    if levels := sorted(table.task.quantiles):
        held = (
            f" The outermost should hold {100 * table.task.nominal_coverage:g}% of the true values."
        )
        lines.append(f"Quantiles: {show(levels)}.{held if levels[1:] else ''}")
    if table.task.is_binary and table.task.positive is None:
        labels = show(table.task.labels)
        lines.append(f"There is no positive class. Pass pos_label, one of {labels}.")
    return [*lines, *table.folds.notes]


def _when_untested(table: Predictions, n_untested: int) -> str:
    rows = table.rows
    clock = np.arange(len(rows)) if rows.time is None else instants(rows.time)
    before = clock < clock[table.positions].min()
    early = np.count_nonzero(before if rows.selected is None else before & rows.selected)
    share = "all" if early == n_untested else f"{early:,}"
    text = f", {share} of them earlier than the first test period."
    if kinds := [step.kind for step in table.steps if step.fold_parameters]:
        lost = "Each step leaves out one fold" if kinds[1:] else "The first fold is left out"
        text += f" {lost}, as no earlier predictions could choose its {' or '.join(kinds)}."
    return text


def gaps(metrics: Iterable[Metric], summary: pd.DataFrame) -> list[str]:
    """Say why values are missing, once for each reason."""
    names_by_gap = defaultdict(list)
    for metric in metrics:
        if metric.reason:
            names_by_gap["pooled value", metric.reason].append(metric.name)
        elif reason := summary.attrs["reasons"].get(metric.name):
            names_by_gap["interval", reason].append(metric.name)
    return [f"No {what} for {listed(of)}. {why}" for (what, why), of in names_by_gap.items()]


def _claim(record: ComparisonRecord) -> str:
    """Say what a verdict is a claim about."""
    tables = [*record.tables.values()]
    new = {"row": "rows", "group": "groups", "time fold": "periods"}[tables[0].unit]
    if all(table.is_one_fit for table in tables):
        return f"That holds for these fitted models, on new {new} like these. A refit may differ."
    return (
        f"That holds for the learners on new {new} like these. A fixed seed is part of a learner."
    )


def _verdict(
    ranking: pd.DataFrame, pairs: pd.DataFrame, leading: Assessment, claim: str
) -> list[str]:
    """Say which model leads, which cannot be told from it, and if the fold mean disagrees."""
    metric = leading.metric
    failed = ranking.index[ranking["n_failed"] > 0] if "n_failed" in ranking else []
    complete = ranking.drop(index=failed)
    if complete["headline"].isna().all():
        return [Verbatim(f"No model has a complete, defined {metric.name}, so none leads.")]
    leader, *tied = complete.index[complete["rank"] == 1]
    place = f"ties with {listed(tied)} for the lead" if tied else "leads"
    kind = "pooled " if leading.basis == "pooled" else "fold-mean "
    lines = [f"{leader} {place} on {kind if len(leading.folds) > 1 else ''}{metric.name}."]
    p = pairs[pairs["model_a"] == leader].set_index("model_b")["p_adjusted"]
    rivals = {"is clearly ahead of": p.index[p < 0.05], "cannot be told from": p.index[p >= 0.05]}
    if clauses := [f"{verb} {listed(models)}" for verb, models in rivals.items() if len(models)]:
        lines[0] += f" It {', and '.join(clauses)} (paired tests at the 5% level, Holm-adjusted)."
        lines.append(claim)
    merit = metric.merit(complete["mean"].to_numpy())
    if merit.max() > merit[0] and not np.isclose(merit.max(), merit[0], rtol=1e-9, atol=0):
        lines.append(f"The fold mean would have picked {complete.index[merit.argmax()]}.")
    if len(failed):
        lines.append(f"Ranked last, as some folds failed: {listed(failed)}.")
    reasons = pairs.attrs["reasons"] if p.isna().any() and not len(failed) else []
    return [*map(Verbatim, lines), *(f"There is no test. {reason}" for reason in reasons)]
