"""What each fold may learn from, when something is chosen on the predictions.

Never from a unit that it tests, and never from its own time or later.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.columns import joint_codes, nested_in
from ..core.predictions import Predictions
from ..core.segments import tally
from ..temporal.times import instants

MOST_TESTED = 0.75  # of the units, by a random split that learns from the rest
MOST_LESSONS = 20  # in a repeat; with more folds, neighbours share a choice that is dear to make


class Evidence(NamedTuple):
    """The predictions that some parts learn from: those whose stage lies in one of their spans.

    Spans take the place of a mask for each part, which thousands of folds could not afford.
    """

    parts: np.ndarray
    stage: np.ndarray  # of each prediction
    spans: np.ndarray  # (parts, spans, 2): the first stage, and the one past the last

    @classmethod
    def marked(cls, mask: np.ndarray, part: int = 0) -> "Evidence":
        """Let one part learn from the predictions that are marked."""
        return cls(np.array([part]), mask.view(np.uint8), np.array([[[1, 2]]]))


class HoldOut:
    """A table's parts, which hold one another out: its folds or, `by_unit`, sets of whole units."""

    def __init__(self, table: Predictions) -> None:
        self.table, self.by_unit = table, _splits_units(table)
        self.part = parts_of(table, self.by_unit)

    def evidence(self, most: int | None = None) -> Iterator[Evidence]:
        """Say what each part learns from. Past `most` parts in a repeat, neighbours learn alike."""
        table, n_parts = self.table, len(self.table.folds)
        if table.folds.temporal:
            yield _earlier(table, -(-n_parts // (most or n_parts)))
        elif self.by_unit:
            yield _others(self.part, np.zeros(n_parts, dtype=np.intp), most)
        elif _knows_units(table) and _lone_folds(table):
            units = table.unit_codes
            for fold, own in enumerate(table.by_fold.members()):
                yield Evidence.marked(~np.isin(units, units[own]), fold)
        else:
            yield _others(self.part, table.folds.repeats[1], most)

    def lessons(self, most: int = MOST_LESSONS) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield parts that learn alike, and a mark on the predictions that they learn from."""
        sizes = tally([self.part], (len(self.table.folds),))
        for parts, stage, spans in self.evidence(most):
            distinct, alike = np.unique(spans, axis=0, return_inverse=True)
            for position, own in enumerate(distinct):
                if sizes[learners := parts[alike.ravel() == position]].any():
                    yield learners, np.any([(a <= stage) & (stage < b) for a, b in own], axis=0)

    def choices(self, choose: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
        """Choose `size` numbers for each part on its evidence; NaN where that has one truth."""
        table, chosen = self.table, np.full((len(self.table.folds), size), np.nan)
        for parts, marked in self.lessons():
            truth = table.y_true[marked if table.weight is None else marked & (table.weight > 0)]
            if (truth != truth[:1]).any():
                chosen[parts] = choose(marked)
        return chosen

    def tested(self, table: Predictions, choices: np.ndarray) -> Predictions | None:
        """Leave out of a table of the same entries the parts that had nothing to learn from."""
        kept = ~np.isnan(choices[:, 0])[self.part]
        if not kept.any():
            return None
        return table if kept.all() else table.take(np.flatnonzero(kept))


def parts_of(table: Predictions, by_unit: bool) -> np.ndarray:
    """Return each prediction's part: its fold, or else one of as many sets of whole units."""
    if not by_unit:
        return table.fold
    return table.deal(len(table.folds)).codes


def _splits_units(table: Predictions) -> bool:
    """Whether the folds share so many groups, or rows, that they cannot hold one another out."""
    recur = table.group is not None or table.coverage["tested_again"]
    if table.folds.temporal or not recur:
        return False
    units = table.unit_codes
    if _lone_folds(table):  # each learns from the units that it does not test, so it needs some
        most = max(len(pd.unique(units[own])) for own in table.by_fold.members())
        return most > MOST_TESTED * len(pd.unique(units))
    return not nested_in(joint_codes(units, table.by_repeat.codes), table.fold)


def _knows_units(table: Predictions) -> bool:
    return table.group is not None or table.knows_rows


def _lone_folds(table: Predictions) -> bool:
    """Whether the repeats are no divisions of the rows, as under `ShuffleSplit`."""
    return len(table.folds) > 1 and bool((np.bincount(table.folds.repeats[1]) == 1).any())


def _others(part: np.ndarray, repeat: np.ndarray, most: int | None) -> Evidence:
    """Let each part learn from the rest of its repeat."""
    stage = np.argsort(np.argsort(repeat, kind="stable"))
    sizes = np.bincount(repeat)
    size, end = sizes[repeat], sizes.cumsum()[repeat]
    batch = -(-size // (most or size))
    own = stage - (stage - end + size) % batch
    spans = np.column_stack([end - size, own, np.minimum(own + batch, end), end])
    return Evidence(np.arange(len(repeat)), stage[part], spans.reshape(-1, 2, 2))


def _earlier(table: Predictions, batch: int) -> Evidence:
    """Let each fold learn from the predictions whose truth was known when it began."""
    n_folds = len(table.folds)
    clock = table.positions if table.times is None else instants(table.times)
    starts = pd.Series(clock).groupby(table.fold).min()
    # A fold without predictions takes its place just before the next one.
    starts = starts.to_numpy()[starts.index.searchsorted(range(n_folds)).clip(max=len(starts) - 1)]
    order = np.argsort(starts, kind="stable")
    rank, known_from = np.argsort(order), starts[order].searchsorted(clock, "right")
    if table.folds.first_trained is not None:  # a gap or a late label hides a row for longer
        known_from = np.maximum(
            known_from, np.append(rank, n_folds)[table.folds.first_trained[table.positions]]
        )
    spans = np.column_stack([np.zeros_like(rank), rank - rank % batch + 1])
    return Evidence(np.arange(n_folds), known_from, spans[:, None])
