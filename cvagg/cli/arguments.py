"""The command's arguments and help. Only the standard library is imported here."""

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..core import __version__
from ..io.tables import WORKBOOKS

_EXAMPLES = """examples:
  cvagg report predictions.csv
  cvagg report churn.csv --true churned --pred guess --fold split --score p --pos-label yes
  cvagg report sales.parquet --time day --period month --metric mae --html sales.html
  cvagg report fold1.csv fold2.csv fold3.csv --score p --threshold 0.3 --by site
  cvagg compare old.csv new.csv --id customer --metric f1 --format markdown
  cvagg compare forecasts.csv --true y --pred ARIMA LightGBM --fold cutoff --time ds"""
_FILE_HELP = "CSV, TSV, Parquet, ARFF, a workbook or a saved result; - is standard input"
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".arff", ".gz", ".bz2", ".zst"} | WORKBOOKS
_TASKS = ["classification", "regression", "binary", "multiclass", "multilabel"]
OPTION_OF_ARGUMENT = {
    "y_true": "--true",
    "y_pred": "--pred",
    "y_score": "--score",
    "pos_label": "--pos-label",
    "sample_weight": "--weight",
    "groups": "--group",
    "row": "--id",
    "scoring": "--metric",
    **{name: f"--{name}" for name in ("fold", "repeat", "time", "task", "threshold")},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def read_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse and check the arguments. A mistake is a `ValueError`."""
    options = _parser().parse_args(argv)
    _recover_files(options)
    if len({Path(file).resolve() for file in options.files}) < len(options.files):
        raise ValueError("A file is named twice. Name each once.")
    options.metric = [name for item in options.metric for name in item.split(",") if name] or None
    if options.period and (options.fold or not options.time):
        raise ValueError("--period cuts the --time column into folds. Pass --time and no --fold.")
    try:
        "".encode(options.encoding)
    except LookupError:
        raise ValueError(f"There is no --encoding {options.encoding}. Try cp1252.") from None
    fields = re.findall("%[^%]", options.time_format or "")
    if len({*fields}) < len(fields):
        raise ValueError("--time-format names a field twice. A month is %m, and a minute %M.")
    _protect_inputs(options)
    return options


def _recover_files(options: argparse.Namespace) -> None:
    """Take back the files from an option of several words, as in `--pred guess a.csv`."""
    for words in (options.true, options.pred, options.score, options.metric):
        if not options.files and len(words) > 1 and _is_file(words[-1]):
            first = next(n for n in range(1, len(words)) if all(map(_is_file, words[n:])))
            options.files, words[first:] = words[first:], []
    if not options.files:
        raise ValueError(
            "Name a FILE. Put it first, as some options take all the words after them. See "
            f"cvagg {options.command} --help."
        )


def _is_file(word: str) -> bool:
    return word == "-" or os.path.exists(word)


def _protect_inputs(options: argparse.Namespace) -> None:
    taken = [Path(file) for file in options.files]
    for option, path in [("--save", options.save), ("--html", options.html)]:
        if path is None:
            continue
        if any(_same_file(path, other) for other in taken):
            raise ValueError(f"{option} {path} would overwrite another argument. Use a new name.")
        # As in `--html *.csv`, where the shell hands the option a file of predictions.
        if path.suffix.lower() in _TABLE_SUFFIXES | ({".cvagg"} if option == "--html" else set()):
            suffix = ".html" if option == "--html" else ".cvagg"
            raise ValueError(f"{option} {path} is named like an input. End the name in {suffix}.")
        taken.append(path)


def _same_file(a: Path, b: Path) -> bool:
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def _output_path(text: str) -> Path:
    return Path(text).expanduser()


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = _Parser(
        prog="cvagg",
        description="Pooled cross-validation metrics, from predictions made by any tool.",
        epilog=_EXAMPLES,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"cvagg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in {
        "report": "score one model, whose folds are in one file or in one file each",
        "compare": "rank models that were tested on the same folds, and test the gaps",
    }.items():
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.\nA table has one row for each prediction.",
            usage="%(prog)s FILE... [options]",
            prog=f"cvagg {name}",
            epilog=_EXAMPLES,
            formatter_class=layout,
        )
        command.add_argument("files", nargs="*", metavar="FILE", help=_FILE_HELP)
        _add_columns(command, compares=name == "compare")
        _add_reading(command)
        _add_scoring(command)
        _add_output(command)
    return parser


def _add_columns(command: argparse.ArgumentParser, compares: bool) -> None:
    add = command.add_argument_group("columns of a table").add_argument
    each = ", or model" * compares
    for option, purpose in {
        "--true": "the true labels or values (default: y_true); a column for each output",
        "--pred": f"the predictions (default: y_pred); a column for each output{each}",
        "--score": f"probabilities or margins; one column, or one for each class{each}",
        **({"--model": "the model of each row, where several are stacked"} if compares else {}),
    }.items():
        add(option, metavar="COL", nargs="+", action="extend", default=[], help=purpose)
    command.set_defaults(model=[])
    for option, purpose in {
        "--fold": "the fold that tested each row (default: fold, if there is one)",
        "--repeat": "the repeat of cross-validation (default: repeat, if there is one)",
        "--id": "each row's name: a row counts once however often it was tested",
        "--group": "rows that belong together, such as one patient's",
        "--time": "each row's date, time or step",
        "--weight": "each row's weight in the scores",
    }.items():
        add(option, metavar="COL", help=purpose)


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading a table").add_argument
    add("--task", choices=_TASKS, metavar="TASK", help=f"one of {', '.join(_TASKS)}")
    add("--pos-label", metavar="LABEL", help="the positive class (default: 1 or true)")
    add("--period", help="make a fold of each day, week, month, ... of --time")
    add("--text-labels", action="store_true", help="take every label as a class, even 1.5 or NA")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where 1,234 could be either")
    add("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where dates are ambiguous")


def _add_scoring(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("scoring")
    for option, word, purpose in [
        ("--metric", "NAME", "such as f1, f1_macro, roc_auc or rmse; compare ranks by the first"),
        ("--by", "COL", "also score each subgroup of these columns, with intervals"),
    ]:
        group.add_argument(
            option, metavar=word, nargs="+", action="extend", default=[], help=purpose
        )
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--threshold", type=float, metavar="T", help="predict the positive class from this score up"
    )
    add(
        "--tune",
        nargs="?",
        const="",
        metavar="METRIC",
        help="find the best threshold (default: for f1), and score it on held-out folds",
    )


def _add_output(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("output").add_argument
    add("--format", choices=["text", "json", "csv", "markdown"], default="text", help="of stdout")
    add("--html", metavar="OUT", type=_output_path, help="also write one self-contained page")
    add("--save", metavar="OUT", type=_output_path, help="also save the result, for later use")
