"""`evaluate`: fit each fold once, and keep what it predicted."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from types import SimpleNamespace
from typing import Any, Literal

import joblib
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.utils import indexable

from .core.calls import warn
from .core.columns import MAX_CELLS, check_limit
from .core.fingerprint import fingerprint
from .core.pairing import paired
from .core.predictions import Predictions
from .core.provenance import PREFIT, read_tags
from .core.task import SCORE_METHODS, methods_for
from .core.tasks import TaskLike
from .core.types import CV, Estimator, Label, PathLike, PerRow, ScoringLike
from .decisions.new_rows import on_shipped_terms, with_shipped_terms
from .engine.ensemble import Ensemble
from .engine.estimators import last_step
from .engine.guards import check_model
from .engine.guards.dated_rows import advice_on_dates
from .engine.guards.inner_splits import design_params
from .engine.guards.same_folds import SameFolds
from .engine.inputs import anomaly_code, check_rows, check_truth, read_rows, routing_enabled, unwrap
from .engine.parallel import Workers
from .engine.plan import safe_plan
from .engine.prefit import check_prefit, predicted, prefit_plan, with_known_classes
from .engine.run import Run
from .engine.scorers import Scorer
from .engine.spec import Cells, FitSpec, FoldResult, Stage
from .metrics.scoring import Scoring
from .metrics.sklearn_scorers import check_takes_weights
from .result import CVResult, record_of
from .result.models import models_of


def evaluate(
    estimator: Estimator,
    X: PerRow,
    y: PerRow | None = None,
    *,
    cv: CV | CVResult | Literal["prefit"] = 5,
    scoring: ScoringLike | None = None,
    groups: PerRow | None = None,
    pos_label: Label | None = None,
    task: TaskLike | None = None,
    quantiles: ArrayLike | None = None,
    sample_weight: PerRow | None = None,
    params: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    error_score: float | str = "raise",
    progress: bool | str = "auto",
    memory: PathLike | joblib.Memory | None = None,
    tags: Mapping[str, Any] | None = None,
    keep_models: bool = False,
) -> CVResult:
    """Cross-validate a model, and pool its out-of-fold predictions.

    Parameters
    ----------
    estimator : scikit-learn estimator
        It is cloned for each fold, or with `cv="prefit"` used as it is.
    X, y : array-like
        Features and truth, in any form that the estimator takes.
    cv : int, splitter, iterable of (train, test), CVResult or "prefit", default 5
        A number gives scikit-learn's folds; with `groups` it keeps groups whole. A result of the
        same rows gives its folds again, with its groups and times. "prefit" fits nothing: it
        tests a fitted model on all the rows, which must be new to it. A model from
        `CVResult.to_estimator` brings its own rule, costs, positive class and intervals.
    scoring : str, scorer, list or dict, optional
        The metrics that the result shows. Others can be asked for later, without a refit.
    groups : array-like, optional
        Rows that belong together. A split that divides a group is refused, unless it is by time.
    pos_label : optional
        The positive class. It is 1 or True by default for {0, 1}, {-1, 1} and booleans. For an
        outlier detector it marks the anomalies; labels of -1 and 1 are read as the detector's own.
    task : {"classification", "binary", "multiclass", "multilabel", "regression", "other"}, optional
        What `y` is. By default the estimator's tags decide, then the metrics, then the values.
        With "other", as for clustering and ranking, there are fold scores but nothing is pooled.
    quantiles : float or list of float, optional
        For a model of quantiles, the level of each column of `predict`, as in `[0.1, 0.5, 0.9]`.
        Point metrics then score the median.
    sample_weight : array-like, optional
        Weights for the scores. Weights for `fit` go in `params`.
    params : dict, optional
        Arguments for `fit`. Those with a value for each row are cut to the training rows.
    n_jobs : int, optional
        Folds to fit at once, through joblib.
    error_score : "raise" or float, default "raise"
        With a number, a failed fold gets that score and the result is marked partial.
    progress : "auto" or bool, default "auto"
        "auto" shows a bar after two seconds, in a terminal or a notebook.
    memory : path or joblib.Memory, optional
        Where to keep finished folds, so that a rerun fits only what is missing.
    tags : dict, optional
        Your own notes for the result's provenance, such as data and feature versions.
    keep_models : bool, default False
        Keep each fold's fitted model, for the result's `predict` and `importance`.

    Returns
    -------
    CVResult

    Raises
    ------
    ValueError
        Before any fit, for input that would give a misleading result; later, if a fold fails.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> result = evaluate(GaussianNB(), X, y, pos_label=0)
    >>> round(result.pooled("recall"), 3)
    0.887
    """
    return evaluate_all({"estimator": estimator}, {}, {}, **locals())["estimator"]


def evaluate_all(
    estimators: Mapping[Any, Estimator],
    own_params: Mapping[Any, Mapping[str, Any]],
    earlier: Mapping[Any, Predictions],
    X: PerRow,
    y: PerRow | None,
    **options: Any,
) -> dict[Any, CVResult]:
    """Evaluate several estimators on the same splits, in one pool of jobs.

    `own_params` holds fit parameters for some of them, by name. Their predictions must line up
    with those of the `earlier` results, which is checked before any fit. The `options` are all of
    `evaluate`'s, and each row's `time` where one of those results declares it.
    """
    prefit, scoring = isinstance(options["cv"], str), options["scoring"]
    if prefit:
        y, options = with_shipped_terms([*estimators.values()], y, options)
    call = SimpleNamespace(**options)
    run, fit_params = prepare(estimators, own_params, earlier, X, y, call)
    if prefit:
        return {name: _tested(run, n, scoring) for n, name in enumerate(estimators)}
    results = {}
    with run.fitting(fit_params, Workers(call.n_jobs), call.memory, call.progress):
        for number, cells in run.fit_each():
            results[number] = result_of(run, number, cells)
    return {name: results[number] for number, name in enumerate(estimators)}


def with_defaults(options: Mapping[str, Any], caller: str) -> dict[str, Any]:
    """Complete the options that another function passes on to `evaluate`."""
    defaults = evaluate.__kwdefaults__ or {}
    if unknown := sorted(options.keys() - defaults.keys()):
        raise TypeError(f"{caller}() got an unexpected keyword argument {unknown[0]!r}")
    return {**defaults, **options}


def prepare(
    estimators: Mapping[Any, Estimator],
    own_params: Mapping[Any, Mapping[str, Any]],
    earlier: Mapping[Any, Predictions],
    X: Any,
    y: Any,
    call: SimpleNamespace,
) -> tuple[Run, list[dict[str, Any]]]:
    """Check all that can be checked before a fit. Return the run, and each model's parameters."""
    models, prefit = list(estimators.values()), isinstance(call.cv, str)
    if prefit and call.cv != PREFIT:
        raise ValueError(f'cv must be a number, a splitter, a result or "prefit", not {call.cv!r}.')
    params, groups, tags = dict(call.params or {}), call.groups, read_tags(call.tags)
    if groups is None and routing_enabled():
        groups = params.pop("groups", None)
    fit_params = [{**params, **own_params.get(name, {})} for name in estimators]
    for name, model, given in zip(estimators, models, fit_params, strict=True):
        if prefit:
            check_prefit(model, given, str(name), X)
        else:
            check_model(model, given, str(name))
        check_rows(X, y, given, groups=groups, sample_weight=call.sample_weight)
    if not isinstance(call.error_score, Real) and call.error_score != "raise":
        raise ValueError(f"error_score must be 'raise' or a number, not {call.error_score!r}.")
    cv, groups = reuse_folds(call.cv, X, y, groups)
    X, y = indexable(X, y)
    rows = read_rows(
        models, X, y, call.task, call.scoring, groups, call.sample_weight, call.quantiles
    )
    if prefit and y is not None:
        rows = with_known_classes(rows, models)
    else:
        check_truth(models, y, rows)
    rows = replace(rows.with_positive(call.pos_label), time=getattr(call, "time", None))
    anomaly = anomaly_code(models, rows.task)
    if call.pos_label is None and anomaly is not None:
        rows = rows.with_positive(rows.task.label(anomaly))
    resolved = Scoring.resolve(call.scoring, rows.task, weighted=rows.weight is not None)
    needs = {name: methods_for(metric.methods) for name, metric in resolved.metrics.items()}
    if rows.task.is_pooled:
        needs["evaluate"] = ("predict",)
    for model in models:
        _check_methods(model, needs)
    spec = FitSpec(
        X,
        y,
        rows,
        needed=tuple(needs.values()),
        optional=tuple(method for method in SCORE_METHODS if method in rows.task.outputs),
        scorers=_model_scorers(resolved, models[0], rows.weight),
        anomaly=anomaly,
        error_score=call.error_score,
        on_failure=_stop if call.error_score == "raise" else None,
        keep_models=call.keep_models,
    )
    if prefit:
        plan = prefit_plan(rows)
    else:
        plan = safe_plan(cv, X, y, rows, {"groups": groups}, is_classifier(models[0])).with_probes()
    if earlier:
        paired({**earlier, next(iter(estimators)): plan.design}, "compared")
    if any(hasattr(model, method) for model in models for method in spec.optional):
        size = plan.n_predictions * len(rows.task.labels)
        check_limit(size, MAX_CELLS, "scores (rows x classes)", "cross_validate keeps none.")
    fit_params = [design_params(m, plan, p) for m, p in zip(models, fit_params, strict=True)]
    return Run(models, plan, spec, resolved, fingerprint(X, y), tags), fit_params


