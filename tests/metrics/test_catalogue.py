import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..support import classes, numbers


def slope(true, score, weight):
    model = LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky")
    return model.fit(special.logit(score)[:, None], true, weight).coef_[0, 0]


def intercept(true, score, weight):
    return optimize.brentq(
        lambda shift: weight @ (true - special.expit(special.logit(score) + shift)), -50, 50
    )


def ks(true, score, weight):
    return stats.ks_2samp(
        *(score[true == k].repeat(weight[true == k]) for k in (0, 1)), method="asymp"
    )[0]


OF_SCORES = {
    "calibration_slope": slope,
    "calibration_intercept": intercept,
    "observed_expected": lambda true, score, weight: weight @ true / (weight @ score),
    "ks": ks,
    "gini": lambda true, score, w: 2 * metrics.roc_auc_score(true, score, sample_weight=w) - 1,
}


@pytest.mark.parametrize("name", OF_SCORES)
@given(seed=st.integers(0, 999), scale=st.sampled_from([-1, 0.1, 1, 4]), shift=st.integers(-6, 6))
def test_metrics_of_scores_equal_an_independent_answer(name, seed, scale, shift):
    rng, true = np.random.default_rng(seed), (np.arange(120) % 5 == 0).astype(int)
    score = special.expit(np.round(rng.normal(0.8 * true), 1) * scale + shift)
    weight, fold = rng.integers(1, 4, 120), np.arange(120) % 2
    result = cvagg.from_predictions(true, y_score=score, fold=fold, sample_weight=weight)
    expected = [
        OF_SCORES[name](*(a[rows] for a in (true, score, weight))) for rows in (fold < 2, fold == 1)
    ]
    assert [result.pooled(name), result.fold_scores(name)[1]] == pytest.approx(
        expected, rel=1e-5, abs=1e-7
    )


def test_calibration_of_many_rows_of_a_rare_class_and_of_certainties():
    rng = np.random.default_rng(0)
    risk = special.expit(rng.normal(-7, 1.5, 50_000))
    true, score, ones = rng.uniform(size=50_000) < risk, risk**0.2, np.ones(50_000)
    result = cvagg.from_predictions(true, y_score=score)
    assert result.pooled("calibration_slope") == pytest.approx(slope(true, score, ones))
    assert result.pooled("calibration_intercept") == pytest.approx(intercept(true, score, ones))
    sure = cvagg.from_predictions([0, 0, 1, 1, 1, 0], y_score=[0, 0, 0, 1, 1, 1.0])
    assert sure.pooled("calibration_slope") == pytest.approx(np.log(2) / np.log(1e12), rel=1e-4)
    for score in ([0.1, 0.2, 0.7, 0.8], [0.5] * 4):
        assert np.isnan(
            cvagg.from_predictions([0, 0, 1, 1], y_score=score).pooled("calibration_slope")
        )


@pytest.mark.parametrize("name", ["calibration_slope", "calibration_intercept"])
def test_the_interval_adds_up_the_effects_of_a_little_more_weight(name):
    X, y = classes(60)
    score, nudges = special.expit(X[:, 0]), 1 + 1e-4 * np.eye(60)
    result = cvagg.from_predictions(y, y_score=score)
    moved = [cvagg.from_predictions(y, y_score=score, sample_weight=w).pooled(name) for w in nudges]
    effects = (np.array(moved) - result.pooled(name)) / 1e-4
    reach = stats.t.ppf(0.975, 59) * np.sqrt(60 / 59 * effects @ effects)
    found = np.array(result.interval(name)) - result.pooled(name)
    np.testing.assert_allclose(found, [-reach, reach], rtol=1e-2)


@given(seed=st.integers(0, 999), kind=st.sampled_from(["linear", "quadratic"]), n=st.integers(2, 6))
def test_weighted_kappa_equals_scikit_learns(seed, kind, n):
    rng = np.random.default_rng(seed)
    true, weight = np.arange(60) % n, rng.uniform(size=60)
    said = np.clip(true + rng.integers(-2, 3, 60), 0, n - 1)
    result = cvagg.from_predictions(3 * true, 3 * said, sample_weight=weight)
    expected = metrics.cohen_kappa_score(true, said, weights=kind, sample_weight=weight)
    assert result.pooled(f"kappa_{kind}") == pytest.approx(expected)
    counted = cvagg.from_counts([metrics.confusion_matrix(true, said)], labels=range(n))
    assert counted.pooled(f"kappa_{kind}") == pytest.approx(
        metrics.cohen_kappa_score(true, said, weights=kind)
    )


@pytest.mark.parametrize(
    ("labels", "ordered"),
    [
        (["A", "B", "C"], True),
        (["stage 1", "stage 2", "stage 3"], True),
        (["low", "mid", "high"], False),
        (["g1", "g2", "g10"], False),
        (["L", "M", "H"], False),
    ],
)
def test_words_are_ordered_classes_only_if_they_sort_into_their_order(labels, ordered):
    result = cvagg.from_predictions(labels, labels)
    if ordered:
        assert result.pooled("kappa_linear") == 1
    else:
        with pytest.raises(ValueError, match="classes in order"):
            result.pooled("kappa_linear")


