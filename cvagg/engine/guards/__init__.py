"""Keep a model from seeing what it is tested on: refuse certain leaks, and report likely ones."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import clone

from ...core.columns import plain
from ...core.design import Finding
from ...core.splits import mask_of
from ...temporal.times import instants
from ...temporal.walk_forward import WalkForward
from ..estimators import (
    PREDICTING,
    Role,
    check_clones,
    is_frozen,
    is_search,
    offsets_in,
    parts_of,
    predicts,
)
from .inner_splits import NO_PARTITION, DesignReader, earlier_steps

if TYPE_CHECKING:
    from ..plan import Plan

# Arguments of `fit` in scikit-learn, the boosters, TabNet and Keras, in lower case.
VALIDATION_SETS = {"eval_set", "eval_x", "x_val", "x_valid", "valid_sets", "validation_data"}
STARTING_MODELS = {"init_model", "xgb_model"}


def check_estimator(estimator: Any, name: str) -> None:
    """Refuse what is no estimator."""
    if isinstance(estimator, type):
        raise TypeError(f"{name} is a class. Pass an instance: {estimator.__name__}().")
    # scikit-learn 1.6 also reads the older kind of tags, such as CatBoost 1.2.8 has.
    has_tags = hasattr(estimator, "__sklearn_tags__") or hasattr(estimator, "_get_tags")
    if not (hasattr(estimator, "fit") and has_tags):
        raise TypeError(
            f"{name} must be a scikit-learn estimator, but it is a {type(estimator).__name__}. "
            "For another kind of model, record its predictions with cvagg.PooledCV."
        )


def check_model(estimator: Any, params: Mapping[str, Any], name: str = "estimator") -> None:
    """Refuse what is no estimator, or would learn from more than each fold's training rows."""
    check_estimator(estimator, name)
    refuse(_model_leaks(estimator, params, name))


def refuse(leaks: Iterable[Finding]) -> None:
    """Raise the first of these leaks, if there is one."""
    for leak in leaks:
        raise ValueError(f"{leak.message} {leak.advice}")


def tolerated_leaks(estimator: Any, params: Mapping[str, Any], plan: "Plan") -> tuple[Finding, ...]:
    """Return one finding for each kind of leak that `evaluate` refuses and scikit-learn takes."""
    first: dict[str, Finding] = {}
    for leak in chain(_model_leaks(estimator, params, "estimator"), split_leaks(plan)):
        first.setdefault(leak.code, leak)
    return tuple(first.values())


def _model_leaks(estimator: Any, params: Mapping[str, Any], name: str) -> Iterator[Finding]:
    given = {k: k.rpartition("__")[2].lower() for k, value in params.items() if value is not None}
    frozen = [f"the fit parameter {key!r}" for key in given if given[key] in STARTING_MODELS]
    before_stopping: list[Any] = []
    for part in parts_of(estimator, frozen=True):
        check_clones(part.estimator)
        state = getattr(part.estimator, "__dict__", {})
        # Left to the fit, the splitter might first ask for dates, which would not help.
        if "final_estimator" in state and isinstance(state.get("cv"), WalkForward):
            raise ValueError(f"A stack cannot take WalkForward as its own cv. {NO_PARTITION}")
        frozen += _frozen_predictor(part.estimator, part.role)
        if isinstance(part.estimator, DesignReader):
            before_stopping += earlier_steps(part)
    if not is_search(estimator):  # it may be fitted, so `copy_unfitted` must not have to copy it
        clone(estimator)
    if frozen:
        yield Finding(
            "frozen-model",
            f"{name} relies on a model that is frozen ({frozen[0]}). No fold would refit it, and "
            "it may have seen their test rows.",
            {"model": frozen[0]},
            "Pass the model unfitted. If it was trained on other data, add its predictions to X "
            'as a column, or score it with cv="prefit" or from_predictions.',
        )
    for key in (key for key in given if given[key] in VALIDATION_SETS):
        yield Finding(
            "validation-set",
            f"The fit parameter {key!r} gives every fold the same validation rows, so a model "
            "may stop early on the rows that it is tested on.",
            {"parameter": key},
            "Leave it out, and use cvagg.EarlyStopping(model), which takes validation rows from "
            "each fold's training rows.",
        )
    for key in offsets_in(estimator, params):
        yield Finding(
            "offset",
            f"The fit parameter {key!r} is needed to predict too, but reaches only fit, so the "
            "test rows would be predicted without it.",
            {"parameter": key},
            "For an exposure, fit y / exposure with params={'sample_weight': exposure}. Otherwise "
            "make it a column of X that your model reads, or loop over cvagg.PooledCV.",
        )
    for step in before_stopping:
        if getattr(step, "_sampling_type", None) == "over-sampling":
            yield Finding(
                "oversampled-validation",
                f"{type(step).__name__} comes before EarlyStopping, which would validate on "
                "copies or blends of its training rows, and stop too late.",
                {"sampler": type(step).__name__},
                "Move that step inside, as in EarlyStopping(make_pipeline(sampler, model)).",
            )


