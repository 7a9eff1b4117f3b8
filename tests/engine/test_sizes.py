"""Models of several sizes share a fit, and predict exactly what the plain route does."""

import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given
from hypothesis import strategies as st
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_digits
from sklearn.metrics import make_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, KNeighborsTransformer
from xgboost import XGBClassifier, XGBRegressor

import cvagg

from ..support import classes, numbers, quietly
from .test_sharing import assert_plain, watched
from .watching import before_each_call

X, y = classes()
LIGHT = {"verbose": -1, "n_jobs": 1, "min_child_samples": 5}
CAT = {"verbose": 0, "allow_writing_files": False, "thread_count": 1, "depth": 2, "max_bin": 8}
FAMILIES = [
    *(
        [
            getattr(ensemble, family + task)(random_state=0, max_features=0.7)
            for task in ("Classifier", "Regressor")
        ]
        for family in ("GradientBoosting", "HistGradientBoosting", "RandomForest", "ExtraTrees")
    ),
    [
        kind(subsample=0.8, subsample_freq=1, colsample_bytree=0.8, **LIGHT)
        for kind in (LGBMClassifier, LGBMRegressor)
    ],
    [kind(subsample=0.8, colsample_bynode=0.5, n_jobs=1) for kind in (XGBClassifier, XGBRegressor)],
    [kind(learning_rate=0.3, **CAT) for kind in (CatBoostClassifier, CatBoostRegressor)],
    [KNeighborsClassifier(), KNeighborsRegressor(weights="distance")],
]


@pytest.fixture
def fits(monkeypatch):
    """The size of each model that was fitted."""
    seen = []

    def note(model, *args, **params):
        seen.append(model.get_params()[size_name(model)])

    for classifier, regressor in FAMILIES:
        for model in (classifier, regressor):
            before_each_call(monkeypatch, type(model), "fit", note)
    return seen


def size_name(model):
    names = {"Hist": "max_iter", "KNei": "n_neighbors", "CatB": "iterations"}
    return names.get(type(model).__name__[:4], "n_estimators")


def shared_fits(fits, models, *data, **options):
    """Check the predictions, and return the sizes that were fitted for the models together."""
    fits.clear()
    assert_plain(models, *data, **options)
    return fits[: -2 * len(models)]  # the last are those of each model alone, on two folds


def sized(model, sizes=(4, 1, 2)):
    return [clone(model).set_params(**{size_name(model): n}) for n in sizes]


@pytest.mark.parametrize(
    "model", [m for pair in FAMILIES for m in pair], ids=lambda m: type(m).__name__
)
def test_every_family_gives_the_plain_predictions(model, fits):
    if "class_weight" in model.get_params() and is_classifier(model):
        model = clone(model).set_params(class_weight="balanced")
    data = classes(shares=(0.5, 0.3, 0.2)) if is_classifier(model) else numbers()
    params = {} if hasattr(model, "kneighbors") else {"sample_weight": X[:, 3] + 0.1}
    fitted = shared_fits(fits, sized(model), *data, params=params)
    assert fitted == [4, 4]


@pytest.mark.parametrize(
    "model", [classifier for classifier, _ in FAMILIES[4:]], ids=lambda m: type(m).__name__
)
def test_a_search_with_the_models_own_score_shares_a_fit(model, fits):
    grid = {size_name(model): [1, 5]}
    ours, theirs = (
        kind(model, grid, cv=2, refit=False).fit(X, y).cv_results_["mean_test_score"]
        for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
    )
    assert ours == pytest.approx(theirs)
    assert fits == [5, 5, 1, 1, 5, 5]  # ours, then scikit-learn's


def sizes_tried(fits, model, sizes=(3, 1), X=X, y=y, **params):
    """Search one fold. Without sharing, each size is tried once and in turn, even if it fails."""
    fits.clear()
    split = [(np.arange(100), np.arange(100, 120))]
    search = cvagg.PooledGridSearchCV(model, {size_name(model): sizes}, cv=split, refit=False)
    with suppress(ValueError):  # if no fit succeeds
        quietly(search.fit, X, y, **params)
    return fits


