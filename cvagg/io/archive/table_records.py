"""A table of predictions as entries of the archive's manifest, and the rules that it keeps."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import MAX_CLASSES, MAX_PREDICTIONS, are_codes
from ...core.design import Finding, Folds
from ...core.predictions import Predictions
from ...core.rows import Rows
from ...core.segments import code_type
from ...core.splits import LISTED, PACKED, RUNS_IN_TIME, Split, mask_of, stable_order
from ...core.steps import STEPS, Cut, OneAgainstRest, Step
from ...core.task import SCORE_METHODS, Task
from ...core.tasks import TASKS
from ...temporal.times import instants
from .members import Packer, Unpacker, expect, typed
from .typed_columns import (
    read_column,
    read_index,
    read_value,
    write_column,
    write_index,
    write_value,
)


def write_table(table: Predictions, packer: Packer) -> dict[str, Any]:
    """Add a table's arrays, and describe it."""
    _check_table(table)

    def write(values: Any, name: str, writer: Callable[..., Any] = write_column) -> Any:
        try:
            return None if values is None else writer(values, name, packer)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(
                f"The result's {name.replace('_', ' ')} cannot be saved: {error}. "
                "Use text, numbers or dates there."
            ) from error

    rows, task, folds = table.rows, table.task, table.folds
    per_row = {"truth": rows.truth, "weight": rows.weight, "group": rows.group}
    some_untested = table.row is not None and not mask_of(table.row, len(rows)).all()
    return {
        "task": task.name,
        "labels": write(task.labels, "labels"),
        "positive": task.positive,
        "order": write_value(task.order),
        "columns": write_value(task.columns),
        "rows": table.n_rows,
        "counted": rows.counted,
        "entries": packer.arrays(_entries(table)),
        "input": packer.arrays(per_row if some_untested else {}, "input."),
        "groups": write(rows.group_names, "group_names"),
        "index": write(rows.key, "index", write_index),
        "time": write(rows.time, "time", write_index),
        "stacked_rows": rows.n_lines,
        "stacked_index": write(rows.line_labels, "stacked_index", write_index),
        "selected": packer.array(rows.selected, "selected"),
        "fingerprints": packer.array(rows.fingerprints, "fingerprints"),
        "folds": {
            "names": write(folds.names, "fold_names"),
            "repeats": write(folds.repeat, "repeat_names"),
            "temporal": bool(folds.temporal),
            "shuffled_dates": bool(folds.shuffled_dates),
            "failed": {str(fold): error for fold, error in folds.failed.items()},
            "error_score": repr(float(folds.error_score)),
            "unseen": {str(f): write(labels, f"unseen.{f}") for f, labels in folds.unseen.items()},
            "layout": packer.array(folds.layout, "layout"),
            "notes": folds.notes,
            "training": packer.arrays(_training(table), "training.") or None,
            "findings": [write_value(asdict(finding)) for finding in folds.findings],
            "params": [write_value(dict(chosen)) for chosen in folds.params],
        },
        "steps": [write_value({"kind": step.kind, **asdict(step)}) for step in table.steps],
        "in_sample": None
        if table.in_sample is None
        else packer.arrays(_entries(table.in_sample), "in_sample."),
    }


def _entries(table: Predictions) -> dict[str, Any]:
    first_trained = table.folds.first_trained
    return {
        "truth": table.y_true,
        **{table.task.outputs[name].entry: values for name, values in table.outputs.items()},
        "fold": table.fold,
        "row": table.row,
        "stacked": table.line,
        "weight": table.weight,
        "cost": table.cost,
        "group": table.group,
        "first_trained": None if first_trained is None else first_trained[table.positions],
    }


def _training(table: Predictions) -> dict[str, np.ndarray]:
    """Return the folds' training rows. Their test rows are the table's entries."""
    if table.folds.splits is None or not table.is_whole:
        return {}
    forms, parts = [], []
    for split in table.folds.splits:
        lacks_order = split.form == RUNS_IN_TIME and table.rows.time is None
        parts.append(split.train if lacks_order else np.asarray(split.held))
        forms.append((LISTED if lacks_order else split.form, len(split.test), len(parts[-1])))
    dtype = code_type(table.n_rows + 1)
    return {
        "forms": np.array(forms),
        "positions": np.concatenate(parts, dtype=dtype, casting="unsafe"),
    }


