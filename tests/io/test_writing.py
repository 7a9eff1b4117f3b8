import csv
import io
import os

import numpy as np
import pandas as pd
import pytest

import cvagg
from cvagg.cli import main

RESULT = cvagg.from_predictions([0, 1, 1], [0, 1, 0])
SAFE = {
    **{label: f"'{label}" for label in ["=1+1", "+a", "-2+3", "@x", " =1"]},
    **{label: label for label in ["-1", "a\r=1", "é"]},
}


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    (tmp_path / "out").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        RESULT.save(tmp_path / "out")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_a_link_and_permissions_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    RESULT.save(link)
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert cvagg.load(real).predictions.equals(RESULT.predictions)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.out"):
        RESULT.export_confusion_matrix(tmp_path / "absent" / "out.csv")


def test_formulas_stay_text_in_a_file(tmp_path):
    result = cvagg.from_predictions([*SAFE], [*SAFE])
    result.export_confusion_matrix(tmp_path / "out.csv")
    header, *rows = rows_of((tmp_path / "out.csv").read_bytes().decode())
    assert header[1:] == [row[0] for row in rows] == [SAFE[label] for label in result.labels]
    assert [row[1:] for row in rows] == np.eye(8, dtype=int).astype(str).tolist()


def test_formulas_stay_text_and_numbers_stay_numbers_in_what_the_command_prints(tmp_path, capsys):
    y = np.arange(8) + 0.25
    results = {name: cvagg.from_predictions(y, y - 0.5, tags={"=note": name}) for name in SAFE}
    cvagg.compare(results, scoring="neg_mae").save(tmp_path / "all.cvagg")
    assert main(["compare", str(tmp_path / "all.cvagg"), "--format", "csv"]) == 0
    header, *rows = rows_of(capsys.readouterr().out)
    found = pd.DataFrame(rows, columns=header)[["model", "'=note", "pooled", "rank"]]
    assert found.to_numpy().tolist() == [
        [safe, safe, "-0.5", "1"] for _, safe in sorted(SAFE.items())
    ]

    pd.DataFrame({"y_true": y, "y_pred": y, "=site": "a"}).to_csv(tmp_path / "a.csv", index=False)
    assert main(["report", str(tmp_path / "a.csv"), "--by", "=site", "--format", "csv"]) == 0
    assert rows_of(capsys.readouterr().out)[0][0] == "'=site"
