"""Put the library's messages, which speak Python, in terms of options and the lines of files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ..result import CVResult

OPTIONS = {
    "y_true": "--true",
    "y_pred": "--pred",
    "y_score": "--score",
    "pos_label": "--pos-label",
    "sample_weight": "--weight",
    "groups=": "--group=",
    "row=": "--id=",
    "scoring=": "--metric=",
    **{
        f"{name}=": f"--{name}="
        for name in ("fold", "repeat", "time", "task", "period", "threshold")
    },
}
# Users' labels are quoted. The words in task='regression' and in calls are not theirs.
_QUOTED = r"""((?<!\w)(?<!task=)(?<!\w\()(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w))"""
_IN_SENTENCE = r"(?:[^.?]|[.?](?=\S))"
_PYTHON = (
    rf"(?:\b(?:{'|'.join(dir(CVResult))})\(|\b(?:cvagg|pandas|sklearn)\.\w|\bfrom_predictions"
    r"|error_score|use evaluate|with subset|an array|make_scorer)"
)
# In order: a pattern of the library's wording, and the command's in its place.
_REWORDINGS = {
    r"\bby\('(\w+)'\)": r"--by \1",
    r"\btask='(\w+)'": r"--task \1",
    r"summary\(\[.*?\]\)": "--metric f1_macro",
    r"at_threshold\(([\d.]+)\)": r"--threshold \1",
    r"tune_threshold\(pos_label=.*?\)": "--tune and --pos-label",
    r"tune_threshold\(\)": "--tune",
    r"tune_threshold\('(\w+)'\)": r"--tune \1",
    r"segments\[(.*?)\]": r"--by \1",
    r"See class_report\(\)[^.]*": "Pass --html for a plot of it",
    r"(Use the same rows and cv|Evaluate both on the same y)[^.]*": (
        "Give both the same rows, in one order or named by --id"
    ),
    r"Evaluate one with the other[^.]*": "Compare predictions that were made on the same folds",
    # What only a program can do is left out: from its clause on, or else its whole sentence.
    rf"(, or|, such as|, as in| or in) (?=[^,.?]*{_PYTHON}){_IN_SENTENCE}*": "",
    rf"(^|(?<=[.?]) )(?={_IN_SENTENCE}*{_PYTHON}){_IN_SENTENCE}*[.?]?": "",
    r" The drop-ins [^.]*\.": "",
    **{rf"(?<![\w-]){name}(?!\w)": option for name, option in OPTIONS.items()},
    r"(--[a-z-]+)=(?=[\s,.:]|$)": r"\1",
}


def translate(message: str, place: Callable[[int], str] | None = None) -> str:
    """Reword a message, but nothing that it quotes. `place` says where a row is in its file."""
    pieces = re.split(_QUOTED, message)
    prose = "".join(f"\0{n}\0" if n % 2 else piece for n, piece in enumerate(pieces))
    for python, command in _REWORDINGS.items():
        prose = re.sub(python, command, prose)
    if place:
        prose = re.sub(r"\brow (\d+)", lambda row: place(int(row[1])), prose)
    return re.sub(r"\0(\d+)\0", lambda quote: pieces[int(quote[1])], prose).strip() or message


@contextmanager
def translating(place: Callable[[int], str] | None = None) -> Iterator[None]:
    """Reword the library's refusals within the block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(translate(str(error), place)) from error


@contextmanager
def about(*subjects: str) -> Iterator[None]:
    """Begin an error with the file or model that it is about, if there is only one."""
    try:
        yield
    except (ValueError, OSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValueError(f"{subjects[0]}: {reason}" if len(subjects) == 1 else reason) from error
