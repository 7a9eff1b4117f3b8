"""Line up several models' tables entry by entry, or say why they cannot be compared."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

from .columns import same_division
from .design import Folds
from .predictions import Predictions

Tables = Mapping[Hashable, Predictions]


def paired(tables: Tables, purpose: str) -> dict[Hashable, Predictions]:
    """Give all tables one design. `purpose` completes "cannot be ..." in a refusal."""
    tables = on_shared_folds(tables)
    first = best_known(tables)
    reference, lined_up = tables[first].in_input_order(), {}
    for name, table in tables.items():
        try:
            lined_up[name] = reference if name == first else pair_with(reference, table)
        except ValueError as error:
            raise ValueError(f"{first!r} and {name!r} cannot be {purpose}: {error}") from None
    return lined_up


def best_known(tables: Tables) -> Hashable:
    """Name the table that knows most of the design. The order of the models plays no part."""

    def unknowns(name: Hashable) -> tuple[object, ...]:
        table = tables[name]
        lacks = (fact is None for fact in (table.folds.splits, table.rows.time, table.rows.key))
        return table.is_fixed, not table.outputs, not table.knows_rows, *lacks, repr(name)

    return min(tables, key=unknowns)


def on_shared_folds(tables: Tables) -> dict[Hashable, Predictions]:
    """Keep the time folds that all tested, give them to each fixed model, and share any prices."""
    folded = {name: table for name, table in tables.items() if not table.is_fixed}
    tables = {**tables, **_on_tested_folds(folded)}
    reference = tables[best_known(tables)]
    if folded and not reference.rows.counted:
        tables |= {n: on_folds_of(reference, t) for n, t in tables.items() if n not in folded}
    priced = {name: table for name, table in tables.items() if table.cost is not None}
    if priced:
        prices = priced[best_known(priced)]
        tables |= {n: _with_prices(t, prices) for n, t in tables.items() if n not in priced}
    return tables


def _on_tested_folds(tables: Tables) -> Tables:
    """Leave out the time folds that some table did not test, as a held-out one does its first."""
    in_time = (t.folds.temporal and not (t.folds.failed or t.rows.counted) for t in tables.values())
    if not all(in_time) or len({len(table.folds) for table in tables.values()}) != 1:
        return tables
    tested = np.array([table.by_fold.sizes() > 0 for table in tables.values()])
    shared = np.asarray(tested.all(axis=0))
    if (tested == shared).all() or not shared.any():
        return tables
    note = f"The models are compared on the {shared.sum()} of {len(shared)} folds that all tested."
    return {
        name: table.take(np.flatnonzero(shared[table.fold])).with_folds(
            notes=(*table.folds.notes, note)
        )
        for name, table in tables.items()
    }


def on_folds_of(folded: Predictions, fixed: Predictions) -> Predictions:
    """Give a fixed model an entry for each that `folded` has. If it lacks any, leave it be."""
    entry_of_row = np.full(len(fixed.rows) + 1, -1)  # the last is for rows that it does not have
    entry_of_row[fixed.positions] = np.arange(len(fixed))
    entries = entry_of_row[folded.rows.among(fixed.rows.key, len(fixed.rows))[folded.positions]]
    if entries.min(initial=0) < 0:
        return fixed
    table, folds = fixed.take(entries), folded.folds
    if table.group is not None and not same_division(table.group, folded.group):
        raise ValueError("The models' groups differ. Pass the same groups to all of them.")
    mixes_times = fixed.rows.time is not None and not folds.temporal
    return replace(
        _with_design(table, folded),
        folds=Folds(
            folds.names, folds.repeat, folds.temporal, mixes_times, None, folds.first_trained
        ),
    )


def _with_prices(table: Predictions, priced: Predictions) -> Predictions:
    """Copy each row's prices from a table of the same entries. Any other is refused later."""
    if len(table) != len(priced) or priced.cost is None:
        return table
    cost = np.empty_like(priced.cost)
    cost[_order_like(priced, table)] = priced.cost[priced.input_order]
    return replace(table, cost=cost)


