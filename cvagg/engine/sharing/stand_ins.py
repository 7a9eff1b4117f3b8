"""Swap the steps that read X itself for stand-ins, which answer from work done for all folds."""

import copy
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion
from sklearn.utils import Tags, get_tags

from ...core.fingerprint import fingerprint
from ..estimators import has_callbacks
from ..spec import FoldData, FoldPart, Inputs
from ..worker import finish, fit
from .plain import Candidate, FitStrategy, Results, copy_with, is_pipeline, needs_whole_models

# Where each container keeps the parts that read its input.
BRANCHES = {
    ColumnTransformer: ["transformers", "transformers_"],
    FeatureUnion: ["transformer_list"],
}
# The fold of this thread's model, and the positions and pandas index of the rows it was last given.
_reading: ContextVar[tuple[Any, Any, Any]] = ContextVar("reading", default=(None, None, None))

# What each container above a step selects: a FeatureUnion `None`, and a remainder `...`.
Columns = tuple[Any, ...]


class StandIn(BaseEstimator):
    """Passes for the user's `step`. Its clones share whatever it has worked out."""

    def __init__(self, step: Any) -> None:
        self.step, self.tags = step, get_tags(step)

    def __sklearn_clone__(self) -> Self:
        return copy.copy(self)

    def __sklearn_tags__(self) -> Tags:
        return self.tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from these rows alone."""
        self.fit_transform(X, y)
        return self


class Source(Protocol):
    """Makes stand-ins of one kind."""

    def suits(self, step: Any, columns: Columns) -> bool:
        """Whether the step is of this kind."""

    def stand_in(self, step: Any, columns: Columns) -> Any:
        """Return what to fit in the step's place, or `None`."""


class StandIns:
    """Gives strategies stand-ins. Equal steps on the same columns get the same one."""

    def __init__(self, *sources: Source) -> None:
        self._sources = sources
        self._candidates: dict[int, Candidate] = {}
        self._made: dict[str, Any] = {}

    def apply(self, strategy: FitStrategy) -> FitStrategy:
        """Return a strategy with the same results, which uses stand-ins wherever it can."""
        swapped = [*map(self._swapped, strategy.candidates)]
        if swapped == strategy.candidates:
            return strategy
        return WithStandIns(strategy.candidates, replace(strategy, candidates=swapped))

    def _swapped(self, candidate: Candidate) -> Candidate:
        if candidate.number not in self._candidates:
            self._candidates[candidate.number] = candidate
            with suppress(Exception):  # a malformed model fails in its own words
                model = _swap_readers(candidate.model, self._stand_in)
                if model is not candidate.model:
                    self._candidates[candidate.number] = replace(candidate, model=model)
        return self._candidates[candidate.number]

    def _stand_in(self, step: Any, columns: Columns) -> Any:
        source = next((source for source in self._sources if source.suits(step, columns)), None)
        if source is None or (key := fingerprint(step, columns)) is None:
            return step
        if key not in self._made:
            self._made[key] = None
            with suppress(Exception):  # the step will then fail, or not, as it always would
                self._made[key] = source.stand_in(step, columns)
        return self._made[key] or step


@dataclass(frozen=True)
class WithStandIns(FitStrategy):
    """Some candidates, and their strategy with stand-ins among their steps."""

    swapped: FitStrategy

    def shortcut(self, inputs: Inputs, data: FoldData, spent: float) -> Results:
        """Fit with the stand-ins. A model that is looked into then gets the real steps."""

        def inputs_with_rows(part: FoldPart) -> Any:
            X = inputs(part)
            _reading.set((data, data.rows[part], getattr(X, "index", None)))
            return X

        if not needs_whole_models(data.spec):
            return iter(copy_context().run(self.swapped.run, inputs_with_rows, data, spent).items())
        [candidate] = self.swapped.candidates
        spent += fit(model := candidate.unfitted(), inputs("fit"), data, candidate.params)
        return iter([(candidate.number, finish(_swap_readers(model, _real), inputs, data, spent))])


def rows_being_read(X: Any) -> tuple[FoldData, np.ndarray] | None:
    """Return the fold and the positions of a frame's rows. Only the fold's own thread can tell."""
    data, rows, index = _reading.get()
    return (data, rows) if type(X) is pd.DataFrame and X.size and X.index.equals(index) else None


def _real(step: Any, columns: Columns) -> Any:
    return step.real() if isinstance(step, StandIn) else step


def _swap_readers(model: Any, swap: Callable[[Any, Columns], Any], columns: Columns = ()) -> Any:
    """Return the model with `swap` applied to each step or pipeline that reads the raw input."""
    chain, new = is_pipeline(model), swap(model, columns)
    if new is not model or not (chain or type(model) in BRANCHES) or has_callbacks(model):
        return new
    for attribute in ["steps"] if chain else BRANCHES[type(model)]:
        parts = list(getattr(model, attribute, ()))
        for place, (name, part, *selected) in enumerate(parts[:1] if chain else parts):
            below = columns if chain else (*columns, *(selected or [None]))
            if (new := _swap_readers(part, swap, below)) is not part:
                parts[place] = (name, new, *selected)
                model = copy_with(model, **{attribute: parts})
    if type(model) is ColumnTransformer:
        rest = _swap_readers(model.remainder, swap, (*columns, ...))
        model = model if rest is model.remainder else copy_with(model, remainder=rest)
    return model
