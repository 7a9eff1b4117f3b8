"""Whatever is learnt from the predictions comes with a held-out score.

`CrossFit` learns a step of `core.steps` on all predictions, for use on new rows. It learns it
again for each fold, never from a unit that the fold tests, nor from the fold's own time or later.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..core.columns import joint_codes, nested_in
from ..core.predictions import Predictions
from ..core.segments import code_type
from ..core.steps import HELD_OUT, Step
from ..core.types import Estimator
from ..inference.intervals import paired_test, uncertainty_of
from ..metrics.metric import Metric
from ..metrics.scoring import Record
from ..report.cells import number
from ..report.document import Column, Document, Section, Table
from ..report.layouts import Printed

MOST_TESTED = 0.75  # the share of units that a random split may test and still learn from the rest
MOST_BATCHES = 20  # past so many folds in a repeat, neighbouring folds share one slow fit
ENOUGH_TESTS = 2  # many random splits learn from a sample of splits that tests each unit so often

# The parameters for all entries, and a row of them for each part: NaN if it had nothing to learn.
Learnt = tuple[np.ndarray, np.ndarray]
Result = TypeVar("Result")  # `CVResult`, which this layer cannot import


class CrossFit:
    """Learns a step, and applies it to each part of a table as the other parts would have it."""

    def __init__(
        self,
        table: Predictions,
        learn: Callable[["HoldOut"], Learnt],
        make_step: Callable[[tuple[float, ...]], Step],
    ) -> None:
        hold_out = HoldOut(table)
        parameters, self.fold_parameters = learn(hold_out)
        self.step = step = make_step(tuple(parameters.tolist()))
        self.is_tested = ~np.isnan(self.fold_parameters[:, 0])[hold_out.part]
        self.applied = replace(table, in_sample=None).with_step(step)  # its scores are too good
        by_part = replace(
            step,
            description=f"{step.description}{HELD_OUT}each fold's {step.kind} was chosen "
            "without its rows.",
            fold_parameters=tuple(map(tuple, self.fold_parameters.tolist())),
            by_unit=hold_out.by_unit,
        )
        self.held_out = self.on_tested(table).with_step(by_part) if self.is_tested.any() else None

    def on_tested(self, table: Predictions) -> Predictions:
        """Keep the held-out entries of a table that has all of them. With none, keep it whole."""
        if self.is_tested.all() or not self.is_tested.any():
            return table
        return table.take(np.flatnonzero(self.is_tested))

    def record(self, source: Record, *metrics: Metric) -> Record | None:
        """Return the record to report. It shows these metrics, and then the source's."""
        return None if self.held_out is None else source.with_table(self.held_out).led_by(*metrics)

    def verdict(self, metric: Metric, subject: str, rival: Predictions, rival_name: str) -> str:
        """Say whether the held-out score is really better than a rival's on the same entries."""
        assert self.held_out is not None
        own, other = uncertainty_of(self.held_out, metric), uncertainty_of(rival, metric)
        test = paired_test(own, other)
        if np.isnan(test.p_value):
            return f"The {subject} was not tested against {rival_name}. {test.reason}"
        gap, low, high = (
            number(value, least=5e-5) for value in (abs(test.difference), test.low, test.high)
        )
        way = "higher" if test.difference > 0 else "lower"
        worth = "better" if metric.merit(own.headline) > metric.merit(other.headline) else "worse"
        beside = f"{gap} {way} ({worth}) than" if test.difference else "the same as"
        chance = "is more than" if test.p_value < 0.05 else "could be"
        return (
            f"The {subject}'s {metric.name} is {beside} that of {rival_name}. That {chance} "
            f"chance: the 95% interval of the difference is {low} to {high}."
        )

    def printout(self, title: str, columns: Sequence[Column], notes: Sequence[str]) -> Document:
        """Gather the step's own table and notes, and add what the held-out score leaves out."""
        notes = list(notes)
        if self.held_out is None:
            notes.append("There is no held-out score, since no fold has other rows to learn from.")
        elif n_rows := self.held_out.coverage["never_tested"]:
            notes.append(
                f"The held-out score leaves out {n_rows:,} rows, which no fold tested or whose "
                "fold had nothing to learn from."
            )
        if 0 < (untested := np.count_nonzero(~self.is_tested)) < len(self.is_tested):
            notes.append(
                f"The folds with nothing to learn from made {untested:,} predictions, which all "
                "the figures above leave out."
            )
        if self.applied.folds.failed:
            notes.append("This result is partial: some folds failed.")
        return Document(title, [Section(tables=[Table(columns)], notes=notes)])


