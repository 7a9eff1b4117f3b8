"""Metrics that are a formula of means over rows, such as losses.

A *terms* function gives each row's contributions, of shape `(rows, terms, outputs)`. A
*formula* turns their means, `(..., terms, outputs)`, into a value for each output.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import Counts, Segments, indicator_cells
from .metric import (
    Family,
    Influence,
    Metric,
    Scores,
    gradient,
    ratio,
    typical_weight,
    weighted_influence,
)

Terms = Callable[[Predictions, slice], np.ndarray]

LIGHT_TAIL = 25  # a kurtosis of the losses: about twice that of the squares of normal errors


def first_term(means: np.ndarray) -> np.ndarray:
    """Give the mean itself."""
    return means[..., 0, :]


def root(means: np.ndarray) -> np.ndarray:
    """Give the root of the mean."""
    return np.sqrt(first_term(means))


def quotient(means: np.ndarray) -> np.ndarray:
    """Give the first mean over the second."""
    return ratio(means[..., 0, :], means[..., 1, :])


def linear_agreement(means: np.ndarray) -> np.ndarray:
    """Give linearly weighted kappa from the means of `steps_apart`."""
    true, predicted = np.split(means[..., 1:, :], 2, axis=-2)
    by_chance = (true * (1 - predicted) + predicted * (1 - true)).sum(axis=-2)
    return 1 - ratio(first_term(means), np.where(by_chance.real > 1e-13, by_chance, 0))


def quadratic_agreement(means: np.ndarray) -> np.ndarray:
    """Give quadratically weighted kappa from the means of `squared_steps_apart`."""
    apart, squares, true, predicted = (means[..., term, :] for term in range(4))
    by_chance = squares - 2 * true * predicted
    return 1 - ratio(apart, np.where(by_chance.real > 1e-13 * squares.real, by_chance, 0))


def explained_share(means: np.ndarray) -> np.ndarray:
    """Give R² from the means of `r2_terms`."""
    loss, centre, square = (means[..., term, :] for term in range(3))
    variance = square - centre**2
    variance = np.where(variance > 1e-13 * square, variance, 0)  # less is rounding error
    return np.where(loss == 0, 1, 1 - ratio(loss, variance))


def error(table: Predictions, rows: slice) -> np.ndarray:
    """Give prediction - truth."""
    return _numbers(table, table.outputs["predict"], rows) - _numbers(table, table.y_true, rows)


def absolute_error(table: Predictions, rows: slice) -> np.ndarray:
    """Give |prediction - truth|."""
    return np.abs(error(table, rows))


def squared_error(table: Predictions, rows: slice) -> np.ndarray:
    """Give (prediction - truth)²."""
    return error(table, rows) ** 2


def error_and_size(table: Predictions, rows: slice) -> np.ndarray:
    """Give |prediction - truth| and |truth|."""
    return np.abs(np.concatenate([error(table, rows), _numbers(table, table.y_true, rows)], axis=1))


def relative_error(table: Predictions, rows: slice) -> np.ndarray:
    """Give |prediction - truth| / |truth|, which is huge at a truth of 0, as in scikit-learn."""
    size = np.abs(_numbers(table, table.y_true, rows))
    return absolute_error(table, rows) / np.maximum(size, np.finfo(np.float64).eps)


def symmetric_error(table: Predictions, rows: slice) -> np.ndarray:
    """Give |prediction - truth| / (|prediction| + |truth|), which is 0 where both are."""
    predicted, truth = (_numbers(table, own, rows) for own in (table.y_pred, table.y_true))
    size = np.abs(predicted) + np.abs(truth)
    return np.abs(predicted - truth) / np.where(size > 0, size, 1)


def r2_terms(table: Predictions, rows: slice, centre: np.ndarray | None = None) -> np.ndarray:
    """Give the squared error, and the first two powers of the truth."""
    if centre is None:
        # Measured from a typical value, the variance survives a large offset such as a timestamp.
        sample = slice(None, None, len(table) // 100 + 1)
        centre = np.median(_numbers(table, table.y_true, sample), axis=0)
    truth = _numbers(table, table.y_true, rows) - centre
    return np.concatenate([squared_error(table, rows), truth, truth**2], axis=1)


def r2_terms_within(table: Predictions, segments: Segments) -> Terms:
    """Measure each segment's truth from one of its own values."""
    centres = np.zeros((segments.count, *_numbers(table, table.y_true, slice(1)).shape[1:]))
    for rows in table.runs():
        counts = slice(None) if table.weight is None else table.weight[rows] > 0
        centres[segments.codes[rows][counts]] = _numbers(table, table.y_true, rows)[counts]
    return lambda table, rows: r2_terms(table, rows, centres.take(segments.codes[rows], axis=0))


