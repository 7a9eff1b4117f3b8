"""Pooled ranks are centred on the fold models' levels, or their interval allows for the bias."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import cvagg

from ..support import quietly

rng = np.random.default_rng(0)
SITE = np.arange(360) // 60
RISK = rng.normal(size=360)
Y = (rng.random(360) < expit(RISK + np.linspace(-2, 1, 6)[SITE])).astype(int)
X = np.column_stack([RISK, rng.normal(size=360)])
BY_SITE = {"cv": ms.LeaveOneGroupOut(), "groups": SITE}
TRUE_AUC = roc_auc_score(Y, RISK)


class Tilted(ClassifierMixin, BaseEstimator):
    """Ranks by one column, on a level that follows the share of positives in training."""

    def __init__(self, column=0, tilt=5.0):
        self.column, self.tilt = column, tilt

    def fit(self, X, y):
        self.classes_, self.level_ = np.unique(y), self.tilt * np.mean(np.asarray(y) == max(y))
        return self

    def predict_proba(self, X):
        chance = expit(np.asarray(X)[:, self.column] / 2 + self.level_ - 2)
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


@pytest.fixture(scope="module")
def result():
    return cvagg.evaluate(Tilted(), X, Y, keep_models=True, **BY_SITE)


def stored(result):
    table = result.predictions
    return cvagg.from_predictions(Y, y_score=table.y_score, fold=table.fold, groups=SITE)


def test_the_headline_ranks_the_scores_without_the_models_levels(result):
    assert result.headline("roc_auc") == pytest.approx(TRUE_AUC)
    assert result.headline("average_precision") == pytest.approx(average_precision_score(Y, RISK))
    assert result.pooled("roc_auc") == pytest.approx(roc_auc_score(Y, result.predictions.y_score))
    assert result.pooled("roc_auc") < TRUE_AUC - 0.08
    assert "centred and pooled" in " ".join(str(result).split())
    level = cvagg.evaluate(Tilted(tilt=0), X, Y, **BY_SITE)
    assert result.interval("roc_auc") == pytest.approx(level.interval("roc_auc"), abs=0.03)


@pytest.mark.parametrize(
    "design",
    [
        BY_SITE,
        {"cv": ms.GroupKFold(3), "groups": SITE},
        {"cv": ms.GroupShuffleSplit(8, test_size=2, random_state=0), "groups": SITE},
        {"cv": ms.LeavePGroupsOut(2), "groups": SITE},
        {"cv": ms.LeaveOneOut()},
    ],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_model_of_the_class_shares_alone_is_at_chance(design, n_classes):
    rows = slice(None, None, 1 if "groups" in design else 12)
    y = np.where(np.arange(360) % 7 < n_classes - 2, 2, Y)[rows]
    if "groups" not in design:
        y = np.arange(30) % n_classes  # even shares put the centred log-odds at 0
    found = cvagg.evaluate(DummyClassifier(), X[rows], y, **design).summary("roc_auc_ovr").iloc[0]
    assert found.pooled < 0.45
    assert found.headline == pytest.approx(0.5)


def test_margins_are_centred_by_least_squares_on_the_training_rows():
    x, y, site = X[::2], Y[::2], SITE[::2]  # so few rows that all are probed
    splits = list(ms.LeaveOneGroupOut().split(x, y, site))
    margins = np.array(
        [LogisticRegression().fit(x[t], y[t]).decision_function(x) for t, _ in splits]
    )
    fold, row = np.nonzero(site != np.arange(6)[:, None])
    effects = np.linalg.lstsq(np.c_[np.eye(6)[fold], np.eye(180)[row]], margins[fold, row])[0]
    expected = roc_auc_score(y, margins[site, np.arange(180)] - effects[site])
    found = cvagg.evaluate(LogisticRegression(), x, y, cv=splits, groups=site)
    assert found.headline("roc_auc") == pytest.approx(expected)


def test_a_model_that_memorises_has_no_offset():
    found = cvagg.evaluate(DecisionTreeClassifier(random_state=0), X, Y, **BY_SITE)
    assert found.headline("roc_auc") == pytest.approx(found.pooled("roc_auc"))


def test_time_folds_keep_their_own_levels():
    day = np.arange(360) // 12
    found = cvagg.evaluate(Tilted(), X, Y, cv=cvagg.WalkForward(day, period=1, n_splits=20))
    assert found.headline("roc_auc") == pytest.approx(found.pooled("roc_auc"))


def test_every_entry_point_centres(tmp_path):
    options = {"cv": BY_SITE["cv"], "scoring": "roc_auc"}
    dropped_in = cvagg.cross_validate(Tilted(), X, Y, groups=SITE, **options).result
    assert dropped_in.headline("roc_auc") == pytest.approx(TRUE_AUC)
    grid = {"tilt": [0, 20], "column": [0, 1]}
    for race in False, True:
        search = cvagg.PooledGridSearchCV(Tilted(), grid, race=race, **options)
        search.fit(X, Y, groups=SITE)
        assert search.best_score_ == pytest.approx(TRUE_AUC)
        assert search.cv_results_["rank_test_score"][:2].tolist() == [1, 1]
    dropped_in.save(tmp_path / "result.cvagg")
    assert cvagg.load(tmp_path / "result.cvagg").headline("roc_auc") == pytest.approx(TRUE_AUC)


def test_subgroups_curves_and_importance_follow(result):
    half = np.arange(360) % 2 == 0
    expected = [roc_auc_score(Y[rows], RISK[rows]) for rows in (~half, half)]
    assert result.by(half, "roc_auc").roc_auc.tolist() == pytest.approx(expected)
    assert result.subset(half).headline("roc_auc") == pytest.approx(expected[1])
    assert result.by("repeat", "roc_auc").roc_auc.item() == pytest.approx(TRUE_AUC)
    x, y = max((line.get_data() for line in result.plot.roc().lines), key=lambda xy: len(xy[0]))
    assert np.trapezoid(y, x) == pytest.approx(TRUE_AUC, abs=1e-3)
    legend = [text.get_text() for text in result.plot.fold_scores("roc_auc").get_legend().texts]
    assert f"headline {TRUE_AUC:.3f}" in legend
    assert result.importance(X, "roc_auc").importance[1] == pytest.approx(0)


def test_steps_keep_the_centring_and_cut_the_models_own_scores(result):
    assert result.at_threshold(0.4).predictions.y_pred.equals(
        (result.predictions.y_score >= 0.4) * 1
    )
    assert result.tune_threshold().held_out.headline("roc_auc") == pytest.approx(TRUE_AUC)
    calibrated = result.calibrate().held_out
    assert calibrated.headline("roc_auc") > calibrated.pooled("roc_auc") + 0.05
    other = cvagg.evaluate(Tilted(tilt=6), X, Y, **BY_SITE)
    blend = cvagg.blend({"a": result, "b": other}).held_out
    assert blend.headline("roc_auc") == pytest.approx(TRUE_AUC, abs=0.005)
    three = cvagg.evaluate(GaussianNB(), X, np.where(X[:, 1] > 1, 2, Y), **BY_SITE)
    one = three.tune_threshold(pos_label=1).held_out
    assert one.headline("roc_auc") > one.pooled("roc_auc") + 0.03


def test_steps_stay_centred_where_a_fold_has_no_rows(result):
    kept = SITE != 2
    some, auc = result.subset(kept), roc_auc_score(Y[kept], RISK[kept])
    for learnt in some.calibrate(), cvagg.blend({"a": some, "b": some}):
        assert learnt.held_out.pooled("roc_auc") < auc - 0.04
        assert learnt.held_out.headline("roc_auc") == pytest.approx(auc, abs=0.02)


def test_a_blend_with_a_fixed_model_is_centred(result, tmp_path):
    fixed = cvagg.from_predictions(Y, y_score=expit(RISK * 3))
    blend = cvagg.blend(cvagg.compare({"fixed": fixed, "fitted": result})).held_out
    blend.save(tmp_path / "blend")
    assert blend.pooled("roc_auc") < TRUE_AUC - 0.04
    assert cvagg.load(tmp_path / "blend").headline("roc_auc") == pytest.approx(TRUE_AUC, abs=0.02)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_learns_from_scores_on_one_level(result, method):
    """However far the folds' models tilt, they differ from one fixed model by a shift alone."""
    levels = np.array([5 * Y[site != SITE].mean() - 2 for site in range(6)])
    mean = expit(RISK / 2 + levels.mean())
    expected = cvagg.from_predictions(Y, y_score=mean, fold=SITE).calibrate(method)
    found = result.calibrate(method)
    np.testing.assert_allclose(found.apply(mean), expected.apply(mean), atol=1e-5)
    assert found.held_out_score == pytest.approx(expected.held_out_score, abs=2e-3)


