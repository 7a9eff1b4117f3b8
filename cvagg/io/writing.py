"""Write files so that a failure leaves the old one whole, and users' text stays text."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

# A signed number is no formula.
_FORMULA = re.compile(r"(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)(\s*[=+\-@]|[\t\r])")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of `path` once the block has succeeded.

    A link is followed, and an existing file keeps its permissions.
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


def as_csv(frame: pd.DataFrame) -> str:
    """Write a table and its index. Text that a spreadsheet would run gets a leading apostrophe."""
    safe = frame.astype(object).map(_as_text).rename(index=_as_text, columns=_as_text)
    # Only with this line end does the writer quote a bare carriage return, which ends a row too.
    return safe.rename_axis(index=_as_text, columns=_as_text).to_csv(lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
