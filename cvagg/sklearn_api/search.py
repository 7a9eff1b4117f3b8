"""Hyperparameter searches that rank on pooled scores."""

import copy
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from time import perf_counter
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn import model_selection
from sklearn.base import clone, is_classifier, is_outlier_detector
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRequest

from ..core.design import Finding
from ..core.fingerprint import fingerprint
from ..core.predictions import Predictions
from ..core.sklearn_private import BaseSearchCV, members_of, private, scorer_parts
from ..core.task import Task
from ..core.types import CV, Estimator, Label, MetricLike, PathLike, PerRow, ScoringLike
from ..engine.estimators import copy_unfitted, has_callbacks
from ..engine.guards import check_model
from ..engine.guards.inner_splits import design_params, fit_model
from ..engine.inputs import anomaly_code, check_rows, read_rows
from ..engine.parallel import Workers
from ..engine.plan import safe_plan
from ..engine.spec import FitSpec
from ..engine.worker import outputs_of
from ..evaluation import reuse_folds
from ..metrics.catalogue import NoPositiveClass
from ..metrics.scoring import Scoring, find_metric, name_scoring
from ..result import CVResult
from ..temporal.walk_forward import WalkForward
from . import SklearnRun, read_rows_leniently, with_scorer
from .leaderboard import Leaderboard
from .race import Race

Space = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Refit = bool | str | Callable[[dict[str, Any]], int]


