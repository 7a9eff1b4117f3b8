"""From stored scores to decisions, `from_predictions` included."""

import numpy as np
from scipy import special, stats
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV, calibration_curve
from sklearn.ensemble import RandomForestClassifier
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import cvagg

from .data import stored_predictions
from .race import Race
from .real import real


def best_f1_cut(true, score):
    precision, recall, cuts = metrics.precision_recall_curve(true, score)
    return cuts[np.argmax((precision * recall / np.maximum(precision + recall, 1e-12))[:-1])]


def net_benefits(true, score):
    cuts = np.arange(1, 100) / 100
    return [np.mean((score >= cut) * np.where(true, 1, -cut / (1 - cut))) for cut in cuts]


def held_out(model, method, x, true, fold):
    fold_by_fold = cross_val_predict(model, x, true, cv=PredefinedSplit(fold), method=method)
    return fold_by_fold, model.fit(x, true)


def on_rows(n):
    true, predicted, score, fold = stored_predictions(n)

    def result():
        return cvagg.from_predictions(true, predicted, y_score=score, fold=fold)

    log_odds = special.logit(np.clip(score, 1e-12, 1 - 1e-12))[:, None]
    for work, peer, ours, theirs in [
        (
            "Best F1 cut-off, held out over 10 folds",
            "a `precision_recall_curve` loop",
            lambda: result().tune_threshold(),
            lambda: [best_f1_cut(true[fold != k], score[fold != k]) for k in range(-1, 10)],
        ),
        (
            "F1 at a fixed cut-off",
            "`f1_score`",
            lambda: result().at_threshold(0.3).pooled("f1"),
            lambda: metrics.f1_score(true, score >= 0.3),
        ),
        (
            "Calibration bins, with error bars",
            "`calibration_curve`, without",
            lambda: result().calibration(),
            lambda: calibration_curve(true, score, n_bins=10, strategy="quantile"),
        ),
        (
            "Calibration slope",
            "`LogisticRegression`",
            lambda: result().pooled("calibration_slope"),
            lambda: LogisticRegression(C=1e12).fit(log_odds, true),
        ),
        (
            "`calibrate` by sigmoid, held out over 10 folds",
            "a `LogisticRegression` loop",
            lambda: result().calibrate(),
            lambda: held_out(LogisticRegression(C=1e12), "predict_proba", log_odds, true, fold),
        ),
        (
            "`calibrate` by isotonic, held out over 10 folds",
            "an `IsotonicRegression` loop",
            lambda: result().calibrate("isotonic"),
            lambda: held_out(IsotonicRegression(), "predict", score, true, fold),
        ),
        (
            "Decision curve",
            "a NumPy loop",
            lambda: result().decision_curve(),
            lambda: net_benefits(true, score),
        ),
        (
            "KS",
            "`ks_2samp`",
            lambda: result().pooled("ks"),
            lambda: stats.ks_2samp(score[true == 1], score[true == 0], method="asymp"),
        ),
    ]:
        yield Race(f"{work}, {n:,} predictions", peer, ours, theirs, 2 if n > 10_000 else None)


def on_days(n_days, a_day=55):
    true, _, score, _ = stored_predictions(n_days * a_day)
    day = np.arange(len(true)) // a_day
    return Race(
        f"Best F1 cut-off, held out over {n_days:,} daily folds",
        "a `precision_recall_curve` loop",
        lambda: cvagg.from_predictions(true, y_score=score, fold=day, time=day).tune_threshold(),
        lambda: [best_f1_cut(true[day < k], score[day < k]) for k in range(10, n_days + 1)],
        2,
    )


def calibrating():
    (X, y), model = (
        real("Wells"),
        RandomForestClassifier(20, class_weight="balanced", random_state=0),
    )
    return Race(
        f"`evaluate` and `calibrate`, a forest, {len(y):,} rows",
        "nested `CalibratedClassifierCV`",
        lambda: cvagg.evaluate(model, X, y).calibrate().held_out_score,
        lambda: cross_val_predict(CalibratedClassifierCV(model), X, y, method="predict_proba"),
        4,
    )


def races():
    yield calibrating()
    for n in (3_000, 1_000_000):
        yield from on_rows(n)
    yield on_days(365)
