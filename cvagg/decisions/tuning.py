"""`TunedThreshold`: the cut-off that best meets a goal, and an honest score for it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Generic, cast

import numpy as np
import pandas as pd

from ..analysis import thresholds
from ..analysis.thresholds import Cost
from ..core.predictions import Predictions
from ..core.segments import Counts
from ..core.steps import USUAL_CUT, Cut
from ..core.types import Estimator, Label, MetricLike
from ..metrics.metric import Metric
from ..metrics.scoring import Record
from ..report.document import Document, names, numbers
from . import CrossFit, HoldOut, LearntStep, Result, part_by_part
from .cut_search import Goal, best_class_cuts, best_label_cuts, share_of

STAGES = "held out (report this)", "before tuning", "on the rows that chose it (too good)"


class TunedThreshold(LearntStep, Generic[Result]):
    """What `CVResult.tune_threshold` found.

    Attributes
    ----------
    threshold : float or pandas.Series
        The best cut-off on all predictions, to use on new rows. A score at or above it is
        positive. Where each class has its own, a Series by label.
    rule : Rule
        The same, with a description.
    response_method : str
        The scores that the threshold applies to: "predict_proba" or "decision_function".
    held_out : CVResult or None
        The predictions when each fold uses a cut-off chosen without its own rows. Report this.
        A fold with nothing to learn from is left out; if all are, it is `None`.
    fold_thresholds : numpy.ndarray
        Those cut-offs, with a column for each class if each has its own. NaN marks a fold that
        was left out.
    metric : str
        The name of the metric that was tuned.
    pos_label : label or None
        The class of a single cut-off.
    held_out_score, default_score : float
        The pooled metric on the rows of `held_out`, with and without tuning.
    tuned_score : float
        The pooled metric at `threshold`. It is too good, since the same rows chose it.
    floors : dict
        The least precision, recall or specificity that was asked for.
    top : float or None
        The largest share of rows to flag.
    reached : dict
        For each floor, and for "top", its value held out, before tuning and at `threshold`.

    Examples
    --------
    >>> import cvagg
    >>> truth, score = [0, 0, 1, 1] * 2, [0.1, 0.2, 0.3, 0.8, 0.1, 0.25, 0.4, 0.9]
    >>> result = cvagg.from_predictions(truth, y_score=score, fold=[0] * 4 + [1] * 4)
    >>> tuned = result.tune_threshold("recall", min_precision=1)
    >>> tuned.threshold, tuned.tuned_score, tuned.held_out_score
    (0.3, 1.0, 0.75)
    """

    def __init__(
        self,
        source: Record,
        metric: MetricLike | None,
        cost: Cost | None,
        limits: Mapping[str, float | None],
        pos_label: Label | None,
        as_result: Callable[[Record], Result],
    ) -> None:
        """Tune a record as `CVResult.tune_threshold` says. `limits` are its other arguments."""
        given = {name: limit for name, limit in limits.items() if limit is not None}
        record = _record_to_cut(source, metric, cost, given, pos_label)
        self.response_method = method = thresholds.cut_method(record)
        table, goal, prices = _goal(source, record, metric, cost, given)
        remark = f"This was tuned {goal}. {prices}"
        learn = partial(best_label_cuts, method, goal)
        if table.task.is_multiclass:
            learn = partial(part_by_part, partial(best_class_cuts, table, method, goal.metric))

        def make_cut(cuts: tuple[float, ...], on_final: bool = False) -> Cut:
            cut = thresholds.make_cut(table, method, cuts, remark)
            return replace(cut, budget="top" in given, on_final=on_final)

        found = CrossFit(table, learn, make_cut)
        if given and _divides_a_tie(found.applied):
            shipped = HoldOut(table.as_shipped())
            found = CrossFit(table, lambda _: learn(shipped), partial(make_cut, on_final=True))
        self._found = found
        _refuse_unmet(found.applied, goal)

        self.rule = rule = cast(Cut, found.step).rule
        self.metric, self.floors, self.top = goal.metric.name, goal.floors, goal.top
        task, is_single = source.table.task.with_positive(pos_label), rule.positive is not None
        self.threshold: float | pd.Series = (
            rule.thresholds[0] if is_single else pd.Series(rule.thresholds, pd.Index(task.labels))
        )
        self.fold_thresholds = found.fold_parameters[:, 0] if is_single else found.fold_parameters
        self.pos_label = task.pos_label if is_single else None
        floors = [_named_as_asked(source, found.applied, name) for name in goal.floors]
        self._applied = source.with_table(found.applied).led_by(goal.metric)
        held_out = found.record(source, goal.metric, *floors)
        self.held_out = None if held_out is None else as_result(held_out)
        if table.y_pred is None:
            table = table.with_step(make_cut((USUAL_CUT[method],) * len(rule.thresholds)))
        stages = found.held_out, found.on_tested(table), found.applied
        self._scores = [np.nan if own is None else goal.metric.pooled_score(own) for own in stages]
        self.held_out_score, self.default_score, self.tuned_score = self._scores
        limited = goal.floors if goal.top is None else [*goal.floors, "top"]
        self.reached = {name: tuple(_reached(name, own) for own in stages) for name in limited}

    def classifier(self, estimator: Estimator) -> Estimator:
        """Return the classifier to ship. This is another name for `to_estimator`.

        Parameters
        ----------
        estimator : classifier
            The one that was evaluated.

        Returns
        -------
        classifier
            To fit on the original `y`, whose labels it predicts.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True)
        >>> tuned = cvagg.evaluate(GaussianNB(), X, y).tune_threshold("f1_macro")
        >>> tuned.classifier(GaussianNB()).fit(X, y).predict(X[[0, 50, 100]])
        array([0, 1, 2])
        """
        return self.to_estimator(estimator)

    def _printout(self) -> Document:
        shown = slice(1 if self.held_out is None else 0, None)
        columns = [names("", STAGES[shown]), numbers(f"pooled {self.metric}", self._scores[shown])]
        for name, floor in self.floors.items():
            columns.append(numbers(f"{name} (floor {floor:g})", self.reached[name][shown]))
        if self.top is not None:
            header = f"flagged (top {100 * self.top:g}%)"
            columns.append(numbers(header, self.reached["top"][shown], "{:.2%}".format))
        notes = [str(self.rule)]
        if self.held_out is not None and self.fold_thresholds.ndim == 1:
            cuts = np.sort(self.fold_thresholds[~np.isnan(self.fold_thresholds)])
            low, median, high = (f"{cut:.4g}" for cut in cuts[[0, len(cuts) // 2, -1]])
            spread = f"The folds' own cut-offs run from {low} to {high}, with a median of {median}."
            notes.append(f"Every fold chose {low}." if low == high else spread)
        return self._found.printout("", columns, notes)


def _record_to_cut(
    source: Record, metric: Any, cost: Any, limits: Mapping[str, float], pos_label: Label | None
) -> Record:
    """Check the arguments, and set one class against the rest unless the goal is about all."""
    for name, limit in limits.items():
        if not isinstance(limit, Real) or not 0 <= limit <= 1:
            raise ValueError(f"{name} must be a share from 0 to 1, not {limit!r}.")
    if cost is not None and metric is not None:
        raise ValueError("Pass a metric or a cost, not both.")
    if isinstance(metric, list | tuple | set | Mapping) and len(metric) > 1:
        raise ValueError("A threshold is tuned for one metric. Pass one.")
    task = source.table.task
    each_class = pos_label is None and cost is None
    each_class &= task.is_multilabel or (task.is_multiclass and not limits)
    if each_class and task.positive is not None:  # only a metric of all classes overrides that
        asked = [] if metric is None else source.metrics(metric).values()
        each_class = any(found.positive is None for found in asked)
    return source if each_class else thresholds.binary_record(source, pos_label)


def _goal(
    source: Record, record: Record, metric: Any, cost: Cost | None, limits: Mapping[str, float]
) -> tuple[Predictions, Goal, str]:
    """Return the record's table with any prices, what to look for, and the prices in words."""
    table, prices = record.table, ""
    floors = {name.removeprefix("min_"): limits[name] for name in limits if name != "top"}
    only_top = list(limits) == ["top"]
    if cost is not None:
        table, found, prices = thresholds.priced(table, cost, sole_goal=not limits)
    elif metric is not None:
        [found] = thresholds.cut_metrics(source, record, metric).values()
        # The search assumes that one more false alarm, or one more miss, never helps.
        tp, fp = np.array([3, 3, 2]), np.array([1, 2, 1])
        merit = found.merit(found.of_counts(Counts.binary([tp, fp, 4 - tp, 4 - fp])).values)
        if (merit[1:] > merit[0]).any():
            raise ValueError(f"{found.name!r} rewards wrong predictions. Check its sign.")
    elif only_top or list(floors) == ["recall"]:
        found = _named_as_asked(source, table, "precision")
    else:
        stem = "recall" if floors and "recall" not in floors else "f1"
        found = _named_as_asked(source, table, stem)
    fills_top = only_top and metric is None and cost is None
    return table, Goal(found, floors, limits.get("top"), fills_top), prices


