from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cvagg


def from_cells(*folds, tn=50):
    return cvagg.from_counts([[[tn, fp], [fn, tp]] for tp, fp, fn in folds], labels=[0, 1])


def test_one_matrix():
    result = from_cells((12, 3, 8), tn=77)
    expected = {"accuracy": 0.89, "precision": 0.8, "recall": 0.6, "f1": 0.6857, "hmean": 0.6857}
    expected |= {"fpr": 0.0375, "fnr": 0.4, "specificity": 0.9625, "npv": 77 / 85, "f2": 60 / 95}
    assert {name: result.pooled(name) for name in expected} == pytest.approx(expected, abs=5e-5)


def test_fold_mean_can_be_too_high():
    f1 = from_cells((3, 0, 0), (4, 1, 0), (4, 13, 0), (3, 5, 1)).summary().loc["f1"]
    assert (f1["pooled"], f1["mean"]) == pytest.approx((0.5833, 0.6925), abs=5e-5)
    assert f1["var"] == pytest.approx(np.var([1, 8 / 9, 8 / 21, 0.5], ddof=1))


def test_fold_mean_can_be_too_low():
    summary = from_cells((2, 0, 2), (0, 0, 4), (4, 0, 0), (4, 0, 0)).summary()
    columns = ["pooled", "mean", "n_undefined"]
    assert summary.loc["f1", columns].tolist() == pytest.approx([0.7692, 0.6667, 0], abs=5e-5)
    assert summary.loc["precision", columns].tolist() == [1, 0.75, 1]


def test_all_predicted_negative():
    result = cvagg.from_predictions(np.arange(10_000) < 10, np.zeros(10_000, dtype=bool))
    assert [result.pooled(name) for name in ("accuracy", "recall", "f1")] == [0.999, 0, 0]
    assert "majority guess" in str(result)


def test_counts_equal_the_rows_that_they_count():
    rng = np.random.default_rng(0)
    labels = ["pear", "apple", "fig"]
    true, predicted, fold = *rng.choice(labels, (2, 90)), np.arange(90) % 3
    matrices = [
        metrics.confusion_matrix(true[fold == k], predicted[fold == k], labels=labels)
        for k in range(3)
    ]
    matrices[1] = pd.DataFrame(matrices[1], labels, labels).iloc[::-1]
    counted, listed = (
        cvagg.from_counts(matrices, labels=labels),
        cvagg.from_predictions(true, predicted, fold=fold),
    )
    assert counted.pooled("adjusted_rand_score") == listed.pooled("adjusted_rand_score")
    scoring = ["f1_macro", "kappa"]
    pd.testing.assert_frame_equal(counted.summary(scoring), listed.summary(scoring))
    pd.testing.assert_frame_equal(counted.confusion_matrix(), listed.confusion_matrix())
    pd.testing.assert_frame_equal(counted.by("fold"), listed.by("fold"))


