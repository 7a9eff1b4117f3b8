"""Time folds as forecasts. A step is one of the input's distinct times, and a group is a series."""

import numpy as np
import pandas as pd

from .design import Design
from .rows import Rows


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
