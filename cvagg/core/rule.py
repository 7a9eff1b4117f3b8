"""A decision rule: how labels follow from scores."""

from dataclasses import dataclass, field

import numpy as np

from .segments import code_type
from .tasks import other_side
from .types import Label

USUAL_CUT = {"predict_proba": 0.5, "decision_function": 0.0}


@dataclass(frozen=True)
class Rule:
    """How a result's labels follow from its scores. `str(rule)` says so in words.

    Parameters
    ----------
    description : str
        The rule, and how it was chosen, for the reader.
    method : str
        The scores that it reads: "predict_proba" or "decision_function".
    thresholds : tuple of float
        One cut-off for the positive class, or one for each label.
    held_out : bool, default False
        Whether each fold was cut by a rule that was chosen without its rows. `thresholds` is
        then the choice on all rows, which is the one to use on new rows.
    positive : int, optional
        For a single cut-off, the position of its class among the labels.
    one_class : optional
        The model's label that True stands for, where one class was cut against the rest.
    fold_thresholds : tuple of tuple of float
        For a held-out rule, each fold's own `thresholds`.
    by_unit : bool, default False
        Whether `fold_thresholds` are for sets of whole groups or rows, since the folds share those.

    Examples
    --------
    >>> import cvagg
    >>> result = cvagg.from_predictions([0, 0, 1, 1], y_score=[0.1, 0.4, 0.35, 0.8])
    >>> print(result.at_threshold(0.3).rule)
    Predict 1 when its probability is 0.3 or more.
    """

    description: str
    method: str
    thresholds: tuple[float, ...]
    held_out: bool = False
    positive: int | None = None
    one_class: Label | None = None
    fold_thresholds: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    by_unit: bool = False

    def __str__(self) -> str:
        return self.description

    def apply(self, scores: np.ndarray, *, multilabel: bool = False) -> np.ndarray:
        """Turn scores into class codes, or into a multilabel task's booleans.

        Parameters
        ----------
        scores : numpy.ndarray
            The output of `method`: a column for each label, or one for the second of two.
        multilabel : bool, default False
            Whether a row may have several labels.
        """
        return decide(scores, np.array(self.thresholds), self.method, self.positive, multilabel)


def decide(
    scores: np.ndarray, cuts: np.ndarray, method: str, positive: int | None, multilabel: bool
) -> np.ndarray:
    """Apply cut-offs of shape `(cut-offs,)`, or `(rows, cut-offs)` if they differ by row."""
    if positive is None and not multilabel:
        lead = scores / cuts if method == "predict_proba" else scores - cuts
        return lead.argmax(axis=1).astype(code_type(scores.shape[1]))
    cuts = cuts.astype(scores.dtype)  # so that a float32 score of 0.7 reaches a cut-off of 0.7
    if positive is None:
        return scores >= cuts
    if scores.ndim == 1:
        own = scores if positive == 1 else other_side(scores, method)
    else:
        own = scores[:, positive]
    flagged = own >= cuts[..., 0]
    if scores.ndim == 1 or scores.shape[1] == 2:
        return (flagged == bool(positive)).astype(np.uint8)
    others = np.delete(np.arange(scores.shape[1]), positive)
    runner_up = others[scores[:, others].argmax(axis=1)]
    return np.where(flagged, positive, runner_up).astype(code_type(scores.shape[1]))
