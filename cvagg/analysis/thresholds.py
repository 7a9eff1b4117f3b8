"""Counts at every cut-off, and the best cut-off. A score at or above it is positive."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.counts import CELLS, Counts
from ..core.outputs import SCORE_METHODS
from ..core.predictions import Predictions
from ..core.target import show
from ..metrics import formulas
from ..metrics.kinds import CountMetric, Metric


def as_binary(table: Predictions, pos_label: Any) -> Predictions:
    """Return a binary table with scores, whose positive class is the one named."""
    if table.target.task == "regression":
        raise ValueError("Thresholds are for classification, and this is regression.")
    method = table.require(SCORE_METHODS, "A threshold")
    target = table.target.with_positive(pos_label)
    if target.positive is None:
        raise ValueError(f"Name the class to cut: pass pos_label, one of {show(target.labels)}.")
    if np.isnan(table.class_scores(method, target.positive)).any():
        raise ValueError(
            "Some folds have no margin for this class, since their training rows lacked it or "
            "all others. Use a model with predict_proba, or stratified folds."
        )
    if target.task != "binary":
        return table.one_against_rest(target.positive)
    return table.with_positive(pos_label)


class Sweep(NamedTuple):
    """Falling cut-offs, and the positive class's counts at each."""

    cuts: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    positive: int

    @property
    def counts(self) -> Counts:
        """The counts of both classes."""
        cells = self.tp, self.fp, self.tp.max() - self.tp, self.fp.max() - self.fp
        return Counts.binary(*(cells if self.positive == 1 else cells[::-1]))


class Ranking:
    """A binary table's predictions from the highest score to the lowest: the one sort."""

    def __init__(self, table: Predictions) -> None:
        self.method = table.require(SCORE_METHODS, "A threshold")
        self.positive = table.target.scored
        self.scores = table.class_scores(self.method, self.positive)
        self._order = np.argsort(self.scores)[::-1]
        self._sorted = self.scores[self._order]
        is_positive = table.y_true[self._order] == self.positive
        weight = True if table.weight is None else table.weight[self._order]
        self._tp, self._fp = is_positive * weight, ~is_positive * weight

    def sweep(self, keep: np.ndarray | None = None) -> Sweep:
        """Count at each distinct score of all predictions, or of those marked."""
        kept = slice(None) if keep is None else np.flatnonzero(keep[self._order])
        scores = self._sorted[kept]
        last_of_tie = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        tp, fp = (np.cumsum(cell[kept])[last_of_tie] for cell in (self._tp, self._fp))
        return Sweep(scores[last_of_tie], tp, fp, self.positive)


def count_metric(metric: Metric) -> CountMetric:
    """Refuse a metric that is not a formula of the counts."""
    if not isinstance(metric, CountMetric):
        raise ValueError(
            f"{metric.name!r} is not a count metric, so it cannot be read off at each threshold. "
            "Use one such as 'f1', 'f2', 'mcc' or 'balanced_accuracy'."
        )
    return metric


def threshold_table(table: Predictions, metrics: Mapping[str, Metric]) -> pd.DataFrame:
    """List the counts and the metrics at each distinct score, from the highest."""
    sweep = Ranking(table).sweep()
    counts = sweep.counts
    columns = {"threshold": sweep.cuts}
    for name, cell in zip(CELLS, counts.cells, strict=True):
        columns[name] = cell[:, sweep.positive].astype(sweep.tp.dtype)
    for name, metric in metrics.items():
        columns[name] = count_metric(metric).of_counts(counts).values
    return pd.DataFrame(columns, copy=False)


