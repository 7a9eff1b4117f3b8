"""`ShippedModel`: a model and the steps behind its result, as one scikit-learn estimator."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from ..core.calls import warn
from ..core.columns import (
    column_names,
    count_rows,
    index_of,
    read_numbers,
    refuse_rows,
    show,
    with_columns,
)
from ..core.design import Folds
from ..core.rows import Rows
from ..core.sklearn_private import private
from ..core.steps import (
    HORIZON,
    MEMBERS,
    USUAL_CUT,
    Conformal,
    Cut,
    OneAgainstRest,
    Rule,
    Step,
    task_before,
    trace,
)
from ..core.task import QUANTILES, Outputs, Task
from ..core.tasks import each_label, read_truth
from ..core.types import Estimator, PerRow
from ..engine.estimators import last_step, offsets_in, parts_of
from ..engine.guards.inner_splits import InnerSplitter, design_params, fit_model
from ..engine.inputs import check_rows, routing_enabled
from ..engine.plan import Plan
from ..engine.worker import outputs_of
from ..metrics.quantile_metrics import pinball
from ..temporal.times import read_times
from ..temporal.walk_forward import named_column
from .blends import as_members, features_by_name, mixed_output

ANY_TASK = Task()


def _gives(method: str) -> Callable[["ShippedModel"], bool]:
    """Make the check for `available_if`. After a blend or calibration there are no margins."""

    def check(self: "ShippedModel") -> bool:
        if any(step.source(method) for step in self.steps if not isinstance(step, OneAgainstRest)):
            return method == "predict_proba" and not self.task.is_regression
        return hasattr(getattr(self, "estimator_", self.estimator), method)

    return check


class ShippedModel(MetaEstimatorMixin, BaseEstimator):
    """A model, followed by the blend, calibration, cut-off or intervals validated with it.

    Get one from `CVResult.to_estimator`. Fitting refits the model and leaves the steps as they are.

    Parameters
    ----------
    estimator : estimator or dict
        The model or, for a blend, a `ShippedModel` for each member by name.
    task : object
        What was validated, with its labels and its positive class.
    steps : tuple, default ()
        The steps, in order.
    cost : dict, optional
        The prices of "tp", "fp", "fn" and "tn", if they were the same for every row.
    fit_params : tuple of str, default ()
        What the model's `fit` was given in validation, besides X and y.

    Attributes
    ----------
    estimator_ : estimator or dict
        The fitted copy of `estimator`.

    Examples
    --------
    >>> import cvagg
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> result = cvagg.evaluate(GaussianNB(), X, y).at_threshold(0.2, pos_label=2)
    >>> print(result.to_estimator(GaussianNB()).fit(X, y).rule)
    Predict 2 when its probability is 0.2 or more. Otherwise predict the best of the rest.
    """

    def __init__(
        self,
        estimator: Estimator | Mapping[Any, "ShippedModel"],
        task: Task,
        steps: tuple[Step, ...] = (),
        *,
        cost: Mapping[str, float] | None = None,
        fit_params: tuple[str, ...] = (),
    ) -> None:
        self.estimator = estimator
        self.steps = steps
        self.task = task
        self.cost = cost
        self.fit_params = fit_params

    def fit(
        self,
        X: PerRow,
        y: PerRow | None = None,
        sample_weight: PerRow | None = None,
        *,
        groups: PerRow | None = None,
        time: PerRow | str | None = None,
        **params: Any,
    ) -> Self:
        """Fit a copy of the model, or of each member of a blend.

        Parameters
        ----------
        X : array-like or dict
            Features or, where a blend's members take different ones, each one's by its name.
        y : array-like
            The truth, with the labels that were evaluated.
        sample_weight : array-like, optional
            Weights for the model's `fit`, or for that of a pipeline's last step.
        groups : array-like, optional
            Rows that belong together, for a model that splits its rows, as a search does.
        time : array-like or str, optional
            Each row's time, or the name of a column or index level of X, for `EarlyStopping`.
        **params
            Other arguments for `fit`. As `name__argument`, they go to one member of a blend.

        Returns
        -------
        self
        """
        if y is None and get_tags(self).target_tags.required:
            raise ValueError("This model requires y to be passed, but the target y is None.")
        params |= {"sample_weight": sample_weight, "groups": groups, "time": time}
        params = {name: value for name, value in params.items() if value is not None}
        if isinstance(self.estimator, Mapping):
            members, features = clone(self.estimator), features_by_name(X, self.estimator)
            self.estimator_: Any = {
                name: member.fit(features[name], y, **_params_for(name, members, params))
                for name, member in members.items()
            }
            self.source_task_ = self._checked(_first(self.estimator_).task_)
        else:
            task, self.truth_shape_ = self._task_of(y)
            self.source_task_ = self._checked(task)
            self.estimator_ = self._fitted_copy(X, y, params)
        self.columns_ = column_names(X)
        self.steps_ = _among_all_classes(self.steps, self.source_task_)
        is_one_class = any(isinstance(step, OneAgainstRest) for step in self.steps_)
        self.task_: Task = self.task if is_one_class or self.task.quantiles else self.source_task_
        return self

    def _task_of(self, y: Any) -> tuple[Task, tuple[int, ...]]:
        """Return the task that the model is fitted for, and the shape of one row's truth."""
        if y is None or not self.task.is_pooled:
            return ANY_TASK, ()
        kind = "regression" if self.task.is_regression else "classification"
        task, truth = read_truth(y, "y", task=kind)
        if self._predicted_levels:
            task = task_before(self.steps, self.task)
        return task, truth.shape[1:]

    def _checked(self, found: Task) -> Task:
        """Refuse labels that the steps were not made for, and add any class that `y` lacks."""
        task = task_before(self.steps, self.task)
        own, known = found.labels.tolist(), task.labels.tolist()
        if not (self.steps and known):
            return found
        if task.is_multilabel:  # an array's columns go by position
            by_position = [*range(len(known))] in (own, known) and len(own) == len(known)
            fits = found.is_multilabel and (own == known or by_position)
        else:
            fits = found.has_classes and set(own) <= set(known)
        if not fits:
            raise ValueError(
                f"This model was made for {show(known)}, but y has {show(found.labels)}. "
                "Fit on the labels that were evaluated."
            )
        return found.including(task.labels)

    def _fitted_copy(self, X: Any, y: Any, params: dict[str, Any]) -> Any:
        """Fit as a fold does, so that groups and time reach the model's own splits."""
        model = clone(self.estimator)
        if offsets := offsets_in(model, params):
            raise ValueError(
                f"The fit parameter {offsets[0]!r} is needed to predict too, but reaches only fit. "
                "Make it a column of X that your model reads."
            )
        given = {name.rpartition("__")[2] for name in params}
        if _knows_design(model):
            given |= {"groups", "time"}
        if missing := [name for name in self.fit_params if name not in given]:
            warn(
                f"{type(model).__name__} was validated with {show(missing)}, and is another model "
                f"without. Pass {missing[0]}= to fit."
            )
        groups, time = params.pop("groups", None), named_column(X, params.pop("time", None), "time")
        X, y = indexable(X, y)
        check_rows(X, y, params, groups=groups, time=time)
        if "sample_weight" in params and not routing_enabled():
            params[f"{last_step(model)[0]}sample_weight"] = params.pop("sample_weight")
        design = {k: v for k, v in {"groups": groups, "time": time}.items() if v is not None}
        params |= {name: design[name] for name in design if has_fit_parameter(model, name)}
        rows = Rows.of(ANY_TASK, np.empty((count_rows(X, "X"), 0)), groups=groups)
        rows = replace(rows, time=None if time is None else read_times(time, "time"))
        folds = replace(Folds.numbered(1), temporal=time is not None)
        fit_model(model, X, y, design_params(model, Plan(rows, [], folds, None), params))
        return model

    def _check_fitted(self) -> None:
        if not hasattr(self, "task_"):  # `check_is_fitted` reads tags, which is slow for each call
            raise NotFittedError("This ShippedModel is not fitted yet. Call fit(X, y) first.")

    def _answer(self, X: Any, method: str) -> np.ndarray:
        """Return an output in the form that scikit-learn's method of that name gives it."""
        self._check_fitted()
        # Intervals leave the predictions as they are.
        if not (steps := tuple(s for s in self.steps_ if not isinstance(s, Conformal))):
            return getattr(self.estimator_, method)(with_columns(X, self.columns_))
        name = QUANTILES if self.source_task_.quantiles else method
        outputs = _replay(self, steps, X, name)
        values = outputs.values[name]
        if method == "predict":
            return outputs.task.decoded(values)
        return each_label(values, method) if method == "predict_proba" else values

    def predict(self, X: PerRow) -> np.ndarray:
        """Predict labels, values or the model's own quantiles for the rows of X."""
        return self._answer(X, "predict")

    @available_if(lambda self: len(self.task.quantiles) > 1)
    def predict_interval(self, X: PerRow, horizon: PerRow | int | None = None) -> np.ndarray:
        """Predict the conformal interval or, without one, the model's outermost quantiles.

        Parameters
        ----------
        X : array-like or dict
            New rows.
        horizon : int or array-like, optional
            For intervals that were learnt on time folds, how many steps ahead each row lies,
            from 1. Without it, they hold their share over all horizons together.

        Returns
        -------
        numpy.ndarray
            The lower and the upper end of each row's interval, of shape `(rows, 2)`.
        """
        self._check_fitted()
        if horizon is not None:
            if not _has_horizons(self):
                raise ValueError(
                    "These intervals were not learnt on time folds. Leave horizon out."
                )
            ahead = _read_horizon(horizon, count_rows(_first(X), "X"))
            if index_of(horizon) is not None:
                check_rows(_first(X), None, {}, horizon=horizon)
            horizon = ahead
        return self.task.ends(_replay(self, self.steps_, X, QUANTILES, horizon).values[QUANTILES])

    @available_if(_gives("predict_proba"))
    def predict_proba(self, X: PerRow) -> np.ndarray:
        """Predict each class's probability for the rows of X."""
        return self._answer(X, "predict_proba")

    @available_if(_gives("decision_function"))
    def decision_function(self, X: PerRow) -> np.ndarray:
        """Predict the model's own margins for the rows of X."""
        return self._answer(X, "decision_function")

    def score(self, X: PerRow, y: PerRow, sample_weight: PerRow | None = None) -> float:
        """Return the accuracy, the R² or, for quantiles, minus the pinball loss on X and y."""
        if levels := self._predicted_levels:
            quantiles = np.reshape(self.predict(X), (-1, len(levels)))
            losses = pinball(read_numbers(y, "y")[:, None], quantiles, np.array(levels))
            return -float(np.average(losses, weights=sample_weight))
        metric = r2_score if get_tags(self).estimator_type == "regressor" else accuracy_score
        predicted = self.predict(X)
        return float(metric(as_predicted(self, y), predicted, sample_weight=sample_weight))

    @property
    def _predicted_levels(self) -> tuple[float, ...]:
        """The quantiles that `predict` gives, which `evaluate` then need not be told."""
        return task_before(self.steps, self.task).quantiles

    @property
    def rule(self) -> Rule | None:
        """How the labels follow from the scores, or `None` if there is no cut-off."""
        steps = getattr(self, "steps_", self.steps)
        return next((step.rule for step in steps if isinstance(step, Cut)), None)

    @property
    def pos_label(self) -> Any:
        """The positive class of the validation, or `None`."""
        match self.steps:
            case (*_, OneAgainstRest(label=label), Cut()):
                return label
        return self.task.pos_label

    @property
    def classes_(self) -> np.ndarray:
        """The labels, in the order of the columns of `predict_proba`."""
        has_own = self.steps and len(self.task_.labels)
        return self.task_.labels if has_own else _first(self.estimator_).classes_

    @property
    def n_features_in_(self) -> int:
        """The number of columns of X in `fit`."""
        return _first(self.estimator_).n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns of X in `fit`."""
        if not (self.columns_ and all(isinstance(name, str) for name in self.columns_)):
            raise AttributeError("X had no names for its columns.")
        return np.array(self.columns_, dtype=object)

    def __repr__(self, *args: Any, **options: Any) -> str:
        return f"ShippedModel({self.estimator!r}, steps={[step.kind for step in self.steps]})"

    @available_if(lambda self: isinstance(self.estimator, Mapping))
    def _sk_visual_block_(self) -> Any:
        """Draw a blend's members side by side, as scikit-learn draws those of a voting model."""
        block, members = private("pipeline", "_VisualBlock"), cast(Mapping, self.estimator)
        return block("parallel", [*members.values()], names=[*map(str, members)])

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(_first(self.estimator)))
        tags.transformer_tags, tags.array_api_support, tags.requires_fit = None, False, True
        if self.steps and not self.task.is_regression:
            tags.estimator_type = "classifier"
            tags.classifier_tags = tags.classifier_tags or ClassifierTags()
        return tags


