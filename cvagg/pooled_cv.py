"""`PooledCV`: any splitter, plus a recorder for a training loop of your own."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .core.columns import as_array, count_rows
from .core.design import NOT_RECORDED
from .core.fingerprint import fingerprint
from .core.provenance import read_tags
from .core.rows import check_aligned
from .core.score_columns import complete_scores, read_scores
from .core.splits import read_positions
from .core.task import Outputs
from .core.tasks import Regression, TaskLike, are_estimates, task_of_values
from .core.types import CV, Label, PerRow
from .engine.inputs import SplitterWrapper, choose_splitter, read_rows
from .engine.plan import safe_plan
from .engine.run import Run
from .engine.spec import FitSpec, FoldResult
from .evaluation import reuse_folds
from .metrics.scoring import Record, Scoring
from .result import CVResult, record_of


class Recording:
    """Collects a run's predictions batch by batch, so that each test row is recorded just once."""

    def __init__(self, run: Run, *, task_is_declared: bool) -> None:
        self.run, self._task_is_declared = run, task_is_declared
        self._tests = [split.test for split in run.plan.splits]
        self._orders = [np.argsort(test, kind="stable") for test in self._tests]
        self._recorded = [np.zeros(len(test), dtype=bool) for test in self._tests]
        self._batches: list[list[tuple[np.ndarray, Outputs]]] = [[] for _ in self._tests]
        self.current = 0  # the fold that the loop was last seen at
        self._form: tuple[bool, bool, int] | None = None  # y_pred, y_score, a single column's class

    def add(self, fold: int, y_pred: Any, y_score: Any, positions: Any) -> None:
        """Check a batch, and only then keep it."""
        rows, test = self.run.plan.rows, self._tests[fold]
        if y_pred is None and y_score is None:
            raise ValueError("Pass y_pred, y_score or both.")
        size = count_rows(y_score, "y_score") if y_pred is None else count_rows(y_pred, "y_pred")
        if positions is None and size != len(test):
            raise ValueError(
                f"Fold {self.run.plan.folds.name(fold)} tests {len(test):,} rows, not {size:,}. "
                "Record a prediction for each, or pass rows= with a batch's positions."
            )
        positions = test if positions is None else read_positions(positions, len(rows), "rows")
        places = self._free_places(fold, positions)
        tested = positions if rows.key is None else rows.key[positions].to_series()
        check_aligned(rows=tested, y_pred=y_pred, y_score=y_score)
        outputs, single = Outputs(rows.task), 1
        if y_pred is not None:
            may_estimate = rows.task.has_classes and not self._task_is_declared and y_score is None
            estimates = may_estimate and are_estimates(rows.task.labels, y_pred)
            task = Regression() if estimates else rows.task
            outputs = task.read_predicted(y_pred, (len(positions), *rows.truth.shape[1:]))
        if y_score is not None:
            outputs, single = read_scores(y_score, outputs)
        form = (y_pred is not None, y_score is not None, single)
        if self._form not in (None, form):
            raise ValueError(
                "Record the same things each time: y_pred, y_score or both, and a single column "
                "of scores always for the same class."
            )
        self._form, self.current = form, fold
        self._batches[fold].append((places, outputs))
        self._recorded[fold][places] = True

    def _free_places(self, fold: int, positions: np.ndarray) -> np.ndarray:
        """Return where each row stands among the fold's test rows, if it is not yet recorded."""
        test, order, name = self._tests[fold], self._orders[fold], self.run.plan.folds.name(fold)
        places = order[np.searchsorted(test, positions, sorter=order).clip(max=len(test) - 1)]
        if len(foreign := positions[test[places] != positions]):
            raise ValueError(
                f"Row {foreign[0]} is not a test row of fold {name}. Pass positions in X, taken "
                "from fold.test."
            )
        if len(twice := positions[self._recorded[fold][places] | pd.Index(places).duplicated()]):
            raise ValueError(f"Row {twice[0]} is recorded twice in fold {name}. Record it once.")
        return places

    def record(self) -> Record:
        """Return all that was recorded. The folds that the loop has come to must be whole."""
        run, rows = self.run, self.run.plan.rows
        tasks = (outputs.task for batches in self._batches for _, outputs in batches)
        # Fractions that were predicted for whole numbers show that those are no classes.
        as_numbers = rows.task.has_classes and any(task.is_regression for task in tasks)
        if as_numbers:
            rows = replace(
                rows, task=Regression(), truth=rows.task.decoded(rows.truth).astype(float)
            )
            plan = replace(run.plan, rows=rows, folds=replace(run.plan.folds, unseen={}))
            run = replace(run, plan=plan)
        due = 1 + max([self.current, *(fold for fold in run.folds if self._batches[fold])])
        cells = {fold: FoldResult(self._joined(fold, as_numbers)) for fold in run.folds[:due]}
        record = run.record(0, dict.fromkeys(run.folds, FoldResult()) | cells)
        assert self._form
        table = record.table.with_folds(failed=dict.fromkeys(run.folds[due:], NOT_RECORDED))
        outputs = complete_scores(Outputs(table.task, table.outputs), table.y_true, self._form[2])
        return replace(record, table=table.with_outputs(outputs))

    def _joined(self, fold: int, as_numbers: bool) -> Outputs:
        """Join a fold's batches in the order of its test rows."""
        test = self._tests[fold]
        if len(missed := test[~self._recorded[fold]]):
            raise ValueError(
                f"Fold {self.run.plan.folds.name(fold)} lacks predictions for {len(missed):,} of "
                f"its {len(test):,} test rows, first row {missed[0]}. Record them; a data loader "
                "may have dropped its last batch."
            )
        places, parts = zip(*self._batches[fold], strict=True)
        if as_numbers:
            numbers = (part.task.decoded(part.values["predict"]).astype(float) for part in parts)
            parts = tuple(Outputs(Regression(), {"predict": values}) for values in numbers)
        return Outputs.join(parts).take(np.argsort(np.concatenate(places)))


