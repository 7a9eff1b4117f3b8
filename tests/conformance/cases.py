"""Draw a case: a task, a design and a kind of index. Its data follow from its repr."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)

from .models import Classifier, MultilabelClassifier, QuantileRegressor, Regressor

N_ROWS = 80
ROWS = np.arange(N_ROWS)
PERIOD = 20
OUTPUTS = ["sea", "air", "land"]  # not sorted, so that sorting them by mistake shows

# A binary task's positive class is listed first. It is not always the one that sorts last.
LABELS = {
    "binary": [(1, 0), ("ill", "well"), (True, False), (3, 7), ("yes", "no")],
    "multiclass": [(0, 1, 2), ("mid", "low", "high"), (9, 2, 5)],
    "multilabel": [(1, 0), (True, False)],
    "regression": [()],
    "multi-output": [()],
    "quantiles": [()],
}


@dataclass(frozen=True)
class Design:
    splitter: Callable  # of a case; it returns a scikit-learn splitter or a list of splits
    learns_from: str = "its repeat"  # or "other units", or "the past"
    has_groups: bool = False
    is_sorted_by_time: bool = True


def _periods(case):
    starts = range(PERIOD, N_ROWS, PERIOD)
    return [(ROWS[case.time < t], ROWS[case.time // PERIOD == t // PERIOD]) for t in starts]


def _windows(case):
    return [(ROWS[:start], ROWS[start : start + 24]) for start in range(20, N_ROWS - 23, 12)]


def _random_splits(n_splits, test_size):
    return lambda case: ShuffleSplit(n_splits, test_size=test_size, random_state=case.seed)


DESIGNS = {
    "plain folds": Design(lambda case: KFold(3, shuffle=True, random_state=case.seed)),
    "groups": Design(lambda case: GroupKFold(3), has_groups=True),
    "repeats": Design(lambda case: RepeatedKFold(n_splits=2, n_repeats=2, random_state=case.seed)),
    "untested rows": Design(lambda case: PredefinedSplit((ROWS + case.seed) % 4 - 1)),
    "random splits": Design(_random_splits(3, 24), "other units"),
    "as many predictions as rows": Design(_random_splits(4, N_ROWS // 4), "other units"),
    "random groups": Design(
        lambda case: GroupShuffleSplit(3, test_size=0.35, random_state=case.seed),
        "other units",
        has_groups=True,
    ),
    "time series split": Design(lambda case: TimeSeriesSplit(3), "the past"),
    "walk forward": Design(_periods, "the past", is_sorted_by_time=False),
    # Stored predictions list their folds in time order, so this has a test of its own.
    "latest first": Design(lambda case: _periods(case)[::-1], "the past"),
    "overlapping windows": Design(_windows, "the past"),
}

INDEXES = {
    "none": lambda case: None,
    "range": lambda case: pd.RangeIndex(N_ROWS),
    "permuted integers": lambda case: pd.Index(case.rng("index").permutation(N_ROWS)),
    "text": lambda case: pd.Index([f"p{n}" for n in case.rng("index").permutation(N_ROWS)]),
    "dates": lambda case: pd.date_range("2024-01-01", periods=N_ROWS)[case.time],
    "levels": lambda case: pd.MultiIndex.from_product(
        [["south", "north"], range(N_ROWS // 2)], names=["site", "visit"]
    ),
    "duplicate labels": lambda case: pd.Index(ROWS % 30),
}


@dataclass(frozen=True)
class Case:
    task: str
    labels: tuple
    design_name: str
    index_kind: str
    is_weighted: bool
    seed: int

    def rng(self, purpose):
        return np.random.default_rng([self.seed, *purpose.encode()])

    @property
    def design(self):
        return DESIGNS[self.design_name]

    @property
    def has_classes(self):
        return self.task in ("binary", "multiclass")

    @property
    def is_regression(self):
        return self.task in ("regression", "multi-output", "quantiles")

    @property
    def quantiles(self):
        return QuantileRegressor.LEVELS if self.task == "quantiles" else None

    @property
    def declared(self):
        return {"pos_label": self.pos_label, "quantiles": self.quantiles}

    @property
    def is_over_time(self):
        return self.design.learns_from == "the past"

    @property
    def pos_label(self):
        return self.labels[0] if self.task == "binary" else None

    @cached_property
    def index(self):
        return INDEXES[self.index_kind](self)

    @cached_property
    def time(self):
        return ROWS if self.design.is_sorted_by_time else self.rng("time").permutation(N_ROWS)

    @cached_property
    def groups(self):
        return self.rng("groups").integers(20, size=N_ROWS) if self.design.has_groups else None

    @cached_property
    def weights(self):
        return self.rng("weights").uniform(0.2, 3, N_ROWS) if self.is_weighted else None

    @cached_property
    def features(self):
        return self.rng("features").normal(size=(N_ROWS, 4))

    @cached_property
    def splits(self):
        splitter = self.design.splitter(self)
        if isinstance(splitter, list):
            return splitter
        return list(splitter.split(ROWS, groups=self.groups))

    @cached_property
    def truth(self):
        """Every fold holds every class, since scikit-learn's scorers warn in a drop-in if not."""
        rng, parts = self.rng("truth"), [rows for split in self.splits for rows in split]
        while True:
            truth = self._draw_truth(rng)
            if all(
                (pd.DataFrame(truth[rows]).nunique() >= len(self.labels)).all() for rows in parts
            ):
                return truth

    def _draw_truth(self, rng):
        signal = self.features[:, :3] + rng.normal(0, 0.7, (N_ROWS, 3))
        if self.has_classes:
            return np.array(self.labels)[signal[:, : len(self.labels)].argmax(axis=1)]
        if self.task == "multilabel":
            return np.where(signal > 0.2, *self.labels)
        return signal if self.task == "multi-output" else signal[:, 0]

    def model(self, variant=0):
        if self.is_regression:
            return QuantileRegressor(variant) if self.quantiles else Regressor(variant)
        return Classifier(variant) if self.has_classes else MultilabelClassifier(variant)

    @property
    def X(self):
        return self.features if self.index is None else pd.DataFrame(self.features, self.index)

    @property
    def y(self):
        return labelled(self.truth, self.index)


def labelled(values, index):
    """Return values as a user with this index would hold them."""
    if values is None or index is None:
        return values
    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, OUTPUTS)


@st.composite
def cases(draw):
    # Binary tasks have the most operations.
    task = draw(st.sampled_from(["binary", "binary", *LABELS]))
    return Case(
        task,
        labels=draw(st.sampled_from(LABELS[task])),
        design_name=draw(st.sampled_from([name for name in DESIGNS if name != "latest first"])),
        index_kind=draw(st.sampled_from([*INDEXES])),
        is_weighted=draw(st.booleans()),
        seed=draw(st.integers(0, 99)),
    )
