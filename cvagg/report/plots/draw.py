"""The larger drawings, from computed numbers. Nothing here reads a result."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...metrics.scoring import Assessment
from ..cells import number, span
from ..printout import is_plain
from .canvas import name_ticks, short_names, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POOLED, MEAN, FOLD, PALE = "tab:blue", "tab:orange", "0.45", "#a9c8e3"
GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}
COLUMNS = 500  # about the width of a plot in pixels
CROWD = 500  # folds
MOST_NAMED = 60  # sites
DIGIT_WIDTH = 0.64  # of the font size
SMALLEST_FONT = 4.5
BAND = 0.8  # of the distance between the folds in a plot of the splits


def thin(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the first, last, lowest and highest point of each pixel column. `x` is in order."""
    if len(x) <= 4 * COLUMNS:
        return x, y
    finite = x[np.isfinite(x)]
    column = np.searchsorted(np.linspace(finite.min(), finite.max(), COLUMNS), x)
    runs = pairwise([0, *(np.flatnonzero(np.diff(column)) + 1), len(x)])
    kept = np.unique([(a, a + y[a:b].argmin(), a + y[a:b].argmax(), b - 1) for a, b in runs])
    return x[kept], y[kept]


def spread(count: int, most: int) -> np.ndarray:
    """Choose at most `most` of `count` positions, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def mark_cut(ax: Axes, cut: float) -> None:
    """Draw the threshold of the decision rule, unless it is NaN."""
    if np.isfinite(cut):
        ax.axvline(cut, color="black", ls="--", lw=1, label=f"decision rule, {cut:.3g}")


def fold_scores(
    ax: Axes, x: np.ndarray, scores: Assessment, failed: list[int], interval: tuple[float, float]
) -> Axes:
    """Draw a dot for each fold, a line for each way to sum them up, and the headline's interval."""
    lost = np.isin(np.arange(len(x)), failed)
    size = np.clip(50 / np.sqrt(len(x)), 1.5, 6)
    grey = FOLD if len(x) < CROWD else "0.75"  # a crowd must not hide the lines
    kinds: list[tuple[np.ndarray, str, dict[str, Any]]] = [
        (~lost & ~scores.undefined, "fold scores", {"mew": 0}),
        (scores.undefined, f"undefined: {scores.undefined.sum():,}", {"mfc": "none"}),
        (lost, f"failed: {lost.sum():,}", {"color": "tab:red", "marker": "x"}),
    ]
    for chosen, label, style in kinds:
        if chosen.any():
            (dots,) = ax.plot(x[chosen], scores.folds[chosen], "o", color=grey, markersize=size)
            dots.set(label=label, **style)
    lines = {"pooled": (scores.pooled, POOLED), "fold mean": (scores.mean, MEAN)}
    headline = "pooled" if scores.basis == "pooled" else "fold mean"
    if not is_plain(scores):
        headline = "headline"
        lines[headline] = (scores.headline, "tab:green")
    for name, (value, colour) in lines.items():
        mark = " (headline)" if name == headline and name != "headline" else ""
        if np.isfinite(value):
            label = f"{name} {number(value, 3)}{mark}"
            ax.axhline(value, color=colour, ls="-" if name == headline else "--", label=label)
    if np.isfinite(interval).all():
        label = f"95% interval {span(*interval)}"
        ax.axhspan(*interval, color=lines[headline][1], alpha=0.15, linewidth=0, label=label)

    # The legend gets room of its own, without ticks at values that no score can have.
    ax.autoscale(axis="y")
    low, high = ax.get_ylim()
    ticks = ax.get_yticks()
    ax.set_yticks(ticks[(ticks >= max(low, scores.metric.bounds[0] - 1e-9)) & (ticks <= high)])
    n_rows = math.ceil(len(ax.get_legend_handles_labels()[1]) / 2)
    ax.set_ylim(low, high + 0.13 * n_rows * (high - low))
    return with_legend(ax, "upper center", ncols=2, columnspacing=1, handlelength=1.6)


