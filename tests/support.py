"""Small data, and estimators that show what was done to them."""

import warnings
from collections import Counter

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.naive_bayes import GaussianNB

CALLS = Counter()


def classes(n=120, shares=(0.75, 0.25), seed=0, signal=1.5):
    """Gaussian classes with these shares. The last column of X is the row's position."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(n) + 0.5) / n))
    X = rng.normal(size=(n, 4))
    X[:, 0] += signal * y
    X[:, 3] = np.arange(n) / n
    return X, y


def numbers(n=120, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, np.exp(0.4 * X[:, 0] + 0.2 * rng.normal(size=n))


def tagged(n=120, seed=0):
    """Three labels a row."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, (X + rng.normal(size=(n, 3)) > 0.3).astype(int)


class Spy(GaussianNB):
    """Counts calls in `CALLS`."""

    def fit(self, X, y, sample_weight=None):
        CALLS["fit"] += 1
        return super().fit(X, y, sample_weight)

    def predict(self, X):
        CALLS["predict"] += 1
        return super().predict(X)

    def predict_proba(self, X):
        CALLS["predict_proba"] += 1
        return super().predict_proba(X)


class Fragile(GaussianNB):
    """Fails in `when` on the fold that tests the first row of `classes`."""

    def __init__(self, when="fit", var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.when = when

    def fit(self, X, y):
        if self.when == "fit" and X[:, 3].min() > 0:
            raise ArithmeticError("no first row")
        return super().fit(X, y)

    def predict(self, X):
        if self.when == "predict" and X[:, 3].min() == 0:
            raise ArithmeticError("the first row")
        return super().predict(X)


class Noisy(GaussianNB):
    def fit(self, X, y):
        warnings.warn("mind the gap", RuntimeWarning, stacklevel=1)
        return super().fit(X, y)


class Centre(TransformerMixin, BaseEstimator):
    """Counts its fits in `CALLS`."""

    def __init__(self, scale=1.0):
        self.scale = scale

    def fit(self, X, y=None, sample_weight=None):
        CALLS["centre"] += 1
        self.mean_ = np.average(X, axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        return (X - self.mean_) * self.scale


def quietly(function, *args, **kwargs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*args, **kwargs)
