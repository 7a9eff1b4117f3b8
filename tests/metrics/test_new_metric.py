"""A new metric needs one formula and one line in the catalogue, and no other edit."""

import numpy as np
import pytest

import cvagg
from cvagg.core.tasks import TASKS
from cvagg.metrics import catalogue

from ..core.test_new_task import WithSpread
from ..inference.uncertain import sample


def test_a_metric_of_a_new_output_is_scored_bounded_and_saved(monkeypatch, tmp_path):
    def spread(table, rows):
        return table.outputs["spread"][rows, None, None]

    line = catalogue.MeanMetric(terms=spread, methods=("spread",), **catalogue.LOSS)
    monkeypatch.setitem(TASKS, "spread", WithSpread)
    monkeypatch.setitem(catalogue.REGRESSION, "sharpness", line)
    y, mean, spreads = np.random.default_rng(0).random((3, 200))
    columns = np.column_stack([mean, spreads])

    result = cvagg.from_predictions(y, columns, fold=np.arange(200) % 4, task="spread")
    result.with_scoring("sharpness").save(tmp_path / "result.cvagg")
    row = cvagg.load(tmp_path / "result.cvagg").summary().loc["sharpness"]

    assert row.headline == pytest.approx(spreads.mean())
    assert row.ci_low < row.headline < row.ci_high
    with pytest.raises(ValueError, match="does not apply to a regression task"):
        cvagg.from_predictions(y, mean).pooled("sharpness")


def test_a_ranking_formula_without_a_slope_gets_its_interval_by_resampling(monkeypatch):
    line = catalogue.RankMetric(formula=catalogue.ROC_AUC.formula)
    monkeypatch.setitem(catalogue.RANKING, "concordance", line)
    result = sample("binary", 1000)

    assert result.headline("concordance") == result.headline("roc_auc")
    assert result.interval("concordance")[:2] == pytest.approx(
        result.interval("roc_auc")[:2], abs=0.01
    )
