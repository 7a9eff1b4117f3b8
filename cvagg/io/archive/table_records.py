"""A table of predictions as entries of the archive's manifest, and the rules that it keeps."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import MAX_CLASSES, MAX_PREDICTIONS, are_codes
from ...core.design import Design, Finding, Folds
from ...core.predictions import Predictions
from ...core.rows import Rows
from ...core.segments import code_type
from ...core.splits import LISTED, PACKED, RUNS_IN_TIME, Split, mask_of, stable_order
from ...core.steps import STEPS, Cut, Mix, OneAgainstRest, Step
from ...core.task import SCORE_METHODS, Task
from ...core.tasks import TASKS
from ...temporal.times import instants
from .members import Arrays, Described, Packer, Unpacker, expect, typed
from .typed_columns import (
    read_column,
    read_index,
    read_value,
    write_column,
    write_index,
    write_value,
)


def write_table(table: Predictions, packer: Packer) -> Described:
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

    rows, task, folds, sample = table.rows, table.task, table.folds, table.in_sample
    truth = rows.truth if rows.knows_untested else None
    per_row = {"truth": truth, "weight": rows.weight, "group": rows.group}
    return {
        "task": task.name,
        "labels": write(task.labels, "labels"),
        "positive": task.positive,
        "one_class": write_value(task.one_class),
        "order": write_value(task.order),
        "columns": write_value(task.columns),
        "rows": table.n_rows,
        "counted": rows.counted,
        "entries": packer.arrays(_entries(table)),
        "input": packer.arrays(per_row if _some_untested(table.row, len(rows)) else {}, "input."),
        "groups": write(rows.group_names, "group_names"),
        "index": write(rows.key, "index", write_index),
        "time": write(rows.time, "time", write_index),
        "ordered": rows.ordered,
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
            "first_step": packer.array(folds.first_step, "first_step"),
            "notes": folds.notes,
            "training": packer.arrays(_training(table), "training.") or None,
            "findings": [write_value(asdict(finding)) for finding in folds.findings],
            "params": [write_value(dict(chosen)) for chosen in folds.params],
        },
        "steps": [write_value(_step_fields(step)) for step in table.steps],
        "borrows_folds": table.borrows_folds,
        "in_sample": None if sample is None else packer.arrays(_entries(sample), "in_sample."),
    }


def _some_untested(row: np.ndarray | None, n_rows: int) -> bool:
    return row is not None and not mask_of(row, n_rows).all()


def _entries(table: Predictions) -> Described:
    first_trained = table.folds.first_trained
    return {
        "truth": table.y_true,
        **{table.task.outputs[name].entry: values for name, values in table.outputs.items()},
        "fold": table.fold,
        "row": table.row,
        "stacked": table.line,
        "weight": table.weight,
        "cost": table.cost,
        "final": table.final,
        "group": table.group,
        "first_trained": None if first_trained is None else first_trained[table.positions],
    }


def _training(table: Predictions) -> Described:
    """Return the folds' training rows. In a whole table, their test rows are its entries."""
    # Scaled errors need the training rows of time folds, even for a part of the predictions.
    if table.folds.splits is None or not (table.is_whole or table.folds.temporal):
        return {}
    forms, parts = [], []
    for split in table.folds.splits:
        lacks_order = split.form == RUNS_IN_TIME and table.rows.time is None
        parts.append(split.train if lacks_order else np.asarray(split.held))
        forms.append((LISTED if lacks_order else split.form, len(split.test), len(parts[-1])))
    positions = np.concatenate(parts, dtype=code_type(table.n_rows + 1), casting="unsafe")
    tested = None if table.is_whole else np.concatenate([s.test for s in table.folds.splits])
    return {"forms": np.array(forms), "positions": positions, "tested": tested}


def _step_fields(step: Step) -> dict[str, Any]:
    fields = {"kind": step.kind, **asdict(step)}
    if isinstance(step, Mix):
        fields["chains"] = tuple(tuple(map(_step_fields, own)) for own in step.chains)
    return fields


