"""Permutation importance: shuffle a feature among test rows, pool, and score once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice, product
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..core.fold_models import FoldModels
from ..core.predictions import Predictions
from ..core.segments import Segments
from ..core.task import Outputs
from ..inference.intervals import Uncertainty, check_level, paired_test, uncertainty_of
from ..metrics.metric import Metric
from .features import Features
from .thresholds import relabel

# Shuffled copies are stacked into one call, up to so many rows and so many values held at once.
MOST_ROWS, MOST_CELLS = 2**13, 2**22
# A call on an array costs so little that it pays to keep the model's temporaries in the cache.
MOST_CELLS_OF_AN_ARRAY = 100_000
FEWEST_TO_SHUFFLE = 20  # units in a fold: one in so many stays with its own unit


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
    shuffler = Shuffler(table, metric, models, Features(X))
    sets = shuffler.features.sets(features)
    rng, within = np.random.default_rng(random_state), _shuffled_within(table, metric)
    donors = [_permutation(within, rng) for _ in range(n_repeats)]
    shuffled = shuffler.tables(list(product(sets.values(), donors)))
    intact = _as_merit(uncertainty_of(table, metric))
    means = (_mean_of(islice(shuffled, n_repeats), donors, intact) for _ in sets)
    tests = [paired_test(intact, mean, level) for mean in means]
    index = pd.Index(list(sets), name="feature", tupleize_cols=False)
    frame = pd.DataFrame([test[:3] for test in tests], index, ["importance", "ci_low", "ci_high"])
    frame = frame.sort_values("importance", ascending=False, kind="stable")
    frame.attrs["metric"] = metric.name
    frame.attrs["reasons"] = list(dict.fromkeys(test.reason for test in tests if test.reason))
    return frame


def _mean_of(
    tables: Iterable[Predictions], donors: Sequence[np.ndarray], intact: Uncertainty
) -> Uncertainty:
    """Average the headline over shuffles, and find how far each entry moves that average.

    An entry moves it twice: by its own prediction, and by that of the entry which got its values.
    """
    metric, before = intact.metric, intact.influence
    scores, total, discord, mean = [], np.zeros(()), 0.0, None
    for table, donor in zip(tables, donors, strict=True):
        if mean and (before is None or before.dofs):  # resampling is dear, and one shuffle will do
            scores.append(_as_merit(Uncertainty(table, metric, metric.headline(table))).headline)
            continue
        own = _as_merit(uncertainty_of(table, metric))
        scores.append(own.headline)
        mean = own if mean is None or own.influence is None else mean
        if before is None or own.influence is None:
            continue
        values, discord = own.influence.values, max(discord, own.influence.paired_pseudo_variance)
        if before.dofs:  # it cannot follow the donors, so allow for as much variance again
            total = before.values + np.sqrt(2) * (values - before.values)
        else:
            total = total + (values + np.bincount(donor, values - before.values)) / len(donors)
    assert mean is not None
    influence = mean.influence and mean.influence._replace(
        values=total, paired_pseudo_variance=discord
    )
    return mean._replace(headline=float(np.mean(scores)), influence=influence)


def _as_merit(found: Uncertainty) -> Uncertainty:
    """Restate a headline and its influence so that more is better."""
    ideal, influence = found.metric.ideal, found.influence
    up = found.metric.greater_is_better if ideal is None else found.headline < ideal
    sign = 1 if up else -1
    influence = influence and influence._replace(values=sign * influence.values)
    return found._replace(headline=sign * (found.headline - (ideal or 0)), influence=influence)


def _shuffled_within(table: Predictions, metric: Metric) -> Segments:
    """Shuffle within folds, unless that would leave in place what the headline depends on.

    A fold of one patient, or of one month, has a single value of many features.
    """
    design, n_folds = table, np.count_nonzero(table.by_fold.sizes())
    units = design.groups_per_fold if design.unit == "group" else len(table) / n_folds
    typical = not table.folds.temporal and units >= FEWEST_TO_SHUFFLE
    return table.by_fold if typical or metric.basis(table) == "mean" else table.pool


def _permutation(segments: Segments, rng: np.random.Generator) -> np.ndarray:
    """Give each entry another entry of its segment."""
    donors = np.arange(len(segments.codes))
    for members in segments.members():
        donors[members] = rng.permutation(donors[members])
    return donors


class Shuffler:
    """Asks each fold's model about its test rows, with some columns taken from other entries."""

    def __init__(
        self, table: Predictions, metric: Metric, models: FoldModels, features: Features
    ) -> None:
        self.table, self.models, self.features = table, models, features
        methods = [table.require(metric.methods, metric.name)]
        if table.folds.unseen:  # the metric may fall back on probabilities
            methods = [method for method in metric.methods if table.available([method])]
        self.recut = table.rule is not None and "predict" in methods
        self.methods = [table.rule.method] if table.rule and self.recut else methods
        entries = np.arange(len(table))
        by_fold = enumerate(entries[members] for members in table.by_fold.members())
        self.folds = {fold: members for fold, members in by_fold if len(members)}

    def tables(self, shuffles: Sequence[tuple[list[int], np.ndarray]]) -> Iterator[Predictions]:
        """Yield the table for each shuffle: some columns, and the entries to take them from."""
        table, rows, waiting = self.table, self.table.positions, iter(shuffles)
        size, places = self._stack_size(), cache(self._places)
        while batch := list(islice(waiting, size)):
            parts = []
            for fold, members in self.folds.items():
                swaps = [(columns, rows[donors[members]]) for columns, donors in batch]
                stack = self.features.stacked(rows[members], swaps)
                parts.append(self.models.answer(fold, stack, self.methods))
            joined = Outputs.join(parts)
            first, step = places(len(batch))
            for copy in range(len(batch)):
                said = {
                    method: self.models.as_cut(joined.values[method], table.rule)[
                        first + copy * step
                    ]
                    for method in self.methods
                }
                shuffled = replace(table, outputs=said, in_sample=None)
                yield relabel(shuffled) if self.recut else shuffled

    def _places(self, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """Return where each entry's first copy is among all folds' stacks, and how far the next."""
        first, step = np.empty((2, len(self.table)), dtype=np.intp)
        start = 0
        for members in self.folds.values():
            first[members], step[members] = start + np.arange(len(members)), len(members)
            start += copies * len(members)
        return first, step

    def _stack_size(self) -> int:
        """Return how many copies to stack. It is 1 if a prediction depends on the other rows."""
        fold, members = max(self.folds.items(), key=lambda item: len(item[1]))
        outputs = len(self.table) * max(1, len(self.models.table.task.labels))
        inputs = len(members) * self.features.cells_per_row
        size = min(MOST_ROWS // len(members), MOST_CELLS // max(inputs, outputs))
        if isinstance(self.features.X, np.ndarray):
            size = min(size, max(MOST_CELLS_OF_AN_ARRAY // inputs, 2))
        if size < 2:
            return 1
        rows, method = self.table.positions[members], self.methods[0]

        def answer(copies: int) -> np.ndarray:
            stack = self.features.stacked(rows, [([], rows)] * copies)
            return self.models.answer(fold, stack, [method]).values[method]

        alone = answer(1)
        try:
            twice = answer(2)
        except Exception:  # as when a step needs a unique index
            return 1
        same = np.allclose(np.concatenate([alone, alone]), twice, rtol=1e-4, equal_nan=True)
        return size if same else 1
