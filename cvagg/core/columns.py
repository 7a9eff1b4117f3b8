"""Per-row input, as users hold it, turned into checked NumPy arrays of a bearable size."""

import re
from collections.abc import Sequence, Sized
from itertools import product, takewhile
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .segments import code_type, tally

# The sizes past which cvagg refuses work.
MAX_CLASSES = 10_000
MAX_CLASSES_TO_TUNE = 200
MAX_PREDICTIONS = 500_000_000
MAX_CELLS = 2_000_000_000  # rows x classes of scores, or of multilabel truth
MAX_COUNTS = 100_000_000  # folds (or segments) x classes


def check_limit(size: int, limit: int, what: str, fix: str) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise ValueError(f"{size:,} {what} is past cvagg's limit of {limit:,}. {fix}")


def count_rows(values: Any, name: str) -> int:
    """Return the number of rows of any array-like."""
    is_sized = getattr(values, "shape", isinstance(values, Sized))  # a scalar's shape is ()
    if not is_sized or isinstance(values, str | dict | set):
        raise TypeError(
            f"{name} must hold one entry per row (an array, a column or a list), "
            f"not a {type(values).__name__}."
        )
    n_rows = int(values.shape[0] if hasattr(values, "shape") else len(values))
    check_limit(n_rows, MAX_PREDICTIONS, f"rows in {name}", "Evaluate a sample.")
    return n_rows


def index_of(*inputs: Any) -> pd.Index | None:
    """Return the index of the first pandas object, if there is one."""
    return next((v.index for v in inputs if isinstance(v, pd.Series | pd.DataFrame)), None)


def is_unnamed(axis: Any) -> bool:
    """Whether a pandas axis is just 0, 1, 2, ... by default. pandas makes [1, 0] a range too."""
    return isinstance(axis, pd.RangeIndex) and (axis.start, axis.step) == (0, 1)


def as_array(values: Any, name: str) -> Any:
    """Return a NumPy array or a pandas array; a table of one column becomes that column."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    is_pandas = isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    if is_pandas and not isinstance(values.dtype, np.dtype):
        return getattr(values, "array", values)
    if sparse.issparse(values):
        check_limit(int(np.prod(values.shape)), MAX_CELLS, f"cells in {name}", "Use a sample.")
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} differ in length. For several labels a row, pass a 0/1 matrix "
            "(see scikit-learn's MultiLabelBinarizer)."
        ) from error
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.asarray(values, dtype=object)  # NumPy would turn a NaN among text into "nan"
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def refuse_rows(bad: np.ndarray, values: Any, name: str, fault: str, fix: str) -> None:
    """Raise an error that names the first bad row, if there is one."""
    if bad.any():
        where = np.unravel_index(np.argmax(bad), bad.shape)
        value = values[where if len(where) > 1 else where[0]]
        raise ValueError(f"{name} has {fault} at row {where[0]}: {plain(value)!r}. {fix}")


def plain(value: Any) -> Any:
    """Return a NumPy scalar as Python's own, which reads better in a message."""
    return value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value


def read_numbers(values: Any, name: str, *, infinite_ok: bool = False) -> np.ndarray:
    """Return a copy as floats, with none missing. Single precision stays single."""
    array = np.asarray(as_array(values, name))
    refuse_rows(pd.isna(array), array, name, "a missing value", "Drop or fill such rows.")
    if array.dtype.kind not in "biuf":
        parsed = pd.to_numeric(array.ravel().astype(object), errors="coerce").reshape(array.shape)
        refuse_rows(pd.isna(parsed), array, name, "a non-number", "Pass numbers.")
        array = parsed
    numbers = np.array(array, dtype=np.float32 if array.dtype == np.float32 else np.float64)
    if not infinite_ok:
        refuse_rows(np.isinf(numbers), numbers, name, "an infinite value", "Drop such rows.")
    return numbers


def read_weights(values: Any) -> np.ndarray | None:
    """Return `sample_weight` as checked floats."""
    if values is None:
        return None
    weight = read_numbers(values, "sample_weight").astype(np.float64, copy=False)
    if weight.ndim != 1:
        raise ValueError(f"sample_weight must be one column, but its shape is {weight.shape}.")
    refuse_rows(weight < 0, weight, "sample_weight", "a negative value", "Use 0 or more.")
    if not weight.any():
        raise ValueError("Every weight is 0. Give some rows a positive weight.")
    return weight


