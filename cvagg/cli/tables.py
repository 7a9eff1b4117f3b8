"""From table files to a result: read the columns that have a role, and pool them."""

import re
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from ..core.columns import column_order, encode, nested_in, show, stems
from ..core.score_columns import class_named, read_scores
from ..core.task import Outputs
from ..io.tables import open_table
from ..io.tables.cells import find_label
from ..io.tables.table import InputTable, join_tables, name_key
from ..metrics.scoring import task_of_metrics
from ..result import CVResult, record_of
from ..sources import from_predictions
from .quantiles import read_quantiles, with_forecast
from .roles import DESIGN_ROLES, LAYOUTS, Roles, columns_of, find_roles, named_roles
from .stacks import ID_HINTS, MODEL_HINTS, refuse_stacked_models
from .wording import about, translating

_EXPORTED = ["row", "fold", "repeat"]  # the first columns of CVResult.predictions
_PYCARET = ["predictionlabel", "predictionscore"]


class Model(NamedTuple):
    """A model's result, and the columns of its table that --by names."""

    result: CVResult
    segments: dict[str, Any]
    saved_in: ComparisonRecord | None = None  # if it was loaded as part of a comparison


def read_table(paths: list[str], options: Namespace) -> tuple[InputTable, Roles]:
    """Read the columns that play a role, from one file or from several with the same roles."""
    likely = [*columns_of(named_roles(options)), *LAYOUTS[""].values(), *" ".join(LAYOUTS).split()]
    files, tables, roles = {}, {}, Roles()
    for path in paths:
        with about(path):
            file = files[path] = open_table(path, likely, options.encoding, options.sheet)
            # pandas writes an index before CVResult.predictions, and it may be named "time" too.
            head = file.header
            start = next((n for n in range(len(head)) if head[n : n + 3] == _EXPORTED), 0)
            head[:start] = ["" if cell in head[start:] else cell for cell in head[:start]]
            roles = roles or find_roles(file, options)
            tables[path] = file.read(columns_of(roles), spare=ID_HINTS + MODEL_HINTS)
    table = replace(join_tables(tables), decimal=options.decimal, as_written=options.text_labels)
    with about(*paths):
        if same := [
            name
            for name in columns_of(roles, "pred", "score")
            if file.positions(name) in map(file.positions, roles["true"])
        ]:
            raise ValueError(
                f"Column {same[0]!r} is named as both the truth and a prediction, so it would be "
                "scored against itself. Give --true one column, and --pred or --score another."
            )
        refuse_stacked_models(table, roles, files)
    return table, roles


def pool(table: InputTable, roles: Roles, options: Namespace, labels: pd.Index | None) -> Model:
    """Make one model's result. If `labels` are given, the table's ids are positions in them."""
    table, quantiles = read_quantiles(table, roles, columns_of(roles, *DESIGN_ROLES, "by"), options)
    facts = {name: str(table.names(name)[0]) for name in columns_of(roles, "task", "pos_label")}
    task: Any = options.task or facts.get(
        "task", "regression" if roles["quantile_columns"] else None
    )
    given = _outcomes(table, roles, task, options.text_labels and task != "regression")
    truth, pos_label = given["y_true"], options.pos_label or facts.get("pos_label")
    if pos_label is not None:
        classes = getattr(truth, "columns", getattr(truth, "categories", ()))
        given["pos_label"] = find_label(pos_label, classes)
    elif task is None and not roles.get("score") and not options.text_labels:
        task = task_of_metrics(options.metric)
    if roles.get("score"):
        given["y_score"] = _scores(table, roles["score"], truth)
    if [*map(name_key, columns_of(roles, "pred", "score"))] == _PYCARET:
        given["y_score"] = _class_probabilities(given["y_score"], truth, given["y_pred"])
    given |= _design(table, roles, options)
    if quantiles:
        given |= {"y_pred": np.column_stack([*quantiles.values()]), "quantiles": [*quantiles]}
    with translating(table.place):
        record = record_of(from_predictions(**given, task=task))
    pooled, task = record.table, record.table.task
    if quantiles and "quantile" not in roles:
        pooled = with_forecast(pooled, table, roles["pred"], options)
    if roles["margin"]:
        with suppress(ValueError):  # a fold that lacked a class gave it no margin
            read, single = read_scores(_scores(table, roles["margin"], truth), Outputs(task))
            margins = read.values["decision_function"]
            pooled = pooled.with_values("decision_function", margins if single else -margins)
    # One of several models must not be read in reverse for a name such as "p_no".
    if len(options.score) > len(roles.get("score", ())) == 1:
        named = (class_named(name, task) for name in options.score)
        if len({task.positive if code is None else code for code in named}) > 1:
            raise ValueError(
                f"The --score columns {show(options.score)} are named as if for different classes. "
                "If they are one model's, run cvagg report. If not, rename them."
            )
    if labels is not None:
        key = labels[pooled.rows.labels] if given["row"].isin(range(len(labels))).all() else None
        pooled = replace(pooled, rows=replace(pooled.rows, key=key))
    # A column with one value for each id is keyed by it, since a comparison may reorder the rows.
    segments = {
        name: pd.Series(table.segments(name), given["row"])
        if labels is None and "row" in given and nested_in(pooled.positions, table.codes(name))
        else table.segments(name)
        for name in roles["by"]
    }
    return Model(CVResult(replace(record, table=pooled)), segments)


