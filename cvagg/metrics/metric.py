"""What every metric can do: score, form its headline, and say how each prediction moves it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from ..core.design import Design
from ..core.predictions import Predictions
from ..core.segments import Counts, Segments
from ..core.task import Task
from .headline import why_not_fold_mean

Basis = Literal["pooled", "mean"]
Average = Literal["binary", "micro", "macro", "weighted", "samples", "whole"]
Family = Literal["counts", "means", "pairs", "ranks", "other"]  # ROC AUC is a mean over pairs

COMPLEX_STEP = 1e-30
PSEUDO_COUNT = 0.5  # rows added of a kind that the sample lacks, so that a perfect score has error


class Scores(NamedTuple):
    """Values, and where a 0/0 went into them."""

    values: np.ndarray
    undefined: np.ndarray


class Influence(NamedTuple):
    """The error of a score, without its sign, as a sum of independent parts: the delta method."""

    # One for each entry if they were asked for `aligned`; otherwise only their squares add up.
    values: np.ndarray
    smoothed: float  # the score with the pseudo-counts
    pseudo_variance: float = 0.0  # what the pseudo-counts add to the score's variance
    paired_pseudo_variance: float = 0.0  # and to that of a difference, as rows that models dispute
    bias: float = 0.0
    shortfall: float = 0.0  # how far too low the score may be, for all that the table shows
    skew: float = 0.0  # how fast the variance grows with the score
    sparse: bool = True  # a few units may hold all the rows that matter, such as the positives
    # Resampling gives a row of `values` for each of these, and infers the scorer's range.
    dofs: tuple[float, ...] = ()
    bounds: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """A metric and its traits. `bounds` and `greater_is_better` describe it with its sign applied.

    Outside this package, ask the traits and not the class.
    """

    name: str = ""
    formula_name: str = ""  # what the catalogue finds it by, such as "neg_fpr_macro"
    stem: str = ""  # its line in the catalogue, such as "fpr"
    scorer_name: str = ""  # what scikit-learn finds it by, if the catalogue does not
    identity: str = ""  # what a scorer without a formula computes
    methods: tuple[str, ...] = ("predict",)  # the outputs it can score; the first at hand is used
    bounds: tuple[float, float] = (0.0, 1.0)
    greater_is_better: bool = True
    ideal: float | None = None  # the best value, if not an extreme; the distance from it is a loss
    sign: int = 1
    fill: float = 0.0  # stands in for 0/0, as in scikit-learn; NaN is left out of averages
    average: Average = "whole"
    positive: int | None = None  # the class that it is about, if it is about one
    preferred_basis: Basis = "pooled"  # of the headline, where the design allows it
    fewest_positives: int = 0  # that a fold needs for its score to be unbiased
    family: Family = "other"  # how smoothly it follows the predictions, for the variance factor
    season: int = 0  # if its errors are scaled by a naive forecast's on the training rows
    reason: str = ""  # why a recorded metric has no pooled value
    interval: tuple[float, float] | None = None  # a recorded metric's, at 95%

    is_count: ClassVar[bool] = False  # a formula of confusion counts, so `of_counts` works
    is_ranking: ClassVar[bool] = False  # a formula of the order of the scores
    is_recorded: ClassVar[bool] = False  # only its scores are left

    @property
    def is_native(self) -> bool:
        """Whether it is a formula of the catalogue, so that saving its name is enough."""
        return bool(self.formula_name)

    @property
    def averages_classes(self) -> bool:
        """Whether it is a mean of each class's own value."""
        return self.average in ("macro", "weighted")

    def classes(self, task: Task) -> list[int]:
        """Return the classes that it reads."""
        if self.average != "binary":
            return list(range(len(task.labels)))
        return [task.scored if self.positive is None else self.positive]

    def measure(self, task: Task) -> str:
        """Describe what is computed, so that metrics can be told apart whatever their names."""
        formulas = [getattr(self, name, None) for name in ("formula", "terms")]
        positive = None if self.positive is None else self.positive == task.scored
        traits = self.average, positive, self.sign, self.fill, self.greater_is_better, self.ideal
        return self.identity or repr([*formulas, *traits])

    def merit(self, values: Any) -> np.ndarray:
        """Restate values so that more is better, and NaN is worst."""
        if self.ideal is not None:
            values = np.abs(values - self.ideal)
        return np.where(np.isnan(values), -np.inf, values if self.greater_is_better else -values)

    def named(self, name: str) -> Self:
        """Return the metric under this name."""
        return self if name == self.name else replace(self, name=name)

    def negated(self) -> Self:
        """Flip the sign, as scikit-learn's `neg_` scorers do."""
        bounds = -self.bounds[1], 0.0 - self.bounds[0]
        better = not self.greater_is_better
        return replace(self, sign=-self.sign, bounds=bounds, greater_is_better=better)

    def without_fill(self) -> Self:
        """Give NaN for 0/0, where a 0 would be read as a score. An average keeps its 0."""
        keeps = self.fill != 0 or self.averages_classes or self.average == "samples"
        return self if keeps else replace(self, fill=np.nan)

    def for_some_rows(self) -> Self:
        """Return the metric for a subset of the rows that it was asked for."""
        return self

    def require_predictions(self, what: str) -> None:
        """Refuse a metric that cannot score any predictions but those that it was taken on."""
        if self.is_recorded:
            raise ValueError(
                f"{self.name!r} cannot be computed from predictions, so it cannot score {what}. "
                "Name another metric, or wrap yours with make_scorer."
            )

    @abstractmethod
    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment, as scikit-learn would."""

    def of_counts(self, counts: Counts) -> Scores:
        """Score confusion counts of shape `(..., classes)`, if this is a count metric."""
        raise ValueError(
            f"{self.name!r} is not a count metric, so it cannot be read off at each threshold. "
            "Use one such as 'f1', 'f1_macro', 'mcc' or 'balanced_accuracy'."
        )

    def pooled_score(self, table: Predictions) -> float:
        """Score all predictions at once."""
        return float(self.score(table, table.pool).values[0]) if len(table) else np.nan

    def fold_scores(self, table: Predictions) -> Scores:
        """Score each fold. A failed one has `error_score`, and one without predictions is NaN."""
        values, undefined = np.full(len(table.folds), np.nan), np.zeros(len(table.folds), bool)
        if len(table):
            values[:], undefined[:] = self.score(table, table.by_fold)
        if table.row is not None and not self.is_recorded:
            empty = table.by_fold.sizes() == 0
            values[empty], undefined[empty] = np.nan, False
        failed = list(table.folds.failed)
        values[failed], undefined[failed] = table.folds.error_score, False
        return Scores(values, undefined)

    def why_pooled(self, design: Design) -> str:
        """Say why the headline is pooled though the metric prefers a fold mean, if it is."""
        if self.preferred_basis == "pooled":
            return ""
        return why_not_fold_mean(design, self.classes(design.task), self.fewest_positives)

    def basis(self, design: Design) -> Basis:
        """Say whether the headline is the pooled value or a mean over folds."""
        return "pooled" if self.why_pooled(design) else self.preferred_basis

    def headline(
        self, table: Predictions, *, pooled: float | None = None, folds: np.ndarray | None = None
    ) -> float:
        """Estimate the score on new rows, from the pooled or fold scores if they are at hand."""
        if self.basis(table) == "pooled":
            return self.pooled_score(table) if pooled is None else pooled
        return float(known_mean(self.fold_scores(table).values if folds is None else folds))

    def pooled_headlines(self, table: Predictions, segments: Segments) -> np.ndarray:
        """Give each segment the headline that it would have as a pool of its own."""
        return self.score(table, segments).values

    def influence(self, table: Predictions, headline: float, aligned: bool) -> Influence | None:
        """Return how far each prediction moves the headline, if a formula tells."""
        return None

    def tail_weight(self, table: Predictions) -> float:
        """Return one over the number of huge losses that carry the score, or 0 for a light tail."""
        return 0.0

    def bootstrap(
        self, table: Predictions, bundles: Segments, draws: np.ndarray, headline: float
    ) -> np.ndarray | None:
        """Score resamples that take each bundle of rows `draws[resample, bundle]` times.

        An empty one is NaN. This default is the first-order approximation, from the influence.
        """
        if (influence := self.influence(table, headline, aligned=True)) is None:
            return None
        sizes = bundles.sizes(table.weight)
        moves = self.sign * draws @ bundles.sizes(influence.values)
        return headline + ratio(moves, draws @ sizes / sizes.sum())

    def _averaged(
        self,
        values: np.ndarray,
        included: np.ndarray | bool = True,
        weight: np.ndarray | None = None,
    ) -> Scores:
        """Fill in for 0/0, average over the last axis, and apply the sign."""
        undefined = np.isnan(values)
        values = np.where(undefined, self.fill, values)
        if values.shape[-1] == 1:
            return Scores(self.sign * values[..., 0], undefined[..., 0])
        known = ~np.isnan(values) & included
        share = known if weight is None else known * weight
        mean = ratio(np.where(known, values * share, 0).sum(axis=-1), share.sum(axis=-1))
        empty = np.isnan(mean)
        mean = np.where(empty, self.fill, mean)
        return Scores(self.sign * mean, (undefined & included).any(axis=-1) | empty)

    def _with_pseudo_rows(self, values: np.ndarray, score: float, row_share: float) -> Influence:
        """Add a pseudo-count, split between the best and the worst value, if there are such."""
        ends, each = self.sign * np.array(self.bounds), PSEUDO_COUNT / 2
        if np.isinf(ends).any():
            return Influence(values, score, sparse=False)
        return Influence(
            values,
            smoothed=(score + each * row_share * ends.sum()) / (1 + 2 * each * row_share),
            pseudo_variance=each * row_share**2 * ((ends - score) ** 2).sum(),
            paired_pseudo_variance=PSEUDO_COUNT * (row_share * np.ptp(ends)) ** 2,
        )


@dataclass(frozen=True, kw_only=True)
class Recorded(Metric):
    """Scores that were taken once and cannot be computed again from the table."""

    fold_values: np.ndarray
    undefined_folds: tuple[int, ...] = ()  # positions of those whose value stands in for 0/0
    pooled: float = np.nan
    methods: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-np.inf, np.inf)
    preferred_basis: Basis = "mean"
    is_recorded = True

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Give the recorded values for the folds and the pool, and NaN for anything else."""
        if segments is table.by_fold:
            values = np.array(self.fold_values, dtype=np.float64)
            filled = np.isin(np.arange(len(values)), self.undefined_folds)
            return Scores(values, np.isnan(values) | filled)
        values = np.full(segments.count, self.pooled if segments is table.pool else np.nan)
        return Scores(values, np.isnan(values))

    def why_pooled(self, design: Design) -> str:
        """Without a pooled value, the headline is the fold mean whatever the design."""
        return "" if np.isnan(self.pooled) else super().why_pooled(design)

    def for_some_rows(self) -> Self:
        """Forget the scores, which were of all the rows."""
        reason = "It was scored once, on all rows. Pass the scorer again, or name another metric."
        unknown = np.full(len(self.fold_values), np.nan)
        return replace(self, fold_values=unknown, pooled=np.nan, interval=None, reason=reason)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with NaN where the denominator is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def known_mean(values: np.ndarray) -> np.ndarray:
    """Average over the first axis, leaving out NaN. With nothing left it is NaN, unwarned."""
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))


def typical_weight(weight: np.ndarray | None) -> float:
    """Return the weight of a row that is drawn in proportion to weight."""
    return 1.0 if weight is None else float(weight @ weight / weight.sum())


def gradient(formula: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Differentiate, at `(terms, columns)`, a formula that treats each column on its own.

    By the complex step: for plain arithmetic, f(x + ih).imag / h is the slope, exact to rounding.
    """
    step = COMPLEX_STEP * np.where(point == 0, 1, np.abs(point))
    slopes = formula(point + 1j * step * np.eye(len(point))[:, :, None]).imag / step
    return np.where(np.isfinite(slopes), slopes, 0)


def weighted_influence(
    table: Predictions, of_rows: Callable[[slice], np.ndarray], aligned: bool
) -> np.ndarray:
    """Collect and weight the influence of runs of rows. For n copies, the square counts n times."""
    weight = table.weight if table.copies is None else np.sqrt(table.copies)
    runs = (of_rows(rows) * (1 if weight is None else weight[rows]) for rows in table.runs())
    return np.concatenate([run if aligned else [np.linalg.norm(run)] for run in runs])
