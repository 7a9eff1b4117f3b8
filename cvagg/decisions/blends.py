"""The weights that mix several models' predictions best, and the fold models of that mix."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from ..core.columns import show
from ..core.fold_models import FeaturesOf, FoldModels
from ..core.pairing import in_order_of, output_order
from ..core.predictions import Predictions
from ..core.rows import check_aligned
from ..core.steps import MEMBERS, outputs_from
from ..core.task import QUANTILES, Outputs, Task
from ..core.tasks import each_label
from ..metrics.metric import Metric

SEARCH_STEPS = 2.0 ** -np.arange(1, 8)  # by which a search moves a weight, until none helps
MOST_NEWTON_STEPS = 100
NEWTON_STEP_SIZES = 2.0 ** -np.arange(35)  # tried in turn
LEAST_GAIN = 1e-10


def mixed_output(task: Task) -> str:
    """Name the output that a blend averages."""
    return QUANTILES if task.quantiles else "predict" if task.is_regression else "predict_proba"


def side_by_side(tables: Sequence[Predictions]) -> Predictions:
    """Join paired tables into one whose only output is `MEMBERS`."""
    task = tables[0].task
    for table in tables:  # one may have predicted a class of its own
        task = task.including(table.task.labels)
        if table.task.quantiles != task.quantiles:
            raise ValueError(
                "The members of a blend must predict the same quantiles in the same order, or "
                f"none, not {list(task.quantiles)} and {list(table.task.quantiles)}."
            )
    outputs = as_members(task, [Outputs(table.task, table.outputs) for table in tables])
    probes = _probes_side_by_side(tables, task)
    joined = replace(tables[0].with_outputs(outputs), steps=(), borrows_folds=False)
    if any(table.final is not None for table in tables):
        shipped = [Outputs(table.task, table.as_shipped().outputs) for table in tables]
        joined = replace(joined, final=as_members(task, shipped).values[MEMBERS])
    return replace(joined, in_sample=probes)


def _probes_side_by_side(tables: Sequence[Predictions], task: Task) -> Predictions | None:
    """Join the probes that all members share, by which the blend's ranks are centred."""
    first = next((table.in_sample for table in tables if table.in_sample is not None), None)
    probes: list[Any] = [table.in_sample or _fixed_probes(table, first) for table in tables]
    if any(own is None or mixed_output(task) not in own.outputs for own in probes):
        return None
    keys = [pd.Index(own.fold.astype(np.int64) * own.n_rows + own.positions) for own in probes]
    shared = reduce(pd.Index.intersection, keys)
    each = [own.take(key.get_indexer(shared)) for own, key in zip(probes, keys, strict=True)]
    return side_by_side(each) if len(shared) else None


def _fixed_probes(table: Predictions, like: Predictions | None) -> Predictions | None:
    """Give a fixed model another's probes, since it predicts a row alike in every fold."""
    if like is None or not table.is_one_fit:
        return None
    entry_of_row = np.full(table.n_rows, -1)
    entry_of_row[table.positions] = np.arange(len(table))
    entries = entry_of_row[like.positions]
    return table.take(entries[entries >= 0], fold=like.fold[entries >= 0], line=None, cost=None)


def as_members(task: Task, members: Sequence[Outputs]) -> Outputs:
    """Stack the members' numbers or probabilities as the output `MEMBERS`."""
    each = [_restated(task, own.task, own.values[mixed_output(task)]) for own in members]
    return Outputs(task, {MEMBERS: np.stack(each, axis=-1, dtype=np.float64)})


def _restated(task: Task, own: Task, values: np.ndarray) -> np.ndarray:
    """Restate one member's numbers or probabilities, so that all members' columns agree."""
    values = task.restated("predict_proba", values[..., output_order(task, own)], own.labels)
    # Two classes keep both columns, as 1 - p would round the first one's.
    return each_label(values, "predict_proba") if task.is_binary else values


def best_weights(table: Predictions, metric: Metric, entries: np.ndarray) -> np.ndarray:
    """Find weights, non-negative and with a sum of 1, on some entries of `side_by_side`."""
    members, truth = table.outputs[MEMBERS].take(entries, axis=0), table.y_true[entries]
    weight = np.ones(len(entries)) if table.weight is None else table.weight[entries]
    if metric.stem == "log_loss":
        return _most_likely(members, truth, weight / weight.sum())
    one_number = table.task.is_regression and members.ndim == 2
    if metric.stem == "brier" or (one_number and metric.stem in ("mse", "rmse", "r2")):
        if members.ndim == 3:
            truth = truth[:, None] == np.arange(members.shape[1])
        return _least_squares(members - truth[..., None], weight)
    return _local_search(table.take(entries), metric)


