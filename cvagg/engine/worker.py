"""Fit one model on one fold, predict and score. What fails comes back as data."""

import traceback
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from ..core.task import Outputs
from .chosen import chosen_params
from .guards import fit_model
from .probes import probe
from .respond import bind, respond
from .spec import Failure, FoldData, FoldResult, Inputs, Part, Stage, Tested


def fit(model: Any, X: Any, data: FoldData, params: Mapping[str, str]) -> float:
    """Fit on the fold's training rows, and return the seconds taken."""
    return timed_fit(model, X, data.y("fit"), data.fit_params(params))


def timed_fit(model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> float:
    """Fit a model, which may take no `y`, and return the seconds taken."""
    start = perf_counter()
    fit_model(model, X, y, params)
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
    outputs, scores = _test(model, inputs, data, "test", failures)
    score_time = perf_counter() - start
    return FoldResult(
        outputs,
        scores,
        train_scores=_test(model, inputs, data, "train", failures)[1] if spec.train_scores else {},
        fit_time=fit_time,
        score_time=score_time,
        failures=tuple(failures),
        model=model if spec.keep_models else None,
        chosen=chosen_params(model),
        probed=None if data.probe is None or failures else probe(model, inputs, data),
    )


def _test(
    model: Any, inputs: Inputs, data: FoldData, part: Part, failures: list[Failure]
) -> tuple[Outputs | None, dict[str, dict[str, Any]]]:
    """Return a part's outputs and scores, and add to the failures."""
    responses = respond(model, inputs, part, data.spec)
    outputs, errors = bind(model, responses, len(data.rows(part)), data.spec)
    failures += [_failure(stage, error, model, data) for stage, error in errors]
    answered = all(stage == "read" for stage, _ in errors)
    tested = Tested(model, inputs, data, part, responses, outputs if answered else None)
    scores = {}
    for name, scorer in data.spec.scorers.items():
        try:
            given = scorer.score(tested)
        except Exception as error:
            failures.append(_failure("score", error, model, data))
        else:
            scores[name] = scorer.numbers(name, given)
    return tested.outputs, scores


def _failure(stage: Stage, error: Exception, model: Any, data: FoldData) -> Failure:
    message = f"{type(error).__name__}: {' '.join(str(error).split())}"
    trace = "".join(traceback.format_exception(error))
    failure = Failure(stage, model.__class__.__name__, data.name, message, trace)
    if data.spec.on_failure:
        data.spec.on_failure(failure, error)
    return failure
