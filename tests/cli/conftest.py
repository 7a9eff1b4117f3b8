import json

import pytest

from cvagg.cli import main


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def output(capsys):
    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return out

    return run


@pytest.fixture
def document(output):
    return lambda line: json.loads(output(f"{line} --format json"), parse_constant=pytest.fail)


@pytest.fixture
def error(capsys):
    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        assert (status, out, err.count("\n")) == (2, "", 1)
        return err

    return run
