"""Fold scores, with scikit-learn's numbers, errors and warnings.

A metric's formula scores a fold wherever it is sure to agree with the scorer. Anywhere else the
scorer itself is called, so that it warns or fails in its own words. An ordinary fold is not scored
in the worker at all: one pass over the table of all folds is several times faster.
"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Number
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from ..core.predictions import Predictions
from ..core.sklearn_private import ScorerParts, scorer_parts
from ..core.task import Outputs
from ..metrics.identity import identity
from ..metrics.metric import Metric, Recorded
from ..metrics.scoring import NOT_POOLED, Scoring
from ..metrics.sklearn_scorers import StandIn, replay
from .spec import FitSpec, FoldData, FoldPart, FoldResult, Inputs, take_params

MOST_CLASSES = 16  # of a confusion matrix whose score is remembered
NO_PREDICTIONS = "It needs predictions, and none could be pooled for this y."


@dataclass(frozen=True, eq=False)
class Tested:
    """A fitted model, and what it answered for a part of its fold."""

    model: Any
    inputs: Inputs
    data: FoldData
    part: FoldPart
    responses: Mapping[str, Any]  # by method, as they came
    outputs: Outputs | None

    @cached_property
    def table(self) -> Predictions:
        """The rows' predictions."""
        return Predictions.of(self.data.spec.rows, self.data.rows[self.part], outputs=self.outputs)

    @cached_property
    def usual_outputs(self) -> set[str]:
        """The outputs that scikit-learn's scorers read as a formula does, and without a warning."""
        table, task = self.table, self.data.spec.rows.task
        n_classes, usual = len(task.labels), {"predict"}
        seen = getattr(self.model, "classes_", task.labels) if task.has_classes else task.labels
        if table.task is not task or not len(table) or len(seen) != n_classes:
            return set()
        if table.margin is not None and np.isfinite(table.margin).all():
            usual.add("decision_function")
        if (proba := table.proba) is not None and proba.ndim == 2:
            excess = np.abs(proba @ np.ones(n_classes, dtype=proba.dtype) - 1).max()
            adds_up = excess < min(1e-5, np.sqrt(np.finfo(proba.dtype).eps))
            if adds_up and proba.min() >= 0 and proba.max() <= 1:
                usual.add("predict_proba")
        has_scores = len(usual) > 1 and task.has_classes and hasattr(self.model, "classes_")
        return usual if has_scores and self._has_all(table.y_true) else {"predict"}

    @cached_property
    def is_varied(self) -> bool:
        """Whether the truth and the predictions vary enough that no formula meets a 0/0."""
        table = self.table
        if not table.task.has_classes:
            return table.task.is_regression and bool(np.ptp(table.y_true, axis=0).all())
        return self._has_all(table.y_true) and self._has_all(table.outputs["predict"])

    @cached_property
    def confusion(self) -> bytes | None:
        """The confusion matrix as a cache key, if it is small and unweighted."""
        table, n_classes = self.table, len(self.table.task.labels)
        if not table.task.has_classes or n_classes > MOST_CLASSES or table.weight is not None:
            return None
        cells = table.y_true.astype(np.intp) * n_classes + table.outputs["predict"]
        return np.bincount(cells, minlength=n_classes**2).tobytes()

    def _has_all(self, classes: np.ndarray) -> bool:
        return bool(np.bincount(classes, minlength=len(self.table.task.labels)).all())


