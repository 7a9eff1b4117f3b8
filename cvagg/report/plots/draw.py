"""Draw computed numbers on Axes. Nothing here reads a result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ...analysis.curves import ClassCurves, Curve
from ...metrics.scoring import Assessment
from ..cells import number, span
from ..prose import is_fold_mean
from .canvas import legend, line_names, name_ticks, short_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POOLED, MEAN, FOLD, FAILED, PALE = "tab:blue", "tab:orange", "0.45", "tab:red", "#a9c8e3"
GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}
POINT: dict[str, Any] = {"marker": "o", "linestyle": "", "mec": "black", "ms": 7, "zorder": 4}
COLUMNS = 500  # about the width of a plot in pixels
CROWD = 500  # folds
MOST_FOLD_CURVES = 30
MOST_DOTS = 5000  # more would hide one another, so hexagons count them
TREND_BINS = 10
FEWEST_IN_BIN = 10
DIGIT_WIDTH = 0.64  # of the font size
SMALLEST_FONT = 4.5
BAND = 0.8  # of the distance between the folds in a plot of the splits
THINNEST = 0.02  # of all bands together, so that a single test row still shows


def thin(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the first, last, lowest and highest point of each pixel column. `x` is in order."""
    if len(x) <= 4 * COLUMNS:
        return x, y
    finite = x[np.isfinite(x)]
    column = np.searchsorted(np.linspace(finite.min(), finite.max(), COLUMNS), x)
    edges = [0, *(np.flatnonzero(np.diff(column)) + 1), len(x)]
    kept = np.unique(
        [(a, a + y[a:b].argmin(), a + y[a:b].argmax(), b - 1) for a, b in pairwise(edges)]
    )
    return x[kept], y[kept]


