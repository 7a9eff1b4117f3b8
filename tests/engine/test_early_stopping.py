import operator
import pickle
from importlib.metadata import version
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import config_context, get_config
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LassoCV, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from sklearn.utils.validation import has_fit_parameter
from xgboost import XGBClassifier, XGBRegressor

import cvagg
from cvagg import EarlyStopping

from ..support import classes, quietly
from .watching import before_each_call

X, y = classes(240)
TARGET = X[:, 0] + np.random.default_rng(0).normal(size=240)
WEIGHT = np.random.default_rng(1).lognormal(size=240)
GROUPS = np.random.default_rng(2).permutation(240) // 6
DAYS = pd.Timestamp("2024") + pd.to_timedelta(np.random.default_rng(3).permutation(240) // 4, "D")
QUIET = {"verbose": -1, "n_jobs": 1}
CAT = {"verbose": 0, "allow_writing_files": False, "depth": 2, "thread_count": 1}
HAS_X_VAL = has_fit_parameter(HistGradientBoostingClassifier, "X_val")
needs_x_val = pytest.mark.skipif(not HAS_X_VAL, reason="needs scikit-learn 1.7")
BOOSTERS = [
    (LGBMClassifier(**QUIET), "n_estimators"),
    (LGBMRegressor(**QUIET), "n_estimators"),
    (XGBClassifier(max_depth=2), "n_estimators"),
    (XGBRegressor(max_depth=2), "n_estimators"),
    (CatBoostClassifier(leaf_estimation_iterations=1, **CAT), "iterations"),
    (CatBoostRegressor(**CAT), "iterations"),
    pytest.param(HistGradientBoostingClassifier(), "max_iter", marks=needs_x_val),
    pytest.param(HistGradientBoostingRegressor(), "max_iter", marks=needs_x_val),
]
LIGHT = LGBMClassifier(n_estimators=5, **QUIET)
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def validation_mask(n_rows, fraction, labels=None, **design):
    """Mark the rows that `EarlyStopping` sets aside, as a booster sees them."""
    rows, held = np.arange(n_rows), []

    class Booster(LGBMRegressor if labels is None else LGBMClassifier):
        def fit(self, X, y, eval_set, **params):
            held.extend(eval_set[0][0][:, 0])
            return super().fit(X, y, eval_set=eval_set, **params)

    model = EarlyStopping(Booster(n_estimators=1, **QUIET), fraction=fraction)
    model.fit(rows[:, None], rows / 2 if labels is None else labels, **design)
    return np.isin(rows, held)


@pytest.mark.parametrize(("booster", "size"), BOOSTERS, ids=lambda value: str(value)[:12])
def test_it_keeps_the_rounds_that_brute_force_finds_best(booster, size):
    classifies = hasattr(booster, "predict_proba")
    truth, method = (y, "predict_proba") if classifies else (TARGET, "predict")
    loss = log_loss if classifies else mean_squared_error
    booster = clone(booster).set_params(learning_rate=0.3, **{size: 500})
    model = EarlyStopping(make_pipeline(StandardScaler(), booster), patience=3)
    model.fit(X, truth, sample_weight=WEIGHT)

    held = validation_mask(240, 0.2, y if classifies else None)
    scaled = StandardScaler().fit(X[~held]).transform(X)
    losses, said = [], []
    while len(losses) < 4 or np.argmin(losses) >= len(losses) - 3:
        plain = clone(booster).set_params(**{size: len(losses) + 1})
        plain.fit(scaled[~held], truth[~held], sample_weight=WEIGHT[~held])
        said.append(getattr(plain, method)(scaled))
        losses.append(loss(truth[held], said[-1][held], sample_weight=WEIGHT[held]))
    assert model.best_iteration_ == np.argmin(losses) + 1
    assert getattr(model, method)(X) == pytest.approx(said[np.argmin(losses)], abs=1e-6)

    split = [(np.arange(200), np.arange(200, 240))]
    result = cvagg.evaluate(model, X, truth, cv=split, keep_models=True)
    chosen = {"best_iteration": result.models[0].best_iteration_}
    assert result.fold_params.to_dict("records") == [chosen]


@pytest.fixture
def seen(monkeypatch):
    """What LightGBM is given in each fit."""
    fits = []

    def note(booster, X, y, eval_set, eval_sample_weight, sample_weight=None, **params):
        ((X_valid, y_valid),), (weight,) = eval_set, eval_sample_weight
        train = SimpleNamespace(X=X, y=y, weight=sample_weight)
        fits.append((train, SimpleNamespace(X=X_valid, y=y_valid, weight=weight)))

    before_each_call(monkeypatch, LGBMClassifier, "fit", note)
    return fits


def rows_of(data):
    return np.rint(np.asarray(data.X)[:, -1] * 240).astype(int)


def drop_in(model, X, cv, groups=None):
    given = {"groups": groups}
    if get_config()["enable_metadata_routing"]:
        given = {"params": given}
    return cvagg.cross_val_score(model, X, y, cv=cv, error_score="raise", **given)


STOPPER = EarlyStopping(LIGHT)
NESTINGS = {
    "alone": STOPPER,
    "around a pipeline": EarlyStopping(make_pipeline("passthrough", LIGHT)),
    "in a pipeline": make_pipeline("passthrough", STOPPER),
    "in a search": ms.GridSearchCV(STOPPER, {"patience": [2]}, cv=2),
    "in a pooled search": cvagg.PooledGridSearchCV(STOPPER, {"patience": [2]}, cv=2),
    "in a grid": ms.GridSearchCV(Pipeline([("last", LIGHT)]), {"last": [STOPPER]}, cv=2),
}
ENTRIES = {
    "evaluate": lambda model, X, **design: cvagg.evaluate(model, X, y, **design),
    "compare": lambda model, X, **design: cvagg.compare({"a": model, "b": model}, X, y, **design),
    "drop-in": drop_in,
    "search": lambda model, X, cv, **design: cvagg.PooledGridSearchCV(model, {}, cv=cv).fit(
        X, y, **design
    ),
}
CASES = [(name, "evaluate") for name in NESTINGS] + [
    ("in a pipeline", "compare"),
    ("alone", "drop-in"),
    ("in a pipeline", "drop-in"),
    ("in a search", "drop-in"),
    ("alone", "search"),
    ("in a pipeline", "search"),
]


@pytest.mark.parametrize(("nesting", "entry"), CASES)
@pytest.mark.parametrize("routing", [False, True])
def test_validation_rows_are_whole_groups(seen, nesting, entry, routing):
    with config_context(enable_metadata_routing=routing):
        ENTRIES[entry](NESTINGS[nesting], X, cv=ms.GroupKFold(2), groups=GROUPS)
    assert len(seen) >= 2
    for train, valid in seen:
        assert not set(GROUPS[rows_of(train)]) & set(GROUPS[rows_of(valid)])
        assert 0.1 < len(valid.y) / (len(train.y) + len(valid.y)) < 0.3


@pytest.mark.parametrize(("nesting", "entry"), CASES)
def test_validation_rows_are_the_latest_under_time_folds(seen, nesting, entry):
    ENTRIES[entry](NESTINGS[nesting], pd.DataFrame(X, DAYS), cv=cvagg.WalkForward(DAYS, n_splits=2))
    assert len(seen) >= 2
    for train, valid in seen:
        assert DAYS[rows_of(train)].max() < DAYS[rows_of(valid)].min()


def test_row_order_is_time_without_dates(seen):
    result = cvagg.evaluate(STOPPER, X, y, cv=ms.TimeSeriesSplit(2), groups=GROUPS)
    assert [rows_of(valid).tolist() for _, valid in seen] == [[*range(64, 80)], [*range(128, 160)]]
    assert len(result.predictions) == 160


def test_time_may_be_the_name_of_an_index_level(seen):
    clone(STOPPER).fit(pd.DataFrame(X, DAYS.rename("day")), y, time="day")
    ((train, valid),) = seen
    assert DAYS[rows_of(train)].max() < DAYS[rows_of(valid)].min()


def test_a_step_within_it_gets_the_groups_of_its_own_rows():
    select = SelectFromModel(LassoCV(cv=ms.GroupKFold(2)), threshold=0)
    model = EarlyStopping(make_pipeline(select, LIGHT))
    assert cvagg.evaluate(model, X, y, cv=2, groups=GROUPS).pooled("accuracy") > 0.7


def test_a_group_is_set_aside_even_if_each_is_alone_of_its_kind():
    groups, labels = np.repeat([0, 1], [6, 4]), np.array([0, 0, 0, 0, 0, 1, 0, 0, 0, 0])
    assert validation_mask(10, 0.4, labels, groups=groups).tolist() == (groups == 1).tolist()


def test_test_rows_have_no_say():
    model = EarlyStopping(make_pipeline(StandardScaler(), LGBMClassifier(**QUIET)), patience=3)
    split = [(np.arange(180), np.arange(180, 240))]
    flipped = np.append(y[:180], 1 - y[180:])
    scores = [cvagg.evaluate(model, X, t, cv=split).predictions["y_score"] for t in (y, flipped)]
    assert scores[0].equals(scores[1])


def test_a_sampler_leaves_the_validation_rows_alone(seen):
    model = EarlyStopping(sampling_pipeline(RandomOverSampler(random_state=0), LIGHT))
    model.fit(X, y, sample_weight=WEIGHT)
    ((train, valid),) = seen
    assert (np.bincount(train.y).tolist(), np.bincount(valid.y).tolist()) == ([144] * 2, [36, 12])
    assert not set(rows_of(train)) & set(rows_of(valid))
    for part in (train, valid):
        assert part.weight.tolist() == WEIGHT[rows_of(part)].tolist()


def test_a_sampler_that_only_drops_rows_may_come_first(seen):
    cvagg.evaluate(sampling_pipeline(RandomUnderSampler(), STOPPER), X, y, cv=2)
    assert [set(rows_of(train)) & set(rows_of(valid)) for train, valid in seen] == [set(), set()]


def test_class_weights_count_in_validation():
    booster = LGBMClassifier(**QUIET, learning_rate=0.02, n_estimators=300)
    by_class = EarlyStopping(clone(booster).set_params(class_weight={0: 1, 1: 9})).fit(X, y)
    by_row = EarlyStopping(booster).fit(X, y, sample_weight=1 + 8 * y)
    assert by_class.best_iteration_ == by_row.best_iteration_


@pytest.mark.parametrize(
    ("booster", "setting"),
    [
        (LGBMClassifier(**QUIET), {"scale_pos_weight": 3}),
        (LGBMClassifier(**QUIET), {"is_unbalance": True}),
        (XGBClassifier(), {"scale_pos_weight": 3}),
    ],
)
def test_a_library_s_own_way_to_favour_a_class_counts_in_validation(booster, setting):
    booster = clone(booster).set_params(**setting)
    fitted = EarlyStopping(booster, patience=3).fit(X, y)
    held, judged = validation_mask(240, 0.2, y), fitted.model_
    results = judged.evals_result() if hasattr(judged, "evals_result") else judged.evals_result_
    ((losses,),) = (by_metric.values() for by_metric in results.values())
    expected = log_loss(y[held], fitted.predict_proba(X[held]), sample_weight=1 + 2 * y[held])
    assert min(losses) == pytest.approx(expected, rel=1e-4)


def test_a_weighted_class_may_be_absent_from_validation():
    lone = np.append(y[:-1], 2)
    model = EarlyStopping(clone(LIGHT).set_params(class_weight={0: 1, 2: 5})).fit(X, lone)
    assert model.classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("booster", "params"),
    [
        (LIGHT, {}),
        (CatBoostClassifier(5, cat_features=("kind",), **CAT), {}),
        (CatBoostClassifier(5, **CAT), {"cat_features": ["kind"]}),
        pytest.param(HistGradientBoostingClassifier(max_iter=5), {}, marks=needs_x_val),
    ],
)
def test_text_labels_and_categories_in_both_libraries_functions(booster, params):
    table = pd.DataFrame({"a": X[:, 0], "kind": pd.Categorical(np.array(["p", "q"])[GROUPS % 2])})
    labels = pd.Series(np.array(["low", "mid", "top"])[np.digitize(X[:, 0], [0, 1])])
    theirs = ms.cross_val_score(EarlyStopping(booster), table, labels, cv=2, params=params)
    ours = cvagg.evaluate(EarlyStopping(booster), table, labels, cv=2, params=params)
    assert ours.fold_scores("accuracy") == pytest.approx(theirs)
    assert theirs.min() > 0.8
    drop_in = cvagg.cross_val_score(EarlyStopping(booster), table, labels, cv=2, params=params)
    assert drop_in.pooled == pytest.approx(ours.pooled("accuracy"))


