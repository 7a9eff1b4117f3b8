"""Write files so that a failure leaves the old one whole, and users' text stays text."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` once the block has succeeded.

    Parameters
    ----------
    path : str or path-like
        A link is followed, and an existing file keeps its permissions.

    Yields
    ------
    file
    """
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a pipe or a device must stay what it is
        with given.open("wb") as file:
            yield file
        return
    target = given.resolve()
    draft = target.with_name(f".cvagg-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            raise OSError(error.errno, error.strerror, str(given)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(content: bytes, path: str | os.PathLike[str]) -> None:
    """Write a whole file atomically."""
    with replacing(path) as file:
        file.write(content)


def write_csv(frame: pd.DataFrame, path_or_buffer: str | os.PathLike[str] | IO[str]) -> None:
    """Write a table and its index as CSV.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    frame : pandas.DataFrame
    path_or_buffer : str, path-like or text file
        A path is written in UTF-8, atomically.
    """
    safe = frame.astype(object).map(_as_text).rename(index=_as_text, columns=_as_text)
    safe = safe.rename_axis(index=[*map(_as_text, frame.index.names)])
    safe = safe.rename_axis(columns=[*map(_as_text, frame.columns.names)])
    # Only with this line end does the writer quote a bare carriage return, which ends a row too.
    text = safe.to_csv(lineterminator="\r\n")
    if isinstance(path_or_buffer, str | os.PathLike):
        write_bytes(text.encode(), path_or_buffer)
    else:
        path_or_buffer.write(text.replace("\r\n", "\n"))


def _as_text(value: Any) -> Any:
    runs = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if runs else value
