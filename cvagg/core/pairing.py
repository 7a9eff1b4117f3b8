"""Line up several models' tables entry by entry, or say why they cannot be compared."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from .columns import same_division, show
from .design import Folds
from .predictions import Predictions
from .rows import Rows, find_labels
from .task import Task

Tables = Mapping[Hashable, Predictions]
UNPAIRED = " If the rows are meant to differ, use cvagg.compare(results, paired=False)."


def paired(tables: Tables, purpose: str) -> dict[Hashable, Predictions]:
    """Give all tables one design. `purpose` completes "cannot be ..." in a refusal."""
    tables = on_shared_folds(tables)
    first = best_known(tables)
    reference = tables[first].in_input_order()
    lined_up = {
        name: pair_with(reference, table, f"{first!r} and {name!r} cannot be {purpose}")
        if name != first
        else reference
        for name, table in tables.items()
    }
    if all(table.rows.ordered for table in lined_up.values()):
        return lined_up
    return {name: replace(t, rows=replace(t.rows, ordered=False)) for name, t in lined_up.items()}


def best_known(tables: Tables) -> Hashable:
    """Name the table that knows most of the design. The order of the models plays no part."""

    def unknowns(name: Hashable) -> tuple[object, ...]:
        table = tables[name]
        lacks = (fact is None for fact in (table.folds.splits, table.rows.time, table.rows.key))
        # Of several backtests, the one that trained on most has the best scales for its errors.
        layout = table.folds.layout if table.folds.temporal else None
        past = 0 if layout is None else layout[:, 0].mean() * len(table.rows)
        return table.is_fixed, not table.outputs, not table.knows_rows, *lacks, -past, repr(name)

    return min(tables, key=unknowns)


def on_shared_folds(tables: Tables) -> dict[Hashable, Predictions]:
    """Keep the time folds that all tested, give them to each fixed model, and share any prices."""
    tables = {**tables, **_on_tested_folds({n: t for n, t in tables.items() if not t.is_fixed})}
    if not (reference := tables[best_known(tables)]).is_fixed:
        tables |= {n: in_order_of(reference, t) for n, t in tables.items() if t.is_fixed}
    if priced := {name: table for name, table in tables.items() if table.cost is not None}:
        source = priced[best_known(priced)]
        for name in tables.keys() - priced.keys():
            if len(tables[name]) == len(prices := in_order_of(tables[name], source)):
                tables[name] = replace(tables[name], cost=prices.cost)
    return tables


def _on_tested_folds(tables: Tables) -> Tables:
    """Leave out the time folds that some table did not test, as a held-out one does its first."""
    in_time = (t.folds.temporal and not t.folds.failed for t in tables.values())
    if not all(in_time) or len({len(table.folds) for table in tables.values()}) != 1:
        return {}
    tested = np.array([table.by_fold.sizes() > 0 for table in tables.values()])
    shared = np.asarray(tested.all(axis=0))
    if (tested == shared).all() or not shared.any():
        return {}
    note = f"The models are compared on the {shared.sum()} of {len(shared)} folds that all tested."
    return {
        name: t.take(np.flatnonzero(shared[t.fold])).with_folds(notes=(*t.folds.notes, note))
        for name, t in tables.items()
    }


def in_order_of(reference: Predictions, table: Predictions) -> Predictions:
    """Keep a table's entry for each of the reference's. If it lacks any, leave the table as it is.

    A fixed model gets the reference's folds too.
    """
    if (entries := _entries_for(reference, table)) is None:
        return table
    table, folds = table.take(entries), reference.folds
    if not table.is_fixed or reference.is_fixed:
        return table
    if table.group is not None and not same_division(table.group, reference.group):
        raise ValueError("The models' groups differ. Pass the same groups to all of them.")
    mixes_times = table.rows.time is not None and not folds.temporal
    untrained = Folds(folds.names, folds.repeat, folds.temporal, mixes_times, notes=folds.notes)
    untrained = replace(untrained, first_trained=folds.first_trained, first_step=folds.first_step)
    return replace(_with_design(table, reference, untrained), borrows_folds=True)


def _entries_for(reference: Predictions, table: Predictions) -> np.ndarray | None:
    """Find the table's entry for each of the reference's, if it has them all."""
    if reference.rows.counted or table.rows.counted:
        return None
    if table.knows_rows or not reference.knows_rows:
        rows = _same_rows(reference.rows, table.rows)[reference.positions]
        # The repeat, or else the fold, tells a row's tests apart.
        for division in ("by_fold",) if table.folds.temporal else ("by_repeat", "by_fold"):
            wanted, held = rows, table.positions.astype(np.intp)
            if table.coverage["tested_again"]:
                stride = np.int64(len(table.rows) + 1)  # with room for the -1 of a missing row
                wanted = wanted + stride * getattr(reference, division).codes
                held += stride * getattr(table, division).codes
            order = np.argsort(held, kind="stable")  # quick, since each fold's rows tend to rise
            if np.array_equal(held := held[order], wanted):
                return order
            found = np.searchsorted(held, wanted).clip(max=len(held) - 1)
            if np.diff(held).all() and np.array_equal(held[found], wanted):
                return order[found]
    if len(table) != len(reference):
        return None
    # Keys that recur, and repeats without `row=`, identify no row. The order must then agree.
    entries = table.input_order[np.argsort(reference.input_order)]
    a, b = reference.positions, table.positions[entries]
    if reference.rows.key is not None and table.rows.key is not None:
        return entries if reference.rows.key[a].equals(table.rows.key[b]) else None
    return entries if reference.knows_rows != table.knows_rows or np.array_equal(a, b) else None


def _same_rows(a: Rows, b: Rows) -> np.ndarray:
    """Find each of a's rows among b's. Stored ids may be the positions of rows without a key."""
    may_be_positions = (a.key is None and b.n_lines) or (b.key is None and a.n_lines)
    if may_be_positions and not np.array_equal(
        a.task.decoded(a.truth), b.task.decoded(b.truth[..., output_order(a.task, b.task)])
    ):
        return find_labels(a.labels, b.labels)  # the truth refutes that they are in one order
    return a.among(b.key, len(b))


def output_order(task: Task, own: Task) -> list[int] | slice:
    """Find each of a task's outputs among the same outputs of another, by name."""
    ours, theirs = ([*(t.labels if t.is_multilabel else t.columns)] for t in (task, own))
    if ours == theirs or not len(ours) == len(theirs) == len({*ours} & {*theirs}):
        return slice(None)
    return [*map(theirs.index, ours)]


