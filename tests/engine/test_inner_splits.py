import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from lightgbm import LGBMClassifier
from sklearn import config_context
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

import cvagg

from ..support import classes, quietly

X, y = classes(shares=(0.5, 0.5))
GROUPS = np.random.default_rng(5).permutation(120) // 6
X[:, :] += 100 * GROUPS[:, None]  # every column tells its row's group
WHOLE = []


class Watch(GaussianNB):
    """Notes in `WHOLE` whether each fit had only whole groups."""

    def fit(self, X, y):
        WHOLE.append(set(np.bincount(np.rint(abs(X[:, 0]) / 100).astype(int))) <= {0, 6})
        self.feature_importances_ = np.arange(X.shape[1])
        return super().fit(X, y)


GRID = {"var_smoothing": [1e-9]}
MODELS = {
    "calibration": lambda cv: CalibratedClassifierCV(Watch(), cv=cv),
    "stacking": lambda cv: StackingClassifier([("a", Watch())], GaussianNB(), cv=cv),
    "elimination": lambda cv: make_pipeline(RFECV(Watch(), step=3, cv=cv), GaussianNB()),
    "selection": lambda cv: make_pipeline(
        SequentialFeatureSelector(Watch(), n_features_to_select=1, cv=cv), GaussianNB()
    ),
    "threshold": lambda cv: ms.TunedThresholdClassifierCV(Watch(), cv=cv, thresholds=2),
    "vote": lambda cv: VotingClassifier([("a", ms.GridSearchCV(Watch(), GRID, cv=cv))]),
    "one against the rest": lambda cv: OneVsRestClassifier(ms.GridSearchCV(Watch(), GRID, cv=cv)),
    "two deep": lambda cv: ms.GridSearchCV(
        make_pipeline(FunctionTransformer(np.negative), CalibratedClassifierCV(Watch(), cv=cv)),
        {},
        cv=cv,
    ),
    "pooled within": lambda cv: CalibratedClassifierCV(
        cvagg.PooledGridSearchCV(Watch(), GRID, cv=cv), cv=cv
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("cv", "routing"), [(ms.GroupKFold(2), False), (ms.GroupKFold(2), True), (2, False)]
)
def test_groups_reach_every_inner_splitter(name, cv, routing):
    WHOLE.clear()
    with config_context(enable_metadata_routing=routing):
        cvagg.evaluate(MODELS[name](cv), X, np.array(["no", "yes"])[y], groups=GROUPS, cv=2)
    assert len(WHOLE) >= 4
    assert all(WHOLE)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_it_equals_inner_splits_made_by_hand(n_jobs):
    inner, outer = ms.GroupKFold(3), ms.GroupKFold(2)
    model = ms.GridSearchCV(CalibratedClassifierCV(GaussianNB(), cv=inner), {}, cv=inner)
    result = cvagg.evaluate(model.set_params(n_jobs=n_jobs), X, y, groups=GROUPS, cv=outer)
    expected = np.empty(120)
    for train, test in outer.split(X, y, GROUPS):
        by_hand = CalibratedClassifierCV(
            GaussianNB(), cv=list(inner.split(train, None, GROUPS[train]))
        )
        expected[test] = by_hand.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
    assert result.predictions.sort_index()["y_score"].to_numpy() == pytest.approx(expected)


def test_a_search_refits_on_whole_groups_and_gives_back_a_plain_model():
    WHOLE.clear()
    model = VotingClassifier([("a", CalibratedClassifierCV(Watch(), cv=2))])
    best = cvagg.PooledGridSearchCV(model, {}, cv=2).fit(X, y, groups=GROUPS).best_estimator_
    assert WHOLE == [True] * 6
    assert best.estimators_[0].cv == 2
    assert b"cvagg" not in pickle.dumps(best)


def test_the_drop_ins_leave_other_models_inner_folds_alone():
    model = CalibratedClassifierCV(GaussianNB(), cv=2)
    given = {"groups": GROUPS, "cv": ms.GroupKFold(2), "scoring": "neg_log_loss"}
    expected = ms.cross_val_score(model, X % 7, y, **given)
    assert cvagg.cross_val_score(model, X % 7, y, **given) == pytest.approx(expected)


def test_only_a_default_that_means_five_folds_changes():
    target, outer = X[:, 0] - X[:, 1] + y, ms.GroupKFold(2)

    def scores(model):
        return cvagg.evaluate(model, X % 7, target, groups=GROUPS, cv=outer).fold_scores("r2")

    plain = ms.cross_val_score(RidgeCV(), X % 7, target, groups=GROUPS, cv=outer)
    assert scores(RidgeCV()) == pytest.approx(plain)
    assert scores(LassoCV()).tolist() == scores(LassoCV(cv=ms.GroupKFold(5))).tolist()


def test_fewer_groups_than_inner_folds_give_a_fold_for_each():
    WHOLE.clear()
    cvagg.evaluate(CalibratedClassifierCV(Watch(), cv=5), X, y, groups=GROUPS % 6, cv=2)
    assert WHOLE == [True] * 6


def test_a_single_group_is_divided_with_a_warning():
    with pytest.warns(UserWarning, match="cv=2.*two groups"):
        cvagg.evaluate(CalibratedClassifierCV(GaussianNB(), cv=2), X, y, groups=GROUPS % 2, cv=2)


def test_in_a_panel_a_number_of_inner_folds_is_left_alone():
    model, outer = CalibratedClassifierCV(GaussianNB(), cv=2), ms.TimeSeriesSplit(2)
    result = cvagg.evaluate(model, X % 7, y, groups=GROUPS, cv=outer)
    plain = ms.cross_val_score(model, X % 7, y, cv=outer, scoring="neg_log_loss")
    assert result.fold_scores("log_loss") == pytest.approx(-plain)


def test_rows_that_cannot_be_traced_are_never_divided_in_silence():
    def behind_a_sampler(cv):
        sampler = RandomOverSampler(sampling_strategy={1: 100})
        model = sampling_pipeline(sampler, CalibratedClassifierCV(GaussianNB(), cv=cv))
        return cvagg.evaluate(model, X, y, groups=GROUPS, cv=2)

    with pytest.warns(UserWarning, match="cv=2.*groups.*step inside"):
        behind_a_sampler(2)
    with pytest.raises(ValueError, match=r"GroupKFold.*groups.*step inside"):
        behind_a_sampler(ms.GroupKFold(2))


@pytest.fixture
def asked():
    """An inner splitter, and the groups that it was given each time."""
    seen = []

    class Asked(ms.KFold):
        def split(self, X, y=None, groups=None):
            seen.append(None if groups is None else pd.factorize(groups)[0].tolist())
            return super().split(X)

    return Asked(2), seen


# Twelve training rows, whose halves have the same truth, and four to test.
ROWS, ALTERNATING = np.arange(16.0)[:, None], np.arange(16) % 2
HALVES = {"cv": ms.KFold(2), "error_score": "raise"}
LAST_FOUR = [(np.arange(12), np.arange(12, 16))]


def behind_a_scaler(model):
    """Return a search whose two halves reach the model as bare arrays of other values."""
    return ms.GridSearchCV(make_pipeline(StandardScaler(), model), {}, **HALVES)


@pytest.mark.parametrize("told_by", ["nothing", "index", "X", "y"])
def test_sets_that_look_alike_keep_the_groups_of_both_whole(asked, told_by):
    cv, seen = asked
    inner = CalibratedClassifierCV(DummyClassifier(), cv=cv)
    model = ms.GridSearchCV(inner, {}, **HALVES) if told_by == "X" else behind_a_scaler(inner)
    rows, labels = ROWS, ALTERNATING ^ (np.arange(16) > 5) if told_by == "y" else ALTERNATING
    if told_by == "index":
        rows = pd.DataFrame(ROWS, [f"id{n}" for n in range(16)], ["x"])
    with config_context(transform_output="pandas" if told_by == "index" else "default"):
        cvagg.evaluate(model, rows, labels, groups=[*"aabcde", *"fgghij", *"wxyz"], cv=LAST_FOUR)
    apart = {(0, 0, 1, 2, 3, 4), (0, 1, 1, 2, 3, 4)}
    expected = {(0, 0, 0, 1, 2, 3)} if told_by == "nothing" else apart
    assert {tuple(groups) for groups in seen if len(groups) == 6} == expected


def test_sets_that_look_alike_have_no_times_unless_their_orders_agree():
    stopper = cvagg.EarlyStopping(LGBMClassifier(n_estimators=1, verbose=-1, n_jobs=1))

    def run(second_half):
        days = pd.to_datetime([0, 0, *range(2, 6), *second_half, *range(7, 11)], unit="D")
        rows = pd.DataFrame(ROWS, days, ["x"])
        quietly(cvagg.evaluate, behind_a_scaler(stopper), rows, ALTERNATING, cv=LAST_FOUR * 2)

    run([1, 1, 3, 4, 5, 6])
    with pytest.raises(ValueError, match=r"EarlyStopping.*times.*traced"):
        run([6, 6, 4, 3, 2, 1])


class Wrapper(RegressorMixin, BaseEstimator):
    """A user's own estimator, which may do anything to the rows."""

    def __init__(self, model, change):
        self.model, self.change = model, change

    def fit(self, X, y):
        self.model_ = clone(self.model).fit(self.change(X), y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    ("around", "named", "traced"),
    [
        (lambda m: make_pipeline(StandardScaler(), m), False, True),
        (lambda m: TransformedTargetRegressor(make_pipeline(StandardScaler(), m)), False, True),
        (lambda m: Wrapper(m, np.copy), False, True),
        (lambda m: Wrapper(m, np.negative), False, False),
        (lambda m: Wrapper(m, np.negative), True, True),
        (lambda m: Wrapper(m, lambda X: X[::-1]), False, False),
        (lambda m: Wrapper(m, lambda X: X[::-1]), True, False),
        (lambda m: Wrapper(m, lambda X: X[::-1].reset_index(drop=True)), True, False),
    ],
)
def test_rows_are_traced_by_structure_values_or_index_and_never_by_y(asked, around, named, traced):
    cv, seen = asked
    model = around(ms.GridSearchCV(DummyRegressor(), {}, cv=cv))
    rows = pd.DataFrame(ROWS, np.arange(100, 116), ["x"]) if named else ROWS
    cvagg.evaluate(model, rows, ROWS[:, 0], groups=np.arange(16), cv=LAST_FOUR)
    assert seen == [[*range(12)] if traced else None]


def test_a_nested_search_over_a_panel_keeps_its_time_folds():
    panel = pd.DataFrame(X, columns=[*"abcd"]).assign(day=np.arange(120)[::-1] // 4)
    walk = cvagg.WalkForward("day", n_splits=2)
    inner = cvagg.PooledGridSearchCV(GaussianNB(), {}, cv=walk)
    outer = cvagg.PooledGridSearchCV(inner, {}, cv=walk).fit(panel, y, groups=GROUPS)
    assert "2 time folds" in str(outer.best_estimator_.best_result_)


def test_a_target_encoder_keeps_groups_whole_or_is_reported():
    # Each group has one value and one truth, so an encoding that saw the group gives it away.
    seen = []
    note = FunctionTransformer(lambda encoded: seen.append(encoded) or encoded)
    model = make_pipeline(TargetEncoder(smooth=0, cv=2), note, DummyClassifier())
    result = cvagg.evaluate(model, GROUPS[:, None], GROUPS % 2, groups=GROUPS, cv=2)
    reported = "inner-groups-divided" in [finding.code for finding in result.checks()]
    assert reported == np.isin(seen[0], [0, 1]).any() == (sklearn.__version__ < "1.9")


class OwnFolds(DummyClassifier):
    def __init__(self, cv=None, early_stopping=False):
        super().__init__()
        self.cv, self.early_stopping = cv, early_stopping


@pytest.mark.parametrize("setting", [{"cv": 3}, {"early_stopping": True}, {}])
@pytest.mark.parametrize("groups", [GROUPS, None])
def test_a_split_that_cannot_be_given_the_groups_is_reported(setting, groups):
    findings = cvagg.evaluate(OwnFolds(**setting), X, y, groups=groups, cv=2).checks()
    reported = "inner-groups-divided" in [finding.code for finding in findings]
    assert reported == (bool(setting) and groups is not None)


@pytest.mark.filterwarnings("ignore:`TargetEncoder.shuffle`")
def test_in_a_panel_a_target_encoder_draws_its_own_folds():
    model, outer = make_pipeline(TargetEncoder(random_state=0), RidgeCV()), ms.TimeSeriesSplit(2)
    rows, target = GROUPS[:, None] % 5, X[:, 0] % 7 + GROUPS % 5
    result = cvagg.evaluate(model, rows, target, groups=GROUPS, cv=outer)
    assert result.fold_scores("r2") == pytest.approx(
        ms.cross_val_score(model, rows, target, cv=outer)
    )


def test_a_stack_with_time_folds_of_its_own_is_told_the_way_out():
    folds = ms.TimeSeriesSplit(2)
    stack = StackingRegressor([("a", RidgeCV())], cv=folds)
    with pytest.raises(ValueError, match=r"Give it a number.*cvagg\.blend"):
        cvagg.evaluate(stack, X, X[:, 0], cv=folds)
    assert cvagg.evaluate(stack.set_params(cv=2), X, X[:, 0], cv=folds).pooled("r2") > 0.9


@pytest.mark.parametrize("entry", [cvagg.evaluate, cvagg.cross_val_score])
@pytest.mark.parametrize("by_name", [True, False])
def test_a_stack_with_walk_forward_is_told_two_ways_out_that_work(entry, by_name):
    days = pd.date_range("2024", periods=len(X), name="day")
    frame, target = pd.DataFrame(X, days), X[:, 0]
    folds = cvagg.WalkForward("day" if by_name else days, n_splits=3)
    members = {"a": RidgeCV(), "b": RidgeCV([100])}
    stack = StackingRegressor([*members.items()], cv=folds)
    with pytest.raises(ValueError, match=r"Give it a number.*cvagg\.blend\.$"):
        entry(stack, frame, target, cv=folds)
    entry(stack.set_params(cv=2), frame, target, cv=folds, error_score="raise")
    assert cvagg.blend(cvagg.compare(members, frame, target, cv=folds)).held_out.pooled("r2") > 0.9