def _replay(
    model: ShippedModel, steps: tuple[Step, ...], X: Any, name: str, horizon: Any = None
) -> Outputs:
    """Ask the estimator, or each member, for what the steps need for an output, and apply them."""
    steps, sources = trace(steps, [name])
    task, X = model.source_task_, with_columns(X, model.columns_)
    if sources == [MEMBERS]:
        features, members = features_by_name(X, model.estimator_), model.estimator_.items()
        mixed = mixed_output(task)
        each = [_replay(own, own.steps_, features[key], mixed, horizon) for key, own in members]
        outputs = as_members(task, each)
    else:
        rows = Rows(task, np.empty((0, *model.truth_shape_)))
        outputs = outputs_of(model.estimator_, X, sources, rows)
    for step in steps:
        if horizon is not None and isinstance(step, Conformal):
            outputs = outputs.with_values(HORIZON, horizon)
        outputs = step.transform(outputs)
    return outputs


def _has_horizons(model: ShippedModel) -> bool:
    """Whether its intervals, or those of a blend's member, were learnt for each horizon."""
    members = model.estimator.values() if isinstance(model.estimator, Mapping) else ()
    own = (isinstance(step, Conformal) and step.by_horizon for step in model.steps)
    return any(own) or any(map(_has_horizons, members))


