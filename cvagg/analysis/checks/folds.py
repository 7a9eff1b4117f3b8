"""Checks of the folds: failures, coverage, and how they differ."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from ...core.columns import show
from ...core.design import Finding, Folds
from ...metrics.count_metrics import CountMetric
from ...metrics.headline import chi_squared
from ...metrics.metric import Metric
from ...metrics.rank_metrics import RankMetric
from .model import Facts

FAR_APART = 0.05  # between a pooled score and its fold mean


def failed_folds(folds: Folds) -> Iterator[Finding]:
    """Find folds whose fit or prediction raised."""
    if folds.failed:
        names = [folds.name(fold) for fold in folds.failed]
        yield Finding(
            "failed-folds",
            f"{len(names)} of {len(folds)} folds failed ({show(names)}), and pooled values cover "
            f"only the others. The first error: {next(iter(folds.failed.values()))[:300]}",
            {"folds": names, "n_failed": len(names), "n_folds": len(folds)},
            "Fix the cause. Run again with error_score='raise' to see the traceback.",
        )


def class_missing_in_training(folds: Folds) -> Iterator[Finding]:
    """Find folds whose model never saw some class."""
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


def shuffled_dates(folds: Folds) -> Iterator[Finding]:
    """Find dated rows that were split without regard to time."""
    reported = any(finding.code == "shuffled-dates" for finding in folds.findings)
    if folds.shuffled_dates and not folds.temporal and not reported:
        yield Finding(
            "shuffled-dates",
            "The rows have dates, and the folds mix them, so models train on the future.",
            {"n_folds": len(folds)},
            "If the model will predict the future, use folds that follow time, such as "
            "cv=cvagg.WalkForward(...).",
        )


def pooled_differs_from_mean(facts: Facts) -> Iterator[Finding]:
    """Find the metric whose two summaries disagree most, and say why."""
    gaps = [
        a for a in facts.record.shown if _is_share(a.metric) and abs(a.pooled - a.mean) > FAR_APART
    ]
    sizes = facts.table.by_fold.sizes(facts.table.copies)
    # Nobody expects a fold of one row, or of one patient, to score as the whole does.
    if not gaps or sizes.max() == 1 or np.isclose(facts.table.groups_per_fold, 1):
        return
    worst = max(gaps, key=lambda a: abs(a.pooled - a.mean))
    n_undefined, fewest = int(worst.undefined.sum()), None
    if facts.table.task.has_classes:
        sizes = facts.table.sides[0].sum(axis=1)
        fewest = int(facts.table.sides[0][sizes > 0][:, facts.support > 0].min())
    sizes = sizes[sizes > 0]
    if n_undefined:
        cause = f"it is undefined (0/0) in {n_undefined} of {len(sizes)} folds"
    elif fewest is not None and fewest < 10:
        cause = f"there are few positives: as few as {fewest} of a class in a fold"
    elif sizes.max() > 2 * sizes.min():
        cause = f"the folds are uneven, from {sizes.min():,.0f} to {sizes.max():,.0f} rows"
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
        "Report the pooled value. by('fold') shows each fold.",
    )


def _is_share(metric: Metric) -> bool:
    """Whether a metric is pooled, and on a scale on which `FAR_APART` means something."""
    name = metric.formula_name
    return name == "r2" or (isinstance(metric, CountMetric) and not name.startswith("cost"))


def merged_auc_differs(facts: Facts) -> Iterator[Finding]:
    """Find fold models whose scores are on different scales."""
    shown = (a for a in facts.record.shown if isinstance(a.metric, RankMetric))
    auc = next((a for a in shown if a.metric.formula_name.startswith("roc_auc")), facts.auc)
    if auc is None or np.isnan(auc.pooled):
        return
    evidence = {"pooled": auc.pooled, "mean": auc.mean, "n_undefined": int(auc.undefined.sum())}
    if np.isnan(auc.mean) and facts.table.unit == "row" and len(facts.table.folds) > 1:
        yield Finding(
            "merged-auc-gap",
            f"No fold has an ROC AUC of its own. That of the merged scores, {auc.pooled:.3f}, is "
            "a little low for a weak model, since leaving a row out tilts the model against it.",
            evidence,
            "Where you can, use stratified folds, which hold both classes.",
        )
    elif auc.basis == "mean" and abs(auc.pooled - auc.headline) > FAR_APART:
        yield Finding(
            "merged-auc-gap",
            f"ROC AUC is {auc.headline:.3f} within the folds but {auc.pooled:.3f} on the merged "
            "scores, so the same score means different things in different folds.",
            evidence,
            f"Report the headline, {auc.headline:.3f}. One threshold will not suit every fold.",
        )


def class_share_drifts(facts: Facts) -> Iterator[Finding]:
    """Find a class whose share differs between folds by more than chance, and twofold."""
    table = facts.table
    if not table.task.has_classes:
        return
    by_fold = facts.table.sides[0]  # the rows of each class
    rows = by_fold[by_fold.any(axis=1)]
    if len(rows) < 2:
        return
    sizes = rows.sum(axis=1, keepdims=True)
    overall, shares = rows.sum(axis=0) / sizes.sum(), rows / sizes
    testable = np.minimum(overall, 1 - overall) * sizes.mean() >= 5
    chi2 = chi_squared(rows, sizes - rows) / facts.rows_per_group
    clear = special.chdtrc(len(rows) - 1, chi2) < 1e-4 / len(overall)
    drifts = np.flatnonzero(testable & clear & (shares.max(axis=0) > 2 * shares.min(axis=0)))
    if len(drifts):
        code = table.task.scored if table.task.scored in drifts else drifts[0]
        label, low, high = table.task.label(code), shares[:, code].min(), shares[:, code].max()
        yield Finding(
            "class-share-drift",
            f"The share of {label!r} runs from {low:.1%} to {high:.1%} across folds.",
            {"label": label, "min_share": float(low), "max_share": float(high)},
            "Precision and F1 move with it. by('fold') shows each fold."
            + ("" if table.folds.temporal else " If rows are merely sorted, stratify the folds."),
        )
