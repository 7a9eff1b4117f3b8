"""Checks of what a model predicts: its skill, its labels and its probabilities."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...core.columns import MAX_CLASSES_TO_TUNE, show
from ...core.design import Finding
from ...core.predictions import Predictions
from ...core.segments import Counts
from ...core.task import SCORE_METHODS
from ...metrics import count_metrics
from ...metrics.catalogue import native_metric
from ...metrics.rank_metrics import sort_sides
from ...metrics.scoring import Assessment, Record, assess
from ..thresholds import cut_method

FEWEST_ROWS = 50  # below this, chance explains too much to speak of signal
NEARLY_PERFECT = 0.999  # of ROC AUC, MCC or R²
FEWEST_TO_DOUBT = 200  # rows; small, clean data sets are often predicted without a fault
FEWEST_OF_A_SIDE = 20
FAR_OFF = 1.5  # the ratio between a class's mean probability and its share
FAR_FROM_TRUE = 0.15  # the mean distance between a probability and the share that it stands for
CLEARLY, LEAST_SIGNAL = 4, 2.5  # standard errors
BINS, ENOUGH_ROWS = 10, 50_000  # for an error as large as FAR_FROM_TRUE
RAREST_CLASSES = 10  # whose probabilities are checked
GROUPS_WORTH = 100  # the fewest rows that large groups count as, however few they are


class Facts:
    """What several checks need to know of a result. Repeats add no rows to any count of rows."""

    def __init__(self, record: Record) -> None:
        table = record.table
        self.record, self.table = record, table
        self.n_rows = table.pool.sizes(table.copies)[0] / table.times_tested
        grouped = table.unit == "group"
        self.rows_per_group = self.n_rows / table.n_units if grouped else 1.0
        self.counts = None  # pooled, for each class
        if table.y_pred is not None and not table.task.is_regression:
            self.counts = Counts(*(cell[0] for cell in table.counts(table.pool).cells))
        self.auc = None
        if table.task.is_binary and table.available(SCORE_METHODS):
            self.auc = self.assessed("roc_auc")

    def assessed(self, name: str) -> Assessment:
        """Return a native metric's values, from those shown if it is among them."""
        metric = native_metric(name, self.table.task)
        assert metric
        known = next((a for a in self.record.shown if a.metric == metric), None)
        return known or assess(self.table, metric)

    @cached_property
    def support(self) -> np.ndarray:
        """The rows of each class, whatever their weight."""
        return self.table.sides[0].sum(axis=0) / self.table.times_tested

    @cached_property
    def signal(self) -> dict[str, float]:
        """How far each kind of output is above chance, in standard errors."""
        table, n_rows, found = self.table, self.n_rows, {}
        if n_rows < FEWEST_ROWS or table.task.is_multilabel or not table.task.is_pooled:
            return {}
        if self.auc and self.support.all():
            error = np.sqrt(n_rows / (12 * self.support.prod()))
            found["roc_auc"] = (self.auc.headline - 0.5) / error
        if self.counts:
            found["mcc"] = count_metrics.mcc(self.counts)[0] * np.sqrt(n_rows)
        elif table.y_pred is not None and table.y_pred.ndim == 1:
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
                found["correlation"] = np.corrcoef(table.y_true, table.y_pred)[0, 1] * n_rows**0.5
        return {name: float(z) for name, z in found.items() if np.isfinite(z)}


def against_chance(facts: Facts) -> Iterator[Finding]:
    """Find predictions that are the reverse of the truth, or unrelated to it."""
    signal, auc = facts.signal, facts.auc
    evidence = {f"{name}_z": z for name, z in signal.items()}
    # Rows of one group err together, so a reversal needs more of them.
    doubt = np.sqrt(np.clip(facts.n_rows / GROUPS_WORTH, 1, facts.rows_per_group))
    if auc and signal.get("roc_auc", 0) < -3 * doubt and auc.headline < 0.42:
        merged = auc.basis == "pooled" and len(facts.table.folds) > 1
        yield Finding(
            "below-chance",
            f"ROC AUC is {auc.headline:.3f}, clearly under 0.5: the scores are in reverse.",
            {"roc_auc": auc.headline, **evidence},
            "Check pos_label, which class the score column is for, and how labels are coded."
            + (" On folds this small, a model with no skill can do this too." if merged else ""),
        )
    elif facts.counts and not auc and signal.get("mcc", 0) < -CLEARLY * doubt:
        mcc = float(count_metrics.mcc(facts.counts)[0])
        yield Finding(
            "below-chance",
            f"MCC is {mcc:.3f}, clearly under 0: the predictions oppose the truth.",
            {"mcc": mcc, **evidence},
            "Check that the truth and the predictions code the labels the same way.",
        )
    elif signal and max(signal.values()) < LEAST_SIGNAL and min(signal.values()) > -6 * doubt:
        name, z = max(signal.items(), key=lambda item: item[1])
        yield Finding(
            "no-signal",
            f"The predictions are unrelated to the truth: {name} is {z:+.1f} standard errors "
            "from chance.",
            evidence,
            "Unless this is a baseline, check that X, y and the predictions are in one row order.",
        )


