import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from ..support import classes

rng = np.random.default_rng(0)
TRUE = np.arange(1000) % 5 == 0
SCORE = 1 / (1 + np.exp(2.2 - 3 * TRUE - rng.normal(size=1000)))
FOLD = np.arange(1000) // 200


def found(result):
    return {finding.code: finding for finding in result.checks()}


def of(true=TRUE, score=SCORE, cut=0.5, fold=FOLD, **options):
    return cvagg.from_predictions(true, score > cut, y_score=score, fold=fold, **options)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_quiet_on_healthy_real_data(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = make_pipeline(StandardScaler(), Ridge() if name == "diabetes" else LogisticRegression())
    assert cvagg.evaluate(model, X, y).checks() == []


@pytest.mark.parametrize(
    ("result", "codes"),
    [
        (of(), set()),
        (of(score=TRUE * 1.0), {"too-good"}),
        (of(cut=1), {"majority-guess", "class-never-predicted", "threshold"}),
        (of(cut=0.9), {"threshold"}),
        (of(cut=0.12), {"threshold"}),
        (of(cut=0.12).with_scoring("accuracy"), {"threshold", "majority-guess"}),
        (of(score=1 - SCORE), {"below-chance", "majority-guess"}),
        (cvagg.from_predictions(TRUE, ~TRUE), {"below-chance", "majority-guess"}),
        (of(score=rng.permutation(SCORE)), {"no-signal", "majority-guess"}),
        (cvagg.from_predictions(SCORE, rng.permutation(SCORE)), {"no-signal"}),
        (cvagg.from_counts([[[72, 8], [2, 18]]], labels=[0, 1]), {"accuracy-equals-recall"}),
        (cvagg.from_predictions(TRUE, y_score=SCORE + FOLD, fold=FOLD), {"merged-auc-gap"}),
        (of(fold=np.where(TRUE & (FOLD == 1) & (SCORE < 0.8), 0, FOLD)), {"class-share-drift"}),
        (of(fold=np.arange(1000) % 3, time=np.arange(1000)), {"shuffled-dates"}),
    ],
)
def test_each_symptom_gives_its_code(result, codes):
    findings = found(result)
    assert set(findings) == codes
    for finding in findings.values():
        assert finding.evidence
        assert finding.advice
        assert f"[{finding.code}]" in str(result)


def test_accuracy_alone_on_rare_classes():
    result = cvagg.from_counts([[[990, 1], [2, 7]]], labels=[0, 1])
    assert found(result.with_scoring("accuracy"))["accuracy-only"].evidence["imbalance"] == 991 / 9
    assert "accuracy-only" not in found(result.with_scoring(["accuracy", "f1"]))


@pytest.mark.parametrize(
    ("folds", "cause"),
    [
        ([(2, 0, 2), (0, 0, 4), (4, 0, 0), (4, 0, 0)], "1 of 4"),
        ([(3, 0, 0), (4, 1, 0), (4, 13, 0), (3, 5, 1)], "few positives"),
        ([(20, 0, 0), (200, 200, 200)], "uneven"),
    ],
)
def test_gap_names_its_cause(folds, cause):
    result = cvagg.from_counts([[[50, fp], [fn, tp]] for tp, fp, fn in folds], labels=[0, 1])
    assert cause in found(result)["pooled-mean-gap"].message


def test_shuffling_splitter_on_a_datetime_index():
    X, y = classes()
    X = pd.DataFrame(X, pd.date_range("2024", periods=120))
    for cv, flagged in [
        (ms.KFold(3, shuffle=True), True),
        (ms.ShuffleSplit(3), True),
        (ms.TimeSeriesSplit(3), False),
    ]:
        assert ("shuffled-dates" in found(cvagg.evaluate(GaussianNB(), X, y, cv=cv))) == flagged


def test_leave_one_patient_out_is_not_told_to_report_the_fold_mean():
    rng, patient = np.random.default_rng(0), np.arange(480) // 4
    risk = rng.normal(size=120)[patient]
    true = rng.uniform(size=480) < 1 / (1 + np.exp(-1.5 * risk))
    result = cvagg.from_predictions(true, y_score=risk, fold=patient, groups=patient)
    assert result.summary().loc["roc_auc", "mean"] == 0.5
    assert result.checks() == []


def test_groups_that_err_together_are_no_sign_of_drift_or_reversal():
    patient = np.arange(4000) // 40
    true, score = (
        patient % 3 == 0,
        np.random.default_rng(3).normal(size=100)[patient] - 0.25 * (patient % 3 == 0),
    )
    fold = np.random.default_rng(0).permutation(100)[patient] % 10
    assert {"below-chance", "class-share-drift"} <= set(
        found(cvagg.from_predictions(true, y_score=score, fold=fold))
    )
    assert set(found(cvagg.from_predictions(true, y_score=score, fold=fold, groups=patient))) == {
        "no-signal"
    }


def test_the_cut_off_is_not_blamed_where_it_is_not_shown_or_was_chosen():
    assert found(of(cut=1).with_scoring(["roc_auc", "log_loss"])) == {}
    assert found(of().tune_threshold(top=0.03).held_out) == {}
    assert "tune" not in str(of().at_threshold(1))
    assert found(of(cut=0.9))["threshold"].evidence["best_f1"] == of().thresholds()["f1"].max()


def test_a_comparison_says_it_once():
    printed = str(cvagg.compare({"a": of(cut=0.9), "b": of(cut=0.95)}))
    assert printed.count("[threshold]") == 1


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes"), ("a", "b", "c")])
@pytest.mark.parametrize("entry", ["evaluate", "labels only", "margins only"])
def test_every_call_that_is_advised_works(labels, entry):
    X, y = classes(300, shares=(0.94, 0.06) if len(labels) == 2 else (0.9, 0.06, 0.04))
    model, y = LogisticRegression(C=1e-3), np.array(labels)[y]
    scoring = (
        ["accuracy", "roc_auc"] if entry == "margins only" and len(labels) == 2 else "accuracy"
    )
    if entry == "evaluate":
        result = cvagg.evaluate(model, X, y)
    else:
        result = cvagg.cross_validate(model, X, y, scoring=scoring).result
    calls = re.findall(r"\b\w+\(.*?\)", " ".join(finding.advice for finding in result.checks()))
    assert "class-never-predicted" in found(result)
    assert any("tune_threshold" in call for call in calls) == (entry == "evaluate")
    for call in calls:
        eval(f"result.{call}")


def test_probabilities_that_are_far_off():
    X, y = classes(2000, shares=(0.9, 0.1))
    balanced = cvagg.evaluate(LogisticRegression(class_weight="balanced"), X, y)
    evidence = found(balanced)["miscalibrated"].evidence
    assert evidence["observed"] == pytest.approx(0.1)
    assert evidence["predicted"] == pytest.approx(balanced.predictions["y_score"].mean())
    assert "miscalibrated" not in found(cvagg.evaluate(LogisticRegression(), X, y))
    X, y = classes(2000, shares=(0.5, 0.5), signal=0.8)
    too_sure = cvagg.evaluate(GaussianNB(), np.tile(X[:, :1], 12), y)
    assert "how often" in found(too_sure)["miscalibrated"].message


def test_few_rows_of_a_class_are_no_evidence_against_its_probabilities():
    true = np.arange(300) < 6
    assert "miscalibrated" not in found(cvagg.from_predictions(true, y_score=0.04 + true / 10))


@pytest.mark.parametrize(
    ("true", "doubted"),
    [
        (np.arange(300) % 3, True),
        (np.arange(150) % 3, False),
        (np.arange(300) < 10, False),
        (np.eye(3, dtype=int)[np.arange(300) % 3], True),
        (SCORE, True),
    ],
)
def test_a_perfect_score_is_doubted_on_enough_rows(true, doubted):
    assert ("too-good" in found(cvagg.from_predictions(true, true))) == doubted


def test_mape_of_a_zero():
    result = cvagg.from_predictions([0, 1.5, 2.5], [0.5, 1.5, 2])
    assert found(result.with_scoring("mape"))["mape-of-zero"].evidence == {"n_zeros": 1}
    assert found(result.with_scoring("wape")) == {}


def ranked(auc, n):
    """Scores with this ROC AUC, for a class that holds every other row."""
    true, even = np.arange(n) % 2, stats.norm.ppf((np.arange(n) // 2 + 0.5) / (n / 2))
    return cvagg.from_predictions(true, y_score=even + true * np.sqrt(2) * stats.norm.ppf(auc))


def counted(tp, fp, fn, tn, scoring=None):
    return cvagg.from_counts([[[tn, fp], [fn, tp]]], labels=[0, 1]).with_scoring(scoring)


def cut_at(share, distance, cut):
    true, rng = np.arange(4000) < 4000 * share, np.random.default_rng(0)
    score = rng.normal(size=4000) + distance * true
    return cvagg.from_predictions(true, score > cut, y_score=score)


def with_shares(low, high, size):
    true = np.concatenate([np.arange(size) < size * share for share in (low, high)])
    return cvagg.from_predictions(true, true, fold=np.arange(2 * size) // size)


def risks(said, seen, n=60_000):
    """Two halves, with these probabilities and these shares of positives."""
    true = np.concatenate([np.arange(n // 2) < n // 2 * share for share in seen])
    return cvagg.from_predictions(true, y_score=np.repeat(said, n // 2))


@pytest.mark.parametrize(
    ("code", "past", "short_of"),
    [
        ("below-chance", ranked(0.4, 4000), ranked(0.44, 4000)),
        ("below-chance", ranked(0.3, 100), ranked(0.35, 100)),
        ("below-chance", counted(14, 36, 36, 14), counted(16, 34, 34, 16)),
        ("no-signal", ranked(0.63, 100), ranked(0.66, 100)),
        ("no-signal", ranked(0.5, 50), ranked(0.5, 48)),
        ("no-signal", ranked(0.45, 4000), ranked(0.44, 4000)),
        ("too-good", ranked(0.9995, 4000), ranked(0.998, 4000)),
        ("majority-guess", counted(3, 17, 7, 73), counted(7, 17, 3, 73)),
        ("accuracy-only", counted(9, 1, 1, 109, "accuracy"), counted(9, 1, 1, 89, "accuracy")),
        ("accuracy-equals-recall", counted(800, 200, 200, 800), counted(800, 201, 200, 799)),
        ("threshold", counted(50, 5, 45, 900), counted(50, 5, 35, 900)),
        ("threshold", cut_at(0.2, 0.9, 1.7), cut_at(0.2, 0.6, 1.7)),
        ("threshold", cut_at(0.05, 1.5, 2.6), cut_at(0.05, 1.5, 2.0)),
        ("class-share-drift", with_shares(0.1, 0.25, 2000), with_shares(0.1, 0.18, 2000)),
        ("class-share-drift", with_shares(0.1, 0.3, 200), with_shares(0.1, 0.3, 100)),
        ("miscalibrated", risks([0.08, 0.24], [0.05, 0.15]), risks([0.07, 0.21], [0.05, 0.15])),
        ("miscalibrated", risks([0.1, 0.9], [0.28, 0.72]), risks([0.1, 0.9], [0.23, 0.77])),
    ],
)
def test_each_limit_lies_where_the_manual_says(code, past, short_of):
    assert code in found(past)
    assert code not in found(short_of)


def test_leave_one_out_is_told_that_its_auc_is_low_and_large_costs_are_no_gap():
    assert "No fold has" in found(of(fold=np.arange(1000)))["merged-auc-gap"].message
    uneven = of(fold=np.digitize(np.arange(1000), [250, 700]))
    held_out = uneven.tune_threshold(cost={"fp": 1000, "fn": 3000}).held_out
    cost = held_out.summary().loc["cost_per_row"]
    assert abs(cost["pooled"] - cost["mean"]) > 0.05
    assert "pooled-mean-gap" not in found(held_out)


def test_missed_rows_count_once_whatever_their_repeats_and_weights():
    cv, (X, y) = ms.RepeatedStratifiedKFold(n_repeats=3, random_state=0), classes()
    result = cvagg.evaluate(LogisticRegression(C=1e-6), X, y, cv=cv, sample_weight=np.full(120, 7))
    assert found(result)["class-never-predicted"].evidence["support"] == y.sum()


def test_advice_names_the_cut_off_once():
    advice = found(of(cut=0.9))["threshold"].advice
    assert advice.count("cut-off") == advice.count("tune_threshold") == 1


def test_without_a_positive_class_the_cut_off_is_judged_for_the_rarer():
    named = np.array(["good", "bad"])[[TRUE * 1, (SCORE > 0.9) * 1]]
    result = cvagg.from_predictions(*named, y_score=np.column_stack([SCORE, 1 - SCORE]))
    finding = found(result)["threshold"]
    assert "F1 of 'bad'" in finding.message
    assert finding.evidence["best_f1"] == found(of(cut=0.9))["threshold"].evidence["best_f1"]


def test_folds_of_one_row_or_group_are_not_expected_to_score_as_the_whole():
    patient = np.arange(1000) // 4
    assert "pooled-mean-gap" not in found(of(fold=np.arange(1000)))
    assert "pooled-mean-gap" not in found(of(fold=patient, groups=patient))
    assert (
        "of 100 folds" in found(of(fold=patient).subset(patient < 100))["pooled-mean-gap"].message
    )


def test_more_classes_than_the_rarest_have_their_probabilities_checked():
    true = np.repeat([0, 1, 2], [100, 300, 600])
    proba = np.array([[0.91, 0.03, 0.06], [0.01, 0.4, 0.59], [0.01, 0.01, 0.98]])[true]
    assert (
        found(cvagg.from_predictions(true, y_score=proba))["miscalibrated"].evidence["label"] == 1
    )


@pytest.mark.parametrize(("found_in_small", "is_gap"), [(65, True), (70, False)])
def test_a_gap_is_over_five_points(found_in_small, is_gap):
    folds = [[[900, 0], [180, 720]], [[100, 0], [100 - found_in_small, found_in_small]]]
    result = cvagg.from_counts(folds, labels=[0, 1]).with_scoring("recall")
    assert ("pooled-mean-gap" in found(result)) == is_gap
