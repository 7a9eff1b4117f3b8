"""`EarlyStopping`: stop a booster on validation rows that are taken from its training rows."""

import re
import warnings
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags, indexable
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from ..core.columns import as_array, count_rows, encode, has_fractions
from ..core.rows import check_aligned
from ..core.sklearn_private import take_rows
from ..core.types import Estimator, PerRow
from ..temporal.times import instants, read_times
from ..temporal.walk_forward import named_column
from .estimators import (
    class_names,
    copy_unfitted,
    fit_transform,
    is_passthrough,
    last_step,
    offsets_in,
    params_of,
    steps_of,
)
from .guards.inner_splits import UNTRACED, DesignReader
from .spec import take_params

BOOSTERS = {"LGBMModel", "XGBModel", "CatBoost", "BaseHistGradientBoosting"}  # their base classes
ABOUT_VALIDATION_ROWS = re.compile(r"eval_(set|X|y|sample_weight|init_score)|\w+_(val|eval_set)")
INNER_TAGS = (
    *("estimator_type", "classifier_tags", "regressor_tags"),
    *("input_tags", "target_tags", "no_validation"),
)
# LightGBM's other names for a setting. If several are given, the first wins.
BOOSTING = ("boosting", "boost", "boosting_type")
UNBALANCE = ("is_unbalance", "unbalance", "unbalanced_sets")
OBJECTIVE = ("app", "loss", "application", "objective_type", "objective")
# Only these objectives of LightGBM and XGBoost heed `scale_pos_weight`. None is the default.
SCALE_POSITIVES = (None, "binary", "binary:logistic", "binary:logitraw", "reg:logistic")


class _Data(NamedTuple):
    """Some rows as a step receives them, with their share of the step's fit parameters."""

    X: Any
    y: Any
    params: dict[str, Any]


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "model_", self.model), method)


