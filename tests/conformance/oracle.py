"""What every number should be, by the manual. It is slow and plain, and never imports cvagg."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from sklearn import metrics

from .cases import ROWS, Case


@dataclass(frozen=True)
class Expected:
    """Out-of-fold predictions, sorted by row and then by fold."""

    case: Case
    known_rows: np.ndarray  # tested or not
    row: np.ndarray
    fold: np.ndarray
    repeat: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray | None  # a binary task's are the positive class's
    prices: dict | None = None  # for "fp" and "fn", of each of the case's rows
    quantiles: np.ndarray | None = None  # a column for each of the levels
    levels: tuple | None = None

    @property
    def truth(self):
        return self.case.truth[self.row]

    @property
    def weights(self):
        return np.ones(len(self.row)) if self.case.weights is None else self.case.weights[self.row]

    @property
    def classes(self):
        return np.sort(self.case.labels)

    def take(self, which):
        columns = ("row", "fold", "repeat", "predicted", "scores", "quantiles")
        held = {name: own for name in columns if (own := getattr(self, name)) is not None}
        return replace(self, **{name: own[which] for name, own in held.items()})

    def subset(self, is_kept):
        known_rows = self.known_rows[is_kept[self.known_rows]]
        return replace(self.take(is_kept[self.row]), known_rows=known_rows)

    def folds(self):
        return {fold: self.take(self.fold == fold) for fold in np.unique(self.fold)}

    def coverage(self):
        tests = pd.Series(self.row).value_counts()
        return {
            "n_rows": len(self.known_rows),
            "never_tested": len(self.known_rows) - len(tests),
            "tested_again": int((tests > 1).sum()),
        }


def cross_validated(case, variant=0, fitted=None):
    """Fit and test each fold, or test a `fitted` model on all rows."""
    rows, folds, repeats, predicted, scores = [], [], [], [], []
    repeat, seen = 0, set()
    for fold, (train, test) in enumerate([(None, ROWS)] if fitted else case.splits):
        if seen.intersection(test) and not case.is_over_time:
            repeat, seen = repeat + 1, set()
        seen.update(test)
        model = fitted or case.model(variant).fit(case.features[train], case.truth[train])
        rows.extend(test)
        folds.extend([fold] * len(test))
        repeats.extend([repeat] * len(test))
        predicted.extend(model.predict(case.features[test]))
        if not case.is_regression:
            scores.extend(model.predict_proba(case.features[test]))
    scores = None if case.is_regression else np.array(scores)
    if case.task == "binary":
        scores = scores[:, sorted(case.labels).index(case.pos_label)]
    expected = Expected(case, ROWS, *map(np.array, (rows, folds, repeats, predicted)), scores)
    if case.quantiles:
        columns = expected.predicted
        median = columns[:, case.quantiles.index(0.5)]
        expected = replace(expected, predicted=median, quantiles=columns, levels=case.quantiles)
    return expected.take(np.lexsort((folds, rows)))


# Metrics


def _of_predictions(metric, **options):
    return lambda e: metric(e.truth, e.predicted, sample_weight=e.weights, **options)


def _f1(e, undefined=0):
    truth, flagged = e.truth == e.case.pos_label, e.predicted == e.case.pos_label
    return metrics.f1_score(truth, flagged, sample_weight=e.weights, zero_division=undefined)


def _roc_auc(e):
    truth = e.truth == e.case.pos_label
    if truth.all() or not truth.any():
        return np.nan
    return metrics.roc_auc_score(truth, e.scores, sample_weight=e.weights)


def _log_loss(e):
    if e.case.task == "binary":
        of_truth = np.where(e.truth == e.case.pos_label, e.scores, 1 - e.scores)
    else:
        of_truth = e.scores[e.truth[:, None] == e.classes]
    return np.average(-np.log(of_truth), weights=e.weights)


def _cost_per_row(e):
    truth, flagged = e.truth == e.case.pos_label, e.predicted == e.case.pos_label
    cost = e.prices["fp"][e.row] * (flagged & ~truth) + e.prices["fn"][e.row] * (truth & ~flagged)
    return np.average(cost, weights=e.weights)


def _smape(e):
    shares = abs(e.truth - e.predicted) / (abs(e.truth) + abs(e.predicted))
    return np.average(shares, axis=0, weights=e.weights).mean()


def training_truth(case, fold):
    train = case.splits[fold][0]
    return case.truth[train[np.argsort(case.time[train])]]


def _scaled(season, power):
    def scaled(e):
        pasts = [training_truth(e.case, fold) for fold in e.fold]
        scales = [(abs(past[season:] - past[:-season]) ** power).mean(axis=0) for past in pasts]
        errors = abs(e.truth - e.predicted) ** power / scales
        return np.mean(np.average(errors, axis=0, weights=e.weights) ** (1 / power))

    return scaled


def _pinball(e):
    each = zip(e.quantiles.T, e.levels, strict=True)
    loss = metrics.mean_pinball_loss
    return np.mean([loss(e.truth, own, alpha=at, sample_weight=e.weights) for own, at in each])


def ends(e):
    return e.quantiles[:, [e.levels.index(0.1), e.levels.index(0.9)]].T


def _of_interval(of_rows):
    return lambda e: np.average(of_rows(e.truth, *ends(e)), weights=e.weights)


OF_QUANTILES = {
    "pinball": _pinball,
    "interval_coverage": _of_interval(lambda y, low, high: (low <= y) & (y <= high)),
    "interval_width": _of_interval(lambda y, low, high: high - low),
    "interval_score": _of_interval(
        lambda y, low, high: high - low + 10 * abs(y - y.clip(low, high))
    ),
}
METRICS = {
    **OF_QUANTILES,
    "smape": _smape,
    "mase": _scaled(1, 1),
    "rmsse_3": _scaled(3, 2),
    "accuracy": _of_predictions(metrics.accuracy_score),
    "f1": _f1,
    "f1_macro": _of_predictions(metrics.f1_score, average="macro", zero_division=0),
    "f1_micro": _of_predictions(metrics.f1_score, average="micro", zero_division=0),
    "roc_auc": _roc_auc,
    "log_loss": _log_loss,
    "cost_per_row": _cost_per_row,
    "mae": _of_predictions(metrics.mean_absolute_error),
    "mse": _of_predictions(metrics.mean_squared_error),
    "rmse": _of_predictions(metrics.root_mean_squared_error),
}
LOSSES = {"log_loss", "cost_per_row", "mae", "mse", "rmse"}


def score(expected, metric):
    return METRICS[metric](expected)


def subgroup_score(expected, metric):
    """Unlike a fold's, a subgroup's score is NaN where it is 0/0."""
    return _f1(expected, np.nan) if metric == "f1" else score(expected, metric)


def pooled_metrics(expected):
    """List the metrics to check whose headline is the pooled value. The first needs no scores."""
    if expected.case.is_regression:
        return ["mae", "rmse", *(OF_QUANTILES if expected.levels else [])]
    own = {"binary": "f1", "multiclass": "f1_macro", "multilabel": "f1_micro"}[expected.case.task]
    has_log_loss = expected.scores is not None and expected.case.has_classes
    return (
        ["accuracy", own] + ["log_loss"] * has_log_loss + ["cost_per_row"] * bool(expected.prices)
    )


def ranking_metrics(expected):
    return ["roc_auc"] if expected.case.task == "binary" and expected.scores is not None else []


def counts(expected):
    """Return tp, fp, fn and tn, with a row for each class or label."""
    truth, flagged = expected.truth, expected.predicted
    if expected.case.has_classes:
        truth, flagged = truth[:, None] == expected.classes, flagged[:, None] == expected.classes
    truth, flagged = truth.astype(bool), flagged.astype(bool)
    cells = [truth & flagged, ~truth & flagged, truth & ~flagged, ~truth & ~flagged]
    return np.column_stack([expected.weights @ cell for cell in cells])


# What is learnt from the predictions


def evidence_for(expected, fold):
    """Return the predictions that a fold may learn from, or None if they teach nothing."""
    case, own = expected.case, expected.fold == fold
    if case.design.learns_from == "the past":
        time = case.time[expected.row]
        allowed = time < case.time[case.splits[fold][1]].min()
    elif case.design.learns_from == "other units":
        unit = expected.row if case.groups is None else case.groups[expected.row]
        allowed = ~np.isin(unit, unit[own])
    else:
        allowed = ~own & (expected.repeat == expected.repeat[own][0])
    evidence = expected.take(allowed)
    return evidence if len(pd.DataFrame(evidence.truth).drop_duplicates()) > 1 else None


def cut(expected, thresholds):
    """Label the predictions by one cut-off, one for each class, or those of each prediction."""
    case = expected.case
    if case.task == "binary":
        predicted = np.where(expected.scores >= thresholds, *case.labels)
    elif case.task == "multiclass":
        predicted = expected.classes[(expected.scores / thresholds).argmax(axis=1)]
    else:
        predicted = (expected.scores >= thresholds).astype(int)
    return replace(expected, predicted=predicted)


def _highest_best(scores, merit):
    candidates = [np.inf, *np.unique(scores)[::-1]]
    merits = np.array([merit(scores >= candidate) for candidate in candidates])
    return candidates[np.flatnonzero(merits >= merits.max() - 1e-12)[0]]


def _best_for_f1(truth, scores, weights):
    if truth.all() or not truth.any():
        return 0.5  # a label with nothing to learn from keeps the usual cut-off

    def f1(flagged):
        return 2 * weights[truth & flagged].sum() / (weights[truth].sum() + weights[flagged].sum())

    return _highest_best(scores, f1)


def best_cut_off(e):
    """Try every cut-off: for the lowest cost if there are prices, and else for each label's F1."""
    if e.case.task == "multilabel":
        columns = zip(e.truth.T.astype(bool), e.scores.T, strict=True)
        return np.array([_best_for_f1(truth, scores, e.weights) for truth, scores in columns])
    if e.prices is None:
        return _best_for_f1(e.truth == e.case.pos_label, e.scores, e.weights)

    def gain(flagged):
        return -_cost_per_row(replace(e, predicted=np.where(flagged, *e.case.labels)))

    return _highest_best(e.scores, gain)


