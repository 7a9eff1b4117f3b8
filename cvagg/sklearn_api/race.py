"""Drop a search's candidates for as long as the rows so far rule them out."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.constants import golden
from scipy.special import ndtr, stdtrit

from ..core.design import Folds
from ..core.predictions import Predictions
from ..engine.run import Run
from ..engine.spec import Cells
from ..inference.intervals import FEWEST_UNITS, Uncertainty, paired_test, uncertainty_of
from ..inference.variance import spreads
from ..metrics.metric import Metric
from ..metrics.scoring import assess
from .leaderboard import skips_hard_folds

MARGIN = 1.75  # the standard errors by which a candidate must trail the leader to be dropped
MOST_ROUNDS = 10  # each is another chance to drop the best candidate by bad luck


class Race:
    """Fits the survivors on a few more folds in each round, and judges them by one score."""

    def __init__(self, run: Run, refit: Any) -> None:
        if callable(refit) or (len(run.scoring.items) > 1 and refit not in run.scoring.items):
            raise ValueError(
                "race=True drops candidates by one metric. Name it in refit, or pass only that "
                "one as scoring."
            )
        self._run, self._name = run, refit
        self._rounds = _rounds(run.plan.folds)
        self._failed: set[int] = set()
        self._leaders: dict[int, int] = {}  # for each fold, who led before it was run
        self.dropped: dict[int, float] = {}  # each candidate's merit when it was dropped
        # By dropped candidate: who dropped it, and the spread of that leader that readmits it.
        self._limits: dict[int, tuple[int, float]] = {}
        self._spreads: dict[int, float] = {}  # of each leader, on all the folds that it has run

    def run(self) -> Iterable[tuple[int, Cells]]:
        """Fit the candidates until they are dropped or have finished, and return their cells.

        Those that come back catch up round by round, and the present leader may drop them again.
        """
        self._leaders, self.dropped = {}, {}
        rounds, turns = [*self._rounds, []], dict.fromkeys(range(len(self._run.models)), 0)
        while left := [
            n for n in turns.keys() - self._failed - {*self.dropped} if rounds[turns[n]]
        ]:
            turn = min(turns[n] for n in left)
            runners = sorted(n for n in left if turns[n] == turn)
            ahead = [*self._leaders.values()][-1:] if turn < max(turns.values()) else []
            turns |= dict.fromkeys(runners, turn + 1)
            list(self._run.fit(runners, rounds[turn]))
            done, to_come = [*chain(*rounds[: turn + 1])], rounds[turn + 1]
            judged = [n for n in runners + ahead if to_come or n in self._leaders.values()]
            standings = self._standings(judged, done)
            if not self._failed.isdisjoint(self._leaders.values()):
                # Those that it beat may yet win, so race again without it. No cell is run twice.
                return self.run()
            if to_come and standings:
                leader = self._drop_trailing(standings, done, ahead)
                self._leaders |= dict.fromkeys([] if ahead else to_come, leader)
            self._readmit(runners, standings, done)
        return self._run.cells.items()

    def optimism(self, winner: int) -> float:
        """Return how far the winner beats, on each fold, whoever led before that fold was run.

        Finishers were chosen on all earlier folds, so resampling them would miss that luck.
        """
        won = self._fresh_score(dict.fromkeys(self._leaders, winner))
        return max(won - self._fresh_score(self._leaders), 0.0)

    def _fresh_score(self, chosen: dict[int, int]) -> float:
        """Score each fold by the candidate `chosen` for it, on rows that no earlier fold tested."""
        table, metric = self._pool({fold: self._run.cells[n][fold] for fold, n in chosen.items()})
        if metric.is_recorded:
            return metric.headline(table)
        # A unit that an earlier fold tested helped to choose, so only its first test counts.
        design = self._run.plan.design
        turn = pd.Series(np.argsort(np.concatenate(self._rounds))[design.fold])
        is_first = turn == turn.groupby(design.unit_codes).transform("min")
        fresh = np.flatnonzero(is_first[np.isin(design.fold, list(chosen))])
        return assess(table.take(fresh), metric).headline if len(fresh) else np.nan

    def _standings(self, numbers: list[int], folds: list[int]) -> dict[int, Uncertainty]:
        """Score these candidates' folds so far, and note those that have failed on one."""
        standings = {}
        for number in numbers:
            cells = {fold: self._run.cells[number][fold] for fold in folds}
            pooled = None if any(cell.fault for cell in cells.values()) else self._pool(cells)
            if pooled and not skips_hard_folds(self._run, cells, *pooled):
                standings[number] = uncertainty_of(*pooled)
            else:
                self._failed.add(number)
        return standings

    def _drop_trailing(
        self, scores: dict[int, Uncertainty], folds: list[int], ahead: list[int]
    ) -> int:
        """Drop those that trail too far, and return the leader: the best, unless one is `ahead`."""
        merits = {n: float(score.metric.merit(score.headline)) for n, score in scores.items()}
        leader = max(ahead or merits, key=merits.__getitem__)
        table, spread = scores[leader].table, _unit_spread(scores[leader], folds)
        # The question is who wins on these folds, and only those still to come can change that.
        margin = MARGIN * (1 - len(table) / len(self._run.plan.design)) ** 0.5
        for number in (n for n in scores if len(self._run.cells[n]) < len(self._run.folds)):
            error = _standard_error(scores[leader], scores[number], folds)
            # The gap stays beyond the margin while its error is at `most` this.
            if (most := (merits[leader] - merits[number]) / margin) > error:
                self.dropped[number] = merits[number]
                room = (table.n_units * (most**2 - error**2)) ** 0.5
                self._limits[number] = leader, spread + room
        return leader

    def _readmit(
        self, runners: list[int], scores: dict[int, Uncertainty], folds: list[int]
    ) -> None:
        """Bring back the candidates that were dropped by a leader who only seemed steady.

        Rare, huge losses may be missing from the first folds. What a leader's spread has since
        grown by is an error that its comparisons left out.
        """
        self._spreads |= {
            n: _unit_spread(scores[n], folds) for n in runners if n in self._leaders.values()
        }
        self.dropped = {
            n: self.dropped[n]
            for n, (leader, limit) in self._limits.items()
            if n in self.dropped and not self._spreads[leader] > limit
        }

    def _pool(self, cells: Cells) -> tuple[Predictions, Metric]:
        table, metrics = self._run.pool(cells)
        metric = metrics.get(self._name) or next(iter(metrics.values()))
        if not metric.is_native:  # a scorer may refuse these rows, and have only fold scores
            metric = assess(table, metric).metric
        # A few folds must not be judged by another headline than all of them will be.
        return table, replace(metric, preferred_basis=metric.basis(self._run.plan.design))