def _steps_of_rule(written: Any) -> list[Any]:
    """Restate the decision rule of version 2 as steps."""
    rule = read_value(written)
    del rule["held_out"]  # which the folds' own cut-offs show
    renamed = {"thresholds": "parameters", "fold_thresholds": "fold_parameters"}
    steps = [{"kind": Cut.kind} | {renamed.get(key, key): value for key, value in rule.items()}]
    if (label := rule["one_class"]) is not None:
        steps.insert(0, {"kind": OneAgainstRest.kind, "description": "", "label": label})
    return [*map(write_value, steps)]


def read_table(manifest: Described, unpacker: Unpacker, version: int) -> Predictions:
    """Undo `write_table`, of any version of the format."""
    if version < 2:
        manifest |= {"selected": None, "rule": None, "in_sample": None}
        manifest |= {"order": ["tuple"], "stacked_rows": 0}
        manifest["folds"] |= {"training": None, "findings": [], "params": []}
    if version < 3:
        group = (manifest["folds"]["training"] or {}).pop("group", None)
        manifest |= {"stacked_index": None, "fingerprints": None, "columns": ["tuple"]}
        manifest |= {"ordered": True, "input": {"group": group} if group else {}}
        manifest["steps"] = [] if manifest["rule"] is None else _steps_of_rule(manifest["rule"])
    if version < 4:
        manifest["folds"] |= {"first_step": None}
        manifest["borrows_folds"] = False
    entries = unpacker.arrays(manifest["entries"])
    rows = _read_rows(manifest, entries, unpacker)
    steps = tuple(_read_step(read_value(s), rows.task) for s in typed(manifest["steps"], list))
    one_class = next((step.label for step in steps if isinstance(step, OneAgainstRest)), None)
    one_class = read_value(manifest["one_class"]) if "one_class" in manifest else one_class
    rows = replace(rows, task=replace(rows.task, one_class=one_class))
    folds = _read_folds(manifest["folds"], unpacker, _by_row(entries, "first_trained", len(rows)))
    table, task = _table(rows, folds, entries), rows.task
    if training := unpacker.arrays(manifest["folds"]["training"] or {}):
        table = table.with_folds(splits=_read_splits(table, **training))
    if manifest["in_sample"] is not None:
        entries = unpacker.arrays(manifest["in_sample"])
        table = replace(table, in_sample=_table(replace(rows, selected=None), table.folds, entries))
    # In version 1, a single column of scores was the positive class's.
    for name in SCORE_METHODS if version == 1 and task.is_binary and task.positive == 0 else ():
        if name in table.outputs and (scores := table.outputs[name]).ndim == 1:
            table = table.with_values(name, task.restated(name, scores, task.labels[::-1]))
    return replace(table, steps=steps, borrows_folds=typed(manifest["borrows_folds"], bool))


def _read_rows(manifest: Described, entries: Arrays, unpacker: Unpacker) -> Rows:
    expect((kind := manifest["task"]) in TASKS, f"there is no task {kind!r}")
    task = TASKS[kind](
        _read_names(manifest["labels"], unpacker),
        typed(manifest["positive"], int, type(None)),
        typed(read_value(manifest["columns"]), tuple),
        typed(read_value(manifest["order"]), tuple),
    )
    expect(task.name == kind, f"a {kind} task cannot have {len(task.labels):,} labels")
    n_rows = typed(manifest["rows"], int)
    if typed(manifest["counted"], bool):
        expect(entries["weight"].sum() == n_rows, "the counts do not add up")
        n_rows = len(entries["truth"])
    expect(0 < n_rows <= MAX_PREDICTIONS, "the number of rows is out of range")
    per_row = {name: _by_row(entries, name, n_rows) for name in ("truth", "weight", "group")}
    return Rows(
        task,
        **per_row | unpacker.arrays(manifest["input"]),
        key=manifest["index"] and read_index(manifest["index"], unpacker),
        time=manifest["time"] and read_index(manifest["time"], unpacker),
        line_labels=manifest["stacked_index"] and read_index(manifest["stacked_index"], unpacker),
        group_names=manifest["groups"] and _read_names(manifest["groups"], unpacker),
        selected=manifest["selected"] and unpacker.array(manifest["selected"]),
        fingerprints=manifest["fingerprints"] and unpacker.array(manifest["fingerprints"]),
        counted=manifest["counted"],
        knows_untested="truth" in manifest["input"]
        or not _some_untested(entries.get("row"), n_rows),
        ordered=typed(manifest["ordered"], bool),
        n_lines=typed(manifest["stacked_rows"], int),
    )


