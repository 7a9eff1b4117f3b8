import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from sklearn import metrics

import cvagg

from .conftest import ODD_LABELS
from .parsed import Parsed


def test_a_page_holds_the_numbers_and_needs_no_other_file(binary, tmp_path):
    assert binary.to_html(tmp_path / "report.html") is None
    html = binary.to_html()
    assert (tmp_path / "report.html").read_bytes() == html.encode()
    page, frame = Parsed(html), binary.predictions
    assert f"f1 {metrics.f1_score(frame.y_true, frame.y_pred):.4f}" in page.text
    (tn, fp), (fn, tp) = metrics.confusion_matrix(frame.y_true, frame.y_pred)
    assert f"0 {tn} {fp} 1 {fn} {tp}" in page.text
    assert f"0 {metrics.precision_score(frame.y_true, frame.y_pred, pos_label=0):.4f}" in page.text
    assert "estimator LogisticRegression" in page.text
    assert "<i>data</i> <b>v3</b>" in page.text
    assert page.plots == [
        "ROC curve",
        "Precision-recall curve",
        "Calibration",
        "Decision curve",
        "Metrics by threshold",
        "f1 by fold",
    ]
    assert all(link.startswith("data:") for link in page.links)
    assert not page.tags & {"script", "b", "i"}
    assert imread(io.BytesIO(base64.b64decode(page.links[-1].split(",")[1]))).std() > 0


def test_a_comparison_page(comparison):
    page, pair = Parsed(comparison.to_html()), comparison.pairwise().iloc[0]
    assert re.search(r"plain leads[^.]*pooled f1", page.text)
    assert f"plain _$weak$ <b> {pair.difference:.4f} {pair.ci_low:.4f} to" in page.text
    assert "flaky (partial)" in page.text
    assert "too few <b>rows</b>" in page.text
    assert "PARTIAL RESULT" in page.text
    assert page.plots[:2] == ["Models by f1", "ROC curve"]
    for name in comparison.results["plain"].summary().index:
        row = comparison.summary(name).loc["plain"]
        written = re.findall(rf"\b{name} ([\d.]+) \(([\d.]+) to ([\d.]+)\)", page.text)
        expected = pytest.approx([row.headline, row.ci_low, row.ci_high], abs=0.005)
        assert expected in [[*map(float, numbers)] for numbers in written]
    assert "b" not in page.tags


def test_the_notebook_view_is_a_fragment_in_which_text_stays_text(odd, partial, comparison):
    views = [Parsed(subject._repr_html_()) for subject in (odd, partial, comparison)]
    assert all(label in views[0].text for label in ODD_LABELS)
    assert "PARTIAL RESULT" in views[1].text
    assert "failed-folds" in views[1].text
    assert "flaky (partial)" in views[2].text
    for view in views:
        assert not view.tags & {"html", "img", "script", "b"}


