"""The plots that results and comparisons share: a line for each class, or for each model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...analysis.calibration import calibration_table, decision_curve
from ...analysis.curves import Area, Curve, headline_curve, scored_classes
from ...analysis.subgroups import by
from ...analysis.tables import class_share
from ...core.columns import show
from ...core.predictions import Predictions
from ...core.series import horizons
from ...core.task import SCORE_METHODS
from ...core.types import Label, MetricLike
from ...metrics.centring import can_centre
from ...metrics.count_metrics import fpr, precision, recall
from ...metrics.metric import Metric
from ..cells import number
from . import draw
from .canvas import Canvas, line_names, plot, short, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_LINES = 10  # as many as matplotlib has colours
MOST_FOLD_CURVES = 30
MOST_HORIZONS = 200  # with more, the times are those of single events, and each has too few rows
MOST_BANDS = 4
POINT: dict[str, Any] = {"marker": "o", "linestyle": "", "mec": "black", "ms": 7, "zorder": 4}
STYLES = {  # the area's abbreviation, how corners are joined, and the axes' names and formulas
    "roc_auc": ("AUC", "default", ("false positive rate", "true positive rate"), (fpr, recall)),
    "average_precision": ("AP", "steps-pre", ("recall", "precision"), (recall, precision)),
}
Scored = Mapping[Any, tuple[Predictions, Metric]]


class Line(NamedTuple):
    """What one line is drawn from. A model's line may be the mean over several classes."""

    name: str  # empty if it is the only class's
    table: Predictions
    codes: list[int]


class SharedPlots(Canvas, ABC):
    """Plots of a classifier's scores, and of a forecast's score by horizon."""

    @abstractmethod
    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        """Choose the lines of this kind of plot, and say in a title what they are."""

    @abstractmethod
    def _scored(self, metric: Any) -> Scored:
        """Return each model's table and metric, best first."""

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
        ax = self._curves(ax, title, lines, "roc_auc")
        ax.plot([0, 1], [0, 1], **draw.GUIDE)
        return with_legend(ax, "lower right", len(lines))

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
        ax = self._curves(ax, title, lines, "average_precision")
        if lines[0].codes == lines[-1].codes:  # unpaired results each have their own chance level
            shares = (np.mean([class_share(t, t.pool, k) for k in codes]) for _, t, codes in lines)
            for text, chance in {number(share, 3): share for share in shares}.items():
                ax.axhline(chance, label=f"chance {text}", **draw.GUIDE)
        return with_legend(ax, n_lines=len(lines))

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
        frames = [calibration_table(table, code, bins) for _, table, (code,) in lines]
        xlabel = "mean predicted probability, in bins of equal size"
        ax = self._axes(ax, title, xlabel, "observed share, with 95% interval")
        for (name, *_), frame in zip(lines, frames, strict=True):
            x, y, *ends = frame[["predicted", "observed", "ci_low", "ci_high"]].to_numpy().T
            (line,) = ax.plot(x, y, "o-", ms=4, label=name or "pooled")
            ax.vlines(x, *ends, color=line.get_color(), alpha=0.4 if name else 0.7, linewidth=1)
        top = max(frame[["predicted", "ci_high"]].max(axis=None) for frame in frames)
        ax.plot([0, top], [0, top], label="perfect calibration", **draw.GUIDE)
        return with_legend(ax, n_lines=len(lines))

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
        frames = [decision_curve(t, k, thresholds).sort_values("threshold") for _, t, (k,) in lines]
        risks, treat_all = frames[0]["threshold"], frames[0]["treat_all"]
        benefits = np.array([frame["net_benefit"] for frame in frames])
        cut = threshold_of(lines[0].table, lines[0].codes[0])
        ax = self._axes(ax, title, "risk threshold at which one would act", "net benefit per row")
        for line, benefit in zip(lines, benefits, strict=True):
            ax.plot(risks, benefit, label=line.name or "model", zorder=3)
        ax.plot(risks, treat_all, color="0.5", lw=1, label="treat all")
        ax.axhline(0, label="treat none", **draw.GUIDE)
        draw.mark_cut(ax, cut if len(lines) == 1 else np.nan)
        top = max(benefits.max(), treat_all.max(), 1e-9)
        ax.set_ylim(-0.2 * top, 1.1 * top)  # treating all falls without bound
        useful = risks[benefits.max(axis=0) > 0.05 * top]
        if thresholds is None and useful.size:
            ax.set_xlim(0, min(1, 1.3 * np.fmax(useful.max(), cut)))
        return with_legend(ax, "upper right", len(lines))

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
        title = f"{name} by horizon{some}"
        ax = self._axes(ax, title, "steps since the fold began", name, grid="both")
        for label, frame in zip(line_names(models, 20), frames, strict=False):
            (line,) = ax.plot(frame["y"], "o-" if len(frame) <= 30 else "-", ms=4, label=label)
            if banded:
                ends = frame["y_low"], frame["y_high"]
                ax.fill_between(frame.index, *ends, color=line.get_color(), alpha=0.15, lw=0)
        if first.ideal is not None:
            ax.axhline(first.ideal, label=f"ideal, {first.ideal:g}", **draw.GUIDE)
        ax.locator_params(axis="x", integer=True)
        has_band = banded and any(frame["y_low"].notna().any() for frame in frames)
        return with_legend(ax, n_lines=len(shown), title="with 95% intervals" if has_band else None)

    def _curves(self, ax: Axes | None, title: str, lines: Sequence[Line], area: Area) -> Axes:
        """Draw each headline curve with a dot at its rule, and the folds if there is only one."""
        abbreviation, drawstyle, (xlabel, ylabel), rates = STYLES[area]
        curves = [headline_curve(table, codes, area) for _, table, codes in lines]
        ax = self._axes(ax, title, xlabel, ylabel)

        def trace(curve: Curve, name: str, **style: Any) -> list[Any]:
            label = name and f"{name}, {abbreviation} {number(curve.area, 3)}"
            return ax.plot(*draw.thin(curve.x, curve.y), drawstyle=drawstyle, label=label, **style)

        rules = set()
        for (name, table, (code, *others)), curve in zip(lines, curves, strict=True):
            pooled_as = "centred and pooled" if can_centre(table) else "pooled"
            basis = "fold mean" if curve.parts else pooled_as
            colour = trace(curve, name or basis, zorder=3)[0].get_color()
            if curve.parts and not name:
                pooled, *folds = curve.parts
                trace(pooled, "pooled", color="tab:orange", linewidth=1, linestyle="--")
                for fold in draw.spread(len(folds), MOST_FOLD_CURVES):
                    trace(folds[fold], "", color=colour, linewidth=0.8, alpha=0.25)
                some = f" ({MOST_FOLD_CURVES} drawn)" if len(folds) > MOST_FOLD_CURVES else ""
                ax.lines[-1].set_label(f"folds{some}")
            if table.y_pred is not None and not others:
                point = [rate(table.counts(table.pool))[0, code] for rate in rates]
                if np.isfinite(point).all():
                    ax.plot(*point, color=colour, **POINT)
                    rules.add(_rule_name(table, code))
        if rules:
            label = rules.pop() if len(rules) == 1 else "decision rule"
            ax.plot([], [], color=colour if len(lines) == 1 else "white", label=label, **POINT)
        ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        return ax