@dataclass(frozen=True)
class MetricScorer:
    """A metric of cvagg's in the form that scikit-learn calls, for a search's `scorer_`."""

    metric: MetricLike
    pos_label: Label | None = None
    quantiles: ArrayLike | None = None

    def __call__(
        self, estimator: Estimator, X: PerRow, y: PerRow, sample_weight: PerRow | None = None
    ) -> float:
        """Score a fitted model on some rows."""
        rows = read_rows([estimator], X, y, None, self.metric, None, sample_weight, self.quantiles)
        if rows.task.has_classes and hasattr(estimator, "classes_"):
            rows = rows.under(rows.task.including(estimator.classes_))
        rows = rows.with_positive(self.pos_label)
        scoring = Scoring.resolve({"score": self.metric}, rows.task, weighted=False)
        methods = scoring.metrics["score"].methods
        method = next((method for method in methods if hasattr(estimator, method)), methods[0])
        table = Predictions.of(rows, outputs=outputs_of(estimator, X, [method], rows))
        return scoring.under(table.task).metrics["score"].pooled_score(table)

    def get_metadata_routing(self) -> Any:
        """Ask for what the scorer asks for. A metric's name takes any weights that are given."""
        if not isinstance(self.metric, str):
            return self.metric.get_metadata_routing()  # type: ignore[attr-defined]
        request = MetadataRequest(owner=type(self).__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Tell scikit-learn's search whether to pass weights on while routing is off."""
        if isinstance(self.metric, str) and self.metric not in get_scorer_names():
            return True
        return private(get_scorer(self.metric), "_accept_sample_weight")()


class _PooledSearch(BaseSearchCV):
    """scikit-learn's search with another `fit`."""

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments under their own names, as scikit-learn's searches do."""
        self.__dict__ |= {name: value for name, value in arguments.items() if name != "self"}

    def fit(self, X: PerRow, y: PerRow | None = None, **params: Any) -> Self:
        """Score every candidate on the same folds, pick the best headline, and refit.

        Parameters
        ----------
        X, y : array-like
            Features and truth.
        **params
            Arguments for the estimator's `fit`, the scorer and the splitter, as in scikit-learn.
            With `groups`, an integer `cv` keeps groups whole.

        Returns
        -------
        self
        """
        X, y = indexable(X, y)
        private(self._as_sklearn(), "_validate_params")()
        if has_callbacks(self):
            raise ValueError("A pooled search does not run callbacks. Use progress or verbose.")
        scorer, _ = self._get_scorers()
        routed = private(self, "_get_routed_params_for_fit")(params)
        run = self._prepare(X, y, params, scorer, routed)
        if self.race not in (True, False):
            raise ValueError(f"race must be True or False, not {self.race!r}.")
        race = Race(run, self.refit) if self.race else None
        fit_params = [design_params(model, run.plan, routed.estimator.fit) for model in run.models]
        workers = Workers(self.n_jobs, pre_dispatch=self.pre_dispatch)
        if self.verbose:
            print(f"Fitting {len(run.folds)} folds for each of {len(run.models)} candidates")
        with tempfile.TemporaryFile() if callable(self.refit) else nullcontext() as spill:
            board = Leaderboard(run, self.refit, spill)
            with run.fitting(fit_params, workers, self.memory, self.progress):
                for number, cells in race.run() if race else run.fit_each():
                    board.add(number, cells)
            lay_out = private(self, "_format_results")
            results, names = board.results(lay_out, race.dropped if race else None)
            self.multimetric_ = names != ["score"] or members_of(scorer) is not None
            if self.refit or not self.multimetric_:
                best = self._pick(results, names, board, race)
                self.best_index_, self.best_params_ = best, results["params"][best]
                self.best_result_ = CVResult(run.record(best, board.cells_of(best)))
        if self.refit:
            model = copy_unfitted(run.models[best])
            start = perf_counter()
            fit_model(model, X, y, fit_params[best])
            self.refit_time_, self.best_estimator_ = perf_counter() - start, model
            if hasattr(model, "feature_names_in_"):
                self.feature_names_in_ = model.feature_names_in_
        self.scorer_ = members_of(scorer) or scorer
        self.cv_results_, self.n_splits_ = results, len(run.folds)
        return self

    @cached_property
    def best_result_(self) -> CVResult:
        """The winner's out-of-fold predictions. `fit` sets them, and a pickle leaves them out."""
        raise AttributeError(
            "This search has no best_result_: it has picked no winner, or it was pickled, which "
            "leaves your rows out. To keep them, call best_result_.save(path) before pickling."
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the rows' truth, index and times, since a pickle gets shipped."""
        state = {k: value for k, value in super().__getstate__().items() if k != "best_result_"}
        times = (self.cv.time, self.cv.label_time) if isinstance(self.cv, WalkForward) else ()
        if "cv_results_" in state and (
            isinstance(self.cv, CVResult) or any(map(is_list_like, times))
        ):
            state["cv"] = "folds that held rows, which pickling left out: set cv again"
        return state

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))  # the default way is pickle's, and would lose the results
        twin.__dict__ |= vars(self)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin = memo[id(self)] = copy.copy(self)
        twin.__dict__ |= copy.deepcopy(vars(self), memo)
        return twin

    @property
    def _predicted_levels(self) -> ArrayLike | None:
        """What `evaluate` takes for `quantiles`, unless it is told."""
        return self.quantiles

    def _named_scoring(self) -> dict[str, Any]:
        several = isinstance(self.scoring, list | tuple | dict)
        default = None if self.quantiles is None else "neg_pinball"
        return name_scoring(self.scoring) if several else {"score": self.scoring or default}

    def _native_scoring(self) -> dict[str, Any]:
        """Return the items of `scoring` that scikit-learn does not know, or would misread."""
        declares = self.pos_label is not None or self.quantiles is not None
        bound = declares or is_outlier_detector(self.estimator)
        return {
            name: item
            for name, item in self._named_scoring().items()
            if (isinstance(item, str) and (bound or item not in get_scorer_names()))
            or (bound and scorer_parts(item))
        }

    def _as_sklearn(self) -> Any:
        """Return a copy of the search with a `scoring` and a `cv` that scikit-learn takes."""
        native = {
            k: MetricScorer(m, self.pos_label, self.quantiles)
            for k, m in self._native_scoring().items()
        }
        twin, named = copy.copy(self), self._named_scoring() | native
        twin.scoring = named if isinstance(self.scoring, list | tuple | dict) else named["score"]
        twin.cv = None if isinstance(self.cv, CVResult) else self.cv
        return twin

    def _get_scorers(self) -> Any:
        return private(BaseSearchCV, "_get_scorers")(self._as_sklearn())

    def _prepare(self, X: Any, y: Any, params: Any, scorer: Any, routed: Any) -> SklearnRun:
        """Make the candidates and their folds, and refuse all that can be before a fit."""
        candidates, native = self._candidates(), self._native_scoring()
        if not candidates:
            raise ValueError("There are no candidates to search. Give the parameters some values.")
        check_model(self, params)
        check_rows(X, y, params)
        models = [clone(self.estimator).set_params(**clone(c, safe=False)) for c in candidates]
        cv, groups = reuse_folds(self.cv, X, y, routed.splitter.split.get("groups"))
        objections: list[Finding] = []
        if self.quantiles is None:
            rows = read_rows_leniently(models, X, y, self.scoring, groups, objections)
        else:
            rows = read_rows(models, X, y, groups=groups, quantiles=self.quantiles)
        rows = rows.with_positive(self.pos_label)
        self._check_sklearn_names(rows.task)
        anomaly = anomaly_code(models, rows.task) if native else None
        spec = FitSpec(X, y, rows, self.error_score, self.return_train_score, anomaly=anomaly)
        spec, scoring = with_scorer(spec, models, scorer, routed.scorer.score, objections, native)
        self._check_direction(scoring)
        split_params = {**routed.splitter.split, "groups": groups}
        if groups is None and not rows.task.has_classes:  # a classifier among regressors stratifies
            cv = model_selection.check_cv(cv, y, classifier=is_classifier(self.estimator))
        plan = safe_plan(cv, X, y, spec.rows, split_params, is_classifier(self.estimator))
        extras = {"objections": objections, "verbose": self.verbose, "candidates": candidates}
        return SklearnRun(models, plan, spec, scoring, fingerprint(X, y), **extras)

    def _check_sklearn_names(self, task: Task) -> None:
        """Refuse, before any fit, a name that would fail on every fold."""
        if task.is_binary and self.pos_label is None:
            with suppress(ValueError):  # its scorers take 1 for the positive class
                task = task.with_positive(1)
        for item in self._named_scoring().values():
            try:
                if isinstance(item, str) and task.is_pooled:
                    find_metric(item, item, task)
            except NoPositiveClass as error:
                example = f"{type(self).__name__}(..., pos_label={task.label(1)!r})"
                raise ValueError(f"{error} For example: {example}.") from None

    def _check_direction(self, scoring: Scoring) -> None:
        """Refuse to pick by a metric that is not best at its greatest."""
        for name, metric in scoring.metrics.items():
            if metric.greater_is_better or (name != self.refit and len(scoring.items) > 1):
                continue
            item = scoring.items[name]
            if metric.ideal is not None:
                raise ValueError(
                    f"{item!r} is best at {metric.ideal:g}, not at its greatest, so it cannot "
                    "pick a winner. Name another metric in refit, and list this one beside it."
                )
            raise ValueError(f"A search looks for the greatest score, so ask for 'neg_{item}'.")

    def _pick(
        self, results: dict[str, Any], names: list[str], board: Leaderboard, race: Race | None
    ) -> int:
        """Return the winner's position, as `refit` says, and set its scores."""
        if self.multimetric_:
            private(self, "_check_refit_for_multimetric")(names)
        name = self.refit if self.multimetric_ else "score"
        best = private(self, "_select_best_index")(self.refit, name, results)
        if callable(self.refit):
            return best
        if name not in board.scores[best] or np.isnan(board.scores[best][name].headline):
            raise ValueError(
                "No candidate can win: each has a failed fold or no defined score. See the "
                "warnings, or pass error_score='raise' for the first error."
            )
        self.best_score_ = self.corrected_score_ = float(board.scores[best][name].headline)
        if race and race.dropped:
            self.corrected_score_ -= race.optimism(best)
        elif len(board.scores) > 1:  # else nothing was picked
            self.corrected_score_ = board.selection.corrected()
        return best


