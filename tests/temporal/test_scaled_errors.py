"""MASE, RMSSE, sMAPE and the naive forecast, against loops over folds and series."""

import json
import sys
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, TimeSeriesSplit

import cvagg
from cvagg.cli import main

from ..support import quietly
from .panels import backtest, folds_of, panel

SCALED = ["mase", "rmsse_3"]


def scaled(result, data, cv, name):
    """Return each prediction's scaled error, or its square. It is NaN where there is no scale."""
    stem, _, season = name.partition("_")
    power, scales = 2 if stem == "rmsse" else 1, {}
    for fold, (train, _) in zip(cv.timeline().names, cv.split(data), strict=True):
        for shop, past in data.iloc[train].sort_values("day").groupby("shop"):
            change = past.y.groupby(past.day.dt.day_of_year % int(season or 1)).diff()
            scales[fold, shop] = (change.abs() ** power).mean() or np.nan
    table = result.predictions
    scale = [
        scales.get(key, np.nan) for key in zip(table.fold, data.shop[table.index], strict=True)
    ]
    return (table.y_true - table.y_pred).abs() ** power / scale


def score(errors, name, weights=None):
    weights = pd.Series(1.0, errors.index) if weights is None else weights[errors.index]
    if not (total := weights[errors.notna()].sum()):
        return np.nan
    return ((errors * weights).sum() / total) ** (0.5 if name.startswith("rmsse") else 1)


@pytest.mark.parametrize(
    ("options", "weighted"),
    [({}, False), ({"window": "12 days"}, True), ({"gap": "4 days", "window": "9 days"}, False)],
)
def test_each_series_is_scaled_by_its_own_training_rows(options, weighted):
    data = panel()
    cv, weights = folds_of(data, **options), data.weight if weighted else None
    result = backtest(data, cv=cv, sample_weight=weights, scoring=SCALED)
    table = result.predictions
    ahead = (data.day - data.day.min()).dt.days % 6 + 1
    for name in SCALED:
        errors = scaled(result, data, cv, name)
        assert result.pooled(name) == pytest.approx(score(errors, name, weights))
        assert result.pooled(f"neg_{name}") == -result.pooled(name)
        for key, column in {"fold": table.fold, "group": data.shop, "horizon": ahead}.items():
            expected = {at: score(own, name, weights) for at, own in errors.groupby(column)}
            assert result.by(key, name)[name].to_dict() == pytest.approx(expected, nan_ok=True)


def test_one_series_in_the_order_of_its_rows_with_several_outputs():
    X, Y = np.random.default_rng(0).normal(size=(2, 40, 2))
    Y[:, 1] *= 100
    result = cvagg.evaluate(DummyRegressor(), X, Y, cv=TimeSeriesSplit(3))
    expected = [
        np.mean(abs(Y[test] - Y[train].mean(0)) / abs(np.diff(Y[train], axis=0)).mean(0))
        for train, test in TimeSeriesSplit(3).split(X)
    ]
    assert result.fold_scores("mase") == pytest.approx(expected)


@pytest.mark.parametrize(
    "calendars",
    [("D", "D"), ("B", "B"), ("W-MON", "W-THU"), ("MS", "ME"), None],
    ids=str,
)
def test_a_season_is_counted_on_each_series_own_calendar(calendars):
    """Both series repeat themselves every four steps, and then rise by 1. One skips a date."""
    data = pd.DataFrame({"shop": [0, 1] * 40, "step": np.arange(40).repeat(2)})
    data["y"], cv = 100.0 * (data.step % 4) + data.step // 4, TimeSeriesSplit(2, test_size=8)
    if calendars:
        days = [pd.date_range("2024", periods=40, freq=own) for own in calendars]
        data = data.assign(day=np.ravel(days, "F")).drop(11)
        cv = cvagg.WalkForward(data.day, n_splits=2)
    result = cvagg.evaluate(DummyRegressor(), data[["step"]], data.y, cv=cv, groups=data.shop)
    naive = result.naive(4)
    assert naive.by("horizon", "mae").mae[1] == 1
    assert naive.pooled("mase_4") == pytest.approx(naive.pooled("mae"), rel=0.1)