RANDOM = np.random.default_rng(0).random((40, 2))
TRUTH, FOLD = np.arange(40) % 2, np.arange(40) // 20
OTHER_KINDS = {
    "regression": (
        lambda: cvagg.from_predictions(*RANDOM.T, fold=FOLD),
        ["Predicted and true values", "Residuals", "rmse by fold"],
    ),
    "multilabel": (
        lambda: cvagg.from_predictions(RANDOM > 0.4, RANDOM > 0.5, y_score=RANDOM * 9),
        ["ROC curve", "Precision-recall curve"],
    ),
    "counts": (
        lambda: cvagg.from_counts([[[5, 1], [2, 3]], [[4, 1], [2, 3]]], labels=["a", "b"]),
        ["f1_macro by fold"],
    ),
    "scores of one class only": (
        lambda: cvagg.from_predictions(TRUTH * 0, y_score=RANDOM[:, 0]),
        [],
    ),
    "time": (
        lambda: cvagg.from_predictions(TRUTH, RANDOM[:, 0] > 0.4, fold=FOLD, time=np.arange(40)),
        ["f1 over time", "Splits"],
    ),
    "folds of two rows": (
        lambda: cvagg.from_predictions(TRUTH, RANDOM[:, 0] > 0.4, fold=np.arange(40) // 2),
        [],
    ),
    "an F1 of 0 in every fold": (
        lambda: cvagg.from_predictions(
            TRUTH, TRUTH * 0, y_score=RANDOM[:, 0] - 9, fold=np.arange(40) // 15
        ),
        ["ROC curve", "Precision-recall curve", "Metrics by threshold", "roc_auc by fold"],
    ),
    "many classes": (
        lambda: cvagg.from_predictions(np.arange(40) % 13, np.arange(40) % 7),
        ["Pooled confusion matrix"],
    ),
}


@pytest.mark.parametrize(("make", "plots"), OTHER_KINDS.values(), ids=OTHER_KINDS)
def test_a_page_has_the_plots_that_apply(make, plots):
    assert Parsed(make().to_html()).plots == plots


def test_without_matplotlib_the_page_says_what_plots_need(partial, comparison, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for subject in (partial, comparison):
        page = Parsed(subject.to_html())
        assert 'pip install ".[plot]"' in page.text
        assert "PARTIAL RESULT" in page.text
        assert not page.plots


def test_matplotlib_loads_late_and_a_page_leaves_its_state_alone():
    script = """
import sys, cvagg
result = cvagg.from_counts([[[5, 1], [2, 3]], [[5, 1], [3, 3]]], labels=[0, 1])
result._repr_html_()
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(matplotlib.rcParams)
assert "<img" in result.to_html()
assert "matplotlib.pyplot" not in sys.modules and dict(matplotlib.rcParams) == before
"""
    environment = os.environ | {"MPLBACKEND": "pdf"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_confusion_matrices_export_by_suffix(odd, partial, tmp_path):
    fold = ODD_LABELS[2]
    rows = odd.predictions[odd.predictions.fold == fold]
    odd.export_confusion_matrix(tmp_path / "m.csv", fold=fold, normalize="true")
    saved = pd.read_csv(tmp_path / "m.csv", index_col=0)
    assert list(saved.index) == list(saved.columns) == ODD_LABELS
    expected = metrics.confusion_matrix(rows.y_true, rows.y_pred, normalize="true")
    np.testing.assert_allclose(saved, expected)
    odd.export_confusion_matrix(tmp_path / "m.PNG")
    assert imread(tmp_path / "m.PNG").std() > 0
    with pytest.raises(ValueError, match=r"\.csv or \.png"):
        odd.export_confusion_matrix(tmp_path / "m.xlsx")
    with pytest.warns(UserWarning, match="partial"):
        partial.export_confusion_matrix(tmp_path / "m.csv")


# The report has no scripts, so a page around it does the measuring.
MEASURE = """
<iframe src="report.html" width="360"></iframe><iframe src="report.html" width="1300"></iframe>
<script>
onload = () => document.body.textContent = JSON.stringify([frames[0], frames[1]].map(frame => ({
  overflow: frame.document.documentElement.scrollWidth - frame.innerWidth,
  decoded: [...frame.document.images].map(image => image.naturalWidth > 0),
  columns: new Set([...frame.document.images].map(image => image.x)).size,
  scripts: frame.document.scripts.length,
  text: frame.document.body.innerText,
})));
</script>
"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_the_page_fits_a_narrow_and_a_wide_browser(odd, tmp_path):
    script = ODD_LABELS[1]
    options = {"title": script, "notes": ODD_LABELS, "segments": {script: ODD_LABELS * 30}}
    odd.to_html(tmp_path / "report.html", baseline=odd, **options)
    (tmp_path / "measure.html").write_text(MEASURE)
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [
        *["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"],
        *["--disable-background-networking", "--disable-component-update", "--disable-sync"],
        *["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"],
        *(["--no-sandbox"] if as_root else []),
        *["--dump-dom", (tmp_path / "measure.html").as_uri()],
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    narrow, wide = json.loads(unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert (narrow["columns"], wide["columns"]) == (1, 2)
    for seen in (narrow, wide):
        assert seen["overflow"] <= 0
        assert seen["decoded"] == [True] * 4
        assert seen["scripts"] == 0
        assert all(label in seen["text"] for label in ODD_LABELS)
