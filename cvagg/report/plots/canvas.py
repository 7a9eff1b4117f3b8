"""The Axes that a plot draws on: the user's, a new figure's, or those of a picture."""

from __future__ import annotations

import io
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...analysis.comparisons import ComparisonRecord
from ...metrics.record import Record
from ..document import Figure
from .lettering import as_written

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NEEDS_EXTRA = (
    'Plots need matplotlib, the "plot" extra. In a clone of cvagg, run: pip install ".[plot]"'
)
USUAL_SIZE = (5.4, 4.0)
DPI = 160
GUIDE: dict[str, Any] = {"color": "0.5", "linestyle": ":", "linewidth": 1}
_OWN_FIGURE = "cvagg picture"  # the label of a figure that a plot may resize


def canvas(
    ax: Axes | None,
    record: Record | ComparisonRecord,
    title: str,
    *,
    xlabel: str = "",
    ylabel: str = "",
    size: tuple[float, float] = USUAL_SIZE,
) -> Axes:
    """Title and label the Axes. Call it after computing, so that an error leaves no figure."""
    matplotlib = _matplotlib()
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif not isinstance(ax, matplotlib.axes.Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. "
            "Pass other options by name, such as pos_label= or fold=."
        )
    elif ax.figure.get_label() == _OWN_FIGURE:
        ax.figure.set_size_inches(size)
    caution = _caution(record)
    heading = ax.set_title(f"{title}\n{caution}".strip(), fontsize="medium")
    if caution:
        heading.set_color("tab:red")
    as_written(heading, ax.set_xlabel(xlabel), ax.set_ylabel(ylabel))
    return ax


def picture(draw: Callable[..., Axes]) -> Figure:
    """Call `draw(ax=...)` on a figure that pyplot and the user's backend never see."""
    figure = _matplotlib().figure.Figure(layout="constrained")
    figure.set_label(_OWN_FIGURE)
    caption = draw(ax=figure.add_subplot()).get_title().replace("\n", ". ")
    figure.savefig(png := io.BytesIO(), format="png", dpi=DPI, metadata={"Software": None})
    return Figure(caption, png.getvalue(), figure.get_figwidth() > 1.3 * USUAL_SIZE[0])


def _caution(record: Record | ComparisonRecord) -> str:
    if isinstance(record, ComparisonRecord):
        partial = [bool(table.folds.failed) for table in record.tables.values()]
        said = f"PARTIAL: folds failed in {sum(partial)} of {len(partial)} models"
        return said if any(partial) else ""
    folds = record.table.folds
    return f"PARTIAL: {len(folds.failed):,} of {len(folds):,} folds failed" if folds.failed else ""


def _matplotlib() -> ModuleType:
    try:
        import matplotlib.axes
        import matplotlib.figure
    except ImportError as error:
        raise ImportError(NEEDS_EXTRA) from error
    return matplotlib
