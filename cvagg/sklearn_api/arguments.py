"""Make a `FitSpec` from scikit-learn's own arguments, for the drop-ins and the searches."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import process_routing

from ..core.columns import read_weights, show
from ..core.findings import Finding
from ..core.rows import Rows
from ..core.sklearn_private import calls_score_method, members_of, private, scorer_parts
from ..engine.plan import Plan
from ..engine.routing import Routed, routing_enabled
from ..engine.spec import FitSpec, Scorer
from ..engine.task import read_task
from ..metrics.scoring import Scoring
from ..metrics.sklearn_scorers import scorer_positive, without_idle_positive
from .failures import stop_as_sklearn_does
from .fold_scores import SklearnScorer
from .metric_scorer import MetricScorer, TableScorer
from .score_method import plain_score


@dataclass
class Objections:
    """What `evaluate` would have refused in input that scikit-learn takes."""

    findings: list[Finding] = field(default_factory=list)

    @contextmanager
    def noted(self, code: str) -> Iterator[None]:
        """Note a refusal, and go on."""
        try:
            yield
        except (ValueError, TypeError) as error:
            message, _, advice = str(error).partition(". ")
            self.findings.append(Finding(code, f"{message.rstrip('.')}.", {}, advice))

    def onto(self, plan: Plan) -> Plan:
        """Return a plan whose results carry the findings."""
        findings = (*self.findings, *plan.folds.findings)
        return replace(plan, folds=replace(plan.folds, findings=findings))

    def warn(self, stacklevel: int = 3) -> None:
        """Give each finding as a warning."""
        for finding in self.findings:
            said = f"{finding.message} {finding.advice}".strip()
            warnings.warn(f"cvagg.evaluate would refuse this input. {said}", stacklevel=stacklevel)


def read_truth_leniently(
    models: Sequence[Any], X: Any, y: Any, scoring: Any, groups: Any, objections: Objections
) -> Rows:
    """Read the truth. One that cannot be read still has fold scores, but nothing to pool."""
    with objections.noted("unreadable-truth"):
        with suppress(ValueError):  # groups are the splitter's to refuse
            return read_task(models, X, y, scoring=scoring, groups=groups)
        return read_task(models, X, y, scoring=scoring)
    return read_task([], X, None)


def make_spec(
    models: Sequence[Any],
    X: Any,
    y: Any,
    truth: Rows,
    scorer: Any,
    routed: Routed,
    objections: Objections,
    own: Mapping[str, Any],
    may_wait: bool = False,
    **settings: Any,
) -> tuple[FitSpec, Scoring]:
    """Resolve the scoring, and say how a worker gets each score.

    `scorer` is scikit-learn's. Of its scores, those in `own` are read as `evaluate` reads them.
    """
    members = _with_params(scorer, routed.score)
    calls = {name: _plainest(*member, models) for name, member in members.items()}
    weights = next((p["sample_weight"] for _, p in members.values() if "sample_weight" in p), None)
    with suppress(ValueError):  # the scorers refuse such weights in their own words
        if (weight := read_weights(weights)) is not None and len(weight) == len(truth):
            truth = replace(truth, weight=weight)
    bind = any(
        isinstance(c, MetricScorer) and not isinstance(c.metric, str) for c in calls.values()
    )
    scoring = Scoring.resolve({**calls, **own}, truth.task, weighted=False, bind=bind)
    scorers: dict[str, Scorer] = {}
    for name, (_, params) in members.items():
        # Other metadata is for the scorer itself to read.
        understood = all(
            key == "sample_weight" and value is weights and truth.weight is not None
            for key, value in params.items()
        )
        metric = scoring.metrics.get(name) if understood else None
        common = calls[name], params, members_of(scorer) is None
        if name in own and metric:
            scorers[name] = TableScorer(*common, scoring=scoring, name=name)
        elif scorer_parts(calls[name]):
            scorers[name] = SklearnScorer(*common, metric, may_wait and truth.weight is None)
        else:
            scorers[name] = Scorer(*common)
    needed = (
        *(parts.methods for call in calls.values() if (parts := scorer_parts(call))),
        *(metric.methods for name, metric in scoring.metrics.items() if name in own),
    )
    # With its predictions, a `score` method may yet prove to be a metric that can be pooled.
    unproven = truth.task.is_pooled and any(map(calls_score_method, calls.values()))
    spec = FitSpec(
        X,
        y,
        _with_positive(truth, list(calls.values()), objections),
        routed.fit,
        needed,
        optional=("predict",) if unproven else (),
        scorers=scorers,
        on_failure=partial(stop_as_sklearn_does, settings["error_score"], len(scorers)),
        **settings,
    )
    return spec, scoring


def _with_params(scorer: Any, params: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    """Return each named scorer with the params meant for it. A lone one is named "score"."""
    if (members := members_of(scorer)) is None:
        return {"score": (scorer, params)}
    if params and routing_enabled():
        routed = process_routing(scorer, "score", **params)
        return {name: (member, routed[name].score) for name, member in members.items()}
    return {
        name: (member, params if params and private(member, "_accept_sample_weight")() else {})
        for name, member in members.items()
    }


def _plainest(scorer: Any, params: dict[str, Any], models: Sequence[Any]) -> Any:
    """Swap a `score` method for the named scorer that it equals."""
    if not calls_score_method(scorer) or set(params) - {"sample_weight"}:
        return without_idle_positive(scorer)
    names = {plain_score(model) for model in models}
    return get_scorer(names.pop()) if len(names) == 1 and None not in names else scorer


def _with_positive(truth: Rows, calls: list[Any], objections: Objections) -> Rows:
    """Take the positive class from the first scorer that has one."""
    task = truth.task
    call = next((call for call in calls if scorer_positive(call) is not None), None)
    if not task.is_binary or call is None:
        return truth
    label, parts = scorer_positive(call), scorer_parts(call)
    if parts and "pos_label" not in parts.kwargs and task.positive is None:
        objections.findings.append(
            Finding(
                "assumed-positive-class",
                f"The labels are {show(task.labels)}, and the scoring takes {label!r} for the "
                "positive class.",
                {},
                "Name it: make_scorer(..., pos_label=...), or evaluate(pos_label=...).",
            )
        )
    with suppress(ValueError):
        task = task.with_positive(label)
    return replace(truth, task=task)
