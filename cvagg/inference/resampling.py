"""Resampling: the error of a scorer that has no formula, and the bootstrap of a winner's score."""

import math
from contextlib import suppress
from functools import cache

import numpy as np

from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import Segments
from ..metrics.metric import Influence, Metric, ratio
from ..metrics.scoring import Assessment

CONTRASTS = 32  # independent differences between parts; each takes at most two calls
# A table is cut into more than two parts only if each keeps so many rows, and so many outside the
# commonest class.
ROWS_IN_PART, RARE_ROWS_IN_PART = 8192, 100
FAILS = "The scorer fails on parts of the rows, so its error cannot be measured."
GROWS = "The score depends on the number of rows, as a maximum does, so no one value is true."

N_RESAMPLES = 250
# The bootstrap draws bundles of units, so that its cost does not grow with the rows. A scorer
# without a formula is called on each bundle, so it gets few.
BUNDLES, SCORED_BUNDLES = 128, 10


def random_groups(table: Predictions, metric: Metric, headline: float) -> Influence | str:
    """Measure a score's error by the method of random groups, or say why that cannot be done.

    Rows, and then units if those differ, are dealt at random into parts, and each part is scored.
    A small table is halved many times over; a large one is cut once into many parts. Unlike the
    jackknife, this also holds for medians and other scores that move in steps.
    """
    if table.copies is not None:
        entries = np.arange(len(table)).repeat(table.copies.astype(np.intp))
        rows = Rows(table.task, table.y_true[entries])
        table = table.take(entries, rows=rows, row=None, weight=None)
    whole = metric.sign * headline
    levels = [units.codes for units in (table.by_row, table.clusters) if units is not None]
    found: list[tuple[np.ndarray, np.ndarray, float]] = []
    for codes in levels:
        try:
            scores, shares, dof = _score_parts(table, metric, codes)
        except Exception:  # a user's function may raise anything on rows that it did not expect
            return FAILS
        if np.isnan(scores).any(axis=1).mean() > 0.5:
            return FAILS
        if _is_total(scores, whole):
            scores = scores / shares
        elif not found and metric.basis(table) == "pooled" and _all_on_one_side(scores - whole):
            return GROWS
        deviations = scores - (scores * shares).sum(axis=1, keepdims=True)
        n_contrasts = scores.size - len(scores)
        found.append((scores, (deviations * np.sqrt(shares / n_contrasts)).ravel(), dof))
    scores, deviations, dofs = (np.array(part) for part in zip(*found, strict=True))
    if not table.knows_rows:  # the rows of different repeats may then be the same
        deviations[0] *= math.sqrt(table.times_tested)
    seen = np.append(scores[~np.isnan(scores)], whole)
    bounds = _inferred_bounds(seen) if np.isinf(metric.bounds).all() else None
    return Influence(deviations, seen.mean(), dofs=tuple(dofs), bounds=bounds)


