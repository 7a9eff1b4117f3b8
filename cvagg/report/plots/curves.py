"""The plots that results and comparisons share: a line for each class, or for each model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.calibration import calibration_table, decision_curve
from ...analysis.curves import Area, ClassCurves, class_curves, mean_curve, scored_classes
from ...analysis.tables import class_shares
from ...core.columns import show
from ...core.predictions import Predictions
from ...core.task import SCORE_METHODS
from ...core.types import Label
from ...metrics import count_metrics
from ..cells import number
from . import draw
from .canvas import Canvas, legend, plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 10  # as many as matplotlib has colours


class Line(NamedTuple):
    """What one line is drawn from. A model's line may be the mean over several classes."""

    name: str  # empty if it is the only class's
    table: Predictions
    codes: list[int]


class CurvePlots(Canvas, ABC):
    """Plots of a classifier's scores."""

    @abstractmethod
    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        """Choose the lines of this kind of plot, and say in a title what they are."""

    @plot
    def roc(self, ax: Axes | None = None, *, pos_label: Label | None = None) -> Axes:
        """Draw the ROC curve whose area is the headline AUC, with a dot at the decision rule.

        Parameters
        ----------
        pos_label : optional
            The class to draw against the rest. By default the positive class, or else each class.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.plot.roc().get_title()
        'ROC curve, class 1'
        """
        lines, title = self._lines(pos_label, "ROC curve", SCORE_METHODS)
        traces = [_trace(line, "roc_auc") for line in lines]
        ax = self._axes(ax, title, "false positive rate", "true positive rate")
        draw.curves(ax, traces, "AUC", "default")
        ax.plot([0, 1], [0, 1], **draw.GUIDE)
        legend(ax, "lower right", len(lines))
        return ax

    @plot
    def precision_recall(self, ax: Axes | None = None, *, pos_label: Label | None = None) -> Axes:
        """Draw the curve whose area is the headline average precision, with a dot at the rule.

        Parameters
        ----------
        pos_label : optional
            The class to draw against the rest. By default the positive class, or else each class.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.plot.precision_recall(pos_label=0).get_title()
        'Precision-recall curve, class 0'
        """
        lines, title = self._lines(pos_label, "Precision-recall curve", SCORE_METHODS)
        traces = [_trace(line, "average_precision") for line in lines]
        ax = self._axes(ax, title, "recall", "precision")
        draw.curves(ax, traces, "AP", "steps-pre")
        _, table, codes = lines[0]
        if codes == lines[-1].codes:
            chance = class_shares(table, table.pool, codes).mean()
            ax.axhline(chance, label=f"chance {number(chance, 3)}", **draw.GUIDE)
        legend(ax, n_lines=len(lines))
        return ax

    @plot
    def calibration(
        self, ax: Axes | None = None, *, pos_label: Label | None = None, bins: int = 10
    ) -> Axes:
        """Draw the observed share against the predicted probability, with 95% error bars.

        Parameters
        ----------
        pos_label : optional
            The class to draw against the rest. By default the positive class, or else each class.
        bins : int, default 10
            The number of bins, which hold equally many rows.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.plot.calibration(bins=5).get_title()
        'Calibration, class 1'
        """
        lines, title = self._lines(pos_label, "Calibration", ["predict_proba"])
        _require_one_class("Calibration", lines[:1])
        frames = [(name, calibration_table(table, code, bins)) for name, table, (code,) in lines]
        xlabel = "mean predicted probability, in bins of equal size"
        ax = self._axes(ax, title, xlabel, "observed share, with 95% interval")
        draw.calibration(ax, frames)
        return ax

    @plot
    def decision_curve(
        self,
        ax: Axes | None = None,
        *,
        pos_label: Label | None = None,
        thresholds: ArrayLike | None = None,
    ) -> Axes:
        """Draw the net benefit of acting on the model, beside acting on all rows and on none.

        Parameters
        ----------
        pos_label : optional
            The class to act on. By default, the positive class.
        thresholds : array-like, optional
            The risks at which one might act. By default, from near 0 to where the benefit runs out.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.plot.decision_curve(thresholds=[0.1, 0.2, 0.3]).get_title()
        'Decision curve, class 1'
        """
        lines, title = self._lines(pos_label, "Decision curve", ["predict_proba"])
        _require_one_class("Decision curve", lines)
        frames = [
            (name, decision_curve(table, code, thresholds).sort_values("threshold"))
            for name, table, (code,) in lines
        ]
        cut = threshold_of(lines[0].table, lines[0].codes[0])
        ax = self._axes(ax, title, "risk threshold at which one would act", "net benefit per row")
        draw.net_benefit(ax, frames, cut, zoom=thresholds is None)
        return ax


def classes_to_draw(
    table: Predictions, pos_label: Label | None, kind: str, methods: Sequence[str], most: int | None
) -> tuple[Predictions, list[int]]:
    """Choose the positive class, or else the commonest ones."""
    if table.task.is_regression:
        raise ValueError(f"{kind} is for classification, and this is regression.")
    table.require(methods, kind)
    table = table if pos_label is None else table.with_positive(pos_label)
    codes = scored_classes(table, table.task.positive, most or len(table.task.labels))
    if not codes:
        raise ValueError(
            f"{kind} needs a class with a score in every fold, and tested rows both in it and "
            "out of it. Use stratified folds, or another pos_label."
        )
    return table, sorted(codes)


def threshold_of(table: Predictions, code: int | None) -> float:
    """Return the score from which the rule predicts this class, or NaN."""
    if (rule := table.rule) is None or code is None:
        return np.nan
    if rule.positive is None and table.task.is_multilabel:
        return rule.thresholds[code]
    return rule.thresholds[0] if rule.positive == code else np.nan


def _require_one_class(kind: str, lines: Sequence[Line]) -> None:
    if len(lines[0].codes) > 1 or lines[0].codes != lines[-1].codes:
        labels = show(lines[0].table.task.labels)
        raise ValueError(f"{kind} is drawn for one class. Pass pos_label, one of {labels}.")


def _trace(line: Line, area: Area) -> draw.Trace:
    name, table, codes = line
    each = [class_curves(table, code, area) for code in codes]
    if len(each) > 1:
        mean = mean_curve([curves.headline for curves in each], area)
        return draw.Trace(name, ClassCurves(mean, [], mean))
    if table.y_pred is None:
        return draw.Trace(name, each[0])
    counts = table.counts(table.pool).of_class(codes[0])
    axes = ("fpr", "recall") if area == "roc_auc" else ("recall", "precision")
    point = [getattr(count_metrics, axis)(counts).item() for axis in axes]
    return draw.Trace(name, each[0], point, _rule_name(table, codes[0]))


def _rule_name(table: Predictions, code: int) -> str:
    if table.rule is None:
        return "predicted labels"
    if table.rule.held_out:
        return "decision rule, held out"
    cut = threshold_of(table, code)
    return "decision rule" + ("" if np.isnan(cut) else f", {cut:.3g}")
