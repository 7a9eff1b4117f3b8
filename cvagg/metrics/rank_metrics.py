"""Ranking metrics: formulas of the sorted scores of a class's positives and negatives.

A formula may come with its *slope* in each row's weight, and with its *bias* on few rows. Without a
slope, its interval comes from resampling.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import Segments, chunks, pick
from .centring import can_centre, centred, centred_by_shares
from .headline import needs_centring
from .metric import Basis, Family, Influence, Metric, Scores, known_mean, ratio, typical_weight

RUN = 8192  # sorted scores that are looked up at a time
BIAS_OF_MAXIMUM = 0.7  # in standard errors

# From a run of one side's sorted scores to the formula's slope in each one's weight.
Slope = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Sorted:
    """One side's scores in rising order, with their weights."""

    scores: np.ndarray
    weight: np.ndarray | None = None
    entries: np.ndarray | None = None  # their positions in the table, where those are needed

    @classmethod
    def of(cls, scores: np.ndarray, chosen: np.ndarray, weight: Any, entries: Any) -> "Sorted":
        """Sort the chosen scores. If nothing goes with them, no permutation is needed."""
        kept = np.empty(np.count_nonzero(chosen), dtype=scores.dtype)
        filled = 0
        for rows in chunks(len(scores)):
            part = scores[rows].compress(chosen[rows])
            kept[filled : filled + len(part)] = part
            filled += len(part)
        if weight is None and entries is None:
            kept.sort()
            return cls(kept)
        order = np.flatnonzero(chosen)[np.argsort(kept)]
        return cls(scores[order], pick(weight, order), pick(entries, order))

    @cached_property
    def _from_top(self) -> np.ndarray:
        assert self.weight is not None
        return np.append(np.cumsum(self.weight[::-1])[::-1], 0)

    @property
    def total(self) -> float:
        """The number of scores, or their weight."""
        return len(self.scores) if self.weight is None else self._from_top[0]

    @cached_property
    def effective_size(self) -> float:
        """Kish's effective number of rows. It is infinite for an empty side, which has no error."""
        return self.total / typical_weight(self.weight) if self.total else np.inf

    def above(self, cuts: np.ndarray, ties: Literal["in", "out"] = "in") -> np.ndarray:
        """Count or weigh the scores above each of these rising cuts."""
        # Searching only the stretch that the cuts span keeps it in the processor's cache.
        start = self.scores.searchsorted(cuts[0], "left")
        stretch = self.scores[start : self.scores.searchsorted(cuts[-1], "right")]
        below = start + stretch.searchsorted(cuts, "left" if ties == "in" else "right")
        return len(self.scores) - below if self.weight is None else self._from_top[below]

    def placements(self, scores: np.ndarray) -> np.ndarray:
        """Return DeLong's placement values: the share of this side above each score, ties half."""
        return (self.above(scores, "in") + self.above(scores, "out")) / (2 * self.total)

    def sum(self, values: np.ndarray, rows: slice) -> float:
        """Add up a value for each of these scores, by weight."""
        if self.weight is None:
            return values.sum()
        return np.dot(np.where(self.weight[rows] > 0, values, 0), self.weight[rows])


def sort_sides(
    scores: np.ndarray, positive: np.ndarray, weight: np.ndarray | None, entries: Any = None
) -> tuple[Sorted, Sorted]:
    """Return the sorted scores of the positives and of the negatives."""
    positives = Sorted.of(scores, positive, weight, entries)
    return positives, Sorted.of(scores, ~positive, weight, entries)


def roc_auc(positives: Sorted, negatives: Sorted) -> float:
    """Chance that a positive outranks a negative; a tie counts half."""
    if not positives.total or not negatives.total:
        return np.nan
    few, many = sorted([positives, negatives], key=lambda side: len(side.scores))
    # Whole numbers add up exactly, so equal rankings get equal scores.
    outranked = sum(
        few.sum(many.above(few.scores[rows], "in") + many.above(few.scores[rows], "out"), rows)
        for rows in chunks(len(few.scores), 2048)
    ) / (2.0 * few.total * many.total)
    return outranked if few is negatives else 1 - outranked


