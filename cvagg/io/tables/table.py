"""Columns of a table file, read as labels, names, numbers or times."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.tasks import looks_continuous
from ...temporal.times import read_times
from . import cells
from .cells import evident_mark, matches, parse_numbers, tidy

Positions = dict[str, int]  # of columns in a header, by the names they were asked for
SAMPLE = 1000  # the first rows, which often save a search of all
_FIX = "Correct it, or delete the row."


@dataclass(frozen=True, eq=False)
class InputTable:
    """Columns by the names they were asked for. A refusal names the column, line and value.

    A column holds text, or else numbers or times of which none is missing.
    """

    columns: dict[str, pa.ChunkedArray]
    places: np.ndarray  # each row's number, as an editor shows it
    separator: str | None = None  # None where the file keeps types
    unit: str = "line"
    files: pd.Categorical | None = None  # each row's file, if there are several
    decimal: str | None = None  # the decimal mark, if the user named it
    as_written: bool = False  # whether the user says that names which look alike are not one

    def place(self, row: int | np.integer) -> str:
        """Say where a row is."""
        where = f"{self.unit} {self.places[row]}"
        return where if self.files is None else f"{where} of {self.files[row]}"

    def take(self, rows: np.ndarray) -> "InputTable":
        """Keep these rows, in this order."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        files = None if self.files is None else self.files[rows]
        return replace(self, columns=columns, places=self.places[rows], files=files)

    def outcomes(self, names: list[str], classes: bool = False, as_text: bool = False) -> list[Any]:
        """Read the truth, and predictions if any, as one type: numbers, booleans or text.

        With `classes`, fractions are text. With `as_text` everything is, and no label is refused.
        """
        distinct = cache(self._distinct)
        # The first rows usually show measurements, whose distinct cells would be slow to find.
        heads = (self.columns[name][:SAMPLE] for name in names)
        if not (classes or as_text) and (
            all(is_numeric(head) or self._holds_measurements(_text(head)) for head in heads)
            or any(self._holds_measurements(distinct(name)[0]) for name in names)
        ):
            fix = (
                "Other cells of --true or --pred look like measurements, so correct it. Give "
                "probabilities as --score, and keep classes such as 1.5 with --text-labels."
            )
            return _whole_if_all([self.numbers(name, fix) for name in names])
        texts, codes = zip(*map(distinct, names), strict=True)
        for convert in () if as_text else (self._whole_numbers, cells.truth_values):
            values: list[Any] = [*map(convert, texts)]
            if all(column is not None for column in values):
                return [column[rows] for column, rows in zip(values, codes, strict=True)]
        columns = [*map(_categorical, (cells.spelt_as(texts[0], own) for own in texts), codes)]
        fix = f"{_FIX} If it is a class, pass --text-labels."
        for label, fault in () if as_text else cells.odd_labels(columns):
            for name, column in zip(names, columns, strict=True):
                self._refuse(column == label, name, f"{fault}. {fix}")
        return columns

    def names(self, name: str, *, are_folds: bool = False, are_ids: bool = False) -> Any:
        """Read folds, groups or ids: as integers if all of them are, and otherwise as text.

        A second spelling would split a fold or a group in two. Ids may differ in case alone.
        """
        column = self.columns[name]
        if pa.types.is_integer(column.type):
            return column.to_numpy()
        if len(column[:SAMPLE].unique()) > SAMPLE / 2:  # ids, which are slow to tell apart as text
            with suppress(pa.ArrowInvalid):
                whole = column.cast(pa.string()).cast(pa.int64())
                if whole.cast(pa.string()).equals(column):  # no "007"
                    return whole.to_numpy()
        texts, codes = self._distinct(name)
        if (numbers := self._whole_numbers(texts)) is not None:
            return numbers[codes]
        if are_folds:
            words = ~matches(texts, cells.NUMBER_OR_TRUTH)
            odd = (words & (words.mean() < 0.5)) | matches(texts, cells.MISSING)
            self._refuse(odd[codes], name, f"is unlike the other cells of the column. {_FIX}")
            self._refuse(
                matches(texts, "(?i)^(Apparent|AllData)$")[codes],  # of tidymodels, and of caret
                name,
                "marks predictions on the training data, which are no test. Delete all such rows.",
            )
        names = _categorical(texts, codes)
        is_exact = are_ids or self.as_written
        for own, usual in () if is_exact else cells.usual_spellings(names.value_counts()):
            if own != usual and len(own) > 1:  # "a" and "A" may be two
                self._refuse(
                    names == own,
                    name,
                    f"is another spelling of {usual!r}. Correct it or, if they differ, pass "
                    "--text-labels (and for regression, --task regression).",
                )
        return names

    def segments(self, name: str) -> Any:
        """Read a column to divide the rows by. Its blank cells make a segment of their own."""
        column = self.columns[name]
        if pa.types.is_string(column.type):
            column = pc.if_else(pc.equal(pc.utf8_trim_whitespace(column), ""), "(missing)", column)
        return replace(self, columns=self.columns | {name: column}).names(name)

    def codes(self, name: str) -> np.ndarray:
        """Give each of a column's cells a code, which those that are written alike share."""
        return self.columns[name].dictionary_encode().combine_chunks().indices.to_numpy()

    def numbers(self, name: str, fix: str = _FIX) -> np.ndarray:
        """Read numbers with a decimal point or a decimal comma."""
        if is_numeric(self.columns[name]):
            return self.columns[name].to_numpy()
        mark = self.decimal or self._usual_mark
        if mark == "." or (mark is None and self.separator != ";"):
            with suppress(pa.ArrowInvalid):
                return self.columns[name].cast(pa.string()).cast(pa.float64()).to_numpy()
        texts, codes = self._distinct(name)
        mark = self._mark(texts)
        numbers = parse_numbers(texts, mark or ".")
        self._refuse(np.isnan(numbers)[codes], name, f"is not a number. {fix}")
        if mark is None:
            fault = "can be read in two ways. Pass --decimal . or --decimal ,"
            self._refuse((numbers != parse_numbers(texts, ","))[codes], name, fault)
        return numbers[codes]

    def times(self, name: str, time_format: str | None = None) -> Any:
        """Read numbers, or dates in any one spelling that leaves no doubt."""
        if is_dated(self.columns[name]):
            return pd.Index(self.columns[name].to_pandas(date_as_object=False))
        texts, codes = self._distinct(name)
        written = texts.to_numpy(zero_copy_only=False)
        if time_format is None:
            if any(re.match(number, written[0]) for number in cells.NUMBER.values()):
                return _whole_if_all([self.numbers(name)])[0]
            with suppress(ValueError):
                return read_times(written, name)[codes]
        readings = [
            pd.to_datetime(written, format=layout, errors="coerce", utc="%z" in layout)
            for layout in ([time_format] if time_format else cells.time_formats(written[0]))
        ]
        best = min(readings, key=lambda times: times.isna().sum())
        fix = "Write all times as 2024-01-31, or pass their layout, as in --time-format %d/%m/%Y."
        self._refuse(best.isna()[codes], name, f"is not a time in a known layout. {fix}")
        for other in readings:
            if not other.hasnans:
                self._refuse((other != best)[codes], name, f"may be day or month first. {fix}")
        return best[codes]

    def _holds_measurements(self, texts: Any) -> bool:
        """Judge by most cells, so that one "n/a" cannot turn measurements into class labels."""
        numbers = parse_numbers(texts, self._mark(texts) or ".")
        known = ~np.isnan(numbers)
        adorned = ~known & matches(texts, r"^\W*[\d ',.]*[.,]\d+([eE][+-]?\d+)?\W*$")  # as in $1.50
        numeric = (known | adorned).mean() > 0.5 and not matches(texts, cells.CODE).any()
        return bool(numeric and (adorned.any() or looks_continuous(numbers[known])))

    def _whole_numbers(self, texts: pa.Array) -> np.ndarray | None:
        numbers = parse_numbers(texts, self._mark(texts) or ".")
        whole = _are_whole(numbers) and not matches(texts, cells.CODE).any()
        return numbers.astype(np.int64) if whole else None

    def _mark(self, texts: Any) -> str | None:
        """Return a column's decimal mark, if the user, the column or its neighbours show it."""
        mark = self.decimal or evident_mark(texts[:SAMPLE]) or self._usual_mark
        return mark or evident_mark(texts)

    @cached_property
    def _usual_mark(self) -> str | None:
        """The decimal mark that the first rows show, in any column that is read."""
        heads = pa.concat_arrays([_text(column[:SAMPLE]) for column in self.columns.values()])
        return evident_mark(heads) if self.separator else "."

    def _distinct(self, name: str) -> tuple[pa.Array, np.ndarray]:
        """Return a column's distinct cells, tidied, and each row's position among them."""
        encoded = self.columns[name].cast(pa.string()).dictionary_encode().combine_chunks()
        texts, codes = tidy(encoded.dictionary), encoded.indices.to_numpy()
        if (blank := matches(texts, "^$")).any():
            place = self.place(blank[codes].argmax())
            raise ValueError(f"Column {name!r} is blank at {place}. Fill it in, or delete the row.")
        return texts, codes

    def _refuse(self, bad: np.ndarray, name: str, fault: str) -> None:
        if bad.any():
            cell = str(self.columns[name][bad.argmax()].as_py())[:60]
            raise ValueError(f"{cell!r} in column {name!r} at {self.place(bad.argmax())} {fault}")


