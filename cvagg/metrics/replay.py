"""Pool any `make_scorer` object, by replaying stored predictions to it."""

import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags, TargetTags

from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import Segments
from ..core.task import Outputs, Task
from .kinds import Metric, Scores


class StandIn:
    """An estimator that gives fixed answers, through only the methods that it is handed."""

    def __init__(self, responses: Mapping[str, Any], classes: Any, kind: str | None) -> None:
        self.classes_ = classes
        self.kind = kind
        for method, response in responses.items():
            setattr(self, method, _answering(method, response))

    def __sklearn_tags__(self) -> Tags:
        return Tags(estimator_type=self.kind, target_tags=TargetTags(required=True))


def _answering(method: str, response: Any) -> Callable[[Any], Any]:
    def answer(X: Any) -> Any:
        if isinstance(response, Exception):
            raise response
        return copy.deepcopy(response)  # a user's function may write to its arguments

    answer.__name__ = method  # scorers tell probabilities from margins by this name
    return answer


def replay(scorer: Any, table: Predictions, method: str, rows: Any, **params: Any) -> float:
    """Call a scorer on some stored predictions."""
    task = table.task
    response = table.outputs[method][rows]
    if method == "predict":
        response = table.task.decoded(response)
    elif task.is_binary and method == "decision_function":
        response = table.class_scores(method, 1, rows)
    elif task.is_binary:
        response = np.column_stack([table.class_scores(method, code, rows) for code in (0, 1)])
    classes = [[0, 1]] * len(task.labels) if task.is_multilabel else task.labels
    kind = "regressor" if task.is_regression else "classifier"
    truth = table.task.decoded(table.y_true[rows])
    model = StandIn({method: response}, classes, kind)
    return float(scorer(model, np.empty((len(truth), 0)), truth.copy(), **params))


@dataclass(frozen=True, kw_only=True)
class Replayed(Metric):
    """A scorer that depends on predictions alone, but has no native formula."""

    scorer: Any
    scorer_name: str = ""  # scikit-learn's name for it, if it was asked for by name
    bounds: tuple[float, float] = (-np.inf, np.inf)
    # A scorer reads the second of two classes. To show it the first, the classes' "scores" change
    # places; for one that knows the classes only by their order, so do their "labels".
    turned: Literal["", "scores", "labels"] = ""

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment. One that the scorer refuses is NaN; a refused pool is an error."""
        method = table.require(self.methods, self.name)
        shown = self._turn(table, method) if self.turned and table.task.is_binary else table
        values, undefined = np.full(segments.count, np.nan), np.zeros(segments.count, dtype=bool)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for segment, rows in enumerate(segments.members()):
                chosen, params = rows, {}
                if table.copies is not None:
                    chosen = np.arange(len(table))[rows].repeat(table.copies[rows].astype(np.intp))
                elif table.weight is not None:
                    params["sample_weight"] = table.weight[rows].copy()
                try:
                    values[segment] = replay(self.scorer, shown, method, chosen, **params)
                except (ValueError, ZeroDivisionError) as error:
                    if segments is table.pool:
                        raise ValueError(f"The scorer {self.name!r} failed: {error}") from error
                undefined[segment] = any("Undefined" in w.category.__name__ for w in caught)
                caught.clear()
        return Scores(values, undefined | np.isnan(values))

    def _turn(self, table: Predictions, method: str) -> Predictions:
        first: Any = table.y_pred
        first = 1 - first if method == "predict" else table.class_scores(method, 0)
        truth = 1 - table.y_true if self.turned == "labels" else table.y_true
        return replace(table, y_true=truth).with_values(method, first)


def reads_first_class(metric: Replayed, task: Task) -> bool:
    """Whether a scorer can be given the first class's scores, where that class is positive.

    A function built on `log_loss` or `roc_auc_score` always takes its scores for the second
    class's. It shows this by rating a good model lower when it gets the first class's.
    """
    truth = np.arange(200, dtype=np.uint8) % 2
    proba = np.abs(truth - np.linspace(0.01, 0.4, 100).repeat(2))
    outputs = Outputs(
        task, dict(zip(task.outputs, [truth, proba, np.log(proba / (1 - proba))], strict=False))
    )
    good = Predictions.of(Rows(task, truth), outputs=outputs)
    try:
        second = metric.score(good, good.pool).values[0]
        first = replace(metric, turned="scores").score(good, good.pool).values[0]
    except Exception:  # it cannot score made-up rows, so nothing speaks against the positive class
        return True
    return bool(not first < second or np.isclose(first, second))
