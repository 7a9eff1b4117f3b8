"""What shipped models bring to a test on new rows: positive class, rule, costs and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier

from ..analysis.thresholds import priced
from ..core.columns import show
from ..core.steps import Calibration, Conformal, Cut, Mix, in_words
from ..core.task import Outputs
from ..engine.estimators import last_step
from ..metrics.scoring import Record
from .shipped import ShippedModel, as_predicted


class Terms(NamedTuple):
    """What a model brings from its validation. Only one from `to_estimator` has all of it."""

    pos_label: Any = None
    cost: Mapping[str, float] | None = None
    cut: Cut | None = None
    interval: Conformal | None = None
    # If it predicts all labels but was validated for one against the rest, that one's cut-off.
    one_class: Cut | None = None


def with_shipped_terms(
    models: Sequence[Any], y: Any, options: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Complete `evaluate`'s options with what the models were validated with, and restate `y`."""
    terms, found = [*map(_terms_of, models)], dict(options)
    if options["pos_label"] is None and (labels := [*{own.pos_label for own in terms} - {None}]):
        if labels[1:]:
            raise ValueError(
                f"The models have different positive classes, {show(labels)}. Pass pos_label."
            )
        found["pos_label"] = labels[0]
    for model in filter(_is_shipped, map(_unwrapped, models)):
        y = as_predicted(model, y)
        if (label := model.task_.one_class) is None:
            continue
        if not all(_predicts_one_class(other, label) for other in map(_unwrapped, models)):
            raise ValueError(
                f"One model predicts True for {label!r}, and another does not. Evaluate each of "
                "them on its own."
            )
        found["pos_label"] = model.task_.with_positive(found["pos_label"]).pos_label
    if any(own.one_class or own.interval for own in terms):
        found["scoring"] = None  # it is meant for the task that `on_shipped_terms` makes
    return y, found


def on_shipped_terms(record: Record, model: Any, models: Sequence[Any], scoring: Any) -> Record:
    """Give a model's record its rule or interval, and its costs or else the other models'."""
    table, shipped, origin = record.table, _unwrapped(model), dict(record.provenance)
    if _is_shipped(shipped):
        # These steps lie within the model's own outputs, so the table's steps cannot show them.
        inner = [step for step in shipped.steps if isinstance(step, Mix | Calibration)]
        origin["shipped_steps"] = in_words(inner)
        task = replace(table.task, one_class=shipped.task_.one_class)
        table = replace(table, rows=replace(table.rows, task=task))
    task = table.task
    _, _, cut, interval, one_class = _terms_of(model)
    # Costs hold only for the positive class that they were set for.
    terms = [own for own in map(_terms_of, [model, *models]) if own.pos_label == task.pos_label]
    if interval:
        ends = interval.transform(Outputs(task, table.outputs))
        table = replace(table.with_outputs(ends), steps=(interval,))
    if cut and len(task.labels) == len(model.classes_):  # it has no cut-off for a new class
        table = replace(table, steps=(cut,))
    if any(own.one_class for own in terms):
        table = table.one_against_rest(task.scored)
        if one_class and one_class.one_class == task.pos_label:
            table = replace(table, steps=(table.steps[-1], one_class))
    record = replace(record, table=table, provenance=origin)
    cost = next((own.cost for own in terms if own.cost), None)
    asked = record.asked or ({} if scoring is None else record.metrics(scoring))
    if not (cost and table.task.is_binary):
        return replace(record, asked=asked)
    price = priced(table, cost)[1]
    return replace(record, asked={**asked, price.name: price}) if asked else record.led_by(price)


def _predicts_one_class(model: Any, label: Any) -> bool:
    """Whether a model's True may stand for this label. Only a shipped one says so itself."""
    is_other = _is_shipped(model) and model.task_.one_class not in (None, label)
    return not is_other and {*getattr(model, "classes_", ())} <= {False, True}


def _terms_of(model: Any) -> Terms:
    if _is_shipped(model := _unwrapped(model)):
        steps = {type(step): step for step in model.steps_}
        one_class = None if model.steps_ == model.steps else model.steps[-1]
        return Terms(model.pos_label, model.cost, steps.get(Cut), steps.get(Conformal), one_class)
    if not isinstance(model, FixedThresholdClassifier):
        return Terms()
    fields = dict(getattr(model, "cvagg_terms", {}))  # `clone` drops them
    if model.threshold not in fields.get("parameters", ()):
        return Terms(model.pos_label)
    return Terms(model.pos_label, fields.pop("cost"), Cut(**fields))


def _unwrapped(model: Any) -> Any:
    """Return the estimator that answers for a pipeline or a frozen model."""
    last = last_step(model)[1]
    return _unwrapped(last.estimator) if isinstance(last, FrozenEstimator) else last


def _is_shipped(model: Any) -> bool:
    """Whether it is a fitted `ShippedModel`. One that is not fitted is refused later."""
    return isinstance(model, ShippedModel) and hasattr(model, "task_")
