"""A short, seeded run of the simulation that docs/simulation.md reports in full."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import cvagg
from cvagg.inference.intervals import interval
from tests.benchmarks import simulation
from tests.benchmarks import simulation_runs as runs

SCENARIOS = {scenario.name: scenario for scenario in runs.SCENARIOS}


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("200 rows, one feature of noise", 1.3),
        ("4 repeats", 1.4),
        ("Regression, heavy weights", 1.8),
        ("Regression, 20 groups", 1.5),
        ("5 time folds, volatile", 2.2),
        ("Overlapping forecasts", 2.2),
    ],
)
def test_intervals_cover_and_are_not_needlessly_wide(name, widest):
    scenario = SCENARIOS[name]
    seeded = ((seed, runs.cross_validate(scenario, seed)) for seed in range(60))
    cells = simulation.measure(scenario, seeded, with_peers=False)
    assert cells["missing"].max() == 0
    assert cells["coverage"].mean() >= 0.93
    assert cells["bare coverage"].mean() >= 0.93
    assert cells["difference covered"].mean() >= 0.93
    assert (cells["width"] / cells["ideal width"]).mean() < widest


class Discriminant(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.rows_, self.classes_ = (X, y), np.unique(y)
        return self

    def predict_proba(self, X):
        return runs.lda_chances(*self.rows_, X, None)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize("name", ["1,000 rows, 10 folds", "4 repeats", "Leave one group out"])
def test_the_simulation_gives_the_intervals_of_evaluate(name):
    scenario = SCENARIOS[name]
    table = simulation.tables_of(scenario, runs.cross_validate(scenario, 0), 0)["LDA", 0]
    views, y, groups = runs.sample(scenario, runs.generator(scenario, 0))
    cv = runs.splits_of(scenario, 0, y, groups)
    result = cvagg.evaluate(Discriminant(), views[0], y, cv=cv, groups=groups)
    for metric in "f1", "roc_auc", "log_loss":
        expected = interval(table, simulation.metric_of(metric, table.task))[:2]
        assert result.interval(metric) == pytest.approx(expected)
