"""Every use of scikit-learn's private names.

The drop-ins must slice data, fail and warn exactly as scikit-learn does, and a scorer can be
pooled only if its parts are known. Neither has a public interface. The tests of the drop-ins
and searches compare each use with scikit-learn's own behaviour.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.metrics import make_scorer
from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._search import BaseSearchCV
from sklearn.model_selection._validation import (
    _check_groups_routing_disabled as check_groups_routing_disabled,
)
from sklearn.model_selection._validation import _score as score_or_warn
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as report_fit_failures,
)
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import _safe_split as split_kernel
from sklearn.utils.validation import _check_method_params as take_params
from sklearn.utils.validation import _check_response_method as check_response_method

__all__ = [
    "BaseSearchCV",
    "check_groups_routing_disabled",
    "check_response_method",
    "report_fit_failures",
    "score_or_warn",
    "split_kernel",
    "take_params",
    "take_rows",
]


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
    if type(scorer) is not _Scorer:
        return None
    method = scorer._response_method
    methods = (method,) if isinstance(method, str) else tuple(method)
    return ScorerParts(scorer._score_func, scorer._sign, methods, scorer._kwargs)


def calls_score_method(scorer: Any) -> bool:
    """Whether this is the scorer that `scoring=None` stands for."""
    return type(scorer) is _PassthroughScorer


def scorers_with_params(scorer: Any, params: dict[str, Any]) -> dict[Any, tuple[Any, Any]]:
    """Return each named scorer with the params meant for it. A lone scorer's name is `None`."""
    if not isinstance(scorer, _MultimetricScorer):
        return {None: (scorer, params)}
    members = scorer._scorers
    if params and get_config()["enable_metadata_routing"]:
        routed = process_routing(scorer, "score", **params)
        return {name: (member, routed[name].score) for name, member in members.items()}
    return {
        name: (member, params if params and member._accept_sample_weight() else {})
        for name, member in members.items()
    }


def validate_like(function: Any, arguments: dict[str, Any]) -> None:
    """Check arguments against the constraints of a scikit-learn function."""
    constraints = function._skl_parameter_constraints
    validate_parameter_constraints(constraints, arguments, caller_name=function.__name__)


class SearchSteps(BaseSearchCV):
    """The steps of scikit-learn's search, for a `fit` that runs the candidates another way."""

    def _sklearn_scoring(self) -> Any:
        """Return `scoring` in a form that scikit-learn knows."""
        raise NotImplementedError

    def _twin(self) -> Any:
        twin = copy.copy(self)
        twin.scoring = self._sklearn_scoring()
        return twin

    def _get_scorers(self) -> Any:
        return BaseSearchCV._get_scorers(self._twin())

    def _begin(self, X: Any, params: dict[str, Any]) -> tuple[Any, Any, tuple[Any, Any, Any]]:
        """Check the parameters. Return the scorer, `scorer_`, and the params of each consumer."""
        self._twin()._validate_params()
        if getattr(self, "_skl_callbacks", None):
            raise ValueError("A pooled search does not run callbacks. Use verbose for progress.")
        scorer, _ = self._get_scorers()
        routed = self._get_routed_params_for_fit(take_params(X, params))
        public = scorer._scorers if isinstance(scorer, _MultimetricScorer) else scorer
        return scorer, public, (routed.splitter.split, routed.estimator.fit, routed.scorer.score)

    def _tabulate(self, candidates: list[Any], fits: list[dict[str, Any]]) -> dict[str, Any]:
        """Return `cv_results_` from each fit's times and scores, candidate after candidate."""
        return self._format_results(candidates, len(fits) // len(candidates), fits)

    def _choose(self, results: dict[str, Any], key: str, names: Any) -> int:
        """Return the winner's position, as `refit` says. `names` are the scores, if several."""
        if names:
            self._check_refit_for_multimetric(names)
        return self._select_best_index(self.refit, key, results)
