"""Times and lengths of time as users write them, and the named periods that cut time up."""

import re
from datetime import date, timedelta, tzinfo
from decimal import Decimal
from math import isfinite
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.columns import plain

# Matched against text whose digits are all turned to 0: millions of rows have few such shapes.
_ISO_SHAPE = re.compile(
    r"0000(-00)?|(0000-00-00|0{8})"
    r"([T ]00(:?00(:?00(\.0+)?)?)?(?P<offset> ?(Z|[+-]00(:?00)?))?)?"
)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_NOT_ISO = (
    "is not an ISO 8601 time such as '2013-03-31' or '2013-03-31T18:30:00+02:00'. Parse the text "
    "first, with pandas.to_datetime(..., format=...)."
)

NAMED_EMPTY = 3  # empty periods after each occupied one that a grid is sure to hold, and can name
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1}
DAYS_IN = {"week": 7, "day": 1}
DAY = pd.Timedelta(days=1).as_unit("s")

# No "m" or "M": a gap of three minutes, where three months were meant, would leak in silence.
_SPELLINGS = {
    "year": "y year years",
    "quarter": "q quarter quarters",
    "month": "mo month months",
    "week": "w week weeks",
    "day": "d day days",
    "hour": "h hour hours",
    "minute": "min minute minutes",
    "second": "s sec second seconds",
    "millisecond": "ms",
    "microsecond": "us",
    "nanosecond": "ns",
}
_UNITS = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
# "MS" is pandas' month start, and must not pass for milliseconds.
_TEXT = re.compile(r"(?P<count>-?\d+(\.\d+)?)? *(?!MS)(?P<word>[A-Za-z]+)")


class Grid(NamedTuple):
    """Periods in time order. It holds every period with rows, but may skip long empty runs."""

    starts: pd.Index
    names: np.ndarray
    numbers: np.ndarray  # each period's place in the unbroken sequence


def read_times(values: Any, name: str) -> pd.Index:
    """Read the argument `name` as a DatetimeIndex, or as an int64 or float64 Index.

    A date or a period stands for its first instant. One zone is kept, and several become UTC.
    """
    column = _as_column(values, name)
    _refuse(column.isna(), column, name, "is missing. Drop such rows, or fill in their times.")
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).rename(None)
    content = pd.api.types.infer_dtype(column)
    if content == "period":
        return pd.PeriodIndex(column).to_timestamp().rename(None)
    if content in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        numbers = pd.to_numeric(column.to_numpy())
        _refuse(np.isinf(numbers), column, name, "is not finite. Drop such rows.")
        # Signed and wide, so that taking a gap away cannot wrap around.
        whole = numbers.dtype.kind in "iu" and numbers.max(initial=0) < 2**63
        return pd.Index(numbers.astype(np.int64 if whole else np.float64, copy=False), copy=False)
    if content == "string":
        return _read_text(column, name)
    if content not in ("date", "datetime", "datetime64"):
        odd = [not isinstance(value, date | np.datetime64) for value in column]
        kinds = "datetimes, dates, periods, ISO 8601 text or numbers"
        _refuse(
            odd, column, name, f"is no datetime. Give every row the same kind of time: {kinds}."
        )
    zones = [getattr(value, "tzinfo", None) for value in column]
    _refuse_mixed_zones(np.array([zone is not None for zone in zones]), column, name)
    times = pd.to_datetime(column.to_numpy(), utc=True, cache=False)
    # By name, since pytz has one object for a zone's summer and another for its winter.
    return times.tz_convert(zones[0]) if len(set(map(str, zones))) == 1 else times


def instants(times: pd.Index) -> np.ndarray:
    """Return plain numbers that order and compare as the times do, in the index's own unit."""
    return times.asi8 if isinstance(times, pd.DatetimeIndex) else times.to_numpy()


def _as_column(values: Any, name: str) -> pd.Series:
    """Return a Series that is neither categorical nor Arrow-backed."""
    if isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        column = pd.Series(values, copy=False)
        if isinstance(column.dtype, pd.CategoricalDtype):
            categories = column.cat.categories.array
            column = pd.Series(categories.take(column.cat.codes.to_numpy(), allow_fill=True))
        if not isinstance(column.dtype, pd.ArrowDtype) or column.dtype.kind != "M":
            return column
        values = column.array.__arrow_array__()
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}. Pass one column, with a time per row.")
    column = pd.Series(array, dtype=object if array.dtype.kind in "OU" else None, copy=False)
    # polars and Arrow hand NumPy bare UTC, and keep the zone on their type.
    polars_zone = getattr(getattr(values, "dtype", None), "time_zone", None)
    zone = polars_zone or getattr(getattr(values, "type", None), "tz", None)
    return column.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else column