def roc_auc_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    """Give DeLong's placement values, less their mean."""
    if positive:
        return lambda scores: (1 - negatives.placements(scores) - value) / positives.total
    return lambda scores: (positives.placements(scores) - value) / negatives.total


def gini(positives: Sorted, negatives: Sorted) -> float:
    """ROC AUC on a scale from -1 to 1, also called the accuracy ratio or Somers' D."""
    return 2 * roc_auc(positives, negatives) - 1


def gini_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    """Give twice the slope of ROC AUC."""
    slope = roc_auc_slope(positives, negatives, (value + 1) / 2, positive)
    return lambda scores: 2 * slope(scores)


def average_precision(positives: Sorted, negatives: Sorted) -> float:
    """Mean, over the positives, of the precision at their own score."""
    if not positives.total:
        return np.nan
    runs = _precision_at_positives(positives, negatives)
    return sum(positives.sum(precision, run) for run, precision, _ in runs) / positives.total


def average_precision_slope(
    positives: Sorted, negatives: Sorted, value: float, positive: bool
) -> Slope:
    """Give a row's effect on the precision of the positives that it outranks, and on its own."""
    on_others = np.zeros(len(positives.scores) + 1)
    for run, precision, share in _precision_at_positives(positives, negatives):
        on_others[1:][run] = (positive - precision) * share
    np.cumsum(on_others, out=on_others)

    def slope(scores: np.ndarray) -> np.ndarray:
        on_itself = _precision_at(scores, positives, negatives)[0] - value if positive else 0
        outranked = np.searchsorted(positives.scores, scores, "right")
        return (on_itself + on_others[outranked]) / positives.total

    return slope


def average_precision_bias(positives: Sorted, negatives: Sorted, copies: float) -> float:
    """Give what each positive adds to the precision at its own score, just by being counted."""
    total = sum(
        positives.sum((1 - precision) * np.minimum(copies * share, 1), run)
        for run, precision, share in _precision_at_positives(positives, negatives)
    )
    return total / positives.total


def _precision_at(
    cuts: np.ndarray, positives: Sorted, negatives: Sorted
) -> tuple[np.ndarray, np.ndarray]:
    """Return the precision at each cut-off, and the number of rows that it flags."""
    tp = positives.above(cuts)
    flagged = tp + negatives.above(cuts)
    flagged = np.where(flagged > 0, flagged, np.inf)
    return tp / flagged, flagged


