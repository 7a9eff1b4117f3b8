"""What is being predicted, and what a model outputs for it. `tasks` has the kinds of task."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .columns import count_rows, plain, show

SCORE_METHODS = ("predict_proba", "decision_function")  # in the order that thresholds prefer
QUANTILES = "quantiles"  # an output that `predict` gives, with a column for each level


class Output(NamedTuple):
    """How a kind of output is named in a saved file, in a message, and as an argument."""

    entry: str
    noun: str
    argument: str


# The usual outputs go by the estimator's method that gives them.
PREDICTED = {"predict": Output("prediction", "predicted values", "y_pred")}
SCORES = {
    "predict_proba": Output("probability", "probabilities", "y_score"),
    "decision_function": Output("margin", "scores", "y_score"),
}


def methods_for(outputs: Collection[str]) -> tuple[str, ...]:
    """Name the estimator's methods that give these outputs."""
    return tuple("predict" if output == QUANTILES else output for output in outputs)


@dataclass(frozen=True, eq=False)
class Task:
    """A kind of truth, with its labels. It reads, checks, joins and shows its own outputs.

    This base is the task "other", such as clustering, whose predictions cannot be pooled. Tables
    hold each label as its position in `labels`.
    """

    labels: np.ndarray = field(default_factory=lambda: np.empty(0))
    positive: int | None = None
    columns: tuple[Any, ...] = ()  # the names of a multi-output truth, or the levels of quantiles
    order: tuple[Any, ...] = ()  # the categories of an ordered Categorical, from the lowest
    one_class: Any = None  # the label that True stands for, where it was set against the rest

    outputs: ClassVar[Mapping[str, Output]] = {}
    has_classes: ClassVar[bool] = False  # each row has exactly one class
    is_multilabel: ClassVar[bool] = False
    is_regression: ClassVar[bool] = False

    @classmethod
    def read(cls, y: Any, name: str) -> tuple["Task", np.ndarray]:
        """Return the task that `y` poses, and `y` in the form that tables hold."""
        return cls(), np.empty((count_rows(y, name), 0))

    @property
    def name(self) -> str:
        """The name that users see, and that a saved file keeps."""
        return "other"

    @property
    def is_pooled(self) -> bool:
        """Whether there are predictions to pool."""
        return bool(self.outputs)

    @property
    def is_binary(self) -> bool:
        """Whether each row has one of two classes."""
        return self.has_classes and len(self.labels) == 2

    @property
    def is_multiclass(self) -> bool:
        """Whether each row has one of some other number of classes."""
        return self.has_classes and len(self.labels) != 2

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The level of each column of the output `QUANTILES`, if the task has that."""
        return self.columns if QUANTILES in self.outputs else ()

    @property
    def outermost(self) -> tuple[float, float]:
        """The lowest and the highest of the `quantiles`, which bound the prediction interval."""
        return min(self.quantiles), max(self.quantiles)

    @property
    def nominal_coverage(self) -> float:
        """The share of the true values that the `outermost` quantiles should hold."""
        low, high = self.outermost
        return round(high - low, 12)

    def ends(self, quantiles: np.ndarray) -> np.ndarray:
        """Keep the two `outermost` columns of some predicted quantiles."""
        return quantiles[:, [*map(self.quantiles.index, self.outermost)]]

    @property
    def scored(self) -> int:
        """The positive class or, where none is named, the second."""
        return 1 if self.positive is None else self.positive

    @property
    def pos_label(self) -> Any:
        """The positive class's label, or `None`."""
        return None if self.positive is None else self.label(self.positive)

    def label(self, code: int) -> Any:
        """Return a label as a Python value."""
        return plain(self.labels[code])

    def code(self, label: Any, name: str = "pos_label") -> int:
        """Return a label's position, or say which labels there are."""
        # 0 equals False and 1 equals True, but here they are labels of the original classes.
        if self.one_class is not None and not isinstance(label, bool | np.bool_):
            if label != self.one_class:
                raise ValueError(
                    f"{self.one_class!r} was set against the rest, so {name} must be that, True "
                    f"or False, not {label!r}. For another class, start from the original result."
                )
            label = True
        for code, known in enumerate(self.labels):
            if plain(known) == label:
                return code
        raise ValueError(f"{name}={label!r} is not one of the labels: {show(self.labels)}.")

    def codes(self, labels: np.ndarray) -> np.ndarray:
        """Return the position of each of these labels, or -1."""
        known = {label: code for code, label in enumerate(self.labels.tolist())}
        return np.array([known.get(label, -1) for label in labels.tolist()], dtype=np.intp)

    def with_positive(self, pos_label: Any) -> "Task":
        """Name the positive class; `None` keeps the present one."""
        if pos_label is None:
            return self
        if not len(self.labels):
            raise ValueError("pos_label is for classification, and this is not. Leave it out.")
        return replace(self, positive=self.code(pos_label))

    def including(self, labels: np.ndarray) -> "Task":
        """Add the classes that are new. With none new, return this very object."""
        return self

    def read_predicted(self, y_pred: Any, shape: tuple[int, ...]) -> "Outputs":
        """Check what `predict` gave, or a user's `y_pred`, for a truth of this shape."""
        raise ValueError("Predictions can be pooled only against true classes or numbers.")

    def check_gives(self, outputs: Collection[str], purpose: str) -> None:
        """Refuse outputs that the task can hold, but that its models are sure not to give."""

    def restated(self, output: str, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Restate an output that was made for other `labels`. The truth goes as "predict"."""
        return values

    def is_valid(self, output: str, values: np.ndarray, truth: np.ndarray) -> bool:
        """Whether a stored output suits the task and this truth. The truth goes as "predict"."""
        return values is truth

    def decoded(self, values: np.ndarray) -> np.ndarray:
        """Turn the truth, or predicted values, back into the user's own."""
        return values

    def shown(self, truth: np.ndarray, outputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the truth and the outputs as the named columns of a table for the user."""
        columns = {}
        for name, values in {"y_true": truth, "y_pred": outputs.get("predict")}.items():
            if values is not None and values.ndim == 1:
                columns[name] = self.decoded(values)
            elif values is not None:
                names = self.labels if self.is_multilabel else range(values.shape[1])
                pairs = zip(names, self.decoded(values).T, strict=True)
                columns |= {f"{name}_{suffix}": column for suffix, column in pairs}
        return columns

    @property
    def label_metrics(self) -> Sequence[str]:
        """The default metrics of predicted values. Comparisons rank by the first."""
        return []

    def default_metrics(self, outputs: Collection[str]) -> list[str]:
        """Return the default metrics that these outputs allow."""
        return [*self.label_metrics] if "predict" in outputs else []


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a model gave for some rows, by the names in `task.outputs`."""

    task: Task
    values: Mapping[str, np.ndarray] = field(default_factory=dict)

    def under(self, task: Task) -> "Outputs":
        """Restate the outputs for a task that has these labels and maybe more."""
        labels = self.task.labels
        if len(task.labels) == len(labels):
            return self
        return Outputs(task, {k: task.restated(k, v, labels) for k, v in self.values.items()})

    def with_values(self, output: str, values: np.ndarray) -> "Outputs":
        """Add one output, or replace it."""
        return Outputs(self.task, {**self.values, output: values})

    def take(self, positions: np.ndarray) -> "Outputs":
        """Keep the outputs of some rows."""
        return Outputs(self.task, {k: values[positions] for k, values in self.values.items()})

    @classmethod
    def join(cls, parts: Sequence["Outputs"]) -> "Outputs":
        """Stack outputs under all their labels. An output that some part lacks is dropped."""
        task = parts[0].task
        for part in parts:
            task = task.including(part.task.labels)
        stacks = [part.under(task).values for part in parts]
        joined = {}
        for output in task.outputs:
            arrays = [values[output] for values in stacks if output in values]
            if len({array.ndim for array in arrays}) > 1:  # one column is the second class's
                arrays = [array if array.ndim == 1 else array[:, 1] for array in arrays]
            if len(arrays) == len(parts):
                joined[output] = np.concatenate(arrays)
        return cls(task, joined)
