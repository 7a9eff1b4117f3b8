"""Time folds as forecasts. A step is one of the input's distinct times, and a group is a series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .columns import joint_codes
from .design import Design
from .rows import Rows
from .splits import Split, mask_of, stable_order


def horizons(design: Design) -> np.ndarray:
    """Return each entry's number of steps since its fold began, from 1."""
    if not design.folds.temporal:
        raise ValueError(
            "A horizon needs folds that follow one another in time. Pass stored predictions "
            "with fold= and time=, or use cvagg.WalkForward."
        )
    rows, steps = design.rows, design.rows.steps
    first, own = design.first_steps[design.fold], steps[design.positions]
    if (calendar := _calendars(rows)).any():  # the times of other calendars are no steps
        offset, ticks = calendar * len(rows), np.arange(len(calendar))
        first, own = np.sort(offset + ticks).searchsorted(offset[own] + [first, own])
    return own - first + 1


def _calendars(rows: Rows) -> np.ndarray:
    """Return each step's calendar. Series that share a time have the same one."""
    steps, group, n_steps = rows.steps, rows.group, rows.steps.max() + 1
    shared = np.zeros(n_steps, np.int64)
    if group is None or len(pd.unique(group[steps == n_steps - 1])) > group.max():
        return shared  # all series end together, which saves the usual panel a graph
    step_of_series = np.zeros(int(group.max()) + 1, np.int64)
    step_of_series[group] = steps
    links = coo_array((np.ones(len(rows), bool), (step_of_series[group], steps)), (n_steps,) * 2)
    calendar = connected_components(links, directed=False)[1].astype(np.int64)
    # Where one ends before another begins, as with groups of one row, time just goes on.
    spans = pd.Series(np.arange(n_steps)).groupby(calendar)
    return calendar if rows.time is None or spans.min().max() < spans.max().min() else shared


