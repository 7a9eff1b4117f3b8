"""Whether probabilities can be taken at their word, and what acting on them is worth."""

from numbers import Integral

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from ..core.columns import encode
from ..core.predictions import Predictions
from ..core.segments import tally
from ..metrics.metric import ratio
from ..metrics.rank_metrics import sort_sides

FEWEST_IN_BIN = 10  # rows; a smaller bin joins its neighbour
MOST_SCANNED = 100  # edges; a pass for each of so few is faster than a search
TAIL = 0.025  # on each side of a bin's interval


def calibration_table(table: Predictions, code: int, bins: int) -> pd.DataFrame:
    """Compare a class's mean probability with its observed share, in bins of equal size."""
    if not isinstance(bins, Integral) or bins < 1:
        raise ValueError(f"bins must be a whole number from 1 up, not {bins!r}.")
    proba = table.class_scores(table.require(["predict_proba"], "Calibration"), code)
    is_class, weight = table.is_class(code), table.weight
    ordered = np.sort(proba if weight is None else proba[weight > 0])
    starts = _bin_starts(ordered, bins, FEWEST_IN_BIN * table.times_tested)
    in_bin = _bin_of(np.ascontiguousarray(proba), ordered[starts[1:]])
    sides = tally([in_bin, is_class], (len(starts), 2), weight)
    size, ends = sides.sum(axis=1), np.append(starts[1:], len(ordered))
    observed = sides[:, 1] / size
    squares = size if weight is None else np.bincount(in_bin, weight**2)
    n_effective = size**2 / squares / table.times_tested
    if (units := table.clusters) is not None:
        cells, cell = encode(in_bin.astype(np.int64) * units.count + units.codes, "groups")
        by_cell = tally([cell, is_class], (len(cells), 2), weight)
        n_effective = _clustered_rows(by_cell, cells // units.count, n_effective)
    hits, misses = observed * n_effective, (1 - observed) * n_effective
    columns = {
        "predicted": np.bincount(in_bin, proba if weight is None else proba * weight) / size,
        "observed": observed,
        "ci_low": np.where(observed == 0, 0, special.betaincinv(hits, misses + 1, TAIL)),
        "ci_high": np.where(observed == 1, 1, special.betaincinv(hits + 1, misses, 1 - TAIL)),
        "n_rows": np.round((ends - starts) / table.times_tested).astype(np.int64),
        "lowest": ordered[starts],
        "highest": ordered[ends - 1],
    }
    return pd.DataFrame(columns).rename_axis("bin")


def _bin_starts(ordered: np.ndarray, bins: int, fewest: float) -> np.ndarray:
    """Cut sorted values into nearly equal runs. Equal values stay together."""
    bins = max(1, min(bins, int(len(ordered) / fewest)))
    even = np.arange(1, bins) * len(ordered) // bins
    first, past = (ordered.searchsorted(ordered[even], side) for side in ("left", "right"))
    # A tie that holds most of the rows, as a forest's zeros do, gets a bin to itself.
    both = np.append(first, past)[np.tile(past - first > len(ordered) / bins, 2)]
    starts = [0]
    for start in np.union1d(np.where(even - first <= past - even, first, past), both):
        if min(start - starts[-1], len(ordered) - start) >= fewest:
            starts.append(start)
    return np.array(starts)


def _bin_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the edges that each value reaches."""
    if len(edges) > MOST_SCANNED:
        return edges.searchsorted(values, "right")
    return sum(((values >= edge).view("u1") for edge in edges), np.zeros(len(values), "u1"))


def _clustered_rows(sides: np.ndarray, in_bin: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
    """Return the independent rows that each bin is worth, after Korn and Graubard.

    `sides` has the weight out of and in the class, for each bin and unit that share any rows.
    """
    of_unit = sides[:, 0] + sides[:, 1]
    size = np.bincount(in_bin, of_unit)
    observed = np.bincount(in_bin, sides[:, 1]) / size
    n_units = size**2 / np.bincount(in_bin, of_unit**2)
    dof = np.maximum(n_units - 1, 1)
    residuals = (sides[:, 1] - observed[in_bin] * of_unit) / size[in_bin]
    variance = np.bincount(in_bin, residuals**2) * n_units / dof
    worth = np.fmin(ratio(observed * (1 - observed), variance), n_rows)
    # A bin of one outcome shows no spread between units. It is taken to be as clustered as the
    # worst of the others; failing those, each unit counts as a single row.
    has_spread = (n_units >= 2) & (observed > 0) & (observed < 1)
    least = (worth / n_rows)[has_spread].min() if has_spread.any() else 0
    worth = np.where(has_spread, worth, np.maximum(n_units, least * n_rows * (n_units >= 2)))
    return worth * (special.ndtri(TAIL) / special.stdtrit(dof, TAIL)) ** 2


def decision_curve(table: Predictions, code: int, thresholds: ArrayLike | None) -> pd.DataFrame:
    """List the net benefit of acting at each risk threshold, beside acting on all and on none."""
    proba = table.class_scores(table.require(["predict_proba"], "A decision curve"), code)
    positives, negatives = sort_sides(proba, table.is_class(code), table.weight)
    total = positives.total + negatives.total
    if thresholds is None:
        # A rare class's decisions are made at risks of well under one percent.
        fine = np.arange(1, 100) / 10_000 if positives.total < 0.01 * total else np.empty(0)
        thresholds = np.append(fine, np.arange(1, 100) / 100)
    cuts = np.atleast_1d(np.asarray(thresholds, dtype=np.float64))
    if cuts.ndim != 1 or not len(cuts) or not ((cuts >= 0) & (cuts < 1)).all():
        raise ValueError("thresholds must be probabilities from 0 to under 1, as in [0.05, 0.1].")
    rising, position = np.unique(cuts.astype(proba.dtype), return_inverse=True)
    tp, fp = (side.above(rising)[position] for side in (positives, negatives))
    odds = cuts / (1 - cuts)
    columns = {
        "threshold": cuts,
        "net_benefit": (tp - fp * odds) / total,
        "treat_all": (positives.total - negatives.total * odds) / total,
        "treat_none": np.zeros(len(cuts)),
    }
    return pd.DataFrame(columns, copy=False)
