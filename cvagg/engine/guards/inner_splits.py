"""Carry the design (groups, time) to the splits that a model makes of its own training rows.

Fit parameters cannot do this. Stacking passes none to its splitter, and most other
meta-estimators do so only under metadata routing, which changes the meaning of the user's own
parameters. So for the length of one fit, each inner `cv` is replaced by one that knows the design.
"""

import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise, takewhile
from numbers import Integral
from operator import is_not
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from ...core.columns import count_rows, index_of
from ...core.design import Finding
from ...core.fingerprint import fingerprint
from ..estimators import Part, class_names, is_search, parts_of, search_space, steps_of
from ..inputs import group_splitter, routing_enabled, unwrap
from .copied_rows import row_hashes

if TYPE_CHECKING:
    from ..plan import Plan

DESIGN = "cvagg_design"  # the fit parameter that `fit_model` takes for itself
# For these, cv=None does not stand for five folds.
NO_DEFAULT_FOLDS = {"RidgeCV", "RidgeClassifierCV", "ClassifierChain", "RegressorChain"}
# These fit their parts on the rows that they get, or on their own training folds, in that order.
KEEP_ROWS_AND_Y = {
    *("Pipeline", "FeatureUnion", "ColumnTransformer", "EarlyStopping", "AdaBoostClassifier"),
    *("VotingClassifier", "VotingRegressor", "StackingClassifier", "StackingRegressor"),
    *("CalibratedClassifierCV", "TunedThresholdClassifierCV", "FixedThresholdClassifier"),
    *("RFE", "RFECV", "SelectFromModel", "SequentialFeatureSelector", "ShippedModel"),
}
KEEP_ROWS = {
    *("OneVsRestClassifier", "OutputCodeClassifier", "TransformedTargetRegressor"),
    *("MultiOutputClassifier", "MultiOutputRegressor", "ClassifierChain", "RegressorChain"),
}
UNTRACED = (
    "The rows that reach it cannot be traced to the input, as happens behind a step that "
    "resamples them. Move that step inside the estimator that splits the rows, as in "
    "EarlyStopping(make_pipeline(sampler, model)). If there is none, give X and y an index."
)
NO_PARTITION = (
    "An inner cv must test each row once, unlike time folds. Give it a number, since it sees only "
    "training rows. To combine models in time order, pass their comparison to cvagg.blend."
)
# The way out of an error of another library, by a pattern of its words.
ADVICE = {
    "at least one dataset and eval metric|at least 1 validation dataset|non-empty 'eval_set'": (
        "cvagg.EarlyStopping(model) takes a validation set from the training rows."
    ),
    "only works for partitions|cover each sample index exactly once": NO_PARTITION,
}


class DesignReader:
    """Base of the estimators that set rows aside without a `cv`, and need the design to do so."""

    tracer: "RowTracer | None" = None  # set only while `fit_model` runs

    def __sklearn_clone__(self) -> Self:
        twin = super().__sklearn_clone__()  # type: ignore[misc]
        if self.tracer:  # a search within the fit clones it for each of its own folds
            twin.tracer = self.tracer
        return twin


def design_params(model: Any, plan: "Plan", params: Mapping[str, Any]) -> dict[str, Any]:
    """Add to a model's fit parameters what its inner splits need to know of each input row."""
    grouped, added = plan.rows.group is not None, {}
    if not grouped and not plan.folds.temporal:
        return dict(params)
    *earlier, (prefix, last) = steps_of(model)
    in_model, in_last = count_readers(model, grouped), count_readers(last, grouped)
    # Behind a sampler, `groups` would land on other rows.
    if grouped and not (in_last and any(hasattr(step, "fit_resample") for _, step in earlier)):
        if not routing_enabled():
            added = {f"{prefix}groups": plan.rows.groups} if is_search(last) else {}
        elif get_routing_for_object(model).consumes("fit", ["groups"]):
            added = {"groups": plan.rows.groups}
    if in_model:  # addressed to the last step, it leaves the steps before that free to be shared
        added[f"{prefix if in_last == in_model else ''}{DESIGN}"] = plan.row_design
    return {**added, **params}


def asked_of_fit(params: Mapping[str, Any], plan: "Plan") -> list[str]:
    """Name what the result of `design_params` gives to a model, in the user's terms."""
    design = "time" if plan.folds.temporal else "groups"
    return sorted({name.rpartition("__")[2].replace(DESIGN, design) for name in params})


def count_readers(model: Any, grouped: bool = False) -> int:
    """Count the parts that must be told the design. Without groups, those are cvagg's own."""
    parts = (part.estimator for part in parts_of(model))
    return sum(isinstance(p, DesignReader) or (grouped and _takes_splitter(p)) for p in parts)


