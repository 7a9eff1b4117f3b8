"""Do once the work that several candidates, folds or runs have in common.

`choose_strategies` groups candidates, `StandIns.apply` lets a group read token counts and coded
columns, and `FitStrategy.run` fits it on one fold. `FoldCache` loads and saves what a fold gave.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ...core.fingerprint import fingerprint
from ..chosen import chosen_params
from ..estimators import fit_transform, has_callbacks, is_passthrough, params_of, parts_of
from ..guards.inner_splits import DESIGN
from ..spec import FitSpec, FoldData, Inputs
from ..worker import transformed_by
from .plain import (
    Candidate,
    FitStrategy,
    RandomStates,
    Results,
    can_share_steps,
    copy_with,
    is_pipeline,
)
from .sizes import NestedSizes, key_without_size, size_of


def choose_strategies(candidates: list[Candidate], spec: FitSpec) -> list[FitStrategy]:
    """Group candidates by the work that they can share within a fold."""
    can_share = len(candidates) > 1 and can_share_steps(spec)
    groups: dict[Any, list[Candidate]] = {}
    for one in candidates:
        key = None
        if can_share and not one.pairwise:
            with suppress(Exception):  # settings that cannot be read are for the fit to judge
                key = _first_step_key(one) or key_without_size(one, len(spec.rows))
        groups.setdefault(key or one.number, []).append(one)
    return [_strategy(group, spec) for group in groups.values()]


def _strategy(group: list[Candidate], spec: FitSpec) -> FitStrategy:
    if len(group) == 1:
        return FitStrategy(group)
    if is_pipeline(group[0].model):
        return SharedStep(group, choose_strategies([*map(_after_first_step, group)], spec))
    return NestedSizes(sorted(group, key=size_of))


def _first_step_key(candidate: Candidate) -> str | None:
    """Return a key for the fit of a pipeline's first step, or `None` if it cannot be shared."""
    if not is_pipeline(candidate.model) or len(candidate.model.steps) == 1:
        return None
    step, params = candidate.model.steps[0][1], candidate.params
    prefixes = tuple(f"{name}__" for name, _ in candidate.model.steps)
    samples = type(candidate.model) is not Pipeline and hasattr(step, "fit_resample")
    can_share = (
        (is_passthrough(step) or samples != hasattr(step, "transform"))
        # The design describes the rows before they are resampled.
        and not (samples and any(key.endswith(DESIGN) for key in params))
        and all(key.startswith(prefixes) for key in params)
        and not any(_needs_each_fit(part.estimator) for part in parts_of(step, frozen=True))
    )
    fit = type(candidate.model), step, params_of(prefixes[0], params)
    return fingerprint(*fit) if can_share else None


def _needs_each_fit(part: Any) -> bool:
    """Whether it has callbacks, or might draw from a generator that `RandomStates` cannot watch."""
    unseeded = getattr(part, "random_state", 0) is None
    return has_callbacks(part) or (unseeded and not type(part).__module__.startswith("sklearn."))


def _after_first_step(candidate: Candidate) -> Candidate:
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
        step, inputs, data = _fit_first_step(first, inputs, data)
        seconds, chosen = spent + perf_counter() - start, chosen_params(step)
        if RandomStates.now() != states:  # the others must draw numbers of their own
            behind = [FitStrategy([_after_first_step(first)])]
        for strategy in behind:
            for number, result in strategy.run(inputs, data, seconds).items():
                yield number, replace(result, chosen=chosen + result.chosen)


def _fit_first_step(first: Candidate, inputs: Inputs, data: FoldData) -> tuple[Any, Inputs, Any]:
    """Fit the step as its pipeline would. Return it, and what the next step gets."""
    name, step = first.model.steps[0]
    if is_passthrough(step):
        return step, inputs, data
    step, params = clone(step), data.fit_params(params_of(f"{name}__", first.params))
    X, y = inputs("fit"), data.y("fit")
    if not hasattr(step, "transform"):  # a sampler: the rows are still scored as they were
        X, y = step.fit_resample(X, y, **params)
        return step, transformed_by([], inputs, X), copy_with(data, y=transformed_by([], data.y, y))
    y_before = fingerprint(y)
    X = fit_transform(step, X, y, params)
    if y_before is None or fingerprint(y) != y_before:
        raise ValueError("In a pipeline, later steps would see what this one did to y.")
    return step, transformed_by([step], inputs, X), data