class Fold:
    """One fold of `PooledCV.folds`.

    Attributes
    ----------
    index : int
        The fold's position.
    name : int or str
        Its name in the result.
    """

    def __init__(self, recording: Recording, index: int) -> None:
        self._recording, self._split = recording, recording.run.plan.splits[index]
        self.index, self.name = index, recording.run.plan.folds.name(index)

    @property
    def train(self) -> np.ndarray:
        """The positions of the training rows."""
        self._recording.current = self.index  # so that a fold that is given up is missed
        return self._split.train

    @property
    def test(self) -> np.ndarray:
        """The positions of the test rows."""
        return self._split.test.copy()

    def __repr__(self) -> str:
        return f"<fold {self.name}: {len(self._split.test):,} test rows>"

    def record(
        self,
        y_pred: PerRow | None = None,
        *,
        y_score: PerRow | None = None,
        rows: ArrayLike | None = None,
    ) -> None:
        """Record predictions for the test rows, or for a batch of them.

        A call that raises records nothing.

        Parameters
        ----------
        y_pred : array-like, optional
            Predicted labels or values, or a column for each of the `quantiles`.
        y_score : array-like, optional
            Probabilities or margins, as `from_predictions` takes them.
        rows : array-like, optional
            The batch's positions in X, taken from `test`. By default, all of `test` in its order.
        """
        self._recording.add(self.index, y_pred, y_score, rows)


