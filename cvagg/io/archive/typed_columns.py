"""Labels, names, times and indexes as archive members, each in its own type."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ...core.columns import MAX_PREDICTIONS
from .members import Packer, Unpacker, expect, typed
from .values import AS_THEY_ARE, read_value, read_zone, write_value, write_zone

_NULLABLE = {
    "b": pd.arrays.BooleanArray,
    "i": pd.arrays.IntegerArray,
    "u": pd.arrays.IntegerArray,
    "f": pd.arrays.FloatingArray,
}
Described = dict[str, Any]


def write_column(values: Any, name: str, packer: Packer) -> Described:
    """Add a NumPy array, a pandas array or a flat index's values, and describe them."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        if dtype.kind in "OUS":
            kind = {"O": "values", "U": "fixed_text", "S": "fixed_bytes"}[dtype.kind]
            return {"type": kind, "member": _write_values(values.tolist(), name, packer)}
        return packer.array(np.asarray(values), name)
    values = values.array if isinstance(values, pd.Index) else values

    def parts(kind: str, **columns: Any) -> Described:
        written = {key: write_column(c, f"{name}.{key}", packer) for key, c in columns.items()}
        return {"type": kind, **written}

    if isinstance(dtype, pd.CategoricalDtype):
        described = parts("categorical", codes=values.codes, categories=values.categories)
        return described | {"ordered": bool(dtype.ordered)}
    if isinstance(dtype, pd.DatetimeTZDtype):
        return parts("zoned", utc=values.tz_convert(None)) | {"zone": write_zone(dtype.tz)}
    if isinstance(dtype, pd.PeriodDtype):
        return parts("periods", ordinals=values.asi8) | {"frequency": values.freqstr}
    if isinstance(dtype, pd.IntervalDtype):
        return parts("intervals", left=values.left, right=values.right) | {"closed": dtype.closed}
    if isinstance(dtype, pd.StringDtype):
        texts = values.to_numpy(object, na_value=None)
        return parts("text", values=texts) | {"nullable": dtype.na_value is pd.NA}
    if type(values) in _NULLABLE.values():
        filled = values.to_numpy(dtype.numpy_dtype, na_value=0)
        return parts("nullable", values=filled, missing=values.isna())
    if isinstance(dtype, pd.ArrowDtype):
        entries = np.fromiter(pa.array(values).to_pylist(), object, len(values))
        return parts("arrow", values=entries) | _describe_arrow(dtype.pyarrow_dtype)
    raise ValueError(f"the format has no columns of type {dtype}")


def read_column(described: Described, unpacker: Unpacker) -> Any:
    """Undo `write_column`."""

    def part(key: str) -> Any:
        return read_column(described[key], unpacker)

    match described["type"]:
        case "array":
            expect(len(described["shape"]) == 1, "a column has several dimensions")
            return unpacker.array(described)
        case "values":
            return _read_values(described["member"], unpacker)
        case "fixed_text" | "fixed_bytes" as kind:
            values = _read_values(described["member"], unpacker)
            padded = len(values) * max(map(len, values), default=0)
            expect(padded <= MAX_PREDICTIONS, "a column of padded text is too large")
            return values.astype("U" if kind == "fixed_text" else "S")
        case "categorical":
            categories, ordered = _as_index(part("categories")), typed(described["ordered"], bool)
            return pd.Categorical.from_codes(part("codes"), categories, ordered)
        case "zoned":
            moments = pd.DatetimeIndex(part("utc")).tz_localize("UTC")
            return moments.tz_convert(read_zone(described["zone"])).array
        case "periods":
            dtype = pd.PeriodDtype(typed(described["frequency"], str))
            return pd.arrays.PeriodArray(part("ordinals").astype(np.int64), dtype=dtype)
        case "intervals":
            sides = part("left"), part("right")
            return pd.arrays.IntervalArray.from_arrays(*sides, described["closed"])
        case "text":  # before pandas 3, "str" means Python objects
            kind = "string" if described["nullable"] else "str"
            return pd.Series(part("values"), dtype=kind).values
        case "nullable":
            values = part("values")
            return _NULLABLE[values.dtype.kind](values, part("missing"), copy=True)
        case "arrow":
            entries = pa.array(part("values").tolist(), _arrow_type(described))
            return pd.arrays.ArrowExtensionArray(entries)
    raise ValueError(f"the format has no columns of type {described['type']!r}")


def write_index(index: pd.Index, name: str, packer: Packer) -> Described:
    """Add an index, and describe it."""
    described: Described
    if isinstance(index, pd.RangeIndex):
        described = {"type": "range", "range": [index.start, index.stop, index.step]}
    elif isinstance(index, pd.MultiIndex):
        described = {"type": "levels", "levels": [], "codes": []}
        for key in ("levels", "codes"):
            for level, column in enumerate(getattr(index, key)):
                described[key].append(write_column(column, f"{name}.{key}.{level}", packer))
    else:
        described = write_column(index, name, packer)
    return described | {"names": [write_value(label) for label in index.names]}


def read_index(described: Described, unpacker: Unpacker) -> pd.Index:
    """Undo `write_index`."""
    if described["type"] == "range":
        index = pd.RangeIndex(*(typed(number, int) for number in described["range"]))
    elif described["type"] == "levels":
        levels = [_as_index(read_column(level, unpacker)) for level in described["levels"]]
        index = pd.MultiIndex(levels, [read_column(c, unpacker) for c in described["codes"]])
    else:
        index = _as_index(read_column(described, unpacker))
    return index.set_names([read_value(label) for label in described["names"]])


def _as_index(values: Any) -> pd.Index:
    return pd.Index(values, dtype=values.dtype, tupleize_cols=False)


def _write_values(values: list[Any], name: str, packer: Packer) -> str:
    plain = set(map(type, values)) <= AS_THEY_ARE
    return packer.json(values if plain else [*map(write_value, values)], name)


def _read_values(member: str, unpacker: Unpacker) -> np.ndarray:
    written = typed(unpacker.json(member), list)
    plain = set(map(type, written)) <= AS_THEY_ARE
    return np.fromiter(written if plain else map(read_value, written), object, len(written))


def _describe_arrow(kind: pa.DataType) -> Described:
    if pa.types.is_timestamp(kind):
        return {"of": "timestamp", "unit": kind.unit, "zone": read_zone(kind.tz)}
    if pa.types.is_decimal128(kind):
        return {"of": "decimal", "precision": kind.precision, "scale": kind.scale}
    try:
        return {"of": str(pa.type_for_alias(str(kind)))}
    except ValueError:
        raise ValueError(f"the format has no columns of the Arrow type {kind}") from None


def _arrow_type(described: Described) -> pa.DataType:
    if described["of"] == "timestamp":
        return pa.timestamp(described["unit"], read_zone(described["zone"]))
    if described["of"] == "decimal":
        return pa.decimal128(described["precision"], described["scale"])
    return pa.type_for_alias(described["of"])
