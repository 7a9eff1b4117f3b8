"""Prediction intervals for new rows, fits included, and the scores of stored quantiles."""

from functools import partial

import numpy as np
from sklearn.metrics import mean_pinball_loss

import cvagg

from .conformal import MODELS, halves, mapie, ours
from .race import Race

LEVELS = [0.1, 0.5, 0.9]


def pinball(n):
    rng = np.random.default_rng(0)
    y, fold = rng.normal(size=n), np.arange(n) * 5 // n
    columns = np.sort(rng.normal(size=(n, len(LEVELS))))

    def by_cvagg():
        result = cvagg.from_predictions(y, columns, quantiles=LEVELS, fold=fold)
        return result.pooled("pinball"), result.fold_scores("pinball")

    def by_sklearn():
        return [
            mean_pinball_loss(y[rows], column[rows], alpha=level)
            for rows in (slice(None), *(fold == k for k in range(5)))
            for level, column in zip(LEVELS, columns.T, strict=True)
        ]

    return Race(
        f"Pinball loss, pooled and by fold, {n:,} rows", "scikit-learn", by_cvagg, by_sklearn, 2
    )


def races():
    yield from map(pinball, (3_000, 1_000_000))
    for name in ("SaratogaHouses", "deliveries"):
        X, y, new, _ = halves(name)
        for label, model in MODELS.items():
            sides = (partial(method, model, X, y, new) for method in (ours, mapie))
            yield Race(f"90% intervals, {label}, {len(y):,} rows", "MAPIE's CV+", *sides, 3)
