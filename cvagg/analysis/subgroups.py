"""Scores within folds, groups and the user's own subgroups."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.columns import as_array, encode, joint_codes, nested_in, refuse_rows
from ..core.predictions import Predictions
from ..core.segments import Segments, tally
from ..core.splits import mask_of
from ..inference.intervals import interval
from ..metrics.metric import Metric, Recorded
from ..metrics.rank_metrics import RankMetric
from ..metrics.scoring import Record
from .tables import class_shares

MOST_CLASS_COLUMNS = 30
NOT_BY_ROW = "It was scored once, on all rows. Pass the scorer again, or name another metric."


def subset(record: Record, mask: Any) -> Record:
    """Keep the predictions of the input rows that a mask marks."""
    table = record.table
    positions, marks = table.align(mask, "mask"), as_array(mask, "mask")
    fix = "Pass True or False for each row, such as X.age > 65."
    refuse_rows(np.asarray(pd.isna(marks)), marks, "mask", "a missing value", fix)
    if marks.ndim != 1 or pd.api.types.infer_dtype(marks) != "boolean":
        raise ValueError(f"mask holds {marks.dtype} values of shape {marks.shape}. {fix}")
    kept = np.flatnonzero(np.asarray(marks, dtype=bool)[positions])
    rows, selected = table.rows, mask_of(table.positions[kept], table.n_rows)
    untested = ~mask_of(table.positions, table.n_rows)
    untested = np.flatnonzero(untested if rows.selected is None else untested & rows.selected)
    if len(untested) and table.line is None:
        with suppress(ValueError):  # they count as never tested, if the mask has a value for them
            selected[untested] = marks[rows.locate(mask, "mask", untested, untested)]
    table = table.take(kept, rows=replace(rows, selected=selected))
    if not table.pool.sizes(table.weight)[0]:
        raise ValueError("mask marks no row that was tested and has weight. Mark some.")
    asked = {name: _for_some_rows(metric) for name, metric in record.asked.items()}
    return replace(record, table=table, asked=asked)


def _for_some_rows(metric: Metric) -> Metric:
    if not isinstance(metric, Recorded):
        return metric
    unknown = np.full(len(metric.fold_values), np.nan)
    return replace(metric, fold_values=unknown, pooled=np.nan, interval=None, reason=NOT_BY_ROW)


def by(
    table: Predictions, key: Any, metrics: Mapping[str, Metric], *, intervals: bool = False
) -> pd.DataFrame:
    """List each segment's size, time span, classes and headlines."""
    index, segments = _divide(table, key)
    columns = describe_segments(table, segments)
    ends = _intervals(table, segments, metrics) if intervals else {}
    for name, metric in metrics.items():
        columns[name] = _headlines(table, segments, metric)
        if intervals:
            columns[f"{name}_low"], columns[f"{name}_high"] = ends[name].T
    return pd.DataFrame(columns, index)


def _divide(table: Predictions, key: Any) -> tuple[pd.Index, Segments]:
    if not isinstance(key, str):
        return _by_columns(table, _columns_of(key))
    if key == "fold":
        return table.folds.index, table.by_fold
    if key == "repeat":
        return pd.Index(table.folds.repeats[0], name=key, copy=True), table.by_repeat
    if key == "group" and table.group is not None and table.rows.group_names is not None:
        used, codes = encode(table.group, "groups")
        return pd.Index(table.rows.group_names[used], name=key), Segments(codes, len(used))
    if key == "group":
        raise ValueError("This result has no groups. Pass groups=, or give by() the column itself.")
    raise ValueError(
        f"by takes 'fold', 'repeat', 'group', or a value for each row such as X[{key!r}], "
        f"not {key!r}."
    )


def _columns_of(key: Any) -> list[tuple[Any, Any]]:
    """Return the name and the values of each column of a table, a dict or a list of Series."""
    if isinstance(key, Mapping | pd.DataFrame):
        return list(key.items())
    if hasattr(key, "get_columns"):  # polars
        key = key.get_columns()
    elif isinstance(key, np.ndarray) and key.ndim == 2:
        key = list(key.T)
    several = isinstance(key, list | tuple) and bool(key and getattr(key[0], "shape", ()))
    return [(getattr(column, "name", None), column) for column in (key if several else [key])]


