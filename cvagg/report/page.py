"""What a page holds, in the order in which a reviewer asks for it."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ..analysis.comparisons import ComparisonRecord, against_baseline
from ..analysis.curves import scored_classes
from ..analysis.heterogeneity import heterogeneity, without_score
from ..analysis.subgroups import by, describe_segments
from ..analysis.tables import class_report, has_counts
from ..core.predictions import Predictions
from ..core.provenance import PREFIT
from ..core.steps import Cut, in_words
from ..core.task import SCORE_METHODS
from ..core.types import Label, PerRow
from ..inference.intervals import summarise
from ..metrics.metric import Metric
from ..metrics.scoring import Assessment, Record, assess
from . import printout, tables
from .cells import count_of, estimate, listed, p_value, span
from .document import MOST_SIDE_BY_SIDE, Cover, Document, Section, Table, Verbatim, names, numbers
from .plots import ComparisonPlots, ResultPlots
from .plots.canvas import picture
from .plots.shared import has_horizons
from .printout import MOST_CLASSES_SHOWN

Columns: TypeAlias = Mapping[Label, PerRow] | pd.DataFrame | pd.Series

MOST_HEADLINES = 4  # at the top of the page
MOST_LISTED = 100  # folds, or subgroups of one column
MOST_STEPS_LISTED = 31  # horizons; more are only drawn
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
    record: Record, summary: pd.DataFrame, segments: Columns | None, baseline: Record | None = None
) -> Document:
    """Gather a result's page around its summary."""
    table, leading = record.table, _leading_metrics(record)
    is_cut = table.task.positive is not None and has_counts(table) and len(table) > 0
    has_risks = table.task.is_binary and _has_risks([table])
    of_subgroups = leading
    if is_cut and len(leading) < len(record.shown):  # what questions of fairness turn on
        fairness = ["sensitivity", "specificity", *(["observed_expected"] if has_risks else [])]
        others = [name for name in leading if name not in ("recall", *fairness)]
        of_subgroups = record.metrics(others[:3] + fairness)
    subgroups = [_subgroups(table, *column, of_subgroups) for column in _checked(table, segments)]
    # A point forecast has none of the metrics that lead a page of quantiles.
    shares_some = baseline and any(baseline.table.available(m.methods) for m in leading.values())
    offered = leading if shares_some else record.metrics()
    both = against_baseline(record, baseline, offered) if baseline else None
    printed = printout.of_result(record, summary)
    scores, *_, remarks = (own for own in printed.sections if own.heading != "Steps")
    sections = [
        _checks(remarks),
        _baseline(both, baseline, offered) if both and baseline else None,
        _plots(_result_plots(record, both)),
        replace(scores, heading="Scores", notes=remarks.notes),
        _at_the_rule(record) if is_cut else None,
        _explained("Calibration", record, CALIBRATION) if has_risks else None,
        _between_groups(record, leading),
        *subgroups,
        *printout.matrix(table),
        Section("By class", [tables.classes(class_report(table))]) if has_counts(table) else None,
        _fold_params("What each fold's model chose", table),
    ]
    top, model = [*leading][:MOST_HEADLINES], _model_facts(record)
    cover = Cover(
        partial=bool(table.folds.failed),
        headlines=dict(zip(top, tables.estimates("", summary.loc[top]).cells, strict=True)),
        facts={"Model": model["Model"], **_design_facts(record), **model},
        provenance={"": record.provenance},
    )
    kind = "Test" if record.provenance.get("splitter") == PREFIT else "Cross-validation"
    return Document(f"{kind} report", [*filter(None, sections)], printed.title, cover)


