"""What shipped models bring to a test on new rows: positive class, rule, costs and intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..analysis.thresholds import priced
from ..core.columns import show
from ..core.steps import Conformal, before_intervals
from ..core.task import Outputs
from ..metrics.scoring import Record
from .shipped import ShippedModel
from .shipping import Terms, terms_of


def shipped_options(models: Sequence[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Complete `evaluate`'s options with what any shipped models were validated with."""
    terms, found = [*map(terms_of, models)], dict(options)
    if options["pos_label"] is None and (labels := [*{own.pos_label for own in terms} - {None}]):
        if labels[1:]:
            raise ValueError(
                f"The models have different positive classes, {show(labels)}. Pass pos_label."
            )
        found["pos_label"] = labels[0]
    for model in (model for model in models if isinstance(model, ShippedModel)):
        if model.task.quantiles:
            found["quantiles"] = before_intervals(model.steps, model.task).quantiles or None
    if any(map(_is_one_class, terms)) or any(map(_interval, models)):
        found["scoring"] = None  # it is meant for the task that `on_shipped_terms` makes
    return found


def on_shipped_terms(record: Record, model: Any, models: Sequence[Any], scoring: Any) -> Record:
    """Give a model's record its rule or interval, and its costs or else the other models'."""
    table, cut, task = record.table, terms_of(model).cut, record.table.task
    # Costs hold only for the positive class that they were set for.
    terms = [own for own in map(terms_of, [model, *models]) if own.pos_label == task.pos_label]
    if interval := _interval(model):
        ends = interval.transform(Outputs(task, table.outputs))
        table = replace(table.with_outputs(ends), steps=(interval,))
    if cut and len(task.labels) == len(model.classes_):  # it has no cut-off for a new class
        table = replace(table, steps=(cut,))
    if any(map(_is_one_class, terms)):
        table = table.one_against_rest(task.scored)
        if cut and cut.one_class == task.pos_label:
            at = cut.parameters[task.scored if task.is_multilabel else 0]
            cut = replace(cut, parameters=(at,), positive=1)
            table = replace(table, steps=(table.steps[-1], cut))
    record, cost = replace(record, table=table), next((own.cost for own in terms if own.cost), None)
    asked = record.asked or ({} if scoring is None else record.metrics(scoring))
    if not (cost and table.task.is_binary):
        return replace(record, asked=asked)
    price = priced(table, cost)[1]
    return replace(record, asked={**asked, price.name: price}) if asked else record.led_by(price)


def _is_one_class(terms: Terms) -> bool:
    """Whether the model was validated as one class against the rest."""
    return terms.cut is not None and terms.cut.one_class is not None


def _interval(model: Any) -> Conformal | None:
    steps = model.steps if isinstance(model, ShippedModel) else ()
    return next((step for step in steps if isinstance(step, Conformal)), None)
