"""A scikit-learn splitter that moves forward through time and cannot look ahead."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_integer, is_list_like
from sklearn.model_selection import BaseCrossValidator

from ..core.columns import count_rows, show
from ..core.rows import check_aligned
from ..core.splits import stable_order
from ..core.types import PerRow
from .times import (
    NAMED_EMPTY,
    Grid,
    instants,
    name_moments,
    on_scale_of,
    period_grid,
    read_duration,
    read_times,
    step_back,
)

DEFAULT_BLOCKS = 5
Length = str | timedelta | np.timedelta64 | float


class Timeline(NamedTuple):
    """Each row's time, the folds' names and splits, and notes on skipped periods."""

    time: pd.Index
    names: np.ndarray
    notes: tuple[str, ...]
    splits: Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]]
    n_past: Sequence[int] = ()  # each fold's training rows, if `gap` and `label_time` kept none out


@dataclass(eq=False, repr=False)
class WalkForward(BaseCrossValidator):
    """Test each period in turn, training only on what was known before it began.

    Rows may come in any order, and rows of one instant always stay together. A period with no
    rows, or with nothing to train on, gives no fold.

    Parameters
    ----------
    time : str or array-like of shape (n_rows,)
        The name of a column or index level of X, or each row's time: datetimes, dates, periods,
        ISO 8601 text or numbers. The inner splitter of a nested search needs a name.
    period : str, timedelta or number, optional
        What each fold tests: "day", "week", "month", "quarter", "year", or a length such as
        "2 weeks" or "6h". The calendar is that of the times' zone. By default the distinct
        times are cut into `n_splits` equal test blocks, after a first training block.
    n_splits : int, optional
        With `period`, keep the last so many folds (default: all). Without, the number of test
        blocks (default: 5).
    window : str, timedelta or number, optional
        Train on this much time only, ending where the gap begins. By default, on all the past.
    gap : str, timedelta or number, optional
        Leave this much time out of training before each test period.
    label_time : str or array-like of shape (n_rows,), optional
        When each row's label became known, given like `time`. A row trains only if both its
        times are before the start of the test period.

    Examples
    --------
    >>> days = ["2024-03-09", "2024-01-31", "2024-02-01", "2024-01-05"]
    >>> for train, test in WalkForward(days, period="month").split(days):
    ...     print(train, test)
    [3 1] [2]
    [3 1 2] [0]

    A gap keeps the last week before each month out of training:

    >>> for train, test in WalkForward(days, period="month", gap="week").split(days):
    ...     print(train, test)
    [3] [2]
    [3 1 2] [0]
    """

    time: str | PerRow
    _: KW_ONLY
    period: Length | None = None
    n_splits: int | None = None
    window: Length | None = None
    gap: Length | None = None
    label_time: str | PerRow | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.time, str) and not is_list_like(self.time):
            raise ValueError(
                f"time={self.time!r} is neither a column name nor one time per row. Pass one of "
                "these first, and the rest by keyword: WalkForward('date', n_splits=5)."
            )
        if self.n_splits is not None and (not is_integer(self.n_splits) or self.n_splits < 1):
            raise ValueError(f"n_splits={self.n_splits!r} must be a whole number, at least 1.")
        for name in ("period", "window", "gap"):
            if (length := getattr(self, name)) is not None:
                read_duration(length, name)

    def split(
        self, X: PerRow | None = None, y: PerRow | None = None, groups: PerRow | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each fold's training and test rows, earliest fold first.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), optional
            The data. Needed if `time` or `label_time` is a name.
        y, groups : object
            Ignored.

        Yields
        ------
        train, test : ndarray of int
            Row positions, in time order. Rows of one instant keep their order.

        Examples
        --------
        >>> X = pd.DataFrame({"year": [2021, 2022, 2023, 2024]})
        >>> for train, test in WalkForward("year", period=1, window=2).split(X):
        ...     print(train, test)
        [0] [1]
        [0 1] [2]
        [1 2] [3]
        """
        return _schedule(self, X).splits()

    def get_n_splits(
        self, X: PerRow | None = None, y: PerRow | None = None, groups: PerRow | None = None
    ) -> int:
        """Return the number of folds.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), optional
            The data. Needed if `time` or `label_time` is a name and `n_splits` is not set.
        y, groups : object
            Ignored.

        Examples
        --------
        >>> WalkForward([2021, 2022, 2023, 2024], period=1).get_n_splits()
        3
        """
        return int(self.n_splits or len(_schedule(self, X).names))

    def describe(self, X: PerRow | None = None) -> pd.DataFrame:
        """Tabulate the folds, to check them before any model is fitted.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), optional
            The data. Needed if `time` or `label_time` is a name.

        Returns
        -------
        pandas.DataFrame
            By fold name: the first and last time and the number of rows on each side, and
            `purged_rows`, the rows that `gap` or `label_time` kept out of training.

        Examples
        --------
        >>> folds = WalkForward([2021, 2022, 2023, 2024], period=1, gap=1).describe()
        >>> folds["train_end"].to_dict(), folds["purged_rows"].to_dict()
        ({'2023': 2021, '2024': 2022}, {'2023': 1, '2024': 1})
        """
        time, names, _, splits, n_past = _schedule(self, X)
        folds = pd.DataFrame(
            [[n for rows in split for n in (rows[0], rows[-1], len(rows))] for split in splits()],
            pd.Index(names.tolist(), name="fold"),
            [f"{side}_{fact}" for side in ("train", "test") for fact in ("start", "end", "rows")],
        )
        times = {name: time[folds[name]] for name in folds if not name.endswith("_rows")}
        return folds.assign(**times, purged_rows=n_past - folds["train_rows"])

    def timeline(self, X: PerRow | None = None) -> Timeline:
        """Read the times once, for a caller that needs the folds' names as well as their rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features), optional
            The data. Needed if `time` or `label_time` is a name.

        Examples
        --------
        >>> WalkForward(["2024-01-05", "2024-02-01", "2024-03-09"], period="month").timeline().names
        array(['2024-02', '2024-03'], dtype=object)
        """
        return _schedule(self, X)

    def __repr__(self) -> str:
        settings = [
            f"{name}=<{len(value):,} times>" if is_list_like(value) else f"{name}={value!r}"
            for name in ("time", "period", "n_splits", "window", "gap", "label_time")
            if (value := getattr(self, name)) is not None
        ]
        return f"{type(self).__name__}({', '.join(settings)})"