def as_predicted(model: ShippedModel, y: Any) -> Any:
    """Restate a truth as `predict` has it: columns in its order, and one class as True."""
    if isinstance(model.estimator_, Mapping):
        y = as_predicted(_first(model.estimator_), y)
    task, columns = model.source_task_, column_names(y)
    names = task.labels.tolist() if task.is_multilabel else list(task.columns)
    if columns and set(columns) == set(names):
        y = y[names]
    one = next((step for step in model.steps_ if isinstance(step, OneAgainstRest)), None)
    if one is None or y is None:
        return y
    own, truth = read_truth(y, "y", task="classification")
    if own.labels.dtype == bool or (task.codes(own.labels) < 0).all():
        return y  # it is True and False already, or will be refused
    outputs = Outputs(own, {"predict": truth}).under(own.including(task.labels))
    return pd.Series(one.transform(outputs).values["predict"] > 0, index_of(y))


def _read_horizon(horizon: Any, n_rows: int) -> np.ndarray:
    """Give each row its number of steps ahead."""
    ahead = read_numbers(np.full(n_rows, horizon) if np.ndim(horizon) == 0 else horizon, "horizon")
    if ahead.shape != (n_rows,):
        raise ValueError(f"horizon must be one number, or one for each of the {n_rows:,} rows.")
    fix = "Count whole steps ahead, from 1."
    refuse_rows((ahead < 1) | (ahead % 1 > 0), ahead, "horizon", "an impossible value", fix)
    return ahead


