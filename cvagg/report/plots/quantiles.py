"""The plots of predicted quantiles."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...analysis.quantiles import shares_below
from ...core.columns import first_repeated, joint_codes, show
from ...core.predictions import Predictions
from ...core.task import QUANTILES
from ...core.types import Label
from . import draw
from .canvas import HEIGHT, WIDTH, Canvas, plot, short, with_legend
from .draw import GUIDE, MEAN, PALE, POOLED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_DRAWN = 1500  # predictions in a forecast


class QuantilePlots(Canvas):
    """Plots of a result that has quantiles: its model's own, or those of `conformalize`."""

    _table: Predictions

    @plot
    def coverage(self, ax: Axes | None = None) -> Axes:
        """Draw the share of true values at or below each quantile against the quantile's level.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 2, 5], [[0, 4]] * 3, quantiles=[0.1, 0.9])
        >>> result.plot.coverage().get_title()
        'Nominal and observed coverage'
        """
        shares = shares_below(_with_quantiles(self._table))
        xlabel, ylabel = "level of the quantile", "share of true values at or below it"
        ax = self._axes(ax, "Nominal and observed coverage", xlabel, ylabel, grid="both")
        ax.plot([0, 1], [0, 1], label="nominal", **GUIDE)
        ax.vlines(shares.index, shares["ci_low"], shares["ci_high"], color=POOLED)
        bounded = ", 95% interval" if shares["ci_low"].notna().any() else ""
        ax.plot(shares["observed"], "o", color=POOLED, ms=4, label=f"observed{bounded}")
        return with_legend(ax, "upper left")

    @plot
    def forecast(self, ax: Axes | None = None, *, group: Label | None = None) -> Axes:
        """Draw the predictions, the band between the outermost quantiles, and the true values.

        Under time folds, one series is drawn along time: its last 1,500 predictions. Rows that
        form no series are drawn in the order of their predictions, and at most 1,500 of them.

        Parameters
        ----------
        group : optional
            The series or group to draw. Under time folds, by default the first series.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1, 2, 5], [[0, 4]] * 3, quantiles=[0.1, 0.9])
        >>> result.plot.forecast().get_title()
        'Predictions and their band'
        """
        table, which = _one_group(_with_quantiles(self._table), group)
        levels, steps = table.task.outermost, table.rows.steps[table.positions]
        ends = table.task.ends(table.outputs[QUANTILES])
        middle = ends.mean(axis=1) if table.y_pred is None else table.y_pred
        size = (WIDTH + 2.5, HEIGHT)
        if table.folds.temporal and first_repeated(joint_codes(table.fold, steps)) is None:
            drawn = np.argsort(steps, kind="stable")[-MOST_DRAWN:]
            times = pd.Series(steps if table.times is None else table.times)
            ax = self._axes(ax, f"Forecast and its band{which}", "time", size=size)
            x = draw.timeline(ax, times.iloc[drawn], np.full(len(drawn), np.nan))
            # Folds that overlap each have a band of their own.
            band = table.fold[drawn] if first_repeated(steps) is not None else np.zeros(len(drawn))
        else:
            drawn = np.argsort(middle)[draw.spread(len(table), MOST_DRAWN)]
            xlabel = "rows in the order of their prediction, %"
            ax = self._axes(ax, f"Predictions and their band{which}", xlabel, size=size)
            x, band = np.linspace(0, 100, len(drawn)), np.zeros(len(drawn))
        truth, (low, high), middle = table.y_true[drawn], ends[drawn].T, middle[drawn]
        for number, own in enumerate(band == code for code in np.unique(band)):
            hidden = "_" if number else ""  # from the legend
            label = f"{hidden}quantiles {levels[0]:g} to {levels[1]:g}"
            ax.fill_between(x[own], low[own], high[own], color=PALE, alpha=0.7, label=label)
            if table.y_pred is not None:
                ax.plot(x[own], middle[own], color=POOLED, lw=1.2, label=f"{hidden}prediction")
        outside = ((truth < low) | (truth > high)) & (levels[0] < levels[1])
        dot = np.clip(2500 / len(x), 3, 14)
        for own, colour, label in (~outside, "0.2", "true value"), (outside, MEAN, "outside"):
            if own.any():
                ax.scatter(x[own], truth[own], dot, colour, linewidths=0, zorder=3, label=label)
        ax.set_ylim(top=ax.get_ylim()[1] + 0.1 * np.ptp(ax.get_ylim()))  # room for the legend
        return with_legend(ax, "upper center", ncols=4)


def _with_quantiles(table: Predictions) -> Predictions:
    if QUANTILES not in table.outputs or not len(table):
        raise ValueError(
            "This plot needs predicted quantiles. Declare a model's own with quantiles=, or draw "
            "those of conformalize(0.9).held_out."
        )
    return table


def _one_group(table: Predictions, group: Label | None) -> tuple[Predictions, str]:
    """Keep the entries of a group, or of the first series, and name it for a title."""
    names = table.rows.group_names
    if group is None and (names is None or not table.folds.temporal):
        return table, ""
    if names is None or table.group is None:
        raise ValueError("This result has no groups. Leave group out, or evaluate with groups=.")
    code = table.group.min() if group is None else pd.Index(names).get_indexer([group])[0]
    if not len(entries := np.flatnonzero(table.group == code)):
        tested = show(names[np.unique(table.group)])
        raise ValueError(f"No group {group!r} was tested. The groups are {tested}.")
    return table.take(entries), f", {short(names[code])}"
