"""The DataFrames that a result gives on request: its counts, its predictions and its errors."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..core.segments import CELLS, Counts, Segments, tally
from ..core.task import SCORE_METHODS
from ..core.tasks import Classes, each_label, task_of_values
from ..metrics import count_metrics
from ..metrics.metric import ratio

CLASS_SCORES: dict[str, Callable[[Counts], np.ndarray]] = {
    "precision": count_metrics.precision,
    "recall": count_metrics.recall,
    "f1": partial(count_metrics.fbeta, beta=1),
}


def has_counts(table: Predictions) -> bool:
    """Say whether the table has predicted labels to count."""
    return table.y_pred is not None and not table.task.is_regression


def _as_counted(values: np.ndarray, table: Predictions) -> np.ndarray:
    """Give whole numbers unless rows are weighted."""
    return values.astype(np.int64) if table.sample_weight is None else values


def confusion_matrix(
    table: Predictions, fold: Any = None, normalize: str | None = None
) -> pd.DataFrame:
    """Cross true with predicted classes. A multilabel task gets four counts for each label."""
    axes = {"true": (1,), "pred": (0,), "all": (0, 1)}
    if normalize not in (*axes, None):
        raise ValueError(f"normalize must be 'true', 'pred', 'all' or None, not {normalize!r}.")
    if fold is not None:
        table = table.take(np.flatnonzero(table.folds.named(fold)[table.fold]))
    tp, fp, fn, tn = (cell[0] for cell in table.counts(table.pool).cells)
    if table.task.is_multilabel:
        cells = np.array([[tn, fp], [fn, tp]])
    else:
        cells = tally([table.y_true, table.outputs["predict"]], (len(tp), len(tp)), table.weight)
    if normalize:
        cells = np.nan_to_num(ratio(cells, cells.sum(axes[normalize], keepdims=True)))
    else:
        cells = _as_counted(cells, table)
    labels = pd.Index(table.task.labels, copy=True)
    if table.task.is_multilabel:
        (tn, fp), (fn, tp) = cells
        return pd.DataFrame(np.column_stack([tp, fp, fn, tn]), labels.rename("label"), [*CELLS])
    return pd.DataFrame(cells, labels.rename("true"), labels.rename("predicted"), copy=False)


def fold_counts(table: Predictions) -> pd.DataFrame:
    """List TP, FP, FN and TN for each fold and class."""
    cells = np.column_stack([cell.ravel() for cell in table.counts(table.by_fold).cells])
    classes = pd.DataFrame({"class": table.task.labels})
    keys = table.folds.index.to_frame(index=False).merge(classes, how="cross")
    return pd.DataFrame(_as_counted(cells, table), pd.MultiIndex.from_frame(keys), [*CELLS])


def class_report(table: Predictions) -> pd.DataFrame:
    """List each class's pooled precision, recall and F1, each beside its fold mean."""
    pooled, by_fold = table.counts(table.pool), table.counts(table.by_fold)
    finished = table.by_fold.sizes() > 0
    columns = {}
    for name, score in CLASS_SCORES.items():
        columns[name] = np.nan_to_num(score(pooled))[0]
        columns[f"{name}_mean"] = np.nan_to_num(score(by_fold))[finished].mean(axis=0)
    columns["support"] = _as_counted((pooled.tp + pooled.fn)[0], table)
    return pd.DataFrame(columns, pd.Index(table.task.labels, name="class", copy=True))


def class_share(table: Predictions, segments: Segments, code: int) -> np.ndarray:
    """Return a class's weighted share of each segment's rows."""
    sides = tally([segments.codes, table.is_class(code)], (segments.count, 2), table.weight)
    return ratio(sides[:, 1], sides.sum(axis=1))


def _entries(table: Predictions) -> pd.DataFrame:
    """List the predictions in the table's order."""
    names, times = table.rows.group_names, table.times
    columns = {
        "row": table.positions,
        "fold": table.folds.names[table.fold],
        "repeat": table.folds.repeat[table.fold],
        **table.task.shown(table.y_true, table.outputs),
        "weight": table.weight,
        "group": None if names is None else names[table.group],
        "time": None if times is None else times.array,
    }
    known = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(known, table.rows.labels[table.positions])


def portable_frame(table: Predictions) -> pd.DataFrame:
    """List the predictions, with a column for each fact that a reader could not tell from them."""
    table.require_rows("A table of predictions")
    frame, task = _entries(table.in_input_order()), table.task
    if table.folds.temporal and table.rows.time is None:  # the rows' order stood for that of time
        frame["time"] = frame["row"].to_numpy()
    outcomes = (task.decoded(own) for own in (table.y_true, table.y_pred) if own is not None)
    if task.is_pooled and (task_of_values(*outcomes) == "regression") != task.is_regression:
        frame["task"] = task.name
    if task.positive != (Classes.of(task.labels).positive if task.has_classes else None):
        frame["pos_label"] = task.pos_label
    # The optional columns come before these, so that a reader can tell them from joined ones.
    prefixes = [("y_true", "y_pred"), ("margin",), ("y_score", "score_", "quantile_")]
    last = [name for prefix in prefixes for name in frame if name.startswith(prefix)]
    return frame[[*frame.columns.drop(last), *last]]


def worst_predictions(table: Predictions, n: int) -> pd.DataFrame:
    """List the `n` worst rows, each by its worst prediction. Wrong labels come before doubts."""
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 0:
        raise ValueError(f"n must be a number of rows, such as 20, not {n!r}.")
    table.require_rows("A list of errors")
    method = table.require([*SCORE_METHODS, "predict"], "A list of errors")
    errors = pd.Series(_errors(table, method))
    differs = table.outputs.get("predict", table.y_true) != table.y_true
    wrong = differs.reshape(len(table), -1).any(axis=1)
    sides = [wrong] if method == "predict" else [wrong, ~wrong]
    weighed = True if table.weight is None else table.weight > 0
    enough = n * int(np.bincount(table.positions).max())
    worst = pd.concat(errors[side & weighed].nlargest(enough) for side in sides)
    worst = worst[~pd.Index(table.positions[worst.index]).duplicated()].head(n)
    return _entries(table.take(worst.index.to_numpy())).assign(error=worst.to_numpy())


def _errors(table: Predictions, method: str) -> np.ndarray:
    """Measure how far each prediction is from the truth, on the scale of this output."""
    truth, output = table.y_true, table.outputs[method].astype(np.float64)
    if not table.task.has_classes:
        is_margin = method == "decision_function"
        gaps = np.where(truth, -output, output).clip(min=0) if is_margin else abs(output - truth)
        return np.nanmean(gaps.reshape(len(table), -1), axis=1)
    if method == "predict":
        return (output != truth).astype(np.float64)
    scores, of_truth = each_label(output, method), (np.arange(len(table)), truth)
    if method == "predict_proba":
        return 1 - scores[of_truth]
    right, scores[of_truth] = scores[of_truth], np.nan
    # A single margin is already the lead of one class over the other.
    lead = (np.fmax.reduce(scores, axis=1) - right) / (2 if output.ndim == 1 else 1)
    return np.where(np.isnan(lead), np.inf, lead)  # as when the model never saw the true class