def test_centring_survives_other_orders_of_rows_and_folds():
    frame, y = pd.DataFrame(X), pd.Series(Y)
    order = np.random.default_rng(1).permutation(360)
    splits = [
        (np.flatnonzero(SITE[order] != s), np.flatnonzero(SITE[order] == s)) for s in range(6)
    ]
    a = cvagg.evaluate(Tilted(), frame, y, **BY_SITE)
    b = cvagg.evaluate(
        Tilted(tilt=9), frame.iloc[order], y[order], cv=splits[::-1], groups=SITE[order]
    )
    found = cvagg.compare({"a": a, "b": b}, scoring="roc_auc").pairwise().iloc[0]
    assert (found.ci_low + found.ci_high) / 2 == pytest.approx(0, abs=1e-9)
    assert found.p_value == pytest.approx(1)


def test_stored_scores_get_an_interval_that_allows_for_the_bias():
    model = Tilted(tilt=4.2)  # about the log-odds of the training share
    centred = cvagg.evaluate(model, X, Y, **BY_SITE)
    uncentred = stored(centred)
    assert uncentred.headline("roc_auc") == pytest.approx(centred.pooled("roc_auc"))
    assert "may be too low" in " ".join(str(uncentred).split())
    low, high = uncentred.interval("roc_auc")
    assert high - uncentred.headline("roc_auc") > uncentred.headline("roc_auc") - low + 0.03
    for level in stored(cvagg.evaluate(Tilted(tilt=0), X, Y, **BY_SITE)), centred:
        found = cvagg.compare({"a": level, "b": uncentred}, scoring="roc_auc").pairwise().iloc[0]
        assert found.difference > 0.05
        assert found.ci_low < 0
        assert found.p_value > 0.05


