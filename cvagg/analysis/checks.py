"""Findings about a result: each has a stable code, its evidence, and what to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from ..core.counts import Counts
from ..core.predictions import Predictions
from ..core.segments import tally
from ..core.target import show
from ..metrics import formulas
from ..metrics.catalogue import native_metric
from ..metrics.kinds import CountMetric, RankMetric
from ..metrics.ranking import sort_sides
from .scores import Assessment, assess

FAR_APART = 0.05  # between a pooled score and its fold mean
FEWEST_ROWS = 50  # below this, chance explains too much to speak of signal


@dataclass(frozen=True)
class Finding:
    """Something about a result that deserves a look.

    Attributes
    ----------
    code : str
        A stable name, listed in the manual's page on checks.
    message : str
        What was seen.
    evidence : dict
        The numbers behind it.
    advice : str
        What to do.
    """

    code: str
    message: str
    evidence: dict[str, Any]
    advice: str

    def __str__(self) -> str:
        return f"[{self.code}] {self.message} {self.advice}"


@dataclass
class Case:
    """A table under examination, with the facts that several checks need."""

    table: Predictions
    shown: Sequence[Assessment]

    def assessed(self, name: str) -> Assessment:
        """Return a native metric's values, from those shown if it is among them."""
        metric = native_metric(name, self.table.target)
        assert metric
        return next((a for a in self.shown if a.metric == metric), None) or assess(
            self.table, metric
        )

    @cached_property
    def counts(self) -> Counts | None:
        """The pooled counts `(classes,)`, where labels were predicted."""
        table = self.table
        if table.y_pred is None or table.target.task == "regression":
            return None
        return Counts(*(cell[0] for cell in table.counts(table.pool).cells))

    @cached_property
    def rows_by_class(self) -> np.ndarray:
        """The number of rows `(folds, classes)`, whatever their weight."""
        table = self.table
        shape = (len(table.folds), len(table.target.labels))
        return tally([table.fold, table.y_true], shape, table.weight if table.counted else None)

    @cached_property
    def support(self) -> np.ndarray:
        """The rows of each class in one repeat."""
        return self.rows_by_class.sum(axis=0) / len(self.table.folds.repeats[0])

    @cached_property
    def auc(self) -> Assessment | None:
        """A binary task's ROC AUC."""
        has_scores = self.table.available(["predict_proba", "decision_function"])
        return (
            self.assessed("roc_auc") if has_scores and self.table.target.task == "binary" else None
        )

    @cached_property
    def signal(self) -> dict[str, float]:
        """How far each kind of output is above chance, in standard errors."""
        table, found = self.table, {}
        n_rows = self.support.sum() if table.target.has_classes else min(len(table), table.n_rows)
        if n_rows < FEWEST_ROWS or table.target.task in ("multilabel", "other"):
            return {}
        if self.auc and self.support.all():
            found["roc_auc"] = (self.auc.mean - 0.5) * np.sqrt(12 * self.support.prod() / n_rows)
        if self.counts:
            found["mcc"] = formulas.mcc(self.counts)[0] * np.sqrt(n_rows)
        elif table.y_pred is not None and table.y_pred.ndim == 1:
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
                found["correlation"] = np.corrcoef(table.y_true, table.y_pred)[0, 1] * n_rows**0.5
        return {name: float(z) for name, z in found.items() if np.isfinite(z)}


def failed_folds(case: Case) -> Iterator[Finding]:
    """Find folds whose fit or prediction raised."""
    folds = case.table.folds
    if folds.failed:
        names = [folds.name(fold) for fold in folds.failed]
        yield Finding(
            "failed-folds",
            f"{len(names)} of {len(folds)} folds failed ({show(names)}), and pooled values cover "
            f"only the others. The first error: {next(iter(folds.failed.values()))[:300]}",
            {"folds": names, "n_failed": len(names), "n_folds": len(folds)},
            "Fix the cause; error_score='raise' shows the traceback.",
        )


