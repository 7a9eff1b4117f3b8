import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.cluster import KMeans
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import RadiusNeighborsRegressor
from sklearn.utils.estimator_checks import check_estimator

import cvagg

from ..support import Fragile, Spy, classes, numbers, quietly

X, y = classes(shares=(0.85, 0.15))
NB, GRID = GaussianNB(), {"var_smoothing": [1e-9, 0.1, 0.5, 3]}
WEIGHT = np.random.default_rng(0).uniform(size=120)


def two_scores(model, X, y):
    return {"a": model.score(X, y), "b": -model.epsilon_}


@pytest.mark.parametrize(
    ("model", "grid", "data", "options"),
    [
        (NB, GRID, (X, y), {}),
        (NB, GRID, (X, y), {"scoring": "roc_auc", "return_train_score": True}),
        (NB, GRID, (X, y), {"scoring": ["f1", "roc_auc"], "refit": "roc_auc"}),
        (NB, GRID, (X, y), {"scoring": ["f1", "roc_auc"], "refit": False}),
        (NB, GRID, (X, y), {"scoring": two_scores, "refit": "b"}),
        (NB, GRID, (X, y), {"refit": lambda results: 2}),
        (NB, GRID, (X, y), {"refit": False}),
        (NB, GRID, (pd.DataFrame(X, columns=list("abcd")), y), {"scoring": "neg_log_loss"}),
        (Ridge(), [{"alpha": [1, 99]}, {"fit_intercept": [False]}], numbers(), {}),
        (KMeans(random_state=0), {"n_clusters": [2, 3]}, (X,), {}),
    ],
)
def test_same_attributes_and_scores_as_sklearn(model, grid, data, options):
    ours = cvagg.PooledGridSearchCV(model, grid, **options).fit(*data)
    theirs = ms.GridSearchCV(model, grid, **options).fit(*data)
    fitted = [{a for a in dir(s) if a[0] != "_" and hasattr(s, a)} for s in (ours, theirs)]
    added = {
        "best_result_",
        "corrected_score_",
        "pos_label",
        "quantiles",
        "memory",
        "progress",
        "race",
    }
    assert fitted[0] - added == fitted[1]
    assert [k for k in ours.cv_results_ if not k.startswith("pooled_")] == list(theirs.cv_results_)
    for key, values in theirs.cv_results_.items():
        if "time" not in key and "param" not in key and "rank" not in key:
            assert ours.cv_results_[key] == pytest.approx(values), key
    assert ours.multimetric_ == theirs.multimetric_
    assert getattr(ours, "best_params_", None) == getattr(theirs, "best_params_", None)
    if ours.refit:
        assert ours.score(*data) == theirs.score(*data)


def test_ranks_on_pooled_f1():
    cv, other_winners = ms.StratifiedKFold(8), 0
    for seed in range(8):
        X, y = classes(shares=(0.92, 0.08), seed=seed)
        grid = {"priors": [[0.9, 0.1], [0.7, 0.3], [0.5, 0.5]]}
        search = cvagg.PooledGridSearchCV(NB, grid, scoring="f1", cv=cv).fit(X, y)
        pooled = [
            metrics.f1_score(y, ms.cross_val_predict(GaussianNB(**p), X, y, cv=cv))
            for p in ms.ParameterGrid(grid)
        ]
        assert search.cv_results_["pooled_test_score"] == pytest.approx(pooled)
        assert search.best_index_ == np.argmax(pooled)
        assert search.best_score_ == search.best_result_.pooled("f1") == max(pooled)
        other_winners += search.best_index_ != search.cv_results_["mean_test_score"].argmax()
    assert other_winners


def test_randomized_search_draws_sklearn_s_candidates():
    options = {"n_iter": 3, "random_state": 0}
    ours = cvagg.PooledRandomizedSearchCV(NB, GRID, **options).fit(X, y).cv_results_
    assert (
        ours["params"] == ms.RandomizedSearchCV(NB, GRID, **options).fit(X, y).cv_results_["params"]
    )


def test_callable_refit_keeps_the_chosen_candidate_s_predictions():
    search = cvagg.PooledGridSearchCV(NB, GRID, refit=lambda results: 1).fit(X, y)
    expected = ms.cross_val_predict(GaussianNB(var_smoothing=0.1), X, y)
    assert search.best_result_.predictions["y_pred"].tolist() == expected.tolist()


