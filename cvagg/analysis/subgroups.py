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
from ..core.series import horizons
from ..core.splits import mask_of
from ..inference.intervals import interval
from ..metrics.metric import Metric
from ..metrics.scoring import Record
from .tables import class_share

MOST_CLASS_COLUMNS = 30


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
    table = _with_starts(table).take(kept, rows=replace(rows, selected=selected))
    if not table.pool.sizes(table.weight)[0]:
        raise ValueError("mask marks no row that was tested and has weight. Mark some.")
    asked = {name: metric.for_some_rows() for name, metric in record.asked.items()}
    return replace(record, table=table, asked=asked)


def by(
    table: Predictions, key: Any, metrics: Mapping[str, Metric], *, intervals: bool = False
) -> pd.DataFrame:
    """List each segment's size, time span, classes and headlines."""
    index, segments = divided(table, key)
    columns = describe_segments(table, segments)
    ends = np.full((len(metrics), 2, segments.count), np.nan)
    for segment, part in parts_with_intervals(table, segments) if intervals else ():
        ends[..., segment] = [interval(part, m.for_some_rows())[:2] for m in metrics.values()]
    for (name, metric), (low, high) in zip(metrics.items(), ends, strict=True):
        columns[name] = _headlines(table, segments, metric)
        if intervals:
            columns |= {f"{name}_low": low, f"{name}_high": high}
    return pd.DataFrame(columns, index)


def divided(table: Predictions, key: Any) -> tuple[pd.Index, Segments]:
    """Return the names of the segments that a key makes, and each entry's segment."""
    return _by_name(table, key) if isinstance(key, str) else _by_columns(table, key)


def parts_with_intervals(
    table: Predictions, segments: Segments
) -> Iterator[tuple[int, Predictions]]:
    """Yield each segment that may have an interval, as a table."""
    # Beside intervals for new groups, one for a single group's new rows would look too sure.
    by_row = table.unit == "row" or nested_in(segments.codes, table.unit_codes)
    return ((k, part) for k, part in _parts(table, segments) if by_row or part.unit != "row")


def _by_name(table: Predictions, key: str) -> tuple[pd.Index, Segments]:
    if key == "fold":
        return table.folds.index, table.by_fold
    if key == "repeat":
        return pd.Index(table.folds.repeats[0], name=key, copy=True), table.by_repeat
    if key == "horizon":
        used, codes = encode(horizons(table), key)
        return pd.Index(used, name=key), Segments(codes, len(used))
    if key != "group":
        raise ValueError(
            "by takes 'fold', 'repeat', 'group', 'horizon', or a value for each row such as "
            f"X[{key!r}], not {key!r}."
        )
    if table.rows.group_names is None:
        raise ValueError("This result has no groups. Pass groups=, or give by() the column itself.")
    used, codes = encode(table.group, "groups")
    return pd.Index(table.rows.group_names[used], name=key), Segments(codes, len(used))


def _by_columns(table: Predictions, key: Any) -> tuple[pd.Index, Segments]:
    """Divide by one column, or by those of a table, a dict or a list of Series."""
    if hasattr(key, "get_columns"):  # polars
        key = key.get_columns()
    elif isinstance(key, np.ndarray) and key.ndim == 2:
        key = list(key.T)
    if isinstance(key, Mapping | pd.DataFrame):
        columns = list(key.items())
    else:
        several = isinstance(key, list | tuple) and key and getattr(key[0], "shape", ())
        columns = [(getattr(each, "name", None), each) for each in (key if several else [key])]
    if not columns:
        raise ValueError("key has no columns. Pass one or more, such as X[['sex', 'site']].")
    levels = []
    for name, column in columns:
        positions = table.align(column, "key")
        values, codes = encode(column, "key", missing_ok=True)
        levels.append((name, values, codes[positions]))
    used, segment = encode(joint_codes(*(codes for _, _, codes in levels)), "key")
    example = np.empty(len(used), dtype=np.intp)
    example[segment] = np.arange(len(table))
    names = [pd.Index(values[codes[example]], name=name) for name, values, codes in levels]
    return pd.MultiIndex.from_arrays(names) if names[1:] else names[0], Segments(segment, len(used))


