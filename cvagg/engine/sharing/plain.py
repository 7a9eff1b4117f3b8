"""The plain fit, which every shortcut must agree with, and the signs that only it will do."""

import copy
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.pipeline import Pipeline

from ...core.fingerprint import SCALARS
from ...core.sklearn_private import calls_score_method
from ..estimators import copy_unfitted, has_callbacks
from ..inputs import routing_enabled
from ..spec import FitSpec, FoldData, FoldResult, Inputs
from ..worker import fit_and_finish

Results = Iterator[tuple[int, FoldResult]]  # by the candidate's number


@dataclass(frozen=True, eq=False)
class Candidate:
    """An unfitted model, or what is left of a pipeline behind its shared steps."""

    number: int
    model: Any
    params: Mapping[str, str]  # each argument of `fit`, and its name in the spec's parameters
    pairwise: bool = False

    @cached_property
    def unfitted(self) -> Callable[[], Any]:
        """Make a new clone. A scikit-learn model that holds only scalars is copied: 10x faster."""
        is_sklearn = type(self.model).__module__.startswith("sklearn.")
        is_flat = is_sklearn and set(map(type, vars(self.model).values())) <= SCALARS
        make = partial(copy_unfitted, self.model)
        return partial(copy.copy, make()) if is_flat else make


@dataclass(frozen=True)
class FitStrategy:
    """Fits some candidates on a fold. A subclass adds a shortcut."""

    candidates: list[Candidate]

    def run(self, inputs: Inputs, data: FoldData, spent: float = 0.0) -> dict[int, FoldResult]:
        """Return each candidate's result by its number. `spent` is time that shared steps took.

        Whichever the shortcut leaves out, or fails on at any stage, is fitted on its own. So a
        candidate fails only if the plain fit does, and in its own words.
        """
        results: dict[int, FoldResult] = {}
        with suppress(Exception):  # what it has yielded by then stands
            results |= (pair for pair in self.shortcut(inputs, data, spent) if not pair[1].failures)
        for candidate in self.candidates:
            if candidate.number not in results:
                model = candidate.unfitted()
                X = data.kernel(model) if candidate.pairwise else inputs
                results[candidate.number] = fit_and_finish(model, X, data, candidate.params, spent)
        return results

    def shortcut(self, inputs: Inputs, data: FoldData, spent: float) -> Results:
        """Yield the results that can safely be had for less than a fit each."""
        return iter(())


def needs_whole_models(spec: FitSpec) -> bool:
    """Whether anything looks into a fitted model. Its `score` method answers for a part as well."""
    return spec.keep_models or any(
        scorer.params or not calls_score_method(scorer.call)
        for scorer in spec.scorers.values()
        if not (scorer.parts or scorer.scoring)  # or else it reads only predictions
    )


def can_share_steps(spec: FitSpec) -> bool:
    """Whether a model's steps may be fitted apart. Routed parameters need the whole model."""
    return not (needs_whole_models(spec) or (spec.fit_params and routing_enabled()))


def is_pipeline(model: Any) -> bool:
    """Whether this is exactly scikit-learn's or imbalanced-learn's pipeline, with no extras."""
    if type(model) not in (Pipeline, getattr(sys.modules.get("imblearn.pipeline"), "Pipeline", 0)):
        return False
    names = [name for name, _ in model.steps]
    extras = model.memory, model.verbose, getattr(model, "transform_input", None)
    usable = {name for name in names if "__" not in name and name not in vars(model)}
    return not any(extras) and not has_callbacks(model) and len(usable) == len(names) > 0


def copy_with(original: Any, **attributes: Any) -> Any:
    """Return a shallow copy with some attributes replaced."""
    changed = copy.copy(original)
    vars(changed).update(attributes)
    return changed


class RandomStates(NamedTuple):
    """The states of NumPy's and Python's global generators. A change shows that a fit drew."""

    numpy: bytes
    python: bytes

    @classmethod
    def now(cls) -> Self:
        """Read the generators, each with the normal number that it may hold in reserve."""
        numpy = np.random.get_state(legacy=False)  # noqa: NPY002
        return cls(pickle.dumps(numpy), pickle.dumps(random.getstate()))

    def restore(self, numpy: bool = True, python: bool = True) -> None:
        """Set either generator, or both."""
        if numpy:
            np.random.set_state(pickle.loads(self.numpy))  # noqa: NPY002
        if python:
            random.setstate(pickle.loads(self.python))