def _by_row(entries: Arrays, name: str, n_rows: int) -> Any:
    """Give each row the value of its entries. A row without any, which nothing reads, gets 0."""
    values, row = entries.get(name), entries.get("row")
    if values is None or row is None:
        return values
    expect(are_codes(row, len(values), n_rows), f"row is out of range, or does not fit {name}")
    per_row = np.zeros((n_rows, *values.shape[1:]), values.dtype)
    per_row[row] = values
    return per_row


def _read_names(described: Described, unpacker: Unpacker) -> np.ndarray:
    return typed(read_column(described, unpacker), np.ndarray)


def _read_folds(folds: Described, unpacker: Unpacker, first_trained: np.ndarray | None) -> Folds:
    findings = [
        {key: typed(value, dict if key == "evidence" else str) for key, value in fields.items()}
        for fields in map(read_value, folds["findings"])
    ]
    return Folds(
        names=_read_names(folds["names"], unpacker),
        repeat=_read_names(folds["repeats"], unpacker),
        temporal=typed(folds["temporal"], bool),
        shuffled_dates=typed(folds["shuffled_dates"], bool),
        first_trained=first_trained,
        first_step=folds["first_step"] and unpacker.array(folds["first_step"]),
        failed={int(fold): typed(error, str) for fold, error in folds["failed"].items()},
        error_score=float(folds["error_score"]),
        unseen={int(f): _read_names(labels, unpacker) for f, labels in folds["unseen"].items()},
        layout=folds["layout"] and unpacker.array(folds["layout"]),
        notes=tuple(typed(note, str) for note in typed(folds["notes"], list)),
        findings=tuple(Finding(**fields) for fields in findings),
        params=tuple(typed(read_value(chosen), dict) for chosen in folds["params"]),
    )


def _table(rows: Rows, folds: Folds, entries: Arrays) -> Predictions:
    named = rows.task.outputs.items()
    outputs = {name: entries[output.entry] for name, output in named if output.entry in entries}
    fold, truth = entries["fold"], entries["truth"]
    weight, row, line, cost = map(entries.get, ("weight", "row", "stacked", "cost"))
    table = Predictions(
        rows, folds, fold, truth, weight, row, line, outputs, cost, entries.get("final")
    )
    _check_table(table)
    expect(entries.keys() <= _entries(table).keys(), "some entries do not suit the task")
    return table


def _read_splits(
    table: Design, forms: np.ndarray, positions: np.ndarray, tested: np.ndarray | None = None
) -> list[Split] | None:
    n_rows, time, (form, n_tested, sizes) = table.n_rows, table.rows.time, forms.T
    expect(
        are_codes(form, len(table.folds), PACKED + 1)
        and are_codes(positions, sizes.sum(), max(n_rows, 255) + 1)
        and (tested is None or are_codes(tested, n_tested.sum(), n_rows))
        and (time is not None or RUNS_IN_TIME not in form),
        "the record of training rows is damaged",
    )
    if tested is None:
        if not np.array_equal(n_tested, table.by_fold.sizes()):  # version 2 kept it for a subset
            return None
        tested = table.positions[np.argsort(table.fold, kind="stable")]
    order = stable_order(instants(time)) if RUNS_IN_TIME in form else None
    tests = np.split(tested, n_tested.cumsum()[:-1])
    parts = np.split(positions, sizes.cumsum()[:-1])
    return [
        Split(test, n_rows, kind, held, order if kind == RUNS_IN_TIME else None)
        for test, kind, held in zip(tests, form.tolist(), parts, strict=True)
    ]