def spread(count: int, most: int) -> np.ndarray:
    """Choose at most `most` of `count` positions, evenly from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


class Trace(NamedTuple):
    """The curves of a class or a model, and the point at which its predicted labels stand."""

    name: str  # empty if it is the only one
    curves: ClassCurves
    point: Sequence[float] = (np.nan, np.nan)
    rule: str = ""  # what the legend calls the point


def curves(ax: Axes, traces: Sequence[Trace], area: str, drawstyle: str) -> None:
    """Draw each headline curve with its area. A single one also gets the curves of its folds."""

    def line(curve: Curve, name: str, **style: Any) -> Any:
        label = name and f"{name}, {area} {number(curve.area, 3)}"
        return ax.plot(*thin(curve.x, curve.y), drawstyle=drawstyle, label=label, **style)[0]

    rules = set()
    for name, own, point, rule in traces:
        basis = "fold mean" if own.folds else "pooled"
        colour = line(own.headline, name or basis, zorder=3).get_color()
        if own.folds and not name:
            line(own.pooled, "pooled", color="tab:orange", linewidth=1, linestyle="--")
            for fold in spread(len(own.folds), MOST_FOLD_CURVES):
                line(own.folds[fold], "", color=colour, linewidth=0.8, alpha=0.25)
            drawn = f" ({MOST_FOLD_CURVES} drawn)" if len(own.folds) > MOST_FOLD_CURVES else ""
            ax.lines[-1].set_label(f"folds{drawn}")
        if np.isfinite(point).all():
            ax.plot(*point, color=colour, **POINT)
            rules.add(rule)
    if rules:
        label = rules.pop() if len(rules) == 1 else "decision rule"
        ax.plot([], [], color=colour if len(traces) == 1 else "white", label=label, **POINT)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def calibration(ax: Axes, frames: Sequence[tuple[str, pd.DataFrame]]) -> None:
    """Draw named calibration tables, with their error bars."""
    for name, frame in frames:
        (line,) = ax.plot("predicted", "observed", "o-", data=frame, ms=4, label=name or "pooled")
        ends, colour = (frame["ci_low"], frame["ci_high"]), line.get_color()
        ax.vlines(frame["predicted"], *ends, color=colour, alpha=0.4 if name else 0.7, linewidth=1)
    top = max(frame[["predicted", "ci_high"]].max(axis=None) for _, frame in frames)
    ax.plot([0, top], [0, top], label="perfect calibration", **GUIDE)
    legend(ax, n_lines=len(frames))


def net_benefit(
    ax: Axes, frames: Sequence[tuple[str, pd.DataFrame]], cut: float, *, zoom: bool
) -> None:
    """Draw named decision curves. `zoom` ends the axis soon after the benefit runs out."""
    _, first = frames[0]
    for name, frame in frames:
        ax.plot("threshold", "net_benefit", data=frame, label=name or "model", zorder=3)
    ax.plot("threshold", "treat_all", data=first, color="0.5", lw=1, label="treat all")
    ax.axhline(0, label="treat none", **GUIDE)
    _mark_cut(ax, cut if len(frames) == 1 else np.nan)
    best = np.max([frame["net_benefit"] for _, frame in frames], axis=0)
    top = max(best.max(), first["treat_all"].max(), 1e-9)
    ax.set_ylim(-0.2 * top, 1.1 * top)  # treating all falls without bound
    useful = first["threshold"][best > 0.05 * top]
    if zoom and useful.size:
        ax.set_xlim(0, min(1, 1.3 * np.fmax(useful.max(), cut)))
    legend(ax, "upper right", len(frames))


def by_threshold(ax: Axes, scores: pd.DataFrame, cut: float) -> None:
    """Draw each column against the thresholds in the index."""
    for name, values in zip(line_names(scores, 24), scores.to_numpy().T, strict=True):
        ax.plot(*thin(scores.index.to_numpy(), values), drawstyle="steps-post", label=name)
    _mark_cut(ax, cut)
    ax.grid(True, alpha=0.3)
    legend(ax)


def _mark_cut(ax: Axes, cut: float) -> None:
    if np.isfinite(cut):
        ax.axvline(cut, color="black", ls="--", lw=1, label=f"decision rule, {cut:.3g}")


def fold_scores(
    ax: Axes, x: np.ndarray, scores: Assessment, failed: Sequence[int], interval: Sequence[float]
) -> None:
    """Draw a dot for each fold, a line for each way to sum them up, and the headline's interval."""
    lost = np.isin(np.arange(len(x)), failed)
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
        headline = "headline"
        lines[headline] = (scores.headline, "tab:green")
    for name, (value, colour) in lines.items():
        if np.isfinite(value):
            mark = " (headline)" if name == headline and name != "headline" else ""
            label = f"{name} {number(value, 3)}{mark}"
            ax.axhline(value, color=colour, ls="-" if name == headline else "--", label=label)
    low, high = interval
    if np.isfinite(interval).all():
        label = f"95% interval {span(low, high)}"
        ax.axhspan(low, high, color=lines[headline][1], alpha=0.15, linewidth=0, label=label)
    _legend_above(ax, scores.metric.bounds)


def _legend_above(ax: Axes, bounds: tuple[float, float]) -> None:
    """Put the legend in room of its own, without ticks at values that no score can have."""
    ax.autoscale(axis="y")
    low, high = ax.get_ylim()
    ticks = ax.get_yticks()
    ax.set_yticks(ticks[(ticks >= max(low, bounds[0] - 1e-9)) & (ticks <= high)])
    n_rows = math.ceil(len(ax.get_legend_handles_labels()[1]) / 2)
    ax.set_ylim(low, high + 0.13 * n_rows * (high - low))
    legend(ax, "upper center", ncols=2, columnspacing=1, handlelength=1.6)


