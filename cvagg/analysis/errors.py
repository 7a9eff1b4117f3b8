"""The predictions that are furthest from the truth."""

from numbers import Integral

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..core.task import SCORE_METHODS
from ..core.tasks import each_label
from .predictions_frame import predictions_frame


def worst_predictions(table: Predictions, n: int) -> pd.DataFrame:
    """List the `n` worst rows, each by its worst prediction. Wrong labels come before doubts."""
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 0:
        raise ValueError(f"n must be a number of rows, such as 20, not {n!r}.")
    table.require_rows("A list of errors")
    method = table.require([*SCORE_METHODS, "predict"], "A list of errors")
    error = _error(table, method)
    wrong = np.zeros(len(table), dtype=bool)
    if table.y_pred is not None:
        wrong = (table.y_pred != table.y_true).reshape(len(table), -1).any(axis=1)
    listed = wrong if method == "predict" else np.ones(len(table), dtype=bool)
    listed = listed if table.weight is None else listed & (table.weight > 0)
    enough = n * (1 if table.row is None else int(np.bincount(table.row).max()))
    entries = np.concatenate([_largest(error, listed & side, enough) for side in (wrong, ~wrong)])
    worst = entries[~pd.Index(table.positions[entries]).duplicated()][:n]
    frame = predictions_frame(table.take(worst))
    in_order = pd.Index(frame["row"]).get_indexer(table.positions[worst])
    return frame.iloc[in_order].assign(error=error[worst])


def _largest(error: np.ndarray, marked: np.ndarray, count: int) -> np.ndarray:
    """Return the marked entries with the largest errors, in falling order."""
    entries = np.flatnonzero(marked)
    return pd.Series(error[entries], entries).nlargest(count).index.to_numpy()


def _error(table: Predictions, method: str) -> np.ndarray:
    """Measure how far each prediction is from the truth, on the scale of this response."""
    truth, said = table.y_true, table.outputs[method].astype(np.float64)
    if table.task.has_classes:
        if method == "predict":
            return (said != truth).astype(np.float64)
        lone, said, own = said.ndim == 1, each_label(said, method), (np.arange(len(table)), truth)
        if method == "predict_proba":
            return 1 - said[own]
        right, said[own] = said[own], np.nan
        # A lone margin is already the lead of one class over the other.
        lead = (np.fmax.reduce(said, axis=1) - right) / (2 if lone else 1)
        return np.where(np.isnan(lead), np.inf, lead)  # as when the model never saw the true class
    gaps = (
        np.where(truth, -said, said).clip(min=0)
        if method == "decision_function"
        else np.abs(said - truth)
    )
    return np.nanmean(gaps.reshape(len(table), -1), axis=1)
