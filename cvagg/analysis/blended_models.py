"""The fold models of a blend: in each fold, its members' models of that fold."""

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.columns import show
from ..core.fold_models import FoldModels
from ..core.pairing import in_order_of
from ..core.predictions import Predictions
from ..core.task import Outputs
from ..core.tasks import each_label
from .blends import outputs_of_mix, to_mix


@dataclass(frozen=True, eq=False)
class Member:
    """One result of a blend: its own table, and its fold models."""

    table: Predictions
    models: FoldModels
    folds: np.ndarray  # its own position for each fold of the blend

    @classmethod
    def of(cls, table: Predictions, models: FoldModels, blended: Predictions) -> "Member":
        """Match folds by their rows, since results may hold the same folds in another order."""
        folds = np.full(len(blended.folds), -1)
        folds[blended.fold] = in_order_of(blended, table).fold
        return cls(table, models, folds)


@dataclass(frozen=True, eq=False)
class BlendedModels(FoldModels):
    """A fold answers with its held-out weights, and all together with the final ones."""

    members: Mapping[Hashable, Member]
    weights: np.ndarray
    fold_weights: np.ndarray

    @classmethod
    def of(
        cls,
        members: Mapping[Hashable, Member],
        table: Predictions,
        weights: np.ndarray,
        fold_weights: np.ndarray,
    ) -> "BlendedModels":
        """List each fold's models by the members' names."""
        models = [
            {name: m.models.models[m.folds[fold]] for name, m in members.items()} if size else None
            for fold, size in enumerate(table.by_fold.sizes())
        ]
        return cls(models, table, members, weights, fold_weights)

    def answer(self, fold: int, X: Any, methods: Sequence[str]) -> Outputs:
        """Return one fold's outputs for some rows."""

        def ask(member: Member, X: Any, method: str) -> np.ndarray:
            outputs = member.models.answer(member.folds[fold], copy.deepcopy(X), [method])
            return outputs.values[method]

        return outputs_of_mix(self.table.task, self._mix(self.fold_weights[fold], X, ask))

    def average(self, X: Any, method: str) -> np.ndarray:
        """Mix the members' averages. `X` may be a dict of each member's own features."""
        if isinstance(X, Mapping) and (missing := [n for n in self.members if n not in X]):
            raise ValueError(f"X lacks the features of {show(missing)}. Pass each model's by name.")
        mix = self._mix(self.weights, X, lambda member, *asked: member.models.average(*asked))
        return each_label(mix, "predict_proba") if self.table.task.has_classes else mix

    def check_input(self, X: Any) -> None:
        """Refuse an X that some member was not evaluated on."""
        for member in self.members.values():
            member.models.check_input(X)

    def _mix(
        self, weights: np.ndarray, X: Any, ask: Callable[[Member, Any, str], np.ndarray]
    ) -> np.ndarray:
        task, parts = self.table.task, []
        method = "predict" if task.is_regression else "predict_proba"
        for weight, (name, member) in zip(weights, self.members.items(), strict=True):
            if weight:
                said = ask(member, X[name] if isinstance(X, Mapping) else X, method)
                said = member.models.as_cut(said, member.table.rule)
                parts.append(weight * to_mix(said, member.table.task, task))
        return np.sum(parts, axis=0)