def pair_with(reference: Predictions, table: Predictions, refusal: str) -> Predictions:
    """Give a table the entries and the design of another. `refusal` begins any error."""
    entries = _entries_for(reference, table) if len(table) == len(reference) else None
    if entries is None or reference.folds.failed or table.folds.failed:
        raise ValueError(f"{refusal}: {_why_unpaired(reference, table)}")
    table = table.take(entries)
    if reason := _difference(reference, table):
        raise ValueError(f"{refusal}: {reason}")
    return _with_design(table, reference, reference.folds)


def _with_design(table: Predictions, reference: Predictions, folds: Folds) -> Predictions:
    """Give a table the rows and folds of another whose entries are its own."""
    task = table.task
    truth = reference.rows.truth[..., output_order(task, reference.task)]
    if task.has_classes and reference.task.has_classes:
        # Either may have predicted a class of its own. One that the table lacks was never tested.
        truth = task.codes(reference.task.labels).clip(0).astype(table.y_true.dtype)[truth]
    ordered = all(t.rows.ordered for t in (table, reference)) and np.array_equal(
        table.input_positions, reference.input_positions
    )
    moved = replace(
        table,
        rows=replace(reference.rows, task=task, truth=truth, ordered=ordered),
        folds=folds,
        **{name: getattr(reference, name) for name in ("fold", "row", "line")},
    )
    return replace(moved, in_sample=_probes_of(table, moved))


def _probes_of(table: Predictions, moved: Predictions) -> Predictions | None:
    """Renumber the rows and folds of a table's probes, as those of its entries were."""
    if (probes := table.in_sample) is None:
        return None
    row = table.rows.among(moved.rows.key, len(moved.rows))  # a subset has probes outside itself
    fold = np.full(len(table.folds), -1)
    row[table.positions], fold[table.fold] = moved.positions, moved.fold
    row, fold = row[probes.positions], fold[probes.fold]
    kept = np.flatnonzero((row >= 0) & (fold >= 0))
    where = {"row": row[kept], "fold": fold[kept].astype(moved.fold.dtype)}
    return probes.take(kept, rows=moved.rows, folds=moved.folds, **where) if len(kept) else None


def _why_unpaired(a: Predictions, b: Predictions) -> str:
    if a.rows.counted or b.rows.counted:
        return "a result made from counts has no rows to pair. Use from_predictions."
    if a.folds.failed or b.folds.failed:
        return "a result with failed folds, or unrecorded ones, lacks some rows. Complete it."
    fix = "Evaluate both on the same rows and folds, or keep the rows that both tested with subset."
    fix += UNPAIRED
    if len(a) != len(b):
        fix = f"They hold {len(a):,} and {len(b):,} predictions. {fix}"
    if a.rows.key is not None and b.rows.key is not None:
        first, second = (table.rows.labels[table.positions].unique() for table in (a, b))
        for side, keys, others in ("second", second, first), ("first", first, second):
            if len(lacking := others[find_labels(others, keys) < 0]):
                return f"they test different rows: the {side} lacks {show(lacking, 1)}. {fix}"
    return f"they test different rows, or not as often, or in another order. {fix}"


def _difference(a: Predictions, b: Predictions) -> str | None:
    """Say how two tables of the same entries differ, if they do."""
    if a.task.has_classes and b.task.has_classes:
        same_truth = np.array_equal(a.task.codes(b.task.labels)[b.y_true], a.y_true)
    else:
        same_truth = {*a.task.labels} == {*b.task.labels} and np.array_equal(
            a.y_true, b.y_true[..., output_order(a.task, b.task)]
        )
    if a.task.is_regression != b.task.is_regression:
        return "one was read as classes, and the other as regression. Pass the same task= to both."
    if not same_truth:
        return (
            f"their true values differ. Evaluate both on the same y, in the same order.{UNPAIRED}"
        )
    if not same_division(a.fold, b.fold):
        return (
            "their folds differ. Evaluate one with the other as its cv, or pass both as "
            "estimators to compare."
        )
    if (first := a.task.pos_label) != (second := b.task.pos_label):
        return f"their positive classes are {first!r} and {second!r}. Use one pos_label."
    if not np.array_equal(a.weight, b.weight):  # type: ignore[arg-type]
        return "their weights differ. Pass the same sample_weight to both."
    if a.cost is not None and b.cost is not None and not np.array_equal(a.cost, b.cost):
        return "their prices for each row differ. Tune both with the same cost."
    if not same_division(a.group, b.group) or a.folds.temporal != b.folds.temporal:
        return "their groups or times differ. Pass the same to both."
    return None
