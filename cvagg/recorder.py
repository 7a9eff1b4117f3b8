"""`PooledCV`: any splitter, plus a recorder for a training loop of your own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.multiclass import type_of_target

from .core.columns import as_array, check_aligned, count_rows
from .core.outputs import (
    FIELD_OF_METHOD,
    Outputs,
    join_outputs,
    name_scores,
    read_predicted,
    read_scores,
)
from .core.splits import read_positions
from .core.target import looks_continuous
from .engine.fingerprint import data_digest
from .engine.leaks import safe_plan
from .engine.plan import Plan, read_rows
from .engine.provenance import provenance
from .result import CVResult
from .splitters.base import SplitterWrapper, choose_splitter


class Fold:
    """One fold of `PooledCV.folds`.

    Attributes
    ----------
    index : int
        The fold's position.
    name : int or str
        Its name in the result.
    train, test : numpy.ndarray
        Row positions.
    """

    def __init__(self, plan: Plan, index: int, kinds: set[tuple[bool, bool]]) -> None:
        self.index, self.name = index, plan.folds.name(index)
        self._truth, self._split = plan.truth, plan.splits[index]
        self._kinds = kinds  # whether y_pred and y_score were given; all folds share it
        self._batches: list[tuple[np.ndarray, Outputs]] = []
        self._order = np.argsort(self._split.test, kind="stable")
        self._sorted_test = self._split.test[self._order]
        self._recorded = np.zeros(len(self._order), dtype=bool)

    @property
    def train(self) -> np.ndarray:
        """The positions of the training rows."""
        return self._split.train

    @property
    def test(self) -> np.ndarray:
        """The positions of the test rows."""
        return self._split.test.copy()

    def __repr__(self) -> str:
        return f"<fold {self.name}: {self._recorded.sum():,} of {len(self._order):,} rows recorded>"

    def record(self, y_pred: Any = None, *, y_score: Any = None, rows: Any = None) -> None:
        """Record predictions for the test rows, or for a batch of them.

        A call that raises records nothing.

        Parameters
        ----------
        y_pred : array-like, optional
            Predicted labels or values.
        y_score : array-like, optional
            Probabilities or margins, as `from_predictions` takes them.
        rows : array-like, optional
            The batch's positions in X, taken from `test`. By default, all of `test` in its order.
        """
        if y_pred is None and y_score is None:
            raise ValueError("Pass y_pred, y_score or both.")
        truth = self._truth
        positions = self._split.test if rows is None else read_positions(rows, truth.n_rows, "rows")
        if rows is None and count_rows(y_score if y_pred is None else y_pred, "y_pred") != len(
            positions
        ):
            raise ValueError(
                f"Fold {self.name} tests {len(positions):,} rows. Record one prediction for each, "
                "or pass rows= with a batch's positions."
            )
        places = self._places(positions)
        tested = positions if truth.index is None else truth.index[positions].to_series()
        check_aligned(rows=tested, y_pred=y_pred, y_score=y_score)
        outputs = Outputs(truth.target)
        if y_pred is not None:
            outputs = read_predicted(y_pred, truth.target, truth.y_true[positions].shape)
        if y_score is not None:
            outputs = read_scores(y_score, outputs)
        kind = (y_pred is not None, y_score is not None)
        if self._kinds - {kind}:
            raise ValueError("Record the same things each time: y_pred, y_score or both.")
        self._kinds.add(kind)
        self._batches.append((places, outputs))
        self._recorded[places] = True

    def _places(self, positions: np.ndarray) -> np.ndarray:
        """Return where each row stands in `test`."""
        found = np.searchsorted(self._sorted_test, positions).clip(max=len(self._order) - 1)
        if len(foreign := positions[self._sorted_test[found] != positions]):
            raise ValueError(
                f"Row {foreign[0]} is not a test row of fold {self.name}. Pass positions in X, "
                "taken from fold.test."
            )
        places = self._order[found]
        distinct, times = np.unique(places, return_counts=True)
        if len(twice := distinct[(times > 1) | self._recorded[distinct]]):
            row = self._split.test[twice[0]]
            raise ValueError(f"Row {row} is recorded twice in fold {self.name}. Record it once.")
        return places

    def _outputs(self) -> Outputs:
        if len(missed := self._split.test[~self._recorded]):
            raise ValueError(
                f"Fold {self.name} lacks predictions for {len(missed):,} of its "
                f"{len(self._order):,} test rows, first row {missed[0]}. Record them; a data "
                "loader may have dropped its last batch."
            )
        joined = join_outputs([outputs for _, outputs in self._batches])
        order = np.argsort(np.concatenate([places for places, _ in self._batches]))
        fields = {name: getattr(joined, name) for name in FIELD_OF_METHOD.values()}
        return replace(joined, **{k: v[order] for k, v in fields.items() if v is not None})


class PooledCV(SplitterWrapper):
    """Wrap a splitter, and record the predictions of a training loop of your own.

    The wrapper is also valid as `cv=` anywhere in scikit-learn or cvagg.

    Parameters
    ----------
    cv : int, splitter or iterable of (train, test), default 5
        A number gives folds that are stratified where `y` holds classes.
    """

    def __init__(self, cv: Any = 5) -> None:
        self.cv = list(cv) if isinstance(cv, Iterator) else cv
        self._run: tuple[Plan, list[Fold], dict[str, Any]] | None = None

    def __repr__(self) -> str:
        inner = f"<{len(self.cv)} splits>" if isinstance(self.cv, list) else repr(self.cv)
        return f"PooledCV({inner})"

    def __reduce__(self) -> tuple[Any, ...]:
        return PooledCV, (self.cv,)  # a copy for a search or a worker needs no recording

    def split(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Iterator[Any]:
        """Yield the wrapped splitter's pairs of train and test positions."""
        return self._splitter(X, y, groups).split(X, y, groups, **params)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **params: Any) -> int:
        """Return the wrapped splitter's number of folds."""
        return int(check_cv(self.cv).get_n_splits(X, y, groups, **params))

    def get_metadata_routing(self) -> Any:
        """Request what the wrapped splitter requests."""
        return get_routing_for_object(check_cv(self.cv))

    def _splitter(self, X: Any, y: Any, groups: Any) -> Any:
        if not isinstance(self.cv, Integral):
            return check_cv(self.cv)
        classes = y is not None and type_of_target(y) in ("binary", "multiclass")
        classes = classes and not looks_continuous(as_array(y, "y"))
        truth = read_rows(X, y, regression=False if classes else None, groups=groups)
        return choose_splitter(self.cv, truth, classifier=classes, grouped=True)

    def folds(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        pos_label: Any = None,
        sample_weight: Any = None,
        tags: Mapping[str, Any] | None = None,
    ) -> list[Fold]:
        """Draw the splits, and start a new recording.

        Parameters
        ----------
        X, y : array-like
            Features and truth. `y` means regression if it holds fractions or mostly distinct
            numbers, or if it is of a floating type and has more than two values.
        groups, pos_label, sample_weight, tags : optional
            As in `evaluate`.

        Returns
        -------
        list of Fold
            Each has `train` and `test` positions, and `record`.
        """
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
        values = as_array(y, "y")
        floats = values.dtype.kind == "f" and len(np.unique(np.asarray(values))) > 2
        regression = pos_label is None and (floats or looks_continuous(values))
        truth = read_rows(X, y, regression=regression, groups=groups, sample_weight=sample_weight)
        truth = replace(truth, target=truth.target.with_positive(pos_label))
        plan = safe_plan(self.cv, X, y, truth, {"groups": groups}, classifier=not regression)
        kinds: set[tuple[bool, bool]] = set()
        folds = [Fold(plan, index, kinds) for index in range(len(plan.splits))]
        self._run = (
            plan,
            folds,
            provenance(splitter=plan.splitter, data=data_digest(X, y), tags=tags),
        )
        return list(folds)

    def result(self) -> CVResult:
        """Pool what was recorded. A test row without a prediction is an error."""
        if self._run is None:
            raise ValueError(
                "Nothing is recorded. Loop over cv.folds(X, y) and call fold.record(...), or let "
                "cvagg.evaluate(model, X, y, cv=cv) run the loop."
            )
        plan, folds, record = self._run
        table = plan.table([fold._outputs() for fold in folds])
        said = name_scores(Outputs(table.target, table.y_pred, margin=table.margin))
        return CVResult(table.with_outputs(said), None, record)
