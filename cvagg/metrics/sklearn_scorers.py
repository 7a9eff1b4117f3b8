"""The adapter between scikit-learn's scorers and metrics."""

import difflib
import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn import metrics as sk

from ..core.outputs import read_predicted
from ..core.predictions import Predictions
from ..core.sklearn_private import ScorerParts, scorer_parts
from ..core.target import Target, class_target, read_truth
from .catalogue import (
    ALIASES,
    NAMES,
    REGRESSION,
    check_task,
    label_metrics,
    native_metric,
    negated,
    positive_class,
)
from .kinds import Metric
from .replay import Replayed

AVERAGED = {
    sk.precision_score: "precision",
    sk.recall_score: "recall",
    sk.f1_score: "f1",
    sk.fbeta_score: "f",
    sk.jaccard_score: "jaccard",
}
PLAIN = {
    sk.accuracy_score: "accuracy",
    sk.balanced_accuracy_score: "balanced_accuracy",
    sk.matthews_corrcoef: "mcc",
    sk.cohen_kappa_score: "kappa",
    sk.root_mean_squared_error: "rmse",
    sk.mean_squared_error: "mse",
    sk.mean_absolute_error: "mae",
    sk.r2_score: "r2",
    sk.log_loss: "log_loss",
    sk.brier_score_loss: "brier",
}
RANKING = {sk.roc_auc_score: "roc_auc", sk.average_precision_score: "average_precision"}


def scorer_title(scorer: Any) -> str:
    """Name a scorer after its function."""
    parts = scorer_parts(scorer)
    name = getattr(parts.function if parts else scorer, "__name__", "score").strip("<>")
    return f"neg_{name}" if parts and parts.sign < 0 else name


def adapt(name: str, item: Any, target: Target, weighted: bool) -> Metric | None:
    """Return the metric for a scorer or its name, or `None` if it cannot be pooled."""
    scorer_name = item if isinstance(item, str) else ""
    if isinstance(item, str):
        item = _sklearn_scorer(item, target)
    elif not callable(item):
        raise TypeError(f"scoring takes metric names and scorers, not {item!r}.")
    if (parts := scorer_parts(item)) is None:
        sk.check_scoring(scoring=item)  # refuses a bare metric function, and says what to do
        return None
    for_two = parts.function in AVERAGED and parts.kwargs.get("average", "binary") == "binary"
    if for_two and target.task != "binary":
        raise ValueError(f"{name!r} is for two classes. Pass average='macro' to make_scorer.")
    if "pos_label" in parts.kwargs:
        target.with_positive(parts.kwargs["pos_label"])
    elif _uses_positive_class(parts, target):
        item = parts.scorer(pos_label=target.label(positive_class(name, target)))
    if weighted:
        check_takes_weights(name, parts.function)
    metric = scorer_metric(name, item, target)
    return replace(metric, scorer_name=scorer_name) if isinstance(metric, Replayed) else metric


def check_takes_weights(name: str, function: Any) -> None:
    """Refuse a function that `sample_weight` cannot be passed to."""
    parameters = _parameters(function).values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{name!r} does not take sample_weight. Drop the weights or the metric.")


def _sklearn_scorer(name: str, target: Target) -> Any:
    if name not in sk.get_scorer_names():
        known = [*NAMES, *sk.get_scorer_names()]
        initials = [n for n in known if "".join(w[0] for w in n.split("_")) == f"n{name.lower()}"]
        close = initials or difflib.get_close_matches(name.lower(), known, 3)
        hint = f"Did you mean {' or '.join(map(repr, dict.fromkeys(close)))}? " if close else ""
        raise ValueError(
            f"There is no metric {name!r}. {hint}Use {', '.join(label_metrics(target))}, any other "
            "name in the manual or in sklearn.metrics.get_scorer_names(), or a make_scorer object."
        )
    scorer = sk.get_scorer(name)
    if "likelihood_ratio" in name and positive_class(name, target) != 1:
        raise ValueError(f"{name!r} always treats {target.label(1)!r} as positive. Recode y.")
    if (parts := scorer_parts(scorer)) and "_regression" not in parts.function.__module__:
        check_task(name, target, "binary", "multiclass", "multilabel")
    return scorer


@cache
def _sklearn_parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _parameters(function: Any) -> Mapping[str, inspect.Parameter]:
    known = any(function is own for own in (*AVERAGED, *PLAIN, *RANKING))
    return _sklearn_parameters(function) if known else inspect.signature(function).parameters


def _uses_positive_class(parts: ScorerParts, target: Target) -> bool:
    if target.task != "binary" or "pos_label" not in _parameters(parts.function):
        return False
    symmetric = parts.function is sk.brier_score_loss and target.positive is None
    return parts.kwargs.get("average", "binary") == "binary" and not symmetric