def _first(estimator: Any) -> Any:
    """Return a model or an X, or that of a blend's first member."""
    return next(iter(estimator.values())) if isinstance(estimator, Mapping) else estimator


def _params_for(name: Any, members: Mapping[Any, Any], params: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fit parameters that name this member, and those that name none."""
    others = tuple(f"{other}__" for other in members if other != name)
    return {k.removeprefix(f"{name}__"): v for k, v in params.items() if not k.startswith(others)}


def _knows_design(model: Any) -> bool:
    """Whether the model is being fitted within a fold, which has given it the groups and times."""
    states = (vars(part.estimator) for part in parts_of(model))
    return any("tracer" in own or isinstance(own.get("cv"), InnerSplitter) for own in states)


def _among_all_classes(steps: tuple[Step, ...], task: Task) -> tuple[Step, ...]:
    """Restate a last cut of one class against the rest, so that it predicts the original labels."""
    match steps:
        case (*earlier, OneAgainstRest(label=label), Cut() as cut):
            code = task.code(label)
            if not task.is_multilabel:
                return *earlier, replace(cut, positive=code)
            cuts = [USUAL_CUT[cut.method]] * len(task.labels)
            cuts[code] = cut.parameters[0]
            return *earlier, replace(cut, parameters=tuple(cuts), positive=None)
    return steps
