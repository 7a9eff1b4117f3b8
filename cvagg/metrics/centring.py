"""Put the fold models' scores on one level before they are ranked together.

A model that lost a group with many positives scores every row lower, so pooled ranks are biased
against the truth. Each fold gets an *offset*, in log-odds or in the unit of the margins.
"""

import numpy as np
from scipy.special import logit

from ..core.predictions import Predictions
from ..core.segments import Segments
from ..core.task import SCORE_METHODS

MOST_SWEEPS = 100
RESOLUTION = 1e-9  # of the scores' size. Closer ones are tied, or rounding error would rank them


def can_centre(table: Predictions) -> bool:
    """Whether each fold's model, of several, also scored some of its own training rows."""
    probes, tested = table.in_sample, table.by_fold.sizes() > 0
    if probes is None or np.count_nonzero(tested) < 2:
        return False
    scored = all(method in probes.outputs for method in SCORE_METHODS if method in table.outputs)
    return scored and bool(probes.by_fold.sizes()[tested].all())


def centred(table: Predictions, method: str) -> Predictions:
    """Take out the offsets that the fold models show on the training rows that they share."""
    if (probes := table.in_sample) is None or not can_centre(table):
        return table
    if (key := f"offsets {method}") not in probes.pool.memo:
        probes.pool.memo[key] = _fit_offsets(probes, method)
    return _shifted(table, method, probes.pool.memo[key])


def centred_by_shares(table: Predictions, method: str) -> Predictions:
    """Take out the log-odds of each fold's training share, which is too much for many learners."""
    tested = table.sides
    inside, outside = (tested.sum(axis=1, keepdims=True) / table.times_tested - tested).clip(0.5)
    offsets = np.log(inside / outside)
    return _shifted(table, method, offsets[:, 1:] if table.outputs[method].ndim == 1 else offsets)


def _levels(table: Predictions, method: str) -> np.ndarray:
    """Return the margins or log-odds, `(entries, columns)`."""
    scores = table.outputs[method].reshape(len(table), -1).astype(np.float64)
    return logit(scores) if method == "predict_proba" else scores


def _fit_offsets(probes: Predictions, method: str) -> np.ndarray:
    """Fit level = row's effect + fold's offset by least squares, sweeping out each in turn."""
    levels = _levels(probes, method)
    weight = np.isfinite(levels).astype(np.float64)
    levels = np.where(weight, levels, 0)
    if method == "predict_proba":  # near 0 and 1, log-odds say little
        weight /= np.cosh(levels / 2) ** 2
    rows, codes = np.unique(probes.positions, return_inverse=True)
    by_row, by_fold = Segments(codes, len(rows)), probes.by_fold
    of_row, of_fold = (segments.sums(weight).clip(1e-300) for segments in (by_row, by_fold))
    offsets = np.zeros(of_fold.shape)
    for _ in range(MOST_SWEEPS):
        effects = by_row.sums(weight * (levels - offsets[probes.fold])) / of_row
        before, offsets = offsets, by_fold.sums(weight * (levels - effects[codes])) / of_fold
        if np.abs(offsets - before).max() <= 1e-6 * RESOLUTION * np.abs(levels).mean():
            break
    return offsets


def _shifted(table: Predictions, method: str, offsets: np.ndarray) -> Predictions:
    """Subtract offsets `(folds, columns)`. The scores that result are fit only to be ranked."""
    levels = _levels(table, method)
    step = RESOLUTION * np.abs(levels[np.isfinite(levels)]).sum() / levels.size or 1.0
    ranks = np.round((levels - offsets[table.fold]) / step)
    return table.with_values(method, ranks.reshape(table.outputs[method].shape))
