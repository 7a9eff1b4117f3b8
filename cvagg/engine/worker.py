"""Fit one model on one fold, read its answers and score them. What fails comes back as data."""

import copy
import traceback
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.pipeline import Pipeline

from ..core.columns import count_rows, read_numbers
from ..core.rows import Rows
from ..core.task import SCORE_METHODS, Outputs, Task, methods_for
from ..core.tasks import Classes, label_chances
from .chosen import chosen_params
from .estimators import Role, is_passthrough, parts_of
from .guards.inner_splits import fit_model
from .inputs import anomaly_code
from .margins import answers_from_margins, is_lightgbm_classifier
from .scorers import Tested
from .spec import Failure, FitSpec, FoldData, FoldPart, FoldResult, Inputs, Stage

ROUNDING = 1e-6


def fit(model: Any, X: Any, data: FoldData, params: Mapping[str, str]) -> float:
    """Fit on the fold's training rows, and return the seconds taken."""
    start = perf_counter()
    fit_model(model, X, data.y("fit"), data.fit_params(params))
    return perf_counter() - start


def fit_and_finish(
    model: Any, inputs: Inputs, data: FoldData, params: Mapping[str, str], spent: float = 0.0
) -> FoldResult:
    """Fit an unfitted model and finish the fold. `spent` is time that shared steps took."""
    X = inputs("fit")
    start = perf_counter()
    try:
        spent += fit(model, X, data, params)
    except Exception as error:
        return FoldResult(
            fit_time=spent + perf_counter() - start,
            failures=(_failure("fit", error, model, data),),
            model=model if data.spec.keep_models else None,
        )
    del X  # the largest thing alive, and predicting does not need it
    return finish(model, inputs, data, spent)


def finish(model: Any, inputs: Inputs, data: FoldData, fit_time: float) -> FoldResult:
    """Predict and score with a fitted model."""
    spec, start = data.spec, perf_counter()
    failures: list[Failure] = []
    outputs, scores = _score(model, inputs, data, "test", failures)
    score_time = perf_counter() - start
    train_scores = _score(model, inputs, data, "train", failures)[1] if spec.train_scores else {}
    probed = None
    # A scorer that refuses this fold must not leave the fold's model out of the centring.
    if data.rows["probe"] is not None and outputs and all(f.stage == "score" for f in failures):
        continuous = outputs.task.outputs if outputs.task.is_regression else SCORE_METHODS
        if methods := [method for method in continuous if method in outputs.values]:
            with suppress(Exception):  # probes are optional, so they must not fail the fold
                probed = outputs_of(model, inputs("probe"), methods, spec.rows)
    return FoldResult(
        outputs,
        scores,
        train_scores,
        fit_time=fit_time,
        score_time=score_time,
        failures=tuple(failures),
        model=model if spec.keep_models else None,
        chosen=chosen_params(model),
        probed=probed,
    )


def _score(
    model: Any, inputs: Inputs, data: FoldData, part: FoldPart, failures: list[Failure]
) -> tuple[Outputs | None, dict[str, dict[str, Any]]]:
    """Predict and score a part of the fold. Whatever fails is added to `failures`."""
    responses, outputs, errors = _predict(model, inputs, part, len(data.rows[part]), data.spec)
    failures += [_failure(stage, error, model, data) for stage, error in errors]
    answered = all(stage == "read" for stage, _ in errors)
    tested = Tested(model, inputs, data, part, responses, outputs if answered else None)
    scores: dict[str, dict[str, Any]] = {}
    for name, scorer in data.spec.scorers.items():
        if scorer.can_defer(tested):
            scores[name] = {}  # for `Run.table` to fill
            continue
        try:
            value = scorer.score(tested)
        except Exception as error:
            failures.append(_failure("score", error, model, data))
        else:
            scores[name] = scorer.by_name(value)
    return tested.outputs, scores


def _failure(stage: Stage, error: Exception, model: Any, data: FoldData) -> Failure:
    if data.spec.on_failure:
        data.spec.on_failure(stage, error, model, data.name)
    message = f"{type(error).__name__}: {' '.join(str(error).split())}"
    return Failure(stage, message, "".join(traceback.format_exception(error)))


def outputs_of(model: Any, X: Any, methods: Sequence[str], rows: Rows) -> Outputs:
    """Call some methods on any X, and read the answers for the rows' task, as a fold does."""
    needed = tuple((method,) for method in methods)
    spec = FitSpec(X, None, rows, needed=needed, anomaly=anomaly_code([model], rows.task))
    _, outputs, errors = _predict(model, lambda part: X, "test", count_rows(X, "X"), spec)
    if errors:
        raise errors[0][1]
    return outputs


def transformed_by(steps: list[Any], inputs: Inputs, fitted_on: Any = None) -> Inputs:
    """Return inputs that have passed through fitted steps: once, however often they are read."""

    @cache
    def transformed(part: FoldPart) -> Any:
        if part == "fit":
            return fitted_on
        X = inputs(part)
        for step in steps:
            X = X if is_passthrough(step) else step.transform(X)
        return X

    return lambda part: copy.deepcopy(transformed(part))


