"""`cvagg report` and `cvagg compare`: gather the models, score them, and write the report."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from ..comparison import compare
from ..core.columns import show
from ..io.tables import is_saved_result
from ..io.tables.cells import find_label
from ..io.tables.table import InputTable
from ..io.writing import as_csv, write_bytes
from ..report import layouts, page, tables
from ..report.document import Section
from ..report.printout import describe
from ..result import CVResult, record_of
from ..result.comparison import Comparison
from ..sources import load
from .roles import RESULT_SEGMENTS, Roles
from .tables import Model, pool, read_table, short_names
from .wording import about, translate, translating


def run(options: Namespace) -> str:
    """Write the files that were asked for, and return what to print."""
    models = _read_models(options)
    if options.command == "compare" and len(models) < 2:
        raise ValueError(
            "compare needs two or more models: a file for each, a column for each as in "
            "--pred A B, or a column that names them as in --model COL."
        )
    with translating():
        models = _without_dropouts(models) if options.model else models
        results = {name: _decided(model.result, options) for name, model in models.items()}
        first = next(iter(models.values()))
        shown = _combined(results, None if options.files[1:] else first.saved_in)
        subgroups = _subgroups(shown, models, options.by) if options.by else None
        output = _render(shown, subgroups, options)
        if options.save:
            shown.save(options.save)
        if options.html:
            _write_page(shown, first.segments, options.html)
    return output


def _combined(
    results: dict[Any, CVResult], saved: ComparisonRecord | None
) -> CVResult | Comparison:
    """Compare the results, if there are several. A saved comparison keeps its kind."""
    if len(results) == 1:
        return next(iter(results.values()))
    if saved is None:
        return compare(results)
    if rows := saved.training_rows:
        records = {size: record_of(result) for size, result in results.items()}
        return Comparison(ComparisonRecord(records, same_splits=True, training_rows=rows))
    return compare(results, paired=saved.is_paired)


def _read_models(options: Namespace) -> dict[Any, Model]:
    """Read each file as a model, or all files as the folds of one table."""
    paths, is_report = options.files, options.command == "report"
    saved = [*filter(is_saved_result, paths)]
    in_columns = len(options.pred) > max(len(options.true), 1) or (
        len(paths) == 1 and len(options.score) > 1 and not options.pred
    )
    holds_models = not is_report and (options.model or in_columns)
    batches = [paths] if is_report or holds_models else [[path] for path in paths]
    if saved and len(batches) < len(paths):
        raise ValueError(f"{saved[0]} is a saved result. Only tables can be joined as folds.")
    models: dict[Any, Model] = {}
    named, labels = zip(short_names(paths), batches, strict=False), pd.Index([])
    # Saved results come first: the "row" of CVResult.predictions is a position in their input.
    for name, batch in sorted(named, key=lambda pair: pair[1][0] not in saved):
        if batch[0] in saved:
            models |= _saved_models(batch[0], name, options)
            labels = record_of(next(iter(models.values())).result).table.rows.labels
            continue
        table, roles = read_table(batch, options)
        by_position = not options.id and roles.get("id") == ["row"] and (saved or is_report)
        with about(*batch):
            parts = _divide(table, roles, options) if holds_models else [(name, table, roles)]
            for model, rows, columns in parts:
                with about(f"model {model}") if holds_models else nullcontext():
                    models[model] = pool(rows, columns, options, labels if by_position else None)
    return models


def _divide(
    table: InputTable, roles: Roles, options: Namespace
) -> Iterator[tuple[str, InputTable, Roles]]:
    """Yield each model's name, with its rows of a stacked table or its columns of a wide one."""
    if options.model:
        columns = pd.DataFrame({name: table.segments(name) for name in options.model})
        for values, part in columns.groupby([*columns], observed=True, sort=False):
            settings = ", ".join(f"{k}={v}" for k, v in zip(columns, values, strict=True))
            yield settings if values[1:] else str(values[0]), table.take(part.index.values), roles
        return
    leading, width = options.pred or options.score, len(roles["true"])
    count = len(leading) // width
    if len(leading) % width or len(options.score) % count or len({*leading}) < len(leading):
        raise ValueError("Name the same number of --pred and --score columns for each model, once.")
    shares = (np.reshape(names, (count, -1)).tolist() for names in (options.pred, options.score))
    for pred, score in zip(*shares, strict=True):
        yield (pred or score)[0], table, roles | {"pred": pred, "score": score, "margin": []}


