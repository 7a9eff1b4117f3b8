"""`TunedThreshold`: a cut-off, and an honest score for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from ..analysis.tuning import Tuning, reached
from ..core.rule import Rule
from ..core.task import Task
from ..core.types import Estimator, Label
from ..report import layouts
from ..report.cells import number, printable
from .scores import ScoreMethods

Result = TypeVar("Result", bound=ScoreMethods)


@dataclass(frozen=True, repr=False, eq=False)
class TunedThreshold(Generic[Result]):
    """What `CVResult.tune_threshold` found.

    Parameters
    ----------
    threshold : float or pandas.Series
        The best cut-off on all predictions, to use on new rows. A score at or above it is
        positive. Where each class has its own, a Series by label.
    rule : Rule
        The same, with a description.
    held_out : CVResult or None
        The predictions when each fold uses a cut-off chosen without its own rows. Report this.
        A fold with nothing to learn from is left out; if all are, it is `None`.
    fold_thresholds : numpy.ndarray
        Those cut-offs, with a column for each class if each has its own. NaN marks a fold that
        was left out.
    metric : str
        The name of the metric that was tuned.
    pos_label : label or None
        The class of a single cut-off.
    held_out_score, default_score : float
        The pooled metric on the rows of `held_out`, with and without tuning.
    tuned_score : float
        The pooled metric at `threshold`. It is too good, since the same rows chose it.
    floors : dict
        The least precision, recall or specificity that was asked for.
    top : float or None
        The largest share of rows to flag.
    reached : dict
        For each floor, and for "top", its value held out, before tuning and at `threshold`.

    Examples
    --------
    >>> import cvagg
    >>> truth, score = [0, 0, 1, 1] * 2, [0.1, 0.2, 0.3, 0.8, 0.1, 0.25, 0.4, 0.9]
    >>> result = cvagg.from_predictions(truth, y_score=score, fold=[0] * 4 + [1] * 4)
    >>> tuned = result.tune_threshold("recall", min_precision=1)
    >>> tuned.threshold, tuned.tuned_score, tuned.held_out_score
    (0.3, 1.0, 0.75)
    """

    threshold: float | pd.Series
    rule: Rule
    held_out: Result | None
    fold_thresholds: np.ndarray
    metric: str
    pos_label: Label | None
    held_out_score: float
    default_score: float
    tuned_score: float
    floors: Mapping[str, float]
    top: float | None
    reached: Mapping[str, tuple[float, ...]]

    @classmethod
    def of(cls, found: Tuning, task: Task, held_out: Result | None) -> "TunedThreshold[Result]":
        """Score what was found. `task` is the result's own, with the class that was cut."""
        rule, goal, single = found.rule, found.goal, found.rule.positive is not None
        tables = found.held_out.table if found.held_out else None, found.before, found.tuned
        scores = [np.nan if t is None else goal.metric.pooled_score(t) for t in tables]
        limits = [{} if t is None else reached(t, goal) for t in tables]
        return cls(
            threshold=rule.thresholds[0]
            if single
            else pd.Series(rule.thresholds, pd.Index(task.labels)),
            rule=rule,
            held_out=held_out,
            fold_thresholds=found.fold_cuts[:, 0] if single else found.fold_cuts,
            metric=goal.metric.name,
            pos_label=task.pos_label if single else None,
            held_out_score=scores[0],
            default_score=scores[1],
            tuned_score=scores[2],
            floors=goal.floors,
            top=goal.top,
            reached={name: tuple(own.get(name, np.nan) for own in limits) for name in limits[-1]},
        )

    @property
    def response_method(self) -> str:
        """The scores that the threshold applies to: "predict_proba" or "decision_function"."""
        return self.rule.method

    def classifier(self, estimator: Estimator) -> Estimator:
        """Wrap a classifier so that, once fitted, it predicts with this threshold.

        Parameters
        ----------
        estimator : classifier
            The one that was evaluated.

        Returns
        -------
        classifier
            To fit on the original `y`, whose labels it predicts. For two classes, it is
            scikit-learn's `FixedThresholdClassifier`.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.naive_bayes import GaussianNB
        >>> X, y = load_iris(return_X_y=True)
        >>> tuned = cvagg.evaluate(GaussianNB(), X, y).tune_threshold("f1_macro")
        >>> tuned.classifier(GaussianNB()).fit(X, y).predict(X[[0, 50, 100]])
        array([0, 1, 2])
        """
        from sklearn.base import is_outlier_detector
        from sklearn.model_selection import FixedThresholdClassifier

        from .classifier import ThresholdClassifier

        if is_outlier_detector(estimator):
            raise ValueError(
                "An outlier detector is no classifier. Its anomalies are the rows where "
                "-decision_function(X) reaches the threshold that was tuned for them. Or evaluate "
                "it with keep_models=True, and call held_out.predict(X)."
            )
        method = self.response_method
        if isinstance(self.threshold, pd.Series):
            return ThresholdClassifier(estimator, self.threshold.to_dict(), method)
        if self.rule.one_class is not None:
            return ThresholdClassifier(estimator, {self.rule.one_class: self.threshold}, method)
        return FixedThresholdClassifier(
            estimator, threshold=self.threshold, pos_label=self.pos_label, response_method=method
        )

    def __repr__(self) -> str:
        scores = self.held_out_score, self.default_score, self.tuned_score
        columns = [
            ["", "held out (report this)", "before tuning", "on the rows that chose it (too good)"],
            [f"pooled {printable(self.metric)}", *map(number, scores)],
        ]
        for name, floor in self.floors.items():
            columns.append([f"{name} (floor {floor:g})", *map(number, self.reached[name])])
        if self.top is not None:
            shares = (f"{share:.2%}" for share in self.reached["top"])
            columns.append([f"flagged (top {100 * self.top:g}%)", *shares])
        rows = [list(row) for row in zip(*columns, strict=True)]
        if self.held_out is None:
            del rows[1]
            notes = ["There is no held-out score, since no fold has other rows to learn from."]
        else:
            notes = self._notes(self.held_out)
        return f"{layouts.grid(rows)}\n\n{layouts.paragraphs([str(self.rule), *notes])}"

    def _notes(self, held_out: Result) -> list[str]:
        notes = []
        if self.fold_thresholds.ndim == 1:
            cuts = np.sort(self.fold_thresholds[~np.isnan(self.fold_thresholds)])
            low, median, high = (f"{cut:.4g}" for cut in cuts[[0, len(cuts) // 2, -1]])
            spread = f"The folds' own cut-offs run from {low} to {high}, with a median of {median}."
            notes.append(f"Every fold chose {low}." if low == high else spread)
        if untested := held_out.coverage["never_tested"]:
            notes.append(
                f"The held-out score leaves out {untested:,} rows, which no fold tested or whose "
                "fold had nothing to learn from."
            )
        if held_out.partial:
            notes.append("This result is partial: some folds failed.")
        return notes
