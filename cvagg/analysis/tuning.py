"""Choose a decision rule on a record's scores, and test it on rows that did not choose it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..core.counts import Counts
from ..core.predictions import Predictions
from ..core.rule import USUAL_CUT, Rule
from ..core.task import Task
from ..core.types import Label, MetricLike
from ..metrics import count_metrics
from ..metrics.count_metrics import CountMetric
from ..metrics.metric import Metric
from ..metrics.scoring import Record
from . import thresholds
from .best_cut import Goal, Ranking
from .class_cuts import best_class_cuts
from .costs import Cost, priced
from .holding_out import HoldOut


class Tuning(NamedTuple):
    """A rule and its goal, with the predictions before it, under it, and with it held out."""

    rule: Rule
    goal: Goal
    fold_cuts: np.ndarray  # (folds, cut-offs)
    before: Predictions  # of the rows that `held_out` has, if there is one
    tuned: Predictions
    held_out: Record | None


def tune(
    source: Record,
    metric: MetricLike | None,
    cost: Cost | None,
    limits: Mapping[str, float | None],
    pos_label: Label | None,
) -> Tuning:
    """Tune a record, as `CVResult.tune_threshold` describes. `limits` are its other arguments."""
    given = {name: limit for name, limit in limits.items() if limit is not None}
    _check_arguments(metric, cost, given)
    record, task = source, source.table.task
    one_class = source.table.rule and source.table.rule.one_class
    if pos_label is not None or cost is not None or not _for_each_class(source, metric, given):
        record = thresholds.binary_record(source, pos_label)
        if not task.is_binary:
            one_class = task.label(thresholds.chosen_class(task, pos_label))
    method = thresholds.cut_method(record)
    table, goal, prices = _goal(source, record, metric, cost, given)
    hold_out = HoldOut(table)
    search = _class_cuts if table.task.is_multiclass else _label_cuts
    cuts, fold_cuts = search(hold_out, method, goal)
    rule = thresholds.make_rule(table.task, method, cuts, one_class)
    rule = replace(rule, description=f"{rule} {_reason(goal)} {prices}".strip())
    tuned = thresholds.relabel(replace(table, rule=rule, in_sample=None))
    _refuse_unmet(tuned, goal)
    if table.y_pred is None:
        usual = replace(rule, thresholds=(USUAL_CUT[method],) * len(cuts))
        table = thresholds.relabel(replace(table, rule=usual))
    if (tested := hold_out.tested(table, fold_cuts)) is None:
        return Tuning(rule, goal, fold_cuts, table, tuned, None)
    by_fold = replace(
        rule,
        description=f"{rule} In this result, each fold's cut-off was chosen without its rows.",
        held_out=True,
        fold_thresholds=tuple(map(tuple, fold_cuts.tolist())),
        by_unit=hold_out.by_unit,
    )
    held_out = source.with_table(thresholds.relabel(replace(tested, rule=by_fold)))
    floors = [_own_metric(held_out, name) for name in goal.floors]
    return Tuning(rule, goal, fold_cuts, tested, tuned, held_out.led_by(goal.metric, *floors))


def reached(table: Predictions, goal: Goal) -> dict[str, float]:
    """Return the pooled value of each floor's metric, and for `top` the share that is flagged."""
    record = Record(table, {}, {})
    values = {name: _own_metric(record, name).pooled_score(table) for name in goal.floors}
    if goal.top is not None:
        tp, fp, fn, tn = (
            cell[0, _cut_codes(table.task)] for cell in table.counts(table.pool).cells
        )
        values["top"] = float(np.mean((tp + fp) / (tp + fp + fn + tn)))
    return values


def _check_arguments(
    metric: MetricLike | None, cost: Cost | None, limits: Mapping[str, float]
) -> None:
    for name, limit in limits.items():
        if not isinstance(limit, Real) or not 0 <= limit <= 1:
            raise ValueError(f"{name} must be a share from 0 to 1, not {limit!r}.")
    if cost is not None and metric is not None:
        raise ValueError("Pass a metric or a cost, not both.")
    if isinstance(metric, list | tuple | set | Mapping) and len(metric) > 1:
        raise ValueError("A threshold is tuned for one metric. Pass one.")


def _for_each_class(record: Record, metric: MetricLike | None, limits: Mapping[str, float]) -> bool:
    """Whether the goal is about all classes of a multiclass or multilabel task."""
    task = record.table.task
    if task.name not in ("multiclass", "multilabel") or (limits and task.has_classes):
        return False
    if metric is None or task.positive is None:
        return task.positive is None
    return all(found.positive is None for found in record.metrics(metric).values())


def _goal(
    source: Record,
    record: Record,
    metric: MetricLike | None,
    cost: Cost | None,
    limits: Mapping[str, float],
) -> tuple[Predictions, Goal, str]:
    """Return the record's table with any prices, what to look for in it, and words for those."""
    table, prices = record.table, ""
    floors = {name.removeprefix("min_"): limits[name] for name in limits if name != "top"}
    if cost is not None:
        table, found, prices = priced(table, cost, sole_goal=not limits)
    elif metric is not None:
        found = thresholds.count_metric(*thresholds.cut_metrics(source, record, metric).values())
        _check_direction(found)
    else:
        found = _own_metric(source.with_table(table), _left_free(floors, limits))
    fills_top = list(limits) == ["top"] and metric is None and cost is None
    return table, Goal(found, floors, limits.get("top"), fills_top), prices


