"""Per-row input in its less usual forms, and the errors for what cannot be read."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cvagg

Y = np.array([0, 1, 1, 0])
LABELS = np.array([[0, 1], [1, 1], [1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_true": [[0], [1, 0], [1], [0]]}, "differ in length.*MultiLabelBinarizer"),
        ({"y_true": LABELS, "task": "multiclass"}, r"y_true must be one column.*\(4, 2\)"),
        ({"sample_weight": LABELS}, "sample_weight must be one column"),
        ({"sample_weight": [0, 0, 0, 0]}, "Every weight is 0"),
        ({"sample_weight": [1, 1, np.nan, 1]}, "missing value at row 2"),
        ({"sample_weight": [1, None, 1, 1]}, "missing value at row 1"),
        ({"groups": LABELS}, "groups must be one column"),
        ({"y_score": Y / 2, "task": "regression"}, "y_score is for classification"),
        ({"pos_label": 1, "task": "regression"}, "pos_label is for classification"),
    ],
)
def test_unreadable_input_is_refused_by_name(arguments, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions(**{"y_true": Y, "y_pred": Y} | arguments)


def test_a_sparse_matrix_of_labels_is_read():
    found = cvagg.from_predictions(sparse.csr_array(LABELS), sparse.csr_array(LABELS))
    assert (found.task, found.pooled("f1_macro")) == ("multilabel", 1)


def test_booleans_held_as_objects_have_a_positive_class():
    truth = pd.Series(Y == 1, dtype=object)
    assert cvagg.from_predictions(truth, truth).pooled("f1") == 1


def test_a_rule_applies_to_new_scores():
    rule = cvagg.from_predictions(Y, y_score=[0.1, 0.4, 0.35, 0.8]).at_threshold(0.3).rule
    assert rule.apply(np.array([0.2, 0.3, 0.9])).tolist() == [0, 1, 1]
