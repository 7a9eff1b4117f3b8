"""`blend`: a weighted average of several models, and an honest score for it."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from .analysis.blended_models import BlendedModels, Member
from .analysis.blends import Mixture
from .core.columns import show
from .core.findings import Finding
from .core.pairing import paired
from .core.provenance import provenance
from .core.types import MetricLike, PerRow
from .metrics.scoring import Record
from .report.blend import describe_blend
from .result import CVResult, record_of
from .result.comparison import Comparison
from .result.models import NoModels, models_of

MOST_NAMED = 5  # members, in a blend's title


def blend(
    results: Mapping[Hashable, CVResult] | Comparison, scoring: MetricLike | None = None
) -> "Blend":
    """Find the best weighted average of several models' predictions, with no refit.

    Parameters
    ----------
    results : dict or Comparison
        Results by name, on the same rows and folds. Classifiers are blended by their
        probabilities.
    scoring : str or scorer, optional
        The metric to make best. By default log loss; for multilabel, ROC AUC; for regression,
        the first result's first metric.

    Returns
    -------
    Blend
        `weights` are the ones to use, and `held_out` is the result to report.

    Examples
    --------
    >>> import cvagg
    >>> y, fold = [1.0, 2.0, 3.0, 4.5, 5.0, 6.0], [0, 0, 1, 1, 2, 2]
    >>> high = cvagg.from_predictions(y, [value + 1 for value in y], fold=fold)
    >>> low = cvagg.from_predictions(y, [value - 3 for value in y], fold=fold)
    >>> blended = cvagg.blend({"high": high, "low": low})
    >>> blended.weights.round(2).to_dict()
    {'high': 0.75, 'low': 0.25}
    >>> round(blended.held_out.pooled("rmse"), 6)
    0.0
    """
    results = results.results if isinstance(results, Comparison) else results
    _check_members(results)
    return Blend(results, scoring)


def _check_members(results: Mapping[Hashable, CVResult]) -> None:
    if not isinstance(results, Mapping) or len(results) < 2:
        raise ValueError(
            "Pass two or more results by name, as in blend({'a': result_a, 'b': result_b}), or "
            "a comparison."
        )
    for name, result in results.items():
        if not isinstance(result, CVResult):
            raise TypeError(
                f"{name!r} is a {type(result).__name__}, and blend takes results. Fit the models "
                "first: blend(compare(models, X, y, keep_models=True))."
            )
        table = record_of(result).table
        table.require_rows("A blend")
        if table.margin is not None and table.proba is None:
            raise ValueError(
                f"{name!r} has margins but no probabilities, and margins of different models are "
                "on different scales. Evaluate it inside CalibratedClassifierCV."
            )
        method = "predict" if result.task == "regression" else "predict_proba"
        table.require([method], f"A blend of {name!r}")


class Blend:
    """A weighted average of models. Get one from `blend`.

    Attributes
    ----------
    weights : pandas.Series
        By model, the best weights on all predictions. None is negative, and their sum is 1.
    held_out : CVResult or None
        The predictions when each fold uses weights that were chosen without its rows; its
        `fold_params` lists them. Report this. It is `None` if no fold has others to learn from.
    metric : str
        The name of the metric that the weights make best.

    Examples
    --------
    >>> import cvagg
    >>> from sklearn.dummy import DummyRegressor
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[n] for n in range(10)], [0.5 * n for n in range(10)]
    >>> models = {"line": LinearRegression(), "mean": DummyRegressor()}
    >>> blended = cvagg.blend(cvagg.compare(models, X, y, keep_models=True))
    >>> blended.predict([[20]]).round(3)
    array([10.])
    """

    def __init__(self, results: Mapping[Hashable, CVResult], scoring: MetricLike | None) -> None:
        records = {name: record_of(result) for name, result in results.items()}
        self._members = paired({name: record.table for name, record in records.items()}, "blended")
        mixture, first = Mixture(list(self._members.values())), next(iter(records.values()))
        scoring = _default_metric(first) if scoring is None else scoring
        metric = replace(first, table=mixture.table).metric(scoring)
        metric.require_predictions("a blend")
        weights = mixture.best_weights(metric)
        table, (held_out, fold_weights) = mixture.mixed(weights), mixture.held_out(metric)
        names = pd.Index(list(results), name="model", tupleize_cols=False)
        self.weights, self.metric = pd.Series(weights, names, name="weight"), metric.name

        members = {
            name: Member.of(records[name].table, kept, table)
            for name, result in results.items()
            if (kept := models_of(result)) is not None
        }
        self._lacking = [name for name in results if name not in members]
        models = None if self._lacking else BlendedModels.of(members, table, weights, fold_weights)
        origin = provenance() | {
            "estimator": _title(self.weights),
            "params": _named(names, weights),
            "splitter": first.provenance.get("splitter"),
        }
        self._fitted = CVResult(Record(table, {}, origin), models)
        self.held_out = None
        if held_out is not None:
            folds = replace(
                held_out.folds,
                params=tuple(_named(names, own) for own in fold_weights),
                findings=_findings(records.values()),
            )
            record = replace(first, provenance=origin).with_table(replace(held_out, folds=folds))
            self.held_out = CVResult(record.led_by(metric), models)

    def predict(self, X: PerRow | Mapping[Hashable, PerRow]) -> np.ndarray:
        """Predict new rows with the members' fold models, which needs `keep_models=True`.

        Parameters
        ----------
        X : array-like or dict
            New rows or, where the members take different features, each one's by its name.

        Returns
        -------
        numpy.ndarray
        """
        return self._with_models().predict(X)

    def predict_proba(self, X: PerRow | Mapping[Hashable, PerRow]) -> np.ndarray:
        """Blend the members' probabilities for new rows, which needs `keep_models=True`.

        Parameters
        ----------
        X : array-like or dict
            New rows or, where the members take different features, each one's by its name.

        Returns
        -------
        numpy.ndarray
            A column for each label, in sorted order.
        """
        return self._with_models().predict_proba(X)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        held_out = None if self.held_out is None else record_of(self.held_out)
        return describe_blend(self.weights, self.metric, held_out, self._members)

    def _with_models(self) -> CVResult:
        if self._lacking:
            raise NoModels(
                f"No fold models were kept for {show(self._lacking)}. Evaluate every member with "
                "keep_models=True. A saved result never holds its models."
            )
        return self._fitted


def _default_metric(first: Record) -> str:
    if not first.table.task.is_regression:
        return "log_loss" if first.table.task.has_classes else "roc_auc"
    # Weights that only cancel the bias would be no use.
    errors = (
        name for name, metric in first.asked.items() if metric.methods and metric.ideal is None
    )
    return next(errors, "rmse")


def _title(weights: pd.Series) -> str:
    used = weights[weights >= 0.005].sort_values(ascending=False, kind="stable")
    terms = [f"{weight:.2f} {name}" for name, weight in used.items()]
    return f"Blend of {' + '.join(terms[:MOST_NAMED])}{' + ...' * (len(terms) > MOST_NAMED)}"


def _named(names: pd.Index, weights: np.ndarray) -> dict[str, float]:
    pairs = zip(map(str, names), weights.tolist(), strict=True)
    return {} if np.isnan(weights).any() else dict(pairs)


def _findings(records: Iterable[Record]) -> tuple[Finding, ...]:
    """Keep each kind of finding about a member's data or model, since it holds for the blend."""
    found = {finding.code: finding for own in records for finding in own.table.folds.findings}
    return tuple(found.values())