def class_missing_in_training(case: Case) -> Iterator[Finding]:
    """Find folds whose model never saw some class."""
    folds = case.table.folds
    missing = {folds.name(fold): labels.tolist() for fold, labels in folds.unseen.items()}
    if missing:
        some = [f"fold {name} lacks {show(labels, 3)}" for name, labels in missing.items()][:3]
        more = f", and so do {len(missing) - 3} more folds" if len(missing) > 3 else ""
        yield Finding(
            "class-missing-in-training",
            f"In training, {'; '.join(some)}{more}. The class has probability 0 there.",
            {"missing": missing, "n_folds": len(missing)},
            "Merge or drop very rare classes, or use stratified folds.",
        )


def shuffled_dates(case: Case) -> Iterator[Finding]:
    """Find dated rows that were split without regard to time."""
    if case.table.folds.shuffled_dates:
        yield Finding(
            "shuffled-dates",
            "The rows have dates, and the folds mix them, so models train on the future.",
            {"n_folds": len(case.table.folds)},
            "If the model will predict the future, use cv=cvagg.WalkForward(...).",
        )


def against_chance(case: Case) -> Iterator[Finding]:
    """Find predictions that are the reverse of the truth, or unrelated to it."""
    signal, auc = case.signal, case.auc
    evidence = {f"{name}_z": z for name, z in signal.items()}
    if auc and signal.get("roc_auc", 0) < -3 and auc.mean < 0.42:
        yield Finding(
            "below-chance",
            f"ROC AUC is {auc.mean:.3f}, clearly under 0.5: the scores are in reverse.",
            {"roc_auc": auc.mean, **evidence},
            "Check pos_label, which class the score column is for, and how labels are coded.",
        )
    elif case.counts and not auc and signal.get("mcc", 0) < -4:
        mcc = float(formulas.mcc(case.counts)[0])
        yield Finding(
            "below-chance",
            f"MCC is {mcc:.3f}, clearly under 0: the predictions oppose the truth.",
            {"mcc": mcc, **evidence},
            "Check that y_true and y_pred code the labels the same way.",
        )
    elif signal and max(signal.values()) < 2.5 and min(signal.values()) > -6:
        name, z = max(signal.items(), key=lambda item: item[1])
        yield Finding(
            "no-signal",
            f"The predictions are unrelated to the truth: {name} is {z:+.1f} standard errors "
            "from chance.",
            evidence,
            "Unless this is a baseline, check that X, y and the predictions are in one row order.",
        )


def accuracy_misleads(case: Case) -> Iterator[Finding]:
    """Find accuracy that says less than it seems to."""
    counts, target = case.counts, case.table.target
    if counts is None or not target.has_classes:
        return
    support = counts.tp + counts.fn
    accuracy, majority = (
        float(counts.tp.sum() / support.sum()),
        float(support.max() / support.sum()),
    )
    if accuracy <= majority + 1e-12 and majority < 1:
        verb = "only matches" if accuracy >= majority - 1e-12 else "is below"
        yield Finding(
            "majority-guess",
            f"Accuracy {accuracy:.4f} {verb} the majority guess: always predicting "
            f"{target.label(int(support.argmax()))!r} gives {majority:.4f}.",
            {"accuracy": accuracy, "majority_share": majority},
            "Judge the model by F1, recall or average precision.",
        )
    imbalance = float(support.max() / support[support > 0].min())
    if imbalance > 10 and {a.metric.formula_name for a in case.shown} == {"accuracy"}:
        yield Finding(
            "accuracy-only",
            f"Accuracy is the only metric asked for, and the classes stand 1:{imbalance:,.0f}.",
            {"imbalance": imbalance, "accuracy": accuracy},
            "Add one that sees the rare class: summary(['f1_macro', 'balanced_accuracy']).",
        )
    recall = formulas.recall(counts)
    if target.task == "binary" and 0 < accuracy < 1 and np.abs(recall - accuracy).max() < 5e-5:
        yield Finding(
            "accuracy-equals-recall",
            f"Accuracy equals recall ({accuracy:.4f}), which means that specificity equals recall.",
            {
                "accuracy": accuracy,
                "recall": float(recall[target.scored]),
                "specificity": float(recall[1 - target.scored]),
            },
            "That can be chance. If it recurs, check for duplicated or mirrored rows, and read "
            "the confusion matrix.",
        )


