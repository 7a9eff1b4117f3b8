"""Which metrics a record shows, once its positive class or its predictions have changed."""

from dataclasses import replace

from ..core.predictions import Predictions
from ..core.types import Label
from ..metrics.kinds import Metric
from ..metrics.record import Record


def with_positive(record: Record, pos_label: Label | None) -> Record:
    """Name the positive class. If it is a new one, the metrics that were asked for are dropped."""
    if pos_label is None or pos_label == record.table.task.pos_label:
        return record
    return Record(record.table.with_positive(pos_label), {}, record.provenance)


def with_table(record: Record, table: Predictions) -> Record:
    """Put in other predictions, and keep the metrics that can score them and mean the same."""
    old, new = ((t.name, len(t.labels), t.positive) for t in (record.table.task, table.task))
    asked = {name: m for name, m in record.asked.items() if table.available(m.methods)}
    return Record(table, asked if old == new else {}, record.provenance)


def led_by(record: Record, *metrics: Metric) -> Record:
    """Show these metrics first, and then those that the record shows."""
    first = {metric.name: metric for metric in metrics}
    return replace(record, asked=first | record.metrics() | first)
