"""One model's rows and columns of a table, and the result that they make."""

import re
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from ..core.columns import column_order, encode, show, stems
from ..core.predictions import Predictions
from ..core.score_columns import class_named, read_scores
from ..core.task import Outputs, Task
from ..io.tables.cells import Cells, find_label
from ..io.tables.table import Table
from ..metrics.tasks import task_of_metrics
from ..result import CVResult, record_of
from ..sources import from_predictions
from .roles import Roles
from .row_ids import refuse_recurring


@dataclass(frozen=True, eq=False)
class ModelTable:
    """A table with one model's predictions."""

    table: Table
    roles: Roles
    options: Namespace
    rows: np.ndarray | None  # its positions in the files as read; None means all
    read_others: Callable[[], Table]  # the columns that play no role

    def take(self, rows: np.ndarray) -> "ModelTable":
        """Keep these rows, in this order."""
        kept = rows if self.rows is None else self.rows[rows]
        return replace(self, table=self.table.take(rows), rows=kept)

    @cached_property
    def cells(self) -> Cells:
        """The reader of the table's cells."""
        return Cells(self.table, self.options.decimal)

    @cached_property
    def design(self) -> dict[str, Any]:
        """The columns that say how the rows were tested, by argument of `from_predictions`."""
        cells, design = self.cells, {}
        for role, argument in {"repeat": "repeat", "fold": "fold", "group": "groups"}.items():
            for name in self.roles.get(role, ()):
                design[argument] = cells.names(name, may_mix=role == "group")
        for name in self.roles.get("time", ()):
            design["time"] = cells.times(name, self.options.time_format)
        if (files := self.table.files) is not None and not self.options.period:
            design |= _parts_of_files(files, design)
        return design

    @cached_property
    def keys(self) -> pd.DataFrame | None:
        """What tells each prediction from the others: its row's id, then its repeat and fold."""
        if "id" not in self.roles:
            return None
        [name] = self.roles["id"]
        ids = {name: self.cells.names(name)}
        if len(encode(ids[name], name)[0]) == len(ids[name]):
            return pd.DataFrame(ids)
        parts = {
            f"--{part}": self.design[part]
            for part in ("time", "repeat", "fold")
            if part in self.design
        }
        keys = pd.DataFrame(ids | parts)
        # In a panel the id names a series, and a row is that series at one time.
        if "--time" in keys and (keys.groupby(name, observed=True)["--time"].nunique() == 1).all():
            del keys["--time"]

        def others() -> Cells:
            table = self.read_others()
            return Cells(table if self.rows is None else table.take(self.rows))

        refuse_recurring(keys, self.table, others)
        return keys

    def segments(self) -> dict[str, Any]:
        """Return the columns that --by names."""
        return {name: self.cells.segments(name) for name in self.roles.get("by", ())}

    def result(self) -> CVResult:
        """Pool the predictions."""
        roles, options, cells = self.roles, self.options, self.cells
        stated = self._stated("task")
        task: Any = options.task or (stated if stated in get_args(Task) else None)
        pos_label = options.pos_label or self._stated("pos_label")
        names_a_class = "score" in roles or pos_label is not None or options.text_labels
        implied = None if names_a_class else task_of_metrics(options.metric)
        given = self._outcomes(classes=task not in (None, "regression"))
        if pos_label is not None:
            truth = given["y_true"]
            labels = getattr(truth, "columns", getattr(truth, "categories", ()))
            given["pos_label"] = find_label(pos_label, labels)
        if "score" in roles:
            given["y_score"] = self._scores("score", given["y_true"])
        if "weight" in roles:
            given["sample_weight"] = cells.numbers(roles["weight"][0])
        if self.keys is not None:
            given["row"] = self.keys.iloc[:, : 2 if "--time" in self.keys else 1]
        given |= {"fold": options.period, **self.design}
        record = record_of(from_predictions(**given, task=task or implied))
        self._refuse_class_names(record.table.task)
        table = self._with_margins(record.table, given["y_true"])
        # A tool's own row numbers are no labels, and would not pair with a saved result's index.
        return CVResult(
            replace(
                record,
                table=table if options.id else replace(table, rows=replace(table.rows, key=None)),
            )
        )

    def _stated(self, role: str) -> str | None:
        """Return what a column that is the same throughout says."""
        return str(self.cells.names(self.roles[role][0])[0]) if role in self.roles else None

    def _outcomes(self, *, classes: bool) -> dict[str, Any]:
        true, predicted = self.roles["true"], self.roles.get("pred", [])
        if predicted and len(predicted) != len(true):
            raise ValueError(
                f"--true names {len(true)} of the columns, and --pred {len(predicted)}. Name as "
                "many of each or, for several models, run cvagg compare."
            )
        as_text = self.options.text_labels
        columns = self.cells.outcomes([*true, *predicted], classes=classes, as_text=as_text)
        if len(true) == 1:
            return dict(zip(["y_true", "y_pred"], columns, strict=False))
        labels = _output_names(true)
        outcomes = {"y_true": pd.DataFrame(dict(zip(labels, columns, strict=False)))}
        if predicted:
            order = column_order(predicted, labels, "y_pred") or range(len(true))
            outcomes["y_pred"] = np.column_stack([columns[len(true) + k] for k in order])
        return outcomes

    def _scores(self, role: str, truth: Any) -> Any:
        names = self.roles[role]
        scores = pd.DataFrame({name: self.cells.numbers(name) for name in names}, copy=False)
        by_place = np.ndim(truth) == 2 and not column_order(names, [*truth], "y_score")
        return scores.to_numpy() if by_place else scores

    def _refuse_class_names(self, task: Task) -> None:
        """Keep one of several models from being turned round for a name such as "score_0"."""
        names = self.options.score
        if len(self.roles.get("score", ())) == 1 < len(names):
            named = (class_named(name, task) for name in names)
            if len({task.positive if code is None else code for code in named}) > 1:
                raise ValueError(
                    f"The --score columns {show(names)} are named as if for different classes. If "
                    "they are one model's, run cvagg report. If they are several models', rename "
                    "them."
                )

    def _with_margins(self, table: Predictions, truth: Any) -> Predictions:
        """Add the margins that `CVResult.predictions` lists beside probabilities."""
        names, task = self.roles.get("margin", ()), table.task
        if not names or table.proba is None or any(self.cells.blanks(n).any() for n in names):
            return table
        read, single = read_scores(self._scores("margin", truth), Outputs(task))
        margin = read.values["decision_function"]
        return table.with_values("decision_function", margin if single else -margin)