def too_good(facts: Facts) -> Iterator[Finding]:
    """Find scores so near to perfect that a leak is the likeliest cause."""
    table, counts = facts.table, facts.counts
    if facts.n_rows < FEWEST_TO_DOUBT or not table.task.is_pooled:
        return
    support = facts.support if len(table.task.labels) else np.array([facts.n_rows / 2])
    if np.minimum(support, facts.n_rows - support).max() < FEWEST_OF_A_SIDE:
        return
    if facts.auc:
        name, value = "roc_auc", facts.auc.headline
    elif counts and table.task.has_classes:
        name, value = "mcc", float(count_metrics.mcc(counts)[0])
    elif counts:
        name, value = "f1_micro", float(count_metrics.fbeta(counts.summed(axis=-1), 1)[0])
    elif table.y_pred is not None and np.ptp(table.y_true, axis=0).all():
        name, value = "r2", facts.assessed("r2").headline
    else:
        return
    if value >= NEARLY_PERFECT:
        yield Finding(
            "too-good",
            f"{name} is {value:.4f} on {facts.n_rows:,.0f} rows. Real problems are seldom so easy.",
            {name: value, "n_rows": round(facts.n_rows)},
            "Look for a feature that gives the answer away, and for rows or groups that occur in "
            "both training and test.",
        )


def miscalibrated(facts: Facts) -> Iterator[Finding]:
    """Find probabilities that are far too high or too low, overall or in much of their range."""
    table, task = facts.table, facts.table.task
    # Of a model with no skill, or in reverse, there is something graver to say.
    if table.proba is None or max(facts.signal.values(), default=np.inf) < LEAST_SIGNAL:
        return
    codes = [int(facts.support.argmin())] if task.is_binary else range(len(task.labels))
    for code in sorted(codes, key=lambda code: facts.support[code])[:RAREST_CLASSES]:
        proba, is_class = table.class_scores("predict_proba", code), table.is_class(code)
        mean, share = (float(np.average(v, weights=table.weight)) for v in (proba, is_class))
        distance, noise = _calibration_error(proba, is_class, table.weight, facts.n_rows)
        label, most = task.label(code), max(mean, share)
        is_clear = abs(mean - share) > CLEARLY * np.sqrt(most / facts.n_rows)
        if most > FAR_OFF * min(mean, share) and is_clear:
            what = f"average {mean:.3g}, but its share of the rows is {share:.3g}"
        elif distance > FAR_FROM_TRUE + noise:
            what = f"are on average {distance:.2f} away from how often it occurs"
        else:
            continue
        yield Finding(
            "miscalibrated",
            f"The probabilities of class {label!r} {what}.",
            {"label": label, "predicted": mean, "observed": share, "distance": distance},
            "Resampling and class weights cause this, and so do some kinds of model. Calibrate "
            "before you read the scores as risks. calibration() shows the gaps.",
        )
        return


def _calibration_error(
    proba: np.ndarray, is_class: np.ndarray, weight: np.ndarray | None, n_rows: float
) -> tuple[float, float]:
    """Return the mean calibration error over even bins, and how much of it chance could explain."""
    rows: np.ndarray | slice = slice(None)
    if len(proba) > ENOUGH_ROWS:
        rows = np.random.default_rng(0).integers(len(proba), size=ENOUGH_ROWS)
    proba, is_class = proba[rows], is_class[rows]
    weight = np.ones(len(proba)) if weight is None else weight[rows]
    bins, share = (proba * (BINS - 1e-3)).astype(np.intp), weight / (weight.sum() or 1)
    gaps, sizes = (np.bincount(bins, share * term) for term in (proba - is_class, 1))
    return float(np.abs(gaps).sum()), float(np.sqrt(sizes / min(n_rows, ENOUGH_ROWS)).sum() / 2)


def percentage_of_zero(facts: Facts) -> Iterator[Finding]:
    """Find a percentage error on true values of 0."""
    table, names = facts.table, {a.metric.formula_name for a in facts.record.shown}
    if not names & {"mape", "neg_mape"}:
        return
    if n_zeros := int((table.task.decoded(table.y_true) == 0).sum()):
        yield Finding(
            "mape-of-zero",
            f"MAPE divides by the true value, which is 0 in {n_zeros:,} predictions.",
            {"n_zeros": n_zeros},
            "Use wape, which divides the total error by the total of the true values.",
        )


def predicted_labels(facts: Facts) -> Iterator[Finding]:
    """Check the predicted labels, if the result shows a metric of them."""
    if facts.counts and any("predict" in a.metric.methods for a in facts.record.shown):
        if facts.table.task.has_classes:
            yield from _accuracy_misleads(facts, facts.counts)
        yield from _class_never_predicted(facts, facts.counts)
        if facts.table.task.is_binary and not facts.table.rule:
            yield from _threshold_is_off(facts, facts.counts)


