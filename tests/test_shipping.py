"""`to_estimator`: one estimator that replays a result's steps on a refitted model."""

import pickle
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import (
    LinearRegression,
    LogisticRegression,
    QuantileRegressor,
    Ridge,
    RidgeClassifier,
)
from sklearn.metrics import mean_pinball_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import cvagg

from .support import classes

VALUES, CODES = classes(240)
X = pd.DataFrame(VALUES, columns=[*"abcd"])
CODES = np.where(X.d > 0.8, 1, CODES)  # so that a tree has something to add to a line
y = np.array(["no", "yes"])[CODES]
NEW = X[:60] + 0.3
GROUPS = np.arange(240) // 6
MODELS = {
    "linear": LogisticRegression(),
    "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
}


@pytest.fixture(scope="module")
def blended():
    return cvagg.blend(cvagg.compare(MODELS, X, y, cv=3, pos_label="no"))


def mixed(weights, models, truth=y, method="predict_proba"):
    fitted = {name: clone(model).fit(X, truth) for name, model in models.items()}
    return sum(weight * getattr(fitted[name], method)(NEW) for name, weight in weights.items())


def test_a_blend_with_a_cut_off_is_shipped_from_a_file(blended, tmp_path):
    tuned = blended.held_out.tune_threshold(cost={"fp": 4, "fn": 1})
    tuned.held_out.save(tmp_path / "run")
    proba = mixed(blended.weights, MODELS)
    assert blended.weights.min() > 0
    for final in (tuned.classifier(MODELS), cvagg.load(tmp_path / "run").to_estimator(MODELS)):
        final = clone(final).fit(X, y)
        np.testing.assert_allclose(final.predict_proba(NEW), proba)
        assert (final.predict(NEW) == np.where(proba[:, 0] >= tuned.threshold, "no", "yes")).all()
        assert (final.rule, final.pos_label) == (tuned.rule, "no")
        assert final.cost == {"tp": 0, "fp": 4, "fn": 1, "tn": 0}
        assert [*final.classes_, *final.feature_names_in_] == ["no", "yes", *"abcd"]
        assert not hasattr(final, "decision_function")


def test_a_regression_blend_of_blends_takes_each_members_features_and_parameters():
    truth, weight = X.a + X.b.abs(), np.arange(240) + 1.0
    line, tree = LinearRegression(), DecisionTreeRegressor(max_depth=3, random_state=0)
    inner = cvagg.blend(cvagg.compare({"line": line, "tree": tree}, X, truth, cv=3))
    alone = cvagg.evaluate(tree, X[["b"]], truth + 0, cv=3)
    outer = cvagg.blend({"inner": inner.held_out, 7: alone})
    final = outer.to_estimator({"inner": {"line": line, "tree": tree}, 7: tree})
    final.fit({"inner": X, 7: X[["b"]]}, truth, inner__line__sample_weight=weight)
    parts = [line.fit(X, truth, weight).predict(NEW), tree.fit(X, truth).predict(NEW)]
    parts = [inner.weights @ np.array(parts), tree.fit(X[["b"]], truth).predict(NEW[["b"]])]
    found = final.predict({"inner": NEW, 7: NEW[["b"]]})
    np.testing.assert_allclose(found, outer.weights @ np.array(parts))
    assert not hasattr(final, "predict_proba")


def test_a_member_without_weight_is_not_fitted():
    truth, models = X.a * 2, {"line": LinearRegression(), "stump": DecisionTreeRegressor()}
    blended = cvagg.blend(cvagg.compare(models, X, truth, cv=3), "mae")
    assert [*blended.to_estimator(models).fit(X, truth).estimator_] == ["line"]


def test_one_class_of_a_blend_is_cut_among_the_original_labels():
    truth = np.where(X.a > 1, "maybe", y)
    blended = cvagg.blend(cvagg.compare(MODELS, X, truth, cv=3))
    tuned = blended.held_out.tune_threshold(pos_label="maybe")
    final, proba = tuned.held_out.to_estimator(MODELS), mixed(blended.weights, MODELS, truth)
    rest = np.where(proba[:, 1] >= proba[:, 2], "no", "yes")
    expected = np.where(proba[:, 0] >= tuned.threshold, "maybe", rest)
    assert (final.fit(X, truth).predict(NEW) == expected).all()
    assert final.pos_label == "maybe"
    with pytest.raises(ValueError, match="labels that were evaluated"):
        final.fit(X, CODES)


def test_a_class_that_y_lacks_keeps_its_place_before_the_steps():
    truth, model = np.where(X.a > 1, "maybe", y), LogisticRegression()
    calibrated = cvagg.evaluate(model, X, truth, cv=3).calibrate()
    final = calibrated.held_out.tune_threshold(pos_label="yes").to_estimator(model)
    rest = X[truth != "maybe"], truth[truth != "maybe"]
    expected = calibrated.apply(np.c_[np.zeros(len(NEW)), model.fit(*rest).predict_proba(NEW)])
    np.testing.assert_allclose(final.fit(*rest).predict_proba(NEW), expected)