def comparison_page(record: ComparisonRecord, segments: Columns | None) -> Document:
    """Gather a comparison's page."""
    metric, *others = record.metric_names
    ranking = record.ranking()
    leader, pairs = record.records[ranking.index[0]], record.pairs(None, ranking)
    printed = printout.of_comparison(record, ranking, pairs)
    ranking = ranking.sort_index() if record.training_rows else ranking
    records = {name: record.records[name] for name in ranking.index}
    if segments is not None:
        record.require_pairs("segments")
    columns = _checked(record.tables[ranking.index[0]], segments) if record.is_paired else []
    subgroups = [_models_by(record, ranking.index, *column) for column in columns]
    scores = [tables.estimates(metric, ranking)]
    scores += [tables.estimates(name, record.ranking(name).loc[ranking.index]) for name in others]
    legend = printout.legend(leader.table, leader.assess(record.metric_names)) * record.is_paired
    design = _design_facts(leader) if record.is_paired else {}
    each = [_model_facts(own) | (design or _design_facts(own)) for own in records.values()]
    facts = pd.DataFrame(each, ranking.index)
    shared = facts.columns[facts.nunique(dropna=False) == 1]
    distinct = facts.drop(columns=shared).rename(columns={"Model": "estimator"})
    distinct = distinct.rename(columns=str.lower)
    models = tables.plain(distinct if record.is_paired else distinct.T, names)
    plot = ComparisonPlots(record)
    curves, risks = _has_curves(record.tables.values()), _has_risks(record.tables.values())
    plots: dict[Any, bool] = {plot.learning_curve if record.training_rows else plot.intervals: True}
    plots |= {plot.roc: curves, plot.precision_recall: curves, plot.calibration: risks}
    plots[plot.decision_curve] = risks and record.is_paired
    is_recorded = any(own.is_recorded for own in record.metrics().values())
    plots[plot.by_horizon] = record.is_paired and has_horizons(leader.table) and not is_recorded
    holm = "Model a ranks higher. Holm's method adjusts for the number of pairs."
    sections = [
        Section("Verdict", notes=printed.sections[-1].notes),
        None if distinct.empty else Section("The models", [models]),
        Section("All metrics", Table([names("", records), *scores]).narrow(), legend),
        _checks(printed.sections[-1]),
        _plots(plots),
        Section(f"Ranking on {metric}", printed.sections[0].tables),
        Section("Pairwise differences", [tables.pairs(pairs)], [holm]),
        *subgroups,
        *(_fold_params(f"What each fold of {n} chose", own.table) for n, own in records.items()),
    ]
    size = "size " if record.training_rows else ""
    top = [f"{size}{name}: {metric}" for name in ranking.index[:MOST_HEADLINES]]
    cover = Cover(
        partial="n_failed" in ranking,
        headlines=dict(zip(top, scores[0].cells, strict=False)),
        facts=design | facts[shared].iloc[0].to_dict(),
        provenance={name: own.provenance for name, own in records.items()},
    )
    heading = "Learning curve" if record.training_rows else "Model comparison"
    return Document(heading, [*filter(None, sections)], printed.title, cover)


def _leading_metrics(record: Record) -> dict[str, Metric]:
    """Return the result's metrics or, of a long list, the first and a few that differ from it."""
    metrics = {scores.metric.name: scores.metric for scores in record.shown}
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


def _plots(plots: Mapping[Callable[..., Any], object]) -> Section | None:
    """Draw those plots that have something to say."""
    try:
        figures = [picture(plot) for plot, applies in plots.items() if applies]
    except ImportError as error:
        return Section("Plots", notes=[str(error)])
    return Section("Plots", figures=figures) if figures else None


