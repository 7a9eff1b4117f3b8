"""The error of any score that can be pooled, from how it differs between parts of the table.

Units are dealt at random into parts, and each part is scored on its own. A small table is halved
many times over; a large one is cut once into many parts. Unlike a jackknife, which leaves out
little at a time, this also holds for medians and other scores that move in steps.
"""

import math
from dataclasses import replace

import numpy as np

from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import Segments
from ..metrics.headline import basis
from ..metrics.kinds import Metric
from .influence import Influence

CONTRASTS = 32  # independent differences between parts; each takes at most two calls
# A table is cut into more than two parts only as far as each keeps so many.
ROWS_IN_PART, RARE_ROWS_IN_PART = 8192, 100
FAILS = "The scorer fails on parts of the rows, so its error cannot be measured."
GROWS = "The score depends on the number of rows, as a maximum does, so no one value is true."


def of_any(table: Predictions, metric: Metric, headline: float) -> Influence | str:
    """Resample the rows, and then the units if those differ. Otherwise say why not."""
    if table.copies is not None:
        rows = np.arange(len(table)).repeat(table.copies.astype(np.intp))
        table = replace(
            table.take(rows), rows=Rows(table.task, table.y_true[rows]), row=None, weight=None
        )
    design, whole = table, metric.sign * headline
    found: list[tuple[np.ndarray, np.ndarray, float]] = []
    for codes in (
        [table.positions] if design.clusters is None else [table.positions, design.unit_codes]
    ):
        try:
            scores, shares, dof = _score_parts(table, metric, codes)
        except Exception:  # a user's function may raise anything on rows that it did not expect
            return FAILS
        if np.isnan(scores).any(axis=1).mean() > 0.5:
            return FAILS
        if np.allclose(np.nansum(scores, axis=1), whole, rtol=1e-6, atol=0):  # a total, not a mean
            scores = scores / shares
        elif not found and basis(table, metric) == "pooled" and _all_on_one_side(scores - whole):
            return GROWS
        deviations = scores - (scores * shares).sum(axis=1, keepdims=True)
        found.append((scores, (deviations * np.sqrt(shares / _n_contrasts(scores))).ravel(), dof))
    scores, deviations, dofs = (np.array(part) for part in zip(*found, strict=True))
    if not design.knows_rows:  # the rows of different repeats may then be the same
        deviations[0] *= math.sqrt(design.times_tested)
    seen = np.append(scores[~np.isnan(scores)], whole)
    bounds = _range_of(seen) if np.isinf(metric.bounds).all() else None
    return Influence(deviations, seen.mean(), dofs=tuple(dofs), bounds=bounds)


def _count_parts(table: Predictions) -> int:
    most = min(len(table) // ROWS_IN_PART, int(table.n_units) // 2, CONTRASTS + 1)
    if most > 2 and table.task.has_classes:
        most = min(most, (len(table) - np.bincount(table.y_true).max()) // RARE_ROWS_IN_PART)
    return max(int(most), 2)


def _score_parts(
    table: Predictions, metric: Metric, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the scores and shares `(deals, parts)`, and the degrees of freedom that they give."""
    sizes, n_parts = np.bincount(codes, table.weight), _count_parts(table)
    units, part_of = np.flatnonzero(sizes), np.zeros(len(sizes), dtype=np.uint8)
    rng, n_deals = np.random.default_rng(0), math.ceil(CONTRASTS / (n_parts - 1))
    scores, shares = np.empty((2, n_deals, n_parts))
    for deal in range(n_deals):
        part_of[units] = rng.permutation(len(units)) % n_parts
        scores[deal] = metric.sign * metric.score(table, Segments(part_of[codes], n_parts)).values
        shares[deal] = np.bincount(part_of, sizes) / sizes.sum()
    scores[np.isinf(scores)] = np.nan
    unit_dof = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
    return scores, shares, 1 / (1 / unit_dof + 1 / _n_contrasts(scores))


def _n_contrasts(scores: np.ndarray) -> int:
    return scores.size - len(scores)


def _all_on_one_side(gaps: np.ndarray) -> bool:
    """Whether no part passes the whole's score, while in every deal some part falls short."""
    return any((side >= 0).all() and (side > 0).any(axis=1).all() for side in (gaps, -gaps))


def _range_of(scores: np.ndarray) -> tuple[float, float]:
    """Take 0 and 1 for bounds of a scorer if no part crosses them."""
    if scores.min() >= 0:
        return 0.0, 1.0 if scores.max() <= 1 else math.inf
    return -math.inf, 0.0 if scores.max() <= 0 else math.inf
