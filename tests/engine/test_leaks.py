from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import cvagg

from ..support import classes, quietly

X, y = classes()
NB, FITTED = GaussianNB(), GaussianNB().fit(X, y)
FROZEN = FrozenEstimator(FITTED)
FROZEN_LDA = FrozenEstimator(LinearDiscriminantAnalysis().fit(X, y))  # it also transforms
CLUSTERS = KMeans(2, n_init=1, random_state=0).fit(X)
STEPS = Pipeline([("first", PCA(2)), ("last", NB)])


class Holder(GaussianNB):
    def __init__(self, held=None):
        super().__init__()
        self.held = held


class NeverRefitted(GaussianNB):
    def __sklearn_clone__(self):
        return self


ENTRIES = [
    lambda model, **params: cvagg.evaluate(model, X, y, params=params),
    lambda model, **params: cvagg.compare({"a": model, "b": model}, X, y, params=params),
    lambda model, **params: cvagg.PooledGridSearchCV(model, {}).fit(X, y, **params),
]


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(FROZEN),
        make_pipeline(PCA(), VotingClassifier([("a", NB), ("b", make_pipeline(FROZEN))])),
        StackingClassifier([("a", FROZEN_LDA)]),
        make_pipeline("passthrough", FROZEN_LDA),
        FrozenEstimator(make_pipeline(PCA(), GaussianNB()).fit(X, y)),
        ms.GridSearchCV(STEPS, [{}, {"last": [NB, FROZEN_LDA]}]),
        ms.RandomizedSearchCV(STEPS, {"last": np.array([NB, FROZEN])}),
        Holder({"deep": [SimpleNamespace(model=FROZEN)]}),
        make_pipeline(FrozenEstimator(VotingClassifier([("a", NB)]).fit(X, y)), NB),
        FrozenEstimator(PCA().fit(X)),
        NeverRefitted().fit(X, y),
        make_pipeline(FunctionTransformer(FITTED.predict_proba), NB),
        make_pipeline(FunctionTransformer(lambda X: FROZEN.predict_proba(X)), NB),
        make_pipeline(FunctionTransformer(lambda X: FITTED.predict_proba(X)), NB),
        make_pipeline(FunctionTransformer(lambda X, m=FITTED: m.predict_proba(X)), NB),
        make_pipeline(FunctionTransformer((lambda m: lambda X: m.predict_proba(X))(FITTED)), NB),
        make_pipeline(FunctionTransformer(partial(lambda m, X: m.predict_proba(X), FITTED)), NB),
        StackingClassifier([("a", FITTED)], cv="prefit"),
        make_pipeline(SelectFromModel(FROZEN_LDA.estimator, prefit=True), NB),
    ],
)
def test_a_frozen_predictor_is_refused_at_any_depth(model):
    for entry in ENTRIES:
        with pytest.raises(ValueError, match=r"is frozen.*from_predictions"):
            entry(model)


def test_a_scorer_may_consult_a_fitted_model():
    def agreement(model, X, y):
        return np.mean(model.predict(X) == FITTED.predict(X))

    assert cvagg.PooledGridSearchCV(NB, {}, scoring=agreement).fit(X, y).best_score_ > 0.8


def test_a_pooled_search_refuses_a_frozen_candidate():
    with pytest.raises(ValueError, match="is frozen"):
        cvagg.PooledGridSearchCV(STEPS, {"last": [NB, FROZEN]}).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        FITTED,
        make_pipeline(FrozenEstimator(PCA(2).fit(X)), NB),
        make_pipeline(FrozenEstimator(KMeans(2, n_init=1).fit(X)), NB),
        make_pipeline(make_union(FROZEN_LDA, PCA(1)), NB),
        make_pipeline(make_column_transformer((FROZEN_LDA, [0, 1, 2, 3])), NB),
        make_pipeline(FunctionTransformer(PCA(2).fit(X).transform), NB),
        make_pipeline(FunctionTransformer(lambda X: FROZEN_LDA.transform(X)), NB),
        make_pipeline(FunctionTransformer(lambda X: CLUSTERS.predict(X)[:, None] + X), NB),
        make_pipeline(
            FunctionTransformer(lambda X: clone(FITTED).fit(X, X[:, 0] > 0).predict_proba(X)), NB
        ),
        ms.GridSearchCV(STEPS, {"first": [FROZEN_LDA]}, cv=2),
    ],
)
def test_a_frozen_transformer_passes(model):
    expected = ms.cross_val_score(model, X, y, cv=2)
    assert cvagg.evaluate(model, X, y, cv=2).fold_scores("accuracy") == pytest.approx(expected)


@pytest.mark.parametrize("name", ["eval_set", "last__X_val", "a__b__eval_X", "validation_data"])
def test_a_validation_set_is_refused(name):
    for entry in ENTRIES:
        with pytest.raises(ValueError, match=f"'{name}'.*EarlyStopping"):
            entry(STEPS, **{name: [(X, y)]})


def test_a_model_to_continue_from_is_frozen():
    with pytest.raises(ValueError, match=r"frozen.*'last__init_model'"):
        cvagg.evaluate(STEPS, X, y, params={"last__init_model": FITTED})


class Validated(GaussianNB):
    def fit(self, X, y, eval_set=None):
        return super().fit(X, y)


def test_an_absent_validation_set_passes():
    result = cvagg.evaluate(Validated(), X, y, params={"eval_set": None})
    assert result.pooled("f1") == cvagg.evaluate(NB, X, y).pooled("f1")


@pytest.mark.parametrize(
    ("model", "options", "code"),
    [
        (CalibratedClassifierCV(FROZEN), {}, "frozen-model"),
        (Validated(), {"params": {"eval_set": [(X, y)]}}, "validation-set"),
        (NB, {"cv": [(np.arange(120), np.arange(60))] * 2}, "row-in-both"),
        (NB, {"groups": np.arange(120) % 7}, "group-in-both"),
    ],
)
def test_the_drop_ins_go_on_with_one_finding(model, options, code):
    scores = quietly(cvagg.cross_val_score, model, X, y, **options)
    assert scores == pytest.approx(quietly(ms.cross_val_score, model, X, y, **options))
    assert [finding.code for finding in scores.result.checks()].count(code) == 1


def test_the_drop_ins_refuse_to_train_on_the_future():
    newest_first = pd.DataFrame(X, pd.date_range("2024", periods=120)[::-1])
    with pytest.raises(ValueError, match="time order"):
        cvagg.cross_val_score(FROZEN, newest_first, y, cv=ms.TimeSeriesSplit(3))


def test_an_empty_fold_is_refused():
    with pytest.raises(ValueError, match=r"[Ff]old 0 .*no test rows"):
        cvagg.evaluate(NB, X, y, cv=[(np.arange(60), [])])


@pytest.mark.parametrize(
    ("model", "cv", "message"),
    [
        (NB, [(np.arange(60), [])], "Fold 0 has no test rows. Use fewer"),
        (NB, [([], np.arange(60))], "Fold 0 has no training rows. Use fewer"),
        (lambda X: X, 2, "scikit-learn estimator.*PooledCV"),
    ],
)
def test_an_empty_fold_and_what_is_no_estimator_are_refused(model, cv, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cvagg.evaluate(model, X, y, cv=cv)
