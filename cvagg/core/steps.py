"""The steps between a model's outputs and a result's, such as a blend's weights or a cut-off.

A table keeps its steps in order, so that they can be saved, and applied to other outputs of the
fold models. A new kind is a subclass of `Step` listed in `STEPS`. `decisions` learns them.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax

from .conformal import interval_ends
from .design import Design
from .segments import Segments, code_type, pick
from .series import horizons
from .task import QUANTILES, SCORE_METHODS, Outputs, Task
from .tasks import Classes, Multilabel, Quantiles, Regression, class_scores
from .types import Label

USUAL_CUT = {"predict_proba": 0.5, "decision_function": 0.0}
MEMBERS = "members"  # the output that a blend mixes, with its members along the last axis
HORIZON = "horizon"  # stands among the outputs of new rows, where their horizon is known
HELD_OUT = " In this result, "  # begins the remark that ends a held-out step's description


@dataclass(frozen=True)
class Step(ABC):
    """A function from outputs to outputs, and the numbers that were set or learnt for it."""

    description: str
    parameters: tuple[float, ...] = ()  # the final ones, for new rows
    _: KW_ONLY
    # If the step is held out, each part's own parameters; NaN where it had nothing to learn from.
    fold_parameters: tuple[tuple[float, ...], ...] = ()
    by_unit: bool = False  # the parts are those of `Design.deal`, and not the folds

    kind: ClassVar[str]  # its name in messages and in saved files

    def source(self, output: str) -> str | None:
        """Name the output from which the step makes this one, or `None` if it leaves it alone."""
        return output

    @abstractmethod
    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Return what the outputs of a design's entries, or else of new rows, become."""

    def suits(self, task: Task) -> bool:
        """Whether a step that was read from a file can belong to a result with this task."""
        return True

    def reordered(self, order: Sequence[int]) -> Self:
        """Restate the final step for multilabel outputs whose columns are taken in this order."""
        return self

    @property
    def final(self) -> Self:
        """The step as new rows get it, without what is known of the folds."""
        description = self.description.rsplit(HELD_OUT, bool(self.fold_parameters))[0]
        return replace(self, description=description, fold_parameters=(), by_unit=False)

    def parameters_for(self, design: Design | None) -> np.ndarray:
        """Return the final parameters or, for the entries of a held-out step, a row for each."""
        if design is None or not self.fold_parameters:
            return np.array(self.parameters)
        return np.array(self.fold_parameters).take(self._parts(design).codes, axis=0)

    def by_part(self, design: Design | None) -> Iterable[tuple[Any, np.ndarray]]:
        """Pair each part's entries with its parameters, which may be too many to repeat by row."""
        if design is None or not self.fold_parameters:
            return [(slice(None), self._final_parameters)]
        return zip(self._parts(design).members(), map(np.array, self.fold_parameters), strict=False)

    @cached_property
    def _final_parameters(self) -> np.ndarray:
        return np.array(self.parameters)  # with many classes, too slow to repeat for each new row

    def _parts(self, design: Design) -> Segments:
        return design.deal(len(design.folds)) if self.by_unit else design.by_fold


def trace(steps: Sequence[Step], outputs: Collection[str]) -> tuple[tuple[Step, ...], list[str]]:
    """Return the steps that these outputs depend on, and the outputs that those start from."""
    needed: tuple[Step, ...] = ()
    for step in reversed(steps):
        if any(map(step.source, outputs)):
            needed = step, *needed
            outputs = {step.source(name) or name: None for name in outputs}
    return needed, list(outputs)


def in_words(steps: Sequence[Step]) -> list[str]:
    """Describe each step in order, beginning with those of a blend's members."""
    words: list[str] = []
    for step in steps:
        if isinstance(step, Mix):
            chains = zip(step.members, step.chains, strict=False)
            words += [f"For {name}: {own}" for name, chain in chains for own in in_words(chain)]
        words.append(
            f"Set {step.label!r} against the rest."
            if isinstance(step, OneAgainstRest)
            else step.description
        )
    return words


