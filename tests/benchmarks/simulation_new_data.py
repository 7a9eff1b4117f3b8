"""False alarms of the unpaired test, and how often a new site lies in `heterogeneity`'s range.

Run with `python -m tests.benchmarks.simulation_new_data unpaired|sites [runs] [start of a name]`.
"""

import sys
import warnings

import numpy as np
from scipy.special import expit, ndtr
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import cvagg

OF_CLASSES, OF_NUMBERS = ["f1", "recall", "roc_auc", "log_loss"], ["mae", "rmse"]
TREE = DecisionTreeClassifier(min_samples_leaf=20, random_state=0)
CELLS = [  # its name, the model, the positive share, old and new rows, their unit and its rows
    ("rows", GaussianNB(), 0.3, 1000, 500, "row", 1),
    ("rows, a tree", TREE, 0.3, 1000, 2000, "row", 1),
    ("2% positive", GaussianNB(), 0.02, 4000, 500, "row", 1),
    ("heavy-tailed errors", LinearRegression(), None, 2000, 100, "row", 1),
    ("40 groups, then 10", GaussianNB(), 0.3, 2000, 500, "group", 50),
    ("40 groups, then 10, regression", LinearRegression(), None, 2000, 500, "group", 50),
    ("8 months, then 1", GaussianNB(), 0.3, 2700, 300, "month", 300),
    ("8 months, then 1, regression", LinearRegression(), None, 2700, 300, "month", 300),
]


def sample(rng, share, n_rows, unit_size):
    """Draw rows whose units differ in how easy they are."""
    unit, X = np.arange(n_rows) // unit_size, rng.normal(size=(n_rows, 3))
    ease = np.exp(0.4 * rng.normal(size=n_rows))[unit]
    if share is None:
        return X, X[:, 0] + ease * rng.standard_t(5, n_rows), unit
    y = rng.random(n_rows) < share
    X[:, 0] += 2 * ease * y
    return X, y, unit


def false_alarms(rng, model, share, n_old, n_new, kind, unit_size):
    """Validate, refit on all rows, and test on new rows of the same population."""
    X, y, unit = sample(rng, share, n_old, unit_size)
    X_new, y_new, new_unit = sample(rng, share, n_new, unit_size)
    cv = cvagg.WalkForward(unit, period=1) if kind == "month" else 5
    groups, new_groups = (unit, new_unit) if kind == "group" else (None, None)
    old = cvagg.evaluate(model, X, y, cv=cv, groups=groups)
    new = cvagg.evaluate(model.fit(X, y), X_new, y_new, cv="prefit", groups=new_groups)
    both = cvagg.compare({"old": old, "new": new}, paired=False)
    metrics = OF_NUMBERS if share is None else OF_CLASSES
    return {metric: both.pairwise(metric)["p_value"].item() < 0.05 for metric in metrics}


def new_site(rng, n_sites, spread):
    """Return whether each range holds a new site's true score, and I² of ROC AUC."""
    site = np.repeat(np.arange(n_sites), rng.integers(100, 600, n_sites))
    *gaps, new = 1.4 * np.exp(spread * rng.normal(size=n_sites + 1))
    gap, noise, y = np.take(gaps, site), rng.normal(size=len(site)), rng.random(len(site)) < 0.2
    risks = cvagg.from_predictions(y, y_score=expit(noise + gap * y - 1), groups=site)
    classes, numbers = risks.at_threshold(0.5), cvagg.from_predictions(noise * gap, 0 * noise)
    truths = [
        (classes.heterogeneity("roc_auc"), ndtr(new / np.sqrt(2))),
        (classes.heterogeneity("recall"), ndtr(new - 1)),
        (numbers.heterogeneity("rmse", by=site), new),
    ]
    held = {own.name: own["pi_low"] <= truth <= own["pi_high"] for own, truth in truths}
    return held | {"mean I²": truths[0][0]["i_squared"]}


def main(topic, runs=500, only=""):
    warnings.simplefilter("ignore")
    cells = {name: (false_alarms, *cell) for name, *cell in CELLS}
    if topic == "sites":
        spreads = [(n, spread) for n in (8, 20) for spread in (0, 0.05, 0.1, 0.3)]
        cells = {f"{n} sites, spread {spread}": (new_site, n, spread) for n, spread in spreads}
    for name, (trial, *settings) in cells.items():
        if not name.startswith(only):
            continue
        rng = np.random.default_rng(0)
        trials = [trial(rng, *settings) for _ in range(int(runs))]
        shares = (f"{key} {np.mean([own[key] for own in trials]):.1%}" for key in trials[0])
        print(f"{name}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
