"""Fit candidates on folds, in rounds. All entry points come through here.

A *cell* is one candidate on one fold. A *job* is a strategy over some cells, and goes to one
worker. A *round* is the jobs for some candidates on some folds.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from tqdm import tqdm

from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.splits import Split
from .chosen import fold_params
from .parallel import ParallelOptions, Workers
from .plan import Plan
from .sharing import Candidate, FitStrategy, FoldCache, SharedTokens, choose_strategies
from .spec import FitSpec, FoldData, FoldResult

# The candidates of one strategy finish together, so their predictions are all held at once.
MOST_BYTES_IN_A_STRATEGY = 2**27
SECONDS_BEFORE_PROGRESS = 2.0

Finished = Mapping[int, Mapping[int, FoldResult]]  # by candidate, then by fold
Round = tuple[Sequence[int], Sequence[int]]  # candidates, and the folds to run them on
Job = tuple[FitStrategy, int]  # with its fold


def run(
    models: list[Any],
    plan: Plan,
    spec: FitSpec,
    options: ParallelOptions,
    *,
    fit_params: Sequence[Mapping[str, Any]] | None = None,
    memory: Any = None,
    progress: bool | str = False,
    on_fold: Callable[[int, int, FoldResult], None] | None = None,
    next_round: Callable[[Finished], Round | None] | None = None,
) -> Iterator[tuple[int, list[FoldResult]]]:
    """Yield each model's position and its results in fold order, as soon as it is complete.

    `fit_params` holds each model's arguments for `fit`; by default, all get the spec's.

    `next_round` is given all finished cells, at the start and after each round. It returns the
    next candidates and folds, or `None` to stop; by default one round holds every cell. Models
    that it leaves incomplete come last, with the results that they have.
    """
    n_folds, given = len(plan.splits), fit_params or [spec.fit_params] * len(models)
    # Each value is held and shipped once, under a name that shows which models have it in common.
    names = [{argument: str(id(value)) for argument, value in own.items()} for own in given]
    spec = replace(spec, fit_params={str(id(v)): v for own in given for v in own.values()})
    candidates = [
        Candidate(n, model, names[n], get_tags(model).input_tags.pairwise)
        for n, model in enumerate(models)
    ]
    finished: dict[int, dict[int, FoldResult]] = {number: {} for number in range(len(models))}
    rounds: Iterable[Round] = [(range(len(models)), range(n_folds))]
    if next_round:
        rounds = iter(lambda: next_round(finished), None)
    with _progress_bar(progress, len(models) * n_folds) as bar, Workers(options) as workers:
        scheduler = _Scheduler(candidates, plan, spec, workers, memory)
        for numbers, folds in rounds:
            if bar is not None:
                bar.total = bar.n + sum(n_folds - len(finished[number]) for number in numbers)
            for number, fold, result in scheduler.run_round(numbers, folds):
                if bar is not None:
                    bar.update()
                if on_fold:
                    on_fold(number, fold, result)
                finished[number][fold] = result
                if len(finished[number]) == n_folds:
                    yield (
                        number,
                        _in_order(finished[number] if next_round else finished.pop(number)),
                    )
    yield from (
        (n, _in_order(by_fold)) for n, by_fold in finished.items() if len(by_fold) < n_folds
    )


def _in_order(by_fold: Mapping[int, FoldResult]) -> list[FoldResult]:
    return [by_fold[fold] for fold in sorted(by_fold)]


def tabulate(plan: Plan, spec: FitSpec, results: list[FoldResult]) -> Predictions:
    """Join one model's results, with what each fold chose and which folds failed."""
    table = plan.table([result.outputs for result in results])
    folds = table.folds
    if params := fold_params([result.chosen for result in results]):
        folds = replace(folds, params=params)
    if failed := {fold: result.fault for fold, result in enumerate(results) if result.fault}:
        error_score = np.nan if spec.error_score == "raise" else spec.error_score
        folds = replace(folds, failed=failed, error_score=error_score)
    return table if folds is table.folds else replace(table, folds=folds)