def test_a_booster_is_the_same_model_once_fitted():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=2, n_jobs=1)
    result = cvagg.evaluate(model, X, GROUPS % 3, cv=2)
    final = result.to_estimator(model.fit(X, GROUPS % 3)).fit(X, GROUPS % 3)
    np.testing.assert_array_equal(final.predict_proba(NEW), model.predict_proba(NEW))


def test_a_lone_cut_off_runs_without_cvagg_and_keeps_its_terms():
    result = cvagg.evaluate(RidgeClassifier(), X, y, cv=3)
    cut = result.at_threshold(0.2, pos_label="no", cost={"fn": 3})
    final = cut.to_estimator(RidgeClassifier()).fit(X, y)
    assert b"cvagg." not in pickle.dumps(final)
    margin = RidgeClassifier().fit(X, y).decision_function(NEW)
    assert ((final.predict(NEW) == "no") == (-margin >= 0.2)).all()
    live = cvagg.evaluate(pickle.loads(pickle.dumps(final)), X, y, cv="prefit")
    assert (live.rule, live.pos_label) == (cut.rule, "no")
    assert live.headline("cost_per_row") == 3 * np.mean((y == "no") & (final.predict(X) != y))
    for changed in clone(final).fit(X, y), final.set_params(threshold=0.4):
        live = cvagg.evaluate(changed, X, y, cv="prefit")
        assert (live.rule, live.pos_label) == (None, "no")


def test_it_holds_no_rows_and_predicts_in_a_new_process(blended, tmp_path):
    tuned = blended.held_out.tune_threshold(cost={"fp": 1, "fn": np.arange(240) + 1})
    final = tuned.held_out.to_estimator(MODELS).fit(X, y, groups=GROUPS)
    assert final.cost is None
    assert len(pickle.dumps(final)) < X.to_numpy().nbytes
    joblib.dump((final, NEW), tmp_path / "model")
    code = "import joblib, sys; m, X = joblib.load(sys.argv[1]); print(*m.predict(X))"
    said = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"], text=True)
    assert said.split() == final.predict(NEW).tolist()


@pytest.mark.parametrize("design", [{"groups": GROUPS}, {"time": "a"}], ids=["groups", "time"])
def test_early_stopping_gets_groups_and_time_without_routing(design):
    booster = pytest.importorskip("lightgbm").LGBMClassifier(verbose=-1, n_jobs=1)
    model = make_pipeline("passthrough", cvagg.EarlyStopping(booster, patience=3))
    final = cvagg.evaluate(model, X, y, cv=2).tune_threshold(pos_label="yes").classifier(model)
    expected = clone(model[-1]).fit(X, y, **design).predict_proba(NEW)
    np.testing.assert_allclose(final.fit(X, y, **design).predict_proba(NEW), expected)
    assert not np.allclose(final.fit(X, y).predict_proba(NEW), expected)


def test_groups_reach_a_search_and_their_absence_is_noticed():
    def search(cv):
        return ms.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [3, 9]}, cv=cv)

    result = cvagg.evaluate(search(2), X, y, cv=2, groups=GROUPS, pos_label="yes")
    final = result.at_threshold(0.3).to_estimator(search(2))
    found = final.fit(X, y, groups=GROUPS).estimator_.cv_results_["mean_test_score"]
    by_hand = search(ms.StratifiedGroupKFold(2)).fit(X, y, groups=GROUPS)
    np.testing.assert_array_equal(found, by_hand.cv_results_["mean_test_score"])
    assert b"patient" not in pickle.dumps(final.fit(X, y, groups=[f"patient {n}" for n in GROUPS]))
    with pytest.warns(UserWarning, match="Pass groups="):
        final.fit(X, y)
    again = cvagg.evaluate(final, X, y, cv=result)
    assert again.predictions["y_pred"].equals(result.at_threshold(0.3).predictions["y_pred"])


def test_weights_reach_the_last_step_of_a_pipeline():
    model = make_pipeline(StandardScaler(), LogisticRegression())
    params = {"logisticregression__sample_weight": (weight := 1 + 4 * CODES)}
    result = cvagg.evaluate(model, X, CODES, cv=2, params=params)
    final = result.at_threshold(0.5).to_estimator(model)
    expected = clone(model).fit(X, CODES, **params).predict_proba(NEW)
    np.testing.assert_allclose(final.fit(X, CODES, weight).predict_proba(NEW), expected)
    with pytest.warns(UserWarning, match="Pass sample_weight="):
        final.fit(X, CODES)
    with pytest.raises(ValueError, match="needed to predict too"):
        final.fit(X, CODES, weight, logisticregression__base_margin=weight)