def test_scikit_learn_routes_groups_to_it(seen):
    with config_context(enable_metadata_routing=True):
        ms.cross_validate(STOPPER, X, y, cv=ms.GroupKFold(2), params={"groups": GROUPS})
    assert [set(GROUPS[rows_of(t)]) & set(GROUPS[rows_of(v)]) for t, v in seen] == [set(), set()]


def test_a_refitted_model_keeps_nothing_of_the_design():
    search = cvagg.PooledGridSearchCV(STOPPER, {}, cv=2).fit(X, y, groups=GROUPS)
    shipped = pickle.dumps(search.best_estimator_)
    plain = clone(STOPPER).fit(X, y)
    assert vars(search.best_estimator_).keys() == vars(plain).keys()
    assert shipped.count(b"cvagg") == pickle.dumps(plain).count(b"cvagg")
    assert pickle.loads(shipped).fit(X[:100], y[:100]).best_iteration_ >= 1


@needs_x_val
@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, HistGradientBoostingRegressor])
def test_estimator_checks(kind):
    held_out = "a weight of 2 is not two rows, of which one may be set aside"
    expected = {"check_sample_weight_equivalence_on_dense_data": held_out}
    model = EarlyStopping(kind(max_iter=8, min_samples_leaf=2, max_depth=2, learning_rate=0.5))
    results = quietly(check_estimator, model, expected_failed_checks=expected, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.sampled_from(["rows", "groups", "time"]), st.floats(0.05, 0.9))
