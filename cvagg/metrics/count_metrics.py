"""Metrics of confusion counts.

A formula broadcasts over leading axes, gives NaN for 0/0, and is plain arithmetic, so that the
complex step can differentiate it. Most give a value for each class; `mcc` and `kappa` read all.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import Counts, Segments, indicator_cells, tally
from .metric import (
    COMPLEX_STEP,
    PSEUDO_COUNT,
    Family,
    Influence,
    Metric,
    Scores,
    gradient,
    ratio,
    typical_weight,
    weighted_influence,
)

ACTUAL = slice(None, None, 2)  # of TP, FP, FN and TN: the cells of rows that truly are the class


def precision(c: Counts) -> np.ndarray:
    """Share of predicted positives that are positive."""
    return ratio(c.tp, c.tp + c.fp)


def recall(c: Counts) -> np.ndarray:
    """Share of positives that are found."""
    return ratio(c.tp, c.tp + c.fn)


def specificity(c: Counts) -> np.ndarray:
    """Share of negatives that are left alone."""
    return ratio(c.tn, c.tn + c.fp)


def npv(c: Counts) -> np.ndarray:
    """Share of predicted negatives that are negative."""
    return ratio(c.tn, c.tn + c.fn)


def fpr(c: Counts) -> np.ndarray:
    """Share of negatives that raise a false alarm."""
    return ratio(c.fp, c.tn + c.fp)


def fnr(c: Counts) -> np.ndarray:
    """Share of positives that are missed."""
    return ratio(c.fn, c.tp + c.fn)


def jaccard(c: Counts) -> np.ndarray:
    """Overlap of true and predicted positives, over their union."""
    return ratio(c.tp, c.tp + c.fp + c.fn)


def fbeta(c: Counts, beta: float) -> np.ndarray:
    """Harmonic mean of precision and recall, with recall `beta` times as important."""
    return ratio((1 + beta**2) * c.tp, beta**2 * (c.tp + c.fn) + (c.tp + c.fp))


def mean_cost(c: Counts, prices: tuple[float, ...]) -> np.ndarray:
    """Cost of a prediction, at a price for each of TP, FP, FN and TN."""
    return ratio(np.tensordot(prices, c.cells, axes=1), c.tp + c.fp + c.fn + c.tn)


def mcc(c: Counts) -> np.ndarray:
    """Matthews' correlation between truth and prediction."""
    actual, predicted = c.tp + c.fn, c.tp + c.fp
    spread = _chance_disagreement(actual, actual) * _chance_disagreement(predicted, predicted)
    return ratio(_agreement_over_chance(c), np.sqrt(spread))


def kappa(c: Counts) -> np.ndarray:
    """Cohen's agreement beyond chance."""
    return ratio(_agreement_over_chance(c), _chance_disagreement(c.tp + c.fn, c.tp + c.fp))


def _agreement_over_chance(c: Counts) -> np.ndarray:
    return (c.tp * c.tn - c.fp * c.fn).sum(axis=-1, keepdims=True)


def _chance_disagreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * (second.sum(axis=-1, keepdims=True) - second)).sum(axis=-1, keepdims=True)


