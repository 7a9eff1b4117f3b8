import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import make_scorer, median_absolute_error
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

import cvagg

from ..support import classes, quietly
from .uncertain import CASES, NAMES, arrays, sample, spread, unwilson

FOLD = np.arange(240) % 4


def bounds(result, name, level=0.95):
    found = result.interval(name, level)
    assert not found.reason
    return np.array(found)


def width(result, name, **options):
    return np.ptp(bounds(result, name, **options))


def reason(result, name):
    found = result.interval(name)
    assert np.isnan(found).all()
    return found.reason


def range_of(name):
    """Return the least and the most that a metric can be."""
    if name.startswith("neg_"):
        return tuple(-end for end in reversed(range_of(name.removeprefix("neg_"))))
    for pattern, ends in [
        ("mcc|kappa.*|gini", (-1, 1)),
        ("log_loss|observed_expected|r?mse|root_.*|mae|[mw]ape", (0, np.inf)),
        ("brier_score", (0, 2)),  # of several classes
        ("r2", (-np.inf, 1)),
        ("bias|calibration_.*", (-np.inf, np.inf)),
    ]:
        if re.fullmatch(pattern, name):
            return ends
    return 0, 1


def wilson(share, size, dof):
    pull = stats.t.ppf(0.975, dof) ** 2 / size
    return np.sort(np.roots([1 + pull, -2 * share - pull, share**2]))


def test_accuracy_has_wilsons_interval_at_a_deflated_size():
    result = sample("binary", 240, fold=FOLD)
    expected = wilson(result.pooled("accuracy"), 240 / 1.6, 239)
    np.testing.assert_allclose(bounds(result, "accuracy"), expected)