def encode(values: Any, name: str, *, missing_ok: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's sorted distinct values, and each row's position among them."""
    array = as_array(values, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column, but its shape is {array.shape}.")
    if isinstance(array, np.ndarray) and array.dtype.kind in "biu" and len(array):
        numbers = array.view(np.uint8) if array.dtype == bool else array
        low, high = numbers.min(), numbers.max()
        span = int(high) - int(low) + 1
        if span <= max(2**16, len(array)):  # counting is several times faster than hashing
            codes = np.subtract(numbers, low, dtype=code_type(span), casting="unsafe")
            used = tally([codes], (span,)) > 0 if span > 2 else np.ones(span, dtype=bool)
            if not used.all():
                codes = (np.cumsum(used) - 1).astype(code_type(used.sum()))[codes]
            return (np.flatnonzero(used).astype(numbers.dtype) + low).astype(array.dtype), codes
    codes, distinct = pd.factorize(array, sort=True, use_na_sentinel=not missing_ok)
    refuse_rows(codes < 0, array, name, "a missing value", "Drop or fill such rows.")
    return np.asarray(distinct), codes.astype(code_type(len(distinct)))


def joint_codes(*columns: np.ndarray) -> np.ndarray:
    """Combine columns of codes into one code, which sorts as they do."""
    joint = columns[0].astype(np.int64)
    for codes in columns[1:]:
        if (int(joint.max()) + 1) * (count := int(codes.max()) + 1) >= 2**63:
            joint = encode(joint, "codes")[1].astype(np.int64)
        joint = joint * count + codes
    return joint


def nested_in(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether all entries that share a code in `inner` share one in `outer` too."""
    home = np.zeros(int(inner.max(initial=0)) + 1, dtype=outer.dtype)
    home[inner] = outer
    return np.array_equal(home[inner], outer)


def first_repeated(codes: np.ndarray) -> int | None:
    """Return the position of the first code that has occurred before, if any has."""
    ordered = np.sort(codes)  # several times faster than hashing
    repeats = (ordered[1:] == ordered[:-1]).any()
    return int(pd.Index(codes).duplicated().argmax()) if repeats else None


def same_division(a: np.ndarray | None, b: np.ndarray | None) -> bool:
    """Whether two columns of codes divide the entries alike, under whatever names."""
    if a is None or b is None:
        return a is b
    return nested_in(a, b) and nested_in(b, a)


def are_codes(codes: np.ndarray, size: int, count: int) -> bool:
    """Whether an array, which may come from a file, holds `size` positions among `count`."""
    whole = codes.dtype.kind in "iu" and np.can_cast(codes, np.int64) and codes.shape == (size,)
    return whole and (not size or 0 <= codes.min() <= codes.max() < count)


def show(labels: Any, most: int = 8) -> str:
    """List labels for a message."""
    shown = ", ".join(repr(plain(label)) for label in labels[:most])
    return shown + (f", and {len(labels) - most:,} more" if len(labels) > most else "")


def encode_labels(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the class labels in scikit-learn's order, and each row's position among them."""
    labels, codes = encode(values, name)
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        is_text = np.array([isinstance(label, str) for label in labels])[codes]
        odd = is_text != is_text[0]
        refuse_rows(odd, labels[codes], name, "text mixed with other labels", "Use one type.")
        labels = np.asarray(pd.Index(labels.tolist(), tupleize_cols=False))
    elif labels.dtype.kind == "U":
        labels = labels.astype(object)
    elif labels.dtype.kind == "f" and (endless := np.isinf(labels)).any():
        refuse_rows(endless[codes], labels[codes], name, "an infinite value", "Drop such rows.")
    if (labels[1:] < labels[:-1]).any():  # a categorical sorts by its own order
        order = np.argsort(labels)
        labels, codes = labels[order], np.argsort(order).astype(codes.dtype)[codes]
    return labels, codes


def as_outcomes(values: Any, name: str) -> Any:
    """Return what `as_array` does, with Python's number objects, such as `Decimal`, as numbers."""
    array = as_array(values, name)
    if array.dtype != object or not array.size or not isinstance(array.flat[0], Number):
        return array
    kind = pd.api.types.infer_dtype(array.ravel(), skipna=False)
    is_numeric = kind in ("integer", "floating", "mixed-integer-float", "decimal")
    return pd.to_numeric(array.ravel()).reshape(array.shape) if is_numeric else array


def has_fractions(values: Any) -> bool:
    """Whether some values are numbers that are not whole."""
    if values.dtype.kind != "f":
        return False
    numbers = np.asarray(values, dtype=np.float64)
    return any((np.floor(part) < part).any() for part in (numbers[:100], numbers))


def names_of(values: Any) -> list[Any]:
    """Return the names of a table's columns, or that of a single column, if there are any."""
    names = [values.name] if isinstance(values, pd.Series) else getattr(values, "columns", ())
    return [] if is_unnamed(names) else list(names)


def stems(names: Sequence[Any]) -> list[str]:
    """Drop the words that all names begin or end with: "true_a" and "true_b" give "a" and "b"."""
    words = [re.split(r"(?<=[\W_])|(?=[\W_])", str(name)) for name in names]
    for _ in ("front", "back"):
        shared = shared_start([own[:-1] for own in words])
        words = [own[shared:][::-1] for own in words]
    return ["".join(own) for own in words]


def shared_start(sequences: Sequence[Sequence[str]]) -> int:
    """Count the items that all sequences begin with."""
    return len([*takewhile(lambda items: len({*items}) == 1, zip(*sequences, strict=False))])


def column_order(names: Sequence[Any], wanted: Sequence[Any], name: str) -> list[int] | None:
    """Return where each output of the truth stands among these columns, if their names say."""
    given, true = [*map(str, names)], [*map(str, wanted)]
    if not len(set(given)) == len(given) == len(true):
        return None
    for ours, theirs in product((given, stems(given)), (true, stems(true))):
        if set(ours) == set(theirs):
            return pd.Index(ours).get_indexer(theirs).tolist()
    if any(text != other and text in true for text, other in zip(given, true, strict=True)):
        raise ValueError(
            f"{name} has the columns {show(names)}, but the truth has {show(wanted)}. "
            "Give both the same names."
        )
    return None


def with_columns(X: Any, columns: list[Any] | None) -> Any:
    """Give a table the columns that a model was fitted on, as some models go by position alone."""
    if not (columns and (names := column_names(X))) or names == columns:
        return X
    if missing := [name for name in columns if name not in names]:
        raise ValueError(f"X lacks columns that the models were given: {show(missing)}.")
    return X[columns]


def column_names(X: Any) -> list[Any] | None:
    """Return the names of a pandas or polars table's columns, or `None` for any other X."""
    return list(X.columns) if isinstance(X, pd.DataFrame) or hasattr(X, "with_columns") else None
