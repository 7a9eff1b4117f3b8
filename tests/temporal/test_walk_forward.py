import pickle
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import cvagg
from cvagg import WalkForward

DAYS = pd.date_range("2013-01-01", "2013-06-30")


@pytest.fixture
def X():
    """Three rows a day for half a year, shuffled."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": DAYS.repeat(3), "x": rng.normal(size=3 * len(DAYS))})
    return table.assign(known=table.day + timedelta(days=7)).sample(frac=1, random_state=0)


def folds(cv, X=None):
    return [(train.tolist(), test.tolist()) for train, test in cv.split(X)]


def model():
    return make_pipeline(make_column_transformer(("passthrough", ["x"])), Ridge())


def test_rows_of_one_date_stay_together(X):
    splits = list(WalkForward("day").split(X))
    assert len(splits) == 5
    for train, test in splits:
        assert X.day.iloc[train].max() < X.day.iloc[test].min()


@pytest.mark.parametrize("late", [{"gap": "7D"}, {"gap": "week"}, {"label_time": "known"}])
def test_labels_known_a_week_late(X, late):
    table = WalkForward("day", period="month", n_splits=2, **late).describe(X)
    assert table.index.tolist() == ["2013-05", "2013-06"]
    assert table.loc["2013-05"].to_dict() == {
        "train_start": pd.Timestamp("2013-01-01"),
        "train_end": pd.Timestamp("2013-04-23"),
        "train_rows": 3 * 113,
        "test_start": pd.Timestamp("2013-05-01"),
        "test_end": pd.Timestamp("2013-05-31"),
        "test_rows": 3 * 31,
        "purged_rows": 3 * 7,
    }


def test_a_window_of_months_follows_the_calendar_and_ends_at_the_gap():
    days = DAYS.tz_localize("America/New_York")
    table = WalkForward(days, period="month", window="2 months", gap="month").describe()
    assert table.train_start.dt.strftime("%m-%d").tolist() == ["01-01", "01-01", "02-01", "03-01"]
    assert table.train_end.dt.strftime("%m-%d").tolist() == ["01-31", "02-28", "03-31", "04-30"]
    assert table.purged_rows.tolist() == [28, 31, 30, 31]


def evaluated(times, **settings):
    rows, cv = np.arange(len(times)) / 3, WalkForward(times, **settings)
    return cvagg.evaluate(DummyRegressor(), rows[:, None], rows, cv=cv, scoring="mae")


def skipped(result):
    """The printout's sentences on skipped periods."""
    return re.findall(r"(?i)skipped [^.]*", " ".join(str(result).split()))


def test_skipped_periods_are_reported():
    days = DAYS[DAYS.month != 4]
    result = evaluated(days, period="month", gap="month")
    assert result.by("fold").index.tolist() == ["2013-03", "2013-05", "2013-06"]
    assert result.by(np.arange(len(days)))["start"].tolist() == list(days[days.month > 2])
    empty, untrained = skipped(result)
    assert re.search(r"\b1 period.*no rows.*2013-04", empty)
    assert re.search(r"\b1 period.*train.*2013-02", untrained)
    assert not skipped(evaluated(days, period="month", gap="month", n_splits=2))


def test_a_long_empty_run_is_counted_without_being_built():
    (note,) = skipped(evaluated([0, 0, 10**12, 10**12], period=1))
    assert re.search(r"999,999,999,999 .*no rows.*1, 2, 3\b.*999,999,999,996", note)


def test_a_gap_finer_than_the_times_is_not_rounded_away():
    seconds = np.arange(4).astype("M8[s]")
    assert folds(WalkForward(seconds, n_splits=1, gap="1500ms")) == [([0], [2, 3])]
    assert folds(WalkForward(seconds, n_splits=1, gap="500ms")) == [([0, 1], [2, 3])]


def test_a_far_off_label_time_never_trains():
    labels = ["2013-01-01", "9999-12-31", "2013-01-03"]
    cv = WalkForward(DAYS[:3].as_unit("ns"), period="day", label_time=np.array(labels, "M8[D]"))
    assert folds(cv) == [([0], [1]), ([0], [2])]