def test_a_pooled_score_below_chance_may_be_chance():
    found = quietly(cvagg.evaluate, Tilted(), -X, Y, **BY_SITE)
    assert found.headline("roc_auc") < 0.35
    assert 0.5 < found.interval("roc_auc")[1] < 0.75


def test_margins_with_gaps_leave_the_interval_to_the_centred_probabilities():
    class NoMargins(LogisticRegression):
        decision_function = property()  # so that `hasattr` denies it

        def predict_proba(self, X):
            margins = X @ self.coef_.T + self.intercept_
            return softmax(margins if len(self.classes_) > 2 else margins * [0, 1], axis=1)

        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmax(axis=1)]

    y = np.where((SITE == 0) & (X[:, 1] > 1), 2, Y)  # the first fold's model never sees class 2
    both, alone = (
        quietly(cvagg.evaluate, model, X, y, **BY_SITE).interval("roc_auc_macro")
        for model in (LogisticRegression(), NoMargins())
    )
    assert both[:2] == pytest.approx(alone[:2])


def test_a_scorer_that_refuses_one_fold_costs_a_search_no_centring():
    y, scoring = np.where(SITE == 0, 0, Y), ["roc_auc", "neg_log_loss"]
    search = cvagg.PooledGridSearchCV(
        Tilted(), {"tilt": [5.0]}, scoring=scoring, refit="roc_auc", cv=BY_SITE["cv"]
    )
    quietly(search.fit, X, y, groups=SITE)
    assert search.best_score_ == pytest.approx(roc_auc_score(y, RISK))


def test_subsets_in_different_orders_are_centred_alike():
    frame = pd.DataFrame(X).assign(y=Y, site=SITE)[::2]  # so few rows that all are probed
    a, b = (
        cvagg.evaluate(LogisticRegression(), own[[0, 1]], own.y, groups=own.site, cv=BY_SITE["cv"])
        for own in (frame, frame.sample(frac=1, random_state=0))
    )
    both = cvagg.compare({"a": a.subset(frame[1] > 0), "b": b.subset(frame[1] > 0)})
    found = both.by(0 * frame.y, "roc_auc").roc_auc
    assert found.tolist() == pytest.approx([both.results["a"].headline("roc_auc")] * 2)
