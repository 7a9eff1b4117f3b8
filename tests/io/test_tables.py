import csv
import gzip
import io
import uuid
from contextlib import nullcontext, suppress
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from cvagg.io.tables import open_table

CLEAN = "y_true,y_pred,score\nNA,café,0.5\nbig dog,NA,1234.25\ncafé,café,-3\n"
SEMICOLONS = CLEAN.replace(",", ";")
SPELLINGS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "typeset": CLEAN.replace("1234", "1\xa0234").replace("-", "\u2212").replace("g d", "g\xa0d"),
    "header as words": CLEAN.replace("y_true,y_pred,score", "Y True , Y_PRED,Score "),
    "title": "Score,,\nmade on Monday; by me\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\nbig", "\n\n,,\n  \nbig") + ",,\n\n",
    "empty lines": CLEAN.replace("\nbig", "\n\n,,\r\n\nbig"),
    "spaced quotes": CLEAN.replace(",café", ', "café"'),
    "split accents": CLEAN.replace("é,0", "e\u0301,0"),
    "trailing separators": CLEAN.replace("5\n", "5,\n"),
    "line break in the header": CLEAN.replace("y_pred", '"y\npred"'),
    "row names": "y_true\ty_pred\tscore\n"
    "1\tNA\tcafé\t.5\n2\tbig dog\tNA\t1234.25\n3\tcafé\tcafé\t-3",
    "write.table": '"y_true" "y_pred" "score"\n"1" "NA" "café" 0.5\n"2" "big dog" "NA" 1234.25\n'
    '"3" "café" "café" -3\n',
    "percentages": CLEAN.replace("0.5", "50.0%").replace("-3", "-300 %"),
    "joined files": CLEAN.replace("\nbig", "\ny_true,y_pred,score\nbig"),
}


@pytest.fixture
def read(tmp_path):
    def cells(text, *names, decimal=None):
        (tmp_path / "a.csv").write_bytes(text.encode())
        return replace(open_table(str(tmp_path / "a.csv"), names).read(names), decimal=decimal)

    return cells


def two_columns(truth, predicted):
    return "t;p\n" + "".join(f"{t};{p}\n" for t, p in zip(truth, predicted, strict=True))


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_of_a_file_gives_the_same_values(read, text):
    cells = read(text, "y_true", "y_pred", "score")
    truth, predicted = cells.outcomes(["y_true", "y_pred"])
    assert (list(truth), list(predicted)) == (["NA", "big dog", "café"], ["café", "NA", "café"])
    assert cells.numbers("score").tolist() == [0.5, 1234.25, -3]


@pytest.mark.parametrize(
    ("truth", "predicted", "expected"),
    [
        ("1 0", "1.0 0.00", [[1, 0], [1, 0]]),
        ("TRUE false", "1 True", [[True, False], [True, True]]),
        ("1 other", "1.0 other", [["1", "other"], ["1", "other"]]),
        ("01 10", "1 10", [["01", "10"], ["01", "10"]]),
        ("007 7", "7 007", [["007", "7"], ["7", "007"]]),
        ("None NA", "NA None", [["None", "NA"], ["NA", "None"]]),
        ("+ " * 99 + "-", "+ " * 100, [["+"] * 99 + ["-"], ["+"] * 100]),
        ("sum total", "total total", [["sum", "total"], ["total", "total"]]),
        ("a A", "A a", [["a", "A"], ["A", "a"]]),
        ("A- A+ A", "A A A", [["A-", "A+", "A"], ["A", "A", "A"]]),
        ("11.0% 2.5%", "9% 0.5", [[0.11, 0.025], [0.09, 0.5]]),
        ("1,5 2", "2 3", [[1.5, 2.0], [2.0, 3.0]]),
        (f"{2**60} {2**60 + 1}", f"{2**60} " * 2, [[str(2**60), str(2**60 + 1)], [str(2**60)] * 2]),
    ],
)
def test_truth_and_predictions_are_read_together(read, truth, predicted, expected):
    cells = read(two_columns(truth.split(), predicted.split()), "t", "p")
    assert repr([column.tolist() for column in cells.outcomes(["t", "p"])]) == repr(expected)


