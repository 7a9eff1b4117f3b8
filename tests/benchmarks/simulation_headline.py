"""Measure each way to form a ranking metric's headline against the score on fresh rows."""

import argparse
import os
import zlib
from dataclasses import dataclass

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from sklearn.metrics import average_precision_score, roc_auc_score

from cvagg.core.rows import Rows
from cvagg.core.tasks import Classes
from cvagg.engine.plan import make_plan
from cvagg.metrics.catalogue import native_metric
from cvagg.metrics.scoring import assess

from .simulation import table_of

FEATURES = 5
FRESH = 6_000
MOST_MODELS = 2  # the fold models are alike, so a few are enough to find their true score
METRICS = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


@dataclass(frozen=True)
class Design:
    """A linear model of a Gaussian risk. Rows of a group share half of the risk's noise."""

    name: str
    n: int
    folds: int
    share: float = 0.3
    signal: float = 1.2
    groups: int = 0
    shared: float = 0.5  # the part of the features' variance that a group has in common
    stratified: bool = False
    declared: bool = True  # whether cvagg is told of the groups


BETWEEN = 0.95  # features that say little but which group a row is in
DESIGNS = [
    Design("300 rows, 5 stratified folds", 300, 5, stratified=True),
    Design("300 rows, leave one out", 300, 300),
    Design("300 rows of noise, 10 folds", 300, 10, signal=0),
    Design("300 rows of noise, leave one out", 300, 300, signal=0),
    Design("600 rows, 3 positives a fold", 600, 10, 0.05, stratified=True),
    Design("1,000 rows, 10 positives a fold", 1000, 5, 0.05, stratified=True),
    Design("3,000 rows, 30 positives a fold", 3000, 5, 0.05, stratified=True),
    Design("3,300 rows of noise, 3% positive, 60 folds", 3300, 60, 0.03, signal=0),
    Design("120 patients, leave one out", 480, 120, groups=120, shared=BETWEEN),
    Design("The same, without `groups`", 480, 120, groups=120, shared=BETWEEN, declared=False),
    Design("120 patients, 5 folds", 480, 5, groups=120, shared=BETWEEN),
    Design("40 patients, leave one out", 600, 40, groups=40, shared=BETWEEN),
    Design("40 patients, 10 folds", 600, 10, groups=40, shared=BETWEEN),
    Design("The same, a strong model", 600, 10, groups=40, shared=BETWEEN, signal=3),
    Design(
        "100 patients, 10 folds, a strong model", 1000, 10, groups=100, shared=BETWEEN, signal=3
    ),
    Design("20 sites, leave one out", 600, 20, groups=20, shared=0),
    Design("20 sites, 5 folds", 600, 5, groups=20, shared=0),
    Design("10 sites, leave one out", 600, 10, groups=10, shared=0),
    Design("10 sites of noise, leave one out", 600, 10, groups=10, shared=0, signal=0),
    Design("5 sites, leave one out", 1000, 5, groups=5, shared=0),
    Design("5 sites of noise, leave one out", 1000, 5, groups=5, shared=0, signal=0),
    Design("3 sites, leave one out", 900, 3, groups=3, shared=0),
    Design("3 sites of noise, leave one out", 900, 3, groups=3, shared=0, signal=0),
]


def draw(design, rng, group):
    n = len(group)

    def noise(k, shared):
        common = rng.normal(size=(group.max() + 1, k))[group]
        return np.sqrt(shared) * common + np.sqrt(1 - shared) * rng.normal(size=(n, k))

    X = noise(FEATURES, design.shared)
    risk = (design.signal * X[:, 0] + 1.7 * noise(1, 0.5)[:, 0]) / np.hypot(design.signal, 1.7)
    return X, (risk > ndtri(1 - design.share)).astype(np.intp)


def fit(X, y):
    """Return the weights and the intercept of linear discriminant analysis."""
    means = np.array([X[y == side].mean(axis=0) for side in (0, 1)])
    within = X - means[y]
    slopes = np.linalg.solve(within.T @ within / len(y), means[1] - means[0])
    return slopes, np.log(y.mean() / (1 - y.mean())) - means.mean(axis=0) @ slopes


def errors(design, seed):
    """Return, by metric, the true score and the error of each estimate."""
    rng = np.random.default_rng([seed, zlib.crc32(design.name.encode())])
    unit = np.arange(design.n) % (design.groups or design.n)
    X, y = draw(design, rng, unit)
    while design.groups and len(set(unit[y == 1])) < 2:  # some model would have nothing to learn
        X, y = draw(design, rng, unit)
    fold = (np.argsort(np.argsort(y, kind="stable")) if design.stratified else unit) % design.folds
    models = [fit(X[fold != k], y[fold != k]) for k in range(design.folds)]
    chances = [expit(X @ slopes + intercept) for slopes, intercept in models]
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(design.folds)]
    groups = unit if design.groups and design.declared else None
    plan = make_plan(None, splits, y, Rows.of(Classes.of(np.arange(2)), y, groups=groups))
    tested = np.concatenate([own[test] for own, (_, test) in zip(chances, splits, strict=True)])
    table = table_of(plan.with_probes(), tested, chances)
    found = [assess(table, native_metric(name, table.task)) for name in METRICS]
    new_X, new_y = draw(design, rng, np.arange(FRESH))
    true = [
        np.mean([metric(new_y, new_X @ slope) for slope, _ in models[:MOST_MODELS]])
        for metric in METRICS.values()
    ]
    estimates = [(scores.mean, scores.pooled, scores.headline) for scores in found]
    summary = pd.DataFrame(
        estimates, pd.Index(METRICS, name="metric"), ["mean", "pooled", "headline"]
    )
    return summary.sub(true, axis=0).assign(true=true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    runs = parser.parse_args().runs
    print("| Design | AUC | Fold mean | Pooled | Headline | AP | Fold mean | Pooled | Headline |")
    print("|---|" + "--:|" * 8)
    for design in DESIGNS:
        bias = pd.concat(errors(design, seed) for seed in range(runs)).groupby("metric").mean()
        cells = [
            f"{value:.2f}" if column == "true" else f"{value:+.3f}".replace("+nan", "none")
            for metric in METRICS
            for column, value in bias.loc[metric, ["true", "mean", "pooled", "headline"]].items()
        ]
        print("|", " | ".join([design.name, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
