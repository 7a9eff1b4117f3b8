"""Steps that meet one another, shipped models and unusual designs."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, recall_score
from sklearn.model_selection import TimeSeriesSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import cvagg

FEATURES, CLASSES = make_classification(600, n_classes=3, n_informative=4, random_state=0)
X, y, X_new, y_new = FEATURES[:400], CLASSES[:400], FEATURES[400:], CLASSES[400:]
MODEL = LogisticRegression()


def against_the_rest(label):
    return cvagg.evaluate(MODEL, X, y).tune_threshold("f1", pos_label=label).held_out


def shipped(result):
    return result.to_estimator(MODEL).fit(X, y)


@pytest.mark.parametrize("label", [0, 1, 2])
def test_new_rows_are_scored_for_the_class_that_was_validated(label):
    cut = against_the_rest(label)
    for validation, positive in (cut, label), (cut.calibrate().held_out, True):
        models = {"validation": validation, "live": (final := shipped(validation))}
        expected = f1_score(y_new == label, final.predict(X_new) == positive)
        both = cvagg.compare(models, X_new, y_new, cv="prefit", paired=False)
        named = cvagg.evaluate(final, X_new, y_new, cv="prefit", pos_label=label)
        for live in both.results["live"], named, named.with_scoring(pos_label=label):
            assert live.pooled("f1") == pytest.approx(expected)


def test_models_of_different_classes_are_not_scored_as_one():
    zero, two = (against_the_rest(label).calibrate().held_out for label in (0, 2))
    for other in shipped(zero), LogisticRegression().fit(X, y):
        with pytest.raises(ValueError, match="predicts True for 2, and another does not"):
            cvagg.compare({"two": shipped(two), "other": other}, X_new, y_new, cv="prefit")
    for other in zero, cvagg.evaluate(MODEL, X, y, pos_label=1):
        with pytest.raises(ValueError, match="their classes differ"):
            cvagg.compare({"two": two, "other": other}, paired=False)


def test_a_saved_blend_or_test_knows_its_class(tmp_path):
    cut = against_the_rest(0)
    blended = cvagg.blend({"cut": cut, "calibrated": cut.calibrate().held_out}).held_out
    live = cvagg.evaluate(shipped(cut.calibrate().held_out), X_new, y_new, cv="prefit")
    for result in blended, live:
        result.save(tmp_path / "saved.cvagg")
        assert cvagg.load(tmp_path / "saved.cvagg").with_scoring(pos_label=0).pos_label is True


def test_sampling_weights_calibrate_as_repeated_rows_do():
    truth, fold = np.repeat([0, 1], 200), np.arange(400) % 5
    weight = np.where(truth, 1, 200)
    risk = expit(1.5 * np.random.default_rng(0).normal(1.5 * truth) - 1.125 - np.log(200))
    weighted = cvagg.from_predictions(truth, y_score=risk, fold=fold, sample_weight=weight / 7)
    truth, many, fold = (column.repeat(weight) for column in (truth, risk, fold))
    repeated = cvagg.from_predictions(truth, y_score=many, fold=fold)
    assert weighted.calibrate().apply(risk) == pytest.approx(repeated.calibrate().apply(risk))


def test_scores_that_are_named_for_other_classes_are_not_calibrated():
    risk = pd.Series(expit(X[:, 0]))
    scores = pd.DataFrame({"no": 1 - risk, "yes": risk})
    truth = np.where(y == 0, "yes", "no")
    calibrated = cvagg.from_predictions(truth, y_score=scores, pos_label="yes").calibrate()
    assert calibrated.apply(scores)[:, 1] == pytest.approx(calibrated.apply(scores["yes"]))
    for wrong in scores[["yes", "no"]], scores["no"]:
        with pytest.raises(ValueError, match="are named otherwise"):
            calibrated.apply(wrong)


@pytest.mark.parametrize("seed", range(4))
def test_shipped_steps_meet_the_floor_on_tied_scores(seed, tmp_path):
    X, y = make_classification(600, weights=[0.7], class_sep=0.6, random_state=seed)
    result = cvagg.evaluate(KNeighborsClassifier(), X, y)
    calibrated = result.calibrate()
    calibrated.held_out.save(tmp_path / "calibrated.cvagg")
    blended = cvagg.blend({"a": calibrated.held_out, "b": calibrated.held_out}).held_out
    final_scores = calibrated.apply(result.predictions.y_score)
    for held_out in calibrated.held_out, cvagg.load(tmp_path / "calibrated.cvagg"), blended:
        threshold = held_out.tune_threshold(min_recall=0.8).threshold
        assert recall_score(y, final_scores >= threshold - 1e-12) >= 0.8


def test_a_cut_of_tied_scores_is_held_out_as_it_is_shipped(tmp_path):
    X, y = make_classification(600, weights=[0.7], class_sep=0.6, random_state=0)
    X[:, 0] = 0
    result = cvagg.evaluate(KNeighborsClassifier(), X, y, keep_models=True)
    calibrated, plain = result.calibrate().held_out, result.tune_threshold(min_recall=0.8).held_out
    for source in calibrated, cvagg.blend({"a": calibrated, "b": calibrated}).held_out:
        held_out = source.tune_threshold(min_recall=0.8).held_out
        assert held_out.predictions.y_pred.equals(plain.predictions.y_pred)
        assert held_out.predictions.y_score.equals(source.predictions.y_score)
        assert held_out.importance(X, "f1", features=[0], n_repeats=1).importance.item() == 0
        held_out.save(tmp_path / "cut.cvagg")
        assert cvagg.load(tmp_path / "cut.cvagg").pooled("f1") == plain.pooled("f1")


def test_a_member_with_its_labels_in_another_order_ships_the_same():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    Y = pd.DataFrame(X + rng.normal(size=X.shape) > [2, -1], columns=["rare", "common"])
    settings = {"a": {"C": 1e-4}, "b": {"class_weight": "balanced"}}
    models = {k: OneVsRestClassifier(LogisticRegression(**own)) for k, own in settings.items()}

    def probabilities(columns):
        a, b = cvagg.evaluate(models["a"], X, Y), cvagg.evaluate(models["b"], X, Y[columns])
        inner = cvagg.blend(dict.fromkeys("bc", b.calibrate().held_out)).held_out
        members = {"a": models["a"], "inner": dict.fromkeys("bc", models["b"])}
        blended = cvagg.blend({"a": a, "inner": inner}, "f1_macro")
        return blended.to_estimator(members).fit(X, Y).predict_proba(X)

    assert probabilities(["common", "rare"]) == pytest.approx(probabilities(["rare", "common"]))


def test_a_kept_fixed_model_answers_in_the_folds_that_it_borrows():
    old, frame = GaussianNB().fit(X_new, y_new), pd.DataFrame(X)
    order = np.random.default_rng(0).permutation(len(X))
    fixed = cvagg.evaluate(old, X[order], y[order], cv="prefit", keep_models=True)
    new = cvagg.evaluate(MODEL, X[order], y[order], keep_models=True)
    blended = cvagg.blend({"old": fixed, "new": new})
    assert all(type(models["old"]) is GaussianNB for models in blended.held_out.models)
    borrowed = cvagg.compare({"old": fixed, "new": new}).results["old"]
    found, alone = (
        own.importance(X[order], "log_loss", features={"all": [*frame]})
        for own in (borrowed, fixed)
    )
    assert found.importance.item() == pytest.approx(alone.importance.item(), rel=0.1)


def test_a_blend_of_intervals_passes_the_horizon_to_its_members():
    values, models = X[:, 0] + X[:, 1] * (1 + np.arange(400) % 50), {"a": Ridge(), "b": Ridge(300)}
    members = {
        name: cvagg.evaluate(model, X[:, :1], values, cv=TimeSeriesSplit(7)).conformalize(0.8)
        for name, model in models.items()
    }
    blended = cvagg.blend({name: own.held_out for name, own in members.items()})
    found, *each = (
        own.to_estimator(model).fit(X[:, :1], values).predict_interval(X[:3, :1], horizon=1)
        for own, model in [(blended, models), *zip(members.values(), models.values(), strict=True)]
    )
    assert found == pytest.approx(np.tensordot(blended.weights, each, 1))


def test_the_page_of_new_rows_names_the_shipped_steps():
    final = shipped(cvagg.evaluate(MODEL, X, y).calibrate().held_out)
    page = cvagg.evaluate(final, X_new, y_new, cv="prefit").to_html()
    assert "<dd>Calibrate the probabilities with a sigmoid.</dd>" in page


def test_prices_that_were_not_shipped_are_missed_aloud():
    validation = cvagg.evaluate(MODEL, X, y == 0).at_threshold(0.3, cost={"fp": 1, "fn": y + 2})
    final = validation.to_estimator(MODEL).fit(X, y == 0)
    live = cvagg.evaluate(final, X_new, y_new == 0, cv="prefit")
    both = {"validation": validation, "live": live}
    assert "cost_per_row, is left out" in " ".join(str(cvagg.compare(both, paired=False)).split())
    with pytest.raises(ValueError, match="needs prices"):
        cvagg.compare(both, paired=False, scoring="cost_per_row")


def test_time_folds_that_are_listed_latest_first_hold_out_as_much():
    splits = list(TimeSeriesSplit(7).split(X))
    forward, backward = (
        cvagg.evaluate(Ridge(), X[:, :2], X[:, 2], cv=cv).conformalize(0.8).held_out
        for cv in (splits, splits[::-1])
    )
    assert backward.pooled("interval_score") == pytest.approx(forward.pooled("interval_score"))