class EarlyStopping(DesignReader, MetaEstimatorMixin, BaseEstimator):
    """Stop a booster early, on validation rows that are taken from the rows it is fitted on.

    The validation rows are stratified for classes. Wherever cvagg runs the folds,
    they are whole groups if there are groups, and the latest rows under time folds.

    Parameters
    ----------
    model : estimator
        A classifier or regressor of LightGBM, XGBoost or CatBoost, a `HistGradientBoosting*`, or
        a pipeline that ends in one. Its own number of rounds is the upper limit. Earlier steps
        are fitted without the validation rows.
    fraction : float, default 0.2
        The share of the rows to validate on.
    patience : int, default 50
        Stop after this many rounds without a better validation score. It takes the place of the
        booster's own number. Its other settings for stopping, such as a least gain, still hold.

    Attributes
    ----------
    model_ : estimator
        The fitted copy of `model`. It predicts with the rounds up to the best.
    best_iteration_ : int
        The number of those rounds, counted from 1 for every library.

    Examples
    --------
    >>> from lightgbm import LGBMClassifier
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = EarlyStopping(LGBMClassifier(n_estimators=5000, verbose=-1), patience=10)
    >>> model.fit(X, y).best_iteration_ < 200
    True
    """

    # Under metadata routing, these need no `set_fit_request`.
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True, "time": True}

    def __init__(self, model: Estimator, *, fraction: float = 0.2, patience: int = 50) -> None:
        self.model = model
        self.fraction = fraction
        self.patience = patience

    def fit(
        self,
        X: PerRow,
        y: PerRow,
        sample_weight: PerRow | None = None,
        *,
        groups: PerRow | None = None,
        time: PerRow | str | None = None,
        **params: Any,
    ) -> Self:
        """Set validation rows aside, and fit on the others until the score stops improving.

        Parameters
        ----------
        X, y : array-like
            Features and truth.
        sample_weight : array-like, optional
            Weights for the booster, in training and in validation.
        groups : array-like, optional
            Rows that belong together. Whole groups are set aside.
        time : array-like or str, optional
            Each row's time, or the name of a column or index level of X. The latest rows are set
            aside, whatever their groups.
        **params
            Other arguments for the booster's `fit`, or as `step__name` for a pipeline's step.

        Returns
        -------
        self
        """
        _check_booster(last_step(self.model)[1])
        if not isinstance(self.fraction, Real) or not 0 < self.fraction < 1:
            raise ValueError(f"fraction must be between 0 and 1, not {self.fraction!r}.")
        if not isinstance(self.patience, Integral) or self.patience < 1:
            raise ValueError(f"patience must be a whole number from 1 up, not {self.patience!r}.")
        if y is None:
            raise ValueError("EarlyStopping requires y to be passed, but the target y is None.")
        time = named_column(X, time, "time")
        X, y, sample_weight, groups, time = indexable(X, y, sample_weight, groups, time)
        check_aligned(X=X, y=y, sample_weight=sample_weight, groups=groups, time=time)
        held = self._validation_mask(X, y, groups, time)
        model = copy_unfitted(self.model)
        *steps, (prefix, booster) = (s for s in steps_of(model) if not is_passthrough(s[1]))
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        params = {key if "__" in key else prefix + key: value for key, value in params.items()}
        if unknown := [key for key in params if not key.startswith((prefix, *dict(steps)))]:
            raise ValueError(f"The fit parameter {unknown[0]!r} names no step of the model.")
        train, valid = (
            _Data(take_rows(X, rows), take_rows(y, rows), take_params(params, rows, len(held)))
            for rows in (np.flatnonzero(~held), np.flatnonzero(held))
        )
        for name, step in steps:
            train, valid = _apply_step(step, name, train, valid)
        train, valid = (d._replace(params=params_of(prefix, d.params)) for d in (train, valid))
        self.best_iteration_ = _fit_booster(booster, train, valid, int(self.patience))
        self._offsets: list[str] = offsets_in(booster, train.params)
        self.model_: Any = model
        return self

    def _validation_mask(self, X: Any, y: Any, groups: Any, time: Any) -> np.ndarray:
        time = None if time is None else instants(read_times(time, "time"))
        if tracer := self.tracer:
            matches = tracer.matches(X, y)
            time = tracer.column("time", matches) if time is None else time
            groups = tracer.column("group", matches) if groups is None else groups
            if time is None and (groups is None or "time" in tracer.design):
                raise ValueError(f"EarlyStopping needs its rows' groups or times. {UNTRACED}")
        has_classes = is_classifier(self) and as_array(y, "y").ndim == 1
        classes = encode(y, "y")[1] if has_classes else None
        if has_classes and has_fractions(np.asarray(as_array(y, "y"))):
            raise ValueError("y is continuous, and the model is a classifier. Use a regressor.")
        groups = None if groups is None else encode(groups, "groups")[1]
        held = _set_aside(count_rows(X, "X"), self.fraction, classes, groups, time)
        if tracer and isinstance(self.model, Pipeline):  # its steps may split these rows again
            tracer.register(X, y, matches, [np.flatnonzero(~held)])
        return held

    def _answer(self, method: str, X: PerRow) -> np.ndarray:
        check_is_fitted(self, "model_")
        if self._offsets:
            raise ValueError(
                f"The booster was fitted with {self._offsets[0]}, which its predictions need too. "
                "Predict with the booster itself, model_, and apply the new rows' offsets."
            )
        return getattr(self.model_, method)(X)

    def predict(self, X: PerRow) -> np.ndarray:
        """Predict labels or values for the rows of X."""
        return self._answer("predict", X)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: PerRow) -> np.ndarray:
        """Predict each class's probability for the rows of X."""
        return self._answer("predict_proba", X)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: PerRow) -> np.ndarray:
        """Predict margins for the rows of X."""
        return self._answer("decision_function", X)

    def score(self, X: PerRow, y: PerRow, sample_weight: PerRow | None = None) -> float:
        """Return the accuracy of a classifier, or the R² of a regressor, on X and y."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    classes_ = property(
        attrgetter("model_.classes_"), doc="The labels, in `predict_proba`'s order."
    )
    n_features_in_ = property(attrgetter("model_.n_features_in_"), doc="The number of columns.")
    feature_names_in_ = property(attrgetter("model_.feature_names_in_"), doc="The columns' names.")

    def __sklearn_tags__(self) -> Tags:
        inner = deepcopy(get_tags(self.model))
        return replace(super().__sklearn_tags__(), **{n: getattr(inner, n) for n in INNER_TAGS})


def _set_aside(n_rows: int, fraction: float, classes: Any, groups: Any, time: Any) -> np.ndarray:
    """Mark about `fraction` of the rows: the latest, or whole groups, or a share of each class.

    `classes` and `groups` are codes from 0, and `time` is numbers. Training keeps every class.
    """
    units = np.arange(n_rows) if groups is None or time is not None else groups
    if time is not None:
        times, counts = np.unique(time, return_counts=True)
        n_later = n_rows - np.cumsum(counts)[:-1]  # after each cut between two instants
        held = time > times[np.argmin(abs(n_later - fraction * n_rows)) if len(n_later) else 0]
    elif not (held := _draw_units(units, fraction, classes)).any():
        held = _draw_units(units, fraction, None)  # each stratum is one group
    if classes is not None:
        held &= ~np.isin(units, units[~np.isin(classes, classes[~held])])
    if not held.any():
        unit = "times" if time is not None else "samples" if groups is None else "groups"
        count = len(np.unique(units if time is None else time))
        raise ValueError(
            f"There are too few {unit} (n_{unit}={count}) to set some aside for validation and "
            "keep every class in training. Use more data, or a fixed number of rounds."
        )
    return held


def _draw_units(units: np.ndarray, fraction: float, classes: np.ndarray | None) -> np.ndarray:
    """Draw whole units from each stratum: at least one, and never all."""
    sizes = np.bincount(units)
    strata = np.zeros(len(sizes), dtype=np.intp)
    if classes is not None:  # a unit goes with the rarest class in it
        rarity = np.argsort(np.argsort(-np.bincount(classes), kind="stable"))
        np.maximum.at(strata, units, rarity[classes])
    # A fixed seed, so that a seeded model stays reproducible.
    order = np.random.default_rng(0).permutation(len(sizes))
    # A unit that alone exceeds the fraction is a last resort, the smallest first.
    order = order[np.argsort((sizes * (sizes > fraction * len(units)))[order], kind="stable")]
    by_stratum = pd.Series(sizes[order]).groupby(strata[order])
    end, total = by_stratum.cumsum().to_numpy(), by_stratum.transform("sum").to_numpy()
    wanted = (end == sizes[order]) | (end - sizes[order] / 2 <= fraction * total)
    return np.isin(units, order[wanted & (end < total)])


def _apply_step(step: Any, prefix: str, train: _Data, valid: _Data) -> tuple[_Data, _Data]:
    """Fit a step on the training rows, and apply it to both. A sampler leaves validation alone."""
    params = params_of(prefix, train.params)
    if not hasattr(step, "fit_resample"):
        X = fit_transform(step, train.X, train.y, params)
        return train._replace(X=X), valid._replace(X=step.transform(valid.X))
    X, y = step.fit_resample(train.X, train.y, **params)
    if hasattr(step, "sample_indices_"):
        return _Data(X, y, take_params(train.params, step.sample_indices_, len(train.y))), valid
    if any(key.endswith("sample_weight") and not key.startswith(prefix) for key in train.params):
        raise ValueError(
            f"{type(step).__name__} makes new rows, which have no sample_weight. Use the weights "
            "or the sampler, not both."
        )
    return _Data(X, y, train.params), valid


def _check_booster(booster: Any) -> None:
    """Refuse a model that cannot be stopped early."""
    is_booster = not BOOSTERS.isdisjoint(class_names(booster))
    if not (is_booster and (is_classifier(booster) or is_regressor(booster))):
        raise TypeError(
            "EarlyStopping takes a classifier or regressor of LightGBM, XGBoost or CatBoost, "
            "a HistGradientBoosting model, or a pipeline that ends in one, not a "
            f"{type(booster).__name__}. Any other wrapper goes outside, as in "
            "TransformedTargetRegressor(EarlyStopping(booster))."
        )
    if _setting(booster, *BOOSTING, "booster") in ("dart", "gblinear"):
        raise ValueError(
            "DART and gblinear cannot go back to their best round. Choose n_estimators by a search."
        )


def _setting(booster: Any, *names: str) -> Any:
    """Return a setting by the first of its names that is given. Text may be in either case."""
    value = next((v for v in map(booster.get_params().get, names) if v is not None), None)
    return value.lower() if isinstance(value, str) else value


def _fit_booster(booster: Any, train: _Data, valid: _Data, patience: int) -> int:
    """Fit a booster until it stops improving, and return the number of rounds that it kept."""
    if given_rows := [*filter(ABOUT_VALIDATION_ROWS.fullmatch, train.params)]:
        raise ValueError(f"EarlyStopping sets its own rows aside. Leave out {min(given_rows)}.")
    fit, bases = partial(booster.fit, train.X, train.y, **train.params), class_names(booster)
    given = booster.get_params() | valid.params
    if "CatBoost" in bases:  # it applies its class weights to the validation rows itself
        from catboost import Pool

        about = ["cat_features", "text_features", "embedding_features", "baseline"]
        about_rows = {name: given.get(name) for name in about}
        pool = Pool(valid.X, valid.y, weight=given.get("sample_weight"), **about_rows)
        return fit(eval_set=pool, early_stopping_rounds=patience).tree_count_
    weight, calls = _validation_weights(booster, train, valid), list(given.get("callbacks") or ())
    # The library's own callback for stopping keeps its settings, but for the patience.
    stoppers = [c for c in calls if {"EarlyStopping", "_EarlyStoppingCallback"} & {*class_names(c)}]
    if "LGBMModel" in bases:
        from lightgbm import early_stopping

        booster.set_params(early_stopping_round=0)  # this name overrides its aliases
        own = given.get("first_metric_only", False), False, given.get("early_stopping_min_delta", 0)
        rules = [(c.first_metric_only, c.verbose, c.min_delta) for c in stoppers]
        calls = [call for call in calls if call not in stoppers]
        calls += [early_stopping(patience, *rule) for rule in rules or [own]]
        X = np.asarray(valid.X) if isinstance(valid.X, list) else valid.X  # it converts only X
        rows = {"eval_sample_weight": [weight], "eval_init_score": [valid.params.get("init_score")]}
        with warnings.catch_warnings():
            # Its successor, `eval_y`, does not encode class labels in LightGBM 4.7.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            return int(fit(eval_set=[(X, valid.y)], callbacks=calls, **rows).best_iteration_)
    if "XGBModel" in bases:
        for stopper in stoppers:  # these are the copy's own
            stopper.rounds = patience
        booster.set_params(early_stopping_rounds=None if stoppers else patience)
        fit(
            eval_set=[(valid.X, valid.y)],
            sample_weight_eval_set=[weight],
            base_margin_eval_set=[valid.params.get("base_margin")],
            verbose=train.params.get("verbose", False),
        )
        return int(booster.best_iteration) + 1
    if not has_fit_parameter(booster, "X_val"):
        raise ValueError(
            f"{type(booster).__name__} takes validation rows only from scikit-learn 1.7 on. "
            "Upgrade, or use its own early_stopping=True, which ignores groups and time."
        )
    booster.set_params(early_stopping=True, n_iter_no_change=patience)
    fit(X_val=valid.X, y_val=valid.y, sample_weight_val=weight)
    # It keeps the rounds after its best, and only a second fit would drop them in public.
    best = int(booster.validation_score_[1:].argmax()) + 1
    del booster._predictors[best:]  # noqa: SLF001
    return best


def _validation_weights(booster: Any, train: _Data, valid: _Data) -> Any:
    """Return the validation weights with the class weights, which `fit` gives only to training.

    Judged without them, a booster that is told to favour a rare class seems to get worse at once.
    """
    weight, bases = valid.params.get("sample_weight"), class_names(booster)
    if not is_classifier(booster) or np.size(train.y) != len(train.y):
        return weight
    labels, codes = np.unique(np.ravel(train.y), return_inverse=True)
    by_class = _setting(booster, "class_weight")
    if "XGBModel" in bases or "eval_class_weight" in train.params:
        by_class = None  # XGBoost has none, and LightGBM applies these in their place
    elif "LGBMModel" in bases and isinstance(by_class, dict):  # scikit-learn's keys are codes
        by_class = {code: by_class.get(label, 1) for code, label in enumerate(labels)}
    factor = compute_class_weight(by_class, classes=np.arange(len(labels)), y=codes)
    objective = _setting(booster, *OBJECTIVE if "LGBMModel" in bases else ["objective"])
    if len(labels) == 2 and objective in SCALE_POSITIVES:
        factor[1] *= float(_setting(booster, "scale_pos_weight") or 1)
        if "LGBMModel" in bases and _setting(booster, *UNBALANCE) in (True, "true", "+"):
            factor *= np.bincount(codes).max() / np.bincount(codes)
    if (factor == 1).all():
        return weight
    by_row = factor[np.searchsorted(labels, np.ravel(valid.y))]  # training keeps every class
    return by_row * (1 if weight is None else np.asarray(weight))