@pytest.mark.parametrize("kind", ["linear", "quadratic"])
def test_weighted_kappa_follows_an_ordered_categorical(kind, tmp_path):
    X, y = classes(shares=(0.4, 0.3, 0.3))
    words = pd.Series(pd.Categorical.from_codes(y, ["low", "mid", "high"], ordered=True))
    name = f"kappa_{kind}"
    result, coded = (cvagg.evaluate(GaussianNB(), X, own, scoring=name) for own in (words, y))
    result.save(tmp_path / "graded")
    pd.testing.assert_frame_equal(cvagg.load(tmp_path / "graded").summary(), coded.summary())
    assert cvagg.from_predictions(words, result.predictions["y_pred"]).pooled(name) == (
        pytest.approx(coded.pooled(name))
    )


def test_forecast_errors():
    rng = np.random.default_rng(0)
    true, said, weight = rng.normal(3, 2, 50), rng.normal(4, 2, 50), rng.uniform(size=50)
    result = cvagg.from_predictions(true, said, sample_weight=weight)
    mape = metrics.mean_absolute_percentage_error(true, said, sample_weight=weight)
    assert result.pooled("mape") == pytest.approx(mape)
    assert result.pooled("wape") == pytest.approx(weight @ abs(said - true) / (weight @ abs(true)))
    assert result.pooled("bias") == pytest.approx(np.average(said - true, weights=weight))


def test_the_names_of_medicine():
    result = cvagg.from_counts([[[50, 10], [5, 35]]], labels=[0, 1])
    assert [result.pooled(name) for name in ("ppv", "tpr", "tnr")] == [35 / 45, 35 / 40, 50 / 60]


def test_a_metric_with_an_ideal_ranks_by_nearness_to_it():
    X, y = numbers()
    shifts = {"low": -2, "near": 0.1, "high": 1}
    models = {
        n: DummyRegressor(strategy="constant", constant=y.mean() + s) for n, s in shifts.items()
    }
    comparison = cvagg.compare(models, X, y, scoring="bias")
    assert comparison.summary().index.tolist() == ["near", "high", "low"]
    with pytest.raises(ValueError, match="best at 0"):
        comparison.summary("neg_bias")


def test_binary_log_loss_on_float32_is_scikit_learns():
    X, y = classes(400, signal=3)
    X, y = np.tile(X[:, :3], 3).astype(np.float32), np.where(np.arange(400) % 30 == 0, 1 - y, y)
    expected = ms.cross_val_score(GaussianNB(), X, y, scoring="neg_log_loss")
    for pos_label in (0, 1):
        result = cvagg.evaluate(GaussianNB(), X, y, pos_label=pos_label)
        assert result.fold_scores("neg_log_loss") == pytest.approx(expected, rel=1e-5)


def test_log_loss_reads_the_one_column_that_was_given():
    true, given = np.array([0, 0, 1]), np.float32([2e-7, 0.9, 0.1])
    result = cvagg.from_predictions(true, y_score=given, pos_label=0)
    assert result.pooled("log_loss") == pytest.approx(metrics.log_loss(true == 0, given))


def test_a_metric_that_lacks_its_scores_is_refused_when_it_is_asked_for():
    with pytest.raises(ValueError, match="brier needs probabilities"):
        cvagg.from_predictions([0, 1], y_score=[-2, 2]).with_scoring(["roc_auc", "brier"])


def test_r2_of_a_segment_far_from_the_others():
    rng, segment = np.random.default_rng(0), np.arange(300) % 3
    true = np.array([5, 5, 1e8])[segment] + rng.normal(size=300)
    said = true + rng.normal(0, 0.3, 300)
    expected = [metrics.r2_score(true[segment == k], said[segment == k]) for k in range(3)]
    result = cvagg.from_predictions(true, said, fold=segment)
    assert result.fold_scores("r2") == pytest.approx(expected)
    assert result.by(segment, "r2")["r2"].tolist() == pytest.approx(expected)


def test_many_integer_classes_are_told_how_to_be_classes():
    y = np.arange(500) % 300
    with pytest.raises(ValueError, match="task='classification'"):
        cvagg.from_predictions(y, y).pooled("accuracy")


def test_a_scorer_of_ones_own_keeps_its_undefined_folds_without_its_code():
    own = metrics.make_scorer(lambda true, said: metrics.precision_score(true, said))
    result = cvagg.from_predictions([1, 0, 1, 0], [1, 0, 0, 0], fold=[0, 0, 1, 1])
    again = pickle.loads(pickle.dumps(result.with_scoring({"own": own})))
    assert again.summary().loc["own", ["mean", "n_undefined"]].tolist() == [0.5, 1]
