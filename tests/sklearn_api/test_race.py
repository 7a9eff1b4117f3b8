import joblib
import numpy as np
import pytest
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.datasets import make_classification
from sklearn.metrics import cohen_kappa_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import cvagg

from ..support import Centre, Fragile, classes, quietly


class Column(ClassifierMixin, BaseEstimator):
    """Takes one column of X for its margin, so that a fit costs nothing."""

    def __init__(self, number=0):
        self.number = number

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def decision_function(self, X):
        return X[:, self.number]

    def predict(self, X):
        return (X[:, self.number] > 0).astype(int)


class Value(RegressorMixin, Column):
    def predict(self, X):
        return X[:, self.number]


def columns(skills, n=600, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % 2
    return np.outer(y - 0.5, skills) + rng.normal(size=(n, len(skills))), y


def search(X, y, race=True, groups=None, **options):
    options = {"cv": 10, "scoring": "accuracy", "refit": False} | options
    found = cvagg.PooledGridSearchCV(Column(), {"number": range(X.shape[1])}, race=race, **options)
    return found.fit(X, y, groups=groups)


SKILLS = [0, 2, 0.5, 1.9, 0.2, 1]


@pytest.mark.parametrize(
    "scoring",
    [
        "f1",
        "roc_auc",
        make_scorer(cohen_kappa_score, weights="linear"),
        lambda m, X, y: m.score(X, y),
    ],
    ids=["counts", "ranks", "replayed", "callable"],
)
def test_a_race_only_leaves_fits_out(scoring):
    X, y = columns(SKILLS)
    raced, full = (search(X, y, race, scoring=scoring, cv=6) for race in (True, False))
    assert (raced.best_index_, raced.best_score_) == (full.best_index_, full.best_score_)
    n_folds, ranks = raced.cv_results_["n_folds"], raced.cv_results_["rank_test_score"]
    assert n_folds[0] < 5
    assert raced.best_score_ - 0.1 < raced.corrected_score_ <= raced.best_score_
    splits = [
        np.array([s.cv_results_[f"split{k}_test_score"] for k in range(6)]) for s in (raced, full)
    ]
    ran = ~np.isnan(splits[0])
    assert ran.sum(axis=0).tolist() == n_folds.tolist()
    assert splits[0][ran] == pytest.approx(splits[1][ran])
    assert ranks[n_folds == 6].max() < ranks[n_folds < 6].min()
    assert np.isnan(raced.cv_results_["mean_test_score"]).tolist() == (n_folds < 6).tolist()


def test_a_race_saves_most_fits_and_gives_up_little():
    fits, regrets = [], []
    for seed in range(12):
        X, y = columns(np.linspace(0.6, 1.5, 12), seed=seed)
        raced, accuracy = search(X, y), ((X > 0) == y[:, None]).mean(axis=0)
        fits.append(raced.cv_results_["n_folds"].mean())
        regrets.append((accuracy.max() - raced.best_score_) / np.sqrt(0.18 / 600))
    assert np.mean(fits) < 4.2
    assert np.mean(regrets) < 0.1


def test_the_corrected_score_of_a_race_on_noise_is_chance():
    cv = ms.RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0)
    found = [search(*columns(np.zeros(15), 200, seed), cv=cv) for seed in range(16)]
    assert np.mean([one.best_score_ for one in found]) > 0.55
    assert np.mean([one.corrected_score_ for one in found]) == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("design", ["groups", "time"])
def test_one_group_or_period_drops_nobody(design):
    """The second column is far better, but for one stretch of rows."""
    X, y = columns([1, 3], 1200)
    stretch = np.arange(1200) // 100
    for bad in range(1, 12):
        flipped = np.where((stretch == bad)[:, None] & [False, True], -X, X)
        cv = ms.LeaveOneGroupOut() if design == "groups" else ms.TimeSeriesSplit(11)
        groups = stretch if design == "groups" else None
        assert search(flipped, y, cv=cv, groups=groups).best_index_ == 1


def test_many_folds_run_in_ten_rounds():
    X, y = columns(SKILLS, 200)
    n_folds = search(X, y, cv=ms.LeaveOneOut()).cv_results_["n_folds"]
    assert n_folds.min() < 100
    assert not (n_folds % 20).any()


def test_survivors_go_on_sharing_work(calls):
    grid = {"gaussiannb__priors": [[0.75, 0.25], [0.7, 0.3], [1e-9, 1 - 1e-9]]}
    raced = cvagg.PooledGridSearchCV(make_pipeline(Centre(), GaussianNB()), grid, race=True)
    assert raced.fit(*classes(400)).cv_results_["n_folds"][2] == 1
    assert calls["centre"] == 5 + 1


def test_a_candidate_that_fails_is_dropped_and_ranks_last():
    grid = {"when": ["fit", "never"]}
    raced = quietly(
        cvagg.PooledGridSearchCV(Fragile(), grid, cv=ms.KFold(4), race=True).fit, *classes()
    )
    assert raced.cv_results_["n_folds"].tolist() == [1, 4]
    assert raced.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="fits failed"):
        raced.set_params(param_grid={"when": ["fit"]}).fit(*classes())