def _rounds(folds: Folds) -> list[list[int]]:
    """Deal the folds into rounds. Periods and tiny folds may follow a trend, so mix them."""
    order = np.arange(len(folds))
    if folds.temporal or len(folds) > MOST_ROUNDS:
        # Steps of the golden ratio spread evenly, where a shuffle may start with neighbours.
        order = np.lexsort(((order + 1) * golden % 1, folds.repeats[1]))
    rounds = [part.tolist() for part in np.array_split(order, min(len(folds), MOST_ROUNDS))]
    per_repeat = np.count_nonzero(folds.repeats[1] == folds.repeats[1][order[0]])
    if 1 < per_repeat <= len(rounds[0]):  # `optimism` needs rows that the first round did not test
        rounds[:2] = rounds[0][: per_repeat // 2], rounds[0][per_repeat // 2 :] + rounds[1]
    return rounds


def _standard_error(a: Uncertainty, b: Uncertainty, folds: list[int]) -> float:
    """Return the standard error of a difference: from the rows, or else from the fold scores."""
    if not np.isnan(error := paired_test(a, b, shared_training=False).error):
        return error
    gaps = (a.metric.fold_scores(a.table)[0] - b.metric.fold_scores(b.table)[0])[folds]
    count = min(len(gaps), a.table.n_units)
    if count < FEWEST_UNITS or np.isnan(gaps).any() or not gaps.any():
        return np.inf
    return float(gaps.std(ddof=1) / count**0.5 * stdtrit(count - 1, ndtr(MARGIN)) / MARGIN)


def _unit_spread(score: Uncertainty, folds: list[int]) -> float:
    """Return the standard deviation of one row's, group's or period's share in a score."""
    variance = (
        max(spread.variance for spread in spreads(score.table, score.influence))
        if score.influence
        else np.var(score.metric.fold_scores(score.table)[0][folds]) / len(folds)
    )
    return float(variance * score.table.n_units) ** 0.5