def _accuracy_misleads(facts: Facts, counts: Counts) -> Iterator[Finding]:
    """Find accuracy that says less than it seems to."""
    task, support = facts.table.task, counts.tp + counts.fn
    accuracy = float(counts.tp.sum() / support.sum())
    majority = float(support.max() / support.sum())
    # Class weights and tuned thresholds give up accuracy on purpose, to find the rare class.
    on_purpose = facts.table.rule or (facts.signal.get("mcc", 0) > 3 and accuracy < majority)
    excused = on_purpose and facts.record.shown[0].metric.formula_name != "accuracy"
    if accuracy <= majority + 1e-12 and majority < 1 and not excused:
        verb = "only matches" if accuracy >= majority - 1e-12 else "is below"
        yield Finding(
            "majority-guess",
            f"Accuracy {accuracy:.4f} {verb} the majority guess: always predicting "
            f"{task.label(int(support.argmax()))!r} gives {majority:.4f}.",
            {"accuracy": accuracy, "majority_share": majority},
            "Judge the model by F1, recall or average precision.",
        )
    imbalance = float(support.max() / support[support > 0].min())
    if imbalance > 10 and {a.metric.formula_name for a in facts.record.shown} == {"accuracy"}:
        yield Finding(
            "accuracy-only",
            f"Accuracy is the only metric asked for, and one class is {imbalance:,.0f} times the "
            "size of another.",
            {"imbalance": imbalance, "accuracy": accuracy},
            "Add one that sees the rare class, as in summary(['f1_macro', 'balanced_accuracy']).",
        )
    recall = count_metrics.recall(counts)
    balanced = np.abs(recall - accuracy).max() < 5e-5
    if task.is_binary and 0 < accuracy < 1 and balanced and not facts.table.rule:
        yield Finding(
            "accuracy-equals-recall",
            f"Accuracy equals recall ({accuracy:.4f}), which means that specificity equals recall.",
            {
                "accuracy": accuracy,
                "recall": float(recall[task.scored]),
                "specificity": float(recall[1 - task.scored]),
            },
            "That can be chance. If it recurs, check for duplicated or mirrored rows, and read "
            "the confusion matrix.",
        )


def _class_never_predicted(facts: Facts, counts: Counts) -> Iterator[Finding]:
    """Find classes that occur but are never the answer."""
    ignored = (counts.tp + counts.fp == 0) & (counts.fn > 0)
    if ignored.any():
        labels, missed = facts.table.task.labels[ignored], float(facts.support[ignored].sum())
        yield Finding(
            "class-never-predicted",
            f"The model never predicts {show(labels)}, and misses all {missed:,.0f} such rows.",
            {"labels": labels.tolist(), "support": missed},
            f"Give rare classes more weight, or move the cut-off{_how_to_tune(facts)}.",
        )


def _threshold_is_off(facts: Facts, counts: Counts) -> Iterator[Finding]:
    """Find a cut-off that wastes good scores, or that is lopsided."""
    table, task = facts.table, facts.table.task
    code = int(facts.support.argmin()) if task.positive is None else task.positive
    of = "" if task.positive is not None else f" of {task.label(code)!r}"
    positive = counts.of_class(code)
    precision, recall = (
        float(count_metrics.precision(positive)[0]),
        float(count_metrics.recall(positive)[0]),
    )
    f1 = float(count_metrics.fbeta(positive, 1)[0])
    auc = facts.auc.headline if facts.auc else np.nan
    if auc >= 0.7 and f1 < 0.5 and (best := _best_f1(table, code)) > f1 + 0.05:
        yield Finding(
            "threshold",
            f"The scores carry signal (ROC AUC {auc:.3f}) but F1{of} is {f1:.3f}; "
            f"another cut-off reaches {best:.3f}.",
            {"roc_auc": auc, "f1": f1, "best_f1": best},
            f"Move the cut-off{_how_to_tune(facts)}.",
        )
    elif abs(precision - recall) > 0.35:
        yield Finding(
            "threshold",
            f"Precision ({precision:.3f}) and recall ({recall:.3f}){of} are far apart.",
            {"precision": precision, "recall": recall},
            f"Unless that is what you want, move the cut-off{_how_to_tune(facts)}.",
        )


def _best_f1(table: Predictions, code: int) -> float:
    scores = table.class_scores(table.require(SCORE_METHODS, "F1"), code)
    positives, negatives = sort_sides(scores, table.is_class(code), table.weight)
    # F1 is best at a positive's score.
    tp, fp = (side.above(positives.scores) for side in (positives, negatives))
    counts = Counts(tp, fp, positives.total - tp, negatives.total - fp)
    return float(count_metrics.fbeta(counts, 1).max())


def _how_to_tune(facts: Facts) -> str:
    """Name the call that chooses a better cut-off, if this result wants one and can make it."""
    table, task = facts.table, facts.table.task
    try:
        cut_method(facts.record)
    except ValueError:
        return ""
    two_sided = (facts.support > 0) & (facts.support < facts.n_rows)
    if table.rule or not two_sided.any() or len(task.labels) > MAX_CLASSES_TO_TUNE:
        return ""
    if not task.is_binary:
        return " with tune_threshold('f1_macro')"
    if task.positive is not None:
        return " with tune_threshold()"
    return f" with tune_threshold(pos_label={task.label(int(facts.support.argmin()))!r})"
