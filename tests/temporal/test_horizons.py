"""Scores by horizon, against plain pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import TimeSeriesSplit

import cvagg

from .panels import SIX_DAYS, backtest, panel


def mae_by(key, predictions):
    return (predictions.y_true - predictions.y_pred).abs().groupby(np.asarray(key)).mean().to_dict()


def test_a_horizon_counts_from_the_folds_start_whatever_a_series_lacks(tmp_path):
    data = panel()
    result = backtest(data)
    ahead = (data.day - data.day.min()).dt.days % SIX_DAYS + 1
    tested = result.predictions
    expected = mae_by(ahead[tested.index], tested)
    assert result.by("horizon").mae.to_dict() == pytest.approx(expected)

    result.subset(ahead > 2).subset(ahead > 3).save(tmp_path / "late.cvagg")
    late = cvagg.load(tmp_path / "late.cvagg")
    assert late.by("horizon").mae.to_dict() == pytest.approx({h: expected[h] for h in (4, 5, 6)})
    fixed = cvagg.from_predictions(data.y, data.x)
    both = cvagg.compare({"late": late, "fixed": fixed})
    assert list(both.results["fixed"].by("horizon").index) == [4, 5, 6]


def test_stored_forecasts_that_overlap():
    days = pd.bdate_range("2024-01-01", periods=30)
    cutoff, ahead = np.repeat(np.arange(25), 4), np.tile([1, 2, 3, 4], 25)
    kept = np.random.default_rng(0).permutation(np.delete(np.arange(100), [9, 42]))
    cutoff, ahead = cutoff[kept], ahead[kept]
    y = (cutoff + ahead) / 2
    result = cvagg.from_predictions(y, y + ahead, fold=days[cutoff], time=days[cutoff + ahead])
    assert result.by("horizon").mae.to_dict() == {1: 1, 2: 2, 3: 3, 4: 4}
    assert result.subset(ahead > 2).by("horizon").mae.to_dict() == {3: 3, 4: 4}


def test_the_interval_at_a_horizon_allows_for_the_windows_that_overlap_up_to_it():
    walk = np.random.default_rng(0).normal(size=70).cumsum()
    cutoff, ahead = np.arange(60).repeat(4), np.tile([1, 2, 3, 4], 60)
    result = cvagg.from_predictions(
        walk[cutoff + ahead], walk[cutoff], fold=cutoff, time=cutoff + ahead
    )
    last = result.subset(ahead == 4)
    assert "60 overlapping time folds" in str(last)
    assert "overlapping" not in str(result.subset(ahead == 1))
    table = result.by("horizon", "mae", intervals=True)
    assert tuple(table.loc[4, ["mae_low", "mae_high"]]) == pytest.approx(last.interval("mae"))


@pytest.mark.parametrize("n_series", [1, 3])
def test_without_times_a_step_is_a_row_of_the_series(n_series):
    X = np.random.default_rng(0).normal(size=(20 * n_series, 2))
    groups = np.arange(len(X)) % n_series if n_series > 1 else None
    cv = TimeSeriesSplit(3, test_size=4 * n_series)
    result = cvagg.evaluate(Ridge(), X[:, :1], X[:, 1], cv=cv, groups=groups)
    expected = mae_by(result.predictions.row // n_series % 4 + 1, result.predictions)
    assert result.by("horizon").mae.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(("every", "period"), [("7D", "28 days"), ("MS", "4 months")])
def test_series_that_share_no_time_count_their_own_steps(every, period, tmp_path):
    days, shifts = pd.date_range("2024-01-01", periods=16, freq=every), [0, 0, 3, 3, 5]
    data = pd.concat(
        pd.DataFrame({"shop": k, "day": days + pd.Timedelta(days=shift), "step": range(16)})
        for k, shift in enumerate(shifts)
    )
    data = data.query("not (shop == 2 and step in (8, 13))").reset_index(drop=True)
    data[["x", "y"]] = np.random.default_rng(0).normal(size=(len(data), 2))
    result = backtest(data, cv=cvagg.WalkForward(data.day, period=period, n_splits=3))
    expected = mae_by(data.step[result.predictions.index] % 4 + 1, result.predictions)
    assert result.by("horizon").mae.to_dict() == pytest.approx(expected)
    result.subset(data.step % 4 == 2).save(tmp_path / "third.cvagg")
    third = cvagg.load(tmp_path / "third.cvagg").by("horizon").mae
    assert third.to_dict() == pytest.approx({3: expected[3]})


def test_groups_that_follow_one_another_share_their_steps():
    day = np.arange(12).repeat(2)
    result = cvagg.from_predictions(
        day / 2, day / 2 + day % 4 + 1, fold=day // 4, time=day, groups=np.arange(24)
    )
    assert result.by("horizon").mae.to_dict() == {1: 1, 2: 2, 3: 3, 4: 4}


def test_other_folds_have_no_horizon():
    with pytest.raises(ValueError, match="A horizon needs folds that follow one another in time"):
        cvagg.from_predictions([0.5, 1.5], [1.0, 2.0], fold=[0, 1]).by("horizon")


@pytest.mark.parametrize("names", [(("ridge", 1), ("ridge", 0)), (2, "one")])
def test_a_comparison_has_a_row_for_each_model_and_subgroup(names):
    data = panel()
    results = dict(zip(names, [backtest(data), backtest(data[::-1], Ridge(1e4))], strict=True))
    comparison = cvagg.compare(results)
    for key in "horizon", data[[]].assign(big=data.shop == "big", high=data.x > 0):
        table = comparison.by(key, {"error": "mae"}, intervals=True)
        assert table.index.names[0] == "model"
        assert list(table.index.unique("model")) == list(names)
        own = pd.concat(r.by(key, {"error": "mae"}, intervals=True) for r in results.values())
        pd.testing.assert_frame_equal(table.droplevel("model"), own)
    with pytest.raises(ValueError, match="different orders"):
        comparison.by(data.shop.to_numpy())


def test_the_plot_and_the_pages_show_each_models_horizons():
    figure = pytest.importorskip("matplotlib.figure")
    result = backtest(panel(), scoring="mase")
    comparison = cvagg.compare({"_naive": result.naive(), "ridge": result})
    ax = comparison.plot.by_horizon(figure.Figure().add_subplot())
    table = comparison.by("horizon", intervals=True)
    ranked = list(comparison.summary().index)
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ranked
    for name, line, band in zip(ranked, ax.lines, ax.collections, strict=True):
        own = table.loc[name]
        assert line.get_xydata() == pytest.approx(np.column_stack([own.index, own.mase]))
        assert set(band.get_paths()[0].vertices[:, 1]) == {*own.mase_low, *own.mase_high}
    page = comparison.to_html()
    assert "<h2>mase by horizon</h2>" in page
    assert 'alt="mase by horizon"' in page