def fold_axis(ax: Axes, folds: pd.Index) -> np.ndarray:
    """Name as many folds along the x axis as there is room for, and return each one's place."""
    longest = max(map(len, _row_names(folds[spread(len(folds), 50)])))
    step = math.ceil(len(folds) / max(2, 44 // (longest + 2)))
    unit = 10 ** int(np.log10(step))
    shown = np.arange(0, len(folds), next(unit * k for k in (1, 2, 5, 10) if unit * k >= step))
    name_ticks(ax.xaxis, shown, _row_names(folds[shown]))
    margin = 0.5 + 0.02 * len(folds)
    ax.set_xlim(-margin, len(folds) - 1 + margin)
    return np.arange(len(folds))


def _row_names(index: pd.Index, most: int = 20) -> list[str]:
    """Write the names of folds or sites, with commas between the levels of each."""
    levels = (index.get_level_values(n).astype(str) for n in range(index.nlevels))
    return short_names((", ".join(map(str, row)) for row in zip(*levels, strict=True)), most)


def timeline(ax: Axes, starts: pd.Series, scores: np.ndarray) -> np.ndarray:
    """Join the folds' scores in the order of time, and return each one's place on the axis."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    dated = starts.dtype.kind == "M"
    x = (starts.dt.tz_localize(None) if dated else starts.astype(float)).to_numpy()
    order = starts.ffill().bfill().argsort(kind="stable").to_numpy()
    ax.plot(x[order], scores[order], color=FOLD, linewidth=1 if len(x) < CROWD else 0.1)
    if dated:
        locator = AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", integer=True)
    return x


def forest(ax: Axes, sites: pd.DataFrame, summary: pd.Series) -> Axes:
    """Draw the sites from the highest score down, with those that have none last."""
    sites = sites.sort_values("headline", ascending=False, kind="stable")
    marks = np.where(sites["headline"].isna(), " (no score)", "")
    names = [name + mark for name, mark in zip(_row_names(sites.index, 24), marks, strict=True)]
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
    return with_legend(ax, "upper left", labelspacing=0.2)


def splits(ax: Axes, layout: np.ndarray, folds: pd.Index, n_rows: int) -> Axes:
    """Draw the percent `(folds, 2, bins)` of each stretch of rows trained on, and tested."""
    edges = np.linspace(0, n_rows, layout.shape[-1] + 1)
    for position, (train, test) in enumerate(np.dstack([layout, layout[..., -1:]]) / 100):
        test = np.where(test > 0, np.maximum(test, 0.02 * len(layout)), 0)  # one row must show
        floor = position + BAND / 2
        middle, top = floor - BAND * test, floor - BAND * np.minimum(test + train, 1)
        ax.axhspan(floor - BAND, floor, color="0.5", alpha=0.12, linewidth=0)
        parts = [("trained on", top, PALE)] if layout[:, 0].any() else []
        for name, end, colour in [*parts, ("tested", floor, "tab:orange")]:
            label = "" if position else name
            ax.fill_between(edges, middle, end, step="post", color=colour, lw=0, label=label)
    name_ticks(ax.yaxis, range(len(folds)), _row_names(folds), fontsize="small")
    ax.set(xlim=(0, n_rows), ylim=(len(folds) - 0.5, -0.5 - 0.12 * len(folds)))
    ax.locator_params(axis="x", nbins=5, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    return with_legend(ax, "upper center", ncols=2, borderaxespad=0.2)


def cloud(ax: Axes, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None, mean: str) -> None:
    """Draw a dot for each row, and join the means in up to ten bins of `x`, named `mean`."""
    from matplotlib import colormaps, colors

    weight = np.ones(len(x)) if weight is None else weight
    x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
    if len(x) <= 5000:
        size, alpha = np.clip(4000 / len(x), 4, 20), np.clip(20 / len(x) ** 0.5, 0.25, 0.8)
        ax.scatter(x, y, size, alpha=alpha, linewidths=0)
    else:  # dots would hide one another, so hexagons count them
        blues = colors.ListedColormap(colormaps["Blues"](np.linspace(0.3, 1)))  # one row must show
        hexagons = ax.hexbin(x, y, gridsize=60, bins="log", mincnt=1, cmap=blues, linewidths=0.2)
        ax.figure.colorbar(hexagons, ax=ax, label="predictions")
    n_bins = min(10, len(x) // 10)
    bins = np.quantile(x, np.arange(1, n_bins) / n_bins).searchsorted(x)
    size, *sums = (np.bincount(bins, weight * term) for term in (1, x, y))
    means = (total[size > 0] / size[size > 0] for total in sums)
    ax.plot(*means, "o-", color="tab:orange", ms=4, label=f"{mean} by bin")


def confusion(ax: Axes, matrix: pd.DataFrame, *, shares: bool) -> None:
    """Shade and number the cells. Where numbers would not fit, a colour bar stands in."""
    from matplotlib.colors import PowerNorm

    cells, rows, columns = matrix.to_numpy(), short_names(matrix.index), short_names(matrix.columns)
    # On a square-root scale, a few errors still show beside a large diagonal.
    norm = PowerNorm(0.5, 0, cells.max() or 1)
    image = ax.imshow(cells, cmap="Blues", norm=norm, aspect="auto", interpolation="nearest")
    # A cell's size in points, once the layout has made room for the labels.
    longest = np.array([max(map(len, rows)), max(map(len, columns))])
    room = np.array(ax.bbox.size) * 72 / ax.figure.dpi - longest * (3, 2)
    width, height = room.clip(min=1) / (len(columns), len(rows))
    font = min(10, max(SMALLEST_FONT, 0.8 * height))
    slanted = longest[1] * DIGIT_WIDTH * font > width
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    name_ticks(ax.xaxis, range(len(columns)), columns, fontsize=min(font, 0.7 * width + 1), **slant)
    name_ticks(ax.yaxis, range(len(rows)), rows, fontsize=font)
    ax.grid(False)

    few = len(columns) <= 6
    numbers = {at: _written(n, shares, few) for at, n in np.ndenumerate(cells) if n or few}
    n_digits = max(map(len, numbers.values()), default=1)
    font = min(11, 0.8 * height, 0.92 * width / (DIGIT_WIDTH * n_digits))
    if font < SMALLEST_FONT:
        ax.figure.colorbar(image, ax=ax)
        return
    for (y, x), text in numbers.items():
        colour = "white" if norm(cells[y, x]) > 0.6 else "black"
        ax.text(x, y, text, ha="center", va="center", size=font, color=colour, in_layout=False)


def _written(value: float, is_share: bool, in_full: bool) -> str:
    if is_share:
        return f"{value:.2f}" if in_full else f"{value:.2f}".removeprefix("0")
    if in_full or value < 999.5:
        return f"{value:.2g}" if value < 10 else f"{value:,.0f}"
    value, unit = (value / 1e3, "k") if value < 999_500 else (value / 1e6, "M")
    return f"{value:.{1 if value < 9.95 else 0}f}{unit}"
