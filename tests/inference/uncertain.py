"""Imperfect predictions for each task, the metrics that apply, and how to read an interval."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, stats
from scipy.special import expit, softmax

import cvagg

NAMES = {
    "binary": "f1 f2 precision recall jaccard specificity npv fpr neg_fnr accuracy mcc kappa "
    "balanced_accuracy roc_auc average_precision log_loss neg_log_loss brier gini ks "
    "calibration_slope calibration_intercept observed_expected",
    "multiclass": "f1_macro f1_micro f1_weighted precision_weighted fpr_macro accuracy mcc kappa "
    "roc_auc_ovr roc_auc_ovr_weighted average_precision_weighted log_loss neg_brier_score "
    "kappa_linear kappa_quadratic",
    "multilabel": "f1_macro f1_micro recall_weighted f1_samples accuracy roc_auc average_precision",
    "regression": "rmse neg_root_mean_squared_error mse mae r2 mape wape bias",
    "multioutput": "rmse mae r2 mape wape bias",
}
CASES = [(task, name) for task, names in NAMES.items() for name in names.split()]


def arrays(task, n, model=0, seed=0):
    """Return the truth, predictions and scores. Each model has its own noise on one truth."""
    rng, own = np.random.default_rng(seed), np.random.default_rng([seed, model + 1])
    if task == "multiclass":
        y = rng.integers(7, size=n)
        score = softmax(1.5 * np.eye(7)[y] + own.normal(size=(n, 7)), axis=1)
        return y, score.argmax(axis=1), score
    shape = (n, 3) if task.startswith("multi") else n
    if task in ("regression", "multioutput"):
        y = rng.normal(size=shape)
        return y, y + own.normal(size=shape) / 2, None
    y = (rng.random(shape) < 0.35).astype(int)
    score = expit(1.5 * y - 1 + own.normal(size=shape).round(1))  # with ties
    return y, (score > 0.5).astype(int), score


def sample(task, n, model=0, **options):
    y, predicted, score = arrays(task, n, model)
    return cvagg.from_predictions(y, predicted, y_score=score, **options)


def pair(a, b, name, level=0.95):
    """Return the paired test of two results, with the better one first."""
    return cvagg.compare({"a": a, "b": b}, scoring=name).pairwise(level=level).iloc[0]


def unwilson(low, high):
    """Return the share that a Wilson interval is around, and its squared quantile over the size."""
    hits, misses = np.sqrt(low * high), np.sqrt((1 - low) * (1 - high))
    return hits / (hits + misses), 1 / (hits + misses) ** 2 - 1


def reach(name, *results, level=0.95):
    """Undo the shape of the interval of a score or a difference, to quantile * standard error."""
    if len(results) == 2:
        found = pair(*results, name, level)
        return (found.ci_high - found.ci_low) / 2
    (low, high), score = results[0].interval(name, level), results[0].headline(name)
    if name in ("mae", "mse"):  # on the log scale
        return score * np.log(high / low) / 2
    if isinstance(name, str):  # a share
        return np.sqrt(unwilson(low, high)[1] * score * (1 - score))
    return min(score - low, high - score)  # a scorer's range stretches only one side


class Spread(NamedTuple):
    variance: float
    dof: float


def spread(name, *results):
    """Return the variance and degrees of freedom behind an interval, from two of its levels."""
    levels = np.array([0.95, 0.9501])
    near, far = (reach(name, *results, level=level) for level in levels)

    def quantiles(dof):
        return stats.t.ppf((1 + levels) / 2, dof)

    dof = optimize.brentq(lambda dof: np.divide(*quantiles(dof)) - near / far, 0.5, 1e7)
    return Spread((near / quantiles(dof)[0]) ** 2, dof)