def cost_metric(cost: Mapping[str, float], positive: int) -> CountMetric:
    """Return the mean cost of a prediction, given a price for some of the four cells."""
    prices = {str(k).lower(): v for k, v in cost.items()} if isinstance(cost, Mapping) else {}
    finite = all(isinstance(v, Real) and np.isfinite(float(v)) for v in prices.values())
    if not prices or not set(prices) <= set(CELLS) or not finite:
        raise ValueError(
            f"cost must price some of {show(CELLS)}, as in {{'fp': 1, 'fn': 10}}, not {cost!r}."
        )
    in_order = tuple(float(prices.get(cell, 0)) for cell in CELLS)
    return CountMetric(
        name="cost_per_row",
        formula=partial(formulas.mean_cost, prices=in_order),
        average="binary",
        positive=positive,
        bounds=(min(in_order), max(in_order)),
        greater_is_better=False,
    )


@dataclass(frozen=True)
class Goal:
    """A metric to make best, above floors on "precision" or "recall"."""

    metric: CountMetric
    floors: Mapping[str, float]

    def best(self, sweep: Sweep) -> tuple[float, float, str | None]:
        """Return the best cut-off, its score, and a message if no cut-off meets the floors."""
        # Calling nothing positive is a choice too. It stands last, so that it wins no tie.
        cuts = np.append(sweep.cuts, np.inf)
        counts = sweep._replace(tp=np.append(sweep.tp, 0), fp=np.append(sweep.fp, 0)).counts
        scores = self.metric.of_counts(counts).values
        merit = self.metric.merit(scores)
        allowed, unmet = np.ones(len(cuts), dtype=bool), None
        for name, floor in self.floors.items():
            reached = np.nan_to_num(getattr(formulas, name)(counts)[:, sweep.positive])
            if (most := reached[allowed].max()) < floor:
                beside = "" if allowed.all() else " at that recall"
                unmet = f"No threshold reaches {name} {floor:g}. The best{beside} is {most:.4f}."
            allowed &= reached >= min(floor, most)
        choice = np.flatnonzero(allowed)[np.argmax(merit[allowed])]
        return float(cuts[choice]), float(scores[choice]), unmet


def hold_out(
    table: Predictions, ranking: Ranking, goal: Goal
) -> tuple[Predictions | None, np.ndarray]:
    """Cut each fold at a threshold chosen without its rows. Also return those thresholds.

    A fold with nothing to learn from, such as the first in time, keeps the default cut-off and
    gets NaN. If that is so for every fold, there is no table.
    """
    cuts, is_positive = np.full(len(table.folds), np.nan), table.is_class(ranking.positive)
    for fold, others in _evidence(table):
        if 0 < np.count_nonzero(is_positive & others) < np.count_nonzero(others):
            cuts[fold] = goal.best(ranking.sweep(others))[0]
    if np.isnan(cuts).all():
        return None, cuts
    own = cuts[table.fold]
    y_pred = np.where(np.isnan(own), default_labels(table, ranking), _cut(ranking, own))
    return replace(table, y_pred=y_pred), cuts


def default_labels(table: Predictions, ranking: Ranking) -> np.ndarray:
    """Return the model's own labels or, lacking those, the labels at the usual cut-off."""
    if table.y_pred is not None:
        return table.y_pred
    return _cut(ranking, 0.5 if ranking.method == "predict_proba" else 0.0)


def _cut(ranking: Ranking, cuts: np.ndarray | float) -> np.ndarray:
    return ((ranking.scores >= cuts) == bool(ranking.positive)).astype(np.uint8)


def _evidence(table: Predictions) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each fold, and a mark on the predictions that it may choose its cut-off from."""
    repeat_of_fold, repeat = table.folds.repeats[1], table.by_repeat.codes
    unit = table.row if table.group is None else table.group
    for fold in np.flatnonzero(table.by_fold.sizes()).tolist():
        own = table.fold == fold
        if table.folds.temporal:
            earlier = table.fold < fold
            if table.first_trained is None:
                earlier &= repeat == repeat_of_fold[fold]
            else:  # a gap or a late label may hide a row from the folds just after its own
                earlier &= table.first_trained <= fold
            yield fold, earlier
        elif (others := (repeat == repeat_of_fold[fold]) & ~own).any() or unit is None:
            yield fold, others
        else:  # as with ShuffleSplit, where each split is a repeat of its own
            yield fold, ~np.isin(unit, unit[own])
