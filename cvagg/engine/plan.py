"""Draw the splits once, and learn all that can be known of them before any fit."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from ..core.columns import MAX_PREDICTIONS, check_limit, encode
from ..core.design import Folds
from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import code_type
from ..core.splits import (
    Bins,
    RowOrder,
    RowStore,
    Split,
    kept_splits,
    mask_of,
    number_repeats,
    read_positions,
)
from ..core.task import Outputs
from ..metrics.headline import needs_centring
from ..temporal.times import instants
from ..temporal.walk_forward import WalkForward
from .guards import refuse, split_leaks
from .guards.copied_rows import copy_findings
from .guards.dated_rows import date_findings, index_dates
from .guards.same_folds import fingerprints
from .inputs import choose_splitter

FEWEST_PROBES, MOST_PROBES = 100, 1000
PROBED_SHARE = 0.1  # of the predictions
CENTRING_ROWS, MOST_CENTRING_PROBES = (20, 200), 50_000  # for each fold, and over all of them
STRATIFIED = model_selection.StratifiedKFold, model_selection.RepeatedStratifiedKFold
OF_ONE_SIZE = model_selection.ShuffleSplit, model_selection.StratifiedShuffleSplit


@dataclass(frozen=True, eq=False)
class Plan:
    """The input's rows, and the folds to fit on them."""

    rows: Rows
    splits: list[Split]
    folds: Folds
    splitter: Any

    @property
    def n_predictions(self) -> int:
        """The number of test rows over all folds."""
        return sum(len(split.test) for split in self.splits)

    @cached_property
    def row_design(self) -> pd.DataFrame:
        """Each input row's `group`, and under time folds a number for its `time`."""
        rows = self.rows
        columns: dict[str, Any] = {} if rows.group is None else {"group": rows.groups}
        if self.folds.temporal:
            columns["time"] = instants(rows.time) if rows.time is not None else range(len(rows))
        return pd.DataFrame(columns)

    @cached_property
    def design(self) -> Predictions:
        """The test rows of every fold, with no outputs yet."""
        return self._design_of(range(len(self.splits)))

    def table(self, outputs: Mapping[int, Outputs]) -> Predictions:
        """Join the outputs of some folds. The other folds are left empty."""
        folds = sorted(outputs)
        design = self.design if len(folds) == len(self.splits) else self._design_of(folds)
        return design.with_outputs(Outputs.join([outputs[f] for f in folds])) if folds else design

    def _design_of(self, folds: Sequence[int]) -> Predictions:
        sizes = [len(self.splits[fold].test) for fold in folds]
        fold = np.repeat(np.array(folds, dtype=code_type(len(self.splits))), sizes or 0)
        tested = np.empty(len(fold), dtype=np.intp)  # filled in place: it may be very large
        for number, size, stop in zip(folds, sizes, np.cumsum(sizes), strict=True):
            tested[stop - size : stop] = self.splits[number].test
        return Predictions.of(self.rows, tested, fold=fold, folds=self.folds)

    def with_probes(self, *, for_stability: bool = True) -> "Plan":
        """Have fold models also predict some rows that they train on and other folds test.

        The last fold's show how stable the learner is. Where ranks are pooled, every fold's show
        the level of its scores. The rows are drawn evenly over the classes.
        """
        *others, last = self.splits
        for_centring = bool(others and len(self.rows.task.labels)) and needs_centring(self.design)
        if not (for_centring or (for_stability and others and self.rows.task.is_pooled)):
            return self
        n_rows = len(self.rows)
        if for_centring:
            probe = np.unique(self.design.positions)
            count = int(np.clip(MOST_CENTRING_PROBES // len(self.splits), *CENTRING_ROWS))
        else:
            tested = mask_of(np.concatenate([split.test for split in others]), n_rows)
            probe = np.flatnonzero(tested & mask_of(last.train, n_rows))
            count = int(np.clip(PROBED_SHARE * self.n_predictions, FEWEST_PROBES, MOST_PROBES))
        if len(probe) > count:
            keys = np.random.default_rng(0).standard_exponential(len(probe))
            if self.rows.task.has_classes:
                classes = self.rows.truth[probe]
                keys *= np.bincount(classes)[classes]
            probe = np.sort(probe[np.argpartition(keys, count)[:count]])
        splits = [*self.splits]
        for fold in range(0 if for_centring else len(others), len(splits)):
            if len(own := probe[mask_of(splits[fold].train, n_rows)[probe]]):
                splits[fold] = replace(splits[fold], probe=own)
        return replace(self, splits=splits)

    def in_sample(self, table: Predictions, probed: Mapping[int, Outputs]) -> Predictions:
        """Join what some folds' models gave for their probes, on the rows and folds of a table."""
        probes: list[Any] = [self.splits[fold].probe for fold in probed]
        fold = np.repeat(np.array([*probed], table.fold.dtype), [*map(len, probes)])
        design = Predictions.of(table.rows, np.concatenate(probes), fold=fold, folds=table.folds)
        return design.with_outputs(Outputs.join([*probed.values()]).under(table.task))


def safe_plan(
    cv: Any, X: Any, y: Any, rows: Rows, split_params: Mapping[str, Any], classifier: bool
) -> Plan:
    """Plan folds that keep groups whole and leak nothing, or refuse."""
    if rows.group is None and (groups := split_params.get("groups")) is not None:
        encode(groups, "groups")  # groups that could not be read must not be ignored
    splitter = choose_splitter(cv, rows, classifier=classifier)
    with warnings.catch_warnings():
        # Whether groups stay whole is checked below, on the splits themselves.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        plan = make_plan(splitter, draw(splitter, X, y, rows, split_params), X, rows)
    refuse(split_leaks(plan))
    return plan


def draw(
    splitter: Any, X: Any, y: Any, rows: Rows, params: Mapping[str, Any]
) -> Iterable[tuple[Any, Any]]:
    """Ask the splitter for its pairs of train and test rows, once the first is wanted."""
    if type(splitter) in STRATIFIED and rows.task.has_classes:
        y = rows.truth  # the same folds, without sorting text
    yield from splitter.split(X, y, **params)


def make_plan(splitter: Any, pairs: Iterable[tuple[Any, Any]], X: Any, rows: Rows) -> Plan:
    """Store the splits, and describe them."""
    n_rows, task = len(rows), rows.task
    _check_size(n_rows * getattr(splitter, "n_repeats", 1))  # before a single split is drawn
    timeline = splitter.timeline(X) if hasattr(splitter, "timeline") else None
    if timeline and type(splitter) is WalkForward:
        pairs = timeline.splits()  # the same, without reading the times again
    dates = timeline.time if timeline else rows.time
    if dates is None:
        dates = index_dates(X)
    clock = None if dates is None else instants(dates)
    by_time = None if clock is None else RowOrder.by(clock)
    bins, store = Bins(n_rows, by_time), RowStore(n_rows)
    splits, layout, unseen, n_tested = [], [], {}, 0
    forward = [] if timeline else [t for t in (np.arange(n_rows), clock) if t is not None]
    for fold, pair in enumerate(pairs):
        train = read_positions(pair[0], n_rows, f"The training set of fold {fold}")
        test = read_positions(pair[1], n_rows, f"The test set of fold {fold}")
        n_tested += len(test)
        _check_size(
            len(test) * splitter.n_splits if isinstance(splitter, OF_ONE_SIZE) else n_tested
        )
        splits.append(Split.of(train, test, n_rows, by_time, store))
        layout.append([bins.percent(train), bins.percent(test)])
        if task.has_classes and not (seen := mask_of(rows.truth[train], len(task.labels))).all():
            unseen[fold] = task.labels[~seen]
        if len(train) and len(test):  # keep the orders in which every fold tests after it trains
            forward = [t for t in forward if t[train].max() < t[test].min()]
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    temporal = bool(timeline or (len(splits) > 1 and forward))
    shuffles = bool(getattr(splitter, "shuffle", hasattr(splitter, "random_state")))
    by_group = rows.group is not None and not (temporal or shuffles)  # and so not by row order
    on_dates = () if by_group else date_findings(X, dates, splits, temporal, shuffles)
    folds = Folds(
        names=timeline.names if timeline else _names(splits, None if temporal else rows),
        # Test windows that overlap in time are one pass over it, not repeats of one another.
        repeat=np.zeros(len(splits), dtype=np.intp) if temporal else number_repeats(splits),
        temporal=temporal,
        shuffled_dates=dates is not None and not temporal and shuffles,
        unseen=unseen,
        layout=np.array(layout),
        splits=kept_splits(splits),
        first_trained=_first_trained(splits, clock) if temporal else None,
        notes=timeline.notes if timeline else (),
        findings=(*on_dates, *copy_findings(X, rows, splits)),
    )
    time = pd.Index(dates, copy=True) if temporal and dates is not None else None
    return Plan(replace(rows, time=time, fingerprints=fingerprints(X)), splits, folds, splitter)


def _names(splits: list[Split], rows: Rows | None) -> np.ndarray:
    """Name folds that each test one group of their own for it, and number any others."""
    numbers = np.arange(len(splits))
    if rows is None or rows.group is None or rows.group_names is None or len(splits) < 2:
        return numbers
    tested = [np.unique(rows.group[split.test]) for split in splits]
    if {*map(len, tested)} != {1} or len(np.unique(tested)) < len(splits):
        return numbers
    names = rows.group_names[np.concatenate(tested)]
    # A fold is also asked for by its position, so no name may be the position of another fold.
    if pd.Index(names).isin(numbers).any() and not np.array_equal(names, numbers):
        return np.array([f"group {name}" for name in names], dtype=object)
    return names


def _check_size(n_predictions: int) -> None:
    check_limit(n_predictions, MAX_PREDICTIONS, "predictions", "Use fewer splits or repeats.")


def _first_trained(splits: list[Split], clock: np.ndarray | None) -> np.ndarray:
    """Find the earliest fold that trains on each row, in whatever order the folds are listed."""
    first = np.full(splits[0].n_rows, len(splits), dtype=code_type(len(splits) + 1))
    tested = (split.test if clock is None else clock[split.test] for split in splits)
    starts = [times.min() if len(times) else np.inf for times in tested]
    for fold in np.argsort(starts, kind="stable")[::-1]:
        first[splits[fold].train] = fold
    return first
