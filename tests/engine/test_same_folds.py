from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..support import CALLS, Fragile, Spy, classes, quietly
from .watching import Saved

N = 120
y = classes(N)[1]
X = pd.DataFrame(classes(N)[0], columns=list("abcd")).assign(row=np.arange(N))
GROUPS = np.array([f"g{n % 12}" for n in range(N)])
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(N) % 30, "D")  # a panel, by city
SPLITTERS = {
    "stratified": (3, None),
    "unseeded": (ms.KFold(3, shuffle=True), None),
    "repeated": (ms.RepeatedStratifiedKFold(n_splits=2, n_repeats=2), None),
    "groups": (3, GROUPS),
    "seeded shuffle": (ms.StratifiedShuffleSplit(3, train_size=0.5, random_state=0), None),
    "window and gap": (ms.TimeSeriesSplit(3, gap=4, max_train_size=25), None),
    "unseeded shuffle": (ms.ShuffleSplit(3, test_size=0.2), None),
    "group shuffle": (ms.GroupShuffleSplit(2, train_size=0.5, test_size=0.2), GROUPS),
    "panel": (cvagg.WalkForward(DAYS, period="week", gap="2D"), GROUPS),
    "bootstrap": ([(np.arange(90) * 7 % 60, np.arange(119, 70, -1))], None),
}


class Witness(GaussianNB):
    def fit(self, X, y):
        self.rows_ = X["row"].tolist()
        return super().fit(X, y)


def run(cv, groups=None, X=X):
    return cvagg.evaluate(Witness(), X, y, cv=cv, groups=groups, keep_models=True)


def with_training(result, arrays):
    return Saved(result).with_training(arrays).load()


def assert_same(again, first):
    assert [model.rows_ for model in again.models] == [model.rows_ for model in first.models]
    pd.testing.assert_frame_equal(again.predictions, first.predictions)
    pd.testing.assert_frame_equal(again.by("fold"), first.by("fold"))
    assert again.provenance["splitter"] == first.provenance["splitter"]
    assert cvagg.compare({"a": again, "b": first}).pairwise()["difference"].item() == 0


@pytest.mark.parametrize("name", SPLITTERS)
def test_a_loaded_result_gives_the_same_rows_in_the_same_order(name, tmp_path):
    first = run(*SPLITTERS[name])
    first.save(tmp_path / "r")
    assert_same(run(cvagg.load(tmp_path / "r")), first)


@pytest.mark.parametrize("name", SPLITTERS)
def test_without_a_record_of_its_training_rows_a_result_is_refused(name):
    with pytest.raises(ValueError, match=r"trained on.*splitter"):
        run(with_training(run(*SPLITTERS[name]), None))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 30)), min_size=1, max_size=6))
def test_any_training_rows_come_back(runs):
    train = np.concatenate([np.arange(start, min(start + size, 100)) for start, size in runs])
    first = run([(np.append(train, [0, 1, 2, 3]), np.arange(100, N))])
    assert run(first).models[0].rows_ == first.models[0].rows_


def test_the_record_is_small():
    rows = np.arange(3000)
    walk = cvagg.WalkForward(DAYS[rows % N], period="week", gap="2D")

    def size(cv):
        result = cvagg.evaluate(DummyClassifier(), rows[:, None], rows % 2, cv=cv)
        return len(Saved(result).training["positions"])

    assert [size(10), size(ms.TimeSeriesSplit(4)), size(walk)] == [0, 6, 8]


def test_millions_of_shuffled_rows_are_not_recorded():
    rows = np.arange(100_000)
    fit = partial(cvagg.evaluate, DummyClassifier(), rows[:, None], rows % 2)
    first = fit(cv=ms.ShuffleSplit(43, test_size=50, random_state=0))
    assert Saved(first).training is None
    with pytest.raises(ValueError, match=r"trained on.*splitter"):
        fit(cv=first)


@pytest.mark.parametrize(
    "damage",
    [
        lambda rows: {"forms": rows["forms"][1:]},
        lambda rows: {"forms": rows["forms"] + np.array([1, 0, 0])},
        lambda rows: {"positions": rows["positions"][2:]},
        lambda rows: {"positions": rows["positions"].astype(int) + 300},
        lambda rows: {"positions": rows["positions"] * 1.0},
        lambda rows: {"group": np.zeros(3, dtype=int)},
    ],
)
def test_a_damaged_record_is_refused(damage):
    first = run(ms.TimeSeriesSplit(3))
    rows = Saved(first).training
    assert_same(run(with_training(first, rows)), first)
    with pytest.raises(ValueError, match="damaged"):
        run(with_training(first, rows | damage(rows)))


def test_other_features_may_be_used():
    first = run(ms.KFold(3, shuffle=True))
    again = cvagg.evaluate(GaussianNB(), X[["a"]].to_numpy(), y, cv=first)
    assert again.predictions["fold"].tolist() == first.predictions["fold"].tolist()


ORDER = np.argsort(-X["a"].to_numpy())


@pytest.mark.parametrize(
    ("rows", "truth", "message"),
    [
        (X[1:], y[1:], "X .*119.*result.*120"),
        (X.iloc[ORDER], y[ORDER], "index of X"),
        (X.to_numpy()[ORDER], y[ORDER], r"y .*\d.*row \d+.*result.*\d"),
        (X, np.c_[y, y], "y .*columns"),
    ],
)
def test_other_rows_are_refused_before_any_fit(rows, truth, message):
    first = run(3)
    CALLS.clear()
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(Spy(), rows, truth, cv=first)
    assert not CALLS


