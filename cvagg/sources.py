"""Results that need no fit: from predictions, from counts, or from a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .analysis.comparisons import ComparisonRecord
from .core.columns import as_array, index_of, is_unnamed, read_numbers, refuse_rows, show
from .core.design import Folds
from .core.predictions import Predictions
from .core.provenance import provenance
from .core.rows import Rows, check_aligned
from .core.score_columns import complete_scores, read_scores
from .core.segments import code_type
from .core.task import Outputs
from .core.tasks import TaskLike, read_truth, task_of_values
from .core.types import Label, PathLike, PerRow, ScoringLike
from .io import archive
from .io.stored import stored_table
from .metrics.scoring import Record
from .result import CVResult
from .result.comparison import Comparison


def from_predictions(
    y_true: PerRow,
    y_pred: PerRow | None = None,
    *,
    y_score: PerRow | None = None,
    fold: PerRow | str | None = None,
    repeat: PerRow | None = None,
    row: PerRow | None = None,
    groups: PerRow | None = None,
    time: PerRow | None = None,
    task: TaskLike | None = None,
    quantiles: ArrayLike | None = None,
    scoring: ScoringLike | None = None,
    pos_label: Label | None = None,
    sample_weight: PerRow | None = None,
    tags: Mapping[str, Any] | None = None,
) -> CVResult:
    """Pool out-of-fold predictions from any tool.

    Each array holds one entry for each prediction.

    Parameters
    ----------
    y_true, y_pred : array-like
        Labels, 0/1 matrices (multilabel) or numbers. The columns of two tables pair by name.
    y_score : array-like, optional
        Probabilities or margins. Columns belong to the classes that they are named for ("cat",
        "p_cat" or "cat_prob"). Without such names, one column is the positive class's, and
        several stand in sorted label order. With no `y_pred`, the top of several scores predicts.
    fold : array-like or str, optional
        The fold that made each prediction; or, with `time`, a period such as "month".
    repeat : array-like, optional
        The repeat of each prediction, where rows were tested more than once.
    row : array-like, optional
        The row that each prediction is of: one column of ids, or a table of several. A row counts
        once in intervals however often it was tested, and the repeats follow from it. By default
        a pandas index serves, if its labels recur over the folds with the same truth.
    groups : array-like, optional
        Rows that belong together, which intervals then treat as one unit.
    time : array-like, optional
        Each row's time. Folds that move forward in time become time folds, even if they overlap.
    task : str, optional
        "classification", "regression", or a name that `CVResult.task` gives. By default,
        fractions, or numbers that are mostly distinct, mean regression.
    quantiles : float or list of float, optional
        If `y_pred` holds quantiles, the level of each of its columns.
    scoring : str, scorer, list or dict, optional
        The metrics that the result shows.
    pos_label : optional
        The positive class. It is 1 or True by default for {0, 1}, {-1, 1} and booleans.
    sample_weight : array-like, optional
        Weights for the scores.
    tags : dict, optional
        Your own notes for the result's provenance.

    Returns
    -------
    CVResult

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1], fold=[0, 0, 1, 1])
    >>> result.pooled("f1")
    0.8
    >>> cvagg.from_predictions([0, 1], [0.25, 0.5], task="regression").pooled("mae")
    0.375
    """
    if y_pred is None and y_score is None:
        raise ValueError("Pass y_pred, y_score or both.")
    if (by_period := isinstance(fold, str)) and time is None:
        raise ValueError(f"fold={fold!r} is a period, and needs time=. Or pass each row's fold.")
    per_row = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "time": time, "row": row}
    per_row |= {"fold": None if by_period else fold, "repeat": repeat, "groups": groups}
    check_aligned(**per_row, sample_weight=sample_weight)
    if task is None and (y_score is not None or pos_label is not None):
        task = "classification"
    elif (
        task is None
        and quantiles is None
        and (task := task_of_values(y_true, y_pred)) == "regression"
    ):
        predicted = as_array(y_pred, "y_pred")
        if predicted.dtype.kind in "biu" and {*pd.unique(np.ravel(predicted))} == {0, 1}:
            raise ValueError(
                "y_true is continuous, and y_pred holds only 0 and 1. Are they swapped? "
                "Probabilities go in y_score. If this is regression, pass task='regression'."
            )
    found, truth = read_truth(y_true, "y_true", task=task, quantiles=quantiles)
    outputs = Outputs(found) if y_pred is None else found.read_predicted(y_pred, truth.shape)
    outputs = replace(outputs, task=outputs.task.with_positive(pos_label))
    key = index_of(*per_row.values())
    lines = Rows.of(found, truth, key, sample_weight=sample_weight, groups=groups)
    if y_score is not None:
        outputs, single = read_scores(y_score, outputs)
        outputs = complete_scores(outputs, lines.under(outputs.task).truth, single)
    table = stored_table(lines, fold=fold, repeat=repeat, row=row, time=time).with_outputs(outputs)
    return CVResult(Record(table, {}, provenance(tags=tags))).with_scoring(scoring)


def from_counts(
    matrices: Sequence[ArrayLike | pd.DataFrame] | np.ndarray | pd.DataFrame,
    *,
    labels: Sequence[Label] | np.ndarray,
    pos_label: Label | None = None,
    tags: Mapping[str, Any] | None = None,
) -> CVResult:
    """Pool confusion matrices.

    Parameters
    ----------
    matrices : sequence of array-like
        One matrix for each fold, with true classes as rows and predicted ones as columns.
        A DataFrame whose axes hold labels is read by those labels.
    labels : sequence
        The classes, in the order of the rows and columns.
    pos_label : optional
        The positive class. It is 1 or True by default for {0, 1}, {-1, 1} and booleans.
    tags : dict, optional
        Your own notes for the result's provenance.

    Returns
    -------
    CVResult
        It has every count metric, but no rows and no scores.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_counts([[[77, 3], [8, 12]], [[75, 5], [6, 14]]], labels=[0, 1])
    >>> result.pooled("recall")
    0.65
    """
    labels = list(labels)
    if len(set(labels)) != len(labels) or len(labels) < 2:
        raise ValueError(f"labels must list two or more classes, each once, not {show(labels)}.")
    task, code_of = read_truth(np.array(labels, dtype=object), "labels", task="classification")
    is_single = isinstance(matrices, pd.DataFrame) or (len(matrices) and np.ndim(matrices[0]) == 1)
    cells = [_cells(m, n, labels) for n, m in enumerate([matrices] if is_single else matrices)]
    if not cells:
        raise ValueError("matrices is empty. Pass a confusion matrix for each fold.")
    fold, true, predicted, count = map(np.concatenate, zip(*cells, strict=True))
    table = Predictions.of(
        Rows(task.with_positive(pos_label), code_of[true], weight=count, counted=True),
        fold=fold.astype(code_type(len(cells))),
        folds=Folds.numbered(len(cells)),
    ).with_values("predict", code_of[predicted])
    return CVResult(Record(table, {}, provenance(tags=tags)))


def load(path: PathLike) -> CVResult | Comparison:
    """Open a file that `CVResult.save` or `Comparison.save` wrote. No code in it is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    CVResult or Comparison
        Whichever was saved.

    Raises
    ------
    ValueError
        If the file is damaged, of a newer format, or past the size limit.

    Examples
    --------
    >>> import cvagg
    >>> cvagg.from_predictions([1, 0, 1, 1], [1, 0, 0, 1]).save("run.cvagg")
    >>> cvagg.load("run.cvagg").pooled("accuracy")
    0.75
    """
    record = archive.load(path)
    return Comparison(record) if isinstance(record, ComparisonRecord) else CVResult(record)


def _cells(matrix: Any, fold: int, labels: list[Any]) -> tuple[np.ndarray, ...]:
    """Return the fold, row, column and count of each cell that is not empty."""
    name, size = f"The matrix of fold {fold}", len(labels)
    if isinstance(matrix, pd.DataFrame) and not all(map(is_unnamed, matrix.axes)):
        if not {*matrix.index, *matrix.columns} <= {*labels}:
            raise ValueError(f"{name} has labels other than {show(labels)}. Pass it as an array.")
        matrix = matrix.reindex(index=labels, columns=labels, fill_value=0)
    counts = read_numbers(matrix, name).astype(np.float64)
    if counts.shape != (size, size):
        raise ValueError(
            f"{name} has shape {np.shape(matrix)}, but there are {size} labels. Make each matrix "
            "over all classes: confusion_matrix(y_true, y_pred, labels=labels)."
        )
    fix = "Pass counts of rows, not rates or weights."
    refuse_rows((counts < 0) | (counts % 1 > 0), counts, name, "a value that is no count", fix)
    if not counts.any():
        raise ValueError(f"{name} is all zeros. Leave that fold out.")
    return np.full(np.count_nonzero(counts), fold), *np.nonzero(counts), counts[counts > 0]
