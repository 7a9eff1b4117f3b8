"""A result's scores and tables."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from ..analysis import forecasts, subgroups, tables
from ..analysis.heterogeneity import heterogeneity, without_score
from ..core.calls import one_metric, warn
from ..core.types import Label, MetricLike, PerRow, ScoringLike
from ..inference import intervals
from ..inference.intervals import summarise
from ..metrics.scoring import Assessment
from .base import ResultBase


class Bounds(tuple[float, float]):
    """An interval's `(low, high)`. Where they are NaN, `reason` says why."""

    reason = ""

    def __repr__(self) -> str:
        return super().__repr__() + (f"  # {self.reason}" if self.reason else "")


class ScoreMethods(ResultBase):
    """Scores, intervals and tables."""

    @property
    def predictions(self) -> pd.DataFrame:
        """The out-of-fold predictions, on the input's index.

        The columns are `row`, `fold`, `repeat`, `y_true`, `y_pred` and the scores: `y_score` for
        a binary task's positive class, otherwise `score_<label>`. Scores are probabilities where
        there are any, and margins then stand beside them as `margin`.
        """
        return self._marked(tables.portable_frame(self._record.table))

    def summary(self, scoring: ScoringLike | None = None) -> pd.DataFrame:
        """Tabulate pooled values beside the fold scores' mean and spread.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            The metrics. By default, those asked for when the result was made.

        Returns
        -------
        pandas.DataFrame
            By metric: `headline`, the number to report; `ci_low` and `ci_high`, its 95% interval;
            `pooled`; the fold scores' `mean`, `std` and `var` (ddof=1); and `n_undefined`, the
            folds with a 0/0.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.summary("recall")[["pooled", "mean"]].round(2).to_dict("index")
        {'recall': {'pooled': 0.67, 'mean': 0.75}}
        """
        if scoring is None:
            return self._summary.copy()
        return self._summarise(self._record.assess(scoring))

    @one_metric
    def headline(self, metric: MetricLike) -> float:
        """Estimate the score on new rows: the number to report, which `interval` is for.

        It is the pooled value or, for most ranking metrics, a mean over the folds.

        Parameters
        ----------
        metric : str or scorer

        Returns
        -------
        float

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 0, 1], y_score=[1, 2, 3, 4], fold=[0, 0, 1, 1])
        >>> result.headline("roc_auc"), result.pooled("roc_auc")
        (1.0, 0.75)
        """
        self._warn_if_partial()
        return self._record.metric(metric).headline(self._record.table)

    @one_metric
    def pooled(self, metric: MetricLike) -> float:
        """Score all out-of-fold predictions at once.

        Parameters
        ----------
        metric : str or scorer

        Returns
        -------
        float
            NaN, with a warning that says why, for a scorer that ran on the fold models.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.pooled("f1")
        0.8
        """
        found = self._record.metric(metric)
        if found.reason:
            warn(f"{found.name!r} has no pooled value. {found.reason}")
        self._warn_if_partial()
        return found.pooled_score(self._record.table)

    @one_metric
    def fold_scores(self, metric: MetricLike) -> np.ndarray:
        """Score each fold.

        Parameters
        ----------
        metric : str or scorer

        Returns
        -------
        numpy.ndarray
            In fold order. An undefined score has scikit-learn's value.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.fold_scores("recall")
        array([1. , 0.5])
        """
        return self._record.metric(metric).fold_scores(self._record.table)[0]

    def confusion_matrix(
        self, fold: Label | None = None, *, normalize: Literal["true", "pred", "all"] | None = None
    ) -> pd.DataFrame:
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

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.confusion_matrix().to_numpy().tolist()
        [[1, 0], [1, 2]]
        """
        return self._marked(tables.confusion_matrix(self._record.table, fold, normalize))

    def fold_counts(self) -> pd.DataFrame:
        """List `tp`, `fp`, `fn` and `tn` by fold and class, each class against the rest.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.fold_counts().loc[1, 1].to_dict()
        {'tp': 1, 'fp': 0, 'fn': 1, 'tn': 0}
        """
        return self._marked(tables.fold_counts(self._record.table))

    def class_report(self) -> pd.DataFrame:
        """List each class's pooled precision, recall and F1, their fold means, and its support.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> result.class_report()["f1"].round(2).to_dict()
        {0: 0.67, 1: 0.8}
        """
        return self._marked(tables.class_report(self._record.table))

    def by(
        self, key: str | PerRow, scoring: ScoringLike | None = None, *, intervals: bool = False
    ) -> pd.DataFrame:
        """Score each fold, repeat, group, horizon or subgroup.

        Parameters
        ----------
        key : {"fold", "repeat", "group", "horizon"}, array-like or DataFrame
            A value for each row of the input: by index label for pandas, and else by position.
            With several columns, each combination of their values is a subgroup. Missing values
            form a subgroup too. The horizon counts the steps since a time fold began, from 1.
        scoring : str, scorer, list or dict, optional
            The metrics. By default, those of the summary.
        intervals : bool, default False
            Add each metric's 95% interval, as `<metric>_low` and `<metric>_high`.

        Returns
        -------
        pandas.DataFrame
            `n_rows`; `n_groups` if the result has groups; `start` and `end` if it has times; each
            class's number of rows as `n_<label>`; class shares; and each metric's headline, which
            is NaN for a subgroup where it is 0/0.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1])
        >>> result.by(["north", "north", "south", "south"], "recall")
               n_rows  n_0  n_1  positive_share  recall
        north       2    1    1             0.5     1.0
        south       2    0    2             1.0     0.5
        """
        table, metrics = self._record.table, self._record.metrics(scoring)
        return self._marked(subgroups.by(table, key, metrics, intervals=intervals))

    @one_metric
    def heterogeneity(
        self, metric: MetricLike | None = None, by: str | PerRow = "group", *, level: float = 0.95
    ) -> pd.Series:
        """Measure how far the score differs between sites, and what a new site can expect.

        This is a random-effects meta-analysis of the sites' scores: on the logit scale for a
        metric with two bounds, such as ROC AUC, and on the log scale for one with a single bound.
        To speak for new sites, the folds must have kept the sites whole.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.
        by : str, array-like or DataFrame, default "group"
            Each row's site, as for `by`. It takes three or more sites.
        level : float, default 0.95
            The coverage of both intervals.

        Returns
        -------
        pandas.Series
            The typical site's score, `mean`, with its Hartung-Knapp interval `ci_low` to
            `ci_high`. `tau`, the standard deviation of the sites' true scores on the scale that
            `attrs["scale"]` names. `i_squared`, the share of the observed variance that is not
            chance. `pi_low` to `pi_high`, the range for a new site's true score. Sites without a
            score or an interval are named in a warning, and in `attrs["left_out"]`.

        Examples
        --------
        >>> import cvagg
        >>> right = [n < hits for hits in (60, 70, 75, 80, 90) for n in range(100)]
        >>> result = cvagg.from_predictions([True] * 500, right, groups=sorted("abcde" * 100))
        >>> result.heterogeneity("accuracy")[["mean", "i_squared"]].round(1).to_dict()
        {'mean': 0.8, 'i_squared': 0.9}
        """
        record = self._record
        found = record.metric_or_first(metric)
        summary, _ = heterogeneity(record.table, found, by, level)
        self._warn_if_partial()
        if left_out := summary.attrs["left_out"]:
            warn(without_score(left_out, found.name))
        return summary

    def subset(self, mask: PerRow) -> Self:
        """Return the result for some of the rows. Groups, time folds and repeats are kept.

        Parameters
        ----------
        mask : array-like of bool
            True for each row of the input that should be kept: by index label for pandas, and else
            by position.

        Returns
        -------
        CVResult

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1])
        >>> result.subset([False, False, True, True]).pooled("recall")
        0.5
        """
        return type(self)(subgroups.subset(self._record, mask), self._models)

    def naive(self, season: int = 1) -> Self:
        """Return the result of a naive forecast on the same time folds, as a baseline.

        Each series, as `groups` names them, repeats the last season of its training rows. Where
        those lack a step of the season, their last value stands in. A series with no training
        rows gets the mean of the others' last values.

        Parameters
        ----------
        season : int, default 1
            In steps: 7 for the same day of the week, or 12 for the same month of the year.

        Returns
        -------
        CVResult

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.dummy import DummyRegressor
        >>> y, cv = [1, 5, 2, 6, 3, 7], cvagg.WalkForward(range(6), period=3)
        >>> result = cvagg.evaluate(DummyRegressor(), [[0]] * 6, y, cv=cv)
        >>> result.naive(season=2).predictions["y_pred"].tolist()
        [5.0, 2.0, 5.0]
        """
        return type(self)(forecasts.naive(self._record, season))

    @one_metric
    def interval(self, metric: MetricLike, level: float = 0.95) -> Bounds:
        """Bound the headline score that these fold models would have on new data.

        The unit of resampling follows the result: time folds, groups or rows.

        Parameters
        ----------
        metric : str or scorer
        level : float, default 0.95

        Returns
        -------
        tuple
            `(low, high)`. Where no honest interval exists both are NaN, and the tuple's
            attribute `reason` says why.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
        >>> low, high = result.interval("accuracy")
        >>> low < result.pooled("accuracy") < high
        True
        """
        self._warn_if_partial()
        low, high, reason = intervals.interval(
            self._record.table, self._record.metric(metric), level
        )
        bounds = Bounds((low, high))
        bounds.reason = reason
        return bounds

    def with_scoring(
        self, scoring: ScoringLike | None = None, *, pos_label: Label | None = None
    ) -> Self:
        """Return a result of the same predictions that is scored another way.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            The metrics to show. By default, those that suit the task.
        pos_label : optional
            A new positive class.

        Returns
        -------
        CVResult

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions(["ill", "well", "ill"], ["ill", "well", "well"])
        >>> result.with_scoring(pos_label="ill").pooled("recall")
        0.5
        """
        record = self._record.with_positive(pos_label)
        asked = {} if scoring is None else record.metrics(scoring)
        for name, metric in asked.items():
            if metric.methods:
                record.table.require(metric.methods, name)
        return type(self)(replace(record, asked=asked), self._models)

    def _summarise(self, assessments: list[Assessment]) -> pd.DataFrame:
        return self._marked(summarise(self._record.table, assessments))

    @cached_property
    def _summary(self) -> pd.DataFrame:
        return self._summarise(self._record.shown)
