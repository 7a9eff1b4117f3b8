import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cvagg

rng = np.random.default_rng(0)
LABELS = ["ant", "bee", "cat"]
TRUE, PREDICTED = rng.choice(LABELS, (2, 200))
FOLD, WEIGHT = rng.integers(1, 5, 200), rng.uniform(size=200)


@pytest.fixture(params=[None, WEIGHT], ids=["plain", "weighted"])
def weight(request):
    return request.param


@pytest.fixture
def result(weight):
    return cvagg.from_predictions(TRUE, PREDICTED, fold=FOLD, sample_weight=weight)


def within(mask, weight):
    return {
        "y_true": TRUE[mask],
        "y_pred": PREDICTED[mask],
        "sample_weight": None if weight is None else weight[mask],
    }


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_confusion_matrix(result, weight, normalize):
    for fold, mask in [(None, FOLD > 0), (3, FOLD == 3)]:
        expected = metrics.confusion_matrix(**within(mask, weight), normalize=normalize)
        matrix = result.confusion_matrix(fold, normalize=normalize)
        assert matrix.to_numpy() == pytest.approx(expected)
        assert matrix.index.tolist() == matrix.columns.tolist() == LABELS
    with pytest.raises(ValueError, match=r"fold 0\b.*1, 2, 3, 4"):
        result.confusion_matrix(0)


def test_fold_counts(result, weight):
    (tn, fp), (fn, tp) = metrics.multilabel_confusion_matrix(**within(FOLD == 2, weight))[1]
    assert result.fold_counts().loc[2, "bee"].tolist() == pytest.approx([tp, fp, fn, tn])


def test_class_report(result, weight):
    report = result.class_report()
    expected = metrics.precision_recall_fscore_support(TRUE, PREDICTED, sample_weight=weight)
    assert report[["precision", "recall", "f1", "support"]].T.to_numpy() == pytest.approx(
        np.array(expected)
    )
    folds = [metrics.f1_score(**within(k == FOLD, weight), average=None) for k in range(1, 5)]
    assert report["f1_mean"].to_numpy() == pytest.approx(np.mean(folds, axis=0))


def test_by_segment(result, weight):
    region = pd.Series(np.resize(["north", "south", None], 200), name="region")
    table = result.by(region, "f1_macro")
    assert table["n_rows"].sum() == 200
    expected = metrics.f1_score(**within((region == "south").to_numpy(), weight), average="macro")
    assert table.loc["south", "f1_macro"] == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"such as X\['region'\]"):
        result.by("region")
    with pytest.raises(ValueError, match="key has 3"):
        result.by([1, 2, 3])


def test_multilabel_matrix():
    true, predicted = rng.integers(0, 2, (2, 50, 3))
    frame = pd.DataFrame(true, columns=["x", "b", "m"])
    shuffled = pd.DataFrame(predicted, columns=frame.columns)[["m", "x", "b"]]
    matrix = cvagg.from_predictions(frame, shuffled).confusion_matrix()
    expected = metrics.multilabel_confusion_matrix(true, predicted).reshape(3, 4)
    assert matrix[["tn", "fp", "fn", "tp"]].to_numpy().tolist() == expected.tolist()
    assert matrix.index.tolist() == ["x", "b", "m"]


def test_result_is_immutable():
    true, score = np.array([0, 1, 0, 1]), np.array([0.1, 0.9, 0.4, 0.3])
    result = cvagg.from_predictions(
        true, true.copy(), y_score=score, fold=[0, 0, 1, 1], tags={"a": 1}
    )
    before = str(result), result.provenance
    true[:], score[:] = 0, 0
    frame = result.predictions
    frame.iloc[:, 3:] = 0
    result.fold_scores("f1")[:] = 0
    result.provenance["tags"]["a"] = 2
    assert (str(result), result.provenance) == before
    assert str(pickle.loads(pickle.dumps(result))) == before[0]


def test_printout_is_aligned_and_keeps_control_characters_out():
    labels = np.array(["a\nb", "\x1b[31m"])
    lines = str(cvagg.from_predictions(labels[FOLD % 2], labels[FOLD // 3], fold=FOLD)).splitlines()
    table = lines[2 : lines.index("", 2)]
    assert len({len(line) for line in table}) == 1
    assert all(line.isprintable() for line in lines)


def test_interval_says_why_there_is_none(result):
    low, high = result.interval("accuracy")
    assert low < result.pooled("accuracy") < high
    missing = cvagg.from_predictions([0, 1], [0, 1]).interval("accuracy")
    assert np.isnan(missing).all()
    assert missing.reason in repr(missing)
    assert missing.reason


def test_r2_survives_a_large_offset():
    true = 1e9 + rng.normal(size=100)
    predicted = true + rng.normal(size=100) / 3
    expected = metrics.r2_score(true, predicted)
    assert cvagg.from_predictions(true, predicted).pooled("r2") == pytest.approx(expected, rel=1e-9)


def test_large_tables_are_scored_in_chunks():
    n = 150_000
    true, fold = rng.integers(0, 2, n), rng.integers(0, 20, n)
    score = np.round(rng.uniform(size=n) * 0.8 + 0.2 * true, 3)
    result = cvagg.from_predictions(true, score > 0.5, y_score=score, fold=fold)
    for name, function, said in [
        ("f1", metrics.f1_score, score > 0.5),
        ("roc_auc", metrics.roc_auc_score, score),
        ("average_precision", metrics.average_precision_score, score),
        ("log_loss", metrics.log_loss, score),
    ]:
        assert result.pooled(name) == pytest.approx(function(true, said))
        assert result.fold_scores(name)[7] == pytest.approx(
            function(true[fold == 7], said[fold == 7])
        )
