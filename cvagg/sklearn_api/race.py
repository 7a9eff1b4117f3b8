"""Drop a search's candidates as soon as the rows so far rule them out."""

from dataclasses import replace

import numpy as np
from scipy.constants import golden
from scipy.special import ndtr, stdtrit

from ..core.design import Folds
from ..core.predictions import Predictions
from ..core.task import Outputs
from ..engine.plan import Plan
from ..engine.scheduler import Finished, Round
from ..engine.spec import FitSpec, FoldResult
from ..inference.differences import paired_test
from ..inference.uncertainty import FEWEST_UNITS, Uncertainty, uncertainty_of
from ..metrics.assessment import assess, fold_scores, headline
from ..metrics.headline import basis
from ..metrics.kinds import Metric, Recorded
from ..metrics.replay import Replayed
from ..metrics.scoring import Scoring
from .pooling import pool_results, skips_hard_folds

MARGIN = 1.75  # the standard errors by which a candidate must trail the leader to be dropped
MOST_ROUNDS = 10  # each is another chance to drop the best candidate by bad luck


class Race:
    """Runs the survivors on a few more folds in each round, and judges them by one score."""

    def __init__(self, plan: Plan, spec: FitSpec, scoring: Scoring, name: str, size: int) -> None:
        self._plan, self._spec, self._scoring, self._name = plan, spec, scoring, name
        self._whole = plan.table([Outputs(plan.rows.task)] * len(plan.splits))
        self._finished: Finished = {}
        self._entrants = list(range(size))  # that have not failed
        self._start()

    def _start(self) -> None:
        self._rounds = _rounds(self._plan.folds)
        self._survivors, self._done = list(self._entrants), list[int]()
        self._backed: dict[int, int] = {}  # for each fold, who led before it was run
        self.merit_when_dropped: dict[int, float] = {}

    def next_round(self, finished: Finished) -> Round | None:
        """Drop whom the finished folds rule out, and name the cells to run next."""
        self._finished, leaders = finished, set(self._backed.values())
        sound = self._drop_failed([n for n in self._survivors if self._rounds or n in leaders])
        if leaders.difference(self._entrants):
            # Those that it beat may yet win, so race again without it. No cell is run twice.
            self._start()
            sound = {}
        if not self._rounds:
            return None
        folds = self._rounds.pop(0)
        if sound:
            self._backed |= dict.fromkeys(folds, self._drop_trailing(sound))
        self._done += folds
        return self._survivors, folds

    def optimism(self, winner: int) -> float:
        """Return how far the winner beats, on each fold, whoever led before that fold was run.

        Finishers were chosen on all earlier folds, so resampling them would miss that luck.
        """
        won = self._score(dict.fromkeys(self._backed, winner))
        return max(won - self._score(self._backed), 0.0)

    def _score(self, chosen: dict[int, int]) -> float:
        """Score some folds, each by a candidate of its own."""
        folds = sorted(chosen)
        results = [self._finished[chosen[fold]][fold] for fold in folds]
        table, metric = self._pool(self._part(folds), results)
        if isinstance(metric, Recorded):
            return headline(table, metric)
        # A unit that an earlier round tested helped to choose, so only its first test counts.
        units, turn = self._whole.unit_codes, np.argsort(self._done)
        first = np.full(units.max() + 1, len(turn))
        np.minimum.at(first, units, turn[self._whole.fold])
        fresh = self._whole.take(np.flatnonzero(first[units] == turn[self._whole.fold]))
        pairs = np.array(folds)[table.fold] * table.n_rows + table.positions
        known = np.isin(pairs, fresh.fold.astype(np.int64) * table.n_rows + fresh.positions)
        return assess(table.take(np.flatnonzero(known)), metric).headline if known.any() else np.nan

    def _drop_failed(self, numbers: list[int]) -> dict[int, tuple[Predictions, Metric]]:
        """Drop those of these candidates that can no longer win, and pool the others' folds."""
        if not (folds := sorted(self._done)):
            return {}
        part, sound = self._part(folds), {}
        for number in numbers:
            results = [self._finished[number][fold] for fold in folds]
            pooled = None if any(r.fault for r in results) else self._pool(part, results)
            if pooled and not skips_hard_folds(*pooled, self._spec, results):
                sound[number] = pooled
            else:
                self._entrants.remove(number)
                self._survivors.remove(number)
        return sound

    def _drop_trailing(self, sound: dict[int, tuple[Predictions, Metric]]) -> int:
        """Drop the candidates that trail too far, and return the leader."""
        standing = {number: uncertainty_of(*pooled) for number, pooled in sound.items()}
        merits = {n: float(own.metric.merit(own.headline)) for n, own in standing.items()}
        leader = max(merits, key=merits.__getitem__)
        # The question is who wins on these folds, and only those still to come can change that.
        to_come = 1 - len(standing[leader].table) / self._plan.n_predictions
        for number, own in standing.items():
            if number == leader or len(self._finished[number]) == len(self._plan.splits):
                continue
            margin = MARGIN * _error(standing[leader], own) * to_come**0.5
            if merits[leader] - merits[number] > margin:
                self._survivors.remove(number)
                self.merit_when_dropped[number] = merits[number]
        return leader

    def _part(self, folds: list[int]) -> Plan:
        whole = self._plan.folds
        unseen = {n: whole.unseen[fold] for n, fold in enumerate(folds) if fold in whole.unseen}
        part = Folds(whole.names[folds], whole.repeat[folds], whole.temporal, unseen=unseen)
        return replace(self._plan, splits=[self._plan.splits[fold] for fold in folds], folds=part)

    def _pool(self, part: Plan, results: list[FoldResult]) -> tuple[Predictions, Metric]:
        table, metrics = pool_results(part, self._spec, self._scoring, results)
        metric = metrics.get(self._name) or next(iter(metrics.values()))
        if isinstance(metric, Replayed):  # it may refuse these rows, and have only fold scores
            metric = assess(table, metric).metric
        # A few folds must not be judged by another headline than all of them will be.
        return table, replace(metric, headline=basis(self._whole, metric))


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


def _error(a: Uncertainty, b: Uncertainty) -> float:
    """Return the standard error of a difference: from the rows, or else from the fold scores."""
    if not np.isnan(error := paired_test(a, b, shared_training=False).error):
        return error
    gaps = fold_scores(a.table, a.metric)[0] - fold_scores(b.table, b.metric)[0]
    count = min(len(gaps), a.table.n_units)
    if count < FEWEST_UNITS or np.isnan(gaps).any() or not gaps.any():
        return np.inf
    return float(gaps.std(ddof=1) / count**0.5 * stdtrit(count - 1, ndtr(MARGIN)) / MARGIN)