@pytest.mark.parametrize(
    ("classes", "odd", "fault"),
    [
        *(
            (["no", "yes", "maybe"], odd, "missing value")
            for odd in ("NA", "#N/A", "?", "null", "-")
        ),
        (["0", "1"], "NaN", "missing value"),
        (["0", "1"], "error", "is a word"),
        (["no", "yes"], "Yes", "spelling.*'yes'"),
        (["no", "yes"], "\uff59es", "spelling.*'yes'"),
        (["no show", "came", "late"], "no_show", "spelling.*'no show'"),
    ],
)
@pytest.mark.parametrize("columns", ["t", "p", "tp"])
def test_a_stray_label_is_a_class_only_on_request(read, classes, odd, fault, columns):
    labels = {"t": classes * 30, "p": classes * 30}
    for name in columns:
        labels[name][7] = labels[name][20] = odd
    cells = read(two_columns(*labels.values()), "t", "p")
    with pytest.raises(ValueError, match=f"'{columns[0]}'.*line 9 .*{fault}.*--text-labels"):
        cells.outcomes(["t", "p"])
    assert [list(own) for own in cells.outcomes(["t", "p"], as_text=True)] == [*labels.values()]


@pytest.mark.parametrize(
    ("truth", "predicted", "fault"),
    [
        (["a", "b", "c"] * 9, ["a", "b", "NA"] * 9, "missing value"),
        (["no", "yes", "Yes"] * 9, ["no", "yes", "Yes"] * 9, "another spelling"),
        (["no", "yes"] * 2, ["no", "yes", "no", "yse"], "neither"),
    ],
)
def test_being_frequent_is_not_enough_to_be_a_class(read, truth, predicted, fault):
    with pytest.raises(ValueError, match=fault):
        read(two_columns(truth, predicted), "t", "p").outcomes(["t", "p"])


@pytest.mark.parametrize(
    "labels", [["NA", *(f"land {n}" for n in range(99))], ["None"] * 6 + ["mild"] * 94]
)
def test_a_class_named_like_a_marker_reads_if_it_is_common_in_both_columns(read, labels):
    cells = read(two_columns(labels, labels[::-1]), "t", "p")
    assert list(cells.outcomes(["t", "p"])[0]) == labels


@pytest.mark.parametrize(
    ("rare", "slip"), [("yse", True), ("**yes**", True), ("grade 2", False), ("other", False)]
)
@pytest.mark.parametrize("predicted_too", [False, True])
def test_a_lone_near_twin_of_a_large_class_is_a_slip(read, rare, slip, predicted_too):
    labels = ["no", "yes", "grade 1"] * 10
    cells = read(two_columns([rare, *labels], [rare if predicted_too else "no", *labels]), "t", "p")
    with pytest.raises(ValueError, match="slip for 'yes'") if slip else nullcontext():
        assert cells.outcomes(["t", "p"])[0][0] == rare


def test_among_small_classes_a_near_twin_is_just_another(read):
    labels = ["bat", *["cat", "dog", "owl"] * 4]
    assert list(read(two_columns(labels, labels), "t", "p").outcomes(["t", "p"])[0]) == labels


@pytest.mark.parametrize("opening", ['"so', ' "so', '"so" he said'])
def test_quotes_in_an_unquoted_tsv_swallow_no_rows(read, opening):
    notes = ["plain"] * 60
    notes[10], notes[30] = opening, 'it was"'
    text = "t\tnote\tp\n" + "".join(f"{n}\t{note}\t{n}\n" for n, note in enumerate(notes))
    assert read(text, "t", "p").numbers("p").tolist() == [*range(60)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("t,p\n\n", "no rows"),
        ("a;b\n1;2", "'t'.*'a', 'b'"),
        ("t,p,t\n1,1,1", "2 columns.*'t'"),
        ('Title\nt,p,note\n1,1,"a\nb"\n\n,1,c', "'t'.*blank.*line 6"),
        ("t,p,id\n1,1,a\n\n,,\n,,b", "'t'.*blank.*line 5"),
        ("t,p\n1,1\n1,0,5", "line 3 has 3"),
        ("t,p,id\n1,1,a\n1,0", "line 3 has 2"),
        ('t,p,note\n1,1,a\n0,0,"b\n1,1,c', "quote.*line 3"),
        ('t,p,note\n1,1,"a\n0,0,b\n1,1,c"', "quote.*line 2.*line 3"),
        ("t;p\n1;0;5\n1;1;5", "line 2 has 3"),
        ("t,p\n1,0,5\n2,1,5", "line 2 has 3"),
        ("id,t,p\na,1,1\nb,1,0\nTotal,2,1\n", "'Total'.*line 4"),
        ("t,p\n1.5,1\n2.5,2\nn/a,3", "'n/a'.*'t'.*line 4.*number"),
        ("t,p\n$1.50,$2.50\n$3.50,$4.25", "line 2.*not a number"),
        ("t;p\n850;900\n1.234;999", "'1.234'.*'t'.*line 3.*--decimal"),
    ],
)
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, "t", "p").outcomes(["t", "p"])


