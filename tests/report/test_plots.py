import inspect
import io
import re
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit, cross_val_predict, cross_val_score

import cvagg

from .conftest import ODD_LABELS

ALL_KINDS = [name for name in dir(cvagg.from_predictions([0, 1], [0, 1]).plot) if name[0] != "_"]
OF_REGRESSION = {"predicted_vs_true", "residuals", "coverage", "forecast"}
KINDS = sorted({*ALL_KINDS} - OF_REGRESSION - {"importance", "forest"})


def line(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def texts(artists):
    return [artist.get_text() for artist in artists]


def render(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)


@pytest.fixture(scope="module")
def proba(data):
    return cross_val_predict(LogisticRegression(), *data, cv=4, method="predict_proba")[:, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_each_plot_takes_axes_first_and_marks_a_partial_result(partial, ax, kind):
    assert getattr(partial.plot, kind)(ax) is ax
    assert re.search(r"PARTIAL.*1 of 4", ax.get_title())


def test_without_axes_a_plot_makes_one_figure(binary):
    before = plt.get_fignums()
    ax = binary.plot.fold_scores()
    assert plt.get_fignums() == [*before, ax.figure.number]
    assert ax.get_title() == "f1 by fold"
    plt.close(ax.figure)


@pytest.mark.parametrize("normalize", [None, "true"])
def test_confusion_matrix(binary, data, proba, ax, normalize):
    expected = metrics.confusion_matrix(data[1], proba > 0.5, normalize=normalize)
    binary.plot.confusion_matrix(ax, normalize=normalize)
    np.testing.assert_allclose(ax.images[0].get_array(), expected)
    assert len(ax.texts) == 4
    for text in ax.texts:
        column, row = text.get_position()
        assert float(text.get_text()) == pytest.approx(expected[row, column], abs=0.005)


def test_fold_scores(binary, data, proba, ax):
    folds = cross_val_score(LogisticRegression(), *data, cv=4, scoring="recall")
    binary.plot.fold_scores("recall", ax)
    np.testing.assert_allclose(line(ax, "fold scores").get_ydata(), folds)
    assert line(ax, "fold mean").get_ydata()[0] == pytest.approx(folds.mean())
    pooled = metrics.recall_score(data[1], proba > 0.5)
    assert line(ax, "pooled").get_ydata()[0] == pytest.approx(pooled)
    assert ax.patches[0].get_bbox().intervaly == pytest.approx(binary.interval("recall"))


def test_undefined_folds_stand_apart(ax):
    result = cvagg.from_predictions([1, 0, 0, 0], [1, 0, 0, 0], fold=[0, 0, 1, 1])
    result.plot.fold_scores(ax)
    assert line(ax, "fold scores").get_xydata().tolist() == [[0, 1]]
    assert line(ax, "undefined: 1").get_xydata().tolist() == [[1, 0]]


def test_roc(binary, data, proba, ax):
    area = metrics.roc_auc_score(data[1], proba)
    drawn = line(binary.plot.roc(ax), f"pooled, AUC {area:.3f}")
    assert metrics.auc(*drawn.get_data()) == pytest.approx(area)
    assert sum(line.get_alpha() is not None for line in ax.lines) == 4
    headline = cross_val_score(LogisticRegression(), *data, cv=4, scoring="roc_auc").mean()
    drawn = line(ax, f"fold mean, AUC {headline:.3f}")
    assert metrics.auc(*drawn.get_data()) == pytest.approx(headline, abs=5e-4)


def test_precision_recall_of_the_other_class_encloses_its_average_precision(
    binary, data, proba, ax
):
    steps = line(binary.plot.precision_recall(ax, pos_label=0), "pooled").get_path().vertices
    area = metrics.average_precision_score(data[1] == 0, -proba)
    assert metrics.auc(*steps.T) == pytest.approx(area)


def test_thresholds(binary, data, proba, ax):
    binary.plot.thresholds("mcc", ax)
    for name, score in [("f1", metrics.f1_score), ("mcc", metrics.matthews_corrcoef)]:
        for cut, value in line(ax, name).get_xydata()[::40]:
            assert value == pytest.approx(score(data[1], proba >= cut - 1e-9))


def test_calibration(binary, data, proba, ax):
    observed, predicted = calibration_curve(data[1], proba, n_bins=10, strategy="quantile")
    drawn = line(binary.plot.calibration(ax), "pooled")
    np.testing.assert_allclose(drawn.get_data(), [predicted, observed])
    bars = np.array(ax.collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(bars, binary.calibration()[["ci_low", "ci_high"]])


def test_over_time_puts_scores_at_the_local_start_of_each_period(comparison, data, ax):
    cv = TimeSeriesSplit(4)
    x, y = line(comparison.results["plain"].plot.over_time(ax), "fold scores").get_data()
    np.testing.assert_allclose(y, cross_val_score(LogisticRegression(), *data, cv=cv, scoring="f1"))
    assert list(x) == list(pd.date_range("2024-02-10", periods=4, freq="40D"))


def test_splits_cover_the_rows_that_the_splitter_gave(partial, data, ax):
    bands = iter(partial.plot.splits(ax).collections)
    for fold, sides in enumerate(TimeSeriesSplit(4).split(data[0])):
        centres = np.column_stack([np.arange(200) + 0.5, np.full(200, fold)])
        for rows in sides:
            covered = next(bands).get_paths()[0].contains_points(centres)
            np.testing.assert_array_equal(np.flatnonzero(covered), rows)


def test_comparison_intervals(comparison, ax):
    summary = comparison.summary("accuracy")
    comparison.plot.intervals("accuracy", ax)
    assert texts(ax.get_yticklabels()) == ["plain", "_$weak$ <b>", "flaky (partial)"]
    np.testing.assert_allclose(line(ax, "pooled").get_xdata(), summary["pooled"])
    best = ax.collections[0].get_segments()[0][:, 0]
    np.testing.assert_allclose(best, summary.loc["plain", ["ci_low", "ci_high"]].to_list())
    assert "PARTIAL" in ax.get_title()


def test_each_class_gets_a_curve_and_keeps_its_name(odd, ax):
    render(odd.plot.roc(ax))
    frame, entries = odd.predictions, texts(ax.get_legend().get_texts())
    assert entries.pop() == "predicted labels"
    for label, entry in zip(ODD_LABELS, entries, strict=True):
        folds = (rows for _, rows in frame.groupby("fold"))
        area = np.mean(
            [metrics.roc_auc_score(f.y_true == label, f[f"score_{label}"]) for f in folds]
        )
        assert entry.endswith(f"AUC {area:.3f}")
    assert entries[0].startswith("$a$ or $\\frac")
    assert "_hidden" in entries[2]


@pytest.mark.parametrize("kind", ["confusion_matrix", "fold_scores", "thresholds"])
def test_markup_in_labels_is_drawn_as_written(odd, ax, kind):
    options = {"pos_label": ODD_LABELS[0]} if kind == "thresholds" else {}
    render(getattr(odd.plot, kind)(ax, **options))
    assert ODD_LABELS[0] in " ".join([ax.get_title(), *texts(ax.get_xticklabels())])


def test_a_letter_is_drawn_if_the_users_fonts_have_it_and_else_spelled_out(ax):
    labels = ["é", "\N{MATHEMATICAL SCRIPT CAPITAL A}"]  # matplotlib ships the second in STIX only
    plot = cvagg.from_predictions(labels, labels).plot.confusion_matrix
    render(plot(ax))
    assert texts(ax.get_yticklabels()) == ["é", "\\U0001d49c"]
    with plt.rc_context({"font.family": ["DejaVu Sans", "STIXGeneral"]}):
        render(ax := plot(Figure().add_subplot()))
    assert texts(ax.get_yticklabels()) == labels


def test_long_names_that_no_font_has_leave_room_for_the_plot(ax):
    labels = ["\U00012000" * 40, "\U00012001" * 40]
    render(cvagg.from_predictions(labels, labels).plot.confusion_matrix(ax))
    assert ax.get_position().width > 0.2
    assert len(set(texts(ax.get_yticklabels()))) == 2


def test_shortened_names_stay_distinct(ax):
    labels = [f"{'a' * 30}{middle}{'z' * 30}" for middle in "123"]
    names = texts(
        cvagg.from_predictions(labels, labels).plot.confusion_matrix(ax).get_yticklabels()
    )
    assert len(set(names)) == 3
    assert max(map(len, names)) < 30


def test_many_classes_in_small_axes_get_a_colour_bar_and_no_numbers():
    truth = np.arange(1000).repeat(3)
    predicted = np.where(truth == 700, 12, truth)
    ax = Figure(figsize=(3, 3)).add_subplot()
    cvagg.from_predictions(truth, predicted).plot.confusion_matrix(ax)
    assert re.search(r"30 most confused.*1,000", ax.get_title())
    assert {"12", "700"} <= set(texts(ax.get_yticklabels()))
    assert ax.images[0].colorbar
    assert not ax.texts


def test_many_folds_are_all_dots_but_few_ticks(ax):
    y = np.arange(20_000) % 2
    result = cvagg.from_predictions(y, y, fold=np.arange(20_000))
    result.plot.fold_scores("accuracy", ax)
    assert len(line(ax, "fold scores").get_xdata()) == 20_000
    assert len(ax.get_xticks()) <= 10


def test_plots_that_do_not_apply_say_why_and_leave_no_figure(binary, odd):
    counts = cvagg.from_counts([[[5, 1], [2, 3]]], labels=[0, 1])
    regression = cvagg.from_predictions([0.5, 1.5, 2.5], [0.4, 1.7, 2.0])
    margins = cvagg.from_predictions([0, 1, 1], y_score=[-2.0, 3.0, 1.0])
    one_class = cvagg.from_predictions([0, 0], y_score=[0.1, 0.4])
    before = plt.get_fignums()
    for plot, message in [
        (counts.plot.roc, "needs scores"),
        (counts.plot.splits, "no rows"),
        (regression.plot.precision_recall, "this is regression"),
        (regression.plot.confusion_matrix, "this is regression"),
        (margins.plot.calibration, "needs probabilities"),
        (one_class.plot.roc, "both in.*out"),
        (binary.plot.over_time, "WalkForward"),
        (odd.plot.thresholds, "pos_label"),
        (odd.plot.decision_curve, "one class.*pos_label"),
        (cvagg.compare({"a": odd, "b": odd}).plot.calibration, "one class.*pos_label"),
        (binary.plot.residuals, "for regression"),
        (lambda: regression.plot.residuals(output=1), "from 0 to 0"),
        (lambda: odd.plot.roc(pos_label="dog"), "dog.*labels"),
    ]:
        with pytest.raises(ValueError, match=message):
            plot()
    with pytest.raises(TypeError, match="pos_label="):
        odd.plot.roc("_hidden")
    assert plt.get_fignums() == before


def test_without_matplotlib_a_plot_names_the_extra(binary, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for kind in set(KINDS) - {"over_time", "by_horizon"}:
        with pytest.raises(ImportError, match=r'pip install "\.\[plot\]"'):
            getattr(binary.plot, kind)()


@pytest.mark.parametrize("kind", ALL_KINDS)
def test_a_plot_is_a_documented_method(binary, kind):
    method = getattr(binary.plot, kind)
    parameters = inspect.signature(method).parameters
    assert "record" not in parameters
    assert all(f"\n{name} : " in method.__doc__ for name in [*parameters, "ax"])
    assert method.__doc__.index("Returns") < method.__doc__.index("Examples")


def test_the_axes_may_come_before_the_metric(binary, ax):
    assert binary.plot.fold_scores(ax, "recall").get_title() == "recall by fold"


def test_a_headline_that_is_neither_pooled_nor_the_fold_mean_gets_its_own_line(rare_label, ax):
    row = rare_label.summary().loc["roc_auc"]
    rare_label.plot.fold_scores("roc_auc", ax)
    assert line(ax, "headline").get_ydata()[0] == row.headline != row["mean"]
    assert ax.patches[0].get_bbox().intervaly == pytest.approx([row.ci_low, row.ci_high])
    both, ax = cvagg.compare({"a": rare_label, "b": rare_label}), Figure().add_subplot()
    both.plot.intervals("roc_auc", ax)
    assert line(ax, "mean over folds").get_xdata()[0] == row.headline
    drawn = line(both.plot.roc(Figure().add_subplot()), f"a, AUC {row.headline:.3f}")
    assert metrics.auc(*drawn.get_data()) == pytest.approx(row.headline, abs=5e-4)


def test_the_rule_is_marked_on_curves(binary, data, proba):
    plot, y, said = binary.at_threshold(0.3).plot, data[1], proba >= 0.3
    recall, fpr = said[y == 1].mean(), said[y == 0].mean()
    for draw, point in [
        (plot.roc, [fpr, recall]),
        (plot.precision_recall, [recall, y[said].mean()]),
    ]:
        ax = draw(Figure().add_subplot())
        dot, _ = (line for line in ax.lines if line.get_marker() == "o")
        np.testing.assert_allclose(dot.get_xydata(), [point])
        assert "decision rule, 0.3" in texts(ax.get_legend().get_texts())
    for draw in (plot.thresholds, plot.decision_curve):
        assert line(draw(Figure().add_subplot()), "decision rule").get_xdata()[0] == 0.3
    other_class = plot.thresholds(Figure().add_subplot(), pos_label=0)
    assert texts(other_class.get_legend().get_texts()) == ["precision", "recall", "f1"]


def test_decision_curve(binary, data, proba, ax):
    binary.plot.decision_curve(ax, thresholds=[0.4, 0.2])
    worth = [np.where(data[1], 1, -cut / (1 - cut)) for cut in (0.2, 0.4)]
    benefit = [np.mean(each * (proba >= cut)) for each, cut in zip(worth, (0.2, 0.4), strict=True)]
    np.testing.assert_allclose(line(ax, "model").get_data(), [[0.2, 0.4], benefit])
    np.testing.assert_allclose(line(ax, "treat all").get_ydata(), np.mean(worth, axis=1))


def test_a_comparison_overlays_the_best_of_its_models_that_have_scores(data, proba, ax):
    noise = np.random.default_rng(0).normal(size=200)
    results = {"labels": cvagg.from_predictions(data[1], data[1])}
    for k in range(11, 0, -1):
        said = data[1] ^ (np.arange(200) < 5 * k)
        results[k] = cvagg.from_predictions(data[1], said, y_score=proba + k * noise)
    cvagg.compare(results, scoring="accuracy").plot.roc(ax)
    assert "10 of 12 models" in ax.get_title()
    areas = [
        f"{k}, AUC {metrics.roc_auc_score(data[1], proba + k * noise):.3f}" for k in range(1, 11)
    ]
    assert texts(ax.get_legend().get_texts())[:10] == areas


def test_regression_plots_follow_the_weights_and_the_output(ax):
    predicted = np.arange(20.0)[:, None] * [1, 2]
    true, weight = predicted + np.arange(20)[:, None] % 2 + 0.5, 1 + 2 * (np.arange(20) % 2)
    plot = cvagg.from_predictions(true, predicted, sample_weight=weight).plot
    dots = plot.predicted_vs_true(ax, output=1).collections[0].get_offsets()
    np.testing.assert_allclose(dots, np.column_stack([predicted[:, 1], true[:, 1]]))
    trend = line(plot.residuals(Figure().add_subplot()), "mean residual")
    np.testing.assert_allclose(trend.get_data(), [[4.75, 14.75], [1.25, 1.25]])


def test_many_residuals_are_counted_in_hexagons(ax):
    values = np.random.default_rng(0).normal(size=(2, 6000))
    assert (
        cvagg.from_predictions(*values).plot.residuals(ax).collections[0].get_array().sum() == 6000
    )


def test_importance(binary, data, ax):
    columns = {"importance": [0.1, 0.3, 0.2], "ci_low": [0, 0.2, 0.1], "ci_high": [0.2, 0.5, 0.3]}
    table = pd.DataFrame(columns, ["a", "$b$", "c"])
    binary.plot.importance(table, ax, top=2)
    assert texts(ax.get_yticklabels()) == ["$b$", "c"]
    assert [bar.get_width() for bar in ax.patches] == [0.3, 0.2]
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [0.2, 0.5]
    with pytest.raises(TypeError, match=r"result\.importance"):
        binary.plot.importance(data[0])
    with pytest.raises(ValueError, match="top"):
        binary.plot.importance(table, top=0)


def test_splits_of_bare_predictions_follow_time_and_show_no_training(ax):
    result = cvagg.from_predictions(
        [0, 1, 0, 1], [0, 1, 1, 1], fold=["b", "a", "b", "a"], time=[3, 0, 2, 1]
    )
    covered = [
        band.get_paths()[0].contains_points([(row + 0.5, fold) for row in range(4)]).tolist()
        for fold, band in enumerate(result.plot.splits(ax).collections)
    ]
    assert covered == [[True, True, False, False], [False, False, True, True]]
    assert texts(ax.get_legend().get_texts()) == ["tested"]


def test_the_most_confused_are_both_classes_of_the_largest_errors(ax):
    cells, kept = 100 * np.eye(40, dtype=int), np.r_[2:17, 25:40]
    cells[kept[15:], kept[:15]], cells[0, 1] = np.arange(5, 20), 1
    cvagg.from_counts([cells], labels=range(40)).plot.confusion_matrix(ax)
    assert texts(ax.get_yticklabels()) == texts(ax.get_xticklabels()) == [*map(str, kept)]
    np.testing.assert_array_equal(ax.images[0].get_array(), cells[np.ix_(kept, kept)])


@pytest.mark.parametrize(
    ("sites", "first"),
    [
        (pd.DataFrame({"day": pd.date_range("2024-01-01", periods=5)}), "2024-01-05"),
        (pd.DataFrame({"ward": range(5), "dose": 0.5}), "4, 0.5"),
    ],
)
def test_a_forest_writes_dates_and_whole_numbers_plainly(ax, sites, first):
    right = [n < hits for hits in (60, 70, 75, 80, 90) for n in range(100)]
    by = sites.loc[sites.index.repeat(100)].reset_index(drop=True)
    cvagg.from_predictions([True] * 500, right).plot.forest("accuracy", by, ax)
    assert texts(ax.get_yticklabels())[0] == first