def test_time_folds_give_the_variance_between_folds():
    right = np.arange(100) < np.array([[40], [55], [60], [45], [70]])
    y = np.arange(500) % 2
    when = np.arange(500)
    result = cvagg.from_predictions(y, y ^ ~right.ravel(), fold=when // 100, time=when)
    size = 0.54 * 0.46 / (1.3 * stats.sem(right.mean(axis=1)) ** 2)
    np.testing.assert_allclose(bounds(result, "accuracy"), wilson(0.54, size, 4), atol=0.001)


def test_a_loss_has_a_t_interval_on_the_log_scale():
    y, predicted, _ = arrays("regression", 240)
    squares = (y - predicted) ** 2
    reach = stats.t.ppf(0.975, 239) * np.sqrt(2 / 240) * stats.variation(squares)
    expected = squares.mean() * np.exp([-reach, reach])
    result = cvagg.from_predictions(y, predicted, fold=FOLD)
    np.testing.assert_allclose(bounds(result, "mse"), expected)
    np.testing.assert_allclose(bounds(result, "rmse"), np.sqrt(expected))
    np.testing.assert_allclose(bounds(result, "neg_mse"), -expected[::-1])


@pytest.mark.parametrize(("n_groups", "lean"), [(5, 0.1), (80, 0.025)])
def test_a_loss_over_few_groups_leans_to_its_bad_side(n_groups, lean):
    groups = np.arange(400) % n_groups
    errors = np.exp(np.random.default_rng(0).normal(size=n_groups) / 2)
    result = cvagg.from_predictions(errors[groups], np.zeros(400), groups=groups, fold=groups % 5)
    reach = stats.t.ppf(0.975, n_groups - 1) * np.sqrt(2) * stats.sem(errors) / errors.mean()
    expected = errors.mean() * np.exp(reach * (lean + np.array([-1, 1])))
    np.testing.assert_allclose(bounds(result, "mae"), expected)


def test_one_bad_period_widens_a_loss_without_costing_degrees_of_freedom():
    when = np.arange(500)
    errors = np.array([0.26, 0.3, 0.87, 0.4, 0.35])[when // 100] * (-1) ** when
    result = cvagg.from_predictions(errors, np.zeros(500), fold=when // 100, time=when)
    low, high = bounds(result, "rmse")
    assert 0.14 < low < high < 2.1


def test_a_loss_that_rests_on_one_of_three_groups_has_no_useful_bound():
    groups = np.arange(30) % 3
    result = cvagg.from_predictions(0.5 + 99.0 * (groups == 0), np.zeros(30), groups=groups)
    assert "too few" in reason(result, "mae")
    milder = cvagg.from_predictions(0.5 + 1.0 * (groups == 0), np.zeros(30), groups=groups)
    assert 10 < bounds(milder, "mae")[1] / milder.pooled("mae") < 20


def test_a_signed_metric_has_a_plain_t_interval():
    y, predicted, _ = arrays("regression", 240)
    result = cvagg.from_predictions(y, predicted)
    reach = stats.t.ppf(0.975, 239) * stats.sem(y - predicted)
    np.testing.assert_allclose(bounds(result, "bias") - result.pooled("bias"), [-reach, reach])


@pytest.mark.parametrize(("n_heavy", "trust"), [(5, 0), (80, 0.75)])
def test_a_few_heavy_rows_that_happen_to_be_right_do_not_narrow_the_interval(n_heavy, trust):
    rows = np.arange(2000)
    weight, errors = np.where(rows < n_heavy, 100.0, 1), np.where(rows < n_heavy, 1.0, rows % 2 * 2)
    result = cvagg.from_predictions(errors + 0.5, np.zeros(2000), sample_weight=weight)
    deviations = errors - np.average(errors, weights=weight)
    seen = np.sum((weight * deviations) ** 2) / weight.sum() ** 2
    by_kish = np.average(deviations**2, weights=weight) * (weight @ weight) / weight.sum() ** 2
    variance = spread("mae", result).variance
    assert variance == pytest.approx(trust * seen + (1 - trust) * by_kish, rel=0.01)


def test_repeats_that_disagree_average_out():
    y, first, _ = arrays("regression", 240)
    said = np.concatenate([first, arrays("regression", 240, model=1)[1]])
    rows = np.arange(480) % 240
    result = cvagg.from_predictions(y[rows], said, repeat=np.arange(480) // 240, row=rows)
    losses = abs(y[rows] - said).reshape(2, -1).mean(axis=0)
    assert spread("mae", result).variance == pytest.approx(losses.var() / 239)


@pytest.mark.parametrize(("name", "shift"), [("average_precision", 0), ("ks", 0.5)])
def test_a_score_that_flatters_small_samples_is_centred_on_the_truth(name, shift):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    truth = 0.5 if name == "average_precision" else 2 * stats.norm.cdf(shift / 2) - 1
    scores = (rng.normal(size=300) + shift * y for _ in range(100))
    results = (cvagg.from_predictions(y, y_score=s, fold=np.arange(300) // 60) for s in scores)
    found = [(result.headline(name), unwilson(*bounds(result, name))[0]) for result in results]
    headline, centre = np.mean(found, axis=0)
    assert headline - centre == pytest.approx(headline - truth, rel=0.3)


def test_auc_has_delongs_variance():
    y, _, score = arrays("binary", 2000)
    wins = (1 + np.sign(score[y == 1, None] - score[y == 0])) / 2
    variance = sum(wins.mean(axis).var() / wins.shape[1 - axis] for axis in (0, 1))
    size = wins.mean() * (1 - wins.mean()) / variance
    result = cvagg.from_predictions(y, y_score=score)
    np.testing.assert_allclose(
        bounds(result, "roc_auc"), wilson(wins.mean(), size, 1999), atol=1e-4
    )


@pytest.mark.parametrize(("task", "name"), CASES)
def test_repeats_and_the_scale_of_weights_change_nothing(task, name):
    plain = sample(task, 240, fold=FOLD)
    expected = bounds(plain, name)
    assert expected[0] < plain.headline(name) < expected[1]

    scaled = sample(task, 240, fold=FOLD, sample_weight=np.full(240, 1e-9))
    np.testing.assert_allclose(bounds(scaled, name), expected)

    repeat, rows = np.divmod(np.arange(720), 240)
    y, predicted, score = (None if a is None else a[rows] for a in arrays(task, 240))
    for row in rows, None:
        thrice = cvagg.from_predictions(
            y, predicted, y_score=score, fold=FOLD[rows], repeat=repeat, row=row
        )
        np.testing.assert_allclose(bounds(thrice, name), expected)


@pytest.mark.parametrize("name", ["f1", "mcc", "roc_auc", "average_precision", "brier"])
def test_shortcuts_for_rows_without_weights_give_the_same_interval(name):
    fold = np.arange(240) % 5
    plain, even = (sample("binary", 240, fold=fold, sample_weight=w) for w in (None, np.ones(240)))
    np.testing.assert_allclose(bounds(plain, name), bounds(even, name))


@pytest.mark.parametrize("unit", ["groups", "time"])
def test_repeats_add_no_groups_or_time_folds(unit):
    y, predicted, _ = arrays("binary", 240)
    columns = {"y_true": y, "y_pred": predicted, "fold": np.arange(240) // 40}
    columns[unit] = np.arange(240) // 20
    twice = {name: np.tile(column, 2) for name, column in columns.items()}
    repeated = cvagg.from_predictions(**twice, repeat=np.arange(480) // 240)
    once = cvagg.from_predictions(**columns)
    np.testing.assert_allclose(bounds(repeated, "mae"), bounds(once, "mae"), atol=0.002)


@pytest.mark.parametrize("name", ["f1", "mcc", "roc_auc", "log_loss"])
def test_copies_of_a_row_in_one_group_count_once(name):
    y, predicted, score = arrays("binary", 400)
    rows = np.arange(400).repeat(5)
    copies = cvagg.from_predictions(y[rows], predicted[rows], y_score=score[rows], groups=rows)
    np.testing.assert_allclose(
        bounds(copies, name), bounds(sample("binary", 400), name), atol=0.003
    )


def test_positives_in_one_group_are_one_piece_of_evidence():
    groups = np.arange(2000) // 100
    y = (groups == 0).astype(int)
    result = cvagg.from_predictions(y, y * (np.arange(2000) % 5 > 0), groups=groups)
    assert width(result, "recall") > 0.7


def test_rows_without_weight_count_for_nothing():
    weighted = sample("binary", 240, sample_weight=np.arange(240) < 100)
    y, predicted, score = (column[:100] for column in arrays("binary", 240))
    kept = cvagg.from_predictions(y, predicted, y_score=score)
    for name in "f1", "roc_auc", "average_precision", "brier":
        np.testing.assert_allclose(bounds(weighted, name), bounds(kept, name))


def test_weights_that_follow_the_class_leave_recall_alone():
    y = (np.arange(200) < 10).astype(int)
    weighted = cvagg.from_predictions(y, y, sample_weight=1 + 18 * y)
    expected = bounds(cvagg.from_predictions(y, y), "recall")
    np.testing.assert_allclose(bounds(weighted, "recall"), expected)


@pytest.mark.parametrize("name", ["f1_macro", "accuracy", "mcc", "mae"])
def test_counts_stand_for_their_rows(name):
    rows = sample("multiclass", 240)
    counted = cvagg.from_counts([rows.confusion_matrix().to_numpy()], labels=range(7))
    np.testing.assert_allclose(bounds(counted, name), bounds(rows, name))


@pytest.mark.parametrize("name", ["f1", "recall", "accuracy", "roc_auc", "f1_macro"])
def test_the_ends_of_the_range_do_not_collapse(name):
    y = np.arange(40) % 2
    low, high = bounds(
        cvagg.from_predictions(y, y, y_score=y * 1.0, fold=np.arange(40) // 20), name
    )
    assert 0.6 < low < 0.93
    assert high == 1
    low, high = bounds(
        cvagg.from_predictions(y, 1 - y, y_score=1.0 - y, fold=np.arange(40) // 20), name
    )
    assert low == 0
    assert 0.07 < high < 0.4


@pytest.mark.parametrize("hits", [0, 1, 2, 5])
def test_a_rare_class_with_few_hits_is_bounded_as_a_poisson_count(hits):
    rows = np.arange(10_000)
    result = cvagg.from_predictions(rows < 200, (rows < hits) | (rows == 9999), fold=rows % 2)
    most_hits = (2 * bounds(result, "balanced_accuracy")[1] - 1) * 200
    assert most_hits == pytest.approx(stats.gamma.ppf(0.975, hits + 1), rel=0.1)


def test_lone_positives_get_their_variance_from_the_other_folds():
    y, fold = (np.arange(1000) % 50 == 0).astype(int), np.arange(1000) // 50
    score = np.random.default_rng(0).random(1000)
    result = cvagg.from_predictions(y, y_score=score, fold=fold)
    error = stats.sem(result.fold_scores("roc_auc"))
    assert width(result, "roc_auc") == pytest.approx(2 * 1.96 * np.sqrt(2) * error, rel=0.1)


def test_many_small_classes_do_not_lose_the_true_macro_f1():
    rng = np.random.default_rng(0)
    y = rng.integers(5000, size=40_000)
    predicted = np.where(rng.random(len(y)) < 0.7, y, (y + rng.integers(1, 5000, len(y))) % 5000)
    labels = np.char.mod("c%d", np.arange(5000))
    result = cvagg.from_predictions(labels[y], labels[predicted])
    low, high = bounds(result, "f1_macro")
    assert low <= result.pooled("f1_macro") < 0.69 < 0.7 < high < 0.72


def test_a_higher_level_is_wider():
    result = sample("binary", 240)
    assert np.diff([width(result, "f1", level=level) for level in (0.5, 0.9, 0.999)]).min() > 0


@pytest.mark.parametrize("level", [0, 1, 95, -0.5, np.nan, "0.95", None])
def test_level_must_be_a_share(level):
    with pytest.raises(ValueError, match=r"level.*0 and 1"):
        bounds(sample("binary", 20), "f1", level)


def test_a_missing_interval_has_its_reason():
    y, rows = np.arange(12) % 2, np.arange(12)
    assert "3 groups" in reason(cvagg.from_predictions(y, y, groups=rows // 6), "f1")
    assert "3 time folds" in reason(cvagg.from_predictions(y, y, fold=rows // 6, time=rows), "f1")
    assert "3 rows" in reason(cvagg.from_predictions([0, 1], [0, 1]), "f1")
    assert "undefined" in reason(cvagg.from_predictions(y, 0 * y), "precision")
    exact = cvagg.from_predictions(rows / 7, rows / 7)
    assert "no spread" in reason(exact, "r2")
    assert "no spread" in reason(exact, make_scorer(median_absolute_error))


class FragileMemoriser(KNeighborsClassifier):
    """Fails on the fold that tests the first row, and is as unstable as bare predictions count."""

    def fit(self, X, y):
        if X[:, 3].min() > 0:
            raise ArithmeticError("no first row")
        return super().fit(X, y)


def test_failed_folds_are_left_out():
    partial, scored = (
        quietly(cvagg.evaluate, FragileMemoriser(1), *classes(240), cv=KFold(4), error_score=score)
        for score in (np.nan, 0.0)
    )
    kept = partial.predictions[["y_true", "y_pred", "y_score", "fold"]]
    assert len(kept) == 180
    without = cvagg.from_predictions(**kept)
    for name in "f1", "roc_auc", "log_loss":
        np.testing.assert_allclose(quietly(bounds, partial, name), bounds(without, name))
    np.testing.assert_allclose(quietly(bounds, scored, "roc_auc"), bounds(without, "roc_auc"))


@settings(max_examples=60)
@given(
    task=st.sampled_from(list(NAMES)),
    n=st.integers(2, 30),
    seed=st.integers(0, 1000),
    extras=st.sets(st.sampled_from(["fold", "repeat", "groups", "time", "sample_weight"])),
    perfect=st.booleans(),
)
def test_any_small_table_has_a_proper_interval_or_a_reason(task, n, seed, extras, perfect):
    rng = np.random.default_rng(seed)
    y, predicted, score = arrays(task, n, seed=seed)
    if task == "multiclass":
        y, predicted, score = (
            np.concatenate([a, b])
            for a, b in zip((y, predicted, score), (range(7), range(7), np.eye(7)), strict=True)
        )
    n = len(y)
    options = {
        "fold": np.sort(rng.integers(5, size=n)),
        "repeat": rng.integers(2, size=n),
        "groups": rng.integers(6, size=n),
        "time": np.arange(n),
        "sample_weight": np.append(1, rng.choice([0, 0.01, 1, 50], n - 1)),
    }
    options = {name: options[name] for name in extras}
    result = cvagg.from_predictions(y, y if perfect else predicted, y_score=score, **options)
    for name, row in result.summary(NAMES[task].split()).iterrows():
        low, high = found = result.interval(name)
        np.testing.assert_equal([row.ci_low, row.ci_high], [low, high])
        if found.reason:
            assert np.isnan([low, high]).all()
        else:
            least, most = range_of(name)
            assert low <= row.headline <= high
            assert least - 1e-12 <= low < high <= most + 1e-12


def test_an_empty_cell_is_given_half_a_row():
    y = np.arange(80) % 2
    found = bounds(cvagg.from_predictions(y, y, fold=np.arange(80) // 40), "recall")
    np.testing.assert_allclose(found, wilson(1, 40.5 / 1.6, 79))


def test_even_groups_keep_their_degrees_of_freedom_despite_rare_errors():
    rows = np.arange(2000)
    result = cvagg.from_predictions(rows % 2, rows % 2 ^ (rows % 1000 == 0), groups=rows // 100)
    assert spread("accuracy", result).dof == pytest.approx(19)


def test_a_saved_scorer_keeps_only_the_interval_that_was_taken(tmp_path):
    y, predicted, _ = arrays("regression", 100)
    scoring = {"own": make_scorer(lambda y, said: np.median(abs(y - said)))}
    result = cvagg.from_predictions(y, predicted).with_scoring(scoring)
    result.save(tmp_path / "result.cvagg")
    loaded = cvagg.load(tmp_path / "result.cvagg")
    assert loaded.interval("own") == result.interval("own")
    assert "scores" in loaded.interval("own", level=0.9).reason
