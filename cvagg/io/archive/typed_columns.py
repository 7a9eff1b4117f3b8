"""Labels, names, times and indexes in the archive: singly or as columns, each in its own type."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas import arrays
from pandas.arrays import BooleanArray, FloatingArray, IntegerArray

from ...core.columns import MAX_PREDICTIONS
from .members import Described, Packer, Unpacker, expect, plain_dtype, typed

_PLAIN_JSON = {str, int, bool, type(None)}
_LISTED = {"O": "values", "U": "fixed_text", "S": "fixed_bytes"}  # by NumPy's kind
_NULLABLE = {"b": BooleanArray, "i": IntegerArray, "u": IntegerArray, "f": FloatingArray}


def _write_zone(zone: tzinfo | None) -> str | None:
    """Name a time zone as "Europe/Paris" or "+02:00", whichever library it came from."""
    return None if zone is None else _check_zone(pa.timestamp("s", zone).tz)


def _check_zone(name: str | None) -> str | None:
    """Check a zone's name. pandas alone would also take the path of any file."""
    if name is not None and not re.fullmatch(r"UTC|[+-]\d\d:\d\d", name):
        ZoneInfo(name)
    return name


def _read_timestamp(count: int, unit: Any, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(np.datetime64(typed(count, int), unit), tz=UTC).tz_convert(
        _check_zone(zone)
    )


def _read_datetime(text: str, zone: str | None) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if zone is None else moment.astimezone(pd.Timestamp(0, tz=_check_zone(zone)).tz)


def _write_numpy(scalar: np.generic) -> list[Any]:
    bare = scalar.view(np.int64) if scalar.dtype.kind in "Mm" else scalar
    return [plain_dtype(scalar.dtype.newbyteorder("<").str).str, write_value(bare.item())]


# The tag in the file: the type, its parts, and the way back from those parts.
_VALUES: dict[str, tuple[type, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    "float": (float, lambda v: [repr(v)], float),
    "bytes": (bytes, lambda v: [v.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda v: [str(v)], Decimal),
    "uuid": (UUID, lambda v: [str(v)], UUID),
    "date": (date, lambda v: [v.isoformat()], date.fromisoformat),
    "time": (time, lambda v: [v.isoformat()], time.fromisoformat),
    "datetime": (datetime, lambda v: [v.isoformat(), _write_zone(v.tzinfo)], _read_datetime),
    "timedelta": (timedelta, lambda v: [v.days, v.seconds, v.microseconds], timedelta),
    "timestamp": (
        pd.Timestamp,
        lambda v: [int(v.asm8.view(np.int64)), v.unit, _write_zone(v.tz)],
        _read_timestamp,
    ),
    "duration": (
        pd.Timedelta,
        lambda v: [int(v.asm8.view(np.int64)), v.unit],
        lambda count, unit: pd.Timedelta(np.timedelta64(count, unit)),
    ),
    "period": (
        pd.Period,
        lambda v: [v.ordinal, v.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (
        pd.Interval,
        lambda v: [write_value(v.left), write_value(v.right), v.closed],
        lambda left, right, closed: pd.Interval(read_value(left), read_value(right), closed),
    ),
    "tuple": (tuple, lambda v: [*map(write_value, v)], lambda *v: tuple(map(read_value, v))),
    "list": (list, lambda v: [*map(write_value, v)], lambda *v: [*map(read_value, v)]),
    "dict": (dict, lambda v: [*map(write_value, v.items())], lambda *v: dict(map(read_value, v))),
    "na": (type(pd.NA), lambda _: [], lambda: pd.NA),
    "nat": (type(pd.NaT), lambda _: [], lambda: pd.NaT),
    "number": (
        np.generic,
        _write_numpy,
        lambda dtype, value: np.array([read_value(value)]).astype(plain_dtype(dtype))[0],
    ),
}
_TAG_OF_TYPE = {kind: tag for tag, (kind, _, _) in _VALUES.items()}


def write_value(value: Any) -> Any:
    """Return text, integers, truth values and None as they are, and the rest as [tag, *parts]."""
    if isinstance(value, np.str_ | np.bytes_):
        value = value.item()
    if type(value) in _PLAIN_JSON:
        return value
    if not (tag := _TAG_OF_TYPE.get(np.generic if isinstance(value, np.generic) else type(value))):
        raise ValueError(f"the format has no values of type {type(value).__name__}")
    return [tag, *_VALUES[tag][1](value)]


def read_value(written: Any) -> Any:
    """Undo `write_value`."""
    if type(written) in _PLAIN_JSON:
        return written
    tag, *parts = typed(written, list)
    return _VALUES[tag][2](*parts)


def _read_categorical(codes: np.ndarray, categories: Any, ordered: bool) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, _index(categories), typed(ordered, bool))


def _write_arrow(values: Any) -> Described:
    kind = values.dtype.pyarrow_dtype
    parts = {"values": np.fromiter(pa.array(values).to_pylist(), object, len(values))}
    if pa.types.is_timestamp(kind):
        return {**parts, "of": "timestamp", "unit": kind.unit, "zone": _check_zone(kind.tz)}
    if pa.types.is_decimal128(kind):
        return {**parts, "of": "decimal", "precision": kind.precision, "scale": kind.scale}
    return {**parts, "of": str(pa.type_for_alias(str(kind)))}


def _read_arrow(values: np.ndarray, of: str, **about: Any) -> Any:
    if of == "timestamp":
        kind = pa.timestamp(about["unit"], _check_zone(about["zone"]))
    else:
        kind = pa.decimal128(**about) if of == "decimal" else pa.type_for_alias(of)
    return arrays.ArrowExtensionArray(pa.array(values.tolist(), kind))


# Likewise for pandas' own arrays, whose parts have names. These parts are columns themselves.
_NESTED = {"codes", "categories", "utc", "ordinals", "left", "right", "values", "missing"}
_COLUMNS: dict[str, tuple[Any, Callable[[Any], Described], Callable[..., Any]]] = {
    "categorical": (
        pd.Categorical,
        lambda v: {"codes": v.codes, "categories": v.categories, "ordered": bool(v.ordered)},
        _read_categorical,
    ),
    "zoned": (
        arrays.DatetimeArray,
        lambda v: {"utc": v.tz_convert(None), "zone": _write_zone(v.tz)},
        lambda utc, zone: pd.DatetimeIndex(utc, tz=UTC).tz_convert(_check_zone(zone)).array,
    ),
    "periods": (
        arrays.PeriodArray,
        lambda v: {"ordinals": v.asi8, "frequency": v.freqstr},
        lambda ordinals, frequency: arrays.PeriodArray(ordinals, pd.PeriodDtype(frequency)),
    ),
    "intervals": (
        arrays.IntervalArray,
        lambda v: {"left": v.left, "right": v.right, "closed": v.closed},
        lambda left, right, closed: arrays.IntervalArray.from_arrays(left, right, closed),
    ),
    "text": (  # before pandas 3, "str" means Python objects
        (arrays.StringArray, arrays.ArrowStringArray),
        lambda v: {
            "values": v.to_numpy(object, na_value=None),
            "nullable": v.dtype.na_value is pd.NA,
        },
        lambda values, nullable: pd.Series(values, dtype="string" if nullable else "str").values,
    ),
    "nullable": (
        (*_NULLABLE.values(),),
        lambda v: {"values": v.to_numpy(v.dtype.numpy_dtype, na_value=0), "missing": v.isna()},
        lambda values, missing: _NULLABLE[values.dtype.kind](values, missing, copy=True),
    ),
    "arrow": (arrays.ArrowExtensionArray, _write_arrow, _read_arrow),
}


def write_column(values: Any, name: str, packer: Packer) -> Described:
    """Add a NumPy array, a pandas array or a flat index's values, and describe them."""
    if isinstance(values.dtype, np.dtype):
        if values.dtype.kind not in _LISTED:
            return packer.array(np.asarray(values), name)
        listed = _converted(values.tolist(), write_value)
        return {"type": _LISTED[values.dtype.kind], "member": packer.json(listed, name)}
    values = pd.array(values, copy=False)
    tag = next((tag for tag, (kind, _, _) in _COLUMNS.items() if isinstance(values, kind)), "")
    expect(tag, f"the format has no columns of type {values.dtype}")
    return {"type": tag} | {
        key: write_column(part, f"{name}.{key}", packer) if key in _NESTED else part
        for key, part in _COLUMNS[tag][1](values).items()
    }


def read_column(described: Described, unpacker: Unpacker) -> Any:
    """Undo `write_column`."""
    if (tag := described["type"]) == "array":
        expect(len(described["shape"]) == 1, "a column has several dimensions")
        return unpacker.array(described)
    if tag in _COLUMNS:
        parts = {
            key: read_column(part, unpacker) if key in _NESTED else part
            for key, part in described.items()
            if key not in ("type", "names")
        }
        return _COLUMNS[tag][2](**parts)
    expect(tag in _LISTED.values(), f"the format has no columns of type {tag!r}")
    listed = _converted(typed(unpacker.json(described["member"]), list), read_value)
    values = np.fromiter(listed, object, len(listed))
    if tag == "values":
        return values
    expect(len(values) * max(map(len, values), default=0) <= MAX_PREDICTIONS, "a text is too long")
    return values.astype("U" if tag == "fixed_text" else "S")


def write_index(index: pd.Index, name: str, packer: Packer) -> Described:
    """Add an index, and describe it."""
    names = {"names": [*map(write_value, index.names)]}
    if isinstance(index, pd.RangeIndex):
        return {"type": "range", "range": [index.start, index.stop, index.step], **names}
    if not isinstance(index, pd.MultiIndex):
        return write_column(index, name, packer) | names
    return {"type": "levels", **names} | {
        key: [write_column(part, f"{name}.{key}.{n}", packer) for n, part in enumerate(parts)]
        for key, parts in {"levels": index.levels, "codes": index.codes}.items()
    }


def read_index(described: Described, unpacker: Unpacker) -> pd.Index:
    """Undo `write_index`."""
    if described["type"] == "range":
        index = pd.RangeIndex(*(typed(number, int) for number in described["range"]))
    elif described["type"] == "levels":
        levels = [_index(read_column(level, unpacker)) for level in described["levels"]]
        index = pd.MultiIndex(levels, [read_column(c, unpacker) for c in described["codes"]])
    else:
        index = _index(read_column(described, unpacker))
    return index.set_names([read_value(label) for label in described["names"]])


def _index(values: Any) -> pd.Index:
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


def _converted(values: list[Any], convert: Callable[[Any], Any]) -> list[Any]:
    return values if {*map(type, values)} <= _PLAIN_JSON else [*map(convert, values)]
