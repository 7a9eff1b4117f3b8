import json
import zipfile
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, fbeta_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

import cvagg

# Never write these files again: they stand for those that users hold.
VERSION_1, VERSION_2, VERSION_3 = (Path(__file__).with_name(f"version_{n}.cvagg") for n in "123")


def members_of(path):
    with zipfile.ZipFile(path) as fixture:
        return {name: fixture.read(name) for name in fixture.namelist()}


MEMBERS, MEMBERS_2 = members_of(VERSION_1), members_of(VERSION_2)


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    """Each file that opens is printed, and a stored scorer's interval would call it 64 times."""
    monkeypatch.setattr("cvagg.inference.resampling.CONTRASTS", 2)


def places(node, place=()):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    return [found for key in keys for found in [(*place, key), *places(node[key], (*place, key))]]


def rewritten(folder, place=None, value=None, method=zipfile.ZIP_DEFLATED, own=MEMBERS, **changed):
    manifest = json.loads(own["manifest.json"])
    if place:
        reduce(getitem, place[:-1], manifest)[place[-1]] = value
    contents = own | {f"{name}.bin": content for name, content in changed.items()}
    with zipfile.ZipFile(folder / "run.cvagg", "w", method) as archive:
        for name, content in (contents | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    return folder / "run.cvagg"


def assert_whole_or_refused(path, n_predictions=24):
    try:
        result = cvagg.load(path)
    except ValueError as error:
        refusal = str(error)
    else:
        refusal = None
    if refusal:
        assert path.name in refusal
    else:
        assert all(
            len(r.predictions) == n_predictions
            for r in getattr(result, "results", {0: result}).values()
        )
        assert "pooled" in repr(result)


def test_version_1_still_opens():
    result = cvagg.load(VERSION_1)
    rows = result.predictions
    assert (result.labels, result.pos_label) == (["left", "stayed"], "left")
    assert result.provenance["tags"] == {"data": "v1"}
    assert result.provenance["estimator"] == "LogisticRegression"
    assert rows.index[0] == ("shop 0", pd.Period("2024-01"))
    assert rows["time"].iloc[0] == pd.Timestamp("2024-01-01", tz="Europe/Paris")
    assert list(result.summary().index) == ["f2", "roc_auc", "neg_log_loss", "d2", "own"]
    pair, weight = (rows["y_true"], rows["y_pred"]), rows["weight"]
    f2 = fbeta_score(*pair, beta=2, pos_label="left", sample_weight=weight)
    auc = roc_auc_score(rows["y_true"] == "left", rows["y_score"], sample_weight=weight)
    assert result.summary()["pooled"].iloc[:2].tolist() == pytest.approx([f2, auc])
    assert result.pooled("own") == pytest.approx(np.mean(pair[0] == pair[1]))


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("version",), 5, "newer.*version 5"),
        (("format",), "other", "another format"),
        (("positive",), 2, "positive class"),
        (("rows",), 10**12, "number of rows"),
        (("entries", "truth", "dtype"), "|O", "no array type"),
        (("entries", "truth", "shape"), [10**15], "size.*shape"),
        (("entries", "fold", "member"), "truth.bin", "missing"),
        (("index", "levels", 1, "ordinals"), -1, "damaged"),
        (("time", "zone"), "dateutil//some/file", "damaged"),
        (("metrics", 0, "formula"), "os.system", "no formula"),
    ],
)
def test_a_false_manifest_is_refused(tmp_path, place, value, message):
    with pytest.raises(ValueError, match=message):
        cvagg.load(rewritten(tmp_path, place, value))


@pytest.mark.parametrize("member", ["truth", "prediction", "fold", "group", "row"])
def test_codes_out_of_range_are_refused(tmp_path, member):
    content = b"\x7f" * len(MEMBERS[f"{member}.bin"])
    with pytest.raises(ValueError, match="out of range"):
        cvagg.load(rewritten(tmp_path, **{member: content}))


