"""Conformal prediction intervals, by bins of the prediction (Mondrian) and then of the horizon.

A *margin* says how far to move an end outwards: an array `(2, bins)` of each bin's least key, in
rising order, and its distance. The first two margins move the lower and the upper end from a
prediction. Under time folds a third moves both again, in widths of the interval, by the horizon.

Errors drift, so over time the share that may miss is adapted to how often the earlier intervals
did: the adaptive conformal inference of Gibbs and Candès, with one update for each fold.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .segments import pick

MOST_BINS = 30
WIDEST_TAIL = 0.05  # bins are sized for at most this tail; a wider one would make them too small
LEARNING_RATE = 0.25  # over time, the part of a fold's surplus of misses that later ones make up
MOST_CHANGE = 0.9  # the most that adapting moves the tail, as a share of its way to 0 or 1
OUTWARDS = np.array([-1.0, 1.0])
ROUNDING = 4 * np.finfo(float).eps  # start + (truth - start) may fall just short of the truth


def interval_ends(
    margins: np.ndarray, starts: np.ndarray, horizon: np.ndarray | None = None
) -> np.ndarray:
    """Move the ends `(rows, 2)` outwards. Without a horizon, they suit all horizons together."""
    moves = np.column_stack([_look_up(margins[side], starts[:, side]) for side in (0, 1)])
    ends = starts + OUTWARDS * (moves + ROUNDING * (abs(moves) + abs(starts)))
    if horizon is not None and len(margins) > 2:
        ends += OUTWARDS * _look_up(margins[2], -horizon)[:, None] * abs(np.diff(ends))
    return np.sort(ends)


def _look_up(margin: np.ndarray, key: np.ndarray) -> np.ndarray:
    return margin[1, margin[0, 1:].searchsorted(key, "right")]


@dataclass(frozen=True, eq=False)
class Errors:
    """Out-of-fold predictions and their truth, from which the margins are learnt."""

    tail: float  # the share of rows that may lie beyond each end or, over time, beyond either
    truth: np.ndarray
    starts: np.ndarray  # (entries, 2): the point prediction twice, or two of the model's quantiles
    weight: np.ndarray | None
    unit: np.ndarray | None  # codes of the entries that may err together, if any do
    horizon: np.ndarray | None

    @property
    def n_bins(self) -> int:
        """The most bins that a margin can have."""
        return min(MOST_BINS, math.isqrt(int(len(self.truth) * WIDEST_TAIL)) + 1)

    def surplus_misses(self, entries: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Score a time fold. The entries' values add up to its share of misses, less `tail`."""
        assert self.horizon is not None
        ends = interval_ends(margins, self.starts[entries], self.horizon[entries])
        missed = (OUTWARDS * (self.truth[entries, None] - ends) > 0).any(axis=1)
        weight = np.ones(len(entries)) if self.weight is None else self.weight[entries]
        return (missed - self.tail) * weight / weight.sum()

    def adapted(self, surplus: float) -> "Errors":
        """Let fewer rows miss after a surplus of misses, and more after a shortfall."""
        most = MOST_CHANGE * min(self.tail, 1 - self.tail)
        return replace(self, tail=self.tail - np.clip(LEARNING_RATE * surplus, -most, most))

    def margins(self, entries: np.ndarray) -> np.ndarray:
        """Learn the margins from some entries."""
        truth, starts = self.truth[entries, None], self.starts[entries]
        excess = OUTWARDS * (truth - starts)
        if self.horizon is not None:  # a forecast that was too high last year may now be too low
            excess[:] = excess.max(axis=1, keepdims=True)
        found = [
            self._margin(entries, key, own, self._effective_size(entries, own))
            for key, own in zip(starts.T, excess.T, strict=True)
        ]
        if self.horizon is not None:
            ends = interval_ends(np.array(found), starts)
            excess = OUTWARDS * (truth - ends) / np.where(np.diff(ends), np.diff(ends), np.inf)
            # Bins are filled from the greatest key, and errors change most at the first steps.
            found += [self._margin(entries, -self.horizon[entries], excess.max(axis=1), len(truth))]
        return np.array(found)

    def _margin(
        self, entries: np.ndarray, key: np.ndarray, excess: np.ndarray, n_effective: float
    ) -> np.ndarray:
        """Find the conformal quantile in each bin. More rows give both more bins and larger ones.

        A bin's size lets a whole number of its rows miss, so that no rank has to be rounded up.
        """
        all_misses = n_effective * min(self.tail, WIDEST_TAIL)
        misses = math.ceil(max(math.sqrt(all_misses), all_misses / self.n_bins))  # in each bin
        size, order = math.ceil(len(key) * misses / all_misses - 1e-6), np.argsort(key)
        key, stop = key[order], len(key)
        bins: list[tuple[float, float]] = []
        while stop:
            start = int(key.searchsorted(key[max(stop - size, 0)]))  # equal keys stay together
            start = start if start >= size else 0
            own = order[start:stop]
            share = (1 - self.tail) * (1 + 1 / self._effective_size(entries[own], excess[own]))
            bins.insert(0, (key[start], self._quantile(entries[own], excess[own], share)))
            stop = start
        return np.pad(np.transpose(bins), [(0, 0), (0, self.n_bins - len(bins))], "edge")

    def _quantile(self, entries: np.ndarray, excess: np.ndarray, share: float) -> float:
        weights = pick(self.weight, entries)
        share = min(share - 1e-12, 1)  # rounding must not raise the rank
        return float(np.quantile(excess, share, method="inverted_cdf", weights=weights))

    def _effective_size(self, entries: np.ndarray, excess: np.ndarray) -> float:
        """Count the independent rows that would tell as much: Kish's size and design effect."""
        weight = np.ones(len(entries)) if self.weight is None else self.weight[entries]
        n_effective = float(weight.sum() ** 2 / (weight @ weight))
        if self.unit is None:
            return n_effective
        missed = excess > self._quantile(entries, excess, 1 - self.tail)
        deviations = weight * (missed - self.tail)
        by_unit = np.bincount(self.unit[entries], deviations)
        return n_effective / max(1, by_unit @ by_unit / (deviations @ deviations))