def _read_step(fields: Any, task: Task) -> Step:
    if "chains" in fields:
        fields["chains"] = tuple(tuple(_read_step(s, task) for s in c) for c in fields["chains"])
    expect(fields["kind"] in STEPS, f"there is no step {fields['kind']!r}")
    step = STEPS[fields.pop("kind")](**fields)
    numbers = np.array([step.parameters, *step.fold_parameters])
    fits = isinstance(step.description, str) and numbers.ndim == 2 and numbers.dtype.kind == "f"
    expect(fits and step.suits(task), f"its {step.kind} is invalid")
    return step


def _check_table(table: Predictions) -> None:
    """Raise a `ValueError` for the first rule that a table breaks. All computing relies on them."""
    rows, folds, task = table.rows, table.folds, table.task
    labels, layout, time = task.labels, folds.layout, rows.time
    fewest, most = (1, MAX_CLASSES) if task.has_classes or task.is_multilabel else (0, 0)
    per_row = [table.row, rows.group, rows.key, time, folds.first_trained]
    rules = {
        f"a {task.name} task cannot have {len(labels):,} labels": fewest <= len(labels) <= most,
        "the labels are not in order": not task.has_classes or (labels[:-1] < labels[1:]).all(),
        "the positive class is not a label": task.positive in (None, *range(len(labels))),
        "it holds too many predictions": len(table) <= MAX_PREDICTIONS,
        "the number of rows is wrong": table.row is not None or len(table) == len(rows),
        "the subset is no mask": rows.selected is None or rows.selected.dtype == bool,
        "time holds no times": time is None
        or isinstance(time, pd.DatetimeIndex)
        or time.dtype in (np.int64, np.float64),
        "a time is missing": time is None or not time.hasnans,
        "the folds lack repeats": 0 < len(folds) == len(folds.repeat) >= len(folds.repeats[0]),
        "a fold is unknown": {*folds.failed, *folds.unseen} <= {*range(len(folds))},
        "the folds and their parameters differ in number": len(folds.params) in (0, len(folds)),
        "the layout does not fit the folds": layout is None
        or (layout.shape[:-1] == (len(folds), 2) and layout.size and layout.dtype.kind in "iuf"),
        "counts need classes, and no scores": not rows.counted
        or (task.has_classes and list(table.outputs) == ["predict"]),
        "counts have no rows": not rows.counted or all(part is None for part in per_row),
    }
    for fault, holds in rules.items():
        expect(holds, fault)
    size, n_rows = len(table), len(rows)
    n_groups = 0 if rows.group_names is None else len(rows.group_names)
    arrays = {
        "truth": all(task.is_valid("predict", y, y) for y in (rows.truth, table.y_true)),
        **{name: task.is_valid(name, own, table.y_true) for name, own in table.outputs.items()},
        "fold": are_codes(table.fold, size, len(folds)),
        "row": table.row is None or are_codes(table.row, size, n_rows),
        "line": table.line is None or are_codes(table.line, size, rows.n_lines),
        "group": rows.group is None or are_codes(rows.group, n_rows, n_groups),
        "first_trained": folds.first_trained is None
        or are_codes(folds.first_trained, n_rows, len(folds) + 1),
        "first_step": folds.first_step is None
        or are_codes(folds.first_step, len(folds), n_rows + 1),
        "weight": _are_floats(rows.weight, (n_rows,), 0) and _are_floats(table.weight, (size,), 0),
        "cost": _are_floats(table.cost, (size, 2), -np.inf),
        "final": _are_floats(table.final, getattr(table.proba, "shape", ()), 0),
        "index, time or subset": all(
            part is None or part.shape == (n_rows,) for part in (rows.key, time, rows.selected)
        ),
        "stacked index": rows.line_labels is None or rows.line_labels.shape == (rows.n_lines,),
    }
    for name, fits in arrays.items():
        expect(fits, f"the {name} has the wrong shape or type, or is out of range")
    expect(rows.selected is None or rows.selected[table.positions].all(), "the subset lacks rows")


def _are_floats(values: Any, shape: tuple[int, ...], least: float) -> bool:
    if values is None:
        return True
    fits = values.shape == shape and values.dtype.kind == "f"
    return fits and np.isfinite(values).all() and values.min(initial=0) >= least