@pytest.mark.parametrize(
    ("matrices", "message"),
    [
        ([[[5, 1], [1, 5]], [[7]]], r"fold 1.*\(1, 1\)"),
        ([[[0.9, 0.1], [0.2, 0.8]]], "no count"),
        ([[[0, 0], [0, 0]]], "all zeros"),
        ([], "empty"),
    ],
)
def test_bad_counts(matrices, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_counts(matrices, labels=[0, 1])


@pytest.mark.parametrize(
    ("y_true", "options", "message"),
    [
        ([0, 1, 1], {"y_pred": ["0", "1", "1"]}, "y_pred.*type.* row 0"),
        (["no", "yes", "no"], {"y_pred": ["no", "Yes", "no"]}, "spelling.*row 1.*'Yes'"),
        ([0, 1, 1], {"y_pred": [0.0, 0.8, 0.3]}, "y_pred.*fraction.*row 1.*y_score"),
        ([0, 1, 1], {"y_pred": [0.0, 2.8, -1.3]}, "y_pred.*fraction.*row 1.*y_score"),
        ([0, 1, 2], {"y_pred": np.full((3, 3), 1 / 3)}, "y_pred has a fraction.*y_score"),
        ([0, None, 1], {"y_pred": [0, 1, 1]}, "y_true.*missing.*row 1"),
        ([0, 1, 1], {"y_score": [0.1, 0.2, np.nan]}, "y_score.*missing.*row 2"),
        ([0, 1, 1], {"y_pred": [0, 1, 1], "fold": [0, None, 1]}, "fold.*missing"),
        (["a", "b", "a"], {"y_score": [0.1, 0.2, 0.3]}, "Pass pos_label"),
        ([0, 1, 2], {"y_score": [0.1, 0.2, 0.3]}, "a column for each"),
        (
            [0, 1],
            {"y_score": pd.DataFrame(np.ones((2, 2)), columns=["p", "q"])},
            "named for each label",
        ),
        ([0.2, 0.9], {"y_pred": [0, 1]}, "swapped"),
        ([0, 1], {"y_pred": [0, 1], "task": "regressor"}, "task.*one of"),
        ([0, 1], {"y_pred": [0, 1], "task": "other"}, "only against true classes"),
        ([0, 1], {"y_pred": [0, 1], "task": "multilabel"}, "0/1 column for each"),
        ([0, 1, 2], {"y_pred": [0, 1, 2], "task": "binary"}, "two classes"),
        ([0, 1, 2], {"y_pred": [0, 1.5, 2], "task": "classification"}, "a fraction"),
        ([0.5, 1], {"y_pred": [0, 1], "task": "classification"}, "looks continuous"),
        ([0, 1], {}, "y_pred, y_score or both"),
        ([], {"y_pred": []}, "y_true must be"),
        (pd.Series([0, 1]), {"y_pred": pd.Series([0, 1], [1, 0])}, "y_pred.reindex"),
        (pd.Series([0, 1]), {"y_pred": [0, 1], "time": pd.Series([0, 1], [1, 0])}, "time.reindex"),
    ],
)
def test_bad_predictions(y_true, options, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions(y_true, **options)


def test_too_many_classes():
    names = np.arange(10_001).astype(str)
    with pytest.raises(ValueError, match=r"10,001 classes.*10,000"):
        cvagg.from_predictions(names, names)


@pytest.mark.parametrize("prefix", ["", "score_", "p."])
def test_score_columns_are_bound_by_name(prefix):
    rng = np.random.default_rng(0)
    labels, proba = ["a", "b", "c"], rng.dirichlet(np.ones(3), 40)
    true = rng.choice(labels[:2], 40)
    frame = pd.DataFrame(proba, columns=labels).add_prefix(prefix).iloc[:, ::-1]
    result = cvagg.from_predictions(true, y_score=frame)
    assert result.pooled("log_loss") == pytest.approx(metrics.log_loss(true, proba, labels=labels))


@pytest.mark.parametrize("pos_label", ["a", "b"])
def test_one_score_column_belongs_to_the_positive_class(pos_label):
    rng = np.random.default_rng(0)
    true, score = rng.choice(["a", "b"], 40), rng.uniform(size=40)
    result = cvagg.from_predictions(true, y_score=score, pos_label=pos_label)
    functions = [
        metrics.roc_auc_score,
        metrics.average_precision_score,
        metrics.log_loss,
        metrics.brier_score_loss,
    ]
    expected = [function(true == pos_label, score) for function in functions]
    assert result.summary()["pooled"].tolist() == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs predicted values"):
        result.pooled("f1")


@pytest.mark.parametrize(
    ("y_true", "y_pred", "task"),
    [
        ([0.0, 1.0], [1, 1], "binary"),
        ([1, 2, 3], [1, 2, 2], "multiclass"),
        ([1, 2, 3], [1.2, 2, 2], "regression"),
        (np.arange(300) * 50, np.arange(300) * 51, "regression"),
        (np.eye(3), np.eye(3), "multilabel"),
        (np.eye(3) / 2, np.eye(3), "regression"),
    ],
)
def test_task_follows_the_values(y_true, y_pred, task):
    assert cvagg.from_predictions(y_true, y_pred).task == task


@pytest.mark.parametrize(
    ("y_true", "y_pred", "said", "task"),
    [
        (np.arange(500) % 300, np.arange(500) % 300, "classification", "multiclass"),
        (np.arange(500) % 300, np.arange(500) % 300, "multiclass", "multiclass"),
        ([0, 0, 1], [0.1, 0.2, 0.4], "regression", "regression"),
        ([0.5, 0.2], [0, 1], "regression", "regression"),
        (np.eye(3), np.eye(3), "regression", "regression"),
    ],
)
def test_a_named_task_decides_before_the_values(y_true, y_pred, said, task):
    assert cvagg.from_predictions(y_true, y_pred, task=said).task == task
    cv = cvagg.PooledCV([([0], [1])])
    for fold in cv.folds(y_true, y_true, task=said):
        fold.record(y_pred[1:2])
    assert cv.result().task == task


def test_repeats_keep_their_folds_apart():
    result = cvagg.from_predictions(
        [1, 0] * 4, [1, 0, 1, 0, 0, 0, 1, 1], fold=list("aabb") * 2, repeat=[7] * 4 + [8] * 4
    )
    assert result.fold_scores("accuracy").tolist() == [1, 1, 0.5, 0.5]
    assert result.by("fold").index.tolist() == [(7, "a"), (7, "b"), (8, "a"), (8, "b")]
    assert result.by("repeat")["accuracy"].to_dict() == {7: 1, 8: 0.5}


def test_labels_that_pandas_holds_as_a_range_are_still_names():
    true, score = [0, 0, 1], np.array([0.1, 0.2, 0.9])
    columns = pd.DataFrame(np.c_[score, 1 - score], columns=pd.RangeIndex(1, -1, -1))
    assert cvagg.from_predictions(true, y_score=columns).pooled("roc_auc") == 1
    matrix = pd.DataFrame([[77, 3], [8, 12]]).iloc[::-1, ::-1]
    assert cvagg.from_counts([matrix], labels=[0, 1]).pooled("recall") == 0.6


@pytest.mark.parametrize("kind", [float, Decimal])
def test_numbers_held_as_objects_are_numbers(kind):
    truth, said = (np.array([*map(kind, own)], object) for own in (["1.5", "2.5"], ["1", "2.25"]))
    assert cvagg.from_predictions(truth, said).pooled("mae") == 0.375


def test_infinity_is_no_class():
    with pytest.raises(ValueError, match=r"y_pred.*infinite.*row 2"):
        cvagg.from_predictions([0, 1, 1], [0, 1, np.inf])


def test_how_near_whole_predictions_come_does_not_decide_the_task():
    rng = np.random.default_rng(0)
    truth = rng.integers(80, size=900)
    near, chance = truth + rng.integers(-5, 6, 900), rng.random(900)
    assert cvagg.from_predictions(truth, near, task="regression").task == "regression"
    assert cvagg.from_predictions(truth, near + 0.5).task == "regression"
    for true, said in [
        (truth, near),
        (truth, np.where(chance < 0.7, truth, near)),
        (truth, np.where(chance < 0.2, truth, rng.permutation(truth))),
        (truth // 2, truth // 2 + rng.integers(-3, 4, 900)),
    ]:
        assert cvagg.from_predictions(true, said).task == "multiclass"
