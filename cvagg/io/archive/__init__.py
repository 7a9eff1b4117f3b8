"""Save a result as one file, and load it. `docs/archive.md` specifies the format.

Files of every released version must stay readable, so a name in the manifest never changes.
"""

import os
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, SubprocessError, check_output
from types import NoneType
from typing import Any
from zipfile import ZipFile

from ...analysis.comparisons import ComparisonRecord
from ...metrics.scoring import Record
from .. import refusing_damage
from ..writing import replacing
from .members import Packer, Unpacker, check_size, expect, typed
from .metric_records import read_metric, write_metric
from .table_records import read_table, write_table
from .typed_columns import read_value, write_value

FORMAT, VERSION = "cvagg result", 4
_PROVENANCE_TYPES: dict[str, Any] = {
    **{key: [str, NoneType] for key in ("created", "estimator", "splitter", "data", "git_commit")},
    **{"params": [dict], "versions": [dict], "tags": [dict], "methods": [list]},
}


def save(path: str | os.PathLike[str], record: Record | ComparisonRecord) -> None:
    """Write a result or a comparison. A failure leaves the file that was at `path` whole."""
    manifest: dict[str, Any] = {"format": FORMAT, "version": VERSION}
    commit = _git_commit()
    with replacing(path) as file, ZipFile(file, "w") as archive:
        if isinstance(record, Record):
            manifest |= _write_record(record, Packer(archive), commit)
        else:
            models = [
                {"name": write_value(name), **_write_record(own, Packer(archive, f"{n}/"), commit)}
                for n, (name, own) in enumerate(record.records.items())
            ]
            manifest |= {"same_splits": record.same_splits, "paired": record.is_paired}
            manifest |= {"training_rows": [*record.training_rows.values()], "models": models}
        Packer(archive).json(manifest, "manifest", indent=1)
        check_size(archive, "this result")


def load(path: str | os.PathLike[str]) -> Record | ComparisonRecord:
    """Read a saved result or comparison, which need not be trusted. Any fault is a `ValueError`."""
    name, fix = repr(os.fspath(path)), "Restore it from a copy, or save the result again."
    with Path(path).expanduser().open("rb") as file:
        with refusing_damage(name, fix):
            archive = ZipFile(file)
        check_size(archive, name)
        with refusing_damage(name, fix):
            unpacker = Unpacker(archive)
            manifest = unpacker.json("manifest.json")
            expect(manifest["format"] == FORMAT, "its manifest names another format")
            expect(typed(version := manifest["version"], int) > 0, "its version is invalid")
        if version > VERSION:
            raise ValueError(
                f"{name} has the newer format version {version}, and this cvagg reads versions "
                f"up to {VERSION}. Upgrade cvagg."
            )
        with refusing_damage(name, fix):
            if "models" not in manifest:
                return _read_record(manifest, unpacker, version)
            records = {
                read_value(own["name"]): _read_record(own, unpacker, version)
                for own in manifest["models"]
            }
            sizes = {len(r.table) for r in records.values() if not r.table.folds.failed}
            is_paired, counts = manifest.get("paired", True), manifest.get("training_rows", [])
            shares_rows = len(sizes) <= 1 or not typed(is_paired, bool)
            expect(len(records) > 1 and shares_rows, "its models do not share their rows")
            expect(None not in records, "a model has no name")
            by_size = zip(records, typed(counts, list), strict=True) if counts else ()
            rows = {typed(size, int, float): typed(count, int) for size, count in by_size}
            expect(all(n > 0 for n in (*rows, *rows.values())), "a training size is invalid")
            same_splits = typed(manifest["same_splits"], bool)
            return ComparisonRecord(
                records, same_splits=same_splits, is_paired=is_paired, training_rows=rows
            )


def _write_record(record: Record, packer: Packer, commit: str | None) -> dict[str, Any]:
    return {
        **write_table(record.table, packer),
        "provenance": {"git_commit": commit, **record.provenance},
        "metrics": [write_metric(*named, record.table) for named in record.asked.items()],
    }


def _read_record(manifest: dict[str, Any], unpacker: Unpacker, version: int) -> Record:
    table = read_table(manifest, unpacker, version)
    metrics = [read_metric(record, table) for record in manifest["metrics"]]
    for key, value in manifest["provenance"].items():
        typed(value, *_PROVENANCE_TYPES.get(key, [type(value)]))
    return Record(table, {metric.name: metric for metric in metrics}, manifest["provenance"])


def _git_commit() -> str | None:
    with suppress(OSError, SubprocessError):
        command = ["git", "rev-parse", "--verify", "HEAD"]
        return check_output(command, stderr=DEVNULL, text=True, timeout=10).strip()
    return None
