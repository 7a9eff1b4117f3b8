"""`PooledCV`: any splitter, plus a recorder for a training loop of your own."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .core.columns import as_array
from .core.fingerprint import fingerprint
from .core.provenance import provenance
from .core.rows import check_aligned
from .core.tasks import TaskLike, task_of_values
from .core.types import CV, Label, PerRow
from .engine.plan import read_rows, safe_plan
from .engine.recording import Recording
from .engine.splitters import SplitterWrapper, choose_splitter
from .metrics.record import Record
from .result import CVResult, record_of
from .result.reuse import reuse_folds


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
        self._recording, self._split = recording, recording.plan.splits[index]
        self.index, self.name = index, recording.plan.folds.name(index)

    @property
    def train(self) -> np.ndarray:
        """The positions of the training rows."""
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
            Predicted labels or values.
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
        self._run: tuple[Recording, dict[str, Any]] | None = None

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
        return _splitter(cv, X, y, groups).split(X, y, groups, **params)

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
        groups, pos_label, sample_weight, tags : optional
            As in `evaluate`.

        Returns
        -------
        list of Fold
            Each has `train` and `test` positions, and `record`.
        """
        cv, groups = reuse_folds(self.cv, X, y, groups)
        check_aligned(X=X, y=y, groups=groups, sample_weight=sample_weight)
        task = task or (None if pos_label is None else "classification")
        truth = read_rows(X, y, task=task, groups=groups, sample_weight=sample_weight)
        truth = truth.with_positive(pos_label)
        classes = not truth.task.is_regression
        plan = safe_plan(cv, X, y, truth, {"groups": groups}, classifier=classes)
        about = provenance(splitter=plan.splitter, data=fingerprint(X, y), tags=tags)
        self._run = Recording(plan, task_is_guessed=task is None), about
        return [Fold(self._run[0], index) for index in range(len(plan.splits))]

    def result(self) -> CVResult:
        """Pool what was recorded. A test row without a prediction is an error."""
        if self._run is None:
            raise ValueError(
                "Nothing is recorded. Loop over cv.folds(X, y) and call fold.record(...), or let "
                "cvagg.evaluate(model, X, y, cv=cv) run the loop."
            )
        recording, about = self._run
        return CVResult(Record(recording.table(), {}, about))


def _splitter(cv: Any, X: Any, y: Any, groups: Any) -> Any:
    if not isinstance(cv, Integral):
        return check_cv(cv)
    classes = y is not None and as_array(y, "y").ndim == 1 and task_of_values(y) == "classification"
    truth = read_rows(X, y, task="classification" if classes else "other", groups=groups)
    return choose_splitter(cv, truth, classifier=classes)
