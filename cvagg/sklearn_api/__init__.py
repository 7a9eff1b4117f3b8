"""What the drop-ins and the searches share: scikit-learn's arguments, failures and reports.

*Objections* are what `evaluate` would have refused in input that scikit-learn takes.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from inspect import currentframe
from traceback import walk_stack
from typing import Any

import numpy as np
from joblib.logger import short_format_time
from sklearn.base import ClassifierMixin, RegressorMixin, is_outlier_detector
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.neighbors import KNeighborsClassifier, RadiusNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing

from ..core.columns import read_weights, show
from ..core.design import Finding
from ..core.predictions import Predictions
from ..core.rows import Rows
from ..core.sklearn_private import calls_score_method, members_of, private, scorer_parts
from ..core.task import SCORE_METHODS
from ..engine.estimators import is_search
from ..engine.inputs import read_rows, routing_enabled
from ..engine.run import Run
from ..engine.scorers import Scorer, gather_scores
from ..engine.spec import Cells, FitSpec, FoldResult, Stage
from ..metrics.metric import Metric
from ..metrics.scoring import Scoring
from ..metrics.sklearn_scorers import scorer_positive, without_idle_positive

CLASSIFIERS = (ClassifierMixin, DummyClassifier, KNeighborsClassifier, RadiusNeighborsClassifier)
PLAIN_SCORES = {kind.score: "accuracy" for kind in CLASSIFIERS} | {
    kind.score: "r2" for kind in (RegressorMixin, DummyRegressor)
}


@contextmanager
def as_objection(objections: list[Finding], code: str) -> Iterator[None]:
    """Turn a `ValueError` or a `TypeError` into an objection, and go on."""
    try:
        yield
    except (ValueError, TypeError) as error:
        message, _, advice = str(error).partition(". ")
        objections.append(Finding(code, f"{message.rstrip('.')}.", {}, advice))


def read_rows_leniently(
    models: Sequence[Any], X: Any, y: Any, scoring: Any, groups: Any, objections: list[Finding]
) -> Rows:
    """Read the rows. A truth that cannot be read still has fold scores, but nothing to pool."""
    rows = read_rows([], X, None)
    with as_objection(objections, "unreadable-truth"):
        rows = read_rows(models, X, y, scoring=scoring)
    with suppress(ValueError):  # groups are the splitter's to refuse
        rows = Rows.of(rows.task, rows.truth, rows.key, groups=groups)
    return rows


def with_scorer(
    spec: FitSpec,
    models: Sequence[Any],
    scorer: Any,
    params: dict[str, Any],
    objections: list[Finding],
    native: Mapping[str, Any],
) -> tuple[FitSpec, Scoring]:
    """Add scikit-learn's scorer and its `params` to a spec, and find the metrics that equal it.

    Of its scores, those in `native` are read as `evaluate` reads them.
    """
    rows, members = spec.rows, _members(scorer, params)
    calls = {name: _simplified_scorer(*member, models) for name, member in members.items()}
    weights = next((p["sample_weight"] for _, p in members.values() if "sample_weight" in p), None)
    with suppress(ValueError):  # the scorers refuse such weights in their own words
        if (weight := read_weights(weights)) is not None and len(weight) == len(rows):
            rows = replace(rows, weight=weight)
    bind = not all(isinstance(item, str) for item in native.values())
    scoring = Scoring.resolve({**calls, **native}, rows.task, weighted=False, bind=bind)
    scorers, is_alone = {}, members_of(scorer) is None
    for name, (_, metadata) in members.items():
        # The metric fits unless there is other metadata, which the scorer itself must read.
        fits = name in scoring.metrics and all(
            key == "sample_weight" and value is weights and rows.weight is not None
            for key, value in metadata.items()
        )
        scorers[name] = Scorer(name, calls[name], metadata, scoring if fits else None, is_alone)
    needed = (
        *(member.parts.methods for member in scorers.values() if member.parts),
        *(metric.methods for name, metric in scoring.metrics.items() if name in native),
    )
    # With its predictions, a `score` method may yet prove to be a metric that can be pooled.
    unproven = rows.task.is_pooled and any(map(calls_score_method, calls.values()))
    spec = replace(
        spec,
        rows=_with_positive(rows, list(calls.values()), objections),
        needed=needed,
        optional=("predict",) if unproven else (),
        scorers=scorers,
        on_failure=partial(_stop, spec.error_score, len(scorers)),
    )
    return spec, scoring


def _members(scorer: Any, params: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return each named scorer with the params meant for it. A single one is named "score"."""
    if (members := members_of(scorer)) is None:
        return {"score": (scorer, params)}
    if params and routing_enabled():
        routed = process_routing(scorer, "score", **params)
        return {name: (member, routed[name].score) for name, member in members.items()}
    return {
        name: (member, params if params and private(member, "_accept_sample_weight")() else {})
        for name, member in members.items()
    }


def _simplified_scorer(scorer: Any, params: dict[str, Any], models: Sequence[Any]) -> Any:
    """Swap a `score` method for the named scorer that it equals."""
    if not calls_score_method(scorer) or set(params) - {"sample_weight"}:
        return without_idle_positive(scorer)
    name, *others = {_name_of_score(model) for model in models}
    return get_scorer(name) if name and not others else scorer