def has_horizons(table: Predictions, most: int = MOST_HORIZONS) -> bool:
    """Say whether these are forecasts of numbers, for several steps ahead but not too many."""
    is_forecast = table.task.is_regression and table.folds.temporal and table.times is not None
    return is_forecast and 1 < horizons(table).max(initial=0) <= most


def classes_to_draw(
    table: Predictions, pos_label: Label | None, kind: str, methods: Sequence[str], most: int | None
) -> tuple[Predictions, list[int]]:
    """Choose the positive class, or else the commonest ones."""
    if table.task.is_regression:
        raise ValueError(f"{kind} is for classification, and this is regression.")
    table.require(methods, kind)
    table = table if pos_label is None else table.with_positive(pos_label)
    if not (codes := scored_classes(table, most)):
        raise ValueError(
            f"{kind} needs a class with a score in every fold, and tested rows both in it and "
            "out of it. Use stratified folds, or another pos_label."
        )
    return table, codes


def threshold_of(table: Predictions, code: int) -> float:
    """Return the score from which the rule predicts this class, or NaN."""
    if (rule := table.rule) is None:
        return np.nan
    if rule.positive is None and table.task.is_multilabel:
        return rule.thresholds[code]
    return rule.thresholds[0] if rule.positive == code else np.nan


def _require_one_class(kind: str, lines: Sequence[Line]) -> None:
    if len(lines[0].codes) > 1 or lines[0].codes != lines[-1].codes:
        labels = show(lines[0].table.task.labels)
        raise ValueError(f"{kind} is drawn for one class. Pass pos_label, one of {labels}.")


def _rule_name(table: Predictions, code: int) -> str:
    if table.rule is None:
        return "predicted labels"
    if table.rule.held_out:
        return "decision rule, held out"
    cut = threshold_of(table, code)
    return "decision rule" if np.isnan(cut) else f"decision rule, {cut:.3g}"
