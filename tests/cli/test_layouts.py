"""Tables in the shapes that other tools write, and `CVResult.predictions`."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import cvagg

RNG = np.random.default_rng(0)
ILL = RNG.random(40) < 0.4
ROW, REPEAT = np.tile(np.arange(40), 3), np.arange(120) // 40
FOLD = np.concatenate([RNG.permutation(40) % 4 for _ in range(3)])
RISK = (0.3 * ILL[ROW] + 0.7 * RNG.random(120)).round(3)
TRUE, SAID = np.where(ILL[ROW], "yes", "no"), np.where(RISK > 0.5, "yes", "no")


def check(found):
    assert (found["n_rows"], len(found["folds"])) == (40, 12)
    assert found["metrics"]["f1"]["pooled"] == pytest.approx(
        metrics.f1_score(TRUE, SAID, pos_label="yes")
    )
    assert found["metrics"]["brier"]["pooled"] == pytest.approx(np.mean((ILL[ROW] - RISK) ** 2))


def test_tidymodels(document):
    columns = {".pred_class": SAID, ".pred_no": 1 - RISK, ".pred_yes": RISK, ".row": ROW + 1}
    columns |= {"id": [f"Repeat{n}" for n in REPEAT], "id2": [f"Fold{n}" for n in FOLD]}
    pd.DataFrame(columns | {"ill": TRUE, ".config": "pre0_mod0_post0"}).to_csv("a.csv", index=False)
    check(document("report a.csv --true ill --pos-label yes"))


def test_caret(document, error):
    resample = [f"Fold{fold}.Rep{repeat}" for fold, repeat in zip(FOLD, REPEAT, strict=True)]
    columns = {"pred": SAID, "obs": TRUE, "no": 1 - RISK, "yes": RISK, "rowIndex": ROW + 1}
    table = pd.DataFrame(columns | {"Resample": resample, "k": 5, "kernel": "flat"})
    table.to_csv("a.csv")
    check(document("report a.csv --score no yes --pos-label yes"))
    pd.concat([table, table.assign(k=9, pred=TRUE)]).to_csv("two.csv")
    assert "--model k." in error("report two.csv")
    ranking = document("compare two.csv --model k --metric accuracy")["ranking"]
    assert {row["model"]: row["pooled"] for row in ranking} == {"9": 1, "5": np.mean(TRUE == SAID)}
    pd.concat([table.assign(k=k, kernel=name) for k in (5, 9) for name in "ab"]).to_csv("grid.csv")
    assert "--model k kernel." in error("report grid.csv")
    assert "k=9, kernel=b" in document("compare grid.csv --model k kernel")["models"]


def test_carets_time_slices(document):
    start, row = (a.ravel() for a in np.mgrid[10:40, 1:5])
    row, truth = row + start, RNG.normal(size=50)
    table = {"pred": truth[start], "obs": truth[row], "rowIndex": row, "intercept": True}
    pd.DataFrame(table | {"Resample": [f"Training{n:03}" for n in start]}).to_csv("a.csv")
    found = document("report a.csv")
    assert found["n_rows"] == 33
    assert any(re.search(r"overlap.*intervals", note) for note in found["notes"])
    assert found == document("report a.csv --time rowIndex")


@pytest.mark.parametrize(
    ("names", "fold", "line"),
    [
        (["obs", "pred", "rowIndex", "Resample"], "Training{:03}", "report a.csv"),
        (["y", ".pred", ".row", "id"], "Slice{}", "report a.csv --true y"),
    ],
    ids=["caret", "tidymodels"],
)
def test_the_names_of_slices_declare_time_folds(output, names, fold, line):
    for fold_name, expected in [(fold, "6 time folds"), ("Fold{}", "6 folds")]:
        columns = [
            RISK,
            RISK[::-1],
            np.arange(120),
            [fold_name.format(n // 20) for n in range(120)],
        ]
        pd.DataFrame(dict(zip(names, columns, strict=True))).to_csv("a.csv")
        assert expected in output(line)


def test_a_tools_own_ids_pair_the_rows_of_two_files(document):
    table = pd.DataFrame({"pred": SAID, "obs": TRUE, "rowIndex": ROW, "Resample": FOLD})[:40]
    table.to_csv("a.csv")
    table.sort_values("Resample").to_csv("b.csv")
    [pair] = document("compare a.csv b.csv --metric accuracy")["pairwise"]
    table.to_csv("b.csv")
    assert [pair] == document("compare a.csv b.csv --metric accuracy")["pairwise"]


@pytest.mark.parametrize(
    "scores",
    [
        {"prediction_score": np.maximum(RISK, 1 - RISK)},
        {"prediction_score_no": 1 - RISK, "prediction_score_yes": RISK},
        {"prediction_score": RISK},
    ],
    ids=["of the predicted class", "raw_score", "only named like PyCaret's"],
)
def test_pycaret(document, scores):
    pd.DataFrame({"ill": TRUE, "prediction_label": SAID, **scores}).to_csv("a.csv")
    brier = document("report a.csv --true ill --pos-label yes")["metrics"]["brier"]["pooled"]
    assert brier == pytest.approx(np.mean((ILL[ROW] - RISK) ** 2))


def test_pycarets_one_score_is_left_out_for_three_classes(document):
    table = {"y_true": FOLD % 3, "prediction_label": REPEAT, "prediction_score": RISK}
    pd.DataFrame(table).to_csv("a.csv")
    found = document("report a.csv")["metrics"]
    assert found["accuracy"]["pooled"] == pytest.approx(np.mean(FOLD % 3 == REPEAT))
    assert "log_loss" not in found


def test_openml_with_a_space_in_a_label(document):
    names = ["repeat", "fold", "sample", "row_id", "confidence.no", '"confidence.very ill"']
    lines = ["@RELATION run", "", *(f"@ATTRIBUTE {name} NUMERIC" for name in names)]
    lines += [f"@ATTRIBUTE {name} {{no, 'very ill'}}" for name in ("prediction", "correct")]
    rows = zip(REPEAT, FOLD, 0 * ROW, ROW, 1 - RISK, RISK, SAID, TRUE, strict=True)
    lines += ["", "@DATA", *(",".join(map(str, row)).replace("yes", "'very ill'") for row in rows)]
    Path("a.arff").write_text("\n".join(lines))
    found = document("report a.arff")
    assert found["labels"] == ["no", "very ill"]
    assert found["metrics"]["log_loss"]["pooled"] == pytest.approx(metrics.log_loss(TRUE, RISK))


def test_openml(document, error):
    kinds = dict.fromkeys(
        ["repeat", "fold", "row_id", "confidence.no", "confidence.yes"], "numeric"
    )
    kinds |= dict.fromkeys(["prediction", "correct"], "{no,yes}")
    rows = zip(REPEAT, FOLD, ROW, 1 - RISK, RISK, SAID, TRUE, strict=True)
    lines = ["% a run", "@relation run", *(f"@attribute {n} {kind}" for n, kind in kinds.items())]
    text = "\n".join([*lines, "@data", *(",".join(map(str, row)) for row in rows)])
    Path("a.arff").write_text(text)
    check(document("report a.arff --pos-label yes"))
    Path("a.arff").write_text(f"{text}\n3,0,0,.5,.5,?,no")
    assert re.search(r"'prediction'.*blank.*row 121", error("report a.arff"))


def test_h2o_and_mljar(document):
    truth, said = ILL[ROW] * 1, (RISK > 0.3) * 1  # H2O cuts where F1 is best
    columns = {"predict": said, "p0": 1 - RISK, "p1": RISK, "fold_assignment": FOLD, "ill": truth}
    pd.DataFrame(columns).to_csv("h2o.csv", index=False)
    found = document("report h2o.csv --true ill --score p0 p1")
    assert found["metrics"]["f1"]["pooled"] == pytest.approx(metrics.f1_score(truth, said))
    assert len(found["folds"]) == 4
    name = "prediction_0_for_no_1_for_yes"
    pd.DataFrame({"target": truth, name: RISK}).to_csv("mljar.csv", index=False)
    auc = document(f"report mljar.csv --true target --score {name}")["metrics"]["roc_auc"]
    assert auc["pooled"] == pytest.approx(metrics.roc_auc_score(truth, RISK))


def test_mlforecast(document, output):
    series, cutoff, step = (a.ravel() for a in np.mgrid[:3, :20, 1:4])
    truth, start = RNG.normal(size=(3, 30))[series, cutoff + step], pd.Timestamp("2024-01-01")
    days = {"ds": cutoff + step, "cutoff": cutoff}
    table = pd.DataFrame({name: start + pd.to_timedelta(n, "D") for name, n in days.items()})
    table = table.assign(unique_id=[f"shop{n}" for n in series], y=truth, step=step)
    table.assign(Naive=0.0, Ridge=truth / 2).to_csv("a.csv", index=False)
    ranking = document("compare a.csv --pred Naive Ridge --metric mae")["ranking"]
    assert [row["pooled"] for row in ranking] == pytest.approx(np.abs(truth).mean() * np.r_[0.5, 1])
    found = document("report a.csv --pred Ridge --metric mae --by step")
    assert (found["n_rows"], found["checks"]) == (66, [])
    assert found["by"][2]["mae"] == pytest.approx(np.abs(truth[step == 3]).mean() / 2)
    assert "20 overlapping time folds" in output("report a.csv --pred Ridge")


X = RNG.normal(size=(90, 3))
NOISY = X + RNG.normal(size=X.shape)
TEXT, THREE = np.where(NOISY[:, 0] > 0, "good", "bad"), np.array(["a", "b", "c"])[NOISY.argmax(1)]
DATED = pd.DataFrame(X, pd.date_range("2024-01-01", periods=90, name="time"))
RUNS = {
    "binary": (LogisticRegression(), NOISY[:, 0] > 0, {}),
    "other positive": (LogisticRegression(), (NOISY[:, 0] > 0) * 1, {"pos_label": 0}),
    "text": (LogisticRegression(), TEXT, {}),
    "text positive": (LogisticRegression(), TEXT, {"pos_label": "bad"}),
    "margins": (LinearSVC(), TEXT, {"pos_label": "bad"}),
    "multiclass": (LogisticRegression(), THREE, {"cv": RepeatedKFold(n_splits=3, n_repeats=2)}),
    "one of three": (LinearSVC(), THREE, {"pos_label": "b"}),
    "multilabel": (MultiOutputClassifier(LogisticRegression()), (NOISY > 0) * 1, {}),
    "named labels": (
        DecisionTreeClassifier(),
        pd.DataFrame(NOISY > 0, columns=["z", "a", "m"]),
        {},
    ),
    "regression": (
        Ridge(),
        NOISY[:, 0],
        {"groups": np.arange(90) // 3, "sample_weight": X[:, 1] ** 2},
    ),
    "whole numbers": (DecisionTreeRegressor(), NOISY.argmax(1), {}),
    "sparse sales": (Ridge(), (NOISY[:, 0] > 1) * 1, {}),
    "multi-output": (Ridge(), NOISY, {"cv": ShuffleSplit(9, test_size=0.5, random_state=0)}),
    "ordered": (Ridge(), NOISY[:, 0], {"cv": TimeSeriesSplit(4)}),
    "dated": (Ridge(), NOISY[:, 0], {"cv": TimeSeriesSplit(4), "X": DATED}),
}


@pytest.mark.parametrize(("model", "y", "options"), RUNS.values(), ids=RUNS)
def test_a_table_of_predictions_reads_back_whole(output, model, y, options):
    result = cvagg.evaluate(model, y=y, **{"X": X, "cv": 3, **options})
    table = result.predictions
    table.to_csv("indexed.csv")
    table.to_csv("bare.csv", index=False)
    table.to_parquet("a.parquet")
    for file in ["indexed.csv", "bare.csv", "a.parquet"]:
        output(f"report {file} --save read.cvagg")
        read = cvagg.load("read.cvagg")
        assert (read.task, read.labels, read.pos_label) == (
            result.task,
            result.labels,
            result.pos_label,
        )
        columns = ["headline", "pooled", "mean", "std"]
        pd.testing.assert_frame_equal(read.summary()[columns], result.summary()[columns])
        tables = (
            own.drop(columns="row").reset_index(drop=True) for own in (read.predictions, table)
        )
        pd.testing.assert_frame_equal(*tables, check_dtype=False)


def test_a_feature_named_like_a_role_is_left_alone(output):
    table = pd.DataFrame({"y_true": TRUE, "y_pred": SAID, "fold": FOLD})
    table.to_csv("a.csv")
    table.assign(weight=RISK, time=ROW, id=1).to_csv("features.csv")
    assert output("report features.csv") == output("report a.csv")


@pytest.mark.parametrize("name", ["weight", "group", "time", "margin", "task", "pos_label"])
def test_a_column_joined_to_the_predictions_is_left_alone(output, name):
    table = cvagg.evaluate(GaussianNB(), X, NOISY[:, 0] > 0).predictions
    table.to_csv("a.csv")
    table.assign(**{name: np.arange(90) // 9}).to_csv("joined.csv")
    assert output("report joined.csv") == output("report a.csv")


@pytest.mark.parametrize(
    ("run", "options"),
    [
        ("regression", "--weight weight --group group"),
        ("ordered", "--time time"),
        ("whole numbers", "--task regression"),
        ("other positive", "--pos-label 0"),
    ],
)
def test_an_export_of_version_0_2_reads_back_with_options(output, capsys, run, options):
    model, y, settings = RUNS[run]
    table = cvagg.evaluate(model, X, y, **{"cv": 3, **settings}).predictions
    table.to_csv("new.csv")
    last = ["weight", "group", "time", "task", "pos_label"]
    table[sorted(table, key=last.__contains__)].to_csv("a.csv")
    assert output(f"report a.csv {options}") == output("report new.csv")


@pytest.mark.parametrize("columns", [["id", "model"], ["id", "learner"], ["model"]])
def test_stacked_models_are_not_read_as_one(error, columns):
    table = pd.DataFrame({"y_true": TRUE, "y_pred": SAID, "fold": FOLD, "id": range(120)})
    stack = pd.concat([table.assign(model=name, learner=name) for name in "ab"]).sample(frac=1)
    stack[["y_true", "y_pred", "fold", *columns]].to_csv("a.csv")
    assert f"--model {columns[-1]}." in error("report a.csv")


def test_the_model_of_a_car_is_no_stacked_model(document):
    table = {"y_true": TRUE, "y_pred": SAID, "fold": FOLD, "model": RNG.choice(["a", "b"], 120)}
    for more in [{}, {"id": range(120)}]:
        pd.DataFrame(table | more).to_csv("a.csv")
        assert document("report a.csv")["n_rows"] == 120


def test_naming_the_usual_column_keeps_the_scores_beside_it(output):
    cvagg.evaluate(LogisticRegression(), X, NOISY[:, 0] > 0).predictions.to_csv("a.csv")
    assert output("report a.csv --pred y_pred") == output("report a.csv")


def test_a_table_of_predictions_pairs_with_its_saved_result(document):
    cv = RepeatedKFold(n_splits=3, n_repeats=2)
    result = cvagg.evaluate(Ridge(), DATED, NOISY[:, 0], cv=cv)
    result.save("a.cvagg")
    result.predictions.to_csv("b.csv")
    assert document("compare a.cvagg b.csv")["pairwise"][0]["difference"] == pytest.approx(0)
