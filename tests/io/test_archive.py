import datetime as dt
import enum
import pickle
import subprocess
import uuid
from decimal import Decimal
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    fbeta_score,
    make_scorer,
    precision_score,
)
from sklearn.model_selection import RepeatedStratifiedKFold, ShuffleSplit
from sklearn.neighbors import KNeighborsClassifier

import cvagg

from ..support import quietly

X, Y = make_classification(60, 5, random_state=0)
DAYS = pd.DatetimeIndex(["2021-10-30", "2021-10-31", "2021-11-01", "2022-03-01"])
ODD_VALUES = [
    *(None, True, 2**70, 1.5, float("inf"), "é\ud800", b"\xff", Decimal("1.10"), uuid.UUID(int=7)),
    *(dt.date(2020, 2, 29), dt.time(1, 2), dt.timedelta(1, 2, 3), dt.datetime(2020, 1, 1, 5)),
    dt.datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    *(pd.Timestamp(1, tz="Asia/Tokyo"), pd.Timedelta(1), pd.Period("2020Q1"), pd.Interval(0, 1)),
    *((1, ("a", 2.0)), pd.NA, pd.NaT, np.float32(0.1), np.uint64(2**63), np.datetime64(5, "ns")),
]
INDEXES = {
    "range": pd.RangeIndex(10, 2, -2, name="id"),
    "integers": pd.Index([3, 1, 2, 2], dtype="int32", name=("a", 1)),
    "floats": pd.Index([0.5, np.nan, 1, 2]),
    "text": pd.Index(["a", "NA", None, ""]),
    "objects": pd.Index(["a", "b", "c", "d"], dtype=object),
    "nullable text": pd.Index(["a", None, "c", "d"], dtype="string"),
    "nullable integers": pd.Index([1, None, 3, 2**60], dtype="Int64"),
    "nullable booleans": pd.Index([True, None, False, True], dtype="boolean"),
    "naive": DAYS.as_unit("s"),
    "zoned": DAYS.tz_localize("Europe/Paris"),
    "offset": DAYS.tz_localize(dt.timezone(dt.timedelta(hours=-3.5))),
    "utc": DAYS.tz_localize("UTC"),
    "periods": DAYS.to_period("Q-MAR"),
    "durations": DAYS - DAYS[0],
    "dates": pd.Index(DAYS.date),
    "intervals": pd.interval_range(0, 4, closed="left"),
    "categories": pd.CategoricalIndex(["b", "a", None, "b"], ["z", "b", "a"], ordered=True),
    "levels": pd.MultiIndex.from_arrays(
        [["a", "a", None, "b"], DAYS.tz_localize("Asia/Tokyo"), pd.Categorical([1, 2, 1, 2])],
        names=["shop", None, 3],
    ),
    "arrow text": pd.Index(["a", None, "c", "d"], dtype=pd.ArrowDtype(pa.string())),
    "arrow times": pd.Index(DAYS, dtype=pd.ArrowDtype(pa.timestamp("ns", "Europe/Paris"))),
}


@pytest.fixture
def reloaded(tmp_path):
    def round_trip(result, has_rows=True):
        path = tmp_path / "run.cvagg"
        result.save(path)
        loaded = cvagg.load(path)
        for fact in "task", "labels", "pos_label", "coverage", "partial", "rule":
            assert repr(getattr(loaded, fact)) == repr(getattr(result, fact))
        if has_rows:
            pd.testing.assert_frame_equal(loaded.predictions, result.predictions, check_exact=True)
        return loaded

    return round_trip


def on_index(index):
    return cvagg.from_predictions(pd.Series(np.arange(len(index)) % 2, index), np.ones(len(index)))


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_an_index_keeps_its_type(reloaded, index):
    pd.testing.assert_index_equal(reloaded(on_index(index)).predictions.index, index, exact=True)


def test_values_keep_their_types(tmp_path):
    index = pd.Index(np.fromiter(ODD_VALUES, object), dtype=object)
    on_index(index).save(tmp_path / "a")
    loaded = cvagg.load(tmp_path / "a").predictions.index
    assert [(type(v), str(v)) for v in loaded] == [(type(v), str(v)) for v in ODD_VALUES]


@pytest.mark.parametrize(
    "names",
    [["b", "1", "NA", "b"], [True, False, True, True], np.array([3, 9, 3, 200], np.uint8), DAYS],
)
def test_labels_folds_and_groups_keep_their_types(reloaded, names):
    times = INDEXES["zoned"]
    result = cvagg.from_predictions(names, names[::-1], fold=names, groups=times, time=times)
    pd.testing.assert_frame_equal(reloaded(result).predictions, result.predictions)


