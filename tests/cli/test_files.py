"""Each format's own traps, and tables that hold more, or less, than one model's tests."""

import gzip
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import cvagg

RNG = np.random.default_rng(0)
RISK = RNG.random(40).round(3)
TRUE, SAID = (np.where(cut < RISK, "yes", "no") for cut in (RNG.random(40), 0.5))
ROWS = pd.DataFrame({"y_true": TRUE, "y_pred": SAID, "fold": np.arange(40) % 4, "p": RISK})
ROWS["site"] = np.repeat(["north", "south"], 20)
TIDY = pd.DataFrame({".pred_no": 1 - RISK, ".pred_yes": RISK, ".row": np.arange(40) + 1})
TIDY = TIDY.assign(**{".pred_class": SAID}, sold=TRUE, id=[f"Fold{n}" for n in ROWS.fold])
ASKED = "--score p --pos-label yes --by site --metric f1 brier"


@pytest.fixture
def clean(output):
    ROWS.to_csv("clean.csv", index=False)
    return output(f"report clean.csv {ASKED}")


def test_json_reads_as_csv_does_whatever_the_other_keys_hold(output, clean):
    extras = [[0.5, 1], {"a": "}"}, float("nan"), "text", 3] * 8
    rows = [
        row | {"id": [n], "extra": extras[n], "case": 10**20 + n}
        for n, row in enumerate(ROWS.to_dict("records"))
    ]
    lines = "\r\n\n".join(map(json.dumps, rows))
    Path("a.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    Path("unnamed").write_text(lines)
    Path("list.json").write_text(json.dumps(rows, indent=2))
    for file in ["a.jsonl.gz", "unnamed --id case", "list.json"]:
        assert output(f"report {file} {ASKED}") == clean


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"y_true": 1, "y_pred"', "JSON.*line 3"),
        ('{"y_true": 1}', "'y_pred' is blank at row 2"),
        ('{"y_true": 1, "y_pred": NaN}', "'NaN'.*row 2.*missing"),
        ("[1, 1]", "JSON.*line 3"),
    ],
)
def test_a_fault_in_json_is_named_with_its_place(error, last, message):
    Path("a.jsonl").write_text(f'{{"y_true": 0, "y_pred": 0}}\n\n{last}')
    assert re.search(message, error("report a.jsonl"))


def test_lists_are_not_taken_as_labels(error):
    Path("a.jsonl").write_text('{"y_true": [0, 1], "y_pred": [1, 1]}\n' * 3)
    assert "'y_true' holds lists" in error("report a.jsonl")


def test_a_merged_cell_holds_for_each_of_its_rows(output, clean):
    ROWS.set_index(["site", ROWS.index]).to_excel("a.xlsx", startrow=2)
    book = openpyxl.load_workbook("a.xlsx")
    assert book.active.merged_cells.ranges
    book.active["A1"] = "A title"
    for cells in ("A1:F1", "X90:X91"):
        book.active.merge_cells(cells)
    book.create_sheet("empty")
    book.save("a.xlsx")
    assert output(f"report a.xlsx {ASKED}") == clean


def test_a_spreadsheets_error_is_shown(error):
    ROWS.astype(object).replace(RISK[3], "#DIV/0!").to_excel("a.xlsx")
    assert re.search("'#DIV/0!'.*row 5", error(f"report a.xlsx {ASKED}"))


def test_an_ods_file_is_refused_only_if_rows_are_merged(document, error):
    def write(spanned):
        cell = '<table:table-cell office:value-type="string" office:string-value="{}"{}/>'
        rows = [[("y_true", ""), ("y_pred", "")], [("a", ""), ("a", "")]]
        rows.append([("b", f' table:number-rows-spanned="{spanned}"'), ("a", "")])
        cells = ("".join(cell.format(*own) for own in row) for row in rows)
        body = "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
        with zipfile.ZipFile("a.ods", "w") as file:
            file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
            file.writestr("content.xml", f'<table:table table:name="s">{body}</table:table>')

    write(1)
    assert document("report a.ods")["confusion_matrix"] == [[1, 0], [1, 0]]
    write(2)
    assert re.search(r"merged cells.*\.xlsx", error("report a.ods"))