def _result_plots(
    record: Record, with_baseline: ComparisonRecord | None
) -> dict[Callable[..., Any], object]:
    # Where the cut-off spoils the first metric it spoils the others of labels, so those come last.
    others = sorted(record.shown[1:], key=lambda scores: "predict" in scores.metric.methods)
    if varying := next(filter(_varies, record.shown[:1] + others), None):
        record = replace(record, asked={varying.metric.name: varying.metric})
    plot, table, folds = ResultPlots(record), record.table, record.table.folds
    curves = _has_curves([table])
    has_values = table.task.is_regression and table.y_pred is not None and len(table) > 0
    has_quantiles = table.task.quantiles and len(table) > 0
    # The score of a fold with fewer than five rows is little more than right or wrong.
    large_folds = table.pool.sizes(table.copies)[0] >= 5 * len(folds)
    dated = folds.temporal or folds.shuffled_dates  # shuffled folds all look alike
    models = ComparisonPlots(with_baseline) if with_baseline else plot
    return {
        models.by_horizon: has_horizons(table) and not record.shown[0].metric.is_recorded,
        plot.over_time: varying and folds.temporal,
        plot.forecast: has_quantiles,
        plot.coverage: has_quantiles,
        plot.predicted_vs_true: has_values,
        plot.residuals: has_values,
        plot.confusion_matrix: has_counts(table) and len(table.task.labels) > MOST_CLASSES_SHOWN,
        plot.roc: curves,
        plot.precision_recall: curves,
        plot.calibration: curves and table.proba is not None,
        plot.decision_curve: _has_risks([table]),
        plot.thresholds: curves and table.task.positive is not None,
        plot.fold_scores: varying and large_folds and not folds.temporal,
        plot.splits: dated and len(folds) > 1 and not table.rows.counted,
    }


def _has_curves(models: Collection[Predictions]) -> bool:
    """Say whether some tables have scores, and each of those a class to rank against the rest."""
    scored = [table for table in models if table.available(SCORE_METHODS)]
    return bool(scored) and all(scored_classes(table, 1) for table in scored)


def _has_risks(models: Collection[Predictions]) -> bool:
    """Say whether there are probabilities of a positive class."""
    risks = any(table.proba is not None and table.task.positive is not None for table in models)
    return risks and _has_curves(models)


def _varies(scores: Assessment) -> bool:
    """Say whether the fold scores tell something, unlike an F1 of 0 in every fold."""
    defined = scores.folds[~scores.undefined & ~np.isnan(scores.folds)]
    return 2 * len(defined) > len(scores.folds) and bool(np.ptp(defined))


def _baseline(both: ComparisonRecord, baseline: Record, metrics: Mapping[str, Metric]) -> Section:
    """Tabulate the comparison of two results, a metric to a row."""
    sides, asked = [*both.records], both.metric_names
    rankings = {name: both.ranking(name).loc[sides] for name in asked}
    tests = [both.pairs(name, ranking) for name, ranking in rankings.items()]
    scores, pairs = pd.concat(rankings).swaplevel(), pd.concat(tests)
    differences, p = pairs[["difference", "ci_low", "ci_high"]].to_numpy(), pairs["p_value"]
    direction = np.where(scores.loc[sides[0]]["rank"] == 1, "better", "worse")
    verdicts = np.select([p < 0.05, p.isna()], [direction, "no test"], "no clear difference")
    columns = [
        names("metric", asked),
        *(tables.estimates(side, scores.loc[side]) for side in sides),
        numbers("difference", (estimate(*row) for row in differences), str),
        numbers("p", p, p_value),
        numbers("verdict", verdicts, str),
    ]
    legend = [
        "The difference is this model's headline minus the baseline's, with its 95% interval.",
        "The test is paired, on the same rows, and not adjusted for the number of metrics.",
    ]
    facts = _model_facts(baseline)
    if not baseline.provenance.get("estimator"):
        facts = {"Decision rule": str(baseline.table.rule)} if baseline.table.rule else {}
    notes: list[str] = [Verbatim(f"The baseline's {k.lower()}: {v}") for k, v in facts.items()]
    if left_out := [name for name in metrics if name not in asked]:
        notes.append(f"The baseline's predictions cannot give {listed(left_out)}.")
    for name, test in zip(asked, tests, strict=True):
        notes += [f"No test for {name}. {reason}" for reason in test.attrs["reasons"]]
    return Section("Against the baseline", [Table(columns)], legend, notes)


