"""Cheap, deterministic models. Each sees X through weights of its own, so no two agree."""

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class LeastSquares(BaseEstimator):
    def __init__(self, variant=0, slope=1.0):
        self.variant = variant
        self.slope = slope

    def _features(self, X):
        X = np.asarray(X)
        return X @ np.random.default_rng(self.variant).normal(size=(X.shape[1], X.shape[1] - 1))

    def _fit(self, X, numbers):
        self.mean_ = numbers.mean(axis=0)
        self.coef_ = np.linalg.lstsq(self._features(X), numbers - self.mean_)[0]
        return self

    def _estimate(self, X):
        return self.mean_ + self.slope * self._features(X) @ self.coef_


class Regressor(RegressorMixin, LeastSquares):
    def fit(self, X, y):
        return self._fit(X, np.asarray(y))

    def predict(self, X):
        return self._estimate(X)


class QuantileRegressor(Regressor):
    LEVELS = (0.9, 0.1, 0.5)  # not sorted, so that sorting them by mistake shows

    def predict(self, X):
        return self._estimate(X)[:, None] + np.outer(1 + abs(np.asarray(X)[:, 3]), [0.8, -0.6, 0])


class Classifier(ClassifierMixin, LeastSquares):
    def fit(self, X, y):
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        return self._fit(X, np.eye(len(self.classes_))[codes])

    def predict_proba(self, X):
        return softmax(3 * self._estimate(X), axis=1)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class MultilabelClassifier(ClassifierMixin, LeastSquares):
    def fit(self, X, y):
        self.classes_ = np.arange(np.shape(y)[1])
        return self._fit(X, np.asarray(y, dtype=float))

    def predict_proba(self, X):
        return expit(5 * (self._estimate(X) - 0.5))

    def predict(self, X):
        return (self.predict_proba(X) > 0.5).astype(int)
