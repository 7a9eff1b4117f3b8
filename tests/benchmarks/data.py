"""Seeded inputs for the benchmarks."""

import numpy as np
import pandas as pd

EIGHT = [
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "matthews_corrcoef",
    "roc_auc",
    "average_precision",
]


def rare_class(n_rows, n_features=20, share=0.1):
    rng = np.random.default_rng(0)
    y = (rng.uniform(size=n_rows) < share).astype(np.int64)
    X = rng.normal(size=(n_rows, n_features))
    X[:, :4] += y[:, None]
    return X, y


def many_classes(n_rows, n_classes):
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    return rng.normal(size=(n_classes, 10))[y] + rng.normal(size=(n_rows, 10)), y


def as_users_have_it(X, y):
    """A DataFrame, and labels as text."""
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y).map("class {}".format)


def documents(n_rows, n_words):
    rng = np.random.default_rng(0)
    y = (rng.uniform(size=n_rows) < 0.2).astype(np.int64)
    words = rng.zipf(1.3, size=(n_rows, n_words)) % 20_000
    words[:, :3] += 7 * y[:, None]
    return [" ".join(f"w{word}" for word in row) for row in words], y


def stored_predictions(n_rows):
    """Truth, labels, scores and folds, as another tool would hand them over."""
    rng = np.random.default_rng(0)
    y = (rng.uniform(size=n_rows) < 0.1).astype(np.int64)
    score = 1 / (1 + np.exp(2.5 - 2.5 * y - rng.normal(size=n_rows)))
    return y, (score > 0.5).astype(np.int64), score, rng.integers(0, 10, n_rows)
