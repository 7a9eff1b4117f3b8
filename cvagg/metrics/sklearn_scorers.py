"""scikit-learn's scorers as metrics.

A `make_scorer` object becomes the native metric that gives its numbers, if there is one. Any other
is pooled by replaying the stored predictions to it.
"""

import copy
import difflib
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import signature
from itertools import compress
from typing import Any, Literal

import numpy as np
from sklearn import metrics as sk
from sklearn.utils import Tags, TargetTags

from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.segments import Segments
from ..core.sklearn_private import ScorerParts, scorer_parts
from ..core.task import Outputs, Task
from .catalogue import NAMES, check_task, native_metric, positive_class
from .headline import FEWEST_FOR_PRECISION
from .identity import identity
from .metric import Metric, Scores

AVERAGED = {
    sk.precision_score: "precision",
    sk.recall_score: "recall",
    sk.f1_score: "f1",
    sk.fbeta_score: "f",
    sk.jaccard_score: "jaccard",
}
PLAIN = {
    sk.accuracy_score: "accuracy",
    sk.balanced_accuracy_score: "balanced_accuracy",
    sk.matthews_corrcoef: "mcc",
    sk.cohen_kappa_score: "kappa",
    sk.root_mean_squared_error: "rmse",
    sk.mean_squared_error: "mse",
    sk.mean_absolute_error: "mae",
    sk.r2_score: "r2",
    sk.log_loss: "log_loss",
    sk.brier_score_loss: "brier",
}
RANKING = {sk.roc_auc_score: "roc_auc", sk.average_precision_score: "average_precision"}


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
        response = task.decoded(response)
    elif task.is_binary and method == "decision_function":
        response = table.class_scores(method, 1, rows)
    elif task.is_binary:
        response = np.column_stack([table.class_scores(method, code, rows) for code in (0, 1)])
    classes = [[0, 1]] * len(task.labels) if task.is_multilabel else task.labels
    kind = "regressor" if task.is_regression else "classifier"
    truth = task.decoded(table.y_true[rows])
    model = StandIn({method: response}, classes, kind)
    return float(scorer(model, np.empty((len(truth), 0)), truth.copy(), **params))


@dataclass(frozen=True, kw_only=True)
class Replayed(Metric):
    """A scorer that depends on predictions alone, but has no native formula."""

    scorer: Any
    bounds: tuple[float, float] = (-np.inf, np.inf)
    # A scorer reads the second of two classes. To make it read the first, their "scores" are
    # swapped; for one that knows the classes only by their order, so are their "labels".
    swapped: Literal["", "scores", "labels"] = ""

    def score(self, table: Predictions, segments: Segments) -> Scores:
        """Score each segment. An empty or refused one is NaN; a refused pool is an error."""
        method = table.require(self.methods, self.name)
        shown = table
        if self.swapped and table.task.is_binary:
            first = (
                1 - table.outputs[method] if method == "predict" else table.class_scores(method, 0)
            )
            truth = 1 - table.y_true if self.swapped == "labels" else table.y_true
            shown = replace(table, y_true=truth).with_values(method, first)
        values, undefined = np.full(segments.count, np.nan), np.zeros(segments.count, dtype=bool)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for segment, rows in compress(enumerate(segments.members()), segments.sizes()):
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


def _reads_first_class(metric: Replayed, task: Task) -> bool:
    """Whether a scorer can be given the first class's scores, where that class is positive.

    A function built on `log_loss` or `roc_auc_score` always takes its scores for the second
    class's. It shows this by rating a good model lower when it gets the first class's.
    """
    truth = np.arange(200, dtype=np.uint8) % 2
    proba = np.abs(truth - np.linspace(0.01, 0.4, 100).repeat(2))
    margin = np.log(proba / (1 - proba))
    outputs = Outputs(task, {"predict": truth, "predict_proba": proba, "decision_function": margin})
    good = Predictions.of(Rows(task, truth), outputs=outputs)
    try:
        second = metric.pooled_score(good)
        first = replace(metric, swapped="scores").pooled_score(good)
    except Exception:  # it cannot score made-up rows, so nothing speaks against the positive class
        return True
    return bool(not first < second or np.isclose(first, second))


def scorer_title(scorer: Any) -> str:
    """Name a scorer after its function."""
    parts = scorer_parts(scorer)
    name = getattr(parts.function if parts else scorer, "__name__", "score").strip("<>")
    return f"neg_{name}" if parts and parts.sign < 0 else name


def bound_metric(name: str, item: Any, task: Task, weighted: bool) -> Metric | None:
    """Return the metric for a scorer or its name, bound to the task's positive class."""
    scorer_name = item if isinstance(item, str) else ""
    if isinstance(item, str):
        item = _sklearn_scorer(item, task)
    elif not callable(item):
        raise TypeError(f"scoring takes metric names and scorers, not {item!r}.")
    if (parts := scorer_parts(item)) is None:
        sk.check_scoring(scoring=item)  # refuses a bare metric function, and says what to do
        return None
    if parts.function in AVERAGED and not _averages(parts) and not task.is_binary:
        raise ValueError(f"{name!r} is for two classes. Pass average='macro' to make_scorer.")
    takes_label = "pos_label" in (*parts.kwargs, *signature(parts.function).parameters)
    symmetric = parts.function is sk.brier_score_loss and task.positive is None
    if "pos_label" in parts.kwargs:
        task.with_positive(parts.kwargs["pos_label"])  # refuses a label that is not there
    elif takes_label and task.is_binary and not _averages(parts) and not symmetric:
        item = parts.scorer(pos_label=task.label(positive_class(name, task)))
    if weighted:
        check_takes_weights(name, parts.function)
    metric = scorer_metric(name, without_idle_positive(item), task)
    if not isinstance(metric, Replayed):
        return metric
    metric = replace(metric, scorer_name=scorer_name)
    if takes_label or not task.is_binary or task.positive != 0:
        return metric
    # scikit-learn would hand this function the scores of the second class, which is not positive.
    first = replace(metric, identity=f"{metric.identity} of the first class")
    if parts.function is sk.roc_auc_score:  # a partial area differs by class
        return replace(first, swapped="labels")
    can_swap = parts.methods != ("predict",) and _reads_first_class(metric, task)
    return replace(first, swapped="scores") if can_swap else metric