def test_columns_go_by_name(blended):
    final = make_pipeline("passthrough", blended.to_estimator(MODELS)).fit(X, y)
    moved = NEW[[*"dcba"]].assign(extra=1)
    np.testing.assert_array_equal(final.predict_proba(moved), final.predict_proba(NEW))
    with pytest.raises(ValueError, match=r"lacks columns.*'b'"):
        final.predict(NEW.drop(columns="b"))


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (MODELS["linear"], "blend of 'linear', 'tree'"),
        ({"linear": MODELS["linear"]}, "blend of"),
        (MODELS | {"other": GaussianNB()}, "blend of"),
        (MODELS | {"tree": GaussianNB()}, "'tree' is a GaussianNB, but a DecisionTreeClassifier"),
        (MODELS | {"linear": LogisticRegression(C=2)}, "'linear' has C=2, but was .* with 1.0"),
        (MODELS | {"linear": LogisticRegression}, "one scikit-learn estimator"),
    ],
)
def test_another_model_is_refused(blended, models, message):
    with pytest.raises((ValueError, TypeError), match=message):
        blended.held_out.to_estimator(models)


def test_the_same_model_written_again_is_accepted():
    def model(**options):
        space = {"alpha": loguniform(0.1, 10)}
        search = ms.RandomizedSearchCV(Ridge(), space, n_iter=2, cv=2, random_state=0, **options)
        return make_pipeline(FunctionTransformer(lambda X: X), search)

    first = model()
    final = cvagg.evaluate(first, X, X.a, cv=2).to_estimator(model(n_jobs=1))
    np.testing.assert_allclose(final.fit(X, X.a).predict(NEW), first.fit(X, X.a).predict(NEW))


def test_stored_scores_take_any_model_that_gives_them():
    result = cvagg.from_predictions(CODES, y_score=(CODES + 1) / 4).at_threshold(0.3)
    assert result.to_estimator(GaussianNB()).threshold == 0.3
    with pytest.raises(ValueError, match="no predict_proba"):
        result.to_estimator(RidgeClassifier())


def test_fold_models_refuse_a_budget_that_their_average_would_miss():
    forest = RandomForestClassifier(3, random_state=0)
    result = cvagg.evaluate(forest, X, CODES, cv=2, keep_models=True)
    held_out = result.tune_threshold(top=0.4).held_out
    with pytest.raises(ValueError, match="to_estimator"):
        held_out.predict(NEW)
    np.testing.assert_array_equal(held_out.predict_proba(NEW), result.predict_proba(NEW))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("model", [GaussianNB(), Ridge()], ids=["classifier", "regressor"])
def test_scikit_learns_estimator_checks_pass(model):
    check_estimator(cvagg.evaluate(model, X, CODES, cv=2).to_estimator(model))


MARKUP = '"><script>'


@pytest.fixture(scope="module")
def learnt():
    """Each kind of step with its model and truth, and markup in every name that a user gives."""
    truth, models = np.where(CODES, MARKUP, "no"), {MARKUP: MODELS["linear"], 2: MODELS["tree"]}
    comparison = cvagg.compare(models, X, truth, cv=3, pos_label=MARKUP)
    result, numbers = comparison.results[MARKUP], cvagg.evaluate(Ridge(), X, X.a**2, cv=3)
    return {
        "blend": (cvagg.blend(comparison), models, truth),
        "threshold": (result.calibrate().held_out.tune_threshold(), models[MARKUP], truth),
        "calibration": (result.calibrate(), models[MARKUP], truth),
        "intervals": (numbers.conformalize(), Ridge(), X.a**2),
    }


@pytest.mark.parametrize("kind", ["blend", "threshold", "calibration", "intervals"])
def test_what_was_learnt_and_its_estimator_show_in_a_notebook(learnt, kind):
    found, model, truth = learnt[kind]
    html = found._repr_html_()
    assert "<table" in html
    assert "held out" in html
    assert MARKUP not in html
    assert ("&lt;script&gt;" in html) == (kind in ("blend", "threshold"))
    diagram = found.to_estimator(model).fit(X, truth)._repr_html_()
    assert MARKUP not in diagram
    for own in model.values() if kind == "blend" else [model]:
        assert f"<div>{type(own).__name__}</div>" in diagram


def test_a_model_of_quantiles_is_scored_by_its_pinball_loss():
    model, truth = QuantileRegressor(quantile=0.8, alpha=0), X.a + X.b**2
    final = cvagg.evaluate(model, X, truth, quantiles=[0.8]).to_estimator(model).fit(X, truth)
    loss = mean_pinball_loss(truth, final.predict(X), alpha=0.8, sample_weight=GROUPS)
    assert final.score(X, truth, GROUPS) == pytest.approx(-loss)


def test_a_model_without_a_truth_is_shipped():
    model = KMeans(2, random_state=0)
    final = cvagg.evaluate(model, X, scoring=lambda own, X, y=None: own.score(X)).to_estimator(
        model
    )
    assert (final.fit(X).predict(NEW) == model.fit(X).predict(NEW)).all()
