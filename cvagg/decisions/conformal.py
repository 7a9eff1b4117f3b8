"""`PredictionIntervals`: conformal intervals from out-of-fold errors, and their real coverage."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Generic

import numpy as np

from ..core.columns import encode, joint_codes
from ..core.conformal import Errors
from ..core.predictions import Predictions
from ..core.series import horizons
from ..core.steps import Conformal
from ..core.task import Outputs
from ..inference.intervals import check_level, summarise
from ..metrics.scoring import Record
from ..report.document import Document, names
from ..report.tables import estimates
from . import CrossFit, HoldOut, Learnt, LearntStep, Result

SHOWN = ["interval_score", "interval_coverage", "interval_width"]


class PredictionIntervals(LearntStep, Generic[Result]):
    """What `CVResult.conformalize` found. `to_estimator(model)` ships it.

    Attributes
    ----------
    level : float
        The share of new rows that the intervals are meant to hold.
    held_out : CVResult or None
        The result when each fold's intervals are learnt without its rows. Its quantiles are their
        ends, and its point predictions are unchanged. A fold with too little to learn from is
        left out; if all are, it is `None`.

    Examples
    --------
    >>> import cvagg
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = load_diabetes(return_X_y=True)
    >>> intervals = cvagg.evaluate(LinearRegression(), X, y).conformalize(0.8)
    >>> intervals.held_out.quantiles
    [0.1, 0.9]
    >>> final = intervals.to_estimator(LinearRegression()).fit(X, y)
    >>> final.predict_interval(X[:1]).round()
    array([[133., 290.]])
    """

    def __init__(self, source: Record, level: float, as_result: Callable[[Record], Result]) -> None:
        """Learn a record's intervals, as `CVResult.conformalize` says."""
        check_level(level)
        self.level, table, tail = float(level), source.table, (1 - float(level)) / 2
        step = Conformal(
            f"{100 * self.level:g}% conformal prediction intervals.",
            tail=tail,
            own_quantiles=table.task.quantiles,
            by_horizon=table.folds.temporal,
        )
        errors, fewest = _errors(table, step), math.ceil(1 / tail - 1 - 1e-6)
        if (n_tested := _count_rows(table, np.arange(len(table)))) < fewest:
            raise ValueError(
                f"Intervals at level={level} need the errors of {fewest:,} rows or more, and this "
                f"result has {n_tested:,}. Ask for a lower level, or test more rows."
            )
        table = replace(table, rows=replace(table.rows, task=step.task))
        self._found = found = CrossFit(
            table, partial(_learn, errors, fewest), lambda found: replace(step, parameters=found)
        )
        self._applied, self.held_out = Record(found.applied, {}, source.provenance), None
        if found.held_out is not None:
            of_points = {k: m for k, m in source.metrics().items() if "predict" in m.methods}
            asked = self._applied.metrics(SHOWN) | of_points
            self._held_out = Record(found.held_out, asked, source.provenance)
            self.held_out = as_result(self._held_out)

    def _printout(self) -> Document:
        record, heading = self._applied, "on the rows that taught them (too good)"
        if self.held_out is not None:
            record, heading = self._held_out, "held out (95% interval)"
        summary = summarise(record.table, record.assess(SHOWN))
        columns = [names("metric", SHOWN), estimates(heading, summary)]
        return self._found.printout(self._found.step.description.rstrip("."), columns, [])


def _learn(errors: Errors, fewest: int, hold_out: HoldOut) -> Learnt:
    """Learn each part's margins. Time folds come in order, and adapt to the misses they know."""
    table, surplus, found = hold_out.table, np.zeros(len(hold_out.table)), []

    def margins_from(entries: np.ndarray) -> np.ndarray:
        return errors.adapted(surplus[entries].sum()).margins(table.with_weight(entries))

    for parts, entries in hold_out.batches():
        if _count_rows(table, entries) >= fewest:
            found.append((parts, margins := margins_from(entries)))
            if table.folds.temporal:
                own = table.with_weight(np.flatnonzero(np.isin(table.fold, parts)))
                surplus[own] = errors.surplus_misses(own, margins)
    final = margins_from(np.arange(len(table))).ravel()
    by_part = np.full((len(table.folds), len(final)), np.nan)
    for parts, margins in found:
        by_part[parts] = margins.ravel()
    return final, by_part


def _count_rows(table: Predictions, entries: np.ndarray) -> int:
    """Count the distinct rows of some entries that have weight."""
    return int(np.count_nonzero(np.bincount(table.by_row.codes[table.with_weight(entries)])))


def _errors(table: Predictions, step: Conformal) -> Errors:
    """Gather what a table shows of the errors, or say why it can have no intervals."""
    task = table.task
    if not task.is_regression or table.y_true.ndim > 1:
        found = f"has {table.y_true.shape[1]} outputs" if task.is_regression else f"is {task.name}"
        raise ValueError(f"conformalize is for regression with one output, and this task {found}.")
    if any(isinstance(earlier, Conformal) for earlier in table.steps):
        raise ValueError("These intervals are conformal already. Conformalize the original result.")
    table.require([step.start], "conformalize")
    unit, horizon = table.group, None
    if table.folds.temporal:  # the steps of one forecast err together
        parts = [table.fold] if unit is None else [table.fold, unit]
        unit, horizon = encode(joint_codes(*parts), "forecasts")[1], horizons(table)
    elif unit is None and table.coverage["tested_again"]:
        unit = table.positions
    starts = step.starts(Outputs(task, table.outputs))
    return Errors(
        step.tail * (2 if step.by_horizon else 1), table.y_true, starts, table.weight, unit, horizon
    )
