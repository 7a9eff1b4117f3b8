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

_PURPOSE = "Pooled cross-validation metrics, from predictions made by any tool."
_FILES = "CSV, TSV, JSON lines, Parquet, ARFF, a workbook or a saved result; - is standard input"
_COMMANDS = {
    "report": "score one model, whose folds are in one file or in one file each",
    "compare": "rank models that were tested on the same folds, and test the gaps",
}
_COLUMN = {"metavar": "COL", "nargs": 1}
_COLUMNS = {"metavar": "COL", "nargs": "+", "action": "extend", "default": []}
_OUT = {"metavar": "OUT", "type": expanduser}
_TASKS = ["classification", "regression", "binary", "multiclass", "multilabel"]
# Under each heading of --help, the options with argparse's settings and their meaning.
_OPTIONS: dict[str, dict[str, tuple[Any, str]]] = {
    "columns of a table": {
        "--true": (_COLUMNS, "the true labels or values (default: y_true); one for each output"),
        "--pred": (_COLUMNS, "the predictions (default: y_pred); one for each output, or model"),
        "--score": (_COLUMNS, "probabilities or margins; one, or one for each class or model"),
        "--quantile": (_COLUMN, "each row's level, where a forecast has a row for each quantile"),
        "--model": (_COLUMNS, "for compare: the model of each row, where several are stacked"),
        "--fold": (_COLUMN, "the fold that tested each row (default: fold, if there is one)"),
        "--repeat": (_COLUMN, "the repeat of cross-validation (default: repeat, if there is one)"),
        "--id": (_COLUMN, "each row's name: a row counts once however often it was tested"),
        "--group": (_COLUMN, "rows that belong together, such as one patient's"),
        "--time": (_COLUMN, "each row's date, time or step"),
        "--weight": (_COLUMN, "each row's weight in the scores"),
    },
    "reading a table": {
        "--task": ({"choices": _TASKS, "metavar": "TASK"}, "one of %(choices)s"),
        "--pos-label": ({"metavar": "LABEL"}, "the positive class (default: 1 or true)"),
        "--interval": (
            {"type": float, "metavar": "P"},
            "the share, such as 0.9, that PRED_lower and PRED_upper are meant to hold",
        ),
        "--period": ({}, "make a fold of each day, week, month, ... of --time"),
        "--text-labels": ({"action": "store_true"}, "take every label as written, even 1.5 or NA"),
        "--sheet": ({"metavar": "NAME"}, "the sheet of a workbook"),
        "--encoding": ({"default": "utf-8"}, "such as cp1252 or utf-16 (default: utf-8)"),
        "--decimal": ({"choices": [".", ","], "metavar": "MARK"}, ". or , where 1,234 is unclear"),
        "--time-format": ({"metavar": "FORMAT"}, "such as %%d/%%m/%%Y, where dates are ambiguous"),
    },
    "scoring": {
        "--metric": (_COLUMNS | {"metavar": "NAME"}, "such as f1; compare ranks by the first"),
        "--by": (_COLUMNS, "also score these columns' subgroups, with intervals"),
        "--threshold": ({"type": float, "metavar": "T"}, "predict positive from this score up"),
        "--tune": (
            {"nargs": "?", "const": "", "metavar": "METRIC"},
            "find the best threshold (default: for f1), and score it on held-out folds",
        ),
    },
    "output": {
        "--format": ({"choices": ["text", "json", "csv", "markdown"]}, "of stdout (default: text)"),
        "--html": (_OUT, "also write one self-contained page"),
        "--save": (_OUT, "also save the result, for later use"),
    },
}
_EXAMPLES = """examples:
  cvagg report predictions.csv
  cvagg report churn.csv --true churned --pred guess --fold split --score p --pos-label yes
  cvagg report sales.parquet --time day --period month --metric mae --html sales.html
  cvagg report fold1.csv fold2.csv fold3.csv --score p --threshold 0.3 --by site
  cvagg compare old.csv new.csv --id customer --metric f1 --format markdown
  cvagg compare forecasts.csv --true y --pred ARIMA LightGBM --fold cutoff --time ds"""
_INPUT_NAME = r"(?i)\.(cvagg|csv|tsv|txt|jsonl?|ndjson|parquet|arff|gz|bz2|zst|xls[xmb]?|ods)$"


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
    greedy = [] if options.files else [options.true, options.pred, options.score, options.metric]
    for words in greedy:
        while len(words) > 1 and (words[-1] == "-" or exists(words[-1])):
            options.files = [words.pop(), *options.files]
    taken = {*map(_identity, options.files)}
    refusals = {
        "Name a FILE. Put it first, as some options take all words after them.": not options.files,
        "A file is named twice. Name each once.": len(taken) < len(options.files),
        "--model names several models. Run cvagg compare.": (
            options.model and options.command == "report"
        ),
        "--tune is not allowed with --threshold.": None not in (options.threshold, options.tune),
        "--interval is a share between 0 and 1, such as 0.9.": (
            options.interval is not None and not 0 < options.interval < 1
        ),
        "--period cuts the --time column into folds. Pass --time and no --fold.": (
            options.period and (options.fold or not options.time)
        ),
        "--time-format names a field twice. A month is %m, and a minute %M.": (
            re.search(r"(%[^%]).*\1", options.time_format or "")
        ),
    }
    for message, applies in refusals.items():
        if applies:
            raise ValueError(message)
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
    parser = _Parser("cvagg", description=_PURPOSE, **layout)
    parser.add_argument("--version", action="version", version=f"cvagg {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in _COMMANDS.items():
        about = f"{purpose.capitalize()}.\nA table has one row for each prediction."
        command = commands.add_parser(
            name, help=purpose, description=about, usage="%(prog)s FILE... [options]", **layout
        )
        command.add_argument("files", nargs="*", metavar="FILE", help=_FILES)
        for title, options in _OPTIONS.items():
            group = command.add_argument_group(title)
            for option, (settings, meaning) in options.items():
                group.add_argument(option, help=meaning, **settings)
    return parser
