"""Metrics of predicted quantiles, and of the interval between the outermost two."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..core.predictions import Predictions
from ..core.task import QUANTILES, Task
from .mean_metrics import MeanMetric

# From the truth (rows, 1), some quantiles (rows, levels) and their levels, each row's value.
RowScore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def pinball(truth: np.ndarray, quantiles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give the pinball loss, as a mean over the quantiles."""
    excess = truth - quantiles
    return np.maximum(levels * excess, (levels - 1) * excess).mean(axis=1)


def covered(truth: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Mark the rows whose interval holds the truth. Its ends count as inside."""
    return (ends[:, :1] <= truth) & (truth <= ends[:, 1:])


def width(truth: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give the upper end less the lower."""
    return np.diff(ends)


def interval_score(truth: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Give Winkler's score: the width, plus a miss over the share that should miss on its side."""
    below, above = (ends[:, :1] - truth).clip(min=0), (truth - ends[:, 1:]).clip(min=0)
    return np.diff(ends) + below / levels[0] + above / (1 - levels[1])


OF_QUANTILES = {
    "pinball": pinball,
    "interval_score": interval_score,
    "interval_coverage": covered,
    "interval_width": width,
}


def quantile_metric(stem: str, task: Task) -> MeanMetric:
    """Return one of `OF_QUANTILES` for the task's levels, or say what it lacks."""
    levels = sorted(task.quantiles)
    if len(levels) < (1 if stem == "pinball" else 2):
        raise ValueError(
            f"{stem!r} needs {'quantiles' if stem == 'pinball' else 'two quantiles or more'}. If "
            "the model predicts them, say which, as in quantiles=[0.1, 0.5, 0.9]. Or make them "
            "from a regression's errors with conformalize(0.8)."
        )
    if stem == "interval_coverage":
        return mean_over_rows(covered, task.outermost, ideal=task.nominal_coverage)
    chosen = tuple(levels) if stem == "pinball" else task.outermost
    return mean_over_rows(OF_QUANTILES[stem], chosen, bounds=(0.0, np.inf))


def mean_over_rows(score: RowScore, levels: tuple[float, ...], **traits: Any) -> MeanMetric:
    """Make a metric of some quantiles. Those of other levels are another metric, and not ranked."""
    terms = partial(_terms, score, levels)
    return MeanMetric(terms=terms, methods=(QUANTILES,), greater_is_better=False, **traits)


def _terms(
    score: RowScore, levels: tuple[float, ...], table: Predictions, rows: slice
) -> np.ndarray:
    quantiles = table.outputs[QUANTILES][rows, [*map(table.task.quantiles.index, levels)]]
    values = score(table.y_true[rows, None], quantiles.astype(np.float64), np.array(levels))
    return values.astype(np.float64, copy=False).reshape(-1, 1, 1)
