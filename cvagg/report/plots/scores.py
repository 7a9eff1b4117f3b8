"""Scores by fold, over time, and by model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...analysis import subgroups, tables
from ...analysis.comparisons import ComparisonRecord
from ...core.types import MetricLike
from ...inference.intervals import interval
from ...metrics.assessment import Assessment, assess
from ...metrics.headline import basis
from ...metrics.record import Record
from ..cells import number, span
from ..prose import is_fold_mean
from .canvas import USUAL_SIZE, canvas
from .lettering import legend, name_ticks, short, short_names
from .thinning import spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POOLED, MEAN, FOLD, FAILED = "tab:blue", "tab:orange", "0.45", "tab:red"
CROWD = 500  # folds


def fold_scores(record: Record, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw each fold's score, their mean, the pooled value, and the headline with its interval.

    Parameters
    ----------
    metric : str or scorer, optional
        By default, the result's first metric.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([0, 1, 0, 1], [0, 1, 1, 1], fold=[1, 1, 2, 2])
    >>> result.plot.fold_scores("recall").get_title()
    'recall by fold'
    """
    scores, folds = _assessed(record, metric), tables.fold_index(record.table)
    name = short(scores.metric.name, 32)
    ax = canvas(ax, record, f"{name} by fold", xlabel=", ".join(folds.names), ylabel=name)
    _draw_scores(ax, record, np.arange(len(folds)), scores)
    _name_folds(ax, folds)
    margin = 0.5 + 0.02 * len(folds)
    ax.set_xlim(-margin, len(folds) - 1 + margin)
    return ax


