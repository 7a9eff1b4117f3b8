"""`result.plot` and `comparison.plot`. Each method computes first, and then takes its Axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from ...analysis.comparisons import ComparisonRecord
from ...analysis.heterogeneity import heterogeneity
from ...analysis.subgroups import by
from ...analysis.tables import confusion_matrix
from ...analysis.thresholds import threshold_table
from ...core.predictions import Predictions
from ...core.segments import CELLS
from ...core.splits import Bins, RowOrder
from ...core.types import Label, MetricLike, PerRow, ScoringLike
from ...inference.intervals import interval
from ...metrics.scoring import Record, assess
from ...temporal.times import instants
from . import draw
from .canvas import HEIGHT, WIDTH, line_names, name_ticks, plot, short, short_names, with_legend
from .draw import GUIDE, MEAN, PALE, POOLED
from .quantiles import QuantilePlots
from .shared import MOST_LINES, Line, Scored, SharedPlots, classes_to_draw, threshold_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 30  # of a confusion matrix
MOST_SPLITS = 20


class ResultPlots(SharedPlots, QuantilePlots):
    """A result's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    def __init__(self, record: Record) -> None:
        self._record, self._table = record, record.table
        if record.table.folds.failed:
            self._caution = f"PARTIAL: {record.table.folds.missing}"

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
        return self._by_fold(metric, ax, "by fold", ", ".join(self._table.folds.index.names))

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
        if not self._table.folds.temporal:
            raise ValueError(
                "over_time needs folds that follow one another in time. Use WalkForward or "
                "TimeSeriesSplit, or from_predictions(..., time=..., fold='month'). For other "
                "folds there is plot.fold_scores()."
            )
        if self._table.rows.time is None:
            starts, xlabel = pd.Series(np.arange(len(self._table.folds))), "time fold"
        else:
            starts, xlabel = by(self._table, "fold", {})["start"], "start of the test period"
        return self._by_fold(metric, ax, "over time", xlabel, starts)

    @plot
    def forest(
        self, metric: MetricLike | None = None, by: str | PerRow = "group", ax: Axes | None = None
    ) -> Axes:
        """Draw each site's score and interval, with what `heterogeneity` makes of them.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the result's first metric.
        by : str, array-like or DataFrame, default "group"
            Each row's site, as for `CVResult.by`.

        Examples
        --------
        >>> import cvagg
        >>> right = [n < hits for hits in (60, 70, 75, 80, 90) for n in range(100)]
        >>> result = cvagg.from_predictions([True] * 500, right, groups=sorted("abcde" * 100))
        >>> result.plot.forest("accuracy").get_title()
        'accuracy by group, I² = 86%'
        """
        found = self._record.metric_or_first(metric)
        summary, sites = heterogeneity(self._table, found, by)
        name, key = short(found.name, 32), ", ".join(str(n or "site") for n in sites.index.names)
        title = f"{name} by {short(key)}, I² = {summary['i_squared']:.0%}"
        size = (WIDTH + 1, 2.2 + 0.19 * min(len(sites), draw.MOST_NAMED))
        ax = self._axes(ax, title, name, size=size)
        return draw.forest(ax, sites, summary)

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
        table, folds, time = self._table, self._table.folds, self._table.rows.time
        table.require_rows("A plot of the splits")
        if (layout := folds.layout) is None:  # predictions alone do not tell what was trained on
            bins = Bins(table.n_rows, None if time is None else RowOrder.by(instants(time)))
            positions = table.positions
            tested = np.array([bins.percent(positions[rows]) for rows in table.by_fold.members()])
            layout = np.stack([np.zeros_like(tested), tested], axis=1)
        shown = draw.spread(len(folds), MOST_SPLITS)
        some = "" if len(shown) == len(folds) else f", {len(shown)} of {len(folds):,}"
        xlabel = "rows in time order" if time is not None or folds.shuffled_dates else "rows"
        ax = self._axes(ax, f"Splits{some}", xlabel, "fold")
        return draw.splits(ax, layout[shown], folds.index[shown], table.n_rows)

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
        title = "Pooled confusion matrix"
        if fold is not None:
            title = f"Confusion matrix, fold {short(fold)}"
        if normalize:
            title += f", normalized by {normalize!r}"
        if len(matrix) > MOST_CLASSES:
            title += f"\nthe {MOST_CLASSES} most confused of {len(matrix):,} classes"
            matrix = _most_confused(matrix)
        n_rows, n_columns = matrix.shape
        margin = 0.07 * max(map(len, short_names(matrix.index)))  # inches for the labels
        below = 0.75 * margin if n_rows == n_columns else 0
        size = max(4.0, 0.3 * n_columns) + margin + 0.6, max(3.2, 0.24 * n_rows) + below + 0.8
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
        scores = threshold_table(self._record, scoring, pos_label).drop(columns=[*CELLS])
        cuts = scores.pop("threshold").to_numpy()
        task = self._table.task.with_positive(pos_label)
        scale = "margin" if self._table.proba is None else "probability"
        title = f"Metrics by threshold, class {short(task.pos_label)}"
        ax = self._axes(ax, title, f"threshold ({scale})", "pooled score", grid="both")
        for name, values in zip(line_names(scores, 24), scores.to_numpy().T, strict=True):
            ax.plot(*draw.thin(cuts, values), drawstyle="steps-post", label=name)
        draw.mark_cut(ax, threshold_of(self._table, task.scored))
        return with_legend(ax)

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
        ax.axline((predicted[0], predicted[0]), slope=1, label="perfect prediction", **GUIDE)
        return with_legend(ax)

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
        ax.axhline(0, **GUIDE)
        return with_legend(ax)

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
        y = np.arange(len(shown))
        ax.barh(y, shown["importance"], height=0.7, color=PALE)
        ax.hlines(y, shown["ci_low"], shown["ci_high"], color="0.2", linewidth=1.2)
        ax.axvline(0, color="0.5", linewidth=1)
        name_ticks(ax.yaxis, y, short_names(shown.index))
        ax.set_ylim(len(y) - 0.4, -0.6)
        return ax

    def _scored(self, metric: Any) -> Scored:
        return {"this model": (self._table, self._record.metric_or_first(metric))}

    def _by_fold(
        self, metric: Any, ax: Axes | None, title: str, xlabel: str, starts: pd.Series | None = None
    ) -> Axes:
        """Draw the folds' scores side by side, or at the times at which the folds start."""
        record, table = self._record, self._table
        scores = record.shown[0] if metric is None else assess(table, record.metric(metric))
        low, high, _ = interval(table, scores.metric, assessment=scores)
        name = short(scores.metric.name, 32)
        ax = self._axes(ax, f"{name} {title}", xlabel, name)
        if starts is None:
            x = draw.fold_axis(ax, table.folds.index)
        else:
            x = draw.timeline(ax, starts, scores.folds)
        return draw.fold_scores(ax, x, scores, [*table.folds.failed], (low, high))

    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        table, codes = classes_to_draw(self._table, pos_label, kind, methods, MOST_LINES)
        labels, n_labels = [*map(table.task.label, codes)], len(table.task.labels)
        if len(codes) == 1:
            return [Line("", table, codes)], f"{kind}, class {short(labels[0])}"
        lines = [Line(n, table, [k]) for n, k in zip(line_names(labels, 20), codes, strict=True)]
        some = f"{len(codes)} commonest of {n_labels:,} classes"
        return lines, f"{kind}, {some if len(codes) < n_labels else 'each class against the rest'}"


