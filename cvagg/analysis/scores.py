"""One metric's pooled value beside its fold scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..metrics.kinds import Metric


@dataclass(frozen=True, eq=False)
class Assessment:
    """A metric's values on a table. A fold score of NaN is left out of the mean and variance."""

    metric: Metric
    pooled: float
    folds: np.ndarray
    undefined: np.ndarray

    @property
    def mean(self) -> float:
        """The mean of the fold scores."""
        known = self.folds[~np.isnan(self.folds)]
        return float(known.mean()) if len(known) else np.nan

    @property
    def var(self) -> float:
        """The sample variance of the fold scores."""
        known = self.folds[~np.isnan(self.folds)]
        return float(known.var(ddof=1)) if len(known) > 1 and np.isfinite(known).all() else np.nan

    @property
    def headline(self) -> float:
        """The value that intervals, rankings and searches use."""
        return self.pooled if self.metric.headline == "pooled" else self.mean


def pooled_score(table: Predictions, metric: Metric) -> float:
    """Score all predictions at once."""
    return float(metric.score(table, table.pool).values[0])


def fold_scores(table: Predictions, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Return each fold's score, and whether it is undefined. A failed fold has `error_score`."""
    values, undefined = (np.array(part) for part in metric.score(table, table.by_fold))
    failed = list(table.folds.failed)
    values[failed], undefined[failed] = table.folds.error_score, False
    return values, undefined


def assess(table: Predictions, metric: Metric) -> Assessment:
    """Score the pool and each fold."""
    values, undefined = fold_scores(table, metric)
    whole = len(values) == 1 and not table.folds.failed and np.isfinite(values[0])
    return Assessment(
        metric, float(values[0]) if whole else pooled_score(table, metric), values, undefined
    )


def summary(table: Predictions, assessments: list[Assessment]) -> pd.DataFrame:
    """Tabulate assessments. A partial result also counts its failed folds."""
    frame = pd.DataFrame(
        [
            (a.pooled, a.mean, np.sqrt(a.var), a.var, int(a.undefined.sum()), a.headline)
            for a in assessments
        ],
        index=pd.Index([a.metric.name for a in assessments], name="metric"),
        columns=["pooled", "mean", "std", "var", "n_undefined", "headline"],
    )
    return frame.assign(n_failed=len(table.folds.failed)) if table.folds.failed else frame
