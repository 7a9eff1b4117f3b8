"""`compare`: rank models on the same folds, and test their differences."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

from .analysis.comparisons import ComparisonRecord
from .analysis.forecasts import with_training_rows
from .core.columns import index_of
from .core.pairing import Tables, best_known, on_shared_folds
from .core.predictions import Predictions
from .core.rows import Rows
from .core.steps import task_before
from .core.task import Task
from .core.types import Estimator, PerRow, ScoringLike
from .result import CVResult, record_of
from .result.comparison import Comparison
from .result.models import models_of


def compare(
    models: Mapping[Hashable, Estimator | CVResult],
    X: PerRow | None = None,
    y: PerRow | None = None,
    *,
    scoring: ScoringLike | None = None,
    params: Mapping[Any, Any] | None = None,
    paired: bool = True,
    **options: Any,
) -> Comparison:
    """Compare models on the same folds.

    Parameters
    ----------
    models : dict
        By name, estimators, results, or both. Results must agree in rows, truth and folds.
        Estimators beside a result are fitted on its folds, and scored as it was. Predictions
        without folds, as of the model in use, are scored on the others' folds.
    X, y : array-like, optional
        Features and truth, for estimators. The splits are drawn once, and work that the
        estimators have in common is done once.
    scoring : str, scorer, list or dict, optional
        The metrics; the first ranks the models. By default that is F1, macro F1 where there is
        no positive class, or RMSE.
    params : dict, optional
        Arguments for every estimator's `fit`. A dict under a model's name is for that one alone,
        as in `{"forest": {"sample_weight": w}}`.
    paired : bool, default True
        With False, the results are of different rows, such as a validation's and next month's,
        and their differences get an unpaired test. Estimators then take only the results' metrics
        and positive class.
    **options
        For estimators, any other argument of `evaluate`: `cv`, `groups`, `keep_models`, ...

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import cvagg
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> old = cvagg.evaluate(DummyClassifier(), X, y, scoring="accuracy")
    >>> comparison = cvagg.compare({"old": old, "new": GaussianNB()}, X, y)
    >>> comparison.summary()["headline"].round(2).to_dict()
    {'new': 0.95, 'old': 0.33}
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ValueError("Pass two or more models by name: compare({'a': model_a, 'b': model_b}).")
    results = {name: model for name, model in models.items() if isinstance(model, CVResult)}
    estimators = {name: model for name, model in models.items() if not isinstance(model, CVResult)}
    if scoring is not None:
        results = {name: result.with_scoring(scoring) for name, result in results.items()}
    if estimators:
        results |= _evaluated(estimators, results, X, y, scoring, params or {}, options, paired)
    elif X is not None or y is not None or params or options:
        raise ValueError("Results already have their data and folds. Pass only scoring with them.")
    if not paired:
        results = {name: results[name] for name in models}
        records = {name: record_of(result) for name, result in results.items()}
        return Comparison(ComparisonRecord(records, is_paired=False), results)
    tables = on_shared_folds({name: record_of(results[name]).table for name in models})
    if any(m.season for own in results.values() for m in record_of(own).asked.values()):
        tables = with_training_rows(tables)
    results = {name: _on_table(results[name], table) for name, table in tables.items()}
    records = {name: record_of(result) for name, result in results.items()}
    same_splits = len(estimators) == len(models)
    return Comparison(ComparisonRecord(records, same_splits=same_splits), results)


