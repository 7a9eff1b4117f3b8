"""Read delimited text, such as CSV: find its header and separator, and refuse broken rows."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from .table import InputTable, Positions, TableFile, name_key

TOP_LINES = 100  # among which the header must be
SEPARATORS = ",;\t|"
_TOTAL = re.compile(rb"""(?i)[\s,;|"]*((grand )?totals?|sum):?[\s"]*[,;\t|]""")


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  # the number of its last line, as a quoted cell may span several

    def is_filler(self, cells: list[str]) -> bool:
        """Whether a row is empty, or the header again, as in files joined end to end."""
        return "".join(cells).strip().removeprefix("\ufeff") in ("", "".join(self.cells).strip())


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def open_delimited(text: bytearray, likely: Sequence[str], unit: str = "line") -> TableFile:
    """Find the header: the first line, with the separator, that gives the most likely names."""
    csv.field_size_limit(2**31 - 1)  # a column that is not read may hold whole documents
    lines = [line.decode(errors="ignore") for line in text[:1_000_000].splitlines(True)[:TOP_LINES]]
    keys, merits = {*map(name_key, likely)}, []
    for first, line in enumerate(lines):
        for separator in f"{SEPARATORS} " if line[0] == '"' else SEPARATORS:  # R uses a space
            reader = _reader(lines[first:], separator)
            header = _Header(next(reader), separator, first + reader.line_num)
            names = [name_key(cell) for cell in header.cells if cell.strip()]
            merits.append(((len(keys.intersection(names)), min(len(names), 2)), header))
    _, header = max(merits, key=itemgetter(0))
    # R starts each row with a name that has no heading. Between commas, and with no quotes, an
    # extra cell may be the second half of a decimal comma instead.
    rows = [cells for cells in _reader(lines[header.line :], header.separator) if cells][:20]
    if (
        (header.separator != "," or lines[header.line - 1].startswith('"'))
        and all(len(cells) == len(header.cells) + 1 for cells in rows)
        and any(cells[-1].strip() for cells in rows)
        and len({cells[0] for cells in rows}) == len(rows)
    ):
        header.cells.insert(0, "")
    # Leave only the rows, in place: a copy of a large file takes time.
    del text[: len("".join(lines[: header.line]).encode())]
    while text.endswith((b"\r", b"\n")):
        text.pop()
    return TableFile([*header.cells], partial(_read_delimited, text, header, unit))


def _read_delimited(body: bytearray, header: _Header, unit: str, found: Positions) -> InputTable:
    # Arrow would keep a quote that follows a space.
    spaced = b'"' in body and f'{header.separator} "'.encode() in body
    table = None if spaced else _read_regular(body, header, found, quote='"')
    # Many programs write TSV with no quoting, so a quote in it may be only a character.
    literal = None if table else _read_regular(body, header, found, quote=False)
    table = table or (header.separator == "\t" and literal) or _read_irregular(body, header, found)
    if literal and len(lost := np.setdiff1d(literal.places, table.places)):
        raise ValueError(
            f"A quote at line {lost[0] - 1} takes in line {lost[0]}, which is a full row. "
            'Quote such a value as a whole, and write each quote within it as "".'
        )
    table = replace(table, unit=unit)
    total = _TOTAL.match(body[-10_000:].rstrip(f"{SEPARATORS} \r\n".encode()).split(b"\n")[-1])
    if total and body.count(total[1]) == 1 and len(table.places):
        raise ValueError(f"Delete the {total[1].decode()!r} row at {table.place(-1)}.")
    return table


def _read_regular(
    body: bytearray, header: _Header, found: Positions, quote: Any
) -> InputTable | None:
    """Read at Arrow's speed if each line is one full row, or empty. Otherwise give `None`."""
    chosen = {str(position): pa.string() for position in found.values()}
    try:
        read = read_csv(
            pa.py_buffer(body),
            ReadOptions(column_names=[*map(str, range(len(header.cells)))]),
            ParseOptions(delimiter=header.separator, quote_char=quote, ignore_empty_lines=False),
            ConvertOptions(include_columns=list(chosen), column_types=chosen, check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(read) != body.count(b"\n") + 1:
        return None
    columns = {name: read[str(position)] for name, position in found.items()}
    table = InputTable(columns, np.arange(len(read)) + header.line + 1, header.separator)
    no_data = pa.array(["", header.cells[int(read.column_names[0])].strip()])
    doubtful = np.flatnonzero(pc.is_in(pc.utf8_trim(read[0], ' \t\ufeff"'), no_data).to_numpy())
    if not len(doubtful):
        return table
    lines = body.splitlines()
    rows = (next(_reader([lines[row].decode()], header.separator)) for row in doubtful)
    return table.take(np.delete(np.arange(len(read)), doubtful[[*map(header.is_filler, rows)]]))


def _read_irregular(body: bytearray, header: _Header, found: Positions) -> InputTable:
    reader = _reader(io.StringIO(body.decode(), newline=""), header.separator, strict=True)
    line, width = header.line + 1, len(header.cells)
    named = max(n for n, cell in enumerate(header.cells, 1) if cell.strip())
    places, kept = [], []
    try:
        for cells in reader:
            if not header.is_filler(cells):
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"The header has {width} cells, but line {line} has {len(cells)}: "
                        f"{header.separator.join(cells)[:60]!r}. Delete or complete the line, "
                        f"and quote any value that holds {header.separator!r}."
                    )
                places.append(line)
                kept += [cells[position] for position in found.values()]
            line = header.line + reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"A quote at line {line} is not closed at the end of its cell. "
            'Write a quote within a quoted value as "".'
        ) from None
    columns = {k: pa.chunked_array([kept[n :: len(found)]], "string") for n, k in enumerate(found)}
    return InputTable(columns, np.array(places), header.separator)
