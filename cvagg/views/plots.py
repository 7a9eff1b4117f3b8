"""`result.plot` and `comparison.plot`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import drawings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..comparison import Comparison
    from ..result import CVResult


class ResultPlots:
    """A result's plots. They need matplotlib, the `plot` extra.

    Each draws on `ax`, which may also be the first argument, and returns it.
    """

    def __init__(self, result: CVResult) -> None:
        self._result = result

    def confusion_matrix(
        self, ax: Axes | None = None, *, fold: Any = None, normalize: str | None = None
    ) -> Axes:
        """Draw the confusion matrix; of more than 30 classes, the 30 most confused.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        fold : optional
            A fold's name. By default, all folds are pooled.
        normalize : {"true", "pred", "all"}, optional
            Divide by the totals of rows, of columns, or of the whole.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return drawings.confusion_matrix(self._result, fold, normalize).on(ax)

    def fold_scores(self, metric: Any = None, ax: Axes | None = None) -> Axes:
        """Draw each fold's score, their mean, the pooled value and the headline's interval.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        metric, ax = _in_order(metric, ax)
        return drawings.fold_scores(self._result, metric).on(ax)

    def precision_recall(self, ax: Axes | None = None, *, pos_label: Any = None) -> Axes:
        """Draw the pooled precision-recall curve. One class also gets faint curves of its folds.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        pos_label : optional
            The class to draw against the rest. By default the positive class; lacking one, the
            ten commonest classes.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return drawings.precision_recall(self._result, pos_label).on(ax)

    def roc(self, ax: Axes | None = None, *, pos_label: Any = None) -> Axes:
        """Draw the pooled ROC curve. One class also gets faint curves of its folds.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        pos_label : optional
            The class to draw against the rest. By default the positive class; lacking one, the
            ten commonest classes.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return drawings.roc(self._result, pos_label).on(ax)

    def calibration(self, ax: Axes | None = None, *, pos_label: Any = None) -> Axes:
        """Draw the observed share against the predicted probability, in ten bins.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        pos_label : optional
            The class to draw against the rest. By default the positive class; lacking one, the
            ten commonest classes.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return drawings.calibration(self._result, pos_label).on(ax)

    def thresholds(
        self, scoring: Any = None, ax: Axes | None = None, *, pos_label: Any = None
    ) -> Axes:
        """Draw pooled precision, recall and F1 against the threshold.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            Count metrics to draw besides those.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.
        pos_label : optional
            The class to cut against the rest. By default, the positive class.

        Returns
        -------
        matplotlib.axes.Axes
        """
        scoring, ax = _in_order(scoring, ax)
        return drawings.thresholds(self._result, scoring, pos_label).on(ax)

    def over_time(self, metric: Any = None, ax: Axes | None = None) -> Axes:
        """Draw each time fold's score at the start of its test period.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        metric, ax = _in_order(metric, ax)
        return drawings.over_time(self._result, metric).on(ax)

    def splits(self, ax: Axes | None = None) -> Axes:
        """Draw the rows that each fold trained on and tested, for at most 20 folds.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return drawings.splits(self._result).on(ax)


class ComparisonPlots:
    """A comparison's plots. They need matplotlib, the `plot` extra."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    def intervals(self, metric: Any = None, ax: Axes | None = None) -> Axes:
        """Draw each model's headline and its interval, best first.

        Intervals that overlap can hide a clear difference: see `Comparison.pairwise`.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the metric that ranks the models.
        ax : matplotlib.axes.Axes, optional
            By default, those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        metric, ax = _in_order(metric, ax)
        summary = self._comparison.summary(metric)
        return drawings.intervals(self._comparison, metric, summary).on(ax)


def _in_order(metric: Any, ax: Any) -> tuple[Any, Any]:
    """Let the Axes come first, as they do in the plots that take no metric."""
    return (ax, metric) if hasattr(metric, "xaxis") else (metric, ax)
