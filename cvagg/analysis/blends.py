"""Weights that mix several models' predictions, and the mix with held-out weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import nnls

from ..core.fold_models import top_labels
from ..core.predictions import Predictions
from ..core.task import Outputs, Task
from ..metrics import mean_metrics
from ..metrics.metric import Metric
from .holding_out import HoldOut

SEARCH_STEPS = 2.0 ** -np.arange(1, 8)  # by which a search moves a weight, until none helps
MOST_NEWTON_STEPS = 100
LEAST_GAIN = 1e-10


class Mixture:
    """The members' probabilities, or their predicted numbers, for the same entries."""

    def __init__(self, tables: Sequence[Predictions]) -> None:
        task = tables[0].task
        for table in tables if task.has_classes else ():  # one may know a class of its own
            task = task.including(table.task.labels)
        method = "predict" if task.is_regression else "predict_proba"
        said = [to_mix(table.outputs[method], table.task, task) for table in tables]
        self.said = np.stack(said, axis=-1, dtype=np.float64)  # members run along the last axis
        self.table = replace(tables[0].with_outputs(Outputs(task)), rule=None, in_sample=None)

    def held_out(self, metric: Metric) -> tuple[Predictions | None, np.ndarray]:
        """Mix each fold by weights that were chosen without its rows. Also return those.

        A fold with nothing to learn from has weights of NaN, and is left out of the table.
        """
        hold_out = HoldOut(self.table)
        weights = hold_out.choices(partial(self.best_weights, metric), self.said.shape[-1])
        mix = np.einsum("i...m,im->i...", self.said, weights[hold_out.part])
        return hold_out.tested(_saying(self.table, mix), weights), weights

    def mixed(self, weights: np.ndarray) -> Predictions:
        """Mix all entries by the same weights."""
        return _saying(self.table, self.said @ weights)

    def best_weights(self, metric: Metric, keep: np.ndarray | None = None) -> np.ndarray:
        """Find weights, non-negative and with a sum of 1, on all entries or on those marked."""
        table, said = self.table, self.said
        if keep is not None:
            table, said = table.take(entries := np.flatnonzero(keep)), said[entries]
        weight = np.ones(len(table)) if table.weight is None else table.weight
        terms = getattr(metric, "terms", None)
        if terms is mean_metrics.log_loss:
            return _likeliest(_chance_of_truth(table, said), weight / weight.sum())
        one_number = table.task.is_regression and said.ndim == 2
        squared = terms in (mean_metrics.squared_error, mean_metrics.r2_terms)
        if terms is mean_metrics.brier or (one_number and squared):
            truth = table.y_true
            if said.ndim == 3:
                truth = truth[:, None] == np.arange(said.shape[1])
            return _least_squares(said - truth[..., None], weight)
        return _search(table, said, metric)


def _saying(table: Predictions, mix: np.ndarray) -> Predictions:
    return replace(table, outputs=outputs_of_mix(table.task, mix).values)


def outputs_of_mix(task: Task, mix: np.ndarray) -> Outputs:
    """Turn mixed numbers or probabilities into a model's outputs."""
    if task.is_regression:
        return Outputs(task, {"predict": mix})
    labels = top_labels(mix, "predict_proba", multilabel=task.is_multilabel)
    return Outputs(
        task, {"predict": labels, "predict_proba": mix.clip(0, 1)}
    )  # rounding may pass 1


def to_mix(values: np.ndarray, own: Task, task: Task) -> np.ndarray:
    """Restate one member's numbers or probabilities, so that all members' columns agree."""
    if task.has_classes:
        values = task.restated("predict_proba", values, own.labels)
    return values[:, 1] if task.is_binary and values.ndim == 2 else values


def _chance_of_truth(table: Predictions, said: np.ndarray) -> np.ndarray:
    if said.ndim == 2:
        chance = np.abs((table.y_true != 1)[:, None] - said)
    else:
        chance = said[np.arange(len(table)), table.y_true]
    return chance.clip(min=np.finfo(float).eps)


def _least_squares(errors: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Mix errors `(entries, ..., members)` so that their weighted sum of squares is least."""
    count = errors.shape[-1]
    scaled = (errors.T * np.sqrt(weight)).reshape(count, -1)
    products = scaled @ scaled.T
    if not products.diagonal().all():  # some member is never wrong
        return np.eye(count)[products.diagonal().argmin()]
    # With each member on its own scale, a wild one cannot drown the differences of the others.
    norms = np.sqrt(products.diagonal())
    values, vectors = np.linalg.eigh(products / np.outer(norms, norms))
    root = (vectors * np.sqrt(values.clip(min=0))).T
    # The squares grow with the scale of the weights alone, so asking softly for a sum of 1 and
    # rescaling afterwards is exact.
    system = np.vstack([root, norms.min() / norms])
    weights = nnls(system, np.eye(count + 1)[-1], maxiter=100 * count)[0] / norms
    return weights / weights.sum()


def _likeliest(chance: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Minimise log loss by Newton's method, each step of which is a least-squares mix."""
    weights = np.full(chance.shape[1], 1 / chance.shape[1])
    mix = chance @ weights
    loss = -share @ np.log(mix)
    for _ in range(MOST_NEWTON_STEPS):
        goal, step = _least_squares(chance / mix[:, None] - 2, share), 1.0
        aim = chance @ goal
        # Far from the optimum a whole step may leave some rows with next to no chance.
        while ((trial := mix + step * (aim - mix)) < mix / 100).any() or (
            (new := -share @ np.log(trial)) > loss and step > LEAST_GAIN
        ):
            step /= 2
        weights, mix, gain, loss = weights + step * (goal - weights), trial, loss - new, new
        if gain < LEAST_GAIN:
            break
    return weights


def _search(table: Predictions, said: np.ndarray, metric: Metric) -> np.ndarray:
    """Start from equal weights or the best member, and move one weight at a time while it helps."""

    def merit(weights: np.ndarray) -> float:
        return float(metric.merit(metric.headline(_saying(table, said @ weights))))

    members = np.eye(said.shape[-1])
    starts = [members.mean(axis=0), *members]
    merits = [merit(start) for start in starts]
    weights, best = starts[int(np.argmax(merits))], max(merits)
    for step in SEARCH_STEPS:
        before = None
        while best != before:
            before = best
            for move in (*members, *-members):
                trial = (weights + step * move).clip(min=0)
                if not trial.any() or np.allclose(trial := trial / trial.sum(), weights):
                    continue
                if (value := merit(trial)) > best:
                    weights, best = trial, value
    return weights
