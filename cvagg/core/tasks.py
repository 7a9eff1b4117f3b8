"""The kinds of task, and which one a truth poses. A new kind is a subclass listed in `TASKS`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import (
    MAX_CELLS,
    MAX_CLASSES,
    are_codes,
    as_outcomes,
    check_limit,
    column_order,
    encode_labels,
    has_fractions,
    names_of,
    read_numbers,
    refuse_rows,
    show,
)
from .task import PREDICTED, QUANTILES, SCORE_METHODS, SCORES, Output, Outputs, Task

TaskLike = Literal["classification", "binary", "multiclass", "multilabel", "regression", "other"]


class Regression(Task):
    """A number, or several, for each row."""

    name = "regression"
    outputs = PREDICTED
    is_regression = True
    label_metrics = ("rmse", "mae", "r2")

    @classmethod
    def read(cls, y: Any, name: str) -> tuple[Task, np.ndarray]:
        """Read numbers, and the names of their columns."""
        values = read_numbers(_read_outcomes(y, name), name)
        return cls(columns=tuple(names_of(y)) if values.ndim == 2 else ()), values

    def read_predicted(self, y_pred: Any, shape: tuple[int, ...]) -> Outputs:
        """Read numbers. The columns of a table pair with the truth's by name."""
        values = _like_truth(y_pred, shape, self.columns)
        return Outputs(self, {"predict": read_numbers(values, "y_pred")})

    def is_valid(self, output: str, values: np.ndarray, truth: np.ndarray) -> bool:
        """Whether these are finite numbers in the truth's shape."""
        shaped = values.shape == truth.shape and values.ndim <= 2 and all(values.shape[1:])
        return shaped and values.dtype.kind == "f" and bool(np.isfinite(values).all())


