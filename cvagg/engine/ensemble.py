"""The estimators that a validation fitted, kept to answer for other rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, get_tags, indexable

from ..core.columns import column_names, count_rows, show
from ..core.fingerprint import fingerprint
from ..core.fold_models import FoldModels
from ..core.predictions import Predictions
from ..core.task import Outputs
from .plan import Plan
from .spec import FoldResult
from .worker import outputs_of


@dataclass(frozen=True, eq=False)
class Ensemble(FoldModels):
    """Fitted estimators, and a fingerprint of the X that they were evaluated on."""

    data: str | None
    columns: list[Any] | None
    trained_on: Sequence[np.ndarray] | None  # for models of a precomputed kernel

    @classmethod
    def of(
        cls, results: Sequence[FoldResult], table: Predictions, plan: Plan, X: Any, data: str | None
    ) -> "Ensemble":
        """Keep the models of the folds that did not fail."""
        failed = table.folds.failed
        models = [None if fold in failed else own.model for fold, own in enumerate(results)]
        pairwise = get_tags(next(m for m in models if m is not None)).input_tags.pairwise
        trained_on = [split.train for split in plan.splits] if pairwise else None
        return cls(models, table, data, column_names(X), trained_on)

    def answer(self, fold: int, X: Any, methods: Sequence[str]) -> Outputs:
        """Return one fold's outputs for some rows, with a column for each label of the table."""
        if self.trained_on is not None:
            if np.shape(X)[1:] != (self.table.n_rows,):
                raise ValueError(
                    "These models take a precomputed kernel. Pass a column for each of the "
                    f"{self.table.n_rows:,} rows that were evaluated."
                )
            X = _safe_indexing(X, self.trained_on[fold], axis=1)
        outputs, task = outputs_of(self.models[fold], X, methods, self.table.rows), self.table.task
        if len(outputs.task.labels) > len(task.labels):
            new = outputs.task.labels[task.codes(outputs.task.labels) < 0]
            raise ValueError(f"A fold model predicted {show(new)}, which is not among the labels.")
        return outputs

    def average(self, X: Any, method: str) -> np.ndarray:
        """Match a table's columns by name first, since some libraries go by position alone."""
        names = column_names(X)
        if names and self.columns and names != self.columns:
            if missing := [name for name in self.columns if name not in names]:
                raise ValueError(f"X lacks columns that the models were given: {show(missing)}.")
            X = X[self.columns]
        return super().average(X, method)

    def check_input(self, X: Any) -> None:
        """Refuse an X whose columns cannot be shuffled among each fold's own test rows."""
        if self.trained_on is not None:
            raise ValueError("A precomputed kernel has no features to shuffle.")
        if count_rows(X, "X") != self.table.n_rows or fingerprint(*indexable(X)) != self.data:
            raise ValueError(
                "X is not the data that was evaluated, so a fold's model could be tested on rows "
                "that it trained on. Pass the same X, with all its rows and columns, in the same "
                "order and of the same types."
            )