def _most_likely(members: np.ndarray, truth: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Minimise log loss by Newton's method, each step of which is a least-squares mix.

    SciPy's SLSQP stops short of the best weights when members give probabilities of 0 or 1.
    """
    chance = members[np.arange(len(truth)), truth].clip(min=np.finfo(float).eps)
    weights = np.full(chance.shape[1], 1 / chance.shape[1])
    mix = chance @ weights
    loss = -share @ np.log(mix)
    for _ in range(MOST_NEWTON_STEPS):
        target = _least_squares(chance / mix[:, None] - 2, share)
        change, previous_loss = chance @ target - mix, loss
        for step in NEWTON_STEP_SIZES:
            trial = mix + step * change
            # Far from the optimum, a whole step may leave some rows with next to no chance.
            if (trial >= mix / 100).all() and (loss := -share @ np.log(trial)) <= previous_loss:
                break
        weights, mix = weights + step * (target - weights), trial
        if previous_loss - loss < LEAST_GAIN:
            break
    return weights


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


def _local_search(table: Predictions, metric: Metric) -> np.ndarray:
    """Start from equal weights or the best member, and move one weight at a time while it helps."""
    members = table.outputs[MEMBERS]

    def merit(weights: np.ndarray) -> float:
        mixed = replace(table, outputs=outputs_from(table.task, members @ weights).values)
        return float(metric.merit(metric.headline(mixed)))

    alone = np.eye(members.shape[-1])
    weights = max([alone.mean(axis=0), *alone], key=merit)
    best = merit(weights)
    for step in SEARCH_STEPS:
        before = None
        while best != before:
            before = best
            for move in (*alone, *-alone):
                trial = (weights + step * move).clip(min=0)
                trial = trial / trial.sum()
                if not np.allclose(trial, weights) and (value := merit(trial)) > best:
                    weights, best = trial, value
    return weights


@dataclass(frozen=True, eq=False)
class MemberModels(FoldModels):
    """The members' fold models. Each answers after its own steps, and a `Mix` comes next."""

    # Each member's own table, which may hold the folds and rows in another order, and its models.
    members: Mapping[Hashable, tuple[Predictions, FoldModels]]

    @classmethod
    def of(cls, table: Predictions, members: Mapping[Hashable, Any]) -> "MemberModels":
        """List the models of each of the blend's folds by the members' names."""
        by_fold: list[dict[Hashable, Any]] = [{} for _ in range(len(table.folds))]
        folds, entries = np.unique(table.fold, return_index=True)
        for name, (own, models) in members.items():
            for fold, own_fold in zip(folds, in_order_of(table, own).fold[entries], strict=True):
                by_fold[fold][name] = models.model_of(own_fold)
        return cls([named or None for named in by_fold], table, members)

    def answer(self, table: Predictions, features: FeaturesOf, methods: Sequence[str]) -> Outputs:
        """Return each member's outputs for the table's entries."""
        method, mix = mixed_output(self.table.task), table.steps[0]

        def ask(name: Hashable, own: Predictions, models: FoldModels) -> np.ndarray:
            own = own if mix.fold_parameters else own.as_shipped()  # as the blend is
            return models.retest(in_order_of(table, own), features, [method]).values[method]

        weights = np.nansum(mix.fold_parameters or [mix.parameters], axis=0)
        return Outputs(self.table.task, {MEMBERS: self._stacked(weights, ask)})

    def combine(self, X: Any, method: str) -> np.ndarray:
        """Return each member's outputs for new rows. `X` may be a dict of their own features."""
        features = features_by_name(X, self.members)
        method = mixed_output(self.table.task)
        return self._stacked(
            self.table.steps[0].parameters,
            lambda name, own, models: models.predict(own, features[name], method),
        )

    def check_input(self, X: Any) -> None:
        """Refuse an X that some member was not evaluated on."""
        for _, models in self.members.values():
            models.check_input(X)

    def _stacked(self, weights: Any, ask: Callable[..., np.ndarray]) -> np.ndarray:
        """Put the members' answers side by side. One without a weight is not asked, and gets 0."""
        answers = {
            name: _restated(self.table.task, own.task, ask(name, own, models))
            for name, (own, models) in compress(self.members.items(), weights)
        }
        zeros = np.zeros(next(iter(answers.values())).shape)
        return np.stack([answers.get(n, zeros) for n in self.members], axis=-1, dtype=np.float64)


def features_by_name(X: Any, members: Collection[Hashable]) -> Mapping[Hashable, Any]:
    """Give each member its features: X, or its own entry if X is a dict."""
    if not isinstance(X, Mapping):
        return dict.fromkeys(members, X)
    if missing := [name for name in members if name not in X]:
        raise ValueError(f"X lacks the features of {show(missing)}. Pass each model's by name.")
    check_aligned(**_by_path({name: X[name] for name in members}, "X"))
    return X


def _by_path(X: Any, path: str) -> dict[str, Any]:
    """Name each table of features in a dict, which is nested for a blend of blends."""
    if not isinstance(X, Mapping):
        return {path: X}
    return {k: v for name in X for k, v in _by_path(X[name], f"{path}[{name!r}]").items()}
