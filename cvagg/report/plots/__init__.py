"""`result.plot` and `comparison.plot`.

A plot is a function of a record and `ax`, in its family's file, and a line in a class below.
The page shows the plots in the order of those lines, each where its condition holds.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

from ...analysis.comparisons import ComparisonRecord
from ...metrics.record import Record
from ..document import Figure
from . import curves, importance, matrix, probabilities, regression, scores, splits, when
from .canvas import picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Options = ParamSpec("Options")
_AX_AND_RETURNS = """
ax : matplotlib.axes.Axes, optional
    By default, those of a new figure.

Returns
-------
matplotlib.axes.Axes"""


def plot(
    draw: Callable[Concatenate[Any, Options], Axes], on_page: Callable[[Any], bool] = when.always
) -> Callable[Concatenate[Any, Options], Axes]:
    """Make a plot function a method, with its signature and docstring."""

    @wraps(draw)
    def method(self: Plots, /, *args: Any, **options: Any) -> Axes:
        if args and hasattr(args[0], "xaxis"):  # the Axes may come first, even before a metric
            return draw(self._record, *args[1:], ax=args[0], **options)
        return draw(self._record, *args, **options)

    text, mark, examples = (inspect.getdoc(draw) or "").partition("\n\nExamples\n")
    heading = "" if "\nParameters\n" in text else "\n\nParameters\n----------"
    method.__doc__ = text + heading + _AX_AND_RETURNS + mark + examples
    vars(method)["on_page"] = on_page
    return method


class Plots:
    """Plots of a record. They need matplotlib, the `plot` extra."""

    def __init__(self, record: Record | ComparisonRecord) -> None:
        self._record = record


class ResultPlots(Plots):
    """A result's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    over_time = plot(scores.over_time, when.scores_move_in_time)
    predicted_vs_true = plot(regression.predicted_vs_true, when.regression)
    residuals = plot(regression.residuals, when.regression)
    confusion_matrix = plot(matrix.confusion_matrix, when.many_classes)
    roc = plot(curves.roc, when.scored)
    precision_recall = plot(curves.precision_recall, when.scored)
    calibration = plot(probabilities.calibration, when.probabilities)
    decision_curve = plot(probabilities.decision_curve, when.risk_of_one_class)
    thresholds = plot(curves.thresholds, when.one_class_scored)
    fold_scores = plot(scores.fold_scores, when.fold_scores_differ)
    splits = plot(splits.splits, when.ordered_in_time)
    importance = plot(importance.importance, when.never)


class ComparisonPlots(Plots):
    """A comparison's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    intervals = plot(scores.intervals)
    roc = plot(curves.roc, when.scored)
    precision_recall = plot(curves.precision_recall, when.scored)
    calibration = plot(probabilities.calibration, when.risk_of_one_class)
    decision_curve = plot(probabilities.decision_curve, when.risk_of_one_class)


def pictures(record: Record | ComparisonRecord) -> list[Figure]:
    """Draw the plots that have something to say about a record."""
    plots: Plots = ComparisonPlots(record)
    if isinstance(record, Record):
        plots = ResultPlots(record := when.led_by_varying_metric(record))
    methods = [method for method in vars(type(plots)).values() if hasattr(method, "on_page")]
    return [picture(partial(method, plots)) for method in methods if method.on_page(record)]