def _conformal_quantile(e, excess, level):
    """Return the least excess that holds a share of the rows, allowing for few."""

    def quantile(share):
        held = [e.weights[excess <= value].sum() / e.weights.sum() for value in excess]
        return excess[np.array(held) >= min(share, 1) - 1e-12].min()

    case = e.case
    unit = e.fold if case.is_over_time else e.row if case.groups is None else case.groups[e.row]
    misses = pd.Series(e.weights * ((excess > quantile(level)) - (1 - level)))
    design_effect = max(1, (misses.groupby(unit).sum() ** 2).sum() / (misses**2).sum())
    return quantile(level * (1 + design_effect * (e.weights**2).sum() / e.weights.sum() ** 2))


def conformal_ends(expected, learnt):
    """Return 80% intervals, given each fold's evidence. Over time they make up for known misses."""
    ends, surplus = np.empty((len(expected.row), 2)), {}
    # In time order, however the folds are listed: a later one has more evidence.
    for fold, own in sorted(expected.folds().items(), key=lambda f: len(learnt[f[0]].row)):
        evidence = learnt[fold]
        known = sum(
            surplus.get(entry, 0) for entry in zip(evidence.fold, evidence.row, strict=True)
        )
        level = 0.8 + np.clip(known / 4, -0.18, 0.18) if own.case.is_over_time else 0.9
        low, high = _conformal_fold(evidence, own, level)
        ends[expected.fold == fold] = np.c_[low, high]
        missed = (own.truth < low) | (own.truth > high)
        shares = (missed - 0.2) * own.weights / own.weights.sum()
        surplus |= {(fold, row): share for row, share in zip(own.row, shares, strict=True)}
    return ends