NAMED = X.set_axis([f"id{n}" for n in range(N)])
AMOUNT = np.exp(X["a"].to_numpy())
REPEATED = ms.RepeatedKFold(n_splits=2, n_repeats=3)


@pytest.mark.parametrize(
    ("rows", "truth", "same_rows"),
    [
        (X, np.log(AMOUNT), False),
        (X, np.where(AMOUNT > 1, "high", "low"), False),
        (NAMED, np.log(AMOUNT), True),
        (NAMED, np.where(AMOUNT > 1, "high", "low"), True),
        (NAMED, X["b"].to_numpy(), True),
        (NAMED, X[["b", "c"]].to_numpy(), True),
        (X, X["b"].to_numpy(), False),
        (X.iloc[ORDER].reset_index(drop=True), np.log(AMOUNT[ORDER]), False),
        (NAMED, AMOUNT[ORDER], True),
    ],
)
def test_another_target_is_taken_if_its_rows_are_shown_to_be_the_same(rows, truth, same_rows):
    first = cvagg.evaluate(DummyRegressor(), X.set_axis(rows.index), AMOUNT, cv=REPEATED)
    model = DummyClassifier() if truth.dtype.kind == "U" else DummyRegressor()
    if same_rows:
        again = cvagg.evaluate(model, rows, truth, cv=first)
        assert again.predictions["fold"].equals(first.predictions["fold"])
    else:
        with pytest.raises(ValueError, match=r"another target.*index"):
            cvagg.evaluate(model, rows, truth, cv=first)


BY_CLASS = np.arange(N) // 60
WITHIN_CLASS = np.lexsort((X["b"], BY_CLASS))
FLAGS = np.random.default_rng(0).random((N, 40)) < np.linspace(0.1, 0.9, 40)


def reuse(before, after):
    first = cvagg.evaluate(DummyClassifier(), before, BY_CLASS, groups=np.arange(N) // 5)
    return cvagg.evaluate(DummyClassifier(), after, BY_CLASS, cv=first)


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: X.to_numpy()[rows],
        lambda rows: pl.DataFrame(X.to_numpy()[rows]),
        lambda rows: pd.DataFrame({"n": range(N), "one": 1, "a": X["a"].to_numpy()[rows]}),
        lambda rows: pd.DataFrame({"day": DAYS.tz_localize("UTC")[rows], "all": [[]] * N}),
        lambda rows: np.c_[FLAGS[:, :9], X["a"]][rows],
        lambda rows: FLAGS[rows],
        lambda rows: sparse.csr_array(FLAGS[rows]),
        lambda rows: [f"text {row}" for row in rows],
        lambda rows: X.to_numpy()[rows, :4].reshape(N, 2, 2),
    ],
)
def test_rows_that_moved_within_their_class_are_refused(form):
    before = form(np.arange(N))
    assert reuse(before, form(np.arange(N)))
    with pytest.raises(ValueError, match=r"column of X.*another order.*index"):
        reuse(before, form(WITHIN_CLASS))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (X, X[X.columns[::-1]]),
        (X, X[["d"]].assign(new=X["a"] ** 2)),
        (X, X * 2),
        (X, X.astype("float32").to_numpy()),
        (X, sparse.csr_array(X.to_numpy())),
        (FLAGS, FLAGS[:, ::-1]),
        (FLAGS[:, :1], FLAGS[WITHIN_CLASS, :1]),  # a new flag with as many ones
        (X[["a", "b", "c"]] > X.median()[:3], X[["b", "d", "a"]].shift(1).fillna(0).rank() > 60),
        (X[["row"]], X[["row"]].assign(rank=X["a"].rank() - 1)),
        (X[["a"]].assign(rank=X["a"].rank()), X[["a"]].assign(rank=X["b"].rank())),
        (NAMED[["a"]].rank(), NAMED[["b"]].rank()),
    ],
)
def test_other_columns_of_the_same_rows_are_taken(before, after):
    assert len(reuse(before, after).predictions) == N


def test_results_without_whole_folds_are_refused():
    failed = quietly(cvagg.evaluate, Fragile(), X.to_numpy(), y, error_score=np.nan)
    subset = run(3).subset(X["a"] > 0)
    for part in (failed, subset, with_training(failed, None), with_training(subset, None)):
        with pytest.raises(ValueError, match=r"part of.*folds"):
            run(part)
    with pytest.raises(ValueError, match=r"trained on.*splitter"):
        run(cvagg.from_predictions(y, y, fold=np.arange(N) % 3))
    with pytest.raises(ValueError, match="has no rows"):
        run(cvagg.from_counts([[1, 2], [3, 4]], labels=[0, 1]))


@pytest.mark.parametrize("name", ["unseeded", "panel"])
def test_every_entry_point_takes_a_result(name):
    first, model = run(*SPLITTERS[name]), DummyClassifier()
    search = cvagg.PooledGridSearchCV(model, {"strategy": ["prior"]}, cv=first).fit(X, y)
    loop = cvagg.PooledCV(first)
    for fold in loop.folds(X, y):
        fold.record(y[fold.test])
    results = {
        "first": first,
        "own loop": loop.result(),
        "drop-in": cvagg.cross_val_score(model, X, y, cv=first).result,
        "search": search.best_result_,
    }
    assert len(cvagg.compare(results, scoring="accuracy").summary()) == 4
    assert_same(run(results["drop-in"]), first)
    assert_same(run(loop), first)
    assert_same(run(cvagg.PooledCV(first)), first)