def _output_names(columns: list[str]) -> list[Any]:
    """Name the outputs of a multilabel or multi-output truth: "y_true_cat" is "cat"."""
    names = [name.removeprefix("y_true_") for name in columns]
    names = stems(columns) if names == columns else names
    return [*map(int, names)] if all(re.fullmatch(r"0|[1-9]\d*", n) for n in names) else names


def _parts_of_files(files: pd.Categorical, design: dict[str, Any]) -> dict[str, Any]:
    """Say what each of several files is: a fold or, if each has the same folds, a repeat."""
    names = files.rename_categories(short_names(list(files.categories)))
    if "fold" not in design:
        return {"fold": names}
    parts = {part: design[part] for part in ("repeat", "fold") if part in design}
    folds = pd.DataFrame(parts).assign(file=files).drop_duplicates()
    if not folds.duplicated([*parts]).any():
        return {}
    if len(folds) == len(files.categories):
        return {"fold": names}
    if "repeat" in design and len(pd.unique(design["repeat"])) > 1:
        raise ValueError("The files hold the same folds of the same repeats. Run cvagg compare.")
    return {"repeat": names}


def short_names(paths: list[str]) -> list[str]:
    """Name files by their stems, if these tell them apart."""
    names = [Path(path).stem for path in paths]
    return names if len({*names}) == len(names) else paths
