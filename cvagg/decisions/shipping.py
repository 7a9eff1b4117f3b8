"""From a result to the estimator to ship, which must be the model that was validated."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from sklearn.base import clone, is_outlier_detector
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from ..core.columns import show
from ..core.provenance import VERSIONS, provenance
from ..core.segments import CELLS
from ..core.steps import Cut, Mix, Step, task_before, trace
from ..core.task import Task
from ..engine.guards.inner_splits import count_readers
from ..metrics.scoring import Record
from . import origin_of
from .shipped import ShippedModel

# These change how a model runs, and not what it learns.
HARMLESS = {
    *("n_jobs", "nthread", "num_threads", "thread_count", "pre_dispatch", "memory"),
    *("verbose", "verbosity", "silent", "logging_level"),
}


def to_estimator(record: Record, model: Any) -> Any:
    """Put an unfitted copy of the model, or of each member, before the record's steps."""
    table, steps = record.table, tuple(step.final for step in record.table.steps)
    shipped = _wrapped(model, steps, table.task, origin_of(record), "The model")
    formulas = (getattr(metric, "formula", None) for metric in record.asked.values())
    prices = (getattr(formula, "keywords", {}).get("prices") for formula in formulas)
    shipped.cost = next((dict(zip(CELLS, own, strict=True)) for own in prices if own), None)
    # scikit-learn's class runs without cvagg, but passes nothing on to the model's `fit`.
    match steps:
        case (Cut() as cut,) if table.task.is_binary and cut.positive is not None:
            if not (shipped.fit_params or count_readers(model)):
                fixed = FixedThresholdClassifier(
                    shipped.estimator,
                    threshold=cut.parameters[0],
                    pos_label=table.task.label(cut.positive),
                    response_method=cut.method,
                )
                fixed.cvagg_terms = asdict(cut) | {"cost": shipped.cost}
                return fixed
    return shipped


def _wrapped(
    model: Any, steps: Sequence[Step], task: Task, origin: Mapping[str, Any], subject: str
) -> ShippedModel:
    """Check a model, or each member of a blend, and put it before its steps."""
    if not (steps and isinstance(mix := steps[0], Mix)):
        _check_model(model, steps, origin, subject)
        needs = tuple(origin.get("fit_params", ()))
        return ShippedModel(clone(model), task, tuple(steps), fit_params=needs)
    used = [k for k, weight in enumerate(mix.parameters) if weight]
    names = tuple(mix.members[k] for k in used)
    given = {str(name): name for name in model} if isinstance(model, Mapping) else {}
    if not set(names) <= set(given) <= set(mix.members):
        raise ValueError(
            f"{subject} is a blend of {show(list(names))}. Pass a dict with a model for each of "
            "these names."
        )
    members, own_task = {}, task_before(steps, task)
    for k, name in zip(used, names, strict=True):
        own_steps = mix.chains[k] if mix.chains else ()
        own = origin.get("members", {}).get(name, {})
        members[given[name]] = _wrapped(model[given[name]], own_steps, own_task, own, repr(name))
    weights = tuple(mix.parameters[k] for k in used)
    mix = replace(mix, parameters=weights, members=names, chains=())
    return ShippedModel(members, task, (mix, *steps[1:]))


def _check_model(
    model: Any, steps: Sequence[Step], origin: Mapping[str, Any], subject: str
) -> None:
    """Refuse a model that differs from the one of a provenance, or cannot feed the steps."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(
            f"{subject} must be one scikit-learn estimator, not a {type(model).__name__}."
        )
    if steps and is_outlier_detector(model):
        raise ValueError(
            "An outlier detector is no classifier. Its anomalies are the rows where "
            "-decision_function(X) reaches the threshold that was tuned for them."
        )
    if isinstance(model, FrozenEstimator) and origin.get("estimator") != "FrozenEstimator":
        model = model.estimator
    own = provenance(estimator=model, chosen=origin.get("chosen", ()))
    if not (validated := origin.get("estimator")):  # stored predictions
        if (method := trace(steps, ["predict"])[1][0]) not in own["methods"]:
            raise ValueError(f"{subject} has no {method}, whose output this result was made from.")
        return
    if own["estimator"] != validated:
        raise ValueError(
            f"{subject} is a {own['estimator']}, but a {validated} was validated. Pass that one, "
            "or evaluate this one first."
        )
    then, now = origin["params"], own["params"]
    is_same_release = origin["versions"]["scikit-learn"] == VERSIONS["scikit-learn"]
    # Another release may have added parameters, or dropped some.
    for key in sorted(then.keys() | now.keys() if is_same_release else then.keys() & now.keys()):
        is_free = key.rpartition("__")[2] in HARMLESS
        if not is_free and _setting(then.get(key)) != _setting(now.get(key)):
            raise ValueError(
                f"{subject} has {key}={now.get(key)}, but was validated with {then.get(key)}. Pass "
                "the model as it was validated, or evaluate this one first."
            )


def _setting(value: Any) -> Any:
    """Drop a function's address, and undo what XGBoost sets once it has seen several classes."""
    if not isinstance(value, str):
        return value
    return re.sub(r"0x\w+", "", value).replace("multi:softprob", "binary:logistic")