def _named_as_asked(source: Record, table: Predictions, stem: str) -> Metric:
    """Find a metric of the classes that are cut, under the name that the user has for it."""
    found = Record(table, {}, {}).metric(stem if table.task.is_binary else f"{stem}_macro")
    asked = source.with_table(table).asked.values()
    return next((m for m in asked if m.measure(table.task) == found.measure(table.task)), found)


def _divides_a_tie(cut: Predictions) -> bool:
    """Whether it flags only some of the rows that the shipped steps give one score.

    Each fold's own curve or weights break such a tie. Once shipped, all of it would fall on one
    side of the cut-off, and a limit could be missed by far.
    """
    if cut.final is None:
        return False
    flagged = np.reshape(cut.outputs["predict"], (len(cut), -1)).T > 0
    sides = zip(cut.final.reshape(len(cut), -1).T, flagged, strict=True)
    return any(np.isin(scores[is_in], scores[~is_in]).any() for scores, is_in in sides)


def _cut_counts(table: Predictions) -> Counts:
    """Return the pooled counts of the positive class, or of each label."""
    codes = [table.task.scored] if table.task.has_classes else slice(None)
    return Counts(*(cell[0, codes] for cell in table.counts(table.pool).cells))


def _reached(limit: str, table: Predictions | None) -> float:
    return np.nan if table is None else float(share_of(limit, _cut_counts(table)).mean())


def _refuse_unmet(tuned: Predictions, goal: Goal) -> None:
    """Say how near the best cut-off comes to a limit that none meets."""
    counts = _cut_counts(tuned)
    if goal.metric.average == "micro":
        counts = counts.summed(axis=-1)
    if goal.fills_top and not (counts.tp + counts.fp).any():
        raise ValueError(
            f"No threshold flags as few as {goal.top:.3g} of the rows: more than that share the "
            "highest score. Raise top, or use a model with finer scores."
        )
    codes = np.flatnonzero((counts.tp + counts.fn > 0) & (counts.tn + counts.fp > 0))
    beside = "" if goal.top is None else " within top"
    for name, floor in goal.floors.items():
        values = share_of(name, counts)[codes]
        if values.min() < floor - 1e-9:
            of = f" for {tuned.task.label(codes[values.argmin()])!r}" if len(codes) > 1 else ""
            raise ValueError(
                f"No threshold reaches {name} {floor:g}{of}. The best{beside} is "
                f"{values.min():.4f}."
            )
        beside = f" at that {name}"
