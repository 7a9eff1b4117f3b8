"""`evaluate`: fit each fold once, and keep what it predicted."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import joblib
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.utils import indexable

from .core.fingerprint import fingerprint
from .core.limits import MAX_CELLS, check_limit
from .core.pairing import paired
from .core.predictions import Predictions
from .core.provenance import provenance, read_tags
from .core.task import SCORE_METHODS, Outputs
from .core.tasks import TaskLike
from .core.types import CV, Estimator, Label, PathLike, PerRow, ScoringLike
from .engine.ensemble import Ensemble
from .engine.estimators import last_step
from .engine.guards import advice_on_dates, check_model, design_params, tuning_findings
from .engine.parallel import ParallelOptions
from .engine.plan import Plan, check_rows, safe_plan
from .engine.probes import with_in_sample, with_probes
from .engine.routing import routing_enabled
from .engine.scheduler import run, tabulate
from .engine.spec import Failure, FitSpec, FoldResult, Scorer, gather_scores
from .engine.task import anomaly_code, check_truth, read_task, with_positive
from .metrics.identity import identity
from .metrics.kinds import Recorded
from .metrics.record import Record
from .metrics.scoring import NOT_POOLED, Scoring
from .metrics.sklearn_scorers import check_takes_weights
from .result import CVResult
from .result.reuse import reuse_folds


def evaluate(
    estimator: Estimator,
    X: PerRow,
    y: PerRow | None = None,
    *,
    cv: CV | CVResult = 5,
    scoring: ScoringLike | None = None,
    groups: PerRow | None = None,
    pos_label: Label | None = None,
    task: TaskLike | None = None,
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
        It is cloned for each fold.
    X, y : array-like
        Features and truth, in any form that the estimator takes.
    cv : int, splitter, iterable of (train, test) or CVResult, default 5
        A number gives scikit-learn's folds; with `groups` it keeps groups whole. A result of the
        same rows gives its folds again, with its groups and times.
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
    options = dict(locals())
    del options["estimator"]
    return evaluate_all({"estimator": estimator}, {}, {}, **options)["estimator"]


def evaluate_all(
    estimators: Mapping[Any, Estimator],
    own_params: Mapping[Any, Mapping[str, Any]],
    earlier: Mapping[Any, Predictions],
    /,
    X: PerRow,
    y: PerRow | None,
    *,
    cv: CV | CVResult,
    scoring: ScoringLike | None,
    groups: PerRow | None,
    pos_label: Label | None,
    task: TaskLike | None,
    sample_weight: PerRow | None,
    params: Mapping[str, Any] | None,
    n_jobs: int | None,
    error_score: float | str,
    progress: bool | str,
    memory: PathLike | joblib.Memory | None,
    tags: Mapping[str, Any] | None,
    keep_models: bool,
    time: pd.Index | None = None,
) -> dict[Any, CVResult]:
    """Evaluate several estimators on the same splits, in one pool of jobs.

    `own_params` holds fit parameters for some of them, by name. Their predictions must line up
    with those of the `earlier` results, which is checked before any fit. `time` is each row's
    time, where one of those results declares it.
    """
    models, params, tags = list(estimators.values()), dict(params or {}), read_tags(tags)
    if groups is None and routing_enabled():
        groups = params.pop("groups", None)
    owns = [{**params, **own_params.get(name, {})} for name in estimators]
    for (name, model), own in zip(estimators.items(), owns, strict=True):
        check_model(model, own, str(name))
    if not isinstance(error_score, Real) and error_score != "raise":
        raise ValueError(f"error_score must be 'raise' or a number, not {error_score!r}.")
    for given in (params, *own_params.values()):
        check_rows(X, y, given, groups=groups, sample_weight=sample_weight)
    cv, groups = reuse_folds(cv, X, y, groups)
    X, y = indexable(X, y)
    truth = read_task(
        models, X, y, task=task, scoring=scoring, groups=groups, sample_weight=sample_weight
    )
    check_truth(models, y, truth)
    truth = replace(with_positive(truth, pos_label, models), time=time)
    anomaly = anomaly_code(models, truth.task)
    resolved = Scoring.resolve(scoring, truth.task, weighted=truth.weight is not None)
    needs = {name: metric.methods for name, metric in resolved.metrics.items()}
    if truth.task.is_pooled:
        needs["evaluate"] = ("predict",)
    for model in models:
        _check_methods(model, needs)
    scorers = _model_scorers(resolved, models, truth.weight)
    plan = safe_plan(cv, X, y, truth, {"groups": groups}, classifier=is_classifier(models[0]))
    if earlier:
        unfitted = plan.table([Outputs(truth.task)] * len(plan.splits))
        paired({**earlier, next(iter(estimators)): unfitted}, "compared")
    plan = with_probes(plan)

    if any(hasattr(model, method) for model in models for method in SCORE_METHODS):
        cells = plan.n_predictions * len(truth.task.labels)
        check_limit(cells, MAX_CELLS, "scores (rows x classes)", "cross_validate keeps none.")

    spec = FitSpec(
        X,
        y,
        truth,
        {},
        needed=tuple(needs.values()),
        optional=SCORE_METHODS if len(truth.task.labels) else (),
        scorers=scorers,
        anomaly=anomaly,
        error_score=error_score,
        on_failure=_stop if error_score == "raise" else None,
        keep_models=keep_models,
    )
    digest, evaluated = fingerprint(X, y), {}
    features = fingerprint(X) if keep_models else None
    for number, results in run(
        models,
        plan,
        spec,
        ParallelOptions(n_jobs),
        fit_params=[design_params(m, plan, own) for m, own in zip(models, owns, strict=True)],
        memory=memory,
        progress=progress,
    ):
        about = {"estimator": models[number], "data": digest, "tags": tags}
        record = _record(plan, spec, resolved, results, about)
        kept = Ensemble.of(results, record.table, plan, X, features) if keep_models else None
        evaluated[number] = CVResult(record, kept)
    return {name: evaluated[number] for number, name in enumerate(estimators)}


def _check_methods(model: Any, needs: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse a model that is sure to lack a method that a metric needs."""
    last = last_step(model)[1]
    for name, methods in needs.items():
        if any(hasattr(model, method) for method in methods):
            continue
        # One that holds other estimators, as a stack or a search does, may gain it once fitted.
        declared = any(hasattr(type(last), method) for method in methods)
        if declared and any("__" in key for key in last.get_params()):
            continue
        fix = "Choose another metric, or add probabilities with CalibratedClassifierCV."
        if "predict" in methods:
            fix = "End the pipeline with a classifier or a regressor."
        lacks = f"{' or '.join(methods)}, which this {type(model).__name__} lacks"
        raise ValueError(f"{name!r} needs {lacks}. {fix}")