def over_time(record: Record, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw each time fold's score at the start of its test period. A failed fold leaves a gap.

    Parameters
    ----------
    metric : str or scorer, optional
        By default, the result's first metric.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([0, 1, 1], [0, 1, 0], fold=[1, 1, 2], time=[1, 2, 3])
    >>> result.plot.over_time("accuracy").get_title()
    'accuracy over time'
    """
    table = record.table
    if not table.folds.temporal:
        raise ValueError(
            "over_time needs folds that follow one another in time. Use WalkForward or "
            "TimeSeriesSplit, or from_predictions(..., time=..., fold='month'). For other folds "
            "there is plot.fold_scores()."
        )
    starts, xlabel = pd.Series(np.arange(len(table.folds))), "time fold"
    if table.time is not None:
        starts, xlabel = subgroups.by(table, "fold", {})["start"], "start of the test period"
    scores, dated = _assessed(record, metric), starts.dtype.kind == "M"
    x = (starts.dt.tz_localize(None) if dated else starts.astype(float)).to_numpy()
    order = starts.ffill().bfill().argsort(kind="stable").to_numpy()
    name = short(scores.metric.name, 32)
    ax = canvas(ax, record, f"{name} over time", xlabel=xlabel, ylabel=name)
    ax.plot(x[order], scores.folds[order], color=FOLD, linewidth=1 if len(x) < CROWD else 0.1)
    _draw_scores(ax, record, x, scores)
    if dated:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        locator = AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", integer=True)
    return ax


def intervals(
    record: ComparisonRecord, metric: MetricLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each model's headline and its interval, best first.

    Intervals that overlap can hide a clear difference: see `Comparison.pairwise`.

    Parameters
    ----------
    metric : str or scorer, optional
        By default, the metric that ranks the models.

    Examples
    --------
    >>> import cvagg
    >>> old, new = (cvagg.from_predictions([0, 1, 1], said) for said in ([0, 0, 1], [0, 1, 1]))
    >>> cvagg.compare({"old": old, "new": new}).plot.intervals("recall").get_title()
    'Models by recall, best first'
    """
    summary = record.ranking(metric)
    found, y = record.metrics(metric)[summary.index[0]], np.arange(len(summary))
    pooled = basis(record.tables[summary.index[0]], found) == "pooled"
    name, size = short(found.name, 32), (USUAL_SIZE[0], max(USUAL_SIZE[1], 1.8 + 0.25 * len(y)))
    ax = canvas(ax, record, f"Models by {name}, best first", xlabel=name, size=size)
    label, colour = ("pooled", POOLED) if pooled else ("mean over folds", MEAN)
    ax.hlines(y, summary["ci_low"], summary["ci_high"], color=colour, linewidth=2)
    bounded = ", 95% interval" if summary["ci_low"].notna().any() else ""
    ax.plot(summary["headline"], y, "o", color=colour, zorder=3, label=label + bounded)
    other, label, colour = ("mean", "fold mean", MEAN) if pooled else ("pooled", "pooled", POOLED)
    if summary[other].notna().any():
        ax.plot(summary[other], y, "|", color=colour, ms=12, mew=2, label=label)
    marks = [" (partial)" if record.tables[model].folds.failed else "" for model in summary.index]
    name_ticks(ax.yaxis, y, map(str.__add__, short_names(summary.index), marks))
    ax.set_ylim(len(y) - 0.5, -0.7 - min(0.1 * len(y), 1))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(True, axis="x", alpha=0.3)
    legend(ax, "upper center", ncols=2)
    return ax


def fold_names(folds: pd.Index, positions: np.ndarray) -> list[str]:
    """Write the names of these folds, each after its repeat if it has one."""
    names = folds[positions]
    if isinstance(names, pd.MultiIndex):
        return short_names((", ".join(map(str, name)) for name in names), 20)
    return short_names(names.astype(str), 20)


def _assessed(record: Record, metric: MetricLike | None) -> Assessment:
    return record.shown[0] if metric is None else assess(record.table, record.metric(metric))


def _name_folds(ax: Axes, folds: pd.Index) -> None:
    """Name as many folds along the x axis as there is room for."""
    longest = max(map(len, fold_names(folds, spread(len(folds), 50))))
    step = -(-len(folds) // max(2, 44 // (longest + 2)))
    unit = 10 ** int(np.log10(step))
    shown = np.arange(0, len(folds), next(unit * k for k in (1, 2, 5, 10) if unit * k >= step))
    name_ticks(ax.xaxis, shown, fold_names(folds, shown))


def _draw_scores(ax: Axes, record: Record, x: np.ndarray, scores: Assessment) -> None:
    lost = np.isin(np.arange(len(x)), list(record.table.folds.failed))
    size = float(np.clip(50 / np.sqrt(len(x)), 1.5, 6))
    grey = FOLD if len(x) < CROWD else "0.75"  # a crowd must not hide the lines
    kinds: list[tuple[np.ndarray, str, dict[str, Any]]] = [
        (~lost & ~scores.undefined, "fold scores", {"mew": 0}),
        (scores.undefined, f"undefined: {scores.undefined.sum():,}", {"mfc": "none"}),
        (lost, f"failed: {lost.sum():,}", {"color": FAILED, "marker": "x"}),
    ]
    for chosen, label, style in kinds:
        if chosen.any():
            (dots,) = ax.plot(x[chosen], scores.folds[chosen], "o", color=grey, markersize=size)
            dots.set(label=label, **style)
    lines = {"pooled": (scores.pooled, POOLED), "fold mean": (scores.mean, MEAN)}
    headline = "pooled" if scores.basis == "pooled" else "fold mean"
    if scores.basis == "mean" and not is_fold_mean(scores):
        lines[headline := "headline"] = (scores.headline, "tab:green")
    for name, (value, colour) in lines.items():
        if np.isfinite(value):
            label = f"{name} {number(value, 3)}" + " (headline)" * (name == headline != "headline")
            ax.axhline(value, color=colour, ls="-" if name == headline else "--", label=label)
    low, high, _ = interval(record.table, scores.metric, assessment=scores)
    if np.isfinite([low, high]).all():
        label = f"95% interval {span(low, high)}"
        ax.axhspan(low, high, color=lines[headline][1], alpha=0.15, linewidth=0, label=label)
    _legend_above(ax, scores.metric.bounds)


def _legend_above(ax: Axes, bounds: tuple[float, float]) -> None:
    """Put the legend in room of its own, without ticks at values that no score can have."""
    ax.autoscale(axis="y")
    low, high = ax.get_ylim()
    ticks = ax.get_yticks()
    ax.set_yticks(ticks[(ticks >= max(low, bounds[0] - 1e-9)) & (ticks <= high)])
    n_rows = -(-len(ax.get_legend_handles_labels()[1]) // 2)
    ax.set_ylim(low, high + 0.13 * n_rows * (high - low))
    legend(ax, "upper center", ncols=2, columnspacing=1, handlelength=1.6)
