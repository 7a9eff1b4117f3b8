"""Do once the work that several candidates, folds or runs have in common.

`choose_strategies` groups candidates, `SharedTokens.apply` lets a group read token counts, and
`FitStrategy.run` fits it on one fold. `FoldCache` loads and saves what a fold gave.
"""

from typing import Any

from ..inputs import routing_enabled
from ..spec import FitSpec
from .plain import Candidate, FitStrategy, needs_whole_models
from .sizes import NestedSizes, key_without_size, size_of
from .steps import SharedStep, after_first_step, first_step_key, is_pipeline


def choose_strategies(candidates: list[Candidate], spec: FitSpec) -> list[FitStrategy]:
    """Group candidates by the work that they can share within a fold."""
    if len(candidates) == 1 or needs_whole_models(spec) or (spec.fit_params and routing_enabled()):
        return [FitStrategy([candidate]) for candidate in candidates]
    groups: dict[Any, list[Candidate]] = {}
    for one in candidates:
        key = not one.pairwise and (first_step_key(one) or key_without_size(one, len(spec.rows)))
        groups.setdefault(key or one.number, []).append(one)
    return [_strategy(group, spec) for group in groups.values()]


def _strategy(group: list[Candidate], spec: FitSpec) -> FitStrategy:
    if len(group) == 1:
        return FitStrategy(group)
    if is_pipeline(group[0].model):
        return SharedStep(group, choose_strategies([*map(after_first_step, group)], spec))
    return NestedSizes(sorted(group, key=size_of))