@dataclass(frozen=True, kw_only=True)
class CountMetric(Metric):
    """A formula of confusion counts. Below, `cells` is TP, FP, FN and TN, `(4, classes)`."""

    formula: Callable[[Counts], np.ndarray]
    family: Family = "counts"
    is_count = True

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        table.require(self.methods, self.name)
        return self.of_counts(table.counts(segments))

    def of_counts(self, counts: Counts) -> Scores:
        """Score counts of shape `(..., classes)`."""
        if self.average == "binary":
            assert self.positive is not None
            counts = counts.of_class(self.positive)
        elif self.average == "micro":
            counts = counts.summed(axis=-1)
        support = counts.tp + counts.fn if self.average == "weighted" else None
        return self._averaged(self.formula(counts), counts.present, support)

    def bootstrap(
        self, table: Predictions, bundles: Segments, draws: np.ndarray, headline: float
    ) -> np.ndarray:
        """Score each resample exactly, from the bundles' counts."""
        tp, fp, fn, tn = (draws @ cell for cell in table.counts(bundles).cells)
        present = tp + fp + fn > 0 if table.task.has_classes else True
        scores = self.of_counts(Counts(tp, fp, fn, tn, present)).values
        if self.average == "binary":  # without positives, there is nothing to find
            return np.where((tp + fn)[:, self.positive] > 0, scores, np.nan)
        return np.where(draws @ bundles.sizes(table.weight) > 0, scores, np.nan)

    def influence(self, table: Predictions, headline: float, aligned: bool) -> Influence:
        """Apply the delta method, with a pseudo-count in each empty cell."""
        counts = table.counts(table.pool)
        observed = np.concatenate(counts.cells)
        present = np.full(observed.shape[1], self.average == "binary") | np.ravel(counts.present)
        if self.averages_classes and np.isnan(self.fill):
            present = present & ~np.isnan(self.formula(counts)[0])
        one_row = _row_weights(table, observed)
        pseudo_counts = PSEUDO_COUNT * one_row * (observed == 0) * present
        cells = observed + pseudo_counts
        smoothed = self.sign * float(
            self.of_counts(replace(Counts(*cells), present=present)).values
        )
        with np.errstate(all="ignore"):
            slopes = self._slopes(cells, present, smoothed)
        tp, fp, fn, tn = slopes * one_row
        flips = np.sort((tp - fn) ** 2 + (fp - tn) ** 2)
        return Influence(
            _entry_influence(table, slopes, aligned),
            smoothed,
            pseudo_variance=(pseudo_counts * one_row * slopes**2).sum(),
            paired_pseudo_variance=flips[-2:].sum(),  # two classes' worth, however many there are
            bias=self._bias(observed, present, one_row) if self.averages_classes else 0.0,
            skew=0.0 if self.average in ("binary", "micro") else _skew(slopes, cells, one_row),
        )

    def _of_cells(self, cells: np.ndarray) -> np.ndarray:
        """Apply the formula to `(4, classes)` or `(points, 4, classes)`."""
        return self.formula(Counts(*cells.swapaxes(0, -2)))

    def _slopes(self, cells: np.ndarray, present: np.ndarray, score: float) -> np.ndarray:
        """Return the score's slope in each cell."""
        if self.average == "micro":
            slopes = gradient(self._of_cells, cells.sum(axis=1, keepdims=True))
            return np.broadcast_to(slopes, cells.shape)
        if self.average == "whole":
            # MCC and kappa are made of sums of products, so a class's slopes are linear in its own
            # cells. Complex steps in five directions then do the work of one for each class.
            basis = np.linalg.qr(np.vstack([cells, np.ones(cells.shape[1])]).T)[0].T
            step = COMPLEX_STEP * cells.max()
            moves = 1j * step * np.eye(4)[:, None, :, None] * basis[:, None, :]
            moved = self._of_cells((cells + moves).reshape(-1, *cells.shape))
            return moved.imag.reshape(4, -1) / step @ basis
        slopes = self._class_shares(cells, present) * gradient(self._of_cells, cells)
        if self.average == "weighted":  # a true row also moves its class's share
            lead = np.where(present, self._of_cells(cells) - score, 0)
            slopes[ACTUAL] += lead / cells[ACTUAL][:, present].sum()
        return slopes

    def _class_shares(self, cells: np.ndarray, present: np.ndarray) -> np.ndarray:
        if self.average == "binary":
            return np.arange(len(present)) == self.positive
        shares = present * (cells[ACTUAL].sum(axis=0) if self.average == "weighted" else 1.0)
        return shares / (shares.sum() or 1)

    def _bias(self, cells: np.ndarray, present: np.ndarray, one_row: np.ndarray) -> float:
        """Jackknife a class average: over many small classes noise cancels, and bias does not."""
        one_less = np.maximum(cells - one_row * np.eye(4)[:, :, None], 0)
        changes = np.nan_to_num(self._of_cells(one_less) - self._of_cells(cells))
        n_rows = np.maximum(cells / one_row, cells > 0)
        return float((n_rows * changes).sum(axis=0) @ self._class_shares(cells, present))


def _skew(slopes: np.ndarray, cells: np.ndarray, one_row: np.ndarray) -> float:
    """Divide the third moment of single rows' effects by the second."""
    tn = slopes[3]  # a row in one class's TP, FP or FN is a TN of the others
    effects = (slopes[:3] - tn + tn.sum()) * one_row[:3]
    squares = cells[:3] / one_row[:3] * effects**2
    return float((squares * effects).sum() / (squares.sum() or 1))


def _row_weights(table: Predictions, cells: np.ndarray) -> np.ndarray:
    """Return what one more row would add to each cell. Weights often follow the true class."""
    if table.sample_weight is None:
        return np.full(cells.shape, table.times_tested)
    if "squared weights" not in table.pool.memo:
        squared = replace(table, weight=table.sample_weight**2)
        table.pool.memo["squared weights"] = np.concatenate(squared.counts(squared.pool).cells)
    squares, other_prediction = table.pool.memo["squared weights"], [2, 3, 0, 1]
    typical = ratio(squares + squares[other_prediction], cells + cells[other_prediction])
    return table.times_tested * np.where(typical > 0, typical, typical_weight(table.weight))


def _entry_influence(table: Predictions, slopes: np.ndarray, aligned: bool) -> np.ndarray:
    """Give each entry the slopes of the cells that it falls in."""
    y_true, y_pred = table.y_true, table.outputs["predict"]
    tp, fp, fn, tn = slopes

    def of_pairs(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if table.task.is_multilabel:
            marks = indicator_cells(true, predicted).cells
            return np.sum([mark @ slope for mark, slope in zip(marks, slopes, strict=True)], axis=0)
        wrong = (fn - tn)[true] + (fp - tn)[predicted]
        return tn.sum() + np.where(true == predicted, (tp - tn)[true], wrong)

    if aligned or table.task.is_multilabel or len(tp) ** 2 > len(table):
        return weighted_influence(table, lambda rows: of_pairs(y_true[rows], y_pred[rows]), aligned)
    # The rows of one cell of the confusion matrix act alike, so they need only be counted.
    if "matrix" not in (memo := table.pool.memo):
        memo["matrix"] = tally([y_true, y_pred], (len(tp), len(tp)), table.copies)
    true, predicted = memo["matrix"].nonzero()
    return of_pairs(true, predicted) * np.sqrt(memo["matrix"][true, predicted])