def _upgraded(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    """Restate a table's description from an earlier version of the format."""
    if version < 2:
        manifest = manifest | dict.fromkeys(["selected", "rule", "in_sample"])
        manifest |= {"order": ["tuple"], "stacked_rows": 0}
        manifest["folds"] |= {"training": None, "findings": [], "params": []}
    if version < 3:
        group = (manifest["folds"]["training"] or {}).pop("group", None)
        manifest = manifest | dict.fromkeys(["stacked_index", "fingerprints"])
        manifest |= {"columns": ["tuple"], "input": {"group": group} if group else {}}
        manifest["steps"] = [] if manifest["rule"] is None else _steps_of_rule(manifest["rule"])
    return manifest


def _steps_of_rule(written: Any) -> list[Any]:
    """Restate the decision rule of version 2 as steps."""
    rule = read_value(written)
    del rule["held_out"]  # which the folds' own cut-offs show
    renamed = {"thresholds": "parameters", "fold_thresholds": "fold_parameters"}
    steps = [{"kind": Cut.kind} | {renamed.get(key, key): value for key, value in rule.items()}]
    if (label := rule["one_class"]) is not None:
        steps.insert(0, {"kind": OneAgainstRest.kind, "description": "", "label": label})
    return [*map(write_value, steps)]


def read_table(manifest: dict[str, Any], unpacker: Unpacker, version: int) -> Predictions:
    """Undo `write_table`, of any version of the format."""
    manifest = _upgraded(manifest, version)
    entries = unpacker.arrays(manifest["entries"])
    rows = _read_rows(manifest, entries, unpacker)
    folds = _read_folds(manifest["folds"], unpacker)
    folds = replace(folds, first_trained=_by_row(entries, "first_trained", len(rows)))
    table = _table(rows, folds, entries)
    if training := unpacker.arrays(manifest["folds"]["training"] or {}):
        table = table.with_folds(splits=_read_splits(table, **training))
    if manifest["in_sample"] is not None:
        table = replace(
            table,
            in_sample=_table(
                replace(rows, selected=None), table.folds, unpacker.arrays(manifest["in_sample"])
            ),
        )
    steps = tuple(_read_step(step, rows.task) for step in typed(manifest["steps"], list))
    table = replace(table, steps=steps)
    if version == 1 and rows.task.is_binary and rows.task.positive == 0:
        # A single column of scores was then the positive class's.
        for name in SCORE_METHODS:
            if name in table.outputs and (scores := table.outputs[name]).ndim == 1:
                table = table.with_values(
                    name, rows.task.restated(name, scores, rows.task.labels[::-1])
                )
    return table


def _read_rows(
    manifest: dict[str, Any], entries: dict[str, np.ndarray], unpacker: Unpacker
) -> Rows:
    expect(manifest["task"] in TASKS, f"there is no task {manifest['task']!r}")
    task = TASKS[manifest["task"]](
        _read_names(manifest["labels"], unpacker),
        typed(manifest["positive"], int, type(None)),
        typed(read_value(manifest["columns"]), tuple),
        typed(read_value(manifest["order"]), tuple),
    )
    expect(
        task.name == manifest["task"],
        f"a {manifest['task']} task cannot have {len(task.labels):,} labels",
    )
    n_rows, counted = typed(manifest["rows"], int), typed(manifest["counted"], bool)
    if counted:
        expect(
            "weight" in entries and entries["weight"].sum() == n_rows, "the counts do not add up"
        )
        n_rows = len(entries["truth"])
    expect(0 < n_rows <= MAX_PREDICTIONS, "the number of rows is out of range")
    per_row = {name: _by_row(entries, name, n_rows) for name in ("truth", "weight", "group")}
    indexes = {"key": "index", "time": "time", "line_labels": "stacked_index"}
    return Rows(
        task,
        **per_row | unpacker.arrays(manifest["input"]),
        **{
            name: manifest[key] and read_index(manifest[key], unpacker)
            for name, key in indexes.items()
        },
        group_names=manifest["groups"] and _read_names(manifest["groups"], unpacker),
        selected=manifest["selected"] and unpacker.array(manifest["selected"]),
        fingerprints=manifest["fingerprints"] and unpacker.array(manifest["fingerprints"]),
        counted=counted,
        n_lines=typed(manifest["stacked_rows"], int),
    )


def _by_row(entries: dict[str, np.ndarray], name: str, n_rows: int) -> Any:
    """Give each row the value of its entries. A row without any, which nothing reads, gets 0."""
    values, row = entries.get(name), entries.get("row")
    if values is None or row is None:
        return values
    expect(
        are_codes(row, len(values), n_rows),
        f"row has a code out of range, or {name} another length",
    )
    per_row = np.zeros((n_rows, *values.shape[1:]), values.dtype)
    per_row[row] = values
    return per_row


def _read_names(described: dict[str, Any], unpacker: Unpacker) -> np.ndarray:
    return typed(read_column(described, unpacker), np.ndarray)


def _read_folds(folds: dict[str, Any], unpacker: Unpacker) -> Folds:
    return Folds(
        names=_read_names(folds["names"], unpacker),
        repeat=_read_names(folds["repeats"], unpacker),
        temporal=typed(folds["temporal"], bool),
        shuffled_dates=typed(folds["shuffled_dates"], bool),
        failed={int(fold): typed(error, str) for fold, error in folds["failed"].items()},
        error_score=float(folds["error_score"]),
        unseen={int(f): _read_names(labels, unpacker) for f, labels in folds["unseen"].items()},
        layout=folds["layout"] and unpacker.array(folds["layout"]),
        notes=tuple(typed(note, str) for note in typed(folds["notes"], list)),
        findings=tuple(map(_read_finding, folds["findings"])),
        params=tuple(typed(read_value(chosen), dict) for chosen in folds["params"]),
    )


def _table(rows: Rows, folds: Folds, entries: dict[str, np.ndarray]) -> Predictions:
    named = rows.task.outputs.items()
    table = Predictions(
        rows,
        folds,
        entries["fold"],
        entries["truth"],
        weight=entries.get("weight"),
        row=entries.get("row"),
        line=entries.get("stacked"),
        outputs={name: entries[output.entry] for name, output in named if output.entry in entries},
        cost=entries.get("cost"),
    )
    _check_table(table)
    expect(entries.keys() <= _entries(table).keys(), "some entries do not suit the task")
    return table


def _read_splits(
    table: Predictions, forms: np.ndarray, positions: np.ndarray
) -> list[Split] | None:
    n_rows, time, damaged = table.n_rows, table.rows.time, "the record of training rows is damaged"
    expect(forms.shape == (len(table.folds), 3) and forms[:, 2].sum() == len(positions), damaged)
    expect(are_codes(positions, len(positions), max(n_rows, 255) + 1), damaged)
    form, n_tested, sizes = forms.T
    expect(
        are_codes(form, len(forms), PACKED + 1) and (time is not None or RUNS_IN_TIME not in form),
        damaged,
    )
    if not np.array_equal(n_tested, table.by_fold.sizes()):  # version 2 kept it for a subset too
        return None
    order = stable_order(instants(time)) if RUNS_IN_TIME in form else None
    row, parts = table.positions, np.split(positions, np.cumsum(sizes[:-1]))
    return [
        Split(row[entries], n_rows, kind, held, order if kind == RUNS_IN_TIME else None)
        for entries, kind, held in zip(table.by_fold.members(), form.tolist(), parts, strict=True)
    ]


def _read_finding(written: Any) -> Finding:
    fields = read_value(written)
    for name, value in fields.items():
        typed(value, dict if name == "evidence" else str)
    return Finding(**fields)


def _read_step(written: Any, task: Task) -> Step:
    fields = read_value(written)
    expect(fields["kind"] in STEPS, f"there is no step {fields['kind']!r}")
    step = STEPS[fields.pop("kind")](**fields)
    numbers = np.array([step.parameters, *step.fold_parameters])
    fits = isinstance(step.description, str) and numbers.ndim == 2 and numbers.dtype.kind == "f"
    expect(fits and step.suits(task), f"its {step.kind} is invalid")
    return step


def _check_table(table: Predictions) -> None:
    """Raise a `ValueError` for the first rule that a table breaks. All computing relies on them."""
    _check_rows(table.rows)
    _check_folds(table.folds, len(table.rows))
    rows, size = table.rows, len(table)
    expect(size <= MAX_PREDICTIONS, "it holds too many predictions")
    expect(
        table.row is not None or size == len(rows),
        "the number of rows is not that of the predictions",
    )
    counts = {"fold": len(table.folds), "row": len(rows), "line": rows.n_lines}
    for name, count in counts.items():
        _check_codes(getattr(table, name), size, count, name)
    expect(
        rows.task.is_valid("predict", table.y_true, table.y_true),
        "the truth has the wrong shape or type, or is out of range",
    )
    for name, values in table.outputs.items():
        expect(
            rows.task.is_valid(name, values, table.y_true),
            f"{name} has the wrong shape or type, or is out of range",
        )
    _check_weights(table.weight, size)
    if (cost := table.cost) is not None:
        fits = cost.shape == (size, 2) and cost.dtype.kind == "f"
        expect(fits and np.isfinite(cost).all(), "a cost is invalid")
    expect(
        rows.selected is None or rows.selected[table.positions].all(),
        "the subset does not hold its predictions",
    )
    if rows.counted:
        expect(
            rows.task.has_classes and list(table.outputs) == ["predict"],
            "counts need classes, and no scores",
        )
        per_row = [table.row, rows.group, rows.key, rows.time, table.folds.first_trained]
        expect(all(part is None for part in per_row), "counts have no rows")


def _check_rows(rows: Rows) -> None:
    task, n_labels = rows.task, len(rows.task.labels)
    fewest, most = (1, MAX_CLASSES) if task.has_classes or task.is_multilabel else (0, 0)
    expect(fewest <= n_labels <= most, f"a {task.name} task cannot have {n_labels:,} labels")
    if task.has_classes:
        expect((task.labels[:-1] < task.labels[1:]).all(), "the labels are not in order")
    expect(task.positive in (None, *range(n_labels)), "the positive class is not a label")
    expect(
        task.is_valid("predict", rows.truth, rows.truth),
        "the truth has the wrong shape or type, or is out of range",
    )
    _check_weights(rows.weight, len(rows))
    _check_codes(
        rows.group, len(rows), 0 if rows.group_names is None else len(rows.group_names), "group"
    )
    sizes = {
        "key": len(rows),
        "time": len(rows),
        "selected": len(rows),
        "line_labels": rows.n_lines,
    }
    for name, size in sizes.items():
        values = getattr(rows, name)
        expect(values is None or values.shape == (size,), f"{name} has the wrong length")
    expect(rows.selected is None or rows.selected.dtype == bool, "the subset is no mask")
    if (time := rows.time) is not None:
        ordered = isinstance(time, pd.DatetimeIndex) or time.dtype in (np.int64, np.float64)
        expect(ordered and not time.hasnans, "time holds something other than times")


def _check_folds(folds: Folds, n_rows: int) -> None:
    expect(0 < len(folds) == len(folds.repeat), "the folds and their repeats differ in number")
    expect(len(folds.repeats[0]), "the folds have no repeats")
    expect(all(0 <= f < len(folds) for f in (*folds.failed, *folds.unseen)), "a fold is unknown")
    expect(len(folds.params) in (0, len(folds)), "the folds and their parameters differ in number")
    if (layout := folds.layout) is not None:
        fits = layout.ndim == 3 and layout.shape[:2] == (len(folds), 2) and layout.size
        expect(fits and layout.dtype.kind in "iuf", "the layout does not fit the folds")
    _check_codes(folds.first_trained, n_rows, len(folds) + 1, "first_trained")


def _check_weights(weight: np.ndarray | None, size: int) -> None:
    if weight is not None:
        fits = weight.shape == (size,) and weight.dtype.kind == "f"
        expect(fits and np.isfinite(weight).all() and (weight >= 0).all(), "a weight is invalid")


def _check_codes(codes: np.ndarray | None, size: int, count: int, name: str) -> None:
    expect(
        codes is None or are_codes(codes, size, count),
        f"{name} has the wrong length, or a code out of range",
    )