@dataclass(frozen=True, kw_only=True)
class Cut(Step):
    """Turns scores into labels. Its parameters are cut-offs, and users see it as a `Rule`."""

    method: str
    positive: int | None = None
    one_class: Label | None = None
    budget: bool = False  # it was set to flag a share of the rows
    on_final: bool = False  # it cuts a table's `final` probabilities, and not its held-out ones

    kind = "cut-off"

    def source(self, output: str) -> str | None:
        """Make labels from the scores."""
        return self.method if output == "predict" else None

    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Replace the labels, and keep the scores."""
        scores, cuts = outputs.values[self.method], self.parameters_for(design)
        labels = decide(scores, cuts, self.method, self.positive, outputs.task.is_multilabel)
        return outputs.with_values("predict", labels)

    def suits(self, task: Task) -> bool:
        """Whether it cuts one of the task's classes, or each of them."""
        known = self.method in SCORE_METHODS and self.positive in (None, *range(len(task.labels)))
        return known and len(self.parameters) in (1, len(task.labels))

    @property
    def rule(self) -> "Rule":
        """The cut-off as users see it."""
        return Rule(
            self.description,
            self.method,
            self.parameters,
            held_out=bool(self.fold_parameters),
            positive=self.positive,
            one_class=self.one_class,
            fold_thresholds=self.fold_parameters,
            by_unit=self.by_unit,
        )


@dataclass(frozen=True, kw_only=True)
class OneAgainstRest(Step):
    """Makes a binary task, in which True stands for one label."""

    label: Label
    among: tuple[Label, ...] = ()  # all the labels; files before version 4 do not have them
    multilabel: bool = False

    kind = "one against the rest"
    task: ClassVar[Task] = Classes.of(np.array([False, True]))

    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Keep the label's own scores, and whether it was predicted."""
        code, own = outputs.task.code(self.label), {}
        for name, values in outputs.values.items():
            if name == "predict":
                own[name] = (values[:, code] if values.ndim == 2 else values == code).astype("u1")
            else:
                own[name] = np.array(class_scores(values, name, code))
        return Outputs(replace(self.task, one_class=self.label), own)


@dataclass(frozen=True, kw_only=True)
class Mix(Step):
    """Averages several models' probabilities or numbers. Its parameters are their weights."""

    members: tuple[str, ...]
    chains: tuple[tuple[Step, ...], ...] = ()  # each member's own steps, which come first

    kind = "mix"

    def source(self, output: str) -> str | None:
        """Make every output from the members'."""
        return MEMBERS

    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Replace the members' outputs by their weighted average."""
        weights, members = np.atleast_2d(self.parameters_for(design)), outputs.values[MEMBERS]
        # Counted from the heaviest member, so that where all say 0.7, or 1, no rounding moves it.
        base = members[np.arange(len(members)), ..., weights.argmax(axis=1)]
        mix = base + np.einsum("i...m,im->i...", members - base[..., None], weights)
        return outputs_from(outputs.task, mix)

    def reordered(self, order: Sequence[int]) -> Self:
        """Restate the members' own steps."""
        return replace(
            self, chains=tuple(tuple(s.reordered(order) for s in c) for c in self.chains)
        )

    def suits(self, task: Task) -> bool:
        """Whether each member has a weight, and its own steps if any member has."""
        return len(self.members) == len(self.parameters) == len(self.chains or self.members)