def _schedule(cv: WalkForward, X: Any) -> Timeline:
    """Find the folds for one X. Each period's bounds are positions among the sorted rows."""
    time, label_time = _read_columns(cv, X)
    order = stable_order(instants(time))
    clock = instants(time)[order]
    grid = _blocks(time, order, clock, cv) if cv.period is None else period_grid(time, cv.period)

    def rows_before(moments: pd.Index) -> np.ndarray:
        return np.searchsorted(clock, on_scale_of(time, moments))

    train_ends = step_back(grid.starts, cv.gap or 0, "gap")
    tests, stops = np.append(rows_before(grid.starts), len(clock)), rows_before(train_ends)
    starts = rows_before(step_back(train_ends, cv.window, "window")) if cv.window else 0 * stops
    deadlines = on_scale_of(time if label_time is None else label_time, grid.starts)
    labels = clock if label_time is None else instants(label_time)[order]
    # Only the rows from a period's first late label on need to be checked one by one.
    latest = clock if label_time is None else np.maximum.accumulate(labels)
    first_late = np.searchsorted(latest, deadlines).clip(starts, stops)

    def known_in_time(period: int) -> np.ndarray:
        doubtful = slice(first_late[period], stops[period])
        return order[doubtful][labels[doubtful] < deadlines[period]]

    def splits() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for k in kept:  # new arrays, which the caller may change
            train = np.concatenate([order[starts[k] : first_late[k]], known_in_time(k)])
            yield train, order[tests[k] : tests[k + 1]].copy()

    occupied = np.flatnonzero(np.diff(tests))
    usable = [k for k in occupied[1:] if first_late[k] > starts[k] or len(known_in_time(k))]
    _check_enough(cv, len(usable), len(occupied) - 1)
    kept = usable[-cv.n_splits :] if cv.n_splits else usable
    notes = _skipped_periods(grid, occupied[occupied >= kept[0]] if cv.n_splits else occupied, kept)
    return Timeline(time, grid.names[kept], notes, splits, tests[kept] - starts[kept])