ARFF = r"""% it's a run
@relation 'a \"run\"'
@attribute y_true {'isn\'t', '5\%', café}  % a comment
@attribute	y_pred {'isn\'t', '5\%', café}
@attribute 'date of test' date
@attribute note string
@attribute w integer
@data
'isn\'t', 'isn\'t', 2024-01-01T10:00:00, "50% done", 1.5 % what's this?
'5\%',café,2024-02-01T10:00:00,?,2
{0 café, 1 café, 2 2024-02-02T10:00:00, 4 4}
"""


def test_arff_with_escapes_comments_dates_and_a_sparse_row(document):
    Path("a.arff").write_text(ARFF, encoding="utf-8", newline="\r\n")
    found = document("report a.arff --weight w --time date_of_test --period month")
    assert (found["labels"], found["folds"]) == (["5%", "café", "isn't"], ["2024-01", "2024-02"])
    assert found["confusion_matrix"] == [[0, 2, 0], [0, 4, 0], [0, 0, 1.5]]


@pytest.mark.parametrize("row", ["café,café,?,?,1,{5}", "{0 café}, {5}", "café,café,?,?,1,5"])
def test_arff_drops_no_weight_and_no_surplus_cell(error, row):
    Path("a.arff").write_text(ARFF + row, encoding="utf-8")
    assert re.search("line 12.*instance weight", error("report a.arff"))


@pytest.mark.parametrize("kind", [pa.string_view(), pa.large_string()], ids=str)
def test_parquets_kinds_of_text(document, kind):
    stack = pd.concat([ROWS.assign(m="a"), ROWS.assign(m="b", y_pred=TRUE)])
    columns = {name: pa.array([*stack[name]], kind) for name in ("y_true", "y_pred", "m", "site")}
    pq.write_table(pa.table(columns), "a.parquet")
    ranking = document("compare a.parquet --model m --by site --metric accuracy")["ranking"]
    assert [row["pooled"] for row in ranking] == [1, np.mean(TRUE == SAID)]


@pytest.mark.parametrize("option", ["--by site", "--group site", "--fold site"])
@pytest.mark.parametrize("slip", ["North", "north."])
def test_a_second_spelling_splits_no_subgroup(document, error, option, slip):
    ROWS.assign(site=ROWS.site.mask(ROWS.index == 0, slip)).to_csv("a.csv")
    assert re.search(
        f"'{slip}'.*line 2.*of 'north'.*--text-labels", error(f"report a.csv {option}")
    )
    assert document(f"report a.csv {option} --text-labels")["n_rows"] == 40


def test_names_that_only_look_alike_stay_apart(document):
    site, case = ["1_23", "12_3", "a", "A"] * 10, [f"{a}{n}" for a in ("x", "X") for n in range(20)]
    ROWS.assign(site=site, case=case).to_csv("a.csv")
    assert len(document("report a.csv --by site --id case --metric accuracy")["by"]) == 4


def test_text_labels_leave_a_regression_its_numbers(document):
    pd.DataFrame({"y_true": RISK, "y_pred": 0.5, "gas": ["CO", "Co"] * 20}).to_csv("a.csv")
    found = document("report a.csv --by gas --text-labels --task regression --metric mae")["by"]
    expected = np.abs(RISK - 0.5).reshape(20, 2).mean(axis=0)
    assert [row["mae"] for row in found] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["Apparent", "AllData"])
def test_predictions_on_the_training_data_are_not_pooled(error, name):
    pd.concat([TIDY, TIDY.assign(id=name)]).to_csv("a.csv")
    assert re.search(f"'{name}'.*line 42.*training data", error("report a.csv --true sold"))


def test_a_races_finishers_are_ranked_and_the_others_named(document):
    raced = {"few": TIDY[ROWS.fold < 2], "first": TIDY, "more": TIDY[ROWS.fold < 3]}
    line = "compare a.csv --true sold --model .config --metric accuracy"
    notes = [
        "Left out, with 2 of the 4 folds that 'first' has: 'few'.",
        "Left out, with 3 of the 4 folds that 'first' has: 'more'.",
    ]
    pd.concat(raced, names=[".config"]).to_csv("a.csv")
    alone = document(line)
    assert (alone["metrics"]["accuracy"]["pooled"], alone["n_rows"]) == (np.mean(TRUE == SAID), 40)
    assert {*notes} <= {*alone["notes"]}
    raced |= {"best": TIDY.assign(**{".pred_class": TRUE}), "fixed": TIDY.assign(id="all")}
    pd.concat(raced, names=[".config"]).to_csv("a.csv")
    found = document(line)
    assert [row["model"] for row in found["ranking"]] == ["best", "first", "fixed"]
    assert {*notes} <= {*found["notes"]}