def test_training_keeps_every_class_and_units_stay_whole(seed, design, fraction):
    rng = np.random.default_rng(seed)
    labels = pd.factorize(rng.choice(4, 200, p=[0.8, 0.18, 0.015, 0.005]))[0]
    units = pd.factorize(rng.integers(30, size=200))[0]
    held = validation_mask(200, fraction, labels, **{} if design == "rows" else {design: units})
    assert set(labels[~held]) == set(labels)
    if design == "rows":
        assert abs(np.bincount(labels, held) - fraction * np.bincount(labels)).max() <= 1
    elif design == "groups":
        assert not set(units[held]) & set(units[~held])
    else:
        common = labels == np.bincount(labels).argmax()
        assert units[common & ~held].max(initial=-1) < units[held].min()


@pytest.mark.parametrize("giant", range(4))
def test_a_giant_group_stays_in_training(giant):
    groups = np.repeat(range(4), np.where(np.arange(4) == giant, 70, 10))
    assert validation_mask(100, 0.2, groups=groups).sum() == 20


def test_rows_may_be_lists():
    assert clone(STOPPER).fit(X.tolist(), y.tolist()).score(X, y) == clone(STOPPER).fit(X, y).score(
        X, y
    )


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LGBMClassifier(early_stopping_rounds=5, **QUIET), {}, "cvagg.EarlyStopping"),
        (XGBClassifier(early_stopping_rounds=5), {}, "cvagg.EarlyStopping"),
        (CatBoostClassifier(use_best_model=True, **CAT), {}, "cvagg.EarlyStopping"),
        (EarlyStopping(Ridge()), {}, "LightGBM.*Ridge"),
        (EarlyStopping(LIGHT, fraction=20), {}, "fraction.*0 and 1.*20"),
        (EarlyStopping(LIGHT, patience=0), {}, "patience.*1.*0"),
        (EarlyStopping(LGBMClassifier(boosting_type="dart")), {}, "DART"),
        (EarlyStopping(LGBMClassifier(boost="DART")), {}, "DART"),
        (EarlyStopping(XGBClassifier(booster="dart")), {}, "DART"),
        (EarlyStopping(TransformedTargetRegressor(LGBMRegressor())), {}, "goes outside"),
        (STOPPER, {"params": {"eval_sample_weight": [WEIGHT]}}, "own rows.*eval_sample_weight"),
        (EarlyStopping(XGBClassifier(booster="gblinear")), {}, "gblinear"),
        (EarlyStopping(make_pipeline(LIGHT)), {"params": {"no__weight": 1}}, "no__weight.*step"),
        (STOPPER, {"groups": np.arange(240) % 2}, "too few groups"),
        (sampling_pipeline(SMOTE(), STOPPER), {"groups": GROUPS}, "step inside"),
        (sampling_pipeline(RandomOverSampler(), STOPPER), {}, "step inside"),
        (sampling_pipeline(SMOTEENN(), StandardScaler(), STOPPER), {}, "SMOTEENN.*before"),
        (sampling_pipeline(RandomUnderSampler(), STOPPER), {"groups": GROUPS}, "cannot be traced"),
        (
            EarlyStopping(sampling_pipeline(SMOTE(), LIGHT)),
            {"params": {"sample_weight": WEIGHT}},
            "SMOTE.*sample_weight",
        ),
    ],
)
def test_errors_name_the_way_out(model, options, message):
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(model, X, y, cv=2, **options)