def tuning_findings(model: Any, plan: "Plan") -> tuple[Finding, ...]:
    """Find a model's own folds that ignore the time or the groups. They see no test row.

    A search's `cv` is left as it is under time folds, since that is how it would be shipped.
    """
    temporal = plan.folds.temporal
    for part, _, holders, _ in parts_of(model) if temporal or plan.rows.group is not None else ():
        name, cv = type(part).__name__, vars(part).get("cv")
        stops = vars(part).get("early_stopping") is True
        stops &= not any(isinstance(holder, DesignReader) for holder in holders)
        if not temporal and (stops or (isinstance(cv, Integral) and not _takes_splitter(part))):
            message = (
                f"{name} splits its training rows in a way of its own, which divides groups, so it "
                "may learn what holds only within a group. The scores are still honest."
            )
            advice = (
                "For a booster, use cvagg.EarlyStopping. Otherwise fix the number of rounds."
                if stops
                else "Its cv must take a splitter, as TargetEncoder's does from scikit-learn 1.9."
            )
            return (Finding("inner-groups-divided", message, {"estimator": name}, advice),)
        if temporal and is_search(part) and isinstance(cv, Integral | None):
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
        _attach_tracers(model, X, y, RowTracer(design))
    try:
        model.fit(X, **own) if y is None else model.fit(X, y, **own)
    except Exception as error:
        for words, advice in ADVICE.items():
            if re.search(words, str(error)) and advice not in str(error):
                error.args = (f"{str(error).rstrip('.')}. {advice}",)
        raise
    finally:
        if design is not None:
            _detach_tracers(model)


def _takes_splitter(part: Any) -> bool:
    """Whether an estimator divides its rows by `cv`, and would accept any splitter there."""
    cv = vars(part).get("cv", "absent")
    if isinstance(cv, Integral) or (cv is None and NO_DEFAULT_FOLDS.isdisjoint(class_names(part))):
        allowed = getattr(part, "_parameter_constraints", {}).get("cv", ())
        return is_search(part) or "cv_object" in allowed
    return hasattr(cv, "get_n_splits")


def _attach_tracers(model: Any, X: Any, y: Any, tracer: "RowTracer") -> None:
    """Give a tracer to every part that splits rows by the design, or holds a part that does."""
    _detach_tracers(model)  # a pooled search inside another model has a design of its own
    everything = np.arange(len(tracer.design))
    tracer.register(X, y, [everything], [everything])
    for place in parts_of(model):
        part = place.estimator
        if isinstance(part, DesignReader):
            part.tracer = tracer.at(place)
        elif _takes_splitter(part) and (readers := count_readers(part, "group" in tracer.design)):
            is_panel = {"group", "time"} <= {*tracer.design}
            if is_panel and readers == 1 and isinstance(part.cv, Integral | None):
                continue  # it needs no groups, and may have its own way to draw so many folds
            models = [vars(part).get("estimator"), part]
            classifier = any(hasattr(e, "__sklearn_tags__") and is_classifier(e) for e in models)
            classifier |= vars(part).get("target_type") not in (None, "continuous")  # TargetEncoder
            part.cv = InnerSplitter(part.cv, tracer.at(place), classifier)


def _detach_tracers(model: Any) -> None:
    """Give every part, and every copy made of it, its own `cv` back."""
    for part, *_ in parts_of(model, fitted=True):
        if isinstance(part, DesignReader):
            vars(part).pop("tracer", None)
        # A search keeps it under a second name too, and with it every row's group and time.
        vars(part).update({k: v.given for k, v in vars(part).items() if type(v) is InnerSplitter})


def earlier_steps(part: Part) -> Iterator[Any]:
    """Yield the steps of pipelines that the rows pass through before they reach a part."""
    for holder, inner in pairwise([*part.holders, part.estimator]):
        steps = [step for _, step in holder.steps] if isinstance(holder, Pipeline) else []
        yield from takewhile(partial(is_not, inner), steps)


def _keeps_order(holder: Any) -> bool:
    """Whether an estimator is known to hand rows on as it got them, or as its splitter chose."""
    searches = is_search(holder) and "BaseSuccessiveHalving" not in class_names(holder)
    is_known = searches or type(holder).__name__ in KEEP_ROWS | KEEP_ROWS_AND_Y
    return is_known and (vars(holder).get("cv") is None or _takes_splitter(holder))


def names_rows(index: pd.Index | None) -> bool:
    """Whether an index would show a new order. Sorting and `reset_index` leave 0, 1, 2, ..."""
    return index is not None and index.is_unique and not index.equals(pd.RangeIndex(len(index)))


def _hashes(X: Any, y: Any) -> dict[str, np.ndarray]:
    """Hash each row's index label, features and truth, as far as they exist and can be read."""
    index = index_of(X, y)
    hashes = {} if index is None else {"index": pd.util.hash_pandas_object(index).to_numpy()}
    for kind, values in {"X": X, "y": y}.items():
        with suppress(TypeError, ValueError):
            hashes[kind] = row_hashes(values, np.arange(count_rows(values, kind)))
    return hashes


