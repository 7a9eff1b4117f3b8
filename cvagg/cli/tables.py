"""From table files to a result: which columns play which role, and what they declare."""

import re
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..core.columns import column_order, encode, first_repeated, joint_codes, nested_in, show, stems
from ..core.score_columns import class_named, read_scores
from ..core.task import Outputs
from ..core.tasks import Classes
from ..io.tables import open_table
from ..io.tables.cells import find_label
from ..io.tables.table import InputTable, TableFile, join_tables, name_key
from ..metrics.scoring import find_metric, task_of_metrics
from ..result import CVResult, record_of
from ..sources import from_predictions
from .quantiles import quantile_columns, read_quantiles, with_forecast
from .wording import about, translating

Roles = dict[str, list[str]]

RESULT_SEGMENTS = ("fold", "repeat", "group", "horizon")  # which --by takes without such a column
OF_THE_ROW = ("fold", "repeat", "id", "group", "time", "weight")
NAMED = ("true", "pred", "score", *OF_THE_ROW, "quantile", "model")
# Each tool's roles, by the columns that give the tool away. Of several names, the first that the
# table has is taken. "*" stands for any ending.
LAYOUTS = {
    "": {"true": "y_true", "pred": "y_pred", "fold": "fold", "repeat": "repeat"},  # any table
    # A line for each quantile, as scoringutils has it.
    "quantile_level": {"true": "observed", "pred": "predicted", "quantile": "quantile_level"},
    "row fold repeat": {  # CVResult.predictions
        "true": "y_true y_true_*",
        "pred": "y_pred y_pred_*",
        "score": "y_score score_*",
        "id": "row",
    },
    ".row id id2": {"fold": "id2", "repeat": "id"},  # tidymodels, with repeats
    ".row": {"pred": ".pred_class .pred", "score": ".pred_*", "fold": "id", "id": ".row"},
    "obs rowIndex": {"true": "obs", "pred": "pred", "fold": "Resample", "id": "rowIndex"},  # caret
    "fold prediction": {  # OpenML
        "true": "correct truth",
        "pred": "prediction",
        "score": "confidence.*",
        "id": "row_id",
    },
    "fold_assignment": {"pred": "predict", "fold": "fold_assignment"},  # H2O
    "prediction_label": {  # PyCaret
        "pred": "prediction_label",
        "score": "prediction_score prediction_score_*",
    },
    "ds cutoff": {  # Nixtla's forecasters, and Prophet
        "true": "y",
        "pred": "yhat",
        "fold": "cutoff",
        "time": "ds",
        "id": "unique_id",
    },
}
_COMPATIBLE = {("time", "id"), ("time", "fold"), ("group", "fold")}  # roles of one column
# Columns without a role that may show stacked models: ids, as which pandas and R also write a
# table's index, and names of models.
_ID_HINTS = ("id", "", "Unnamed: 0", "__index_level_0__")
_MODEL_HINTS = ("model", ".config", "quantile")
_EXPORTED = ["row", "fold", "repeat"]
# CVResult.predictions has these columns where a join cannot put them: before the truth, and
# before the scores. A "weight" anywhere else may be a car's.
_FACTS = r"\0row\0fold\0repeat\0((?:(?:group|time|weight|task|pos_label)\0)+)y_true"
_MARGINS = r"\0row\0fold\0repeat\0.*?\0((?:margin(?:_[^\0]*)?\0)+)(?:y_score|score_)"


class Model(NamedTuple):
    """A model's result, and the columns of its table that --by names."""

    result: CVResult
    segments: dict[str, Any]


