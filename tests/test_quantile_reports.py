"""What is said and drawn of quantiles, and what is made of them."""

import sys

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import cvagg

from .test_quantiles import FOLDS, LEVELS, Normal, X, out_of_fold, y


def findings(*columns, **options):
    checks = cvagg.from_predictions(*columns, **options).checks()
    return {found.code: found.evidence for found in checks if found.code != "no-signal"}


def test_crossed_quantiles_are_found_whatever_the_order_of_the_levels():
    columns = out_of_fold(Normal())[:, ::-1]
    assert findings(y, columns, quantiles=LEVELS[::-1]) == {}
    columns[:3, 1] += 5
    found = findings(y, columns, quantiles=LEVELS[::-1])
    assert found == {"crossed-quantiles": {"n_crossed": 3, "share": 0.01}}


@pytest.mark.parametrize(
    ("n_rows", "ends", "levels", "off"),
    [
        (1000, [0.2, 0.8], [0.1, 0.9], {"quantiles": [0.1, 0.9], "nominal": 0.8, "observed": 0.6}),
        (1000, [0.0, 1.0], [0.1, 0.9], {"quantiles": [0.1, 0.9], "nominal": 0.8, "observed": 1}),
        (1000, [0.2, 1.0], [0.1, 0.9], {"quantiles": [0.1], "nominal": 0.1, "observed": 0.2}),
        (1000, [0.7], [0.9], {"quantiles": [0.9], "nominal": 0.9, "observed": 0.7}),
        (100, [0.15, 0.85], [0.1, 0.9], None),  # it could be chance
        (50_000, [0.105, 0.895], [0.1, 0.9], None),  # it hardly matters
    ],
)
def test_coverage_that_is_clearly_off_is_found(n_rows, ends, levels, off):
    truth = (np.arange(n_rows) + 0.5) / n_rows
    found = findings(truth, np.tile(ends, (n_rows, 1)), quantiles=levels)
    assert found == ({"coverage-off": off} if off else {})


def test_neither_ties_nor_a_few_groups_put_coverage_off():
    counts = np.tile([0, 0, 0, 1, 2], 200)
    assert findings(counts, np.tile([0, 0, 2], (1000, 1)), quantiles=LEVELS) == {}
    group = np.arange(1000) // 100
    truth = (group + 0.5) / 10
    assert findings(truth, np.full(1000, 0.6), quantiles=0.5, groups=group) == {}
    assert "coverage-off" in findings(truth, np.full(1000, 0.7), quantiles=0.5, groups=group)


def test_fold_models_and_blends_average_each_quantile():
    models = {"narrow": Normal(spread=0.3), "wide": Normal(spread=2)}
    comparison = cvagg.compare(models, X, y, cv=FOLDS, quantiles=LEVELS, keep_models=True)
    each = {name: result.predict(X) for name, result in comparison.results.items()}
    fold_models = comparison.results["wide"].models
    assert each["wide"] == pytest.approx(np.mean([own.predict(X) for own in fold_models], axis=0))

    blended = cvagg.blend(comparison)
    assert blended.metric == "pinball"
    assert blended.weights @ [0.3, 2] == pytest.approx(1, abs=0.15)
    mixed = sum(blended.weights[name] * each[name] for name in models)
    assert blended.predict(X) == pytest.approx(mixed)
    final = blended.to_estimator(models).fit(X, y)
    mixed = sum(blended.weights[name] * models[name].fit(X, y).predict(X) for name in models)
    assert final.predict(X) == pytest.approx(mixed)
    assert final.predict_interval(X) == pytest.approx(mixed[:, ::2])

    line = cvagg.evaluate(LinearRegression(), X, y, cv=FOLDS)
    with pytest.raises(ValueError, match="same quantiles"):
        cvagg.blend({"line": line, "wide": comparison.results["wide"]})


def test_the_plots_draw_the_results_numbers_and_join_the_page():
    figure = pytest.importorskip("matplotlib.figure").Figure()
    time, series = np.arange(300) // 2, np.tile(["a", "$b$"], 150)
    columns = out_of_fold(Normal())
    result = cvagg.from_predictions(
        y, columns, quantiles=LEVELS, time=time, fold=time // 50, groups=series
    )
    dots = result.plot.coverage(figure.add_subplot()).lines[-1].get_xydata()
    assert dots == pytest.approx(np.c_[LEVELS, (y[:, None] <= columns).mean(axis=0)])

    ax = result.plot.forecast(figure.add_subplot(), group="a")
    assert ax.lines[-1].get_xydata() == pytest.approx(np.c_[time, columns[:, 1]][::2])
    outside = ((y < columns[:, 0]) | (y > columns[:, 2])) & (series == "a")
    assert np.array_equal(ax.collections[-1].get_offsets(), np.c_[time, y][outside])
    with pytest.raises(ValueError, match="No group 'c' was tested"):
        result.plot.forecast(group="c")
    with pytest.raises(ValueError, match="needs predicted quantiles"):
        cvagg.from_predictions(y, y).plot.coverage()

    page = cvagg.from_predictions(y, columns[:, ::2], quantiles=[0.1, 0.9]).to_html()
    assert "Nominal and observed coverage" in page
    assert "Predictions and their band" in page


def test_a_page_with_steps_has_its_scores_under_their_heading(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)  # the plots take most of the time
    held_out = cvagg.evaluate(LinearRegression(), X, y).conformalize().held_out
    assert "fold mean" in held_out.to_html().partition("<h2>Scores")[2].partition("<p")[0]


def test_a_search_knows_its_quantiles():
    search = cvagg.PooledGridSearchCV(Normal(), {"spread": [1]}, quantiles=LEVELS, cv=2)
    expected = cvagg.evaluate(Normal(), X, y, cv=2, quantiles=LEVELS).pooled("pinball")
    assert cvagg.evaluate(search, X, y, cv=2).pooled("pinball") == expected
    assert cvagg.evaluate(search.fit(X, y), X, y, cv="prefit").quantiles == LEVELS
    other = cvagg.PooledGridSearchCV(Normal([0.9]), {"spread": [1]}, quantiles=0.9)
    with pytest.raises(ValueError, match="predict different quantiles"):
        cvagg.compare({"a": search, "b": other}, X, y)


def test_intervals_of_different_levels_are_not_ranked():
    result = cvagg.evaluate(LinearRegression(), X, y)
    with pytest.raises(ValueError, match=r"quantiles differ: \(0.05, 0.95\), \(0.1, 0.9\)"):
        cvagg.compare({level: result.conformalize(level).held_out for level in (0.8, 0.9)})