def test_scores_are_read_only_if_something_needs_them(document, error):
    TIDY.assign(**{".pred_yes": TIDY[".pred_yes"].mask(ROWS.index == 7)}).to_csv("a.csv")
    line = "report a.csv --true sold --pos-label yes"
    found = document(f"{line} --metric accuracy f2")["metrics"]
    assert found["accuracy"]["pooled"] == np.mean(TRUE == SAID)
    for need in ["gini", "f1 --threshold 0", "f1 --tune", "f1 --save out", "f1 --html out"]:
        assert "blank at line 9" in error(f"{line} --metric {need}")
    TIDY.drop(columns=".pred_class").to_csv("a.csv")
    assert document(f"{line} --metric accuracy f2")["metrics"] == found


def test_the_ends_of_an_interval_are_no_scores(document):
    ends = {".pred": RISK / 2, ".pred_lower": 0, ".pred_upper": 1}
    TIDY[[".row", "id"]].assign(y_true=RISK, **ends).to_csv("a.csv")
    mae = document("report a.csv")["metrics"]["mae"]["pooled"]
    assert mae == pytest.approx(metrics.mean_absolute_error(RISK, RISK / 2))


@pytest.mark.parametrize(
    "line",
    [
        "report a.csv --true p --pred P",
        "report a.csv --true y_pred",
        "report a.csv --pred y_true",
        "report a.csv --score y_true",
        "compare a.csv --pred y_pred y_true",
    ],
)
def test_the_truth_is_not_scored_against_itself(error, line):
    ROWS.to_csv("a.csv")
    assert "both the truth and a prediction" in error(line)


def test_a_tables_own_index_shows_stacked_models(document, error):
    stack = pd.concat([ROWS.assign(learner=name, vector=[[0, 1]] * 40) for name in "ab"])
    stack.to_csv("a.csv")
    stack.to_parquet("a.parquet")
    stack.to_excel("a.xlsx")
    for file in ("a.csv", "a.parquet", "a.xlsx"):
        assert "--model learner." in error(f"report {file}")
    stack.reset_index(drop=True).to_csv("a.csv")  # these may be 80 rows of a balanced design
    assert document("report a.csv")["n_rows"] == 80


def test_ids_and_models_show_a_stack_that_a_race_left_uneven(error):
    pd.concat([ROWS.assign(model="a"), ROWS[ROWS.fold < 2].assign(model="b")]).to_csv("a.csv")
    assert "--model model." in error("report a.csv")


def test_a_json_list_may_follow_a_blank_line(output, clean):
    Path("a.json").write_text("\n" + ROWS.to_json(orient="records", indent=1))
    assert output(f"report a.json {ASKED}") == clean


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)], ids=repr)
@pytest.mark.parametrize("index", [None, np.arange(40)[::-1], [*"abcd"] * 10], ids=type)
def test_predictions_pair_with_their_saved_result_though_rows_are_untested(document, cv, index):
    X = RISK[:, None] if index is None else pd.DataFrame(RISK, index)
    result = cvagg.evaluate(GaussianNB(), X, TRUE, cv=cv)
    result.save("p.cvagg")
    result.predictions.to_csv("p.csv")
    [pair] = document("compare p.csv p.cvagg --metric accuracy --by fold")["pairwise"]
    assert pair["difference"] == 0


def test_time_folds_without_dates_keep_their_headline(document):
    groups = np.arange(40) % 10  # as the units, so few in a fold would have the AUC pooled
    result = cvagg.evaluate(GaussianNB(), RISK[:, None], TRUE, cv=TimeSeriesSplit(3), groups=groups)
    result.predictions.to_csv("p.csv")
    auc = document("report p.csv")["metrics"]["roc_auc"]
    assert auc["headline"] == pytest.approx(auc["mean"]) == result.headline("roc_auc")
    assert auc["headline"] != pytest.approx(auc["pooled"])
