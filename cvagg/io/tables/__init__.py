"""Open a table as other tools write it: delimited text, Parquet, ARFF or a workbook."""

import csv
import io
import os
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from ...core.columns import MAX_PREDICTIONS, check_limit, show
from .. import refusing_damage
from .table import InputTable, Positions, TableFile, is_dated, is_numeric, name_key

MAX_TEXT_BYTES = 4_000_000_000
TOP_LINES = 100  # among which the header must be
SEPARATORS = ",;\t|"
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_TOTAL = re.compile(rb"""(?i)[\s,;|"]*((grand )?totals?|sum):?[\s"]*[,;\t|]""")
_reading = partial(refusing_damage, fix="Write it again, or as CSV.")


def open_table(
    path: str, likely: Sequence[str], encoding: str = "utf-8", sheet: str | None = None
) -> TableFile:
    """Open a table file, or "-" for standard input, and read its header.

    The `likely` names of columns tell the header from a title above it, and choose the sheet.
    """
    name = Path(path.lower())
    if _signature(path) == b"PAR1" or name.suffix == ".parquet":
        return _open_parquet(path)
    if name.suffix in WORKBOOKS:
        return _open_workbook(path, likely, sheet)
    text = _read_text(path, encoding)
    return _open_arff(text) if ".arff" in name.suffixes[-2:] else _open_delimited(text, likely)


def is_saved_result(path: str) -> bool:
    """Whether a file is one that `CVResult.save` wrote, and so no table."""
    suffix = Path(path).suffix.lower()
    return suffix == ".cvagg" or (suffix not in WORKBOOKS and _signature(path) == b"PK\3\4")


def _signature(path: str) -> bytes:
    """Return a file's first bytes. A pipe is left unread."""
    if path == "-" or not Path(path).is_file():
        return b""
    with open(path, "rb") as file:
        return file.read(4)


def _read_text(path: str, encoding: str) -> bytearray:
    """Return a file's text as UTF-8, which Arrow reads without a copy."""
    data, compression = bytearray(), _COMPRESSIONS.get(Path(path).suffix.lower())
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        stream = pa.CompressedInputStream(file, compression) if compression else file
        try:
            with io.TextIOWrapper(stream, encoding, newline="") as text:
                while block := text.read(2**16):
                    data += block.removeprefix("\ufeff").encode()
                    # A plain file that is too large is refused before it fills the memory.
                    size = max(len(data), os.fstat(file.fileno()).st_size)
                    check_limit(size, MAX_TEXT_BYTES, "bytes of text", "Save it as Parquet.")
        except (UnicodeError, LookupError):
            raise ValueError(
                f"This is not {encoding} text. Name its encoding, as in --encoding cp1252, utf-16 "
                "or utf-16-le, or save it as CSV UTF-8."
            ) from None
    return data


def _open_parquet(path: str) -> TableFile:
    from pyarrow.parquet import ParquetFile  # slow to import

    pa.array(pd.array([], "period[D]"))  # pandas then tells Arrow how to read its periods
    with open(path, "rb") as source, _reading("This Parquet file"):
        file = ParquetFile(source)
        names = file.schema_arrow.names
    check_limit(file.metadata.num_rows, MAX_PREDICTIONS, "rows", "Evaluate a sample.")

    def read(found: Positions) -> InputTable:
        with open(path, "rb") as source, _reading("This Parquet file"):
            table = ParquetFile(source).read([names[n] for n in found.values()])
            table.validate(full=True)
        return _typed_table({name: table[names[n]] for name, n in found.items()})

    return TableFile([*names], read)


def _open_arff(text: bytearray) -> TableFile:
    from scipy.io.arff import loadarff  # slow to import

    # ARFF has both quotes. SciPy needs single ones in the header, and double ones in the data.
    header, *data = re.split(r"(?im)^(?=@data)", text.decode(), maxsplit=1)
    quoted = header.replace('"', "'") + "".join(data).replace("'", '"')
    with _reading("This ARFF file"):
        rows, about = loadarff(io.StringIO(quoted, newline=None))
    columns = [rows[name] for name in about.names()]
    columns = [
        np.where(c == b"?", b"", c) if c.dtype.kind == "S" else c for c in columns
    ]  # missing
    return TableFile(
        about.names(),
        lambda found: _typed_table({k: pa.chunked_array([columns[n]]) for k, n in found.items()}),
    )


def _typed_table(columns: dict[str, pa.ChunkedArray]) -> InputTable:
    """Keep full columns of numbers or times as they are, and turn the others into text."""
    for name, column in columns.items():
        if "pandas.period" in str(column.type):
            column = pa.chunked_array([column.to_pandas().dt.to_timestamp()])
        column = column.cast(getattr(column.type, "storage_type", column.type))
        if pa.types.is_nested(column.type):
            raise ValueError(f"Column {name!r} holds lists or records. Give each part a column.")
        if pa.types.is_fixed_size_binary(column.type):  # UUIDs
            column = pa.chunked_array([[cell and cell.hex() for cell in column.to_pylist()]])
        missing = column.is_null(nan_is_null=True)
        is_typed = (is_numeric(column) or is_dated(column)) and not pc.any(missing).as_py()
        columns[name] = column if is_typed else pc.if_else(missing, "", column.cast(pa.string()))
    return InputTable(columns, np.arange(1, len(column) + 1), unit="row")


def _open_workbook(path: str, likely: Sequence[str], sheet: str | None) -> TableFile:
    """Read a sheet as the CSV that it would be saved as, so that the same rules hold for both."""
    if not find_spec("python_calamine"):
        raise ImportError(
            'Workbooks need python-calamine, the "excel" extra. In a clone of cvagg, run: '
            'pip install ".[excel]"'
        )
    quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)  # of pandas' call
    with open(path, "rb") as source, _reading("This workbook"), quiet:
        sheets = pd.read_excel(
            source, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"There is no sheet {sheet!r}. The sheets are {show([*sheets])}.")
    files = {
        name: _open_delimited(
            bytearray(cells.to_csv(header=False, index=False), "utf8"), likely, "row"
        )
        for name, cells in sheets.items()
        if cells.size and sheet in (None, name)
    }
    if not files:
        raise ValueError("There are no cells to read.")
    hits = {name: sum(map(bool, map(file.positions, likely))) for name, file in files.items()}
    if len(best := [name for name in files if hits[name] == max(hits.values())]) > 1:
        raise ValueError(f"The sheets {show(best)} look alike. Choose one with --sheet.")
    return files[best[0]]


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  # its last

    def is_filler(self, cells: list[str]) -> bool:
        """Whether a row is empty, or the header again, as in files joined end to end."""
        return "".join(cells).strip().removeprefix("\ufeff") in ("", "".join(self.cells).strip())


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _open_delimited(text: bytearray, likely: Sequence[str], unit: str = "line") -> TableFile:
    """Find the header: the first line, with the separator, that gives the most likely names."""
    if not text or text.isspace():
        raise ValueError("The file is empty.")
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
    if table is None:
        # Many programs write TSV with no quoting, so a quote in it may be only a character.
        literal = _read_regular(body, header, found, quote=False)
        try:
            table = _read_irregular(body, header, found)
            if literal and len(lost := np.setdiff1d(literal.places, table.places)):
                raise ValueError(
                    f"A quote at line {lost[0] - 1} takes in line {lost[0]}, which is a full row. "
                    'Quote such a value as a whole, and write each quote within it as "".'
                )
        except ValueError:
            if not literal or header.separator != "\t":
                raise
            table = literal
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
    places = np.arange(header.line + 1, header.line + 1 + len(read))
    table = InputTable(columns, places, header.separator)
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
