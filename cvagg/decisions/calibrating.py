"""`Calibrated`: a map from scores to true probabilities, and an honest score for it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Generic

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import isotonic_regression, minimize_scalar
from scipy.special import logit

from ..analysis.thresholds import cut_method
from ..core.columns import names_of, read_numbers, show
from ..core.predictions import Predictions
from ..core.score_columns import read_scores
from ..core.steps import Calibration
from ..core.task import Outputs
from ..core.tasks import each_label
from ..metrics.calibration import CLIP, Sample, best_line
from ..metrics.catalogue import PROBABILITY
from ..metrics.centring import on_one_level
from ..metrics.metric import Metric
from ..metrics.scoring import Record
from ..report.document import Document, names, numbers
from . import CrossFit, LearntStep, Result, has_variety, part_by_part

METHODS = {
    "sigmoid": "a sigmoid",
    "isotonic": "isotonic regression",
    "temperature": "a temperature",
}
KNOTS = 128  # of an isotonic curve; it takes some 100,000 rows to give more steps than that
LARGEST_MARGIN = 1e12
LOG_SLOPES = -8, 6  # the range of a temperature's factor, on scores with a spread of 1


def _label_losses(table: Predictions, rows: slice) -> np.ndarray:
    """Give each row's mean log loss over the labels of a multilabel task."""
    chance = np.abs(~table.y_true[rows] - table.outputs["predict_proba"][rows].astype(np.float64))
    return -np.log(chance.clip(min=np.finfo(float).eps)).mean(axis=1)[:, None, None]


# Results have no such metric, as scikit-learn's log loss would take the labels for classes.
LABEL_LOG_LOSS: Metric = replace(PROBABILITY["log_loss"], name="log_loss", terms=_label_losses)


class Calibrated(LearntStep, Generic[Result]):
    """What `CVResult.calibrate` found.

    Attributes
    ----------
    held_out : CVResult or None
        The predictions when each fold is calibrated without its own rows. Report this. A fold
        with nothing to learn from is left out; if all are, it is `None`.
    held_out_score, default_score : float
        The log loss on the rows of `held_out`, with and without calibration. Margins have none.
    method : str
        "sigmoid", "isotonic" or "temperature".

    Examples
    --------
    >>> import cvagg
    >>> truth, score = [0, 0, 0, 1] * 50, [0.5, 0.5, 0.9, 0.9] * 50
    >>> result = cvagg.from_predictions(truth, y_score=score, fold=[0] * 100 + [1] * 100)
    >>> result.calibrate().apply([0.5, 0.9]).round(1)
    array([0. , 0.5])
    """

    def __init__(self, source: Record, method: str, as_result: Callable[[Record], Result]) -> None:
        """Calibrate a record as `CVResult.calibrate` says."""
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"method must be one of {show(list(METHODS))}, not {method!r}.")
        table, self.method = source.table, method
        # Margins will do, even if the model has probabilities that were not kept.
        output = cut_method(replace(source, provenance={}), "Calibration")
        if not has_variety(table, np.arange(len(table))):
            raise ValueError("Calibration needs rows both in and out of a class. These lack one.")
        what = "probabilities" if output == "predict_proba" else "margins"
        blank = Calibration(
            f"Calibrate the {what} with {METHODS[method]}.",
            method=output,
            curve=method,
            joint=method == "temperature" and table.task.is_multiclass,
        )
        learn = partial(part_by_part, partial(_learn, table, blank))
        self._found = found = CrossFit(table, learn, lambda own: replace(blank, parameters=own))
        self._applied, self._before = source.with_table(found.applied), found.on_tested(table)
        if table.task.is_multilabel:
            self._metric, record = LABEL_LOG_LOSS, found.record(source)
        else:
            self._metric = Record(found.applied, {}, {}).metric("log_loss")
            record = found.record(source, self._metric)
        self.held_out = None if record is None else as_result(record)
        self.held_out_score, self.default_score = (
            np.nan if own is None or own.proba is None else self._metric.headline(own)
            for own in (found.held_out, self._before)
        )

    def apply(self, scores: ArrayLike) -> np.ndarray:
        """Calibrate new scores, from a model that `to_estimator` cannot take.

        Parameters
        ----------
        scores : array-like
            Scores of the kind that were calibrated: a column for each of `labels` in that order or,
            for two classes, the positive class's alone.

        Returns
        -------
        numpy.ndarray
            Probabilities in the same shape.
        """
        task, step = self._before.task, self._found.step
        output, values = str(step.source("predict_proba")), read_numbers(scores, "scores")
        single = values.ndim == 1 and task.is_binary
        if single and not task.scored:
            values = task.restated(output, values, task.labels[::-1])
        is_in_range = output != "predict_proba" or ((values >= 0) & (values <= 1)).all()
        if not (task.is_valid(output, values, np.empty(len(values))) and is_in_range):
            raise ValueError(f"scores must be the {output} of {show(task.labels)}, as evaluated.")
        if names_of(scores):
            by_name, column = read_scores(scores, Outputs(replace(task, positive=task.scored)))
            in_order = np.array_equal(by_name.values["decision_function"], scores)
            if not in_order or (single and column != task.scored):
                wanted = task.label(task.scored) if single else task.labels.tolist()
                raise ValueError(f"scores must be those of {wanted!r}, but are named otherwise.")
        proba = step.transform(Outputs(task, {output: values})).values["predict_proba"]
        both = each_label(proba, "predict_proba")
        return both[:, task.scored] if single else both

    def _printout(self) -> Document:
        found, stages = self._found, ["held out (report this)", "before calibration"]
        scores = dict(zip(stages, [self.held_out_score, self.default_score], strict=True))
        scores = {stage: score for stage, score in scores.items() if not np.isnan(score)}
        notes = [found.step.description]
        if len(scores) == len(stages):
            rival = "the uncalibrated one"
            notes.append(found.verdict(self._metric, "calibrated model", self._before, rival))
        columns = [names("", scores), numbers("log_loss", scores.values())]
        return found.printout("", columns, notes)


