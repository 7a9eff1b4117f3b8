"""The archive's container: a ZIP file of raw arrays and JSON, within a limit of size."""

import json
import math
import re
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from ...core.columns import check_limit

MAX_ARCHIVE_BYTES = 8_000_000_000
MAX_JSON_BYTES = 1_000_000_000  # less, since parsed text takes many times its size
_PLAIN_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|<[Mm]8\[(Y|M|W|D|h|m|s|ms|us|ns)\]")
Arrays = dict[str, np.ndarray]
Described = dict[str, Any]  # a part of the manifest


def expect(holds: Any, fault: str) -> None:
    """Refuse content that breaks a rule of the format."""
    if not holds:
        raise ValueError(fault)


def typed(value: Any, *types: type) -> Any:
    """Return a value from JSON, if it has one of these types."""
    expect(type(value) in types, f"found {type(value).__name__} where {types[0].__name__} belongs")
    return value


def plain_dtype(name: str) -> np.dtype:
    """Return a little-endian type of numbers, truth values or times. No other is stored."""
    expect(_PLAIN_DTYPE.fullmatch(name), f"the format has no array type {name!r}")
    return np.dtype(name)


def check_size(archive: ZipFile, name: str) -> None:
    """Refuse members that together unpack past a limit."""
    fix = "Save a result of fewer rows, or with a plainer index."
    sizes = {info: info.file_size for info in archive.infolist()}
    text = sum(size for info, size in sizes.items() if info.filename.endswith(".json"))
    check_limit(sum(sizes.values()), MAX_ARCHIVE_BYTES, f"bytes unpacked in {name}", fix)
    check_limit(text, MAX_JSON_BYTES, f"bytes of text unpacked in {name}", fix)


class Packer(NamedTuple):
    """Adds members to a folder. They carry no date, so that equal results give equal bytes."""

    archive: ZipFile
    folder: str = ""

    def arrays(self, arrays: dict[str, Any], prefix: str = "") -> dict[str, Any]:
        """Add the arrays that are not `None`, and return their descriptions by name."""
        return {name: self.array(a, prefix + name) for name, a in arrays.items() if a is not None}

    def array(self, array: np.ndarray | None, name: str) -> Any:
        """Add an array, if there is one, and return its description."""
        if array is None:
            return None
        dtype = plain_dtype(array.dtype.newbyteorder("<").str)
        content = np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data
        # Scores are noise to a compressor: it would take seconds to save a few percent.
        method = ZIP_STORED if dtype.kind == "f" else ZIP_DEFLATED
        member = self._add(f"{name}.bin", content, method)
        return {"type": "array", "member": member, "dtype": dtype.str, "shape": array.shape}

    def json(self, value: Any, name: str, indent: int | None = None) -> str:
        """Add a JSON document, and return its member's name."""
        return self._add(f"{name}.json", json.dumps(value, allow_nan=False, indent=indent))

    def _add(self, name: str, content: Any, method: int = ZIP_DEFLATED) -> str:
        self.archive.writestr(ZipInfo(self.folder + name), content, method, compresslevel=1)
        return self.folder + name


class Unpacker:
    """Reads each member at most once, and never past its stated size."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._unread = {info.filename: info for info in archive.infolist()}

    def arrays(self, described: Described) -> dict[str, Any]:
        """Return the arrays that `Packer.arrays` described."""
        return {name: self.array(array) for name, array in described.items()}

    def array(self, described: Described) -> np.ndarray:
        """Return the read-only array that `Packer.array` described."""
        dtype, shape = plain_dtype(described["dtype"]), described["shape"]
        expect(len(shape) in (1, 2, 3) and min(shape) >= 0, "an array has an impossible shape")
        size = math.prod(typed(length, int) for length in shape) * dtype.itemsize
        array = np.frombuffer(self._read(described["member"], ".bin", size), dtype).reshape(shape)
        if dtype.kind == "b":
            expect(array.view(np.uint8).max(initial=0) <= 1, "a truth value is neither 0 nor 1")
        return array

    def json(self, name: str) -> Any:
        """Return a parsed JSON member."""
        return json.loads(self._read(name, ".json"))

    def _read(self, name: str, suffix: str, size: int | None = None) -> bytes:
        expect(name in self._unread and name.endswith(suffix), f"the member {name!r} is missing")
        info = self._unread.pop(name)
        expect(info.compress_type in (ZIP_STORED, ZIP_DEFLATED), f"{name!r} is not deflated")
        expect(size in (None, info.file_size), f"{name!r} does not have the size of its shape")
        with self._archive.open(info) as member:
            return member.read(info.file_size)
