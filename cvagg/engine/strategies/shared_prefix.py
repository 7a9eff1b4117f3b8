"""Fit the leading steps that pipelines have in common once a fold."""

import copy
import sys
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..chosen import chosen_params
from ..estimators import fit_transform, is_passthrough, params_of
from ..fingerprint import sameness
from ..guards import DESIGN
from ..respond import through
from ..seeds import RandomStates
from ..spec import FoldData, Inputs, Part
from .plain import Candidate, FitStrategy, Results, has_callbacks


def is_pipeline(model: Any) -> bool:
    """Whether this is scikit-learn's pipeline or imbalanced-learn's. A subclass may do anything."""
    sampling = getattr(sys.modules.get("imblearn.pipeline"), "Pipeline", None)
    return type(model) in (Pipeline, sampling)


def only_chains(pipeline: Any) -> bool:
    """Whether a pipeline does nothing but run its steps in turn."""
    names = [name for name, _ in pipeline.steps]
    extras = pipeline.memory, pipeline.verbose, getattr(pipeline, "transform_input", None)
    return not any(extras) and not has_callbacks(pipeline) and 0 < len(set(names)) == len(names)


def first_step_key(candidate: Candidate) -> str | None:
    """Return a key for the fit of a pipeline's first step, or `None` if it cannot be shared."""
    model = candidate.model
    names = [name for name, _ in model.steps]
    addressed = all("__" in key and key.split("__")[0] in names for key in candidate.params)
    if not (only_chains(model) and addressed and len(names) > 1):
        return None
    name, step = model.steps[0]
    if not is_passthrough(step):
        if not hasattr(step, "get_params"):
            return None
        parts = [step, *step.get_params().values()]
        if has_callbacks(*parts) or any(map(_may_be_random, parts)):
            return None
        if hasattr(step, "fit_resample") and any(key.endswith(DESIGN) for key in candidate.params):
            return None  # the design describes the rows before they are resampled
    return sameness((type(model), step, params_of(f"{name}__", candidate.params)))


def _may_be_random(part: Any) -> bool:
    """Whether an unseeded step might draw from a generator that `RandomStates` cannot watch."""
    unseeded = getattr(part, "random_state", 0) is None
    return unseeded and not type(part).__module__.startswith("sklearn.")


def rest_of(candidate: Candidate) -> Candidate:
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

    def run(self, inputs: Inputs, data: FoldData, spent: float = 0.0) -> Results:
        """Fit the step, and hand what it gives to the strategies behind it."""
        alone, behind = self.candidates, self.behind
        start, chance = perf_counter(), RandomStates.now()
        try:
            shared = _fit_first_step(alone[0], inputs, data)
        except Exception:  # each pipeline will fail in its own words
            shared = None
        if shared is not None:
            step, next_inputs, next_data = shared
            seconds, chosen = spent + perf_counter() - start, chosen_params(step)
            drew = RandomStates.now() != chance  # then the others must draw numbers of their own
            alone, behind = (
                (alone[1:], [FitStrategy([rest_of(alone[0])])]) if drew else ([], behind)
            )
            for strategy in behind:
                for number, result in strategy.run(next_inputs, next_data, seconds):
                    fitted = all(failure.stage != "fit" for failure in result.failures)
                    yield (
                        number,
                        replace(result, chosen=chosen + result.chosen) if fitted else result,
                    )
        yield from FitStrategy(alone).run(inputs, data, spent)


def _fit_first_step(
    candidate: Candidate, inputs: Inputs, data: FoldData
) -> tuple[Any, Inputs, FoldData] | None:
    """Fit the step as its pipeline would. Return it, and what the next step gets."""
    name, step = candidate.model.steps[0]
    if is_passthrough(step):
        return step, inputs, data
    step, params = clone(step), data.fit_params(params_of(f"{name}__", candidate.params))
    X, y = inputs("fit"), data.y("fit")
    samples = type(candidate.model) is not Pipeline and hasattr(step, "fit_resample")
    if samples == hasattr(step, "transform"):  # a step must do one or the other
        return None
    if samples:
        X, y = step.fit_resample(X, y, **params)
        return step, through([], inputs, X), _resampled(data, y)
    y_before = sameness(y)
    X = fit_transform(step, X, y, params)
    if y_before is None or sameness(y) != y_before:
        return None  # in a pipeline, later steps would see what this one did to y
    return step, through([step], inputs, X), data


def _resampled(data: FoldData, y_fit: Any) -> FoldData:
    """Return the fold with another truth to fit on. Its rows are still scored as they were."""

    def y(part: Part) -> Any:
        return copy.deepcopy(y_fit) if part == "fit" else data.y(part)

    resampled = copy.copy(data)
    resampled.y = y  # type: ignore[method-assign]
    return resampled
