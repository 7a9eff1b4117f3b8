"""Every use of scikit-learn's private names.

The drop-ins and searches must check, fail and warn exactly as scikit-learn does, and a scorer can
be pooled only if its parts are known. Neither has a public interface, nor has the reader of
ARFF files. Each name is looked up when it is used, so that a rename breaks only what needs it, and
`evaluate` needs none.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import sklearn
from sklearn.dummy import DummyClassifier
from sklearn.metrics import check_scoring, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils import _safe_indexing as take_rows  # documented, despite its underscore

__all__ = ["take_rows"]

BaseSearchCV: Any = GridSearchCV.__base__
SCORER_TYPE = type(make_scorer(len))
SCORE_METHOD_TYPE = type(check_scoring(DummyClassifier()))
SCORER_PARTS = ("_score_func", "_sign", "_response_method", "_kwargs")


def private(owner: Any, name: str) -> Any:
    """Return a private attribute of one of scikit-learn's objects, or of a module, by its path."""
    try:
        return getattr(import_module(f"sklearn.{owner}") if isinstance(owner, str) else owner, name)
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"This part of cvagg uses scikit-learn's {name}, which scikit-learn "
            f"{sklearn.__version__} does not have. Upgrade cvagg, or use cvagg.evaluate or "
            "cvagg.compare, which do not need it."
        ) from error


class ScorerParts(NamedTuple):
    """The arguments that a scorer was made from."""

    function: Callable[..., Any]
    sign: int
    methods: tuple[str, ...]
    kwargs: dict[str, Any]

    def scorer(self, **changes: Any) -> Any:
        """Make the scorer again, with some keyword arguments changed."""
        return make_scorer(
            self.function,
            response_method=self.methods,
            greater_is_better=self.sign > 0,
            **{**self.kwargs, **changes},
        )


def scorer_parts(scorer: Any) -> ScorerParts | None:
    """Take a `make_scorer` object apart. Anything else, a subclass too, gives `None`."""
    if type(scorer) is not SCORER_TYPE or not all(hasattr(scorer, name) for name in SCORER_PARTS):
        return None
    function, sign, method, kwargs = (getattr(scorer, name) for name in SCORER_PARTS)
    methods = (method,) if isinstance(method, str) else tuple(method)
    return ScorerParts(function, sign, methods, kwargs)


def calls_score_method(scorer: Any) -> bool:
    """Whether this is the scorer that `scoring=None` stands for."""
    return type(scorer) is SCORE_METHOD_TYPE


def members_of(scorer: Any) -> dict[str, Any] | None:
    """Return by name the scorers that a list or a dict became; `None` for a single scorer."""
    several = isinstance(scorer, private("metrics._scorer", "_MultimetricScorer"))
    return private(scorer, "_scorers") if several else None


def validate_like(function: Any, arguments: dict[str, Any]) -> None:
    """Check arguments against the constraints of a scikit-learn function."""
    validate = private("utils._param_validation", "validate_parameter_constraints")
    validate(private(function, "_skl_parameter_constraints"), arguments, function.__name__)