class TableFile(NamedTuple):
    """A file whose header is known. Columns are read on request."""

    header: list[str]
    read_positions: Callable[[Positions], InputTable]

    def positions(self, name: str) -> list[int]:
        """Find the columns with exactly this name, or else with nearly this name."""
        exact = [n for n, cell in enumerate(self.header) if cell.strip() == name]
        return exact or [n for n, c in enumerate(self.header) if name_key(c) == name_key(name)]

    def read(self, names: Sequence[str], spare: Iterable[str] = ()) -> InputTable:
        """Read the columns of these names, and those of the `spare` ones that can be read."""
        found = {
            name: self.positions(name)
            for name in [*names, *spare]
            if name in names or len(self.positions(name)) == 1
        }
        for name, positions in found.items():
            if len(positions) > 1:
                raise ValueError(f"{len(positions)} columns are named {name!r}. Keep one of them.")
            if not positions:
                shown = ", ".join(repr(cell[:40]) for cell in self.header[:20] if cell) or "none"
                raise ValueError(
                    f"There is no column {name!r}. The columns are {shown}. Name those to read "
                    "with --true, --pred and --fold; if they look garbled, pass --encoding."
                )
        table = self.read_positions({name: positions[0] for name, positions in found.items()})
        if not len(table.places):
            raise ValueError("There are no rows under the header.")
        if nested := [name for name in names if name not in table.columns]:
            raise ValueError(f"Column {nested[0]!r} holds lists or records. Give each a column.")
        return table


