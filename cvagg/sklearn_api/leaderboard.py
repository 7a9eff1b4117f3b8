"""Keep score during a search, in memory that does not grow with candidates x rows."""

import pickle
import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import IO, Any

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..engine.run import Run
from ..engine.scorers import gather_scores
from ..engine.spec import TIMES, Cells
from ..inference.resampling import Selection
from ..metrics.metric import Metric
from ..metrics.scoring import Assessment, assess
from . import SklearnRun


class Leaderboard:
    """Each candidate's scores. Of the predictions, it holds only the leader's.

    With `spill`, any candidate may yet be picked, so all predictions go to that file.
    """

    def __init__(self, run: SklearnRun, refit: Any, spill: IO[bytes] | None) -> None:
        self._run, self._refit, self._spill = run, refit, spill
        self._kept: dict[int, Any] = {}  # the leader's cells, or each candidate's place in the file
        self._lead = (-np.inf, -np.inf)
        self.selection = Selection()
        self.cells: list[Cells] = [{} for _ in run.models]  # without their outputs
        self.scores: list[dict[str, Assessment]] = [{} for _ in run.models]  # that may win

    def add(self, number: int, cells: Cells) -> None:
        """Take in a candidate that has finished, or was dropped."""
        if len(cells) == len(self._run.folds) and not any(cell.fault for cell in cells.values()):
            self._assess(number, cells)
        else:
            self._run.table(cells)  # which completes their fold scores
        self.cells[number] = {f: replace(c, outputs=None, probed=None) for f, c in cells.items()}
        if self._spill:
            self._kept[number] = self._spill.tell()
            pickle.dump(cells, self._spill)

    def _assess(self, number: int, cells: Cells) -> None:
        table, metrics = self._run.pool(cells)
        by_fold = gather_scores([cells[fold] for fold in self._run.folds], self._run.spec)
        for name, metric in metrics.items():
            try:
                pooled = metric.pooled_score(table)
            except ValueError:  # a scorer that refuses the pool still has its fold scores
                metric, pooled = assess(table, metric).metric, np.nan
            if skips_hard_folds(self._run, cells, table, metric):
                continue
            folds, value = by_fold[name][1].astype(float), metric.headline(table, pooled=pooled)
            scores = Assessment(metric, pooled, folds, np.isnan(folds), value, metric.basis(table))
            self.scores[number][name] = scores
            decides = name == self._refit or (len(metrics) == 1 and not self._spill)
            if decides and not np.isnan(value):
                self.selection.add(number, table, scores)
                if (value, -number) > self._lead:
                    self._lead, self._kept = (value, -number), {number: cells}

    def results(
        self, lay_out: Any, dropped: Mapping[int, float] | None
    ) -> tuple[dict[str, Any], list[str]]:
        """Give the warnings that are due. Return `cv_results_`, and the names of its scores.

        `lay_out` is scikit-learn's. A race gives the merit at which it `dropped` each candidate.
        """
        run, n_folds = self._run, np.array(list(map(len, self.cells)))
        cells = [by_fold.get(fold) for by_fold in self.cells for fold in run.folds]
        run.warn(list(filter(None, cells)))
        fits: list[dict[str, Any]] = [{t: getattr(c, t, np.nan) for t in TIMES} for c in cells]
        values = []  # of the fits that were run
        for part in ("test", "train") if run.spec.train_scores else ("test",):
            scores = gather_scores(cells, run.spec, part)
            for position, fit in enumerate(fits):
                fit[f"{part}_scores"] = {name: v[position] for name, (_, v) in scores.items()}
            values += [float(value) for _, v in scores.values() for value in compress(v, cells)]
        with warnings.catch_warnings():
            # A fold that was not run has no score, and one of a single class needs none.
            if np.isfinite(values).all() or self._has_all_headlines(dropped or {}):
                warnings.filterwarnings("ignore", "One or more of the (test|train) scores")
            results = lay_out(run.candidates, len(run.folds), fits)
        for name in fits[0]["test_scores"]:
            known = [by_name.get(name) for by_name in self.scores]
            results[f"pooled_test_{name}"] = np.array([s.pooled if s else np.nan for s in known])
            results[f"rank_test_{name}"] = _ranks(known, n_folds, dropped or {})
        if dropped is not None:
            results["n_folds"] = n_folds
            for time in TIMES:
                seconds = np.reshape([fit[time] for fit in fits], (len(n_folds), -1))
                results[f"mean_{time}"] = np.nanmean(seconds, axis=1)
                results[f"std_{time}"] = np.nanstd(seconds, axis=1)
        return results, list(fits[0]["test_scores"])

    def _has_all_headlines(self, dropped: Mapping[int, float]) -> bool:
        kept = (scores.values() for n, scores in enumerate(self.scores) if n not in dropped)
        return all(scores and np.isfinite([s.headline for s in scores]).all() for scores in kept)

    def cells_of(self, winner: int) -> Cells:
        """Return the winner's cells, with their outputs."""
        if not self._spill:
            return self._kept[winner]
        self._spill.seek(self._kept[winner])
        return pickle.load(self._spill)


def _ranks(scores: list[Any], n_folds: np.ndarray, dropped: Mapping[int, float]) -> np.ndarray:
    """Rank by headline. Those that ran further come first, and those with no score come last."""
    merit = np.array([s.metric.merit(s.headline) if s else -np.inf for s in scores])
    merit[list(dropped)] = list(dropped.values())
    keys = pd.Series(zip(np.where(merit > -np.inf, n_folds, 0), merit, strict=True))
    return keys.rank(method="min", ascending=False).to_numpy(np.int32)


def skips_hard_folds(run: Run, cells: Cells, table: Predictions, metric: Metric) -> bool:
    """Whether the headline is a mean without folds on which the scorer failed. That must not win.

    A fold that lacks a class excuses the scorer.
    """
    if not metric.is_recorded or metric.basis(table) != "mean":
        return False
    scorer, values = gather_scores(list(cells.values()), run.spec)[metric.name]
    raised = [scorer.name not in cell.test_scores for cell in cells.values()]
    failed = np.isnan(values.astype(float)) | raised
    if failed.any() and len(table.task.labels):
        failed &= table.sides[:, list(cells)].all(axis=(0, 2))
    return bool(failed.any())
