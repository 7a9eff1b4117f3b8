"""A LightGBM classifier answers from one pass through its trees, to the last bit."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn import model_selection as ms

import cvagg

from .watching import before_each_call

X = np.random.default_rng(0).normal(size=(300, 4))


@pytest.mark.parametrize(
    ("n_classes", "settings", "one_pass"),
    [
        (2, {}, True),
        (2, {"sigmoid": 0.123456789}, True),
        (2, {"boosting_type": "dart"}, True),
        (3, {}, True),
        (3, {"objective": "multiclassova"}, True),
        (2, {"objective": "cross_entropy"}, False),
        (2, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}, False),
    ],
)
def test_the_answers_are_lightgbms_own(n_classes, settings, one_pass, monkeypatch, capfd):
    y = np.array(["c", "a", "b"])[(3 * X[:, 0] + X[:, 1]).astype(int) % n_classes]
    model = LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1, **settings)
    methods = {"y_pred": "predict", "score": "predict_proba", "margin": "decision_function"}
    theirs = {
        name: ms.cross_val_predict(model, X, y, cv=2, method=method)
        for name, method in methods.items()
    }
    calls = []
    before_each_call(monkeypatch, LGBMClassifier, "predict_proba", lambda *_, **k: calls.append(k))
    ours = cvagg.evaluate(model, X, y, cv=2, scoring="accuracy").predictions.sort_index()
    for name, expected in theirs.items():
        found, expected = ours.filter(like=name).to_numpy(), expected.reshape(len(X), -1)
        last = min(found.shape[1], expected.shape[1])  # two classes may share a column
        np.testing.assert_array_equal(found[:, -last:], expected[:, -last:])
    assert ([call.get("raw_score") for call in calls] == [True] * 3) == one_pass  # with the probes
    assert capfd.readouterr() == ("", "")
