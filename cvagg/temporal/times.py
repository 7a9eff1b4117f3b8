"""Read per-row times, in whatever form they come, into one index type."""

import re
from datetime import date, tzinfo
from typing import Any

import numpy as np
import pandas as pd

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
        _refuse(
            [not isinstance(value, date | np.datetime64) for value in column],
            column,
            name,
            "is not a date or a datetime. Give every row the same kind of time: datetimes, dates, "
            "periods, ISO 8601 text or numbers.",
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
        if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "M":
            zone = getattr(column.dtype.pyarrow_dtype, "tz", None)
            return _in_zone(np.asarray(column.array.__arrow_array__()), zone)
        return column
    array = np.asarray(values, dtype=None if hasattr(values, "__array__") else object)
    if array.ndim != 1:
        raise ValueError(
            f"{name} must hold one value per row, but has shape {array.shape}. Pass one column."
        )
    # polars and Arrow hand NumPy bare UTC, and keep the zone on their type.
    polars_zone = getattr(getattr(values, "dtype", None), "time_zone", None)
    return _in_zone(array, polars_zone or getattr(getattr(values, "type", None), "tz", None))


def _in_zone(array: np.ndarray, zone: str | None) -> pd.Series:
    column = pd.Series(array, dtype=object if array.dtype.kind in "OU" else None, copy=False)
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
    message = f"has {fault}. Give a zone to every row (tz_localize), or to none."
    _refuse(zoned != zoned[0], column, name, message)


def _refuse(bad: Any, column: pd.Series, name: str, fault: str) -> None:
    """Raise for the first row that `bad` marks, if any."""
    if np.any(bad):
        row = int(np.argmax(bad))
        value = column.iloc[row]
        shown = repr(str(value)) if isinstance(value, str) else value
        raise ValueError(f"{name} at row {row} ({shown}) {fault}")
