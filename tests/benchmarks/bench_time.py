"""Splitting over time."""

from collections import deque
from functools import partial

import numpy as np
import pandas as pd

from cvagg import WalkForward
from cvagg.temporal.times import read_times

from .race import Race

ROWS = 10_000_000
BUDGET = "one argsort, and writing the indices twice"


def shuffled_times(n_rows):
    """Return times spread over 37 months: one to train on first, and 36 to test."""
    ends = np.array(["2013-01", "2016-02"], dtype="M8[us]").astype(np.int64)
    return np.random.default_rng(0).integers(*ends, n_rows).astype("M8[us]")


def split(cv):
    deque(cv.split(), maxlen=0)


def budget(times, sizes):
    # As integers, which NumPy sorts faster than datetimes.
    order = np.argsort(times.view(np.int64))
    for size in sizes * 2:
        order[:size].copy()


def races():
    times = shuffled_times(ROWS)
    delays = np.random.default_rng(1).integers(0, 7 * 24, ROWS).astype("m8[h]")
    zoned = pd.DatetimeIndex(times, tz="UTC").tz_convert("America/New_York")
    splitters = {
        "36 months": WalkForward(times, period="month"),
        "36 months in a time zone": WalkForward(zoned, period="month", n_splits=36),
        "36 months, late labels": WalkForward(times, period="month", label_time=times + delays),
        "36 equal blocks": WalkForward(times, n_splits=36),
    }
    for title, cv in splitters.items():
        sizes = [len(side) for fold in cv.split() for side in fold]
        work = f"Split 10M shuffled rows: {title}"
        yield Race(work, BUDGET, partial(split, cv), partial(budget, times, sizes), goal=1)

    for title, unit in {"dates": "D", "distinct times": "us"}.items():
        text = np.datetime_as_string(times[:1_000_000], unit).astype(object)
        yield Race(
            f"Read and check 1M ISO 8601 texts: {title}",
            "pandas.to_datetime",
            partial(read_times, text, "time"),
            partial(pd.to_datetime, text, format="ISO8601"),
        )