def _read_text(column: pd.Series, name: str) -> pd.DatetimeIndex:
    """Parse each distinct text once. pandas alone would also take "now" and "2013/1/2"."""
    codes, texts = pd.factorize(column.to_numpy())
    shapes = np.array([text.encode().translate(_DIGITS_TO_ZERO) for text in texts], dtype=object)
    shape_codes, shapes = pd.factorize(shapes)
    matches = [_ISO_SHAPE.fullmatch(shape.decode()) for shape in shapes]
    _refuse(np.array([not match for match in matches])[shape_codes][codes], column, name, _NOT_ISO)
    offset_at = np.array([match.start("offset") for match in matches if match])[shape_codes]
    _refuse_mixed_zones((offset_at > 0)[codes], column, name)
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce", cache=False)
    _refuse(times.isna()[codes], column, name, _NOT_ISO)
    if offset_at[0] < 0:
        return times.tz_localize(None)[codes]
    offsets = {text[start:] for text, start in zip(texts, offset_at.tolist(), strict=True)}
    zones: set[tzinfo] = {pd.Timestamp(f"2000-01-01T00:00{offset}").tz for offset in offsets}
    return (times.tz_convert(zones.pop()) if len(zones) == 1 else times)[codes]


def _refuse_mixed_zones(zoned: np.ndarray, column: pd.Series, name: str) -> None:
    fault = "no time zone, but row 0 has one" if zoned[0] else "a time zone, but row 0 has none"
    _refuse(
        zoned != zoned[0], column, name, f"has {fault}. Give all a zone (tz_localize), or none."
    )


def _refuse(bad: Any, column: pd.Series, name: str, fault: str) -> None:
    """Raise for the first row that `bad` marks, if any."""
    if np.any(bad):
        row = int(np.argmax(bad))
        raise ValueError(f"{name} at row {row} ({plain(column.iloc[row])!r}) {fault}")


def read_duration(value: Any, name: str, times: pd.Index | None = None) -> tuple[Any, str]:
    """Read a length of time, and check it against `times`.

    It is a count and a calendar unit, or a Timedelta and "elapsed", or a number and "number".
    """
    size, unit = _parse(value)
    if not unit:
        raise ValueError(
            f"{name}={value!r} is not a length of time. Use 'day', 'week', 'month', 'quarter' or "
            "'year', text such as '3 months', '7D', '12h' or '30min', a timedelta, or a number "
            "if the times are numbers."
        )
    if name == "gap" and not size:  # no gap, which suits any times
        return size, unit
    if not size > size * 0:
        raise ValueError(f"{name}={value!r} must be longer than zero.")
    if unit == "number" and isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"{name}={value!r} has no unit. For datetimes, write '{value} days'.")
    if unit != "number" and times is not None and times.dtype.kind != "M":
        raise ValueError(
            f"{name}={value!r} needs datetimes, but the times are plain numbers. Give {name} as a "
            "number, or convert the times with pandas.to_datetime."
        )
    return size, unit


def _parse(value: Any) -> tuple[Any, str]:
    match = _TEXT.fullmatch(value.strip()) if isinstance(value, str) else None
    if match and (unit := _UNITS.get(match["word"].lower())):
        count = float(match["count"] or 1)
        if unit in MONTHS_IN | DAYS_IN and count.is_integer():
            return int(count), unit
        value = None if unit in MONTHS_IN else pd.Timedelta(**{f"{unit}s": count})
    has_unit = isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] != "generic"
    if has_unit or isinstance(value, timedelta):
        return pd.Timedelta(value), "elapsed"
    if isinstance(value, Real) and not isinstance(value, bool | np.timedelta64) and isfinite(value):
        number: Any = value
        return float(number) if number % 1 else int(number), "number"
    return None, ""


def step_back(moments: pd.Index, length: Any, name: str) -> pd.Index:
    """Go back by months on the local calendar, and by any other length in elapsed time."""
    size, unit = read_duration(length, name, moments)
    if not size:
        return moments
    if unit == "number":
        return pd.Index([_add_steps(moment, size, -1) for moment in moments.tolist()])
    if unit in MONTHS_IN:
        clock = moments.tz_localize(None) - pd.DateOffset(months=size * MONTHS_IN[unit])
        return _when_clock_shows(clock, moments.tz)
    return moments - (size if unit == "elapsed" else size * DAYS_IN[unit] * DAY)


