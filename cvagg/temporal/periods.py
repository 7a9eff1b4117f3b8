"""Lengths of time as users write them, and the named periods that they cut time into."""

import re
from datetime import timedelta, tzinfo
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .times import instants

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


class Duration(NamedTuple):
    """A count of calendar units, a Timedelta (unit "elapsed") or a number (unit "number")."""

    size: Any
    unit: str


class Grid(NamedTuple):
    """Periods in time order. It holds every period with rows, but may skip long empty runs."""

    starts: pd.Index
    names: np.ndarray
    numbers: np.ndarray  # each period's place in the unbroken sequence


def read_duration(value: Any, name: str, times: pd.Index | None = None) -> Duration:
    """Read text such as "month" or "36h", a timedelta or a number; check it against `times`."""
    duration = _parse(value)
    if duration is None:
        raise ValueError(
            f"{name}={value!r} is not a length of time. Use 'day', 'week', 'month', 'quarter' or "
            "'year', text such as '3 months', '7D', '12h' or '30min', a timedelta, or a number "
            "if the times are numbers."
        )
    if name == "gap" and not duration.size:  # no gap, which suits any times
        return duration
    if not duration.size > duration.size * 0:
        raise ValueError(f"{name}={value!r} must be longer than zero.")
    if duration.unit == "number" and isinstance(times, pd.DatetimeIndex):
        raise ValueError(
            f"{name}={value!r} has no unit, but the times are datetimes. "
            f"Give one, as in '{value} days'."
        )
    if duration.unit != "number" and times is not None and times.dtype.kind != "M":
        raise ValueError(
            f"{name}={value!r} needs datetimes, but the times are plain numbers. Give {name} as a "
            "number, or convert the times with pandas.to_datetime."
        )
    return duration


def _parse(value: Any) -> Duration | None:
    if isinstance(value, str):
        match = _TEXT.fullmatch(value.strip())
        if not match or not (unit := _UNITS.get(match["word"].lower())):
            return None
        count = float(match["count"] or 1)
        if unit in MONTHS_IN | DAYS_IN and count.is_integer():
            return Duration(int(count), unit)
        return None if unit in MONTHS_IN else _parse(pd.Timedelta(**{f"{unit}s": count}))
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] == "generic":
        return None
    if isinstance(value, timedelta | np.timedelta64):
        return Duration(pd.Timedelta(value), "elapsed")
    if isinstance(value, Real) and not isinstance(value, bool) and np.isfinite(float(value)):
        number: Any = value
        return Duration(float(number) if number % 1 else int(number), "number")
    return None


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
    if unit == "number":
        origin = instants(times).min().item()
        numbers = _numbers_near(times, origin, size)
        starts = pd.Index([_add_steps(origin, size, number) for number in numbers.tolist()])
    else:
        origin = _calendar_grid(times[[times.argmin()]], 1, "day").starts[0]
        numbers = _numbers_near(times, origin, size)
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
    step = "M8[M]" if unit in MONTHS_IN else "M8[D]"
    length = (MONTHS_IN | DAYS_IN)[unit]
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


def _numbers_near(times: pd.Index, origin: Any, step: Any) -> np.ndarray:
    """List only the periods near a row: a short step may fit in the span billions of times."""
    occupied = pd.unique(np.asarray((times - origin) / step).astype(np.int64))
    # Rounding in the division may be off by one either way.
    return np.unique(np.add.outer(occupied, np.arange(-1, NAMED_EMPTY + 2)).clip(0))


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
