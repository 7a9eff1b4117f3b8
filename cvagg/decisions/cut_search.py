"""The search for the best cut-offs. A score at or above its cut-off is positive.

A single cut-off is found exactly, for all parts at once, by branch and bound over runs of the
sorted scores. No cut-off inside a run can beat the run's true positives taken without its false
ones, so nearly all runs are dropped unread. A plain scan is 6 to 51 times slower.

No fast search is exact for three or more classes, whose cut-offs come from coordinate ascent.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ..core.columns import MAX_CLASSES_TO_TUNE, check_limit
from ..core.predictions import Predictions
from ..core.segments import Counts, tally
from ..core.steps import USUAL_CUT
from ..metrics import count_metrics
from ..metrics.metric import Metric
from . import Evidence, HoldOut, Learnt

MOST_RUNS = 2**17  # runs of scores that are held in memory at a time
RUNS_PER_PASS = 2**13  # while few runs are open, each is split finely, which saves passes

MOST_ROWS = 40_000  # that one multiclass search reads, shared between the classes
FEWEST_OF_A_CLASS = 500  # rows that it reads of each class, if the class has so many
MOST_CANDIDATES = 255  # cut-offs tried for a class in one step
MOST_ROUNDS = 4
FARTHEST = 50.0  # the largest offset of a log probability, so that ratios cannot overflow

TP, FP, SAVED, SPENT = range(4)  # the amounts that flagging a row adds; the last two with prices


@dataclass(frozen=True)
class Goal:
    """A metric to make best, within limits."""

    metric: Metric
    floors: Mapping[str, float] = field(default_factory=dict)  # by the name of their formula
    top: float | None = None  # the largest share of rows to flag
    fills_top: bool = False  # flag as many as `top` allows, whatever the metric
    flagged: int = 1  # the class whose scores are cut, which need not be the metric's

    def __str__(self) -> str:
        limits = [f"{name} of at least {floor:g}" for name, floor in self.floors.items()]
        if self.top is not None:
            if self.fills_top:
                return f"to flag the top {100 * self.top:g}% of rows"
            limits.append(f"at most {100 * self.top:g}% of rows flagged")
        best = "highest" if self.metric.greater_is_better else "lowest"
        within = f", with {' and '.join(limits)}" if limits else ""
        return f"for the {best} {self.metric.name}{within}"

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
        return [*keys, tp > 0]  # in a tie, prefer a cut-off that finds some positive


def share_of(name: str, counts: Counts) -> np.ndarray:
    """Return the precision, recall or specificity, with 0 for 0/0. "top" is the share flagged."""
    if name == "top":
        return (counts.tp + counts.fp) / sum(counts.cells)
    return np.nan_to_num(getattr(count_metrics, name)(counts))


def best_label_cuts(method: str, goal: Goal, hold_out: HoldOut) -> Learnt:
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
        whole = some = _rank(table, method, codes, not metric.is_count)
        if len(hold_out.sources) < len(table):
            some = _rank(table.take(hold_out.sources), method, codes, not metric.is_count)
        for ranked, evidence in (whole, [on_all]), (some, hold_out.evidence()):
            entry, level, amounts, cut_of_level = ranked
            for parts, stage, spans in evidence:
                for best in _search(goal, _Scores(level, stage[entry], amounts), spans):
                    own[parts[best.part]] = cut_of_level[best.number, None]
    # A label with no rows to learn from keeps the usual cut-off, if other labels have some.
    cuts[np.isnan(cuts) & ~np.isnan(cuts).all(axis=1, keepdims=True)] = USUAL_CUT[method]
    return cuts[-1], cuts[:-1]


class _Scores(NamedTuple):
    """Scores from the highest to the lowest. Equal ones share a level, and level 0 flags none."""

    level: np.ndarray
    stage: np.ndarray  # as in `Evidence`
    amounts: np.ndarray  # (amounts, scores): what flagging each adds


class _Runs(NamedTuple):
    """Runs that may hold their part's best cut-off, sorted by part."""

    part: np.ndarray
    number: np.ndarray  # at a given depth, it holds the levels for which `level >> depth == number`
    before: np.ndarray  # (amounts, runs): the part's sums over all higher scores


def _only(arrays: Any, kept: np.ndarray) -> Any:
    """Keep the runs, or the scores, that are marked."""
    return arrays._make(array.compress(kept, axis=-1) for array in arrays)


def _rank(table: Predictions, method: str, codes: list[int], priced: bool) -> list[np.ndarray]:
    """Sort some labels' scores. Return their entries, levels and amounts, and each level's cut."""
    scores = np.concatenate([table.class_scores(method, code) for code in codes])
    order = np.argsort(scores)[::-1]
    scores, entry = scores[order], order % len(table) if len(codes) > 1 else order
    is_new = np.append(True, scores[1:] != scores[:-1])
    is_positive = np.concatenate([table.is_class(code) for code in codes])[order]
    amounts = np.array([is_positive, ~is_positive], dtype=np.float64)
    if priced and table.cost is not None:
        right, wrong = table.cost[entry].T
        saving = np.where(is_positive, wrong - right, right - wrong)
        amounts = np.vstack([amounts, np.maximum(saving, 0), np.maximum(-saving, 0)])
    if table.weight is not None:
        amounts *= table.weight[entry]
    if table.weight is not None or priced:
        for pair in amounts.reshape(-1, 2, len(scores)):
            # In whole steps of this size all sums are exact, so rounding breaks no tie.
            step = 2 * np.spacing(pair.sum() or 1.0)
            pair[:] = np.round(pair / step) * step
    return [entry, np.cumsum(is_new), amounts, np.append(np.inf, scores[is_new])]


