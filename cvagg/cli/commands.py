"""`cvagg report` and `cvagg compare`."""

import io
from argparse import Namespace
from dataclasses import replace
from typing import Any

import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from ..io.writing import write_csv
from ..report import layouts, tables
from ..report.document import Section
from ..report.printout import describe
from ..result import CVResult, record_of
from ..result.comparison import Comparison
from .inputs import SEGMENTS_OF_A_RESULT, Model, read_models


def run(options: Namespace) -> str:
    """Write the files that were asked for, and return what to print."""
    models = read_models(options)
    if options.command == "compare" and len(models) < 2:
        raise ValueError(
            "compare needs two or more models: a file for each, a column for each as in "
            "--pred A B, or a column that names them as in --model COL."
        )
    results = {name: _decided(model.result, options) for name, model in models.items()}
    first, *others = results.values()
    shown = _compared(results) if others else first
    subgroups = _subgroups(models, results, options.by) if options.by else None
    output = _render(shown, subgroups, options)
    if options.save:
        shown.save(options.save)
    if options.html:
        shown.to_html(options.html, segments=next(iter(models.values())).segments)
    return output


def _compared(results: dict[Any, CVResult]) -> Comparison:
    return Comparison(ComparisonRecord({name: record_of(own) for name, own in results.items()}))


def _decided(result: CVResult, options: Namespace) -> CVResult:
    """Apply --threshold or --tune, and --metric."""
    scoring = options.metric
    if options.threshold is not None:
        result = result.at_threshold(options.threshold)
    elif options.tune is not None:
        held_out = result.tune_threshold(options.tune or None).held_out
        if held_out is None:
            raise ValueError("--tune needs two or more folds, to test on rows that did not choose.")
        result, goal = held_out, next(iter(record_of(held_out).asked))
        scoring = scoring and [*dict.fromkeys([*scoring, goal])]
    return result.with_scoring(scoring) if scoring else result


def _subgroups(models: dict[Any, Model], results: dict[Any, CVResult], by: list[str]) -> Any:
    frames = {}
    for name, result in results.items():
        segments = models[name].segments
        if len(segments) < len({*by}) and (by[1:] or by[0] not in SEGMENTS_OF_A_RESULT):
            raise ValueError(
                "--by takes columns of a table, or else one of fold, repeat and group. A saved "
                "result has no other columns."
            )
        frames[name] = result.by(pd.DataFrame(segments) if segments else by[0], intervals=True)
    return pd.concat(frames, names=["model"]) if len(frames) > 1 else frames[name]


def _render(
    shown: CVResult | Comparison, subgroups: pd.DataFrame | None, options: Namespace
) -> str:
    if options.format == "csv":
        write_csv(shown.summary() if subgroups is None else subgroups, buffer := io.StringIO())
        return buffer.getvalue()
    data = describe(record_of(shown), with_values=options.format == "json")  # type: ignore[misc]
    if options.format == "json":
        more = {} if subgroups is None else {"by": subgroups.reset_index().to_dict("records")}
        return layouts.as_json(data, **more)
    if subgroups is not None:
        caption = f"By {' and '.join(options.by)}"
        *first, last = data.sections
        data = replace(
            data, sections=[*first, Section(caption, [tables.subgroups(subgroups)]), last]
        )
    return (layouts.as_markdown if options.format == "markdown" else layouts.as_text)(data)