def test_a_race_needs_one_metric_to_judge_by():
    X, y = columns(SKILLS)
    assert search(X, y, scoring=["f1", "roc_auc"], refit="f1").best_index_ in (1, 3)
    for options in {"scoring": ["f1", "roc_auc"]}, {"refit": lambda results: 0}:
        with pytest.raises(ValueError, match="one metric"):
            search(X, y, **options)


def test_a_search_takes_the_folds_of_a_result():
    X, y = columns(SKILLS)
    result = cvagg.evaluate(Column(1), X, y, cv=ms.KFold(4, shuffle=True))
    again = search(X, y, race=False, cv=result).cv_results_["split2_test_score"][1]
    assert again == pytest.approx(result.fold_scores("accuracy")[2])


class Brittle(Column):
    """Fails on an infinite margin."""

    def predict(self, X):
        if np.isinf(X[:, self.number]).any():
            raise ArithmeticError("no margin")
        return super().predict(X)


def brittle_search(X, y, **options):
    grid, options = {"number": range(X.shape[1])}, {"scoring": "accuracy"} | options
    return cvagg.PooledGridSearchCV(Brittle(), grid, cv=ms.KFold(6), **options).fit(X, y)


@pytest.mark.parametrize("row", [0, 450, 599])
@pytest.mark.parametrize("scoring", ["accuracy", lambda m, X, y: m.score(X, y)], ids=["fit", "own"])
def test_a_leader_that_fails_takes_nobody_with_it(row, scoring):
    X, y = columns([0, 5, 2, 0.2])
    X[row, 1] = np.inf
    raced = quietly(brittle_search, X, y, scoring=scoring, race=True)
    without = brittle_search(X[:, [0, 2, 3]], y, scoring=scoring, race=True)
    assert raced.best_index_ == 2
    assert raced.cv_results_["rank_test_score"][1] == 4
    assert raced.cv_results_["n_folds"][0] < 6
    assert raced.corrected_score_ == pytest.approx(without.corrected_score_)


def test_a_leader_whose_predictions_a_scorer_refuses_takes_nobody_with_it():
    y = np.random.default_rng(0).uniform(1, 2, 300)
    X = y[:, None] + [0.01, 0.5, 1]
    X[-1, 0] = -5
    raced = cvagg.PooledGridSearchCV(
        Value(), {"number": range(3)}, scoring="neg_mean_squared_log_error", race=True
    )
    assert quietly(raced.fit, X, y).cv_results_["rank_test_score"].tolist() == [3, 1, 2]


@pytest.mark.parametrize("race", [False, True])
@pytest.mark.parametrize("sizes", [[100], [600]], ids=["only folds", "only the pool"])
def test_a_scorer_may_refuse_some_of_the_rows(race, sizes):
    def picky(y_true, y_pred):
        if len(y_true) not in [*sizes, 100] or (len(y_true) < sizes[0] and y_true.mean() < 0.5):
            raise ValueError("not these rows")
        return np.mean(y_true == y_pred)

    X, y = columns([0, 2, 0.5])
    found = quietly(search, X, y, race, scoring=make_scorer(picky), cv=6)
    assert found.best_score_ == pytest.approx(np.mean((X[:, 1] > 0) == y))


def test_a_cell_that_was_run_ahead_raises_only_if_the_race_asks_for_it():
    X, y = columns([0, 5, 0])
    X[150, 0] = np.inf
    with joblib.parallel_config(backend="threading"):
        raced = brittle_search(X, y, race=True, error_score="raise", n_jobs=2)
        assert raced.cv_results_["n_folds"].tolist() == [1, 6, 1]
        with pytest.raises(ArithmeticError):
            brittle_search(X[:, [0, 0, 0]], y, race=True, error_score="raise", n_jobs=2)


@pytest.mark.parametrize("n_repeats", [3, 10, 15])
def test_a_repeat_does_not_hide_the_luck_of_a_race(n_repeats):
    """Every repeat gives the same predictions, so only a row's first test is news."""
    cv = ms.RepeatedKFold(n_splits=2, n_repeats=n_repeats, random_state=0)
    found = [search(*columns(np.zeros(12), 100, seed), cv=cv) for seed in range(6)]
    assert 0.025 < np.mean([one.best_score_ - one.corrected_score_ for one in found]) < 0.12


@pytest.mark.parametrize(
    ("cv", "start"), [(ms.TimeSeriesSplit(10), 200), (ms.TimeSeriesSplit(10), 400), (20, 0)]
)
def test_a_race_does_not_judge_by_one_stretch_of_rows(cv, start):
    """The second column is perfect, but for three neighbouring periods."""
    X, y = columns([0.5, 0], 2200)
    X[:, 1] = y - 0.5
    X[start : start + 600, 1] *= -1
    assert search(X, y, cv=cv).best_index_ == 1