def test_smape_needs_no_training_rows():
    result = cvagg.from_predictions([0, 1.5, -2, 3], [0, 0.5, 2, 0], sample_weight=[1, 2, 3, 4])
    assert result.pooled("smape") == pytest.approx((0 + 2 * 0.5 + 3 + 4) / 10)


def test_the_interval_is_that_of_errors_scaled_by_hand():
    data = panel().query("shop not in ('flat', 'late')")
    result = backtest(data)
    errors, table = scaled(result, data, folds_of(data), "mase"), result.predictions
    time = data.day[table.index]
    by_hand = cvagg.from_predictions(errors, 0 * errors, fold=table.fold, time=time)
    assert result.interval("mase") == pytest.approx(by_hand.interval("mae"))


def test_a_search_ranks_on_the_pooled_scaled_error():
    data, alphas = panel(), [1e4, 1, 100]
    cv = folds_of(data)
    results = [backtest(data, Ridge(alpha)) for alpha in alphas]
    expected = [-score(scaled(own, data, cv, "rmsse_3"), "rmsse") for own in results]
    for race in False, True:
        search = cvagg.PooledGridSearchCV(
            Ridge(), {"alpha": alphas}, scoring="neg_rmsse_3", cv=cv, race=race, refit=True
        ).fit(data[["x"]], data.y, groups=data.shop)
        assert search.best_index_ == np.argmax(expected)
        assert search.best_score_ == pytest.approx(max(expected))
        first = search.cv_results_["split0_test_score"][search.best_index_]
        assert -first == pytest.approx(results[search.best_index_].fold_scores("rmsse_3")[0])


def test_the_result_of_a_drop_in_has_scaled_errors():
    data = panel()
    found = cvagg.cross_validate(Ridge(), data[["x"]], data.y, cv=folds_of(data), groups=data.shop)
    assert found.result.pooled("mase_7") == backtest(data).pooled("mase_7")


def test_stored_predictions_are_told_to_compare_with_a_naive_forecast():
    result = cvagg.from_predictions([0.5, 1.5], [1.0, 2.0], fold=[0, 1], time=[1, 2])
    with pytest.raises(ValueError, match="Compare with a naive forecast"):
        result.pooled("mase")


def test_series_without_a_scale_are_counted():
    data = panel()
    result = backtest(data, scoring=["mae", "mase", "mase_7"])
    (finding,) = (found for found in result.checks() if found.code == "no-scale")
    assert sorted(finding.evidence["series"]) == ["flat", "late"]
    errors = scaled(result, data, folds_of(data), "mase_7")
    assert finding.evidence["n_predictions"] == errors.isna().sum()
    assert "no-scale" not in str(result.subset(data.shop == "big"))
    assert np.isnan(result.subset(data.shop == "flat").pooled("mase"))


def test_parts_of_a_result_keep_its_scales_in_a_file(tmp_path):
    data = panel()
    cv = folds_of(data, window="15 days")
    result, other = backtest(data, cv=cv), backtest(data, DummyRegressor(), cv=cv)
    held_out = cvagg.blend({"a": result, "b": other}, "mase").held_out
    for part in result, result.subset(data.x > 0), held_out:
        part.with_scoring("mase_7").save(tmp_path / "part.cvagg")
        loaded = cvagg.load(tmp_path / "part.cvagg")
        assert loaded.summary().headline.item() == pytest.approx(
            score(scaled(part, data, cv, "mase_7"), "mase")
        )
        assert loaded.interval("mase_7") == part.interval("mase_7")


