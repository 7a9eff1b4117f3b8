import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cvagg


def draw(n_classes, n_rows=400, skill=2.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_rows)
    odds = np.exp(rng.normal(size=(n_rows, n_classes)) + skill * np.eye(n_classes)[truth])
    return truth, odds / odds.sum(axis=1, keepdims=True)


NAMED = [
    (["no", "yes"], [".pred_no", ".pred_yes"]),
    (["no", "yes"], ["no_prob", "yes_prob"]),
    (["no", "yes"], ["confidence.no", "confidence.yes"]),
    (["no", "yes"], ["P(No)", "P(Yes)"]),
    (["No", "Yes"], ["pNo", "pYes"]),
    (["N", "Y"], ["probN", "probY"]),
    (["no", "yes"], ["NoProb", "YesProb"]),
    (["came", "no show"], ["came", "no.show"]),
    (["not spam", "spam"], ["p_not_spam", "p_spam"]),
    ([False, True], [".pred_FALSE", ".pred_TRUE"]),
    ([False, True], ["p0", "p1"]),
    ([0, 1], ["X0", "X1"]),
    ([0, 1], ["score_0", "score_1"]),
    ([0.0, 1.0], ["p0", "p1"]),
    ([-1, 1], ["X.1", "X1"]),
]


@pytest.mark.parametrize(("labels", "names"), NAMED)
@pytest.mark.parametrize("columns", [[1, 0], [0], [1]])
def test_score_columns_follow_the_names_that_tools_give_them(labels, names, columns):
    truth, proba = draw(2)
    scores = pd.DataFrame(proba, columns=names).iloc[:, columns]
    labels, y_pred = np.array(labels), None
    if columns == [0] and names[0][-1].isdigit():  # it may number a model, so only y_pred can tell
        with pytest.raises(ValueError, match="rename it"):
            cvagg.from_predictions(labels[truth], y_score=scores, pos_label=labels[1])
        y_pred = labels[(proba[:, 1] > 0.3) * 1]
    result = cvagg.from_predictions(labels[truth], y_pred, y_score=scores, pos_label=labels[1])
    assert result.pooled("log_loss") == pytest.approx(metrics.log_loss(truth, proba))


@pytest.mark.parametrize(
    ("labels", "name"),
    [
        (["no", "yes"], "no_show_prob"),
        (["y", "n"], "y_score"),
        (["p", "e"], "p"),
        ([0, 1], "run10"),
        (["s", "t"], "scores"),
        (["paid", "late"], "probUnpaid"),
    ],
)
def test_a_label_that_is_only_part_of_a_name_does_not_turn_the_scores(labels, name):
    truth, proba = draw(2)
    scores = pd.Series(proba[:, 1], name=name)
    result = cvagg.from_predictions(np.array(labels)[truth], y_score=scores, pos_label=labels[1])
    assert result.pooled("roc_auc") == pytest.approx(metrics.roc_auc_score(truth, scores))


@pytest.mark.parametrize("name", ["prob_no_default", "non_default_prob", "P(not default)"])
@pytest.mark.parametrize("pos_label", [None, "default"])
def test_a_negated_name_is_the_other_class(name, pos_label):
    truth, proba = draw(2)
    labels, scores = np.array(["paid", "default"])[truth], pd.Series(proba[:, 0], name=name)
    result = cvagg.from_predictions(labels, y_score=scores, pos_label=pos_label)
    assert result.pooled("log_loss") == pytest.approx(metrics.log_loss(truth, proba))


def test_the_second_of_two_unnamed_columns_is_not_taken_for_class_1():
    truth, proba = draw(2)
    with pytest.raises(ValueError, match="Which class"):
        cvagg.from_predictions(truth + 1, y_score=pd.DataFrame(proba)[1])


def test_a_name_that_may_or_may_not_be_the_other_class_is_refused():
    with pytest.raises(ValueError, match=r"name of y_score.*class 0"):
        cvagg.from_predictions([0, 1], y_score=pd.Series([0.2, 0.7], name="model_0"))


def test_two_models_scores_are_not_taken_for_two_classes():
    with pytest.raises(ValueError, match=r"named.*label"):
        cvagg.from_predictions([0, 1], y_score=pd.DataFrame({"old": [0.2, 0.7], "new": [0.1, 0.9]}))


def test_a_score_column_adds_no_second_spelling_of_a_class():
    scores = pd.DataFrame(np.eye(3), columns=["score_ a", "score_a", "score_b"])
    with pytest.raises(ValueError, match=r"named.*label"):
        cvagg.from_predictions(["a", "a", "b"], y_score=scores)


def test_an_own_loop_records_one_class_throughout():
    first, second = cvagg.PooledCV(2).folds(np.eye(4), [0, 0, 1, 1])
    first.record(y_score=pd.Series([0.2, 0.7], name="p1"))
    with pytest.raises(ValueError, match="the same class"):
        second.record(y_score=pd.Series([0.8, 0.3], name="p0"))


