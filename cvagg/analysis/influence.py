"""How far each prediction moves a pooled score, from the slopes of the metric's own formula."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.counts import Counts, indicator_cells
from ..core.predictions import Predictions
from ..core.segments import CHUNK, chunks, tally
from ..metrics.formulas import ratio
from ..metrics.kinds import CountMetric, MeanMetric
from .units import Block, times_tested

# For a formula of plain arithmetic, f(x + ih).imag / h is its slope, exact to rounding.
STEP = 1e-30
UNSEEN = 0.5  # rows supposed of a kind that the sample happens to lack


class Influence(NamedTuple):
    """A score, without its sign, as a sum over entries; and what rows unlike them would do."""

    blocks: Iterable[Block]
    flip: float  # the squared change in the score from one prediction going the other way
    smoothed: float = np.nan  # the score with the unseen rows, where their kind is known
    unseen: float = 0.0  # the variance that those rows add


def of_counts(table: Predictions, metric: CountMetric, aligned: bool) -> Influence:
    """Linearise a count metric. With `aligned`, blocks follow the table entry by entry."""
    counts = table.counts(table.pool)
    cells, present = np.concatenate(counts.cells), np.ravel(counts.present)
    row = _row_weights(table, cells)
    unseen = UNSEEN * row * (cells == 0) * present
    metric, cells = replace(metric, sign=1), cells + unseen
    score = float(metric.of_counts(Counts(*cells, present)).values)  # type: ignore[call-arg]
    with np.errstate(all="ignore"):
        slopes = _count_slopes(metric, cells, present, score)
    tp, fp, fn, tn = slopes * row
    flips = np.sort((tp - fn) ** 2 + (fp - tn) ** 2)[-2:]
    blocks = _count_blocks(table, slopes, aligned)
    return Influence(blocks, flips.sum(), score, (unseen * row * slopes**2).sum())


def of_means(table: Predictions, metric: MeanMetric) -> Influence:
    """Linearise a formula of row means. Blocks follow the table entry by entry."""
    total = table.pool.sizes(table.weight)[0]

    def terms() -> Iterator[tuple[slice, np.ndarray]]:
        for rows in _runs(table):
            values = metric.terms(table, rows)
            gaps = np.isnan(values)
            yield rows, np.where(gaps, metric.fill, values) if gaps.any() else values

    means = sum(
        values.sum(axis=0) if table.weight is None else np.tensordot(table.weight[rows], values, 1)
        for rows, values in terms()
    ) / np.float64(total)
    with np.errstate(all="ignore"):
        slopes = _slopes(metric.formula, means) * ~np.isnan(metric.formula(means))
    slopes = slopes.ravel() / (means.shape[1] * total)
    blocks = (
        (rows, _weighted(table, rows, np.dot((values - means).reshape(len(values), -1), slopes)))
        for rows, values in terms()
    )
    width = metric.bounds[1] - metric.bounds[0]
    row = times_tested(table) * typical_weight(None if table.counted else table.weight)
    return Influence(blocks, (width * row / total) ** 2 if np.isfinite(width) else 0.0)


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

    def formula(points: np.ndarray) -> np.ndarray:
        return metric.formula(Counts(*points.swapaxes(0, -2)))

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
    values = metric.formula(Counts(*cells))
    included = present & ~(np.isnan(values) & np.isnan(metric.fill))
    if metric.average == "binary":
        included = np.arange(len(values)) == metric.positive
    share = included * (cells[0] + cells[2] if metric.average == "weighted" else 1.0)
    slopes = share * _slopes(formula, cells) * ~np.isnan(values)
    if metric.average == "weighted":  # a true row also moves its class's share
        slopes[::2] += np.where(included, np.nan_to_num(values, nan=metric.fill) - score, 0)
    return slopes / share.sum()


def _row_weights(table: Predictions, cells: np.ndarray) -> np.ndarray:
    """Return what one more row would add to each cell. Weights often follow the true class."""
    if table.weight is None or table.counted:
        return np.full(cells.shape, times_tested(table))
    if "squared_weights" not in table.pool.memo:
        squared = replace(table, weight=table.weight**2)
        table.pool.memo["squared_weights"] = np.concatenate(squared.counts(squared.pool).cells)
    squares, other_prediction = table.pool.memo["squared_weights"], [2, 3, 0, 1]
    typical = ratio(squares + squares[other_prediction], cells + cells[other_prediction])
    return times_tested(table) * np.where(typical > 0, typical, typical_weight(table.weight))


def _count_blocks(table: Predictions, slopes: np.ndarray, aligned: bool) -> Iterator[Block]:
    assert table.y_pred is not None
    tp, fp, fn, tn = slopes
    n_classes = len(tp)

    def influence(true: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        if table.target.task == "multilabel":
            marks = indicator_cells(true, predicted).cells
            return np.sum([mark @ slope for mark, slope in zip(marks, slopes, strict=True)], axis=0)
        wrong = (fn - tn)[true] + (fp - tn)[predicted]
        return tn.sum() + np.where(true == predicted, (tp - tn)[true], wrong)

    if aligned or table.target.task == "multilabel" or n_classes**2 > len(table):
        for rows in _runs(table):
            yield rows, _weighted(table, rows, influence(table.y_true[rows], table.y_pred[rows]))
        return
    # The rows of one confusion cell act alike, so only their squared weights need adding up.
    if "squared_cells" not in (memo := table.pool.memo):
        squares = table.weight if table.weight is None or table.counted else table.weight**2
        memo["squared_cells"] = tally([table.y_true, table.y_pred], (n_classes,) * 2, squares)
    true, predicted = memo["squared_cells"].nonzero()
    yield None, influence(true, predicted) * np.sqrt(memo["squared_cells"][true, predicted])


def _runs(table: Predictions) -> Iterator[slice]:
    return chunks(len(table), CHUNK // (len(table.target.labels) // 16 + 1))


def _weighted(table: Predictions, rows: slice, influence: np.ndarray) -> np.ndarray:
    """Apply weights. A count of n stands for n rows, whose squares add up, not their sizes."""
    if table.weight is None:
        return influence
    return influence * (np.sqrt(table.weight[rows]) if table.counted else table.weight[rows])
