"""Read the design of stored predictions: which lines are one row, the folds, repeats and time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.columns import as_array, encode, first_repeated, joint_codes, plain, refuse_rows
from ..core.design import Folds
from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import code_type
from ..temporal.times import cut_periods, instants, read_times


def stored_table(lines: Rows, *, fold: Any, repeat: Any, row: Any, time: Any) -> Predictions:
    """Make a table with an entry for each line, in order, and the design that the columns give."""
    times = None if time is None else read_times(time, "time").copy(deep=True)
    table = Predictions.of(replace(lines, time=times))
    if fold is not None:
        names, codes = cut_periods(times, fold) if isinstance(fold, str) else encode(fold, "fold")
        codes = codes.astype(code_type(len(names)), copy=False)
        table = replace(table, folds=Folds(names, np.zeros(len(names), np.intp)), fold=codes)
    if repeat is not None:
        table = _in_repeats(table, repeat)
    table = _with_indexed_rows(table) if row is None else _with_named_rows(table, row, fold)

    rows = table.rows
    if times is None and table.row is not None and isinstance(rows.key, pd.DatetimeIndex):
        rows = replace(rows, time=rows.key)  # rows that recur under their dates
    if over_time := _as_time_folds(replace(table, rows=rows)):
        return over_time
    table = _with_inferred_repeats(table)
    return _as_time_folds(table) or table.with_folds(shuffled_dates=times is not None)


def _in_repeats(table: Predictions, repeat: Any) -> Predictions:
    """Give each entry its repeat. Fold 0 of one repeat is not fold 0 of the next."""
    (repeats, codes), names = encode(repeat, "repeat"), table.folds.names
    pairs, fold = encode(codes.astype(np.int64) * len(names) + table.fold, "fold")
    folds = Folds(names[pairs % len(names)], repeats[pairs // len(names)])
    return replace(table, folds=folds, fold=fold)


def _with_named_rows(table: Predictions, given: Any, fold: Any) -> Predictions:
    """Take the ids of `row=` as the rows, and refuse lines that cannot be of one row."""
    if isinstance(given, pd.MultiIndex):
        levels = [given.get_level_values(n) for n in range(given.nlevels)]
    elif isinstance(given, pd.DataFrame) or (values := as_array(given, "row")).ndim == 2:
        levels = [pd.Index(column, copy=True) for _, column in pd.DataFrame(given).items()]
    else:
        levels = [pd.Index(values, copy=True, name=getattr(given, "name", None))]
    for level in levels:
        refuse_rows(level.isna(), level, "row=", "a missing value", "Give each row an id.")
    ids = pd.MultiIndex.from_arrays(levels) if levels[1:] else levels[0]
    row, first = _number_rows(ids)
    if len(first) == len(row):
        rows = replace(table.rows, key=ids, n_lines=len(ids), line_labels=table.rows.key)
        return replace(table, rows=rows)
    if fold is None and len(table.folds) == 1:  # each further test of a row is a further repeat
        table = _in_repeats(table, pd.Series(row).groupby(row).cumcount())
    if at := first_repeated(joint_codes(row, table.fold)):
        raise ValueError(
            f"row= holds {plain(ids[at])!r} twice within one fold and repeat, again at row {at}. "
            "If the table holds several models, pass one at a time. If such rows only belong "
            "together, pass the column as groups=."
        )
    if conflict := _conflict(table.rows, first[row]):
        what, at = conflict
        raise ValueError(
            f"row= holds {plain(ids[at])!r} at row {first[row[at]]} and at row {at}, with another "
            f"{what}, so these are not one row. Leave row= out if the ids start again in each fold."
        )
    return _merged(table, ids, row, first)


def _with_indexed_rows(table: Predictions) -> Predictions:
    """Take the index as the rows' ids, if its labels recur over the folds with the same truth."""
    index = table.rows.key
    if index is None or len(table.folds) == 1 or isinstance(index, pd.RangeIndex):
        return table
    # Integers are several times faster to sort than to hash.
    if not (first_repeated(index.to_numpy()) if index.dtype == np.int64 else index.has_duplicates):
        return table
    row, first = _number_rows(index)
    if _conflict(table.rows, first[row]) or (table.fold == table.fold[first][row]).all():
        return table
    if first_repeated(joint_codes(row, table.fold)):
        if table.rows.group is not None:
            return table
        raise ValueError(
            "The labels of the index recur within a fold and over the folds, with the same truth. "
            "If they are rows that were tested again, pass repeat= and row=. If such rows only "
            "belong together, pass groups=. If the labels mean nothing, pass arrays."
        )
    has_folds = len(table.folds) > len(table.folds.repeats[0])
    if has_folds and index.dtype.kind in "iu" and index.min() in (0, 1):  # R counts from 1
        folds = pd.Series(index).groupby(table.fold).agg(["max", "size"])
        if (folds["max"] - index.min() < folds["size"]).all():
            raise ValueError(
                "The index counts up from the start in every fold, with the same truth each time. "
                "If every fold tested the same rows, pass the index as row=. If it only numbers "
                "each fold's own rows, pass arrays, or give each row an id of its own in row=."
            )
    return _merged(table, index, row, first)