def named_metric(y_true: Any, y_pred: Any, *, metric: str, sample_weight: Any = None) -> float:
    """Compute a native metric of predicted values, in the form that `make_scorer` takes."""
    stem = metric.removeprefix("neg_")
    regression = ALIASES.get(stem, stem) in REGRESSION
    target, codes = read_truth(y_true, "y_true", regression=regression)
    table = Predictions.of_truth(target, codes, sample_weight=sample_weight)
    table = table.with_outputs(read_predicted(y_pred, target, codes.shape))
    found = native_metric(metric, table.target)
    assert found
    return float(found.score(table, table.pool).values[0])


def as_sklearn_scoring(scoring: Any) -> Any:
    """Swap the metric names that only cvagg knows for scorers."""
    if isinstance(scoring, list | tuple) and all(isinstance(name, str) for name in scoring):
        scoring = (
            dict(zip(scoring, scoring, strict=True)) if len({*scoring}) == len(scoring) else scoring
        )
    if isinstance(scoring, dict):
        return {name: as_sklearn_scoring(item) for name, item in scoring.items()}
    if not isinstance(scoring, str) or scoring in sk.get_scorer_names():
        return scoring
    # Any 0/1 task will do, to learn the metric's direction and what it needs.
    task: Any = "multilabel" if scoring.endswith("_samples") else "binary"
    metric = native_metric(scoring, Target(task, np.arange(2), positive=1))
    if metric and not metric.greater_is_better:
        name = "neg_brier_score" if "brier" in scoring else f"neg_{scoring}"
        raise ValueError(f"A search looks for the greatest score, so ask for {name!r}.")
    by_labels = metric and metric.methods == ("predict",)
    return sk.make_scorer(named_metric, metric=scoring) if by_labels else scoring


def scorer_positive(scorer: Any) -> Any:
    """Return the label that a scorer treats as positive in a binary task, if it has one."""
    parts = scorer_parts(scorer)
    if parts is None or parts.kwargs.get("average", "binary") != "binary":
        return None
    parameter = _parameters(parts.function).get("pos_label")
    return parts.kwargs.get("pos_label", parameter.default if parameter else None)


def scorer_metric(name: str, scorer: Any, target: Target) -> Metric:
    """Return the metric that gives exactly a `make_scorer` object's numbers."""
    parts = scorer_parts(scorer)
    assert parts
    try:
        metric = _native_twin(parts, target)
    except (ValueError, TypeError):  # scikit-learn has its own way to refuse this
        metric = None
    if metric is None:
        ranks = any(parts.function is function for function in RANKING)
        headline: Any = "mean" if ranks else "pooled"
        return Replayed(name=name, scorer=scorer, methods=parts.methods, headline=headline)
    metric = negated(metric) if parts.sign < 0 else metric
    return replace(metric, name=name, methods=parts.methods, greater_is_better=True)


def _native_twin(parts: ScorerParts, target: Target) -> Metric | None:
    """Find a native metric for a scorer, if all of the scorer's arguments are understood."""
    function, options, binary = parts.function, dict(parts.kwargs), target.task == "binary"
    target, traits = replace(target, positive=None), {}
    if function in AVERAGED:
        name = AVERAGED[function]
        name += f"{float(options.pop('beta', -1))!r}" if name == "f" else ""
        average, label = options.pop("average", "binary"), options.pop("pos_label", 1)
        if average == "binary" and binary:
            target = target.with_positive(label)
        elif label in (None, 1):
            name += f"_{average}"
        if options.get("zero_division") in (0, 1):
            traits["fill"] = float(options.pop("zero_division"))
    elif function in RANKING:
        name = RANKING[function]
        if name == "roc_auc" and options.pop("multi_class", "raise") != "ovr":
            if target.task == "multiclass" or "multi_class" in parts.kwargs:
                return None
        elif name == "roc_auc" and parts.methods != ("predict_proba",):
            return None
        average = options.pop("average", "macro")
        if binary and name == "average_precision":
            target = target.with_positive(options.pop("pos_label", 1))
        else:
            name += f"_{average}"
    elif function is named_metric:
        name, target = options.pop("metric"), class_target(target.labels) if binary else target
    elif function in PLAIN:
        name = PLAIN[function]
        if name == "brier" and binary:
            label = options.pop("pos_label", None)
            if target.with_positive(label).positive is None and target.labels.dtype == object:
                return None
    else:
        return None
    metric = None if options else native_metric(name, target)
    if metric is None or not set(parts.methods) <= set(metric.methods):
        return None
    return replace(metric, **traits)  # type: ignore[arg-type]
