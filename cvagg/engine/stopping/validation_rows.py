"""Set some of a fit's rows aside for validation, in keeping with the design."""

from typing import Any

import numpy as np
import pandas as pd


def validation_mask(
    n_rows: int, fraction: float, classes: Any = None, groups: Any = None, time: Any = None
) -> np.ndarray:
    """Mark about `fraction` of the rows: the latest, or whole groups, or a share of each class.

    `classes` and `groups` are codes from 0, and `time` is numbers. Training keeps every class.
    """
    units = np.arange(n_rows) if groups is None or time is not None else groups
    if time is not None:
        held = _latest(time, fraction)
    else:
        held = _drawn(units, fraction, classes)
        if not held.any():  # each class leads in a single group
            held = _drawn(units, fraction, None)
    if classes is not None:
        held &= ~np.isin(units, units[~np.isin(classes, classes[~held])])
    if not held.any():
        unit = "times" if time is not None else "samples" if groups is None else "groups"
        count = len(np.unique(units if time is None else time))
        raise ValueError(
            f"There are too few {unit} (n_{unit}={count}) to set some aside for validation and "
            "keep every class in training. Use more data, or a fixed number of rounds."
        )
    return held


def _latest(time: np.ndarray, fraction: float) -> np.ndarray:
    """Cut between two instants, as near to the fraction as they allow."""
    instants, counts = np.unique(time, return_counts=True)
    if len(instants) < 2:
        return np.zeros(len(time), dtype=bool)
    later = len(time) - np.cumsum(counts)[:-1]
    return time > instants[np.argmin(abs(later - fraction * len(time)))]


def _drawn(units: np.ndarray, fraction: float, classes: np.ndarray | None) -> np.ndarray:
    """Draw whole units from each stratum: at least one, and never all."""
    sizes = np.bincount(units)
    strata = np.zeros(len(sizes), dtype=np.intp)
    if classes is not None:  # a unit goes with the rarest class in it
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
        np.maximum.at(strata, units, rarity[classes])
    # A fixed seed, so that a seeded model stays reproducible.
    order = np.random.default_rng(0).permutation(len(sizes))
    # A unit that alone exceeds the fraction is a last resort, the smallest first.
    order = order[np.argsort((sizes * (sizes > fraction * len(units)))[order], kind="stable")]
    by_stratum = pd.Series(sizes[order]).groupby(strata[order])
    end, total = by_stratum.cumsum().to_numpy(), by_stratum.transform("sum").to_numpy()
    wanted = (end == sizes[order]) | (end - sizes[order] / 2 <= fraction * total)
    return np.isin(units, order[wanted & (end < total)])
