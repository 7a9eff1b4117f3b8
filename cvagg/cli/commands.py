"""`cvagg report` and `cvagg compare`: gather the models, score them, and write the report."""

import io
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..comparison import compare
from ..io.tables import WORKBOOKS, starts_with
from ..io.tables.cells import find_label
from ..io.tables.table import Table
from ..io.writing import write_bytes, write_csv
from ..report import layouts, page, tables
from ..report.document import Section
from ..report.printout import describe
from ..result import CVResult, record_of
from ..sources import load
from .tables import RESULT_SEGMENTS, Model, Roles, pool, read_table, short_names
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
        results = {name: _decided(model.result, options) for name, model in models.items()}
        shown: Any = compare(results) if len(results) > 1 else next(iter(results.values()))
        results = getattr(shown, "results", results)  # a comparison gives them all one design
        subgroups = _subgroups(models, results, options.by) if options.by else None
        output = _render(shown, subgroups, options)
        if options.save:
            shown.save(options.save)
        if options.html:
            _write_page(shown, [*models.values()], options.html)
    return output


def _read_models(options: Namespace) -> dict[Any, Model]:
    """Read each file as a model, or all files as the folds of one table."""
    paths = options.files
    saved = [path for path in paths if _is_saved(path)]
    in_columns = len(options.pred) > max(len(options.true), 1) or (
        len(paths) == 1 and len(options.score) > 1 and not options.pred and not options.model
    )
    holds_models = options.command == "compare" and (options.model or in_columns)
    joined = holds_models or options.command == "report"
    if joined and saved and len(paths) > 1:
        raise ValueError(f"{saved[0]} is a saved result. Only tables can be joined as folds.")
    batches = [paths] if joined else [[path] for path in paths]
    # The "row" of CVResult.predictions is a position, where a saved result has labels.
    by_position = not options.id and (saved or options.command == "report")
    models: dict[Any, Model] = {}
    for name, batch in zip(short_names(paths), batches, strict=False):
        if batch[0] in saved:
            models |= _saved_models(batch[0], name, options)
            continue
        table, roles = read_table(batch, options)
        keyed = not (by_position and roles.get("id") == ["row"])
        with about(*batch):
            if not holds_models:
                models[name] = pool(table, roles, options, keyed=keyed)
                continue
            divide = _stacked_models if options.model else _column_models
            for model, part in divide(table, roles, options).items():
                with about(f"model {model}"):
                    models[model] = pool(*part, options, keyed=keyed)
    return models


def _stacked_models(
    table: Table, roles: Roles, options: Namespace
) -> dict[str, tuple[Table, Roles]]:
    """Divide the rows by the --model columns. A model is named by its values in them."""
    columns = pd.DataFrame({name: table.segments(name) for name in options.model})
    models = {}
    for values, part in columns.groupby([*columns], observed=True, sort=False):
        settings = [f"{name}={value}" for name, value in zip(columns, values, strict=True)]
        name = ", ".join(settings) if len(values) > 1 else str(values[0])
        models[name] = table.take(part.index.to_numpy()), roles
    return models


def _column_models(
    table: Table, roles: Roles, options: Namespace
) -> dict[str, tuple[Table, Roles]]:
    """Give each model its share of the --pred columns, and of the --score columns."""
    leading, width = options.pred or options.score, len(roles["true"])
    count = len(leading) // width
    if len(leading) % width or len(options.score) % count or len({*leading}) < len(leading):
        raise ValueError("Name the same number of --pred and --score columns for each model, once.")
    shares = (np.reshape(names, (count, -1)).tolist() for names in (options.pred, options.score))
    return {
        (pred or score)[0]: (table, roles | {"pred": pred, "score": score, "margin": []})
        for pred, score in zip(*shares, strict=True)
    }


def _is_saved(path: str) -> bool:
    suffix = Path(path).suffix.lower()
    return suffix == ".cvagg" or (suffix not in WORKBOOKS and starts_with(path, b"PK\3\4"))


def _saved_models(path: str, name: str, options: Namespace) -> dict[Any, Model]:
    loaded = load(path)
    results = {name: loaded} if isinstance(loaded, CVResult) else loaded.results
    for result in results.values():
        if options.pos_label and find_label(options.pos_label, result.labels) != result.pos_label:
            raise ValueError(
                f"{path} was saved with the positive class {result.pos_label!r}, which --pos-label "
                "cannot change. Save it again with the class that you want."
            )
    return {name: Model(result, {}) for name, result in results.items()}


def _decided(result: CVResult, options: Namespace) -> CVResult:
    """Apply --threshold or --tune, and --metric."""
    scoring = options.metric
    if options.threshold is not None:
        result = result.at_threshold(options.threshold)
    elif options.tune is not None:
        held_out = result.tune_threshold(options.tune or None).held_out
        if held_out is None:
            raise ValueError("--tune needs two or more folds, to test on rows that did not choose.")
        result = held_out
        scoring = scoring and [*dict.fromkeys([*scoring, next(iter(record_of(result).asked))])]
    return result.with_scoring(scoring) if scoring else result


def _subgroups(models: dict[Any, Model], results: dict[Any, CVResult], by: list[str]) -> Any:
    frames = {}
    for name, result in results.items():
        model = models[name]
        # A model without folds has taken another's, with the order of its rows.
        has_keys = len(results) > 1 and model.ids is not None and model.ids.is_unique
        segments = model.segments_by_id() if has_keys else model.segments
        if len(segments) < len({*by}) and (by[1:] or by[0] not in RESULT_SEGMENTS):
            raise ValueError(
                "--by takes columns of a table, or else one of fold, repeat and group. A saved "
                "result has no other columns."
            )
        frames[name] = result.by(segments or by[0], intervals=True)
    return pd.concat(frames, names=["model"]) if len(frames) > 1 else frames[name]


def _render(shown: Any, subgroups: pd.DataFrame | None, options: Namespace) -> str:
    if options.format == "csv":
        write_csv(shown.summary() if subgroups is None else subgroups, buffer := io.StringIO())
        return buffer.getvalue()
    report = describe(record_of(shown), with_values=options.format == "json").reworded(translate)
    if options.format == "json":
        more = {} if subgroups is None else {"by": subgroups.reset_index().to_dict("records")}
        return layouts.as_json(report, **more)
    if subgroups is not None:
        by = Section(f"By {' and '.join(options.by)}", [tables.subgroups(subgroups)])
        report = replace(report, sections=[*report.sections[:-1], by, report.sections[-1]])
    return (layouts.as_markdown if options.format == "markdown" else layouts.as_text)(report)


def _write_page(shown: Any, models: list[Model], path: str) -> None:
    first = models[0]
    reordered = first.ids is not None and not all(first.ids.equals(m.ids) for m in models)
    segments = first.segments_by_id() if reordered else first.segments
    if isinstance(shown, CVResult):
        document = page.result_page(record_of(shown), shown.summary(), segments=segments)
    else:
        document = page.comparison_page(record_of(shown), segments=segments)
    write_bytes(layouts.as_html(document.reworded(translate)).encode(), path)
