"""`result.plot` and `comparison.plot`. Each method computes numbers, and `draw` draws them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from ...analysis.comparisons import ComparisonRecord
from ...analysis.subgroups import by
from ...analysis.tables import confusion_matrix
from ...analysis.thresholds import threshold_table
from ...core.predictions import Predictions
from ...core.segments import CELLS
from ...core.splits import Bins, RowOrder
from ...core.types import Label, MetricLike, ScoringLike
from ...inference.intervals import interval
from ...metrics.scoring import Assessment, Record, assess
from ...temporal.times import instants
from . import draw
from .canvas import HEIGHT, WIDTH, legend, line_names, plot, short
from .curves import MOST_LINES, CurvePlots, Line, classes_to_draw, threshold_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 30  # of a confusion matrix
MOST_SPLITS = 20


class ResultPlots(CurvePlots):
    """A result's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    def __init__(self, record: Record) -> None:
        self._record, self._table = record, record.table
        folds = record.table.folds
        caution = f"PARTIAL: {len(folds.failed):,} of {len(folds):,} folds failed"
        super().__init__(caution if folds.failed else "")

    @plot
    def fold_scores(self, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw each fold's score, their mean, the pooled value, and the headline with its interval.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 0, 1], [0, 1, 1, 1], fold=[1, 1, 2, 2])
        >>> result.plot.fold_scores("recall").get_title()
        'recall by fold'
        """
        scores, name, ends = self._assessed(metric)
        folds = self._table.folds.index
        ax = self._axes(ax, f"{name} by fold", ", ".join(folds.names), name)
        draw.fold_scores(ax, np.arange(len(folds)), scores, [*self._table.folds.failed], ends)
        draw.fold_axis(ax, folds)
        return ax

    @plot
    def over_time(self, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw each time fold's score at the start of its test period. A failed fold leaves a gap.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 1], [0, 1, 0], fold=[1, 1, 2], time=[1, 2, 3])
        >>> result.plot.over_time("accuracy").get_title()
        'accuracy over time'
        """
        table = self._table
        if not table.folds.temporal:
            raise ValueError(
                "over_time needs folds that follow one another in time. Use WalkForward or "
                "TimeSeriesSplit, or from_predictions(..., time=..., fold='month'). For other "
                "folds there is plot.fold_scores()."
            )
        starts, xlabel = pd.Series(np.arange(len(table.folds))), "time fold"
        if table.rows.time is not None:
            starts, xlabel = by(table, "fold", {})["start"], "start of the test period"
        scores, name, ends = self._assessed(metric)
        ax = self._axes(ax, f"{name} over time", xlabel, name)
        x = draw.timeline(ax, starts, scores.folds)
        draw.fold_scores(ax, x, scores, [*table.folds.failed], ends)
        return ax

    @plot
    def splits(self, ax: Axes | None = None) -> Axes:
        """Draw the rows that each fold trained on and tested, for at most 20 folds.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 0, 1], [0, 1, 1, 1], fold=[1, 1, 2, 2])
        >>> result.plot.splits().get_title()
        'Splits'
        """
        table = self._table
        table.require_rows("A plot of the splits")
        shown = draw.spread(len(table.folds), MOST_SPLITS)
        some = "" if len(shown) == len(table.folds) else f", {len(shown)} of {len(table.folds):,}"
        dated = table.rows.time is not None or table.folds.shuffled_dates
        layout = _layout(table)[shown]
        ax = self._axes(ax, f"Splits{some}", "rows in time order" if dated else "rows", "fold")
        draw.splits(ax, layout, table.folds.index[shown], table.n_rows)
        return ax

    @plot
    def confusion_matrix(
        self,
        ax: Axes | None = None,
        *,
        fold: Label | None = None,
        normalize: Literal["true", "pred", "all"] | None = None,
    ) -> Axes:
        """Draw the confusion matrix. Of more than 30 classes, the 30 most confused are drawn.

        Parameters
        ----------
        fold : optional
            A fold's name. By default, all folds are pooled.
        normalize : {"true", "pred", "all"}, optional
            Divide by the totals of rows, of columns, or of the whole.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 0, 1], [0, 1, 1, 1], fold=[1, 1, 2, 2])
        >>> result.plot.confusion_matrix(fold=2).get_title()
        'Confusion matrix, fold 2'
        """
        matrix = confusion_matrix(self._table, fold, normalize)
        title = (
            "Pooled confusion matrix" if fold is None else f"Confusion matrix, fold {short(fold)}"
        )
        if normalize:
            title += f", normalized by {normalize!r}"
        if len(matrix) > MOST_CLASSES:
            title += f"\nthe {MOST_CLASSES} most confused of {len(matrix):,} classes"
            matrix = _most_confused(matrix, MOST_CLASSES)
        size = draw.matrix_size(matrix)
        ax = self._axes(ax, title, matrix.columns.name or "", matrix.index.name, size)
        draw.confusion(ax, matrix, shares=bool(normalize))
        return ax

    @plot
    def thresholds(
        self,
        scoring: ScoringLike | None = None,
        ax: Axes | None = None,
        *,
        pos_label: Label | None = None,
    ) -> Axes:
        """Draw pooled precision, recall and F1 against the threshold.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            Count metrics to draw besides those.
        pos_label : optional
            The class to cut against the rest. By default, the positive class.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.plot.thresholds("mcc").get_title()
        'Metrics by threshold, class 1'
        """
        scores = threshold_table(self._record, scoring, pos_label).set_index("threshold")
        task = self._table.task.with_positive(pos_label)
        scale = "margin" if self._table.proba is None else "probability"
        title = f"Metrics by threshold, class {short(task.pos_label)}"
        ax = self._axes(ax, title, f"threshold ({scale})", "pooled score")
        cut = threshold_of(self._table, task.positive)
        draw.by_threshold(ax, scores.drop(columns=[*CELLS]), cut)
        return ax

    @plot
    def predicted_vs_true(self, ax: Axes | None = None, *, output: int | None = None) -> Axes:
        """Draw each true value against its prediction, and their mean in ten bins of predictions.

        Parameters
        ----------
        output : int, optional
            For several outputs, the position of the one to draw. By default, the first.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1.5, 2.5, 4.0], [1.2, 2.9, 3.7])
        >>> result.plot.predicted_vs_true().get_title()
        'Predicted and true values'
        """
        predicted, true, which = _one_output(self._table, output)
        ax = self._axes(ax, f"Predicted and true values{which}", "predicted", "true")
        draw.cloud(ax, predicted, true, self._table.weight, "mean true value")
        ax.axline((predicted[0], predicted[0]), slope=1, label="perfect prediction", **draw.GUIDE)
        legend(ax)
        return ax

    @plot
    def residuals(self, ax: Axes | None = None, *, output: int | None = None) -> Axes:
        """Draw each residual against its prediction, and their mean in ten bins of predictions.

        Parameters
        ----------
        output : int, optional
            For several outputs, the position of the one to draw. By default, the first.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([1.5, 2.5, 4.0], [1.2, 2.9, 3.7])
        >>> result.plot.residuals().get_title()
        'Residuals'
        """
        predicted, true, which = _one_output(self._table, output)
        ax = self._axes(ax, f"Residuals{which}", "predicted", "true - predicted (above 0: too low)")
        draw.cloud(ax, predicted, true - predicted, self._table.weight, "mean residual")
        ax.axhline(0, **draw.GUIDE)
        legend(ax)
        return ax

    @plot
    def importance(self, table: pd.DataFrame, ax: Axes | None = None, *, top: int = 20) -> Axes:
        """Draw each feature's permutation importance and its interval, largest first.

        Parameters
        ----------
        table : pandas.DataFrame
            What `result.importance(X, metric)` returned.
        top : int, default 20
            How many features to draw.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = cvagg.evaluate(GaussianNB(), X, y, keep_models=True)
        >>> result.plot.importance(result.importance(X, "accuracy"), top=2).get_title()
        'Permutation importance, top 2 of 4'
        """
        if not isinstance(table, pd.DataFrame) or {"importance", "ci_low", "ci_high"} - {*table}:
            raise TypeError("Pass the table to draw: result.plot.importance(result.importance(X)).")
        if top < 1:
            raise ValueError(f"top must be 1 or more, not {top!r}.")
        shown = table.sort_values("importance", ascending=False, kind="stable")[:top]
        some = "" if len(shown) == len(table) else f", top {len(shown)} of {len(table):,}"
        metric = short(table.attrs.get("metric", "score"), 32)
        xlabel = f"how much worse {metric} is when shuffled, with its interval"
        size = (WIDTH + 1.5, 1.3 + 0.26 * len(shown))
        ax = self._axes(ax, f"Permutation importance{some}", xlabel, size=size)
        draw.importance(ax, shown)
        return ax

    def _assessed(self, metric: MetricLike | None) -> tuple[Assessment, str, Sequence[float]]:
        """Return a metric's scores, its name as it fits on a plot, and its interval."""
        record, table = self._record, self._table
        scores = record.shown[0] if metric is None else assess(table, record.metric(metric))
        ends = interval(table, scores.metric, assessment=scores)[:2]
        return scores, short(scores.metric.name, 32), ends

    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        table, codes = classes_to_draw(self._table, pos_label, kind, methods, MOST_LINES)
        labels, n_labels = [*map(table.task.label, codes)], len(table.task.labels)
        if len(codes) == 1:
            return [Line("", table, codes)], f"{kind}, class {short(labels[0])}"
        named = zip(line_names(labels, 20), codes, strict=True)
        lines = [Line(name, table, [code]) for name, code in named]
        if len(codes) == n_labels:
            return lines, f"{kind}, each class against the rest"
        return lines, f"{kind}, {len(codes)} commonest of {n_labels:,} classes"


class ComparisonPlots(CurvePlots):
    """A comparison's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    def __init__(self, record: ComparisonRecord) -> None:
        self._record = record
        partial = [bool(table.folds.failed) for table in record.tables.values()]
        caution = f"PARTIAL: folds failed in {sum(partial)} of {len(partial)} models"
        super().__init__(caution if any(partial) else "")

    @plot
    def intervals(self, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw each model's headline and its interval, best first.

        Intervals that overlap can hide a clear difference: see `Comparison.pairwise`.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the metric that ranks the models.

        Examples
        --------
        >>> import cvagg
        >>> old, new = (cvagg.from_predictions([0, 1, 1], y) for y in ([0, 0, 1], [0, 1, 1]))
        >>> cvagg.compare({"old": old, "new": new}).plot.intervals("recall").get_title()
        'Models by recall, best first'
        """
        summary = self._record.ranking(metric)
        leader = summary.index[0]
        found = self._record.metrics(metric)[leader]
        name, size = short(found.name, 32), (WIDTH, max(HEIGHT, 1.8 + 0.25 * len(summary)))
        ax = self._axes(ax, f"Models by {name}, best first", name, size=size)
        draw.ranking(ax, summary, pooled=found.basis(self._record.tables[leader]) == "pooled")
        return ax

    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        tables = self._record.tables
        models = [name for name, table in tables.items() if table.available(methods)] or [*tables]
        if len(models) > MOST_LINES:
            models = [name for name in self._record.ranking().index if name in models][:MOST_LINES]
        lines = [
            Line(name, *classes_to_draw(tables[model], pos_label, kind, methods, None))
            for model, name in zip(models, line_names(models, 20), strict=True)
        ]
        _, table, (code, *others) = lines[0]
        subject = "mean over classes" if others else f"class {short(table.task.label(code))}"
        some = "" if len(models) == len(tables) else f", {len(models)} of {len(tables)} models"
        return lines, f"{kind}, {subject}{some}"


def _layout(table: Predictions) -> np.ndarray:
    """Return the percent `(folds, 2, bins)` of each stretch of rows trained on, and tested.

    Predictions alone do not tell what was trained on, so there the first is zero.
    """
    if table.folds.layout is not None:
        return table.folds.layout
    time = table.rows.time
    bins = Bins(table.n_rows, None if time is None else RowOrder.by(instants(time)))
    rows = table.positions
    percent = np.array([bins.percent(rows[members]) for members in table.by_fold.members()])
    return np.stack([np.zeros_like(percent), percent], axis=1)


def _most_confused(matrix: pd.DataFrame, most: int) -> pd.DataFrame:
    """Cut a confusion matrix down to the classes of its largest errors, in their own order."""
    if matrix.columns.name is None:  # multilabel: four counts for each label
        errors = (matrix["fp"] + matrix["fn"]).to_numpy()
        return matrix.iloc[np.sort(np.argsort(-errors, kind="stable")[:most])]
    errors = matrix.to_numpy(copy=True)
    np.fill_diagonal(errors, 0)
    worst = np.argsort(-errors.max(axis=1), kind="stable")
    pairs = np.column_stack([worst, errors.argmax(axis=1)[worst]])
    kept = np.sort(pd.unique(pairs.ravel())[:most])
    return matrix.iloc[kept, kept]


def _one_output(table: Predictions, output: int | None) -> tuple[np.ndarray, np.ndarray, str]:
    """Return an output's predicted and true values, and words for a title that say which it is."""
    if not table.task.is_regression:
        raise ValueError(f"This plot is for regression, and the task is {table.task.name}.")
    if table.y_pred is None or not len(table):
        raise ValueError("This plot needs predicted values, and this result has none.")
    predicted, true = (values.reshape(len(table), -1) for values in (table.y_pred, table.y_true))
    count, output = true.shape[1], output or 0
    if output not in range(count):
        raise ValueError(f"output must be a position from 0 to {count - 1}, not {output!r}.")
    which = "" if count == 1 else f", output {output} (of 0 to {count - 1})"
    return predicted[:, output].astype(float), true[:, output].astype(float), which