def _model_scorers(scoring: Scoring, models: list[Any], weight: Any) -> dict[str, Scorer]:
    """Leave to the workers what cannot be pooled: with nothing else, the model's own `score`."""
    unpooled, scorers = scoring.unpooled, {}
    if not scoring.task.is_pooled and not unpooled:
        unpooled = {"score": None}
    for name, item in unpooled.items():
        call = check_scoring(models[0], item)
        if weight is not None:
            check_takes_weights(name, call)
        scorers[name] = Scorer(call, {} if weight is None else {"sample_weight": weight})
    return scorers


def _stop(failure: Failure, error: Exception) -> None:
    advice = advice_on_dates(error) or "To go on with the other folds, pass error_score=np.nan."
    raise ValueError(
        f"{failure.model} failed on fold {failure.fold}: {type(error).__name__}: {error}\n{advice}"
    ) from error


def _record(
    plan: Plan,
    spec: FitSpec,
    scoring: Scoring,
    results: list[FoldResult],
    about: Mapping[str, Any],
) -> Record:
    # Whatever fails costs the whole fold, so that every metric covers the same rows.
    results = [FoldResult(failures=r.failures) if r.failures else r for r in results]
    table = with_in_sample(tabulate(plan, spec, results), plan, results)
    if findings := tuning_findings(about["estimator"], plan):
        folds = replace(table.folds, findings=(*table.folds.findings, *findings))
        table = replace(table, folds=folds)
    origin = provenance(**about, splitter=plan.splitter, chosen=table.folds.params)
    if failed := table.folds.failed:
        fold, fault = next(iter(failed.items()))
        message = (
            f"{origin['estimator']} failed on {len(failed)} of {len(results)} folds, first on "
            f"fold {plan.folds.name(fold)}: {fault}"
        )
        if len(failed) == len(results):
            raise ValueError(message)
        warnings.warn(f"{message} The result is partial.", FitFailedWarning, stacklevel=4)
    found = dict(scoring.under(table.task).metrics)
    for name, (scorer, values) in gather_scores(results, spec, "test").items():
        what = identity(spec.scorers[scorer].call)
        found[name] = Recorded(
            name=name, fold_values=values, reason=NOT_POOLED, headline="mean", identity=what
        )
    in_order = [name for name in (*scoring.items, *found) if name in found]
    return Record(table, {name: found[name] for name in in_order}, origin)