def fold_axis(ax: Axes, folds: pd.Index) -> None:
    """Name as many folds along the x axis as there is room for."""
    longest = max(map(len, _fold_names(folds[spread(len(folds), 50)])))
    step = math.ceil(len(folds) / max(2, 44 // (longest + 2)))
    unit = 10 ** int(np.log10(step))
    shown = np.arange(0, len(folds), next(unit * k for k in (1, 2, 5, 10) if unit * k >= step))
    name_ticks(ax.xaxis, shown, _fold_names(folds[shown]))
    margin = 0.5 + 0.02 * len(folds)
    ax.set_xlim(-margin, len(folds) - 1 + margin)


def _fold_names(folds: pd.Index) -> list[str]:
    """Write the names of folds, each after its repeat if it has one."""
    if isinstance(folds, pd.MultiIndex):
        return short_names((", ".join(map(str, name)) for name in folds), 20)
    return short_names(folds.astype(str), 20)


def timeline(ax: Axes, starts: pd.Series, scores: np.ndarray) -> np.ndarray:
    """Join the folds' scores in the order of time, and return each one's place on the axis."""
    dated = starts.dtype.kind == "M"
    x = (starts.dt.tz_localize(None) if dated else starts.astype(float)).to_numpy()
    order = starts.ffill().bfill().argsort(kind="stable").to_numpy()
    ax.plot(x[order], scores[order], color=FOLD, linewidth=1 if len(x) < CROWD else 0.1)
    if dated:
        from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

        locator = AutoDateLocator(minticks=3, maxticks=9)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", integer=True)
    return x


def splits(ax: Axes, layout: np.ndarray, folds: pd.Index, n_rows: int) -> None:
    """Draw the percent `(folds, 2, bins)` of each stretch of rows trained on, and tested."""
    edges = np.linspace(0, n_rows, layout.shape[-1] + 1)
    shares = np.concatenate([layout, layout[..., -1:]], axis=-1) / 100
    for position, (train, test) in enumerate(shares):
        test = np.where(test > 0, np.maximum(test, THINNEST * len(layout)), 0)
        floor = position + BAND / 2
        middle, top = floor - BAND * test, floor - BAND * np.minimum(test + train, 1)
        ax.axhspan(floor - BAND, floor, color="0.5", alpha=0.12, linewidth=0)
        parts = [("trained on", top, PALE)] if layout[:, 0].any() else []
        for label, end, colour in [*parts, ("tested", floor, "tab:orange")]:
            band = ax.fill_between(edges, middle, end, step="post", color=colour, linewidth=0)
            band.set_label("" if position else label)
    name_ticks(ax.yaxis, range(len(folds)), _fold_names(folds), fontsize="small")
    ax.set(xlim=(0, n_rows), ylim=(len(folds) - 0.5, -0.5 - 0.12 * len(folds)))
    ax.locator_params(axis="x", nbins=5, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    legend(ax, "upper center", ncols=2, borderaxespad=0.2)


def ranking(ax: Axes, summary: pd.DataFrame, *, pooled: bool) -> None:
    """Draw each model's headline and interval, with a tick at its other score."""
    y = np.arange(len(summary))
    label, colour = ("pooled", POOLED) if pooled else ("mean over folds", MEAN)
    ax.hlines(y, summary["ci_low"], summary["ci_high"], color=colour, linewidth=2)
    bounded = ", 95% interval" if summary["ci_low"].notna().any() else ""
    ax.plot(summary["headline"], y, "o", color=colour, zorder=3, label=label + bounded)
    other, label, colour = ("mean", "fold mean", MEAN) if pooled else ("pooled", "pooled", POOLED)
    if summary[other].notna().any():
        ax.plot(summary[other], y, "|", color=colour, ms=12, mew=2, label=label)
    named = zip(short_names(summary.index), summary.get("n_failed", 0 * y), strict=True)
    name_ticks(ax.yaxis, y, [f"{name} (partial)" if failed else name for name, failed in named])
    ax.set_ylim(len(y) - 0.5, -0.7 - min(0.1 * len(y), 1))
    ax.locator_params(axis="x", nbins=5)
    ax.grid(True, axis="x", alpha=0.3)
    legend(ax, "upper center", ncols=2)


def importance(ax: Axes, frame: pd.DataFrame) -> None:
    """Draw a bar and an interval for each feature."""
    y = np.arange(len(frame))
    ax.barh(y, frame["importance"], height=0.7, color=PALE)
    ax.hlines(y, frame["ci_low"], frame["ci_high"], color="0.2", linewidth=1.2)
    ax.axvline(0, color="0.5", linewidth=1)
    name_ticks(ax.yaxis, y, short_names(frame.index))
    ax.set_ylim(len(y) - 0.4, -0.6)


def cloud(ax: Axes, x: np.ndarray, y: np.ndarray, weight: np.ndarray | None, mean: str) -> None:
    """Draw a dot for each row, and join the means in bins of `x`, under the name `mean`."""
    if weight is not None:
        x, y, weight = x[weight > 0], y[weight > 0], weight[weight > 0]
    if len(x) <= MOST_DOTS:
        size, alpha = np.clip(4000 / len(x), 4, 20), np.clip(20 / len(x) ** 0.5, 0.25, 0.8)
        ax.scatter(x, y, size, alpha=alpha, linewidths=0)
    else:
        from matplotlib import colormaps, colors

        blues = colors.ListedColormap(colormaps["Blues"](np.linspace(0.3, 1)))  # one row must show
        hexagons = ax.hexbin(x, y, gridsize=60, bins="log", mincnt=1, cmap=blues, linewidths=0.2)
        ax.figure.colorbar(hexagons, ax=ax, label="predictions")
    n_bins = min(TREND_BINS, len(x) // FEWEST_IN_BIN)
    bins = np.quantile(x, np.arange(1, n_bins) / n_bins).searchsorted(x)
    weight = np.ones(len(x)) if weight is None else weight
    size, *sums = (np.bincount(bins, weight * term) for term in (1, x, y))
    means = (total[size > 0] / size[size > 0] for total in sums)
    ax.plot(*means, "o-", color="tab:orange", ms=4, label=f"{mean} by bin")


def matrix_size(matrix: pd.DataFrame) -> tuple[float, float]:
    """Return the inches in which every label and number can be read."""
    rows, columns = matrix.shape
    margin = 0.07 * max(map(len, short_names(matrix.index)))
    below = 0.75 * margin if rows == columns else 0
    return max(4.0, 0.3 * columns) + margin + 0.6, max(3.2, 0.24 * rows) + below + 0.8


def confusion(ax: Axes, matrix: pd.DataFrame, *, shares: bool) -> None:
    """Shade and number the cells. Where numbers would not fit, a colour bar stands in."""
    from matplotlib.colors import PowerNorm

    cells, (n_rows, n_columns) = matrix.to_numpy(), matrix.shape
    # On a square-root scale, a few errors still show beside a large diagonal.
    norm = PowerNorm(0.5, 0, cells.max() or 1)
    image = ax.imshow(cells, cmap="Blues", norm=norm, aspect="auto", interpolation="nearest")
    rows, columns = short_names(matrix.index), short_names(matrix.columns)
    width, height = _cell_points(ax, rows, columns)
    font = min(10, max(SMALLEST_FONT, 0.8 * height))
    slanted = max(map(len, columns)) * DIGIT_WIDTH * font > width
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    name_ticks(ax.xaxis, range(n_columns), columns, fontsize=min(font, 0.7 * width + 1), **slant)
    name_ticks(ax.yaxis, range(n_rows), rows, fontsize=font)
    ax.grid(False)

    few = n_columns <= 6
    numbers = {
        place: _written(value, shares=shares, in_full=few)
        for place, value in np.ndenumerate(cells)
        if value or few
    }
    longest = max(map(len, numbers.values()), default=1)
    font = min(11, 0.8 * height, 0.92 * width / (DIGIT_WIDTH * longest))
    if font < SMALLEST_FONT:
        ax.figure.colorbar(image, ax=ax)
        return
    for (row, column), written in numbers.items():
        colour = "white" if norm(cells[row, column]) > 0.6 else "black"
        text = ax.text(column, row, written, ha="center", va="center", size=font, color=colour)
        text.set_in_layout(False)


def _cell_points(ax: Axes, rows: list[str], columns: list[str]) -> tuple[float, float]:
    """Estimate a cell's width and height once the layout has made room for the labels."""
    width, height = (pixels * 72 / ax.figure.dpi for pixels in ax.bbox.size)
    width, height = width - 3 * max(map(len, rows)), height - 2 * max(map(len, columns))
    return max(width, 1) / len(columns), max(height, 1) / len(rows)


def _written(value: float, *, shares: bool, in_full: bool) -> str:
    if shares:
        return f"{value:.2f}" if in_full else f"{value:.2f}".removeprefix("0")
    if value < 10:
        return f"{value:.2g}"
    if in_full or value < 999.5:
        return f"{value:,.0f}"
    value, unit = (value / 1e3, "k") if value < 999_500 else (value / 1e6, "M")
    return f"{value:.{1 if value < 9.95 else 0}f}{unit}"