def _outcomes(table: InputTable, roles: Roles, task: str | None, as_text: bool) -> dict[str, Any]:
    """Read `y_true`, and `y_pred` if there is one."""
    true, predicted = roles["true"], roles["pred"]
    if predicted and len(predicted) != len(true):
        raise ValueError(
            f"--true names {len(true)} of the columns, and --pred {len(predicted)}. Name as many "
            "of each or, for several models, run cvagg compare."
        )
    columns = table.outcomes([*true, *predicted], task not in (None, "regression"), as_text)
    if len(true) > 1:  # the outputs of a multilabel or multi-output truth: "y_true_cat" is "cat"
        labels: list[Any] = [name.removeprefix("y_true_") for name in true]
        labels = stems(true) if labels == true else labels
        if all(re.fullmatch(r"0|[1-9]\d*", label) for label in labels):
            labels = [*map(int, labels)]
        sides = [(labels, columns[: len(true)]), (predicted, columns[len(true) :])]
        columns = [pd.DataFrame(dict(zip(*side, strict=True))) for side in sides if side[0]]
    return dict(zip(["y_true", "y_pred"], columns, strict=False))


def _scores(table: InputTable, names: list[str], truth: Any) -> Any:
    """Read scores. Those of several outputs go by their order, if their names do not match."""
    scores = pd.DataFrame({name: table.numbers(name) for name in names}, copy=False)
    with translating():
        by_place = np.ndim(truth) == 2 and not column_order(names, [*truth], "y_score")
    return scores.to_numpy() if by_place else scores


def _class_probabilities(scores: pd.DataFrame, truth: Any, predicted: Any) -> Any:
    """Turn PyCaret's probability of the predicted class into each class's, if there are two."""
    confidence, labels = scores.iloc[:, 0], sorted({*pd.unique(truth), *pd.unique(predicted)})
    if len(labels) != 2:
        return None
    # If a class is predicted only where the score is below a half, it is the other's probability.
    if confidence.groupby(predicted, observed=True).max().min() < 0.5:
        return scores
    return pd.DataFrame({k: confidence.where(predicted == k, 1 - confidence) for k in labels})


def _design(table: InputTable, roles: Roles, options: Namespace) -> dict[str, Any]:
    """Read the columns that say how the rows were tested, by argument of `from_predictions`."""
    readers: dict[str, tuple[str, Any]] = {
        "repeat": ("repeat", partial(table.names, are_folds=True)),
        "fold": ("fold", partial(table.names, are_folds=True)),
        "groups": ("group", table.names),
        "sample_weight": ("weight", table.numbers),
        "time": ("time", partial(table.times, time_format=options.time_format)),
    }
    design = {k: read(roles[role][0]) for k, (role, read) in readers.items() if role in roles}
    for name in roles.get("id", ()):
        ids, times, fold = table.names(name, are_ids=True), design.get("time"), design.get("fold")
        design["row"] = pd.Index(ids, name=name)
        # In a panel the id names a series, and a row is that series at one time.
        if times is not None and not nested_in(encode(ids, name)[1], pd.factorize(times)[0]):
            design["row"] = pd.MultiIndex.from_arrays([ids, times], names=[name, *roles["time"]])
        # caret and tidymodels declare time slices and repeats in the names of their folds.
        if name in ("rowIndex", ".row") and isinstance(fold, pd.Categorical):
            if fold.categories.str.fullmatch(r"(Training|Slice)\d+").all():
                design.setdefault("time", ids)
            elif fold.categories.str.fullmatch(r"Fold\d+\.Rep\d+").all():
                design.setdefault("repeat", fold.categories.str.split(".").str[1][fold.codes])
    if options.period:
        return design | {"fold": options.period}
    return design if table.files is None else design | _parts_of_files(table.files, design)


def _parts_of_files(files: pd.Categorical, design: dict[str, Any]) -> dict[str, Any]:
    """Say what each of several files is: a fold or, if each has the same folds, a repeat."""
    names = files.rename_categories(short_names(list(files.categories)))
    parts = {part: design[part] for part in ("repeat", "fold") if part in design}
    folds = pd.DataFrame(parts | {"file": files}).drop_duplicates()
    if "fold" in design and not folds.duplicated([*parts]).any():  # their own folds tell them apart
        return {}
    if "fold" not in design or len(folds) == len(files.categories):
        return {"fold": names}
    if "repeat" in design and len(pd.unique(design["repeat"])) > 1:
        raise ValueError("The files hold the same folds of the same repeats. Run cvagg compare.")
    return {"repeat": names}


def short_names(paths: list[str]) -> list[str]:
    """Name files by their stems, if these tell them apart."""
    names = [Path(path).stem for path in paths]
    return names if len({*names}) == len(names) else paths
