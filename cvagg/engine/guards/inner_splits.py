"""Carry the design (groups, time) to the splits that a model makes of its own training rows.

Fit parameters cannot do this. Stacking passes none to its splitter, and most other
meta-estimators do so only under metadata routing, which changes the meaning of the user's own
parameters. So for the length of one fit, each inner `cv` is replaced by one that knows the design.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from ...core.columns import count_rows
from ...core.findings import Finding
from ..estimators import class_names, is_search, last_step, parts_of
from ..routing import routing_enabled
from ..splitters import group_splitter, unwrap
from .recoding import ranks, recodes

if TYPE_CHECKING:
    from ..plan import Plan

DESIGN = "cvagg_design"  # the fit parameter that `fit_model` takes for itself
# For these, cv=None does not stand for five folds.
NO_FOLDS_BY_DEFAULT = {"RidgeCV", "RidgeClassifierCV", "ClassifierChain", "RegressorChain"}
UNTRACED = (
    "The rows that reach it cannot be traced to the input, as happens behind a step that "
    "resamples them. Move that step inside the estimator that splits the rows, as in "
    "EarlyStopping(make_pipeline(sampler, model))."
)
# What LightGBM, XGBoost and CatBoost say when they are to stop early, and have no rows for it.
NO_VALIDATION_SET = re.compile(
    "at least one dataset and eval metric|at least 1 validation dataset|non-empty 'eval_set'"
)
USE_EARLY_STOPPING = "cvagg.EarlyStopping(model) takes a validation set from the training rows."


class DesignReader:
    """Base of the estimators that set rows aside without a `cv`, and need the design to do so."""

    known_rows: "KnownRows | None" = None  # set only while `fit_model` runs

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self.known_rows:  # a search within the fit clones it for each of its own folds
            twin.known_rows = self.known_rows
        return twin


def design_params(model: Any, plan: "Plan", params: Mapping[str, Any]) -> dict[str, Any]:
    """Add to a model's fit parameters what its inner splits need to know of each input row."""
    grouped, added = plan.truth.group is not None, {}
    if not grouped and not plan.folds.temporal:
        return dict(params)
    prefix, last = last_step(model)
    if grouped and routing_enabled():
        if get_routing_for_object(model).consumes("fit", ["groups"]):
            added["groups"] = plan.groups
    elif grouped and is_search(last):
        added[f"{prefix}groups"] = plan.groups
    if needy := _needing(model, grouped):
        # Addressed to the last step, it leaves the steps before that free to be shared.
        only_last = len(needy) == len(_needing(last, grouped))
        added[f"{prefix if only_last else ''}{DESIGN}"] = plan.row_design
    return {**added, **params}


def reads_design(model: Any) -> bool:
    """Whether a model holds one of cvagg's own estimators that set rows aside by the design."""
    return bool(_needing(model, grouped=False))


def tuning_findings(model: Any, plan: "Plan") -> tuple[Finding, ...]:
    """Find a search within time folds that tunes on plain folds.

    Its `cv` is left as it is: it sees no test row, and it is how the model would be shipped.
    """
    for part in filter(is_search, parts_of(model) if plan.folds.temporal else ()):
        if part.cv is None or isinstance(part.cv, Integral):
            name = type(part).__name__
            message = (
                f"The folds follow time, but {name} tunes on folds that do not, so it may choose "
                "settings that only fill gaps well. The scores are still honest."
            )
            advice = "Give it time folds too, such as cv=cvagg.WalkForward('date')."
            return (Finding("tuned-out-of-time", message, {"search": name}, advice),)
    return ()


