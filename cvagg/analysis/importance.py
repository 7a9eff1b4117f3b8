"""Permutation importance: shuffle a feature among test rows, pool, and score once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import islice, product
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.columns import column_names, show
from ..core.fold_models import FoldModels, in_order_of_rows
from ..core.predictions import Predictions
from ..core.segments import chunks, reuse_freed_memory
from ..inference.intervals import Uncertainty, check_level, paired_test, uncertainty_of
from ..metrics.metric import Metric

# Shuffled copies are stacked into one call, up to so many rows and so many values held at once.
MOST_ROWS, MOST_CELLS = 2**13, 2**22
FEWEST_TO_SHUFFLE = 20  # units in a fold; with fewer, too many rows would get their own back

# Some columns, and for each row the row to take them from.
Swap = tuple[list[int], np.ndarray]


def permutation_importance(
    table: Predictions,
    metric: Metric,
    models: FoldModels,
    X: Any,
    features: Any,
    n_repeats: int,
    random_state: int,
    level: float,
) -> pd.DataFrame:
    """List what shuffling each set of columns costs the headline, with its interval."""
    check_level(level)
    if not isinstance(n_repeats, Integral) or n_repeats < 1:
        raise ValueError(f"n_repeats must be 1 or more, not {n_repeats!r}.")
    metric.require_predictions("shuffled ones")
    models.check_input(X)
    X = _with_columns(in_order_of_rows(table.rows, X))
    sets = _column_sets(column_names(X) or list(range(X.shape[1])), features)
    # Each entry gets its values from a donor in its own fold, unless that would change nothing:
    # a fold of one patient, or of one month, has a single value of many features.
    rows_per_fold = len(table) / np.count_nonzero(table.by_fold.sizes())
    units = table.groups_per_fold if table.unit == "group" else rows_per_fold
    is_wide = not table.folds.temporal and units >= FEWEST_TO_SHUFFLE
    within = table.by_fold if is_wide or metric.basis(table) == "mean" else table.pool
    rng = np.random.default_rng(random_state)
    donors = np.tile(np.arange(len(table)), (n_repeats, 1))
    for own, members in product(donors, within.members()):
        own[members] = rng.permutation(own[members])

    swaps = list(product(sets.values(), table.positions[donors]))
    shuffled = _shuffled_tables(table, metric, models, X, swaps)
    intact = _as_merit(uncertainty_of(table, metric))
    means = (_mean_of(shuffled, donors, intact) for _ in sets)
    tests = [paired_test(intact, mean, level, of_learners=False) for mean in means]
    index = pd.Index(list(sets), name="feature", tupleize_cols=False)
    frame = pd.DataFrame([test[:3] for test in tests], index, ["importance", "ci_low", "ci_high"])
    reasons = dict.fromkeys(test.reason for test in tests if test.reason)
    frame.attrs = {"metric": metric.name, "reasons": list(reasons)}
    return frame.sort_values("importance", ascending=False, kind="stable")


def _mean_of(tables: Iterator[Predictions], donors: np.ndarray, intact: Uncertainty) -> Uncertainty:
    """Average the headline over the next shuffles, and find how far each entry moves that average.

    An entry moves it twice: by its own prediction, and by that of the entry which got its values.
    """
    metric, before = intact.metric, intact.influence
    # Resampling is slow, so where the influence needs it, that of one shuffle will do.
    n_influences = len(donors) if before is not None and not before.dofs else 1
    shuffles = [_as_merit(uncertainty_of(table, metric)) for table in islice(tables, n_influences)]
    for table in islice(tables, len(donors) - n_influences):
        shuffles.append(_as_merit(Uncertainty(table, metric, metric.headline(table))))
    headline = float(np.mean([shuffle.headline for shuffle in shuffles]))
    after = [shuffle.influence for shuffle in shuffles if shuffle.influence is not None]
    if before is None or len(after) < n_influences:
        reason = max(shuffle.reason for shuffle in shuffles)
        return Uncertainty(intact.table, metric, headline, reason=reason)
    changes = [own.values - before.values for own in after]
    if before.dofs:  # it cannot follow the donors, so allow for as much variance again
        change = np.sqrt(2) * changes[0]
    else:
        change = sum(changes + list(map(np.bincount, donors, changes))) / len(donors)
    pseudo_variance = max(own.paired_pseudo_variance for own in after)
    mean = after[0]._replace(values=before.values + change, paired_pseudo_variance=pseudo_variance)
    return shuffles[0]._replace(headline=headline, influence=mean)


def _as_merit(found: Uncertainty) -> Uncertainty:
    """Restate a headline and its influence so that more is better."""
    ideal, influence = found.metric.ideal, found.influence
    up = found.metric.greater_is_better if ideal is None else found.headline < ideal
    sign = 1 if up else -1
    influence = influence and influence._replace(values=sign * influence.values)
    return found._replace(headline=sign * (found.headline - (ideal or 0)), influence=influence)


def _shuffled_tables(
    table: Predictions, metric: Metric, models: FoldModels, X: Any, swaps: Sequence[Swap]
) -> Iterator[Predictions]:
    """Yield the table that the fold models give after each swap."""
    methods = [table.require(metric.methods, metric.name)]
    if table.folds.unseen:  # the metric may fall back on probabilities
        methods = [method for method in metric.methods if method in table.outputs]
    table = replace(table, outputs={})

    def retest(tested: Predictions, batch: Sequence[Swap]) -> Mapping[str, np.ndarray]:
        """Return the outputs after each swap, one after another."""
        stack = tested.take(np.tile(np.arange(len(tested)), len(batch)))

        def features(entries: np.ndarray) -> Any:
            first = entries[: len(entries) // len(batch)]
            own_swaps = [(columns, donors[first]) for columns, donors in batch]
            return _stacked(X, stack.positions[first], own_swaps)

        return models.retest(stack, features, methods).values

    largest = table.take(np.flatnonzero(table.fold == table.by_fold.sizes().argmax()))
    cells = len(largest) * (X.nnz // X.shape[0] + 1 if sparse.issparse(X) else prod(X.shape[1:]))
    n_outputs = len(table) * max(1, len(models.table.task.labels))
    size = max(1, min(MOST_ROWS // len(largest), MOST_CELLS // max(cells, n_outputs)))
    if size > 1 and not _ignores_other_rows(partial(retest, largest), ([], largest.positions)):
        size = 1
    reuse_freed_memory(MOST_CELLS)
    for start in range(0, len(swaps), size):
        batch = swaps[start : start + size]
        answers = retest(table, batch)
        for own in chunks(len(batch) * len(table), len(table)):
            yield replace(table, outputs={name: answers[name][own] for name in methods})


def _ignores_other_rows(retest: Callable[..., Mapping[str, np.ndarray]], no_swap: Swap) -> bool:
    """Whether a model gives two stacked copies of its rows what it gives each alone."""
    apart = {name: np.concatenate([own, own]) for name, own in retest([no_swap]).items()}
    try:
        stacked = retest([no_swap, no_swap])
    except Exception:  # as when a transformer needs a unique index
        return False
    return all(np.allclose(apart[name], stacked[name], 1e-4, equal_nan=True) for name in apart)


def _with_columns(X: Any) -> Any:
    """Return X as a pandas or polars table, an array or a CSR matrix."""
    if sparse.issparse(X):
        return X.tocsr()
    if isinstance(X, list | tuple):  # mixed text and numbers must not all become text
        X = np.array(X, dtype=None if np.asarray(X[0]).dtype.kind in "biuf" else object)
    if isinstance(X, np.ndarray) and X.ndim > 1:
        return np.ascontiguousarray(X)  # `take` would otherwise copy it at every call
    if not column_names(X) or len(X.shape) < 2:
        raise TypeError(
            f"Importance shuffles columns, and X is a {type(X).__name__} without any that it "
            "can shuffle. Evaluate a DataFrame, a matrix or a sparse matrix."
        )
    return X


def _column_sets(names: list[Any], features: Any) -> dict[Hashable, list[int]]:
    """Read `features` as named sets of column positions. By default each column is a set."""

    def is_set(columns: Any) -> bool:
        is_name = isinstance(columns, tuple) and columns in names
        return pd.api.types.is_list_like(columns) and not is_name

    if features is None:
        if len(set(names)) < len(names):
            raise ValueError("Some columns of X share a name. Pass features by position.")
        return {name: [position] for position, name in enumerate(names)}
    if not isinstance(features, Mapping):
        listed = features if is_set(features) else [features]
        features = {" + ".join(map(str, own)) if is_set(own) else own: own for own in listed}
    sets = {
        name: [_position(names, column) for column in (own if is_set(own) else [own])]
        for name, own in features.items()
    }
    if not sets or not all(sets.values()):
        raise ValueError("features holds an empty set. Name one or more columns in each.")
    return sets


def _position(names: list[Any], column: Any) -> int:
    if isinstance(column, bool | np.bool_):
        raise ValueError("features holds True and False. Pass the columns that they mark.")
    if column in names:
        return names.index(column)
    numbered = any(isinstance(name, Integral) for name in names)
    if isinstance(column, Integral) and not numbered and 0 <= int(column) < len(names):
        return int(column)
    close = get_close_matches(str(column), [str(name) for name in names], n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {show(names)}."
    raise ValueError(f"X has no column {column!r}. {hint}")


def _stacked(X: Any, rows: np.ndarray, swaps: Sequence[Swap]) -> Any:
    """Stack a copy of these rows for each swap, in X's own container and types."""
    if sparse.issparse(X):
        return sparse.vstack([_swap_sparse(X, rows, *swap) for swap in swaps], format="csr")
    copies = np.tile(rows, (len(swaps), 1))
    sources: dict[int, np.ndarray] = defaultdict(copies.copy)  # each swapped column's rows
    for number, (columns, donors) in enumerate(swaps):
        for column in columns:
            sources[column][number] = donors
    if not isinstance(X, pd.DataFrame | np.ndarray):  # polars
        swapped = [X.to_series(column).gather(at.ravel()) for column, at in sources.items()]
        return X[copies.ravel()].with_columns(swapped)
    stack: Any = X.take(copies.ravel(), axis=0)
    for column, at in sources.items():
        if isinstance(X, np.ndarray):
            stack[:, column] = X[:, column][at.ravel()]
        else:
            stack.isetitem(column, X.iloc[:, column].take(at.ravel()).set_axis(stack.index))
    return stack


def _swap_sparse(X: Any, rows: np.ndarray, columns: Sequence[int], donors: np.ndarray) -> Any:
    kept, given = X[rows], X[donors]
    kept.data[np.isin(kept.indices, columns)] = 0
    given.data[~np.isin(given.indices, columns)] = 0
    return kept + given