def steps_apart(ranks: tuple[int, ...], table: Predictions, rows: slice) -> np.ndarray:
    """Give how many classes lie between truth and prediction, and the steps that each is past."""
    true, predicted = _ranked(ranks, table, rows)[:, :, None] > np.arange(len(ranks) - 1)
    return _terms((true != predicted).sum(axis=1), true, predicted)


def squared_steps_apart(ranks: tuple[int, ...], table: Predictions, rows: slice) -> np.ndarray:
    """Give the squared distance between the two classes' ranks, and their moments."""
    true, predicted = _ranked(ranks, table, rows)
    return _terms((true - predicted) ** 2, true**2 + predicted**2, true, predicted)


def _ranked(ranks: tuple[int, ...], table: Predictions, rows: slice) -> np.ndarray:
    return np.array(ranks, np.float64).take([table.y_true[rows], table.outputs["predict"][rows]])


def _terms(*columns: np.ndarray) -> np.ndarray:
    """Stack the terms of a metric that has a single output."""
    return np.column_stack(columns).astype(np.float64, copy=False)[:, :, None]


def _numbers(table: Predictions, values: Any, rows: slice) -> np.ndarray:
    numbers = table.task.decoded(values[rows]).astype(np.float64, copy=False)
    return numbers.reshape(len(numbers), 1, -1)


def log_loss(table: Predictions, rows: slice) -> np.ndarray:
    """Give minus the log of the true class's probability, clipped as scikit-learn clips it."""
    truth, proba = table.y_true[rows], table.outputs["predict_proba"][rows]
    if table.task.is_binary:  # from one column: in float32 the two may not add up to 1
        # The second, as in scikit-learn, unless it is only a rounded 1 - p.
        first_is_positive = table.task.positive == 0 and proba.ndim == 2
        given = 0 if first_is_positive and np.array_equal(proba[:, 1], 1 - proba[:, 0]) else 1
        chance = np.abs((truth != given) - table.class_scores("predict_proba", given, rows))
    else:
        chance = proba[np.arange(len(truth)), truth]
    tiny = np.finfo(chance.dtype).eps
    return -np.log(np.clip(chance, tiny, 1 - tiny), dtype=np.float64)[:, None, None]


def brier(table: Predictions, rows: slice) -> np.ndarray:
    """Give the squared distance of the probabilities from the truth; halved for two classes."""
    if table.task.is_binary:
        chance = table.class_scores("predict_proba", 1, rows)
        return np.square(chance - (table.y_true[rows] == 1), dtype=np.float64)[:, None, None]
    distance = table.outputs["predict_proba"][rows].astype(np.float64)
    distance[np.arange(len(distance)), table.y_true[rows]] -= 1
    return np.einsum("ij,ij->i", distance, distance)[:, None, None]


def outcome_and_chance(code: int, table: Predictions, rows: slice) -> np.ndarray:
    """Give whether a row is of this class, and its probability of being so."""
    return _terms(table.is_class(code, rows), table.class_scores("predict_proba", code, rows))


def cost(table: Predictions, rows: slice) -> np.ndarray:
    """Give the row's own price of a right or a wrong prediction."""
    if table.cost is None:
        raise ValueError(
            "'cost_per_row' needs prices. Pass them as cost= to at_threshold or tune_threshold."
        )
    is_right = table.outputs["predict"][rows] == table.y_true[rows]
    return np.where(is_right, table.cost[rows, 0], table.cost[rows, 1])[:, None, None]


def exact_match(table: Predictions, rows: slice) -> np.ndarray:
    """Give 1 where all of a row's labels are right."""
    return _terms((table.y_true[rows] == table.outputs["predict"][rows]).all(axis=1))


