"""`cv="prefit"`: fitted models on rows that are new to them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .support import CALLS, Spy, classes, numbers

X, y = classes(200)
X_NEW, Y_NEW = classes(150, seed=1)
COLUMNS = ["age", "body mass", "dose", "order"]
TABLE, NEW_TABLE = pd.DataFrame(X, columns=COLUMNS), pd.DataFrame(X_NEW, columns=COLUMNS)


def on_new_rows(model, X=X_NEW, y=Y_NEW, **options):
    return cvagg.evaluate(model, X, y, cv="prefit", **options)


def test_a_fitted_model_is_scored_as_it_is():
    model, weight = Spy().fit(X, y), 1 + X_NEW[:, 3]
    CALLS.clear()
    result = on_new_rows(model, sample_weight=weight)
    assert CALLS == {"predict": 1, "predict_proba": 1}
    f1 = metrics.f1_score(Y_NEW, model.predict(X_NEW), sample_weight=weight)
    assert result.headline("f1") == pytest.approx(f1)
    assert result.provenance["splitter"] == "prefit"


@pytest.mark.parametrize("groups", [None, np.arange(150) // 5])
def test_the_intervals_are_those_of_the_same_predictions_without_folds(groups, tmp_path):
    model = GaussianNB().fit(X, y)
    on_new_rows(model, groups=groups).save(tmp_path / "live.cvagg")
    scores = model.predict_proba(X_NEW)
    stored = cvagg.from_predictions(Y_NEW, y_score=scores, groups=groups)
    pd.testing.assert_frame_equal(cvagg.load(tmp_path / "live.cvagg").summary(), stored.summary())


def test_compare_pairs_fitted_models_with_each_other_and_with_results():
    models = {"bayes": GaussianNB().fit(X, y), "linear": LogisticRegression().fit(X, y)}
    loss = {n: metrics.log_loss(Y_NEW, m.predict_proba(X_NEW)) for n, m in models.items()}
    both = cvagg.compare(models, X_NEW, Y_NEW, cv="prefit", scoring="log_loss")
    assert both.summary()["headline"].to_dict() == pytest.approx(loss)
    for earlier in both.results["bayes"], cvagg.evaluate(GaussianNB(), X_NEW, Y_NEW):
        mixed = cvagg.compare({**models, "bayes": earlier}, X_NEW, Y_NEW, cv="prefit")
        assert mixed.results["linear"].headline("log_loss") == pytest.approx(loss["linear"])
        assert mixed.pairwise("log_loss")["p_value"].notna().all()


def test_a_frozen_model_is_no_leak_here():
    model = CalibratedClassifierCV(FrozenEstimator(GaussianNB().fit(X, y))).fit(X, y)
    expected = metrics.brier_score_loss(Y_NEW, model.predict_proba(X_NEW)[:, 1])
    assert on_new_rows(model).pooled("brier") == pytest.approx(expected)


def test_a_detector_and_a_rule_that_learns_nothing_are_scored():
    class Scorecard(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            return self

        def predict(self, X):
            return (X[:, 0] > 1).astype(int)

    assert on_new_rows(Scorecard()).pooled("accuracy") == np.mean((X_NEW[:, 0] > 1) == Y_NEW)
    detector = IsolationForest(n_estimators=5, random_state=0).fit(X)
    auc = metrics.roc_auc_score(Y_NEW, -detector.decision_function(X_NEW))
    assert on_new_rows(detector).pooled("roc_auc") == pytest.approx(auc)


@pytest.mark.parametrize("labels", [("no", "yes"), (1, 2), (False, True)])
def test_new_rows_may_lack_a_class(labels):
    model, healthy = GaussianNB().fit(X, np.array(labels)[y]), X_NEW[Y_NEW == 0]
    result = on_new_rows(model, healthy, [labels[0]] * len(healthy), pos_label=labels[1])
    assert result.labels == list(labels)
    assert result.pooled("specificity") == np.mean(model.predict(healthy) == labels[0])


def test_importance_is_that_of_the_model_as_it_was_tested():
    (old, target), (new, truth) = numbers(), numbers(seed=1)
    model = Ridge().fit(old, target)
    result = on_new_rows(model, new, truth, keep_models=True)
    model.fit(old[:, ::-1], target)
    importance = result.importance(new, "mse")["importance"]
    assert importance[0] > 0.1 > 10 * importance[[1, 2]].abs().max()


def test_no_finding_advises_tuning_on_the_test_rows():
    model = LogisticRegression(class_weight={0: 1000, 1: 1}).fit(X, y)
    rows = classes(600, seed=2)
    usual = {finding.code for finding in cvagg.evaluate(model, *rows).checks()}
    assert usual >= {"threshold", "miscalibrated", "class-never-predicted"}
    findings = on_new_rows(model, *rows).checks()
    assert {finding.code for finding in findings} == usual - {"threshold"}
    assert not any(word in str(findings) for word in ("tune", "cut-off", "alibrate("))


@pytest.mark.parametrize("model", [GaussianNB(), make_pipeline(StandardScaler(), Ridge())])
def test_an_unfitted_model_is_refused(model):
    with pytest.raises(NotFittedError, match=r"prefit.*is not fitted\. Fit it on other rows"):
        on_new_rows(model)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (NEW_TABLE.drop(columns="dose"), "it lacks .*'dose'"),
        (NEW_TABLE.rename(columns={"dose": "mg"}), "lacks .*'dose'.* and adds .*'mg'"),
        (NEW_TABLE[COLUMNS[::-1]], "in another order"),
    ],
)
def test_changed_columns_are_refused(changed, message):
    with pytest.raises(ValueError, match=message):
        on_new_rows(GaussianNB().fit(TABLE, y), changed)


def test_an_unfitted_catboost_whose_classes_are_none_is_refused():
    with pytest.raises(ValueError, match="is not fitted"):
        on_new_rows(pytest.importorskip("catboost").CatBoostClassifier())


def test_lightgbm_which_ignores_names_is_held_to_them():
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1)
    model.fit(TABLE, y)
    assert on_new_rows(model, NEW_TABLE).pooled("accuracy") == model.score(NEW_TABLE, Y_NEW)
    with pytest.raises(ValueError, match="in another order"):
        on_new_rows(model, NEW_TABLE[COLUMNS[::-1]])


def test_a_model_that_picks_columns_by_name_needs_only_those():
    picks = make_column_transformer((StandardScaler(), ["age", "dose"]))
    model = make_pipeline(picks, GaussianNB()).fit(TABLE, y)
    result = on_new_rows(model, NEW_TABLE[["dose", "age"]])
    assert result.pooled("accuracy") == model.score(NEW_TABLE, Y_NEW)
    with pytest.raises(ValueError, match=r"failed on these rows.*dose"):
        on_new_rows(model, NEW_TABLE[["age"]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X_NEW[:, :3]}, "failed on these rows.*3 features"),
        ({"y": Y_NEW.astype(str)}, "Write the labels as they were written then"),
        ({"y": Y_NEW + 5}, "Write the labels as they were written then"),
        ({"y": None}, "y is missing"),
        ({"params": {"sample_weight": Y_NEW}}, "fits nothing"),
        ({"cv": "prefitted"}, "cv must be .*not 'prefitted'"),
    ],
)
def test_bad_input_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(GaussianNB().fit(X, y), **{"X": X_NEW, "y": Y_NEW, "cv": "prefit"} | changes)


WORDS = np.array(["well", "ill"])
COST = {"fp": 1, "fn": 4}


def shipped(kind):
    """Return a model that was validated for "ill" and cut at 0.2, and its rule."""
    models = {"bayes": GaussianNB(), "linear": LogisticRegression()}
    both = cvagg.compare(models, X, WORDS[y], pos_label="ill")
    result = cvagg.blend(both).held_out if kind == "blend" else both.results[kind]
    result = result.at_threshold(0.2, cost=COST)
    return result.to_estimator(models.get(kind, models)).fit(X, WORDS[y]), result.rule


def mean_cost(predicted, truth):
    return np.mean(COST["fp"] * (predicted & ~truth) + COST["fn"] * (truth & ~predicted))


@pytest.mark.parametrize("kind", ["bayes", "blend"])
def test_a_shipped_model_brings_its_rule_costs_and_positive_class(kind, tmp_path):
    final, rule = shipped(kind)
    on_new_rows(final, y=WORDS[Y_NEW]).save(tmp_path / "live.cvagg")
    live = cvagg.load(tmp_path / "live.cvagg")
    cost = mean_cost(final.predict_proba(X_NEW)[:, 0] >= 0.2, Y_NEW == 1)
    assert (live.pos_label, live.rule) == ("ill", rule)
    assert next(live.summary()["headline"].items()) == ("cost_per_row", pytest.approx(cost))
    named = on_new_rows(final, y=WORDS[Y_NEW], scoring=["recall", "cost_per_row"])
    assert named.summary()["headline"].tolist() == [live.headline("recall"), pytest.approx(cost)]
    assert (
        "cost_per_row" not in on_new_rows(final, y=WORDS[Y_NEW], pos_label="well").summary().index
    )


def test_a_plain_rival_is_scored_on_the_shipped_models_terms():
    models = {"plain": GaussianNB().fit(X, WORDS[y]), "shipped": shipped("bayes")[0]}
    both = cvagg.compare(models, X_NEW, WORDS[Y_NEW], cv="prefit")
    costs = {name: mean_cost(m.predict(X_NEW) == "ill", Y_NEW == 1) for name, m in models.items()}
    assert both.summary()["headline"].to_dict() == pytest.approx(costs)
    other = cvagg.evaluate(GaussianNB(), X, WORDS[y], pos_label="well").to_estimator(GaussianNB())
    with pytest.raises(ValueError, match="different positive classes"):
        cvagg.compare({**models, "plain": other.fit(X, WORDS[y])}, X_NEW, WORDS[Y_NEW], cv="prefit")


def test_one_class_against_the_rest_is_scored_as_it_was_validated():
    (old, labels), (new, truth) = (classes(150, (0.4, 0.3, 0.3), seed) for seed in (0, 1))
    tuned = cvagg.evaluate(GaussianNB(), old, labels).tune_threshold(cost=COST, pos_label=2)
    final = tuned.held_out.to_estimator(GaussianNB()).fit(old, labels)
    live = on_new_rows(final, new, truth, keep_models=True)
    flagged = final.predict(new) == 2
    assert live.headline("cost_per_row") == pytest.approx(mean_cost(flagged, truth == 2))
    assert live.predict(new).tolist() == flagged.tolist()
    assert live.rule.thresholds == (tuned.threshold,)


@pytest.mark.parametrize("is_multilabel", [False, True])
@pytest.mark.parametrize("is_blend", [False, True])
def test_a_model_that_predicts_true_for_one_class_takes_the_original_labels(
    is_multilabel, is_blend
):
    (old, labels), (new, truth) = (classes(150, (0.4, 0.3, 0.3), seed) for seed in (0, 1))
    inside, model = truth == 1, KNeighborsClassifier()
    if is_multilabel:
        labels, truth = (pd.get_dummies(own) for own in (labels, truth))
    result = cvagg.evaluate(model, old, labels, cv=2).tune_threshold(pos_label=1).held_out
    if is_blend:
        result, model = cvagg.blend({"a": result, "b": result}).held_out, {"a": model, "b": model}
    result = result.calibrate().held_out.at_threshold(0.2, cost=COST)
    final = result.to_estimator(model).fit(old, labels)
    for given in truth, inside:
        live = on_new_rows(final, new, given)
        assert live.headline("cost_per_row") == pytest.approx(mean_cost(final.predict(new), inside))
        assert live.steps == [result.steps[-1]]
        assert final.score(new, given) == np.mean(final.predict(new) == inside)


@pytest.mark.parametrize("model", [Ridge(), KNeighborsClassifier()])
def test_a_shipped_model_matches_the_columns_of_y_by_name(model):
    old, new = (pd.DataFrame({"u": own[:, 0] > 0, "t": own[:, 1] > 1}) * 1 for own in (X, X_NEW))
    final = cvagg.evaluate(model, X, old, cv=2).to_estimator(model).fit(X, old)
    swapped = on_new_rows(final, y=new[["t", "u"]])
    pd.testing.assert_frame_equal(swapped.summary(), on_new_rows(final, y=new).summary())
    assert final.score(X_NEW, new[["t", "u"]]) == model.fit(X, old).score(X_NEW, new)


@pytest.mark.parametrize("wrap", [make_pipeline, FrozenEstimator])
def test_a_shipped_model_keeps_its_terms_in_a_wrapper(wrap):
    final, rule = shipped("blend")
    live = on_new_rows(wrap(final), y=WORDS[Y_NEW])
    assert (live.pos_label, live.rule, live.summary().index[0]) == ("ill", rule, "cost_per_row")
    with pytest.raises(NotFittedError, match="ShippedModel is not fitted"):
        on_new_rows(clone(final), y=WORDS[Y_NEW])


def test_a_frozen_model_is_calibrated_again_on_new_rows():
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    calibrated = on_new_rows(frozen).calibrate()
    found = calibrated.to_estimator(frozen).fit(X_NEW, Y_NEW).predict_proba(X)
    np.testing.assert_allclose(found, calibrated.apply(frozen.predict_proba(X)))


@pytest.mark.parametrize("quantiles", [None, 0.5])
def test_a_shipped_model_brings_its_prediction_intervals(quantiles, tmp_path):
    old, (new, truth) = numbers(), numbers(seed=1)
    model = QuantileRegressor(alpha=0) if quantiles else Ridge()
    validation = cvagg.evaluate(model, *old, quantiles=quantiles).conformalize(0.8).held_out
    final = validation.to_estimator(model).fit(*old)
    low, high = final.predict_interval(new).T
    on_new_rows(final, new, truth).save(tmp_path / "live.cvagg")
    for live in cvagg.load(tmp_path / "live.cvagg"), final:
        data = {"X": new, "y": truth, "cv": "prefit"} if live is final else {}
        results = {"validation": validation, "live": live}
        both = cvagg.compare(results, scoring="interval_coverage", paired=False, **data)
        assert both.summary()["headline"]["live"] == np.mean((low <= truth) & (truth <= high))
