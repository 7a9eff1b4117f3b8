"""What a backtest's training rows give: a naive forecast, and scales for other models."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from ..core.columns import show
from ..core.design import Finding
from ..core.pairing import Tables, paired
from ..core.predictions import Predictions
from ..core.provenance import provenance
from ..core.series import history_of, scales
from ..core.task import Outputs
from ..core.tasks import Regression
from ..metrics.scoring import Record


def naive(record: Record, season: int) -> Record:
    """Put a naive forecast in the place of a record's predictions."""
    table = record.table
    if isinstance(season, bool) or not isinstance(season, Integral) or season < 1:
        raise ValueError(f"season must be a whole number of steps, such as 7, not {season!r}.")
    if not table.task.is_regression:
        raise ValueError(f"A naive forecast is for regression, and the task is {table.task.name}.")
    task = Regression() if table.task.quantiles else table.task
    table = table.with_outputs(Outputs(task, {"predict": _last_known(table, season)}))
    table = replace(table, steps=(), in_sample=None).with_folds(params=(), findings=())
    asked = {name: m for name, m in record.asked.items() if table.available(m.methods)}
    origin = {key: record.provenance.get(key) for key in ("splitter", "data")}
    model = {"estimator": f"Naive forecast with a season of {season}"}
    return Record(table, asked, provenance() | origin | model)


def _last_known(table: Predictions, season: int) -> np.ndarray:
    """Give each entry the last value that its fold saw of its series, whole seasons earlier."""
    history, splits = history_of(table, "A naive forecast")
    series, phase = history.series, history.phases(season)
    places = np.argsort(np.arange(len(series))[history.order])[table.positions]
    forecast = np.empty((len(table), history.truth.shape[1]))
    for split, entries in zip(splits, table.by_fold.members(), strict=True):
        trained, own = history.trained_on(split), places[entries]
        truth = pd.DataFrame(history.truth[trained])
        last, in_phase = (truth.groupby(key[trained]).last() for key in (series, phase))
        latest = last.reindex(series[own]).fillna(last.mean()).to_numpy()
        seasonal = in_phase.reindex(phase[own]).to_numpy()
        forecast[entries] = np.where(np.isnan(seasonal), latest, seasonal)
    return forecast.reshape(table.y_true.shape)


def with_training_rows(tables: Tables) -> dict[Hashable, Predictions]:
    """Lend a fitted model's training rows to stored predictions, which then have its scales."""
    lacking = [name for name, table in tables.items() if not table.folds.splits]
    lined_up = paired(tables, "compared") if lacking else {}
    return {**tables, **{n: lined_up[n].with_folds(params=(), findings=()) for n in lacking}}


def unscaled_series(record: Record) -> Iterator[Finding]:
    """Count what the scaled errors leave out. The longest season lacks the most scales."""
    table, metric = record.table, max((s.metric for s in record.shown), key=lambda m: m.season)
    if metric.season and (lacks := (scales(table, metric.season, 1) == 0).any(axis=1)).any():
        groups, count = table.rows.groups, int(lacks.sum())
        series = [] if groups is None else pd.unique(groups[table.positions[lacks]]).tolist()
        which = f", in {len(series):,} series ({show(series)})" if series else ""
        yield Finding(
            "no-scale",
            f"{metric.name} leaves out {count:,} of {len(table):,} predictions{which}. Their "
            "series had too few training rows, or none that changed, to give a scale.",
            {"n_predictions": count, "series": series},
            "Score new and constant series by mae, or begin the backtest later.",
        )