def _number_rows(ids: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Return each line's position among the sorted ids, and the first line of each id."""
    levels = (ids.get_level_values(n) for n in range(ids.nlevels))
    codes = [encode(level, "row=", missing_ok=True)[1] for level in levels]
    row = (codes[0] if len(codes) == 1 else encode(joint_codes(*codes), "row=")[1]).astype(np.intp)
    first = np.full(row.max() + 1, len(row))
    np.minimum.at(first, row, np.arange(len(row)))
    return row, first


def _conflict(lines: Rows, first: np.ndarray) -> tuple[str, int] | None:
    """Find a line whose truth, group or time is not that of its row's first line."""
    times = None if lines.time is None else instants(lines.time)
    for what, values in {"true value": lines.truth, "group": lines.group, "time": times}.items():
        if values is not None and (differs := values != values[first]).any():
            return what, int(np.nonzero(differs)[0][0])
    return None


def _merged(table: Predictions, ids: pd.Index, row: np.ndarray, first: np.ndarray) -> Predictions:
    """Make one row of the lines that share an id."""
    lines = table.rows
    facts = {name: getattr(lines, name) for name in ("truth", "weight", "group", "time")}
    facts = {name: values[first] for name, values in facts.items() if values is not None}
    rows = replace(lines, key=ids[first], n_lines=len(lines), line_labels=lines.key, **facts)
    return replace(table, rows=rows, row=row, line=np.arange(len(table)))


def _with_inferred_repeats(table: Predictions) -> Predictions:
    """Put each fold in the first repeat that has none of its rows, if the given repeats do not."""
    if table.row is None or not first_repeated(joint_codes(table.row, table.by_repeat.codes)):
        return table
    tested, repeats = np.zeros((table.n_rows, 1), dtype=bool), []  # the last repeat is always empty
    for entries in table.by_fold.members():
        row = table.row[entries]
        repeats.append(repeat := tested[row].any(axis=0).argmin())
        tested[row, repeat] = True
        if repeat + 1 == tested.shape[1]:
            tested = np.pad(tested, [(0, 0), (0, repeat + 1)])
    n_tests = np.bincount(table.row)
    if n_tests.min() == n_tests.max() <= max(repeats):
        raise ValueError(
            "Every row was tested equally often, but the rows do not show which folds make up "
            "one repeat. Pass repeat=."
        )
    return table.with_folds(repeat=np.array(repeats))


def _as_time_folds(table: Predictions) -> Predictions | None:
    """Put the folds in order of time, if those of each repeat move forward."""
    if table.times is None:
        return None
    clock, folds = instants(table.times), table.folds
    spans = pd.Series(clock).groupby(table.fold).agg(["min", "max"]).to_numpy()
    order = np.lexsort((spans[:, 1], spans[:, 0], folds.repeats[1]))
    starts, ends = spans[order].T
    new_repeat = np.diff(folds.repeats[1][order]) > 0
    if new_repeat.all() and table.row is not None and len(table) < table.n_rows * len(folds):
        return None  # repeats of one fold each, on rows that differ, are random splits
    if not ((starts[1:] >= ends[:-1]) | new_repeat).all():
        # Forecasts from rolling cut-offs overlap. Over a weekend, several may start on one day.
        n_starts = np.count_nonzero((starts[1:] > starts[:-1]) | new_repeat) + 1
        if n_starts <= len(folds) / 2 or not ((ends[1:] >= ends[:-1]) | new_repeat).all():
            return None
        # Each must test a run of the times, or a short stretch. Interleaved folds do not.
        ranks, times = pd.factorize(clock, sort=True)
        tested = pd.Series(ranks).groupby(table.fold)
        width = tested.max() - tested.min() + 1
        if ((width > tested.nunique()) & (width > len(times) / 2)).any():
            return None
    ordered = Folds(folds.names[order], folds.repeat[order], temporal=True)
    fold = np.argsort(order).astype(table.fold.dtype)[table.fold]
    return replace(table, folds=ordered, fold=fold)
