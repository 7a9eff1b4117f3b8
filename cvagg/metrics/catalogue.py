"""The native metrics by name. Saved files hold these names, so never rename or remove one."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from string import ascii_uppercase
from typing import Any

import numpy as np

from ..core.columns import show
from ..core.segments import CELLS
from ..core.task import Task
from . import count_metrics as counts
from . import mean_metrics as means
from . import rank_metrics as ranks
from .calibration import Recalibration
from .count_metrics import CountMetric
from .headline import FEWEST_FOR_PRECISION
from .mean_metrics import MeanMetric
from .metric import Metric
from .quantile_metrics import OF_QUANTILES, quantile_metric
from .rank_metrics import RankMetric
from .scaled_errors import scaled_metric

ERROR_RATE: dict[str, Any] = {"greater_is_better": False, "fill": np.nan}
LOSS: dict[str, Any] = {"greater_is_better": False, "bounds": (0.0, np.inf)}
SIGNED: dict[str, Any] = {**ERROR_RATE, "bounds": (-np.inf, np.inf)}
AGREEMENT: dict[str, Any] = {"bounds": (-1.0, 1.0), "fill": np.nan}
PROBA = ("predict_proba",)

# Each takes a suffix: _macro, _micro, _weighted or _samples. So does "f" with any beta.
PER_CLASS = {
    "precision": CountMetric(formula=counts.precision),
    "recall": CountMetric(formula=counts.recall),
    "jaccard": CountMetric(formula=counts.jaccard),
    "specificity": CountMetric(formula=counts.specificity),
    "npv": CountMetric(formula=counts.npv),
    "fpr": CountMetric(formula=counts.fpr, **ERROR_RATE),
    "fnr": CountMetric(formula=counts.fnr, **ERROR_RATE),
}
ROC_AUC = RankMetric(formula=ranks.roc_auc, slope=ranks.roc_auc_slope, family="pairs")
RANKING = {
    "roc_auc": ROC_AUC,
    "roc_auc_ovr": replace(ROC_AUC, methods=("predict_proba", "decision_function")),
    "gini": RankMetric(formula=ranks.gini, slope=ranks.gini_slope, family="pairs", **AGREEMENT),
    "average_precision": RankMetric(
        formula=ranks.average_precision,
        slope=ranks.average_precision_slope,
        bias=ranks.average_precision_bias,
        fill=0.0,
        fewest_positives=FEWEST_FOR_PRECISION,
    ),
    # A maximum is too high on few rows, so the folds' own values would flatter the model.
    "ks": RankMetric(
        formula=ranks.ks, slope=ranks.ks_slope, bias=ranks.ks_bias, preferred_basis="pooled"
    ),
}
ALL_CLASSES = {
    "accuracy": CountMetric(formula=counts.recall, average="micro", fill=np.nan),
    "balanced_accuracy": CountMetric(formula=counts.recall, average="macro", fill=np.nan),
    "mcc": CountMetric(formula=counts.mcc, bounds=(-1.0, 1.0)),
    "kappa": CountMetric(formula=counts.kappa, **AGREEMENT),
}
PROBABILITY = {
    "log_loss": MeanMetric(terms=means.log_loss, methods=PROBA, **LOSS),
    "brier": MeanMetric(terms=means.brier, methods=PROBA, **LOSS),
}
REGRESSION = {
    "rmse": MeanMetric(terms=means.squared_error, formula=means.root, **LOSS),
    "mse": MeanMetric(terms=means.squared_error, **LOSS),
    "mae": MeanMetric(terms=means.absolute_error, **LOSS),
    "mape": MeanMetric(terms=means.relative_error, **LOSS),
    # It is at most 1, but so often near 0 that its interval must be that of a loss.
    "smape": MeanMetric(terms=means.symmetric_error, **LOSS),
    "wape": MeanMetric(terms=means.error_and_size, formula=means.quotient, fill=np.nan, **LOSS),
    "bias": MeanMetric(terms=means.error, ideal=0.0, **SIGNED),
    "r2": MeanMetric(
        terms=means.r2_terms,
        terms_within=means.r2_terms_within,
        formula=means.explained_share,
        bounds=(-np.inf, 1.0),
        min_rows=2,
    ),
}
# Their terms take each class's rank first.
ORDERED_CLASSES = {
    "kappa_linear": (means.steps_apart, means.linear_agreement),
    "kappa_quadratic": (means.squared_steps_apart, means.quadratic_agreement),
}
CALIBRATION: dict[str, dict[str, Any]] = {
    "calibration_slope": {"with_slope": True, "ideal": 1.0, **SIGNED},
    "calibration_intercept": {"with_slope": False, "ideal": 0.0, **SIGNED},
    "observed_expected": {"formula": means.quotient, "ideal": 1.0, "fill": np.nan, **LOSS},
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
NAMES += [*CALIBRATION, *REGRESSION, "mase", "rmsse", *OF_QUANTILES, *ALIASES]
_PRICES = re.compile(r"cost\(tp=(.+),fp=(.+),fn=(.+),tn=(.+)\)")


class NoPositiveClass(ValueError):
    """A metric needs a positive class. Each entry point has its own way to name one."""


def native_metric(name: str, task: Task) -> Metric | None:
    """Return the metric of this name, or `None` if it is not native.

    A native name that does not suit the task is a `ValueError`.
    """
    match = re.fullmatch(r"(neg_)?(.*?)(?:_(macro|micro|weighted|samples))?", name, re.DOTALL)
    assert match
    negated, stem, average = match[1], ALIASES.get(match[2], match[2]), match[3]
    metric: Metric | None = None
    if stem in PER_CLASS or re.fullmatch(r"f\d+(\.\d+)?", stem):
        metric = _per_class(name, stem, average, task)
    elif stem in RANKING and average in (None, "macro", "weighted"):
        metric = _ranking(name, stem, average, task)
    elif average is None:
        metric = _without_average(name, stem, task)
    if metric is None or (negated and metric.greater_is_better):
        return None
    check_task(name, task, any(method in task.outputs for method in metric.methods))
    if negated and metric.ideal is not None:
        raise ValueError(f"{stem!r} is best at {metric.ideal:g}, so it has no neg_ form.")
    return replace(metric.negated() if negated else metric, name=name, formula_name=name, stem=stem)


def cost_name(prices: Iterable[float]) -> str:
    """Name the mean cost at a price for each of TP, FP, FN and TN. The name is all it takes."""
    return f"cost({','.join(f'{c}={float(p)!r}' for c, p in zip(CELLS, prices, strict=True))})"


def _per_class(name: str, stem: str, average: Any, task: Task) -> Metric:
    check_task(name, task, task.has_classes or task.is_multilabel)
    metric = PER_CLASS.get(stem) or CountMetric(formula=partial(counts.fbeta, beta=float(stem[1:])))
    if average is None:
        positive = positive_class(name, task, instead=f"{name}_macro")
        return replace(metric, average="binary", positive=positive)
    if average != "samples":
        return replace(metric, average=average)
    check_task(name, task, task.is_multilabel)
    return MeanMetric(
        terms=partial(means.per_sample, metric.formula),
        average=average,
        bounds=metric.bounds,
        greater_is_better=metric.greater_is_better,
        fill=metric.fill,
    )


def _ranking(name: str, stem: str, average: Any, task: Task) -> Metric:
    check_task(name, task, task.has_classes or task.is_multilabel)
    metric = RANKING[stem]
    if task.is_binary and stem != "average_precision":  # both classes have the same value
        return replace(metric, average="binary")
    # As in scikit-learn, these are class averages where there is no positive class.
    may_average = task.is_multilabel or (task.is_multiclass and stem == "average_precision")
    if average or stem == "roc_auc_ovr" or (may_average and task.positive is None):
        return replace(metric, average=average or "macro")
    instead = "roc_auc_ovr" if stem == "roc_auc" else f"{stem}_macro"
    return replace(metric, average="binary", positive=positive_class(name, task, instead))


def _without_average(name: str, stem: str, task: Task) -> Metric | None:
    if stem == "accuracy" and task.is_multilabel:
        return MeanMetric(terms=means.exact_match)
    if stem in ALL_CLASSES:
        check_task(name, task, task.has_classes)
        return ALL_CLASSES[stem]
    if stem in ORDERED_CLASSES:
        check_task(name, task, task.has_classes)
        terms, formula = ORDERED_CLASSES[stem]
        return MeanMetric(terms=partial(terms, _ranks(name, task)), formula=formula, **AGREEMENT)
    if stem in PROBABILITY and not task.is_multilabel:
        if stem == "brier":
            return replace(PROBABILITY[stem], bounds=(0.0, 1.0 if task.is_binary else 2.0))
        return PROBABILITY[stem]
    if stem in CALIBRATION:
        check_task(name, task, task.has_classes or task.is_multilabel)
        traits = {"positive": positive_class(name, task), "methods": PROBA, **CALIBRATION[stem]}
        if "with_slope" in traits:
            return Recalibration(**traits)
        return MeanMetric(terms=partial(means.outcome_and_chance, traits["positive"]), **traits)
    if of_numbers := REGRESSION.get(stem) or scaled_metric(stem):  # which classes may be too
        check_task(name, task, not task.has_classes or task.labels.dtype.kind in "biuf")
        return of_numbers
    if stem in OF_QUANTILES:
        return quantile_metric(stem, task)
    if stem == "cost_per_row" and task.is_binary:
        return MeanMetric(terms=means.cost, **SIGNED)
    if priced := _PRICES.fullmatch(stem):
        check_task(name, task, task.is_binary)
        prices = tuple(map(float, priced.groups()))
        return CountMetric(
            formula=partial(counts.mean_cost, prices=prices),
            average="binary",
            positive=positive_class(name, task),
            bounds=(min(prices), max(prices)),
            **ERROR_RATE,
        )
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


def check_task(name: str, task: Task, suits: bool) -> None:
    """Refuse a metric that does not suit the task."""
    if not suits:
        suited = ", ".join(map(repr, task.label_metrics[:4])) or "a scorer of your own"
        message = f"{name!r} does not apply to a {task.name} task. Try {suited}."
        if task.is_regression:
            message += " If the values are classes, pass task='classification'."
        raise ValueError(message)


def positive_class(name: str, task: Task, instead: str | None = None) -> int:
    """Return the positive class, or ask for one."""
    if task.positive is None:
        other = f", or ask for {instead!r} to average over classes" if instead else ""
        raise NoPositiveClass(
            f"{name!r} needs a positive class. Pass pos_label, one of {show(task.labels)}{other}."
        )
    return task.positive
