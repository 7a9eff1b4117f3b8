import numpy as np
import pandas as pd
import pytest

import cvagg

RNG = np.random.default_rng(0)
ROW, REPEAT = np.tile(np.arange(40), 5), np.arange(200) // 40
FOLD = np.concatenate([RNG.permutation(40) % 10 for _ in range(5)])
TRUE = RNG.integers(2, size=40)[ROW]
SAID = np.where(ROW % 5 == 0, 1 - TRUE, TRUE)
CLEAR = cvagg.from_predictions(TRUE, SAID, fold=FOLD, repeat=REPEAT)


def has_time_folds(result):
    return "time fold" in " ".join(str(result).split("\n\n")[0].split())


def is_temporal(result):
    temporal = has_time_folds(result)
    assert temporal != ("shuffled-dates" in [finding.code for finding in result.checks()])
    return temporal


def test_repeats_that_the_rows_do_not_show_are_asked_for():
    with pytest.raises(ValueError, match="repeat="):
        cvagg.from_predictions(TRUE, SAID, fold=10 * FOLD + REPEAT, row=ROW)


@pytest.mark.parametrize("name", ["Fold{0}.Rep{1}", "Rep{1}.Fold{0}", "a{0}b{1}c{0}"])
def test_repeats_follow_from_the_rows(name):
    order = np.lexsort((FOLD, REPEAT) if name[0] == "a" else (REPEAT, ROW))
    fold = np.array([name.format(*pair) for pair in zip(FOLD % 3, REPEAT, strict=True)])
    result = cvagg.from_predictions(TRUE[order], SAID[order], fold=fold[order], row=ROW[order])
    assert result.coverage == {"n_rows": 40, "never_tested": 0, "tested_again": 40}
    assert result.by("repeat")["n_rows"].tolist() == [40] * 5
    assert result.interval("accuracy") == pytest.approx(CLEAR.interval("accuracy"), abs=0.01)
    assert result.by(ROW[order] % 5 == 0, "accuracy")["accuracy"].tolist() == [1, 0]


