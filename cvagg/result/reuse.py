"""`cv=result`, for every entry point that fits."""

from typing import Any

from ..engine.guards.same_folds import SameFolds
from ..engine.splitters import unwrap
from . import CVResult, record_of


def reuse_folds(cv: Any, X: Any, y: Any, groups: Any) -> tuple[Any, Any]:
    """Return `cv` and `groups`. A result becomes a splitter of its folds, and brings its groups."""
    if not isinstance(result := unwrap(cv), CVResult):
        return cv, groups
    folds = SameFolds(record_of(result), X, y)
    return folds, folds.groups() if groups is None else groups
