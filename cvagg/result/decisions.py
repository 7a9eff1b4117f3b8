"""From a result's scores to decisions."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Self

import pandas as pd
from numpy.typing import ArrayLike

from ..analysis import calibration, thresholds
from ..analysis.checks import run_checks
from ..analysis.thresholds import Cost, Threshold, chosen_class
from ..core.calls import one_metric
from ..core.design import Finding
from ..core.steps import Rule, in_words
from ..core.types import Estimator, Label, MetricLike, ScoringLike
from ..decisions.calibrating import Calibrated
from ..decisions.conformal import PredictionIntervals
from ..decisions.tuning import TunedThreshold
from .scores import ScoreMethods


class DecisionMethods(ScoreMethods):
    """Thresholds, calibration and checks."""

    @property
    def rule(self) -> Rule | None:
        """How the labels follow from the scores, or `None` if they are the model's own."""
        return self._record.table.rule

    @property
    def steps(self) -> list[str]:
        """What was done to the models' own outputs, in order and in words."""
        return in_words(self._record.table.steps)

    def at_threshold(
        self, threshold: Threshold, *, cost: Cost | None = None, pos_label: Label | None = None
    ) -> Self:
        """Return the result of cutting the scores at a threshold that you have fixed.

        To choose one on these predictions, use `tune_threshold`, which allows for the choosing.

        Parameters
        ----------
        threshold : float or dict
            A score at or above it is positive. Scores are probabilities if there are any, else
            margins. A multiclass or multilabel task also takes one for each label.
        cost : dict, optional
            Prices, as `tune_threshold` takes them. Their mean is shown as `cost_per_row`.
        pos_label : label, optional
            The class that a single threshold is for. By default the positive class or, in a
            multilabel task, every label. If one label is named, the others get the usual cut-off.

        Returns
        -------
        CVResult
            It prints its `rule`, and keeps it when saved.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.at_threshold(0.3).pooled("f1")
        0.8
        """
        record = thresholds.at_threshold(self._record, threshold, cost, pos_label)
        return type(self)(record, self._models)

    def thresholds(
        self, scoring: ScoringLike | None = None, *, pos_label: Label | None = None
    ) -> pd.DataFrame:
        """List the pooled counts and metrics at every distinct score, from the highest.

        Parameters
        ----------
        scoring : str, scorer, list or dict, optional
            Count metrics to list besides precision, recall and F1.
        pos_label : label, optional
            The class to cut against the rest. By default, the positive class.

        Returns
        -------
        pandas.DataFrame
            `threshold`, `tp`, `fp`, `fn`, `tn` and the metrics, where a score at or above the
            threshold is positive. Scores are probabilities if there are any, else margins.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 1, 1], y_score=[0.4, 0.3, 0.8])
        >>> result.thresholds()[["threshold", "tp", "fp", "recall"]]
           threshold  tp  fp  recall
        0        0.8   1   0     0.5
        1        0.4   1   1     0.5
        2        0.3   2   1     1.0
        """
        return self._marked(thresholds.threshold_table(self._record, scoring, pos_label))

    @one_metric
    def tune_threshold(
        self,
        metric: MetricLike | None = None,
        *,
        cost: Cost | None = None,
        top: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        min_specificity: float | None = None,
        pos_label: Label | None = None,
    ) -> TunedThreshold[Self]:
        """Find the best cut-off with no refit, and score it on rows that did not choose it.

        Parameters
        ----------
        metric : str or scorer, optional
            A count metric to make best. By default F1, or what a floor leaves free: precision
            under `min_recall`, otherwise recall. In a multiclass or multilabel task, a metric of
            all classes such as "f1_macro" gives each class its own cut-off.
        cost : dict, optional
            Instead of a metric, prices of "tp", "fp", "fn" and "tn" to minimise, such as
            `{"fp": 1, "fn": 10}`. A price may also have one value for each row of the input.
        top : float, optional
            The largest share of rows to flag. On its own, it flags as many as it allows.
        min_precision, min_recall, min_specificity : float, optional
            Floors that the cut-off must meet. Recall is also called sensitivity.
        pos_label : label, optional
            The class to cut against the rest. By default, the positive class.

        Returns
        -------
        TunedThreshold
            `threshold` is the cut-off to use, and `held_out` the result to report.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.tune_threshold(cost={"fp": 1, "fn": 10}).threshold
        0.35
        >>> result.tune_threshold(top=0.5).threshold
        0.4
        """
        limits = {
            "top": top,
            "min_recall": min_recall,
            "min_specificity": min_specificity,
            "min_precision": min_precision,
        }
        as_result = partial(type(self), models=self._models)
        return TunedThreshold(self._record, metric, cost, limits, pos_label, as_result)

    def calibrate(self, method: str = "sigmoid") -> Calibrated[Self]:
        """Correct the probabilities with no refit, and score that on rows that it did not see.

        It takes probabilities if there are any, else margins. The labels are then the most
        probable ones, so set a cut-off afterwards.

        Parameters
        ----------
        method : {"sigmoid", "isotonic", "temperature"}, default "sigmoid"
            A logistic regression on the log-odds (Platt scaling); any rising curve, which takes
            some thousands of rows; or one factor on the log-odds, which keeps the best class.

        Returns
        -------
        Calibrated
            `held_out` is the result to report, and to take further.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_breast_cancer
        >>> from sklearn.naive_bayes import GaussianNB
        >>> result = cvagg.evaluate(GaussianNB(), *load_breast_cancer(return_X_y=True))
        >>> [round(own.pooled("log_loss"), 2) for own in (result, result.calibrate().held_out)]
        [0.65, 0.16]
        """
        return Calibrated(self._record, method, partial(type(self), models=self._models))

    def conformalize(self, level: float = 0.9) -> PredictionIntervals[Self]:
        """Learn prediction intervals from the out-of-fold errors, with no refit.

        The intervals go around a regression's predictions, or adjust a quantile model's own. They
        are wider where the errors were: by the size of the prediction and, under time folds, by
        the horizon. Their coverage is measured; the manual says when it is also guaranteed.

        Parameters
        ----------
        level : float, default 0.9
            The share of new rows that the intervals should hold. Half of the rest may lie on
            each side.

        Returns
        -------
        PredictionIntervals
            `held_out` is the result to report, and `to_estimator(model)` has `predict_interval`.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import LinearRegression
        >>> result = cvagg.evaluate(LinearRegression(), *load_diabetes(return_X_y=True))
        >>> round(result.conformalize(0.9).held_out.pooled("interval_coverage"), 2)
        0.9
        """
        return PredictionIntervals(self._record, level, partial(type(self), models=self._models))

    def to_estimator(self, model: Estimator | Mapping[Hashable, Estimator]) -> Estimator:
        """Return one unfitted estimator: the model, followed by every step behind this result.

        Parameters
        ----------
        model : estimator or dict
            The model that was validated or, for a blend, each member's by its name. Another class
            or other parameters are refused.

        Returns
        -------
        estimator
            To fit on all rows. It is a `ShippedModel` or, where that does the whole job,
            scikit-learn's `FixedThresholdClassifier`.

        Examples
        --------
        >>> import cvagg
        >>> from sklearn.linear_model import LogisticRegression
        >>> X, y, model = [[n] for n in range(20)], [0] * 10 + [1] * 10, LogisticRegression()
        >>> final = cvagg.evaluate(model, X, y).at_threshold(0.9).to_estimator(model).fit(X, y)
        >>> final.predict([[10], [17]])
        array([0, 1])
        """
        from ..decisions.shipping import to_estimator  # it needs scikit-learn

        return to_estimator(self._record, model)

    def calibration(self, bins: int = 10, *, pos_label: Label | None = None) -> pd.DataFrame:
        """Compare predicted probabilities with what happened, in bins of equal numbers of rows.

        Parameters
        ----------
        bins : int, default 10
            There are fewer if probabilities are tied, or a bin would have under ten rows.
        pos_label : label, optional
            The class. By default the positive class or, without one, each class in turn.

        Returns
        -------
        pandas.DataFrame
            By bin: the mean probability, `predicted`; the class's share, `observed`; that
            share's 95% interval, `ci_low` and `ci_high`; `n_rows`; and the `lowest` and
            `highest` probability. With several classes, the index has the label too.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 0, 1] * 10, y_score=[0.1, 0.1, 0.3, 0.3] * 10)
        >>> result.calibration()[["predicted", "observed", "n_rows"]].reset_index()
           bin  predicted  observed  n_rows
        0    0        0.1       0.0      20
        1    1        0.3       0.5      20
        """
        table = self._record.table
        if pos_label is None and self.pos_label is None and self.labels:
            each = [calibration.calibration_table(table, k, bins) for k in range(len(self.labels))]
            return self._marked(pd.concat(each, keys=self.labels, names=["label"]))
        code = chosen_class(table.task, pos_label)
        return self._marked(calibration.calibration_table(table, code, bins))

    def decision_curve(
        self, thresholds: ArrayLike | None = None, *, pos_label: Label | None = None
    ) -> pd.DataFrame:
        """List the net benefit of acting on the model, at each risk at which one would act.

        Net benefit at a threshold t is (TP - FP * t / (1 - t)) / rows.

        Parameters
        ----------
        thresholds : array-like, optional
            Probabilities. By default 0.01 to 0.99, and smaller ones too for a class under 1%.
        pos_label : label, optional
            The class. By default, the positive class.

        Returns
        -------
        pandas.DataFrame
            `threshold`, the model's `net_benefit`, and that of `treat_all` and `treat_none`.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
        >>> result.decision_curve([0.2, 0.5])
           threshold  net_benefit  treat_all  treat_none
        0        0.2       0.4375      0.375         0.0
        1        0.5       0.2500      0.000         0.0
        """
        table = self._record.table
        code = chosen_class(table.task, pos_label)
        return self._marked(calibration.decision_curve(table, code, thresholds))

    def checks(self) -> list[Finding]:
        """Look for signs that the numbers mislead.

        Returns
        -------
        list of Finding
            Each has a `code`, a `message`, its `evidence` and `advice`. A healthy run has none.

        Examples
        --------
        >>> import cvagg
        >>> result = cvagg.from_predictions([0, 0, 0, 1], [0, 0, 0, 0])
        >>> [finding.code for finding in result.checks()]
        ['majority-guess', 'class-never-predicted']
        """
        return run_checks(self._record)