@dataclass(frozen=True, kw_only=True)
class Calibration(Step):
    """Maps scores to probabilities, with a curve for each label or for the second of two classes.

    An isotonic curve's parameters are its knots' scores, and then their probabilities. Those of
    the others are a slope, an intercept, and a bound on the log-odds that they take.
    """

    method: str
    curve: str  # "sigmoid", "isotonic" or "temperature"
    joint: bool = False  # one slope serves all classes, under a softmax

    kind = "calibration"

    def source(self, output: str) -> str | None:
        """Make every output from the scores."""
        return self.method

    def inputs(self, outputs: Outputs) -> np.ndarray:
        """Return the scores with a column for each curve, on the scale that the curves take."""
        scores = outputs.values[self.method]
        if outputs.task.is_binary:
            scores = class_scores(scores, self.method, 1)[:, None]
        scores = scores.astype(np.float64)
        if self.method != "predict_proba" or self.curve == "isotonic":
            return scores
        with np.errstate(divide="ignore"):
            return (np.log if self.joint else logit)(scores.clip(0, 1))

    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Replace the scores by probabilities, and the labels by the most probable."""
        task, values = outputs.task, self.inputs(outputs)
        for entries, parameters in self.by_part(design):
            values[entries] = self._curves(values[entries], parameters)
        if task.is_multiclass:
            values /= values.sum(axis=1, keepdims=True)
        return outputs_from(task, values[:, 0] if task.is_binary else values)

    def _curves(self, x: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        if self.curve == "isotonic":
            curves = zip(x.T, parameters.reshape(x.shape[1], 2, -1), strict=True)
            return np.column_stack([np.interp(column, *knots) for column, knots in curves])
        slope, intercept, bound = parameters.reshape(-1, 3).T
        log_odds = slope * x.clip(-bound, bound) + intercept
        # Far enough below 0, every class would get a probability of exactly 0.
        return softmax(log_odds, axis=1) if self.joint else expit(log_odds.clip(min=-700))

    def reordered(self, order: Sequence[int]) -> Self:
        """Give each label its own curve in its new place."""
        curves = np.reshape(self.parameters, (len(order), -1))[order]
        return replace(self, parameters=tuple(curves.ravel().tolist()))

    def suits(self, task: Task) -> bool:
        """Whether it reads scores, and its parameters make complete curves."""
        whole = len(self.parameters) % (2 if self.curve == "isotonic" else 3) == 0
        return self.method in SCORE_METHODS and whole and bool(self.parameters)


@dataclass(frozen=True, kw_only=True)
class Conformal(Step):
    """Makes a prediction interval. Its parameters are the margins of `conformal`, flattened."""

    tail: float  # the share of rows that may lie beyond each end
    own_quantiles: tuple[float, ...] = ()  # the levels that the model predicts, if any
    by_horizon: bool = False

    kind = "interval"

    @property
    def task(self) -> Quantiles:
        """The task whose quantiles are the interval's ends."""
        return Quantiles.at([self.tail, 1 - self.tail])

    @property
    def start(self) -> str:
        """The output that the ends start from."""
        return QUANTILES if self.own_quantiles else "predict"

    def source(self, output: str) -> str | None:
        """Make the quantiles, and leave the point prediction alone."""
        return self.start if output == QUANTILES else None

    def starts(self, outputs: Outputs) -> np.ndarray:
        """Return where each end starts, `(rows, 2)`: the nearest quantile, or the prediction."""
        levels = np.array(self.own_quantiles or [0.5])
        nearest = [abs(levels - end).argmin() for end in self.task.quantiles]
        return outputs.values[self.start].reshape(-1, len(levels))[:, nearest].astype(np.float64)

    def transform(self, outputs: Outputs, design: Design | None = None) -> Outputs:
        """Replace the quantiles by the interval's ends."""
        ends, horizon = self.starts(outputs), outputs.values.get(HORIZON)
        if design is not None and self.by_horizon:
            horizon = horizons(design)
        for entries, parameters in self.by_part(design):
            margins = parameters.reshape(3 if self.by_horizon else 2, 2, -1)
            ends[entries] = interval_ends(margins, ends[entries], pick(horizon, entries))
        return Outputs(self.task, {**outputs.values, QUANTILES: ends})

    def suits(self, task: Task) -> bool:
        """Whether its parameters make complete margins, and the task has its quantiles."""
        n_bins = len(self.parameters) / (6 if self.by_horizon else 4)
        return n_bins >= 1 and n_bins.is_integer() and task.quantiles == self.task.quantiles