@dataclass(frozen=True, eq=False)
class History:
    """The input's rows, with those of each series together and in time order."""

    rows: Rows
    order: np.ndarray | slice  # their positions in the input
    clock: np.ndarray
    series: np.ndarray
    starts: np.ndarray  # where each series begins, and the last one ends
    truth: np.ndarray  # (rows, outputs)
    scales: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # by season and power

    @classmethod
    def of(cls, rows: Rows, purpose: str) -> "History":
        """Sort the rows, unless they are in such an order. Refuse two of one series and time."""
        group = np.zeros(len(rows), np.uint8) if rows.group is None else rows.group
        time = rows.steps if rows.time is None else rows.time
        clock = time.asi8 if isinstance(time, pd.DatetimeIndex) else np.asarray(time)
        order: np.ndarray | slice = slice(None)
        is_new = group[1:] != group[:-1]
        if is_new.sum() > group.max() or not (is_new | (clock[1:] > clock[:-1])).all():
            by_time = stable_order(clock)
            order = by_time[np.argsort(group[by_time], kind="stable")]
            group, clock = group[order], clock[order]
            is_new = group[1:] != group[:-1]
            if len(tied := np.flatnonzero(~is_new & (clock[1:] == clock[:-1]))):
                raise ValueError(
                    f"{purpose} needs one row for each series and time, but rows {order[tied[0]]} "
                    f"and {order[tied[0] + 1]} share both. Pass each row's series as groups=, and "
                    "merge any duplicates."
                )
        truth = np.asarray(rows.task.decoded(rows.truth[order]), np.float64).reshape(len(rows), -1)
        starts = np.r_[0, np.flatnonzero(is_new) + 1, len(rows)]
        return cls(rows, order, clock, group, starts, truth)

    @cached_property
    def steps(self) -> np.ndarray:
        """Count along the rows, and the steps that a series skips.

        It skips only times that other series have, and that its own pace leaves room for. So a
        weekend that all lack is no step, and neither are the days between a weekly series' rows.
        """
        gaps, firsts = np.empty(len(self.clock)), self.starts[:-1]
        np.subtract(self.clock[1:], self.clock[:-1], out=gaps[1:])
        gaps[firsts] = np.nan
        pace = np.fmin.reduceat(gaps, firsts)
        if self.rows.time is None or not (np.fmax.reduceat(gaps, firsts) >= 1.5 * pace).any():
            return np.arange(len(gaps))
        room = (gaps / pace.repeat(np.diff(self.starts))).round()
        return np.fmin(room, np.diff(self.rows.steps[self.order], prepend=0)).cumsum().astype(int)

    def phases(self, season: int) -> np.ndarray:
        """Give one code to the rows of a series that lie whole seasons apart."""
        return joint_codes(self.series, self.steps % season)

    def trained_on(self, split: Split) -> np.ndarray:
        """Return the places of a fold's training rows."""
        return np.flatnonzero(mask_of(split.train, len(self.truth))[self.order])

    def mean_change(self, split: Split, season: int, power: int) -> np.ndarray:
        """Return `(series, outputs)` the mean |change| ** power over a season of training rows."""
        trained = self.trained_on(split)
        truth, bounds = self.truth.take(trained, axis=0), trained.searchsorted(self.starts)
        sizes, change = np.diff(bounds), np.zeros((len(truth) + 1, truth.shape[1]))
        if season > 1 and self._skips_steps(trained, bounds):
            changes = pd.DataFrame(truth).groupby(self.phases(season)[trained]).diff().abs()
            means = (changes**power).groupby(self.series[trained]).mean()
            return means.reindex(range(len(sizes))).fillna(0).to_numpy()
        # The same, but quicker. `change` has a spare row, as `reduceat` must not reach the end.
        np.subtract(truth[season:], truth[:-season], out=change[season:-1])
        (np.square if power == 2 else np.abs)(change, out=change)
        counts = (sizes - season).clip(min=0)
        spans = np.column_stack([bounds[1:] - counts, bounds[1:]])
        totals = np.add.reduceat(change, spans.ravel())[::2]
        means = totals / np.where(counts, counts, np.inf)[:, None]
        return means[np.argsort(self.series[self.starts[:-1]])]

    def _skips_steps(self, trained: np.ndarray, bounds: np.ndarray) -> bool:
        """Whether any series' training rows span more steps than they number."""
        bounds = np.unique(bounds)
        spans = self.steps[trained[bounds[1:] - 1]] - self.steps[trained[bounds[:-1]]]
        return bool((spans >= np.diff(bounds)).any())


# By the first split, which all tables of one backtest share, so that a search sorts and scales only
# once; and then by the order of the outputs, in which tables that were paired may differ.
_HISTORIES: WeakKeyDictionary[Split, dict[tuple[Any, ...], History]] = WeakKeyDictionary()


def history_of(design: Design, purpose: str) -> tuple[History, Sequence[Split]]:
    """Return the series and the folds that trained on them, or say why they are not known."""
    splits = design.folds.splits
    if splits is None or not design.rows.knows_untested:
        raise ValueError(
            f"{purpose} needs the rows that each fold trained on, and these predictions come "
            "without them. Compare with a naive forecast of your own instead, on 'mae' or 'rmse'."
        )
    if not design.folds.temporal:
        raise ValueError(f"{purpose} needs folds that follow time, such as cvagg.WalkForward's.")
    known, outputs = _HISTORIES.setdefault(splits[0], {}), design.task.columns
    if outputs not in known:
        known[outputs] = History.of(design.rows, purpose)
    return known[outputs], splits


def scales(design: Design, season: int, power: int, entries: slice = slice(None)) -> np.ndarray:
    """Return the `mean_change` of each entry's series in its fold.

    It is 0 where the series never changed, or had too few training rows to tell.
    """
    history, splits = history_of(design, "A scaled error")
    if (key := (season, power)) not in history.scales:
        history.scales[key] = np.array([history.mean_change(split, *key) for split in splits])
    series = 0 if design.group is None else design.group[entries]
    return history.scales[key][design.fold[entries], series]