def result_of(run: Run, number: int, cells: Cells, size: float | None = None) -> CVResult:
    """Make a model's result from its cells, with its fold models if they were kept.

    At a reduced `size` of the training sets, it may have failed on every fold.
    """
    record, X = run.record(number, _without_failed_folds(run, number, cells, size)), run.spec.X
    if not (run.spec.keep_models and len(record.table)):
        return CVResult(record)
    kept = Ensemble.of(list(cells.values()), record.table, run.plan, X, fingerprint(X))
    return CVResult(record, kept)


def _tested(run: Run, number: int, scoring: Any) -> CVResult:
    """Make the result of a model that is fitted already."""
    result = result_of(run, number, predicted(run, number))
    record = on_shipped_terms(record_of(result), run.models[number], run.models, scoring)
    return CVResult(record, models_of(result))


def reuse_folds(cv: Any, X: Any, y: Any, groups: Any) -> tuple[Any, Any]:
    """Return `cv` and `groups`. A result becomes a splitter of its folds, and brings its groups."""
    if not isinstance(result := unwrap(cv), CVResult):
        return cv, groups
    folds = SameFolds(record_of(result), X, y)
    return folds, folds.groups if groups is None else groups


def _check_methods(model: Any, needs: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse a model that is sure to lack a method that a metric needs."""
    last = last_step(model)[1]
    for name, methods in needs.items():
        # One that holds other estimators, as a stack or a search does, may gain it once fitted.
        if any(hasattr(model, method) for method in methods) or (
            any(hasattr(type(last), method) for method in methods)
            and any("__" in key for key in last.get_params())
        ):
            continue
        fix = "Choose another metric, or add probabilities with CalibratedClassifierCV."
        if "predict" in methods:
            fix = "End the pipeline with a classifier or a regressor."
        lacks = f"{' or '.join(methods)}, which this {type(model).__name__} lacks"
        raise ValueError(f"{name!r} needs {lacks}. {fix}")


def _model_scorers(scoring: Scoring, model: Any, weight: Any) -> dict[str, Scorer]:
    """Leave to the workers what cannot be pooled: with nothing else, the model's own `score`."""
    items = scoring.unpooled or ({} if scoring.task.is_pooled else {"score": None})
    params = {} if weight is None else {"sample_weight": weight}
    scorers = {name: Scorer(name, check_scoring(model, items[name]), params) for name in items}
    for scorer in scorers.values() if params else ():
        check_takes_weights(scorer.name, scorer.call)
    return scorers


def _stop(stage: Stage, error: Exception, model: Any, fold: Any) -> None:
    advice = advice_on_dates(error) or "If other folds may succeed, pass error_score=np.nan."
    place = f"{model.__class__.__name__} failed on fold {fold}"
    raise ValueError(f"{place}: {type(error).__name__}: {error}\n{advice}") from error


def _without_failed_folds(run: Run, number: int, cells: Cells, size: float | None) -> Cells:
    """Empty each fold in which anything failed, so that every metric covers the same rows."""
    failed = {f: FoldResult(failures=cell.failures) for f, cell in cells.items() if cell.failures}
    if failed:
        first, name = min(failed), type(run.models[number]).__name__
        message = (
            f"{name}{f' at size {size}' if size else ''} failed on {len(failed)} of {len(cells)} "
            f"folds, first on fold {run.plan.folds.name(first)}: {failed[first].fault}"
        )
        if len(failed) == len(cells) and not size:
            raise ValueError(message)
        warn(f"{message} The result is partial.", FitFailedWarning)
    return {**cells, **failed}