class Subclass(ensemble.RandomForestClassifier):
    pass


@pytest.mark.parametrize(
    "model",
    [
        ensemble.RandomForestClassifier(),
        Subclass(random_state=0),
        pytest.param(
            watched(ensemble.GradientBoostingClassifier(random_state=0)),
            marks=pytest.mark.skipif(not find_spec("sklearn.callback"), reason="no callbacks yet"),
        ),
        ensemble.GradientBoostingClassifier(),
        ensemble.GradientBoostingClassifier(random_state=0, n_iter_no_change=1),
        ensemble.HistGradientBoostingClassifier(random_state=0, early_stopping=True),
        ensemble.HistGradientBoostingClassifier(max_features=0.5),
        KNeighborsClassifier(weights=np.exp),
        LGBMClassifier(boosting_type="dart"),
        LGBMClassifier(boosting="dart"),
        LGBMClassifier(num_rounds=5),
        LGBMClassifier(early_stopping_round=5),
        LGBMClassifier(objective=np.subtract),
        LGBMClassifier(random_state=np.random.default_rng(0)),
        XGBClassifier(n_estimators=5, booster="dart"),
        XGBClassifier(n_estimators=5, booster="gblinear"),
        XGBClassifier(n_estimators=5, rate_drop=0.1),
        XGBClassifier(n_estimators=5, early_stopping_rounds=2),
        XGBClassifier(n_estimators=5, callbacks=[print]),
        CatBoostClassifier(iterations=5, **CAT),
        CatBoostClassifier(iterations=5, learning_rate=0.1, model_shrink_rate=0.1, **CAT),
        CatBoostClassifier(iterations=5, learning_rate=0.1, monotone_constraints=(1,), **CAT),
        CatBoostClassifier(iterations=5, learning_rate=0.1, eval_fraction=0.2, **CAT),
    ],
    ids=lambda model: type(model).__name__,
)
def test_no_fit_is_shared_without_proof(model, fits):
    assert sizes_tried(fits, model) == [3, 1]


@pytest.mark.parametrize(
    ("model", "size"),
    [
        (ensemble.RandomForestClassifier(random_state=0), 0),
        (ensemble.RandomForestClassifier(random_state=0), 2.5),
        (XGBClassifier(n_jobs=1), None),
    ],
)
def test_no_fit_is_shared_without_a_whole_size(model, size, fits):
    assert sizes_tried(fits, model, (3, size)) == [3, size]


def test_no_fit_is_shared_with_a_validation_set_or_an_unproved_fit_parameter(fits):
    assert sizes_tried(fits, LGBMClassifier(**LIGHT), sample_weight=y + 1) == [3]
    assert sizes_tried(fits, LGBMClassifier(**LIGHT), callbacks=[lambda state: None]) == [3, 1]
    assert sizes_tried(fits, LGBMClassifier(**LIGHT), eval_set=[(X, y)]) == []  # refused


@pytest.mark.parametrize(
    ("settings", "most"), [({"random_state": 0}, 10_000), ({"early_stopping": False}, 200_000)]
)
def test_histogram_boosting_stops_early_and_samples_on_many_rows(settings, most, fits):
    model = ensemble.HistGradientBoostingRegressor(**settings)
    for n_rows, expected in [(most, [3]), (most + 1, [3, 1])]:
        rows = np.linspace(0, 1, n_rows)
        assert sizes_tried(fits, model, X=rows[:, None], y=rows) == expected


def test_lightgbm_rounds_that_find_no_split_are_counted(fits):
    coarse = np.column_stack([X[:, 0], X[:, 1:] > 0])
    model = LGBMClassifier(min_split_gain=3, **LIGHT)
    fitted = shared_fits(fits, sized(model, (2, 50)), coarse)
    assert fitted == [50, 50]
    for sampling in ({"colsample_bytree": 0.3}, {"boosting_type": "goss", "min_split_gain": 9}):
        fitted = shared_fits(fits, sized(clone(model).set_params(**sampling), (4, 50)), coarse)
        assert fitted == [50, 4, 50, 4]


