"""The fitted model of each fold, and their joint answer for new rows."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .predictions import Predictions
from .rule import USUAL_CUT, Rule
from .segments import code_type
from .task import Outputs
from .tasks import each_label


@dataclass(frozen=True, eq=False)
class FoldModels(ABC):
    """A model for each fold, or `None` where the fold failed."""

    models: Sequence[Any]
    table: Predictions  # what they predicted for their test rows

    @abstractmethod
    def answer(self, fold: int, X: Any, methods: Sequence[str]) -> Outputs:
        """Return one fold's outputs for some rows, with a column for each label of the table."""

    @abstractmethod
    def check_input(self, X: Any) -> None:
        """Refuse an X whose columns cannot be shuffled among each fold's own test rows."""

    def average(self, X: Any, method: str) -> np.ndarray:
        """Average numbers, or each label's scores or votes, over the folds that have any."""
        task = self.table.task
        total = count = np.zeros((), dtype=np.float32)  # single precision stays single
        for fold, model in enumerate(self.models):
            if model is None:
                continue
            # A copy, since a step with copy=False would change the rows for the next model.
            values = self.answer(fold, copy.deepcopy(X), [method]).values[method]
            if task.has_classes and method == "predict":
                values = values[:, None] == np.arange(len(task.labels))
            elif task.has_classes:
                values = each_label(values, method)
            known = ~np.isnan(values)  # a fold has no margin for a class that it never saw
            total, count = total + np.where(known, values, 0), count + known
        return np.where(count > 0, total / np.maximum(count, 1), -np.inf)

    def predict(self, X: Any, rule: Rule | None) -> np.ndarray:
        """Return class codes, multilabel booleans or numbers."""
        task = self.table.task
        if rule is not None:
            scores = self.as_cut(self.average(X, rule.method), rule)
            return rule.apply(scores, multilabel=task.is_multilabel and scores.ndim == 2)
        method = self.table.decisive_method
        scores = self.average(X, method)
        if task.is_regression:
            return scores
        if method == "predict" and self.table.available(["predict_proba"]):
            # A vote can be tied. This is too little to outweigh a single one.
            scores = scores + (self.average(X, "predict_proba") - 0.5) / (2 * len(self.models))
        return top_labels(scores, method, multilabel=task.is_multilabel)

    def as_cut(self, scores: np.ndarray, rule: Rule | None) -> np.ndarray:
        """Keep one class's scores alone, if the rule sets that class against the rest."""
        if rule is None or rule.one_class is None:
            return scores
        return scores[:, self.table.task.code(rule.one_class)]


def top_labels(scores: np.ndarray, method: str, *, multilabel: bool) -> np.ndarray:
    """Return the code of the best-scored class, or mark each label that is more likely than not."""
    if multilabel or scores.ndim == 1:
        chosen = scores > USUAL_CUT.get(method, 0.5)  # half of the votes
        return chosen if multilabel else chosen.astype(np.uint8)
    return scores.argmax(axis=1).astype(code_type(scores.shape[1]))
