"""Cut a result's scores: at a given threshold, or at every one."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..core.columns import show
from ..core.counts import CELLS, Counts
from ..core.predictions import Predictions
from ..core.rule import USUAL_CUT, Rule, decide
from ..core.task import SCORE_METHODS, Task
from ..core.types import Label, ScoringLike
from ..metrics.count_metrics import CountMetric
from ..metrics.metric import Metric
from ..metrics.scoring import Record, name_scoring
from .best_cut import Ranking
from .costs import Cost, priced
from .holding_out import parts_of

Threshold: TypeAlias = float | Mapping[Label, float] | pd.Series


def cut_method(record: Record) -> str:
    """Return the scores that a threshold applies to, or say why there are none."""
    table = record.table
    if table.task.is_regression:
        raise ValueError("Thresholds are for classification, and this is regression.")
    method = table.require(SCORE_METHODS, "A threshold")
    if method == "predict_proba":
        return method
    if "predict_proba" in record.provenance.get("methods", ()):
        raise ValueError(
            "This result kept only margins, but a threshold applies to the model's "
            "probabilities. Use the result of cvagg.evaluate(model, X, y), which keeps both."
        )
    if np.isnan(scores_of(table, method)).any():
        raise ValueError(
            "Some folds have no margin for a class, since their training rows lacked it or "
            "all others. Use a model with predict_proba, or stratified folds."
        )
    return method


def scores_of(table: Predictions, method: str) -> np.ndarray:
    """Return all classes' probabilities or margins."""
    return table.outputs[method]


def chosen_class(task: Task, pos_label: Label | None) -> int:
    """Return the position of the class that is named, or else of the positive class."""
    if not len(task.labels):
        raise ValueError("This is for classification, and the result has no classes.")
    if (code := task.with_positive(pos_label).positive) is None:
        raise ValueError(f"Name a class: pass pos_label, one of {show(task.labels)}.")
    return code


def binary_record(record: Record, pos_label: Label | None) -> Record:
    """Return a binary record whose positive class is the one named."""
    table = record.table
    code = chosen_class(table.task, pos_label)
    if table.task.is_binary:
        return Record(table.with_positive(pos_label), {}, record.provenance)
    return Record(replace(table.one_against_rest(code), in_sample=None), {}, record.provenance)


def cut_metrics(record: Record, binary: Record, scoring: ScoringLike) -> dict[str, Metric]:
    """Find metrics for the binary form of a record. A name means what it means in the record."""
    metrics: dict[str, Metric] = {}
    for name, item in name_scoring(scoring).items():
        asked = record.asked.get(item) if isinstance(item, str) else None
        if not isinstance(asked, CountMetric):
            metrics |= binary.metrics({name: item})
            continue
        # A metric of the positive class follows the class that is being cut.
        follows = asked.positive is not None and asked.positive == record.table.task.positive
        positive = binary.table.task.positive if follows else asked.positive
        metrics[name] = replace(asked, name=name, positive=positive)
    return metrics


def count_metric(metric: Metric) -> CountMetric:
    """Refuse a metric that is not a formula of the counts."""
    if not isinstance(metric, CountMetric):
        raise ValueError(
            f"{metric.name!r} is not a count metric, so it cannot be read off at each threshold. "
            "Use one such as 'f1', 'f1_macro', 'mcc' or 'balanced_accuracy'."
        )
    return metric


def threshold_table(
    record: Record, scoring: ScoringLike | None = None, pos_label: Label | None = None
) -> pd.DataFrame:
    """List the counts and the metrics at each distinct score, from the highest."""
    # Listing margins misleads nobody, even if the model has probabilities too.
    binary = binary_record(replace(record, provenance={}), pos_label)
    metrics = binary.metrics(["precision", "recall", "f1"])
    metrics |= {} if scoring is None else cut_metrics(record, binary, scoring)
    table, code = binary.table, binary.table.task.scored
    scores = table.class_scores(cut_method(binary), code)
    ranking = Ranking(scores, table.is_class(code), table.weight)
    tp, fp = (np.bincount(ranking.level, amount)[1:].cumsum() for amount in ranking.amounts)
    cells = tp, fp, tp[-1] - tp, fp[-1] - fp
    counts = Counts.binary(cells, code)
    columns = {"threshold": ranking.cuts[1:].astype(scores.dtype)}
    for name, cell in zip(CELLS, cells, strict=True):
        columns[name] = cell.astype(np.int64) if table.weight is None else cell
    for name, metric in metrics.items():
        columns[name] = count_metric(metric).of_counts(counts).values
    return pd.DataFrame(columns, copy=False)