@dataclass(frozen=True, eq=False)
class RowTracer:
    """Finds which of the fit's training rows a nested estimator has been given.

    They are all the rows, or a training set that a splitter handed on. The same index or the
    same features prove which. Failing that, the estimators around the part must be known to keep
    rows in order, and the rows may then be any such set of their size.
    """

    design: pd.DataFrame  # each row's group and time
    # The fingerprints of each set, by the positions of its rows. All parts share this.
    known_sets: dict[bytes, set[str | None]] = field(default_factory=dict)
    in_order: bool = False
    same_y: bool = False  # then a set that was handed on with another `y` is ruled out

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # clones must see the sets that are added later

    def at(self, part: Part) -> Self:
        """Return the tracer for a part, with what its place in the model proves."""
        before = list(earlier_steps(part))
        for holder, inner in pairwise([*part.holders, part.estimator]):
            if is_search(holder):  # a candidate may take the place of any step
                candidates = search_space(holder) if inner is holder.estimator else holder
                before += [step.estimator for step in parts_of(candidates)]
        resampled = any(hasattr(step, "fit_resample") for step in before)
        in_order = not resampled and all(map(_keeps_order, part.holders))
        since_split = takewhile(lambda holder: not _takes_splitter(holder), reversed(part.holders))
        new_y = any(type(holder).__name__ in KEEP_ROWS for holder in since_split)
        return replace(self, in_order=in_order, same_y=in_order and not new_y)

    def register(self, X: Any, y: Any, matches: list[np.ndarray], trains: list[np.ndarray]) -> None:
        """Note the training sets that were drawn from X and y, whose rows are among `matches`."""
        hashes = _hashes(X, y)
        for train in trains:
            digests = {fingerprint(kind, values[train]) for kind, values in hashes.items()}
            for rows in matches:
                self.known_sets.setdefault(rows[train].tobytes(), set()).update(digests)

    def matches(self, X: Any, y: Any) -> list[np.ndarray]:
        """Return the positions of every known set that these rows may be."""
        n_bytes = count_rows(X, "X") * np.intp().itemsize
        sets = [rows for rows in list(self.known_sets) if len(rows) == n_bytes]
        possible = sets if self.in_order else []
        if len(possible) != 1:
            is_proof = {"index": names_rows(index_of(X, y)), "X": True, "y": self.same_y}
            digests = (fingerprint(*item) for item in _hashes(X, y).items() if is_proof[item[0]])
            proven = ([rows for rows in sets if d in self.known_sets[rows]] for d in digests)
            possible = next(filter(None, proven), possible)
        return [np.frombuffer(rows, dtype=np.intp) for rows in possible]

    def column(self, name: str, matches: list[np.ndarray]) -> np.ndarray | None:
        """Return groups or times that are valid whichever of the `matches` the rows are."""
        if name not in self.design or not matches:
            return None
        first, *others = (self.design[name].to_numpy()[rows] for rows in matches)
        if not others:
            return first
        if name == "time":
            order = np.argsort(first, kind="stable")
            return first if all((np.diff(time[order]) >= 0).all() for time in others) else None
        merged, before = pd.Series(np.arange(len(first))), None
        while not merged.equals(before):  # merge groups until no set has one that is divided
            before = merged
            for groups in (first, *others):
                merged = merged.groupby(groups, sort=False).transform("min")
        return merged.to_numpy()


class InnerSplitter:
    """Stands in for an estimator's `cv`, and supplies the groups of whichever rows it is given."""

    def __init__(self, given: Any, tracer: RowTracer, classifier: bool) -> None:
        self.given, self._tracer, self._classifier = given, tracer, classifier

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
        splitter, groups = self._choose(y, groups, self._tracer.matches(X, y))
        return int(splitter.get_n_splits(X, y, groups, **params))

    def split(self, X: Any, y: Any = None, groups: Any = None, **params: Any) -> Iterator[Any]:
        """Yield train and test positions, and note the training rows for the splitters within."""
        matches = self._tracer.matches(X, y)
        splitter, groups = self._choose(y, groups, matches)
        pairs = list(splitter.split(X, y, groups, **params))
        self._tracer.register(X, y, matches, [train for train, _ in pairs])
        return iter(pairs)

    def _choose(self, y: Any, groups: Any, matches: list[np.ndarray]) -> tuple[Any, Any]:
        """Return the splitter to ask, and the groups to give it."""
        tracer, cv = self._tracer, unwrap(self.given)
        groups = tracer.column("group", matches) if groups is None else groups
        splitter = check_cv(cv, y, classifier=self._classifier)
        if splitter is cv:
            wanted = get_routing_for_object(cv).consumes("split", ["groups"])
            if wanted and groups is None and "group" in tracer.design:
                raise ValueError(f"{cv!r} needs groups. {UNTRACED}")
            return cv, groups if wanted or not type(cv).__module__.startswith("sklearn.") else None
        if "time" in tracer.design:  # a panel, whose groups are on both sides by design
            return splitter, None
        if groups is None or (n_groups := len(pd.unique(np.asarray(groups)))) < 2:
            why = UNTRACED if groups is None else "Its rows cannot be told to be of two groups."
            warnings.warn(f"An inner cv={cv!r} divides groups. {why}", stacklevel=2)
            return splitter, None
        stratified = type(splitter).__name__ == "StratifiedKFold"
        return group_splitter(min(splitter.n_splits, n_groups), n_groups, stratified), groups
