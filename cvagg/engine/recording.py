"""Collect predictions batch by batch, so that each test row is recorded exactly once."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.columns import count_rows
from ..core.predictions import Predictions
from ..core.rows import check_aligned
from ..core.score_columns import complete_scores, read_scores
from ..core.splits import read_positions
from ..core.task import Outputs
from ..core.tasks import Regression, are_estimates
from .plan import Plan


class Ledger:
    """One fold's batches, and which of its test rows they cover."""

    def __init__(self, test: np.ndarray, name: Any) -> None:
        self.test, self.name = test, name
        self.batches: list[tuple[np.ndarray, Outputs]] = []
        self.recorded = np.zeros(len(test), dtype=bool)
        self._order = np.argsort(test, kind="stable")
        self._sorted = test[self._order]

    def free_places(self, rows: np.ndarray) -> np.ndarray:
        """Return where each row stands in `test`, if it is there and not yet recorded."""
        found = np.searchsorted(self._sorted, rows).clip(max=len(self.test) - 1)
        if len(foreign := rows[self._sorted[found] != rows]):
            raise ValueError(
                f"Row {foreign[0]} is not a test row of fold {self.name}. Pass positions in X, "
                "taken from fold.test."
            )
        places = self._order[found]
        distinct, times = np.unique(places, return_counts=True)
        if len(twice := self.test[distinct[(times > 1) | self.recorded[distinct]]]):
            raise ValueError(
                f"Row {twice[0]} is recorded twice in fold {self.name}. Record it once."
            )
        return places

    def outputs(self, as_numbers: bool) -> Outputs:
        """Join the batches in the order of `test`."""
        if len(missed := self.test[~self.recorded]):
            raise ValueError(
                f"Fold {self.name} lacks predictions for {len(missed):,} of its "
                f"{len(self.test):,} test rows, first row {missed[0]}. Record them; a data "
                "loader may have dropped its last batch."
            )
        joined = Outputs.join([_as_numbers(o) if as_numbers else o for _, o in self.batches])
        order = np.argsort(np.concatenate([places for places, _ in self.batches]))
        return joined.take(order)


def _as_numbers(outputs: Outputs) -> Outputs:
    if not outputs.task.has_classes:
        return outputs
    return Outputs(
        Regression(),
        {"predict": outputs.task.decoded(outputs.values["predict"]).astype(np.float64)},
    )


class Recording:
    """The batches of every fold of a plan."""

    def __init__(self, plan: Plan, *, task_is_guessed: bool) -> None:
        self.plan, self._task_is_guessed = plan, task_is_guessed
        self._ledgers = [Ledger(s.test, plan.folds.name(n)) for n, s in enumerate(plan.splits)]
        self._given: tuple[bool, bool, int] | None = None
        self._estimates = False  # fractions were predicted for whole numbers: it is regression

    def add(self, fold: int, y_pred: Any, y_score: Any, rows: Any) -> None:
        """Check a batch, and only then keep it."""
        ledger, truth = self._ledgers[fold], self.plan.rows
        if y_pred is None and y_score is None:
            raise ValueError("Pass y_pred, y_score or both.")
        size = count_rows(y_score, "y_score") if y_pred is None else count_rows(y_pred, "y_pred")
        if rows is None and size != len(ledger.test):
            raise ValueError(
                f"Fold {ledger.name} tests {len(ledger.test):,} rows, not {size:,}. Record a "
                "prediction for each, or pass rows= with a batch's positions."
            )
        rows = ledger.test if rows is None else read_positions(rows, len(truth), "rows")
        places = ledger.free_places(rows)
        tested = rows if truth.key is None else truth.key[rows].to_series()
        check_aligned(rows=tested, y_pred=y_pred, y_score=y_score)
        may_estimate = self._task_is_guessed and y_score is None and truth.task.has_classes
        estimates = may_estimate and are_estimates(truth.task.labels, y_pred)
        outputs = Outputs(Regression() if estimates else truth.task)
        if y_pred is not None:
            outputs = outputs.task.read_predicted(y_pred, (len(rows), *truth.truth.shape[1:]))
        single = 1
        if y_score is not None:
            outputs, single = read_scores(y_score, outputs)
        given = (y_pred is not None, y_score is not None, single)
        if self._given not in (None, given):
            raise ValueError(
                "Record the same things each time: y_pred, y_score or both, and a single column "
                "of scores always for the same class."
            )
        ledger.batches.append((places, outputs))
        ledger.recorded[places] = True
        self._given, self._estimates = given, self._estimates or estimates

    def table(self) -> Predictions:
        """Return all that was recorded."""
        plan = self.plan
        if self._estimates:
            numbers = plan.rows.task.decoded(plan.rows.truth).astype(np.float64)
            truth = replace(plan.rows, task=Regression(), truth=numbers)
            plan = replace(plan, rows=truth, folds=replace(plan.folds, unseen={}))
        parts = [ledger.outputs(self._estimates) for ledger in self._ledgers]
        table = plan.table(parts)
        assert self._given
        outputs = Outputs(table.task, table.outputs)
        return table.with_outputs(complete_scores(outputs, table.y_true, self._given[2]))