def describe_segments(table: Predictions, segments: Segments) -> dict[str, Any]:
    """Count each segment's rows, once however often they were tested, and those of each class."""
    once = np.ones(len(table), dtype=bool)
    if not table.knows_rows:  # count those of each segment's first repeat
        repeat = pd.Series(table.by_repeat.codes)
        once = (repeat == repeat.groupby(segments.codes).transform("min")).to_numpy()
    elif np.count_nonzero(mask_of(table.positions, len(table.rows))) < len(table):
        once = ~pd.Index(joint_codes(segments.codes, table.positions)).duplicated()

    def count(marked: np.ndarray) -> np.ndarray:
        return tally([segments.codes, marked], (segments.count, 2), table.copies)[:, 1].astype(int)

    columns: dict[str, Any] = {"n_rows": count(once)}
    if table.group is not None:
        columns["n_groups"] = _count_groups(segments, table.group, columns["n_rows"])
    if (times := table.times) is not None:
        parts = pd.Categorical.from_codes(segments.codes, range(segments.count))
        spans = pd.Series(times).groupby(parts, observed=False)
        columns |= {"start": spans.min().array, "end": spans.max().array}
    task = table.task
    positive = [] if task.positive is None else [task.positive]
    codes = range(len(task.labels)) if len(task.labels) <= MOST_CLASS_COLUMNS else positive
    for code in codes:
        name = f"n_{task.label(code)}"
        columns[f"{name}_" if name in columns else name] = count(once & table.is_class(code))
    for code in positive or codes:
        name = "positive_share" if positive else f"share_{task.label(code)}"
        columns[name] = class_share(table, segments, code)
    return columns


def _count_groups(segments: Segments, group: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """Count each segment's groups. That it has one, as under by("group"), is quick to see."""
    if np.array_equal(segments.codes, group) or nested_in(segments.codes, group):
        return (n_rows > 0).astype(int)
    pairs = encode(group.astype(np.int64) * segments.count + segments.codes, "groups")[0]
    return np.bincount(pairs % segments.count, minlength=segments.count)


def _headlines(table: Predictions, segments: Segments, metric: Metric) -> np.ndarray:
    """Give each segment the headline that it would have as a result of its own."""
    if segments is table.by_fold:
        return metric.fold_scores(table)[0]
    metric = metric.without_fill()  # a site with no cases has no recall, not one of 0
    is_pooled = metric.basis(table) == "pooled"
    if metric.is_recorded and segments is table.by_repeat and not is_pooled:
        by_fold = pd.Series(metric.fold_scores(table).values)
        return by_fold.groupby(table.folds.repeats[1]).mean().to_numpy()
    # Segments that each lie within one fold have no folds to average.
    if metric.is_recorded or is_pooled or nested_in(segments.codes, table.fold):
        return metric.pooled_headlines(table, segments)
    headlines = {segment: metric.headline(part) for segment, part in _parts(table, segments)}
    return pd.Series(headlines, range(segments.count), dtype=float).to_numpy()


def _parts(table: Predictions, segments: Segments) -> Iterator[tuple[int, Predictions]]:
    """Yield each segment that has any weight, as a table."""
    table = _with_starts(table)
    positions, sizes = np.arange(len(table)), segments.sizes(table.weight)
    for segment, members in enumerate(segments.members()):
        if sizes[segment]:
            yield segment, table.take(positions[members])


def _with_starts(table: Predictions) -> Predictions:
    """Record where each time fold began, before some of its entries are taken."""
    return table.with_folds(first_step=table.first_steps) if table.folds.temporal else table