def class_never_predicted(case: Case) -> Iterator[Finding]:
    """Find classes that occur but are never the answer."""
    if counts := case.counts:
        ignored = (counts.tp + counts.fp == 0) & (counts.fn > 0)
        if ignored.any():
            labels, missed = case.table.target.labels[ignored], float(counts.fn[ignored].sum())
            yield Finding(
                "class-never-predicted",
                f"The model never predicts {show(labels)}, and misses all {missed:,.0f} such rows.",
                {"labels": labels.tolist(), "support": missed},
                "Try class_weight='balanced', or tune_threshold().",
            )


def threshold_is_off(case: Case) -> Iterator[Finding]:
    """Find a cut-off that wastes good scores, or that is lopsided."""
    table, positive = case.table, case.table.target.positive
    if case.counts is None or table.target.task != "binary" or positive is None:
        return
    own = case.counts.of_class(positive)
    precision, recall = float(formulas.precision(own)[0]), float(formulas.recall(own)[0])
    f1 = float(formulas.fbeta(own, 1)[0])
    advice = "Move the threshold: see tune_threshold()."
    if case.auc and case.auc.mean >= 0.8 and f1 < 0.5 and (best := _best_f1(table)) > f1 + 0.05:
        yield Finding(
            "threshold",
            f"The scores rank well (ROC AUC {case.auc.mean:.3f}) but F1 is {f1:.3f}; "
            f"another cut-off reaches up to {best:.3f}.",
            {"roc_auc": case.auc.mean, "f1": f1, "best_f1": best},
            advice,
        )
    elif abs(precision - recall) > 0.35:
        yield Finding(
            "threshold",
            f"Precision ({precision:.3f}) and recall ({recall:.3f}) are far apart.",
            {"precision": precision, "recall": recall},
            f"Unless that is what you want, {advice[0].lower()}{advice[1:]}",
        )


def _best_f1(table: Predictions) -> float:
    code = table.target.scored
    scores = table.class_scores(table.require(["predict_proba", "decision_function"], "F1"), code)
    positives, negatives = sort_sides(scores, table.is_class(code), table.weight)
    tp, fp = positives.above(positives.scores), negatives.above(positives.scores)
    return float(np.max(2 * tp / (tp + fp + positives.total)))


def pooled_differs_from_mean(case: Case) -> Iterator[Finding]:
    """Find the metric whose two summaries disagree most, and say why."""
    bounded = [
        a for a in case.shown if isinstance(a.metric, CountMetric) or a.metric.formula_name == "r2"
    ]
    gaps = [a for a in bounded if abs(a.pooled - a.mean) > FAR_APART and a.metric.formula_name]
    if not gaps:
        return
    worst = max(gaps, key=lambda a: abs(a.pooled - a.mean))
    n_undefined, sizes = int(worst.undefined.sum()), case.table.by_fold.sizes()
    fewest = None
    if case.table.target.has_classes:
        sizes = case.rows_by_class.sum(axis=1)
        fewest = int(case.rows_by_class[sizes > 0][:, case.support > 0].min())
    if n_undefined:
        cause = f"it is undefined (0/0) in {n_undefined} of {len(sizes)} folds"
    elif fewest is not None and fewest < 10:
        cause = f"there are few positives: as few as {fewest} of a class in a fold"
    elif sizes.max() > 2 * sizes[sizes > 0].min():
        cause = (
            f"the folds are uneven, from {sizes[sizes > 0].min():,.0f} to {sizes.max():,.0f} rows"
        )
    else:
        cause = "the folds differ from one another"
    yield Finding(
        "pooled-mean-gap",
        f"{worst.metric.name} is {worst.pooled:.3f} pooled but {worst.mean:.3f} as a fold mean, "
        f"because {cause}.",
        {
            "metric": worst.metric.name,
            "pooled": worst.pooled,
            "mean": worst.mean,
            "n_undefined": n_undefined,
            "fewest_of_a_class": fewest,
        },
        "Report the pooled value; by('fold') shows each fold.",
    )


