"""What the task is, and what a fitted model's answers mean."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, OutlierMixin, RegressorMixin, clone
from sklearn.covariance import EllipticEnvelope
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import BaggingClassifier, StackingClassifier, StackingRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBRanker

import cvagg

from ..support import classes, numbers, quietly

X, y = classes()
X3, y3 = classes(shares=(0.4, 0.3, 0.3), signal=6)
FAR, ODD = classes(shares=(0.9, 0.1), signal=50)
DETECTOR = EllipticEnvelope(contamination=0.1, random_state=0)
STRATA = ms.StratifiedKFold(2)


class Untagged(BaseEstimator):
    def __init__(self, model):
        self.model = model

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


def test_the_metric_or_task_decides_for_a_model_without_tags():
    expected = metrics.mean_absolute_error(y, ms.cross_val_predict(Ridge(), X, y))
    for said in ({"scoring": "mae"}, {"task": "regression"}):
        result = cvagg.evaluate(Untagged(Ridge()), X, y, **said)
        assert (result.task, result.pooled("mae")) == ("regression", pytest.approx(expected))


def test_many_integer_classes_are_classes():
    labels, nearest = np.arange(500) % 300 * 7, KNeighborsClassifier(1)
    for model, said in [
        (nearest, {}),
        (Untagged(nearest), {"scoring": "accuracy"}),
        (Untagged(nearest), {"task": "multiclass"}),
    ]:
        result = quietly(cvagg.evaluate, model, labels[:, None], labels, cv=ms.KFold(5), **said)
        assert (result.task, result.pooled("accuracy")) == ("multiclass", 0.8)


def test_task_and_tags_that_disagree():
    models = {"classes": GaussianNB(), "numbers": Ridge()}
    with pytest.raises(ValueError, match="task='regression'"):
        cvagg.compare(models, X3, y3)
    assert cvagg.compare(models, X3, y3, task="regression", cv=2).metric == "rmse"
    with pytest.raises(ValueError, match=r"task.*regressor"):
        cvagg.evaluate(Ridge(), X, y, task="binary")


@pytest.mark.parametrize(
    ("labels", "named", "anomaly"),
    [
        (ODD, None, 1),
        (1 - 2 * ODD, None, -1),
        (1 - ODD, 0, 0),
        (np.array(["ok", "fraud"])[ODD], "fraud", "fraud"),
    ],
)
def test_an_outlier_detector_s_minus_one_is_the_anomaly(labels, named, anomaly):
    model = make_pipeline(StandardScaler(), DETECTOR)
    result = cvagg.evaluate(model, FAR, labels, cv=STRATA, pos_label=named)
    flagged = ms.cross_val_predict(model, FAR, ODD, cv=STRATA) == -1
    assert (result.task, result.pos_label) == ("binary", anomaly)
    assert result.pooled("f1") == pytest.approx(metrics.f1_score(ODD, flagged))
    assert result.fold_scores("average_precision").tolist() == [1, 1]


def test_a_search_turns_a_detector_round_and_a_drop_in_does_not():
    search = cvagg.PooledGridSearchCV(DETECTOR, {}, scoring="roc_auc", cv=STRATA).fit(FAR, ODD)
    assert search.best_score_ == search.score(FAR, ODD) == 1
    with pytest.warns(UserWarning, match="anomalies.*-1"):
        scores = cvagg.cross_val_score(DETECTOR, FAR, ODD, scoring="roc_auc", cv=STRATA)
    assert scores.tolist() == [0, 0]


@pytest.mark.parametrize(
    ("labels", "message"), [(y3, "two classes"), (ODD + 1, "anomaly.*pos_label")]
)
def test_a_detector_needs_to_know_the_anomalies(labels, message):
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(DETECTOR, FAR, labels)


OVO = SVC(decision_function_shape="ovo")


@pytest.mark.parametrize(
    "model",
    [
        OVO,
        make_pipeline(StandardScaler(), OVO),
        ms.GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
        BaggingClassifier(OVO, 2, random_state=0),
        StackingClassifier([("nb", GaussianNB())], OVO, cv=2),
    ],
)
def test_margins_of_pairs_are_never_read_as_margins_of_classes(model):
    with pytest.warns(UserWarning, match="pairs of classes"):
        result = cvagg.evaluate(model, X3, y3, cv=2)
    assert not any(column.startswith("margin") for column in result.predictions)


@pytest.mark.parametrize(
    "model",
    [
        ms.GridSearchCV(OVO, {"decision_function_shape": ["ovr"]}, cv=2),
        OneVsRestClassifier(OVO),
        StackingClassifier([("svc", OVO)], SVC(), cv=2),
    ],
)
def test_a_model_of_pairs_that_does_not_answer_costs_no_margins(model):
    assert cvagg.evaluate(model, X3, y3, cv=2).pooled("roc_auc_macro") > 0.95


def test_a_stack_gains_its_methods_when_it_is_fitted():
    for model, data, scoring in [
        (StackingClassifier([("nb", GaussianNB())], cv=2), (X, y), "neg_log_loss"),
        (make_pipeline(StackingRegressor([("ridge", Ridge())], cv=2)), numbers(), "r2"),
    ]:
        result = cvagg.evaluate(model, *data, cv=2, scoring=scoring)
        expected = ms.cross_val_score(model, *data, cv=2, scoring=scoring)
        assert result.fold_scores(scoring) == pytest.approx(expected)


def test_a_ranker_has_its_own_fold_scores():
    frame, ranker = pd.DataFrame(X3).assign(qid=np.arange(120) // 10), XGBRanker(n_estimators=2)
    options = {"groups": frame["qid"], "cv": ms.GroupKFold(2)}
    result = cvagg.evaluate(ranker, frame, y3, **options)
    assert result.task == "other"
    with pytest.raises(ValueError, match="no predictions"):
        cvagg.evaluate(ranker, frame, y3, scoring="rmse", **options)
    assert result.fold_scores("score") == pytest.approx(
        ms.cross_val_score(ranker, frame, y3, **options)
    )


CATBOOST = {"iterations": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.mark.parametrize(
    ("model", "data", "metric"),
    [
        (CatBoostClassifier(**CATBOOST), (X3, y3), metrics.accuracy_score),
        (CatBoostRegressor(**CATBOOST), numbers(), metrics.r2_score),
        (
            RFECV(LogisticRegression(), cv=2, min_features_to_select=3),
            (X, y),
            metrics.accuracy_score,
        ),
    ],
)
def test_a_score_method_is_pooled_where_the_folds_prove_what_it_is(model, data, metric):
    predicted = ms.cross_val_predict(model, *data, cv=2)
    assert cvagg.cross_val_score(model, *data, cv=2).pooled == pytest.approx(
        metric(data[1], predicted)
    )


class Balanced(DummyClassifier):
    def score(self, X, y):
        return metrics.balanced_accuracy_score(y, self.predict(X))


def test_another_score_method_is_not_taken_for_accuracy():
    with pytest.warns(UserWarning, match="no pooled value"):
        assert np.isnan(cvagg.cross_val_score(Balanced(), X, y).pooled)


class Flagger(OutlierMixin, BaseEstimator):
    """A detector that marks anomalies with 1 and high scores, as PyOD's do."""

    def fit(self, X, y=None):
        return self

    def decision_function(self, X):
        return X[:, 0]

    def predict(self, X):
        return (X[:, 0] > 25).astype(int)