def test_codes_follow_the_columns_and_the_top_score_predicts():
    scores = pd.DataFrame(np.eye(3)[[0, 1, 2, 1]] * 0.7 + 0.1, columns=["p_oak", "p_ash", "p_elm"])
    assert cvagg.from_predictions([0, 1, 2, 2], y_score=scores).pooled("accuracy") == 0.75
    with pytest.raises(ValueError, match=r"named.*label"):
        cvagg.from_predictions([1, 1, 2, 2], y_score=scores)


@pytest.mark.parametrize(
    ("n_rows", "skill", "noise"), [(12, 9, 0), (400, 0, 0), (400, 2, 0.5), (30_000, 2, 0.5)]
)
def test_columns_in_another_order_are_refused_with_the_order_that_fits(n_rows, skill, noise):
    truth, proba = draw(3, n_rows, skill)
    said = (proba + noise * np.random.default_rng(1).random(proba.shape)).argmax(axis=1)
    names = np.array(["low", "mid", "high"])
    with pytest.raises(ValueError, match="order 'low', 'mid', 'high'"):
        cvagg.from_predictions(names[truth], names[said], y_score=proba)


def test_a_class_that_is_never_predicted_does_not_hide_the_order():
    truth, proba = draw(3)
    with pytest.raises(ValueError, match="order 1, 2, 0"):
        cvagg.from_predictions(truth, proba[:, :2].argmax(axis=1), y_score=proba[:, [1, 2, 0]])


@pytest.mark.parametrize("cut", [0.5, 0.1, 0.95])
@pytest.mark.parametrize("pos_label", [0, 1])
def test_a_lone_column_of_the_wrong_class_is_refused(cut, pos_label):
    truth, proba = draw(2)
    said = (proba[:, 1] > cut) * 1
    cvagg.from_predictions(truth, said, y_score=proba[:, pos_label], pos_label=pos_label)
    with pytest.raises(ValueError, match=f"high where {1 - pos_label} is predicted"):
        cvagg.from_predictions(truth, said, y_score=proba[:, 1 - pos_label], pos_label=pos_label)


def test_an_own_loop_is_held_to_the_same_test():
    truth, proba = draw(3)
    cv = cvagg.PooledCV(2)
    for fold in cv.folds(proba, truth):
        fold.record(proba[fold.test].argmax(axis=1), y_score=proba[fold.test, ::-1])
    with pytest.raises(ValueError, match="order 2, 1, 0"):
        cv.result()


@pytest.mark.parametrize("n_classes", [2, 3, 12])
@pytest.mark.parametrize("skill", [0, 0.5, 3])
def test_costs_and_unrelated_scores_are_no_contradiction(n_classes, skill):
    for seed in range(8):
        truth, proba = draw(n_classes, 150, skill, seed)
        weights = np.random.default_rng(seed).lognormal(0, 2, n_classes)
        for said in [(proba * weights).argmax(axis=1), truth]:
            result = cvagg.from_predictions(truth, said, y_score=proba)
            assert result.pooled("accuracy") == pytest.approx(np.mean(truth == said))


def test_a_few_rows_prove_nothing():
    result = cvagg.from_predictions([0, 1, 0, 1], [0, 1, 0, 1], y_score=[0.6, 0.4, 0.7, 0.2])
    assert result.pooled("roc_auc") == 0


def test_platt_scaling_may_reverse_a_useless_model():
    rng = np.random.default_rng(0)
    truth, margin = rng.integers(2, size=500), rng.normal(size=500)
    proba = 1 / (1 + np.exp(0.2 * margin + 0.05))
    result = cvagg.from_predictions(truth, (margin > 0) * 1, y_score=proba)
    assert result.pooled("roc_auc") == pytest.approx(metrics.roc_auc_score(truth, proba))


@pytest.mark.parametrize("digits", [1, 2])
def test_rounded_probabilities_stay_probabilities(digits):
    truth, proba = draw(10, 3000, skill=1)
    rounded = proba.round(digits)
    assert np.abs(rounded.sum(axis=1) - 1).max() > 0.025
    expected = ((rounded - np.eye(10)[truth]) ** 2).sum(axis=1).mean()
    assert cvagg.from_predictions(truth, y_score=rounded).pooled("brier") == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs probabilities"):
        cvagg.from_predictions(truth, y_score=proba * 0.9).pooled("brier")


@pytest.mark.parametrize("prefix", ["", "pred_"])
def test_outputs_pair_by_name(prefix):
    truth = pd.DataFrame({"low": [0.5, 1.5], "high": [100.5, 101.5]})
    said = truth[["high", "low"]].add_prefix(prefix)
    assert cvagg.from_predictions(truth, said).pooled("rmse") == 0
    with pytest.raises(ValueError, match="the same names"):
        cvagg.from_predictions(truth, said.set_axis(["high", "higher"], axis=1))