class LearntStep(Printed):
    """Base of what users get for a `CrossFit`. It prints, shows in a notebook, and ships."""

    _applied: Record  # with the step as it was learnt on all predictions

    def to_estimator(self, model: Estimator | Mapping[Hashable, Estimator]) -> Estimator:
        """Return the estimator to ship, as `held_out.to_estimator` does.

        Parameters
        ----------
        model : estimator or dict
            The model that was validated or, for a blend, each member's by its name.
        """
        from .shipping import to_estimator  # stored predictions need no scikit-learn until now

        return to_estimator(self._applied, model)


def origin_of(record: Record) -> dict[str, Any]:
    """Return a record's provenance, with the values that its folds chose for some parameters."""
    return {**record.provenance, "chosen": list(record.table.folds.params)}


def part_by_part(learn: Callable[[np.ndarray], np.ndarray], hold_out: "HoldOut") -> Learnt:
    """Learn with a function that finds parameters on the entries at some positions."""
    table = hold_out.table
    parameters = learn(np.arange(len(table)))
    fold_parameters = np.full((len(table.folds), len(parameters)), np.nan)
    for parts, entries in hold_out.batches():
        if has_variety(table, entries):
            fold_parameters[parts] = learn(entries)
    return parameters, fold_parameters


def has_variety(table: Predictions, entries: np.ndarray) -> bool:
    """Whether some entries differ in their truth. A single class or value teaches nothing."""
    truth = table.y_true[table.with_weight(entries)]
    return bool((truth != truth[:1]).any())


class Evidence(NamedTuple):
    """The entries that each of some parts may learn from.

    Each entry has a *stage*, such as its fold or when its truth became known, and a part learns
    from some ranges of stages. A mask for each part would be too large with thousands of folds.
    """

    parts: np.ndarray
    stage: np.ndarray  # of each of `HoldOut.sources`
    spans: np.ndarray  # (parts, spans, 2): the first stage, and the one past the last

    @classmethod
    def marked(cls, mask: np.ndarray, part: int = 0) -> "Evidence":
        """Let one part learn from the entries that are marked."""
        return cls(np.array([part]), mask.view(np.uint8), np.array([[[1, 2]]]))