def _by_columns(table: Predictions, columns: list[tuple[Any, Any]]) -> tuple[pd.Index, Segments]:
    if not columns:
        raise ValueError("key has no columns. Pass one or more, such as X[['sex', 'site']].")
    levels = []
    for name, column in columns:
        positions = table.align(column, "key")
        values, own = encode(column, "key", missing_ok=True)
        levels.append((name, values, own[positions]))
    used, codes = encode(joint_codes(*(own for _, _, own in levels)), "key")
    example = np.empty(len(used), dtype=np.intp)
    example[codes] = np.arange(len(table))
    names = [pd.Index(values[own[example]], name=name) for name, values, own in levels]
    return pd.MultiIndex.from_arrays(names) if names[1:] else names[0], Segments(codes, len(used))


def describe_segments(table: Predictions, segments: Segments) -> dict[str, Any]:
    """Count each segment's rows, once however often they were tested, and those of each class."""
    once: Any = slice(None)
    if not table.knows_rows:  # count those of each segment's first repeat
        repeat = pd.Series(table.by_repeat.codes)
        once = (repeat == repeat.groupby(segments.codes).transform("min")).to_numpy()
    elif table.coverage["tested_again"]:
        once = _first_of_each(segments, table.positions)

    def n_rows(marked: np.ndarray) -> np.ndarray:
        keys = [segments.codes[once], marked[once]]
        return tally(keys, (segments.count, 2), table.copies)[:, 1].astype(np.int64)

    columns: dict[str, Any] = {"n_rows": n_rows(np.ones(len(table), dtype=bool))}
    if table.group is not None:
        first = _first_of_each(segments, table.group)
        columns["n_groups"] = tally([segments.codes[first]], (segments.count,))
    if (times := table.times) is not None:
        spans = pd.Series(times).groupby(segments.codes).agg(start="min", end="max")
        columns |= {name: at.array for name, at in spans.reindex(range(segments.count)).items()}
    task = table.task
    codes = list(range(len(task.labels))) if len(task.labels) <= MOST_CLASS_COLUMNS else []
    if task.positive is not None:
        codes = codes or [task.positive]
    for code in codes:
        name = f"n_{task.label(code)}"
        columns[f"{name}_" if name in columns else name] = n_rows(table.is_class(code))
    if task.positive is not None:
        columns["positive_share"] = class_shares(table, segments, [task.positive])[:, 0]
    elif codes:
        shares = class_shares(table, segments, codes)
        columns |= {f"share_{task.label(code)}": shares[:, code] for code in codes}
    return columns


def _first_of_each(segments: Segments, codes: np.ndarray) -> np.ndarray:
    """Mark the first entry of each row, or group, in each segment."""
    return ~pd.Index(joint_codes(segments.codes, codes)).duplicated()


def _headlines(table: Predictions, segments: Segments, metric: Metric) -> np.ndarray:
    """Give each segment the headline that it would have as a result of its own."""
    if segments is table.by_fold:
        return metric.fold_scores(table)[0]
    if metric.fill == 0 and not metric.formula_name.endswith(("_macro", "_weighted", "_samples")):
        metric = replace(metric, fill=np.nan)  # a site with no cases has no recall, not one of 0
    is_pooled = metric.basis(table) == "pooled"
    if isinstance(metric, Recorded) and segments is table.by_repeat and not is_pooled:
        by_fold = pd.Series(metric.fold_scores(table)[0])
        return by_fold.groupby(table.folds.repeats[1]).mean().to_numpy()
    # Segments that each lie within one fold have no folds to average.
    if isinstance(metric, Recorded) or is_pooled or nested_in(segments.codes, table.fold):
        if isinstance(metric, RankMetric):
            return metric.pooled_headlines(table, segments)
        return metric.score(table, segments).values
    values = np.full(segments.count, np.nan)
    for segment, part in _parts(table, segments):
        values[segment] = metric.headline(part)
    return values


def _intervals(
    table: Predictions, segments: Segments, metrics: Mapping[str, Metric]
) -> dict[str, np.ndarray]:
    """Return each metric's bounds `(segments, 2)`. All metrics share one cut of each segment."""
    ends = {name: np.full((segments.count, 2), np.nan) for name in metrics}
    for segment, part in _parts(table, segments):
        for name, metric in metrics.items():
            ends[name][segment] = interval(part, _for_some_rows(metric))[:2]
    return ends


def _parts(table: Predictions, segments: Segments) -> Iterator[tuple[int, Predictions]]:
    """Yield each segment that has any weight, as a table."""
    positions, sizes = np.arange(len(table)), segments.sizes(table.weight)
    for segment, members in enumerate(segments.members()):
        if sizes[segment]:
            yield segment, table.take(positions[members])
