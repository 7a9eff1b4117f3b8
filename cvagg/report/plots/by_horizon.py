"""The plot of a score against the steps ahead, for one model or several."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...analysis.subgroups import by
from ...core.predictions import Predictions
from ...core.series import horizons
from ...core.types import MetricLike
from ...metrics.metric import Metric
from .canvas import Canvas, legend, line_names, plot, short
from .curves import MOST_LINES
from .draw import GUIDE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_HORIZONS = 200  # with more, the times are those of single events, and each has too few rows
MOST_BANDS = 4
Scored = Mapping[Any, tuple[Predictions, Metric]]


def has_horizons(table: Predictions, most: int = MOST_HORIZONS) -> bool:
    """Say whether these are forecasts of numbers, for several steps ahead but not too many."""
    is_forecast = table.task.is_regression and table.folds.temporal and table.times is not None
    return is_forecast and 1 < horizons(table).max(initial=0) <= most


class HorizonPlots(Canvas, ABC):
    """The plot by horizon, which results and comparisons share."""

    @abstractmethod
    def _scored(self, metric: Any) -> Scored:
        """Return each model's table and metric, best first."""

    @plot
    def by_horizon(self, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw each model's score against the steps since its fold began, with its 95% interval.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the first metric.

        Examples
        --------
        >>> import cvagg
        >>> y, forecast = [1.5, 2.5, 2.0, 3.5], [1.0, 1.0, 2.5, 2.5]
        >>> result = cvagg.from_predictions(y, forecast, fold=[0, 0, 2, 2], time=[1, 2, 3, 4])
        >>> result.plot.by_horizon("mae").get_title()
        'mae by horizon'
        """
        models = self._scored(metric)
        shown = [*models.values()][:MOST_LINES]
        table, first = shown[0]
        first.require_predictions("each horizon")
        is_short = horizons(table).max(initial=0) <= MOST_HORIZONS
        banded = is_short and len(shown) <= MOST_BANDS
        frames = [by(own, "horizon", {"y": m}, intervals=banded) for own, m in shown]
        name = short(first.name, 32)
        some = "" if len(shown) == len(models) else f", best {len(shown)} of {len(models)} models"
        ax = self._axes(ax, f"{name} by horizon{some}", "steps since the fold began", name)
        for label, frame in zip(line_names(models, 20), frames, strict=False):
            (line,) = ax.plot(frame["y"], "o-" if len(frame) <= 30 else "-", ms=4, label=label)
            if banded:
                ends = frame["y_low"], frame["y_high"]
                ax.fill_between(frame.index, *ends, color=line.get_color(), alpha=0.15, lw=0)
        if first.ideal is not None:
            ax.axhline(first.ideal, label=f"ideal, {first.ideal:g}", **GUIDE)
        ax.locator_params(axis="x", integer=True)
        ax.grid(True, alpha=0.3)
        has_band = banded and any(frame["y_low"].notna().any() for frame in frames)
        legend(ax, n_lines=len(shown), title="with 95% intervals" if has_band else None)
        return ax