def test_native_metric_names():
    search = cvagg.PooledGridSearchCV(NB, GRID, scoring=["f2", "neg_fpr"], refit="f2").fit(X, y)
    predicted = ms.cross_val_predict(search.best_estimator_, X, y)
    assert search.best_score_ == pytest.approx(metrics.fbeta_score(y, predicted, beta=2))
    assert search.score(X, y) == pytest.approx(metrics.fbeta_score(y, search.predict(X), beta=2))


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_fit_and_scorer(routing):
    with sklearn.config_context(enable_metadata_routing=routing):
        model, scorer = GaussianNB(), metrics.make_scorer(metrics.f1_score)
        if routing:
            model.set_fit_request(sample_weight=True)
            scorer.set_score_request(sample_weight=True)
        ours, theirs = (
            kind(model, GRID, scoring=scorer).fit(X, y, sample_weight=WEIGHT)
            for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
        )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(
        theirs.cv_results_["mean_test_score"]
    )
    predicted = ours.best_result_.predictions["y_pred"]
    weighted = routing or hasattr(scorer, "_accept_sample_weight")  # from scikit-learn 1.7
    expected = metrics.f1_score(y, predicted, sample_weight=WEIGHT if weighted else None)
    assert ours.best_score_ == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(("name", "beta", "pos_label"), [("f2", 2, None), ("f1", 1, 0)])
def test_weights_reach_a_native_metric(routing, pos_label, name, beta):
    with sklearn.config_context(enable_metadata_routing=routing):
        model = GaussianNB().set_fit_request(sample_weight=True) if routing else NB
        search = cvagg.PooledGridSearchCV(model, GRID, scoring=name, pos_label=pos_label)
        search.fit(X, y, sample_weight=WEIGHT)
    weighted = routing or hasattr(metrics.get_scorer("f1"), "_accept_sample_weight")
    options = {"beta": beta, "pos_label": 1 if pos_label is None else 0}
    predicted = search.best_result_.predictions["y_pred"]
    expected = metrics.fbeta_score(
        y, predicted, sample_weight=WEIGHT if weighted else None, **options
    )
    assert search.best_score_ == pytest.approx(expected)


def test_groups_stay_whole_also_when_nested():
    groups, search = np.arange(120) // 6, cvagg.PooledGridSearchCV(NB, GRID, cv=3)
    frame = search.fit(X, y, groups=groups).best_result_.predictions
    assert (frame.groupby("group")["fold"].nunique() == 1).all()

    def inner_groups(model, X, y):
        return len(model.best_result_.by("group"))

    nested = cvagg.evaluate(search, X, y, groups=groups, cv=ms.GroupKFold(4), scoring=inner_groups)
    assert nested.fold_scores("inner_groups").tolist() == [15] * 4


def test_a_candidate_with_a_failed_fold_cannot_win():
    search = cvagg.PooledGridSearchCV(Fragile(), {"when": ["fit", "never"]}, error_score=99)
    with pytest.warns(FitFailedWarning):
        search.fit(X, y)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert np.isnan(search.cv_results_["pooled_test_score"][0])
    with pytest.raises(ValueError, match=r"[Nn]o candidate.*error_score"):
        quietly(search.set_params(param_grid={"when": ["fit"]}).fit, X, y)


def test_folds_that_a_race_left_out_are_no_scores_to_warn_of():
    search = cvagg.PooledGridSearchCV(Fragile(), {"when": ["fit", "never"]}, error_score=0)
    with pytest.warns(FitFailedWarning) as caught:
        search.set_params(race=True).fit(X, y)
    assert search.cv_results_["n_folds"][0] < 5
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (np.array(["no", "yes"])[y], {"scoring": "f1"}, "pos_label='yes'"),
        (np.arange(120) % 3, {"scoring": "f1"}, "f1_macro"),
        (y, {"scoring": "log_loss"}, "ask for 'neg_log_loss'"),
        (y, {"scoring": ["f1", "recall"]}, "refit must be set"),
        (y, {"scoring": "calibration_slope"}, "best at 1"),
        (y, {"scoring": "f1_marco"}, "Did you mean"),
        (y, {"n_jobs": "all"}, "'n_jobs' parameter"),
        (y, {"race": "yes"}, "race must be True or False"),
    ],
)
def test_refused_before_any_fit(calls, labels, options, message):
    with pytest.raises(ValueError, match=message):
        cvagg.PooledGridSearchCV(Spy(), GRID, **options).fit(X, labels)
    assert not calls