def test_a_few_folds_are_judged_by_the_headline_of_all():
    """The last fold's few positives make the headline pooled, where the second column wins."""
    fold = np.arange(1000) // 100
    y = (np.arange(1000) % 100 < np.where(fold == 9, 5, 40)).astype(int)
    noise = np.random.default_rng(0).normal(size=1000)
    X = np.column_stack([10 * y + noise + 100 * (fold % 2), 4 * y + noise])
    found = search(X, y, cv=ms.KFold(10), scoring="average_precision")
    assert found.cv_results_["n_folds"].tolist() == [2, 10]


def test_a_candidate_that_finished_is_not_dropped_when_the_race_starts_again():
    """The first column leads, then fails. The second trails the third until the last fold."""
    X, y = columns([0, 0, 0])
    wrong = np.zeros(X.shape, dtype=bool)
    wrong[20:26, 0] = wrong[:8, 1] = wrong[:6, 2] = wrong[500:503, 2] = True
    X = np.where(wrong, -1, 1) * (y[:, None] - 0.5)
    X[-1, 0] = np.inf
    raced = quietly(brittle_search, X, y, race=True)
    assert raced.cv_results_["n_folds"].tolist() == [6, 6, 6]
    assert raced.cv_results_["rank_test_score"].tolist() == [3, 1, 2]


def test_a_scorer_is_not_called_on_the_folds_still_to_come():
    def accuracy(y_true, y_pred):
        assert len(y_true)
        return np.mean(y_true == y_pred)

    X, y = columns(SKILLS)
    found = search(X, y, scoring=make_scorer(accuracy))
    assert found.best_score_ == pytest.approx(((X > 0) == y[:, None]).mean(axis=0).max())


def test_a_lone_candidate_has_no_luck_to_correct():
    found = search(*columns([1]), race=False)
    assert found.corrected_score_ == found.best_score_


def race_of_errors(errors, scoring="neg_mse", cv=6, groups=None, **options):
    """Race candidates that miss by these amounts, a column each."""
    y, grid = np.linspace(0, 1, len(errors)), {"number": range(errors.shape[1])}
    raced = cvagg.PooledGridSearchCV(Value(), grid, scoring=scoring, cv=cv, race=True, **options)
    return raced.fit(y[:, None] + errors, y, groups=groups)


def lucky_steady_and_hopeless(row):
    """The first candidate is the best on all rows but one, which costs it the lead."""
    errors = np.random.default_rng(0).normal([0, 1, 30], 0.1, size=(600, 3))
    errors[row, 0] = 40
    return errors


@pytest.mark.parametrize("row", [350, 599], ids=["midway", "in the last fold"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scoring": make_scorer(lambda y, said: -np.mean((y - said) ** 2))},
        {"scoring": lambda model, X, y: -np.mean((y - model.predict(X)) ** 2)},
        {"cv": ms.PredefinedSplit(np.arange(600) // 100), "groups": np.arange(600) // 20},
        {"n_jobs": 2},
    ],
    ids=["named", "replayed", "callable", "groups", "parallel"],
)
def test_a_leaders_late_huge_loss_brings_back_those_who_could_now_win(row, options):
    errors = lucky_steady_and_hopeless(row)
    with joblib.parallel_config(backend="threading"):
        raced = race_of_errors(errors, **options)
    assert raced.best_score_ == pytest.approx(-np.mean(errors[:, 1] ** 2))
    assert raced.cv_results_["rank_test_score"].tolist() == [2, 1, 3]
    assert raced.cv_results_["n_folds"][2] <= 3


def test_a_candidate_that_came_back_is_dropped_again_by_a_steady_leader():
    """The second candidate keeps up with the first, and takes over at its huge loss."""
    swing = np.tile([0.1, 0.2], 300)
    errors = np.column_stack([swing, 1.01 * swing[::-1], swing + 1])
    errors[450, 0] = 40
    n_folds = race_of_errors(errors).cv_results_["n_folds"]
    assert n_folds[1:].tolist() == [6, 2]


def test_a_leaders_ordinary_ups_and_downs_bring_nobody_back():
    """All miss alike, and by a little more after the first fold. Their gaps are small but sure."""
    shared = np.random.default_rng(0).normal(10, np.where(np.arange(600) < 100, 1, 1.1))
    raced = race_of_errors(shared[:, None] + [0, 0.05, 0.1])
    assert raced.cv_results_["n_folds"].tolist() == [6, 1, 1]


def test_a_race_finds_the_best_forecast_of_skewed_targets():
    """Forecasts that are too low look best until one of the rare, large targets comes."""
    for seed in range(8):
        y = np.random.default_rng(seed).lognormal(0, 1.5, 200)
        errors = np.array([0.2, 0.5, 1]) * y.mean() - y[:, None]
        assert race_of_errors(errors, cv=10).best_index_ == 2


def test_a_tree_that_is_sure_and_lucky_at_first_does_not_win_on_log_loss():
    X, y = make_classification(600, 5, weights=[0.9], flip_y=0.2, random_state=2)
    grid = {"max_depth": [1, 2, 4, 8], "min_samples_leaf": [20]}
    full = cvagg.PooledGridSearchCV(
        DecisionTreeClassifier(random_state=0), grid, scoring="neg_log_loss", cv=10
    )
    best = full.fit(X, y).best_params_
    assert full.set_params(race=True).fit(X, y).best_params_ == best
