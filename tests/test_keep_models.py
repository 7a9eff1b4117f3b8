import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest, RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cvagg

from .support import Fragile, classes, numbers, quietly, tagged

X, y = classes()
NEW = np.random.default_rng(1).normal(0.7, 1.5, size=(200, 4)) * [1, 1, 1, 0.1]
CV = ms.KFold(3)


def kept(model, X=X, y=y, cv=CV, **options):
    return cvagg.evaluate(model, X, y, cv=cv, keep_models=True, **options)


def by_hand(model, X=X, y=y):
    return [clone(model).fit(X[train], y[train]) for train, _ in CV.split(X)]


def mean_of(models, method, X=NEW):
    return np.mean([getattr(model, method)(X) for model in models], axis=0)


@pytest.mark.parametrize("pos_label", [None, "no", "yes"])
def test_probabilities_are_the_mean_of_models_fitted_on_training_rows_alone(pos_label):
    words = np.array(["yes", "no"])[y]
    result, models = (
        kept(GaussianNB(), y=words, pos_label=pos_label),
        by_hand(GaussianNB(), y=words),
    )
    np.testing.assert_allclose([m.theta_ for m in result.models], [m.theta_ for m in models])
    expected = mean_of(models, "predict_proba")
    np.testing.assert_allclose(result.predict_proba(NEW), expected)
    np.testing.assert_array_equal(result.predict(NEW), models[0].classes_[expected.argmax(axis=1)])


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
def test_columns_follow_labels_where_a_fold_lacked_a_class(model, n_classes):
    labels = np.where(np.arange(120) < 15, 0, 1 + np.arange(120) % (n_classes - 1))
    rows = X + np.eye(4)[labels] * 2
    if n_classes == 2:
        model = GaussianNB()  # the others refuse a single class
    result, method = kept(model, rows, labels), "predict_proba"
    method = method if hasattr(model, method) else "decision_function"
    scores = np.full((3, len(NEW), n_classes), 0 if method == "predict_proba" else np.nan, float)
    for fold, own in enumerate(by_hand(model, rows, labels)):
        said = getattr(own, method)(NEW)
        scores[fold][:, own.classes_] = said if said.ndim == 2 else np.column_stack([-said, said])
    expected = np.nanmean(scores, axis=0)
    np.testing.assert_array_equal(result.predict(NEW), expected.argmax(axis=1))
    if method == "predict_proba":
        np.testing.assert_allclose(result.predict_proba(NEW), expected, atol=1e-12)
    else:
        with pytest.raises(ValueError, match="give no probabilities"):
            result.predict_proba(NEW)


@pytest.mark.parametrize(
    "model",
    [
        ms.FixedThresholdClassifier(GaussianNB(), threshold=0.1),
        OutputCodeClassifier(GaussianNB(), code_size=4, random_state=0),
    ],
    ids=["its own cut-off", "no scores"],
)
def test_models_whose_labels_do_not_follow_their_scores_vote(model):
    votes = mean_of(by_hand(model), "predict")
    assert 0 < votes.mean() < 1
    np.testing.assert_array_equal(kept(model).predict(NEW), votes > 0.5)


def test_a_tied_vote_goes_by_probability():
    result = kept(
        ms.FixedThresholdClassifier(
            DecisionTreeClassifier(max_depth=3, random_state=0), threshold=0.2
        ),
        cv=2,
    )
    votes, proba = mean_of(result.models, "predict"), result.predict_proba(NEW)[:, 1]
    assert ((votes == 0.5) & (proba > 0.5)).any()
    np.testing.assert_array_equal(result.predict(NEW), np.where(votes == 0.5, proba > 0.5, votes))


def test_multilabel():
    (rows, tags), model = tagged(), RandomForestClassifier(5, random_state=0)
    result = kept(model, rows, tags)
    expected = mean_of(by_hand(model, rows, tags), "predict_proba", NEW[:, :3])[..., 1].T
    np.testing.assert_allclose(result.predict_proba(NEW[:, :3]), expected)
    np.testing.assert_array_equal(result.predict(NEW[:, :3]), expected > 0.5)


@pytest.mark.parametrize("outputs", [1, 2])
def test_regression(outputs):
    rows, values = numbers()
    values = values if outputs == 1 else np.column_stack([values, rows[:, 1]])
    expected = mean_of(by_hand(Ridge(), rows, values), "predict", NEW[:, :3])
    np.testing.assert_allclose(kept(Ridge(), rows, values).predict(NEW[:, :3]), expected)