@pytest.mark.parametrize("scoring", ["mase", ["mae", "mase"], None])
def test_compared_models_share_the_scales_of_the_longest_training(scoring):
    data = panel()
    cv, whole = folds_of(data), backtest(data)
    table = whole.predictions
    design = {"fold": table.fold, "time": data.day[table.index], "groups": data.shop[table.index]}
    results = {
        "a window": backtest(data[::-1], cv=folds_of(data[::-1], window="6 days")),
        "fixed": cvagg.from_predictions(data.y, data.x),
        "stored": cvagg.from_predictions(table.y_true, table.y_pred / 2, **design),
        "whole": whole,
    }
    comparison = cvagg.compare(results, scoring=scoring)
    expected = {
        n: score(scaled(r, data, cv, "mase"), "mase") for n, r in comparison.results.items()
    }
    assert comparison.summary("mase").headline.to_dict() == pytest.approx(expected)
    for pair in comparison.pairwise("mase").itertuples():
        assert pair.difference == pytest.approx(expected[pair.model_a] - expected[pair.model_b])
        assert pair.ci_low < pair.difference < pair.ci_high
    if scoring:
        assert f"{expected['a window']:.4f}" in str(comparison)
        assert comparison.results["stored"].pooled("mase") == pytest.approx(expected["stored"])


@pytest.mark.parametrize(
    ("season", "options"), [(1, {}), (4, {"gap": "2 days"}), (7, {"window": "5D"})]
)
def test_a_naive_forecast_repeats_the_last_season_that_its_fold_saw(season, options):
    data = panel()
    cv, expected = folds_of(data, **options), {}
    for train, test in cv.split(data):
        past = data.iloc[train].sort_values("day")
        for row in data.iloc[test].itertuples():
            own = past[past.shop == row.shop]
            known = [*own.y, *own.y[(row.day - own.day).dt.days % season == 0]]
            expected[row.Index] = known[-1] if known else past.groupby("shop").y.last().mean()
    naive = backtest(data, cv=cv, scoring="mase").naive(season)
    assert naive.predictions.y_pred.to_dict() == pytest.approx(expected)
    assert list(naive.summary().index) == ["mase"]


def test_a_naive_forecast_needs_a_season_and_numbers():
    for season in 0, 1.5, "week", True:
        with pytest.raises(ValueError, match="season must be a whole number"):
            backtest(panel()).naive(season)
    with pytest.raises(ValueError, match="is for regression"):
        cvagg.from_predictions([0, 1], [1, 1]).naive()


def test_a_file_that_lacks_the_truth_of_untested_rows_has_no_scales(tmp_path):
    backtest(panel()).save(path := tmp_path / "new.cvagg")
    with ZipFile(path) as new, ZipFile(old := tmp_path / "old.cvagg", "w") as archive:
        manifest = json.loads(new.read("manifest.json"))
        del manifest["input"]["truth"]  # as in format 2
        for name in new.namelist():
            archive.writestr(
                name, json.dumps(manifest) if name == "manifest.json" else new.read(name)
            )
    cvagg.load(old).save(path)
    with pytest.raises(ValueError, match="needs the rows that each fold trained on"):
        cvagg.load(path).pooled("mase")


