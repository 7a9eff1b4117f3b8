"""Put the fold models' scores on one level before they are ranked together.

A model that lost a group with many positives scores every row lower, so pooled ranks are biased
against the truth. Each fold gets an *offset*, in log-odds or in the unit of the margins.
"""

import numpy as np
from scipy.special import expit, logit

from ..core.predictions import Predictions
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
    return _shifted(table, method, _offsets(table, method)) if can_centre(table) else table


def on_one_level(table: Predictions, method: str, entries: np.ndarray) -> np.ndarray:
    """Restate some entries' scores at the level of the models that tested the other entries.

    With no others, it is the mean level of all fold models, which stands for a refit on all rows.
    """
    if not can_centre(table):
        return table.outputs[method].take(entries, axis=0)
    offsets = _offsets(table, method)
    scores = _shifted(table, method, offsets).outputs[method].take(entries, axis=0)
    sizes = table.by_fold.sizes(None if table.weight is None else table.weight > 0)
    others = sizes - np.bincount(table.fold[entries], minlength=len(table.folds))
    scores += np.average(offsets, 0, weights=others if others.any() else sizes)
    return expit(scores) if method == "predict_proba" else scores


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


def _offsets(table: Predictions, method: str) -> np.ndarray:
    """Return each fold's offset, `(folds, columns)`. They are fitted once."""
    assert table.in_sample is not None
    if (key := f"offsets {method}") not in (memo := table.in_sample.pool.memo):
        memo[key] = _fit_offsets(table.in_sample, method)
    return memo[key]


def _fit_offsets(probes: Predictions, method: str) -> np.ndarray:
    """Fit level = row's effect + fold's offset by least squares, sweeping out each in turn."""
    levels = _levels(probes, method)
    weight = np.isfinite(levels).astype(np.float64)
    levels = np.where(weight, levels, 0)
    if method == "predict_proba":  # near 0 and 1, log-odds say little
        weight /= np.cosh(levels / 2) ** 2
    by_row, by_fold = probes.by_row, probes.by_fold
    of_row, of_fold = (segments.sums(weight).clip(1e-300) for segments in (by_row, by_fold))
    offsets = np.zeros(of_fold.shape)
    for _ in range(MOST_SWEEPS):
        effects = by_row.sums(weight * (levels - offsets[by_fold.codes])) / of_row
        before, offsets = offsets, by_fold.sums(weight * (levels - effects[by_row.codes])) / of_fold
        if np.abs(offsets - before).max() <= 1e-6 * RESOLUTION * np.abs(levels).mean():
            break
    return offsets


def _shifted(table: Predictions, method: str, offsets: np.ndarray) -> Predictions:
    """Subtract offsets `(folds, columns)`. Probabilities are left as log-odds."""
    levels = _levels(table, method)
    step = RESOLUTION * np.abs(levels[np.isfinite(levels)]).sum() / levels.size or 1.0
    shifted = np.round((levels - offsets[table.fold]) / step) * step
    return table.with_values(method, shifted.reshape(table.outputs[method].shape))
