"""Say what a scorer computes, in text that a saved result can keep in place of the code.

Saved files hold this text, and it is compared with a live scorer's. So it must not change, and
unlike a `CodeFingerprint` it must outlast a new release of a library.
"""

import re
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import joblib
import numpy as np

from ..core.sklearn_private import scorer_parts

DEEPEST = 6  # objects may hold one another in a ring


def identity(value: Any, depth: int = 0) -> str:
    """Describe a scorer, or a part of one, so that two that differ have different text."""

    def listed(*parts: Any, **named: Any) -> str:
        texts = [identity(part, depth + 1) for part in parts]
        texts += [f"{key}={identity(part, depth + 1)}" for key, part in sorted(named.items())]
        return ", ".join(texts)

    if depth > DEEPEST:
        return "..."
    if parts := scorer_parts(value):
        return f"make_scorer({listed(*parts)})"
    match value:
        case partial():
            return f"partial({listed(value.func, *value.args, **value.keywords)})"
        case MethodType():
            return f"{listed(value.__self__)}.{value.__name__}"
        case FunctionType() if "<" not in value.__qualname__:
            return value.__qualname__
        case FunctionType():  # the name of a lambda or of a nested function does not tell it apart
            held = [cell.cell_contents for cell in value.__closure__ or ()]
            body = listed(value.__code__, value.__defaults__, value.__kwdefaults__, held)
            return f"{value.__qualname__} {joblib.hash(body)[:8]}"
        case CodeType():
            return listed(value.co_code, value.co_names, value.co_consts)
        case list() | tuple():
            return f"[{listed(*value)}]"
        case dict():
            return f"{{{listed(**{str(key): item for key, item in value.items()})}}}"
    if hasattr(value, "shape") and np.ndim(value):
        return f"array {joblib.hash(value)[:8]}"
    if hasattr(value, "score") and hasattr(value, "get_params"):
        return _score_method(value)
    if callable(value) and hasattr(value, "__dict__") and not isinstance(value, type):
        return f"{type(value).__qualname__}({listed(**vars(value))})"
    return re.sub(r" at 0x\w+", "", repr(value))


def _score_method(estimator: Any) -> str:
    """Name what decides an estimator's `score`: its class and any `scoring`, not its settings."""
    while hasattr(estimator, "steps"):
        estimator = estimator.steps[-1][1]
    return f"{type(estimator).__name__}.score({identity(getattr(estimator, 'scoring', None))})"
