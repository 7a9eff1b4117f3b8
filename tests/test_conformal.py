"""`conformalize`: the method by brute force, its coverage by simulation, and its way to users."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, RepeatedKFold

import cvagg

from .test_quantiles import LEVELS, Normal


class FirstColumn(LinearRegression):
    """Predicts its first feature, whatever it was fitted on."""

    def predict(self, X):
        return np.asarray(X)[:, 0]


def widening(n, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.uniform(1, 10, n)
    return size[:, None], size + size * (rng.exponential(size=n) - 1) / 3


def ends_of(result):
    return result.predictions.filter(like="quantile_").to_numpy()


def shipped_ends(intervals, predicted, **options):
    final = intervals.to_estimator(FirstColumn()).fit([[0.0], [1.0]], [0.5, 1.5])
    return final.predict_interval(np.reshape(predicted, (-1, 1)), **options)


def share_inside(truth, ends):
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))


def brute_force(truth, start, new, share):
    """Move one end at level 0.9, as the manual describes it."""
    size = 20 * math.ceil(math.sqrt(len(truth) / 20))
    falling = np.argsort(-start)
    bins = np.split(falling, range(size, len(truth) - size + 1, size))
    ends = []
    for value in new:
        own = next((own for own in bins if start[own].min() <= value), bins[-1])
        errors, rank = np.sort(truth[own] - start[own]), (len(own) + 1) // 20
        ends.append(value + errors[rank - 1 if share < 0.5 else -rank])
    return ends


@pytest.mark.parametrize("quantiles", [None, LEVELS], ids=["point", "quantiles"])
def test_each_fold_gets_the_order_statistics_of_the_other_folds(quantiles):
    X, y = widening(700)
    model = Normal() if quantiles else LinearRegression()
    result = cvagg.evaluate(model, X, y, cv=3, quantiles=quantiles)
    table, intervals = result.predictions, result.conformalize(0.9)
    starts = ends_of(result)[:, [0, 2]] if quantiles else table[["y_pred"] * 2].to_numpy()
    final = pickle.loads(pickle.dumps(intervals.held_out.to_estimator(model).fit(X, y)))
    own = model.fit(X, y).predict(X[:50] * 1.5)
    new_starts = own[:, [0, 2]] if quantiles else np.c_[own, own]
    for side, share in enumerate([0.05, 0.95]):
        start = starts[:, side]
        for tested in (table["fold"].to_numpy() == fold for fold in range(3)):
            expected = brute_force(y[~tested], start[~tested], start[tested], share)
            assert ends_of(intervals.held_out)[tested, side] == pytest.approx(expected)
        expected = brute_force(y, start, new_starts[:, side], share)
        assert final.predict_interval(X[:50] * 1.5)[:, side] == pytest.approx(expected)
    assert final.predict(X[:50] * 1.5) == pytest.approx(own)
    assert intervals.held_out.predictions["y_pred"].equals(table["y_pred"])
    assert intervals.held_out.quantiles == [0.05, 0.95]
    assert f"{intervals.held_out.pooled('interval_coverage'):.3f}"[:4] in repr(intervals)


def test_coverage_holds_in_each_quarter_as_the_intervals_widen():
    X, y = widening(4000)
    held_out = cvagg.evaluate(LinearRegression(), X, y).conformalize(0.9).held_out
    quarters = held_out.by(pd.qcut(X[:, 0], 4))
    assert quarters["interval_coverage"].to_numpy() == pytest.approx(0.9, abs=0.025)
    assert quarters["interval_width"].iloc[3] > 3 * quarters["interval_width"].iloc[0]
    assert held_out.checks() == []


def test_the_fewest_rows_give_their_extremes_and_fewer_are_refused():
    errors = np.arange(19.0) - 5.5
    result = cvagg.from_predictions(errors, np.zeros(19))
    intervals = result.conformalize(0.9)
    assert intervals.held_out is None
    assert "no held-out score" in repr(intervals)
    assert shipped_ends(intervals, [100]).ravel() == pytest.approx([94.5, 112.5])
    with pytest.raises(ValueError, match="19 rows or more, and this result has 18"):
        result.subset(errors > -5).conformalize(0.9)


def test_a_truth_that_equals_an_end_is_not_lost_to_rounding():
    truth = np.tile([0.1, 0.7], 50)
    result = cvagg.from_predictions(truth, np.full(100, 1000.3), fold=np.arange(100) // 50)
    assert result.conformalize(0.8).held_out.pooled("interval_coverage") == 1


def test_weights_choose_the_population_and_repeats_add_no_rows():
    errors = np.random.default_rng(0).normal(size=400) * np.tile([1, 10], 200)

    def width(rows=slice(None), **options):
        result = cvagg.from_predictions(errors[rows], 0 * errors[rows], **options)
        return np.ptp(shipped_ends(result.conformalize(0.9), [0]))

    assert width(sample_weight=np.tile([3, 0], 200)) == width(slice(None, None, 2))
    assert width(sample_weight=np.tile([1, 1e-3], 200)) < 4 < 20 < width()
    rows = np.tile(np.arange(30), 10)
    assert width(rows, row=rows, fold=np.arange(300) // 15) == width(slice(30))


def test_with_groups_the_intervals_are_for_new_groups():
    rng, found = np.random.default_rng(0), []

    def draw(n_groups, size):
        group = np.arange(n_groups).repeat(size)
        predicted, effect = rng.normal(size=(2, n_groups))[:, group]
        return predicted + effect + rng.normal(size=len(group)) / 3, predicted, group

    for _ in range(20):
        truth, predicted, group = draw(50, 20)
        intervals = cvagg.from_predictions(truth, predicted, groups=group).conformalize(0.9)
        truth, predicted, _ = draw(1000, 1)
        found.append(share_inside(truth, shipped_ends(intervals, predicted)))
    assert 0.885 < np.mean(found) < 0.94  # it is 0.8 if the rows are taken to be independent


def random_walks(n_series=150, n_folds=5, steps=6, stride=6):
    """Return naive forecasts of random walks, whose error grows as the root of the horizon."""
    walks = np.random.default_rng(0).normal(size=(n_series, n_folds * stride + steps)).cumsum(1)
    series, fold, step = np.indices((n_series, n_folds, steps)).reshape(3, -1)
    time = fold * stride + step + 1
    naive = walks[series, fold * stride]
    return {"y_true": walks[series, time], "y_pred": naive, "fold": fold, "time": time}, series


def test_under_time_folds_the_intervals_allow_for_the_horizon(tmp_path):
    columns, series = random_walks()
    intervals = cvagg.from_predictions(**columns, groups=series).conformalize(0.8)
    intervals.held_out.save(tmp_path / "intervals")
    held_out = cvagg.load(tmp_path / "intervals")
    assert held_out.predictions["fold"].min() == 1
    table = held_out.by("horizon")
    assert table["interval_coverage"].to_numpy() == pytest.approx(0.8, abs=0.05)
    widths = np.ptp(shipped_ends(held_out, [0] * 3, horizon=[1, 6, 60]), axis=1)
    assert widths[1] / widths[0] == pytest.approx(6**0.5, rel=0.2)
    assert widths[0] < np.ptp(shipped_ends(held_out, [0])) < widths[1] == widths[2]
    assert np.ptp(shipped_ends(held_out, [0], horizon=6)) == widths[1]
    for horizon in (0, [1, 2], 1.5):
        with pytest.raises(ValueError, match="horizon"):
            shipped_ends(held_out, [0] * 3, horizon=horizon)
    new = pd.DataFrame({"x": [0.0, 1.0]})
    final = held_out.to_estimator(FirstColumn()).fit(new, [0.5, 1.5])
    with pytest.raises(ValueError, match="horizon holds the index labels of X in another order"):
        final.predict_interval(new, horizon=pd.Series([1, 6], [1, 0]))


def test_under_time_folds_a_bias_may_change_its_sign():
    time = np.arange(400)
    errors = np.random.default_rng(0).normal(size=400) + np.where(time < 200, 3, -3)
    result = cvagg.from_predictions(errors, 0 * errors, fold=time // 200, time=time)
    assert result.conformalize(0.9).held_out.pooled("interval_coverage") > 0.85


@pytest.mark.parametrize("growth", [1.04, 1 / 1.04])
def test_under_time_folds_the_intervals_adapt_to_errors_that_drift(growth):
    fold, series = np.indices((20, 200)).reshape(2, -1)
    errors = np.random.default_rng(0).normal(size=len(fold)) * growth**fold
    result = cvagg.from_predictions(errors, 0 * errors, fold=fold, time=fold, groups=series)
    coverage = result.conformalize(0.8).held_out.pooled("interval_coverage")
    assert coverage == pytest.approx(0.8, abs=0.04)


@pytest.mark.parametrize("first_kept", [1, 5])
def test_under_time_folds_only_known_errors_teach(first_kept):
    columns, series = random_walks(n_series=20, stride=2)  # the windows overlap

    def ends_of_fold_3(truth):
        result = cvagg.from_predictions(**columns | {"y_true": truth}, groups=series)
        result = result.subset(columns["time"] - 2 * columns["fold"] >= first_kept)
        held_out = result.conformalize(0.8).held_out
        return ends_of(held_out)[held_out.predictions["fold"] == 3]

    truth, time = columns["y_true"], columns["time"]
    assert np.array_equal(ends_of_fold_3(truth + 50 * (time >= 7)), ends_of_fold_3(truth))
    assert not np.array_equal(ends_of_fold_3(truth + 50 * (time >= 6)), ends_of_fold_3(truth))


@pytest.mark.parametrize("cv", [KFold(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)])
def test_the_fold_models_repeat_the_intervals(cv):
    X, y = widening(300)
    X = np.c_[X, np.ones(300)]
    result = cvagg.evaluate(LinearRegression(), X, y, cv=cv, keep_models=True)
    held_out = result.conformalize(0.8).held_out
    importance = held_out.importance(X, "interval_score", n_repeats=1)["importance"]
    assert importance[0] > 1
    assert importance[1] == pytest.approx(0, abs=1e-9)
    assert np.array_equal(held_out.predict(X), result.predict(X))


def test_adjusted_quantiles_are_compared_with_the_models_own():
    X, y = widening(600)
    raw = cvagg.evaluate(Normal(spread=0.2), X, y, quantiles=LEVELS)
    comparison = cvagg.compare({"raw": raw, "conformal": raw.conformalize(0.8).held_out})
    assert comparison.metric == "interval_score"
    assert "conformal leads" in str(comparison)
    shipped = raw.to_estimator(Normal(spread=0.2))
    assert cvagg.evaluate(shipped, X, y).pooled("pinball") == raw.pooled("pinball")


def test_refusals():
    X, y = widening(100)
    result = cvagg.evaluate(LinearRegression(), X, y)
    for call, message in [
        (lambda: result.conformalize(90), "between 0 and 1"),
        (lambda: result.conformalize().held_out.conformalize(), "conformal already"),
        (lambda: cvagg.from_predictions(y > 3, y > 4).conformalize(), "this task is binary"),
        (lambda: cvagg.from_predictions(np.c_[y, y], np.c_[y, y]).conformalize(), "2 outputs"),
        (lambda: shipped_ends(cvagg.from_predictions(y, X).conformalize(), X, horizon=1), "time"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert not hasattr(result.to_estimator(LinearRegression()), "predict_interval")