def fit_model(model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> None:
    """Fit a model, which may take no `y`, with parameters that may come from `design_params`."""
    own = {name: value for name, value in params.items() if not name.endswith(DESIGN)}
    design = next((params[name] for name in params if name not in own), None)
    if design is not None:
        _bind(model, KnownRows(design, y))
    try:
        model.fit(X, **own) if y is None else model.fit(X, y, **own)
    except Exception as error:
        if NO_VALIDATION_SET.search(str(error)) and USE_EARLY_STOPPING not in str(error):
            error.args = (f"{str(error).rstrip('.')}. {USE_EARLY_STOPPING}",)
        raise
    finally:
        if design is not None:
            _release(model)


def _needing(model: Any, grouped: bool) -> list[Any]:
    return [
        part
        for part in parts_of(model)
        if isinstance(part, DesignReader) or (grouped and _takes_splitter(part))
    ]


def _takes_splitter(part: Any) -> bool:
    """Whether an estimator divides its rows by `cv`, and would accept any splitter there."""
    cv = vars(part).get("cv", "absent")
    if cv is None and NO_FOLDS_BY_DEFAULT.intersection(class_names(part)):
        return False
    if cv is None or isinstance(cv, Integral):
        allowed = getattr(part, "_parameter_constraints", {}).get("cv", ())
        return is_search(part) or "cv_object" in allowed
    return hasattr(cv, "get_n_splits")


def _bind(model: Any, known: "KnownRows") -> None:
    _release(model)  # a pooled search inside another model has a design of its own
    for part in list(parts_of(model)):
        if isinstance(part, DesignReader):
            part.known_rows = known
        elif _takes_splitter(part) and _needing(part, "group" in known.design):
            judged = [vars(part).get("estimator"), part]
            classifier = any(hasattr(e, "__sklearn_tags__") and is_classifier(e) for e in judged)
            part.cv = InnerSplitter(part.cv, known, classifier)


def _release(model: Any) -> None:
    """Give every part, and every copy made of it, its own `cv` back."""
    for part in parts_of(model, fitted=True):
        if isinstance(part, DesignReader):
            vars(part).pop("known_rows", None)
        elif isinstance(vars(part).get("cv"), InnerSplitter):
            part.cv = part.cv.given


class KnownRows:
    """The design of one fit's rows, and each subset of them that a splitter has handed on."""

    def __init__(self, design: pd.DataFrame, y: Any) -> None:
        self.design = design
        self._truth = None if y is None else ranks(y)
        self._subsets: dict[int, dict[bytes, np.ndarray]] = {}  # by size, without duplicates
        self.add(np.arange(len(design)))

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # clones must see the subsets that are added later

    def add(self, rows: np.ndarray) -> None:
        """Note that a model may be fitted on these rows."""
        self._subsets.setdefault(len(rows), {})[rows.tobytes()] = rows

    def matches(self, X: Any, y: Any) -> list[np.ndarray]:
        """Return the subsets that these rows can be. Earlier steps change X, so `y` decides."""
        subsets = list(self._subsets.get(count_rows(X, "X"), {}).values())
        if y is None or self._truth is None:
            return subsets
        seen = ranks(y)[:, 0]
        return [rows for rows in subsets if any(recodes(seen, c) for c in self._truth[rows].T)]

    def column(self, name: str, matches: list[np.ndarray]) -> np.ndarray | None:
        """Return the rows' groups or times, if they hold for every subset that the rows can be."""
        if name not in self.design or not matches:
            return None
        first, *others = (self.design[name].to_numpy()[rows] for rows in matches)
        if name == "time":
            order = np.argsort(first, kind="stable")
            return first if all((np.diff(time[order]) >= 0).all() for time in others) else None
        return _joined([first, *others]) if others else first


def _joined(groupings: list[np.ndarray]) -> np.ndarray:
    """Merge groups until none of any of the groupings is divided."""
    merged, before = pd.Series(np.arange(len(groupings[0]))), None
    while not merged.equals(before):
        before = merged
        for groups in groupings:
            merged = merged.groupby(groups, sort=False).transform("min")
    return merged.to_numpy()


class InnerSplitter:
    """Stands in for an estimator's `cv`, and supplies the groups of whichever rows it is given."""

    def __init__(self, given: Any, known: KnownRows, classifier: bool) -> None:
        self.given, self._known, self._classifier = given, known, classifier

    def __repr__(self) -> str:
        return repr(self.given)

    def get_metadata_routing(self) -> Any:
        """Request what the given splitter requests."""
        return get_routing_for_object(check_cv(self.given))

    def timeline(self, X: Any) -> Any:
        """Return the given splitter's times and fold names, if it has any."""
        splitter = unwrap(self.given)
        return splitter.timeline(X) if hasattr(splitter, "timeline") else None

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None, **params: Any) -> int:
        """Return the number of folds."""
        if X is None:
            return int(check_cv(self.given).get_n_splits(X, y, groups, **params))
        splitter, groups = self._choose(y, groups, self._known.matches(X, y))
        return int(splitter.get_n_splits(X, y, groups, **params))

    def split(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Iterator[Any]:
        """Yield train and test positions, and note the training rows for the splitters within."""
        matches = self._known.matches(X, y)
        splitter, groups = self._choose(y, groups, matches)
        pairs = list(splitter.split(X, y, groups, **params))
        for rows in matches:
            for train, _ in pairs:
                self._known.add(rows[train])
        return iter(pairs)

    def _choose(self, y: Any, groups: Any, matches: list[np.ndarray]) -> tuple[Any, Any]:
        """Return the splitter to ask, and the groups to give it."""
        known, cv = self._known, unwrap(self.given)
        groups = known.column("group", matches) if groups is None else groups
        splitter = check_cv(cv, y, classifier=self._classifier)
        if splitter is cv:
            wanted = get_routing_for_object(cv).consumes("split", ["groups"])
            if wanted and groups is None and "group" in known.design:
                raise ValueError(f"{cv!r} needs groups. {UNTRACED}")
            return cv, groups if wanted or not type(cv).__module__.startswith("sklearn.") else None
        if "time" in known.design:  # a panel, whose groups are on both sides by design
            return splitter, None
        if groups is None or (n_groups := len(pd.unique(np.asarray(groups)))) < 2:
            why = UNTRACED if groups is None else "Its rows cannot be told to be of two groups."
            warnings.warn(f"An inner cv={cv!r} divides groups. {why}", stacklevel=2)
            return splitter, None
        stratified = type(splitter).__name__ == "StratifiedKFold"
        return group_splitter(min(splitter.n_splits, n_groups), n_groups, stratified), groups
