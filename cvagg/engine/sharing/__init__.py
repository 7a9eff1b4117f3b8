"""Do once the work that several candidates, folds or runs have in common.

`choose_strategies` groups candidates, `SharedTokens.apply` lets a group read token counts, and
`FitStrategy.run` fits it on one fold. `FoldCache` loads and saves what a fold gave.
"""

from typing import Any

from ..inputs import routing_enabled
from ..spec import FitSpec
from .cache import FoldCache
from .plain import Candidate, FitStrategy, needs_whole_models
from .sizes import NestedSizes, key_without_size, size_of
from .steps import SharedStep, after_first_step, first_step_key, is_pipeline
from .tokens import SharedTokens

__all__ = ["Candidate", "FitStrategy", "FoldCache", "SharedTokens", "choose_strategies"]


def choose_strategies(candidates: list[Candidate], spec: FitSpec) -> list[FitStrategy]:
    """Group candidates by the work that they can share within a fold."""
    routed = bool(spec.fit_params) and routing_enabled()
    if len(candidates) == 1 or needs_whole_models(spec) or routed:
        return [FitStrategy([candidate]) for candidate in candidates]
    groups: dict[Any, list[Candidate]] = {}
    for candidate in candidates:
        groups.setdefault(_sharing_key(candidate, spec) or candidate.number, []).append(candidate)
    return [_strategy(group, spec) for group in groups.values()]


def _sharing_key(candidate: Candidate, spec: FitSpec) -> str | None:
    if candidate.pairwise:
        return None
    if is_pipeline(candidate.model):
        return first_step_key(candidate)
    return key_without_size(candidate, len(spec.rows))


def _strategy(group: list[Candidate], spec: FitSpec) -> FitStrategy:
    if len(group) == 1:
        return FitStrategy(group)
    if is_pipeline(group[0].model):
        return SharedStep(group, choose_strategies([*map(after_first_step, group)], spec))
    return NestedSizes(sorted(group, key=lambda candidate: size_of(candidate.model)))