class Guess(ClassifierMixin, BaseEstimator):
    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def decision_function(self, X):
        return np.random.default_rng([self.seed, int(X[0, 0])]).normal(size=len(X))

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_corrected_score_is_at_chance_on_noise(scoring):
    X, y, scores = np.arange(100)[:, None], np.arange(100) % 2, []
    for run in range(12):
        grid = {"seed": range(20 * run, 20 * run + 20)}
        search = cvagg.PooledGridSearchCV(Guess(), grid, scoring=scoring).fit(X, y)
        scores.append((search.best_score_, search.corrected_score_))
    best, corrected = np.mean(scores, axis=0)
    assert best > 0.57
    assert corrected == pytest.approx(0.5, abs=0.04)


def test_memory_does_not_grow_with_the_candidates():
    X, y = np.arange(20_000)[:, None], np.arange(20_000) % 2
    search = cvagg.PooledGridSearchCV(Guess(), {"seed": range(100)}, scoring="roc_auc", cv=2)
    tracemalloc.start()
    search.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # all candidates' scores would take 16 MB


@pytest.mark.parametrize(
    ("ours", "model", "space", "options"),
    [
        (cvagg.PooledGridSearchCV, LogisticRegression(), {"C": [0.1, 1.0]}, {}),
        (
            cvagg.PooledRandomizedSearchCV,
            Ridge(),
            {"alpha": [0.1, 1.0]},
            {"n_iter": 2, "random_state": 0},
        ),
    ],
)
def test_passes_every_estimator_check_that_sklearn_s_search_passes(ours, model, space, options):
    def failures(kind):
        search = kind(model, space, cv=2, error_score="raise", **options)
        checks = quietly(check_estimator, search, on_fail=None)
        return {c["check_name"]: c["exception"] for c in checks if c["status"] == "failed"}

    found = failures(ours)
    allowed = failures(getattr(ms, ours.__name__.removeprefix("Pooled"))) if found else {}
    assert {name: error for name, error in found.items() if name not in allowed} == {}


def test_a_search_without_candidates_or_with_callbacks_or_a_bad_cache_is_refused():
    with pytest.raises(ValueError, match="no candidates"):
        cvagg.PooledGridSearchCV(NB, []).fit(X, y)
    with pytest.raises(TypeError, match="memory must be a folder"):
        cvagg.PooledGridSearchCV(NB, GRID, memory=3).fit(X, y)
    search = cvagg.PooledGridSearchCV(NB, GRID)
    search._skl_callbacks = [object()]  # as `set_callbacks` does, from scikit-learn 1.9
    with pytest.raises(ValueError, match="does not run callbacks"):
        search.fit(X, y)


def test_routed_weights_reach_a_scorer_that_follows_pos_label():
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight=False)
        scorer = metrics.make_scorer(metrics.f1_score).set_score_request(sample_weight=True)
        ours = cvagg.PooledGridSearchCV(model, GRID, scoring=scorer, pos_label=1)
        theirs = ms.GridSearchCV(model, GRID, scoring=scorer)
        found, expected = (s.fit(X, y, sample_weight=WEIGHT).cv_results_ for s in (ours, theirs))
    assert found["mean_test_score"] == pytest.approx(expected["mean_test_score"])


