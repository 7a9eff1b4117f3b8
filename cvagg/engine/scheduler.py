"""Share out cells among workers, so that they do common work once and none stands idle.

A *round* is some candidates on some folds. A *job* is a strategy over some of its cells, and goes
to one worker.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ..core.rows import Rows
from ..core.segments import reuse_freed_memory
from ..core.splits import Split
from .parallel import Workers
from .plan import Plan
from .sharing import Candidate, FitStrategy, choose_strategies
from .sharing.cache import FoldCache
from .sharing.columns import SharedColumns
from .sharing.stand_ins import StandIns
from .sharing.tokens import SharedTokens
from .spec import FitSpec, FoldData, FoldResult

# The candidates of one strategy finish together, so their predictions are all held at once.
MOST_BYTES_IN_A_STRATEGY = 2**27

Job = tuple[FitStrategy, int]  # with its fold


class Scheduler:
    """Turns rounds into jobs, and holds what outlives a round."""

    def __init__(
        self,
        models: Sequence[Any],
        fit_params: Sequence[Mapping[str, Any]],
        plan: Plan,
        spec: FitSpec,
        workers: Workers,
        memory: Any,
    ) -> None:
        # Each fit parameter is shipped once, under a name that shows which models share it.
        values = {str(id(value)): value for params in fit_params for value in params.values()}
        names = [{key: str(id(value)) for key, value in params.items()} for params in fit_params]
        candidates = [
            Candidate(number, model, names[number], get_tags(model).input_tags.pairwise)
            for number, model in enumerate(models)
        ]
        # Workers need the truth and the weights, but not what describes the rows.
        rows = Rows(spec.rows.task, spec.rows.truth, weight=spec.rows.weight)
        reuse_freed_memory(8 * len(rows))
        self.spec = replace(spec, rows=rows, fit_params=values)
        self.candidates, self.plan, self.workers = candidates, plan, workers
        self.cache = None
        if memory is not None:
            self.cache = FoldCache(memory, self.spec, candidates, plan.splits, workers.count > 1)
        tokens = SharedTokens(self.spec, plan.splits, workers)
        self.stand_ins = StandIns(tokens, SharedColumns(self.spec))
        self.done = np.zeros((len(candidates), len(plan.splits)), dtype=bool)
        self.seconds = np.zeros(len(candidates))  # that each took on its latest fold
        self.early: dict[tuple[int, int], FoldResult] = {}  # run before a round asked for them

    def run_round(
        self, numbers: Sequence[int], folds: Sequence[int]
    ) -> Iterator[tuple[int, int, FoldResult]]:
        """Yield each cell's candidate, fold and result, as they finish. No cell is run twice."""
        for cell in product(numbers, folds):
            if cell in self.early:
                yield *cell, self.early.pop(cell)
            elif self.cache and not self.done[cell] and (stored := self.cache.load(*cell)):
                self.done[cell] = True
                yield *cell, stored
        strategies = self._strategies(numbers)
        jobs = list(self._jobs(strategies, folds))
        if self.workers.count > 1:
            # The longest go first, and workers that would wait for the round's end work ahead.
            jobs.sort(key=lambda job: -sum(self.seconds[c.number] for c in job[0].candidates))
            later = np.setdiff1d(range(len(self.plan.splits)), folds).tolist()
            ahead = (job for fold in later for job in self._jobs(strategies, [fold]))
            jobs += islice(ahead, -len(jobs) % self.workers.count)
        splits, name, asked = self.plan.splits, self.plan.folds.name, set(folds)
        arguments = [(self.stand_ins.apply(job), splits[f], name(f), f in asked) for job, f in jobs]
        for position, results in self.workers.map(_run_job, self.spec, arguments):
            fold = jobs[position][1]
            for number, result in results:
                self.done[number, fold] = True
                self.seconds[number] = result.fit_time + result.score_time
                if self.cache:
                    self.cache.save(number, fold, result)
                if fold in asked:
                    yield number, fold, result
                else:
                    self.early[number, fold] = result

    def _jobs(self, strategies: list[FitStrategy], folds: Sequence[int]) -> Iterator[Job]:
        for strategy, fold in product(strategies, folds):
            missing = [c for c in strategy.candidates if not self.done[c.number, fold]]
            whole = len(missing) == len(strategy.candidates)
            for part in [strategy] if whole else choose_strategies(missing, self.spec):
                yield part, fold

    def _strategies(self, numbers: Sequence[int]) -> list[FitStrategy]:
        """Group the candidates, and halve any group that would idle workers or fill memory."""
        spec, task = self.spec, self.spec.rows.task
        unfinished = [self.candidates[n] for n in numbers if not self.done[n].all()]
        strategies = choose_strategies(unfinished, spec)
        only_labels = task.has_classes and {*spec.needed} == {("predict",)}
        width = 1 if only_labels else 8 * max(1, len(task.labels))
        most = max(2, MOST_BYTES_IN_A_STRATEGY // (width * self.plan.n_predictions + 1))
        n_folds = np.count_nonzero(~self.done[list(numbers)].all(axis=0))
        while strategies:
            largest = max(strategies, key=lambda strategy: len(strategy.candidates))
            idle = len(strategies) * n_folds < self.workers.count
            if (size := len(largest.candidates)) <= (1 if idle else most):
                break
            halves = largest.candidates[: size // 2], largest.candidates[size // 2 :]
            strategies = [strategy for strategy in strategies if strategy is not largest]
            strategies += [part for half in halves for part in choose_strategies(half, spec)]
        return strategies


def _run_job(
    spec: FitSpec, strategy: FitStrategy, split: Split, name: Any, asked: bool
) -> list[tuple[int, FoldResult]]:
    data = FoldData(spec, split, name)
    try:
        return list(strategy.run(data.X, data).items())
    except Exception:
        if asked:
            raise
        return []  # it was run ahead, and will raise again if a round ever asks for it
