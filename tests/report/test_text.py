import json
import re

import numpy as np
from sklearn import metrics

import cvagg
from cvagg.cli import main


def said(subject):
    return " ".join(str(subject).split())


def test_the_printout_says_how_each_headline_is_formed(binary, data):
    assert "is the fold mean for roc_auc, and otherwise pooled." in said(binary)
    assert "average_precision is pooled because some folds" in said(binary)
    assert "fold mean" not in said(cvagg.from_predictions(data[1], y_score=data[0][0].values))


def test_the_default_printout_fits_one_screen(binary):
    lines = str(binary).partition("\n\nChecks")[0].splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert said(binary).count("metric headline 95% interval pooled fold mean variance f1") == 1
    assert list(binary.summary())[:5] == ["headline", "ci_low", "ci_high", "pooled", "mean"]


def test_folds_with_no_score_are_counted_only_if_there_are_some():
    result = cvagg.from_counts([[[9, 1], [1, 1]], [[12, 0], [0, 0]]], labels=[0, 1])
    assert "0/0" in str(result.with_scoring("f1"))
    assert "0/0" not in str(result.with_scoring("accuracy"))


def test_a_huge_variance_is_written_short():
    result = cvagg.from_predictions([0.5] * 4, [0.5, 0.5, 4000.5, 4000.5], fold=[0, 0, 1, 1])
    assert " 8.00e+06" in str(result.with_scoring("mae"))


def test_the_confusion_matrix_is_printed_only_beside_a_metric_of_labels(binary):
    of_scores = binary.with_scoring(["roc_auc", "calibration_slope"])
    assert "confusion" in str(binary)
    assert "confusion" not in str(of_scores)
    assert "confusion" in of_scores.to_html()


def test_one_fold_has_no_fold_mean_to_lead_on():
    y, noise = np.arange(40) % 2, np.random.default_rng(0).normal(size=40)
    results = {k: cvagg.from_predictions(y, y_score=k * y + noise) for k in (1, 3)}
    assert "3 leads on roc_auc." in said(cvagg.compare(results, scoring="roc_auc"))


def test_the_plots_list_themselves(binary):
    assert re.fullmatch(r"<plots: .*calibration, .*roc, .*>", repr(binary.plot))


def test_a_headline_that_is_not_the_fold_mean_is_printed_and_explained(rare_label):
    folds = [rows for _, rows in rare_label.predictions.groupby("fold")]
    by_label = [
        [metrics.roc_auc_score(f[f"y_true_{k}"], f[f"score_{k}"]) for f in folds[k:]]
        for k in (0, 1)
    ]
    assert f"roc_auc {np.mean([np.mean(areas) for areas in by_label]):.4f}" in said(rare_label)
    assert "each class's own fold mean" in said(rare_label)


def test_the_verdict_follows_a_pooled_ranking_headline():
    y, noise = np.arange(40) % 2, np.random.default_rng(0).normal(size=40)
    results = {k: cvagg.from_predictions(y, y_score=k * y + noise, fold=range(40)) for k in (1, 3)}
    printout = said(cvagg.compare(results, scoring="average_precision"))
    assert re.search(r"3 leads[^.]*pooled average_precision", printout)
    assert "would have picked" not in printout


def test_a_comparison_prints_every_metric_that_was_asked_for(binary):
    results = {"a": binary, "b": binary.at_threshold(0.1)}
    printout = said(cvagg.compare(results, scoring=["accuracy", "recall", "mcc"]))
    assert "model recall mcc" in printout
    assert f"b {results['b'].pooled('recall'):.4f} {results['b'].pooled('mcc'):.4f}" in printout


def test_overlapping_time_folds_are_not_called_repeats():
    days = np.concatenate([np.arange(start, start + 7) for start in range(12)])
    result = cvagg.from_predictions(
        np.sin(days), np.cos(days), fold=np.arange(84) // 7, time=days, row=days
    )
    assert "12 overlapping time folds" in said(result)
    assert "repeat" not in said(result)


def test_every_format_gives_the_rule(binary, tmp_path, capsys):
    def printed(form):
        assert main(["report", str(tmp_path / "cut.cvagg"), "--format", form]) == 0
        return capsys.readouterr().out

    result = binary.at_threshold(0.3)
    result.save(tmp_path / "cut.cvagg")
    for report in (said(result), printed("markdown"), result._repr_html_()):
        assert str(result.rule) in report
    document = json.loads(printed("json"))
    assert document["rule"]["thresholds"] == [0.3]
    assert document["metrics"]["roc_auc"]["basis"] == "mean"


def test_one_fold_is_printed_without_the_spread_of_folds():
    printout = said(cvagg.from_predictions([0, 1, 1, 0], [0, 1, 0, 0]))
    assert "metric headline 95% interval f1" in printout
    assert "all folds" not in printout


def test_a_fold_with_nothing_to_learn_from_is_not_counted(comparison):
    held_out = comparison.results["plain"].tune_threshold().held_out
    assert re.search(r"120 of 200 rows.* 3 time folds", said(held_out))
