"""What a page holds, in the order in which a reviewer asks for it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import pandas as pd

from ..analysis.comparisons import ComparisonRecord, against_baseline
from ..analysis.subgroups import by
from ..analysis.tables import class_report
from ..core.predictions import Predictions
from ..core.types import Label, PerRow
from ..inference.intervals import summarise
from ..metrics.count_metrics import CountMetric
from ..metrics.metric import Metric
from ..metrics.scoring import Record, assess
from . import printout, prose, tables
from .cells import estimate, listed, p_value
from .document import MOST_SIDE_BY_SIDE, Cover, Document, Section, Table, Verbatim, names, numbers
from .plots import selection

Columns: TypeAlias = Mapping[Label, PerRow] | pd.DataFrame | pd.Series
Notes: TypeAlias = str | Sequence[str]

MOST_HEADLINES = 4  # at the top of the page
MOST_FOLDS_LISTED = 100
MOST_SUBGROUPS = 100  # of one column
AT_THE_RULE = {
    "sensitivity": "Sensitivity, or recall, is the share of positive rows that are found.",
    "specificity": "Specificity is the share of the other rows that are predicted negative.",
    "ppv": "PPV, or precision, is the share of positive predictions that are right.",
    "npv": "NPV is the share of negative predictions that are right.",
}
CALIBRATION = {
    "observed_expected": "Observed over expected is ideally 1, and less if the risks are too high.",
    "calibration_intercept": "The intercept is ideally 0, and less if the risks are too high.",
    "calibration_slope": "The slope is ideally 1, and less if the risks are too extreme.",
}


def result_page(
    record: Record,
    summary: pd.DataFrame,
    *,
    title: str | None = None,
    notes: Notes | None = None,
    segments: Columns | None = None,
    baseline: Record | None = None,
) -> Document:
    """Gather a result's page around its summary."""
    table, leading, paragraphs = record.table, _leading_metrics(record), _paragraphs(notes)
    has_counts = printout.has_counts(table)
    is_cut = table.task.positive is not None and has_counts and len(table) > 0
    has_risks = table.task.is_binary and selection.has_risks([table])
    of_subgroups = leading
    if is_cut and len(leading) < len(record.shown):  # what questions of fairness turn on
        fairness = ["sensitivity", "specificity", *(["observed_expected"] if has_risks else [])]
        others = [name for name in leading if name not in ("recall", *fairness)]
        of_subgroups = record.metrics(others[:3] + fairness)
    subgroups = [_subgroups(table, *column, of_subgroups) for column in _checked(table, segments)]
    printed = printout.of_result(record, summary)
    scores, *matrix, remarks = printed.sections
    sections = [
        _checks(remarks),
        _baseline(record, baseline, leading) if baseline else None,
        _plots(record),
        replace(scores, heading="Scores", notes=remarks.notes),
        _at_the_rule(record) if is_cut else None,
        _explained("Calibration", record, CALIBRATION) if has_risks else None,
        *subgroups,
        *matrix,
        Section("By class", [tables.classes(class_report(table))]) if has_counts else None,
        _fold_params("What each fold's model chose", table),
    ]
    top, model = [*leading][:MOST_HEADLINES], prose.model_facts(record)
    cover = Cover(
        partial=bool(table.folds.failed),
        headlines=dict(zip(top, tables.estimates("", summary.loc[top]).cells, strict=True)),
        facts={"Model": model["Model"], **prose.design_facts(record), **model},
        notes=paragraphs,
        provenance={"": record.provenance},
    )
    title = "Cross-validation report" if title is None else title
    return Document(title, [*filter(None, sections)], printed.title, cover)