class HoldOut:
    """Divides a table into parts that learn from each other: folds or, `by_unit`, sets of units."""

    def __init__(self, table: Predictions) -> None:
        self.table, self.by_unit = table, _folds_share_units(table)
        self.part = table.deal(len(table.folds)).codes if self.by_unit else table.fold
        knows_units = table.group is not None or table.knows_rows
        self.by_split = knows_units and not self.by_unit and _has_random_splits(table)
        # The entries that parts learn from. Every random split reads them, so many get a sample.
        are_many = self.by_split and len(table.folds) > MOST_BATCHES
        self.sources = _covering_splits(table) if are_many else np.arange(len(table))

    def evidence(self, most: int | None = None) -> Iterator[Evidence]:
        """Say what each part learns from, with neighbours in at most `most` batches a repeat."""
        table = self.table
        if table.folds.temporal:
            yield _earlier_rows(table, most)
        elif self.by_unit:
            yield _rest_of_repeat(self.part, np.zeros(len(table.folds), dtype=np.intp), most)
        elif self.by_split:
            units, of_sources = table.unit_codes, table.unit_codes[self.sources]
            for fold, own in enumerate(table.by_fold.members()):
                yield Evidence.marked(~np.isin(of_sources, units[own]), fold)
        else:
            yield _rest_of_repeat(self.part, table.folds.repeats[1], most)

    def batches(self, most: int = MOST_BATCHES) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each set of parts that learn from the same entries, and those entries."""
        sizes = np.bincount(self.part, minlength=len(self.table.folds))
        for parts, stage, spans in self.evidence(most):
            order = np.argsort(stage.astype(code_type(len(sizes) + 2)), kind="stable")
            distinct, batch_of_part = np.unique(spans, axis=0, return_inverse=True)
            for batch, runs in enumerate(stage[order].searchsorted(distinct)):
                own_parts = parts[batch_of_part.ravel() == batch]
                if sizes[own_parts].any():
                    yield own_parts, self.sources[np.concatenate([order[a:b] for a, b in runs])]


def _folds_share_units(table: Predictions) -> bool:
    """Whether the folds share so many groups, or rows, that they cannot hold one another out."""
    if table.folds.temporal or (table.group is None and not table.coverage["tested_again"]):
        return False
    units = table.unit_codes
    if _has_random_splits(table):  # each learns from the units that it does not test
        most = max(len(pd.unique(units[own])) for own in table.by_fold.members())
        return most > MOST_TESTED * len(pd.unique(units))
    return not nested_in(joint_codes(units, table.by_repeat.codes), table.fold)


def _has_random_splits(table: Predictions) -> bool:
    """Whether some repeat is a single fold, as under `ShuffleSplit`."""
    sizes = np.bincount(table.folds.repeats[1])
    return len(table.folds) > 1 and not table.folds.temporal and bool((sizes == 1).any())


def _covering_splits(table: Predictions) -> np.ndarray:
    """Draw splits until each unit has enough tests, skip those that add none, and list the entries.

    Splits stay whole, since a mean over folds would give a remnant as much say as any other.
    """
    turn = pd.Series(np.random.default_rng(0).permutation(len(table.folds))[table.fold])
    is_needed = turn.groupby(table.unit_codes).rank(method="dense") <= ENOUGH_TESTS
    return np.flatnonzero(turn.isin(turn[is_needed]))


def _rest_of_repeat(part: np.ndarray, repeat: np.ndarray, most: int | None) -> Evidence:
    """Let each part learn from the parts of its repeat that come before and after its batch."""
    stage = np.argsort(np.argsort(repeat, kind="stable"))
    sizes = np.bincount(repeat)
    size, end = sizes[repeat], sizes.cumsum()[repeat]
    start, batch_size = end - size, -(-size // (most or size))
    batch_start = stage - (stage - start) % batch_size
    spans = np.column_stack([start, batch_start, np.minimum(batch_start + batch_size, end), end])
    return Evidence(np.arange(len(repeat)), stage[part], spans.reshape(-1, 2, 2))


def _earlier_rows(table: Predictions, most: int | None) -> Evidence:
    """Let each fold learn from the entries whose truth was known when its batch began."""
    n_folds, clock = len(table.folds), table.rows.steps[table.positions]
    # A fold without predictions takes its place just before the next one.
    is_empty = table.by_fold.sizes() == 0
    starts = pd.Series(table.first_steps).mask(is_empty).bfill().ffill().to_numpy()
    order = np.argsort(starts, kind="stable")
    rank, known_from = np.argsort(order), starts[order].searchsorted(clock, "right")
    if table.folds.first_trained is not None:  # a gap or a late label hides a row for longer
        first_trained = table.folds.first_trained[table.positions]
        known_from = np.maximum(known_from, np.append(rank, n_folds)[first_trained])
    batch_start = rank - rank % math.ceil(n_folds / (most or n_folds))
    spans = np.column_stack([np.zeros_like(rank), batch_start + 1])
    return Evidence(np.arange(n_folds), known_from, spans[:, None])