def _score_parts(
    table: Predictions, metric: Metric, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the scores and shares `(deals, parts)`, and the degrees of freedom that they give."""
    most = min(len(table) // ROWS_IN_PART, int(table.n_units) // 2, CONTRASTS + 1)
    if most > 2 and table.task.has_classes:
        most = min(most, (len(table) - np.bincount(table.y_true).max()) // RARE_ROWS_IN_PART)
    sizes, n_parts = np.bincount(codes, table.weight), max(int(most), 2)
    units, part_of = np.flatnonzero(sizes), np.zeros(len(sizes), dtype=np.uint8)
    rng, n_deals = np.random.default_rng(0), math.ceil(CONTRASTS / (n_parts - 1))
    scores, shares = np.empty((2, n_deals, n_parts))
    for deal in range(n_deals):
        part_of[units] = rng.permutation(len(units)) % n_parts
        scores[deal] = metric.sign * metric.score(table, Segments(part_of[codes], n_parts)).values
        shares[deal] = np.bincount(part_of, sizes) / sizes.sum()
    scores[np.isinf(scores)] = np.nan
    unit_dof = max(sizes.sum() ** 2 / (sizes @ sizes) - 1, 1)
    return scores, shares, 1 / (1 / unit_dof + 1 / (n_deals * (n_parts - 1)))


def _is_total(scores: np.ndarray, whole: float) -> bool:
    """Whether the parts' scores add up to the whole's, so that it is a total and not a mean."""
    return bool(np.allclose(np.nansum(scores, axis=-1), whole, rtol=1e-6, atol=0))


def bundled(segments: Segments) -> Segments:
    """Join many folds into a few bundles, which have rows enough to be scored."""
    if segments.count <= SCORED_BUNDLES:
        return segments
    return segments.memo.setdefault(
        "bundled", Segments(segments.codes % SCORED_BUNDLES, SCORED_BUNDLES)
    )


def scored_parts(
    table: Predictions, metric: Metric, headline: float, segments: Segments
) -> np.ndarray:
    """Return what each segment adds to a score that has no formula, or NaN if the scorer fails."""
    if (key := f"parts {metric.name} {metric.identity}") not in segments.memo:
        sizes, scores = segments.sizes(table.weight), np.full(segments.count, np.nan)
        with suppress(Exception):  # a user's function may raise anything on so few rows
            scores = metric.sign * metric.score(table, segments).values
        is_total = _is_total(scores, metric.sign * headline)
        segments.memo[key] = scores if is_total else scores * sizes / sizes.sum()
    return segments.memo[key]


def _all_on_one_side(gaps: np.ndarray) -> bool:
    """Whether no part passes the whole's score, while in every deal some part falls short."""
    return any((side >= 0).all() and (side > 0).any(axis=1).all() for side in (gaps, -gaps))


def _inferred_bounds(scores: np.ndarray) -> tuple[float, float]:
    """Take 0 and 1 for bounds of a scorer if no part crosses them."""
    if scores.min() >= 0:
        return 0.0, 1.0 if scores.max() <= 1 else math.inf
    return -math.inf, 0.0 if scores.max() <= 0 else math.inf


class Selection:
    """The score of the best of several candidates, without the optimism of having picked it.

    This is bootstrap bias correction (Tsamardinos, Greasidou and Borboudakis, 2018): on each
    resample of the out-of-fold predictions, pick a winner, and score it on the rows left out.
    Each candidate is reduced to those scores, so no predictions need be kept.
    """

    def __init__(self) -> None:
        self._candidates: dict[int, np.ndarray] = {}

    def add(self, number: int, table: Predictions, assessment: Assessment) -> None:
        """Take in a candidate whose folds all finished."""
        metric, bundles = assessment.metric, table.deal(BUNDLES)
        scores = metric.bootstrap(table, bundles, _draws(bundles.count), assessment.headline)
        if scores is None:
            scores = _bootstrap_parts(table, assessment)
        inside, outside = scores.reshape(2, -1)
        self._candidates[number] = np.array([metric.merit(inside), outside])

    def corrected(self) -> float:
        """Return the winner's corrected score; NaN if there is too little to resample."""
        if not self._candidates:
            return np.nan
        merits, outside = np.stack([found for _, found in sorted(self._candidates.items())], axis=1)
        scores = outside[np.argmax(merits, axis=0), np.arange(N_RESAMPLES)]
        return float(np.nanmean(scores)) if np.isfinite(scores).any() else np.nan


def _bootstrap_parts(table: Predictions, assessment: Assessment) -> np.ndarray:
    """Resample the scores of a few parts: the folds if recorded or independent, else new parts."""
    apart = table.times_tested == 1 and not table.overlaps
    values = assessment.folds
    if not (assessment.metric.is_recorded or (apart and 1 < len(values) <= SCORED_BUNDLES)):
        values = assessment.metric.score(table, table.deal(SCORED_BUNDLES)).values
    known = np.isfinite(values)
    draws, values = _draws(len(values)), np.where(known, values, 0)
    means = ratio(draws @ values, draws @ known)
    return assessment.headline + means - ratio(values.sum(), known.sum())


@cache
def _draws(count: int) -> np.ndarray:
    """Return how often each resample draws each bundle and then, below, which it leaves out."""
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), N_RESAMPLES)
    return np.vstack([drawn, drawn == 0]).astype(np.float64)
