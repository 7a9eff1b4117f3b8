"""`CVResult`: a thin face over the predictions table."""

import copy
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .analysis import overview, scores, tables
from .core.predictions import Predictions
from .metrics.catalogue import default_metrics
from .metrics.kinds import Metric, Recorded
from .metrics.replay import Replayed
from .metrics.scoring import NOT_POOLED, find_metric, name_scoring
from .report import text


class CVResult:
    """Out-of-fold predictions, and every number that follows from them.

    A result is immutable, holds neither X nor models, and computes on demand. Get one from
    `evaluate`, `from_predictions`, `from_counts`, `PooledCV.result` or `load`.

    Wherever a method takes a metric, it may be a name or a `make_scorer` object, whether or not
    it was asked for when the result was made.
    """

    def __init__(
        self,
        table: Predictions,
        asked: Mapping[str, Metric] | None,
        provenance: Mapping[str, Any],
    ) -> None:
        self._table = table
        self._asked = dict(asked or {})
        self._provenance = provenance
        self._assessments: dict[str, scores.Assessment] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CVResult, (self._table, self._portable_metrics(), self._provenance)

    @property
    def task(self) -> str:
        """One of "binary", "multiclass", "multilabel", "regression" and "other"."""
        return self._table.target.task

    @property
    def labels(self) -> list[Any]:
        """The class labels, in the order of every matrix."""
        return pd.Index(self._table.target.labels).tolist()

    @property
    def pos_label(self) -> Any:
        """The positive class, or `None`."""
        target = self._table.target
        return None if target.positive is None else target.label(target.positive)

    @property
    def partial(self) -> bool:
        """Whether some folds failed, so that pooled values cover only the others."""
        return bool(self._table.folds.failed)

    @property
    def coverage(self) -> dict[str, int]:
        """The counts `n_rows`, `never_tested` and `tested_again`."""
        return overview.coverage(self._table)

    @property
    def provenance(self) -> dict[str, Any]:
        """What produced the result: estimator, parameters, splitter, data, versions and tags."""
        return copy.deepcopy(dict(self._provenance))

    @property
    def predictions(self) -> pd.DataFrame:
        """The out-of-fold predictions, on the input's index.

        The columns are `row`, `fold`, `repeat`, `y_true`, `y_pred` and the scores: `y_score` for
        a binary task's positive class, otherwise `score_<label>`. Scores are probabilities where
        there are any, and margins then stand beside them as `margin`.
        """
        return self._marked(tables.predictions_frame(self._table))

    def summary(self, scoring: Any = None) -> pd.DataFrame:
        """Tabulate pooled values beside the fold scores' mean and spread.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            The metrics. By default, those asked for when the result was made.

        Returns
        -------
        pandas.DataFrame
            By metric: `pooled`; the fold scores' `mean`, `std` and `var` (ddof=1); `n_undefined`,
            the folds with a 0/0; `headline`, which is the fold mean for ranking metrics and
            otherwise the pooled value; and `ci_low`, `ci_high`, its 95% interval.
        """
        return self._summarise(self._assess(scoring))

    def pooled(self, metric: Any) -> float:
        """Score all out-of-fold predictions at once.

        Parameters
        ----------
        metric : str or scorer

        Returns
        -------
        float
            NaN, with a warning that says why, for a scorer that ran on the fold models.
        """
        found = self._metric(metric)
        if isinstance(found, Recorded) and found.reason:
            warnings.warn(f"{found.name!r} has no pooled value. {found.reason}", stacklevel=2)
        self._warn_if_partial()
        return scores.pooled_score(self._table, found)

    def fold_scores(self, metric: Any) -> np.ndarray:
        """Score each fold.

        Parameters
        ----------
        metric : str or scorer

        Returns
        -------
        numpy.ndarray
            In fold order. An undefined score has scikit-learn's value.
        """
        return scores.fold_scores(self._table, self._metric(metric))[0]

    def confusion_matrix(self, fold: Any = None, *, normalize: str | None = None) -> pd.DataFrame:
        """Cross true classes (rows) with predicted ones (columns), over all labels.

        Parameters
        ----------
        fold : optional
            A fold's name. By default, all folds are pooled.
        normalize : {"true", "pred", "all"}, optional
            Divide by the totals of rows, of columns, or of the whole.

        Returns
        -------
        pandas.DataFrame
            For a multilabel task, a row of `tp`, `fp`, `fn` and `tn` for each label.
        """
        return self._marked(tables.confusion_matrix(self._table, fold, normalize))

    def fold_counts(self) -> pd.DataFrame:
        """List `tp`, `fp`, `fn` and `tn` by fold and class, each class against the rest."""
        return self._marked(tables.fold_counts(self._table))

    def class_report(self) -> pd.DataFrame:
        """List each class's pooled precision, recall and F1, their fold means, and its support."""
        return self._marked(tables.class_report(self._table))

    def by(self, key: Any, scoring: Any = None) -> pd.DataFrame:
        """Pool the predictions within each fold, repeat, group or segment.

        Parameters
        ----------
        key : {"fold", "repeat", "group"} or array-like
            An array has one value for each row of the input.
        scoring : str, scorer, list or dict, optional

        Returns
        -------
        pandas.DataFrame
            `n_rows`; `start` and `end` if the result knows its times; class shares; the metrics.
        """
        return self._marked(tables.by(self._table, key, self._metrics(scoring)))

    def __repr__(self) -> str:
        table, assessments = self._table, self._assess(None)
        headlines = [assessment.metric.headline for assessment in assessments]
        blocks = [
            text.paragraphs([overview.title(table)]),
            text.grid(text.summary_cells(self._summarise(assessments), headlines)),
        ]
        if table.y_pred is not None and table.target.task != "regression":
            blocks.append(text.matrix_text(self.confusion_matrix()))
        blocks.append(text.paragraphs(overview.notes(table, assessments)))
        return "\n\n".join(filter(None, blocks))

    def _metrics(self, scoring: Any) -> dict[str, Metric]:
        if scoring is None and self._asked:
            return self._asked
        table, metrics = self._table, {}
        named = name_scoring(default_metrics(table) if scoring is None else scoring)
        for name, item in named.items():
            metric = self._asked.get(item) if isinstance(item, str) else None
            weighted = table.weight is not None and not table.counted
            metric = metric or find_metric(name, item, table.target, weighted=weighted)
            if metric is None and not isinstance(metric := self._asked.get(name), Recorded):
                raise ValueError(f"{name!r} must be passed to evaluate as scoring. {NOT_POOLED}")
            metrics[name] = metric
        return metrics

    def _metric(self, metric: Any) -> Metric:
        if metric is None or isinstance(metric, list | tuple | set | Mapping):
            raise TypeError("Pass one metric, such as 'f1'. For several, use summary([...]).")
        return next(iter(self._metrics(metric).values()))

    def _portable_metrics(self) -> dict[str, Metric]:
        """Return the metrics asked for, with scores in place of any code of the user's."""
        return {
            name: metric.recorded(self._table) if isinstance(metric, Replayed) else metric
            for name, metric in self._asked.items()
        }

    def _assess(self, scoring: Any) -> list[scores.Assessment]:
        if scoring is None and self._assessments:
            return list(self._assessments.values())
        found = {
            name: scores.assess(self._table, replace(metric, name=name))
            for name, metric in self._metrics(scoring).items()
        }
        if scoring is None:
            self._assessments = found
        return list(found.values())

    def _summarise(self, assessments: list[scores.Assessment]) -> pd.DataFrame:
        return self._marked(scores.summary(self._table, assessments))

    def _marked(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.partial:
            frame.attrs["partial"] = True
        return frame

    def _warn_if_partial(self) -> None:
        if folds := self._table.folds.failed:
            warnings.warn(
                f"This result is partial: {len(folds)} of {len(self._table.folds)} folds failed, "
                "and the value covers only the others.",
                stacklevel=3,
            )
