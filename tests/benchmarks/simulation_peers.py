"""Other 95% intervals and 5% tests, written without cvagg. Each reads one run's predictions."""

import numpy as np
from scipy.special import stdtrit

from .simulation_runs import auc, f1_by_class, labels_of

TITLES = {"bootstrap ": "Row bootstrap", "t ": "t on folds"}
DRAWS = 300
TAILS = [0.025, 0.975]


def measures_of(scenario, run, seed):
    """Yield `(metric, learner, measure, value)` for the task's usual metrics, without weights."""
    if run.weight is not None or scenario.cv == "fixed":
        return
    y, times = run.y[run.row], resampled(len(run.row), np.random.default_rng(seed))
    ranked_in = run.fold * (scenario.folds < 40)  # tiny folds must be pooled for an AUC
    for metric in scenario.metrics[: len(scenario.metrics) - len(scenario.also)]:
        for learner in scenario.learners:
            twins = [run.outputs[learner, twin] for twin in (0, 1)]
            twins = [(labels_of(output, len(scenario.shares)), output) for output in twins]
            draws = [replicates(metric, y, ranked_in, *twin, times) for twin in twins]
            folds = [fold_scores(metric, y, run.fold, *twin) for twin in twins]
            for method, bound, values in (
                ("bootstrap", percentiles, draws),
                ("t", t_interval, folds),
            ):
                for twin, (low, high) in enumerate(map(bound, values)):
                    truth = run.truth[learner, twin][metric]
                    if not np.isnan(low):
                        yield metric, learner, f"{method} coverage", low <= truth <= high
                yield metric, learner, f"{method} alarms", np.prod(bound(values[0] - values[1])) > 0


def fold_scores(metric, y, fold, predicted, score):
    def one(y, predicted, score):
        if metric == "rmse":
            return np.sqrt(np.mean((y - predicted) ** 2))
        if metric == "roc_auc":
            return auc(y, score)
        f1 = f1_by_class(y, predicted, 2 if metric == "f1" else max(y.max(), predicted.max()) + 1)
        return f1[1] if metric == "f1" else f1[np.union1d(y, predicted)].mean()

    folds = (fold == number for number in range(fold.max() + 1))
    return np.array([one(y[rows], predicted[rows], score[rows]) for rows in folds])


def percentiles(values):
    return np.quantile(values, TAILS)


def t_interval(values):
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return np.nan, np.nan
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return values.mean() - half, values.mean() + half


def resampled(n, rng):
    """Return how often each entry comes up in each draw of the row bootstrap."""
    drawn = rng.integers(n, size=(DRAWS, n)) + n * np.arange(DRAWS)[:, None]
    return np.bincount(drawn.ravel(), minlength=DRAWS * n).reshape(DRAWS, n).astype(np.float32)


def replicates(metric, y, fold, predicted, score, times):
    """Return the score on each draw of the row bootstrap."""
    if metric == "rmse":
        return np.sqrt(times @ (y - predicted) ** 2 / len(y))
    if metric == "roc_auc":
        total, folds = np.zeros((2, DRAWS))
        for number in range(fold.max() + 1):
            up, down = (np.flatnonzero((fold == number) & (y == side)) for side in (1, 0))
            wins = (1 + np.sign(score[up, None] - score[down], dtype=np.float32)) / 2
            pairs = times[:, up].sum(axis=1) * times[:, down].sum(axis=1)
            total += (times[:, up] @ wins * times[:, down]).sum(axis=1) / np.maximum(pairs, 1)
            folds += pairs > 0
        return total / np.maximum(folds, 1)
    classes = np.eye(max(y.max(), predicted.max(), 1) + 1, dtype=np.float32)
    sizes = times @ (classes[y] + classes[predicted])
    f1 = 2 * times @ (classes[y] * classes[predicted]) / np.maximum(sizes, 1)
    return f1[:, 1] if metric == "f1" else f1.sum(axis=1) / (sizes > 0).sum(axis=1)
