"""The kinds of metric. Each scores any division of a predictions table."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.counts import Counts
from ..core.predictions import Predictions
from ..core.segments import Segments
from ..core.task import Task
from . import losses
from .formulas import ratio
from .ranking import Sorted, sort_sides

Basis = Literal["pooled", "mean"]
Average = Literal["binary", "micro", "macro", "weighted", "whole"]


class Scores(NamedTuple):
    """Values, and where a 0/0 went into them."""

    values: np.ndarray
    undefined: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A metric's traits. `bounds` and `greater_is_better` describe it with its sign applied."""

    name: str
    formula_name: str = ""  # its name in the catalogue, if it is native
    methods: tuple[str, ...] = ("predict",)  # the first that the model has is used
    bounds: tuple[float, float] = (0.0, 1.0)
    greater_is_better: bool = True
    ideal: float | None = None  # the best value, where that is neither the most nor the least
    positive: int | None = None  # the class that it is about, if it is about one
    identity: str = ""  # what a scorer without a formula computes
    headline: Basis = "pooled"  # where the design allows it: ask `headline.basis`
    fewest_positives: int = 0  # that a fold needs for its score to be unbiased
    sign: int = 1
    fill: float = 0.0  # stands in for 0/0, as in scikit-learn; NaN is left out of averages

    @abstractmethod
    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""

    def measure(self, task: Task) -> str:
        """Describe what is computed, so that metrics can be told apart whatever their names."""
        traits = [getattr(self, name, None) for name in ("formula", "terms", "average")]
        positive = None if self.positive is None else self.positive == task.scored
        direction = self.greater_is_better, self.ideal
        return self.identity or repr([*traits, positive, self.sign, self.fill, *direction])

    def merit(self, values: Any) -> np.ndarray:
        """Restate values so that more is better, and NaN is worst."""
        loss = values if self.ideal is None else np.abs(values - self.ideal)
        more_is_better = self.greater_is_better and self.ideal is None
        return np.where(np.isnan(values), -np.inf, values if more_is_better else -loss)

    def reduce(
        self,
        values: np.ndarray,
        included: np.ndarray | bool = True,
        weight: np.ndarray | None = None,
    ) -> Scores:
        """Apply the policy for 0/0, average over the last axis, and apply the sign."""
        undefined = np.isnan(values)
        if undefined.any():
            values = np.where(undefined, self.fill, values)
        if values.shape[-1] == 1:
            return Scores(self.sign * values[..., 0], undefined[..., 0])
        counts = ~np.isnan(values) & included
        share = counts if weight is None else counts * weight
        mean = ratio(np.where(counts, values * share, 0).sum(axis=-1), share.sum(axis=-1))
        empty = np.isnan(mean)
        mean = np.where(empty, self.fill, mean)
        return Scores(self.sign * mean, (undefined & included).any(axis=-1) | empty)


@dataclass(frozen=True, kw_only=True)
class CountMetric(Metric):
    """A formula of confusion counts, and a way to average it over classes."""

    formula: Callable[[Counts], np.ndarray]
    average: Average

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        table.require(self.methods, self.name)
        return self.of_counts(table.counts(segments))

    def of_counts(self, counts: Counts) -> Scores:
        """Score counts of shape `(..., classes)`."""
        if self.average == "binary":
            assert self.positive is not None
            counts = counts.of_class(self.positive)
        elif self.average == "micro":
            counts = counts.summed(axis=-1)
        support = counts.tp + counts.fn if self.average == "weighted" else None
        return self.reduce(self.formula(counts), counts.present, support)