def comparison_page(
    record: ComparisonRecord,
    *,
    title: str | None = None,
    notes: Notes | None = None,
    segments: Columns | None = None,
) -> Document:
    """Gather a comparison's page."""
    paragraphs, ranking = _paragraphs(notes), record.ranking()
    records = {name: record.records[name] for name in ranking.index}
    leader, (metric, *others) = records[ranking.index[0]], record.metric_names
    subgroups = [_models_by(records, *key, metric) for key in _checked(leader.table, segments)]
    pairs = record.pairs(None, ranking)
    printed = printout.of_comparison(record, ranking, pairs)
    scores = [tables.estimates(metric, ranking)]
    scores += [tables.estimates(name, record.ranking(name).loc[ranking.index]) for name in others]
    facts = pd.DataFrame([prose.model_facts(own) for own in records.values()], ranking.index)
    shared = facts.columns[facts.nunique(dropna=False) == 1]
    distinct = facts.drop(columns=shared).rename(columns={"Model": "estimator"})
    distinct_facts = tables.plain(distinct.rename(columns=str.lower), as_text=True)
    sections = [
        Section("Verdict", notes=printed.sections[-1].notes),
        None if distinct.empty else Section("The models", [distinct_facts]),
        Section(
            "All metrics",
            Table([names("", records), *scores]).narrow(),
            prose.legend(leader.table, leader.assess(record.metric_names)),
        ),
        _checks(printed.sections[-1]),
        _plots(record),
        Section(f"Ranking on {metric}", printed.sections[0].tables),
        Section(
            "Pairwise differences",
            [tables.pairs(pairs)],
            ["Model a ranks higher. Holm's method adjusts for the number of pairs."],
        ),
        *subgroups,
        *(_fold_params(f"What each fold of {n} chose", own.table) for n, own in records.items()),
    ]
    top = [f"{name}: {metric}" for name in ranking.index[:MOST_HEADLINES]]
    cover = Cover(
        partial=any(own.table.folds.failed for own in records.values()),
        headlines=dict(zip(top, scores[0].cells, strict=False)),
        facts=prose.design_facts(leader) | facts[shared].iloc[0].to_dict(),
        notes=paragraphs,
        provenance={name: own.provenance for name, own in records.items()},
    )
    title = "Model comparison" if title is None else title
    return Document(title, [*filter(None, sections)], printed.title, cover)


def _paragraphs(notes: Notes | None) -> list[str]:
    if notes is None or isinstance(notes, str):
        return [part for part in (notes or "").split("\n\n") if part.strip()]
    if isinstance(notes, Mapping) or not isinstance(notes, Iterable):
        raise TypeError(f"notes must be text, or a list of paragraphs, not {notes!r}.")
    return [*map(str, notes)]


def _leading_metrics(record: Record) -> dict[str, Metric]:
    """Return the result's metrics or, of a long list, the first and a few that differ from it."""
    metrics = {assessment.metric.name: assessment.metric for assessment in record.shown}
    if len(metrics) <= MOST_SIDE_BY_SIDE:
        return metrics
    first, *others = metrics
    of_scores = [name for name in others if "predict" not in metrics[name].methods]
    of_labels = [name for name in others if name not in of_scores]
    if record.table.rule is None:  # nobody chose the cut-off, so the scores say more
        chosen = [name for name in of_scores if name != "log_loss"] + of_labels
    else:
        chosen = [name for name in of_labels if not name.startswith("f1")][:2] + of_scores
    return {name: metrics[name] for name in [first, *chosen][:MOST_HEADLINES]}


def _checks(remarks: Section) -> Section:
    notes = [] if remarks.findings else ["The checks found nothing."]
    return Section("Checks", notes=notes, findings=remarks.findings)


def _plots(record: Record | ComparisonRecord) -> Section | None:
    try:
        figures = selection.figures(record)
    except ImportError as error:
        return Section("Plots", notes=[str(error)])
    return Section("Plots", figures=figures) if figures else None


def _baseline(record: Record, baseline: Record, metrics: Mapping[str, Metric]) -> Section:
    """Tabulate the comparison of two results, a metric to a row."""
    both = against_baseline(record, baseline, metrics)
    sides, asked = [*both.records], both.metric_names
    rankings = {name: both.ranking(name).loc[sides] for name in asked}
    tests = [both.pairs(name, ranking) for name, ranking in rankings.items()]
    scores, pairs = pd.concat(rankings).swaplevel(), pd.concat(tests)
    differences = pairs[["difference", "ci_low", "ci_high"]].to_numpy()
    columns = [
        names("metric", asked),
        *(tables.estimates(side, scores.loc[side]) for side in sides),
        numbers("difference", (estimate(*row) for row in differences), str),
        numbers("p", pairs["p_value"], p_value),
        numbers("verdict", map(_verdict, scores.loc[sides[0]]["rank"], pairs["p_value"]), str),
    ]
    legend = [
        "The difference is this model's headline minus the baseline's, with its 95% interval.",
        "The test is paired, on the same rows, and not adjusted for the number of metrics.",
    ]
    facts = prose.model_facts(baseline)
    if not baseline.provenance.get("estimator"):
        facts = {"Decision rule": str(baseline.table.rule)} if baseline.table.rule else {}
    notes: list[str] = [Verbatim(f"The baseline's {k.lower()}: {v}") for k, v in facts.items()]
    if left_out := [name for name in metrics if name not in asked]:
        notes.append(f"The baseline's predictions cannot give {listed(left_out)}.")
    notes += dict.fromkeys(reason for test in tests for reason in test.attrs["reasons"])
    return Section("Against the baseline", [Table(columns)], legend, notes)


