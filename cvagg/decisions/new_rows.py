"""What shipped models bring to a test on new rows: their positive class, rule and costs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..analysis.thresholds import priced
from ..core.columns import show
from ..metrics.scoring import Record
from .shipping import terms_of


def positive_class(models: Sequence[Any]) -> Any:
    """Return the positive class that the shipped models among these were validated with."""
    labels = list({terms_of(model).pos_label for model in models} - {None})
    if labels[1:]:
        raise ValueError(
            f"The models have different positive classes, {show(labels)}. Pass pos_label."
        )
    return labels[0] if labels else None


def on_shipped_terms(record: Record, model: Any, models: Sequence[Any]) -> Record:
    """Give a fitted model's record its rule, and its costs or else those of the other models."""
    table, cut, task = record.table, terms_of(model).cut, record.table.task
    # Costs hold only for the positive class that they were set for.
    terms = [own for own in map(terms_of, [model, *models]) if own.pos_label == task.pos_label]
    if cut and len(task.labels) == len(model.classes_):  # it has no cut-off for a new class
        table = replace(table, steps=(cut,))
    if not record.asked and any(own.cut and own.cut.one_class is not None for own in terms):
        table = table.one_against_rest(task.scored)  # as it was validated
        if cut and cut.one_class == task.pos_label:
            at = cut.parameters[task.scored if task.is_multilabel else 0]
            table = replace(
                table, steps=(table.steps[-1], replace(cut, parameters=(at,), positive=1))
            )
    record, cost = replace(record, table=table), next((own.cost for own in terms if own.cost), None)
    if not (cost and table.task.is_binary):
        return record
    price = priced(table, cost)[1]
    return (
        replace(record, asked={**record.asked, price.name: price})
        if record.asked
        else record.led_by(price)
    )