def _conformal_fold(evidence, own, level):
    """Return the ends for one fold's predictions. These few rows fill only one bin."""
    taught, new = (ends(e) if e.levels else np.array([e.predicted] * 2) for e in (evidence, own))
    outwards = np.array([[-1], [1]])
    for in_widths in [False, True][: 1 + own.case.is_over_time]:
        scale, new_scale = (np.diff(both, axis=0) if in_widths else 1 for both in (taught, new))
        excess = outwards * (evidence.truth - taught) / scale
        excess = [excess.max(axis=0)] * 2 if own.case.is_over_time else excess
        move = outwards * [[_conformal_quantile(evidence, side, level)] for side in excess]
        taught, new = np.sort(taught + move * scale, 0), np.sort(new + move * new_scale, 0)
    return new


def mixed(first, second, share):
    """Blend two members. `share` is the first one's weight: one, or one for each prediction."""

    def mix(a, b):
        return (share * a.T + (1 - share) * b.T).T

    if first.levels:
        first = replace(first, quantiles=mix(first.quantiles, second.quantiles))
    if first.case.is_regression:
        return replace(first, predicted=mix(first.predicted, second.predicted))
    blend = replace(first, scores=mix(first.scores, second.scores), prices=None)
    return cut(blend, 0.5)


def loss_to_match(first, second, metric):
    """Return the loss that a blend's weights must reach."""

    def loss(share):
        return signed_loss(mixed(first, second, share), metric)

    starts = min(map(loss, (0, 0.5, 1)))
    if first.case.task in (
        "multilabel",
        "multi-output",
        "quantiles",
    ):  # only a local search is promised
        return starts
    return min(starts, minimize_scalar(loss, bounds=(0, 1), options={"xatol": 1e-6}).fun)


def signed_loss(expected, metric):
    return score(expected, metric) * (1 if metric in LOSSES else -1)