def _predict(
    model: Any, inputs: Inputs, part: FoldPart, n_rows: int, spec: FitSpec
) -> tuple[dict[str, Any], Outputs, list[tuple[Stage, Exception]]]:
    """Return the raw responses, the valid ones as outputs, and the errors of required methods."""
    groups = map(methods_for, spec.needed)
    needed = {group: next((m for m in group if hasattr(model, m)), None) for group in groups}
    lacks = f"{model.__class__.__name__} has none of the following attributes"
    errors: list[tuple[Stage, Exception]] = [
        ("lookup", AttributeError(f"{lacks}: {', '.join(group)}."))
        for group, method in needed.items()
        if not method
    ]
    # A detector's labels show what way round its scores are.
    optional = spec.optional if spec.anomaly is None else (*spec.optional, "predict")
    methods = [*filter(None, needed.values()), *(m for m in optional if hasattr(model, m))]
    outputs = Outputs(spec.rows.task)
    answers = responses = _call_methods(model, inputs, part, list(dict.fromkeys(methods)))
    if spec.anomaly is not None and is_outlier_detector(model):
        answers = _as_classes(responses, outputs.task, spec.anomaly)
    for method in filter(answers.__contains__, outputs.task.outputs):
        try:
            if isinstance(answer := answers[method], Exception):
                raise answer
            if method == "predict":
                outputs = outputs.task.read_predicted(answer, (n_rows, *spec.rows.truth.shape[1:]))
            else:
                outputs = _with_scores(outputs, model, method, answer, n_rows)
        except Exception as error:
            if method in needed.values():
                errors.append(("predict" if error is answer else "read", error))
            elif method != "predict" and not errors:
                warnings.warn(f"The result has no {method} scores: {error}", stacklevel=2)
    return responses, outputs, errors


def _call_methods(model: Any, inputs: Inputs, part: FoldPart, methods: list[str]) -> dict[str, Any]:
    """Call each method once. One that raises has its exception for a response."""
    if len(methods) > 1 and type(model) is Pipeline:
        *steps, model = (step for _, step in model.steps)
        inputs = transformed_by(steps, inputs)
    if len(methods) > 1 and is_lightgbm_classifier(model):
        with suppress(Exception):  # each method then answers, or fails, for itself
            answers = answers_from_margins(model, inputs(part))
            return {method: answers[method] for method in methods}
    responses = {}
    for method in methods:
        try:
            responses[method] = getattr(model, method)(inputs(part))
        except Exception as error:
            responses[method] = error
    return responses


def _as_classes(responses: dict[str, Any], task: Task, anomaly: int) -> dict[str, Any]:
    """Restate a detector's answers: -1 is an anomaly, and a higher score is more normal."""
    marks = responses.get("predict")
    if not (isinstance(marks, np.ndarray) and np.isin(marks, (-1, 1)).all()):
        return responses  # a detector of another library, which answers as a classifier does
    restated = {**responses, "predict": task.labels[np.where(marks == -1, anomaly, 1 - anomaly)]}
    if anomaly == 1 and isinstance(margin := responses.get("decision_function"), np.ndarray):
        restated["decision_function"] = -margin
    return restated


def _with_scores(outputs: Outputs, model: Any, method: str, raw: Any, n_rows: int) -> Outputs:
    """Add probabilities or margins, whose columns are the classes that the model saw."""
    task, is_margin = outputs.task, method == "decision_function"
    if task.is_multilabel and isinstance(raw, list):  # a matrix for each label
        raw = label_chances(raw, model.classes_)
    scores = read_numbers(raw, f"The output of {method}", infinite_ok=is_margin)
    if not is_margin and scores.size and max(-scores.min(), scores.max() - 1) > ROUNDING:
        raise ValueError(f"{method} gave values outside 0 to 1, which are no probabilities.")
    seen = task
    if task.has_classes and (hasattr(model, "classes_") or scores.ndim == 2):
        seen = Classes(np.asarray(model.classes_))
        outputs = outputs.under(task.including(seen.labels))
    n_columns = len(seen.labels)
    if n_columns == 1:  # a model that saw one class has nothing to weigh it against
        scores = np.full((n_rows, 1), np.nan if is_margin else 1, dtype=scores.dtype)
    elif is_margin and n_columns > 2 and _compares_pairs(model):
        raise ValueError("its columns are pairs of classes. Set decision_function_shape='ovr'.")
    if scores.shape != (n_rows, n_columns) and (scores.shape, n_columns) != ((n_rows,), 2):
        raise ValueError(f"{method} gave shape {scores.shape} for {n_columns} classes.")
    if seen is not outputs.task:
        scores = outputs.task.restated(method, scores, seen.labels)
    return outputs.with_values(method, scores)


def _compares_pairs(model: Any) -> bool:
    """Whether the fitted model that answers `decision_function` gives a column for each pair."""
    return any(
        getattr(part, "decision_function_shape", None) == "ovo"
        and len(getattr(part, "classes_", ())) > 2
        for part, role, *_ in parts_of(model, fitted=True, frozen=True)
        if role <= Role.MEMBER
    )