def merged_auc_differs(case: Case) -> Iterator[Finding]:
    """Find fold models whose scores are on different scales."""
    shown = (a for a in case.shown if isinstance(a.metric, RankMetric))
    auc = next((a for a in shown if a.metric.formula_name.startswith("roc_auc")), case.auc)
    if auc is None or np.isnan(auc.pooled):
        return
    evidence = {"pooled": auc.pooled, "mean": auc.mean, "n_undefined": int(auc.undefined.sum())}
    if np.isnan(auc.mean):
        yield Finding(
            "merged-auc-gap",
            f"No fold has an ROC AUC of its own, and that of the merged scores ({auc.pooled:.3f}) "
            "is biased low, since they come from different models.",
            evidence,
            "Use folds that hold both classes, such as StratifiedKFold.",
        )
    elif abs(auc.pooled - auc.mean) > FAR_APART:
        yield Finding(
            "merged-auc-gap",
            f"ROC AUC is {auc.pooled:.3f} on the merged scores but {auc.mean:.3f} as a fold mean: "
            "the fold models' scores are on different scales.",
            evidence,
            "Report the fold mean. Calibrate before you apply one threshold to every fold.",
        )


def class_share_drifts(case: Case) -> Iterator[Finding]:
    """Find a class whose share differs between folds by more than chance, and twofold."""
    table = case.table
    if not table.target.has_classes or len(table.folds) < 2:
        return
    rows = case.rows_by_class[case.rows_by_class.any(axis=1)]
    sizes = rows.sum(axis=1, keepdims=True)
    overall, shares = rows.sum(axis=0) / sizes.sum(), rows / sizes
    testable = np.minimum(overall, 1 - overall) * sizes.mean() >= 5
    chi2 = formulas.ratio((sizes * (shares - overall) ** 2).sum(axis=0), overall * (1 - overall))
    clear = special.chdtrc(len(rows) - 1, chi2) < 1e-4 / len(overall)
    drifts = np.flatnonzero(testable & clear & (shares.max(axis=0) > 2 * shares.min(axis=0)))
    if len(drifts):
        code = table.target.scored if table.target.scored in drifts else drifts[0]
        label, low, high = table.target.label(code), shares[:, code].min(), shares[:, code].max()
        yield Finding(
            "class-share-drift",
            f"The share of {label!r} runs from {low:.1%} to {high:.1%} across folds.",
            {"label": label, "min_share": float(low), "max_share": float(high)},
            "Precision and F1 move with it, so read by('fold')."
            + ("" if table.folds.temporal else " If rows are merely sorted, stratify the folds."),
        )


CHECKS: list[Callable[[Case], Iterator[Finding]]] = [
    failed_folds,
    class_missing_in_training,
    shuffled_dates,
    against_chance,
    accuracy_misleads,
    class_never_predicted,
    threshold_is_off,
    pooled_differs_from_mean,
    merged_auc_differs,
    class_share_drifts,
]


def run_checks(table: Predictions, shown: Sequence[Assessment]) -> list[Finding]:
    """Return the findings, gravest first. `shown` are the metrics that the result reports."""
    case = Case(table, shown)
    return [finding for check in (CHECKS if len(table) else CHECKS[:1]) for finding in check(case)]
