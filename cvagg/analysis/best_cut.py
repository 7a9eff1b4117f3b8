"""The exact best cut-off, for many sets of evidence at once. A score at or above it is positive.

The search is branch and bound over runs of the sorted scores. No cut-off inside a run can beat
the run's true positives taken without its false ones, so nearly all runs are dropped unread.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..core.counts import Counts
from ..metrics import count_metrics
from ..metrics.count_metrics import CountMetric
from ..metrics.metric import Metric
from .holding_out import Evidence

MOST_RUNS = 2**17  # that are bounded at a time


@dataclass(frozen=True)
class Goal:
    """A metric to make best, within limits."""

    metric: Metric
    floors: Mapping[str, float] = field(default_factory=dict)  # by the name of their formula
    top: float | None = None  # the largest share of rows to flag
    fills_top: bool = False  # flag as many as `top` allows, whatever the metric
    flagged: int = 1  # the class whose scores are cut, which need not be the metric's

    def keys(self, good: np.ndarray, bad: np.ndarray, totals: np.ndarray) -> list[np.ndarray]:
        """Rank sums of `Ranking.amounts`: the first key decides, then the next; more is better.

        What helps is read from `good`, and what harms from `bad`. For one cut-off they are the
        same. Given the sums after and before a run, the keys bound all of its cut-offs.
        """
        tp, fp, keys = good[0], bad[1], []
        cells = tp, fp, totals[0] - tp, totals[1] - fp
        if self.top is not None:
            keys.append(bad[0] + bad[1] <= self.top * (totals[0] + totals[1]) * (1 + 1e-12))
        for name, floor in self.floors.items():
            keys.append(
                np.minimum(np.nan_to_num(getattr(count_metrics, name)(Counts(*cells))), floor)
            )
        if self.fills_top:
            keys.append(good[0] + good[1])
        elif isinstance(self.metric, CountMetric):
            counts = Counts.binary(cells, self.flagged)
            keys.append(self.metric.merit(self.metric.of_counts(counts).values))
        else:
            keys.append(good[2] - bad[3])
        return [*keys, tp > 0]  # finding nothing wins no tie


class _Runs(NamedTuple):
    """Runs of one width that may still hold the best cut-off, in order of their parts."""

    part: np.ndarray
    number: np.ndarray
    before: np.ndarray  # (amounts, runs): the sums over all higher scores

    def only(self, kept: np.ndarray) -> "_Runs":
        return _Runs(self.part[kept], self.number[kept], self.before[:, kept])


class Ranking:
    """Scores from the highest to the lowest, and what flagging each one adds.

    `amounts` are true and false positives and, given `saving`, the money saved and spent.
    """

    def __init__(
        self,
        scores: np.ndarray,
        is_positive: np.ndarray,
        weight: np.ndarray | None,
        saving: np.ndarray | None = None,
    ) -> None:
        self.order = np.argsort(scores)[::-1]
        ordered, positive = scores[self.order], is_positive[self.order]
        is_new = np.append(True, ordered[1:] != ordered[:-1])
        self.level = np.cumsum(is_new)  # level 0 is for flagging nothing
        self.cuts = np.append(np.inf, ordered[is_new])
        amounts = [positive, ~positive]
        if saving is not None:
            amounts += [np.maximum(side * saving[self.order], 0) for side in (1, -1)]
        self.amounts = np.array(amounts, dtype=np.float64)
        if weight is not None or saving is not None:
            self.amounts *= 1 if weight is None else weight[self.order]
            for pair in self.amounts.reshape(-1, 2, len(scores)):
                # In whole steps of this size all sums are exact, so rounding breaks no tie.
                step = 2 * np.spacing(pair.sum() or 1.0)
                pair[:] = np.round(pair / step) * step

    def best(self, goal: Goal, evidence: Evidence | None = None) -> np.ndarray:
        """Return each part's best cut-off: the highest of equals, or NaN with nothing to learn.

        Without `evidence`, one part learns from all of the scores.
        """
        _, stage, spans = evidence or Evidence.marked(np.ones(len(self.order), dtype=bool))
        stage, n_stages = stage[self.order], int(max(stage.max(), spans.max())) + 1
        by_stage = np.array([np.bincount(stage, amount, n_stages) for amount in self.amounts])
        totals = np.diff(_running(by_stage)[:, spans]).sum(axis=(2, 3))
        parts = np.flatnonzero((np.any if goal.fills_top else np.all)(totals[:2] > 0, axis=0))
        cuts = np.full(len(spans), np.nan)
        search = _Search(goal, spans, totals, n_stages)
        runs = _Runs(parts, np.zeros_like(parts), np.zeros((len(totals), len(parts))))
        depth = len(self.cuts).bit_length()
        for found in search.descend(runs, depth, self.level, stage, self.amounts):
            cuts[found.part] = self.cuts[found.number]
        return cuts


@dataclass(frozen=True)
class _Search:
    goal: Goal
    spans: np.ndarray
    totals: np.ndarray
    n_stages: int

    def descend(
        self, runs: _Runs, depth: int, level: np.ndarray, stage: np.ndarray, amounts: np.ndarray
    ) -> Iterator[_Runs]:
        """Narrow runs of `2**depth` levels down to one level for each part."""
        if not depth or not len(runs.part):
            yield runs
            return
        if 4 * len(runs.part) > MOST_RUNS and runs.part[0] < runs.part[-1]:
            first_half = runs.part <= (runs.part[0] + runs.part[-1]) // 2
            for half in (first_half, ~first_half):
                yield from self.descend(runs.only(half), depth, level, stage, amounts)
            return
        is_open = np.zeros(max(level.max(initial=0) >> depth, runs.number.max()) + 1, dtype=bool)
        is_open[runs.number] = True
        if not (read := is_open[level >> depth]).all():
            level, stage, amounts = level[read], stage[read], amounts.compress(read, axis=1)
        # With few runs open, each is cut finely, which saves passes over the scores.
        bits = min(depth, max(2, (2**13 // len(runs.part)).bit_length()))
        numbers = (runs.number[:, None] << bits) + np.arange(2**bits)
        inside = self._sums(runs.part, numbers, level >> (depth - bits), stage, amounts)
        after = (runs.before[..., None] + inside.cumsum(axis=-1)).reshape(len(amounts), -1)
        before = after - inside.reshape(after.shape)
        runs = _Runs(runs.part.repeat(2**bits), numbers.ravel(), before)
        runs = runs.only(self._promising(runs, after, last=depth == bits))
        yield from self.descend(runs, depth - bits, level, stage, amounts)

    def _sums(
        self,
        part: np.ndarray,
        numbers: np.ndarray,
        run: np.ndarray,
        stage: np.ndarray,
        amounts: np.ndarray,
    ) -> np.ndarray:
        """Add up, for each part, the amounts of its evidence within each of these runs."""
        key = run * self.n_stages + stage
        ends = numbers[..., None, None] * self.n_stages + self.spans[part][:, None]
        if (size := (numbers.max() + 1) * self.n_stages) <= 4 * len(key):
            amounts = np.array([np.bincount(key, amount, size) for amount in amounts])
        else:
            order = np.argsort(key)
            amounts, ends = amounts.take(order, axis=1), key[order].searchsorted(ends)
        sums = _running(amounts).take(ends, axis=1)
        return np.einsum("...i->...", sums[..., 1] - sums[..., 0])  # quick over a short axis

    def _promising(self, runs: _Runs, after: np.ndarray, *, last: bool) -> np.ndarray:
        """Mark the runs that end at their part's best cut-off so far, or might hold a better."""
        totals = self.totals[:, runs.part]
        reached = [*self.goal.keys(after, after, totals), -runs.number]
        bounds = [*self.goal.keys(after, runs.before, totals), -runs.number]
        starts = np.flatnonzero(np.diff(runs.part, prepend=-1))
        sizes = np.diff(starts, append=len(runs.part))
        leads, level_with = np.ones((2, len(runs.part)), dtype=bool)
        ahead = ~leads
        for own, bound in zip(reached, bounds, strict=True):
            best = np.maximum.reduceat(np.where(leads, own, -np.inf), starts).repeat(sizes)
            leads &= own == best
            ahead |= level_with & (bound > best)
            level_with &= bound == best
        return leads if last else leads | ahead


def _running(amounts: np.ndarray) -> np.ndarray:
    """Return the sums of the first 0, 1, 2, ... columns."""
    sums = np.zeros((len(amounts), amounts.shape[1] + 1))
    np.cumsum(amounts, axis=1, out=sums[:, 1:])
    return sums
