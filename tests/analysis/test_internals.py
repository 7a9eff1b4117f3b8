"""What no public call can show. These tests follow the modules that they import."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cvagg
from cvagg.decisions import HoldOut
from cvagg.metrics import catalogue
from cvagg.result import record_of

from ..support import classes
from .test_tuning import scored


@pytest.mark.parametrize("design", ["time", "repeats", "groups"])
def test_folds_that_learn_in_batches_never_learn_from_themselves(design):
    position = np.arange(460)
    fold = position // 10
    known = {
        "time": {"time": fold},
        "repeats": {"repeat": fold // 23},
        "groups": {"groups": position % 50},
    }
    table = record_of(
        cvagg.from_predictions(position % 2, position % 2, fold=fold, **known[design])
    ).table
    hold_out = HoldOut(table)
    batches = [
        (np.isin(hold_out.part, parts), np.isin(position, entries))
        for parts, entries in hold_out.batches(5)
    ]
    assert len(batches) == (10 if design == "repeats" else 5)
    assert (sum(tested for tested, _ in batches) == 1).all()
    for tested, evidence in batches:
        if design == "time":
            assert (evidence == (fold < fold[tested].min())).all()
        elif design == "repeats":
            assert (evidence == ~tested & (fold // 23 == fold[tested][0] // 23)).all()
        else:
            assert (evidence == ~np.isin(position % 50, position[tested] % 50)).all()


def test_a_held_out_result_can_be_cut_again_by_its_own_rule():
    held_out = scored(0, groups=np.arange(40) // 4)[0].tune_threshold().held_out
    table = record_of(held_out.subset(np.arange(40) > 12)).table
    assert (table.with_step(table.steps[-1]).y_pred == table.y_pred).all()


def test_a_new_count_metric_takes_one_formula_and_one_line(monkeypatch):
    def youden(c):
        return c.tp / (c.tp + c.fn) - c.fp / (c.fp + c.tn)

    line = catalogue.CountMetric(formula=youden, bounds=(-1.0, 1.0))
    monkeypatch.setitem(catalogue.PER_CLASS, "youden", line)
    X, y = classes()
    result = cvagg.evaluate(LogisticRegression(), X, y, scoring="youden")
    assert result.pooled("youden") == pytest.approx(2 * result.pooled("balanced_accuracy") - 1)
    assert (
        result.interval("youden")[0] < result.pooled("youden_macro") < result.interval("youden")[1]
    )
    same = result.tune_threshold("balanced_accuracy").threshold
    assert result.tune_threshold("youden").threshold == same
    found = cvagg.PooledGridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring="youden")
    assert found.fit(X, y).best_params_ == {"C": 1}
