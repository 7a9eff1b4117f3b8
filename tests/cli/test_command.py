import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import cvagg

RNG = np.random.default_rng(0)
SCORE = RNG.random(120).round(4)
ROWS = pd.DataFrame(
    {
        "id": [f"c{n}" for n in range(120)],
        "y_true": (RNG.random(120) < SCORE) * 1,
        "y_pred": (SCORE > 0.5) * 1.0,
        "fold": np.arange(120) % 4,
        "p": SCORE,
        "w": RNG.integers(1, 5, 120) / 2,
        "shop": np.arange(120) % 20,
        "day": pd.date_range("2024-01-01", periods=120),
    }
)
RIVAL = ROWS.assign(y_pred=(SCORE > 0.8) * 1)


@pytest.fixture(autouse=True)
def files(scratch_folder):
    ROWS.to_csv("a.csv", index=False)


def write(truth, predicted, name="b.csv", **more):
    pd.DataFrame({"y_true": truth, "y_pred": predicted, **more}).to_csv(name, index=False)


def test_a_report_has_scikit_learns_numbers(document):
    found = document("report a.csv --score p --weight w --group shop")
    for name, function, column in [
        ("f1", metrics.f1_score, "y_pred"),
        ("roc_auc", metrics.roc_auc_score, "p"),
    ]:
        parts = [ROWS, *(part for _, part in ROWS.groupby("fold"))]
        expected = [function(part.y_true, part[column], sample_weight=part.w) for part in parts]
        scores = found["metrics"][name]
        assert [scores["pooled"], *scores["fold_scores"]] == pytest.approx(expected)
    matrix = metrics.confusion_matrix(ROWS.y_true, ROWS.y_pred, sample_weight=ROWS.w)
    assert (found["labels"], found["confusion_matrix"]) == ([0, 1], matrix.tolist())


def test_every_kind_of_file_gives_one_report(output):
    ROWS.to_parquet("a.parquet")
    ROWS.to_csv("a.tsv.gz", sep="\t")
    ROWS.to_csv("excel.csv", sep=";", decimal=",", encoding="utf-16", date_format="%d.%m.%Y")
    options = "--score p --weight w --time day --period month --id id --metric mcc brier"
    expected = output(f"report a.csv {options} --save kept")
    assert "4 time folds" in expected
    assert "weighted by --weight" in expected
    for file in ["a.parquet", "a.tsv.gz", "excel.csv --encoding utf-16"]:
        assert output(f"report {file} {options}") == expected
    assert output("report kept") == expected
    assert cvagg.load("kept").predictions.index.tolist() == ROWS["id"].tolist()


@pytest.mark.parametrize("labels", [["no", "yes"], [2, 7], [True, False], ["01", "02"]])
def test_the_positive_class_is_named_as_it_is_written(document, labels):
    truth, predicted = (np.array(labels)[c.astype(int)] for c in (ROWS.y_true, ROWS.y_pred))
    write(truth, predicted, p=SCORE)
    found = document(f"report b.csv --pos-label {labels[1]} --score p")
    assert found["pos_label"] == labels[1]
    assert found["metrics"]["f1"]["pooled"] == pytest.approx(
        metrics.f1_score(ROWS.y_true, ROWS.y_pred)
    )
    assert found["metrics"]["brier"]["pooled"] == pytest.approx(np.mean((ROWS.y_true - SCORE) ** 2))
    assert found["metrics"]["f1"]["std"] is None


def test_score_columns_are_bound_by_name(document):
    chances, truth = RNG.dirichlet([1, 1, 1], 60), np.array(["a", "b", "c"] * 20)
    pd.DataFrame(chances, columns=["p_a", "p_b", "p_c"]).assign(y_true=truth).to_csv("b.csv")
    found = document("report b.csv --score p_c p_a p_b")["metrics"]["log_loss"]["pooled"]
    assert found == pytest.approx(metrics.log_loss(truth, chances))


def test_regression_as_csv(output):
    write(SCORE * 100, ROWS.w)
    table = pd.read_csv(io.StringIO(output("report b.csv --format csv --metric mae,r2")))
    expected = [f(SCORE * 100, ROWS.w) for f in (metrics.mean_absolute_error, metrics.r2_score)]
    assert table["pooled"].tolist() == pytest.approx(expected)


def test_users_text_stays_text(output):
    labels = ["a|b", "<b>*x*", "[l](u)"] * 2
    for name in ("=b.csv", "@c.csv"):
        write(labels, labels, name)
    header = r"| true \\ predicted | \<b\>\*x\* | \[l\](u) | a\|b |"
    assert header in output("report =b.csv --format markdown")
    table = pd.read_csv(io.StringIO(output("compare =b.csv @c.csv --format csv")))
    assert table["model"].tolist() == ["'=b", "'@c"]