def _frozen_predictor(part: Any, role: Role) -> Iterator[str]:
    """Describe a part, if it is a predictor that the folds would use as it is."""
    if isinstance(part, MethodType):
        # A clusterer's `predict` makes a feature, as a transformer does.
        if part.__name__ in PREDICTING and not hasattr(part.__self__, "fit_predict"):
            yield f"{type(part.__self__).__name__}.{part.__name__}"
    elif is_frozen(part):
        # KMeans can do both. What voting and stacking call `transform` is predictions.
        transforms = hasattr(part, "transform") and not hasattr(part, "named_estimators_")
        if role is Role.FINAL or (predicts(part) and not (transforms and role is Role.TRANSFORMER)):
            yield f"a fitted {type(vars(part).get('estimator', part)).__name__}"
    elif isinstance(cv := vars(part).get("cv"), str) and cv == "prefit":
        yield f"{type(part).__name__} with cv='prefit'"
    elif vars(part).get("prefit") is True:
        yield f"{type(part).__name__} with prefit=True"


def split_leaks(plan: "Plan") -> Iterator[Finding]:
    """Yield what each fold leaks. Training on the future has no proper use, and always raises."""
    rows, dates = plan.rows, plan.rows.time
    for position, split in enumerate(plan.splits):
        name, train, test = plan.folds.name(position), split.train, split.test
        if not len(train) or not len(test):
            message = f"Fold {name} has no {'test' if len(train) else 'training'} rows."
            advice = "Use fewer folds, or another splitter."
            yield Finding("empty-fold", message, {"fold": name}, advice)
            continue
        if len(both := test[mask_of(train, split.n_rows)[test]]):
            yield Finding(
                "row-in-both",
                f"Fold {name} trains on row {both[0]} and tests it too.",
                {"fold": name, "row": int(both[0])},
                "Give cv disjoint train and test positions.",
            )
        # A panel has each group on both sides of a cut in time, by design.
        if rows.group is not None and rows.group_names is not None and not plan.folds.temporal:
            tested = rows.group[test]
            if len(both := tested[mask_of(rows.group[train], len(rows.group_names))[tested]]):
                yield Finding(
                    "group-in-both",
                    f"Fold {name} has group {plain(rows.group_names[both[0]])!r} in both its "
                    "training and its test rows.",
                    {"fold": name, "n_rows": len(both)},
                    "Use a splitter that keeps groups whole, such as GroupKFold or "
                    "StratifiedGroupKFold, or leave out groups.",
                )
        if dates is not None:
            clock = instants(dates)
            last, first = train[np.argmax(clock[train])], test[np.argmin(clock[test])]
            if clock[last] > clock[first]:
                raise ValueError(
                    f"Fold {name} trains on {dates[last]} and tests {dates[first]}, which is "
                    "earlier: the splitter follows row order, and X is not in time order. Sort X "
                    "and y with sort_index(), or use cv=cvagg.WalkForward(X.index)."
                )