def _learn(table: Predictions, step: Calibration, entries: np.ndarray) -> np.ndarray:
    """Find the parameters of each column of `step.inputs`, on some entries."""
    entries = table.with_weight(entries)
    weight = np.ones(len(entries)) if table.weight is None else table.weight[entries]
    # Each fold's model leans away from the rows that it tests, which would flatten the curve.
    scores = on_one_level(table, step.method, entries)
    x, share = step.inputs(Outputs(table.task, {step.method: scores})), weight / weight.sum()
    if step.joint:
        return _shared_temperature(x, table.y_true[entries], share, step.method)
    found: list[ArrayLike] = []
    for code, column in enumerate(x.T, start=int(table.task.is_binary)):
        target = _platt_targets(table.is_class(code, entries), weight)
        if step.curve == "isotonic":
            found.append(_isotonic(column, target, share))
        else:
            bound = _bound(column, step.method)
            line = _sigmoid(column.clip(-bound, bound), target, share, step.curve == "sigmoid")
            found.append([*line, bound])
    return np.array(found).ravel()


def _platt_targets(inside: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Soften the truth as one more row of each kind would, so that no probability is 0 or 1.

    That row weighs as one of the lighter side. A heavier one could outweigh that whole side.
    """
    totals, counts = (np.bincount(inside, own, minlength=2) for own in (weight, None))
    n_outside, n_inside = totals / (totals[counts > 0] / counts[counts > 0]).min()
    return np.where(inside, 1 - 1 / (n_inside + 2), 1 / (n_outside + 2))


def _bound(x: np.ndarray, output: str) -> float:
    """Limit the log-odds. A forest's probability of 0 counts as half of its next smallest."""
    most, finite = -logit(CLIP) if output == "predict_proba" else LARGEST_MARGIN, np.isfinite(x)
    return most if finite.all() else min(most, np.abs(x[finite]).max(initial=0) + np.log(2))


def _sigmoid(x: np.ndarray, target: np.ndarray, share: np.ndarray, shifts: bool) -> list[float]:
    """Return the slope and the intercept of least log loss. Without `shifts`, the latter is 0."""
    centre = share @ x if shifts else 0.0
    scale = np.sqrt(share @ (x - centre) ** 2)
    scale = scale if scale > 1e-12 * abs(centre) else np.inf  # equal scores get no slope
    z, rate = (x - centre) / scale, share @ target
    height, slope = best_line(Sample(z, target, share), with_intercept=shifts, with_slope=True)
    # A falling curve would profit from noise, and a flat one would leave no order for a cut-off.
    # So the slope is at least its standard error, unless that moves a row's log-odds by over 1.
    least = 1 / max(np.sqrt(rate * (1 - rate) / (share @ share)), np.abs(z).max(), 1)
    if shifts and not slope > least:
        height, slope = best_line(Sample(least * z, target, share), with_slope=False)[0], least
    elif not slope > 0:
        height, slope = 0.0, np.exp(LOG_SLOPES[0])
    return [slope / scale, height - slope * centre / scale]


def _shared_temperature(
    x: np.ndarray, truth: np.ndarray, share: np.ndarray, output: str
) -> np.ndarray:
    """Return the slope of least log loss under a softmax, an intercept of 0, and the bound."""
    x = x.clip(-(bound := _bound(x, output)), bound)
    x = x - x.max(axis=1, keepdims=True)  # so that no exponential overflows
    scale, of_truth = x.std() or 1.0, share @ x[np.arange(len(x)), truth]

    def loss(log_slope: float) -> float:
        slope = np.exp(log_slope) / scale
        return share @ np.log(np.exp(slope * x).sum(axis=1)) - slope * of_truth

    found = minimize_scalar(loss, bounds=LOG_SLOPES)
    return np.array([np.exp(found.x) / scale, 0, bound])


def _isotonic(x: np.ndarray, target: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Return the knots' scores, and then their probabilities."""
    distinct, place = np.unique(x.clip(-LARGEST_MARGIN, LARGEST_MARGIN), return_inverse=True)
    is_new = np.diff(distinct, prepend=-np.inf) > 1e-15  # or 0.1 + 0.2 would rank above 0.3
    distinct, place = distinct[is_new], is_new.cumsum()[place] - 1
    weight = np.bincount(place, share)
    fitted = isotonic_regression(np.bincount(place, share * target) / weight, weights=weight)
    ends = np.union1d(fitted.blocks[:-1], fitted.blocks[1:] - 1)
    knots = ends[np.linspace(0, len(ends) - 1, KNOTS).round().astype(int)]
    return np.append(distinct[knots], fitted.x[knots])