def test_compare_pairs_rows_by_id(document, output, error):
    RIVAL.to_csv("b.csv")
    expected = document("compare a.csv b.csv --metric f1")
    gap = metrics.f1_score(ROWS.y_true, ROWS.y_pred) - metrics.f1_score(ROWS.y_true, RIVAL.y_pred)
    assert expected["pairwise"][0]["difference"] == pytest.approx(gap)
    output("report b.csv --save b.cvagg")
    assert document("compare a.csv b.cvagg --metric f1") == expected
    RIVAL.sample(frac=1, random_state=0).to_parquet("b.parquet")
    assert "--id" in error("compare a.csv b.parquet")
    assert document("compare a.csv b.parquet --metric f1 --id id") == expected
    assert re.search(r"again.*line 22", error("compare a.csv b.csv --id shop"))
    RIVAL.replace("c7", "x").to_csv("b.csv")
    assert re.search(r"'a' and 'b'.*second lacks 'c7'", error("compare a.csv b.csv --id id"))


@pytest.mark.parametrize("command", ["report a.csv", "compare a.csv b.csv"])
def test_html_is_written_beside_the_printout(output, command):
    RIVAL.to_csv("b.csv")
    f1 = f"{metrics.f1_score(ROWS.y_true, ROWS.y_pred):.4f}"
    assert f1 in output(f"{command} --html out.html")
    assert f1 in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "--help"),
        ("report absent.csv", "absent.csv: No such file"),
        ("report absent.cvagg", "absent.cvagg: No such file"),
        ("report a.xlsx", "a.xlsx: No such file"),
        ("report a.csv --fold split", "no column 'split'"),
        ("report a.csv --metric f1_makro", "'f1_makro'.*'f1_macro'"),
        ("report a.csv --metric roc_auc", "--score"),
        ("report a.csv --pos-label yes", "--pos-label='yes'.*labels"),
        ("report a.csv --pred p", "--pred.*fraction.*line 2"),
        ("report a.csv --period month", "--time"),
        ("report a.csv --encoding rot13", "--encoding"),
        ("report a.csv --time day --time-format %d/%m_%H:%m", "a field twice"),
        ("report latin.csv", "--encoding cp1252"),
        ("report cut.parquet", "damaged"),
        ("report a.csv --save absent/run.cvagg", "absent/run.cvagg: No such file"),
        ("compare a.csv", "two or more"),
        ("report a.csv ./a.csv", "named twice"),
        ("report --metric f1", "Name a FILE"),
        ("report a.csv --pred y_pred shop", "cvagg compare"),
        ("report a.csv --threshold 0.5", "--score"),
        ("report a.csv --score p --threshold 0.5 --tune", "not allowed with"),
        ("report a.csv --model shop", "Run cvagg compare"),
        ("report a.csv --by nothing", "no column 'nothing'"),
        ("report a.csv --true shop --task binary", "two classes"),
        ("report a.csv --id shop", "use --group"),
        ("compare a.csv --pred y_pred shop --score p", "same number"),
        ("report latin.arff", "ARFF file is damaged"),
        ("report latin.xlsx", "workbook is damaged"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(error, line, message):
    Path("latin.csv").write_text("y_true,y_pred\né,é\n", encoding="cp1252")
    for name in ("latin.arff", "latin.xlsx"):
        Path(name).write_text("y_true,y_pred\n1,1\n")
    Path("cut.parquet").write_bytes(ROWS.to_parquet()[:-9])
    assert re.search(message, error(line))


@pytest.mark.parametrize(
    "outputs", ["--save ./a.csv", "--html twin", "--html other.csv", "--save x --html x"]
)
def test_an_output_never_takes_the_place_of_an_input(error, outputs):
    Path("twin").hardlink_to("a.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert outputs.split()[-2] in error(f"report a.csv {outputs}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("line", ["--help", "--version", "report --help"])
def test_help_imports_nothing_heavy(line):
    command = [sys.executable, "-X", "importtime", "-m", "cvagg", *line.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {entry.split()[-1] for entry in done.stderr.splitlines()}
    assert "cvagg" in done.stdout
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "sklearn"}


def test_comparing_files_imports_no_scikit_learn():
    RIVAL.to_csv("b.csv")
    command = [sys.executable, "-X", "importtime", "-m", "cvagg", "compare", "a.csv", "b.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "sklearn" not in {entry.split()[-1] for entry in done.stderr.splitlines()}


def test_standard_input(output, monkeypatch):
    with open("a.csv") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert output("report -") == output("report a.csv")


def pooled(document, metric):
    return document["metrics"][metric]["pooled"]


def test_files_may_follow_an_option_of_several_words(output):
    assert output("report --pred y_pred a.csv") == output("report a.csv")


@pytest.mark.parametrize("fold", ["none", "own", "zero"])
def test_a_file_for_each_fold(document, error, fold):
    for k, part in ROWS.groupby("fold"):
        part = (
            part.drop(columns="fold") if fold == "none" else part.assign(fold=k * (fold == "own"))
        )
        part.to_parquet("3.parquet") if k == 3 else part.to_csv(f"{k}.csv")
    line = "report 0.csv 1.csv 2.csv 3.parquet --score p"
    found, expected = document(line)["metrics"], document("report a.csv --score p")["metrics"]
    for name, scores in expected.items():
        assert found[name]["fold_scores"] == pytest.approx(scores["fold_scores"])
    part.assign(p="x").to_csv("2.csv")
    assert "line 2 of 2.csv" in error(line)


def test_files_with_the_same_folds_are_repeats(output):
    RIVAL.to_csv("b.csv")
    assert "120 rows, 8 folds in 2 repeats" in output("report a.csv b.csv --id id")


def test_models_as_columns_or_stacked_compare_as_files_do(document):
    rival = RIVAL.assign(p=SCORE**2)
    rival.to_csv("b.csv")
    expected = document("compare a.csv b.csv --score p --metric brier f1")["ranking"]
    ROWS.assign(a=ROWS.y_pred, b=rival.y_pred, q=rival.p).to_csv("wide.csv")
    assert (
        document("compare wide.csv --pred a b --score p q --metric brier f1")["ranking"] == expected
    )
    pd.concat([ROWS.assign(m="a"), rival.assign(m="b")[::-1]]).to_csv("long.csv")
    line = "compare long.csv --model m --id id --score p --metric brier f1"
    assert document(line)["ranking"] == [pytest.approx(row) for row in expected]
    ROWS.assign(a=ROWS.p, b=rival.p).drop(columns="y_pred").to_csv("scores.csv")
    assert document("compare scores.csv --score a b --metric brier")["ranking"] == expected


def test_inputs_that_do_not_go_together_are_refused(output, error):
    output("report a.csv --save a.cvagg")
    assert "cannot change" in error("report a.cvagg --pos-label 0")
    assert "no other columns" in error("report a.cvagg --by shop")
    assert "joined" in error("report a.cvagg a.csv")
    ROWS[1:].to_csv("fewer.csv")
    assert "120 and 119" in error("compare fewer.csv a.csv --id id")
    for name in ("b.csv", "c.csv"):
        ROWS.assign(repeat=np.arange(120) // 60).to_csv(name)
    assert "same folds" in error("report b.csv c.csv")
    ROWS.assign(p=[[0.5, 0.5]] * 120).to_parquet("lists.parquet")
    assert "holds lists" in error("report lists.parquet --score p")


def test_a_saved_comparison_is_shown_again(output):
    RIVAL.to_csv("b.csv")
    assert output("compare a.csv b.csv --save both.cvagg") == output("compare both.cvagg")


def test_a_threshold_and_a_tuned_one(document):
    cut = document("report a.csv --score p --threshold 0.3")
    assert pooled(cut, "f1") == pytest.approx(metrics.f1_score(ROWS.y_true, SCORE >= 0.3))
    result = cvagg.from_predictions(ROWS.y_true, y_score=SCORE, fold=ROWS.fold)
    for option, metric in [("--tune", "f1"), ("--tune mcc", "mcc")]:
        expected = result.tune_threshold(metric).held_out.pooled(metric)
        assert pooled(document(f"report a.csv --score p {option}"), metric) == expected


def test_the_tuned_metric_is_shown_beside_those_asked_for(document):
    assert [*document("report a.csv --score p --metric gini --tune f2")["metrics"]] == [
        "gini",
        "f2",
    ]


def test_models_are_not_turned_round_for_their_numbers(error):
    ROWS.assign(score_0=SCORE, score_1=SCORE**2).to_csv("b.csv")
    assert "may mean the class 0" in error("compare b.csv --score score_0 score_1")
    ROWS.assign(y_true=np.where(ROWS.y_true, "yes", "no"), no=SCORE, yes=SCORE).drop(
        columns="y_pred"
    ).to_csv("b.csv")
    assert "different classes" in error("compare b.csv --score no yes --pos-label yes")


def test_the_fold_column_may_also_be_the_group_or_the_time(output):
    assert "4 groups, 4 folds" in output("report a.csv --group fold")
    assert "4 time folds" in output("report a.csv --time fold")


def test_subgroups_fit_the_terminal_and_reach_a_comparisons_page(output):
    assert max(map(len, output("report a.csv --score p --by shop").splitlines())) <= 110
    RIVAL.to_csv("b.csv")
    output("compare a.csv b.csv --by fold --metric f1 --html out.html")
    assert "f1 by fold" in Path("out.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("dropped", [[], ["fold"]], ids=["folds", "a fixed model"])
def test_subgroups_follow_the_ids_of_files_in_another_order(document, dropped):
    ROWS.assign(half=ROWS.shop < 10).to_csv("a.csv")
    rival = RIVAL.assign(half=ROWS.shop < 10).drop(columns=dropped)
    found = []
    for table in (rival, rival.sample(frac=1, random_state=0)):
        table.to_csv("b.csv")
        by = document("compare b.csv a.csv --id id --by half --metric recall --html out.html")["by"]
        page = Path("out.html").read_text(encoding="utf-8")
        found.append(re.search(r"(?s)recall by half</h2>.*?</table>", page)[0])
        expected = [metrics.recall_score(p.y_true, p.y_pred) for _, p in rival.groupby("half")]
        assert [row["recall"] for row in by if row["model"] == "b"] == pytest.approx(expected)
    assert found[0] == found[1]


def test_subgroups_with_intervals(document, output):
    site = np.array(["north", "south", ""])[np.arange(120) % 3]
    ROWS.assign(site=site).to_csv("b.csv")
    found = {row["site"]: row for row in document("report b.csv --by site --metric recall")["by"]}
    for name, part in ROWS.groupby(site):
        row = found[name or "(missing)"]
        assert row["recall"] == pytest.approx(metrics.recall_score(part.y_true, part.y_pred))
        assert row["recall_low"] < row["recall"] < row["recall_high"]
    assert "By site and fold" in output("report b.csv --by site fold --html out.html")
    assert output("report b.csv --by site --format csv").startswith("site,n_rows")


def test_the_metric_or_the_task_decides_before_the_values(document):
    write([0, 0, 1, 0], [0.1, 0.2, 0.4, 0.1])
    for option in ("--metric mae", "--task regression"):
        assert pooled(document(f"report b.csv {option}"), "mae") == pytest.approx(0.25)
    write(np.arange(500) % 300, np.arange(500) % 300)
    for option in ("--metric accuracy", "--task classification"):
        assert len(document(f"report b.csv {option}")["labels"]) == 300


def test_a_multilabel_table(document):
    scores = RNG.random((60, 2))
    truth, said = (RNG.random((60, 2)) < scores) * 1, (scores > 0.5) * 1
    names = ["is_cat", "is_dog", "said_cat", "said_dog", "first", "second"]
    pd.DataFrame(np.c_[truth, said, scores], columns=names).to_csv("b.csv")
    found = document(
        "report b.csv --true is_cat is_dog --pred said_dog said_cat --score first second"
    )
    assert (found["task"], found["labels"]) == ("multilabel", ["cat", "dog"])
    assert pooled(found, "f1_macro") == pytest.approx(
        metrics.f1_score(truth, said, average="macro")
    )
    assert pooled(found, "roc_auc") == pytest.approx(metrics.roc_auc_score(truth, scores))


def test_a_workbook_reads_as_its_sheet_would(output, error):
    options = "--score p --time day --period month"
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"note": ["made on Monday"]}).to_excel(book, sheet_name="about")
        ROWS.to_excel(book, sheet_name="first", startrow=2)
    assert output(f"report a.xlsx {options}") == output(f"report a.csv {options}")
    with pd.ExcelWriter("a.xlsx", mode="a") as book:
        ROWS.assign(y_pred=ROWS.y_pred.mask(ROWS.index == 5)).to_excel(
            book, sheet_name="second", startrow=2
        )
    assert "'first', 'second' look alike" in error("report a.xlsx")
    assert "blank at row 9" in error("report a.xlsx --sheet second")
    assert "no sheet 'third'" in error("report a.xlsx --sheet third")


def test_advice_names_options_and_no_python(output):
    write(["no"] * 50 + ["yes"] * 10, "no", p_yes=np.r_[SCORE[:50] / 4, SCORE[:10] / 5 + 0.2])
    printed = output("report b.csv --score p_yes") + output(
        "report b.csv --score p_yes --pos-label yes"
    )
    assert "--pos-label" in printed
    assert "--tune" in printed
    assert not re.search(r"\w\(|pos_label", printed)


def test_a_saved_comparisons_model_is_not_lost_to_another_of_its_name(document, output):
    RIVAL.to_csv("b.csv")
    for name in ("old", "new"):
        output(f"compare a.csv b.csv --save {name}.cvagg")
    found = document("compare old.cvagg new.cvagg b.csv")["models"]
    assert {*found} == {"old: a", "old: b", "new: a", "new: b", "b"}


def test_a_score_that_is_no_probability_is_named_as_the_cause(error):
    ROWS.assign(p=100 * SCORE).to_csv("b.csv")
    assert "from 0 to 1" in error("report b.csv --score p --metric brier")