def per_sample(
    formula: Callable[[Counts], np.ndarray], table: Predictions, rows: slice
) -> np.ndarray:
    """Give a count formula over each row's own labels."""
    cells = indicator_cells(table.y_true[rows], table.outputs["predict"][rows])
    return formula(cells.summed(axis=-1))[:, None]


@dataclass(frozen=True, kw_only=True)
class MeanMetric(Metric):
    """A formula of the weighted means of each row's terms."""

    terms: Terms
    # Terms that give the same scores, but lose less to rounding within these segments.
    terms_within: Callable[[Predictions, Segments], Terms] | None = None
    formula: Callable[[np.ndarray], np.ndarray] = first_term
    min_rows: int = 1
    family: Family = "means"

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        if self.terms_within and segments.count > 1:
            centred = replace(self, terms=self.terms_within(table, segments), terms_within=None)
            return centred.score(table, segments)
        totals, undefined = self._totals(table, segments)
        sizes = segments.sizes(table.weight)
        if self.min_rows > 1:
            sizes = sizes * (segments.sizes(table.copies) >= self.min_rows)
        scores = self._of_totals(totals, sizes)
        return Scores(scores.values, scores.undefined | undefined)

    def bootstrap(
        self, table: Predictions, bundles: Segments, draws: np.ndarray, headline: float
    ) -> np.ndarray:
        """Score each resample exactly, from the bundles' totals."""
        totals = np.tensordot(draws, self._totals(table, bundles)[0], axes=1)
        return self._of_totals(totals, draws @ bundles.sizes(table.weight)).values

    def influence(self, table: Predictions, headline: float, aligned: bool) -> Influence:
        """Apply the delta method to the means."""
        size = table.pool.sizes(table.weight)[0]
        (totals,), (has_gaps,) = self._totals(table, table.pool)
        means = totals / size
        with np.errstate(all="ignore"):
            slopes = gradient(self.formula, means) * ~np.isnan(self.formula(means))
        slopes = slopes.ravel() / (means.shape[1] * size)

        def of_rows(rows: slice) -> np.ndarray:
            terms = self.terms(table, rows)
            terms = np.nan_to_num(terms, nan=self.fill) if has_gaps else terms
            return np.dot((terms - means).reshape(len(terms), -1), slopes)

        score = self.sign * float(self._averaged(self.formula(means)).values)
        row_share = table.times_tested * typical_weight(table.sample_weight) / size
        return self._with_pseudo_rows(weighted_influence(table, of_rows, aligned), score, row_share)

    def tail_weight(self, table: Predictions) -> float:
        """Divide the losses' kurtosis, beyond that of a light tail, by the number of rows."""
        if self.ideal is not None or np.isfinite(self.bounds).all() or table.rows.counted:
            return 0.0
        if (key := f"tail {self.terms}") not in table.pool.memo:
            squares = (self.losses(table, rows) ** 2 for rows in table.runs())
            second, fourth = np.sum([(run.sum(), run @ run) for run in squares], axis=0)
            excess = fourth / second**2 - LIGHT_TAIL / len(table) if second else 0
            table.pool.memo[key] = max(float(excess), 0) * table.times_tested
        return table.pool.memo[key]

    def losses(self, table: Predictions, rows: slice) -> np.ndarray:
        """Return the size of each row's own loss, which is its first term."""
        losses = np.abs(np.nansum(self.terms(table, rows)[:, 0], axis=1))
        return losses if table.weight is None else losses * (table.weight[rows] > 0)

    def _of_totals(self, totals: np.ndarray, sizes: np.ndarray) -> Scores:
        values, undefined = self._averaged(self.formula(ratio(totals, sizes[:, None, None])))
        return Scores(np.where(sizes > 0, values, np.nan), undefined | (sizes <= 0))

    def _totals(self, table: Predictions, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Return each segment's weighted sums of terms, and whether a term was undefined."""
        table.require(self.methods, self.name)
        totals, undefined = np.zeros(1), np.zeros(segments.count, dtype=bool)
        for rows in table.runs(at_least=segments.count):
            terms = self.terms(table, rows)
            if (gaps := np.isnan(terms)).any():
                undefined[segments.codes[rows][np.any(gaps, axis=(1, 2))]] = True
                terms = np.where(gaps, self.fill, terms)
            if table.weight is not None:
                terms = terms * table.weight[rows, None, None]
            totals = totals + segments.sums(terms, rows)
        return totals, undefined
