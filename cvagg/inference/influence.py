"""How far each prediction moves a pooled score, from the slopes of the metric's own formula."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.counts import Counts, indicator_cells
from ..core.predictions import Predictions
from ..core.segments import tally
from ..metrics.formulas import ratio
from ..metrics.kinds import CountMetric, MeanMetric, Metric

# For a formula of plain arithmetic, f(x + ih).imag / h is its slope, exact to rounding.
STEP = 1e-30
UNSEEN = 0.5  # rows supposed of a kind that the sample happens to lack
TRUE = slice(None, None, 2)  # of TP, FP, FN and TN: the cells of rows that truly are the class


class Influence(NamedTuple):
    """The error of a score, without its sign, as a sum of independent parts.

    A small sample may show no variance at all, so rows that it lacks are also allowed for.
    """

    # One for each entry if they were asked for `aligned`; otherwise only their squares add up.
    values: np.ndarray
    smoothed: float  # the score with the unseen rows
    unseen: float = 0.0  # the variance that they add to it
    discord: float = 0.0  # the variance that unseen disagreements add to a difference
    bias: float = 0.0
    skew: float = 0.0  # how fast the variance grows with the score
    sparse: bool = True  # a few units may hold all the rows that matter, such as the positives
    # Resampling gives a row of `values` for each of these, and learns the scorer's range.
    dofs: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None

    @classmethod
    def with_extremes(
        cls, values: np.ndarray, metric: Metric, score: float, row: float
    ) -> "Influence":
        """Split the unseen rows between the metric's bounds. `row` is one row's share of it."""
        ends, each = metric.sign * np.array(metric.bounds), UNSEEN / 2
        if np.isinf(ends).any():
            return cls(values, score, sparse=False)
        smoothed = (score + each * row * ends.sum()) / (1 + 2 * each * row)
        unseen = each * row**2 * ((ends - score) ** 2).sum()
        return cls(values, smoothed, unseen, UNSEEN * (row * np.ptp(ends)) ** 2)


def of_counts(table: Predictions, metric: CountMetric, aligned: bool) -> Influence:
    """Linearise a count metric."""
    counts = table.counts(table.pool)
    seen = np.concatenate(counts.cells)
    present = np.full(seen.shape[1], metric.average == "binary") | np.ravel(counts.present)
    if metric.average in ("macro", "weighted") and np.isnan(metric.fill):
        present = present & ~np.isnan(metric.formula(counts)[0])
    row = _row_weights(table, seen)
    unseen = UNSEEN * row * (seen == 0) * present
    cells = seen + unseen
    tp, fp, fn, tn = cells
    smoothed = metric.sign * float(metric.of_counts(Counts(tp, fp, fn, tn, present)).values)
    with np.errstate(all="ignore"):
        slopes = _count_slopes(metric, cells, present, smoothed)
    tp, fp, fn, tn = slopes * row
    flips = np.sort((tp - fn) ** 2 + (fp - tn) ** 2)
    return Influence(
        _count_values(table, slopes, aligned),
        smoothed,
        unseen=(unseen * row * slopes**2).sum(),
        discord=flips[-2:].sum(),  # two classes' worth, however many there are
        bias=_bias_of_average(metric, seen, present, row),
        skew=0.0 if metric.average in ("binary", "micro") else _skew(slopes, cells, row),
    )


def of_means(table: Predictions, metric: MeanMetric, aligned: bool) -> Influence:
    """Linearise a formula of row means."""
    total = table.pool.sizes(table.weight)[0]
    means = metric.totals(table, table.pool)[0][0] / total
    with np.errstate(all="ignore"):
        slopes = _slopes(metric.formula, means) * ~np.isnan(metric.formula(means))
    slopes = slopes.ravel() / (means.shape[1] * total)

    def influence(rows: slice) -> np.ndarray:
        deviations = metric.filled_terms(table, rows)[0] - means
        return np.dot(deviations.reshape(len(deviations), -1), slopes)

    score = metric.sign * float(metric.of_means(means).values)
    row = table.times_tested * typical_weight(table.sample_weight) / total
    return Influence.with_extremes(_gather(table, influence, aligned), metric, score, row)


def typical_weight(weight: np.ndarray | None) -> float:
    """Return the weight of a row that is drawn in proportion to weight."""
    return 1.0 if weight is None else float(weight @ weight / weight.sum())


def _slopes(formula: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Differentiate, at `(terms, columns)`, a formula that treats each column on its own."""
    step = STEP * np.where(point == 0, 1, np.abs(point))
    slopes = formula(point + 1j * step * np.eye(len(point))[:, :, None]).imag / step
    return np.where(np.isfinite(slopes), slopes, 0)


