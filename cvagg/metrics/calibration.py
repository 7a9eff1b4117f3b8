"""Calibration slope and intercept: a logistic regression of the truth on the predicted log-odds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ..core.predictions import Predictions
from ..core.segments import Segments, chunks
from .metric import Influence, Metric, Scores

CLIP = 1e-12  # probabilities are kept this far from 0 and 1, whose log-odds are infinite
MOST_STEPS = 100
WARM_UP = 20_000  # rows; a fit on about so many of a larger table saves most steps on all of it


class Sample(NamedTuple):
    """The rows of a logistic regression on one column."""

    log_odds: np.ndarray
    truth: np.ndarray  # booleans, or targets between 0 and 1
    weight: np.ndarray

    def only(self, rows: np.ndarray | slice) -> "Sample":
        """Keep some rows."""
        return Sample(*(column[rows] for column in self))


@dataclass(frozen=True, kw_only=True)
class Recalibration(Metric):
    """The fitted slope, or else the intercept with the slope held at 1."""

    with_slope: bool

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment. It is NaN where no finite line fits best."""
        values = self._lines(table, segments)[:, int(self.with_slope)]
        return Scores(values, np.isnan(values))

    def influence(self, table: Predictions, headline: float, aligned: bool) -> Influence:
        """Divide each row's term of the likelihood's gradient by the Fisher information."""
        sample = self._sample(table)
        residual, _, information = _derivatives(sample, self._lines(table, table.pool)[0])
        if not self.with_slope:
            return Influence(residual / information[0, 0], headline)
        by_intercept, by_slope = np.linalg.pinv(information)[1]
        return Influence(residual * (by_intercept + by_slope * sample.log_odds), headline)

    def _sample(self, table: Predictions) -> Sample:
        assert self.positive is not None
        proba = table.class_scores(table.require(self.methods, self.name), self.positive)
        log_odds = logit(np.clip(proba.astype(np.float64), CLIP, 1 - CLIP))
        weight = np.ones(len(table)) if table.weight is None else table.weight
        return Sample(log_odds, table.is_class(self.positive), weight)

    def _lines(self, table: Predictions, segments: Segments) -> np.ndarray:
        if (key := f"recalibration {self.positive} {self.with_slope}") not in segments.memo:
            sample = self._sample(table)
            lines = [best_line(sample.only(rows), self.with_slope) for rows in segments.members()]
            segments.memo[key] = np.array(lines)
        return segments.memo[key]


def best_line(sample: Sample, with_slope: bool, with_intercept: bool = True) -> np.ndarray:
    """Return the intercept and slope of greatest likelihood, by Newton's method.

    Without its own, the slope is 1 and the intercept 0. Both are NaN if no finite line fits best.
    """
    counted = sample.weight > 0
    inside, outside = (sample.log_odds[counted & (sample.truth != end)] for end in (0, 1))
    if not len(inside) or not len(outside):
        return np.full(2, np.nan)
    are_separated = inside.min() >= outside.max() or inside.max() <= outside.min()
    if with_slope and with_intercept and are_separated:
        return np.full(2, np.nan)  # the steeper the better, or all probabilities are equal
    line = np.array([0.0, 0.0 if with_slope else 1.0])
    free = slice(1 - with_intercept, 1 + with_slope)  # the coefficients that are fitted
    if (stride := len(counted) // WARM_UP) > 1:
        rough = best_line(sample.only(slice(None, None, stride)), with_slope, with_intercept)
        line = line if np.isnan(rough).any() else rough
    step, rise = np.zeros(2), 0.0
    for _ in range(MOST_STEPS):
        runs = (_derivatives(sample.only(rows), line + step)[1:] for rows in chunks(len(counted)))
        gradient, information = map(np.add.reduce, zip(*runs, strict=True))
        if gradient @ step < -0.1 * rise:
            step /= 2  # it went well past the top
            continue
        line = line + step
        step[free] = np.linalg.pinv(information[free, free]) @ gradient[free]
        if np.abs(step).max() < 1e-5:  # the next step would be about the square of this
            return line + step
        step /= max(1, np.abs(step).max() / (4 + np.abs(line).max()))
        rise = gradient @ step
    return np.full(2, np.nan)


def _derivatives(sample: Sample, line: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the weighted residuals, and the log-likelihood's gradient and information."""
    x = sample.log_odds
    chance = 1 / (1 + np.exp((-line[0] - line[1] * x).clip(max=700)))  # quicker than `expit`
    residual = sample.weight * (sample.truth - chance)
    spread = sample.weight * chance * (1 - chance)
    mixed = spread * x
    information = np.array([[spread.sum(), mixed.sum()], [mixed.sum(), mixed @ x]])
    return residual, np.array([residual.sum(), residual @ x]), information