def name_key(name: str) -> str:
    """Reduce a column's name to what matters: not letter case, spaces or underscores."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


def join_tables(tables: Mapping[str, InputTable]) -> InputTable:
    """Stack the tables of several files, in the columns that they all have."""
    first, *others = parts = list(tables.values())
    if not others:
        return first
    columns = {}
    for name in [name for name in first.columns if all(name in part.columns for part in others)]:
        pieces = [part.columns[name] for part in parts]
        kind = pieces[0].type if len({piece.type for piece in pieces}) == 1 else pa.string()
        columns[name] = pa.chunked_array([c for piece in pieces for c in piece.cast(kind).chunks])
    places = [part.places for part in parts]
    separator = next((part.separator for part in parts if part.separator), None)
    files = pd.Categorical(list(tables), list(tables)).repeat([*map(len, places)])
    return InputTable(columns, np.concatenate(places), separator, first.unit, files)


def is_numeric(column: pa.ChunkedArray) -> bool:
    """Whether a column's type is that of numbers."""
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def is_dated(column: pa.ChunkedArray) -> bool:
    """Whether a column's type is that of dates or datetimes."""
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def _are_whole(numbers: np.ndarray) -> bool:
    return bool((np.abs(numbers) < 2**53).all() and not (numbers % 1).any())


def _whole_if_all(columns: list[np.ndarray]) -> list[np.ndarray]:
    whole = all(_are_whole(column[:SAMPLE]) and _are_whole(column) for column in columns)
    return [column.astype(np.int64) if whole else column for column in columns]


def _text(column: pa.ChunkedArray) -> pa.Array:
    return tidy(column.cast(pa.string()).combine_chunks())


def _categorical(texts: pa.Array, codes: np.ndarray) -> pd.Categorical:
    positions, distinct = pd.factorize(texts.to_numpy(zero_copy_only=False), sort=True)
    return pd.Categorical.from_codes(positions[codes], pd.Index(distinct, dtype=object))
