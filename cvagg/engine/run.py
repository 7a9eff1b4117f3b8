"""`Run`: models on folds. Every entry point gets its results from one.

A *cell* is one model on one fold.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from ..core.predictions import Predictions
from ..core.provenance import provenance
from ..core.series import history_of
from ..metrics.metric import Metric
from ..metrics.scoring import Record, Scoring
from .chosen import fold_params
from .estimators import parts_of
from .guards.inner_splits import asked_of_fit, tuning_findings
from .parallel import Workers
from .plan import Plan
from .scheduler import Scheduler
from .scorers import gather_scores
from .spec import Cells, FitSpec, FoldResult

SECONDS_BEFORE_PROGRESS = 2.0


@dataclass(eq=False)
class Run:
    """Fits the cells that it is asked for, and makes tables, metrics and records of them."""

    models: Sequence[Any]
    plan: Plan
    spec: FitSpec
    scoring: Scoring
    data: str | None = None  # the fingerprint of X and y
    tags: Mapping[str, Any] | None = None
    fit_params: Sequence[Mapping[str, Any]] = ()  # each model's, once `fitting` has begun
    # By model, then fold.
    cells: dict[int, dict[int, FoldResult]] = field(default_factory=lambda: defaultdict(dict))

    @property
    def folds(self) -> range:
        """The positions of all folds."""
        return range(len(self.plan.splits))

    @contextmanager
    def fitting(
        self,
        fit_params: Sequence[Mapping[str, Any]],
        workers: Workers,
        memory: Any = None,
        progress: bool | str = False,
    ) -> Iterator[None]:
        """Hold workers ready for `fit` and `fit_each`. Each model has its own `fit_params`."""
        if progress not in ("auto", True, False):
            raise ValueError(f"progress must be 'auto', True or False, not {progress!r}.")
        for name in (name for name, metric in self.scoring.metrics.items() if metric.season):
            history_of(self.plan.design, repr(self.scoring.items[name]))  # refuses before any fit
            if self.spec.train_scores:
                raise ValueError("Only test rows have scaled errors. Drop return_train_score.")
        interactive = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        bar: Any = nullcontext()
        if progress and (interactive or progress != "auto"):
            delay = SECONDS_BEFORE_PROGRESS if progress == "auto" else 0
            total = len(self.models) * len(self.folds)
            bar = tqdm(total=total, desc="Fitting", unit="fold", delay=delay, leave=False)
        self.fit_params = fit_params
        self._scheduler = Scheduler(self.models, fit_params, self.plan, self.spec, workers, memory)
        with bar as self._bar, workers:
            yield

    def fit(self, numbers: Sequence[int], folds: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Add what `cells` lacks of these models on these folds. Yield each new model and fold."""
        if self._bar is not None:
            to_come = (len(self.folds) - len(self.cells[number]) for number in numbers)
            self._bar.total = self._bar.n + sum(to_come)
        for number, fold, result in self._scheduler.run_round(numbers, folds):
            self.cells[number][fold] = result
            if self._bar is not None:
                self._bar.update()
            yield number, fold

    def fit_each(self) -> Iterator[tuple[int, Cells]]:
        """Fit every cell. Hand over each model's as soon as they are complete, and keep none."""
        for number, _ in self.fit(range(len(self.models)), self.folds):
            if len(self.cells[number]) == len(self.folds):
                yield number, dict(sorted(self.cells.pop(number).items()))

    def table(self, cells: Cells) -> Predictions:
        """Join one model's predictions, and fill in the cells' deferred fold scores."""
        outputs = {fold: cell.outputs for fold, cell in cells.items() if cell.outputs}
        table = self.plan.table(outputs)
        if failed := {fold: cell.fault for fold, cell in cells.items() if cell.fault}:
            error_score = np.nan if self.spec.error_score == "raise" else self.spec.error_score
            table = table.with_folds(failed=failed, error_score=error_score)
        if probed := {fold: cell.probed for fold, cell in cells.items() if cell.probed}:
            table = replace(table, in_sample=self.plan.in_sample(table, probed))
        # One fold's extra label or missing output would change what the others are scored on.
        layouts = {(len(part.task.labels), *part.values) for part in outputs.values()}
        alike = len(layouts) == 1 and not self.plan.folds.unseen
        for name, scorer in self.spec.scorers.items():
            deferred = [fold for fold in outputs if cells[fold].test_scores.get(name) == {}]
            if not deferred or not scorer.formula:
                continue
            if alike:
                values = scorer.formula.score(table, table.by_fold).values[deferred].tolist()
            else:
                alone = (self.plan.table({fold: outputs[fold]}) for fold in deferred)
                values = [scorer.formula.pooled_score(part) for part in alone]
            for fold, value in zip(deferred, values, strict=True):
                cells[fold].test_scores[name][name] = value
        return table

    def pool(self, cells: Cells) -> tuple[Predictions, dict[str, Metric]]:
        """Return the table of some cells, and a metric for each score that was asked for."""
        table = self.table(cells)
        known = self.scoring.under(table.task).metrics
        metrics = {name: known[name] for name in known if name not in self.spec.scorers}
        by_fold = gather_scores([cells.get(fold) for fold in self.folds], self.spec, taken=metrics)
        for name, (scorer, values) in by_fold.items():
            metrics[name] = scorer.pool(name, values, table, known.get(scorer.name))
        return table, {n: metrics[n] for n in self.scoring.items if n in metrics} | metrics

    def record(self, number: int, cells: Cells) -> Record:
        """Return all that a result holds of a model that has a cell for every fold."""
        model, plan = self.models[number], self.plan
        table, metrics = self.pool(cells)
        chosen = fold_params([cells[fold].chosen for fold in self.folds])
        findings = (*plan.folds.findings, *tuning_findings(model, plan))
        table = table.with_folds(params=chosen, findings=findings)
        origin = provenance(
            estimator=model,
            parts=(part.estimator for part in parts_of(model, fitted=True, frozen=True)),
            splitter=plan.splitter,
            data=self.data,
            tags=self.tags,
            chosen=chosen,
        )
        given = self.fit_params[number] if self.fit_params else {}
        return Record(table, metrics, origin | {"fit_params": asked_of_fit(given, plan)})
