"""`cross_val_score` and `cross_validate`, as scikit-learn has them, plus pooled values."""

import warnings
from contextlib import suppress
from pprint import pformat
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from ..core.columns import show
from ..core.design import Finding
from ..core.sklearn_private import private, validate_like
from ..core.task import Task
from ..core.types import CV, Estimator, MetricLike, PerRow, ScoringLike
from ..engine.guards import tolerated_leaks
from ..engine.guards.inner_splits import count_readers, design_params
from ..engine.inputs import check_rows, routing_enabled, unwrap
from ..engine.parallel import Workers
from ..engine.plan import draw, make_plan
from ..engine.scorers import gather_scores
from ..engine.spec import TIMES, FitSpec
from ..evaluation import reuse_folds
from ..result import CVResult, record_of
from . import SklearnRun, as_objection, read_rows_leniently, with_scorer


class FoldScores(np.ndarray):
    """The array that `cross_val_score` returns. Whatever is computed from it is a plain array.

    Its repr shows the pooled score too. `print` shows only the array.

    Attributes
    ----------
    pooled : float
        The scorer applied once to all out-of-fold predictions.
    result : CVResult
        Those predictions.
    """

    result: CVResult

    @property
    def pooled(self) -> float:
        """The scorer applied once to all out-of-fold predictions."""
        if "result" not in vars(self):
            raise AttributeError("Only the array that cross_val_score returned has .pooled.")
        return _pooled(self.result, "score")

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if "out" in kwargs:  # `scores *= -1` rebinds the name to the plain array returned here
            for changed in kwargs["out"]:
                getattr(changed, "__dict__", {}).pop("result", None)
            kwargs["out"] = tuple(map(_plain, kwargs["out"]))
        return getattr(ufunc, method)(*map(_plain, inputs), **kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _plain(super().__array_function__(function, types, args, kwargs))

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        np.asarray(self)[key] = value
        self.__dict__.pop("result", None)

    def __repr__(self) -> str:
        plain = repr(np.asarray(self))
        if "result" not in vars(self):
            return plain
        return f"{plain.removesuffix(')')}, pooled={_shown(self.result, 'score')})"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _with_result, (np.array(self), self.__dict__.get("result"))

    def __deepcopy__(self, memo: Any) -> Any:
        return _with_result(np.array(self), self.__dict__.get("result"))


def _plain(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, FoldScores) else value


def _with_result(values: np.ndarray, result: CVResult | None) -> Any:
    if result is None:
        return values
    scores = values.view(FoldScores)
    scores.result = result
    return scores


class Validation(dict[str, Any]):
    """The dict that `cross_validate` returns.

    Its repr shows the pooled scores too. `print` shows only the dict.

    Attributes
    ----------
    pooled : dict
        Each scorer, by name, applied once to all out-of-fold predictions.
    result : CVResult
        Those predictions.
    """

    result: CVResult

    @property
    def pooled(self) -> dict[str, float]:
        """Each scorer, by name, applied once to all out-of-fold predictions."""
        return {name: _pooled(self.result, name) for name in record_of(self.result).asked}

    def __repr__(self) -> str:
        if "result" not in vars(self):  # as when `dataclasses.asdict` has rebuilt it
            return str(self)
        pooled = (f"{name}={_shown(self.result, name)}" for name in record_of(self.result).asked)
        return f"{pformat(dict(self), sort_dicts=False)}\npooled: {', '.join(pooled)}"

    __str__ = dict.__repr__


def _shown(result: CVResult, name: str) -> str:
    """Write a pooled score for a repr, which must neither warn nor fail, whatever a scorer does."""
    with suppress(Exception), warnings.catch_warnings(action="ignore"):
        return f"{result.pooled(name):.6g}{' (partial)' if result.partial else ''}"
    return "nan"


def _pooled(result: CVResult, name: str) -> float:
    try:
        return result.pooled(name)
    except ValueError as error:  # as scikit-learn gives NaN for a fold that it cannot score
        warnings.warn(str(error), stacklevel=3)
        return np.nan


def cross_val_score(
    estimator: Estimator,
    X: PerRow,
    y: PerRow | None = None,
    *,
    groups: PerRow | None = None,
    scoring: MetricLike | None = None,
    cv: CV | CVResult | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = np.nan,
) -> FoldScores:
    """Score each fold as `sklearn.model_selection.cross_val_score` does, and pool the folds.

    The numbers, errors and warnings are scikit-learn's. Where `evaluate` would refuse the input,
    one more warning says why, and `.result.checks()` lists it. Time folds that train on the
    future are refused here too. `EarlyStopping` is told the groups and times, as in `evaluate`.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It is cloned for each fold.
    X, y : array-like
        Features and truth.
    groups, scoring, cv, n_jobs, verbose, params, pre_dispatch, error_score
        As in scikit-learn. `cv` also takes a `CVResult`, to use its folds again. For cvagg's own
        metric names, ask `.result` afterwards.

    Returns
    -------
    FoldScores
        The array of fold scores, with the attributes `pooled` and `result`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> scores = cross_val_score(GaussianNB(), X, y, scoring="f1")
    >>> scores.round(2)
    array([0.94, 0.94, 0.96, 0.96, 0.97])
    >>> round(scores.pooled, 3), round(scores.result.pooled("mcc"), 3)
    (0.952, 0.868)
    """
    arguments = dict(locals())
    _check_arguments(model_selection.cross_val_score, arguments)
    arguments["scoring"] = {"score": check_scoring(estimator, scoring=scoring)}
    validation = cross_validate(**arguments)
    return _with_result(validation["test_score"], validation.result)


def cross_validate(
    estimator: Estimator,
    X: PerRow,
    y: PerRow | None = None,
    *,
    groups: PerRow | None = None,
    scoring: ScoringLike | None = None,
    cv: CV | CVResult | None = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: dict[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = np.nan,
) -> Validation:
    """Score each fold as `sklearn.model_selection.cross_validate` does, and pool the folds.

    The keys, numbers, errors and warnings are scikit-learn's, with the exceptions that
    `cross_val_score` lists.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It is cloned for each fold.
    X, y : array-like
        Features and truth.
    groups, scoring, cv, n_jobs, verbose, params, pre_dispatch, error_score
        As in scikit-learn.
    return_train_score, return_estimator, return_indices : bool, default False
        As in scikit-learn.

    Returns
    -------
    Validation
        scikit-learn's dict, with the attributes `pooled` (by scorer name) and `result`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> scores = cross_validate(GaussianNB(), X, y, scoring=["precision", "recall"])
    >>> scores["test_recall"].round(2)
    array([0.93, 0.99, 0.99, 0.97, 0.97])
    >>> round(scores.pooled["recall"], 3)
    0.969
    """
    _check_arguments(model_selection.cross_validate, locals())
    if groups is not None:
        private("model_selection._validation", "_check_groups_routing_disabled")(groups)
    X, y = indexable(X, y)
    params = params or {}
    objections: list[Finding] = []
    cv, earlier_groups = reuse_folds(cv, X, y, None)
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    scorer = check_scoring(estimator, scoring=scoring)
    split_params, fit_params, score_params = _route(params, groups, splitter, estimator, scorer)
    units = earlier_groups if split_params.get("groups") is None else split_params["groups"]
    rows = read_rows_leniently([estimator], X, y, scoring, units, objections)
    spec = FitSpec(X, y, rows, error_score, return_train_score, return_estimator)
    spec, resolved = with_scorer(spec, [estimator], scorer, score_params, objections, native={})
    pairs = draw(splitter, X, y, spec.rows, split_params)
    pairs = list(pairs) if return_indices else pairs
    plan = make_plan(unwrap(splitter), pairs, X, spec.rows)
    objections += tolerated_leaks(estimator, params, plan)
    with as_objection(objections, "paired-by-position"):
        check_rows(X, y, params, groups=groups)
    with as_objection(objections, "detector-labels"):
        _check_detector(estimator, spec.rows.task)
    if count_readers(estimator):  # any other model is fitted just as scikit-learn fits it
        fit_params = design_params(estimator, plan, fit_params)

    run = SklearnRun([estimator], plan, spec, resolved, objections=objections, verbose=verbose)
    with run.fitting([fit_params], Workers(n_jobs, verbose=verbose, pre_dispatch=pre_dispatch)):
        ((_, by_fold),) = run.fit_each()
    cells = list(by_fold.values())
    run.warn(cells)
    validation = Validation({t: np.array([getattr(cell, t) for cell in cells]) for t in TIMES})
    validation.result = CVResult(run.record(0, by_fold))
    if return_estimator:
        validation["estimator"] = [cell.model for cell in cells]
    if return_indices:
        validation["indices"] = dict(zip(["train", "test"], zip(*pairs, strict=True), strict=True))
    train_scores = gather_scores(cells, spec, "train") if return_train_score else {}
    for name, (_, values) in gather_scores(cells, spec).items():
        validation[f"test_{name}"] = values
        if return_train_score:
            validation[f"train_{name}"] = train_scores[name][1]
    return validation


def _route(
    params: dict[str, Any], groups: Any, splitter: Any, estimator: Any, scorer: Any
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """Return the arguments of `split`, `fit` and the scorer: by request, if routing is on."""
    if not routing_enabled():
        return {"groups": groups}, params, {}
    router = (
        MetadataRouter(owner="cross_validate")
        .add(splitter=splitter, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        .add(estimator=estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
        .add(scorer=scorer, method_mapping=MethodMapping().add(caller="fit", callee="score"))
    )
    try:
        routed = process_routing(router, "fit", **params)
    except UnsetMetadataPassedError as error:
        # The router speaks of a method `fit`, which a function does not have.
        error.args = (str(error).replace("cross_validate.fit", "cross_validate"),)
        raise
    return routed.splitter.split, routed.estimator.fit, routed.scorer.score


def _check_arguments(function: Any, arguments: dict[str, Any]) -> None:
    """Check the arguments as scikit-learn's function does, but let `cv` be a result."""
    reused = isinstance(arguments["cv"], CVResult)
    try:
        validate_like(function, {**arguments, "cv": None} if reused else arguments)
    except ValueError as error:
        if str(error).startswith("The 'scoring'"):
            error.add_note("For cvagg's own metric names, use cvagg.evaluate or .result.pooled().")
        raise


def _check_detector(estimator: Estimator, task: Task) -> None:
    if task.is_binary and is_outlier_detector(estimator) and task.label(0) != -1:
        raise ValueError(
            f"An outlier detector marks anomalies with -1 and gives them low scores, but y holds "
            f"{show(task.labels)}, so scikit-learn's scorers misread it. Use cvagg.evaluate, "
            "which turns its answers round, or mark anomalies with -1 and other rows with 1."
        )
