"""An estimator's parts, and what can be known of them before it is fitted."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from enum import IntEnum
from functools import partial
from inspect import getclosurevars, signature
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core.fingerprint import SCALARS

PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function")
OFFSETS = {"base_margin", "init_score", "baseline"}  # in XGBoost, LightGBM and CatBoost
MOST_ITEMS_SEARCHED = 100  # in a fitted attribute that begins with a scalar, such as a vocabulary


class Role(IntEnum):
    """What a part does for the whole model. Within another part, it has the higher of the two."""

    FINAL = 0  # it answers for the model: as a pipeline's last step does, or a search's estimator
    MEMBER = 1  # it is held in any other way, as a voter is
    STACKED = 2  # its predictions are the features of a stack
    TRANSFORMER = 3  # it stands where a transformer does


class Part(NamedTuple):
    """An estimator, and its place in a model."""

    estimator: Any
    role: Role = Role.FINAL
    holders: tuple[Any, ...] = ()  # the estimators around it, from the outermost
    branch: tuple[Any, ...] = ()  # its name or number, wherever it is one of several side by side


class CannotClone(ValueError, RuntimeError):
    """Bad input to `evaluate`, and for the drop-ins the type of scikit-learn's own error."""


def check_clones(model: Any) -> None:
    """Refuse a CatBoost model that cannot be cloned, since it copies its lists and dicts."""
    if "CatBoost" not in class_names(model):
        return
    try:
        clone(model)
    except RuntimeError as error:
        copied = [k for k, v in model.get_params().items() if v is not model.get_params()[k]]
        raise CannotClone(
            f"This {type(model).__name__} cannot be cloned for each fold, because CatBoost copies "
            f"its {' and '.join(copied) or 'parameters'}. Give a tuple in place of a list or a "
            "dict, as in cat_features=('city',), or pass cat_features to fit, in params."
        ) from error


def copy_unfitted(model: Any) -> Any:
    """Clone a model, or copy it if `set_params` gave it values that its constructor would alter.

    scikit-learn's searches set a candidate's values after cloning, and so take any.
    """
    try:
        return clone(model)
    except Exception:
        return deepcopy(model)


