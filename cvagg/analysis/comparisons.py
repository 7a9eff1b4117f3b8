"""The plain record behind a comparison: its ranking and its paired tests."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..core.columns import show
from ..core.pairing import Tables, in_order_of, pair_with, paired
from ..inference.intervals import (
    Uncertainty,
    holm,
    paired_test,
    summarise,
    uncertainty_of,
    unpaired_test,
)
from ..inference.resampling import Selection
from ..metrics.metric import Metric
from ..metrics.scoring import Record, assess, name_scoring
from .subgroups import by


class ComparisonRecord:
    """Records by model name, their tables lined up, and their metrics, of which the first ranks.

    Unless it `is_paired`, the tables have rows of their own. A learning curve's records are of one
    model by size, and it has the `training_rows` of each.
    """

    def __init__(
        self,
        records: Mapping[Any, Record],
        *,
        same_splits: bool = False,
        is_paired: bool = True,
        training_rows: Mapping[Any, int] | None = None,
    ) -> None:
        self.records, self.same_splits = dict(records), same_splits
        self.is_paired, self.training_rows = is_paired, dict(training_rows or {})
        tables = {name: record.table for name, record in records.items()}
        if training_rows:  # errors of all sizes are scaled by the training rows of the largest
            splits = tables[max(training_rows)].folds.splits
            tables = {size: table.with_folds(splits=splits) for size, table in tables.items()}
        self.tables = paired(tables, "compared") if is_paired and not same_splits else tables
        if not is_paired:
            _check_same_task(tables)
        # Not even a tie may depend on the order in which the models were given.
        self._by_name = {name: records[name] for name in sorted(records, key=repr)}
        self.metric_names = _shared_metrics([*self._by_name.values()])
        metrics = self.metrics()
        for name in () if is_paired else metrics:  # none lends another its prices or its scales
            metrics[name].headline(tables[name])

    def metrics(self, scoring: Any = None) -> dict[Any, Metric]:
        """Return one metric as each model has it."""
        asked = self.metric_names[0] if scoring is None else scoring
        metrics = {name: record.metric(asked) for name, record in self._by_name.items()}
        measures = set()
        for name, metric in metrics.items():
            if metric.identity or not metric.is_recorded:
                measures.add(metric.measure(self.tables[name].task))
            elif metric.name == "score":  # an old file keeps only the name, and this says nothing
                measures.add(name)
        if len(measures) > 1:
            fix = "Name another metric."
            if len(levels := {table.task.quantiles for table in self.tables.values()}) > 1:
                fix = f"Their quantiles differ: {show(sorted(levels))}. {fix}"
            raise ValueError(f"The results mean different things by {asked!r}. {fix}")
        return metrics

    def ranking(self, scoring: Any = None) -> pd.DataFrame:
        """Summarise one metric by model, best first. A partial result ranks last."""
        metrics, tables = self.metrics(scoring), {n: r.table for n, r in self._by_name.items()}
        if any(metric.season for metric in metrics.values()):  # all must be on the same scales
            tables = {name: self.tables[name] for name in tables}
        rows = [summarise(table, [assess(table, metrics[name])]) for name, table in tables.items()]
        frame = pd.concat(rows).set_axis(pd.Index(list(metrics), name="model", tupleize_cols=False))
        complete = [not table.folds.failed for table in tables.values()]
        merit = next(iter(metrics.values())).merit(frame["headline"].where(complete).to_numpy())
        if not all(complete):
            frame["n_failed"] = frame["n_failed"].fillna(0).astype(int)
        ranks = pd.Series(merit, frame.index).rank(method="min", ascending=False)
        frame.insert(0, "rank", ranks.astype(int))
        if self.training_rows:
            frame.insert(1, "training_rows", frame.index.map(self.training_rows))
        tags = [record.provenance.get("tags") or {} for record in self._by_name.values()]
        for key in dict.fromkeys(key for own in tags for key in own):
            frame[f"tag_{key}" if key in frame else key] = [own.get(key) for own in tags]
        return frame.sort_values("rank", kind="stable")

    def pairs(self, scoring: Any, ranked: pd.DataFrame, level: float = 0.95) -> pd.DataFrame:
        """Test each pair of the ranked models."""
        metrics, rows, reasons = self.metrics(scoring), [], []
        models = {
            name: Uncertainty(table, metrics[name], np.nan, reason="Some of its folds failed.")
            if table.folds.failed
            else uncertainty_of(table, metrics[name])
            for name, table in self.tables.items()
        }
        for (a, score_a), (b, score_b) in combinations(ranked["headline"].items(), 2):
            test = (paired_test if self.is_paired else unpaired_test)(models[a], models[b], level)
            rows.append((a, b, score_a - score_b, test.low, test.high, test.p_value))
            reasons.append(test.reason)
        columns = ["model_a", "model_b", "difference", "ci_low", "ci_high", "p_value"]
        frame = pd.DataFrame(rows, columns=columns)
        frame["p_adjusted"] = holm(frame["p_value"].to_numpy())
        frame.attrs["reasons"] = list(dict.fromkeys(filter(None, reasons)))
        return frame

    def by(self, key: Any, scoring: Any = None, *, intervals: bool = False) -> pd.DataFrame:
        """Score each model's subgroups."""
        if not isinstance(key, str):
            self.require_pairs("A value for each row")
        items = name_scoring(self.metric_names if scoring is None else scoring)
        metrics = {name: self.metrics(item) for name, item in items.items()}
        frames = [
            by(table, key, {name: own[model] for name, own in metrics.items()}, intervals=intervals)
            for model, table in self.tables.items()
        ]
        frame = pd.concat(frames, keys=range(len(frames)), names=["model"])
        models = pd.Index(list(self.tables), tupleize_cols=False)  # a tuple is one model's name
        return frame.set_axis(frame.index.set_levels([models], level=[0]))

    def corrected_score(self) -> float:
        """Return the leader's headline, less the optimism of having picked it."""
        self.require_pairs("corrected_score")
        selection = Selection()
        for number, (name, metric) in enumerate(self.metrics().items()):
            if not (table := self.tables[name]).folds.failed:
                selection.add(number, table, assess(table, metric))
        return selection.corrected()

    def require_pairs(self, what: str) -> None:
        """Refuse what makes sense only for models that tested the same rows."""
        if not self.is_paired:
            raise ValueError(
                f"{what} needs results of the same rows, and these are unpaired. Take them one at "
                "a time, from comparison.results."
            )