@dataclass(frozen=True, eq=False)
class Quantiles(Regression):
    """A number for each row, of which quantiles are predicted. Their levels are the `columns`.

    The output "predict" is the median, or the prediction that conformal intervals were put around.
    """

    name = "quantiles"
    outputs = PREDICTED | {QUANTILES: Output("quantiles", "quantiles", "y_pred")}

    def __post_init__(self) -> None:
        levels = self.columns
        are_shares = all(isinstance(level, float) and 0 < level < 1 for level in levels)
        if not (are_shares and 0 < len(levels) == len(set(levels))):
            raise ValueError(
                "quantiles must list a different level between 0 and 1 for each column of the "
                f"predictions, such as [0.1, 0.5, 0.9], not [{show(levels)}]."
            )

    @classmethod
    def at(cls, levels: Any) -> "Quantiles":
        """Describe the quantiles at a user's level, or levels."""
        given = np.ravel(levels)
        if given.dtype.kind == "f":  # or 1 - 0.9 would not be 0.1, nor a float32's 0.1 either
            given = given.astype(str).astype(float).round(12)
        return cls(columns=tuple(given.tolist()))

    def read_predicted(self, y_pred: Any, shape: tuple[int, ...]) -> Outputs:
        """Read a column for each level. Those of a table that are named for levels pair by name."""
        values, wanted = read_numbers(y_pred, "y_pred"), (shape[0], len(self.columns))
        if (values.shape if values.ndim > 1 else (values.size, 1)) != wanted:
            raise ValueError(
                f"y_pred has shape {values.shape}, but quantiles=[{show(self.columns)}] calls for "
                f"{wanted}. List the level of each column that is predicted."
            )
        order = column_order(names_of(y_pred), self.columns, "y_pred")
        return self.outputs_of(values.reshape(wanted)[:, order or slice(None)])

    def outputs_of(self, quantiles: np.ndarray) -> Outputs:
        """Return quantiles as outputs, with the median for the point prediction if it is one."""
        median = {"predict": quantiles[:, self.columns.index(0.5)]} if 0.5 in self.columns else {}
        return Outputs(self, median | {QUANTILES: quantiles})

    def check_gives(self, outputs: Collection[str], purpose: str) -> None:
        """Refuse point predictions where the median is not predicted."""
        if "predict" in outputs and 0.5 not in self.columns:
            raise ValueError(
                f"{purpose} needs the median, and the quantiles are {show(self.columns)}. Have the "
                "model predict the quantile 0.5 too, or use a metric such as 'pinball'."
            )

    def is_valid(self, output: str, values: np.ndarray, truth: np.ndarray) -> bool:
        """Whether these are finite numbers: one for each row, or for each row and level."""
        shape = (len(truth), len(self.columns)) if output == QUANTILES else (len(truth),)
        return values.shape == shape and super().is_valid(output, values, values)

    def shown(self, truth: np.ndarray, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Add a column for each quantile."""
        columns = zip(self.columns, outputs.get(QUANTILES, np.empty((0, 0))).T, strict=False)
        return super().shown(truth, outputs) | {f"quantile_{at}": own for at, own in columns}

    @property
    def label_metrics(self) -> Sequence[str]:  # type: ignore[override]
        """The pinball loss and, given two quantiles, the metrics of their interval."""
        of_interval = ["interval_score", "interval_coverage", "interval_width"]
        return ["pinball", *(of_interval if len(self.columns) > 1 else [])]

    def default_metrics(self, outputs: Collection[str]) -> list[str]:
        """Add the point metrics, if there is a point prediction."""
        return [*self.label_metrics, *Regression().default_metrics(outputs)]


class Classification(Task):
    """Labels, and a column of scores for each. With two classes, one column is the second's."""

    outputs = PREDICTED | SCORES

    def is_valid(self, output: str, values: np.ndarray, truth: np.ndarray) -> bool:
        """Whether these are class codes, multilabel booleans or scores for each row."""
        by_label = (len(truth), len(self.labels))
        if output in SCORES:
            single = self.is_binary and values.shape == truth.shape
            return values.dtype.kind == "f" and (single or values.shape == by_label)
        if self.is_multilabel:
            return values.dtype == bool and values.shape == by_label
        return are_codes(values, *by_label)

    def shown(self, truth: np.ndarray, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Add the scores: the positive class's alone, or each label's, and then margins."""
        columns = super().shown(truth, outputs)
        methods = [method for method in SCORE_METHODS if method in outputs]
        for method, prefix in zip(methods, ["score", "margin"], strict=False):
            if self.is_binary and self.positive is not None:
                named = {prefix.replace("score", "y_score"): self.positive}
            else:
                named = {f"{prefix}_{label}": code for code, label in enumerate(self.labels)}
            columns |= {k: class_scores(outputs[method], method, v) for k, v in named.items()}
        return columns

    @property
    def label_metrics(self) -> Sequence[str]:
        """F1, precision and recall of the positive class or of all, and then overall scores."""
        suffix = "_macro" if self.positive is None else ""
        names = [stem + suffix for stem in ("f1", "precision", "recall")]
        if self.is_multilabel:
            return [*names, "f1_micro", "f1_samples", "accuracy"]
        return [*names, "accuracy", "balanced_accuracy", "mcc"]

    def default_metrics(self, outputs: Collection[str]) -> list[str]:
        """Add ranking metrics for any scores, and losses for probabilities."""
        names = super().default_metrics(outputs)
        if any(method in outputs for method in SCORES):
            if self.positive is not None or self.is_multilabel:
                names += ["roc_auc", "average_precision"]
            else:
                names.append("roc_auc" if self.is_binary else "roc_auc_ovr")
        if "predict_proba" in outputs and self.has_classes:
            names += ["log_loss", "brier"]
        return names


class Classes(Classification):
    """One class for each row. The labels are sorted."""

    has_classes = True

    @classmethod
    def of(cls, labels: np.ndarray) -> Task:
        """Describe a task with these sorted classes. For {0, 1} and {-1, 1}, 1 is positive."""
        check_limit(len(labels), MAX_CLASSES, "classes", "Is it an identifier or a measurement?")
        for pair in ([0, 1], [-1, 1]):
            if labels.dtype.kind in "biuf" and set(labels.tolist()) <= set(pair):
                return cls(np.array(pair).astype(labels.dtype), positive=1)
        return cls(labels)

    @classmethod
    def read(cls, y: Any, name: str) -> tuple[Task, np.ndarray]:
        """Read labels as codes."""
        values = _read_outcomes(y, name)
        if values.ndim == 1 and has_fractions(values):
            raise ValueError(
                f"{name} looks continuous (it begins {show(values[:3])}), so it cannot be class "
                "labels. Treat it as regression, or cut it into classes."
            )
        labels, codes = encode_labels(values, name)
        task = cls.of(labels)
        if isinstance(values, pd.Categorical) and values.ordered:
            task = replace(task, order=tuple(values.categories))
        return task, task.restated("predict", codes, labels)

    @property
    def name(self) -> str:
        """Either "binary" or "multiclass"."""
        return "binary" if self.is_binary else "multiclass"

    def including(self, labels: np.ndarray) -> Task:
        """Add the classes that are new. With none new, return this very object."""
        if labels is self.labels or not len(new := labels[self.codes(labels) < 0]):
            return self
        merged = self.of(np.sort(np.concatenate([self.labels, new])))
        return replace(merged, order=self.order).with_positive(self.pos_label)

    def read_predicted(self, y_pred: Any, shape: tuple[int, ...]) -> Outputs:
        """Read labels as codes. A class that the truth lacks is added, unless it is a slip."""
        known = self.labels
        usual = type(y_pred) is np.ndarray and y_pred.shape == shape and y_pred.dtype == known.dtype
        if usual and self.is_binary and known.dtype.kind in "biuf":  # as in each fold, so be quick
            second = y_pred == known[1]
            if (second | (y_pred == known[0])).all():
                return Outputs(self, {"predict": second.astype(np.uint8)})
        values = _like_truth(y_pred, shape, whole=True)
        labels, codes = encode_labels(values, "y_pred")
        if (new := self.codes(labels) < 0).any():
            slips = new & (misspelt(labels, self) | (new.all() and len(labels) > 1))
            fix = f"Write predictions as the true labels are written: {show(self.labels)}."
            refuse_rows(slips[codes], values, "y_pred", "a label of another type or spelling", fix)
        task = self.including(labels)
        return Outputs(task, {"predict": task.restated("predict", codes, labels)})

    def restated(self, output: str, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Move codes or score columns from some of the task's labels to all of them.

        A class without a column gets probability 0. Its margin is NaN: none would be true.
        """
        if output not in SCORES and len(labels) == len(self.labels):
            return values
        codes = self.codes(labels)
        if output not in SCORES:
            return codes.astype(np.min_scalar_type(len(self.labels)))[values]
        if np.array_equal(codes, np.arange(len(self.labels))):
            return values
        if values.ndim == 1 and self.is_binary and output == "decision_function":
            return -values  # the two classes were in the other order
        shape = (len(values), len(self.labels))
        check_limit(shape[0] * shape[1], MAX_CELLS, "scores (rows x classes)", "Evaluate a sample.")
        full = np.full(shape, 0 if output == "predict_proba" else np.nan, dtype=values.dtype)
        full[:, codes] = each_label(values, output)
        return full

    def decoded(self, values: np.ndarray) -> np.ndarray:
        """Turn codes back into labels."""
        return self.labels[values]


class Multilabel(Classification):
    """Any number of labels for each row. The labels are the truth's columns."""

    name = "multilabel"
    is_multilabel = True

    @classmethod
    def read(cls, y: Any, name: str) -> tuple[Task, np.ndarray]:
        """Read a 0/1 matrix as booleans."""
        values = _read_outcomes(y, name)
        if values.ndim == 1:
            raise ValueError(
                f"A multilabel task has a 0/1 column for each label, but {name} has shape "
                f"{values.shape}."
            )
        check_limit(values.shape[1], MAX_CLASSES, "labels", f"Is {name} transposed?")
        labels = np.asarray(pd.Index(getattr(y, "columns", range(values.shape[1]))))
        return cls(labels), _read_indicators(values, name)

    def read_predicted(self, y_pred: Any, shape: tuple[int, ...]) -> Outputs:
        """Read a 0/1 matrix. The columns of a table pair with the truth's by name."""
        values = _like_truth(y_pred, shape, self.labels.tolist(), whole=True)
        return Outputs(self, {"predict": _read_indicators(values, "y_pred")})

    def decoded(self, values: np.ndarray) -> np.ndarray:
        """Turn booleans back into 0 and 1."""
        return values.astype(np.int8)


TASKS: dict[str, type[Task]] = {
    "binary": Classes,
    "multiclass": Classes,
    "multilabel": Multilabel,
    "regression": Regression,
    "quantiles": Quantiles,
    "other": Task,
}


def read_truth(
    y: Any, name: str, *, task: str | None = None, quantiles: Any = None
) -> tuple[Task, np.ndarray]:
    """Return the task that `y` poses, and `y` as class codes, booleans or numbers.

    `task` is what the user, else the estimator, else the metrics declare.
    """
    if task not in (None, "classification", *TASKS):
        raise ValueError(f"task must be one of {show(['classification', *TASKS])}, not {task!r}.")
    if quantiles is not None or task == "quantiles":
        if task not in (None, "regression", "quantiles"):
            raise ValueError(f"quantiles is for regression, and the task is {task}. Leave it out.")
        if (truth := Regression.read(y, name)[1]).ndim > 1:
            raise ValueError(
                f"Quantiles are of one column of true values, but {name} has shape {truth.shape}."
            )
        return Quantiles.at(() if quantiles is None else quantiles), truth
    if task != "other" and getattr(getattr(y, "dtype", None), "names", None):
        task = "other"  # records, such as a survival target, are neither classes nor numbers
    kind = task or task_of_values(y)
    if kind == "classification":
        kind = "multilabel" if as_outcomes(y, name).ndim == 2 else "multiclass"
    found, truth = TASKS[kind].read(y, name)
    if task == "binary" and len(found.labels) > 2:
        raise ValueError(f"A binary task has two classes, but {name} holds {show(found.labels)}.")
    return found, truth


def task_of_values(y: Any, predicted: Any = None) -> TaskLike:
    """Tell regression from classification by the truth and the types, where nothing is declared.

    How near the predictions come to the truth plays no part.
    """
    truth = as_outcomes(y, "y")
    numbers = looks_continuous(truth) or are_estimates(truth, predicted)
    return "regression" if numbers else "classification"


def looks_continuous(values: Any) -> bool:
    """Whether values cannot be classes: they are fractions, or numbers that seldom recur."""
    if values.dtype.kind not in "iuf":
        return False
    if has_fractions(values):
        return True
    sample = np.asarray(values[:: max(1, len(values) // (10 * MAX_CLASSES))]).ravel()
    if not len(sample) or float(sample.max()) - float(sample.min()) < 100:
        return False
    return len(pd.unique(sample)) > np.clip(len(sample) / 2, 100, MAX_CLASSES)


def are_estimates(truth: Any, predicted: Any) -> bool:
    """Whether fractions are predicted for counts or ratings. For two classes they are scores."""
    if predicted is None or truth.dtype.kind not in "iuf":
        return False
    predicted = as_outcomes(predicted, "y_pred")
    fractions = predicted.shape[1:] == truth.shape[1:] and has_fractions(predicted)
    return fractions and len(pd.unique(np.asarray(truth).ravel())) > 2


def misspelt(labels: np.ndarray, task: Task) -> np.ndarray:
    """Mark the labels that are of another type than the task's, or another spelling of one."""
    known = {str(label).strip().casefold() for label in task.labels}
    is_text = isinstance(task.labels[0], str)
    respelt = [str(label).strip().casefold() in known for label in labels]
    return np.logical_or(respelt, [isinstance(label, str) != is_text for label in labels])


def class_scores(scores: np.ndarray, method: str, code: int, rows: Any = slice(None)) -> np.ndarray:
    """Return one class's probabilities or margins. A single column is the second class's."""
    if scores.ndim == 2:
        return scores[rows, code]
    if code == 1:
        return scores[rows]
    return 1 - scores[rows] if method == "predict_proba" else -scores[rows]


def each_label(scores: np.ndarray, method: str) -> np.ndarray:
    """Give the first of two classes its own column of scores too."""
    return np.c_[class_scores(scores, method, 0), scores] if scores.ndim == 1 else scores


def label_chances(matrices: list[Any], seen: Any) -> np.ndarray:
    """Join a multilabel model's matrices, which have a column for each value `seen` of a label."""
    pairs = zip(matrices, seen, strict=True)
    return np.column_stack([np.asarray(p)[:, np.asarray(c) == 1].sum(axis=1) for p, c in pairs])


def _read_outcomes(y: Any, name: str) -> Any:
    values = as_outcomes(y, name)
    if not 1 <= values.ndim <= 2 or not values.size:
        raise ValueError(f"{name} must be a column or a matrix of rows, not shape {values.shape}.")
    return values


def _like_truth(y_pred: Any, shape: tuple[int, ...], columns: Any = (), whole: bool = False) -> Any:
    """Return predictions in the truth's shape and order of columns. `whole` refuses fractions."""
    values = as_outcomes(y_pred, "y_pred")
    if values.ndim == 2 and (names := names_of(y_pred)):
        values = values[:, column_order(names, columns, "y_pred") or slice(None)]
    if whole and has_fractions(values):
        numbers = np.asarray(values, dtype=np.float64)
        fix = (
            "Pass labels as y_pred, and probabilities or margins as y_score. If these are "
            "forecasts of numbers, pass task='regression'."
        )
        refuse_rows(np.floor(numbers) < numbers, numbers, "y_pred", "a fraction", fix)
    if values.shape != shape:
        several = values.ndim == 2 and values.shape[:1] == shape and not whole
        fix = " If its columns are quantiles, pass their levels as quantiles=." if several else ""
        raise ValueError(f"y_pred has shape {values.shape}, but the truth has {shape}.{fix}")
    return values


def _read_indicators(values: Any, name: str) -> np.ndarray:
    array = values if values.dtype.kind in "biu" else read_numbers(values, name)
    fix = "Multilabel input holds 0 and 1; evaluate other outputs one column at a time."
    if name == "y":
        fix += " Are X and y swapped?"
    refuse_rows((array != 0) & (array != 1), array, name, "a value other than 0 and 1", fix)
    return array.astype(bool)