def read_table(paths: list[str], options: Namespace) -> tuple[InputTable, Roles]:
    """Read the columns that play a role, from one file or from several with the same roles."""
    named = {role: getattr(options, role) for role in NAMED if getattr(options, role)}
    likely = [*_columns(named), *LAYOUTS[""].values(), *" ".join(LAYOUTS).split()]
    files, tables, roles = {}, {}, Roles()
    for path in paths:
        with about(path):
            file = files[path] = open_table(path, likely, options.encoding, options.sheet)
            # pandas writes an index before CVResult.predictions, and it may be named "time" too.
            head = file.header
            start = next((n for n in range(len(head)) if head[n : n + 3] == _EXPORTED), 0)
            head[:start] = ["" if cell in head[start:] else cell for cell in head[:start]]
            roles = roles or _find_roles(file, named, options)
            tables[path] = file.read(_columns(roles), spare=_ID_HINTS + _MODEL_HINTS)
    table = replace(join_tables(tables), decimal=options.decimal, as_written=options.text_labels)
    with about(*paths):
        if same := [
            name
            for name in _columns(roles, "pred", "score")
            if file.positions(name) in map(file.positions, roles["true"])
        ]:
            raise ValueError(
                f"Column {same[0]!r} is named as both the truth and a prediction, so it would be "
                "scored against itself. Give --true one column, and --pred or --score another."
            )
        _refuse_stacked_models(table, roles, files)
    return table, roles


def _columns(roles: Roles, *wanted: str) -> list[str]:
    """List the columns of some roles, or of all, each once."""
    return [*dict.fromkeys(name for role in wanted or roles for name in roles.get(role, ()))]


def _find_roles(file: TableFile, named: Roles, options: Namespace) -> Roles:
    """Add to the columns that the options name those that the table's layout declares."""
    header = "\0" + "\0".join(file.header)
    facts, margins = ("".join(re.findall(p, header)).split("\0")[:-1] for p in (_FACTS, _MARGINS))
    roles = {name: [name] for name in facts} | named
    for layout in (LAYOUTS[marks] for marks in LAYOUTS if all(map(file.positions, marks.split()))):
        # With another --pred, the table's usual scores may be another model's. Beside a ".pred",
        # they are the ends of tidymodels' interval.
        other_model = not {*options.pred} <= {*layout.get("pred", "").split()}
        for role, names in layout.items():
            unused = "pred" in roles and (file.positions(".pred") or not _needs_scores(options))
            closed = {"fold": options.period, "score": other_model or unused}
            others = [c for other, c in roles.items() if (other, role) not in _COMPATIBLE]
            taken = {n for columns in others for name in columns for n in file.positions(name)}
            found = [own for name in names.split() if (own := _free_columns(file, name, taken))]
            if found and not closed.get(role):
                roles.setdefault(role, found[0])
    roles["margin"] = margins if "score" in roles and not options.score else []
    roles["by"] = [c for c in options.by if file.positions(c) or c not in RESULT_SEGMENTS]
    roles["ends"] = quantile_columns(file.header, roles, options)
    # The usual names stand in for absent columns, for the error that lists those there are.
    may_lack_pred = _columns(roles, "score", "ends") and "quantile" not in roles
    return {"true": ["y_true"], "pred": [] if may_lack_pred else ["y_pred"], **roles}


def _needs_scores(options: Namespace) -> bool:
    """Whether anything is asked for besides metrics of predicted labels."""
    with suppress(ValueError):  # a metric that suits no two classes is judged on the real task
        return {options.save, options.html, options.threshold, options.tune} != {None} or any(
            "predict"
            not in getattr(find_metric(name, name, Classes.of(np.arange(2))), "methods", ())
            for name in options.metric or ["roc_auc"]
        )
    return True


def _free_columns(file: TableFile, name: str, taken: set[int]) -> list[str]:
    if name.endswith("*"):
        return [c for n, c in enumerate(file.header) if n not in taken and c.startswith(name[:-1])]
    return [name] if {*file.positions(name)} - taken else []