def _precision_at_positives(
    positives: Sorted, negatives: Sorted
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield runs of positives, the precision at each, and its own share of the rows it flags."""
    for run in chunks(len(positives.scores), 2048):
        precision, flagged = _precision_at(positives.scores[run], positives, negatives)
        yield run, precision, (1 if positives.weight is None else positives.weight[run]) / flagged


def ks(positives: Sorted, negatives: Sorted) -> float:
    """Kolmogorov-Smirnov distance between the two sides' scores."""
    if not positives.total or not negatives.total:
        return np.nan
    return abs(_widest_gap(positives, negatives)[1])


def ks_slope(positives: Sorted, negatives: Sorted, value: float, positive: bool) -> Slope:
    """Give a row's effect on its side's share above the cut-off of the widest gap."""
    cut, gap = _widest_gap(positives, negatives)
    side, sign = (positives, np.sign(gap)) if positive else (negatives, -np.sign(gap))
    share = side.above(np.array([cut])) / side.total
    return lambda scores: sign * ((scores >= cut) - share) / side.total


def ks_bias(positives: Sorted, negatives: Sorted, copies: float) -> float:
    """Give the part of the widest gap that is luck."""
    cut = np.array([_widest_gap(positives, negatives)[0]])
    variance = sum(
        share * (1 - share) * copies * typical_weight(side.weight) / side.total
        for side in (positives, negatives)
        for share in side.above(cut) / side.total
    )
    return BIAS_OF_MAXIMUM * np.sqrt(max(variance, 0))


def _widest_gap(positives: Sorted, negatives: Sorted) -> tuple[float, float]:
    """Return the cut-off at which TPR is farthest from FPR, and TPR - FPR there."""
    # The gap is widest at a positive's score, or else just above one.
    at = positives.scores
    cuts = np.column_stack([at, np.nextafter(at, np.inf)])
    tpr, fpr = (
        np.column_stack([side.above(at, "in"), side.above(at, "out")]) / side.total
        for side in (positives, negatives)
    )
    gaps = tpr - fpr
    widest = np.abs(gaps).argmax()
    return float(cuts.flat[widest]), float(gaps.flat[widest])


@dataclass(frozen=True, kw_only=True)
class RankMetric(Metric):
    """A formula of how scores order positives and negatives, each class against the rest."""

    formula: Callable[[Sorted, Sorted], float]
    slope: Callable[[Sorted, Sorted, float, bool], Slope] | None = None
    bias: Callable[[Sorted, Sorted, float], float] | None = None
    methods: tuple[str, ...] = ("decision_function", "predict_proba")
    preferred_basis: Basis = "mean"
    fill: float = np.nan
    family: Family = "ranks"
    is_ranking = True

    def method(self, table: Predictions) -> str:
        """Name the scores to rank by. Probabilities take the place of margins that have gaps."""
        gaps = table.folds.unseen and table.margin is not None and np.isnan(table.margin).any()
        if gaps and "predict_proba" in self.methods and table.proba is not None:
            return "predict_proba"
        return table.require(self.methods, self.name)

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment."""
        values, support = self._by_class(table, segments)
        included = ~np.isnan(support) if table.task.has_classes else True
        support = np.nan_to_num(support)
        scores = self._averaged(values, included, support if self.average == "weighted" else None)
        # A margin that no model gave is unknown, which is not the same as 0/0.
        unknown = (np.isnan(values) & (support > 0)).all(axis=-1)
        undefined = scores.undefined | np.isnan(values).any(axis=-1)
        return Scores(np.where(unknown, np.nan, scores.values), undefined)

    def headline(
        self, table: Predictions, *, pooled: float | None = None, folds: np.ndarray | None = None
    ) -> float:
        """Average each class over the folds in which it has a value, and then the classes."""
        return self._headline(self.as_ranked(_missing_margins_last(table)))

    def as_ranked(self, table: Predictions) -> Predictions:
        """Return the table whose scores the headline ranks: centred by fold, if it pools them."""
        return centred(table, self.method(table)) if self.basis(table) == "pooled" else table

    def _headline(self, table: Predictions) -> float:
        values, support = self._by_class(table, self._ranked_within(table))
        return float(self._over_classes(known_mean(values), np.nansum(support, axis=0)))

    def pooled_headlines(self, table: Predictions, segments: Segments) -> np.ndarray:
        """Average, in each segment, the classes that have a value."""
        afresh = Segments(segments.codes, segments.count)  # their memo is of the models' own scores
        return self._over_classes(*self._by_class(self.as_ranked(table), afresh))

    def influence(self, table: Predictions, headline: float, aligned: bool) -> Influence | None:
        """Apply the delta method to the average over classes of each one's mean over folds."""
        if self.slope is None:
            return None
        table, score = _missing_margins_last(table), self.sign * headline
        shortfall, table = self._shortfall(table, score), self.as_ranked(table)
        method, classes = self.method(table), self.classes(table.task)
        segments = self._ranked_within(table)
        values, support = self._by_class(table, segments)
        known, means = ~np.isnan(values), known_mean(values)
        class_weights, leads = known.any(axis=0), np.zeros(len(classes))
        if self.average == "weighted":  # a positive also moves its class's share
            class_weights, leads = support.sum(axis=0, where=known), means - score
        # For each class, the weight in the headline of one fold's value.
        shares = ratio(class_weights, class_weights.sum() * known.sum(axis=0))
        copies = table.times_tested if segments.count == 1 else 1.0
        positions = np.arange(len(table)) if aligned or len(classes) > 1 else None
        influence = np.zeros(1 if positions is None else len(table))
        bias, row_shares = 0.0, np.full(values.shape, np.nan)
        for fold, rows in enumerate(segments.members()):
            weight, entries = pick(table.weight, rows), pick(positions, rows)
            for k in np.flatnonzero(known[fold]):
                scores = table.class_scores(method, classes[k], rows)
                sides = sort_sides(scores, table.is_class(classes[k], rows), weight, entries)
                bias += shares[k] * self.bias(*sides, copies) if self.bias else 0
                row_shares[fold, k] = shares[k] / min(side.effective_size for side in sides)
                for run, own in self._of_fold(sides, values[fold, k], means[k], leads[k]):
                    if run is None:
                        influence[0] = math.hypot(influence[0], shares[k] * math.sqrt(own @ own))
                    else:
                        influence[run] += shares[k] * own
        row_share = np.fmax.reduce(known_mean(row_shares)) * table.times_tested
        found = self._with_pseudo_rows(influence, score, row_share)
        return found._replace(bias=bias, shortfall=shortfall)

    def _shortfall(self, table: Predictions, score: float) -> float:
        """Say how far too low pooled ranks may be, as leaving rows out tilts a model against them.

        A model with no skill can so fall below chance, and one that was not centred further still.
        """
        if self.basis(table) == "mean" or table.is_one_fit or not needs_centring(table):
            return 0.0
        method = self.method(table)
        bounds = [table.with_values(method, np.zeros_like(table.outputs[method]))]
        if not can_centre(table):
            bounds.append(centred_by_shares(table, method))
        return max(0, *(self.sign * self._headline(bound) - score for bound in bounds))

    def _ranked_within(self, table: Predictions) -> Segments:
        """Return the segments within which the headline compares scores."""
        return table.by_fold if self.basis(table) == "mean" else table.pool

    def _by_class(self, table: Predictions, segments: Segments) -> tuple[np.ndarray, np.ndarray]:
        """Return the value and the support `(segments, classes)`; NaN without a positive."""
        method, classes = self.method(table), self.classes(table.task)
        if (key := f"{self.formula} {method} {classes}") in segments.memo:
            return segments.memo[key]
        values, support = np.full((2, segments.count, len(classes)), np.nan)
        for segment, rows in enumerate(segments.members()):
            truth, weight = table.y_true[rows], pick(table.weight, rows)
            for column, code in enumerate(classes):
                positive = truth[:, code] if table.task.is_multilabel else truth == code
                if not positive.any():
                    continue
                sides = sort_sides(table.class_scores(method, code, rows), positive, weight)
                support[segment, column] = sides[0].total
                if not any(np.isnan(side.scores[-1:]).any() for side in sides):  # NaN sorts last
                    values[segment, column] = self.formula(*sides)
        return segments.memo.setdefault(key, (values, support))

    def _over_classes(self, values: np.ndarray, support: np.ndarray) -> np.ndarray:
        """Average `(..., classes)` over the classes that have a value. None counts as 0."""
        shares = np.where(np.isnan(values), 0, support if self.average == "weighted" else 1)
        return self.sign * ratio(np.nansum(values * shares, axis=-1), shares.sum(axis=-1))

    def _of_fold(
        self, sides: tuple[Sorted, Sorted], value: float, mean: float, lead: float
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield runs of positions in the table, and their influence on one fold's value.

        Within a fold it adds up to zero, and a single positive has none. So the value's distance
        from the mean is shared out too, mostly to the smaller side, which mostly caused it.
        """
        assert self.slope
        positives, negatives = sides
        to_positives = (value - mean) / (1 + positives.effective_size / negatives.effective_size)
        extras = to_positives + lead, value - mean - to_positives
        for side, extra in zip(sides, extras, strict=True):
            slope = self.slope(positives, negatives, value, side is positives)
            for run in chunks(len(side.scores) if side.total else 0, RUN):
                values = slope(side.scores[run]) + extra / side.total
                weight = 1 if side.weight is None else side.weight[run]
                yield pick(side.entries, run), values * weight
            del slope  # it may hold a number for each positive


def _missing_margins_last(table: Predictions) -> Predictions:
    """Rank last a class that a fold's model never saw, unless probabilities can rank it."""
    if not table.folds.unseen or table.margin is None or table.proba is not None:
        return table
    margin = np.where(np.isnan(table.margin), -np.inf, table.margin)
    return table.with_values("decision_function", margin)
