"""The estimators that a validation fitted, kept to answer for other rows."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import get_tags, indexable

from ..core.columns import column_names, count_rows, show, with_columns
from ..core.fingerprint import fingerprint
from ..core.fold_models import FeaturesOf, FoldModels, in_order_of_rows
from ..core.predictions import Predictions
from ..core.sklearn_private import take_rows
from ..core.steps import top_labels
from ..core.task import Outputs
from ..core.tasks import each_label
from .plan import Plan
from .spec import FoldResult
from .worker import outputs_of


@dataclass(frozen=True, eq=False)
class Ensemble(FoldModels):
    """Fitted estimators, and a fingerprint of the X that they were evaluated on."""

    data: str | None
    columns: list[Any] | None
    trained_on: Sequence[np.ndarray] | None  # for models of a precomputed kernel
    predicting: Sequence[int]  # the folds whose models answer for new rows

    @classmethod
    def of(
        cls, results: Sequence[FoldResult], table: Predictions, plan: Plan, X: Any, data: str | None
    ) -> "Ensemble":
        """Keep the models of the folds that did not fail."""
        failed = table.folds.failed
        models = [None if fold in failed else own.model for fold, own in enumerate(results)]
        folds = [fold for fold, model in enumerate(models) if model is not None]
        pairwise = get_tags(models[folds[0]]).input_tags.pairwise
        trained_on = [split.train for split in plan.splits] if pairwise else None
        if table.folds.temporal:  # the model that has seen the latest rows, and the most of those
            time = plan.row_design["time"].to_numpy()
            trained = ((fold, plan.splits[fold].train) for fold in folds)
            folds = [max((time[rows].max(), len(rows), f) for f, rows in trained)[-1]]
        return cls(models, table, data, column_names(X), trained_on, folds)

    def answer(self, table: Predictions, features: FeaturesOf, methods: Sequence[str]) -> Outputs:
        """Call each fold's model once, and put the answers in the order of the entries."""
        entries = np.arange(len(table))
        folds = [entries[members] for members in table.by_fold.members()]
        each = [self._ask(k, features(own), methods) for k, own in enumerate(folds) if len(own)]
        return Outputs.join(each).take(np.argsort(np.concatenate(folds), kind="stable"))

    def _ask(self, fold: int, X: Any, methods: Sequence[str]) -> Outputs:
        """Return one fold's outputs for any rows, with a column for each label of the table."""
        if self.trained_on is not None:
            if np.shape(X)[1:] != (self.table.n_rows,):
                raise ValueError(
                    "These models take a precomputed kernel. Pass a column for each of the "
                    f"{self.table.n_rows:,} rows that were evaluated."
                )
            X = take_rows(X, self.trained_on[fold], axis=1)
        task = self.table.task
        outputs = outputs_of(self.model_of(fold), X, methods, self.table.rows)
        if len(outputs.task.labels) > len(task.labels):
            new = outputs.task.labels[task.codes(outputs.task.labels) < 0]
            raise ValueError(f"A fold model predicted {show(new)}, which is not among the labels.")
        return outputs

    def combine(self, X: Any, method: str) -> np.ndarray:
        """Average numbers or scores. Labels follow from those scores, or else from a vote."""
        X, task = with_columns(X, self.columns), self.table.task
        if method != "predict" or task.is_regression:
            return self._average(X, method)
        method = self.table.decisive_method
        scores = self._average(X, method)
        if method == "predict" and self.table.available(["predict_proba"]):
            # A vote can be tied. This is too little to outweigh a single one.
            scores = scores + (self._average(X, "predict_proba") - 0.5) / (2 * len(self.models))
        return top_labels(scores, method, multilabel=task.is_multilabel)

    def _average(self, X: Any, method: str) -> np.ndarray:
        """Average numbers, or each label's scores or votes, over the folds that have any."""
        task = self.table.task
        total = count = np.zeros((), dtype=np.float32)  # single precision stays single
        for fold in self.predicting:
            # A copy, since a transformer with copy=False would change the rows for the next model.
            values = self._ask(fold, copy.deepcopy(X), [method]).values[method]
            if task.has_classes and method == "predict":
                values = values[:, None] == np.arange(len(task.labels))
            elif task.has_classes:
                values = each_label(values, method)
            known = ~np.isnan(values)  # a fold has no margin for a class that it never saw
            total, count = total + np.where(known, values, 0), count + known
        return np.where(count > 0, total / np.maximum(count, 1), -np.inf)

    def check_input(self, X: Any) -> None:
        """Refuse an X whose columns cannot be shuffled among each fold's own test rows."""
        if self.trained_on is not None:
            raise ValueError("A precomputed kernel has no features to shuffle.")
        X = in_order_of_rows(self.table.rows, X)
        if count_rows(X, "X") != self.table.n_rows or fingerprint(*indexable(X)) != self.data:
            raise ValueError(
                "X is not the data that was evaluated, so a fold's model could be tested on rows "
                "that it trained on. Pass the same X, with all its rows and columns, of the same "
                "types, and in the same order unless its index shows that."
            )
