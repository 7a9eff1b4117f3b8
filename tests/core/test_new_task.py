"""A new kind of output needs one class and a line in the registry, and no other edit."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, cross_val_predict

import cvagg
from cvagg.core.task import PREDICTED, Output
from cvagg.core.tasks import TASKS, Regression


class WithSpread(Regression):
    """`predict` gives a mean and a spread for each row."""

    name = "spread"
    outputs = PREDICTED | {"spread": Output("spread", "spreads", "y_pred")}

    def read_predicted(self, y_pred, shape):
        mean, spread = np.asarray(y_pred).T
        return super().read_predicted(mean, shape).with_values("spread", spread)

    def shown(self, truth, outputs):
        return super().shown(truth, outputs) | {"spread": outputs["spread"]}


class Model(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.line_ = LinearRegression().fit(X, y)
        return self

    def predict(self, X):
        return np.column_stack([self.line_.predict(X), np.abs(X[:, 0])])


def evaluated(X, y, folds):
    return cvagg.evaluate(Model(), X, y, cv=folds, task="spread")


def stored(X, y, folds):
    fold = np.empty(len(y), dtype=int)
    for number, (_, test) in enumerate(folds.split(X)):
        fold[test] = number
    columns = cross_val_predict(Model(), X, y, cv=folds)
    return cvagg.from_predictions(y, columns, fold=fold, task="spread")


def recorded(X, y, folds):
    cv = cvagg.PooledCV(folds)
    for fold in cv.folds(X, y, task="spread"):
        fold.record(Model().fit(X[fold.train], y[fold.train]).predict(X[fold.test]))
    return cv.result()


@pytest.mark.parametrize("source", [evaluated, stored, recorded])
def test_it_is_read_joined_cut_compared_saved_and_shown(source, monkeypatch, tmp_path):
    monkeypatch.setitem(TASKS, "spread", WithSpread)
    rng, folds = np.random.default_rng(0), KFold(4, shuffle=True, random_state=0)
    X = rng.normal(size=(80, 2))
    y, kept = X.sum(axis=1) + rng.normal(size=80), X[:, 1] > 0
    mean, spread = cross_val_predict(Model(), X, y, cv=folds)[kept].T

    result = source(X, y, folds).subset(kept)
    cvagg.compare({"a": result, "b": result}).save(tmp_path / "both.cvagg")
    loaded = cvagg.load(tmp_path / "both.cvagg").results["b"]

    assert loaded.task == "spread"
    assert loaded.predictions["spread"].to_numpy() == pytest.approx(spread)
    assert loaded.summary().loc["mae", "pooled"] == pytest.approx(
        mean_absolute_error(y[kept], mean)
    )
    assert "rmse" in str(loaded)
