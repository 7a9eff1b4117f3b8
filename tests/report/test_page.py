"""What a page says. `test_html.py` has its plots and its look."""

import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .parsed import Parsed


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)


def text(subject, **options):
    return Parsed(subject.to_html(**options)).text


def written(result, metric):
    row = result.summary(metric).iloc[0]
    return f"{row.headline:.2f} ({row.ci_low:.2f} to {row.ci_high:.2f})"


def test_a_page_opens_with_the_headline_the_data_and_the_rule(binary, data):
    tuned = binary.tune_threshold("f1").held_out
    notes = "Use: <b>triage</b>.\n\nSecond."
    page = Parsed(tuned.to_html(title="<script>Risk", notes=notes))
    opening = page.text[: page.text.index("Checks")]
    for fact in [
        "<script>Risk Binary classification",
        f"f1 {written(tuned, 'f1')}",
        f"recall {written(tuned, 'recall')}",
        f"{data[1].sum()} ({data[1].mean():.1%}) of class 1",
        "4 folds, from StratifiedKFold",
        f"Decision rule {tuned.rule}",
        "Tags <i>data</i>: <b>v3</b>",
        "Use: <b>triage</b>. Second.",
    ]:
        assert fact in opening
    assert not page.tags & {"script", "b", "i"}
    for name in ["specificity", "npv", "calibration_slope", "observed_expected"]:
        assert f"{name} {written(tuned, name)}" in page.text


def test_the_default_rule_is_named_only_where_the_labels_follow_it(odd):
    y, proba = [0, 1, 1, 0], [0.2, 0.7, 0.4, 0.1]
    assert "above 0.5" in text(cvagg.from_predictions(y, [0, 1, 0, 0], y_score=proba))
    assert "own predicted labels" in text(cvagg.from_predictions(y, y, y_score=proba))
    assert "no predicted labels" in text(cvagg.from_predictions(y, y_score=proba))
    assert "most probable class" in text(odd)


def test_a_page_names_the_models_parts_and_what_each_fold_chose(data):
    search = GridSearchCV(LogisticRegression(), {"C": [1e-9, 0.25]}, cv=2)
    page = text(cvagg.evaluate(make_pipeline(StandardScaler(), search), *data, cv=2))
    assert "Pipeline(StandardScaler, GridSearchCV(LogisticRegression))" in page
    assert "model chose fold C 0 0.25 1 0.25" in page


def test_subgroups_have_their_sizes_scores_and_intervals(binary, data):
    site = pd.Series(np.where(np.arange(200) < 80, "<b>north", None), data[0].index)
    north, others = binary.subset(site.notna()), binary.subset(site.isna())
    page = text(binary, segments={"site": site})
    assert "By site site <b>north (missing) rows 80 120" in page
    for name in ["f1", "roc_auc", "specificity"]:
        assert f"{name} {written(north, name)} {written(others, name)}" in page
    assert text(binary, segments=site.to_frame("site")) == page
    assert text(binary, segments=site.rename("site")) == page
    both = cvagg.compare({"a": binary, "b": binary.at_threshold(0.2)}, scoring="recall")
    low = written(binary.at_threshold(0.2).subset(site.notna()), "recall")
    page = text(both, segments={"site": site})
    assert f"b {low}" in page
    assert f"a {written(north, 'recall')}" in page


def test_a_baseline_is_shown_with_the_paired_difference(binary):
    timid = binary.at_threshold(0.95)
    pair = cvagg.compare({"own": binary, "timid": timid}).pairwise().iloc[0]
    p_value = "< 0.0001" if pair.p_value < 1e-4 else f"{pair.p_value:.4f}"
    gap = f"{pair.difference:.2f} ({pair.ci_low:.2f} to {pair.ci_high:.2f})"
    row = f"f1 {written(binary, 'f1')} {written(timid, 'f1')} {gap} {p_value}"
    assert f"{row} better" in text(binary, baseline=timid)
    loss = f"-{pair.difference:.2f} (-{pair.ci_high:.2f} to -{pair.ci_low:.2f})"
    assert f"{loss} {p_value} worse" in text(timid, baseline=binary)
    assert "1.0000 no clear difference" in text(binary, baseline=binary)


def test_a_lower_loss_is_better_than_the_baseline():
    y = np.random.default_rng(0).normal(size=100)
    good, bad = (cvagg.from_predictions(y, y * k).with_scoring("mae") for k in (0.9, 0.1))
    assert "< 0.0001 better" in text(good, baseline=bad)


def test_a_fixed_baseline_is_scored_on_the_rows_that_the_result_tested(comparison, data):
    result, said = comparison.results["plain"], np.arange(200) % 3 == 0
    page = text(result, baseline=cvagg.from_predictions(data[1], said.astype(int)))
    expected = metrics.f1_score(data[1][40:], said[40:])
    assert re.search(r"160 rows\D*2024-02-10\D*2024-07-18", page)
    assert f"f1 {written(result, 'f1')} {expected:.2f} (" in page


