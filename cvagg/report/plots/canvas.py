"""What every plot shares: its Axes, its title, and users' text that is never read as markup."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Iterable
from functools import wraps
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, ParamSpec

from ...core.calls import one_metric
from ..cells import printable
from ..document import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.text import Text

Options = ParamSpec("Options")

WIDTH, HEIGHT = 5.4, 4.0  # inches
DPI = 160
_OWN_FIGURE = "cvagg picture"  # the label of a figure that a plot may resize
_AX_AND_RETURNS = """
ax : matplotlib.axes.Axes, optional
    By default, those of a new figure.

Returns
-------
matplotlib.axes.Axes"""


def plot(method: Callable[Options, Axes]) -> Callable[Options, Axes]:
    """Let a method take its Axes first, even before a metric, and document `ax` for it."""

    @wraps(method)
    def with_axes_first(*args: Any, **options: Any) -> Axes:
        if len(args) > 1 and hasattr(args[1], "xaxis"):
            return method(args[0], *args[2:], ax=args[1], **options)
        return method(*args, **options)

    text, mark, examples = (inspect.getdoc(method) or "").partition("\n\nExamples\n")
    heading = "" if "\nParameters\n" in text else "\n\nParameters\n----------"
    with_axes_first.__doc__ = text + heading + _AX_AND_RETURNS + mark + examples
    takes_metric = "metric" in inspect.signature(method).parameters
    return one_metric(with_axes_first) if takes_metric else with_axes_first


class Canvas:
    """Gives a plot its Axes."""

    _caution = ""  # goes under each title, in red

    def __repr__(self) -> str:
        names = (name for name in dir(type(self)) if not name.startswith("_"))
        return f"<plots: {', '.join(names)}>"

    def _axes(
        self,
        ax: Axes | None,
        title: str,
        xlabel: str,
        ylabel: str = "",
        size: tuple[float, float] = (WIDTH, HEIGHT),
        grid: Literal["x", "both"] | None = None,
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
        style: dict[str, Any] = {"color": "tab:red"} if self._caution else {}
        heading = ax.set_title(f"{title}\n{self._caution}".strip(), fontsize="medium", **style)
        as_written(heading, ax.set_xlabel(xlabel), ax.set_ylabel(ylabel))
        if grid:
            ax.grid(True, axis=grid, alpha=0.3)
        return ax


def picture(draw: Callable[..., Axes]) -> Figure:
    """Call `draw(ax=...)` on a figure that pyplot and the user's backend never see."""
    figure = _matplotlib().figure.Figure(layout="constrained", label=_OWN_FIGURE)
    caption = draw(ax=figure.add_subplot()).get_title().replace("\n", ". ")
    figure.savefig(png := io.BytesIO(), format="png", dpi=DPI, metadata={"Software": None})
    return Figure(caption, png.getvalue(), figure.get_figwidth() > 1.3 * WIDTH)


def _matplotlib() -> ModuleType:
    try:
        import matplotlib.axes
        import matplotlib.figure
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib, the "plot" extra. In a clone of cvagg, run: '
            'pip install ".[plot]"'
        ) from error
    return matplotlib


def short(value: object, most: int = 24) -> str:
    """Cut the middle out of a long name, since names tend to differ at one end."""
    text = printable(value, 10_000)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def short_names(values: Iterable[object], most: int = 24) -> list[str]:
    """Shorten names, and number them if that makes two alike."""
    values = list(values)
    names = [short(value, most) for value in values]
    if len(set(names)) < len(set(map(str, values))):
        return [f"{name} #{position}" for position, name in enumerate(names)]
    return names


def name_ticks(axis: Axis, positions: Iterable[float], names: Iterable[str], **style: Any) -> None:
    """Put these names along an axis."""
    axis.set_ticks(list(positions), list(names), **style)
    labels = [tick.label1 for tick in axis.get_major_ticks()]
    as_written(*labels)
    axis.set_ticklabels([label.get_text() for label in labels])


def line_names(values: Iterable[object], most: int) -> list[str]:
    """Shorten names for a legend, which would hide any that begins with `_`."""
    return [f" {name}" if name.startswith("_") else name for name in short_names(values, most)]


def with_legend(ax: Axes, loc: Any = "best", n_lines: int = 1, **style: Any) -> Axes:
    """List everything labelled on the Axes, in a font that leaves room for many lines."""
    font = "small" if n_lines <= 4 else "x-small"
    box = ax.legend(loc=loc, fontsize=font, edgecolor="none", framealpha=0.8, **style)
    as_written(*box.get_texts())
    return ax


def as_written(*texts: Text) -> None:
    """Turn off math and TeX. A letter that the user's fonts lack is spelled out.

    matplotlib would draw a box for it, and warn each time that the figure is drawn.
    """
    from matplotlib.font_manager import FontProperties, findfont, get_font

    for text in texts:
        fonts = [get_font(findfont(FontProperties(family=[f]))) for f in text.get_fontfamily()]
        codes = {ord(letter) for letter in text.get_text() if not letter.isascii()}
        missing = [code for code in codes if not any(font.get_char_index(code) for font in fonts)]
        spelled = {code: ascii(chr(code))[1:-1] for code in missing}
        # At six characters a letter, a name could crowd out the plot.
        lines = (short(x.translate(spelled), len(x) + 18) for x in text.get_text().split("\n"))
        text.set(text="\n".join(lines), parse_math=False, usetex=False)
