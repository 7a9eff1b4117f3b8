"""Quantiles as a task, through every entry point."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict

import cvagg

LEVELS = [0.1, 0.5, 0.9]
FOLDS = KFold(3)
rng = np.random.default_rng(0)
X = rng.normal(size=(300, 2))
y = X.sum(axis=1) + rng.normal(size=300)


class Normal(RegressorMixin, BaseEstimator):
    """A line, and the quantiles of a normal error around it."""

    def __init__(self, quantiles=LEVELS, spread=1.0):
        self.quantiles, self.spread = quantiles, spread

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(X, y)[0]
        return self

    def predict(self, X):
        return (X @ self.coef_)[:, None] + self.spread * norm.ppf(self.quantiles)


class NeverFitted(Normal):
    def fit(self, X, y):
        pytest.fail("The input should have been refused before any fit.")


def pinball(truth, columns, levels, weight=None):
    each = zip(np.reshape(columns, (len(truth), -1)).T, levels, strict=True)
    loss = metrics.mean_pinball_loss
    return np.mean([loss(truth, own, alpha=level, sample_weight=weight) for own, level in each])


def out_of_fold(model):
    return cross_val_predict(model, X, y, cv=FOLDS)


@pytest.mark.parametrize("levels", [LEVELS, [0.5, 0.95, 0.2, 0.3]], ids=["even", "unsorted"])
def test_the_metrics_follow_their_definitions(levels):
    weight = np.linspace(0.1, 2, len(y))
    result = cvagg.evaluate(Normal(levels), X, y, cv=FOLDS, quantiles=levels, sample_weight=weight)
    columns = out_of_fold(Normal(levels))
    low, high = columns.min(axis=1), columns.max(axis=1)
    misses = (low - y) * (y < low) / min(levels) + (y - high) * (y > high) / (1 - max(levels))
    expected = {
        "pinball": pinball(y, columns, levels, weight),
        "interval_score": np.average(high - low + misses, weights=weight),
        "interval_coverage": np.average((low <= y) & (y <= high), weights=weight),
        "interval_width": np.average(high - low, weights=weight),
        "mae": np.average(abs(columns[:, levels.index(0.5)] - y), weights=weight),
    }
    summary = result.summary()
    assert summary["pooled"][[*expected]].to_dict() == pytest.approx(expected)
    assert (result.task, result.quantiles, summary.index[0]) == ("quantiles", levels, "pinball")
    assert (summary["ci_low"] < summary["pooled"])[:3].all()


def test_the_ends_of_an_interval_are_inside_it():
    result = cvagg.from_predictions([0, 1, 2, 3], [[0, 1]] * 4, quantiles=[0.25, 0.75])
    assert result.pooled("interval_coverage") == 0.5


def test_boosters_of_several_quantiles():
    xgboost, catboost = pytest.importorskip("xgboost"), pytest.importorskip("catboost")
    loss = "MultiQuantile:alpha=0.1,0.5,0.9"
    models = {
        "xgboost": xgboost.XGBRegressor(
            objective="reg:quantileerror", quantile_alpha=LEVELS, n_estimators=4, n_jobs=1
        ),
        "catboost": catboost.CatBoostRegressor(
            4, loss_function=loss, verbose=0, allow_writing_files=False, thread_count=1
        ),
    }
    found = cvagg.compare(models, X, y, cv=FOLDS, quantiles=LEVELS).summary()["pooled"]
    expected = {name: pinball(y, out_of_fold(model), LEVELS) for name, model in models.items()}
    assert found.to_dict() == pytest.approx(expected, rel=1e-6)


def test_a_single_quantile_has_no_interval_and_no_point_metrics():
    model = DummyRegressor(strategy="quantile", quantile=0.9)
    result = cvagg.evaluate(model, X, y, cv=FOLDS, quantiles=0.9, keep_models=True)
    assert result.predict(X).shape == y.shape
    expected = {"pinball": pinball(y, out_of_fold(model), [0.9])}
    assert result.summary()["pooled"].to_dict() == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs the median"):
        result.pooled("mae")
    with pytest.raises(ValueError, match="two quantiles"):
        result.pooled("interval_width")


@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_a_search_scores_the_quantiles_or_their_median(scoring):
    grid = {"spread": [1.0, 0.1, 3.0]}
    search = cvagg.PooledGridSearchCV(Normal(), grid, scoring=scoring, cv=FOLDS, quantiles=LEVELS)
    search = clone(search).fit(X, y)

    def loss(columns):
        return abs(columns[:, 1] - y).mean() if scoring else pinball(y, columns, LEVELS)

    expected = [-loss(out_of_fold(Normal(spread=spread))) for spread in grid["spread"]]
    assert search.cv_results_["pooled_test_score"] == pytest.approx(expected)
    assert search.score(X, y) == pytest.approx(-loss(search.predict(X)))
    assert search.best_result_.quantiles == LEVELS


def test_columns_that_are_named_for_their_levels_pair_by_name():
    columns = pd.DataFrame(out_of_fold(Normal()), columns=[f"q_{level}" for level in LEVELS])
    result = cvagg.from_predictions(
        y, columns.iloc[:, ::-1], quantiles=np.float32(LEVELS), scoring="neg_pinball"
    )
    assert result.predictions["quantile_0.1"].tolist() == columns["q_0.1"].tolist()
    assert result.summary().index.tolist() == ["neg_pinball"]


def test_models_are_ranked_only_on_what_they_share():
    three = cvagg.evaluate(Normal(), X, y, cv=FOLDS, quantiles=LEVELS)
    two = cvagg.evaluate(Normal([0.9, 0.1], 2), X, y, cv=FOLDS, quantiles=[0.9, 1 - 0.9])
    with pytest.raises(ValueError, match="different things by 'pinball'"):
        cvagg.compare({"three": three, "two": two})
    by_coverage = cvagg.compare({"three": three, "two": two}, scoring="interval_coverage")
    assert by_coverage.summary().index[0] == "three"  # nearest to 80%, not highest

    line = cvagg.evaluate(LinearRegression(), X, y, cv=FOLDS)
    assert cvagg.compare({"three": three, "line": line}).metric == "rmse"
    beside = cvagg.compare({"three": three, "wide": Normal(spread=3)}, X, y)
    assert (beside.metric, beside.summary().index[0]) == ("pinball", "three")
    assert beside.pairwise()["p_value"].item() < 0.01


def test_the_cache_tells_levels_apart(tmp_path):
    for levels in (LEVELS, [0.5, 0.7, 0.9]):
        result = cvagg.evaluate(Normal(), X, y, cv=FOLDS, quantiles=levels, memory=tmp_path)
        assert result.pooled("pinball") == pytest.approx(pinball(y, out_of_fold(Normal()), levels))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quantiles": [10, 50, 90]}, "between 0 and 1"),
        ({"quantiles": [0.1, 0.1]}, "a different level"),
        ({"quantiles": [0.5, np.nan]}, "between 0 and 1"),
        ({"quantiles": "0.5"}, "between 0 and 1"),
        ({"task": "quantiles"}, "must list"),
        ({"quantiles": [0.1, 0.9], "scoring": "mae"}, "'mae' needs the median"),
        ({"scoring": "pinball"}, "needs quantiles"),
        ({"quantiles": LEVELS, "y": X}, "one column of true values"),
        ({"quantiles": 0.5, "estimator": DummyClassifier()}, "is for regression"),
        ({"estimator": Normal()}, "pass their levels as quantiles="),
        ({"estimator": Normal(), "quantiles": [0.1, 0.9]}, r"calls for \(60, 2\)"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        cvagg.evaluate(**{"estimator": NeverFitted(), "X": X, "y": y} | options)


@pytest.mark.parametrize("levels", [[0.1, 0.9], [0.1, 0.5, 7.0]])
def test_a_file_whose_levels_do_not_fit_is_refused(levels, tmp_path):
    cvagg.from_predictions(y, out_of_fold(Normal()), quantiles=LEVELS).save(tmp_path / "a")
    assert cvagg.load(tmp_path / "a").quantiles == LEVELS
    with zipfile.ZipFile(tmp_path / "a") as good, zipfile.ZipFile(tmp_path / "b", "w") as bad:
        manifest = json.loads(good.read("manifest.json"))
        manifest["columns"] = ["tuple", *(["float", repr(level)] for level in levels)]
        for name in good.namelist():
            bad.writestr(name, json.dumps(manifest) if name == "manifest.json" else good.read(name))
    with pytest.raises(ValueError, match="quantiles"):
        cvagg.load(tmp_path / "b")
