"""Save a result as one file, and load it. `docs/archive.md` specifies the format.

Files of every released version must stay readable, so a name in the manifest never changes.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ...analysis.comparisons import ComparisonRecord
from ...metrics.scoring import Record
from ..writing import replacing
from .members import Packer, Unpacker, check_size, expect, typed
from .metric_records import read_metric, write_metric
from .table_records import read_table, write_table
from .values import read_value, write_value

FORMAT, VERSION = "cvagg result", 3


def save(path: str | os.PathLike[str], record: Record | ComparisonRecord) -> None:
    """Write a result or a comparison. A failure leaves the file that was at `path` whole."""
    packer, commit = Packer(), _git_commit()
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    if isinstance(record, Record):
        manifest |= _write_record(record, packer, commit)
    else:
        manifest |= {"same_splits": record.same_splits, "models": []}
        for number, (name, own) in enumerate(record.records.items()):
            packer.folder = f"{number}/"
            written = _write_record(own, packer, commit)
            manifest["models"].append({"name": write_value(name), **written})
        packer.folder = ""
    packer.json(manifest, "manifest", indent=1)
    check_size(packer.sizes, "this result")
    with replacing(path) as file:
        packer.write(file)


def load(path: str | os.PathLike[str]) -> Record | ComparisonRecord:
    """Read a saved result or comparison, which need not be trusted. Any fault is a `ValueError`."""
    name = repr(os.fspath(path))
    with Path(path).expanduser().open("rb") as file:
        with _refusing_damage(name):
            archive = ZipFile(file)
        check_size([(info.filename, info.file_size) for info in archive.infolist()], name)
        with _refusing_damage(name):
            unpacker = Unpacker(archive)
            manifest = unpacker.json("manifest.json")
            expect(manifest["format"] == FORMAT, "its manifest names another format")
            expect(typed(manifest["version"], int) > 0, "its version is invalid")
        if manifest["version"] > VERSION:
            raise ValueError(
                f"{name} has the newer format version {manifest['version']}, and this cvagg reads "
                f"versions up to {VERSION}. Upgrade cvagg."
            )
        with _refusing_damage(name):
            version = manifest["version"]
            if "models" not in manifest:
                return _read_record(manifest, unpacker, version)
            records = {
                read_value(own["name"]): _read_record(own, unpacker, version)
                for own in manifest["models"]
            }
            sizes = {len(r.table) for r in records.values() if not r.table.folds.failed}
            expect(len(records) > 1 >= len(sizes), "its models do not share their rows")
            expect(None not in records, "a model has no name")
            return ComparisonRecord(records, same_splits=typed(manifest["same_splits"], bool))


def _write_record(record: Record, packer: Packer, commit: str | None) -> dict[str, Any]:
    return {
        **write_table(record.table, packer),
        "provenance": {"git_commit": commit, **record.provenance},
        "metrics": [write_metric(*named, record.table) for named in record.asked.items()],
    }


def _read_record(manifest: dict[str, Any], unpacker: Unpacker, version: int) -> Record:
    table = read_table(manifest, unpacker, version)
    metrics = [read_metric(record, table) for record in manifest["metrics"]]
    return Record(table, {m.name: m for m in metrics}, _read_provenance(manifest["provenance"]))


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # ZIP, JSON, NumPy and pandas each have their own ways to object
        fault = f"no entry {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise ValueError(
            f"{name} is damaged, or is not a saved cvagg result: {fault[:200]}. "
            "Restore it from a copy, or save the result again."
        ) from error


def _read_provenance(provenance: Any) -> dict[str, Any]:
    for key in ("params", "versions", "tags"):
        typed(typed(provenance, dict).get(key, {}), dict)
    typed(provenance.get("methods", []), list)
    for key in ("created", "estimator", "splitter", "data", "git_commit"):
        typed(provenance.get(key), str, type(None))
    return provenance


def _git_commit() -> str | None:
    try:
        command = ["git", "rev-parse", "--verify", "HEAD"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
