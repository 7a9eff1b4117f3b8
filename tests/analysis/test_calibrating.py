"""`calibrate`, against scikit-learn's own fits on the other folds' scores."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import cvagg

from ..support import classes

METHODS = ["sigmoid", "isotonic", "temperature"]
N = 300
FOLD = np.arange(N) % 3


def one_curve(method, x, inside, weight, new):
    """Fit one class's curve to Platt's targets, on log-odds or, if isotonic, on any scores."""
    one_row = min(weight[inside].mean(), weight[~inside].mean())
    n_in, n_out = weight[inside].sum() / one_row, weight[~inside].sum() / one_row
    target = np.where(inside, (n_in + 1) / (n_in + 2), 1 / (n_out + 2))
    if method == "isotonic":
        return IsotonicRegression(out_of_bounds="clip").fit(x, target, weight).predict(new)
    line = LogisticRegression(C=1e12, tol=1e-10, fit_intercept=method == "sigmoid")
    twice = np.r_[target * weight, (1 - target) * weight]
    line.fit(np.r_[x, x][:, None], np.repeat([1, 0], len(x)), twice)
    return line.predict_proba(new[:, None])[:, 1]


def by_hand(task, method, is_proba, scores, truth, weight, new):
    if task == "multiclass" and method == "temperature":
        x, new = (np.log(own) if is_proba else own for own in (scores, new))

        def loss(slope):
            return metrics.log_loss(truth, softmax(slope * x, axis=1), sample_weight=weight)

        return softmax(minimize_scalar(loss, bounds=(0, 9)).x * new, axis=1)
    x, new = (logit(own) if is_proba and method != "isotonic" else own for own in (scores, new))
    if task == "binary":
        return one_curve(method, x, truth == 1, weight, new)
    inside = truth == 1 if task == "multilabel" else truth[:, None] == np.arange(3)
    each = np.array([one_curve(method, x[:, k], inside[:, k], weight, new[:, k]) for k in range(3)])
    return (each if task == "multilabel" else each / each.sum(axis=0)).T


@pytest.mark.parametrize("is_proba", [True, False], ids=["probabilities", "margins"])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_each_fold_is_calibrated_by_the_others(task, method, is_proba):
    rng = np.random.default_rng(0)
    signal, weight = rng.normal(size=(N, 3)), rng.uniform(0.2, 2, N)
    noisy = signal + rng.gumbel(size=(N, 3))
    truth = noisy.argmax(axis=1) if task == "multiclass" else (noisy > 1).astype(int)
    scores = 2 * signal + [0.5, 0, 0]
    if is_proba:
        scores = softmax(scores, axis=1) if task == "multiclass" else expit(scores)
    if task == "binary":
        truth, scores = truth[:, 0], scores[:, 0]
    result = cvagg.from_predictions(truth, y_score=scores, fold=FOLD, sample_weight=weight)
    calibrated, expected = result.calibrate(method), np.empty_like(scores)
    for own in (fold == FOLD for fold in range(3)):
        others = scores[~own], truth[~own], weight[~own]
        expected[own] = by_hand(task, method, is_proba, *others, scores[own])
    found = calibrated.held_out.predictions.filter(like="score").to_numpy().squeeze()
    np.testing.assert_allclose(found, expected, atol=2e-5)
    final = by_hand(task, method, is_proba, scores, truth, weight, scores[:9])
    np.testing.assert_allclose(calibrated.apply(scores[:9]), final, atol=2e-5)
    if task == "multilabel":
        truth, expected, weight = truth.ravel(), expected.ravel(), weight.repeat(3)
    loss = metrics.log_loss(truth, expected, sample_weight=weight)
    assert calibrated.held_out_score == pytest.approx(loss, abs=1e-5)
    assert ("95% interval of the difference" in " ".join(str(calibrated).split())) == is_proba


def test_probabilities_of_0_and_1_count_as_half_of_the_next():
    X, y = classes(N)
    result = cvagg.evaluate(KNeighborsClassifier(5), X, y, cv=3)
    scores, new = result.predictions["y_score"].to_numpy(), np.array([0, 0.4, 1])
    log_odds, new_log_odds = (logit(own.clip(1 / 9, 8 / 9)) for own in (scores, new))
    expected = one_curve("sigmoid", log_odds, y == 1, np.ones(N), new_log_odds)
    np.testing.assert_allclose(result.calibrate().apply(new), expected, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_the_folds_own_priors_teach_nothing(method):
    """Left out in turn, a positive row always gets a lower prior than a negative one."""
    y = np.arange(40) % 2
    result = cvagg.evaluate(DummyClassifier(), np.zeros((40, 1)), y, cv=ms.LeaveOneOut())
    assert result.calibrate(method).held_out_score >= np.log(2) - 1e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scores", [[0.3, 0.3], [0.0, 1.0], [-np.inf, np.inf], [-4e8, 4e8]])
def test_equal_or_perfect_scores_give_finite_losses(method, scores):
    y = np.arange(60) % 2
    result = cvagg.from_predictions(y, y_score=np.array(scores)[y], fold=FOLD[:60])
    loss = np.log(2) if scores[0] == scores[1] else -np.log(21 / 22)
    assert result.calibrate(method).held_out_score == pytest.approx(loss, abs=1e-4)


def test_scores_that_differ_by_rounding_alone_are_tied():
    result = cvagg.from_predictions([0, 1] * 9, y_score=[0.3, 0.1 + 0.2] * 9)
    np.testing.assert_allclose(result.calibrate("isotonic").apply([0.2, 0.4]), 0.5)


def test_new_scores_are_those_of_the_positive_class():
    y, scores = np.array(["bad", "good"])[np.arange(N) % 4 // 3], np.linspace(0.1, 0.9, N)
    scores = np.where(y == "bad", scores, scores / 2)
    result = cvagg.from_predictions(y, y_score=scores, fold=FOLD, pos_label="bad")
    expected = one_curve("sigmoid", logit(scores), y == "bad", np.ones(N), logit(scores))
    np.testing.assert_allclose(result.calibrate().apply(scores), expected, atol=1e-5)
    for wrong in ([1.5], np.ones((2, 3))):
        with pytest.raises(ValueError, match="must be the predict_proba"):
            result.calibrate().apply(wrong)


def test_scores_that_seem_to_tell_nothing_keep_their_order():
    y, scores = np.arange(N) % 2, np.linspace(0.1, 0.9, N // 2).repeat(2)
    calibrated = cvagg.from_predictions(y, y_score=scores).calibrate()
    log_odds = logit(calibrated.apply(scores))
    assert (np.diff(log_odds[::2]) > 0).all()
    assert log_odds.std() == pytest.approx(2 / np.sqrt(N))  # the slope's standard error


def test_a_chain_on_pure_noise_scores_at_chance():
    held_out, losses = [], []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        y, fold = rng.integers(2, size=150), np.arange(150) % 3
        members = {k: cvagg.from_predictions(y, y_score=rng.random(150), fold=fold) for k in "abc"}
        calibrated = cvagg.blend(members).held_out.calibrate("isotonic")
        tuned = calibrated.held_out.tune_threshold("balanced_accuracy")
        held_out.append(tuned.held_out_score)
        losses.append(calibrated.held_out_score)
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.03)
    assert np.mean(losses) > np.log(2)


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_is_saved_shown_and_shipped(method, tmp_path):
    X, y = classes(N)
    y = np.where(X[:, 3] > 1, 1, y)
    models = {"ridge": RidgeClassifier(), "near": KNeighborsClassifier(15)}
    results = cvagg.compare(models, X, y, cv=3).results
    first = results["ridge"].calibrate()
    blended = cvagg.blend({"ridge": first.held_out, "near": results["near"]})
    second = blended.held_out.calibrate(method)
    tuned = second.held_out.tune_threshold()
    tuned.held_out.save(tmp_path / "chain")
    again = cvagg.load(tmp_path / "chain")
    starts = ["For ridge: Calibrate the margins", "Blend of", "Calibrate the prob", "Predict 1"]
    assert all(step.startswith(start) for step, start in zip(again.steps, starts, strict=True))
    assert all(start in text for start in starts for text in (str(again), again._repr_html_()))

    ridge, near = (model.fit(X, y) for model in models.values())
    members = first.apply(ridge.decision_function(X + 1)), near.predict_proba(X + 1)[:, 1]
    expected = second.apply(blended.weights @ np.array(members))
    final = again.to_estimator(models).fit(X, y)
    np.testing.assert_allclose(final.predict_proba(X + 1)[:, 1], expected)
    np.testing.assert_array_equal(final.predict(X + 1), expected >= tuned.threshold)


def test_one_class_that_is_calibrated_against_the_rest_is_shipped_as_true_and_false():
    X, y = classes(N, shares=(0.4, 0.3, 0.3))
    one = cvagg.evaluate(GaussianNB(), X, y, cv=3).tune_threshold(pos_label=2).held_out
    final = one.calibrate().to_estimator(GaussianNB()).fit(X, y)
    expected = one.calibrate().apply(GaussianNB().fit(X, y).predict_proba(X)[:, 2])
    assert final.classes_.tolist() == [False, True]
    np.testing.assert_allclose(final.predict_proba(X)[:, 1], expected)


def test_a_single_fold_has_a_map_but_no_held_out_score():
    calibrated = cvagg.from_predictions([0, 1, 0, 1], y_score=[0.1, 0.6, 0.7, 0.9]).calibrate()
    assert calibrated.held_out is None
    assert "no held-out score" in calibrated._repr_html_()


@pytest.mark.parametrize(
    ("given", "method", "message"),
    [
        ({"y_true": [0, 1], "y_pred": [0, 1]}, "sigmoid", "Calibration needs scores"),
        ({"y_true": [0.5, 1.5], "y_pred": [0.1, 1]}, "sigmoid", "is for classification"),
        ({"y_true": [0, 0], "y_score": [0.1, 0.3]}, "sigmoid", "in and out of a class"),
        ({"y_true": [0, 1], "y_score": [0.1, 0.3]}, "platt", "one of 'sigmoid', 'isotonic'"),
    ],
)
def test_bad_input_is_refused(given, method, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions(**given).calibrate(method)
