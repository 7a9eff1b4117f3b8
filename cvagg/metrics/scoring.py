"""Turn what users pass as `scoring` into metrics.

The adapter for scikit-learn's scorers is imported on first need: scikit-learn takes longer to
import than a report on stored predictions takes to compute.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.target import Target
from .catalogue import native_metric
from .kinds import Metric

NOT_POOLED = (
    "It may depend on more than the predictions, so it runs on each fold's own model. "
    "If it does not, wrap the metric with make_scorer."
)


def name_scoring(scoring: Any) -> dict[str, Any]:
    """Give a name to each metric of a name, a scorer, a list or a dict."""
    if hasattr(scoring, "shape"):
        raise TypeError("scoring takes metric names, not an array. Check the order of arguments.")
    if isinstance(scoring, Mapping):
        named = dict(scoring)
    else:
        several = isinstance(scoring, list | tuple | set)
        items = sorted(scoring, key=_name) if isinstance(scoring, set) else scoring
        named = {}
        for item in items if several else [scoring]:
            if named.setdefault(_name(item), item) != item:
                raise ValueError(f"Two metrics are named {_name(item)!r}. Name them in a dict.")
    if not named:
        raise ValueError("scoring is empty. Name a metric, or leave it out for the defaults.")
    return named


def _name(item: Any) -> str:
    if isinstance(item, str):
        return item
    from .sklearn_scorers import scorer_title

    return scorer_title(item)


def find_metric(name: str, item: Any, target: Target, *, weighted: bool = False) -> Metric | None:
    """Return the metric for a name or a `make_scorer` object, or `None` for another callable.

    A scorer that sets no `pos_label` of its own uses the target's positive class.
    """
    if isinstance(item, str) and (metric := native_metric(item, target)):
        return replace(metric, name=name)
    from .sklearn_scorers import adapt

    return adapt(name, item, target, weighted)