@dataclass(frozen=True, kw_only=True)
class MeanMetric(Metric):
    """A formula of the weighted means of per-row terms: see `losses`."""

    terms: losses.Terms
    # Terms that give the same scores, but lose less to rounding within these segments.
    terms_within: Callable[[Predictions, Segments], losses.Terms] | None = None
    formula: Callable[[np.ndarray], np.ndarray] = losses.first_term
    min_rows: int = 1

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        if self.terms_within and segments.count > 1:
            centred = replace(self, terms=self.terms_within(table, segments), terms_within=None)
            return centred.score(table, segments)
        totals, undefined = self.totals(table, segments)
        sizes = segments.sizes(table.weight)
        scores = self.of_means(ratio(totals, sizes[:, None, None]))
        enough = sizes > 0
        if self.min_rows > 1:
            enough &= segments.sizes(table.copies) >= self.min_rows
        undefined |= scores.undefined | ~enough
        return Scores(np.where(enough, scores.values, np.nan), undefined)

    def totals(self, table: Predictions, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Return each segment's weighted sums of terms, and whether a term was undefined."""
        table.require(self.methods, self.name)
        totals, undefined = np.zeros(1), np.zeros(segments.count, dtype=bool)
        for rows in table.runs(at_least=segments.count):
            terms, gaps = self.filled_terms(table, rows)
            if gaps is not None:
                undefined[segments.codes[rows][gaps]] = True
            if table.weight is not None:
                terms = terms * table.weight[rows, None, None]
            totals = totals + segments.sums(terms, rows)
        return totals, undefined

    def filled_terms(self, table: Predictions, rows: slice) -> tuple[np.ndarray, np.ndarray | None]:
        """Return terms with `fill` for 0/0, and a mark on the rows that had one, if any did."""
        terms = self.terms(table, rows)
        if not (gaps := np.isnan(terms)).any():
            return terms, None
        return np.where(gaps, self.fill, terms), np.any(gaps, axis=(1, 2))

    def of_means(self, means: np.ndarray) -> Scores:
        """Score means of shape `(..., terms, outputs)`."""
        return self.reduce(self.formula(means))


@dataclass(frozen=True, kw_only=True)
class RankMetric(Metric):
    """A formula of how scores order positives and negatives, each class against the rest."""

    formula: Callable[[Sorted, Sorted], float]
    average: Average
    methods: tuple[str, ...] = ("decision_function", "predict_proba")
    headline: Basis = "mean"

    def method_and_classes(self, table: Predictions) -> tuple[str, list[int]]:
        """Return the scores to rank by, and the classes to average over."""
        method = table.require(self.methods, self.name)
        gaps = table.folds.unseen and table.margin is not None and np.isnan(table.margin).any()
        if gaps and "predict_proba" in self.methods:
            method = table.available(["predict_proba"]) or method
        if self.average != "binary":
            return method, list(range(len(table.task.labels)))
        if self.positive is not None:
            return method, [self.positive]
        return method, [table.task.scored]

    def by_class(self, table: Predictions, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Return the value and the support `(segments, classes)`; NaN without a positive."""
        method, classes = self.method_and_classes(table)
        if (key := f"{self.formula} {method} {classes}") in segments.memo:
            return segments.memo[key]
        values, support = np.full((2, segments.count, len(classes)), np.nan)
        for segment, rows in enumerate(segments.members()):
            truth = table.y_true[rows]
            weight = None if table.weight is None else table.weight[rows]
            for column, code in enumerate(classes):
                positive = truth[:, code] if truth.ndim == 2 else truth == code
                if not positive.any():
                    continue
                sides = sort_sides(table.class_scores(method, code, rows), positive, weight)
                support[segment, column] = sides[0].total
                if not any(np.isnan(side.scores[-1:]).any() for side in sides):  # NaN sorts last
                    values[segment, column] = self.formula(*sides)
        return segments.memo.setdefault(key, (values, support))

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        values, support = self.by_class(table, segments)
        included = ~np.isnan(support) if table.task.has_classes else True
        support = np.nan_to_num(support)
        scores = self.reduce(values, included, support if self.average == "weighted" else None)
        # A margin that no model gave is unknown, which is not the same as 0/0.
        unknown = (np.isnan(values) & (support > 0)).all(axis=-1)
        undefined = scores.undefined | np.isnan(values).any(axis=-1)
        return Scores(np.where(unknown, np.nan, scores.values), undefined)


@dataclass(frozen=True, kw_only=True)
class Recorded(Metric):
    """Scores that were taken once and cannot be computed again from the table."""

    fold_values: np.ndarray
    undefined_folds: tuple[int, ...] = ()  # positions of those whose value stands in for 0/0
    pooled: float = np.nan
    reason: str = ""  # why there is no pooled value
    interval: tuple[float, float] | None = None  # at 95%, from when the scorer was still there
    scorer_name: str = ""  # scikit-learn's name for the scorer, which can bring it back
    methods: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Give the recorded values for the folds and the pool, and NaN for anything else."""
        if segments is table.by_fold:
            values = np.array(self.fold_values, dtype=np.float64)
            stands_in = np.isin(np.arange(len(values)), self.undefined_folds)
            return Scores(values, np.isnan(values) | stands_in)
        values = np.full(segments.count, self.pooled if segments is table.pool else np.nan)
        return Scores(values, np.isnan(values))


def refuse_recorded(metric: Metric, what: str) -> None:
    """Refuse a metric that cannot score any predictions but those that it was taken on."""
    if isinstance(metric, Recorded):
        raise ValueError(
            f"{metric.name!r} cannot be computed from predictions, so it cannot score {what}. "
            "Name another metric, or wrap yours with make_scorer."
        )