@pytest.mark.parametrize("fold", [None, "month"])
def test_a_baseline_is_tested_over_time_whatever_the_order_of_the_rows(fold):
    rng = np.random.default_rng(0)
    day = pd.date_range("2024-01-01", periods=300).values[rng.permutation(300)]
    X = rng.normal(size=(300, 1))
    y = X[:, 0] + rng.normal(size=300) / 9
    result = cvagg.evaluate(LinearRegression(), X, y, cv=cvagg.WalkForward(day, period="month"))
    baseline = cvagg.from_predictions(y, X[:, 0] / 9, fold=fold, time=fold and day)
    page = text(result, baseline=baseline)
    assert re.search(r"269 of 300 rows.* 9 time folds", page)
    assert "better" in page
    assert "no test" not in page
    with pytest.raises(ValueError, match="task='regression'"):
        result.to_html(baseline=cvagg.from_predictions(y > 0, y > 0))


def test_a_page_says_what_a_baseline_lacks_and_how_many_rows_are_flagged(binary, data):
    page = text(binary, baseline=cvagg.from_predictions(data[1], y_score=data[0][0]))
    assert re.search(r"baseline[^.]*cannot[^.]*f1", page)
    assert f"predicts {binary.predictions.y_pred.mean():.1%}" in page


def test_a_baseline_is_judged_at_the_results_prices(binary, data):
    amount, rows = np.arange(200.0), binary.predictions.sort_values("row")
    priced = binary.tune_threshold(cost={"fp": 9, "fn": amount}).held_out
    cost = np.where(rows.y_pred == data[1], 0, np.where(data[1], amount, 9)).mean()
    assert f") {cost:.1f} (" in text(priced, baseline=binary)


def test_a_whole_result_is_a_baseline_for_its_subset(binary):
    part = binary.subset(np.arange(200) % 2 == 0)
    assert f"f1 {written(part, 'f1')} {written(part, 'f1')} 0.00" in text(part, baseline=binary)


@pytest.mark.parametrize("fold", [None, np.arange(200) % 4])
def test_a_baseline_and_segments_are_matched_by_key(data, fold):
    rows = pd.DataFrame({"y": data[1], "old": np.arange(200) % 3 % 2, "fold": fold})
    rows = rows.set_axis([f"id {k}" for k in range(200)])
    kept = rows.index.to_series().str.len() > 4
    result = cvagg.from_predictions(rows.y, rows.y, fold=None if fold is None else rows.fold)

    def page(order):
        old = cvagg.from_predictions(order.y, order.old, fold=None if fold is None else order.fold)
        return text(result.subset(kept), baseline=old, segments=order[["old"]])

    expected = metrics.f1_score(rows.y[kept], rows.old[kept])
    assert f") {expected:.2f} (" in page(rows)
    assert page(rows.sample(frac=1, random_state=0)) == page(rows)


def test_a_page_counts_a_row_once_however_often_it_was_tested(data):
    y, line = np.tile(data[1], 2), np.arange(400)
    result = cvagg.from_predictions(y, y, fold=line % 4, repeat=line // 200, row=line % 200)
    assert f"Tested on 200 rows: {(data[1] == 0).sum()} (" in text(result)
    part = result.subset(line % 200 < 150)
    assert "no clear difference" in text(part, baseline=result)


def test_bad_options_are_refused_and_leave_no_file(binary, data, tmp_path):
    y = data[1]
    for options, error, message in [
        ({"segments": np.arange(200)}, TypeError, "by name"),
        ({"segments": {"age": np.arange(200)}}, ValueError, "'age'.* 200 distinct .*qcut"),
        ({"segments": {"age": [1, 2]}}, ValueError, r"segments\['age'\]"),
        ({"notes": {"use": "triage"}}, TypeError, "list of paragraphs"),
        ({"baseline": LogisticRegression()}, TypeError, "must be a CVResult"),
        ({"baseline": cvagg.from_predictions(1 - y, y)}, ValueError, "true values differ"),
        ({"baseline": cvagg.from_predictions(y[1:], y[1:])}, ValueError, "same rows"),
        ({"baseline": cvagg.from_predictions(y, y, fold=y)}, ValueError, "folds differ"),
    ]:
        with pytest.raises(error, match=message):
            binary.to_html(tmp_path / "page.html", **options)
    with pytest.raises(ValueError, match="any of"):
        binary.with_scoring("roc_auc").to_html(baseline=cvagg.from_predictions(y, y))
    assert not list(tmp_path.iterdir())


def test_a_comparison_says_once_that_the_cut_off_is_off():
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.1
    scores = {name: (y * 0.6 + rng.random(600)) / 3 for name in "abc"}
    results = {n: cvagg.from_predictions(y, s > 0.5, y_score=s) for n, s in scores.items()}
    assert all("threshold" in [f.code for f in r.checks()] for r in results.values())
    comparison = cvagg.compare(results)
    assert comparison.to_html().count("<code>threshold</code>") == 1
    assert str(comparison).count("[threshold]") == 1


def test_a_page_says_why_a_subgroup_or_a_rate_has_no_interval(binary, data):
    page = text(binary, segments={"truth": data[1]})
    assert "only one class" in page
    assert f"sensitivity - {binary.pooled('recall'):.2f}" in page
    assert "only one class" not in text(binary, segments={"half": np.arange(200) % 2})
    assert "No interval for sensitivity" in text(cvagg.from_predictions([0, 1], [0, 1]))