def _verdict(rank: int, p: float) -> str:
    if p < 0.05:
        return "better" if rank == 1 else "worse"
    return "no test" if math.isnan(p) else "no clear difference"


def _at_the_rule(record: Record) -> Section:
    table, section = record.table, _explained("At the decision rule", record, AT_THE_RULE)
    counts = table.counts(table.pool).of_class(table.task.scored)
    share = ((counts.tp + counts.fp) / sum(counts.cells)).item()
    flagged = f"The rule predicts {share:.1%} of the rows as positive."
    return replace(section, notes=[flagged, *section.notes])


def _explained(heading: str, record: Record, meanings: Mapping[str, str]) -> Section:
    """Tabulate some metrics, and say what each means."""
    # Where no row is predicted positive, the PPV must not seem to be 0.
    found = record.metrics([*meanings]).values()
    metrics = [replace(m, fill=math.nan) if isinstance(m, CountMetric) else m for m in found]
    summary = summarise(record.table, [assess(record.table, metric) for metric in metrics])
    columns = [names("metric", meanings), tables.estimates("value (95% interval)", summary)]
    notes = [" ".join(meanings.values()), *prose.gaps(metrics, summary)]
    return Section(heading, [Table(columns)], notes=notes)


def _checked(table: Predictions, segments: Columns | None) -> list[tuple[Label, Any]]:
    """List the columns. Refuse one with too many values, before any interval is computed."""
    if isinstance(segments, pd.Series) and segments.name is not None:
        segments = segments.to_frame()
    if not isinstance(segments, Mapping | pd.DataFrame | None):
        raise TypeError(
            "segments must give each row's value by name, as in {'sex': X['sex']}, or be a "
            f"DataFrame, not {type(segments).__name__}."
        )
    columns = [] if segments is None else list(segments.items())
    for name, key in columns:
        try:
            count = len(by(table, key, {}))
        except ValueError as error:
            raise ValueError(f"segments[{name!r}]: {error}") from None
        if count > MOST_SUBGROUPS:
            raise ValueError(
                f"segments[{name!r}] has {count:,} distinct values, and a page lists at most "
                f"{MOST_SUBGROUPS}. Put them into bands first, as pandas.qcut(values, 4) does."
            )
    return columns


def _subgroups(table: Predictions, name: Label, key: Any, metrics: Mapping[str, Metric]) -> Section:
    frame = by(table, key, metrics, intervals=True)
    has_gaps = frame[[f"{metric}_low" for metric in metrics]].isna().any(axis=None)
    gaps = "A subgroup with too few rows, or with only one class, lacks some values or intervals."
    return Section(f"By {name}", tables.subgroups(frame, name).narrow(), [gaps] if has_gaps else [])


def _models_by(records: Mapping[Label, Record], name: Label, key: Any, metric: str) -> Section:
    frames = {n: by(r.table, key, r.metrics(metric), intervals=True) for n, r in records.items()}
    first = next(iter(frames.values()))
    scores = [tables.estimates(n, own.reindex(first.index), metric) for n, own in frames.items()]
    return Section(f"{metric} by {name}", tables.subgroups(first, name, scores).narrow())


def _fold_params(heading: str, table: Predictions) -> Section | None:
    if not any(table.folds.params):
        return None
    frame = pd.DataFrame(list(table.folds.params), table.folds.index, dtype=object)
    cut = f"These are the first {MOST_FOLDS_LISTED} folds. fold_params has them all."
    notes = [cut] if len(frame) > MOST_FOLDS_LISTED else []
    return Section(heading, [tables.plain(frame[:MOST_FOLDS_LISTED])], notes=notes)
