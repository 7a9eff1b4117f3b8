"""The `cvagg` command and its arguments. Only the standard library is imported here."""

import argparse
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence
from os.path import exists, expanduser, isfile, realpath
from typing import Any, NoReturn

from ..core import __version__

_COMMANDS = {
    "report": "score one model, whose folds are in one file or in one file each",
    "compare": "rank models that were tested on the same folds, and test the gaps",
}
_EXAMPLES = """examples:
  cvagg report predictions.csv
  cvagg report churn.csv --true churned --pred guess --fold split --score p --pos-label yes
  cvagg report sales.parquet --time day --period month --metric mae --html sales.html
  cvagg report fold1.csv fold2.csv fold3.csv --score p --threshold 0.3 --by site
  cvagg compare old.csv new.csv --id customer --metric f1 --format markdown
  cvagg compare forecasts.csv --true y --pred ARIMA LightGBM --fold cutoff --time ds"""
_INPUT_NAME = r"(?i)\.(cvagg|csv|tsv|txt|parquet|arff|gz|bz2|zst|xls[xmb]?|ods)$"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command.

    Parameters
    ----------
    argv : sequence of str, optional
        The arguments. By default, those of the process.

    Returns
    -------
    int
        The exit status: 0, or 2 after an error, which is one line on standard error.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    try:
        options = _read_arguments(argv)
        from .commands import run  # late, so that --help need not wait for pandas

        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            try:
                print(run(options).rstrip("\n"), flush=True)
            finally:  # a warning may explain the error
                for message in dict.fromkeys(str(warning.message) for warning in caught):
                    _say("warning", message)
        return 0
    except BrokenPipeError:  # as after `| head`; Python would complain again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except MemoryError:
        _say("error", "Out of memory. Evaluate a sample, or save the needed columns as Parquet.")
    except OSError as error:
        _say("error", f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except (ValueError, ImportError) as error:
        _say("error", str(error))
    return 2


def _say(level: str, message: str) -> None:
    line = "".join(c if c.isprintable() else " " for c in message)
    print(f"cvagg: {level}: {line}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}. See {self.prog} --help.")


def _read_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse and check the arguments. A mistake is a `ValueError`."""
    options = _parser().parse_args(argv)
    # An option of several words also takes the files after it, as in `--pred guess a.csv`.
    for words in (
        [] if options.files else (options.true, options.pred, options.score, options.metric)
    ):
        while len(words) > 1 and (words[-1] == "-" or exists(words[-1])):
            options.files = [words.pop(), *options.files]
    if not options.files:
        raise ValueError(
            "Name a FILE. Put it first, as some options take all the words after them. See "
            f"cvagg {options.command} --help."
        )
    taken = {*map(_identity, options.files)}
    if len(taken) < len(options.files):
        raise ValueError("A file is named twice. Name each once.")
    if options.period and (options.fold or not options.time):
        raise ValueError("--period cuts the --time column into folds. Pass --time and no --fold.")
    if re.search(r"(%[^%]).*\1", options.time_format or ""):
        raise ValueError("--time-format names a field twice. A month is %m, and a minute %M.")
    outputs = [("--save", options.save, ".cvagg"), ("--html", options.html, ".html")]
    for option, path, suffix in (output for output in outputs if output[1]):
        if _identity(path) in taken:
            raise ValueError(f"{option} {path} would overwrite another argument. Use a new name.")
        # As in `--html *.csv`, where the shell hands the option a file of predictions.
        if re.search(_INPUT_NAME, path) and not path.lower().endswith(suffix):
            raise ValueError(f"{option} {path} is named like an input. End the name in {suffix}.")
        taken.add(_identity(path))
    options.metric = [name for item in options.metric for name in item.split(",") if name] or None
    return options


def _identity(path: str) -> object:
    """Return what is the same for all the names of one file, even if it does not exist yet."""
    return (os.stat(path).st_dev, os.stat(path).st_ino) if isfile(path) else realpath(path)


def _parser() -> argparse.ArgumentParser:
    layout: Any = {"epilog": _EXAMPLES, "formatter_class": argparse.RawDescriptionHelpFormatter}
    about = "Pooled cross-validation metrics, from predictions made by any tool."
    parser = _Parser("cvagg", description=about, **layout)
    parser.add_argument("--version", action="version", version=f"cvagg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in _COMMANDS.items():
        about = f"{purpose.capitalize()}.\nA table has one row for each prediction."
        command = commands.add_parser(name, help=purpose, description=about, **layout)
        command.usage = "%(prog)s FILE... [options]"
        _add_options(command, compares=name == "compare")
    return parser


def _add_options(command: argparse.ArgumentParser, compares: bool) -> None:
    kinds = "CSV, TSV, Parquet, ARFF, a workbook or a saved result; - is standard input"
    command.add_argument("files", nargs="*", metavar="FILE", help=kinds)
    command.set_defaults(model=[])
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    each = ", or model" if compares else ""

    add = command.add_argument_group("columns of a table").add_argument
    for option, purpose in {
        "--true": "the true labels or values (default: y_true); a column for each output",
        "--pred": f"the predictions (default: y_pred); a column for each output{each}",
        "--score": f"probabilities or margins; one column, or one for each class{each}",
        **({"--model": "the model of each row, where several are stacked"} if compares else {}),
    }.items():
        add(option, metavar="COL", **several, help=purpose)
    for option, purpose in {
        "--fold": "the fold that tested each row (default: fold, if there is one)",
        "--repeat": "the repeat of cross-validation (default: repeat, if there is one)",
        "--id": "each row's name: a row counts once however often it was tested",
        "--group": "rows that belong together, such as one patient's",
        "--time": "each row's date, time or step",
        "--weight": "each row's weight in the scores",
    }.items():
        add(option, metavar="COL", nargs=1, help=purpose)

    add = command.add_argument_group("reading a table").add_argument
    tasks = ["classification", "regression", "binary", "multiclass", "multilabel"]
    add("--task", choices=tasks, metavar="TASK", help="one of %(choices)s")
    add("--pos-label", metavar="LABEL", help="the positive class (default: 1 or true)")
    add("--period", help="make a fold of each day, week, month, ... of --time")
    add("--text-labels", action="store_true", help="take every label as a class, even 1.5 or NA")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where 1,234 could be either")
    add("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where dates are ambiguous")

    scoring = command.add_argument_group("scoring")
    add = scoring.add_argument
    add("--metric", metavar="NAME", **several, help="such as f1 or mae; compare ranks by the first")
    add("--by", metavar="COL", **several, help="also score these subgroups, with intervals")
    add = scoring.add_mutually_exclusive_group().add_argument
    add("--threshold", type=float, metavar="T", help="predict positive from this score up")
    tune = "find the best threshold (default: for f1), and score it on held-out folds"
    add("--tune", nargs="?", const="", metavar="METRIC", help=tune)

    add = command.add_argument_group("output").add_argument
    add("--format", choices=["text", "json", "csv", "markdown"], default="text", help="of stdout")
    add("--html", metavar="OUT", type=expanduser, help="also write one self-contained page")
    add("--save", metavar="OUT", type=expanduser, help="also save the result")
