"""Choosing a splitter, and seeing through a wrapper to it."""

from numbers import Integral
from typing import Any

from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold, check_cv

from ..core.rows import Rows

# StratifiedGroupKFold loops over groups in Python, and so many groups balance by themselves.
MOST_GROUPS_TO_STRATIFY = 5_000


class SplitterWrapper:
    """Base of the splitters that only pass on another's splits."""

    cv: Any


def unwrap(cv: Any) -> Any:
    """Return the splitter that draws the splits."""
    return unwrap(cv.cv) if isinstance(cv, SplitterWrapper) else cv


def choose_splitter(cv: Any, truth: Rows, *, classifier: bool) -> Any:
    """Return scikit-learn's splitter for `cv`, except that a number keeps groups whole."""
    cv = unwrap(cv)
    if isinstance(cv, type):
        raise TypeError(f"cv is a class. Pass an instance: {cv.__name__}().")
    if cv is not None and not isinstance(cv, Integral):
        return check_cv(cv)
    n_splits = 5 if cv is None else int(cv)
    stratified = classifier and truth.task.has_classes
    if truth.group_names is not None:
        return group_splitter(n_splits, len(truth.group_names), stratified)
    return StratifiedKFold(n_splits) if stratified else check_cv(n_splits)


def group_splitter(n_splits: int, n_groups: int, stratified: bool) -> Any:
    """Return the splitter that a number of folds stands for when there are groups."""
    few = n_groups <= MOST_GROUPS_TO_STRATIFY
    return (StratifiedGroupKFold if stratified and few else GroupKFold)(n_splits)