class Unfittable(Ridge):
    def fit(self, X, y):
        raise AssertionError("It should have been refused before any fit.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": KFold(3), "groups": None}, "needs folds that follow time"),
        ({"groups": None}, "one row for each series and time.*groups="),
        ({"scoring": "mase_0"}, "There is no metric 'mase_0'. Did you mean 'mase'"),
    ],
)
def test_what_has_no_scale_is_refused_before_any_fit(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(panel(), Unfittable(), **{"scoring": "mase", **options})


def test_training_rows_have_no_scaled_score():
    data = panel()
    options = {"scoring": "neg_mase", "cv": folds_of(data), "return_train_score": True}
    search = cvagg.PooledGridSearchCV(Unfittable(), {"alpha": [1]}, **options)
    with pytest.raises(ValueError, match="return_train_score"):
        search.fit(data[["x"]], data.y, groups=data.shop)


def test_a_backtest_with_intervals_has_a_page_against_the_naive_forecast(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)  # the plots take most of the time
    data = panel()
    result = backtest(data, scoring="mase")
    checked = result.conformalize(0.8).held_out
    errors = scaled(checked, data, folds_of(data), "mase")
    ahead = (data.day - data.day.min()).dt.days % 6
    assert list(checked.by("horizon").mase) == pytest.approx(list(errors.groupby(ahead).mean()))
    # The metrics that lead the page are all of quantiles, which the baseline does not have.
    shown = ["pinball", "interval_score", "interval_coverage", "interval_width", "mase", "mae"]
    page = checked.with_scoring(shown).to_html(baseline=result.naive())
    naive = scaled(result.naive(), data, folds_of(data), "mase")[errors.index].mean()
    assert f"{naive:.2f} (" in page.partition("Against the baseline</h2>")[2].partition("<h2")[0]
    assert "<h2>By horizon</h2>" in page


def test_a_learning_curve_has_the_scales_of_its_largest_size():
    data = panel()
    cv = folds_of(data)
    options = {"cv": cv, "groups": data.shop, "scoring": "mase", "sizes": [0.3, 1.0]}
    curve = cvagg.compare_sizes(Ridge(), data[["x"]], data.y, **options)
    expected = {size: scaled(own, data, cv, "mase").mean() for size, own in curve.results.items()}
    assert curve.summary().headline.to_dict() == pytest.approx(expected)


def test_outputs_in_another_order_keep_their_own_scales():
    data = panel()
    Y = pd.DataFrame({"a": data.y, "b": 100 * data.y + data.x})
    ab, ba, alone = (
        cvagg.evaluate(Ridge(), data[["x"]], Y[[*order]], cv=folds_of(data), groups=data.shop)
        for order in ("ab", "ba", "ab")
    )
    found = cvagg.compare({"ab": ab, "ba": ba}, scoring="mase").summary().headline
    assert [*found, ab.pooled("mase")] == pytest.approx([alone.pooled("mase")] * 3)


def test_the_shared_scales_are_those_of_the_most_training_rows():
    data, results = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2))), {}
    for name, rows, window in ("long", data, 100), ("short", data[300:], None):
        cv = cvagg.WalkForward(rows.index, period=10, n_splits=4, window=window)
        results[name] = cvagg.evaluate(Ridge(), rows[[0]], rows[1], cv=cv, scoring="mase")
    found = cvagg.compare(results).summary().headline  # "long" trains on the smaller share
    assert found["long"] == pytest.approx(results["long"].pooled("mase"))


def test_the_command_scores_horizons_on_the_shared_scales(tmp_path, capsys):
    data, path = panel(), str(tmp_path / "both.cvagg")
    results = {"all": backtest(data), "window": backtest(data, cv=folds_of(data, window="5D"))}
    (comparison := cvagg.compare(results, scoring="mase")).save(path)
    main(["compare", path, "--by", "horizon", "--format", "json"])
    found = [row["mase"] for row in json.loads(capsys.readouterr().out)["by"]]
    assert found == pytest.approx(comparison.by("horizon").mase.tolist())


def test_a_model_with_a_failed_fold_ranks_last():
    class Fragile(Ridge):
        def fit(self, X, y):
            return super().fit(X, y[: 0 if len(y) < 80 else None])

    data, models = panel(), {"fragile": Fragile(), "mean": DummyRegressor()}
    options = {"cv": folds_of(data), "groups": data.shop, "scoring": "mase", "error_score": np.nan}
    comparison = quietly(cvagg.compare, models, data[["x"]], data.y, **options)
    assert comparison.summary().n_failed.to_dict() == {"mean": 0, "fragile": 1}


def test_series_of_very_different_sizes_are_not_too_good():
    (x, noise), shop = np.random.default_rng(0).normal(size=(2, 400)), np.arange(400) % 2
    x, options = x + 1e4 * shop, {"cv": TimeSeriesSplit(3), "groups": shop}
    noisy, leaky = (cvagg.evaluate(Ridge(), x[:, None], y, **options) for y in (x + noise, x))
    assert noisy.pooled("r2") > 0.999
    assert ["too-good" in str(result) for result in (noisy, leaky)] == [False, True]