@pytest.mark.parametrize(
    ("kind", "expected"), [(CatBoostClassifier, [200, 1, 199]), (CatBoostRegressor, [200, 1])]
)
def test_catboost_has_other_defaults_for_short_runs(kind, expected, fits):
    data = (X, y) if kind is CatBoostClassifier else numbers()
    fitted = shared_fits(fits, sized(kind(learning_rate=0.1, **CAT), (3, 199, 200)), *data)
    assert fitted == 2 * expected


def test_catboost_categories_share_a_fit(fits):
    frame = pd.DataFrame({"x": X[:, 0], "kind": X[:, 1].round().astype(str)})
    models = sized(CatBoostClassifier(learning_rate=0.1, boosting_type="Ordered", **CAT))
    fitted = shared_fits(fits, models, frame, params={"cat_features": ["kind"]})
    assert fitted == [4, 4]


@given(
    seed=st.integers(0, 99),
    grain=st.sampled_from([0.5, 2, 1e6]),
    sizes=st.lists(st.integers(1, 31), min_size=2, max_size=4, unique=True),
    kind=st.sampled_from([KNeighborsClassifier, KNeighborsRegressor]),
    algorithm=st.sampled_from(["auto", "brute", "ball_tree"]),
    weights=st.sampled_from(["uniform", "distance"]),
    p=st.sampled_from([1, 2]),
)
def test_ties_among_neighbours_fall_as_they_would(seed, grain, sizes, kind, **settings):
    X, y = classes(shares=(0.4, 0.3, 0.3), seed=seed)
    model = kind(leaf_size=4, **settings)
    assert_plain(sized(model, sizes), np.round(X * grain), y if is_classifier(model) else y * 2.5)


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_neighbours_on_a_grid_with_two_outputs(algorithm, weights):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (120, 3)), rng.integers(0, 2, (120, 2))
    model = KNeighborsClassifier(algorithm=algorithm, weights=weights, leaf_size=2)
    assert_plain(sized(model, (1, 2, 7, 12)), X, y)
    assert_plain(sized(model, (3, 30)), X, y[:, 0])  # half of the training rows


def test_a_tie_past_the_last_neighbour_found_gets_a_search_of_all_queries(monkeypatch):
    X, y = np.repeat([[0.0], [9.0]], 20, axis=0), np.repeat([0, 1], 20)
    X[20:] += np.arange(20)[:, None] ** 2
    rows, split = [*range(40), 0, 30, 31], [(np.arange(40), np.arange(40, 43))]
    model, grid = KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [2, 3]}
    seen, search = [], KNeighborsClassifier.kneighbors
    monkeypatch.setattr(
        KNeighborsClassifier, "kneighbors", lambda *a: seen.append(len(a[1])) or search(*a)
    )
    options = {"cv": split, "scoring": "neg_log_loss", "refit": False}
    cvagg.PooledGridSearchCV(model, grid, **options).fit(X[rows], y[rows])
    assert seen == [3, 3, 3]  # the shared search, and then each model's own


def test_a_tie_that_cannot_change_the_winner_needs_no_search(monkeypatch):
    X, y = load_digits(return_X_y=True)
    grid = {"n_neighbors": range(1, 30, 4)}
    theirs = ms.GridSearchCV(KNeighborsClassifier(), grid, cv=2).fit(X, y).cv_results_
    seen, search = [], KNeighborsClassifier.kneighbors
    monkeypatch.setattr(KNeighborsClassifier, "kneighbors", lambda *a: seen.append(1) or search(*a))
    ours = cvagg.PooledGridSearchCV(KNeighborsClassifier(), grid, cv=2).fit(X, y).cv_results_
    np.testing.assert_array_equal(ours["mean_test_score"], theirs["mean_test_score"])
    assert len(seen) < 10