def _blocks(time: pd.Index, order: np.ndarray, clock: np.ndarray, cv: WalkForward) -> Grid:
    """Cut the distinct times as TimeSeriesSplit cuts rows: the first block takes the rest."""
    firsts = np.flatnonzero(np.append(True, clock[1:] != clock[:-1]))
    n_blocks = cv.n_splits or DEFAULT_BLOCKS
    if not (size := len(firsts) // (n_blocks + 1)):
        raise ValueError(
            f"{n_blocks} folds need at least {n_blocks + 1} distinct times, but time has "
            f"{len(firsts)}. Lower n_splits."
        )
    starts = time[order[np.append(0, firsts[-n_blocks * size :: size])]]
    return Grid(starts, name_moments(starts), np.arange(n_blocks + 1))


def named_column(X: Any, source: Any, argument: str) -> Any:
    """Return the column or index level of X that `source` names, or else `source` itself."""
    if not isinstance(source, str):
        return source
    if X is None:
        raise ValueError(f"{argument}={source!r} names a column, so this call needs X.")
    columns = list(getattr(X, "columns", []))
    levels = X.index.names if isinstance(X, pd.DataFrame | pd.Series) else []
    if source in [*columns, *levels]:
        return X[source] if source in columns else X.index.get_level_values(source)
    known = [name for name in [*levels, *columns] if name is not None]
    raise ValueError(
        f"{argument}={source!r} is not a column or index level of X. It has "
        f"{show(known, 10) or 'no names'}. Pass a DataFrame that has it, or one time per row."
    )


def _read_columns(cv: WalkForward, X: Any) -> tuple[pd.Index, pd.Index | None]:
    """Return each row's time and label time, checked against X and each other."""
    given = {"time": cv.time, "label_time": cv.label_time}
    columns = {name: named_column(X, v, name) for name, v in given.items() if v is not None}
    times = {name: read_times(column, name) for name, column in columns.items()}
    for name, values in times.items():
        if X is not None and len(values) != (n_rows := count_rows(X, "X")):
            raise ValueError(
                f"{name} has {len(values):,} rows, but X has {n_rows:,}. Pass one time per row. A "
                f"nested search sees only part of X: there, give {name} as a column name."
            )
    check_aligned(X=X, **columns)
    if times["time"].empty:
        raise ValueError("time is empty: there are no rows to split.")
    kinds = [*map(_kind, times.values())]
    if kinds[0] != kinds[-1]:
        raise ValueError(
            f"time holds {kinds[0]}, but label_time holds {kinds[1]}, so they cannot be compared. "
            "Convert one of them (tz_localize gives datetimes a zone)."
        )
    return times["time"], times.get("label_time")


def _kind(times: pd.Index) -> str:
    zone = "with" if getattr(times, "tz", None) else "without"
    return f"datetimes {zone} a time zone" if times.dtype.kind == "M" else "numbers"


def _check_enough(cv: WalkForward, n_usable: int, n_periods: int) -> None:
    if not n_periods:
        raise ValueError(f"All rows fall in one period={cv.period!r}. Use a shorter period.")
    if n_usable < (cv.n_splits or 1):
        fix = f"Set n_splits to at most {n_usable}" if cv.period else "Lower n_splits"
        too_few = f"n_splits={cv.n_splits}, but only {n_usable} folds can be made. {fix}."
        untrained = (
            f" gap, window or label_time leaves {n_periods - n_usable} of {n_periods} test "
            "periods nothing to train on: shorten gap, widen window, or check label_time."
        )
        message = too_few if n_usable else "No folds can be made."
        raise ValueError(message + untrained if n_usable < n_periods else message)


def _skipped_periods(grid: Grid, occupied: np.ndarray, kept: list[int]) -> tuple[str, ...]:
    """Write a note on the periods after the first of `occupied` that give no fold."""
    empty = np.setdiff1d(np.arange(occupied[0], occupied[-1]), occupied)
    n_empty = grid.numbers[occupied[-1]] - grid.numbers[occupied[0]] + 1 - len(occupied)
    untrained = np.setdiff1d(occupied[1:], kept)
    reasons = [(empty, n_empty, "no rows"), (untrained, len(untrained), "nothing to train on")]
    return tuple(
        f"Skipped {count:,} {'period' if count == 1 else 'periods'} with {reason}: "
        + ", ".join(grid.names[periods[:NAMED_EMPTY]])
        + (f" and {count - NAMED_EMPTY:,} more." if count > NAMED_EMPTY else ".")
        for periods, count, reason in reasons
        if count
    )