def test_an_outlier_detector_answers_in_the_labels_of_y():
    model, rare = IsolationForest(n_estimators=10, random_state=0), (X[:, 0] > 2.5).astype(int)
    margin = mean_of(by_hand(model), "decision_function")
    np.testing.assert_array_equal(kept(model, y=rare).predict(NEW), margin < 0)


def test_a_precomputed_kernel():
    result = kept(SVC(kernel="precomputed"), X @ X.T)
    np.testing.assert_array_equal(
        result.predict(NEW @ X.T), kept(SVC(kernel="linear")).predict(NEW)
    )
    with pytest.raises(ValueError, match=r"column.*120 rows"):
        result.predict(NEW)
    with pytest.raises(ValueError, match="no features"):
        result.importance(X @ X.T)


@pytest.mark.parametrize("when", ["fit", "predict"])
def test_a_failed_fold_has_no_model(when):
    result = quietly(kept, Fragile(when), error_score=np.nan)
    assert result.models[0] is None
    expected = mean_of(by_hand(GaussianNB())[1:], "predict_proba")
    np.testing.assert_allclose(result.predict_proba(NEW), expected)


def test_a_step_that_works_in_place_changes_nothing():
    safe, bold = (make_pipeline(StandardScaler(copy=c), GaussianNB()) for c in (True, False))
    rows = NEW.copy()
    np.testing.assert_allclose(kept(bold).predict_proba(rows), kept(safe).predict_proba(NEW))
    np.testing.assert_array_equal(rows, NEW)


def test_columns_are_matched_by_name():
    model = make_pipeline(FunctionTransformer(np.asarray), GaussianNB())  # it goes by position
    table, new = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, NEW))
    result = kept(model, table)
    turned = new[list("dcba")].assign(extra=1)
    np.testing.assert_array_equal(result.predict_proba(turned), result.predict_proba(new))
    with pytest.raises(ValueError, match=r"X .*columns.*'a'"):
        result.predict(turned.drop(columns="a"))


def test_the_rule_of_a_result_applies():
    result = kept(GaussianNB())
    proba = result.predict_proba(NEW)
    np.testing.assert_array_equal(result.at_threshold(0.2).predict(NEW), proba[:, 1] >= 0.2)
    turned = result.with_scoring(pos_label=0).at_threshold(0.9)
    np.testing.assert_array_equal(turned.predict(NEW) == 0, proba[:, 0] >= 0.9)
    tuned = result.tune_threshold("f2")
    np.testing.assert_array_equal(tuned.held_out.predict(NEW), proba[:, 1] >= tuned.threshold)


def test_a_rule_for_one_class_of_several():
    result = kept(GaussianNB(), *classes(shares=(0.4, 0.3, 0.3)))
    tuned, proba = result.tune_threshold("f1", pos_label=2), result.predict_proba(NEW)[:, 2]
    np.testing.assert_array_equal(tuned.held_out.predict(NEW), proba >= tuned.threshold)
    np.testing.assert_allclose(tuned.held_out.predict_proba(NEW), np.c_[1 - proba, proba])


def test_models_behind_shared_work_are_whole_and_their_own():
    models = {
        n: make_pipeline(StandardScaler(), RandomForestClassifier(n, random_state=0))
        for n in (2, 4)
    }
    for n, result in cvagg.compare(models, X, y, cv=CV, keep_models=True).results.items():
        np.testing.assert_allclose(
            result.predict_proba(NEW), mean_of(by_hand(models[n]), "predict_proba")
        )


def test_a_cached_run_without_models_is_not_taken_for_one_with_them(tmp_path):
    cvagg.evaluate(GaussianNB(), X, y, cv=CV, memory=tmp_path)
    expected = kept(GaussianNB()).predict_proba(NEW)
    for _ in range(2):
        np.testing.assert_array_equal(
            kept(GaussianNB(), memory=tmp_path).predict_proba(NEW), expected
        )


def test_a_file_drops_the_models_and_says_so(tmp_path):
    result = kept(GaussianNB())
    result.save(tmp_path / "r")
    for bare, why in [
        (cvagg.load(tmp_path / "r"), "saved result"),
        (cvagg.evaluate(GaussianNB(), X, y), "models.*kept"),
    ]:
        assert not hasattr(bare, "models")
        for ask in (bare.predict, bare.predict_proba, bare.importance):
            with pytest.raises(ValueError, match=f"{why}.*keep_models=True"):
                ask(X)
    assert (pickle.loads(pickle.dumps(result)).predict(NEW) == result.predict(NEW)).all()


