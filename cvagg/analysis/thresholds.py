"""Cut a result's scores: at every threshold, or at a given one and at given prices."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_FLOOR, Context
from numbers import Real
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..core.columns import read_numbers, show
from ..core.predictions import Predictions
from ..core.segments import CELLS, Counts
from ..core.steps import USUAL_CUT, Cut
from ..core.task import SCORE_METHODS, Task
from ..core.types import Label, PerRow, ScoringLike
from ..metrics.catalogue import cost_name
from ..metrics.metric import Metric
from ..metrics.rank_metrics import sort_sides
from ..metrics.scoring import Record

Threshold: TypeAlias = float | Mapping[Label, float] | pd.Series
Cost: TypeAlias = Mapping[str, float | PerRow]

OUTCOMES = "a true alarm", "a false alarm", "a miss", "a true negative"  # as in CELLS
MOST_LISTED = 8  # cut-offs, in the description of a rule


def cut_method(record: Record, purpose: str = "A threshold") -> str:
    """Return the scores that a threshold applies to, or say why there are none."""
    table = record.table
    if table.task.is_regression:
        raise ValueError(f"{purpose} is for classification, and this is regression.")
    method = table.require(SCORE_METHODS, purpose)
    if method == "decision_function" and "predict_proba" in record.provenance.get("methods", ()):
        raise ValueError(
            "This result kept only margins, but a threshold applies to the model's "
            "probabilities. Use the result of cvagg.evaluate(model, X, y), which keeps both."
        )
    if method == "decision_function" and np.isnan(table.outputs[method]).any():
        raise ValueError(
            "Some folds have no margin for a class, since their training rows lacked it or "
            "all others. Use a model with predict_proba, or stratified folds."
        )
    return method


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
    table = table.with_positive(pos_label) if table.task.is_binary else table.one_against_rest(code)
    return Record(table, {}, record.provenance)


def cut_metrics(record: Record, binary: Record, scoring: ScoringLike) -> dict[str, Metric]:
    """Find metrics for the binary form of a record. A name means what it means in the record."""
    own, cut = record.table.task.positive, binary.table.task.positive
    # A metric of the positive class follows the class that is being cut.
    asked = {
        name: replace(m, positive=cut) if own is not None and m.positive == own else m
        for name, m in record.asked.items()
        if m.is_count
    }
    return replace(binary, asked=asked).metrics(scoring)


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
    cuts, sides = np.unique(scores), sort_sides(scores, table.is_class(code), table.weight)
    tp, fp = (side.above(cuts)[::-1] for side in sides)
    cells = tp, fp, tp[-1] - tp, fp[-1] - fp
    columns = {"threshold": cuts[::-1], **dict(zip(CELLS, cells, strict=True))}
    counts = Counts.binary(cells, code)
    columns |= {name: metric.of_counts(counts).values for name, metric in metrics.items()}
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
    table, price, remark = (table, None, "") if cost is None else priced(table, cost)
    record = record.with_table(table.with_step(make_cut(table, method, cuts, remark)))
    if price is not None:
        return record.led_by(price)
    if not any("predict" in metric.methods for metric in record.metrics().values()):
        return record.led_by(*record.metrics(table.task.label_metrics).values())
    return record


def _read_cuts(threshold: Threshold, task: Task, method: str) -> tuple[float, ...]:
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
    divides = len(cuts) > 1 and task.has_classes
    for cut in cuts if method == "predict_proba" else ():
        if cut < 0 or (divides and cut == 0) or 1 < cut < np.inf:
            raise ValueError(
                "The scores are probabilities, so a threshold lies between 0 and 1, not at "
                f"{float(cut):g}."
            )
    return tuple(map(float, cuts))


def make_cut(table: Predictions, method: str, cuts: tuple[float, ...], remark: str = "") -> Cut:
    """Describe one cut-off for the positive class, or one for each label."""
    if np.isnan(cuts).any():
        raise ValueError("A threshold is tuned on rows both in and out of a class. These lack one.")
    task, one_class, positive = table.task, table.task.one_class, None
    score = "probability" if method == "predict_proba" else "score"
    each = [f"{_written(cut, 4)} for {task.label(k)!r}" for k, cut in enumerate(cuts[:MOST_LISTED])]
    if len(cuts) > MOST_LISTED:
        each.append(f"and {len(cuts) - MOST_LISTED:,} more")
    if task.is_multilabel:
        words = f"Predict each label whose {score} reaches its cut-off: {', '.join(each)}."
    elif len(cuts) > 1:
        against = "divided by" if method == "predict_proba" else "minus"
        words = (
            f"Predict the class with the highest {score} {against} its cut-off: {', '.join(each)}."
        )
    else:
        positive = chosen_class(task, None)
        if one_class is not None and not positive:
            raise ValueError(f"This result sets {one_class!r} against the rest. Cut it for True.")
        label = task.label(positive) if one_class is None else one_class
        words = f"Predict {label!r} when its {score} is {_written(cuts[0])} or more."
        if cuts[0] == np.inf:
            words = f"Never predict {label!r}."
        if task.is_multiclass:
            words += " Otherwise predict the best of the rest."
    return Cut(
        f"{words} {remark}".strip(), cuts, method=method, positive=positive, one_class=one_class
    )


def _written(cut: float, digits: int = 6) -> str:
    """Round down: 0.666667, copied from a report, would leave out the scores of 2/3."""
    return f"{float(Context(digits, ROUND_FLOOR).create_decimal(repr(float(cut)))):g}"


def priced(
    table: Predictions, cost: Cost, *, sole_goal: bool = False
) -> tuple[Predictions, Metric, str]:
    """Return a binary table with any prices for each row, their mean as a metric, and a sentence.

    Where the cost is the `sole_goal` of a search, both kinds of error must have a price.
    """
    if not table.task.is_binary:
        raise ValueError(
            f"A cost is for two classes, and this task is {table.task.name}. To price one class "
            "against the rest, use tune_threshold(cost=..., pos_label=...)."
        )
    given = {str(k).lower(): v for k, v in cost.items()} if isinstance(cost, Mapping) else {}
    if not given or not set(given) <= set(CELLS):
        raise ValueError(f"cost must price some of {show(CELLS)}, as in {{'fp': 1, 'fn': 10}}.")
    prices = tp, fp, fn, tn = [_read_price(table, given.get(c, 0), f"cost[{c!r}]") for c in CELLS]
    by_row = any(map(np.ndim, prices))
    is_positive = table.is_class(table.task.scored) if by_row else np.array([True, False])
    right, wrong = np.where(is_positive, tp, tn), np.where(is_positive, fn, fp)
    if not (wrong - right).any():
        raise ValueError("cost is the same whatever is predicted. Give an error a price.")
    sides = {"misses": (wrong - right)[is_positive], "false alarms": (wrong - right)[~is_positive]}
    harmless = {errors: extra for errors, extra in sides.items() if len(extra) and extra.max() <= 0}
    if any(extra.any() for extra in harmless.values()):
        raise ValueError("cost rewards wrong predictions. Give a gain as a negative price.")
    if sole_goal and harmless:
        raise ValueError(
            f"cost makes {next(iter(harmless))} free, so the cheapest cut-off would ignore the "
            "model. Price both 'fp' and 'fn', or add a limit such as top or min_recall."
        )
    table = replace(table, cost=np.column_stack([right, wrong]) if by_row else None)
    metric = Record(table, {}, {}).metric("cost_per_row" if by_row else cost_name(np.array(prices)))
    words = []
    for outcome, price, side in zip(OUTCOMES, prices, [is_positive, ~is_positive] * 2, strict=True):
        if isinstance(price, np.ndarray) and price[side].any():
            words.append(f"{outcome} costs {float(f'{price[side].mean():.3g}'):,.12g} on average")
        elif isinstance(price, float) and price:
            words.append(f"{outcome} costs {price:,.12g}")
    return table, replace(metric, name="cost_per_row"), f"{', and '.join(words).capitalize()}."


def _read_price(table: Predictions, price: float | PerRow, name: str) -> float | np.ndarray:
    if isinstance(price, Real) and np.isfinite(float(price)):
        return float(price)
    if np.ndim(price) != 1:
        raise ValueError(f"{name} must be a finite number, or one for each row of the input.")
    return read_numbers(price, name).astype(np.float64)[table.align(price, name)]
