"""Hold a result to the oracle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import cvagg

from . import oracle


@dataclass(frozen=True)
class Subject:
    """A result, what it should hold, and how its user would refer to its rows."""

    result: cvagg.CVResult
    expected: oracle.Expected
    input_rows: np.ndarray  # the case's row at each position of the input
    input_index: pd.Index | None
    rows_of: Callable  # gives the case's row for each line of `result.predictions`
    knows_training_rows: bool | None  # None where the manual does not say

    @property
    def case(self):
        return self.expected.case


def assert_close(found, expected, what):
    found, expected = np.asarray(found, dtype=float), np.asarray(expected, dtype=float)
    assert found.shape == expected.shape, what
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9, err_msg=what)


def columns(table, prefix):
    """Return the column with this name, or the matrix of those that begin with it."""
    return table[prefix] if prefix in table else table.filter(regex=f"^{prefix}_")


def scores_in(table):
    return table.y_score if "y_score" in table else columns(table, "score")


def check(subject):
    check_predictions(subject)
    assert subject.result.coverage == subject.expected.coverage()
    check_scores(subject.result, subject.expected)
    if not subject.case.is_regression:
        check_counts(subject.result, subject.expected)


def check_predictions(subject):
    table, expected, case = subject.result.predictions, subject.expected, subject.case
    rows, folds = subject.rows_of(table), pd.factorize(table.fold, sort=True)[0]
    order = np.lexsort((folds, rows))
    table = table.iloc[order]
    assert rows[order].tolist() == expected.row.tolist()
    assert folds[order].tolist() == pd.factorize(expected.fold, sort=True)[0].tolist()
    assert table["repeat"].tolist() == expected.repeat.tolist()
    assert subject.result.pos_label == case.pos_label
    for name, values in {"y_true": expected.truth, "y_pred": expected.predicted}.items():
        if case.has_classes:
            assert table[name].tolist() == values.tolist(), name
        else:
            assert_close(columns(table, name), values, name)
    if expected.levels:
        found = table[[f"quantile_{level}" for level in expected.levels]]
        assert_close(found, expected.quantiles, "quantiles")
    if expected.scores is not None:
        assert_close(scores_in(table), expected.scores, "scores")
    if case.weights is not None:
        assert_close(table.weight, expected.weights, "weights")
    if case.groups is not None:
        assert table.group.astype(int).tolist() == case.groups[expected.row].tolist()


def check_scores(result, expected):
    folds = expected.folds()
    for metric in oracle.pooled_metrics(expected) + oracle.ranking_metrics(expected):
        pooled = oracle.score(expected, metric)
        assert_close(result.pooled(metric), pooled, f"pooled {metric}")
        if metric in oracle.pooled_metrics(expected):
            assert_close(result.headline(metric), pooled, f"headline {metric}")
        by_fold = [
            oracle.score(folds[fold], metric) if fold in folds else np.nan
            for fold in range(len(expected.case.splits))
        ]
        assert_close(result.fold_scores(metric), by_fold, f"fold scores of {metric}")


def check_counts(result, expected):
    by_fold = [
        oracle.counts(expected.take(expected.fold == fold))
        for fold in range(len(expected.case.splits))
    ]
    assert_close(result.fold_counts()[["tp", "fp", "fn", "tn"]], np.vstack(by_fold), "counts")


def intervals(result, metrics):
    return [tuple(result.interval(metric)) for metric in metrics]


def unless_refused(call):
    try:
        return call()
    except ValueError:
        return None