def without_idle_positive(scorer: Any) -> Any:
    """Unset the default `pos_label=1` of an average over classes, which fails on text labels."""
    parts = scorer_parts(scorer)
    if parts is None or parts.function not in AVERAGED or "pos_label" in parts.kwargs:
        return scorer
    return parts.scorer(pos_label=None) if _averages(parts) else scorer


def _averages(parts: ScorerParts) -> bool:
    return parts.kwargs.get("average", "binary") != "binary"


def check_takes_weights(name: str, function: Any) -> None:
    """Refuse a function that `sample_weight` cannot be passed to."""
    parameters = signature(function).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{name!r} does not take sample_weight. Drop the weights or the metric.")


def check_sklearn_names(items: Iterable[Any]) -> None:
    """Refuse a name that scikit-learn does not know, for a task that only its scorers can score."""
    for item in items:
        if isinstance(item, str) and item not in sk.get_scorer_names():
            raise ValueError(
                f"{item!r} cannot be used here: without true classes or numbers, as in clustering "
                "and ranking, no predictions are pooled. Pass one of scikit-learn's scorers, or a "
                "function of (model, X, y)."
            )


def _sklearn_scorer(name: str, task: Task) -> Any:
    if name not in sk.get_scorer_names():
        known = [*NAMES, *sk.get_scorer_names()]
        initials = [n for n in known if "".join(w[0] for w in n.split("_")) == f"n{name.lower()}"]
        close = initials or difflib.get_close_matches(name.lower(), known, 3)
        hint = f"Did you mean {' or '.join(map(repr, dict.fromkeys(close)))}? " if close else ""
        raise ValueError(
            f"There is no metric {name!r}. {hint}Use {', '.join(task.label_metrics)}, any other "
            "name in the manual or in sklearn.metrics.get_scorer_names(), or a make_scorer object."
        )
    scorer = sk.get_scorer(name)
    if "likelihood_ratio" in name and positive_class(name, task) != 1:
        raise ValueError(f"{name!r} always treats {task.label(1)!r} as positive. Recode y.")
    if (parts := scorer_parts(scorer)) and "_regression" not in parts.function.__module__:
        check_task(name, task, task.has_classes or task.is_multilabel)
    return scorer


def scorer_positive(scorer: Any) -> Any:
    """Return the label that a scorer treats as positive in a binary task, if it has one."""
    parts = scorer_parts(scorer)
    if parts is None or _averages(parts):
        return None
    parameter = signature(parts.function).parameters.get("pos_label")
    return parts.kwargs.get("pos_label", parameter.default if parameter else None)


def scorer_metric(name: str, scorer: Any, task: Task) -> Metric | None:
    """Return the metric that gives exactly a `make_scorer` object's numbers; else `None`."""
    if (parts := scorer_parts(scorer)) is None:
        return None
    with suppress(ValueError, TypeError):  # scikit-learn has its own way to refuse this
        if metric := _native_equivalent(parts, task):
            metric = metric.negated() if parts.sign < 0 else metric
            return replace(metric, name=name, methods=parts.methods, greater_is_better=True)
    # One that wraps a ranking metric forms its headline as that does.
    function = getattr(parts.function, "func", parts.function)
    return Replayed(
        name=name,
        scorer=scorer,
        methods=parts.methods,
        identity=identity(scorer),
        preferred_basis="mean" if function in RANKING else "pooled",
        fewest_positives=FEWEST_FOR_PRECISION if function is sk.average_precision_score else 0,
    )


def _native_equivalent(parts: ScorerParts, task: Task) -> Metric | None:
    """Find a native metric for a scorer, if all of the scorer's arguments are understood."""
    function, options, binary = parts.function, dict(parts.kwargs), task.is_binary
    name = (AVERAGED | RANKING | PLAIN).get(function, "")
    task, fill = replace(task, positive=None), None
    if function in AVERAGED:
        name += f"{float(options.pop('beta', -1))!r}" if name == "f" else ""
        average, label = options.pop("average", "binary"), options.pop("pos_label", 1)
        if average == "binary" and binary:
            task = task.with_positive(label)
        elif label in (None, 1):
            name += f"_{average}"
        if options.get("zero_division") in (0, 1):
            fill = float(options.pop("zero_division"))
    elif function in RANKING:
        if name == "roc_auc" and options.pop("multi_class", "raise") != "ovr":
            if task.is_multiclass or "multi_class" in parts.kwargs:
                return None
        elif name == "roc_auc" and parts.methods != ("predict_proba",):
            return None
        average = options.pop("average", "macro")
        if binary and name == "average_precision":
            task = task.with_positive(options.pop("pos_label", 1))
        else:
            name += f"_{average}"
    elif function is sk.brier_score_loss and binary:
        named = task.with_positive(options.pop("pos_label", None)).positive is not None
        if not named and task.labels.dtype == object:
            return None
    metric = None if options else native_metric(name, task)
    if metric is None or not set(parts.methods) <= set(metric.methods):
        return None
    return metric if fill is None else replace(metric, fill=fill)
