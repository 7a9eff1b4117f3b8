"""Errors that can be averaged over series of different sizes: MASE and RMSSE.

Hyndman and Koehler's scaled error divides by that of a naive forecast on the training rows.
"""

import re
from functools import partial

import numpy as np

from ..core.predictions import Predictions
from ..core.series import scales
from .mean_metrics import MeanMetric, absolute_error, quotient


def scaled_metric(stem: str) -> MeanMetric | None:
    """Return the metric for a name such as "mase" or "rmsse_7", if it is one."""
    if not (match := re.fullmatch(r"(mase|rmsse)(?:_([1-9][0-9]{0,8}))?", stem)):
        return None
    season, is_squared = int(match[2] or 1), match[1] == "rmsse"
    return MeanMetric(
        terms=partial(scaled_error, season, 2 if is_squared else 1),
        formula=root_of_quotient if is_squared else quotient,
        season=season,
        bounds=(0.0, np.inf),
        greater_is_better=False,
        fill=np.nan,
    )


def scaled_error(season: int, power: int, table: Predictions, rows: slice) -> np.ndarray:
    """Give |prediction - truth| ** power over its scale, and 1. With no scale, both are 0."""
    scale = scales(table, season, power, rows)[:, None]
    scaled = absolute_error(table, rows) ** power / np.where(scale > 0, scale, np.inf)
    return np.concatenate([scaled, scale > 0], axis=1)


def root_of_quotient(means: np.ndarray) -> np.ndarray:
    """Give the root of the first mean over the second."""
    return np.sqrt(quotient(means))