class ComparisonPlots(SharedPlots):
    """A comparison's plots. Each draws on `ax`, which may be the first argument, and returns it."""

    def __init__(self, record: ComparisonRecord) -> None:
        self._record = record
        if n_partial := sum(bool(table.folds.failed) for table in record.tables.values()):
            self._caution = f"PARTIAL: folds failed in {n_partial} of {len(record.tables)} models"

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
        ranking = self._record.ranking(metric)
        leader = ranking.index[0]
        found = self._record.metrics(metric)[leader]
        name, size = short(found.name, 32), (WIDTH, max(HEIGHT, 1.8 + 0.25 * len(ranking)))
        ax = self._axes(ax, f"Models by {name}, best first", name, size=size, grid="x")
        pooled = found.basis(self._record.tables[leader]) == "pooled"
        label, colour = ("pooled", POOLED) if pooled else ("mean over folds", MEAN)
        if pooled and not np.allclose(ranking["headline"], ranking["pooled"], equal_nan=True):
            label = "centred and pooled"
        y = np.arange(len(ranking))
        ax.hlines(y, ranking["ci_low"], ranking["ci_high"], color=colour, linewidth=2)
        bounded = ", 95% interval" if ranking["ci_low"].notna().any() else ""
        ax.plot(ranking["headline"], y, "o", color=colour, zorder=3, label=label + bounded)
        column, label = ("mean", "fold mean") if pooled else ("pooled", "pooled")
        if ranking[column].notna().any():
            ax.plot(
                ranking[column], y, "|", color=MEAN if pooled else POOLED, ms=12, mew=2, label=label
            )
        named = zip(short_names(ranking.index), ranking.get("n_failed", 0 * y), strict=True)
        name_ticks(ax.yaxis, y, [f"{name} (partial)" if failed else name for name, failed in named])
        ax.set_ylim(len(y) - 0.5, -0.7 - min(0.1 * len(y), 1))
        ax.locator_params(axis="x", nbins=5)
        return with_legend(ax, "upper center", ncols=2)

    @plot
    def learning_curve(self, metric: MetricLike | None = None, ax: Axes | None = None) -> Axes:
        """Draw the headline and its interval against the training rows, for `compare_sizes`.

        Parameters
        ----------
        metric : str or scorer, optional
            By default, the comparison's first metric.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> curve = cvagg.compare_sizes(GaussianNB(), *load_iris(return_X_y=True))
        >>> curve.plot.learning_curve("accuracy").get_title()
        'Learning curve'
        """
        if not self._record.training_rows:
            raise ValueError("A learning curve needs the comparison that compare_sizes returns.")
        sizes = self._record.ranking(metric).sort_index()
        rows, name = sizes["training_rows"], self._record.metrics(metric)[sizes.index[0]].name
        if "n_failed" in sizes:  # the folds that are left test other rows
            sizes = sizes.where(sizes["n_failed"] == 0)
        xlabel = "training rows, on a log scale"
        ax = self._axes(ax, "Learning curve", xlabel, short(name, 32), grid="both")
        ax.plot(rows, sizes["headline"], "o-", color=POOLED, label="headline")
        ax.vlines(rows, sizes["ci_low"], sizes["ci_high"], color=POOLED, label="95% interval")
        ax.set_xscale("log")
        ax.set_xticks([], minor=True)
        shown = rows.iloc[draw.spread(len(rows), 6)]
        ax.set_xticks(shown, [f"{count:,}" for count in shown])
        return with_legend(ax)

    def _scored(self, metric: Any) -> Scored:
        tables, metrics = self._record.tables, self._record.metrics(metric)
        return {name: (tables[name], metrics[name]) for name in self._record.ranking(metric).index}

    def _lines(
        self, pos_label: Label | None, kind: str, methods: Sequence[str]
    ) -> tuple[list[Line], str]:
        if kind == "Decision curve":  # treating all is worth more where there are more positives
            self._record.require_pairs("A decision curve")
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


def _most_confused(matrix: pd.DataFrame) -> pd.DataFrame:
    """Cut a confusion matrix down to the classes of its largest errors, in their own order."""
    if matrix.columns.name is None:  # multilabel: four counts for each label
        errors = (matrix["fp"] + matrix["fn"]).to_numpy()
        return matrix.iloc[np.sort(np.argsort(-errors, kind="stable")[:MOST_CLASSES])]
    errors = matrix.to_numpy(copy=True)
    np.fill_diagonal(errors, 0)
    worst = np.argsort(-errors.max(axis=1), kind="stable")
    pairs = np.column_stack([worst, errors.argmax(axis=1)[worst]])
    kept = np.sort(pd.unique(pairs.ravel())[:MOST_CLASSES])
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
