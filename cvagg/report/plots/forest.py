"""The forest plot: each site's score, their mean, and the range for a new site."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..cells import number, span
from .canvas import legend, name_ticks, short_names
from .draw import FOLD, GUIDE, MEAN, POOLED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 60  # sites


def draw_forest(ax: Axes, sites: pd.DataFrame, summary: pd.Series) -> None:
    """Draw the sites from the highest score down, with those that have none last."""
    sites = sites.sort_values("headline", ascending=False, kind="stable")
    names = short_names(", ".join(map(str, row)) for row in sites.index.to_frame().to_numpy())
    names = [
        name + " (no score)" * own
        for name, own in zip(names, sites["headline"].isna(), strict=True)
    ]
    y = np.arange(len(sites)) * min(1, MOST_NAMED / len(sites))
    ax.hlines(y, sites["ci_low"], sites["ci_high"], color=FOLD, linewidth=1)
    ax.plot(sites["headline"], y, "s", color="0.2", ms=3.5, label="each one's score, 95% interval")
    mean, low, high, *new = summary[["mean", "ci_low", "ci_high", "pi_low", "pi_high"]]
    at = y[-1] + 1.5
    label = f"mean {number(mean, 3)} ({span(low, high)})"
    ax.fill([low, mean, high, mean], at + np.array([0, 0.35, 0, -0.35]), color=POOLED, label=label)
    label = f"95% range for a new one, {span(*new)}"
    ax.plot(new, [at + 1] * 2, color=MEAN, lw=4, solid_capstyle="butt", label=label)
    ax.axvline(mean, **GUIDE)
    named = len(sites) if len(sites) <= MOST_NAMED else 0
    name_ticks(
        ax.yaxis, [*y[:named], at, at + 1], [*names[:named], "mean", "a new one"], fontsize="small"
    )
    ax.set_ylim(at + 1.8, -4)  # with room for the legend
    legend(ax, "upper left", labelspacing=0.2)
