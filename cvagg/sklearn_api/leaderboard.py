"""Keep score during a search, in memory that does not grow with candidates x rows."""

import pickle
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import IO, Any

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..engine.run import Run
from ..engine.scorers import gather_scores
from ..engine.spec import Cells
from ..inference.resampling import Selection
from ..metrics.metric import Metric
from ..metrics.scoring import Assessment, assess

TIMES = ("fit_time", "score_time")


class Leaderboard:
    """Each candidate's scores. Of the predictions, it holds only the leader's.

    With `spill`, any candidate may yet be picked, so all predictions go to that file.
    """

    def __init__(self, run: Run, refit: Any, spill: IO[bytes] | None) -> None:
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
        self.cells[number] = {
            f: replace(cells[f], outputs=None, probed=None) for f in sorted(cells)
        }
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

    def all_scored(self, dropped: Collection[int]) -> bool:
        """Whether every candidate that a race did not drop has every headline."""
        return all(
            scores and np.isfinite([score.headline for score in scores.values()]).all()
            for number, scores in enumerate(self.scores)
            if number not in dropped
        )

    def fits(self) -> list[dict[str, Any]]:
        """Return each fit's times and scores as scikit-learn lists them; NaN if it was not run."""
        spec = self._run.spec
        cells = [by_fold.get(fold) for by_fold in self.cells for fold in self._run.folds]
        fits: list[dict[str, Any]] = [{t: getattr(c, t, np.nan) for t in TIMES} for c in cells]
        for part in ("test", "train") if spec.train_scores else ("test",):
            scores = gather_scores(cells, spec, part)
            for position, fit in enumerate(fits):
                fit[f"{part}_scores"] = {name: v[position] for name, (_, v) in scores.items()}
        return fits

    def ranks(self, name: str, dropped: Mapping[int, float]) -> np.ndarray:
        """Rank by one headline. `dropped` has the merit at which a race dropped each candidate."""
        merit = np.array(
            [s[name].metric.merit(s[name].headline) if name in s else np.nan for s in self.scores]
        )
        merit[list(dropped)] = list(dropped.values())
        # Those that ran further come first, and those with no score come last.
        n_folds = np.where(merit > -np.inf, list(map(len, self.cells)), 0)
        keys = pd.DataFrame({"n_folds": n_folds, "merit": merit}).fillna(-np.inf)
        order = keys.groupby(["n_folds", "merit"]).ngroup(ascending=False)
        return order.rank(method="min").to_numpy(np.int32)

    def pooled(self, name: str) -> np.ndarray:
        """Return each candidate's pooled score."""
        return np.array([s[name].pooled if name in s else np.nan for s in self.scores])

    def race_columns(self) -> dict[str, np.ndarray]:
        """Return how many folds each candidate ran, and its times on those."""
        columns = {"n_folds": np.array(list(map(len, self.cells)))}
        for time in TIMES:
            seconds = [[getattr(cell, time) for cell in cells.values()] for cells in self.cells]
            columns[f"mean_{time}"] = np.array(list(map(np.mean, seconds)))
            columns[f"std_{time}"] = np.array(list(map(np.std, seconds)))
        return columns

    def cells_of(self, winner: int) -> Cells:
        """Return the winner's cells, with their outputs."""
        if not self._spill:
            return self._kept[winner]
        self._spill.seek(self._kept[winner])
        return pickle.load(self._spill)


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
