"""Tables of predictions as other tools write them: delimited text, Parquet, ARFF or a workbook."""

import io
import json
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.columns import MAX_PREDICTIONS, check_limit, show
from .delimited import open_delimited
from .table import Table, TableFile, is_dated, is_numeric

MAX_TEXT_BYTES = 4_000_000_000
WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def open_table(
    path: str, likely: Sequence[str], encoding: str = "utf-8", sheet: str | None = None
) -> TableFile:
    """Open a table file, or "-" for standard input, and read its header.

    The `likely` names of columns tell the header from a title above it, and choose the sheet.
    """
    name = Path(path.lower())
    if starts_with(path, b"PAR1") or name.suffix == ".parquet":
        return _open_parquet(path)
    if name.suffix in WORKBOOKS:
        return _open_workbook(path, likely, sheet)
    text = _read_text(path, encoding)
    return _open_arff(text) if ".arff" in name.suffixes[-2:] else open_delimited(text, likely)


def starts_with(path: str, signature: bytes) -> bool:
    """Whether a file begins so. A pipe is left unread."""
    if path == "-" or not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(len(signature)) == signature


def _read_text(path: str, encoding: str) -> bytes:
    """Return a file's text as UTF-8, which Arrow reads without a copy."""
    blocks: list[bytes] = []
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        compression = _COMPRESSIONS.get(Path(path).suffix.lower())
        stream = pa.CompressedInputStream(file, compression) if compression else file
        while block := stream.read(2**28):
            blocks.append(block)
            # A plain file that is too large is refused before it fills the memory.
            size = max(sum(map(len, blocks)), os.fstat(file.fileno()).st_size)
            check_limit(
                size, MAX_TEXT_BYTES, "bytes of text", "Save the needed columns as Parquet."
            )
    data = b"".join(blocks)
    if encoding == "utf-8" and data.isascii():
        return data
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError):
        raise ValueError(
            f"This is not {encoding} text. Name its encoding, as in --encoding cp1252 or "
            "--encoding utf-16, or save it as CSV UTF-8."
        ) from None


@contextmanager
def _failing_as(kind: str) -> Iterator[None]:
    """Word a library's refusal of a file. Each has exceptions of its own."""
    try:
        yield
    except (FileNotFoundError, PermissionError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"This {kind} is damaged, or of a kind that cannot be read. Write it again, or as "
            f"CSV. ({str(error) or type(error).__name__})"
        ) from error


def _typed_table(columns: dict[str, pa.ChunkedArray], n_rows: int) -> Table:
    """Keep full columns of numbers or times as they are, and turn the others into text."""
    for name, column in columns.items():
        if pa.types.is_nested(column.type):
            raise ValueError(f"Column {name!r} holds lists or records. Give each part a column.")
        missing = column.is_null(nan_is_null=True)
        if pc.any(missing).as_py() or not (is_numeric(column) or is_dated(column)):
            columns[name] = pc.if_else(missing, "", column.cast(pa.string())).fill_null("")
    return Table(columns, np.arange(1, n_rows + 1), unit="row")


def _open_parquet(path: str) -> TableFile:
    from pyarrow.parquet import ParquetFile  # slow to import

    with open(path, "rb") as source, _failing_as("Parquet file"):
        file = ParquetFile(source)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    check_limit(n_rows, MAX_PREDICTIONS, "rows", "Evaluate a sample.")

    def read(found: dict[str, int]) -> Table:
        with open(path, "rb") as source, _failing_as("Parquet file"):
            table = ParquetFile(source).read([schema[n].name for n in found.values()])
            table.validate(full=True)
            columns = {name: _plain(table[schema[n].name], schema[n]) for name, n in found.items()}
        return _typed_table(columns, n_rows)

    return TableFile(schema.names, read)


def _plain(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Turn periods into their first instants, and UUIDs into text."""
    if isinstance(column.type, pa.BaseExtensionType):
        about = column.type.__arrow_ext_serialize__() if "period" in str(column.type) else b""
        column = column.cast(column.type.storage_type)
    else:  # pandas has not made its types known to Arrow yet
        about = (field.metadata or {}).get(b"ARROW:extension:metadata", b"")
    if b'"freq"' in about:
        ordinals = column.fill_null(pd.NaT.value).to_numpy()
        periods = pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(about)["freq"])
        return pa.chunked_array([periods.to_timestamp().to_series()])
    if pa.types.is_fixed_size_binary(column.type):
        return pa.chunked_array([[cell and cell.hex() for cell in column.to_pylist()]], pa.string())
    return column


def _open_arff(text: bytes) -> TableFile:
    from scipy.io.arff import loadarff  # slow to import

    # ARFF has both quotes. SciPy needs single ones in the header, and double ones in the data.
    header, *data = re.split(r"(?im)^(?=@data)", text.decode(), maxsplit=1)
    quoted = header.replace('"', "'") + "".join(data).replace("'", '"')
    with _failing_as("ARFF file"):
        rows, about = loadarff(io.StringIO(quoted, newline=None))

    def read(found: dict[str, int]) -> Table:
        columns = {}
        for name, position in found.items():
            values = rows[about.names()[position]]
            if values.dtype.kind == "S":  # "?" is a missing value
                values = np.where(values == b"?", "", values.astype(str))
            columns[name] = pa.chunked_array([values])
        return _typed_table(columns, len(rows))

    return TableFile(about.names(), read)


def _open_workbook(path: str, likely: Sequence[str], sheet: str | None) -> TableFile:
    """Read a sheet as the CSV that it would be saved as, so that the same rules hold for both."""
    if not find_spec("python_calamine"):
        raise ImportError(
            'Workbooks need python-calamine, the "excel" extra. In a clone of cvagg, run: '
            'pip install ".[excel]"'
        )
    quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)  # of pandas' call
    with open(path, "rb") as source, _failing_as("workbook"), quiet:
        sheets = pd.read_excel(
            source, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    if sheet is not None and sheet not in sheets:
        raise ValueError(f"There is no sheet {sheet!r}. The sheets are {show([*sheets])}.")
    files = {
        name: open_delimited(cells.to_csv(header=False, index=False).encode(), likely)
        for name, cells in sheets.items()
        if cells.size and sheet in (None, name)
    }
    if not files:
        raise ValueError("There are no cells to read.")
    hits = {name: sum(map(bool, map(file.positions, likely))) for name, file in files.items()}
    if len(best := [name for name in files if hits[name] == max(hits.values())]) > 1:
        raise ValueError(f"The sheets {show(best)} look alike. Choose one with --sheet.")
    file = files[best[0]]
    return TableFile(file.header, lambda found: replace(file.read_positions(found), unit="row"))