def _evaluated(
    estimators: Mapping[Any, Any],
    results: Mapping[Any, CVResult],
    X: Any,
    y: Any,
    scoring: Any,
    params: Mapping[Any, Any],
    options: Mapping[str, Any],
    paired: bool,
) -> dict[Any, CVResult]:
    """Evaluate the estimators, in the way that any results beside them were."""
    from .evaluation import evaluate_all, with_defaults  # late: results need no scikit-learn

    defaults = with_defaults(options, "compare")
    for name, model in estimators.items():
        if hasattr(model, "held_out"):
            raise TypeError(f"{name!r} is a {type(model).__name__}. Compare its .held_out result.")
        if not (hasattr(model, "fit") or hasattr(model, "predict")):
            raise TypeError(
                f"{name!r} is a {type(model).__name__}, and not an estimator or a result. Give "
                "each result a name of its own. Drop-ins keep theirs in .result, and "
                "from_predictions makes one from predictions."
            )
    if X is None:
        raise ValueError(
            "Estimators need data: compare(models, X, y). For a search that is already "
            "fitted, compare its .best_result_."
        )
    if fitted := [name for name in results if isinstance(params.get(name), Mapping)]:
        raise ValueError(f"params names {fitted[0]!r}, which is a result and is not fitted again.")
    own = {name: params[name] for name in estimators if isinstance(params.get(name), Mapping)}
    shared = {name: value for name, value in params.items() if name not in own}
    earlier = {name: record_of(results[name]).table for name in sorted(results, key=repr)}
    if results:
        new = Rows(*Task.read(X, "X"), index_of(X, y)) if paired else None
        options = _as_before(results, earlier, new, options)
        scoring = _scoring_of([results[name] for name in earlier]) if scoring is None else scoring
    options = {**defaults, **options, "scoring": scoring, "params": shared}
    return evaluate_all(estimators, own, earlier if paired else {}, X, y, **options)


def _on_table(result: CVResult, table: Predictions) -> CVResult:
    """Return a result with its predictions in other folds, where recorded scores do not hold."""
    if table is (record := record_of(result)).table:
        return result
    same_folds = table.fold is record.table.fold
    asked = {k: m for k, m in record.asked.items() if same_folds or not m.is_recorded}
    return CVResult(replace(record, table=table, asked=asked), models_of(result))


def _as_before(
    results: Mapping[Any, CVResult], tables: Tables, new: Rows | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Fill in the options that make results for the `new` rows comparable with these.

    Unpaired rows, which are given as `None`, share only the task.
    """
    # A whole result has all the folds that a held-out one has.
    first = best_known({n: table for n, table in tables.items() if table.is_whole} or tables)
    before: dict[str, Any] = {"pos_label": tables[first].task.pos_label}
    before["quantiles"] = task_before(tables[first].steps, tables[first].task).quantiles or None
    if new is None:
        if tables[first].task.one_class is not None:  # True is no label of the original classes
            del before["pos_label"]
        return {**before, **options}
    if not tables[first].is_fixed:
        before["cv"] = results[first]
    for name in (first, *(name for name, table in tables.items() if table.is_fixed)):
        rows = tables[name].rows
        if rows.time is not None and "cv" not in before and options.get("cv") is None:
            raise ValueError(
                f"{name!r} has times, and ordinary folds would train on the future. Pass cv, such "
                "as cv=cvagg.WalkForward(dates)."
            )
        order = new.among(rows.key, len(rows))
        if order.min(initial=0) >= 0:  # other rows are refused later, unless they are those tested
            facts = {"sample_weight": rows.weight, "groups": rows.groups, "time": rows.time}
            before = {k: fact[order] for k, fact in facts.items() if fact is not None} | before
    return {**before, **options}


def _scoring_of(results: list[CVResult]) -> dict[str, Any] | None:
    """Return the metrics that the results were asked for, in a form that can be asked again."""
    asked = next(filter(None, (record_of(result).asked for result in results)), {})
    again = {}
    for name, metric in asked.items():
        again[name] = metric.formula_name or metric.scorer_name or getattr(metric, "scorer", "")
        if metric.is_native and metric.sign < 0:  # a scorer's sign is not in its formula's name
            again[name] = f"neg_{again[name].removeprefix('neg_')}"
    if asked and not any(again.values()):
        raise ValueError(
            f"The results are scored by {next(iter(asked))!r}, whose code they do not keep. Pass "
            "scoring, to say how all models are to be scored."
        )
    return {name: item for name, item in again.items() if item} or None
