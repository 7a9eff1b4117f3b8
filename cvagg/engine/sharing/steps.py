"""Fit the leading steps that pipelines have in common once a fold."""

import sys
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ...core.fingerprint import fingerprint
from ..chosen import chosen_params
from ..estimators import fit_transform, is_passthrough, params_of, parts_of
from ..guards.inner_splits import DESIGN
from ..spec import FoldData, Inputs
from ..worker import through
from .plain import Candidate, FitStrategy, RandomStates, Results, copy_with, has_callbacks


def is_pipeline(model: Any) -> bool:
    """Whether this is scikit-learn's pipeline or imbalanced-learn's, and only runs steps in turn.

    A subclass may do anything.
    """
    if type(model) not in (Pipeline, getattr(sys.modules.get("imblearn.pipeline"), "Pipeline", 0)):
        return False
    names = [name for name, _ in model.steps]
    extras = model.memory, model.verbose, getattr(model, "transform_input", None)
    return not any(extras) and not has_callbacks(model) and len(set(names)) == len(names) > 0


def first_step_key(candidate: Candidate) -> str | None:
    """Return a key for the fit of a pipeline's first step, or `None` if it cannot be shared."""
    if not is_pipeline(candidate.model) or len(candidate.model.steps) == 1:
        return None
    step, params = candidate.model.steps[0][1], candidate.params
    prefixes = tuple(f"{name}__" for name, _ in candidate.model.steps)
    can_share = (
        (is_passthrough(step) or hasattr(step, "get_params"))
        and all(key.startswith(prefixes) for key in params)
        # The design describes the rows before they are resampled.
        and not (hasattr(step, "fit_resample") and any(key.endswith(DESIGN) for key in params))
        and not any(_needs_each_fit(part.estimator) for part in parts_of(step, frozen=True))
    )
    fit = type(candidate.model), step, params_of(prefixes[0], params)
    return fingerprint(*fit) if can_share else None


def _needs_each_fit(part: Any) -> bool:
    """Whether it has callbacks, or might draw from a generator that `RandomStates` cannot watch."""
    unseeded = getattr(part, "random_state", 0) is None
    return has_callbacks(part) or (unseeded and not type(part).__module__.startswith("sklearn."))


def after_first_step(candidate: Candidate) -> Candidate:
    """Return what follows a pipeline's first step."""
    (first, _), *steps = candidate.model.steps
    name, last = steps[-1]
    if len(steps) == 1 and not is_passthrough(last):
        return Candidate(candidate.number, last, params_of(f"{name}__", candidate.params))
    params = {k: value for k, value in candidate.params.items() if k.split("__")[0] != first}
    return Candidate(candidate.number, type(candidate.model)(steps), params)


@dataclass(frozen=True)
class SharedStep(FitStrategy):
    """Pipelines with the same first step, and the strategies for what follows it."""

    behind: list[FitStrategy]

    def shortcut(self, inputs: Inputs, data: FoldData, spent: float) -> Results:
        """Fit the step, and hand what it gives to the strategies behind it."""
        first, behind = self.candidates[0], self.behind
        start, states = perf_counter(), RandomStates.now()
        try:
            step, inputs, data = _fit_first_step(first, inputs, data)
        except Exception:
            return
        seconds, chosen = spent + perf_counter() - start, chosen_params(step)
        if RandomStates.now() != states:  # the others must draw numbers of their own
            behind = [FitStrategy([after_first_step(first)])]
        for strategy in behind:
            for number, result in strategy.run(inputs, data, seconds).items():
                fitted = all(failure.stage != "fit" for failure in result.failures)
                yield number, replace(result, chosen=chosen + result.chosen) if fitted else result


def _fit_first_step(first: Candidate, inputs: Inputs, data: FoldData) -> tuple[Any, Inputs, Any]:
    """Fit the step as its pipeline would. Return it, and what the next step gets."""
    name, step = first.model.steps[0]
    if is_passthrough(step):
        return step, inputs, data
    step, params = clone(step), data.fit_params(params_of(f"{name}__", first.params))
    X, y = inputs("fit"), data.y("fit")
    samples = type(first.model) is not Pipeline and hasattr(step, "fit_resample")
    if samples == hasattr(step, "transform"):
        raise TypeError("A step must either resample or transform.")
    if samples:
        X, y = step.fit_resample(X, y, **params)
        return step, through([], inputs, X), copy_with(data, y=through([], data.y, y))
    y_before = fingerprint(y)
    X = fit_transform(step, X, y, params)
    if y_before is None or fingerprint(y) != y_before:
        raise ValueError("In a pipeline, later steps would see what this one did to y.")
    return step, through([step], inputs, X), data