def test_neighbours_are_sought_once_a_fold(monkeypatch):
    seen, search = [], KNeighborsClassifier.kneighbors
    monkeypatch.setattr(KNeighborsClassifier, "kneighbors", lambda *a: seen.append(1) or search(*a))
    twice = np.tile(np.arange(120), 2)  # copies tie, but vote alike
    models = sized(KNeighborsClassifier(), range(1, 16))
    cvagg.compare(dict(enumerate(models)), X[twice], y[twice], cv=ms.KFold(3))
    assert len(seen) <= 3 + 1  # one fold also predicts some training rows


def test_a_precomputed_graph_is_asked_for_no_more_neighbours_than_it_holds():
    model = make_pipeline(KNeighborsTransformer(n_neighbors=9), KNeighborsClassifier())
    grid = {"kneighborsclassifier__n_neighbors": [1, 9]}
    grid["kneighborsclassifier__metric"] = ["precomputed"]
    ours, theirs = (
        kind(model, grid, cv=2).fit(X, y).cv_results_["mean_test_score"]
        for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
    )
    assert ours == pytest.approx(theirs)


def test_more_neighbours_than_rows_fail_in_scikit_learns_words():
    models = dict(enumerate(sized(KNeighborsClassifier(algorithm="brute"), (3, 61))))
    with pytest.raises(ValueError, match="n_neighbors <= n_samples_fit"):
        quietly(cvagg.compare, models, X, y, cv=2)


def mean_log(y_true, logs):
    return np.mean(logs)


def test_no_method_of_a_smaller_model_answers_for_the_largest_model():
    def scores(kind, scoring):
        model, grid = ensemble.GradientBoostingClassifier(random_state=0), {"n_estimators": [1, 9]}
        search = kind(model, grid, cv=2, scoring=scoring, refit=False, error_score="raise")
        return search.fit(X, y).cv_results_["mean_test_score"]

    def own(model, X, y):
        return mean_log(y, model.predict_log_proba(X)) * len(model.classes_)

    ours, theirs = cvagg.PooledGridSearchCV, ms.GridSearchCV
    for scoring in (None, own):
        assert scores(ours, scoring) == pytest.approx(scores(theirs, scoring))
    by_name = make_scorer(mean_log, response_method=["predict_log_proba"])
    with suppress(KeyError):  # the method may be refused, but never gives another size's answer
        assert scores(ours, by_name) == pytest.approx(scores(theirs, by_name))


def test_smaller_models_answer_in_the_plain_shapes():
    hinge = make_scorer(
        lambda true, margin: np.mean(true * margin), response_method="decision_function"
    )
    model, grid = ensemble.GradientBoostingClassifier(random_state=0), {"n_estimators": [1, 3]}
    for options in [{"scoring": hinge, "cv": 2}, {"cv": [(np.arange(1, 120), [0])]}]:
        ours, theirs = (
            kind(model, grid, **options).fit(X, y).cv_results_["mean_test_score"]
            for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
        )
        assert ours == pytest.approx(theirs)


def test_no_optional_library_is_imported():
    code = """
import sys, cvagg
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
cvagg.compare({k: KNeighborsClassifier(k) for k in (1, 3)}, *load_iris(return_X_y=True), cv=2)
print(*sys.modules)
"""
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert {"lightgbm", "xgboost", "catboost", "imblearn"}.isdisjoint(loaded.stdout.split())


def test_oversampling_may_bring_histogram_boosting_to_stop_early(fits):
    sampler = RandomOverSampler(sampling_strategy={0: 5_001, 1: 5_000}, random_state=0)
    model = ensemble.HistGradientBoostingClassifier(n_iter_no_change=1, tol=9, random_state=0)
    fitted = shared_fits(fits, [make_pipeline(sampler, own) for own in sized(model, (1, 3))])
    assert fitted == [1, 3] * 2