def _at_the_rule(record: Record) -> Section:
    counts = record.table.counts(record.table.pool).of_class(record.table.task.scored)
    share = ((counts.tp + counts.fp) / sum(counts.cells)).item()
    flagged = f"The rule predicts {share:.1%} of the rows as positive."
    return _explained("At the decision rule", record, AT_THE_RULE, flagged)


def _explained(heading: str, record: Record, meanings: Mapping[str, str], *notes: str) -> Section:
    """Tabulate some metrics, and say what each means."""
    # Where no row is predicted positive, the PPV must not seem to be 0.
    metrics = [metric.without_fill() for metric in record.metrics([*meanings]).values()]
    summary = summarise(record.table, [assess(record.table, metric) for metric in metrics])
    columns = [names("metric", meanings), tables.estimates("value (95% interval)", summary)]
    notes += (" ".join(meanings.values()), *printout.gaps(metrics, summary))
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
    if has_horizons(table, MOST_STEPS_LISTED) and "horizon" not in dict(columns):
        columns.insert(0, ("horizon", "horizon"))
    for name, key in columns:
        try:
            count = len(by(table, key, {}))
        except ValueError as error:
            raise ValueError(f"segments[{name!r}]: {error}") from None
        if count > MOST_LISTED:
            raise ValueError(
                f"segments[{name!r}] has {count:,} distinct values, and a page lists at most "
                f"{MOST_LISTED}. Put them into bands first, as pandas.qcut(values, 4) does."
            )
    return columns


def _subgroups(table: Predictions, name: Label, key: Any, metrics: Mapping[str, Metric]) -> Section:
    frame = by(table, key, metrics, intervals=True)
    has_gaps = frame[[f"{metric}_low" for metric in metrics]].isna().any(axis=None)
    gaps = "A subgroup with too few rows, or with only one class, lacks some values or intervals."
    return Section(f"By {name}", tables.subgroups(frame, name).narrow(), [gaps] if has_gaps else [])


def _between_groups(record: Record, metrics: Mapping[str, Metric]) -> Section | None:
    """Where each fold is one group, tabulate how the metrics differ, and draw the first."""
    if not np.isclose(record.table.groups_per_fold, 1):
        return None
    found = {}
    for name, metric in metrics.items():
        with suppress(ValueError):  # too few groups have a score
            found[name] = heterogeneity(record.table, metric, "group")[0]
    if not found:
        return None
    frame, (first, *_) = pd.DataFrame(found.values()).rename(columns={"mean": "headline"}), found
    columns = [
        names("metric", found),
        tables.estimates("mean (95% interval)", frame),
        numbers("a new group", map(span, frame["pi_low"], frame["pi_high"]), str),
        numbers("I²", frame["i_squared"], "{:.0%}".format),
    ]
    legend = [
        "Each group was left out in turn, and these are random-effects summaries of their scores.",
        "A new group's true score lies in its range 95% of the time.",
        "I² is the share of the variance between groups that is not chance.",
    ]
    left_out = {name: own.attrs["left_out"] for name, own in found.items()}
    notes = [Verbatim(without_score(groups, name)) for name, groups in left_out.items() if groups]
    plot = ResultPlots(replace(record, asked={first: metrics[first]}))
    figures = (_plots({plot.forest: True}) or Section()).figures
    return Section("From group to group", [Table(columns)], legend, notes, figures=figures)


def _models_by(record: ComparisonRecord, models: pd.Index, name: Label, key: Any) -> Section:
    metric, found = record.metric_names[0], record.metrics()
    frames = {n: by(record.tables[n], key, {metric: found[n]}, intervals=True) for n in models}
    first = frames[models[0]]
    scores = [tables.estimates(n, own.reindex(first.index), metric) for n, own in frames.items()]
    return Section(f"{metric} by {name}", tables.subgroups(first, name, scores).narrow())