def _search(goal: Goal, scores: _Scores, spans: np.ndarray) -> Iterator[_Runs]:
    """Narrow the parts that have something to learn to their best level, the first of equals."""
    parts, depth = np.arange(len(spans)), int(scores.level[-1] + 1).bit_length()
    runs = _Runs(parts, np.zeros_like(parts), np.zeros((len(scores.amounts), len(parts))))
    _, totals = _branch(runs, 0, depth, scores, spans)
    can_learn = np.count_nonzero(totals[[TP, FP]], axis=0) >= (1 if goal.fills_top else 2)
    pending = [(_only(runs, can_learn), depth, scores)] if can_learn.any() else []
    while pending:
        runs, depth, scores = pending.pop()
        if 4 * len(runs.part) > MOST_RUNS and runs.part[0] < runs.part[-1]:  # to save memory
            first_half = runs.part <= (runs.part[0] + runs.part[-1]) // 2
            pending += [(_only(runs, half), depth, scores) for half in (first_half, ~first_half)]
            continue
        bits = min(depth, max(2, (RUNS_PER_PASS // len(runs.part)).bit_length()))
        runs, after = _branch(runs, bits, depth - bits, scores, spans)
        is_best, may_win = _bound(goal, runs, after, totals[:, runs.part])
        if bits == depth:
            yield _only(runs, is_best)
        else:
            runs, run_of_score = _only(runs, is_best | may_win), scores.level >> (depth - bits)
            is_open = np.bincount(runs.number, minlength=run_of_score.max(initial=0) + 1) > 0
            pending.append((runs, depth - bits, _only(scores, is_open[run_of_score])))


def _branch(
    runs: _Runs, bits: int, depth: int, scores: _Scores, spans: np.ndarray
) -> tuple[_Runs, np.ndarray]:
    """Split each run into `2**bits` runs of this depth. Also return the sums at their ends."""
    numbers = (runs.number[:, None] << bits) + np.arange(2**bits)
    # In the order of run and then stage, a span's sum is the difference of two running sums.
    n_stages = int(scores.stage.max(initial=0)) + 1
    key = (scores.level >> depth) * n_stages + scores.stage
    ends = numbers[..., None, None] * n_stages + np.minimum(spans, n_stages)[runs.part, None]
    if (n_keys := (numbers.max() + 1) * n_stages) <= 4 * len(key):  # counting then beats sorting
        amounts = np.array([np.bincount(key, amount, n_keys) for amount in scores.amounts])
    else:
        order = np.argsort(key)
        amounts, ends = scores.amounts.take(order, axis=1), key[order].searchsorted(ends)
    running = np.hstack([np.zeros((len(amounts), 1)), amounts.cumsum(axis=1)]).take(ends, axis=1)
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


def best_class_cuts(
    table: Predictions, method: str, metric: Metric, entries: np.ndarray
) -> np.ndarray:
    """Return each class's cut-off, improved one class at a time from the usual rule.

    The class whose score most exceeds its cut-off wins: by ratio for probabilities, by difference
    for margins. They are learnt on `entries`. Without two classes the cut-offs are NaN.
    """
    n_classes = len(table.task.labels)
    check_limit(
        n_classes, MAX_CLASSES_TO_TUNE, "classes to tune", "Pass pos_label to tune for one."
    )
    rows, weight = _sample(table, table.with_weight(entries))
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
        lost_at, shape = np.searchsorted(tried, lead), (len(tried) + 1, n_classes)
        amounts = (truth, weight), (winner, weight), (truth, weight * (truth == winner))
        lost = [tally([lost_at, key], shape, amount).cumsum(axis=0) for key, amount in amounts]
        merit = metric.merit(metric.of_counts(_counts(code, *lost)).values)
        n_settled += 1
        if merit.max() > merit[tried == offsets[code]][0] + 1e-12:
            offsets[code], n_settled = tried[merit.argmax()], 1
        won = np.flatnonzero(lead > offsets[code])
        best[won], winner[won] = scores[code, won] - offsets[code], code
        if n_settled == len(classes):
            break
    return np.exp(offsets) / np.exp(offsets).sum() if by_ratio else offsets


def _sample(table: Predictions, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return some of the rows, weighted to stand for all. Small classes are kept whole."""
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


def _counts(code: int, by_truth: np.ndarray, by_rival: np.ndarray, right: np.ndarray) -> Counts:
    """Count `(offsets, classes)` from running sums of the rows that `code` loses to a rival."""
    support, taken = by_truth[-1], by_truth[-1] - by_truth[:-1]
    tp, predicted = right[:-1], by_rival[:-1]
    tp[:, code] += taken[:, code]
    predicted[:, code] += taken.sum(axis=1)
    tn = support.sum() - support - predicted + tp
    return Counts(tp, predicted - tp, support - tp, tn, support + predicted > 0)