def test_without_folds_each_further_test_is_a_repeat():
    result = cvagg.from_predictions(TRUE, SAID, row=pd.DataFrame({"a": ROW // 7, "b": ROW % 7}))
    assert result.by("repeat")["n_rows"].tolist() == [40] * 5


def test_a_recurring_index_names_rows():
    result = cvagg.from_predictions(pd.Series(TRUE, ROW), SAID, fold=FOLD + 10 * REPEAT)
    assert result.coverage["n_rows"] == 40
    assert result.interval("accuracy") == pytest.approx(CLEAR.interval("accuracy"), abs=0.01)


@pytest.mark.parametrize(
    ("truth", "index"),
    [
        (RNG.integers(2, size=200), ROW),  # the folds' tables, joined with their own indexes
        (RNG.integers(2, size=200), pd.to_datetime(ROW, unit="D")),  # a panel
        (np.arange(200) // 4 % 2, np.arange(200) // 4),  # a patient's visits, within one fold
    ],
)
def test_an_index_that_recurs_for_another_reason_does_not(truth, index):
    for seed in range(5):
        risk = np.random.default_rng(seed).random(200) * 0.7 + 0.3 * truth
        for said in ({"y_pred": risk > 0.5}, {"y_score": risk}, {"y_pred": truth}):
            result = cvagg.from_predictions(pd.Series(truth, index), **said, fold=REPEAT)
            assert result.coverage == {"n_rows": 200, "never_tested": 0, "tested_again": 0}
            assert "group" not in result.predictions


@pytest.mark.parametrize("given", ["y_pred", "y_score", "each class"])
@pytest.mark.parametrize("truth", [ROW // 20, ROW % 4 == 0, TRUE])
@pytest.mark.parametrize("start", [0, 1])
def test_an_index_that_restarts_with_the_same_truth_is_ambiguous(given, truth, start):
    rng = np.random.default_rng(1)
    risk = 0.7 * rng.random(40)[ROW] + 0.3 * rng.random(200)
    said = {"y_pred": risk > 0.5} if given == "y_pred" else {"y_score": risk}
    said = {"y_score": np.c_[1 - risk, risk]} if given == "each class" else said
    indexed = pd.Series(truth, ROW + start)
    with pytest.raises(ValueError, match="row="):
        cvagg.from_predictions(indexed, **said, fold=REPEAT)
    assert cvagg.from_predictions(indexed, **said, fold=REPEAT, row=ROW).coverage["n_rows"] == 40
    assert cvagg.from_predictions(indexed, **said, repeat=REPEAT).coverage["n_rows"] == 40
    assert cvagg.from_predictions(truth, **said, fold=REPEAT).coverage["n_rows"] == 200


def test_random_splits_of_sorted_rows_may_all_test_the_first():
    rows = [np.r_[0, 1 + np.random.default_rng(n).permutation(39)[:30]] for n in range(5)]
    truth = pd.Series(np.concatenate(rows) // 20, np.concatenate(rows))
    result = cvagg.from_predictions(truth, truth, fold=np.arange(155) // 31)
    assert result.coverage["n_rows"] == 40


def test_repeats_that_reuse_their_folds_names_leak_nothing():
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth, noise = pd.Series(rng.permutation(40)[ROW] % 2, ROW), rng.random(40)[ROW]
        with pytest.raises(ValueError, match=r"row=.*groups="):
            cvagg.from_predictions(truth, y_score=noise, fold=FOLD)
        result = cvagg.from_predictions(truth, y_score=noise, fold=FOLD, groups=ROW)
        held_out = result.tune_threshold("balanced_accuracy").held_out
        grouped = cvagg.from_predictions(truth.values, y_score=noise, fold=FOLD, groups=ROW)
        assert result.interval("roc_auc") == grouped.interval("roc_auc")
        scores.append(held_out.pooled("balanced_accuracy"))
    assert np.mean(scores) < 0.55


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fold": REPEAT // 2}, "row.* 0 twice.*row 40"),
        (
            {"fold": REPEAT, "y_true": np.r_[TRUE[:-1], 1 - TRUE[-1]]},
            "39.*199.*true value",
        ),
        ({"fold": REPEAT, "groups": np.arange(200)}, "another group"),
        ({"fold": REPEAT, "time": np.arange(200)}, "another time"),
        ({"row": [None, *ROW[1:]]}, "^row.*missing"),
        ({"row": pd.DataFrame({"a": 1, "b": [None, *ROW[1:]]})}, "^row.*missing"),
        ({"fold": "month"}, "needs time="),
    ],
)
def test_rows_that_cannot_be_one_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions(**{"y_true": TRUE, "y_pred": SAID, "row": ROW, **options})


def forecasts(cutoffs, steps, seed=0):
    walk = np.random.default_rng(seed).normal(size=max(cutoffs) + max(steps) + 1).cumsum()
    cutoff, step = (a.ravel() for a in np.meshgrid(cutoffs, steps))
    return walk[cutoff + step], walk[cutoff], cutoff, cutoff + step


@pytest.mark.parametrize(
    ("cutoffs", "steps"),
    [(range(30), range(1, 8)), (range(3), range(1, 8)), (range(0, 60, 2), [1, 7, 14])],
)
def test_forecasts_from_rolling_cut_offs_are_time_folds(cutoffs, steps):
    truth, said, cutoff, day = forecasts(cutoffs, steps)
    for row in (None, day):
        result = cvagg.from_predictions(truth, said, fold=-cutoff, time=day, row=row)
        assert is_temporal(result)
        assert result.by("fold").index.tolist() == [-n for n in cutoffs]
    dated = pd.Series(truth, pd.to_datetime(day, unit="D"))
    assert is_temporal(cvagg.from_predictions(dated, said, fold=cutoff))


def test_a_window_that_slides_along_numbered_rows_is_time_only_if_declared():
    truth, said, cutoff, day = forecasts(range(30), range(1, 8))
    assert not has_time_folds(cvagg.from_predictions(truth, said, fold=cutoff, row=day))
    assert is_temporal(cvagg.from_predictions(truth, said, fold=cutoff, row=day, time=day))
    for design in [
        {"fold": ROW // 10 + 4 * REPEAT},  # unshuffled folds, run with five seeds
        {"fold": ROW // 10, "repeat": REPEAT},
        {"fold": FOLD + 10 * REPEAT},
    ]:
        result = cvagg.from_predictions(TRUE, SAID, row=ROW, **design)
        assert not has_time_folds(result)
    row = np.r_[:25, 15:40]  # two halves that share some rows
    result = cvagg.from_predictions(TRUE[row], SAID[row], fold=np.arange(50) // 25, row=row)
    assert not has_time_folds(result)


def test_cut_offs_over_a_weekend_may_start_on_one_day():
    truth, said, cutoff, day = forecasts(range(30), range(1, 8))
    works = day % 7 < 5
    assert is_temporal(
        cvagg.from_predictions(truth[works], said[works], fold=cutoff[works], time=day[works])
    )


@pytest.mark.parametrize(
    ("fold", "time"),
    [
        (np.arange(200) % 5, np.arange(200)),  # interleaved
        (FOLD, np.arange(200)),  # shuffled
        (REPEAT, ROW),  # a panel, divided by series
    ],
)
def test_folds_that_mix_the_times_are_not(fold, time):
    assert not is_temporal(cvagg.from_predictions(TRUE, SAID, fold=fold, time=time))


def test_a_fold_within_another_is_not_a_step_forward():
    time = np.r_[:100, 40:60]
    assert not is_temporal(
        cvagg.from_predictions(TRUE[:120], SAID[:120], fold=np.arange(120) >= 100, time=time)
    )


def test_random_splits_of_dated_rows_are_not_time_folds():
    day = np.concatenate([np.random.default_rng(n).permutation(40)[:20] for n in range(5)])
    truth, split = pd.Series(TRUE[day], pd.to_datetime(day, unit="D")), np.arange(100) // 20
    assert not has_time_folds(cvagg.from_predictions(truth, truth, repeat=split))
    assert not is_temporal(cvagg.from_predictions(truth, truth, repeat=split, time=day))
    # One hold-out, run with five seeds, tests the same rows each time.
    assert is_temporal(cvagg.from_predictions(TRUE, SAID, repeat=REPEAT, row=ROW, time=ROW))
