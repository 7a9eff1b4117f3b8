"""A classifier that decides by a rule, for the tasks that scikit-learn has none for."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..core.columns import show
from ..core.steps import USUAL_CUT, decide
from ..core.tasks import label_chances
from ..core.types import Estimator, Label, PerRow


class ThresholdClassifier(FixedThresholdClassifier):
    """A multiclass or multilabel classifier with its own cut-offs.

    Get one from `TunedThreshold.classifier`.

    Parameters
    ----------
    estimator : classifier
    thresholds : dict
        A cut-off for each label, or for a single one. A single class is predicted where its
        score reaches the cut-off, and elsewhere the best of the rest is. Other labels of a
        multilabel task keep the usual cut-off.
    response_method : {"predict_proba", "decision_function"}
        The scores that the cut-offs apply to.
    """

    def __init__(
        self,
        estimator: Estimator,
        thresholds: Mapping[Label, float],
        response_method: str = "predict_proba",
    ) -> None:
        self.estimator = estimator
        self.thresholds = thresholds
        self.response_method = response_method

    def fit(self, X: PerRow, y: PerRow, **params: Any) -> Self:
        """Fit a copy of the estimator, with any fit parameters."""
        self.estimator_ = clone(self.estimator).fit(X, y, **params)
        shape = np.shape(y)
        self.multilabel_ = len(shape) == 2 and shape[1] > 1
        names = getattr(y, "columns", range(shape[1])) if self.multilabel_ else self.classes_
        labels = pd.Index(names).tolist()
        if not set(self.thresholds) <= set(labels) or len(self.thresholds) not in (1, len(labels)):
            raise ValueError(
                f"The cut-offs are for {show(list(self.thresholds))}, but y has {show(labels)}. "
                "Fit on the labels that were evaluated."
            )
        is_single = len(self.thresholds) == 1 and not self.multilabel_
        self.positive_ = labels.index(*self.thresholds) if is_single else None
        cut, usual = self.thresholds if is_single else labels, USUAL_CUT[self.response_method]
        self.cuts_ = np.array([self.thresholds.get(label, usual) for label in cut])
        return self

    def predict(self, X: PerRow) -> np.ndarray:
        """Apply the cut-offs to the estimator's scores."""
        check_is_fitted(self)
        scores = getattr(self.estimator_, self.response_method)(X)
        if isinstance(scores, list):
            scores = label_chances(scores, self.classes_)
        codes = decide(scores, self.cuts_, self.response_method, self.positive_, self.multilabel_)
        return codes.astype(int) if self.multilabel_ else self.classes_[codes]

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        tags.classifier_tags = inner.classifier_tags
        return tags
