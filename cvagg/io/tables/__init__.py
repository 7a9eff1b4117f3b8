"""Open a table as other tools write it: delimited text, JSON, Parquet, ARFF or a workbook."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.columns import MAX_PREDICTIONS, check_limit, show
from .. import refusing_damage
from .delimited import open_delimited
from .table import InputTable, Positions, TableFile, is_dated, is_numeric

MAX_TEXT_BYTES = 4_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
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
    return _open_arff(text) if ".arff" in name.suffixes[-2:] else open_delimited(text, likely)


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
    # With a comma after each line's object, the lines are the items of one list.
    items = re.sub(rb"\}(?=[ \t]*[\r\n]\s*\{)", b"},", text.strip())
    listed = items if items.startswith(b"[") else b"[%b]" % items
    with _reading("This JSON file", fix="Write one object on each line."):
        rows = json.loads(listed, parse_int=str, parse_float=str, parse_constant=str)
        return _typed_file(
            [*dict.fromkeys(chain.from_iterable(map(dict.keys, rows)))],
            lambda names: pa.table({name: [row.get(name) for row in rows] for name in names}),
        )


def _open_arff(text: bytearray) -> TableFile:
    """Read with scikit-learn's reader. SciPy's knows no escapes, and drops surplus cells."""
    from ...core.sklearn_private import private  # slow to import

    # Drop comments, which it refuses after a row. Read dates, which it refuses too, as text, and
    # so integers, whose decimals it would drop in silence.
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
            chosen = {name: table[header[n]] for name, n in found.items()}
            columns = {name: _as_cells(own) for name, own in chosen.items() if not _is_nested(own)}
        return InputTable(columns, np.arange(1, len(table) + 1), unit="row")

    return TableFile([*header], read)


def _is_nested(column: pa.ChunkedArray) -> bool:
    return pa.types.is_nested(getattr(column.type, "storage_type", column.type))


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
        name: open_delimited(text, likely, "row") for name, text in texts.items() if text.strip()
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
