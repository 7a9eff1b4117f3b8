"""Metrics that are a function of row means.

A *terms* function gives each row's contributions, of shape `(rows, terms, outputs)`. A
*formula* turns their means, `(..., terms, outputs)`, into a value for each output.
"""

from collections.abc import Callable

import numpy as np

from ..core.counts import Counts, indicator_cells
from ..core.predictions import Predictions
from ..core.segments import Segments
from .formulas import ratio

Terms = Callable[[Predictions, slice], np.ndarray]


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
    true, said = np.split(means[..., 1:, :], 2, axis=-2)
    by_chance = (true * (1 - said) + said * (1 - true)).sum(axis=-2)
    return 1 - ratio(first_term(means), np.where(by_chance.real > 1e-13, by_chance, 0))


def quadratic_agreement(means: np.ndarray) -> np.ndarray:
    """Give quadratically weighted kappa from the means of `squared_steps_apart`."""
    apart, squares, true, said = (means[..., term, :] for term in range(4))
    by_chance = squares - 2 * true * said
    return 1 - ratio(apart, np.where(by_chance.real > 1e-13 * squares.real, by_chance, 0))


def explained_share(means: np.ndarray) -> np.ndarray:
    """Give R² from the means of `r2_terms`."""
    loss, centre, square = (means[..., term, :] for term in range(3))
    variance = square - centre**2
    variance = np.where(variance > 1e-13 * square, variance, 0)  # less is rounding error
    return np.where(loss == 0, 1, 1 - ratio(loss, variance))


def error(table: Predictions, rows: slice) -> np.ndarray:
    """Give prediction - truth."""
    return _numbers(table, table.y_pred, rows) - _numbers(table, table.y_true, rows)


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
    true, said = (own[:, None] > np.arange(len(ranks) - 1) for own in _ranked(ranks, table, rows))
    return np.column_stack([(true != said).sum(axis=1, dtype=np.float64), true, said])[:, :, None]


def squared_steps_apart(ranks: tuple[int, ...], table: Predictions, rows: slice) -> np.ndarray:
    """Give the squared distance between the two classes' ranks, and their moments."""
    true, said = _ranked(ranks, table, rows)
    return np.column_stack([(true - said) ** 2, true**2 + said**2, true, said])[:, :, None]


def _ranked(ranks: tuple[int, ...], table: Predictions, rows: slice) -> list[np.ndarray]:
    assert table.y_pred is not None
    return [np.array(ranks, np.float64).take(codes[rows]) for codes in (table.y_true, table.y_pred)]


def _numbers(table: Predictions, values: np.ndarray | None, rows: slice) -> np.ndarray:
    assert values is not None
    numbers = table.task.decoded(values[rows]).astype(np.float64, copy=False)
    return numbers.reshape(len(numbers), 1, -1)


def log_loss(table: Predictions, rows: slice) -> np.ndarray:
    """Give minus the log of the true class's probability, clipped as scikit-learn clips it."""
    assert table.proba is not None
    truth = table.y_true[rows]
    if table.task.is_binary:  # from one column: in float32 the two may not add up to 1
        given = _given_class(table, table.proba[rows])
        chance = np.abs((truth != given) - table.class_scores("predict_proba", given, rows))
    else:
        chance = table.proba[rows][np.arange(len(truth)), truth]
    tiny = np.finfo(chance.dtype).eps
    return -np.log(np.clip(chance, tiny, 1 - tiny), dtype=np.float64)[:, None, None]


def _given_class(table: Predictions, proba: np.ndarray) -> int:
    """Return the second class, as scikit-learn does, unless its column is a rounded 1 - p."""
    first_is_positive = table.task.positive == 0 and proba.ndim == 2
    return 0 if first_is_positive and np.array_equal(proba[:, 1], 1 - proba[:, 0]) else 1


def brier(table: Predictions, rows: slice) -> np.ndarray:
    """Give the squared distance of the probabilities from the truth; halved for two classes."""
    assert table.proba is not None
    if table.task.is_binary:
        chance = table.class_scores("predict_proba", 1, rows)
        return np.square(chance - (table.y_true[rows] == 1), dtype=np.float64)[:, None, None]
    distance = table.proba[rows].astype(np.float64)
    distance[np.arange(len(distance)), table.y_true[rows]] -= 1
    return np.einsum("ij,ij->i", distance, distance)[:, None, None]


def outcome_and_chance(code: int, table: Predictions, rows: slice) -> np.ndarray:
    """Give whether a row is of this class, and its probability of being so."""
    truth = table.y_true[rows, code] if table.y_true.ndim == 2 else table.y_true[rows] == code
    chance = table.class_scores("predict_proba", code, rows).astype(np.float64)
    return np.column_stack([truth, chance])[:, :, None]


def cost(table: Predictions, rows: slice) -> np.ndarray:
    """Give the row's own price of a right or a wrong prediction."""
    if table.cost is None or table.y_pred is None:
        raise ValueError(
            "'cost_per_row' needs prices. Pass them as cost= to at_threshold or tune_threshold."
        )
    is_right = table.y_pred[rows] == table.y_true[rows]
    return np.where(is_right, table.cost[rows, 0], table.cost[rows, 1])[:, None, None]


def exact_match(table: Predictions, rows: slice) -> np.ndarray:
    """Give 1 where all of a row's labels are right."""
    assert table.y_pred is not None
    return (table.y_true[rows] == table.y_pred[rows]).all(axis=1).astype(float)[:, None, None]


def per_sample(
    formula: Callable[[Counts], np.ndarray], table: Predictions, rows: slice
) -> np.ndarray:
    """Give a count formula over each row's own labels."""
    assert table.y_pred is not None
    return formula(indicator_cells(table.y_true[rows], table.y_pred[rows]).summed(-1))[:, None]