def in_order_of(reference: Predictions, table: Predictions) -> Predictions:
    """Sort a table by repeat, and then as the reference has its rows."""
    return table.take(_order_like(reference, table))


def _order_like(reference: Predictions, table: Predictions) -> np.ndarray:
    row = table.rows.among(reference.rows.key, len(reference.rows))[table.positions]
    if row.min(initial=0) < 0 or (table.row is None and not table.knows_rows):
        return table.input_order
    return np.lexsort((row, table.by_repeat.codes))


def pair_with(reference: Predictions, table: Predictions) -> Predictions:
    """Return a table with the entries and the design of one that is in input order."""
    table = in_order_of(reference, table)
    if reason := _difference(reference, table):
        raise ValueError(reason)
    return _with_design(table, reference)


def _with_design(table: Predictions, reference: Predictions) -> Predictions:
    """Give a table the rows and folds of another whose entries are its own."""
    task, rows = table.task, reference.rows
    truth = rows.truth
    if task.has_classes and rows.task.has_classes:  # either may have predicted a class of its own
        truth = task.codes(rows.task.labels).astype(table.y_true.dtype)[truth]
    numbered_alike = np.array_equal(table.positions, reference.positions)
    return replace(
        table,
        rows=replace(rows, task=task, truth=truth),
        in_sample=table.in_sample if numbered_alike else None,
        **{name: getattr(reference, name) for name in ("folds", "fold", "row", "line")},
    )


def _difference(a: Predictions, b: Predictions) -> str | None:
    """Say how two tables that are sorted alike differ, if they do."""
    if a.rows.counted or b.rows.counted:
        return "a result made from counts has no rows to pair. Use from_predictions."
    if a.folds.failed or b.folds.failed:
        return "a result with failed folds lacks some rows. Fix the folds that failed."
    if len(a) != len(b):
        return (
            f"they hold {len(a):,} and {len(b):,} predictions. Evaluate both on the same rows, or "
            "keep the rows that both tested with subset."
        )
    if not _same_rows(a, b):
        return "they test different rows, or hold them in another order. Use the same rows and cv."
    if not _same_truth(a, b):
        return "their true values differ. Evaluate both on the same y, in the same order."
    if not same_division(a.fold, b.fold):
        return (
            "their folds differ. Evaluate one with the other as its cv, or pass both as "
            "estimators to compare."
        )
    if a.task.pos_label != b.task.pos_label:
        return (
            f"their positive classes are {a.task.pos_label!r} and {b.task.pos_label!r}. "
            "Use one pos_label."
        )
    if not np.array_equal(a.weight, b.weight):  # type: ignore[arg-type]
        return "their weights differ. Pass the same sample_weight to both."
    if a.cost is not None and b.cost is not None and not np.array_equal(a.cost, b.cost):
        return "their prices for each row differ. Tune both with the same cost."
    if not same_division(a.group, b.group) or a.folds.temporal != b.folds.temporal:
        return "their groups or times differ. Pass the same to both."
    return None


def _same_rows(a: Predictions, b: Predictions) -> bool:
    if a.rows.key is not None and b.rows.key is not None:
        return a.rows.key[a.positions].equals(b.rows.key[b.positions])
    # Repeats without `row=` do not say which row each entry is.
    return not (a.knows_rows and b.knows_rows) or np.array_equal(a.positions, b.positions)


def _same_truth(a: Predictions, b: Predictions) -> bool:
    if a.task.has_classes and b.task.has_classes:
        return np.array_equal(a.task.codes(b.task.labels)[b.y_true], a.y_true)
    same_labels = np.array_equal(a.task.labels, b.task.labels)
    return a.task.name == b.task.name and same_labels and np.array_equal(a.y_true, b.y_true)
