"""`cvagg report` and `cvagg compare`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..result import CVResult
from .formats import FORMATS
from .inputs import read_results
from .wording import reworded

if TYPE_CHECKING:
    from ..comparison import Comparison


def run(options: Namespace) -> str:
    """Write the files that were asked for, and return what to print."""
    if options.command == "compare" and len({*options.files}) < max(2, len(options.files)):
        raise ValueError("compare needs two or more files, each named once.")
    results = list(read_results(options))
    metrics = options.metric and [n for item in options.metric for n in item.split(",") if n]
    try:
        results = [result.with_scoring(metrics) for result in results] if metrics else results
        shown = results[0] if options.command == "report" else _compare(results, options)
        output = FORMATS[options.format](shown)
    except ValueError as error:
        raise ValueError(reworded(str(error))) from error
    if options.save:
        results[0].save(options.save)
    if options.html:
        shown.to_html(options.html)
    return output


def _compare(results: list[CVResult], options: Namespace) -> "Comparison":
    from ..comparison import compare  # late: a report has no use for the engine that it imports

    stems = [Path(path).stem for path in options.files]
    names = stems if len({*stems}) == len(stems) else options.files
    try:
        return compare(dict(zip(names, results, strict=True)))
    except ValueError as error:
        if options.id or "cannot be compared" not in str(error):
            raise
        raise ValueError(f"{error} If only the order of rows differs, pass --id.") from error
