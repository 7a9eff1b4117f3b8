"""What no public call can show. These tests follow the modules that they import."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import cvagg
from cvagg.inference.intervals import paired_test, uncertainty_of
from cvagg.inference.variance import variance_factor
from cvagg.result import record_of

from .test_stability import LDA, X, on, y
from .uncertain import CASES, arrays, sample


def parts(result, name, **changes):
    record = record_of(result)
    return replace(record.table, **changes), record.metric(name)


def influence(result, name, **changes):
    """Return how far each prediction moves the headline."""
    table, metric = parts(result, name, **changes)
    return metric.sign * uncertainty_of(table, metric).influence.values


def factor(name, result, **changes):
    return variance_factor(parts(result, name, **changes))


@pytest.mark.parametrize(("task", "name"), CASES)
def test_influence_is_the_slope_in_an_entrys_weight(task, name):
    weight, slopes = np.random.default_rng(1).uniform(0.5, 2, 240), []
    for nudge in 1e-5 * np.eye(8, 240):
        up, down = (sample(task, 240, sample_weight=weight * (1 + s * nudge)) for s in (1, -1))
        slopes.append((up.headline(name) - down.headline(name)) / 2e-5)
    found = influence(sample(task, 240, sample_weight=weight), name)
    np.testing.assert_allclose(found[:8], slopes, atol=1e-8)


@pytest.mark.parametrize("name", ["roc_auc_ovr", "average_precision"])
def test_a_folds_influence_on_a_fold_mean_is_its_deviation(name):
    fold = np.arange(1200) % 4
    result = sample("multiclass", 1200, fold=fold)
    scores = result.fold_scores(name)
    by_fold = np.bincount(fold, influence(result, name))
    np.testing.assert_allclose(by_fold, (scores - scores.mean()) / 4)


def test_a_class_that_a_fold_never_saw_is_ranked_last():
    result = sample("multiclass", 240, fold=np.arange(240) % 2)
    table, unseen = record_of(result).table, np.outer(np.arange(240) % 4 == 0, np.arange(7) == 3)
    folds = replace(table.folds, unseen={0: np.array([3])})
    margins = (np.where(unseen, fill, table.proba) for fill in (np.nan, -1.0))
    gaps, last = (
        influence(result, "roc_auc_ovr", outputs={"decision_function": margin}, folds=folds)
        for margin in margins
    )
    np.testing.assert_allclose(gaps, last)


def test_a_race_gets_the_plain_standard_error():
    (y, first, _), (_, second, _) = (arrays("regression", 240, model) for model in (0, 1))
    two = (uncertainty_of(*parts(cvagg.from_predictions(y, s), "mae")) for s in (first, second))
    error = stats.sem(abs(y - first) - abs(y - second))
    assert paired_test(*two, shared_training=False).error == pytest.approx(error, rel=0.01)


def test_probes_of_another_truth_are_no_evidence():
    result = cvagg.evaluate(LDA, X, y)
    assert factor("f1", result, y_true=1 - record_of(result).table.y_true) == 1.6


def test_probes_of_other_rows_cannot_be_paired():
    one, other = (cvagg.evaluate(model, X, y) for model in (LDA, on(0)))
    fewer = record_of(other).table.in_sample.take(np.arange(50))
    assert variance_factor(parts(one, "roc_auc"), parts(other, "roc_auc", in_sample=fewer)) == 2


def test_the_sample_of_a_rare_class_stands_for_the_whole_table():
    rare = (np.random.default_rng(2).random(4000) < 0.03).astype(int)
    features = np.random.default_rng(3).normal(size=(4000, 12)) + rare[:, None] / 2
    result = cvagg.evaluate(LDA, features, rare)
    table = record_of(result).table
    fitted = np.flatnonzero(table.fold < 4)
    model = LinearDiscriminantAnalysis().fit(features[table.row[fitted]], table.y_true[fitted])
    proba = model.predict_proba(features[table.row[fitted]])
    every_row = table.take(fitted, outputs={"predict_proba": proba}, fold=np.full(len(fitted), 4))
    expected = factor("roc_auc", result, in_sample=every_row) - 1.15
    assert factor("roc_auc", result) - 1.15 == pytest.approx(expected, rel=0.15)