class PooledCV(SplitterWrapper):
    """Wrap a splitter, and record the predictions of a training loop of your own.

    The wrapper is also valid as `cv=` anywhere in scikit-learn or cvagg.

    Parameters
    ----------
    cv : int, splitter, iterable of (train, test) or CVResult, default 5
        A number gives folds that are stratified where `y` holds classes. A result gives its folds.

    Examples
    --------
    >>> import numpy as np
    >>> import cvagg
    >>> X, y = np.arange(8).reshape(8, 1), np.array([0, 0, 0, 1, 0, 1, 1, 1])
    >>> cv = cvagg.PooledCV(2)
    >>> for fold in cv.folds(X, y):
    ...     fold.record((X[fold.test, 0] >= 4).astype(int))
    >>> cv.result().pooled("accuracy")
    0.75
    """

    def __init__(self, cv: CV | CVResult = 5) -> None:
        self.cv = list(cv) if isinstance(cv, Iterator) else cv
        self._recording: Recording | None = None

    def __repr__(self) -> str:
        listed = isinstance(self.cv, list | CVResult)
        return f"PooledCV({f'<{self.get_n_splits()} splits>' if listed else repr(self.cv)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return PooledCV, (self.cv,)  # a copy for a search or a worker needs no recording

    def split(
        self, X: PerRow, y: PerRow | None = None, groups: PerRow | None = None, **params: Any
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the wrapped splitter's pairs of train and test positions."""
        cv, groups = reuse_folds(self.cv, X, y, groups)
        if isinstance(cv, Integral | None):
            is_column = y is not None and as_array(y, "y").ndim == 1
            classes = is_column and task_of_values(y) == "classification"
            rows = read_rows([], X, y, task="classification" if classes else "other", groups=groups)
            cv = choose_splitter(cv, rows, classifier=True)
        return check_cv(cv).split(X, y, groups, **params)

    def get_n_splits(
        self,
        X: PerRow | None = None,
        y: PerRow | None = None,
        groups: PerRow | None = None,
        **params: Any,
    ) -> int:
        """Return the wrapped splitter's number of folds."""
        if isinstance(self.cv, CVResult):
            return len(record_of(self.cv).table.folds)
        return int(check_cv(self.cv).get_n_splits(X, y, groups, **params))

    def get_metadata_routing(self) -> Any:
        """Request what the wrapped splitter requests."""
        return get_routing_for_object(None if isinstance(self.cv, CVResult) else check_cv(self.cv))

    def folds(
        self,
        X: PerRow,
        y: PerRow,
        *,
        groups: PerRow | None = None,
        task: TaskLike | None = None,
        quantiles: ArrayLike | None = None,
        pos_label: Label | None = None,
        sample_weight: PerRow | None = None,
        tags: Mapping[str, Any] | None = None,
    ) -> list[Fold]:
        """Draw the splits, and start a new recording.

        Parameters
        ----------
        X, y : array-like
            Features and truth.
        task : str, optional
            As in `from_predictions`. By default, fractions or mostly distinct numbers mean
            regression.
        groups, quantiles, pos_label, sample_weight, tags : optional
            As in `evaluate`.

        Returns
        -------
        list of Fold
            Each has `train` and `test` positions, and `record`.
        """
        cv, groups = reuse_folds(self.cv, X, y, groups)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
        task = task or (None if pos_label is None else "classification")
        rows = read_rows([], X, y, task, None, groups, sample_weight, quantiles)
        rows = rows.with_positive(pos_label)
        plan = safe_plan(cv, X, y, rows, {"groups": groups}, classifier=True)
        # The loop has the model and the data, so this run fits nothing.
        spec, scoring = FitSpec(None, None, rows), Scoring.resolve(None, rows.task, weighted=False)
        run = Run([None], plan, spec, scoring, fingerprint(X, y), read_tags(tags))
        self._recording = Recording(run, task_is_declared=task is not None)
        return [Fold(self._recording, index) for index in run.folds]

    def result(self) -> CVResult:
        """Pool what was recorded.

        Before the loop is over, the result is `partial`, and covers the folds so far. In those
        folds, a test row without a prediction is an error.
        """
        if self._recording is None:
            raise ValueError(
                "Nothing is recorded. Loop over cv.folds(X, y) and call fold.record(...), or let "
                "cvagg.evaluate(model, X, y, cv=cv) run the loop."
            )
        return CVResult(self._recording.record())