def test_compression_without_a_bound_is_refused(tmp_path):
    with pytest.raises(ValueError, match="not deflated"):
        cvagg.load(rewritten(tmp_path, method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_BYTES", "MAX_JSON_BYTES"])
def test_the_limit_of_size_holds_both_ways(tmp_path, monkeypatch, limit):
    result = cvagg.load(VERSION_1)
    monkeypatch.setattr(f"cvagg.io.archive.members.{limit}", 1000)
    with pytest.raises(ValueError, match=r"version_1.cvagg.*limit.* 1,000"):
        cvagg.load(VERSION_1)
    with pytest.raises(ValueError, match=r"limit.* 1,000"):
        result.save(tmp_path / "run.cvagg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("length", [0, 4, 500, -1])
def test_a_cut_file_is_refused(tmp_path, length):
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:length])
    with pytest.raises(ValueError, match="damaged"):
        cvagg.load(tmp_path / "cut")


@given(at=st.integers(0, VERSION_1.stat().st_size - 1), byte=st.integers(0, 255))
def test_any_changed_byte_is_harmless_or_refused(tmp_path, at, byte):
    content = bytearray(VERSION_1.read_bytes())
    content[at] = byte
    (tmp_path / "run.cvagg").write_bytes(content)
    assert_whole_or_refused(tmp_path / "run.cvagg")


@settings(max_examples=60)
@given(
    place=st.sampled_from(places(json.loads(MEMBERS["manifest.json"]))),
    value=st.sampled_from([None, True, -1, 0, 1, 10**30, 0.5, "", "nan", "<i8", [], [1], {}]),
)
def test_any_changed_entry_is_harmless_or_refused(tmp_path, place, value):
    assert_whole_or_refused(rewritten(tmp_path, place, value))


def test_version_2_still_opens():
    comparison = cvagg.load(VERSION_2)
    searched, cut = comparison.results["searched"], comparison.results["cut"]
    rows = cut.predictions
    assert (rows["y_pred"] == "left").tolist() == (rows["y_score"] >= 0.4).tolist()
    assert cut.rule.thresholds == (0.4,)
    wrong = rows["y_true"] != rows["y_pred"]
    cost = np.where(rows["y_true"] == "left", np.arange(24) + 1, 3)[wrong].sum() / 24
    assert cut.pooled("cost_per_row") == pytest.approx(cost)
    assert set(searched.fold_params["C"]) <= {0.01, 10}
    assert searched.interval("own")[0] < searched.pooled("own") < searched.interval("own")[1]
    X = np.arange(24)[:, None]
    again = cvagg.evaluate(DummyClassifier(), X, rows["y_true"], cv=searched, pos_label="left")
    assert again.predictions[["fold", "group"]].equals(searched.predictions[["fold", "group"]])


@settings(max_examples=60)
@given(
    place=st.sampled_from(places(json.loads(MEMBERS_2["manifest.json"]))),
    value=st.sampled_from([None, True, -1, 0, 1, 10**30, 0.5, "", "nan", "<i8", [], [1], {}]),
)
def test_any_changed_entry_of_a_comparison_is_harmless_or_refused(tmp_path, place, value):
    assert_whole_or_refused(rewritten(tmp_path, place, value, own=MEMBERS_2))


def test_version_3_still_opens():
    bayes, chain = cvagg.load(VERSION_3).results.values()
    rows = chain.predictions
    cuts = np.ravel(chain.rule.fold_thresholds)[rows["fold"]]
    assert (rows["y_pred"] == "left").tolist() == (rows["y_score"] >= cuts).tolist()
    assert chain.fold_params.sum(axis=1).tolist() == pytest.approx([1, 1, 1])
    f1 = f1_score(rows["y_true"], rows["y_pred"], pos_label="left", sample_weight=rows["weight"])
    assert chain.pooled("f1") == pytest.approx(f1)
    assert chain.coverage == {"n_rows": 48, "never_tested": 14, "tested_again": 14}

    n = np.arange(48)
    X = pd.DataFrame({"a": np.sin(n), "b": np.cos(3 * n)}, [f"r{k}" for k in n])
    y = np.where(np.sin(n) + np.sin(7 * n) > 0, "left", "stayed")
    again = cvagg.compare({"old": bayes, "new": GaussianNB()}, X, y).results["new"]
    assert again.predictions["y_score"].tolist() == pytest.approx(bayes.predictions["y_score"])
    with pytest.raises(ValueError, match="order"):
        cvagg.evaluate(GaussianNB(), X.to_numpy()[::-1], y, cv=bayes)


def test_version_4_still_opens():
    prior, fixed, chain = cvagg.load(VERSION_3.with_name("version_4.cvagg")).results.values()
    assert prior.pooled("roc_auc") < 0.4
    assert prior.headline("roc_auc") == 0.5  # by the probes of every fold
    rows = fixed.predictions
    alone = cvagg.from_predictions(rows.y_true, rows.y_pred, groups=rows.group)
    assert fixed.interval("f1") == pytest.approx(alone.interval("f1"))
    assert [step.split()[0] for step in chain.steps] == ["Blend", "Calibrate", "Predict"]
    assert chain.by("fold").index.tolist() == [*"abcd"]

    n = np.arange(48)
    X, y = pd.DataFrame({"a": np.sin(n), "b": np.cos(3 * n)}), rows.y_true
    final = chain.to_estimator({"bayes": GaussianNB(), "line": LogisticRegression()}).fit(X, y)
    assert (final.predict(X) == (final.predict_proba(X)[:, 1] >= chain.rule.thresholds[0])).all()


def test_a_forecast_of_version_4_still_opens():
    result = cvagg.load(VERSION_3.with_name("version_4_forecast.cvagg"))
    rows, n = result.predictions, np.arange(48)
    assert result.by("horizon").index.tolist() == [2, 3, 4]  # it is a subset without the first
    inside = rows.y_true.between(rows["quantile_0.25"], rows["quantile_0.75"])
    assert result.pooled("interval_coverage") == pytest.approx(inside.mean())
    truth = np.sin(n) + np.sin(5 * n)
    scales = [abs(np.diff(truth[row % 2 : row // 8 * 8 : 2])).mean() for row in rows.row]
    assert result.pooled("mase") == pytest.approx(np.mean(abs(rows.y_true - rows.y_pred) / scales))


def test_a_calibration_of_version_4_keeps_its_final_scores():
    result = cvagg.load(VERSION_3.with_name("version_4_calibrated.cvagg"))
    threshold = result.tune_threshold(min_recall=0.7).threshold
    assert threshold not in result.predictions.y_score.tolist()  # no fold's own curve gives it
    assert threshold == pytest.approx(0.4450, abs=1e-4)


MEMBERS_3 = members_of(VERSION_3)


@settings(max_examples=60)
@given(
    place=st.sampled_from(places(json.loads(MEMBERS_3["manifest.json"]))),
    value=st.sampled_from([None, True, -1, 0, 1, 10**30, 0.5, "", "nan", "<i8", [], [1], {}]),
)
def test_any_changed_entry_of_a_chain_of_steps_is_harmless_or_refused(tmp_path, place, value):
    assert_whole_or_refused(rewritten(tmp_path, place, value, own=MEMBERS_3), n_predictions=48)
