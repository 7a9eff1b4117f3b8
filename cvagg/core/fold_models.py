"""The fitted model of each fold, and its answers after a result's steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .columns import index_of
from .predictions import Predictions
from .rows import Rows
from .steps import Cut, trace
from .task import Outputs

# Gives the features of some entries of a table, which are those of one fold, in rising order.
FeaturesOf = Callable[[np.ndarray], Any]


@dataclass(frozen=True, eq=False)
class FoldModels(ABC):
    """A model for each fold, or `None` where the fold failed."""

    models: Sequence[Any]
    table: Predictions  # what they predicted for their test rows

    @abstractmethod
    def answer(self, table: Predictions, features: FeaturesOf, methods: Sequence[str]) -> Outputs:
        """Return each entry's outputs before any step, from the model of its fold."""

    @abstractmethod
    def combine(self, X: Any, method: str) -> np.ndarray:
        """Return the output of all models together for new rows."""

    @abstractmethod
    def check_input(self, X: Any) -> None:
        """Refuse an X whose columns cannot be shuffled among each fold's own test rows."""

    def model_of(self, fold: int) -> Any:
        """Return a fold's model. A fixed model serves all the folds that a comparison lends it."""
        return self.models[fold if len(self.models) > 1 else 0]

    def retest(self, table: Predictions, features: FeaturesOf, methods: Sequence[str]) -> Outputs:
        """Return what a table would hold after its steps, had its entries had these features."""
        if any(isinstance(step, Cut) and step.on_final for step in trace(table.steps, methods)[0]):
            table = table.as_shipped()
        steps, sources = trace(table.steps, methods)
        outputs = self.answer(table, features, sources)
        for step in steps:
            outputs = step.transform(outputs, table)
        return outputs

    def predict(self, table: Predictions, X: Any, method: str) -> np.ndarray:
        """Return an output for new rows, after the table's steps with their final parameters."""
        steps, sources = trace(table.steps, [method])
        if any(isinstance(step, Cut) and step.budget for step in steps):
            raise ValueError(
                "The fold models' average spreads less than one model's scores, so a cut-off for "
                "top= would flag another share of the rows. Use to_estimator(model).fit(X, y)."
            )
        outputs = Outputs(self.table.task, {name: self.combine(X, name) for name in sources})
        for step in steps:
            outputs = step.transform(outputs)
        return outputs.values[method]


def in_order_of_rows(rows: Rows, X: Any) -> Any:
    """Sort a pandas X by the keys of the rows, if it has them all. Leave any other as it is."""
    index = index_of(X)
    if index is None or rows.key is None or index.equals(rows.key) or len(index) != len(rows):
        return X
    found = rows.among(index, len(index))
    return X.iloc[found].set_axis(rows.key) if found.min() >= 0 else X
