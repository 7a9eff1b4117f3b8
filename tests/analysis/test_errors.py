import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RepeatedKFold
from sklearn.naive_bayes import GaussianNB

import cvagg

rng = np.random.default_rng(0)
INDEX = pd.Index([f"id{n}" for n in rng.permutation(60)])
CLASSES, TAGS = rng.integers(3, size=60), rng.integers(2, size=(60, 3))
MARGINS, NUMBERS = rng.normal(size=(60, 3)), rng.normal(size=(60, 2))
PROBA = np.exp(MARGINS) / np.exp(MARGINS).sum(axis=1, keepdims=True)
TRUE = np.eye(3, dtype=bool)[CLASSES]
CASES = {
    "probabilities": (CLASSES, {"y_score": PROBA}, 1 - PROBA[TRUE]),
    "first class positive": (
        TAGS[:, 0],
        {"y_score": PROBA[:, 0], "pos_label": 0},
        abs((TAGS[:, 0] == 0) - PROBA[:, 0]),
    ),
    "one margin": (TAGS[:, 0], {"y_score": MARGINS[:, 0]}, MARGINS[:, 0] * (1 - 2 * TAGS[:, 0])),
    "margins": (CLASSES, {"y_score": MARGINS}, np.where(TRUE, -9, MARGINS).max(1) - MARGINS[TRUE]),
    "multilabel": (TAGS, {"y_score": PROBA}, abs(TAGS - PROBA).mean(axis=1)),
    "regression": (NUMBERS[:, 0], {"y_pred": NUMBERS[:, 1]}, abs(NUMBERS[:, 0] - NUMBERS[:, 1])),
    "two outputs": (NUMBERS, {"y_pred": NUMBERS * 2}, abs(NUMBERS).mean(axis=1)),
}


@pytest.mark.parametrize(("truth", "said", "error"), CASES.values(), ids=CASES)
def test_the_worst_come_first_on_the_index_of_the_input(truth, said, error):
    truth = pd.Series(truth, INDEX) if truth.ndim == 1 else pd.DataFrame(truth, INDEX)
    result = cvagg.from_predictions(truth, fold=np.arange(60) % 3, **said)
    expected, errors = pd.Series(error, INDEX, name="error").nlargest(7), result.errors(7)
    pd.testing.assert_series_equal(errors.pop("error"), expected)
    pd.testing.assert_frame_equal(errors, result.predictions.loc[expected.index, errors.columns])
    assert len(result.errors()) == 20


def test_labels_alone_list_only_wrong_rows_that_count():
    result = cvagg.from_predictions([0, 1, 1, 0], [1, 1, 0, 1], sample_weight=[1, 1, 1, 0])
    assert result.errors().index.tolist() == [0, 2]
    assert cvagg.from_predictions([0, 1], [0, 1]).errors().empty


def test_wrong_under_the_rule_comes_before_doubtful():
    result = cvagg.from_predictions([1, 0, 0], y_score=[0.25, 0.3, 0.1]).at_threshold(0.2)
    assert result.errors().index.tolist() == [1, 0, 2]


def test_a_row_is_listed_once_by_its_worst_prediction():
    cv = RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)
    result = cvagg.evaluate(GaussianNB(), MARGINS, TAGS[:, 0], cv=cv)
    frame = result.predictions
    worst = (frame["y_true"] - frame["y_score"]).abs().groupby(level=0).max().nlargest(20)
    pd.testing.assert_series_equal(result.errors()["error"], worst, check_names=False)


def test_refusals():
    with pytest.raises(ValueError, match=r"\bn\b.*rows"):
        cvagg.from_predictions([0, 1], [0, 1]).errors(-1)
    with pytest.raises(ValueError, match="has no rows"):
        cvagg.from_counts([[1, 2], [3, 4]], labels=[0, 1]).errors()
