"""An estimator's parts, and what can be known of them before it is fitted."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from inspect import getclosurevars
from types import FunctionType, MethodType, ModuleType, NoneType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

SCALARS = {NoneType, bool, int, float, str, bytes}
PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function")


def check_estimator(estimator: Any, name: str = "estimator") -> None:
    """Refuse what is not an instance of a scikit-learn estimator."""
    if isinstance(estimator, type):
        raise TypeError(f"{name} is a class. Pass an instance: {estimator.__name__}().")
    # scikit-learn 1.6 also reads the older kind of tags, such as CatBoost 1.2.8 has.
    has_tags = any(hasattr(estimator, name) for name in ("__sklearn_tags__", "_get_tags"))
    if not (hasattr(estimator, "fit") and has_tags):
        raise TypeError(
            f"{name} must be a scikit-learn estimator, but it is a {type(estimator).__name__}. "
            "For another kind of model, record its predictions with cvagg.PooledCV."
        )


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


def last_step(estimator: Any) -> tuple[str, Any]:
    """Return the prefix of a pipeline's final estimator's parameters, and that estimator."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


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


def parts_of(value: Any, *, fitted: bool = False, frozen: bool = False) -> Iterator[Any]:
    """Yield an estimator and every estimator within it, in whatever container, once each.

    `fitted` adds what fitting has made. `frozen` adds the parts that `clone` leaves fitted, but
    not their insides, which no fit reaches.
    """
    waiting, seen = [value], {}  # holds each value, so that no id is reused
    while waiting:
        value = waiting.pop()
        if type(value) in SCALARS or id(value) in seen:
            continue
        seen[id(value)] = value
        if is_frozen(value):
            if frozen:
                yield value
            continue
        if _is_estimator(value):
            yield value
        waiting.extend(_held_by(value, fitted))


def _is_estimator(value: Any) -> bool:
    return hasattr(type(value), "fit") and hasattr(value, "__dict__")


def _held_by(value: Any, fitted: bool) -> Iterable[Any]:
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return value
    if isinstance(value, np.ndarray):
        return value.flat if value.dtype == object else ()
    if isinstance(value, partial):
        return value.func, value.args, value.keywords, _predictions_in(value)
    if isinstance(value, FunctionType):
        return _predictions_in(value)
    if isinstance(value, type | ModuleType):
        return ()
    # Attributes, since `get_params` is slow, and stops at lists and at other people's classes.
    held = getattr(value, "__dict__", {})
    if fitted or not _is_estimator(value):
        return held.values()
    # A scorer is no part of the model, and may well consult a fitted baseline.
    return [item for name, item in held.items() if not name.endswith("_") and name != "scoring"]


def _predictions_in(call: partial[Any] | FunctionType) -> list[Any]:
    """Return the predicting methods that a function names, of the fitted models that it holds."""
    function: Any = getattr(call, "func", call)
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    methods = [name for name in PREDICTING if name in names]
    if not methods or not isinstance(function, FunctionType) or {"fit", "clone"} & {*names}:
        return []
    held = [function.__globals__.get(name) for name in names]
    held += [*getclosurevars(function).nonlocals.values(), *(function.__defaults__ or ())]
    if isinstance(call, partial):
        held += [*call.args, *call.keywords.values()]
    bound = (
        getattr(model, name, None) for model in filter(_is_estimator, held) for name in methods
    )
    return list(filter(is_frozen, bound))


def is_frozen(value: Any) -> bool:
    """Whether this is a fitted estimator that `clone` leaves fitted, or a method of one."""
    if isinstance(value, MethodType):
        return _is_estimator(value.__self__) and _is_fitted(value.__self__)
    own_clone = getattr(type(value), "__sklearn_clone__", BaseEstimator.__sklearn_clone__)
    if own_clone is BaseEstimator.__sklearn_clone__:
        return False
    return isinstance(value, FrozenEstimator) or (_is_fitted(value) and _is_fitted(clone(value)))


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError, AttributeError):  # the last two: not scikit-learn's kind
        return False
    return True
