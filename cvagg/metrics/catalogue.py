"""The names of the native metrics, and the defaults for each task."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

import numpy as np

from ..core.columns import show
from ..core.counts import CELLS, Counts
from ..core.task import Task
from . import formulas, losses, ranking
from .calibration import Recalibration
from .headline import FEWEST_FOR_PRECISION
from .kinds import CountMetric, MeanMetric, Metric, RankMetric

ERROR_RATE: dict[str, Any] = {"greater_is_better": False, "fill": np.nan}
LOSS: dict[str, Any] = {"greater_is_better": False, "bounds": (0.0, np.inf)}
SIGNED: dict[str, Any] = {"greater_is_better": False, "bounds": (-np.inf, np.inf), "fill": np.nan}
AGREEMENT: dict[str, Any] = {"bounds": (-1.0, 1.0), "fill": np.nan}

# Each takes a suffix: _macro, _micro, _weighted or _samples. So does "f" with any beta.
PER_CLASS: dict[str, tuple[Callable[[Counts], np.ndarray], dict[str, Any]]] = {
    "precision": (formulas.precision, {}),
    "recall": (formulas.recall, {}),
    "jaccard": (formulas.jaccard, {}),
    "specificity": (formulas.specificity, {}),
    "npv": (formulas.npv, {}),
    "fpr": (formulas.fpr, ERROR_RATE),
    "fnr": (formulas.fnr, ERROR_RATE),
}
ALL_CLASSES: dict[str, dict[str, Any]] = {
    "accuracy": {"formula": formulas.recall, "average": "micro", "fill": np.nan},
    "balanced_accuracy": {"formula": formulas.recall, "average": "macro", "fill": np.nan},
    "mcc": {"formula": formulas.mcc, "average": "whole", "bounds": (-1.0, 1.0)},
    "kappa": {"formula": formulas.kappa, "average": "whole", **AGREEMENT},
}
ORDERED_CLASSES = {
    "kappa_linear": (losses.steps_apart, losses.linear_agreement),
    "kappa_quadratic": (losses.squared_steps_apart, losses.quadratic_agreement),
}
RANKING: dict[str, dict[str, Any]] = {
    "roc_auc": {"formula": ranking.roc_auc, "fill": np.nan},
    "roc_auc_ovr": {
        "formula": ranking.roc_auc,
        "fill": np.nan,
        "methods": ("predict_proba", "decision_function"),
    },
    "average_precision": {
        "formula": ranking.average_precision,
        "fewest_positives": FEWEST_FOR_PRECISION,
    },
    "gini": {"formula": ranking.gini, **AGREEMENT},
    # A maximum is too high on few rows, so the folds' own values would flatter the model.
    "ks": {"formula": ranking.ks, "fill": np.nan, "headline": "pooled"},
}
PROBABILITY: dict[str, dict[str, Any]] = {
    "log_loss": {"terms": losses.log_loss, **LOSS},
    "brier": {"terms": losses.brier, **LOSS},
}
CALIBRATION: dict[str, dict[str, Any]] = {
    "calibration_slope": {"with_slope": True, "ideal": 1.0, **SIGNED},
    "calibration_intercept": {"with_slope": False, "ideal": 0.0, **SIGNED},
    "observed_expected": {"formula": losses.quotient, "ideal": 1.0, "fill": np.nan, **LOSS},
}
REGRESSION: dict[str, dict[str, Any]] = {
    "rmse": {"terms": losses.squared_error, "formula": losses.root, **LOSS},
    "mse": {"terms": losses.squared_error, **LOSS},
    "mae": {"terms": losses.absolute_error, **LOSS},
    "mape": {"terms": losses.relative_error, **LOSS},
    "wape": {"terms": losses.error_and_size, "formula": losses.quotient, "fill": np.nan, **LOSS},
    "bias": {"terms": losses.error, "ideal": 0.0, **SIGNED},
    "r2": {
        "terms": losses.r2_terms,
        "terms_within": losses.r2_terms_within,
        "formula": losses.explained_share,
        "bounds": (-np.inf, 1.0),
        "min_rows": 2,
    },
}
ALIASES = {
    "hmean": "f1",
    "ppv": "precision",
    "sensitivity": "recall",
    "tpr": "recall",
    "tnr": "specificity",
    "matthews_corrcoef": "mcc",
    "cohen_kappa": "kappa",
    "brier_score": "brier",
    "root_mean_squared_error": "rmse",
    "mean_squared_error": "mse",
    "mean_absolute_error": "mae",
}
NAMES = ["f1", *PER_CLASS, *ALL_CLASSES, *ORDERED_CLASSES, *RANKING, *PROBABILITY]
NAMES += [*CALIBRATION, *REGRESSION, *ALIASES]
_PRICES = re.compile(r"cost\(tp=(.+),fp=(.+),fn=(.+),tn=(.+)\)")


class NoPositiveClass(ValueError):
    """A metric needs a positive class. Each entry point has its own way to name one."""


def native_metric(name: str, task: Task) -> Metric | None:
    """Return the metric of this name, or `None` if it is not native.

    A native name that does not suit the task is a `ValueError`.
    """
    match = re.fullmatch(r"(neg_)?(.*?)(?:_(macro|micro|weighted|samples))?", name, re.DOTALL)
    assert match
    stem, average = ALIASES.get(match[2], match[2]), match[3]
    metric: Metric | None = None
    if stem in PER_CLASS or re.fullmatch(r"f\d+(\.\d+)?", stem):
        metric = _per_class(name, stem, average, task)
    elif stem in RANKING and average in (None, "macro", "weighted"):
        metric = _ranking(name, stem, average, task)
    elif average is None:
        metric = _without_average(name, stem, task)
    if metric is None or (match[1] and metric.greater_is_better):
        return None
    if match[1] and metric.ideal is not None:
        raise ValueError(f"{stem!r} is best at {metric.ideal:g}, so it has no neg_ form.")
    return replace(negated(metric) if match[1] else metric, formula_name=name)


def cost_name(prices: Iterable[float]) -> str:
    """Name the mean cost at a price for each of TP, FP, FN and TN. The name is all it takes."""
    return f"cost({','.join(f'{c}={float(p)!r}' for c, p in zip(CELLS, prices, strict=True))})"


def negated(metric: Metric) -> Metric:
    """Flip a metric's sign, as scikit-learn's `neg_` scorers do."""
    low, high = metric.bounds
    better = not metric.greater_is_better
    return replace(metric, sign=-metric.sign, bounds=(-high, 0.0 - low), greater_is_better=better)


def _per_class(name: str, stem: str, average: Any, task: Task) -> Metric:
    check_task(name, task, "binary", "multiclass", "multilabel")
    formula, traits = PER_CLASS.get(stem) or (partial(formulas.fbeta, beta=float(stem[1:])), {})
    if average == "samples":
        check_task(name, task, "multilabel")
        return MeanMetric(name=name, terms=partial(losses.per_sample, formula), **traits)
    positive = None if average else positive_class(name, task, f"{name}_macro")
    return CountMetric(
        name=name, formula=formula, average=average or "binary", positive=positive, **traits
    )


def _ranking(name: str, stem: str, average: Any, task: Task) -> Metric:
    check_task(name, task, "binary", "multiclass", "multilabel")
    positive = None
    if task.is_binary and stem != "average_precision":
        average = "binary"
    elif not average:
        needs_class = task.is_binary or (
            task.is_multiclass and stem not in ("roc_auc_ovr", "average_precision")
        )
        average = "macro"
        if needs_class or (task.positive is not None and stem != "roc_auc_ovr"):
            instead = "roc_auc_ovr" if stem == "roc_auc" else f"{stem}_macro"
            average, positive = "binary", positive_class(name, task, instead)
    return RankMetric(name=name, average=average, positive=positive, **RANKING[stem])


def _without_average(name: str, stem: str, task: Task) -> Metric | None:
    if stem == "accuracy" and task.is_multilabel:
        return MeanMetric(name=name, terms=losses.exact_match)
    if stem in ALL_CLASSES:
        check_task(name, task, "binary", "multiclass")
        return CountMetric(name=name, **ALL_CLASSES[stem])
    if stem in ORDERED_CLASSES:
        check_task(name, task, "binary", "multiclass")
        terms, formula = ORDERED_CLASSES[stem]
        terms = partial(terms, _ranks(name, task))
        return MeanMetric(name=name, terms=terms, formula=formula, **AGREEMENT)
    if stem in CALIBRATION:
        check_task(name, task, "binary", "multiclass", "multilabel")
        code = positive_class(name, task)
        traits = {"positive": code, "methods": ("predict_proba",), **CALIBRATION[stem]}
        if "with_slope" in traits:
            return Recalibration(name=name, **traits)
        return MeanMetric(name=name, terms=partial(losses.outcome_and_chance, code), **traits)
    if stem == "cost_per_row" and task.is_binary:
        return MeanMetric(name=name, terms=losses.cost, **SIGNED)
    if priced := _PRICES.fullmatch(stem):
        check_task(name, task, "binary")
        prices = tuple(map(float, priced.groups()))
        formula, bounds = partial(formulas.mean_cost, prices=prices), (min(prices), max(prices))
        traits = {"average": "binary", "positive": positive_class(name, task), **ERROR_RATE}
        return CountMetric(name=name, formula=formula, bounds=bounds, **traits)
    if stem in PROBABILITY and not task.is_multilabel:
        check_task(name, task, "binary", "multiclass")
        metric = MeanMetric(name=name, methods=("predict_proba",), **PROBABILITY[stem])
        widest = 1.0 if task.is_binary else 2.0
        return replace(metric, bounds=(0.0, widest)) if stem == "brier" else metric
    if stem in REGRESSION:
        if not task.has_classes or task.labels.dtype.kind not in "biuf":
            check_task(name, task, "regression", "multilabel")
        return MeanMetric(name=name, **REGRESSION[stem])
    return None


def _ranks(name: str, task: Task) -> tuple[int, ...]:
    """Return each class's rank. Sorted, "low" would stand between "high" and "mid"."""
    labels = task.labels.tolist()
    if set(labels) <= set(task.order):
        return tuple(np.argsort(np.argsort([*map(task.order.index, labels)])).tolist())
    if task.is_multiclass and isinstance(labels[0], str) and not _are_grades(labels):
        raise ValueError(
            f"{name!r} needs classes in order, and the order of {show(labels)} is not known. Make "
            "y an ordered Categorical, or code them as 0, 1, 2 and so on."
        )
    return tuple(range(len(labels)))


def _are_grades(labels: list[str]) -> bool:
    """Whether words such as "A", "B", "C", or "stage 1", "stage 2", are in their own order."""
    marks = [found[0] for label in labels if (found := re.search(r"\d+|\b\w$", label))]
    if len(marks) < len(labels):
        return False
    if all(map(str.isdecimal, marks)):
        return all(int(a) < int(b) for a, b in pairwise(marks))
    return "".join(marks).upper() in ascii_uppercase  # "H", "L", "M" are initials


def check_task(name: str, task: Task, *tasks: str) -> None:
    """Refuse a metric that is for other tasks."""
    if task.name not in tasks:
        suited = ", ".join(map(repr, task.label_metrics[:4])) or "a scorer of your own"
        said = f"{name!r} does not apply to a {task.name} task. Try {suited}."
        if task.is_regression:
            said += " If the values are classes, pass task='classification'."
        raise ValueError(said)


def positive_class(name: str, task: Task, instead: str | None = None) -> int:
    """Return the positive class, or ask for one."""
    if task.positive is None:
        other = f", or ask for {instead!r} to average over classes" if instead else ""
        raise NoPositiveClass(
            f"{name!r} needs a positive class. Pass pos_label, one of {show(task.labels)}{other}."
        )
    return task.positive