def _refuse_stacked_models(table: InputTable, roles: Roles, files: dict[str, TableFile]) -> None:
    """Refuse a table that tests a row twice in one fold, and name the columns that tell why."""
    spare = {} if "group" in roles else table.columns.keys() - _columns(roles)
    hints = [
        name
        for name in _ID_HINTS + _MODEL_HINTS
        if name in spare and (first := table.columns[name][0]).as_py() != ""
        if table.columns[name][1:].index(first).as_py() >= 0  # else no stack, as is usual
    ]
    if "id" not in roles and not hints:
        return
    # The lines that test one row in one fold get one code.
    design = [
        *map(table.codes, _columns(roles, "model", "time", "repeat", "fold", "quantile")),
        *([] if table.files is None else [table.files.codes]),
    ]
    if "id" in roles:
        row = joint_codes(encode(table.names(roles["id"][0], are_ids=True), "id")[1], *design)
    else:
        alike = joint_codes(table.codes(roles["true"][0]), *design)
        # Without ids, of the lines that look alike, one model's second goes with another's second.
        hint = table.codes(hints[0])
        case = (
            hint
            if hints[0] in _ID_HINTS
            else pd.Series(alike).groupby([alike, hint]).cumcount().values
        )
        row = joint_codes(alike, case)
    # A column that has no role is believed only if all rows then recur alike.
    again = first_repeated(row)
    if again is None or ("id" not in roles and pd.Series(row).value_counts().nunique() > 1):
        return
    settings = _model_settings(pd.factorize(row)[0], files, _columns(roles))
    if settings or "id" in roles:
        fix = (
            f"The rows differ in {show(settings)}. To compare such models, run cvagg compare with "
            f"--model {' '.join(settings)}."
            if settings
            else f"The id {roles['id'][0]!r} must name each row."
        )
        if "quantile" in map(name_key, settings):
            fix = "If each line holds one quantile, pass --quantile quantile."
        raise ValueError(
            f"One row is tested at {table.place(np.argmax(row == row[again]))}, and again at "
            f"{table.place(again)}. {fix} For repeats, pass --fold or --repeat. If such rows only "
            "belong together, use --group."
        )


def _model_settings(row: np.ndarray, files: dict[str, TableFile], used: list[str]) -> list[str]:
    """Find the columns without a role that take one value for each test of a row, and no more."""
    header = next(iter(files.values())).header
    spare = [name for name in header if name_key(name) not in map(name_key, ["", *used])]
    others = join_tables({path: file.read(used[:1], spare) for path, file in files.items()})
    columns = {name: others.codes(name) for name in spare if name in others.columns}
    tests = np.bincount(row).max()
    varying = [n for n in columns if columns[n].max() < tests and not nested_in(row, columns[n])]
    for names in filter(None, [*([name] for name in varying), varying]):
        model = joint_codes(*(columns[name] for name in names))
        if len(pd.unique(model)) == tests and first_repeated(joint_codes(row, model)) is None:
            return names
    return []


def pool(table: InputTable, roles: Roles, options: Namespace, labels: pd.Index | None) -> Model:
    """Make one model's result. With `labels`, its ids are no keys but positions among those."""
    table, quantiles = read_quantiles(table, roles, _columns(roles, *OF_THE_ROW, "by"), options)
    facts = {name: str(table.names(name)[0]) for name in _columns(roles, "task", "pos_label")}
    task: Any = options.task or facts.get("task", "regression" if roles["ends"] else None)
    given = _outcomes(table, roles, task, options.text_labels and task != "regression")
    truth, pos_label = given["y_true"], options.pos_label or facts.get("pos_label")
    if pos_label is not None:
        classes = getattr(truth, "columns", getattr(truth, "categories", ()))
        given["pos_label"] = find_label(pos_label, classes)
    elif task is None and not roles.get("score") and not options.text_labels:
        task = task_of_metrics(options.metric)
    if roles.get("score"):
        given["y_score"] = _scores(table, roles["score"], truth)
    if [*map(name_key, _columns(roles, "pred", "score"))] == ["predictionlabel", "predictionscore"]:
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
    # What is a fact of the row goes by its id, since a comparison may put the rows in a new order.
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
    # A class that is only ever predicted below a half shows that the column is one class's.
    if confidence.groupby(predicted, observed=True).max().min() < 0.5:
        return scores
    return pd.DataFrame({k: confidence.where(predicted == k, 1 - confidence) for k in labels})


def _design(table: InputTable, roles: Roles, options: Namespace) -> dict[str, Any]:
    """Read the columns that say how the rows were tested, by argument of `from_predictions`."""
    readers: dict[str, tuple[str, Any]] = {
        "repeat": ("repeat", partial(table.names, may_mix=False)),
        "fold": ("fold", partial(table.names, may_mix=False)),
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
