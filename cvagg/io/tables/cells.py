"""Read a table file's cells as labels, names, numbers or times."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.tasks import looks_continuous
from ...temporal.times import read_times
from .labels import MISSING, NUMBER_OR_TRUTH, odd_labels
from .table import Table

# By decimal mark. The other mark, a space or an apostrophe may set thousands apart.
_NUMBER = {
    mark: rf"^[+-]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d{1,3}| ?%)?$"
    for mark, other in [(".", ","), (",", ".")]
}
_CODE = r"^[+-]?(0\d|\d{16,}$)"  # as a number it would lose its zeros or its last digits
_MEASUREMENT = r"^\W*[\d ',.]*[.,]\d+([eE][+-]?\d+)?\W*$"
_TRUTH_VALUES = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
_SAMPLE = 1000
_FIX = "Correct it, or delete the row."
_FULL_WIDTH_NUMBER = re.compile(r"[\uff0b-\uff0e\uff10-\uff19]+")


@dataclass(frozen=True)
class Cells:
    """Reads the columns of one table. Each refusal names the column, the line and the value."""

    table: Table
    decimal: str | None = None  # the decimal mark, if the user named it

    def outcomes(
        self, names: Sequence[str], *, classes: bool = False, as_text: bool = False
    ) -> list[Any]:
        """Read the truth, and predictions if any, as one type: numbers, booleans or text.

        With `classes`, fractions are text. With `as_text` everything is, and no label is refused.
        """
        may_measure = not classes and not as_text
        # Measurements seen in the first rows save a search for the distinct values of all.
        if may_measure and all(map(self._begins_with_numbers, names)):
            return self._numeric_outcomes(names)
        texts, codes = zip(*map(self._distinct, names), strict=True)
        if may_measure and any(map(self._holds_measurements, texts)):
            return self._numeric_outcomes(names)
        for convert in () if as_text else (self._whole_numbers, _truth_values):
            values: list[Any] = [convert(own) for own in texts]
            if all(own is not None for own in values):
                return [*map(_by_row, values, codes)]
        spelt = [texts[0], *(_spelt_as(texts[0], own) for own in texts[1:])]
        columns = [_categorical(own, at) for own, at in zip(spelt, codes, strict=True)]
        if not as_text:
            fix = "Correct it, or delete the row. If it is a class, pass --text-labels."
            for label, fault in odd_labels([column.value_counts() for column in columns]):
                for name, column in zip(names, columns, strict=True):
                    self._refuse(column == label, name, fault, fix)
        return columns

    def names(self, name: str, *, may_mix: bool = True) -> Any:
        """Read folds, groups or ids: as integers if all of them are, and otherwise as text."""
        if pa.types.is_integer(self.table.columns[name].type):
            return self._filled(name).to_numpy()
        cells = self._text(name)
        if len(cells[:_SAMPLE].unique()) > _SAMPLE / 2:  # ids, which are slow to tell apart as text
            with suppress(pa.ArrowInvalid):
                whole = cells.cast(pa.int64())
                if whole.cast(pa.string()).equals(cells):  # no "007"
                    return whole.to_numpy()
        texts, codes = self._distinct(name)
        if (numbers := self._whole_numbers(texts)) is not None:
            return _by_row(numbers, codes)
        if not may_mix:
            words = ~_matches(texts, f"(?i)^({NUMBER_OR_TRUTH.pattern})$")
            odd = (words & (words.mean() < 0.5)) | _matches(texts, f"(?i)^({MISSING.pattern})$")
            self._refuse(odd[codes], name, "is unlike the other cells of the column", _FIX)
        return _categorical(texts, codes)

    def segments(self, name: str) -> Any:
        """Read a column to divide the rows by. Its blank cells make a segment of their own."""
        if not (blank := self.blanks(name)).any():
            return self.names(name)
        filled = pc.if_else(blank, "(missing)", self.table.columns[name].cast(pa.string()))
        return replace(self, table=replace(self.table, columns={name: filled})).names(name)

    def blanks(self, name: str) -> np.ndarray:
        """Mark the cells that hold nothing."""
        column = self.table.columns[name]
        if _is_numeric(column):
            return column.is_null(nan_is_null=True).to_numpy()
        return pc.equal(
            pc.utf8_trim_whitespace(column.cast(pa.string()).fill_null("")), ""
        ).to_numpy()

    def numbers(self, name: str, fix: str = _FIX) -> np.ndarray:
        """Read numbers with a decimal point or a decimal comma."""
        if _is_numeric(self.table.columns[name]):
            return self._filled(name).to_numpy()
        cells, mark = self._text(name), self.decimal or self._usual_mark
        if mark == "." or (mark is None and self.table.separator != ";"):
            with suppress(pa.ArrowInvalid):
                return cells.cast(pa.float64()).to_numpy()
        cells = _tidy(cells)
        self._refuse_blanks(_matches(cells, "^$"), name)
        mark = self._mark(cells)
        numbers = _parsed(cells, mark or ".")
        self._refuse(np.isnan(numbers), name, "is not a number", fix)
        if mark is None:
            unclear = numbers != _parsed(cells, ",")
            self._refuse(
                unclear, name, "can be read in two ways", "Pass --decimal . or --decimal ,"
            )
        return numbers

    def times(self, name: str, time_format: str | None = None) -> Any:
        """Read numbers, or dates in any one spelling that leaves no doubt."""
        kind = self.table.columns[name].type
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
            return pd.Index(self._filled(name).to_pandas(date_as_object=False))
        texts, codes = self._distinct(name)
        if time_format is None:
            if (whole := self._whole_numbers(texts)) is not None:
                return whole[codes]
            if any(re.match(number, texts[0].as_py()) for number in _NUMBER.values()):
                return self.numbers(name)
            with suppress(ValueError):
                return read_times(texts.to_numpy(zero_copy_only=False), name)[codes]
        written = texts.to_pylist()
        readings = [
            pd.to_datetime(written, format=layout, errors="coerce", utc="%z" in layout)
            for layout in ([time_format] if time_format else _time_formats(written[0]))
        ]
        best = min(readings, key=lambda times: times.isna().sum())
        fix = "Write all times as 2024-01-31, or pass their layout, as in --time-format %d/%m/%Y."
        self._refuse(best.isna()[codes], name, "is not a time in a known layout", fix)
        for other in readings:
            if not other.hasnans:
                self._refuse((other != best)[codes], name, "may be day or month first", fix)
        return best[codes]

    def _numeric_outcomes(self, names: Sequence[str]) -> list[np.ndarray]:
        fix = (
            "Other cells of --true or --pred look like measurements, so correct it. For classes, "
            "give probabilities as --score, or keep labels such as 1.5 with --text-labels."
        )
        columns = [self.numbers(name, fix) for name in names]
        whole = all(_are_whole(column[:_SAMPLE]) and _are_whole(column) for column in columns)
        return [column.astype(np.int64) if whole else column for column in columns]

    def _begins_with_numbers(self, name: str) -> bool:
        column = self.table.columns[name]
        return _is_numeric(column) or self._holds_measurements(_tidy(self._text(name)[:_SAMPLE]))

    def _holds_measurements(self, texts: Any) -> bool:
        """Judge by most cells, so that one "n/a" cannot turn measurements into class labels."""
        numbers = _parsed(texts, self._mark(texts) or ".")
        known = ~np.isnan(numbers)
        adorned = ~known & _matches(texts, _MEASUREMENT)  # such as $1.50 or (1.50)
        numeric = (known | adorned).mean() > 0.5 and not _matches(texts, _CODE).any()
        return bool(numeric and (adorned.any() or looks_continuous(numbers[known])))

    def _whole_numbers(self, texts: pa.Array) -> np.ndarray | None:
        numbers = _parsed(texts, self._mark(texts) or ".")
        whole = _are_whole(numbers) and not _matches(texts, _CODE).any()
        return numbers.astype(np.int64) if whole else None

    def _mark(self, texts: Any) -> str | None:
        return (
            self.decimal
            or _evident_mark(texts[:_SAMPLE])
            or self._usual_mark
            or _evident_mark(texts)
        )

    @cached_property
    def _usual_mark(self) -> str | None:
        """Return the decimal mark that the first rows show, in any column that is read."""
        if self.table.separator is None:
            return "."
        heads = [
            column[:_SAMPLE].cast(pa.string()).combine_chunks()
            for column in self.table.columns.values()
        ]
        return _evident_mark(_tidy(pa.concat_arrays(heads).fill_null("")))

    def _distinct(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """Return a column's distinct cells, tidied, and each row's position among them."""
        encoded = self._text(name).dictionary_encode().combine_chunks()
        texts, codes = _tidy(encoded.dictionary), encoded.indices.to_numpy()
        if (blank := _matches(texts, "^$")).any():
            self._refuse_blanks(blank[codes], name)
        return texts, codes

    def _text(self, name: str) -> pa.ChunkedArray:
        return self._filled(name).cast(pa.string())

    def _filled(self, name: str) -> pa.ChunkedArray:
        column = self.table.columns[name]
        if column.null_count or pa.types.is_floating(column.type):
            self._refuse_blanks(column.is_null(nan_is_null=True).to_numpy(), name)
        return column

    def _refuse_blanks(self, blank: np.ndarray, name: str) -> None:
        if blank.any():
            place = self.table.place(int(blank.argmax()))
            raise ValueError(f"Column {name!r} is blank at {place}. Fill it in, or delete the row.")

    def _refuse(self, bad: np.ndarray, name: str, fault: str, fix: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            cell = str(self.table.columns[name][row].as_py())[:60]
            raise ValueError(
                f"{cell!r} in column {name!r} at {self.table.place(row)} {fault}. {fix}"
            )


def find_label(text: str, labels: Sequence[Any]) -> Any:
    """Return the label that a user means by this text, or else the text."""
    text = _tidy(pa.array([text]))[0].as_py()
    if len(labels) and isinstance(labels[0], str):
        return _spelt_as(pa.array(list(labels)), pa.array([text]))[0].as_py()
    value = _TRUTH_VALUES.get(text.lower(), _value(text))
    return text if value is None else int(value) if value == int(value) else float(value)


def _by_row(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give `values[codes]` through Arrow, which reuses the memory that parsing has freed."""
    return pa.array(values).take(codes).to_numpy(zero_copy_only=False)


