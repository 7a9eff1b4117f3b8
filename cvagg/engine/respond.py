"""Ask a fitted model about some rows, and bind its answers to the global labels."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.pipeline import Pipeline

from ..core.columns import count_rows, read_numbers
from ..core.rows import Rows
from ..core.task import Outputs, Task
from ..core.tasks import Classes, label_chances
from .estimators import is_passthrough
from .spec import FitSpec, Inputs, Part, Stage
from .task import anomaly_code

ROUNDING = 1e-6


def through(steps: list[Any], inputs: Inputs, fitted_on: Any = None) -> Inputs:
    """Return inputs that have passed through fitted steps: once, however often they are read."""

    @cache
    def transformed(part: Part) -> Any:
        if part == "fit":
            return fitted_on
        X = inputs(part)
        for step in steps:
            X = X if is_passthrough(step) else step.transform(X)
        return X

    return lambda part: copy.deepcopy(transformed(part))


def respond(model: Any, inputs: Inputs, part: Part, spec: FitSpec) -> dict[str, Any]:
    """Call each wanted method once. A method that raises has its exception for a response."""
    groups = [*dict.fromkeys(spec.needed), *((method,) for method in spec.optional)]
    if spec.anomaly is not None:
        groups.append(("predict",))  # which shows what way round a detector's scores are
    found = (next((m for m in group if hasattr(model, m)), None) for group in groups)
    methods = [method for method in dict.fromkeys(found) if method]
    if len(methods) > 1 and type(model) is Pipeline:
        *steps, model = (step for _, step in model.steps)
        inputs = through(steps, inputs)
    responses = {}
    for method in methods:
        try:
            responses[method] = getattr(model, method)(inputs(part))
        except Exception as error:
            responses[method] = error
    return responses


def bind(
    model: Any, responses: Mapping[str, Any], n_rows: int, spec: FitSpec
) -> tuple[Outputs, list[tuple[Stage, Exception]]]:
    """Check and encode responses. Return those that could be, and the needed ones' errors."""
    outputs, needed = Outputs(spec.rows.task), set()
    errors: list[tuple[Stage, Exception]] = []
    for group in dict.fromkeys(spec.needed):
        if method := next((method for method in group if method in responses), None):
            needed.add(method)
        else:
            lacks = f"has none of the following attributes: {', '.join(group)}."
            errors.append(("lookup", AttributeError(f"{model.__class__.__name__} {lacks}")))
    if not outputs.task.is_pooled:
        return outputs, errors
    if spec.anomaly is not None and is_outlier_detector(model):
        responses = _as_classes(responses, outputs.task, spec.anomaly)
    for method, response in sorted(responses.items(), key=lambda item: item[0] != "predict"):
        try:
            if isinstance(response, Exception):
                raise response
            if method == "predict":
                shape = (n_rows, *spec.rows.truth.shape[1:])
                outputs = outputs.task.read_predicted(response, shape)
            elif not outputs.task.is_regression:
                outputs = _with_scores(outputs, model, method, response, n_rows)
        except Exception as error:
            if method in needed:
                errors.append(("predict" if error is response else "read", error))
            elif method != "predict":
                warnings.warn(f"The result has no {method} scores: {error}", stacklevel=2)
    return outputs, errors


def read_responses(model: Any, responses: Mapping[str, Any], n_rows: int, spec: FitSpec) -> Outputs:
    """Return what `bind` does, or raise its first error."""
    outputs, errors = bind(model, responses, n_rows, spec)
    for _, error in errors:
        raise error
    return outputs


def outputs_of(model: Any, X: Any, methods: Sequence[str], truth: Rows) -> Outputs:
    """Call some methods on new rows, and bind the answers to the truth's labels as a fold does."""
    needed = tuple((method,) for method in methods)
    spec = FitSpec(X, None, truth, {}, needed, anomaly=anomaly_code([model], truth.task))
    responses = respond(model, lambda part: X, "test", spec)
    return read_responses(model, responses, count_rows(X, "X"), spec)


def _as_classes(responses: Mapping[str, Any], task: Task, anomaly: int) -> Mapping[str, Any]:
    """Restate a detector's answers: -1 is an anomaly, and a higher score is more normal."""
    said = responses.get("predict")
    if not (isinstance(said, np.ndarray) and np.isin(said, (-1, 1)).all()):
        return responses  # a detector of another library, which answers as a classifier does
    turned = {**responses, "predict": task.labels[np.where(said == -1, anomaly, 1 - anomaly)]}
    if anomaly == 1 and isinstance(margin := responses.get("decision_function"), np.ndarray):
        turned["decision_function"] = -margin
    return turned


def _with_scores(outputs: Outputs, model: Any, method: str, raw: Any, n_rows: int) -> Outputs:
    task, is_margin = outputs.task, method == "decision_function"
    if task.is_multilabel and isinstance(raw, list):  # a matrix for each label
        raw = label_chances(raw, model.classes_)
    scores = read_numbers(raw, f"The output of {method}", infinite_ok=is_margin)
    if not is_margin and scores.size and max(-scores.min(), scores.max() - 1) > ROUNDING:
        raise ValueError(f"{method} gave values outside 0 to 1, which are no probabilities.")
    own = task
    if task.has_classes and (hasattr(model, "classes_") or scores.ndim == 2):
        own = Classes(np.asarray(model.classes_))
        outputs = outputs.under(task.including(own.labels))
    n_columns = len(own.labels)
    if n_columns == 1:  # a model that saw one class has nothing to weigh it against
        scores = np.full((n_rows, 1), np.nan if is_margin else 1, dtype=scores.dtype)
    elif is_margin and n_columns > 2 and _compares_pairs(model):
        raise ValueError("its columns are pairs of classes. Set decision_function_shape='ovr'.")
    if scores.shape != (n_rows, n_columns) and (scores.shape, n_columns) != ((n_rows,), 2):
        raise ValueError(f"{method} gave shape {scores.shape} for {n_columns} classes.")
    if own is not outputs.task:
        scores = outputs.task.restated(method, scores, own.labels)
    return outputs.with_values(method, scores)


def _compares_pairs(model: Any) -> bool:
    """Whether the fitted model that answers `decision_function` gives a column for each pair."""
    if hasattr(type(model), "fit") and hasattr(model, "decision_function_shape"):
        return model.decision_function_shape == "ovo" and len(getattr(model, "classes_", ())) > 2
    held = getattr(model, "__dict__", {})
    if "steps" in held:
        inner = [held["steps"][-1][1]]
    elif "final_estimator_" in held:  # the others only make its features
        inner = [held["final_estimator_"]]
    else:
        inner = [item[0] if isinstance(item, list) and item else item for item in held.values()]
    return any(_compares_pairs(part) for part in inner if hasattr(part, "decision_function"))