def test_the_decimal_mark_comes_from_the_user_or_another_column(read):
    assert read("w;s\n1.234;0,5", "w", "s").numbers("w").tolist() == [1234]
    assert read("w;s\n1.234;1", "w", decimal=".").numbers("w").tolist() == [1.234]
    assert read("w;s\n1,234;1", "w", decimal=",").numbers("w").tolist() == [1.234]


def test_ids_keep_their_leading_zeros(read):
    ids = [*map(str, range(900))]
    assert read("\n".join(["id", *ids]), "id").names("id").tolist() == [*range(900)]
    assert read("\n".join(["id", *ids, "007"]), "id").names("id").tolist() == [*ids, "007"]


def test_a_word_among_numbered_folds_is_refused(read):
    with pytest.raises(ValueError, match=r"'#N/A' .* line 4"):
        read("fold\n1\n2\n#N/A", "fold").names("fold", are_folds=True)


@pytest.mark.parametrize(
    "layout", ["%F", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y"]
)
def test_dates_in_any_clear_spelling(read, layout):
    days = pd.to_datetime(["2024-05-02", "2024-01-31", "2024-05-02"])
    assert list(read("\n".join(["day", *days.strftime(layout)]), "day").times("day")) == list(days)


@pytest.mark.parametrize("first", ["3:00:00 PM", "12:00:00 AM", "9:30:00 am"])
def test_a_twelve_hour_clock(read, first):
    written = [f"1/15/2024 {first}", "1/16/2024 11:00:00 AM"]
    assert list(read("\n".join(["at", *written]), "at").times("at")) == [
        *map(pd.Timestamp, written)
    ]


def test_parquet_periods_and_uuids(tmp_path):
    months, ids = (
        pd.period_range("2024-01", periods=2, freq="M"),
        [uuid.UUID(int=n) for n in (9, 5)],
    )
    table = pa.Table.from_pandas(pd.DataFrame({"month": months}))
    kind = pa.uuid() if hasattr(pa, "uuid") else pa.binary(16)
    pq.write_table(
        table.append_column("id", pa.array([i.bytes for i in ids], kind)), tmp_path / "a"
    )
    cells = open_table(str(tmp_path / "a"), []).read(["month", "id"])
    assert list(cells.times("month")) == list(months.to_timestamp())
    assert list(cells.names("id")) == [i.hex for i in ids]


def test_unclear_dates_need_their_layout(read):
    cells = read("day\n01/01/2024\n01/02/2024", "day")
    with pytest.raises(ValueError, match=r"line 3.*day.*month.*--time-format"):
        cells.times("day")
    assert cells.times("day", "%d/%m/%Y")[1] == pd.Timestamp("2024-02-01")


def test_compressed_text_is_read_up_to_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "a.csv.gz"
    path.write_bytes(gzip.compress(b"t\n" + b"1\n" * 1000))
    assert len(open_table(str(path), ["t"]).read(["t"]).places) == 1000
    monkeypatch.setattr("cvagg.io.tables.MAX_TEXT_BYTES", 1000)
    with pytest.raises(ValueError, match=r"limit.* 1,000"):
        open_table(str(path), ["t"])


@given(
    rows=st.lists(st.tuples(*[st.text('a,;"\n\té ').map("<{}>".format)] * 2), min_size=1),
    separator=st.sampled_from(",;\t|"),
)
def test_what_python_writes_is_read_back(read, rows, separator):
    csv.writer(buffer := io.StringIO(), delimiter=separator).writerows([("t", "p"), *rows])
    lines = buffer.getvalue().splitlines()
    assume(len(lines) == len(rows) + 1 or any(line.count(separator) != 1 for line in lines))
    columns = read(buffer.getvalue(), "t", "p").columns
    assert list(zip(*(column.to_pylist() for column in columns.values()), strict=True)) == rows


@settings(max_examples=100)
@given(body=st.text('01,,,..\n\n\r" -ae\0é', max_size=30))
def test_any_text_gives_full_columns_or_a_refusal(read, body):
    with suppress(ValueError):
        cells = read(f"t,p\n{body}", "t", "p")
        assert {len(column) for column in cells.outcomes(["t", "p"])} == {len(cells.places)}