def task_before(steps: Sequence[Step], task: Task) -> Task:
    """Return the model's own task, which one class against the rest, or an interval, replaces."""
    for step in steps:
        if isinstance(step, OneAgainstRest):
            return (Multilabel if step.multilabel else Classes)(np.asarray(pd.Index(step.among)))
        if isinstance(step, Conformal):
            return Quantiles.at(step.own_quantiles) if step.own_quantiles else Regression()
    return task


STEPS: dict[str, type[Step]] = {
    step.kind: step for step in (Cut, OneAgainstRest, Mix, Calibration, Conformal)
}


@dataclass(frozen=True)
class Rule:
    """How a result's labels follow from its scores. `str(rule)` says so in words.

    Parameters
    ----------
    description : str
        The rule, and how it was chosen, for the reader.
    method : str
        The scores that it reads: "predict_proba" or "decision_function".
    thresholds : tuple of float
        One cut-off for the positive class, or one for each label.
    held_out : bool, default False
        Whether each fold was cut by a rule that was chosen without its rows. `thresholds` is
        then the choice on all rows, which is the one to use on new rows.
    positive : int, optional
        For a single cut-off, the position of its class among the labels.
    one_class : optional
        The model's label that True stands for, where one class was cut against the rest.
    fold_thresholds : tuple of tuple of float
        For a held-out rule, each fold's own `thresholds`.
    by_unit : bool, default False
        Whether `fold_thresholds` are for sets of whole groups or rows, since the folds share those.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
    >>> print(result.at_threshold(0.3).rule)
    Predict 1 when its probability is 0.3 or more.
    """

    description: str
    method: str
    thresholds: tuple[float, ...]
    held_out: bool = False
    positive: int | None = None
    one_class: Label | None = None
    fold_thresholds: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    by_unit: bool = False

    def __str__(self) -> str:
        return self.description

    def apply(self, scores: np.ndarray, *, multilabel: bool = False) -> np.ndarray:
        """Turn scores into class codes, or into a multilabel task's booleans.

        Parameters
        ----------
        scores : numpy.ndarray
            The output of `method`: a column for each label, or one for the second of two.
        multilabel : bool, default False
            Whether a row may have several labels.
        """
        return decide(scores, np.array(self.thresholds), self.method, self.positive, multilabel)


def decide(
    scores: np.ndarray, cuts: np.ndarray, method: str, positive: int | None, multilabel: bool
) -> np.ndarray:
    """Apply cut-offs of shape `(cut-offs,)`, or `(rows, cut-offs)` if they differ by row."""
    if positive is None and not multilabel:
        return top_labels(scores / cuts if method == "predict_proba" else scores - cuts, method)
    cuts = cuts.astype(scores.dtype)  # so that a float32 score of 0.7 reaches a cut-off of 0.7
    if positive is None:
        return scores >= cuts
    flagged = class_scores(scores, method, positive) >= cuts[..., 0]
    if scores.ndim == 1 or scores.shape[1] == 2:
        return (flagged == bool(positive)).astype(np.uint8)
    others = np.delete(np.arange(scores.shape[1]), positive)
    runner_up = others[scores[:, others].argmax(axis=1)]
    return np.where(flagged, positive, runner_up).astype(code_type(scores.shape[1]))


def top_labels(scores: np.ndarray, method: str, multilabel: bool = False) -> np.ndarray:
    """Return the code of the best-scored class, or mark each label that is more likely than not."""
    if multilabel or scores.ndim == 1:
        chosen = scores > USUAL_CUT.get(method, 0.5)  # for "predict", half of the votes
        return chosen if multilabel else chosen.astype(np.uint8)
    return scores.argmax(axis=1).astype(code_type(scores.shape[1]))


def outputs_from(task: Task, values: np.ndarray) -> Outputs:
    """Turn numbers, or probabilities, into all that a model would output."""
    if isinstance(task, Quantiles):
        return task.outputs_of(values)
    if task.is_regression:
        return Outputs(task, {"predict": values})
    labels = top_labels(values, "predict_proba", multilabel=task.is_multilabel)
    return Outputs(task, {"predict": labels, "predict_proba": values.clip(0, 1)})  # for rounding
