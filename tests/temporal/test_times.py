from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import cvagg

TEXT = ["2013-03-01", "2013-01-01", "2013-03-01", "2014-12-01"]
DATES = [date.fromisoformat(text) for text in TEXT]
NAIVE = pd.to_datetime(TEXT)
ZONED = NAIVE.tz_localize("America/New_York")
NEW_YORK = ZoneInfo("America/New_York")


def stored(times, **design):
    rows = np.arange(len(times)) / 3
    return cvagg.from_predictions(rows, rows, time=times, task="regression", **design)


def read_times(values):
    """Each row's time, as a result holds it."""
    return pd.Index(stored(values).by(np.arange(len(values)))["start"])


def cut_periods(times, period):
    """The periods that have rows, and each row's period."""
    result = stored(times, fold=period)
    return result.by("fold").index.tolist(), result.predictions.sort_index()["fold"].tolist()


@pytest.mark.parametrize(
    "values",
    [
        TEXT,
        tuple(TEXT),
        np.array(TEXT),
        [text[:7] for text in TEXT],
        [text.replace("-", "") for text in TEXT],
        [TEXT[0], "2013-01-01T00:00", "2013-03-01 00:00:00.000", TEXT[3]],
        DATES,
        [*DATES[:3], datetime(2014, 12, 1)],
        list(NAIVE),
        list(NAIVE.to_numpy()),
        *(np.array(TEXT, dtype=f"M8[{unit}]") for unit in ["M", "D", "s", "ms", "us", "ns"]),
        NAIVE.to_period("M"),
        list(NAIVE.to_period("M")),
        pd.Series(NAIVE, index=[9, 8, 7, 6], name="day"),
        pd.Series(NAIVE).astype("category"),
        pd.Categorical(TEXT, categories=["unused", *set(TEXT)]),
        pd.Series(TEXT, dtype="string"),
        pd.Series(TEXT, dtype=pd.ArrowDtype(pa.string())),
        pd.Series(DATES, dtype="date32[pyarrow]"),
        pd.Series(NAIVE).astype("timestamp[ms][pyarrow]"),
        pl.Series(TEXT),
        pl.Series(TEXT, dtype=pl.Categorical),
        pl.Series(DATES),
    ],
)
def test_every_form_of_the_same_days_reads_alike(values):
    times = read_times(values)
    assert isinstance(times, pd.DatetimeIndex)
    assert list(times) == list(NAIVE)


@pytest.mark.parametrize(
    "values",
    [
        ZONED,
        list(ZONED),
        pd.Series(ZONED).astype("category"),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(ZONED))),
        pa.array(ZONED),
        pl.from_pandas(pd.Series(ZONED)),
    ],
)
def test_the_zone_is_kept(values):
    times = read_times(values)
    assert str(times.tz) == "America/New_York"
    assert list(times) == list(ZONED)


@pytest.mark.parametrize(
    "values",
    [
        [3, 1, 2],
        [3, 1.0, 2],
        [Decimal(3), Decimal(1), Decimal(2)],
        *(np.array([3, 1, 2], dtype=dtype) for dtype in ["u1", "u8", "f2", "f4"]),
        *(pd.Series([3, 1, 2], dtype=t) for t in ["Int8", "Float64", "category", "int64[pyarrow]"]),
        pl.Series([3, 1, 2]),
    ],
)
def test_numbers_stay_numbers_and_are_signed(values):
    assert (read_times(values).to_numpy() - 2).tolist() == [1, -1, 0]


def test_large_integers_stay_exact():
    assert read_times([2**60 + 1, 2**60]).tolist() == [2**60 + 1, 2**60]


@pytest.mark.parametrize("as_text", [False, True])
def test_one_offset_is_kept_and_several_are_instants(as_text):
    def read(*hours):
        values = [datetime(2013, 1, 1, tzinfo=timezone(timedelta(hours=h))) for h in hours]
        times = read_times([v.isoformat() for v in values] if as_text else values)
        assert list(times) == values
        return times[0].utcoffset()

    assert read(9, 9) == timedelta(hours=9)
    assert read(9, -5, 0) == timedelta(0)


