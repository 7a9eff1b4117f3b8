"""`blend`: a weighted average of several models, and an honest score for it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from .core.calls import one_metric
from .core.columns import show
from .core.pairing import output_order, paired
from .core.predictions import Predictions
from .core.provenance import provenance
from .core.steps import Mix, Step, outputs_from, trace
from .core.task import Outputs, Task
from .core.types import MetricLike, PerRow
from .decisions import CrossFit, LearntStep, origin_of, part_by_part
from .decisions.blends import MemberModels, best_weights, mixed_output, side_by_side
from .metrics.scoring import Record
from .report.document import Column, Document, names, numbers
from .result import CVResult, record_of
from .result.comparison import Comparison
from .result.models import NoModels, models_of

MOST_NAMED = 5  # members, in a blend's title


@one_metric
def blend(
    results: Mapping[Hashable, CVResult] | Comparison, metric: MetricLike | None = None
) -> "Blend":
    """Find the best weighted average of several models' predictions, with no refit.

    Parameters
    ----------
    results : dict or Comparison
        Results by name, on the same rows and folds. Classifiers are blended by their
        probabilities, and models of quantiles by each quantile.
    metric : str or scorer, optional
        The metric to make best. By default log loss; for multilabel, ROC AUC; for regression,
        the first metric that the results were asked for, or else RMSE or the pinball loss.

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
                "on different scales. Blend its calibrate().held_out instead."
            )
        table.require([mixed_output(table.task)], f"A blend of {name!r}")
    return Blend(results, metric)


class Blend(LearntStep):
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
        # Searches and ties follow the members' order, so it must not be the caller's.
        members = {name: results[name] for name in sorted(results, key=repr)}
        records = [record_of(result) for result in members.values()]
        self._tables = paired({n: record_of(own).table for n, own in members.items()}, "blended")
        # What was found about a member's data or model holds for the blend too.
        findings = {f.code: f for record in records for f in record.table.folds.findings}
        table = side_by_side([*self._tables.values()]).with_folds(findings=(*findings.values(),))
        source = next((record for record in records if record.asked), records[0])
        if scoring is None and table.task.is_regression:
            # Weights that only cancel the bias would be no use.
            errors = (name for name, m in source.asked.items() if m.methods and m.ideal is None)
            scoring = next(errors, table.task.label_metrics[0])
        elif scoring is None:
            scoring = "log_loss" if table.task.has_classes else "roc_auc"
        metric = replace(source, table=table).metric(scoring)
        metric.require_predictions("a blend")

        learn = partial(part_by_part, partial(best_weights, table, metric))
        chains = tuple(_chain(record.table, table.task) for record in records)
        self._found = found = CrossFit(
            table, learn, partial(_mix, tuple(map(str, members)), chains)
        )
        given = [list(members).index(name) for name in results]
        index = pd.Index(list(results), name="model", tupleize_cols=False)
        self.weights = pd.Series(np.array(found.step.parameters)[given], index, name="weight")
        self._metric, self.metric = metric, metric.name

        self._lacking = [name for name, result in results.items() if models_of(result) is None]
        kept = {name: (record_of(own).table, models_of(own)) for name, own in members.items()}
        models = None if self._lacking else MemberModels.of(found.applied, kept)
        origin = provenance() | {
            "estimator": found.step.description.removesuffix("."),
            "params": _named(index, self.weights.to_numpy()),
            "splitter": records[0].provenance.get("splitter"),
            "members": dict(zip(map(str, members), map(origin_of, records), strict=True)),
        }
        self._applied = Record(found.applied, {}, origin)
        self._fitted = CVResult(self._applied, models)
        self.held_out = None
        if record := found.record(replace(source, provenance=origin), metric):
            params = tuple(_named(index, own) for own in found.fold_parameters[:, given])
            table = record.table.with_folds(params=params)
            self.held_out = CVResult(replace(record, table=table), models)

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

    def _printout(self) -> Document:
        title = f"A blend of {len(self.weights)} models, weighted for {self.metric}"
        models, weights = list(self.weights.index), [f"{weight:.3f}" for weight in self.weights]
        found, metric = self._found, self._metric
        if found.held_out is None:
            columns = [names("model", models), Column("final weight", weights)]
            return found.printout(title, columns, [])
        alone = {name: self._alone(table) for name, table in self._tables.items()}
        scores = {name: metric.headline(table) for name, table in alone.items()}
        in_folds = dict(zip(alone, found.fold_parameters.T, strict=True))
        spans = [f"{np.nanmin(in_folds[n]):.2f} to {np.nanmax(in_folds[n]):.2f}" for n in models]
        columns = [
            names("model", [*models, "blend, held out"]),
            Column("final weight", [*weights, ""]),
            Column("weights in the folds", [*spans, ""]),
            numbers(self.metric, [*map(scores.get, models), metric.headline(found.held_out)]),
        ]
        best = max(scores, key=lambda name: float(metric.merit(scores[name])))
        verdict = found.verdict(metric, "blend", alone[best], f"its best member, {best}")
        note = "Each fold was scored with weights that were chosen without its rows."
        return found.printout(title, columns, [verdict, note])

    def _alone(self, member: Predictions) -> Predictions:
        """Return a member's own predictions, on the held-out entries and in the blend's labels."""
        member, task = self._found.on_tested(member), self._found.applied.task
        # Its margins are left out: they are not blended, and may rank the rows otherwise.
        own = {name: own for name, own in member.outputs.items() if name != "decision_function"}
        outputs = Outputs(member.task, own).under(task)
        if "predict" not in own:
            outputs = outputs_from(task, outputs.values["predict_proba"])
        return member.with_outputs(outputs)

    def _with_models(self) -> CVResult:
        if self._lacking:
            raise NoModels(
                f"No fold models were kept for {show(self._lacking)}. Evaluate every member with "
                "keep_models=True. A saved result never holds its models."
            )
        return self._fitted


def _chain(member: Predictions, task: Task) -> tuple[Step, ...]:
    """Return the steps behind what a member adds to a blend, for the blend's order of labels."""
    steps = [step.final for step in trace(member.steps, [mixed_output(task)])[0]]
    order = output_order(task, member.task)
    return tuple(step if isinstance(order, slice) else step.reordered(order) for step in steps)


def _mix(
    members: tuple[str, ...], chains: tuple[tuple[Step, ...], ...], weights: tuple[float, ...]
) -> Mix:
    """Describe a blend by its largest members."""
    ranked = sorted(zip(weights, members, strict=True), key=lambda pair: -pair[0])
    terms = [f"{weight:.2f} {name}" for weight, name in ranked if weight >= 0.005]
    if len(terms) > MOST_NAMED:
        terms[MOST_NAMED:] = ["..."]
    return Mix(f"Blend of {' + '.join(terms)}.", weights, members=members, chains=chains)


def _named(index: pd.Index, weights: np.ndarray) -> dict[str, float]:
    pairs = zip(map(str, index), weights.tolist(), strict=True)
    return {} if np.isnan(weights).any() else dict(pairs)
