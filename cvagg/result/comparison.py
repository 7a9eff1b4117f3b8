"""`Comparison`: a thin face over the record of several models on the same folds."""

from collections.abc import Hashable, Mapping
from functools import cached_property

import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from ..core.calls import one_metric
from ..core.types import MetricLike, PathLike, PerRow, ScoringLike
from ..io import archive
from . import CVResult
from .reports import ComparisonReports


class Comparison(ComparisonReports):
    """Models on the same folds. Get one from `compare` or `load`.

    Attributes
    ----------
    results : dict
        Each model's `CVResult`.
    metric : str
        The name of the metric that ranks the models.

    Examples
    --------
    >>> import cvagg
    >>> y, fold = [0, 0, 1, 1] * 10, [0, 1, 2, 3, 4] * 8
    >>> good = cvagg.from_predictions(y, [0, 1, 1, 1] * 10, fold=fold)
    >>> poor = cvagg.from_predictions(y, [1, 1, 0, 1] * 10, fold=fold)
    >>> comparison = cvagg.compare({"poor": poor, "good": good}, scoring="accuracy")
    >>> comparison.summary()["headline"].to_dict()
    {'good': 0.75, 'poor': 0.25}
    >>> comparison.pairwise()["difference"].item()
    0.5
    """

    def __init__(
        self, record: ComparisonRecord, results: Mapping[Hashable, CVResult] | None = None
    ) -> None:
        self._record = record
        self.results = dict(results or {n: CVResult(own) for n, own in record.records.items()})
        self.metric = record.metric_names[0]

    @one_metric
    def summary(self, metric: MetricLike | None = None) -> pd.DataFrame:
        """Rank the models by one metric's headline, best first.

        Parameters
        ----------
        metric : str or scorer, optional
            Another metric to rank by.

        Returns
        -------
        pandas.DataFrame
            By model: `rank`, the columns of `CVResult.summary`, and a column for each tag. A
            model with failed folds ranks last.

        Examples
        --------
        >>> import cvagg
        >>> y, guess = [0, 1] * 20, {"poor": [1, 1] * 20, "good": [0, 1] * 20}
        >>> comparison = cvagg.compare({n: cvagg.from_predictions(y, guess[n]) for n in guess})
        >>> comparison.summary("accuracy")["headline"].to_dict()
        {'good': 1.0, 'poor': 0.5}
        """
        return self._record.ranking(metric)

    @one_metric
    def pairwise(self, metric: MetricLike | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Test each pair of models for a difference in the headline.

        Parameters
        ----------
        metric : str or scorer, optional
            Another metric to test.
        level : float, default 0.95
            The intervals' coverage.

        Returns
        -------
        pandas.DataFrame
            `model_a` (the better ranked), `model_b`, their `difference` a - b with `ci_low` and
            `ci_high`, `p_value`, and `p_adjusted` by Holm's method for all pairs. Where there is
            no honest test the values are NaN, and `attrs["reasons"]` says why.

        Examples
        --------
        >>> import cvagg
        >>> y, guess = [0, 1] * 20, {"poor": [1, 1] * 20, "good": [0, 1] * 20}
        >>> comparison = cvagg.compare({n: cvagg.from_predictions(y, guess[n]) for n in guess})
        >>> comparison.pairwise("accuracy")[["model_a", "model_b", "difference"]]
          model_a model_b  difference
        0    good    poor         0.5
        """
        return self._record.pairs(metric, self._record.ranking(metric), level)

    def by(
        self, key: str | PerRow, scoring: ScoringLike | None = None, *, intervals: bool = False
    ) -> pd.DataFrame:
        """Score each model in each fold, repeat, group, horizon or subgroup.

        Parameters
        ----------
        key : {"fold", "repeat", "group", "horizon"}, array-like or DataFrame
            As for `CVResult.by`.
        scoring : str, scorer, list or dict, optional
            The metrics. By default, those that all models show.
        intervals : bool, default False
            Add each metric's 95% interval, as `<metric>_low` and `<metric>_high`.

        Returns
        -------
        pandas.DataFrame
            The columns of `CVResult.by`, with a row for each model and subgroup.

        Examples
        --------
        >>> import cvagg
        >>> y, guess = [0, 1] * 20, {"poor": [1, 1] * 20, "good": [0, 1] * 20}
        >>> comparison = cvagg.compare({n: cvagg.from_predictions(y, guess[n]) for n in guess})
        >>> comparison.by(["north", "south"] * 20)["accuracy"].unstack("model")
        model  poor  good
        north   0.0   1.0
        south   1.0   1.0
        """
        return self._record.by(key, scoring, intervals=intervals)

    @cached_property
    def corrected_score(self) -> float:
        """The leading model's headline, less the luck that made it the leader."""
        return self._record.corrected_score()

    def save(self, path: PathLike) -> None:
        """Write every model's result to one file, without pickle, for `cvagg.load`.

        Parameters
        ----------
        path : path
            A save that fails leaves an older file there whole. Fold models are not saved.

        Examples
        --------
        >>> import cvagg
        >>> y, guess = [0, 1] * 20, {"poor": [1, 1] * 20, "good": [0, 1] * 20}
        >>> comparison = cvagg.compare({n: cvagg.from_predictions(y, guess[n]) for n in guess})
        >>> comparison.save("models.cvagg")
        >>> list(cvagg.load("models.cvagg").results)
        ['poor', 'good']
        """
        archive.save(path, self._record)