def _fold_params(heading: str, table: Predictions) -> Section | None:
    if not any(table.folds.params):
        return None
    frame = pd.DataFrame(list(table.folds.params), table.folds.index, dtype=object)
    cut = f"These are the first {MOST_LISTED} folds. fold_params has them all."
    notes = [cut] if len(frame) > MOST_LISTED else []
    return Section(heading, [tables.plain(frame[:MOST_LISTED], numbers)], notes=notes)


def _model_facts(record: Record) -> dict[str, str]:
    """Name the model, its steps, its decision rule and its tags."""
    steps = in_words([step for step in record.table.steps if not isinstance(step, Cut)])
    steps = [*record.provenance.get("shipped_steps", ()), *steps]
    name, tags = record.provenance.get("estimator"), record.provenance.get("tags") or {}
    unknown = "Not recorded. The result was made from predictions."
    facts = {
        "Model": _with_parts(name, record.provenance.get("params") or {}) if name else unknown,
        **{f"Step {number}": words for number, words in enumerate(steps, 1)},
        "Decision rule": _rule(record.table) if len(record.table.task.labels) else "",
        "Tags": "; ".join(f"{tag}: {value}" for tag, value in tags.items()),
    }
    return {subject: fact for subject, fact in facts.items() if fact}


def _with_parts(name: object, params: Mapping[str, Any], path: str = "") -> str:
    """Name the estimator at this path among the parameters, and those inside it."""
    parent_of = {key: key.rpartition("__")[0] for key in params}
    inside = [key for key in params if parent_of[key] == path and key in parent_of.values()]
    parts = ", ".join(_with_parts(params[key], params, key) for key in inside)
    return f"{name}({parts})" if parts else str(name)


def _rule(table: Predictions) -> str:
    task = table.task
    if table.rule is not None:
        return table.rule.description
    if table.y_pred is None:
        return "None. There are scores, but no predicted labels."
    if not task.has_classes or table.decisive_method != "predict_proba":
        return "The model's own predicted labels. No threshold was set in cvagg."
    if task.is_multiclass:
        return "Predict the most probable class, the default."
    return f"Predict {task.label(task.scored)!r} when its probability is above 0.5, the default."


def _design_facts(record: Record) -> dict[str, str]:
    """Describe the tested rows, and how they were split."""
    table, splitter = record.table, record.provenance.get("splitter")
    folds = printout.count_folds(table) + (f", from {splitter}" if splitter else "")
    folds = "The model was tested as it was, with no new fit" if splitter == PREFIT else folds
    validation = f"{folds}. The intervals treat each {table.unit} as one observation."
    return {"Tested on": f"{_rows(table)}.", "Validation": validation}


def _rows(table: Predictions) -> str:
    if table.rows.counted or not len(table):
        return count_of(table.pool.sizes(table.copies)[0], "row")
    whole = {name: values[0] for name, values in describe_segments(table, table.pool).items()}
    task, n_rows = table.task, whole.pop("n_rows")
    text = count_of(n_rows, "row")
    if table.group is not None:
        text += f" in {count_of(whole.pop('n_groups'), 'group')}"
    if "start" in whole:
        text += f", from {_moment(whole['start'])} to {_moment(whole['end'])}"
    if task.is_regression and table.y_true.ndim == 1:
        values = table.y_true.min(), np.median(table.y_true), table.y_true.max()
        low, median, high = (f"{v:,.0f}" if abs(v) >= 1000 else f"{v:.4g}" for v in values)
        text += f". The true values run from {low} to {high}, with a median of {median}"
    elif 0 < len(task.labels) <= MOST_CLASSES_SHOWN:
        sizes = [size for name, size in whole.items() if name.startswith("n_")]
        kind = "of class" if task.has_classes else "with label"
        each = [f"{n:,} ({n / n_rows:.1%}) {kind} {task.label(k)!r}" for k, n in enumerate(sizes)]
        text += f": {listed(each)}"
    return text


def _moment(time: object) -> str:
    is_day = isinstance(time, pd.Timestamp) and time == time.normalize()
    return str(time)[:10] if is_day else str(time)
