"""The command's arguments and help. Only the standard library is imported here."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from ..core.version import __version__

_EXAMPLES = """examples:
  cvagg report predictions.csv
  cvagg report churn.csv --true churned --pred guess --fold split --score p --pos-label yes
  cvagg report sales.parquet --time day --period month --metric mae --html sales.html
  cvagg compare old.csv new.csv --id customer --metric f1 --format markdown"""
_FILE_HELP = "CSV, TSV, Parquet or a saved result; - is standard input"
_TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".gz", ".bz2", ".zst"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.endswith("required: FILE"):
            message += ". Put it first: --metric and --score take all the words after them"
        raise ValueError(f"{message}. See {self.prog} --help.")


def read_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Parse and check the arguments. A mistake is a `ValueError`."""
    options = _parser().parse_args(argv)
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
    for name, purpose, count in [
        ("report", "score one model: pooled values, fold means, intervals and checks", 1),
        ("compare", "rank models that were tested on the same folds, and test the gaps", "+"),
    ]:
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.\nA table has one row for each prediction.",
            usage=f"%(prog)s FILE{'' if count == 1 else ' FILE...'} [options]",
            prog=f"cvagg {name}",
            epilog=_EXAMPLES,
            formatter_class=layout,
        )
        command.add_argument("files", nargs=count, metavar="FILE", help=_FILE_HELP)  # type: ignore[arg-type]
        _add_columns(command)
        _add_reading(command)
        _add_output(command, can_save=name == "report")
    return parser


def _add_columns(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("columns of a table")
    for option, purpose in {
        "--true": "the true labels or values (default: y_true)",
        "--pred": "the predicted labels or values (default: y_pred)",
        "--fold": "the fold that tested each row (default: fold, if there is one)",
        "--repeat": "the repeat of cross-validation (default: repeat, if there is one)",
        "--group": "rows that belong together, such as one patient's",
        "--time": "each row's date, time or step",
        "--weight": "each row's weight in the scores",
        "--id": "each row's name; pairs the rows of files that differ in order",
    }.items():
        group.add_argument(option, metavar="COL", help=purpose)
    group.add_argument(
        "--score",
        metavar="COL",
        nargs="+",
        action="extend",
        default=[],
        help="probabilities or margins: the positive class's, or one named for each class",
    )


def _add_reading(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("reading a table").add_argument
    add("--pos-label", metavar="LABEL", help="the positive class (default: 1 or true)")
    add("--period", help="make a fold of each day, week, month, ... of --time")
    add("--text-labels", action="store_true", help="take labels such as 1.5 as classes")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where 1,234 could be either")
    add("--time-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, where dates are ambiguous")


def _add_output(command: argparse.ArgumentParser, can_save: bool) -> None:
    add = command.add_argument_group("output").add_argument
    add(
        "--metric",
        metavar="NAME",
        nargs="+",
        action="extend",
        help="such as f1, f1_macro, mcc, roc_auc or rmse; compare ranks by the first",
    )
    add("--format", choices=["text", "json", "csv", "markdown"], default="text", help="of stdout")
    add("--html", metavar="OUT", type=_output_path, help="also write one self-contained page")
    command.set_defaults(save=None)
    if can_save:
        add("--save", metavar="OUT", type=_output_path, help="also save the result, for later use")