def test_columns_levels_and_values_agree(X):
    expected = folds(WalkForward(X.day, period="month", label_time=X.known))
    by_name = WalkForward("day", period="month", label_time="known")
    for data in [X, X.set_index("day"), X.set_index(["known", "day"]), pl.from_pandas(X)]:
        assert folds(by_name, data) == expected
    by_value = WalkForward(X.day.to_numpy(), period="month", label_time=list(X.known))
    for data in [X, X.x.tolist(), sparse.csr_array(X[["x"]].to_numpy())]:
        assert folds(by_value, data) == expected


def test_nothing_is_remembered_between_calls(X):
    cv = WalkForward("day", period="month")
    assert cv.describe(X).index[0] == "2013-02"
    X["day"] += pd.DateOffset(years=1)
    assert cv.describe(X).index[0] == "2014-02"


def test_changing_one_fold_leaves_the_next_alone():
    cv, seen = WalkForward(DAYS, period="month"), []
    for train, test in cv.split():
        seen.append((train.tolist(), test.tolist()))
        train[:] = test[:] = 0
    assert seen == folds(cv)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_search_in_scikit_learn(X, routing):
    y = X.x + X.day.dt.month

    def search(cv):
        return GridSearchCV(model(), {"ridge__alpha": [1, 100]}, cv=cv)

    expected = []
    for month in (5, 6):
        past, now = X.day.dt.month < month, X.day.dt.month == month
        months = X.day.dt.month[past]
        inner = [(np.flatnonzero(months < m), np.flatnonzero(months == m)) for m in range(2, month)]
        expected.append(search(inner).fit(X[past], y[past]).score(X[now], y[now]))
    with sklearn.config_context(enable_metadata_routing=routing):
        inner = clone(search(WalkForward("day", period="month")))
        scores = cross_val_score(inner, X, y, cv=WalkForward(X.day, period="month", n_splits=2))
    assert scores == pytest.approx(expected)


def test_pickle_and_repr(X):
    cv = WalkForward(X.day, period="month", label_time="known")
    assert folds(pickle.loads(pickle.dumps(cv)), X) == folds(cv, X)
    assert repr(cv) == "WalkForward(time=<543 times>, period='month', label_time='known')"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time": 5}, "time.*5.*column name"),
        ({"time": "date"}, "'date'.*column.*'day', 'x'"),
        ({"time": DAYS}, "181.*543.*nested.*column name"),
        ({"label_time": DAYS}, "label_time.*181"),
        ({"label_time": "x"}, "label_time.*numbers"),
        ({"label_time": DAYS.repeat(3).tz_localize("UTC")}, "time zone.*tz_localize"),
        ({"time": [None, *DAYS.repeat(3)[1:]]}, "time .*row 0 .*missing"),
        *(({"n_splits": n}, "whole number") for n in [0, 2.5, True]),
        *(
            ({"gap": text}, "gap.*length of time")
            for text in ["3M", "3m", "MS", "1MS", "7", "", "1.5 months", np.nan, True]
        ),
        ({"gap": "-1 day"}, "longer than zero"),
        ({"window": timedelta(0)}, "longer than zero"),
        ({"gap": 7}, "no unit"),
        ({"time": "x", "period": "month"}, "needs datetimes"),
        ({"period": "year"}, "shorter period"),
        ({"period": "month", "n_splits": 6}, "at most 5"),
        ({"period": "month", "gap": "year"}, "to train on.*gap"),
        ({"n_splits": 181}, "182 distinct times"),
    ],
)
def test_bad_settings_name_the_fix(X, settings, message):
    with pytest.raises(ValueError, match=message):
        WalkForward(**{"time": "day", **settings}).split(X)


@pytest.mark.parametrize("gap", [0, "0D", timedelta(0)])
def test_a_gap_of_zero_is_no_gap(gap):
    assert folds(WalkForward(DAYS, gap=gap)) == folds(WalkForward(DAYS))


def test_a_series_in_another_order_is_refused(X):
    with pytest.raises(ValueError, match=r"time.*reindex"):
        WalkForward(X.day.sort_index()).split(X)


def test_a_name_needs_x_unless_the_count_is_given():
    assert WalkForward("day", n_splits=3).get_n_splits() == 3
    with pytest.raises(ValueError, match="needs X"):
        WalkForward("day").describe()


def test_no_times_at_all_are_refused():
    with pytest.raises(ValueError, match=r"time.*empty"):
        WalkForward(np.array([], dtype="M8[s]"), period="day").get_n_splits()