def cut_periods(times: pd.Index, period: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the names of the periods that have rows, in order, and each row's place among them."""
    grid = period_grid(times, period)
    codes = np.searchsorted(on_scale_of(times, grid.starts), instants(times), side="right") - 1
    occupied = np.bincount(codes, minlength=len(grid.names)) > 0
    return grid.names[occupied], (np.cumsum(occupied) - 1)[codes]


def period_grid(times: pd.Index, period: Any) -> Grid:
    """Return periods that cover `times`, counted from the one that holds the earliest."""
    size, unit = read_duration(period, "period", times)
    if unit == "elapsed" and not size % DAY:
        return _calendar_grid(times, size.days, "day")
    if unit in MONTHS_IN | DAYS_IN:
        return _calendar_grid(times, size, unit)
    earliest = times[[times.argmin()]]
    origin = earliest.item() if unit == "number" else _calendar_grid(earliest, 1, "day").starts[0]
    # A short step may fit in the span billions of times, so only the periods near a row are listed.
    # Rounding in the division may be off by one either way.
    occupied = pd.unique(np.asarray((times - origin) / size).astype(np.int64))
    numbers = np.unique(np.add.outer(occupied, np.arange(-1, NAMED_EMPTY + 2)).clip(0))
    if unit == "number":
        starts = pd.Index([_add_steps(origin, size, number) for number in numbers.tolist()])
    else:
        starts = origin + pd.TimedeltaIndex(numbers * size.to_timedelta64())
    return Grid(starts, name_moments(starts), numbers)


def on_scale_of(times: pd.Index, moments: pd.Index) -> np.ndarray:
    """Return numbers such that `instants(times) < number` says which times precede a moment."""
    if not isinstance(times, pd.DatetimeIndex):
        return moments.to_numpy()
    floored = moments.as_unit(times.unit)
    return floored.asi8 + (floored < moments)


def name_moments(moments: pd.Index) -> np.ndarray:
    """Name distinct moments in local time, with no more digits than they need."""
    if not isinstance(moments, pd.DatetimeIndex):
        return np.array([str(number).removesuffix(".0") for number in moments.tolist()], object)
    clock = moments.tz_localize(None).to_numpy()
    units: Any = ("D", "m", "s", "ms", "us", "ns")
    unit = next(unit for unit in units if (clock.astype(f"M8[{unit}]") == clock).all())
    names = np.char.replace(np.datetime_as_string(clock, unit), "T", " ").astype(object)
    repeated = pd.Index(clock).duplicated(keep=False)  # the hour in which clocks go back
    names[repeated] += np.array(moments[repeated].strftime("%z"), object)
    return names


def _calendar_grid(times: pd.DatetimeIndex, count: int, unit: str) -> Grid:
    step, length = ("M8[M]", MONTHS_IN[unit]) if unit in MONTHS_IN else ("M8[D]", DAYS_IN[unit])
    ends = pd.DatetimeIndex([times.min(), times.max()]).tz_localize(None)
    first, last = ends.to_numpy().astype(step).astype(np.int64)
    first -= (first + 3 if unit == "week" else first) % length  # day 0 was a Thursday
    # One unit past the last time: a clock that goes back over midnight shows yesterday again.
    days = np.arange(first, last + 2, count * length).astype(step)
    clock = pd.DatetimeIndex(days.astype("M8[s]"))
    if unit == "week":
        names = clock.strftime("%G-W%V")
    elif unit == "quarter":
        names = [f"{day.year}-Q{day.quarter}" for day in clock]
    else:
        names = np.datetime_as_string(days, "Y" if unit == "year" else None)
    return Grid(_when_clock_shows(clock, times.tz), np.array(names, object), np.arange(len(days)))


def _add_steps(origin: float, step: float, count: int) -> float:
    """Add in decimal, so that three steps of 0.1 land on 0.3 and not just past it."""
    if isinstance(origin, int) and isinstance(step, int):
        return origin + count * step
    return float(Decimal(str(origin)) + count * Decimal(str(step)))


def _when_clock_shows(clock: pd.DatetimeIndex, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Return the first instant of each local time, even if a clock change repeats or skips it."""
    first = {"ambiguous": np.ones(len(clock), dtype=bool), "nonexistent": "NaT"}
    found = clock.tz_localize(zone, **first)
    # pandas' own "shift_forward" assumes that clocks jump by an hour.
    return found.where(found.notna(), (clock - DAY).tz_localize(zone, **first) + DAY)