def _count_slopes(
    metric: CountMetric, cells: np.ndarray, present: np.ndarray, score: float
) -> np.ndarray:
    """Return the score's slope in the TP, FP, FN and TN of each class."""
    formula = partial(_by_class, metric)
    if metric.average == "micro":
        return np.broadcast_to(_slopes(formula, cells.sum(axis=1, keepdims=True)), cells.shape)
    if metric.average == "whole":
        # MCC and kappa are made of sums of products, so a class's slopes are linear in its own
        # cells. Five directions then do the work of one for each class.
        basis = np.linalg.qr(np.vstack([cells, np.ones(cells.shape[1])]).T)[0].T
        step = STEP * cells.max()
        moves = 1j * step * np.eye(4)[:, None, :, None] * basis[:, None, :]
        slopes = formula((cells + moves).reshape(-1, *cells.shape)).imag.reshape(4, -1) / step
        return slopes @ basis
    values, shares = formula(cells), _class_shares(metric, cells, present)
    slopes = shares * _slopes(formula, cells)
    if metric.average == "weighted":  # a true row also moves its class's share
        slopes[TRUE] += np.where(present, values - score, 0) / cells[TRUE][:, present].sum()
    return slopes


def _by_class(metric: CountMetric, cells: np.ndarray) -> np.ndarray:
    """Apply the formula to `(4, classes)` or `(points, 4, classes)`."""
    return metric.formula(Counts(*cells.swapaxes(0, -2)))


def _class_shares(metric: CountMetric, cells: np.ndarray, present: np.ndarray) -> np.ndarray:
    if metric.average == "binary":
        return np.arange(len(present)) == metric.positive
    shares = present * (cells[TRUE].sum(axis=0) if metric.average == "weighted" else 1.0)
    return shares / (shares.sum() or 1)


def _bias_of_average(
    metric: CountMetric, cells: np.ndarray, present: np.ndarray, row: np.ndarray
) -> float:
    """Jackknife a class average: over many small classes noise cancels out, and bias does not."""
    if metric.average not in ("macro", "weighted"):
        return 0.0
    less = np.maximum(cells - row * np.eye(4)[:, :, None], 0)
    changes = np.nan_to_num(_by_class(metric, less) - _by_class(metric, cells))
    n_rows = np.maximum(cells / row, cells > 0)
    return float((n_rows * changes).sum(axis=0) @ _class_shares(metric, cells, present))


def _skew(slopes: np.ndarray, cells: np.ndarray, row: np.ndarray) -> float:
    """Divide the third moment of single rows' effects by the second."""
    tn = slopes[3]  # a row in one class's TP, FP or FN is a TN of the others
    effects = (slopes[:3] - tn + tn.sum()) * row[:3]
    squares = cells[:3] / row[:3] * effects**2
    return float((squares * effects).sum() / (squares.sum() or 1))


def _row_weights(table: Predictions, cells: np.ndarray) -> np.ndarray:
    """Return what one more row would add to each cell. Weights often follow the true class."""
    times_tested = table.times_tested
    if (weight := table.sample_weight) is None:
        return np.full(cells.shape, times_tested)
    if "squared_weights" not in table.pool.memo:
        squared = replace(table, weight=weight**2)
        table.pool.memo["squared_weights"] = np.concatenate(squared.counts(squared.pool).cells)
    squares, other_prediction = table.pool.memo["squared_weights"], [2, 3, 0, 1]
    typical = ratio(squares + squares[other_prediction], cells + cells[other_prediction])
    return times_tested * np.where(typical > 0, typical, typical_weight(table.weight))


def _count_values(table: Predictions, slopes: np.ndarray, aligned: bool) -> np.ndarray:
    y_true, y_pred = table.y_true, table.y_pred
    assert y_pred is not None
    tp, fp, fn, tn = slopes
    n_classes = len(tp)

    def influence(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if table.task.is_multilabel:
            marks = indicator_cells(true, predicted).cells
            return np.sum([mark @ slope for mark, slope in zip(marks, slopes, strict=True)], axis=0)
        wrong = (fn - tn)[true] + (fp - tn)[predicted]
        return tn.sum() + np.where(true == predicted, (tp - tn)[true], wrong)

    if aligned or table.task.is_multilabel or n_classes**2 > len(table):
        return _gather(table, lambda rows: influence(y_true[rows], y_pred[rows]), aligned)
    # The rows of one confusion cell act alike, so they need only be counted.
    if "matrix" not in (memo := table.pool.memo):
        memo["matrix"] = tally([y_true, y_pred], (n_classes,) * 2, table.copies)
    true, predicted = memo["matrix"].nonzero()
    return influence(true, predicted) * np.sqrt(memo["matrix"][true, predicted])


def _gather(
    table: Predictions, influence: Callable[[slice], np.ndarray], aligned: bool
) -> np.ndarray:
    """Apply weights. A count of n stands for n rows, whose squares add up, not their sizes."""
    weight = table.weight if table.copies is None else np.sqrt(table.copies)
    runs = (influence(rows) * (1 if weight is None else weight[rows]) for rows in table.runs())
    return np.concatenate([run if aligned else [np.linalg.norm(run)] for run in runs])