def _is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((np.abs(numbers) < 2**53).all() and not (numbers % 1).any())


def _matches(texts: Any, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _tidy(texts: Any) -> Any:
    """Drop differences that nobody can see: outer spaces, kinds of space, forms of accent."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pc.replace_substring_regex(texts, r"\p{Zs}", " ")
        texts = pa.array([*map(_composed, texts.to_pylist())])
        texts = pc.replace_substring_regex(texts, "^ *\N{MINUS SIGN}(\\d)", r"-\1")
    return pc.utf8_trim(texts, " \t\r\n\0\ufeff\u200b")


def _composed(text: str) -> str:
    return unicodedata.normalize("NFKC" if _FULL_WIDTH_NUMBER.fullmatch(text) else "NFC", text)


def _evident_mark(texts: Any) -> str | None:
    """Return the decimal mark that more cells are numbers with. "1,234" speaks for neither."""
    point, comma = (_matches(texts, _NUMBER[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _parsed(texts: Any, mark: str) -> np.ndarray:
    """Return numbers, and NaN for other text."""
    texts = pc.if_else(pc.match_substring_regex(texts, _NUMBER[mark]), texts, "nan")
    for thousands in {",", ".", " ", "'"} - {mark}:
        texts = pc.replace_substring(texts, thousands, "")
    texts = pc.replace_substring(pc.replace_substring(texts, mark, "."), "%", "e-2")
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _truth_values(texts: pa.Array) -> np.ndarray | None:
    if not _matches(texts, r"(?i)^(true|false|[01](\.0)?)$").all():
        return None
    return np.array([_TRUTH_VALUES[text.casefold()] for text in texts.to_pylist()])


def _value(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(r"[+-]?\d+(\.\d*)?", text) else None


def _spelt_as(truth: pa.Array, predicted: pa.Array) -> pa.Array:
    """Spell a predicted "1.0" or "1" as the truth spells that number, if it has one spelling."""
    spellings: dict[Decimal | None, set[str]] = {}
    for text in truth.filter(_matches(truth, r"^[+-]?\d")).to_pylist():
        spellings.setdefault(_value(text), set()).add(text)
    only = {value: min(own) for value, own in spellings.items() if len(own) == 1}
    only.pop(None, None)
    if not only:
        return predicted
    return pa.array([only.get(_value(text), text) for text in predicted.to_pylist()])


def _categorical(texts: pa.Array, codes: np.ndarray) -> pd.Categorical:
    positions, distinct = pd.factorize(texts.to_numpy(zero_copy_only=False), sort=True)
    return pd.Categorical.from_codes(positions[codes], pd.Index(distinct, dtype=object))


def _time_formats(example: str) -> list[str]:
    """List the layouts that a time may be in. Nobody writes year-day-month or month.day."""
    # pandas knows a 12-hour clock only at an hour that a 24-hour clock writes the same way.
    example = re.sub(r"(?i)\d\d?((:\d\d)+(\.\d+)? ?)[ap]m", r"11\1AM", example)
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only one order fits
        guesses = {pd.tseries.api.guess_datetime_format(example, first) for first in (False, True)}
    layouts = {g for g in guesses if g and not re.match(r"%Y.?%d|%m\.%d", g)}
    layouts |= {layout.replace("%B", "%b") for layout in layouts}  # "May" is both
    return sorted(layouts) or ["%Y-%m-%d"]