def _name_of_score(model: Any) -> str | None:
    """Return the name of the scorer that a model's `score` method equals, if that is known."""
    owner = next((kind for kind in type(model).__mro__ if "score" in vars(kind)), object)
    if isinstance(model, Pipeline) and owner.__module__.endswith("learn.pipeline"):
        return _name_of_score(model.steps[-1][1])  # scikit-learn's or imbalanced-learn's
    if not (is_search(model) and owner.__module__.startswith("sklearn.")):
        return PLAIN_SCORES.get(vars(owner).get("score"))
    # A pooled search with a positive class, quantiles or detectors gives names its own meaning.
    declares = any(getattr(model, name, None) is not None for name in ("pos_label", "quantiles"))
    renames = declares or is_outlier_detector(model)
    return model.scoring if model.scoring in get_scorer_names() and not renames else None


def _with_positive(rows: Rows, calls: list[Any], objections: list[Finding]) -> Rows:
    """Take the positive class from the first scorer that has one."""
    call = next((call for call in calls if scorer_positive(call) is not None), None)
    if not rows.task.is_binary or call is None:
        return rows
    label, parts = scorer_positive(call), scorer_parts(call)
    if parts and "pos_label" not in parts.kwargs and rows.task.positive is None:
        message = (
            f"The labels are {show(rows.task.labels)}, and the scoring takes {label!r} for the "
            "positive class."
        )
        advice = "Name it: make_scorer(..., pos_label=...), or evaluate(pos_label=...)."
        objections.append(Finding("assumed-positive-class", message, {}, advice))
    with suppress(ValueError):
        return rows.with_positive(label)
    return rows


def _stop(error_score: Any, n_scorers: int, stage: Stage, error: Exception, *place: Any) -> None:
    """Raise what ends a run in scikit-learn. A response that fails is for its scorer to report."""
    must_raise = error_score == "raise" and stage in ("fit", "score")
    if must_raise or (stage == "lookup" and n_scorers > 1):
        raise error


@dataclass(eq=False, kw_only=True)
class SklearnRun(Run):
    """A run that warns and prints as scikit-learn does, and pools what `scoring=None` gives."""

    objections: list[Finding]
    verbose: int
    candidates: Sequence[Mapping[str, Any]] = ()  # the settings of a search's models

    def __post_init__(self) -> None:
        findings = (*self.objections, *self.plan.folds.findings)
        self.plan = replace(self.plan, folds=replace(self.plan.folds, findings=findings))
        if any(method in SCORE_METHODS for methods in self.spec.needed for method in methods):
            self.plan = self.plan.with_probes(for_stability=False)

    def pool(self, cells: Cells) -> tuple[Predictions, dict[str, Metric]]:
        """Take an unknown `score` method for accuracy or R², if it equals that in every fold."""
        table, metrics = super().pool(cells)
        for name, scorer in self.spec.scorers.items():
            if calls_score_method(scorer.call) and name in metrics and "predict" in table.outputs:
                item = "r2" if table.task.is_regression else "accuracy"
                usual = Scoring.resolve({name: item}, table.task, weighted=False).metrics[name]
                scores = usual.fold_scores(table)[0], metrics[name].fold_scores(table)[0]
                # A library that predicts in single precision also scores in it.
                if np.allclose(*scores, rtol=1e-6, atol=1e-6, equal_nan=True):
                    metrics[name] = usual
        return table, metrics

    def fit(self, numbers: Sequence[int], folds: Sequence[int]) -> Iterator[tuple[int, int]]:
        """Report on each cell as it finishes."""
        for number, fold in super().fit(numbers, folds):
            for failure in self.cells[number][fold].failures:
                if failure.stage == "score":
                    warnings.warn(
                        "Scoring failed. The score on this train-test partition for these "
                        f"parameters will be set to {self.spec.error_score}. Details: \n"
                        f"{failure.traceback}",
                        stacklevel=2,
                    )
            if self.verbose > 1:
                print(self._line(number, fold))
            yield number, fold

    def _line(self, number: int, fold: int) -> str:
        cell = self.cells[number][fold]
        settings = sorted(self.candidates[number].items()) if self.candidates else []
        text = ", ".join(f"{name}={value}" for name, value in settings) + (";" if settings else "")
        place = f" {fold + 1}/{len(self.folds)}" if self.candidates and self.verbose > 2 else ""
        if self.verbose > 2:
            self.table({fold: cell})  # which completes its scores
            trains = gather_scores([cell], self.spec, "train") if self.spec.train_scores else {}
            for name, (scorer, (test,)) in sorted(gather_scores([cell], self.spec).items()):
                train = f"train={trains[name][1][0]:.3f}, " if name in trains else ""
                if scorer.may_give_several and name == "score":
                    text += f", score=({train}test={test:.3f})" if train else f", score={test:.3f}"
                else:
                    text += f" {name}: ({train}test={test:.3f})"
        text += f" total time={short_format_time(cell.fit_time + cell.score_time)}"
        return f"[CV{place}] END ".ljust(80 - len(text), ".") + text

    def warn(self, cells: Sequence[FoldResult]) -> None:
        """Warn that some fits failed, or raise if all did. Then warn of each objection."""
        traces = [next((f.traceback for f in c.failures if f.stage == "fit"), None) for c in cells]
        if any(traces):
            report = private("model_selection._validation", "_warn_or_raise_about_fit_failures")
            report([{"fit_error": trace} for trace in traces], self.spec.error_score)
        for finding in self.objections:
            callers = (f.f_globals.get("__name__", "") for f, _ in walk_stack(currentframe()))
            level = next(n for n, name in enumerate(callers, 1) if not name.startswith("cvagg."))
            text = f"cvagg.evaluate would refuse this input. {finding.message} {finding.advice}"
            warnings.warn(text.strip(), stacklevel=level)
