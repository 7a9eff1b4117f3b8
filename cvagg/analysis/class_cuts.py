"""A cut-off for each of three or more classes, found one class at a time.

The class whose score most exceeds its cut-off wins: by ratio for probabilities, by difference for
margins. No fast search is exact here. This one starts from the highest score and only improves.
"""

import numpy as np

from ..core.counts import Counts
from ..core.limits import check_limit
from ..core.predictions import Predictions
from ..core.segments import tally
from ..metrics.count_metrics import CountMetric

MOST_CLASSES = 200
MOST_ROWS = 40_000  # that one search reads, shared between the classes
FEWEST_OF_A_CLASS = 500  # that it reads, if the class has them
MOST_CANDIDATES = 255  # cut-offs tried for a class in one step
MOST_ROUNDS = 4
FARTHEST = 50.0  # that a log probability is moved, so that ratios stay far from overflow


def best_class_cuts(
    table: Predictions, method: str, metric: CountMetric, evidence: np.ndarray
) -> np.ndarray:
    """Return the cut-offs that are best on the marked predictions; NaN without two classes."""
    n_classes = len(table.task.labels)
    check_limit(n_classes, MOST_CLASSES, "classes to tune", "Pass pos_label to tune for one.")
    rows, weight = _sample(table, evidence)
    truth, by_ratio = table.y_true[rows], method == "predict_proba"
    if len(classes := np.unique(truth)) < 2:
        return np.full(n_classes, np.nan)
    scores = np.array([table.class_scores(method, k, rows) for k in range(n_classes)], np.float64)
    if by_ratio:
        scores = np.log(scores, out=np.full_like(scores, -np.inf), where=scores > 0)
    offsets, best, winner = np.zeros(n_classes), scores.max(axis=0), scores.argmax(axis=0)
    farthest, idle = FARTHEST if by_ratio else np.finfo(float).max, 0
    for code in np.tile(classes, MOST_ROUNDS):
        own = np.flatnonzero(winner == code)
        others = scores[:, own] - offsets[:, None]
        others[code] = -np.inf
        best[own], winner[own] = others.max(axis=0), others.argmax(axis=0)
        with np.errstate(invalid="ignore"):  # two infinite margins lead by NaN, and so by nothing
            lead = np.nan_to_num(scores[code] - best, nan=0, posinf=np.inf, neginf=-np.inf)
        tried = _candidates(lead, truth == code, float(offsets[code]), farthest)
        counts = _counts(
            np.searchsorted(tried, lead), len(tried), code, truth, winner, weight, n_classes
        )
        merit = metric.merit(metric.of_counts(counts).values)
        gains = merit.max() > merit[tried == offsets[code]][0] + 1e-12
        offsets[code], idle = (tried[merit.argmax()], 1) if gains else (offsets[code], idle + 1)
        won = np.flatnonzero(lead > offsets[code])
        best[won], winner[won] = scores[code, won] - offsets[code], code
        if idle == len(classes):
            break
    return np.exp(offsets) / np.exp(offsets).sum() if by_ratio else offsets


def _sample(table: Predictions, evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows and weights that stand for the evidence. Small classes are kept whole."""
    rows = np.flatnonzero(evidence if table.weight is None else evidence & (table.weight > 0))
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
    n_tried: int,
    code: int,
    truth: np.ndarray,
    rival: np.ndarray,
    weight: np.ndarray,
    n_classes: int,
) -> Counts:
    """Count `(offsets, classes)`. A row goes to `code` at the offsets that it has `passed`."""
    shape = (n_tried + 1, n_classes)
    true, said, right = (
        tally([passed, key], shape, amount).cumsum(axis=0)
        for key, amount in [(truth, weight), (rival, weight), (truth, weight * (truth == rival))]
    )
    support, taken = true[-1], true[-1] - true[:-1]
    tp, predicted = right[:-1], said[:-1]
    tp[:, code] += taken[:, code]
    predicted[:, code] += taken.sum(axis=1)
    tn = support.sum() - support - predicted + tp
    return Counts(tp, predicted - tp, support - tp, tn, support + predicted > 0)
