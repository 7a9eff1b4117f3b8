"""Draw the splits once, and learn all that can be known of them before any fit."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import (
    RepeatedStratifiedKFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from ..core.columns import count_rows, encode, index_of
from ..core.design import Folds
from ..core.limits import MAX_PREDICTIONS, check_limit
from ..core.predictions import Predictions
from ..core.rows import Rows, check_aligned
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
from ..core.task import Outputs, Task
from ..core.tasks import read_truth
from ..temporal.times import instants
from ..temporal.walk_forward import WalkForward
from .guards import check_folds, examined, index_dates
from .splitters import choose_splitter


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
        truth = self.rows
        columns: dict[str, Any] = {} if truth.group is None else {"group": truth.groups}
        if self.folds.temporal:
            columns["time"] = instants(truth.time) if truth.time is not None else range(len(truth))
        return pd.DataFrame(columns)

    def table(self, outputs: Sequence[Outputs | None]) -> Predictions:
        """Join the outputs of each fold that has any."""
        done = [fold for fold, output in enumerate(outputs) if output is not None]
        table = self._all_tested if len(done) == len(outputs) else self._tested(done)
        parts = [output for output in outputs if output is not None]
        return table.with_outputs(Outputs.join(parts) if parts else Outputs(table.task))

    @cached_property
    def _all_tested(self) -> Predictions:
        return self._tested(list(range(len(self.splits))))

    def _tested(self, folds: list[int]) -> Predictions:
        sizes = [len(self.splits[fold].test) for fold in folds]
        fold = np.repeat(np.array(folds, dtype=code_type(len(self.splits))), sizes or 0)
        rows = np.empty(len(fold), dtype=np.intp)  # filled in place: it may be very large
        for number, size, stop in zip(folds, sizes, np.cumsum(sizes), strict=True):
            rows[stop - size : stop] = self.splits[number].test
        return Predictions.of(self.rows, rows, fold=fold, folds=self.folds)


def read_rows(
    X: Any, y: Any, *, task: str | None = None, groups: Any = None, sample_weight: Any = None
) -> Rows:
    """Read each input row. The task "other" keeps no truth, as for clustering."""
    found = Task.read(X, "X") if y is None else read_truth(y, "y", task=task)
    return Rows.of(*found, index_of(X, y), sample_weight=sample_weight, groups=groups)


def check_rows(X: Any, y: Any, params: Mapping[str, Any], **per_row: Any) -> None:
    """Refuse per-row input that is out of step with X, fit parameters included."""
    n_rows = count_rows(X, "X")
    columns = {
        f"params[{name!r}]": value
        for name, value in params.items()
        if index_of(value) is not None and len(value) == n_rows
    }
    check_aligned(X=X, y=y, **per_row, **columns)


def safe_plan(
    cv: Any, X: Any, y: Any, truth: Rows, split_params: Mapping[str, Any], classifier: bool
) -> Plan:
    """Plan folds that keep groups whole and leak nothing, or refuse."""
    if truth.group is None and (groups := split_params.get("groups")) is not None:
        encode(groups, "groups")  # groups that could not be read must not be ignored
    splitter = choose_splitter(cv, truth, classifier=classifier)
    with warnings.catch_warnings():
        # Whether groups stay whole is checked below, on the splits themselves.
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        plan = make_plan(splitter, draw(splitter, X, y, truth, split_params), X, truth)
    check_folds(plan)
    return plan


def draw(
    splitter: Any, X: Any, y: Any, truth: Rows, params: Mapping[str, Any]
) -> Iterable[tuple[Any, Any]]:
    """Ask the splitter for its pairs of train and test rows, once the first is wanted."""
    if type(splitter) in (StratifiedKFold, RepeatedStratifiedKFold) and truth.task.has_classes:
        y = truth.truth  # the same folds, without sorting text
    yield from splitter.split(X, y, **params)


def make_plan(splitter: Any, pairs: Iterable[tuple[Any, Any]], X: Any, truth: Rows) -> Plan:
    """Store the splits, and describe them."""
    n_rows, task = len(truth), truth.task
    _check_size(n_rows * getattr(splitter, "n_repeats", 1))  # before a single split is drawn
    timeline = splitter.timeline(X) if hasattr(splitter, "timeline") else None
    if timeline and type(splitter) is WalkForward:
        pairs = timeline.splits()  # the same, without reading the times again
    dates = timeline.time if timeline else truth.time
    if dates is None:
        dates = index_dates(X)
    clock = None if dates is None else instants(dates)
    by_time = None if clock is None else RowOrder.by(clock)
    bins, store = Bins(n_rows, by_time), RowStore(n_rows)
    splits, layout, unseen, n_tested = [], [], {}, 0
    forward_in_rows, forward_in_time = True, clock is not None
    for fold, pair in enumerate(pairs):
        train = read_positions(pair[0], n_rows, f"The training set of fold {fold}")
        test = read_positions(pair[1], n_rows, f"The test set of fold {fold}")
        n_tested += len(test)
        one_size = isinstance(splitter, ShuffleSplit | StratifiedShuffleSplit)
        _check_size(len(test) * splitter.n_splits if one_size else n_tested)
        splits.append(Split.of(train, test, n_rows, by_time, store))
        layout.append([bins.percent(train), bins.percent(test)])
        if task.has_classes:
            seen = mask_of(truth.truth[train], len(task.labels))
            if not seen.all():
                unseen[fold] = task.labels[~seen]
        if len(train) and len(test):
            forward_in_rows = forward_in_rows and train.max() < test.min()
            if forward_in_time and clock is not None:
                forward_in_time = clock[train].max() < clock[test].min()
    if not splits:
        raise ValueError("cv gave no splits. A generator of splits can be used only once.")
    temporal = bool(timeline) or (len(splits) > 1 and bool(forward_in_rows or forward_in_time))
    shuffles = getattr(splitter, "shuffle", hasattr(splitter, "random_state"))
    folds = Folds(
        names=timeline.names if timeline else np.arange(len(splits)),
        # Test windows that overlap in time are one pass over it, not repeats of one another.
        repeat=np.zeros(len(splits), dtype=np.intp) if temporal else number_repeats(splits),
        temporal=temporal,
        shuffled_dates=dates is not None and not temporal and bool(shuffles),
        unseen=unseen,
        layout=np.array(layout),
        splits=kept_splits(splits),
        first_trained=_first_trained(splits) if temporal else None,
        notes=timeline.notes if timeline else (),
    )
    truth = replace(
        truth, time=pd.Index(dates, copy=True) if temporal and dates is not None else None
    )
    return examined(Plan(truth, splits, folds, splitter), X, dates, bool(shuffles))


def _check_size(n_predictions: int) -> None:
    check_limit(n_predictions, MAX_PREDICTIONS, "predictions", "Use fewer splits or repeats.")


def _first_trained(splits: list[Split]) -> np.ndarray:
    first = np.full(splits[0].n_rows, len(splits), dtype=code_type(len(splits) + 1))
    for fold in reversed(range(len(splits))):
        first[splits[fold].train] = fold
    return first
