"""The command speaks of its options and of lines, and leaves users' labels alone."""

import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cvagg
from cvagg.cli import main

RNG = np.random.default_rng(0)
RISK = RNG.random(400) ** 4
ROWS = pd.DataFrame(
    {
        "truth": (RNG.random(400) < RISK / 2) * 1,
        "guess": (RISK > 0.95) * 1,
        "risk": RISK,
        "reversed": 1 - RISK,
        "confidence": np.maximum(RISK, 1 - RISK),
        "never": 0,
        "rare": (np.arange(400) % 49 == 0) * 1,
        "fold": np.arange(400) % 5,
        "many": np.arange(400) % 20,
        "case": np.arange(400) // 2,
        "day": pd.date_range("2024-01-01", periods=400),
        "minus": -1,
    }
).assign(word=lambda rows: np.where(rows.truth, "yes", "no"), said="no", pred_0=RISK)
PYTHON = re.compile(
    r"\w\(|(?<![\w-])\w+=|\b(y_true|y_pred|y_score|pos_label|sample_weight|cv|subset|estimators?)\b"
    r"|pandas|sklearn|from_predictions|make_scorer|\brow \d"
)


@pytest.fixture(autouse=True)
def files(scratch_folder):
    ROWS.to_csv("a.csv", index=False)
    ROWS[::-1].to_csv("backwards.csv", index=False)
    ROWS[1:].to_csv("fewer.csv", index=False)
    ROWS.assign(fold=np.arange(400) // 80).to_csv("blocks.csv", index=False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("report a.csv --true truth --pred never --score risk", "--tune"),
        ("report a.csv --true rare --pred never --metric accuracy", "--metric f1_macro"),
        ("report a.csv --true truth --score reversed", "--pos-label"),
        ("report a.csv --true truth --score risk --time day --weight risk", "by --weight"),
        ("report a.csv --true many --pred fold", "--html"),
        ("report a.csv --true word --pred said", "--pos-label"),
        ("report a.csv --true word --pred said --metric f1", "--pos-label"),
        ("report a.csv --true word --score risk", "--score"),
        ("report a.csv --true truth --score risk --metric f1", "--threshold 0.5"),
        ("report a.csv --true truth --pred guess --metric brier", "--score"),
        ("report a.csv --true truth --pred risk", "--task regression"),
        ("report a.csv --true risk --pred reversed --task regression --metric f1", "--task class"),
        ("report a.csv --true truth --pred guess --score confidence", "--score contradicts"),
        ("report a.csv --true truth --score pred_0", "--score"),
        ("report a.csv --true word --score risk reversed", "--score has columns"),
        ("report a.csv --true truth --pred guess --weight minus", "--weight .* line 2"),
        ("report a.csv --true truth --pred guess --by group", "--group"),
        ("report a.csv --true truth --pred guess --id case", r"--id .* line \d+ and at line"),
        ("report a.csv --true truth --pred guess --metric nonsense", "no metric 'nonsense'"),
        ("report a.csv --true truth --pred guess --time many --period month", "--period"),
        ("report a.csv --true truth --pred guess --time day --period 3m", "--period"),
        ("compare a.csv backwards.csv --true truth --pred guess", "--id"),
        ("compare a.csv fewer.csv --true truth --pred guess", "same rows"),
        ("compare a.csv blocks.csv --true truth --pred guess", "same folds"),
    ],
)
def test_no_output_names_a_python_call(capsys, line, expected):
    main(line.split())
    printed = " ".join("".join(capsys.readouterr()).split())
    assert re.search(expected, printed)
    assert not PYTHON.search(printed)


def test_the_page_and_the_json_give_the_commands_advice(document):
    found = document("report a.csv --true truth --pred never --score risk --html page.html")
    advice = [check["advice"] for check in found["checks"]]
    assert any("--tune" in text for text in advice)
    page = html.unescape(Path("page.html").read_text(encoding="utf-8"))
    assert all(text in page and not PYTHON.search(text) for text in advice)


@pytest.mark.parametrize("label", ["y_pred", "row 3", "it's pos_label", "See by('fold'). Or not"])
def test_a_label_that_reads_like_python_is_left_alone(output, error, label):
    pd.DataFrame({"y_true": [label, "z"] * 9, "y_pred": "z", "p": 0.5}).to_csv("b.csv")
    assert f"--pos-label, one of {label!r}, 'z'" in " ".join(output("report b.csv").split())
    assert f"--pos-label, one of {label!r}, 'z'" in error("report b.csv --score p")


def test_models_keep_names_that_read_like_python(output, error):
    ROWS.assign(y_true=ROWS.truth, y_pred=0, y_score=ROWS.guess).to_csv("y_true.csv")
    printed = output("compare y_true.csv --pred y_pred y_score")
    assert "y_pred: " in printed
    assert "--pred" not in printed
    assert "y_true.csv: model risk: --pred" in error("compare y_true.csv --pred y_pred risk")


def test_python_keeps_its_own_words_after_the_command_has_run(output):
    output("report a.csv --true truth --pred guess")
    with pytest.raises(ValueError, match=r"y_pred .* row 1"):
        cvagg.from_predictions([0, 1], [0, 0.5])