def test_the_two_passes_of_a_repeated_hour_stay_apart():
    values = [datetime(2013, 11, 3, 1, 30, tzinfo=NEW_YORK, fold=fold) for fold in [0, 1] * 40]
    assert [t.timestamp() for t in read_times(values)] == [v.timestamp() for v in values]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        *(
            ([TEXT[0], TEXT[0], text], r"row 2 .*ISO 8601.*format=")
            for text in [
                "01/02/2013",
                "01-02-03",
                "2013/01/02",
                "01022013",
                "2013-02-30",
                "now",
                "",
            ]
        ),
        ([TEXT[0], None], "row 1 .*missing.*Drop"),
        ([1.0, np.nan], "row 1 .*missing"),
        (pd.to_datetime([TEXT[0], None]), "row 1 .*missing"),
        (pd.Series([1, None], dtype="Int64"), "row 1 .*missing"),
        (pd.Categorical([TEXT[0], None]), "row 1 .*missing"),
        (pd.Series([DATES[0], None], dtype="date32[pyarrow]"), "row 1 .*missing"),
        (pl.Series([DATES[0], None]), "row 1 .*missing"),
        ([1.0, np.inf], "row 1 .*finite"),
        (["2013-01-01T00:00Z"] * 2 + ["2013-01-01T00:00"], "row 2 .*no time zone.*tz_localize"),
        ([datetime(2013, 1, 1), datetime(2013, 1, 1, tzinfo=UTC)], "row 1 .*has a time zone"),
        ([DATES[0], 5], "row 1 .*same kind"),
        ([True, False], "row 0 .*same kind"),
        (pd.to_timedelta([1, 2], unit="D"), "row 0 .*same kind"),
        (np.zeros((3, 2)), r"\(3, 2\).*one column"),
    ],
)
def test_bad_times_name_the_argument_and_the_row(values, message):
    with pytest.raises(ValueError, match=f"label_time.*{message}"):
        cvagg.WalkForward(np.arange(len(values)), label_time=values).split()


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        ("day", ["2013-04-01", "2012-12-31", "2013-01-06"]),
        ("week", ["2013-W14", "2013-W01", "2013-W01"]),
        ("month", ["2013-04", "2012-12", "2013-01"]),
        ("quarter", ["2013-Q2", "2012-Q4", "2013-Q1"]),
        ("year", ["2013", "2012", "2013"]),
        ("2 months", ["2013-04", "2012-12", "2012-12"]),
        ("7 days", ["2013-04-01", "2012-12-31", "2012-12-31"]),
        ("6h", ["2013-04-01 01:00", "2012-12-31 18:00", "2013-01-06 18:00"]),
        ("1ms", ["2013-04-01 02:00", "2012-12-31 23:00", "2013-01-06 23:59"]),
    ],
)
def test_periods_are_cut_in_the_zone_of_the_times(period, expected):
    times = pd.to_datetime(["2013-04-01 02:00", "2012-12-31 23:00", "2013-01-06 23:59"])
    names, by_row = cut_periods(times.tz_localize(NEW_YORK), period)
    assert [name.removesuffix(":00.000") for name in by_row] == expected
    assert names == sorted(set(by_row))


def test_a_period_may_be_a_timedelta():
    times = pd.to_datetime(["2013-04-01 02:00", "2012-12-31 23:00", "2013-01-06 23:59"])
    cv = cvagg.WalkForward(times.tz_localize(NEW_YORK), period=timedelta(days=7))
    assert cv.describe()["train_rows"].to_dict() == {"2013-04-01": 2}


def test_fractional_periods_do_not_drift():
    cv = cvagg.WalkForward(np.arange(-5, 30) / 10, period=0.1)
    assert [test.tolist() for _, test in cv.split()] == [[row] for row in range(1, 35)]
    assert list(cv.describe().index[3:8]) == ["-0.1", "0", "0.1", "0.2", "0.3"]


def test_a_repeated_hour_gets_two_names():
    times = pd.date_range("2013-11-03", periods=4, freq="h", tz=NEW_YORK)
    names, _ = cut_periods(times, "1h")
    assert [name[11:] for name in names] == ["00:00", "01:00-0400", "01:00-0500", "02:00"]
