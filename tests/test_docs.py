"""Run every example, and every `python` and `console` block of the manual."""

import doctest
import importlib
import inspect
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import cvagg

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
def test_example_runs(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs_and_shows_its_real_output(page, capsys):
    """A `text` block is the output of the block before it."""
    names, printed, text = {"__name__": "__main__"}, "", page.read_text(encoding="utf-8")
    for kind, block in BLOCK.findall(text):
        if kind == "python":
            exec(compile(block, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif kind == "console":
            script = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.MULTILINE))
            done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed = done.stdout
        else:
            assert block.strip() in printed


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "cvagg").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("module", MODULES)
def test_docstring_examples_show_their_real_output(module):
    flags = doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS
    assert not doctest.testmod(importlib.import_module(module), optionflags=flags).failed


AS_IN_SKLEARN = {
    "EarlyStopping.predict",
    "EarlyStopping.score",
    "ShippedModel.decision_function",
    "ShippedModel.predict",
    "ShippedModel.predict_proba",
    "ShippedModel.score",
    "PooledCV.split",
    "PooledCV.get_n_splits",
}


def public_callables():
    for name in cvagg.__all__:
        yield (public := getattr(cvagg, name))
        for base in getattr(public, "__mro__", ()):
            own = vars(base).items() if base.__module__.startswith("cvagg") else ()
            yield from (m for key, m in own if key[0] != "_" and inspect.isfunction(m))


def test_public_names_have_an_example_and_describe_their_parameters():
    assert [name for name in cvagg.__all__ if ">>>" not in getattr(cvagg, name).__doc__] == []
    undescribed = [
        (public.__qualname__, name)
        for public in public_callables()
        if inspect.isfunction(public) and public.__qualname__ not in AS_IN_SKLEARN
        for name in inspect.signature(public).parameters
        if name != "self" and name not in public.__doc__.partition("Parameters")[2]
    ]
    assert undescribed == []


def test_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    members = [name for name in dir(cvagg.CVResult) if not name.startswith("_")]
    assert [name for name in [*cvagg.__all__, *members] if f"`{name}" not in reference] == []


def test_a_report_on_stored_predictions_does_not_import_sklearn():
    report = "str(cvagg.from_predictions([0, 1], [0, 1]))"
    code = f"import cvagg, sys; {report}; print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
