"""WalkForward against a row-by-row reading of its definition."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import TimeSeriesSplit

from cvagg import WalkForward

CLOCK_CHANGES = [
    ("UTC", "2012-12-31"),
    ("America/New_York", "2013-03-10"),
    ("America/New_York", "2013-11-03"),
    ("America/Sao_Paulo", "2017-10-15"),  # no midnight
    ("America/Asuncion", "2017-10-01"),  # no midnight, on the first of a quarter
    ("America/Havana", "2020-11-01"),  # two midnights, on the first of a month
    ("Australia/Lord_Howe", "2013-10-06"),  # half an hour
    ("Pacific/Apia", "2011-12-30"),  # a whole day skipped
]
FIRST_DAY = {
    "day": lambda day: day,
    "week": lambda day: day - timedelta(days=day.weekday()),
    "month": lambda day: day.replace(day=1),
    "quarter": lambda day: day.replace(month=(day.month - 1) // 3 * 3 + 1, day=1),
    "year": lambda day: day.replace(month=1, day=1),
}


def brute_force(times, labels, starts, gap, window):
    """`starts` holds the start of each row's own period."""
    rows = sorted(range(len(times)), key=times.__getitem__)
    folds = [
        (
            [
                row
                for row in rows
                if times[row] < start - gap
                and labels[row] < start
                and (window is None or times[row] >= start - gap - window)
            ],
            [row for row in rows if starts[row] == start],
        )
        for start in sorted(set(starts))
    ]
    return [(train, test) for train, test in folds if train]


def check(cv, expected):
    if not expected:
        with pytest.raises(ValueError, match=r"one period|nothing to train on"):
            cv.split()
        return
    assert [(train.tolist(), test.tolist()) for train, test in cv.split()] == expected
    assert cv.get_n_splits() == len(set(cv.describe().index)) == len(expected)


@pytest.mark.parametrize(("zone", "day"), CLOCK_CHANGES)
@given(
    rows=st.lists(st.tuples(st.integers(-100, 100), st.integers(-5, 60)), min_size=6, max_size=40),
    period=st.sampled_from(["day", "day", *FIRST_DAY]),
    stretch=st.sampled_from([1, 1, 48]),
    gap=st.sampled_from([0, 1, 24]),
    window=st.sampled_from([None, timedelta(hours=5), timedelta(days=2)]),
    units=st.tuples(*[st.sampled_from(["s", "us", "ns"])] * 2),
)
def test_calendar_folds_across_clock_changes(zone, day, rows, period, stretch, gap, window, units):
    zone, half_hour, gap = ZoneInfo(zone), timedelta(minutes=30), timedelta(hours=gap)

    def midnight(date):
        return datetime(date.year, date.month, date.day, tzinfo=zone).astimezone(UTC)

    change = midnight(datetime.fromisoformat(day))
    times = [change + step * stretch * half_hour for step, _ in rows]
    labels = [time + delay * half_hour for time, (_, delay) in zip(times, rows, strict=True)]
    starts = [midnight(FIRST_DAY[period](time.astimezone(zone).date())) for time in times]
    cv = WalkForward(
        pd.DatetimeIndex(times).tz_convert(zone).as_unit(units[0]),
        label_time=pd.DatetimeIndex(labels).as_unit(units[1]),
        period=period,
        gap=gap,
        window=window,
    )
    check(cv, brute_force(times, labels, starts, gap, window))


@settings(max_examples=100)
@given(
    rows=st.lists(st.tuples(st.integers(-30, 30), st.integers(-3, 12)), min_size=1, max_size=40),
    period=st.integers(1, 15),
    gap=st.integers(0, 5),
    window=st.none() | st.integers(1, 20),
    tenths=st.booleans(),
)
def test_numeric_folds(rows, period, gap, window, tenths):
    def scaled(value):
        return np.divide(value, 10) if tenths and value is not None else value

    times, labels = [time for time, _ in rows], [sum(row) for row in rows]
    starts = [time - (time - min(times)) % period for time in times]
    given = {"label_time": labels, "period": period, "gap": gap, "window": window}
    cv = WalkForward(scaled(times), **{name: scaled(value) for name, value in given.items()})
    check(cv, brute_force(times, labels, starts, gap, window))


@given(
    times=st.lists(st.integers(-(2**63), 2**63 - 1), min_size=6, unique=True)
    | st.lists(st.floats(-1e300, 1e300), min_size=6, unique=True)
    | st.lists(st.integers(2**60, 2**60 + 50), min_size=6, unique=True),
    n_splits=st.integers(2, 5),
)
def test_blocks_are_time_series_split_on_the_distinct_times(times, n_splits):
    times = np.array(times + times[::2])
    order, distinct = np.argsort(times, kind="stable"), np.unique(times)
    expected = [
        tuple(order[np.isin(times[order], distinct[side])].tolist() for side in fold)
        for fold in TimeSeriesSplit(n_splits).split(distinct)
    ]
    check(WalkForward(times, n_splits=n_splits), expected)
