"""Time cvagg and a peer side by side."""

import gc
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Race:
    """One piece of work, done by cvagg and by a peer. `goal` is the speed ratio to reach."""

    work: str
    peer: str
    ours: Callable[[], object]
    theirs: Callable[[], object]
    goal: float | None = None


def seconds(call, clock=time.perf_counter):
    gc.collect()
    start = clock()
    call()
    return clock() - start


def best_seconds(race, budget=3.0, clock=time.perf_counter):
    """Return each side's best time. Turns alternate, so that drift hits both alike."""
    ours, theirs = [], []
    while len(ours) < 2 or (sum(ours) + sum(theirs) < budget and len(ours) < 15):
        ours.append(seconds(race.ours, clock))
        theirs.append(seconds(race.theirs, clock))
    return min(ours), min(theirs)


def peak_megabytes(call):
    """Return the peak of Python's and NumPy's allocations in this process during the call."""
    gc.collect()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
