"""How scores differ between sites, and folds that are named for theirs."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut
from sklearn.naive_bayes import GaussianNB

import cvagg
from cvagg.inference.random_effects import random_effects

from ..support import classes

# Colditz and others (1994): cases and others among the vaccinated, and among the controls.
BCG = [
    *([4, 119, 11, 128], [6, 300, 29, 274], [3, 228, 11, 209], [62, 13536, 248, 12619]),
    *([33, 5036, 47, 5761], [180, 1361, 372, 1079], [8, 2537, 10, 619], [505, 87886, 499, 87892]),
    *([29, 7470, 45, 7232], [17, 1699, 65, 1600], [186, 50448, 141, 27197], [5, 2493, 3, 2338]),
    [27, 16886, 29, 17825],
]


def test_the_model_gives_metafors_figures_for_the_bcg_trials():
    a, b, c, d = np.transpose(BCG)
    variances = 1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)
    found = random_effects(np.log(a / (a + b) * (c + d) / c), variances, 0.95)
    assert (found["mean"], found.tau**2, found.i_squared) == pytest.approx(
        (-0.7145, 0.3132, 0.9222), abs=1e-4
    )
    assert (found.ci_low, found.ci_high) == pytest.approx((-1.1084, -0.3206), abs=1e-4)


def with_hits(hits, n=200):
    right = np.concatenate([np.arange(n) < own for own in hits])
    return cvagg.from_predictions(
        np.ones(len(right), bool), right, groups=np.arange(len(right)) // n
    )


def by_brute_force(values, variances, back):
    """Try many values of tau, and then follow the textbook."""
    taus, k = np.linspace(0, 1.5, 6001), len(values)
    weights = 1 / (variances + taus[:, None] ** 2)
    means = weights @ values / weights.sum(axis=1)
    squares = (weights * (values - means[:, None]) ** 2).sum(axis=1)
    best = np.argmin(squares + np.log(weights.sum(axis=1)) - np.log(weights).sum(axis=1))
    of_mean = max(squares[best] / (k - 1), 1) / weights[best].sum()
    ci = stats.t.interval(0.95, k - 1, means[best], np.sqrt(of_mean))
    pi = stats.t.interval(0.95, k - 2, means[best], np.sqrt(of_mean + taus[best] ** 2))
    ends = [*back(means[[best]]), *sorted(back(np.array(ci))), *sorted(back(np.array(pi)))]
    return [*ends, taus[best]]


NUMBERS = ["mean", "ci_low", "ci_high", "pi_low", "pi_high", "tau"]


def test_shares_are_pooled_on_the_logit_scale():
    hits = np.array([110, 150, 130, 175, 160, 120, 168, 140])
    found = with_hits(hits).heterogeneity("recall")
    expected = by_brute_force(logit(hits / 200), 1 / hits + 1 / (200 - hits), expit)
    assert list(found.index) == [
        "mean",
        "ci_low",
        "ci_high",
        "tau",
        "i_squared",
        "pi_low",
        "pi_high",
    ]
    assert found[NUMBERS].tolist() == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize(("metric", "sign"), [("mae", 1), ("neg_mean_absolute_error", -1)])
def test_losses_are_pooled_on_the_log_scale(metric, sign):
    errors = np.random.default_rng(0).uniform(0, 1, (8, 300)) * np.geomspace(1, 4, 8)[:, None]
    result = cvagg.from_predictions(np.zeros(errors.size), errors.ravel(), task="regression")
    found, mae = result.heterogeneity(metric, by=np.repeat(range(8), 300)), errors.mean(axis=1)
    variances = (stats.sem(errors, axis=1) / mae) ** 2
    expected = by_brute_force(np.log(mae), variances, lambda z: sign * np.exp(z))
    assert found[NUMBERS].tolist() == pytest.approx(expected, rel=0.005)


def test_equal_sites_show_no_heterogeneity_but_do_not_prove_that_there_is_none():
    found = with_hits([150, 152, 148, 151, 149, 150, 150, 150]).heterogeneity("recall")
    assert (found["tau"], found["i_squared"]) == (0, 0)
    variance = 1 / 150 + 1 / 50  # of each logit. That of tau² is twice its square over 8.
    half = stats.t.ppf(0.975, 6) * np.sqrt(variance / 8 + variance / 2)
    assert found["pi_high"] == pytest.approx(expit(logit(0.75) + half), rel=0.002)


def test_a_perfect_site_counts():
    with_it = with_hits([17, 18, 16, 20], n=20).heterogeneity("recall")
    assert with_hits([17, 18, 16], n=20).heterogeneity("recall")["mean"] < with_it["mean"] < 0.9


X, y = classes(240)
SITES = np.resize(["Oslo", "Lima", "$Bern$", "Pune"], 240)


def test_sites_without_a_score_are_named_in_a_warning_the_plot_and_the_page():
    options = {"groups": SITES, "cv": LeaveOneGroupOut(), "scoring": "roc_auc"}
    result = cvagg.evaluate(GaussianNB(), X, y * (SITES != "Lima"), **options)
    with pytest.warns(UserWarning, match=r"Not counted.*'Lima'"):
        summary = result.heterogeneity()
    assert list(summary.attrs["left_out"]) == ["Lima"]
    ax, sites = result.plot.forest(), result.by("group", intervals=True).sort_values("roc_auc")
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names[:4] == [*sites.index[2::-1], "Lima (no score)"]
    drawn = np.array(ax.collections[0].get_segments()[:3])[:, :, 0]
    np.testing.assert_allclose(drawn, sites.iloc[2::-1, -2:])
    assert list(ax.lines[1].get_xdata()) == summary[["pi_low", "pi_high"]].tolist()
    page = result.to_html()
    assert f"{summary['pi_low']:.3f} to {summary['pi_high']:.3f}" in page
    assert "Not counted" in page


def test_fewer_than_three_sites_are_refused():
    with pytest.raises(ValueError, match="at least 3 sites with a score, and there are 2"):
        with_hits([150, 160]).heterogeneity("recall")


@pytest.mark.parametrize(
    ("sites", "names"),
    [
        (["c", "a", "b"], ["a", "b", "c"]),
        ([30, 10, 20], [10, 20, 30]),
        ([2, 0, 1], [0, 1, 2]),
        ([3, 1, 2], ["group 1", "group 2", "group 3"]),
    ],
)
def test_folds_are_named_for_their_groups_and_still_found_by_position(sites, names, tmp_path):
    groups = np.resize(sites, 240)
    cvagg.evaluate(GaussianNB(), X, y, groups=groups, cv=LeaveOneGroupOut()).save(tmp_path / "r")
    result = cvagg.load(tmp_path / "r")
    assert result.by("fold").index.tolist() == names
    for position, (name, site) in enumerate(zip(names, sorted(sites), strict=True)):
        own = groups == site
        expected = confusion_matrix(y[own], GaussianNB().fit(X[~own], y[~own]).predict(X[own]))
        np.testing.assert_array_equal(result.confusion_matrix(position), expected)
        pd.testing.assert_frame_equal(
            result.confusion_matrix(name), result.confusion_matrix(position)
        )


def test_folds_of_several_groups_are_numbered():
    result = cvagg.evaluate(GaussianNB(), X, y, groups=SITES, cv=GroupKFold(3))
    assert result.by("fold").index.tolist() == [0, 1, 2]


def test_a_score_without_bounds_is_pooled_as_it_is():
    errors = np.random.default_rng(0).normal(np.arange(8)[:, None], 3, (8, 300))
    result = cvagg.from_predictions(np.zeros(errors.size), errors.ravel(), task="regression")
    found = result.heterogeneity("bias", by=np.repeat(range(8), 300))
    assert found.attrs["scale"] == "identity"
    assert found["mean"] == pytest.approx(result.pooled("bias"), abs=0.01)
