import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import make_scorer

import cvagg

from .uncertain import arrays, pair, spread


def own(function, **options):
    return make_scorer(lambda y, said, sample_weight=None: function(y, said), **options)


SQUARED = own(lambda y, said: np.mean((y - said) ** 2), greater_is_better=False)
MEDIAN = own(lambda y, said: np.median(abs(y - said)), greater_is_better=False)
ACCURACY = own(lambda y, said: np.mean(y == said))
SIGNED = own(lambda y, said: np.mean(said - y))


@pytest.mark.parametrize("n", [600, 40_000])
@pytest.mark.parametrize("design", ["rows", "groups", "even groups", "repeats", "stacked"])
def test_a_scorer_gets_the_variance_that_its_formula_would(n, design):
    rows = np.arange(n) // 3
    y, said, _ = (None if a is None else a[rows] for a in arrays("regression", n))
    options = {
        "groups": {"groups": rows},
        # These differ so little that the variance among rows decides.
        "even groups": {"groups": abs(y - said).argsort().argsort() % 20},
        "repeats": {"repeat": np.arange(n) % 3, "row": rows},
        "stacked": {"repeat": np.arange(n) % 3},
    }
    result = cvagg.from_predictions(y, said, **options.get(design, {}))
    assert spread(SQUARED, result).variance == pytest.approx(
        spread("mse", result).variance, rel=0.5
    )


def test_a_median_gets_its_known_variance():
    rng, n = np.random.default_rng(0), 400
    results = (cvagg.from_predictions(rng.normal(size=n), np.zeros(n)) for _ in range(20))
    expected = 1 / (4 * n * (2 * stats.norm.pdf(stats.norm.ppf(0.75))) ** 2)
    found = np.array([spread(MEDIAN, result).variance for result in results]) / expected
    assert found.mean() == pytest.approx(1, abs=0.15)
    assert found.min() > 0.3  # a jackknife's would be near 0 in some samples


@pytest.mark.parametrize(
    ("n", "share", "calls", "passes"),
    [(100, 0.5, 64, 32), (300_000, 0.5, 33, 1), (50_000, 0.5, 42, 7), (50_000, 0.008, 44, 11)],
)
def test_the_calls_are_bounded_and_large_tables_are_read_few_times(n, share, calls, passes):
    sizes, y = [], (np.arange(n) < share * n).astype(int)
    scorer = own(lambda y, said: sizes.append(len(y)) or np.mean(y == said))
    result = cvagg.from_predictions(y, np.roll(y, 10))
    result.interval(scorer)
    parts = [size for size in sizes if size < n]
    assert (len(parts), sum(parts)) == (calls, passes * n)
    assert sizes.count(n) == 1


def test_few_groups_leave_few_degrees_of_freedom():
    y, said, _ = arrays("regression", 400)
    even, uneven = np.arange(400) // 80, np.arange(400).clip(395)
    dofs = [
        spread(SIGNED, cvagg.from_predictions(y, said, groups=groups)).dof
        for groups in (None, even, uneven)
    ]
    np.testing.assert_allclose(dofs, [29.6, 3.56, 0.97], rtol=0.01)


def test_the_interval_keeps_to_the_range_that_the_scorer_shows():
    y = np.arange(60) % 2
    nearly = cvagg.from_predictions(y, np.where(np.arange(60) < 2, 1 - y, y))
    np.testing.assert_allclose(nearly.interval(ACCURACY), nearly.interval("accuracy"), atol=0.05)
    assert nearly.interval(ACCURACY)[1] == 1
    numbers = cvagg.from_predictions(*(9 * a for a in arrays("regression", 60)[:2]))
    (low, high), by_formula = numbers.interval(SQUARED), numbers.interval("neg_mse")
    assert low == pytest.approx(by_formula[0], rel=0.05)
    assert by_formula[1] < high < 0
    assert np.mean(numbers.interval(SIGNED)) == pytest.approx(numbers.pooled(SIGNED))


def test_two_models_are_scored_on_the_same_parts():
    y, said, _ = arrays("regression", 400)
    a, b = (cvagg.from_predictions(y, y + (said - y) * scale) for scale in (1, 1.01))
    assert pair(a, b, MEDIAN).p_value < 0.001


def test_counts_stand_for_their_rows():
    counted = cvagg.from_counts([[[150, 50], [40, 160]]], labels=[0, 1])
    expected = spread("accuracy", counted).variance / 1.6
    assert spread(ACCURACY, counted).variance / 2 == pytest.approx(expected, rel=0.5)


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: [][0], lambda: np.inf])
def test_a_scorer_that_needs_all_rows_has_a_reason(fault):
    result = cvagg.from_predictions(*arrays("regression", 50)[:2])
    bounds = result.interval(own(lambda y, said: 1.0 if len(y) == 50 else fault()))
    assert np.isnan(bounds).all()
    assert "parts" in bounds.reason


@pytest.mark.parametrize("n", [600, 40_000])
def test_a_total_is_bounded_as_its_mean_times_the_rows(n):
    result = cvagg.from_predictions(*arrays("regression", n)[:2])
    total = own(lambda y, said: np.sum((y - said) ** 2), greater_is_better=False)
    np.testing.assert_allclose(result.interval(total), n * np.array(result.interval(SQUARED)))


@pytest.mark.parametrize("greater_is_better", [True, False])
def test_an_extreme_has_no_interval(greater_is_better):
    result = cvagg.from_predictions(*arrays("regression", 200)[:2])
    worst = own(lambda y, said: abs(y - said).max(), greater_is_better=greater_is_better)
    assert "number of rows" in result.interval(worst).reason