def at_threshold(
    record: Record, threshold: Threshold, cost: Cost | None, pos_label: Label | None
) -> Record:
    """Return the record with labels that follow from its scores by this threshold."""
    record = record.with_positive(pos_label)
    table, method = record.table, cut_method(record)
    if table.task.is_multilabel and pos_label is not None and isinstance(threshold, Real):
        threshold = dict.fromkeys(table.task.labels, USUAL_CUT[method]) | {pos_label: threshold}
    cuts = _read_cuts(threshold, table.task, method)
    rule = make_rule(table.task, method, cuts, table.rule and table.rule.one_class)
    record = record.with_table(table := relabel(replace(table, rule=rule)))
    if cost is not None:
        table, metric, prices = priced(table, cost)
        table = replace(table, rule=replace(rule, description=f"{rule} {prices}"))
        return replace(record, table=table).led_by(metric)
    if not any("predict" in metric.methods for metric in record.metrics().values()):
        return record.led_by(*record.metrics(table.task.label_metrics).values())
    return record


def _read_cuts(threshold: Threshold, task: Task, method: str) -> np.ndarray:
    if isinstance(threshold, Mapping | pd.Series):
        given = {task.code(label, "threshold's label"): cut for label, cut in threshold.items()}
        if task.is_binary or len(given) < len(task.labels):
            raise ValueError(
                "threshold must be one number or, for a multiclass or multilabel task, have one "
                f"for each of {show(task.labels)}."
            )
        cuts = [given[code] for code in sorted(given)]
    else:
        cuts = [threshold] * (len(task.labels) if task.is_multilabel else 1)
    if not all(isinstance(cut, Real) and not np.isnan(float(cut)) for cut in cuts):
        raise ValueError(f"threshold must be a number, or a dict by label, not {threshold!r}.")
    values = np.array(cuts, dtype=np.float64)
    divides = len(values) > 1 and task.has_classes
    outside = (values < 0) | (divides & (values == 0)) | ((values > 1) & (values < np.inf))
    if method == "predict_proba" and outside.any():
        raise ValueError(
            f"The scores are probabilities, so a threshold lies between 0 and 1, not at "
            f"{values[outside][0]:g}."
        )
    return values


def make_rule(task: Task, method: str, cuts: np.ndarray, one_class: Label | None = None) -> Rule:
    """Describe one cut-off for the positive class, or one for each label."""
    score, positive = "probability" if method == "predict_proba" else "score", None
    each = [f"{_written(cut, 4)} for {task.label(code)!r}" for code, cut in enumerate(cuts[:8])]
    listed = ", ".join(each) + (f", and {len(cuts) - 8:,} more" if len(cuts) > 8 else "")
    if task.is_multilabel:
        words = f"Predict each label whose {score} reaches its cut-off: {listed}."
    elif len(cuts) > 1:
        against = "divided by" if method == "predict_proba" else "minus"
        words = f"Predict the class with the highest {score} {against} its cut-off: {listed}."
    else:
        positive = chosen_class(task, None)
        if one_class is not None and not positive:
            raise ValueError(f"This result sets {one_class!r} against the rest. Cut it for True.")
        label = task.label(positive) if one_class is None else one_class
        words = f"Predict {label!r} when its {score} is {_written(cuts[0])} or more."
        words = f"Never predict {label!r}." if cuts[0] == np.inf else words
        words += " Otherwise predict the best of the rest." * (task.is_multiclass)
    return Rule(words, method, tuple(cuts.tolist()), positive=positive, one_class=one_class)


def _written(cut: float, digits: int = 6) -> str:
    """Round down: 0.666667, copied from a report, would leave out the scores of 2/3."""
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(repr(float(cut)))):g}"


def relabel(table: Predictions) -> Predictions:
    """Make the labels follow from the scores by the table's rule."""
    rule, in_sample = table.rule, table.in_sample
    assert rule
    cuts = np.array(rule.thresholds)
    if rule.held_out:
        cuts = np.array(rule.fold_thresholds)[parts_of(table, rule.by_unit)]
    multilabel = table.task.is_multilabel
    y_pred = decide(scores_of(table, rule.method), cuts, rule.method, rule.positive, multilabel)
    if in_sample is not None and in_sample.available([rule.method]) and not rule.held_out:
        in_sample = replace(relabel(replace(in_sample, rule=rule)), rule=None)
    elif in_sample is not None:  # its scores show how stable the models are, if not the cut-off
        in_sample = replace(
            in_sample, outputs={k: v for k, v in in_sample.outputs.items() if k != "predict"}
        )
    return replace(table, in_sample=in_sample).with_values("predict", y_pred)
