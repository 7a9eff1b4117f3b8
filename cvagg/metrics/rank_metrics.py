"""Ranking metrics: formulas of the sorted scores of a class's positives and negatives.

A formula may come with its *slope* in each row's weight, and with its *bias* on few rows. Without a
slope, its interval comes from resampling.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..core.segments import Segments, chunks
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
    weight: np.ndarray | None

    @classmethod
    def of(cls, scores: np.ndarray, chosen: np.ndarray, weight: np.ndarray | None) -> "Sorted":
        """Sort the chosen scores. Without weights no permutation is needed, which is faster."""
        kept = np.empty(np.count_nonzero(chosen), dtype=scores.dtype)
        filled = 0
        for rows in chunks(len(scores)):
            part = scores[rows].compress(chosen[rows])
            kept[filled : filled + len(part)] = part
            filled += len(part)
        if weight is None:
            kept.sort()
            return cls(kept, None)
        order = np.argsort(kept)
        return cls(kept[order], weight[chosen][order])

    @cached_property
    def _from_top(self) -> np.ndarray:
        assert self.weight is not None
        return np.append(np.cumsum(self.weight[::-1])[::-1], 0)

    @property
    def total(self) -> float:
        """The number of scores, or their weight."""
        return len(self.scores) if self.weight is None else self._from_top[0]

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
    scores: np.ndarray, positive: np.ndarray, weight: np.ndarray | None
) -> tuple[Sorted, Sorted]:
    """Return the sorted scores of the positives and of the negatives."""
    return Sorted.of(scores, positive, weight), Sorted.of(scores, ~positive, weight)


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
    gaps = np.column_stack(
        [
            positives.above(at, ties) / positives.total
            - negatives.above(at, ties) / negatives.total
            for ties in ("in", "out")
        ]
    )
    widest = np.abs(gaps).argmax()
    return float(cuts.flat[widest]), float(gaps.flat[widest])


class _RankedFold(NamedTuple):
    """One class in one fold."""

    sides: tuple[Sorted, Sorted]
    entries: tuple[Any, Any]  # each side's positions in the table, where they are needed
    value: float
    sizes: list[float]  # each side's effective number of rows, by Kish; infinite if it is empty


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
        if table.proba is None:
            table = _missing_margins_last(table)
        return self._headline(self.as_ranked(table))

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
        method, classes = self.method(table), self.classes(table.task)
        segments, score = self._ranked_within(table), self.sign * headline
        copies = table.times_tested if segments.count == 1 else 1.0
        table, aligned = _missing_margins_last(table), aligned or len(classes) > 1
        shortfall, table = self._shortfall(table, score), self.as_ranked(table)
        members = list(segments.members()) if len(classes) > 1 else segments.members()
        influence = np.zeros(len(table) if aligned else 1)
        row_share = bias = total = 0.0
        for code in classes:
            every_fold = (self._rank(table, method, code, rows, aligned) for rows in members)
            if not (folds := [fold for fold in every_fold if not np.isnan(fold.value)]):
                continue
            mean, support, lead = fmean(fold.value for fold in folds), 1.0, 0.0
            if self.average == "weighted":  # a positive also moves its class's share
                support, lead = sum(fold.sides[0].total for fold in folds), mean - score
            total += support
            share = support / len(folds)
            for fold in folds:
                bias += share * self.bias(*fold.sides, copies) if self.bias else 0
                for entries, values in self._fold_influence(fold, fold.value - mean, lead):
                    if aligned:
                        influence[entries] += share * values
                    else:
                        influence[0] = math.hypot(influence[0], share * math.sqrt(values @ values))
            row_share = max(row_share, share * fmean(1 / min(fold.sizes) for fold in folds))
        total = total or np.nan
        influence /= total
        found = self._with_pseudo_rows(influence, score, row_share * table.times_tested / total)
        return found._replace(bias=bias / total, shortfall=shortfall)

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
        for segment, rows in compress(enumerate(segments.members()), segments.sizes()):
            truth = table.y_true[rows]
            weight = None if table.weight is None else table.weight[rows]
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

    def _rank(
        self, table: Predictions, method: str, code: int, rows: Any, aligned: bool
    ) -> _RankedFold:
        scores, positive = table.class_scores(method, code, rows), table.is_class(code, rows)
        weight, entries = table.weight, (None, None)
        if aligned:
            order = np.argsort(scores)
            found = order + (rows.start or 0) if isinstance(rows, slice) else rows[order]
            scores, positive = scores[order], positive[order]
            entries = found[positive], found[~positive]
            sides = (
                Sorted(scores[positive], None if weight is None else weight[entries[0]]),
                Sorted(scores[~positive], None if weight is None else weight[entries[1]]),
            )
        else:
            sides = sort_sides(scores, positive, None if weight is None else weight[rows])
        sizes = [s.total / typical_weight(s.weight) if s.total else np.inf for s in sides]
        return _RankedFold(sides, entries, self.formula(*sides), sizes)

    def _fold_influence(
        self, fold: _RankedFold, deviation: float, lead: float
    ) -> Iterator[tuple[Any, np.ndarray]]:
        """Yield runs of positions in the table, and their influence on one fold's value.

        Within a fold it adds up to zero, and a single positive has none. So the fold's `deviation`
        from the mean is shared out too, mostly to the smaller side, which mostly caused it.
        """
        assert self.slope
        n_positive, n_negative = fold.sizes
        to_positives = deviation / (1 + n_positive / n_negative)
        extras = to_positives + lead, deviation - to_positives
        for side, entries, extra in zip(fold.sides, fold.entries, extras, strict=True):
            slope = self.slope(*fold.sides, fold.value, side is fold.sides[0])
            for run in chunks(len(side.scores) if side.total else 0, RUN):
                values = slope(side.scores[run]) + extra / side.total
                weight = 1 if side.weight is None else side.weight[run]
                yield None if entries is None else entries[run], values * weight
            del slope  # it may hold a number for each positive


def _missing_margins_last(table: Predictions) -> Predictions:
    """Rank last a class that a fold's model never saw, so that the class still counts."""
    if not table.folds.unseen or table.margin is None:
        return table
    margin = np.where(np.isnan(table.margin), -np.inf, table.margin)
    return table.with_values("decision_function", margin)
