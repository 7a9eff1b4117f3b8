"""Read CSV, TSV and their kin: find the header, and then the cells and the line of each row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .table import Table, TableFile, name_key

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100  # lines
_TOTAL = re.compile(r"""[\s,;|"]*((grand )?totals?|sum):?[\s"]*[,;\t|]""", re.IGNORECASE)


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    line: int  # its last
    end: int  # the byte at which the rows begin

    def is_filler(self, cells: list[str]) -> bool:
        """Whether a row is empty, or the header again, as in files joined end to end."""
        content = "".join(cells).strip().removeprefix("\ufeff")
        return not content or content == "".join(self.cells).strip()


def open_delimited(text: bytes, likely: Sequence[str]) -> TableFile:
    """Find the header: the first line, with the separator, that gives the most likely names."""
    if not text or text.isspace():
        raise ValueError("The file is empty.")
    csv.field_size_limit(2**31 - 1)  # a column that is not read may hold whole documents
    lines = [
        *islice(io.StringIO(text[:1_000_000].decode(errors="ignore"), newline=""), HEADER_WITHIN)
    ]
    keys = {*map(name_key, likely)}

    def merit(header: _Header) -> tuple[int, int]:
        cells = [name_key(cell) for cell in header.cells if cell.strip()]
        return len(keys.intersection(cells)), min(len(cells), 2)

    header = max(_possible_headers(lines), key=merit)
    if _has_row_names(header, lines):
        header = header._replace(cells=["", *header.cells])
    return TableFile(header.cells, partial(_read, text, header))


def _reader(lines: Any, separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ", strict=strict)


def _possible_headers(lines: list[str]) -> Iterator[_Header]:
    ends = np.cumsum([len(line.encode()) for line in lines])
    for first, line in enumerate(lines):
        for separator in SEPARATORS + " " * line.startswith('"'):  # R's write.table uses a space
            reader = _reader(lines[first:], separator)
            cells, last = next(reader), first + reader.line_num
            yield _Header(cells, separator, last, ends[last - 1])


def _has_row_names(header: _Header, lines: list[str]) -> bool:
    """Whether each row starts with a name that has no heading, as R writes them."""
    if header.separator == "," and not lines[header.line - 1].startswith('"'):
        return False  # the extra cell may be the second half of a decimal comma
    rows = [cells for cells in _reader(lines[header.line :], header.separator) if cells][:20]
    longer = all(len(cells) == len(header.cells) + 1 for cells in rows)
    return longer and any(c[-1].strip() for c in rows) and len({c[0] for c in rows}) == len(rows)


def _read(text: bytes, header: _Header, found: dict[str, int]) -> Table:
    # Arrow would keep a quote that follows a space.
    spaced = text.find(b'"', header.end) > 0 and f'{header.separator} "'.encode() in text
    table = None if spaced else _read_regular(text, header, found, quote='"')
    table = table or _read_with_care(text, header, found)
    tail = text[max(header.end, len(text) - 10_000) :].decode(errors="ignore")
    total = _TOTAL.match(tail.rstrip(f"{SEPARATORS} \r\n").rpartition("\n")[2])
    if total and text.count(total[1].encode(), header.end) == 1 and len(table.places):
        raise ValueError(f"The {total[1]!r} row at {table.place(-1)} is no prediction. Delete it.")
    return table


def _read_with_care(text: bytes, header: _Header, found: dict[str, int]) -> Table:
    """Read with quotes, unless they would swallow lines that are each a full row.

    Many programs write TSV with no quoting, so a quote in it is only a character.
    """
    literal = _read_regular(text, header, found, quote=False) if b'"' in text else None
    try:
        table = _read_irregular(text[header.end :].decode(), header, found)
        if literal and len(lost := np.setdiff1d(literal.places, table.places)):
            raise ValueError(
                f"A quote at line {lost[0] - 1} takes in line {lost[0]}, which is a full row. "
                'Quote such a value as a whole, and write each quote within it as "".'
            )
    except ValueError:
        if literal and header.separator == "\t":
            return literal
        raise
    return table


def _read_regular(
    text: bytes, header: _Header, found: dict[str, int], quote: str | bool
) -> Table | None:
    """Read at Arrow's speed if each line is one full row, or empty. Otherwise give `None`."""
    names = [str(position) for position in range(len(header.cells))]
    chosen = dict.fromkeys((names[position] for position in found.values()), pa.string())
    end = len(text) - len(text[-1000:]) + len(text[-1000:].rstrip(b"\r\n"))  # without a full copy
    data = memoryview(text)[header.end : end]
    try:
        read = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=header.separator, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=list(chosen), column_types=chosen, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if read.num_rows != text.count(b"\n", header.end, end) + 1:
        return None
    columns = {name: read[names[position]] for name, position in found.items()}
    table = Table(
        columns, np.arange(header.line + 1, header.line + 1 + len(read)), header.separator
    )
    no_data = pa.array(["", header.cells[int(read.column_names[0])].strip()])
    doubtful = np.flatnonzero(pc.is_in(pc.utf8_trim(read[0], ' \t\ufeff"'), no_data).to_numpy())
    if not len(doubtful):
        return table
    ends = np.r_[-1, np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")), len(data)]
    lines = (
        str(data[ends[row] + 1 : ends[row + 1]], "utf-8").replace("\r", "") for row in doubtful
    )
    filler = [header.is_filler(next(_reader([line], header.separator))) for line in lines]
    return table.take(np.delete(np.arange(read.num_rows), doubtful[filler]))


def _read_irregular(body: str, header: _Header, found: dict[str, int]) -> Table:
    rows = _rows(body, header)
    places, columns = [], {name: list[pa.Array]() for name in found}
    while batch := list(islice(rows, 2**12)):
        places.append(np.array([line for line, _ in batch]))
        for name, position in found.items():
            columns[name].append(pa.array([cells[position] for _, cells in batch], pa.string()))
    chunked = {name: pa.chunked_array(parts, pa.string()) for name, parts in columns.items()}
    return Table(chunked, np.concatenate(places or [np.empty(0)]), header.separator)


def _rows(body: str, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Yield each row of data with the line that it begins on."""
    reader = _reader(io.StringIO(body, newline=""), header.separator, strict=True)
    line, width = header.line + 1, len(header.cells)
    named = max(n for n, cell in enumerate(header.cells, 1) if cell.strip())
    try:
        for cells in reader:
            if not header.is_filler(cells):
                if len(cells) < named or "".join(cells[width:]).strip():
                    raise ValueError(
                        f"The header has {width} cells, but line {line} has {len(cells)}: "
                        f"{header.separator.join(cells)[:60]!r}. Delete or complete the line, "
                        f"and quote any value that holds {header.separator!r}."
                    )
                yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error:
        raise ValueError(
            f"A quote at line {line} is not closed at the end of its cell. "
            'Write a quote within a quoted value as "".'
        ) from None