class PooledGridSearchCV(_PooledSearch, model_selection.GridSearchCV):
    """Search a grid, and rank on the headline score.

    The headline is the pooled score, or the fold mean for ranking metrics on folds that allow it
    and for scorers that cannot be pooled. The attributes and methods are those of
    `sklearn.model_selection.GridSearchCV`.

    Parameters
    ----------
    estimator, param_grid, n_jobs, refit, cv, verbose, pre_dispatch
        As in scikit-learn.
    error_score, return_train_score
        As in scikit-learn.
    scoring : str, scorer, list or dict, optional
        Also any of cvagg's names, such as "f2", "mcc" or "neg_brier". The one that picks the
        winner must be better when greater.
    pos_label : optional
        The positive class, for every metric that needs one and names none.
    quantiles : float or list of float, optional
        For a model of quantiles, the level of each column of `predict`. The default scoring is
        then "neg_pinball".
    memory : path or joblib.Memory, optional
        Where to keep finished folds, so that a rerun or a wider grid fits only what is missing.
    progress : "auto" or bool, default "auto"
        "auto" shows a bar after two seconds, in a terminal or a notebook.
    race : bool, default False
        Stop fitting a candidate once the folds so far show that it will not win.

    Attributes
    ----------
    cv_results_ : dict
        scikit-learn's keys and `pooled_test_*`. `rank_test_*` follows the headline, and a
        candidate with a failed fold ranks last. After a race, `n_folds` says how many folds each
        candidate ran; one that was dropped has no mean, and ranks after all that finished.
    best_score_ : float
        The winner's headline. It was used to choose, so it is too high.
    corrected_score_ : float
        An estimate of the winner's score without that optimism. Like `best_score_`, it is absent
        when `refit` is a callable.
    best_result_ : CVResult
        The winner's out-of-fold predictions, from the methods that the scoring needed. A pickle
        of the search leaves them out, so that it holds none of your rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> grid = {"var_smoothing": [1e-9, 1e-3]}
    >>> search = PooledGridSearchCV(GaussianNB(), grid, scoring="mcc").fit(X, y)
    >>> search.best_params_, round(search.best_score_, 3)
    ({'var_smoothing': 1e-09}, 0.868)
    """

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Space,
        *,
        scoring: ScoringLike | None = None,
        n_jobs: int | None = None,
        refit: Refit = True,
        cv: CV | CVResult | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        pos_label: Label | None = None,
        quantiles: ArrayLike | None = None,
        memory: PathLike | joblib.Memory | None = None,
        progress: bool | str = "auto",
        race: bool = False,
    ) -> None:
        self._store(locals())

    def _candidates(self) -> list[dict[str, Any]]:
        return list(model_selection.ParameterGrid(self.param_grid))


