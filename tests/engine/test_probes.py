import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, TimeSeriesSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import cvagg

from .watching import Saved


def data(n, share=0.3):
    rng = np.random.default_rng(0)
    y = (rng.random(n) < share).astype(int)
    return rng.normal(size=(n, 3)) + y[:, None], y


def in_sample(*arguments, **options):
    return Saved(cvagg.evaluate(*arguments, **options)).in_sample


@pytest.mark.parametrize("cv", [KFold(4), ShuffleSplit(3, random_state=0), TimeSeriesSplit(3)])
@pytest.mark.parametrize(
    ("model", "method", "field"),
    [
        (LogisticRegression(), "predict_proba", "probability"),
        (LinearSVC(), "decision_function", "margin"),
        (Ridge(), "predict", "prediction"),
    ],
)
def test_the_last_model_scores_rows_that_it_trained_on_and_others_tested(model, method, field, cv):
    X, y = data(400)
    probes = in_sample(model, X, y, cv=cv)
    *others, (train, _) = cv.split(X, y)
    assert set(probes["row"]) <= set(train) & {row for _, test in others for row in test}
    expected = getattr(clone(model).fit(X[train], y[train]), method)(X[probes["row"]])
    np.testing.assert_allclose(probes[field], expected)


@pytest.mark.parametrize(("n", "count"), [(50, 40), (400, 100), (3000, 300), (30_000, 1000)])
def test_a_tenth_of_the_rows_is_probed_within_limits(n, count):
    assert len(in_sample(GaussianNB(), *data(n))["row"]) == count


def test_a_rare_class_is_not_left_out():
    assert in_sample(GaussianNB(), *data(3000, share=0.01))["truth"].sum() >= 15


def test_probing_leaves_the_predictions_of_a_model_that_sees_its_batch_alone():
    X, y = data(300)
    model = make_pipeline(FunctionTransformer(lambda X: X - X.mean(axis=0)), GaussianNB())
    expected = cross_val_predict(model, X, y, cv=KFold(3), method="predict_proba")[:, 1]
    found = cvagg.evaluate(model, X, y, cv=KFold(3)).predictions["y_score"]
    np.testing.assert_array_equal(found, expected)


class OnlyBatchesOf60(GaussianNB):
    def predict_proba(self, X):
        if len(X) != 60:
            raise RuntimeError("another batch size")
        return super().predict_proba(X)


def test_a_failed_probe_only_loses_the_evidence():
    X, y = data(300)
    failed, plain = (cvagg.evaluate(model, X, y) for model in (OnlyBatchesOf60(), GaussianNB()))
    assert failed.predictions.equals(plain.predictions)
    assert np.ptp(failed.interval("roc_auc")) > np.ptp(plain.interval("roc_auc"))
