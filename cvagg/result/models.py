"""What needs a result's fold models, and where they went wrong."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.importance import permutation_importance
from ..analysis.tables import worst_predictions
from ..core.calls import one_metric
from ..core.columns import as_array
from ..core.fold_models import FoldModels
from ..core.task import QUANTILES
from ..core.tasks import each_label
from ..core.types import MetricLike, PerRow
from .base import ResultBase

Columns = Hashable | Sequence[Hashable]


class NoModels(ValueError, AttributeError):
    """A result has no fold models. As an `AttributeError`, it lets `hasattr` say no."""


class ModelMethods(ResultBase):
    """The fold models, and what they predict and depend on."""

    @property
    def models(self) -> list[Any]:
        """Each fold's fitted model, or `None` where the fold failed. Needs `keep_models=True`."""
        return list(self._kept().models)

    @property
    def fold_params(self) -> pd.DataFrame:
        """What each fold's model chose for itself, such as a search's best parameters.

        There is a row for each fold, and no column if nothing was chosen.
        """
        table = self._record.table
        return pd.DataFrame([dict(fold) for fold in table.folds.params] or None, table.folds.index)

    def predict(self, X: PerRow) -> np.ndarray:
        """Predict new rows with all fold models together.

        Numbers are averaged, and so is each of a model's own quantiles. Labels follow from the
        averaged scores, by the result's rule if it has one. Models without scores, or with a cut-
        off of their own, vote. Under time folds, the latest model alone predicts.

        Parameters
        ----------
        X : array-like
            New rows, with the columns that were evaluated. For the evaluated rows themselves
            use `predictions`, since most fold models have seen them.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, y = [[n] for n in range(20)], ["low"] * 10 + ["high"] * 10
        >>> result = cvagg.evaluate(LogisticRegression(), X, y, keep_models=True)
        >>> result.predict([[2], [17]]).tolist()
        ['low', 'high']
        """
        models, table = self._kept(), self._record.table
        if models.table.task.quantiles:
            return as_array(models.predict(models.table, X, QUANTILES), "quantiles")
        table.require(["predict"], "Averaging the fold models")
        return table.task.decoded(models.predict(table, X, "predict"))

    def predict_proba(self, X: PerRow) -> np.ndarray:
        """Average the fold models' probabilities for new rows, or under time folds take the latest.

        Parameters
        ----------
        X : array-like
            New rows, with the columns that were evaluated.

        Returns
        -------
        numpy.ndarray
            A column for each of `labels`. A fold that never saw a class gives it probability 0.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, y = [[n] for n in range(20)], ["low"] * 10 + ["high"] * 10
        >>> result = cvagg.evaluate(LogisticRegression(), X, y, keep_models=True)
        >>> result.labels, result.predict_proba([[2]]).round(2).tolist()
        (['high', 'low'], [[0.0, 1.0]])
        """
        models, table = self._kept(), self._record.table
        if not table.available(["predict_proba"]):
            raise ValueError(
                "These fold models give no probabilities. Use predict or, for a classifier, "
                "evaluate it inside CalibratedClassifierCV."
            )
        return each_label(models.predict(table, X, "predict_proba"), "predict_proba")

    @one_metric
    def importance(
        self,
        X: PerRow,
        metric: MetricLike | None = None,
        *,
        features: Sequence[Columns] | Mapping[Hashable, Columns] | None = None,
        n_repeats: int = 5,
        random_state: int = 0,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Measure how much worse the headline gets when a feature is shuffled among test rows.

        Parameters
        ----------
        X : array-like
            The X that was evaluated: all of it, also for a subset.
        metric : str or scorer, optional
            By default, the result's first metric. The table's `attrs["metric"]` names it.
        features : list or dict, optional
            The columns to shuffle; by default, each in turn. An entry that is a list of columns
            is shuffled together. A dict gives each entry a name.
        n_repeats : int, default 5
            Shuffles to average.
        random_state : int, default 0
            The seed of the shuffles.
        level : float, default 0.95
            The intervals' coverage.

        Returns
        -------
        pandas.DataFrame
            By feature, most important first: `importance`, `ci_low` and `ci_high`. For scores and
            losses alike, a positive value means that the model is worse without the feature.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = cvagg.evaluate(GaussianNB(), X, y, keep_models=True)
        >>> sets = {part: X.filter(like=part).columns for part in ["sepal", "petal"]}
        >>> result.importance(X, "accuracy", features=sets)["importance"].round(1).to_dict()
        {'petal': 0.6, 'sepal': 0.0}
        """
        models, record = self._kept(), self._record
        record.table.require(["predict", QUANTILES], "Importance")
        found = record.metric_or_first(metric)
        frame = permutation_importance(
            record.table, found, models, X, features, n_repeats, random_state, level
        )
        return self._marked(frame)

    def errors(self, n: int = 20) -> pd.DataFrame:
        """List the worst predictions, worst first. It needs no fold models.

        Parameters
        ----------
        n : int, default 20
            The most rows to list. A row that was tested several times is listed once.

        Returns
        -------
        pandas.DataFrame
            Rows of `predictions`, on the input's index, with their `error`: the probability that
            the true class did not get, or the margin by which it lost, or for regression the
            absolute error. Wrong labels come before right ones that were in doubt.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 0, 1, 0], y_score=[0.9, 0.75, 0.0, 0.1])
        >>> result.errors(2)[["y_true", "y_score", "error"]]
           y_true  y_score  error
        2       1     0.00   1.00
        1       0     0.75   0.75
        """
        return self._marked(worst_predictions(self._record.table, n))

    def _kept(self) -> FoldModels:
        if self._models is not None:
            return self._models
        saved = "git_commit" in self._record.provenance  # which only saving adds
        raise NoModels(
            ("A saved result never holds its fold models" if saved else "No fold models were kept")
            + ". To have them, call evaluate or compare with keep_models=True. With cv=result, "
            "they are fitted on this result's folds."
        )


def models_of(result: ResultBase) -> FoldModels | None:
    """Return a result's fold models, for the entry points that take results."""
    return result._models  # noqa: SLF001
