"""The DataFrames that a result gives on request."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..core.predictions import Predictions
from ..core.segments import CELLS, Counts, Segments, tally
from ..metrics import count_metrics
from ..metrics.metric import ratio


def _as_counted(values: np.ndarray, table: Predictions) -> np.ndarray:
    """Give whole numbers unless rows are weighted."""
    return values.astype(np.int64) if table.sample_weight is None else values


def _labels(table: Predictions, name: str) -> pd.Index:
    return pd.Index(table.task.labels, name=name, copy=True)


def confusion_matrix(table: Predictions, fold: Any, normalize: str | None) -> pd.DataFrame:
    """Cross true with predicted classes. A multilabel task gets four counts for each label."""
    axes = {None: None, "true": 1, "pred": 0, "all": None}
    if normalize not in axes:
        raise ValueError(f"normalize must be 'true', 'pred', 'all' or None, not {normalize!r}.")
    if fold is not None:
        table = table.take(np.flatnonzero(table.folds.named(fold)[table.fold]))
    counts = table.counts(table.pool)
    if table.task.is_multilabel:
        tp, fp, fn, tn = (cell[0] for cell in counts.cells)
        cells = np.array([[tn, fp], [fn, tp]])
    else:
        assert table.y_pred is not None
        cells = tally([table.y_true, table.y_pred], (counts.tp.shape[1],) * 2, table.weight)
    if normalize:
        totals = cells.sum(axis=(0, 1) if normalize == "all" else axes[normalize], keepdims=True)
        cells = np.nan_to_num(ratio(cells, totals))
    else:
        cells = _as_counted(cells, table)
    if table.task.is_multilabel:
        (tn, fp), (fn, tp) = cells
        return pd.DataFrame(
            dict(zip(CELLS, (tp, fp, fn, tn), strict=True)), _labels(table, "label")
        )
    return pd.DataFrame(cells, _labels(table, "true"), _labels(table, "predicted"), copy=False)


def fold_counts(table: Predictions) -> pd.DataFrame:
    """List TP, FP, FN and TN for each fold and class."""
    counts, labels = table.counts(table.by_fold), _labels(table, "class")
    keys = table.folds.index.repeat(len(labels)).to_frame(index=False)
    keys["class"] = np.tile(labels, len(table.folds))
    cells = (_as_counted(cell.ravel(), table) for cell in counts.cells)
    return pd.DataFrame(dict(zip(CELLS, cells, strict=True)), pd.MultiIndex.from_frame(keys))


def class_report(table: Predictions) -> pd.DataFrame:
    """List each class's pooled precision, recall and F1, each beside its fold mean."""
    pooled, by_fold = table.counts(table.pool), table.counts(table.by_fold)
    finished = table.by_fold.sizes() > 0

    def scores(counts: Counts) -> Iterable[np.ndarray]:
        values = (
            count_metrics.precision(counts),
            count_metrics.recall(counts),
            count_metrics.fbeta(counts, 1),
        )
        return map(np.nan_to_num, values)

    columns = {}
    names = ("precision", "recall", "f1")
    for name, whole, folds in zip(names, scores(pooled), scores(by_fold), strict=True):
        columns[name], columns[f"{name}_mean"] = whole[0], folds[finished].mean(axis=0)
    columns["support"] = _as_counted((pooled.tp + pooled.fn)[0], table)
    return pd.DataFrame(columns, _labels(table, "class"))


def class_shares(table: Predictions, segments: Segments, codes: Iterable[int]) -> np.ndarray:
    """Return the weighted share `(segments, classes)` of each of these classes in the truth."""
    shape = (segments.count, 2)
    sums = [tally([segments.codes, table.is_class(k)], shape, table.weight)[:, 1] for k in codes]
    return ratio(np.column_stack(sums), segments.sizes(table.weight)[:, None])