def test_clusters_are_kept_but_not_averaged():
    result = kept(KMeans(2, random_state=0), y=None)
    assert [type(model) for model in result.models] == [KMeans] * 3
    with pytest.raises(ValueError, match="pooled"):
        result.predict(NEW)


SEARCH = ms.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 9, 15]}, cv=2)


@pytest.mark.parametrize(
    "run",
    [
        lambda model: cvagg.evaluate(model, X, y, cv=CV),
        lambda model: cvagg.cross_val_score(model, X, y, cv=CV).result,
        lambda model: cvagg.cross_validate(model, X, y, cv=CV).result,
    ],
)
def test_fold_params_and_provenance_show_what_a_search_chose(run, tmp_path):
    model = make_pipeline(StandardScaler(), SEARCH)
    expected = [own[-1].best_params_["n_neighbors"] for own in by_hand(model)]
    assert len(set(expected)) > 1
    run(model).save(tmp_path / "r")
    result = cvagg.load(tmp_path / "r")
    assert result.fold_params.to_dict("list") == {"n_neighbors": expected}
    listed = ", ".join(dict.fromkeys(map(str, expected)))
    shown = result.provenance["params"]["gridsearchcv__estimator__n_neighbors"]
    assert "each fold" in shown
    assert shown.endswith(f" {listed}")


def test_provenance_of_two_searches_that_agree_across_folds():
    searches = [
        (name, clone(SEARCH).set_params(param_grid={"n_neighbors": [k]}))
        for name, k in [("near", 1), ("far", 9)]
    ]
    params = cvagg.evaluate(VotingClassifier(searches), X, y, cv=CV).provenance["params"]
    assert [params[f"{name}__estimator__n_neighbors"] for name in ("near", "far")] == [1, 9]


def test_fold_params_are_the_same_behind_a_shared_step():
    step = SelectFromModel(LassoCV(cv=2))
    models = {"search": make_pipeline(step, SEARCH), "bayes": make_pipeline(step, GaussianNB())}
    for name, result in cvagg.compare(models, X, y, cv=CV).results.items():
        alone = cvagg.evaluate(models[name], X, y, cv=CV).fold_params
        assert alone["alpha"].tolist() == [m[0].estimator_.alpha_ for m in by_hand(models[name])]
        pd.testing.assert_frame_equal(result.fold_params, alone)


def test_fold_params_without_a_choice():
    assert cvagg.evaluate(GaussianNB(), X, y).fold_params.shape == (5, 0)


def test_a_label_that_no_test_row_showed_is_refused():
    class Abstains(GaussianNB):
        def predict(self, X):
            return np.where(X[:, 0] > 100, 7, 0)

    X, y = classes()
    result = cvagg.evaluate(Abstains(), X, y, keep_models=True)
    with pytest.raises(ValueError, match=r"predicted 7.*labels"):
        result.predict(X + 1000)


@pytest.mark.parametrize("order", [1, -1])
def test_under_time_folds_the_latest_model_predicts(order):
    cv = list(ms.TimeSeriesSplit(3).split(X))[::order]
    models = {"bayes": GaussianNB(), "logistic": LogisticRegression()}
    latest = [clone(model).fit(X[:90], y[:90]).predict_proba(NEW) for model in models.values()]
    result = kept(GaussianNB(), cv=cv)
    assert result.predict_proba(NEW) == pytest.approx(latest[0])
    assert result.predict(NEW).tolist() == latest[0].argmax(axis=1).tolist()
    mix = cvagg.blend(cvagg.compare(models, X, y, cv=cv, keep_models=True))
    assert mix.predict_proba(NEW) == pytest.approx(np.tensordot(mix.weights, latest, 1))


def test_if_the_latest_time_fold_failed_the_one_before_predicts():
    class Small(GaussianNB):
        def fit(self, X, y):
            return super().fit(X, y[:60])

    result = quietly(kept, Small(), cv=ms.TimeSeriesSplit(3), error_score=0)
    expected = GaussianNB().fit(X[:60], y[:60]).predict_proba(NEW)
    assert quietly(result.predict_proba, NEW) == pytest.approx(expected)