def _left_free(floors: Mapping[str, float], limits: Mapping[str, float]) -> str:
    """Name the metric to make the most of, where none was asked for."""
    if list(floors) == ["recall"] or list(limits) == ["top"]:
        return "precision"
    return "recall" if floors and "recall" not in floors else "f1"


def _own_metric(record: Record, stem: str) -> Metric:
    """Find a metric of the classes that are cut, under the name that the user has for it."""
    task = record.table.task
    found = replace(record, asked={}).metric(stem if task.is_binary else f"{stem}_macro")
    same = (m for m in record.asked.values() if m.measure(task) == found.measure(task))
    return next(same, found)


def _cut_codes(task: Task) -> np.ndarray:
    return np.array([task.scored] if task.has_classes else range(len(task.labels)))


def _check_direction(metric: CountMetric) -> None:
    """Refuse a metric that one more false alarm, or miss, improves: the search rules that out."""
    tp, fp = np.array([3, 3, 2]), np.array([1, 2, 1])
    merit = metric.merit(metric.of_counts(Counts.binary([tp, fp, 4 - tp, 4 - fp])).values)
    if (merit[1:] > merit[0]).any():
        raise ValueError(f"{metric.name!r} rewards wrong predictions. Check its sign.")


def _label_cuts(hold_out: HoldOut, method: str, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
    """Return the best cut-offs of a binary or multilabel table, and those of each fold."""
    table, metric = hold_out.table, goal.metric
    if table.task.is_binary:
        columns, goal = [[table.task.scored]], replace(goal, flagged=table.task.scored)
    else:
        assert isinstance(metric, CountMetric)
        # A micro average adds up all labels' counts, so they share one cut-off.
        labels = list(range(len(table.task.labels)))
        columns = [labels] if metric.average == "micro" else [[code] for code in labels]
        goal = replace(goal, metric=replace(metric, average="binary", positive=1))
    found = np.full((len(table.folds) + 1, sum(map(len, columns))), np.nan)
    for position, codes in enumerate(columns):
        ranking = _rank(table, method, codes, isinstance(metric, CountMetric))
        own = slice(position, position + len(codes))
        found[-1, own] = ranking.best(goal)
        for some in hold_out.evidence():
            stacked = some._replace(stage=np.tile(some.stage, len(codes)))
            found[some.parts, own] = ranking.best(goal, stacked)[:, None]
    # A label with no rows to learn from keeps the usual cut-off, if other labels have some.
    found[np.isnan(found) & ~np.isnan(found).all(axis=1, keepdims=True)] = USUAL_CUT[method]
    return _learnt(found[-1]), found[:-1]


def _rank(table: Predictions, method: str, codes: list[int], by_counts: bool) -> Ranking:
    scores = np.concatenate([table.class_scores(method, code) for code in codes])
    is_positive = np.concatenate([table.is_class(code) for code in codes])
    weight = None if table.weight is None else np.tile(table.weight, len(codes))
    saving = None
    if not by_counts and table.cost is not None:
        saving = np.where(is_positive, 1, -1) * (table.cost[:, 1] - table.cost[:, 0])
    return Ranking(scores, is_positive, weight, saving)


def _class_cuts(hold_out: HoldOut, method: str, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
    """Return the best cut-offs of a multiclass table, and those of each fold."""
    best = partial(best_class_cuts, hold_out.table, method, thresholds.count_metric(goal.metric))
    cuts = _learnt(best(np.ones(len(hold_out.table), dtype=bool)))
    return cuts, hold_out.choices(best, len(cuts))


def _learnt(cuts: np.ndarray) -> np.ndarray:
    if np.isnan(cuts).any():
        raise ValueError("A threshold is tuned on rows both in and out of a class. These lack one.")
    return cuts


def _refuse_unmet(tuned: Predictions, goal: Goal) -> None:
    """Say how near the best cut-off comes to a limit that none meets."""
    task, counts = tuned.task, tuned.counts(tuned.pool)
    codes = _cut_codes(task)
    if getattr(goal.metric, "average", "") == "micro" and not task.has_classes:
        counts, codes = counts.summed(axis=-1), codes[:1]
    if goal.fills_top and not (counts.tp + counts.fp)[0, codes].any():
        raise ValueError(
            f"No threshold flags as few as {goal.top:.3g} of the rows: more than that share the "
            "highest score. Raise top, or use a model with finer scores."
        )
    codes = codes[((counts.tp + counts.fn > 0) & (counts.tn + counts.fp > 0))[0, codes]]
    beside = "" if goal.top is None else " within top"
    for name, floor in goal.floors.items():
        values = np.nan_to_num(getattr(count_metrics, name)(counts)[0, codes])
        if values.min() < floor - 1e-9:
            of = f" for {task.label(codes[values.argmin()])!r}" * (len(codes) > 1)
            raise ValueError(
                f"No threshold reaches {name} {floor:g}{of}. The best{beside} is "
                f"{values.min():.4f}."
            )
        beside = f" at that {name}"


def _reason(goal: Goal) -> str:
    """Say what a rule was tuned for."""
    limits = [f"{name} of at least {floor:g}" for name, floor in goal.floors.items()]
    if goal.top is not None:
        if goal.fills_top:
            return f"This was tuned to flag the top {100 * goal.top:g}% of rows."
        limits.append(f"at most {100 * goal.top:g}% of rows flagged")
    best = "highest" if goal.metric.greater_is_better else "lowest"
    within = f", with {' and '.join(limits)}" if limits else ""
    return f"This was tuned for the {best} {goal.metric.name}{within}."