def steps_of(model: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """List the steps of nested pipelines in order, each after the prefix of its parameters."""
    if not isinstance(model, Pipeline):
        return [(prefix, model)]
    return [inner for name, step in model.steps for inner in steps_of(step, f"{prefix}{name}__")]


def last_step(model: Any) -> tuple[str, Any]:
    """Return the prefix of a pipeline's final estimator's parameters, and that estimator."""
    return steps_of(model)[-1]


def is_passthrough(step: Any) -> bool:
    """Whether a pipeline step does nothing."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def params_of(prefix: str, params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fit parameters that are addressed to a step, under the step's own names."""
    return {k.removeprefix(prefix): value for k, value in params.items() if k.startswith(prefix)}


def fit_transform(step: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
    """Fit a step as a pipeline would, and return what the next step is fitted on."""
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)


def class_names(estimator: Any) -> list[str]:
    """Name an estimator's class and its bases, which may be private or not worth an import."""
    return [kind.__name__ for kind in type(estimator).__mro__]


def is_search(estimator: Any) -> bool:
    """Whether this is one of scikit-learn's searches, or built on them."""
    return "BaseSearchCV" in class_names(estimator)


def has_callbacks(estimator: Any) -> bool:
    """Whether scikit-learn's callbacks watch it, and so must see each fit."""
    return bool(getattr(estimator, "_skl_callbacks", None))


def search_space(search: Any) -> list[tuple[str, Any]]:
    """List each parameter that a search varies, with its candidate values."""
    space = vars(search).get("param_grid") or vars(search).get("param_distributions")
    grids = space if isinstance(space, list | tuple) else [space]
    return [entry for grid in grids if isinstance(grid, Mapping) for entry in grid.items()]


def predicts(estimator: Any) -> bool:
    """Whether an estimator gives labels, values or scores."""
    return any(hasattr(estimator, method) for method in PREDICTING)


def offsets_in(model: Any, params: Mapping[str, Any]) -> list[str]:
    """Name the fit parameters with a value for each row that the model's predictions need too."""
    keys = [key for key, v in params.items() if np.iterable(v) and not isinstance(v, str | Mapping)]
    names = set(OFFSETS)
    for part, *_ in parts_of(model) if keys else ():
        if isinstance(predict := getattr(part, "predict", None), MethodType):
            names |= signature(predict).parameters.keys() - {"sample_weight", "groups"}
        routed = getattr(vars(part).get("_metadata_request"), "fit", None)
        names |= {alias for name, alias in getattr(routed, "requests", {}).items() if name in names}
    return [key for key in keys if key.rpartition("__")[2] in names]


def parts_of(model: Any, *, fitted: bool = False, frozen: bool = False) -> Iterator[Part]:
    """Yield a model and every estimator within it, in whatever container, holders first.

    `fitted` adds what fitting has made. `frozen` adds the parts that `clone` leaves fitted, and
    the two together add the insides of those.
    """
    waiting, seen = [Part(model)], {}
    while waiting:
        part = waiting.pop()
        key = id(part.estimator), part.role is Role.TRANSFORMER  # it may stand in both places
        if key in seen:
            continue
        seen[key] = part  # kept alive, so that its id is not reused
        stays_fitted = is_frozen(part.estimator)
        if stays_fitted and not frozen:
            continue
        if fitted or not stays_fitted:
            waiting += reversed(_inner_parts(part, fitted))
        if stays_fitted or _is_estimator(part.estimator):
            yield part


def _inner_parts(part: Part, fitted: bool) -> list[Part]:
    """Return what a part holds directly. Containers count as parts here, and are opened in turn."""
    value, role, holders, branch = part
    if _is_estimator(value):
        held = _attributes(value, fitted)
        return [Part(item, max(role, place), (*holders, value), branch) for place, item in held]
    role = max(role, Role.MEMBER)
    if not isinstance(value, Mapping | list | tuple | set | frozenset | deque):
        return [Part(item, role, holders, branch) for item in _held_by(value)]
    first = next(iter(value.values() if isinstance(value, Mapping) else value), None)
    is_forest = "tree_" in getattr(first, "__dict__", ())
    if fitted and (is_forest or (len(value) > MOST_ITEMS_SEARCHED and np.isscalar(first))):
        return []  # too many to search in each fold
    items = value.items() if isinstance(value, Mapping) else _named(value)
    return [Part(item, role, holders, (*branch, n)) for n, item in items if _may_hold_parts(item)]


def _is_estimator(value: Any) -> bool:
    return hasattr(type(value), "fit") and hasattr(value, "__dict__")


def _may_hold_parts(value: Any) -> bool:
    return value.dtype.hasobject if isinstance(value, np.ndarray) else type(value) not in SCALARS


def _attributes(estimator: Any, fitted: bool) -> Iterator[tuple[Role, Any]]:
    """Yield what an estimator holds. `get_params` is slow, and stops at lists and other classes."""
    state = vars(estimator)
    for name, value in state.items():
        if not _may_hold_parts(value) or (name.endswith("_") and not fitted):
            continue
        match name:
            case "scoring" | "_predictors":
                pass  # a scorer may consult a fitted baseline, and a booster's trees are many
            case "estimators_" if "named_estimators_" in state:
                pass  # the same parts, without their names
            case "steps" if isinstance(estimator, Pipeline):
                yield from ((Role.TRANSFORMER, step) for _, step in value[:-1])
                yield from ((Role.FINAL, step) for _, step in value[-1:])
            case "transformers" | "transformers_" | "transformer_list":
                yield Role.TRANSFORMER, value
            case "estimators" | "named_estimators_" if "final_estimator" in state:
                yield Role.STACKED, value
            case "estimator" | "best_estimator_" if is_search(estimator):
                yield Role.FINAL, value
            case "param_grid" | "param_distributions" if is_search(estimator):
                settings = estimator.estimator.get_params()
                for key, values in search_space(estimator):  # each has the role of what it replaces
                    yield Role.MEMBER if predicts(settings.get(key)) else Role.TRANSFORMER, values
            case _:
                yield Role.MEMBER, value


def _held_by(value: Any) -> Iterable[Any]:
    match value:
        case np.ndarray() if value.dtype == object:
            return [list(value.flat)]
        case partial(func=function, args=args, keywords=keywords):
            return function, args, keywords, *_predictions_in(function, *args, *keywords.values())
        case FunctionType() | ModuleType() | type():
            return _predictions_in(value)
    return filter(_may_hold_parts, getattr(value, "__dict__", {}).values())


def _named(items: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
    for number, item in enumerate(items):
        has_name = isinstance(item, tuple) and item and isinstance(item[0], str)
        yield from ((item[0], member) for member in item[1:]) if has_name else [(number, item)]


def _predictions_in(function: Any, *arguments: Any) -> list[Any]:
    """Return the predicting methods that a function names, of the fitted models that it holds."""
    names = function.__code__.co_names if isinstance(function, FunctionType) else ()
    methods = [name for name in PREDICTING if name in names]
    if not methods or "fit" in names or "clone" in names:
        return []
    held = [*arguments, *map(function.__globals__.get, names), *(function.__defaults__ or ())]
    models = filter(_is_estimator, [*held, *getclosurevars(function).nonlocals.values()])
    return list(filter(is_frozen, (getattr(m, name, None) for m in models for name in methods)))


def is_frozen(value: Any) -> bool:
    """Whether this is a fitted estimator that `clone` leaves fitted, or a method of one."""
    own_clone = getattr(type(value), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    if own_clone is BaseEstimator.__sklearn_clone__ and not isinstance(value, MethodType):
        return False
    with suppress(Exception):  # it is unfitted, is no estimator, or cannot be cloned
        if isinstance(value, MethodType):
            check_is_fitted(value.__self__)
        elif not isinstance(value, FrozenEstimator):
            check_is_fitted(value)
            check_is_fitted(clone(value))
        return True
    return False
