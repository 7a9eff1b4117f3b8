"""The independent units of a table (rows, groups or time folds), and variance over them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import Segments

MIN_UNITS = 3

# Some entries of a table, and their influence. The entries may be None where rows are the units.
Block = tuple[Any, np.ndarray]


class Spread(NamedTuple):
    """The variance that a score would have on a fixed test set, and how well it is known."""

    variance: float
    dof: float


def clusters(table: Predictions) -> Segments | None:
    """Return the time folds, or else the groups, or `None` where rows are the units."""
    if table.folds.temporal:
        return table.by_fold
    if table.group is None or table.group_names is None:
        return None
    return Segments(table.group, len(table.group_names))


def times_tested(table: Predictions) -> float:
    """Return how often the row of a typical entry was tested."""
    memo, n_repeats = table.pool.memo, len(table.folds.repeats[0])
    if n_repeats == 1:
        return 1.0
    if table.row is None:  # any repeat may hold the same rows as any other
        return float(np.count_nonzero(table.by_repeat.sizes()))
    if "times_tested" not in memo:
        tests = np.bincount(table.row)
        memo["times_tested"] = float(tests @ tests / len(table))
    return memo["times_tested"]


def count_units(table: Predictions) -> float:
    """Count the units that have any weight. Repeats add none."""
    memo = table.pool.memo
    if "units" not in memo:
        if segments := clusters(table):
            count = np.count_nonzero(segments.sizes(table.weight)) / _copies(table)
        elif table.weight is None:
            count = len(table) / times_tested(table)
        else:
            rows = table.weight.sum() if table.counted else np.count_nonzero(table.weight)
            count = rows / times_tested(table)
        memo["units"] = float(count)
    return memo["units"]


def too_few_units(table: Predictions) -> str:
    """Say so if there are too few units to estimate a variance."""
    if (count := count_units(table)) >= MIN_UNITS:
        return ""
    noun = "time folds" if table.folds.temporal else "groups" if clusters(table) else "rows"
    return f"It takes at least {MIN_UNITS} {noun}, and this result has {int(count)}."


def spread(table: Predictions, blocks: Iterable[Block]) -> Spread:
    """Add up the influence within each unit, and its squares over units."""
    segments, count = clusters(table), count_units(table)
    squares, by_unit = 0.0, np.zeros((segments.count if segments else 0, 2))
    for rows, influence in blocks:
        squares += float(influence @ influence)
        if segments:
            by_unit += segments.sums(np.column_stack([influence, influence**2]), rows)
    # Exact if every test of a row came out the same, and otherwise on the safe side.
    variance = squares * times_tested(table)
    if not segments or not squares:
        return Spread(variance, count - 1)
    sums, shares = by_unit.T
    count = max(1 / ((shares / squares) ** 2).sum() / _copies(table), 2)  # as if of equal size
    between = float(sums @ sums) * _copies(table) * count / (count - 1)
    return Spread(max(variance, between), count - 1)


def _copies(table: Predictions) -> float:
    """Return how many clusters hold the same rows. A group is one cluster in all repeats."""
    return times_tested(table) if table.folds.temporal else 1.0
