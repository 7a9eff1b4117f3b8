import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression

import cvagg

from ..support import classes
from .test_tuning import GOALS, best_cut, scored


def best_f1_cut(frame):
    columns = frame["y_true"].to_numpy(), frame["y_score"].to_numpy(), np.ones(len(frame))
    return best_cut(GOALS[0][1], *columns)


def test_the_first_time_fold_is_untested_and_the_others_learn_from_the_past():
    fold = np.arange(40) % 4
    result = scored(0, time=fold)[0]
    tuned, frame = result.tune_threshold(), result.predictions
    assert np.isnan(tuned.fold_thresholds[0])
    assert tuned.fold_thresholds[1:].tolist() == [best_f1_cut(frame[fold < k]) for k in (1, 2, 3)]
    assert tuned.held_out.predictions["row"].tolist() == np.flatnonzero(fold).tolist()
    assert tuned.held_out.coverage["never_tested"] == 10
    assert tuned.default_score == result.subset(fold > 0).at_threshold(0.5).pooled("f1")
    assert "10 rows" in str(tuned)


def test_a_floor_is_not_dragged_down_by_a_fold_at_the_default_cut_off():
    rng, quarter = np.random.default_rng(0), np.arange(6000) // 2000
    true = rng.uniform(size=6000) < 0.1
    score = 1 / (1 + np.exp(4 - 1.5 * true - rng.normal(size=6000)))
    result = cvagg.from_predictions(true, score > 0.5, y_score=score, fold=quarter, time=quarter)
    recall = result.tune_threshold(min_recall=0.8).held_out.summary().loc["recall"]
    assert recall[["pooled", "mean"]].tolist() == pytest.approx([0.8, 0.8], abs=0.04)


@pytest.mark.parametrize(
    "cv",
    [
        ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        ms.ShuffleSplit(6, test_size=0.4, random_state=0),
    ],
)
def test_no_fold_sees_its_own_rows_through_another_repeat(cv):
    result = cvagg.evaluate(LogisticRegression(), *classes(), cv=cv)
    frame = result.predictions
    for fold, cut in enumerate(result.tune_threshold().fold_thresholds):
        own = frame["row"].isin(frame.loc[frame["fold"] == fold, "row"])
        alike = (frame["repeat"] == fold // 3) | isinstance(cv, ms.ShuffleSplit)
        assert cut == best_f1_cut(frame[~own & alike])


def test_time_folds_wait_for_late_labels():
    cv = cvagg.WalkForward(np.arange(200), period=40, label_time=np.arange(200) + 25)
    result = cvagg.evaluate(LogisticRegression(), *classes(200), cv=cv)
    frame, cuts = result.predictions, result.tune_threshold().fold_thresholds
    for cut, start in zip(cuts[1:], (80, 120, 160), strict=True):
        assert cut == best_f1_cut(frame[frame["row"] + 25 < start])


def test_overlapping_forecasts_learn_only_from_days_before_their_first():
    origin = np.arange(30).repeat(7)
    day, rng = origin + np.tile(np.arange(7), 30), np.random.default_rng(0)
    true = (day % 3 == 0).astype(int)
    result = cvagg.from_predictions(true, y_score=rng.normal(true), fold=origin, time=day)
    frame, cuts = result.predictions, result.tune_threshold().fold_thresholds
    assert np.isnan(cuts[:2]).all()
    assert cuts[2:].tolist() == [best_f1_cut(frame[frame["time"] < k]) for k in range(2, 30)]
    assert "shuffled-dates" not in [finding.code for finding in result.checks()]


@pytest.mark.parametrize("known_by", ["groups", "index"])
def test_a_unit_that_recurs_over_the_folds_shows_no_skill_on_noise(known_by):
    rng, unit, scores = np.random.default_rng(0), np.tile(np.arange(60), 5), []
    for _ in range(40):
        true = pd.Series(unit % 5 < 2, 3 * unit if known_by == "index" else None)
        fold = (unit // 5 + np.arange(300) // 60) % 5
        groups = 3 * unit if known_by == "groups" else None
        result = cvagg.from_predictions(
            true, y_score=rng.uniform(size=60)[unit], fold=fold, groups=groups
        )
        scores.append(result.tune_threshold("balanced_accuracy").held_out_score)
    assert np.mean(scores) == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize(("share", "by_unit"), [(0.7, False), (0.8, True)])
def test_random_splits_that_test_most_rows_give_way_to_sets_of_rows(share, by_unit):
    cv = ms.ShuffleSplit(3, test_size=share, random_state=0)
    result = cvagg.evaluate(LogisticRegression(), *classes(), cv=cv)
    assert result.tune_threshold().held_out.rule.by_unit == by_unit


def test_random_splits_whose_rows_cannot_be_told_do_not_learn_from_one_another():
    split = np.arange(40) % 4
    assert scored(0, fold=split, repeat=split)[0].tune_threshold().held_out is None


@pytest.mark.parametrize("weight", [None, [1, 1, 1, 1, 1, 0]])
def test_a_fold_learns_nothing_from_a_single_class(weight):
    true = [0, 1, 1, 0, 0, 0 if weight is None else 1]
    results = {
        name: cvagg.from_predictions(true, y_score=s, fold=np.arange(6) // 3, sample_weight=weight)
        for name, s in [("a", np.full(6, 0.3)), ("b", np.full(6, 0.6))]
    }
    assert cvagg.blend(results).held_out.predictions["row"].tolist() == [3, 4, 5]