class PooledRandomizedSearchCV(_PooledSearch, model_selection.RandomizedSearchCV):
    """Search random candidates, and rank on the headline score.

    The attributes and methods are those of `PooledGridSearchCV`.

    Parameters
    ----------
    estimator, param_distributions, n_iter, random_state
        As in `sklearn.model_selection.RandomizedSearchCV`, which draws the same candidates.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `PooledGridSearchCV`.
    pos_label, quantiles, memory, progress, race
        As in `PooledGridSearchCV`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> space = {"var_smoothing": [1e-9, 1e-6, 1e-3, 1]}
    >>> search = PooledRandomizedSearchCV(GaussianNB(), space, n_iter=2, random_state=0).fit(X, y)
    >>> search.best_params_
    {'var_smoothing': 0.001}
    """

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Space,
        *,
        n_iter: int = 10,
        scoring: ScoringLike | None = None,
        n_jobs: int | None = None,
        refit: Refit = True,
        cv: CV | CVResult | None = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: int | np.random.RandomState | None = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        pos_label: Label | None = None,
        quantiles: ArrayLike | None = None,
        memory: PathLike | joblib.Memory | None = None,
        progress: bool | str = "auto",
        race: bool = False,
    ) -> None:
        self._store(locals())

    def _candidates(self) -> list[dict[str, Any]]:
        space, seed = self.param_distributions, self.random_state
        return list(model_selection.ParameterSampler(space, self.n_iter, random_state=seed))
