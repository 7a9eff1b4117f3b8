"""Findings about a result: each has a stable code, its evidence, and what to do."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from ..core.columns import MAX_CLASSES_TO_TUNE, show
from ..core.design import Finding, Folds
from ..core.provenance import PREFIT
from ..core.segments import Counts
from ..core.task import SCORE_METHODS
from ..metrics import count_metrics
from ..metrics.headline import chi_squared
from ..metrics.mean_metrics import MeanMetric
from ..metrics.rank_metrics import sort_sides
from ..metrics.scoring import Assessment, Record, assess
from .forecasts import unscaled_series
from .quantiles import quantile_findings
from .tables import CLASS_SCORES, has_counts
from .thresholds import cut_method

CLEARLY, LEAST_SIGNAL = 4, 2.5  # standard errors
FAR_APART = 0.05  # between a pooled score and its fold mean
FAR_OFF = 1.5  # the ratio between a class's mean probability and its share
FAR_FROM_TRUE = 0.15  # the mean distance between a probability and the share that it stands for
FEW_HUGE_LOSSES = 20  # on so few, an interval gets the cautious factor and may still fall short
ENOUGH_ROWS = 50_000  # to measure a calibration error that is worth a finding
# The advice that replaces a finding's own under cv="prefit".
ON_A_TEST_SET = dict.fromkeys(
    ["class-never-predicted", "miscalibrated"],
    "Mend that on other rows than these, so that they stay a fair test.",
)


def run_checks(record: Record) -> list[Finding]:
    """Return the findings, gravest first."""
    folds = record.table.folds
    found = [*folds.findings, *_failed_folds(folds)]
    if not len(record.table):
        return found
    checks = Checks(record)
    found += [
        *checks.training_rows(),
        *checks.against_chance(),
        *checks.too_good(),
        *checks.percentage_of_zero(),
        *checks.heavy_tail(),
        *unscaled_series(record),
        *checks.predicted_labels(),
        *checks.miscalibrated(),
        *quantile_findings(record.table),
        *checks.pooled_differs_from_mean(),
        *checks.merged_auc_differs(),
        *checks.class_share_drifts(),
    ]
    if record.provenance.get("splitter") != PREFIT:
        return found
    # A test set is a fair test only while nothing is tuned on it, so no better cut-off is sought.
    kept = (finding for finding in found if finding.code != "threshold")
    return [replace(f, advice=ON_A_TEST_SET.get(f.code, f.advice)) for f in kept]


def _failed_folds(folds: Folds) -> Iterator[Finding]:
    if names := [folds.name(fold) for fold in folds.failed]:
        message = f"{folds.missing} ({show(names)}), and pooled values cover only the others."
        advice = "Finish the loop before you report a score."
        if not folds.is_unfinished:
            message += f" The first error: {next(iter(folds.failed.values()))[:300]}"
            advice = "Fix the cause. Run again with error_score='raise' to see the traceback."
        evidence = {"folds": names, "n_failed": len(names), "n_folds": len(folds)}
        yield Finding("failed-folds", message, evidence, advice)


class Checks:
    """The checks, and the facts that they share. Repeats add no rows to any count of rows."""

    def __init__(self, record: Record) -> None:
        table, task = record.table, record.table.task
        self.record, self.table, self.task = record, table, task
        self.stems = [scores.metric.stem for scores in record.shown]
        self.n_rows = table.pool.sizes(table.copies)[0] / table.times_tested
        self.rows_per_group = self.n_rows / table.n_units if table.unit == "group" else 1.0
        tested = table.sides[0].sum(axis=0) if len(task.labels) else np.zeros(1)
        self.support = tested / table.times_tested  # the rows of each class, whatever their weight
        self.counts = table.counts(table.pool) if has_counts(table) else None
        has_auc = task.is_binary and table.available(SCORE_METHODS)
        self.auc = self._assessed("roc_auc") if has_auc else None
        self.signal = {name: float(z) for name, z in self._signal() if np.isfinite(z)}

    def _assessed(self, name: str) -> Assessment:
        """Return a native metric's values, from those shown if it is among them."""
        metric = Record(self.table, {}, {}).metric(name)
        known = (scores for scores in self.record.shown if scores.metric == metric)
        return next(known, None) or assess(self.table, metric)

    def _signal(self) -> Iterator[tuple[str, float]]:
        """Measure how far each kind of output is above chance, in standard errors."""
        table, n_rows = self.table, self.n_rows
        if n_rows < 50 or self.task.is_multilabel:  # with so few rows, chance explains too much
            return
        if self.auc and self.support.all():
            yield "roc_auc", (self.auc.headline - 0.5) / np.sqrt(n_rows / 12 / self.support.prod())
        if self.counts:
            yield "mcc", count_metrics.mcc(self.counts).item() * np.sqrt(n_rows)
        elif table.y_pred is not None and table.y_pred.ndim == 1:
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant has no correlation
                correlation = np.corrcoef(table.y_true, table.y_pred)[0, 1]
            yield "correlation", correlation * np.sqrt(n_rows)

    def training_rows(self) -> Iterator[Finding]:
        """Find folds whose model never saw some class, or saw the future."""
        folds = self.table.folds
        if missing := {folds.name(fold): labels.tolist() for fold, labels in folds.unseen.items()}:
            some = [f"fold {name} lacks {show(labels, 3)}" for name, labels in missing.items()][:3]
            more = f", and so do {len(missing) - 3} more folds" if len(missing) > 3 else ""
            yield Finding(
                "class-missing-in-training",
                f"In training, {'; '.join(some)}{more}. The class has probability 0 there.",
                {"missing": missing, "n_folds": len(missing)},
                "Merge or drop very rare classes, or use stratified folds.",
            )
        reported = any(finding.code == "shuffled-dates" for finding in folds.findings)
        if folds.shuffled_dates and not folds.temporal and not reported:
            yield Finding(
                "shuffled-dates",
                "The rows have dates, and the folds mix them, so models train on the future.",
                {"n_folds": len(folds)},
                "If the model will predict the future, use folds that follow time, such as "
                "cv=cvagg.WalkForward(...).",
            )

    def against_chance(self) -> Iterator[Finding]:
        """Find predictions that are the reverse of the truth, or unrelated to it."""
        signal, auc = self.signal, self.auc
        evidence = {f"{name}_z": z for name, z in signal.items()}
        # Rows of one group err together, so a reversal needs more of them. However few the groups
        # are, they count as 100 rows.
        doubt = np.sqrt(np.clip(self.n_rows / 100, 1, self.rows_per_group))
        if auc and signal.get("roc_auc", 0) < -3 * doubt and auc.headline < 0.42:
            small = auc.basis == "pooled" and len(self.table.folds) > 1
            yield Finding(
                "below-chance",
                f"ROC AUC is {auc.headline:.3f}, clearly under 0.5: the scores are in reverse.",
                {"roc_auc": auc.headline, **evidence},
                "Check pos_label, which class the score column is for, and how labels are coded."
                + (" On folds this small, a model with no skill can do this too." if small else ""),
            )
        elif not auc and signal.get("mcc", 0) < -CLEARLY * doubt:
            mcc = self._assessed("mcc").pooled
            yield Finding(
                "below-chance",
                f"MCC is {mcc:.3f}, clearly under 0: the predictions oppose the truth.",
                {"mcc": mcc, **evidence},
                "Check that the truth and the predictions code the labels the same way.",
            )
        elif signal and all(-6 * doubt < z < LEAST_SIGNAL for z in signal.values()):
            name, z = max(signal.items(), key=lambda item: item[1])
            yield Finding(
                "no-signal",
                f"The predictions are unrelated to the truth: {name} is {z:+.1f} standard errors "
                "from chance.",
                evidence,
                "Unless this is a baseline, check that X, y and the predictions are in one row "
                "order.",
            )

    def too_good(self) -> Iterator[Finding]:
        """Find scores so near to perfect that a leak is the likeliest cause."""
        table, n_rows = self.table, self.n_rows
        # Small, clean data sets are often predicted without a fault, and so are a few rare rows.
        smaller_side = np.minimum(self.support, n_rows - self.support).max()
        if n_rows < 200 or (len(self.task.labels) and smaller_side < 20):
            return
        if self.auc:
            name = "roc_auc"
        elif self.counts:
            name = "mcc" if self.task.has_classes else "f1_micro"
        elif table.y_pred is not None and np.ptp(table.y_true, axis=0).all():
            name = "r2"
            if table.folds.temporal and table.group is not None:
                # Series of very different sizes give any forecast a high R², but not within them.
                truth = pd.DataFrame(table.y_true)
                within = (truth - truth.groupby(table.group).transform("mean")).to_numpy()
                if np.sum((table.y_pred - table.y_true) ** 2) > 0.001 * np.sum(within**2):
                    return
        else:
            return
        if (value := self._assessed(name).headline) >= 0.999:
            yield Finding(
                "too-good",
                f"{name} is {value:.4f} on {n_rows:,.0f} rows. Real problems are seldom so easy.",
                {name: value, "n_rows": round(n_rows)},
                "Look for a feature that gives the answer away, and for rows or groups that occur "
                "in both training and test.",
            )

    def percentage_of_zero(self) -> Iterator[Finding]:
        """Find a percentage error on true values of 0."""
        has_mape = "mape" in self.stems
        if has_mape and (n_zeros := int((self.task.decoded(self.table.y_true) == 0).sum())):
            yield Finding(
                "mape-of-zero",
                f"MAPE divides by the true value, which is 0 in {n_zeros:,} predictions.",
                {"n_zeros": n_zeros},
                "Use wape, which divides the total error by the total of the true values.",
            )

    def heavy_tail(self) -> Iterator[Finding]:
        """Find a loss that a few rows carry, so that a sample may well lack their like."""
        # Any good classifier's log loss rests on its few errors, so it counts only if asked for.
        table, shown = self.table, self.record.shown
        for metric in (scores.metric for scores in (shown if self.record.asked else shown[:1])):
            if (
                not isinstance(metric, MeanMetric)
                or metric.tail_weight(table) < 1 / FEW_HUGE_LOSSES
            ):
                continue
            losses, count = metric.losses(table, slice(None)), -(-len(table) // 100)
            if (share := float(np.sort(losses)[-count:].sum() / losses.sum())) > 0.25:
                yield Finding(
                    "heavy-tail",
                    f"The worst {count:,} of {len(table):,} predictions carry {share:.0%} of the "
                    f"loss behind {metric.name}, so the true value may lie beyond its interval.",
                    {"metric": metric.name, "n_rows": count, "share": share},
                    "Look at them with errors(). Unless they are what matters, use a loss that "
                    "grows more slowly.",
                )
                return

    def predicted_labels(self) -> Iterator[Finding]:
        """Check the predicted labels, if the result shows a metric of them."""
        if not self.counts or all("predict" not in a.metric.methods for a in self.record.shown):
            return
        counts = Counts(*(cell[0] for cell in self.counts.cells))
        if self.task.has_classes:
            yield from self._accuracy_misleads(counts)
        if (ignored := (counts.tp + counts.fp == 0) & (counts.fn > 0)).any():
            labels, n_rows = self.task.labels[ignored], float(self.support[ignored].sum())
            yield Finding(
                "class-never-predicted",
                f"The model never predicts {show(labels)}, and misses all {n_rows:,.0f} such rows.",
                {"labels": labels.tolist(), "support": n_rows},
                f"Give rare classes more weight, or move the cut-off{self._how_to_tune()}.",
            )
        if self.task.is_binary and not self.table.rule:
            yield from self._threshold_is_off(counts)

    def _accuracy_misleads(self, counts: Counts) -> Iterator[Finding]:
        task, rule, support = self.task, self.table.rule, counts.tp + counts.fn
        accuracy, majority = (float(n / support.sum()) for n in (counts.tp.sum(), support.max()))
        # Class weights and tuned thresholds give up accuracy on purpose, to find the rare class.
        on_purpose = rule or (self.signal.get("mcc", 0) > 3 and accuracy < majority)
        excused = on_purpose and self.stems[0] != "accuracy"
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
        if imbalance > 10 and {*self.stems} == {"accuracy"}:
            yield Finding(
                "accuracy-only",
                f"Accuracy is the only metric asked for, and one class is {imbalance:,.0f} times "
                "the size of another.",
                {"imbalance": imbalance, "accuracy": accuracy},
                "Add one that sees the rare class, as in "
                "summary(['f1_macro', 'balanced_accuracy']).",
            )
        recalls = count_metrics.recall(counts)
        if task.is_binary and not rule and 0 < accuracy < 1 and max(abs(recalls - accuracy)) < 5e-5:
            recall, specificity = recalls[[task.scored, 1 - task.scored]].tolist()
            yield Finding(
                "accuracy-equals-recall",
                f"Accuracy equals recall ({accuracy:.4f}), which means that specificity equals "
                "recall.",
                {"accuracy": accuracy, "recall": recall, "specificity": specificity},
                "That can be chance. If it recurs, check for duplicated or mirrored rows, and read "
                "the confusion matrix.",
            )

    def _threshold_is_off(self, counts: Counts) -> Iterator[Finding]:
        """Find a cut-off that wastes good scores, or that is lopsided."""
        task, auc = self.task, self.auc
        code = int(self.support.argmin()) if task.positive is None else task.positive
        of = f" of {task.label(code)!r}" if task.positive is None else ""
        precision, recall, f1 = (float(score(counts)[code]) for score in CLASS_SCORES.values())
        if auc and auc.headline >= 0.7 and f1 < 0.5 and (best := self._best_f1(code)) > f1 + 0.05:
            yield Finding(
                "threshold",
                f"The scores carry signal (ROC AUC {auc.headline:.3f}) but F1{of} is {f1:.3f}; "
                f"another cut-off reaches {best:.3f}.",
                {"roc_auc": auc.headline, "f1": f1, "best_f1": best},
                f"Move the cut-off{self._how_to_tune()}.",
            )
        elif abs(precision - recall) > 0.35:
            yield Finding(
                "threshold",
                f"Precision ({precision:.3f}) and recall ({recall:.3f}){of} are far apart.",
                {"precision": precision, "recall": recall},
                f"Unless that is what you want, move the cut-off{self._how_to_tune()}.",
            )

    def _best_f1(self, code: int) -> float:
        """Cut at each positive's score, since F1 is best at one of them."""
        table = self.table
        scores = table.class_scores(table.require(SCORE_METHODS, "F1"), code)
        positives, negatives = sort_sides(scores, table.is_class(code), table.weight)
        tp, fp = (side.above(positives.scores) for side in (positives, negatives))
        return float(np.max(2 * tp / (tp + fp + positives.total)))

    def _how_to_tune(self) -> str:
        """Name the call that chooses a better cut-off, if this result wants one and can make it."""
        task = self.task
        try:
            cut_method(self.record)
        except ValueError:
            return ""
        two_sided = (self.support > 0) & (self.support < self.n_rows)
        if self.table.rule or not two_sided.any() or len(task.labels) > MAX_CLASSES_TO_TUNE:
            return ""
        if task.is_binary and task.positive is None:
            return f" with tune_threshold(pos_label={task.label(int(self.support.argmin()))!r})"
        return " with tune_threshold()" if task.is_binary else " with tune_threshold('f1_macro')"

    def miscalibrated(self) -> Iterator[Finding]:
        """Find a rare class whose probabilities are far off, overall or in much of their range."""
        table = self.table
        # A model with no skill, or with reversed scores, gets a graver finding instead.
        if table.proba is None or max(self.signal.values(), default=np.inf) < LEAST_SIGNAL:
            return
        for code in self.support.argsort(kind="stable")[: 1 if self.task.is_binary else 10]:
            proba, is_class = table.class_scores("predict_proba", code), table.is_class(code)
            mean, share = (float(np.average(v, weights=table.weight)) for v in (proba, is_class))
            distance, noise = self._calibration_error(proba, is_class)
            label, most = self.task.label(code), max(mean, share)
            is_clear = abs(mean - share) > CLEARLY * np.sqrt(most / self.n_rows)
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
                "Resampling and class weights cause this, and so do some kinds of model. Do not "
                "read these scores as risks. calibrate() corrects them with no refit.",
            )
            return

    def _calibration_error(self, proba: np.ndarray, is_class: np.ndarray) -> tuple[float, float]:
        """Return the mean calibration error over ten even bins, and how much may be chance."""
        rows = np.arange(min(len(proba), ENOUGH_ROWS))
        if len(proba) > ENOUGH_ROWS:
            rows = np.random.default_rng(0).integers(len(proba), size=ENOUGH_ROWS)
        weight = np.ones(len(rows)) if self.table.weight is None else self.table.weight[rows]
        bins = (proba[rows] * 9.999).astype(np.intp)  # so that 1 falls in the last
        share = weight / (weight.sum() or 1)
        gaps, sizes = (np.bincount(bins, share * t) for t in (proba[rows] - is_class[rows], 1))
        return float(abs(gaps).sum()), np.sqrt(sizes / min(self.n_rows, ENOUGH_ROWS)).sum() / 2

    def pooled_differs_from_mean(self) -> Iterator[Finding]:
        """Find the metric whose two summaries disagree most, and say why."""
        table = self.table
        # FAR_APART is an absolute gap, so it suits only scores that run up to 1.
        shares = [
            a
            for a, name in zip(self.record.shown, self.stems, strict=True)
            if name == "r2" or (a.metric.is_count and not name.startswith("cost"))
        ]
        gaps = [a for a in shares if abs(a.pooled - a.mean) > FAR_APART]
        sizes = table.by_fold.sizes(table.copies)
        # Nobody expects a fold of one row, or of one patient, to score as the whole does.
        if not gaps or sizes.max() == 1 or np.isclose(table.groups_per_fold, 1):
            return
        worst = max(gaps, key=lambda a: abs(a.pooled - a.mean))
        fewest = None
        if self.task.has_classes:
            sizes = table.sides[0].sum(axis=1)
            fewest = int(table.sides[0][sizes > 0][:, self.support > 0].min())
        sizes = sizes[sizes > 0]
        if n_undefined := int(worst.undefined.sum()):
            cause = f"it is undefined (0/0) in {n_undefined} of {len(sizes)} folds"
        elif fewest is not None and fewest < 10:
            cause = f"there are few positives: as few as {fewest} of a class in a fold"
        elif sizes.max() > 2 * sizes.min():
            cause = f"the folds are uneven, from {sizes.min():,.0f} to {sizes.max():,.0f} rows"
        else:
            cause = "the folds differ from one another"
        yield Finding(
            "pooled-mean-gap",
            f"{worst.metric.name} is {worst.pooled:.3f} pooled but {worst.mean:.3f} as a fold "
            f"mean, because {cause}.",
            {"metric": worst.metric.name, **_summaries(worst), "fewest_of_a_class": fewest},
            "Report the pooled value. by('fold') shows each fold.",
        )

    def merged_auc_differs(self) -> Iterator[Finding]:
        """Find fold models whose scores are on different scales."""
        aucs = (a for a in self.record.shown if a.metric.stem.startswith("roc_auc"))
        auc = next(aucs, self.auc)
        if auc is None or np.isnan(auc.pooled):
            return
        if np.isnan(auc.mean) and self.table.unit == "row" and len(self.table.folds) > 1:
            yield Finding(
                "merged-auc-gap",
                f"No fold has an ROC AUC of its own. That of the pool, {auc.headline:.3f}, "
                "is a little low for a weak model, since leaving a row out tilts the model "
                "against it.",
                _summaries(auc),
                "Where you can, use stratified folds, which hold both classes.",
            )
        elif auc.basis == "mean" and abs(auc.pooled - auc.headline) > FAR_APART:
            yield Finding(
                "merged-auc-gap",
                f"ROC AUC is {auc.headline:.3f} within the folds but {auc.pooled:.3f} on the "
                "merged scores, so the same score means different things in different folds.",
                _summaries(auc),
                f"Report the headline, {auc.headline:.3f}. One threshold will not suit every fold.",
            )

    def class_share_drifts(self) -> Iterator[Finding]:
        """Find a class whose share differs between folds by more than chance, and twofold."""
        table, task = self.table, self.task
        if not task.has_classes:
            return
        rows = table.sides[0][table.sides[0].any(axis=1)]  # (folds, classes)
        sizes = rows.sum(axis=1, keepdims=True)
        overall = rows.sum(axis=0) / sizes.sum()
        low, high = (rows / sizes).min(axis=0), (rows / sizes).max(axis=0)
        testable = np.minimum(overall, 1 - overall) * sizes.mean() >= 5
        chi2 = chi_squared(rows, sizes - rows) / self.rows_per_group
        clear = special.chdtrc(len(rows) - 1, chi2) < 1e-4 / len(overall)
        if drifts := np.flatnonzero(testable & clear & (high > 2 * low)).tolist():
            k = task.scored if task.scored in drifts else drifts[0]
            fix = "" if table.folds.temporal else " If rows are merely sorted, stratify the folds."
            yield Finding(
                "class-share-drift",
                f"The share of {task.label(k)!r} runs from {low[k]:.1%} to {high[k]:.1%} across "
                "folds.",
                {"label": task.label(k), "min_share": float(low[k]), "max_share": float(high[k])},
                f"Precision and F1 move with it. by('fold') shows each fold.{fix}",
            )


def _summaries(scores: Assessment) -> dict[str, float]:
    n_undefined = int(scores.undefined.sum())
    return {"pooled": scores.pooled, "mean": scores.mean, "n_undefined": n_undefined}
