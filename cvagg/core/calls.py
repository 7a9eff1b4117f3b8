"""What all public calls do alike: name a metric, and warn their caller."""

import inspect
import warnings
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def one_metric(call: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Let a call's `metric` be passed as `scoring` too, so that this one name works everywhere."""

    @wraps(call)
    def with_either_name(*args: Arguments.args, **options: Arguments.kwargs) -> Returned:
        if "scoring" in options and "metric" not in options:
            options["metric"] = options.pop("scoring")
        return call(*args, **options)

    return with_either_name


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into cvagg, however deep in it the cause lies."""
    level, frame = 1, inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("cvagg."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
