"""Open a table as other tools write it: delimited text, JSON, Parquet, ARFF or a workbook."""

import csv
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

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
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""  # in ARFF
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
    if not (text := _read_text(path, encoding)) or text.isspace():
        raise ValueError("The file is empty.")
    if re.match(rb'\[?\s*\{\s*"', text) or {".json", ".jsonl", ".ndjson"} & {*name.suffixes[-2:]}:
        return _open_json(text)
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
        header = file.schema_arrow.names
    check_limit(file.metadata.num_rows, MAX_PREDICTIONS, "rows", "Evaluate a sample.")
    return _typed_file(header, lambda names: ParquetFile(pa.OSFile(path)).read(names))


def _open_json(text: bytearray) -> TableFile:
    """Read a record on each line, or a list of records.

    Numbers stay as written. Arrow's reader would round long ids, and refuse any NaN in the file.
    """
    listed = re.sub(rb"\}(?=[ \t]*[\r\n]\s*\{)", b"},", text).rstrip().removesuffix(b"]")
    with _reading("This JSON file", fix="Write one object on each line."):
        rows = json.loads(
            b"[%b]" % listed.removeprefix(b"["), parse_int=str, parse_float=str, parse_constant=str
        )
        return _typed_file(
            [*dict.fromkeys(chain.from_iterable(map(dict.keys, rows)))],
            lambda names: pa.table({name: [row.get(name) for row in rows] for name in names}),
        )


def _open_arff(text: bytearray) -> TableFile:
    """Read with scikit-learn's reader. SciPy's knows no escapes, and drops surplus cells."""
    from ...core.sklearn_private import private  # slow to import

    # It takes no comment after a row, and no dates, and would round an integer's decimals away.
    lines = re.sub(rf"({_QUOTED})|%[^\r\n]*", r"\1", text.decode().replace("\t", " "))
    lines = re.sub(
        rf"(?i)(@attribute +({_QUOTED}|\S+) +)(date|integer)[^\r\n]*", r"\1string", lines
    )
    with _reading(
        "This ARFF file",
        fix="Correct it. An instance weight, as in ,{5}, must become an attribute for --weight.",
    ):
        arff = private("externals._arff", "load")(io.StringIO(lines, newline=None))
    place = {name: n for n, (name, _) in enumerate(arff["attributes"])}
    return _typed_file(
        [*place],
        lambda names: pa.table({k: [row[place[k]] for row in arff["data"]] for k in names}),
    )


def _typed_file(header: list[str], read_columns: Callable[[list[str]], pa.Table]) -> TableFile:
    """Offer columns that have types. Those of lists or records are left out."""

    def read(found: Positions) -> InputTable:
        with _reading("This file"):
            table = read_columns([header[n] for n in found.values()])
            table.validate(full=True)
            columns = {
                name: _as_cells(table[header[n]])
                for name, n in found.items()
                if not pa.types.is_nested(
                    getattr(kind := table[header[n]].type, "storage_type", kind)
                )
            }
        return InputTable(columns, np.arange(1, len(table) + 1), unit="row")

    return TableFile([*header], read)


def _as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Keep a full column of numbers or times as it is, and turn any other into text."""
    if "pandas.period" in str(column.type):
        column = pa.chunked_array([column.to_pandas().dt.to_timestamp()])
    column = column.cast(getattr(column.type, "storage_type", column.type))
    if pa.types.is_fixed_size_binary(column.type):  # UUIDs
        column = pa.chunked_array([[cell and cell.hex() for cell in column.to_pylist()]])
    missing = column.is_null(nan_is_null=True)
    is_typed = (is_numeric(column) or is_dated(column)) and not pc.any(missing).as_py()
    return column if is_typed else pc.if_else(missing, "", column.cast(pa.string()))


def _open_workbook(path: str, likely: Sequence[str], sheet: str | None) -> TableFile:
    """Read a sheet as the CSV that it would be saved as, so that the same rules hold for both."""
    if not find_spec("python_calamine"):
        raise ImportError(
            'Workbooks need python-calamine, the "excel" extra. In a clone of cvagg, run: '
            'pip install ".[excel]"'
        )
    from python_calamine import load_workbook

    is_ods = path.lower().endswith(".ods")  # whose merged cells the reader would show as blank
    with open(path, "rb") as source, _reading("This workbook", fix="Save it as .xlsx, or as CSV."):
        book = load_workbook(source)
        if is_ods and re.search(rb'rows-spanned="(?!1")', ZipFile(source).read("content.xml")):
            raise ValueError("it is an .ods file with merged cells")
        texts = {
            name: _as_csv(book, name, with_merges=not is_ods)
            for name in book.sheet_names
            if sheet in (None, name)
        }
    files = {
        name: _open_delimited(text, likely, "row") for name, text in texts.items() if text.strip()
    }
    if not files:
        raise ValueError(
            f"There is no sheet {repr(sheet) + ' ' if sheet else ''}with any cells. The sheets are "
            f"{show(book.sheet_names)}."
        )
    hits = {name: sum(map(bool, map(file.positions, likely))) for name, file in files.items()}
    if len(best := [name for name in files if hits[name] == max(hits.values())]) > 1:
        raise ValueError(f"The sheets {show(best)} look alike. Choose one with --sheet.")
    return files[best[0]]


def _as_csv(book: Any, name: str, *, with_merges: bool) -> bytearray:
    """Write a sheet's cells as they are shown. A merged cell holds for each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=with_merges)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    cells = np.array(
        [[int(c) if type(c) is float and c.is_integer() else c for c in row] for row in rows],
        object,
        ndmin=2,
    )
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if with_merges else ():
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
    return bytearray(pd.DataFrame(cells, dtype=object).to_csv(header=False, index=False), "utf8")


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
