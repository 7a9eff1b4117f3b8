"""Find the dates in X, and notice folds that ignore them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import column_names, index_of
from ...core.design import Finding
from ...core.splits import Split
from ...temporal.times import read_times

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Of the steps from row to row, this share go one way in a panel, and half among dates of birth.
STEPS_IN_ORDER = 0.75
LEAST_STEPS = 30


def index_dates(X: Any) -> pd.Index | None:
    """Return X's datetime index, or the one such level of its index, if every entry is a date."""
    index = index_of(X)
    if index is None:
        return None
    dated = [
        number
        for number, level in enumerate(getattr(index, "levels", [index]))
        if level.dtype.kind == "M" or level[:1].inferred_type in ("date", "datetime", "period")
    ]
    try:
        return read_times(index.get_level_values(dated[0]), "") if len(dated) == 1 else None
    except ValueError:
        return None


def date_findings(
    X: Any, dates: pd.Index | None, splits: list[Split], temporal: bool, shuffles: bool
) -> Iterator[Finding]:
    """Find folds that go by row order, or by chance, where X's dates say otherwise.

    `dates` are those of the index. They are the rows' time for certain, so time folds that
    contradict them are refused elsewhere. A column may be any date, and gives only a finding.
    """
    if dates is not None:
        if not (temporal or shuffles or _is_sorted(dates)):
            names = [name for name in X.index.names if name is not None]
            yield _unsorted(f"the index of X {names}" if names else "the index of X", "X.index")
        return
    columns = dict(_date_columns(X))
    row_times = [name for name, times in columns.items() if _is_row_time(times)]
    if temporal:  # it is enough that the folds follow any one column
        some = splits[:: max(1, len(splits) // 5)]  # disorder shows in any of them
        broken = (any(t[s.train].max() > t[s.test].min() for s in some) for t in columns.values())
        if columns and all(broken):
            name = [*row_times, *columns][0]
            yield _unsorted(f"the column {name!r}", repr(name))
    elif row_times and shuffles:
        yield Finding(
            "shuffled-dates",
            f"The column {row_times[0]!r} holds dates, and the folds mix them, so models train on "
            "the future.",
            {"dates": f"the column {row_times[0]!r}"},
            f"If the model will predict the future, use cv=cvagg.WalkForward({row_times[0]!r}).",
        )
    elif row_times and not any(_is_sorted(columns[name].dropna()) for name in row_times):
        yield _unsorted(f"the column {row_times[0]!r}", repr(row_times[0]))


def advice_on_dates(error: Exception) -> str | None:
    """Name the way out, if a model's error is about dates that were left among its features."""
    if ISO_DATE.search(str(error)) or re.search("datetime|timestamp", str(error), re.IGNORECASE):
        return (
            "If X holds a column of dates, drop it in a pipeline, or leave it out of X and give "
            "the dates to the splitter: WalkForward(dates)."
        )
    return None


def _unsorted(where: str, argument: str) -> Finding:
    return Finding(
        "unsorted-dates",
        f"The folds follow the order of the rows, but the dates in {where} are not in that "
        "order, so models train on rows later than those they are tested on.",
        {"dates": where},
        f"If the model will predict the future, use cv=cvagg.WalkForward({argument}).",
    )


def _date_columns(X: Any) -> Iterator[tuple[Any, pd.Index]]:
    """Yield each column of dates or of ISO 8601 text, in a pandas or polars table."""
    for position, dtype in enumerate(X.dtypes if column_names(X) else ()):
        if dtype.is_numeric() if hasattr(dtype, "is_numeric") else dtype.kind in "biufc":
            continue
        column = X.iloc[:, position].array if isinstance(X, pd.DataFrame) else X[:, position]
        values = np.asarray(column if any(map(_is_date, column[:5])) else [])
        if (known := pd.notna(values)).any():
            with suppress(ValueError):
                times = read_times(values[known], "")
                yield X.columns[position], times.take(np.cumsum(known) - 1).where(known)


def _is_date(value: Any) -> bool:
    is_iso = isinstance(value, str) and ISO_DATE.match(value) is not None
    return is_iso or isinstance(value, date | np.datetime64 | pd.Period)


def _is_sorted(times: pd.Index) -> bool:
    return times.is_monotonic_increasing or times.is_monotonic_decreasing


def _is_row_time(times: pd.Index) -> bool:
    """Whether a column says when each row happened: it is sorted, or mostly so, as in a panel."""
    steps = np.diff(times.dropna().asi8)
    fewer, more = sorted([int((steps > 0).sum()), int((steps < 0).sum())])
    return fewer == 0 < more or more >= STEPS_IN_ORDER * max(fewer + more, LEAST_STEPS)