@dataclass(frozen=True, eq=False)
class Scorer:
    """A callable of `(model, X, y)`, and the metric that equals it, if one does."""

    name: str
    call: Any
    params: Mapping[str, Any] = field(default_factory=dict)
    scoring: Scoring | None = None  # holds that metric, under this name
    may_give_several: bool = True  # a dict of scores, whose keys then replace its own name
    # A count metric's value and warnings, by confusion matrix. Small folds often have the same.
    _by_confusion: dict[bytes | None, Any] = field(default_factory=dict)

    @cached_property
    def parts(self) -> ScorerParts | None:
        """What the callable was made from, if `make_scorer` made it."""
        return scorer_parts(self.call)

    @cached_property
    def formula(self) -> Metric | None:
        """The metric, if cvagg computes it without the callable."""
        metric = self.scoring.metrics[self.name] if self.scoring else None
        return metric if metric and metric.is_native else None

    def can_defer(self, tested: Tested) -> bool:
        """Whether the formula is sure to score these rows from the table as the callable would."""
        if self.formula and self.formula.season:  # its scales need the folds, which a worker lacks
            return tested.outputs is not None
        if not self.formula or tested.part != "test" or tested.table.weight is not None:
            return False
        method = tested.table.available(self.formula.methods)
        return method in tested.usual_outputs and (method != "predict" or tested.is_varied)

    def score(self, tested: Tested) -> Any:
        """Score some rows of a fold now."""
        if not self.scoring:
            return self._call(tested)
        table = tested.table
        if table.weight is not None and not self.params:
            table = replace(table, weight=None)
        metric = self.scoring.under(table.task).metrics[self.name]
        method = table.available(metric.methods)
        if method and not self.parts:  # cvagg's own metric, with no scorer to agree with
            return metric.score(table, table.by_fold).values[0]
        if not self.formula or method not in tested.usual_outputs:
            return self._call(tested)
        key = tested.confusion if metric.is_count else None
        if key not in self._by_confusion:
            (value,), (is_unusual,) = metric.score(table, table.by_fold)
            if metric.is_count and table.task.has_classes:  # scikit-learn warns of a single class
                is_unusual |= np.sum(table.counts(table.by_fold).present) < 2
            if key is None:
                return self._call(tested) if is_unusual else value
            caught: Any = []
            if is_unusual:
                with warnings.catch_warnings(record=True, action="always") as caught:
                    value = self._call(tested)
            self._by_confusion[key] = value, [(str(w.message), w.category) for w in caught]
        value, messages = self._by_confusion[key]
        for message, category in messages:
            warnings.warn(message, category, stacklevel=1)
        return value

    def _call(self, tested: Tested) -> Any:
        """Call the scorer: on the stored responses where they will do, and else on the model."""
        model, data = tested.model, tested.data
        rows, y = data.rows[tested.part], data.y(tested.part)
        if self.parts and not tested.responses.keys().isdisjoint(self.parts.methods):
            kind = get_tags(model).estimator_type
            model, X = StandIn(tested.responses, getattr(model, "classes_", None), kind), rows
        else:
            X = tested.inputs(tested.part)
        params = take_params(self.params, rows, len(data.spec.rows))
        return self.call(model, X, **params) if y is None else self.call(model, X, y, **params)

    def by_name(self, given: Any) -> dict[str, Any]:
        """Name what the scorer gave, and refuse what is no number."""
        several = self.may_give_several and isinstance(given, dict)
        scores = dict(given) if several else {self.name: given}
        for name, value in scores.items():
            if hasattr(value, "item") and np.size(value) == 1:
                scores[name] = value.item()
            if not isinstance(scores[name], Number):
                which = self.call if self.may_give_several and not several else name
                raise ValueError(
                    f"scoring must return a number, got {value} ({type(value)}) instead. "
                    f"(scorer={which})"
                )
        return scores

    def pool(
        self, name: str, values: np.ndarray, table: Predictions, metric: Metric | None
    ) -> Metric:
        """Return `metric` if the table reproduces these fold scores, or else a `Recorded` one.

        `metric` is what the scorer computes from predictions, where that is known.
        """
        # The table holds one scorer's weights, if any had some, but no other metadata.
        same_metadata = self.scoring and bool(self.params) == (table.weight is not None)
        if metric and same_metadata and table.available(metric.methods):
            return metric
        kept = Recorded(name=name, fold_values=values, identity=identity(self.call))
        if metric is None or (self.params and not self.parts):
            return replace(kept, reason=NO_PREDICTIONS if self.parts else NOT_POOLED)
        try:
            method = table.require(metric.methods, "Pooling")
            if self.params:
                params = take_params(self.params, table.positions, table.n_rows)
                pooled = replay(self.call, table, method, slice(None), **params)
            else:
                pooled = metric.pooled_score(replace(table, weight=None))
        except Exception as error:
            return replace(kept, reason=str(error))
        basis, fewest = metric.preferred_basis, metric.fewest_positives
        return replace(kept, pooled=pooled, preferred_basis=basis, fewest_positives=fewest)


def gather_scores(
    cells: Sequence[FoldResult | None], spec: FitSpec, part: FoldPart = "test", taken: Any = ()
) -> dict[str, tuple[Scorer, np.ndarray]]:
    """Return each score's scorer and values. A failure has `error_score`, and a missing fit NaN."""
    gathered = {}
    for key, scorer in spec.scorers.items():
        scores = [getattr(cell, f"{part}_scores").get(key, {}) if cell else None for cell in cells]
        for name in next(filter(None, scores), [key]):
            if name in gathered or name in taken:
                raise ValueError(f"Two scores are named {name!r}. Give each a name of its own.")
            values = [np.nan if s is None else s.get(name, spec.error_score) for s in scores]
            gathered[name] = scorer, np.array(values)
    return gathered
