"""`CVResult.predictions`: a table that the command reads back whole."""

from typing import Any

import pandas as pd

from ..core.predictions import Predictions
from ..core.tasks import Classes, task_of_values


def predictions_frame(table: Predictions) -> pd.DataFrame:
    """List the predictions in the input's order, repeat after repeat."""
    table.require_rows("A table of predictions")
    table = table.in_input_order()
    columns: dict[str, Any] = {
        "row": table.positions,
        "fold": table.folds.names[table.fold],
        "repeat": table.folds.repeat[table.fold],
        **table.task.shown(table.y_true, table.outputs),
    }
    if table.weight is not None:
        columns["weight"] = table.weight
    if table.rows.group_names is not None:
        columns["group"] = table.rows.group_names[table.group]
    if (times := table.times) is not None:
        columns["time"] = times.array
    return pd.DataFrame(columns, table.rows.labels[table.positions])


def portable_frame(table: Predictions) -> pd.DataFrame:
    """List the predictions, with a column for each fact that a reader could not tell from them."""
    frame, task = predictions_frame(table), table.task
    if table.folds.temporal and table.rows.time is None:  # the rows' order stood for that of time
        frame["time"] = frame["row"].to_numpy()
    if task.is_pooled:
        outcomes = [
            table.task.decoded(own) for own in (table.y_true, table.y_pred) if own is not None
        ]
        if (task_of_values(*outcomes) == "regression") != (task.is_regression):
            frame["task"] = task.name
    if task.positive != (Classes.of(task.labels).positive if task.has_classes else None):
        frame["pos_label"] = task.pos_label
    return frame[sorted(frame, key=_place)]


def _place(column: str) -> int:
    """Put the optional columns before others, so that a reader can tell them from joined ones."""
    if column.startswith(("y_true", "y_pred")):
        return 1
    if column.startswith("margin"):
        return 2
    return 3 if column.startswith(("y_score", "score_")) else 0