def _check_same_task(tables: Tables) -> None:
    """Refuse unpaired tables for which one metric's name would mean different things."""
    for (a, first), (b, second) in combinations(((n, t.task) for n, t in tables.items()), 2):
        refusal = f"{a!r} and {b!r} cannot be compared: their"
        if first.pos_label != second.pos_label and first.has_classes and second.has_classes:
            labels = f"{first.pos_label!r} and {second.pos_label!r}"
            raise ValueError(f"{refusal} positive classes are {labels}. Use one pos_label.")
        against = {first.one_class, second.one_class} - {None}
        if len(against) > 1 or (against and not (first.is_binary and second.is_binary)):
            raise ValueError(
                f"{refusal} classes differ. Set the same one against the rest in both."
            )
        # New rows may bring a new class, which must not stand in the way.
        if (type(first), {*first.quantiles}) != (type(second), {*second.quantiles}):
            tasks = (f"{t.name} {t.quantiles or ''}".strip() for t in (first, second))
            raise ValueError(f"{refusal} tasks are {' and '.join(tasks)}. Evaluate both alike.")


def _shared_metrics(records: list[Record]) -> list[str]:
    """List the metrics that all records show, those first that all of them list early."""
    shown, usual = [list(r.metrics()) for r in records], records[0].table.task.label_metrics
    shared = set(shown[0]).intersection(*shown)

    def place(name: str) -> tuple[int, int, str]:
        lowest = max(names.index(name) for names in shown if name in names)
        return lowest, [*usual, name].index(name), name

    return sorted(shared, key=place) or [min((names[0] for names in shown), key=place)]


def against_baseline(
    record: Record, baseline: Record, metrics: Mapping[str, Metric]
) -> ComparisonRecord:
    """Score a baseline on a result's rows and at its prices, by those metrics that it can give."""
    own = record.table.in_input_order()
    if own.task.is_regression and baseline.table.task.has_classes:
        raise ValueError("The baseline was read as classes. Make it with task='regression'.")
    refusal = "The result and its baseline cannot be compared"
    other = replace(pair_with(own, in_order_of(own, baseline.table), refusal), cost=own.cost)
    asked = {
        name: metric
        for name, metric in metrics.items()
        if other.available(metric.methods) and not metric.is_recorded
    }
    if not asked:
        raise ValueError(
            "The baseline cannot be scored on any of this result's metrics. Choose metrics that "
            "both have the predictions for, with result.with_scoring(...)."
        )
    # A metric is bound to class codes, which shift if one side predicts a class of its own.
    of_baseline = asked if list(own.task.labels) == list(other.task.labels) else {}
    records = {"this model": Record(own, asked, {}), "baseline": Record(other, of_baseline, {})}
    both = ComparisonRecord(records, same_splits=True)
    both.metric_names = [*asked]
    return both
