"""What a fitted model chose for itself: a search's winner, a number of trees, a penalty."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.provenance import plain_param
from .estimators import class_names, parts_of

# Fitted attributes that hold a choice. The second lot are mere estimates in other estimators.
CHOSEN = ("best_iteration_", "best_threshold_")
CHOSEN_BY_CV = ("alpha_", "C_", "l1_ratio_", "n_features_", "n_nonzero_coefs_")


class Choice(NamedTuple):
    """One chosen value."""

    owner: str  # the estimator that chose it, or the name that the user gave to its branch
    name: str
    value: Any  # as JSON can hold it


def chosen_params(model: Any) -> list[Choice]:
    """List the choices of a fitted model and of its parts, at any depth.

    The names of pipeline steps play no part, so a pipeline that was fitted step by step gives
    the same list as one that was fitted whole.
    """
    return [
        Choice("__".join(map(str, branch)) or type(part).__name__.lower(), name, plain_param(value))
        for part, _, holders, branch in parts_of(model, fitted=True)
        for name, value in _choices(part)
        # `EarlyStopping` speaks for its booster, which may count the same rounds itself.
        if name != "n_iter" or not any("best_iteration_" in vars(holder) for holder in holders)
    ]


def fold_params(folds: Sequence[Sequence[Choice]]) -> tuple[dict[str, Any], ...]:
    """Name each fold's choices. A name that two parts of a model share gets its owner's too."""
    counts = (Counter(choice.name for choice in fold) for fold in folds)
    shared = {name for count in counts for name in count if count[name] > 1}
    named: tuple[dict[str, Any], ...] = tuple({} for _ in folds)
    for params, fold in zip(named, folds, strict=True):
        owners: Counter[tuple[str, str]] = Counter()
        for owner, name, value in fold:
            owners[owner, name] += 1
            number = f"-{owners[owner, name]}" if owners[owner, name] > 1 else ""
            params[f"{owner}{number}__{name}" if name in shared else name] = value
    return named if any(named) else ()


def _choices(model: Any) -> Iterator[tuple[str, Any]]:
    """Yield what an estimator chose itself, leaving out the choices of its parts."""
    state = vars(model)
    if isinstance(best := state.get("best_params_"), dict):
        yield from best.items()
    for name in filter(state.__contains__, CHOSEN + CHOSEN_BY_CV):
        chooses = name in CHOSEN or any(kind.endswith(("CV", "IC")) for kind in class_names(model))
        if chooses and (values := np.ravel(state[name]).tolist()) and values[0] is not None:
            yield name.rstrip("_"), values[0] if values.count(values[0]) == len(values) else values
    stops_early = state.get("do_early_stopping_", state.get("early_stopping")) in (True,)
    if stops_early and hasattr(model, "n_iter_"):
        yield "n_iter", model.n_iter_
    elif state.get("n_iter_no_change") and "n_estimators_" in state:
        yield "n_estimators", state["n_estimators_"]
