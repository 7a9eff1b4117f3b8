"""Other 95% intervals and 5% tests, written without cvagg. Each reads one run's predictions."""

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from .simulation_runs import auc, f1_by_class

DRAWS = 300
TAILS = [0.025, 0.975]
INFLATION = 2


def f1_of(matrices):
    """Return the F1 of class 1, or the macro F1 of more than two classes."""
    sizes = matrices.sum(axis=-1) + matrices.sum(axis=-2)
    f1 = 2 * np.einsum("...kk->...k", matrices) / np.maximum(sizes, 1e-300)
    return f1[..., 1] if f1.shape[-1] == 2 else f1.sum(axis=-1) / (sizes > 0).sum(axis=-1)


def confusion(y, predicted):
    k = max(y.max(), predicted.max(), 1) + 1
    return np.bincount(y * k + predicted, minlength=k * k).reshape(k, k)


def fold_scores(run, metric, predicted, score):
    def one(y, predicted, score):
        if metric == "rmse":
            return np.sqrt(np.mean((y - predicted) ** 2))
        if metric == "f1":
            return f1_by_class(y, predicted, 2)[1]
        return auc(y, score) if metric == "roc_auc" else f1_of(confusion(y, predicted))

    folds = (run.fold == fold for fold in range(run.fold.max() + 1))
    return np.array([one(run.y[rows], predicted[rows], score[rows]) for rows in folds])


def t_interval(values):
    values = values[~np.isnan(values)]
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() - half, values.mean() + half


def resampled(run, rng):
    """Return how often each entry comes up in each draw of the row bootstrap."""
    n = len(run.y)
    drawn = rng.integers(n, size=(DRAWS, n)) + n * np.arange(DRAWS)[:, None]
    return np.bincount(drawn.ravel(), minlength=DRAWS * n).reshape(DRAWS, n).astype(np.float32)


def replicates(run, metric, predicted, score, times):
    """Return the score on each draw of the row bootstrap."""
    y = run.y
    if metric == "rmse":
        return np.sqrt(times @ (y - predicted) ** 2 / len(y))
    if metric == "roc_auc":
        total, folds = np.zeros((2, DRAWS))
        for fold in range(run.fold.max() + 1):
            up, down = (np.flatnonzero((run.fold == fold) & (y == side)) for side in (1, 0))
            wins = (1 + np.sign(score[up, None] - score[down], dtype=np.float32)) / 2
            pairs = times[:, up].sum(axis=1) * times[:, down].sum(axis=1)
            total += (times[:, up] @ wins * times[:, down]).sum(axis=1) / np.maximum(pairs, 1)
            folds += pairs > 0
        return total / np.maximum(folds, 1)
    classes = np.eye(max(y.max(), predicted.max(), 1) + 1, dtype=np.float32)
    sizes = times @ (classes[y] + classes[predicted])
    f1 = 2 * times @ (classes[y] * classes[predicted]) / np.maximum(sizes, 1)
    return f1[:, 1] if metric == "f1" else f1.sum(axis=1) / (sizes > 0).sum(axis=1)


def repeats(run):
    """Return how often the row of a typical entry was tested."""
    return np.bincount(run.row)[run.row].mean()


def dirichlet(run, predicted, rng):
    """Draw confusion cells from a Jeffreys posterior on deflated counts. It knows no groups."""
    counts = confusion(run.y, predicted) / (INFLATION * repeats(run))
    prior = 2 / counts.size  # two rows in all, however many classes there are
    draws = rng.standard_gamma(
        counts + prior, size=(DRAWS if counts.size > 4 else 2000, *counts.shape)
    )
    return np.quantile(f1_of(draws), TAILS)


def wilson(run, predicted, unit):
    """Bound J = TP / (TP + FP + FN) at a deflated sample size, and map it to F1."""
    hit, involved = run.y & predicted, run.y | predicted
    j, size, z = hit.sum() / involved.sum(), involved.sum() / INFLATION, ndtri(0.975)
    if unit is None:
        size /= repeats(run)
    else:
        residuals = np.bincount(unit, hit - j * involved)
        count, binomial = unit.max() + 1, involved.sum() * j * (1 - j)
        size /= max(1, count / (count - 1) * residuals @ residuals / binomial) if binomial else 1
        z = stdtrit(count - 1, 0.975)
    half = z * np.sqrt(j * (1 - j) / size + z**2 / (4 * size**2))
    ends = (j + z**2 / (2 * size) + np.array([-half, half])) / (1 + z**2 / size)
    return 2 * ends / (1 + ends)


def delta_test(run, first, second, unit):
    """Return the p-value of the paired delta method for F1, with four half pseudo-rows."""

    def influence(predicted, pseudo):
        total = run.y.sum() + predicted.sum()
        f1 = 2 * (run.y & predicted).sum() / total
        y, said = np.append(run.y, [1, 1, 0, 0]), np.append(predicted, pseudo)
        return f1, (2 * y * said - f1 * (y + said)) / total

    (f1_a, a), (f1_b, b) = influence(first, [1, 0, 1, 0]), influence(second, [0, 1, 0, 1])
    real, pseudo = np.split(a - b, [-4])
    times = repeats(run) if unit is None else 1
    if unit is None:
        count = dof = len(real) / times
    else:
        real, sizes = np.bincount(unit, real), np.bincount(unit)
        count, dof = np.count_nonzero(sizes), sizes.sum() ** 2 / (sizes @ sizes)
    variance = count / (count - 1) * times * real @ real + times**2 * pseudo @ pseudo / 2
    return 2 * stdtr(dof - 1, -abs(f1_a - f1_b) / np.sqrt(INFLATION * variance))
