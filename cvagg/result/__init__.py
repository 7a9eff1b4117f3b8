"""`CVResult`: a thin face over the record of a validation."""

from dataclasses import replace
from typing import Any

from ..core.types import PathLike
from ..io import archive
from ..io.archive.metric_records import recorded
from .base import record_of
from .models import ModelMethods
from .reports import ReportMethods

__all__ = ["CVResult", "record_of"]


class CVResult(ReportMethods, ModelMethods):
    """Out-of-fold predictions, and every number that follows from them.

    A result is immutable, holds neither X nor (unless asked) models, and computes on demand.
    Get one from `evaluate`, `from_predictions`, `from_counts`, `PooledCV.result` or `load`.

    Wherever a method takes a metric, it may be a name or a `make_scorer` object, whether or not
    it was asked for when the result was made.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
    >>> result.pooled("f1"), result.task
    (0.8, 'binary')
    """

    def __reduce__(self) -> tuple[Any, ...]:
        table, asked = self._record.table, dict(self._record.asked)
        for name, metric in asked.items():
            if not (metric.is_native or metric.scorer_name):
                asked[name] = recorded(metric, table)  # the user's own code may not pickle
        return CVResult, (replace(self._record, asked=asked), self._models)

    def save(self, path: PathLike) -> None:
        """Write the result to one file, without pickle, for `cvagg.load`.

        A save that fails leaves an older file whole. A scorer of your own is kept as its
        scores, not as code, and fold models are left out.

        Parameters
        ----------
        path : str or path-like

        Examples
        --------
        >>> import cvagg
        >>> cvagg.from_predictions([1, 0, 1], [1, 0, 0]).save("run.cvagg")
        >>> cvagg.load("run.cvagg").pooled("recall")
        0.5
        """
        archive.save(path, self._record)