def every_kind():
    model, weight = LogisticRegression(), np.arange(60.0)
    repeated = RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0)
    first, second = np.arange(60).reshape(2, 30)
    one_class_to_fit = [(second[Y[second] == 0], first), (first, second)]
    with pytest.warns(Warning, match="fail"):
        failed = cvagg.evaluate(model, X, Y, cv=one_class_to_fit, error_score=-1)
    return [
        failed,
        cvagg.evaluate(model, X, Y, cv=repeated, sample_weight=weight, tags={"data": "v3"}),
        cvagg.evaluate(
            model, X, np.append(Y[1:], 2), cv=ShuffleSplit(3, test_size=0.5, random_state=0)
        ),
        cvagg.evaluate(Ridge(), X, X[:, :2], cv=2),
        cvagg.evaluate(KNeighborsClassifier(), X, X[:, :3] > 0, cv=2),
        cvagg.from_counts([[[5, 1], [2, 7]], [[3, 0], [0, 4]]], labels=["no", "yes"]),
    ]


def test_every_kind_of_result_comes_back(reloaded):
    *_, counted = results = every_kind()
    for result in results:
        loaded = reloaded(result, has_rows=result is not counted)
        assert loaded.checks() == result.checks()
        pd.testing.assert_frame_equal(loaded.summary(), result.summary())
        assert loaded.provenance.items() >= result.provenance.items()


def test_metrics_keep_their_definitions(reloaded):
    scoring = {
        "f2 of no": make_scorer(fbeta_score, beta=2, pos_label="no"),
        "lenient": make_scorer(precision_score, zero_division=1, greater_is_better=False),
        "loss": "neg_log_loss",
        "by name": "adjusted_rand_score",
        "own": make_scorer(lambda truth, said: np.mean(truth == said)),
        "on the model": lambda model, X, y: model.coef_[0, 0],
    }
    y = np.array(["no", "yes"])[Y]
    result = cvagg.evaluate(LogisticRegression(), X, y, cv=3, scoring=scoring, pos_label="yes")
    loaded, rows = reloaded(result), result.predictions
    pd.testing.assert_frame_equal(loaded.summary(), result.summary())
    live = ["f2 of no", "lenient", "loss", "by name"]
    pd.testing.assert_frame_equal(loaded.by(X[:, 0] > 0, live), result.by(X[:, 0] > 0, live))
    assert loaded.pooled("f1") == pytest.approx(f1_score(y, rows.y_pred, pos_label="yes"))


def test_what_cannot_be_kept_is_refused_before_writing(tmp_path):
    path, colour = tmp_path / "run.cvagg", enum.StrEnum("Colour", "red blue")
    path.write_text("old")
    with pytest.raises(ValueError, match=r"index.*Colour"):
        on_index(pd.Index(list(colour), dtype=object)).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_git_commit_is_that_of_the_first_save(tmp_path, monkeypatch):
    def saved(result):
        result.save("a")
        return cvagg.load("a")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    outside = saved(on_index(DAYS))
    assert outside.provenance["git_commit"] is None
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "a"], check=True)
    head = subprocess.check_output([*git, "log", "--format=%H"], text=True).strip()
    assert saved(on_index(DAYS)).provenance["git_commit"] == head
    assert saved(outside).provenance["git_commit"] is None


def test_a_replayed_scorer_keeps_its_undefined_folds_and_its_interval(tmp_path):
    own = make_scorer(lambda truth, said: precision_score(truth, said))
    said = (Y == 1) & (np.arange(60) >= 20)
    result = cvagg.from_predictions(Y, said, fold=np.arange(60) // 20)
    result = result.with_scoring({"own": own, "named": "adjusted_rand_score"})
    result.save(tmp_path / "run.cvagg")
    assert result.summary().n_undefined["own"] == 1
    for copy in cvagg.load(tmp_path / "run.cvagg"), pickle.loads(pickle.dumps(result)):
        pd.testing.assert_frame_equal(copy.summary(), result.summary())
        assert copy.by(Y, "named").equals(result.by(Y, "named"))


def test_a_scorer_that_refuses_the_pool_keeps_its_fold_scores(reloaded):
    def picky(truth, said):
        if len(truth) > 20:
            raise ValueError("too many rows")
        return np.mean(truth == said)

    result = quietly(cvagg.evaluate, LogisticRegression(), X, Y, scoring=make_scorer(picky))
    for copy in reloaded(result), pickle.loads(pickle.dumps(result)):
        pd.testing.assert_frame_equal(copy.summary(), result.summary())


def test_recorded_scores_keep_their_headline(reloaded):
    function = partial(average_precision_score, pos_label=1)  # wrapped, so a file cannot name it
    scoring = {"ap": make_scorer(function, response_method="predict_proba")}
    result = cvagg.evaluate(KNeighborsClassifier(), X, Y, scoring=scoring)  # with few positives
    row = reloaded(result).summary().loc["ap"]
    assert row["headline"] == result.headline("ap") == row["pooled"] != row["mean"]


def test_the_order_of_categories_is_kept(reloaded):
    grades = pd.Categorical.from_codes([0, 1, 2, 2], ["low", "mid", "high"], ordered=True)
    result = cvagg.from_predictions(grades, grades[[0, 2, 2, 1]]).with_scoring("kappa_linear")
    assert reloaded(result).pooled("kappa_linear") == result.pooled("kappa_linear")