def test_a_detector_that_answers_as_a_classifier_is_not_turned_round():
    result = cvagg.evaluate(Flagger(), FAR, ODD, cv=STRATA)
    assert result.pooled("f1") == result.pooled("roc_auc") == 1


class Hazard(BaseEstimator):
    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        self.mean_ = y["time"].mean()
        return self

    def predict(self, X):
        return self.mean_ * X[:, self.column]

    def score(self, X, y):
        return np.corrcoef(self.predict(X), y["time"])[0, 1]


class TaggedHazard(RegressorMixin, Hazard):
    score = Hazard.score


@pytest.mark.parametrize("kind", [Hazard, TaggedHazard])
def test_a_survival_target_has_the_model_s_own_scores_in_every_entry_point(kind):
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = np.rec.fromarrays([X[:, 1] > -1, np.exp(X[:, 0])], names="event,time").view(np.ndarray)
    expected = pytest.approx(ms.cross_val_score(kind(), X, y, cv=3))
    result = cvagg.evaluate(kind(), X, y, cv=3)
    assert result.fold_scores("score").tolist() == expected
    assert cvagg.cross_validate(kind(), X, y, cv=result)["test_score"] == expected
    assert ms.cross_val_score(kind(), X, y, cv=cvagg.PooledCV(3)) == expected
    compared = cvagg.compare({"a": kind(), "b": kind(1)}, X, y, cv=3)
    assert compared.results["a"].fold_scores("score").tolist() == expected
    for race in (False, True):
        search = cvagg.PooledGridSearchCV(kind(), {"column": [1, 0]}, cv=3, race=race).fit(X, y)
        assert search.best_result_.fold_scores("score").tolist() == expected