def test_a_missing_group_is_refused():
    groups = np.where(np.arange(120) == 0, np.nan, np.arange(120) // 6)
    with pytest.raises(ValueError, match=r"groups.*missing.*row 0"):
        cvagg.PooledGridSearchCV(NB, GRID).fit(X, y, groups=groups)


def test_a_candidate_whose_scorer_failed_cannot_win():
    def picky(model, X, y):
        return -model.alpha / (model.alpha < 99) - 1

    search = cvagg.PooledGridSearchCV(Ridge(), {"alpha": [99, 1]}, scoring=picky, error_score=0)
    assert quietly(search.fit, *numbers()).best_params_ == {"alpha": 1}


def test_predictions_that_cannot_be_pooled_rank_by_their_fold_mean():
    scorer = metrics.make_scorer(lambda true, said: -np.nanmean(np.abs(true - said)))
    ours, theirs = (
        quietly(
            kind(RadiusNeighborsRegressor(), {"radius": [9, 0.8]}, scoring=scorer).fit, *numbers()
        )
        for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
    )
    assert (ours.best_index_, ours.best_score_) == (1, pytest.approx(theirs.best_score_))


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the class from X, or always says the first."""

    def __init__(self, perfect=False):
        self.perfect = perfect

    def fit(self, X, y):
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X):
        chance = 0.01 + 0.98 * X[:, 0] if self.perfect else np.full(len(X), 0.3)
        return np.c_[1 - chance, chance]

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def of_scores(function, **options):
    return metrics.make_scorer(function, response_method="predict_proba", **options)


@pytest.mark.parametrize(
    "cv", [ms.LeaveOneOut(), ms.KFold(4), ms.TimeSeriesSplit(5)], ids=lambda cv: type(cv).__name__
)
@pytest.mark.parametrize(
    ("scoring", "best"),
    [
        (None, 1),
        ("f1", 1),
        ("mcc", 1),
        ("roc_auc", 1),
        ("roc_auc_macro", 1),
        ("average_precision", 1),
        ("neg_log_loss", np.log(0.99)),
        (of_scores(metrics.roc_auc_score, max_fpr=0.5), 1),
        (of_scores(metrics.average_precision_score, average="micro"), 1),
        (of_scores(partial(metrics.average_precision_score)), 1),
    ],
)
def test_a_perfect_model_wins_on_folds_that_hold_one_class(cv, scoring, best):
    y = np.repeat([0, 1, 0, 1], 3)
    search = cvagg.PooledGridSearchCV(Oracle(), {"perfect": [False, True]}, scoring=scoring, cv=cv)
    quietly(search.fit, y[:, None], y)
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    assert search.best_score_ == search.best_result_.summary()["headline"].item()
    assert search.best_score_ == pytest.approx(best)


def test_a_scorer_of_models_may_be_undefined_on_folds_of_one_class():
    def auc(model, X, y):
        return metrics.roc_auc_score(y, model.predict_proba(X)[:, 1])

    y = np.array([0, 0, 0, 1, 0, 1])
    search = cvagg.PooledGridSearchCV(Oracle(), {"perfect": [False, True]}, scoring=auc)
    quietly(search.set_params(cv=ms.KFold(3)).fit, y[:, None], y)
    assert (search.best_index_, search.best_score_) == (1, 1)


def test_memory_fits_only_the_new_candidates(tmp_path):
    search = cvagg.PooledGridSearchCV(NB, {"var_smoothing": [0.1]}, scoring="f2", memory=tmp_path)
    first = search.fit(X, y).cv_results_["mean_fit_time"][0]
    search.set_params(param_grid={"var_smoothing": [0.1, 1]}).fit(X, y)
    assert search.cv_results_["mean_fit_time"][0] == first
    plain = clone(search).set_params(memory=None).fit(X, y).cv_results_
    for key in ("pooled_test_score", "mean_test_score"):
        assert search.cv_results_[key].tolist() == plain[key].tolist()


def test_progress_counts_every_fit(capsys):
    cvagg.PooledRandomizedSearchCV(NB, GRID, n_iter=2, progress=True).fit(X, y)
    assert "0/10" in capsys.readouterr().err


def test_error_score_raise_stops_at_the_first_failure(calls):
    def broken(model, X, y):
        raise ArithmeticError

    with pytest.raises(ArithmeticError):
        cvagg.PooledGridSearchCV(Spy(), GRID, scoring=broken, error_score="raise").fit(X, y)
    assert calls["fit"] == 1


def test_a_second_metric_is_ranked_in_its_own_direction():
    scoring = ["f1", "brier", "calibration_slope"]
    found = cvagg.PooledGridSearchCV(NB, GRID, scoring=scoring, refit="f1").fit(X, y).cv_results_
    assert found["rank_test_brier"].argmin() == found["pooled_test_brier"].argmin()
    slopes = found["pooled_test_calibration_slope"]
    assert found["rank_test_calibration_slope"].argmin() == np.abs(slopes - 1).argmin()