def _without_dropouts(models: dict[Any, Model]) -> dict[Any, Model]:
    """Leave out, with a note, the models that have fewer folds and predictions, as after a race."""
    records = {name: record_of(model.result) for name, model in models.items()}
    sizes = pd.DataFrame(
        [{"folds": len(r.table.folds), "entries": len(r.table)} for r in records.values()],
        [*records],
    )
    dropped, folds = sizes[(sizes < sizes.max()).all(axis=1)], sizes["folds"]
    notes = tuple(
        f"Left out, with {n_folds} of the {folds.max()} folds that {folds.idxmax()!r} has: "
        f"{show(own.index, len(own))}."
        for n_folds, own in dropped.groupby("folds")
    )
    notes += next(iter(records.values())).table.folds.notes  # all models of one table share them
    return {
        name: models[name]._replace(
            result=CVResult(replace(own, table=own.table.with_folds(notes=notes)))
        )
        for name, own in records.items()
        if name not in dropped.index
    }


def _saved_models(path: str, name: str, options: Namespace) -> dict[Any, Model]:
    """Load a file's models. Beside other files, a comparison's are named after their file too."""
    loaded, saved_in = load(path), None
    if isinstance(loaded, CVResult):
        results: dict[Any, CVResult] = {name: loaded}
    else:
        saved_in = record_of(loaded)
        results = {f"{name}: {k}" if options.files[1:] else k: v for k, v in loaded.results.items()}
    for result in results.values():
        if options.pos_label and find_label(options.pos_label, result.labels) != result.pos_label:
            raise ValueError(
                f"{path} was saved with the positive class {result.pos_label!r}, which --pos-label "
                "cannot change. Save it again with the class that you want."
            )
    return {model: Model(result, {}, saved_in) for model, result in results.items()}


def _decided(result: Any, options: Namespace) -> CVResult:
    """Apply --threshold or --tune, and --metric."""
    scoring = options.metric
    if options.threshold is not None:
        result = result.at_threshold(options.threshold)
    elif options.tune is not None:
        result = result.tune_threshold(options.tune or None).held_out
        if result is None:
            raise ValueError("--tune needs two or more folds, to test on rows that did not choose.")
        scoring = scoring and [*dict.fromkeys([*scoring, next(iter(record_of(result).asked))])]
    return result.with_scoring(scoring) if scoring else result


def _subgroups(shown: Any, models: dict[Any, Model], by: list[str]) -> pd.DataFrame:
    lacks_columns = any(len(model.segments) < len({*by}) for model in models.values())
    if lacks_columns and (by[1:] or by[0] not in RESULT_SEGMENTS):
        raise ValueError(
            "--by takes columns of a table, or else one of fold, repeat, group and horizon. A "
            "saved result has no other columns."
        )
    segments = {name: model.segments or by[0] for name, model in models.items()}
    if isinstance(shown, CVResult):
        return shown.by(*segments.values(), intervals=True)
    if lacks_columns:  # the comparison's own tables are on the scales that all its models share
        return shown.by(by[0], intervals=True)
    frames = {name: own.by(segments[name], intervals=True) for name, own in shown.results.items()}
    return pd.concat(frames, names=["model"])


def _render(shown: Any, subgroups: pd.DataFrame | None, options: Namespace) -> str:
    if options.format == "csv":
        return as_csv(shown.summary() if subgroups is None else subgroups).replace("\r\n", "\n")
    report = describe(record_of(shown), with_values=options.format == "json").reworded(translate)
    if options.format == "json":
        more = {} if subgroups is None else {"by": subgroups.reset_index().to_dict("records")}
        return layouts.as_json(report, **more)
    if subgroups is not None:
        by = Section(f"By {' and '.join(options.by)}", [tables.subgroups(subgroups)])
        report = replace(report, sections=[*report.sections[:-1], by, report.sections[-1]])
    return (layouts.as_markdown if options.format == "markdown" else layouts.as_text)(report)


def _write_page(shown: Any, segments: dict[str, Any], path: str) -> None:
    document = (
        page.result_page(record_of(shown), shown.summary(), segments=segments)
        if isinstance(shown, CVResult)
        else page.comparison_page(record_of(shown), segments=segments or None)
    )
    write_bytes(layouts.as_html(document.reworded(translate)).encode(), path)