class _Scheduler:
    """Turns rounds into jobs, and holds what outlives a round."""

    def __init__(
        self, candidates: list[Candidate], plan: Plan, spec: FitSpec, workers: Workers, memory: Any
    ) -> None:
        # Workers need the truth and the weights, but not what describes the rows.
        self.spec = replace(
            spec, rows=Rows(spec.rows.task, spec.rows.truth, weight=spec.rows.weight)
        )
        self.candidates, self.plan, self.workers = candidates, plan, workers
        self.cache = None
        if memory is not None:
            self.cache = FoldCache(memory, self.spec, candidates, plan.splits, workers.count > 1)
        self.tokens = SharedTokens(self.spec, plan.splits, workers)
        self.done = np.zeros((len(candidates), len(plan.splits)), dtype=bool)
        self.seconds = np.zeros(len(candidates))  # that each took on its latest fold
        self.early: dict[tuple[int, int], FoldResult] = {}  # run before a round asked for them

    def run_round(
        self, numbers: Sequence[int], folds: Sequence[int]
    ) -> Iterator[tuple[int, int, FoldResult]]:
        """Yield each cell's candidate, fold and result, as they finish."""
        if self.early or self.cache:
            yield from self._known(numbers, folds)
        strategies = self._strategies(numbers)
        jobs = list(self._jobs(strategies, folds))
        if self.workers.count > 1:
            # The longest go first, and workers that would wait for the round's end work ahead.
            jobs.sort(key=lambda job: -sum(self.seconds[c.number] for c in job[0].candidates))
            later = np.setdiff1d(range(len(self.plan.splits)), folds).tolist()
            ahead = (job for fold in later for job in self._jobs(strategies, [fold]))
            jobs += islice(ahead, -len(jobs) % self.workers.count)
        splits, name, asked = self.plan.splits, self.plan.folds.name, set(folds)
        arguments = [(self.tokens.apply(job), splits[f], name(f), f in asked) for job, f in jobs]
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

    def _known(
        self, numbers: Sequence[int], folds: Sequence[int]
    ) -> Iterator[tuple[int, int, FoldResult]]:
        for cell in product(numbers, folds):
            result = self.early.pop(cell, None)
            if self.cache and not self.done[cell]:
                result = self.cache.load(*cell)
            if result:
                self.done[cell] = True
                yield *cell, result

    def _jobs(self, strategies: list[FitStrategy], folds: Sequence[int]) -> Iterator[Job]:
        for strategy, fold in product(strategies, folds):
            missing = [c for c in strategy.candidates if not self.done[c.number, fold]]
            whole = len(missing) == len(strategy.candidates)
            for part in [strategy] if whole else choose_strategies(missing, self.spec):
                yield part, fold

    def _strategies(self, numbers: Sequence[int]) -> list[FitStrategy]:
        """Share all that can be shared, short of idling a worker or holding too much."""
        spec, task = self.spec, self.spec.rows.task
        unfinished = [self.candidates[n] for n in numbers if not self.done[n].all()]
        strategies = choose_strategies(unfinished, spec)
        if len(strategies) == len(unfinished):
            return strategies
        only_labels = task.has_classes and {*spec.needed} == {("predict",)}
        width = 1 if only_labels else 8 * max(1, len(task.labels))
        most = max(2, MOST_BYTES_IN_A_STRATEGY // (width * self.plan.n_predictions + 1))
        n_folds = np.count_nonzero(~self.done[list(numbers)].all(axis=0))
        while True:
            largest = max(strategies, key=lambda strategy: len(strategy.candidates))
            idle = len(strategies) * n_folds < self.workers.count
            if (size := len(largest.candidates)) <= (1 if idle else most):
                return strategies
            halves = largest.candidates[: size // 2], largest.candidates[size // 2 :]
            strategies = [strategy for strategy in strategies if strategy is not largest]
            strategies += [part for half in halves for part in choose_strategies(half, spec)]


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


def _progress_bar(progress: bool | str, total: int) -> tqdm | nullcontext[None]:
    if progress not in ("auto", True, False):
        raise ValueError(f"progress must be 'auto', True or False, not {progress!r}.")
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if not progress or (progress == "auto" and not watched):
        return nullcontext()
    delay = SECONDS_BEFORE_PROGRESS if progress == "auto" else 0
    return tqdm(total=total, desc="Fitting", unit="fold", delay=delay, leave=False)
