"""A verdict survives another seed, and a model that was not cross-validated needs no allowance."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, make_scorer, median_absolute_error
from sklearn.model_selection import LeaveOneGroupOut

import cvagg

from .uncertain import arrays, pair, reach, sample, spread

ROWS = np.arange(1000)
FOLD = ROWS // 200
OWN_BRIER = make_scorer(
    lambda y, chance: brier_score_loss(y, chance),
    response_method="predict_proba",
    greater_is_better=False,
)


def lucky(rng, y, signal, fit, **design):
    """Predict with a skill of its own for each fit."""
    skill = rng.uniform(0.2, 2, fit.max() + 1)[fit]
    chance = expit(skill * (2 * y - 1) + signal)
    return cvagg.from_predictions(y, chance > 0.5, y_score=chance, **design)


@pytest.mark.parametrize("name", ["f1", "roc_auc", "log_loss"])
@pytest.mark.parametrize("seeded_by", ["fold", "repeat"])
def test_twins_that_differ_by_the_luck_of_their_fits_are_seldom_told_apart(name, seeded_by):
    rng = np.random.default_rng(0)
    y, signal = rng.random(1000) < 0.4, rng.normal(size=1000)
    design = {"fold": FOLD}
    if seeded_by == "repeat":
        row = np.tile(ROWS, 5)
        y, signal = y[row], signal[row]
        design = {"fold": FOLD[row], "repeat": np.arange(5000) // 1000, "row": row}
    twins = {n: lucky(rng, y, signal, design[seeded_by], **design) for n in range(20)}
    assert (cvagg.compare(twins, scoring=name).pairwise().p_value < 0.05).mean() <= 0.07


@pytest.mark.parametrize("name", ["brier", "roc_auc", OWN_BRIER])
@pytest.mark.parametrize("n_folds", [5, 10])
def test_where_fits_differ_more_than_rows_the_test_is_the_t_test_on_folds(name, n_folds):
    rng, fold = np.random.default_rng(1), ROWS % n_folds
    y, signal = rng.random(1000) < 0.4, rng.normal(size=1000)
    a, b = (lucky(rng, y, signal, fold, fold=fold) for _ in range(2))
    expected = stats.ttest_rel(a.fold_scores(name), b.fold_scores(name)).pvalue
    assert pair(a, b, name).p_value == pytest.approx(expected)


def test_a_scorer_of_totals_over_many_folds_sees_the_luck_of_the_fits():
    rng, fold = np.random.default_rng(2), ROWS % 40
    y = rng.normal(size=1000)
    a, b = (
        cvagg.from_predictions(y, y + rng.uniform(1, 2, 10)[fold % 10], fold=fold) for _ in "ab"
    )
    total = make_scorer(lambda y, said: np.sum(said - y))
    bundles = (np.bincount(np.arange(40) % 10, own.fold_scores(total)) for own in (a, b))
    assert pair(a, b, total).p_value == pytest.approx(stats.ttest_rel(*bundles).pvalue)


def test_seeds_on_one_test_set_share_no_training_but_have_their_luck():
    rng, row = np.random.default_rng(3), np.tile(ROWS, 4)
    y, signal, seed = (
        (rng.random(1000) < 0.4)[row],
        rng.normal(size=1000)[row],
        np.arange(4000) // 1000,
    )
    a, b = (lucky(rng, y, signal, seed, repeat=seed, row=row) for _ in range(2))
    expected = stats.ttest_rel(a.fold_scores("brier"), b.fold_scores("brier")).pvalue
    assert pair(a, b, "brier").p_value == pytest.approx(expected)
    losses = -np.log(abs(1 - a.predictions.y_true - a.predictions.y_score)).groupby(level=0).mean()
    found = np.log(np.divide(*a.interval("log_loss")[::-1])) / 2 * losses.mean()
    assert found == pytest.approx(stats.t.ppf(0.975, 999) * stats.sem(losses))


def placements(y, score):
    wins = (1 + np.sign(score[y == 1, None] - score[y == 0])) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def delong(positives, negatives):
    return 1.96 * np.hypot(stats.sem(positives), stats.sem(negatives))


@pytest.mark.parametrize(("n", "share", "gap"), [(3000, 0.3, 1), (2000, 0.025, 2), (200, 0.5, 2)])
def test_fixed_models_get_delongs_interval_and_test(n, share, gap):
    rng = np.random.default_rng(0)
    y = (np.arange(n) < share * n).astype(int)
    first = gap * y + rng.normal(size=n)
    second = first + rng.normal(size=n) / 2
    a, b = (cvagg.from_predictions(y, y_score=score) for score in (first, second))
    one, other = placements(y, first), placements(y, second)
    assert np.ptp(a.interval("roc_auc")) / 2 == pytest.approx(delong(*one), rel=0.05)
    gaps = (own - others for own, others in zip(one, other, strict=True))
    assert reach("roc_auc", a, b) == pytest.approx(delong(*gaps), rel=0.05)


@pytest.mark.parametrize("name", ["brier", "log_loss"])
def test_fixed_models_get_the_paired_t_test(name):
    (y, _, first), (_, _, other) = (arrays("binary", 300, model) for model in (0, 1))
    chances = first, (3 * first + other) / 4
    losses = [(y - p) ** 2 if name == "brier" else -np.log(abs(1 - y - p)) for p in chances]
    found = pair(*(cvagg.from_predictions(y, y_score=p) for p in chances), name)
    assert found.p_value == pytest.approx(stats.ttest_rel(*losses).pvalue)


def test_a_fixed_model_keeps_its_interval_in_the_folds_of_another(tmp_path):
    y, said, _ = arrays("regression", 200)
    fixed = cvagg.from_predictions(y, said)
    comparison = cvagg.compare({"fixed": fixed, "new": LinearRegression()}, said[:, None], y)
    comparison.save(tmp_path / "both.cvagg")
    for both in comparison, cvagg.load(tmp_path / "both.cvagg"):
        assert both.results["fixed"].interval("mae") == pytest.approx(fixed.interval("mae"))
    blend = cvagg.blend(comparison.results).held_out
    alike = cvagg.from_predictions(**blend.predictions[["y_true", "y_pred", "fold"]])
    assert blend.interval("mae") == pytest.approx(alike.interval("mae"))


def test_the_printout_says_what_is_claimed():
    fixed, folded = (
        [sample("binary", 1000, m, **own) for m in (0, 1)] for own in ({}, {"fold": FOLD})
    )
    assert "one fitted model" in str(fixed[0])
    assert "one fitted model" not in str(folded[0])
    assert "these fitted models, on new rows" in str(cvagg.compare(dict(enumerate(fixed))))
    assert "the learners on new rows" in str(cvagg.compare(dict(enumerate(folded))))


def test_one_site_has_an_interval_over_its_own_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = (rng.random(1000) < expit(2 * X[:, 0])).astype(int)
    result = cvagg.evaluate(LogisticRegression(), X, y, cv=LeaveOneGroupOut(), groups=FOLD)
    table, names = result.predictions, ["roc_auc", "f1"]
    by_group = result.by("group", names, intervals=True)
    assert (
        result.by(FOLD, names, intervals=True).to_numpy().tolist() == by_group.to_numpy().tolist()
    )
    for site, own in table.groupby("group"):
        alone = cvagg.from_predictions(own.y_true, own.y_pred, y_score=own.y_score)
        for name in names:
            found = by_group.loc[site, [f"{name}_low", f"{name}_high"]].tolist()
            assert found == pytest.approx(alone.interval(name))
            assert found == pytest.approx(result.subset(site == FOLD).interval(name))
    # Beside an interval for new sites, one for a single site's rows would mislead.
    assert result.by(ROWS < 200, "f1", intervals=True).f1_low.isna().tolist() == [False, True]


def skewed(sigma, n=2000, **design):
    errors = np.random.default_rng(0).lognormal(0, sigma, n)
    return cvagg.from_predictions(errors, np.zeros(n), **design), errors


@pytest.mark.parametrize(("sigma", "factor"), [(0.3, 1), (1.2, 2)])
def test_a_heavy_tail_gets_the_cautious_factor_and_a_finding(sigma, factor):
    result, errors = skewed(sigma)
    assert spread("mse", result).variance == pytest.approx(
        factor * stats.sem(errors**2) ** 2, rel=0.001
    )
    found = {finding.code: finding.evidence for finding in result.checks()}
    assert ("heavy-tail" in found) == (factor == 2)
    if factor == 2:
        worst = np.sort(errors**2)[-20:].sum() / (errors**2).sum()
        assert found["heavy-tail"] == {
            "metric": "rmse",
            "n_rows": 20,
            "share": pytest.approx(worst),
        }
        low, high = result.interval("mse")
        assert low * high > 1.05 * result.pooled("mse") ** 2  # it leans to the bad side


def test_a_heavy_tail_matters_less_as_the_rows_grow():
    result, errors = skewed(0.8, 200_000)
    kurtosis = np.mean(errors**8) / np.mean(errors**4) ** 2
    factor = spread("mse", result).variance / stats.sem(errors**2) ** 2
    assert 1.01 < factor == pytest.approx(1 + 15 * (kurtosis - 25) / 200_000)


def test_a_scorer_of_your_own_is_widened_as_the_squared_error_is():
    median = make_scorer(median_absolute_error)
    heavy, errors = skewed(1.2)
    light = cvagg.from_predictions(errors.clip(max=5), np.zeros(2000))
    assert spread(median, heavy).variance == pytest.approx(
        2 * spread(median, light).variance, rel=0.01
    )
