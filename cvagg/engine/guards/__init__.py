"""Keep a model from seeing what it is tested on: refuse certain leaks, and report likely ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...core.columns import plain
from ...core.design import Finding
from ...core.splits import mask_of
from ...temporal.times import instants
from ..estimators import (
    PREDICTING,
    Part,
    Role,
    check_clones,
    check_estimator,
    is_frozen,
    parts_of,
    predicts,
)
from .copied_rows import copy_findings
from .dated_rows import advice_on_dates, date_findings, index_dates
from .inner_splits import (
    DESIGN,
    DesignReader,
    design_params,
    earlier_steps,
    fit_model,
    reads_design,
    tuning_findings,
)
from .same_folds import fingerprints

if TYPE_CHECKING:
    from ..plan import Plan

__all__ = [
    "DESIGN",
    "advice_on_dates",
    "check_folds",
    "check_model",
    "design_params",
    "examined",
    "fit_model",
    "index_dates",
    "reads_design",
    "tolerated_leaks",
    "tuning_findings",
]

# Arguments of `fit` in scikit-learn, the boosters, TabNet and Keras, in lower case.
VALIDATION_SETS = {"eval_set", "eval_x", "x_val", "x_valid", "valid_sets", "validation_data"}
STARTING_MODELS = {"init_model", "xgb_model"}


def check_model(estimator: Any, params: Mapping[str, Any], name: str = "estimator") -> None:
    """Refuse what is no estimator, or would learn from more than each fold's training rows."""
    check_estimator(estimator, name)
    _refuse(_model_leaks(estimator, params, name))


def check_folds(plan: "Plan") -> None:
    """Refuse folds that are empty, or train on a row or group that they test, or on the future."""
    _refuse(_split_leaks(plan))


def examined(plan: "Plan", X: Any, dates: pd.Index | None, shuffles: bool) -> "Plan":
    """Return the plan with X's fingerprints and findings. `dates` are the rows' known times."""
    findings = (
        *date_findings(plan, X, dates, shuffles),
        *copy_findings(X, plan.rows.task, plan.rows.truth, plan.splits),
    )
    rows = replace(plan.rows, fingerprints=fingerprints(X))
    return replace(plan, rows=rows, folds=replace(plan.folds, findings=findings))


def tolerated_leaks(estimator: Any, params: Mapping[str, Any], plan: "Plan") -> tuple[Finding, ...]:
    """Return one finding for each kind of leak that `evaluate` refuses and scikit-learn takes.

    Time folds that train on the future have no proper use, and raise here too.
    """
    first: dict[str, Finding] = {}
    for leak in chain(_model_leaks(estimator, params, "estimator"), _split_leaks(plan)):
        first.setdefault(leak.code, leak)
    return tuple(first.values())


def _refuse(leaks: Iterable[Finding]) -> None:
    for leak in leaks:
        raise ValueError(f"{leak.message} {leak.advice}")


def _model_leaks(estimator: Any, params: Mapping[str, Any], name: str) -> Iterator[Finding]:
    parts = list(parts_of(estimator, frozen=True))
    for part in parts:
        check_clones(part.estimator)
    if what := next(_frozen_predictors(parts, params), None):
        yield Finding(
            "frozen-model",
            f"{name} relies on a model that is frozen ({what}). No fold would refit it, and it "
            "may have seen their test rows.",
            {"model": what},
            "Pass the model unfitted. If it was trained on other data, add its predictions to X "
            "as a column, or score them with from_predictions.",
        )
    if key := _given(params, VALIDATION_SETS):
        yield Finding(
            "validation-set",
            f"The fit parameter {key!r} gives every fold the same validation rows, so a model "
            "may stop early on the rows that it is tested on.",
            {"parameter": key},
            "Leave it out, and use cvagg.EarlyStopping(model), which takes validation rows from "
            "each fold's training rows.",
        )
    stoppers = (part for part in parts if isinstance(part.estimator, DesignReader))
    for step in chain.from_iterable(map(earlier_steps, stoppers)):
        if getattr(step, "_sampling_type", None) != "over-sampling":
            continue
        sampler = type(step).__name__
        yield Finding(
            "oversampled-validation",
            f"{sampler} comes before EarlyStopping, which would validate on copies or blends of "
            "its training rows, and stop too late.",
            {"sampler": sampler},
            "Move that step inside, as in EarlyStopping(make_pipeline(sampler, model)).",
        )


def _given(params: Mapping[str, Any], arguments: set[str]) -> str | None:
    """Return the first fit parameter that gives one of these arguments, to whichever step."""
    named = (key for key in params if key.rpartition("__")[2].lower() in arguments)
    return next((key for key in named if params[key] is not None), None)


def _frozen_predictors(parts: list[Part], params: Mapping[str, Any]) -> Iterator[str]:
    """Describe each predictor that the folds would use as it is."""
    if key := _given(params, STARTING_MODELS):
        yield f"the fit parameter {key!r}"
    for part, role, *_ in parts:
        if isinstance(part, MethodType):
            # A clusterer's `predict` makes a feature, as a transformer does.
            if part.__name__ in PREDICTING and not hasattr(part.__self__, "fit_predict"):
                yield f"{type(part.__self__).__name__}.{part.__name__}"
        elif is_frozen(part):
            # KMeans can do both. What voting and stacking call `transform` is predictions.
            transforms = hasattr(part, "transform") and not hasattr(part, "named_estimators_")
            makes_features = transforms and role is Role.TRANSFORMER
            if role is Role.FINAL or (predicts(part) and not makes_features):
                yield f"a fitted {type(vars(part).get('estimator', part)).__name__}"
        elif isinstance(cv := vars(part).get("cv"), str) and cv == "prefit":
            yield f"{type(part).__name__} with cv='prefit'"
        elif vars(part).get("prefit") is True:
            yield f"{type(part).__name__} with prefit=True"


def _split_leaks(plan: "Plan") -> Iterator[Finding]:
    """Yield what each fold leaks. Raise for a time fold that trains on the future."""
    rows, folds, dates = plan.rows, plan.folds, plan.rows.time
    clock = None if dates is None else instants(dates)
    for position, split in enumerate(plan.splits):
        name, train, test = folds.name(position), split.train, split.test
        if not len(train) or not len(test):
            yield Finding(
                "empty-fold",
                f"Fold {name} has no {'test' if len(train) else 'training'} rows.",
                {"fold": name},
                "Use fewer folds, or another splitter.",
            )
            continue
        if len(both := test[mask_of(train, split.n_rows)[test]]):
            yield Finding(
                "row-in-both",
                f"Fold {name} trains on row {both[0]} and tests it too.",
                {"fold": name, "row": int(both[0])},
                "Give cv disjoint train and test positions.",
            )
        # A panel has each group on both sides of a cut in time, by design.
        if rows.group is not None and rows.group_names is not None and not folds.temporal:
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
        if dates is not None and clock is not None:
            last, first = train[np.argmax(clock[train])], test[np.argmin(clock[test])]
            if clock[last] > clock[first]:
                raise ValueError(
                    f"Fold {name} trains on {dates[last]} and tests {dates[first]}, which is "
                    "earlier: the splitter follows row order, and X is not in time order. Sort X "
                    "and y with sort_index(), or use cv=cvagg.WalkForward(X.index)."
                )
