"""What every part of `CVResult` shares: its record, and the facts about it."""

import copy
from typing import Any, Protocol, TypeVar

import pandas as pd

from ..core.calls import warn
from ..core.fold_models import FoldModels
from ..metrics.scoring import Record

Plain = TypeVar("Plain")


class ResultBase:
    """A record, and the fold models if they were kept."""

    def __init__(self, record: Record, models: FoldModels | None = None) -> None:
        self._record, self._models = record, models

    @property
    def task(self) -> str:
        """One of "binary", "multiclass", "multilabel", "regression", "quantiles" and "other"."""
        return self._record.table.task.name

    @property
    def labels(self) -> list[Any]:
        """The class labels, in the order of every matrix."""
        return pd.Index(self._record.table.task.labels).tolist()

    @property
    def pos_label(self) -> Any:
        """The positive class, or `None`."""
        return self._record.table.task.pos_label

    @property
    def quantiles(self) -> list[float]:
        """The levels of the predicted quantiles, if there are any."""
        return list(self._record.table.task.quantiles)

    @property
    def partial(self) -> bool:
        """Whether some folds failed or are not yet recorded, so that values cover the others."""
        return bool(self._record.table.folds.failed)

    @property
    def coverage(self) -> dict[str, int]:
        """The counts `n_rows`, `never_tested` and `tested_again`."""
        return self._record.table.coverage

    @property
    def provenance(self) -> dict[str, Any]:
        """What produced the result: estimator, parameters, splitter, data, versions and tags."""
        return copy.deepcopy(dict(self._record.provenance))

    def _marked(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.partial:
            frame.attrs["partial"] = True
        return frame

    def _warn_if_partial(self) -> None:
        # Whoever asks in the middle of their own loop knows that it is not over.
        if (folds := self._record.table.folds).failed and not folds.is_unfinished:
            warn(f"This result is partial: {folds.missing}, and the value covers only the others.")


class _HasRecord(Protocol[Plain]):
    _record: Plain


def record_of(holder: _HasRecord[Plain]) -> Plain:
    """Return a result's or a comparison's plain record, for the entry points that take them."""
    return holder._record  # noqa: SLF001
