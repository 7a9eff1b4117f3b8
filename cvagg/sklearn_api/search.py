"""Hyperparameter searches that rank on pooled scores."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
)
from sklearn.utils import indexable

from ..core.fingerprint import fingerprint
from ..core.provenance import provenance
from ..core.sklearn_private import members_of
from ..core.task import Task
from ..core.types import CV, Estimator, Label, PathLike, PerRow, ScoringLike
from ..engine.guards import check_model, design_params
from ..engine.parallel import ParallelOptions
from ..engine.plan import Plan, check_rows, safe_plan
from ..engine.scheduler import run
from ..engine.spec import FitSpec, FoldResult
from ..engine.task import anomaly_code
from ..engine.worker import timed_fit
from ..metrics.catalogue import NoPositiveClass
from ..metrics.record import Record
from ..metrics.scoring import Scoring, find_metric
from ..result import CVResult
from ..result.reuse import reuse_folds
from .arguments import Objections, make_spec, read_truth_leniently
from .failures import report_fold
from .leaderboard import Leaderboard
from .race import Race
from .search_steps import SearchSteps

Space = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Refit = bool | str | Callable[[dict[str, Any]], int]


class _PooledSearch(SearchSteps):
    """scikit-learn's search with another `fit`."""

    def _as_sklearn(self) -> Any:
        twin = super()._as_sklearn()
        twin.cv = None if isinstance(self.cv, CVResult) else self.cv  # which it would refuse
        return twin

    def _candidates(self) -> list[dict[str, Any]]:
        raise NotImplementedError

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
        scorer, routed = self._begin(params)
        objections, candidates = Objections(), self._candidates()
        if not candidates:
            raise ValueError("There are no candidates to search. Give the parameters some values.")
        check_model(self, params)
        check_rows(X, y, params)
        models = [clone(self.estimator).set_params(**clone(c, safe=False)) for c in candidates]
        cv, groups = reuse_folds(self.cv, X, y, routed.split.get("groups"))
        split_params, own = {**routed.split, "groups": groups}, self._own_scoring()
        truth = read_truth_leniently(models, X, y, self.scoring, groups, objections)
        truth = truth.with_positive(self.pos_label)
        self._check_sklearn_names(truth.task)
        spec, scoring = make_spec(
            models,
            X,
            y,
            truth,
            scorer,
            routed,
            objections,
            own,
            anomaly=anomaly_code(models, truth.task) if own else None,
            error_score=self.error_score,
            train_scores=self.return_train_score,
        )
        self._check_direction(scoring)
        plan = safe_plan(cv, X, y, spec.rows, split_params, is_classifier(self.estimator))
        plan = objections.onto(plan)
        fit_params = [design_params(model, plan, routed.fit) for model in models]

        race = self._race(plan, spec, scoring, len(models))
        with tempfile.TemporaryFile() if callable(self.refit) else nullcontext() as spill:
            board = Leaderboard(plan, spec, scoring, self.refit, spill, race)
            self._run(models, candidates, fit_params, plan, spec, board)
            fits = board.fits()
            objections.warn()
            names = list(fits[0]["test_scores"])
            with warnings.catch_warnings():
                if board.all_scored:  # a fold of one class has no score, and needs none
                    warnings.filterwarnings("ignore", "One or more of the (test|train) scores")
                results = self._tabulate(candidates, fits)
            board.complete(results, names)
            self.multimetric_ = names != ["score"] or members_of(scorer) is not None
            if self.refit or not self.multimetric_:
                self._pick(results, names, board)
                table, metrics = board.predictions(self.best_index_)
                about = provenance(
                    estimator=models[self.best_index_],
                    splitter=plan.splitter,
                    data=fingerprint(X, y),
                    chosen=table.folds.params,
                )
                self.best_result_ = CVResult(Record(table, metrics, about))
        if self.refit:
            self._refit(clone(models[self.best_index_]), X, y, fit_params[self.best_index_])
        self.scorer_ = members_of(scorer) or scorer
        self.cv_results_, self.n_splits_ = results, len(plan.splits)
        return self

    def _race(self, plan: Plan, spec: FitSpec, scoring: Scoring, size: int) -> Race | None:
        if self.race not in (True, False):
            raise ValueError(f"race must be True or False, not {self.race!r}.")
        if not self.race:
            return None
        if callable(self.refit) or (len(scoring.items) > 1 and self.refit not in scoring.items):
            raise ValueError(
                "race=True drops candidates by one metric. Name it in refit, or pass only that "
                "one as scoring."
            )
        return Race(plan, spec, scoring, self.refit, size)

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

    def _run(
        self,
        models: list[Any],
        candidates: list[Any],
        fit_params: list[Any],
        plan: Plan,
        spec: FitSpec,
        board: Leaderboard,
    ) -> None:
        n_folds = len(plan.splits)

        def report(number: int, fold: int, result: FoldResult) -> None:
            shown = sorted(candidates[number].items()) if self.verbose else ()
            what = ", ".join(f"{name}={value}" for name, value in shown)
            board.note(number, fold, result)
            report_fold(result, spec, self.verbose, f" {fold + 1}/{n_folds}", what)

        if self.verbose:
            print(f"Fitting {n_folds} folds for each of {len(models)} candidates")
        for number, results in run(
            models,
            plan,
            spec,
            ParallelOptions(self.n_jobs, pre_dispatch=self.pre_dispatch),
            fit_params=fit_params,
            memory=self.memory,
            progress=self.progress,
            on_fold=report,
            next_round=board.race.next_round if board.race else None,
        ):
            board.add(number, results)

    def _pick(self, results: dict[str, Any], names: list[str], board: Leaderboard) -> None:
        key = self.refit if self.multimetric_ else "score"
        best = self._choose(results, key, names if self.multimetric_ else None)
        if not callable(self.refit):
            if np.isnan(score := board.column(board.headline, key)[best]):
                raise ValueError(
                    "No candidate can win: each has a failed fold or no defined score. See the "
                    "warnings, or pass error_score='raise' for the first error."
                )
            self.best_score_ = float(score)
            self.corrected_score_ = board.corrected_score(best, self.best_score_)
        self.best_index_, self.best_params_ = best, results["params"][best]

    def _refit(self, model: Any, X: Any, y: Any, params: dict[str, Any]) -> None:
        self.refit_time_, self.best_estimator_ = timed_fit(model, X, y, params), model
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_


class PooledGridSearchCV(_PooledSearch, GridSearchCV):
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
        The winner's out-of-fold predictions, from the methods that the scoring needed.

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
        memory: PathLike | joblib.Memory | None = None,
        progress: bool | str = "auto",
        race: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.pos_label, self.memory, self.progress, self.race = pos_label, memory, progress, race

    def _candidates(self) -> list[dict[str, Any]]:
        return list(ParameterGrid(self.param_grid))


class PooledRandomizedSearchCV(_PooledSearch, RandomizedSearchCV):
    """Search random candidates, and rank on the headline score.

    The attributes and methods are those of `PooledGridSearchCV`.

    Parameters
    ----------
    estimator, param_distributions, n_iter, random_state
        As in `sklearn.model_selection.RandomizedSearchCV`, which draws the same candidates.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `PooledGridSearchCV`.
    pos_label, memory, progress, race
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
        memory: PathLike | joblib.Memory | None = None,
        progress: bool | str = "auto",
        race: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            random_state=random_state,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.pos_label, self.memory, self.progress, self.race = pos_label, memory, progress, race

    def _candidates(self) -> list[dict[str, Any]]:
        space, seed = self.param_distributions, self.random_state
        return list(ParameterSampler(space, self.n_iter, random_state=seed))
