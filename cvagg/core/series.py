"""Time folds as forecasts. A step is one of the input's distinct times, and a group is a series."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from .design import Design
from .rows import Rows
from .segments import Segments
from .splits import Split, mask_of, stable_order


def steps_of(rows: Rows) -> np.ndarray:
    """Return each row's position among the distinct times. Without times, that is its own."""
    return np.arange(len(rows)) if rows.time is None else pd.factorize(rows.time, sort=True)[0]


def first_steps(design: Design, steps: np.ndarray) -> np.ndarray:
    """Return the step at which each fold begins, which a subset's own entries may not show."""
    if design.folds.first_step is not None:
        return design.folds.first_step
    first = np.full(len(design.folds), len(steps))
    np.minimum.at(first, design.fold, steps[design.positions])
    return first


def horizons(design: Design) -> np.ndarray:
    """Return each entry's number of steps since its fold began, from 1."""
    if not design.folds.temporal:
        raise ValueError(
            "A horizon needs folds that follow one another in time. Use WalkForward, or "
            "from_predictions(..., fold=cutoff, time=...)."
        )
    rows, steps = design.rows, steps_of(design.rows)
    first, own = first_steps(design, steps)[design.fold], steps[design.positions]
    if rows.time is None and rows.group is not None:  # the rows of other series are no steps
        offset = rows.group.astype(np.int64) * len(rows)
        first, own = np.sort(offset + steps).searchsorted(offset[design.positions] + [first, own])
    return own - first + 1


@dataclass(frozen=True, eq=False)
class History:
    """The input's rows, sorted by series and then by time."""

    order: np.ndarray  # their positions in the input
    series: Segments
    truth: np.ndarray  # (rows, outputs)
    scales: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)  # by season and power

    def trained_on(self, split: Split) -> np.ndarray:
        """Mark a fold's training rows."""
        return mask_of(split.train, len(self.order))[self.order]


# By the first split, which all tables of one backtest share: a search sorts and scales only once.
_HISTORIES: WeakKeyDictionary[Split, History] = WeakKeyDictionary()


def history_of(design: Design, purpose: str) -> tuple[History, Sequence[Split]]:
    """Return the series and the folds that trained on them, or say why they are not known."""
    rows, splits = design.rows, design.folds.splits
    if splits is None or not rows.knows_untested:
        raise ValueError(
            f"{purpose} needs the rows that each fold trained on, and these predictions come "
            "without them. Compare with a naive forecast of your own instead, on 'mae' or 'rmse'."
        )
    if not design.folds.temporal:
        raise ValueError(f"{purpose} needs folds that follow time, such as cvagg.WalkForward's.")
    if splits[0] not in _HISTORIES:
        group = np.zeros(len(rows), np.uint8) if rows.group is None else rows.group
        key = group.astype(np.int64) * len(rows) + steps_of(rows)
        order = stable_order(key)
        if len(tied := np.flatnonzero(np.diff(key[order]) == 0)):
            first, second = order[tied[0] :][:2]
            raise ValueError(
                f"{purpose} needs one row for each series and time, but rows {first} and {second} "
                "share both. Pass each row's series as groups=, and merge any duplicates."
            )
        truth = rows.task.decoded(rows.truth[order]).astype(np.float64).reshape(len(rows), -1)
        _HISTORIES[splits[0]] = History(order, Segments(group[order], design.n_groups or 1), truth)
    return _HISTORIES[splits[0]], splits


def scales(design: Design, season: int, power: int, entries: slice = slice(None)) -> np.ndarray:
    """Return `(entries, outputs)` the mean |change| ** power over a season, in training.

    It is 0 where the entry's series never changed, or had too few rows in the fold to tell.
    """
    history, splits = history_of(design, "A scaled error")
    if (season, power) not in history.scales:
        each = [_mean_change(history, history.trained_on(s), season, power) for s in splits]
        history.scales[season, power] = np.array(each)
    series = 0 if design.group is None else design.group[entries]
    return history.scales[season, power][design.fold[entries], series]


def _mean_change(history: History, trained: np.ndarray, season: int, power: int) -> np.ndarray:
    series, truth = history.series.codes[trained], history.truth.compress(trained, axis=0)
    within = series[season:] == series[:-season]
    change = np.abs(truth[season:] - truth[:-season]).compress(within, axis=0) ** power
    pairs = Segments(series[season:][within], history.series.count)
    return pairs.sums(change) / pairs.sizes().clip(min=1)[:, None]
