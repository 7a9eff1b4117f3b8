"""The search for the best cut-offs. A score at or above its cut-off is positive.

A single cut-off is found exactly, for all parts at once, by branch and bound over runs of the
sorted scores. No cut-off inside a run can beat the run's true positives taken without its false
ones, so nearly all runs are dropped unread. A plain scan is 6 to 51 times slower.

No fast search is exact for three or more classes, whose cut-offs come from coordinate ascent.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..core.columns import MAX_CLASSES_TO_TUNE, check_limit
from ..core.predictions import Predictions
from ..core.segments import Counts, tally
from ..core.steps import USUAL_CUT
from ..metrics import count_metrics
from ..metrics.metric import Metric
from . import Evidence, HoldOut

MOST_RUNS = 2**17  # that are bounded at a time
RUNS_PER_PASS = 2**13  # while few runs are open, each is split finely, which saves passes

MOST_ROWS = 40_000  # that one multiclass search reads, shared between the classes
FEWEST_OF_A_CLASS = 500  # that it reads, if the class has them
MOST_CANDIDATES = 255  # cut-offs tried for a class in one step
MOST_ROUNDS = 4
FARTHEST = 50.0  # that a log probability is moved, so that ratios stay far from overflow

TP, FP, SAVED, SPENT = range(4)  # the amounts that flagging a row adds; the last two with prices


@dataclass(frozen=True)
class Goal:
    """A metric to make best, within limits."""

    metric: Metric
    floors: Mapping[str, float] = field(default_factory=dict)  # by the name of their formula
    top: float | None = None  # the largest share of rows to flag
    fills_top: bool = False  # flag as many as `top` allows, whatever the metric
    flagged: int = 1  # the class whose scores are cut, which need not be the metric's

    def keys(self, good: np.ndarray, bad: np.ndarray, totals: np.ndarray) -> list[np.ndarray]:
        """Rank cut-offs by their sums of amounts: the first key decides, then the next.

        More is better. What helps is read from `good`, and what harms from `bad`. For one cut-off
        they are the same. With the sums after and before a run, the keys bound all its cut-offs.
        """
        tp, fp, keys = good[TP], bad[FP], []
        cells = tp, fp, totals[TP] - tp, totals[FP] - fp
        if self.top is not None:
            keys.append(bad[TP] + bad[FP] <= self.top * (totals[TP] + totals[FP]) * (1 + 1e-12))
        for name, floor in self.floors.items():
            keys.append(np.minimum(share_of(name, Counts(*cells)), floor))
        if self.fills_top:
            keys.append(good[TP] + good[FP])
        elif self.metric.is_count:
            counts = Counts.binary(cells, self.flagged)
            keys.append(self.metric.merit(self.metric.of_counts(counts).values))
        else:
            keys.append(good[SAVED] - bad[SPENT])
        return [*keys, tp > 0]  # finding nothing wins no tie


def share_of(name: str, counts: Counts) -> np.ndarray:
    """Return the precision, recall or specificity of some counts, with 0 for 0/0."""
    return np.nan_to_num(getattr(count_metrics, name)(counts))


def best_label_cuts(method: str, goal: Goal, hold_out: HoldOut) -> tuple[np.ndarray, np.ndarray]:
    """Return the best cut-offs of a binary or multilabel table, and those of each part."""
    table, metric = hold_out.table, goal.metric
    if table.task.is_binary:
        label_sets, goal = [[table.task.scored]], replace(goal, flagged=table.task.scored)
    else:
        # A micro average adds up all labels' counts, so they share one cut-off.
        labels = list(range(len(table.task.labels)))
        label_sets = [labels] if metric.average == "micro" else [[code] for code in labels]
        goal = replace(goal, metric=replace(metric, average="binary", positive=1))
    cuts = np.full((len(table.folds) + 1, sum(map(len, label_sets))), np.nan)  # last: on all rows
    on_all = Evidence.marked(np.ones(len(table), dtype=bool), part=-1)
    for codes, own in zip(label_sets, np.hsplit(cuts, len(label_sets)), strict=True):
        ranking = _Ranking(table, method, codes, priced=not metric.is_count)
        for evidence in chain([on_all], hold_out.evidence()):
            own[evidence.parts] = ranking.best(goal, evidence)[:, None]
    # A label with no rows to learn from keeps the usual cut-off, if other labels have some.
    cuts[np.isnan(cuts) & ~np.isnan(cuts).all(axis=1, keepdims=True)] = USUAL_CUT[method]
    return cuts[-1], cuts[:-1]


class _Ranking:
    """Some labels' scores from the highest to the lowest, and the amounts that flagging each adds.

    Equal scores share a level. Level 0 stands for flagging nothing.
    """

    def __init__(self, table: Predictions, method: str, codes: list[int], *, priced: bool) -> None:
        scores = np.concatenate([table.class_scores(method, code) for code in codes])
        order = np.argsort(scores)[::-1]
        scores = scores[order]
        is_new = np.append(True, scores[1:] != scores[:-1])
        self.entry = order % len(table) if len(codes) > 1 else order
        self.level = np.cumsum(is_new)
        self.cut_of_level = np.append(np.inf, scores[is_new])
        is_positive = np.concatenate([table.is_class(code) for code in codes])[order]
        amounts = [is_positive, ~is_positive]
        if priced and table.cost is not None:
            right, wrong = table.cost[self.entry].T
            saving = np.where(is_positive, wrong - right, right - wrong)
            amounts += [np.maximum(saving, 0), np.maximum(-saving, 0)]
        self.amounts = np.array(amounts, dtype=np.float64)
        if table.weight is not None:
            self.amounts *= table.weight[self.entry]
        if table.weight is not None or priced:
            for pair in self.amounts.reshape(-1, 2, len(scores)):
                # In whole steps of this size all sums are exact, so rounding breaks no tie.
                step = 2 * np.spacing(pair.sum() or 1.0)
                pair[:] = np.round(pair / step) * step

    def best(self, goal: Goal, evidence: Evidence) -> np.ndarray:
        """Return each part's best cut-off: the highest of equals, or NaN with nothing to learn."""
        scores, spans = (
            _Scores(self.level, evidence.stage[self.entry], self.amounts),
            evidence.spans,
        )
        n_stages = int(max(scores.stage.max(), spans.max())) + 1
        by_stage = np.array([np.bincount(scores.stage, own, n_stages) for own in self.amounts])
        totals = np.diff(_running_sums(by_stage)[:, spans]).sum(axis=(2, 3))  # (amounts, parts)
        has_side = totals[[TP, FP]] > 0
        parts = np.flatnonzero(has_side.any(axis=0) if goal.fills_top else has_side.all(axis=0))
        # Each part starts with one run of all levels, and ends with one run of a single level.
        runs = _Runs(parts, np.zeros_like(parts), np.zeros((len(totals), len(parts))))
        pending = [(runs, len(self.cut_of_level).bit_length(), scores)]
        cuts = np.full(len(spans), np.nan)
        while pending:
            runs, depth, scores = pending.pop()
            if not depth or not len(runs.part):
                cuts[runs.part] = self.cut_of_level[runs.number]
            elif 4 * len(runs.part) > MOST_RUNS and runs.part[0] < runs.part[-1]:  # to save memory
                first_half = runs.part <= (runs.part[0] + runs.part[-1]) // 2
                pending += [(runs.only(half), depth, scores) for half in (first_half, ~first_half)]
            else:
                scores = _inside(runs, depth, scores)
                bits = min(depth, max(2, (RUNS_PER_PASS // len(runs.part)).bit_length()))
                pieces, after = _branch(runs, bits, depth - bits, scores, spans, n_stages)
                is_best, may_win = _bound(goal, pieces, after, totals[:, pieces.part])
                kept = is_best | may_win if depth > bits else is_best
                pending.append((pieces.only(kept), depth - bits, scores))
        return cuts


class _Scores(NamedTuple):
    """The ranked scores that still have to be read."""

    level: np.ndarray
    stage: np.ndarray  # as in `Evidence`
    amounts: np.ndarray  # (amounts, scores)


class _Runs(NamedTuple):
    """Runs that may hold their part's best cut-off, sorted by part.

    At a given depth, run `number` holds the levels for which `level >> depth == number`.
    """

    part: np.ndarray
    number: np.ndarray
    before: np.ndarray  # (amounts, runs): the part's sums over all higher scores

    def only(self, kept: np.ndarray) -> "_Runs":
        return _Runs(self.part[kept], self.number[kept], self.before[:, kept])


def _branch(
    runs: _Runs, bits: int, depth: int, scores: _Scores, spans: np.ndarray, n_stages: int
) -> tuple[_Runs, np.ndarray]:
    """Split each run into `2**bits` runs of this depth. Also return the sums at their ends."""
    numbers = (runs.number[:, None] << bits) + np.arange(2**bits)
    # In the order of run and then stage, a span's sum is the difference of two running sums.
    key = (scores.level >> depth) * n_stages + scores.stage
    ends = numbers[..., None, None] * n_stages + spans[runs.part][:, None]
    if (n_keys := (numbers.max() + 1) * n_stages) <= 4 * len(key):  # counting then beats sorting
        amounts = np.array([np.bincount(key, amount, n_keys) for amount in scores.amounts])
    else:
        order = np.argsort(key)
        amounts, ends = scores.amounts.take(order, axis=1), key[order].searchsorted(ends)
    running = _running_sums(amounts).take(ends, axis=1)
    sums = np.einsum("...i->...", running[..., 1] - running[..., 0])  # quick over a short axis
    after = (runs.before[..., None] + sums.cumsum(axis=-1)).reshape(len(sums), -1)
    before = after - sums.reshape(after.shape)
    return _Runs(runs.part.repeat(2**bits), numbers.ravel(), before), after


def _bound(
    goal: Goal, runs: _Runs, after: np.ndarray, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the run that ends at its part's best cut-off so far, and those that may beat it."""
    at_end = [*goal.keys(after, after, totals), -runs.number]
    bounds = [*goal.keys(after, runs.before, totals), -runs.number]
    starts = np.flatnonzero(np.diff(runs.part, prepend=-1))
    sizes = np.diff(starts, append=len(runs.part))
    is_best, bound_ties = np.ones((2, len(runs.part)), dtype=bool)
    may_win = np.zeros_like(is_best)
    for key, bound in zip(at_end, bounds, strict=True):  # a lexicographic comparison
        best = np.maximum.reduceat(np.where(is_best, key, -np.inf), starts).repeat(sizes)
        is_best &= key == best
        may_win |= bound_ties & (bound > best)
        bound_ties &= bound == best
    return is_best, may_win


def _inside(runs: _Runs, depth: int, scores: _Scores) -> _Scores:
    """Drop the scores that lie in none of these runs."""
    level, stage, amounts = scores
    is_open = np.zeros(max(level.max(initial=0) >> depth, runs.number.max()) + 1, dtype=bool)
    is_open[runs.number] = True
    kept = is_open[level >> depth]
    return scores if kept.all() else _Scores(level[kept], stage[kept], amounts.compress(kept, 1))


def _running_sums(amounts: np.ndarray) -> np.ndarray:
    """Return the sums of the first 0, 1, 2, ... columns."""
    sums = np.zeros((len(amounts), amounts.shape[1] + 1))
    np.cumsum(amounts, axis=1, out=sums[:, 1:])
    return sums


def best_class_cuts(
    table: Predictions, method: str, metric: Metric, marked: np.ndarray
) -> np.ndarray:
    """Return each class's cut-off, improved one class at a time from the usual rule.

    The class whose score most exceeds its cut-off wins: by ratio for probabilities, by difference
    for margins. `marked` are the entries to learn from. Without two classes the cut-offs are NaN.
    """
    n_classes = len(table.task.labels)
    check_limit(
        n_classes, MAX_CLASSES_TO_TUNE, "classes to tune", "Pass pos_label to tune for one."
    )
    rows, weight = _sample(table, marked)
    truth, by_ratio = table.y_true[rows], method == "predict_proba"
    classes = np.unique(truth)
    if len(classes) < 2:
        return np.full(n_classes, np.nan)
    scores = np.array([table.class_scores(method, k, rows) for k in range(n_classes)], np.float64)
    if by_ratio:
        scores = np.log(scores, out=np.full_like(scores, -np.inf), where=scores > 0)
    farthest = FARTHEST if by_ratio else np.finfo(float).max
    best, winner = scores.max(axis=0), scores.argmax(axis=0)
    offsets, n_settled = np.zeros(n_classes), 0
    for code in np.tile(classes, MOST_ROUNDS):
        own = np.flatnonzero(winner == code)  # these go to their runner-up, until won back
        others = scores[:, own] - offsets[:, None]
        others[code] = -np.inf
        best[own], winner[own] = others.max(axis=0), others.argmax(axis=0)
        with np.errstate(invalid="ignore"):  # two infinite margins lead by NaN, and so by nothing
            lead = np.nan_to_num(scores[code] - best, nan=0, posinf=np.inf, neginf=-np.inf)
        tried = _candidates(lead, truth == code, float(offsets[code]), farthest)
        passed = np.searchsorted(tried, lead)
        counts = _counts(passed, (len(tried) + 1, n_classes), code, truth, winner, weight)
        merit = metric.merit(metric.of_counts(counts).values)
        n_settled += 1
        if merit.max() > merit[tried == offsets[code]][0] + 1e-12:
            offsets[code], n_settled = tried[merit.argmax()], 1
        won = np.flatnonzero(lead > offsets[code])
        best[won], winner[won] = scores[code, won] - offsets[code], code
        if n_settled == len(classes):
            break
    return np.exp(offsets) / np.exp(offsets).sum() if by_ratio else offsets


def _sample(table: Predictions, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows and weights that stand for the marked ones. Small classes are kept whole."""
    rows = np.flatnonzero(marked if table.weight is None else marked & (table.weight > 0))
    truth = table.y_true[rows]
    quota = max(MOST_ROWS / len(table.task.labels), FEWEST_OF_A_CLASS)
    stands_for = np.maximum(np.bincount(truth) / quota, 1)[truth]
    kept = np.flatnonzero(np.random.default_rng(0).random(len(rows)) * stands_for < 1)
    return rows[kept], stands_for[kept] * (1 if table.weight is None else table.weight[rows[kept]])


def _candidates(lead: np.ndarray, is_class: np.ndarray, now: float, farthest: float) -> np.ndarray:
    """List rising offsets: the present one, and those just under leads of the class's rows."""
    usable = np.abs(lead) < farthest
    ordered, own = np.sort(lead[usable]), np.sort(lead[usable & is_class])
    own = own[np.linspace(0, len(own) - 1, min(len(own), MOST_CANDIDATES)).astype(np.intp)]
    edges = np.concatenate([ordered[:1] - 1, ordered])
    # Halfway to the next lead, rounding cannot move a row to the other side.
    return np.union1d((own + edges[ordered.searchsorted(own)]) / 2, [now, *ordered[-1:] + 1])


def _counts(
    passed: np.ndarray,
    shape: tuple[int, int],
    code: int,
    truth: np.ndarray,
    rival: np.ndarray,
    weight: np.ndarray,
) -> Counts:
    """Count `(offsets, classes)`. A row goes to `code` at the first `passed` offsets only."""
    true, to_rival, right = (
        tally([passed, key], shape, amount).cumsum(axis=0)
        for key, amount in [(truth, weight), (rival, weight), (truth, weight * (truth == rival))]
    )
    support, taken = true[-1], true[-1] - true[:-1]
    tp, predicted = right[:-1], to_rival[:-1]
    tp[:, code] += taken[:, code]
    predicted[:, code] += taken.sum(axis=1)
    tn = support.sum() - support - predicted + tp
    return Counts(tp, predicted - tp, support - tp, tn, support + predicted > 0)