@pytest.mark.parametrize("entry", [cvagg.evaluate, cvagg.cross_val_score])
def test_a_transformed_target_goes_outside_and_still_stops_on_the_latest_rows(entry, monkeypatch):
    booster, folds = LGBMRegressor(n_estimators=5, **QUIET), cvagg.WalkForward(DAYS, n_splits=2)
    days = DAYS.day_of_year.to_numpy()[:, None]
    with pytest.raises(ValueError, match=r"TransformedTargetRegressor\(EarlyStopping\(booster"):
        entry(EarlyStopping(TransformedTargetRegressor(booster)), days, TARGET, cv=folds)
    gaps = []

    def note(booster, X, y, eval_set, **params):
        gaps.append(eval_set[0][0].min() - X.max())

    before_each_call(monkeypatch, LGBMRegressor, "fit", note)
    model = TransformedTargetRegressor(EarlyStopping(booster), transformer=StandardScaler())
    entry(model, days, TARGET, cv=folds)
    assert gaps == [1, 1]


@pytest.mark.parametrize("entry", [cvagg.evaluate, cvagg.cross_val_score])
def test_a_catboost_that_cannot_be_cloned_is_told_how(entry):
    booster = CatBoostClassifier(cat_features=[0])
    if operator.is_(*(booster.get_params(deep=False)["cat_features"] for _ in range(2))):
        pytest.skip("this CatBoost does not copy its parameters")
    with pytest.raises(ValueError, match=r"cat_features.*tuple"):
        entry(EarlyStopping(make_pipeline(booster)), X, y)


def test_a_second_validation_set_is_refused():
    with pytest.raises(ValueError, match=r"own rows.*eval_set"):
        clone(STOPPER).fit(X, y, eval_set=[(X, y)])


def test_a_scikit_learn_without_validation_rows_is_named(monkeypatch):
    monkeypatch.setattr(HistGradientBoostingClassifier, "fit", lambda self, X, y: self)
    with pytest.raises(ValueError, match=r"scikit-learn 1\.7"):
        EarlyStopping(HistGradientBoostingClassifier()).fit(X, y)


@pytest.mark.parametrize("nesting", ["around a pipeline", "in a grid"])
def test_the_provenance_has_the_booster_s_version(nesting):
    versions = cvagg.evaluate(NESTINGS[nesting], X, y, cv=2).provenance["versions"]
    assert versions["lightgbm"] == version("lightgbm")
    assert not {"xgboost", "sklearn"} & versions.keys()
