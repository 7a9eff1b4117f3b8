"""Serve models that differ only in size from one fit: the smaller are cut from the largest.

That takes *nested* models, of which a smaller is the start of a larger. LightGBM, XGBoost and
CatBoost take hundreds of settings under several names each, and some make early trees depend on
later ones (DART, shrinkage) or on their number (early stopping, CatBoost's automatic learning
rate). So the settings known to do neither are listed, and any other rules the shortcut out.
"""

import copy
import sys
from collections.abc import Callable
from functools import cache, partial
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone

from ...core.columns import count_rows
from ...core.fingerprint import fingerprint
from ...core.sklearn_private import private
from ..spec import FoldData, Inputs
from ..worker import finish, fit
from .neighbours import cut_neighbours, neighbours_are_nested
from .plain import Candidate, FitStrategy, Results, has_callbacks

HARMLESS_FIT_PARAMS = {"sample_weight", "cat_features", "categorical_feature", "verbose"}
LIGHTGBM_FIXED = """
    alpha boost_from_average boosting_type cat_l2 cat_smooth class_weight deterministic fair_c
    force_col_wise force_row_wise importance_type interaction_constraints is_unbalance lambda_l1
    lambda_l2 learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth
    metric min_child_samples min_child_weight min_data_in_bin min_data_in_leaf min_data_per_group
    min_gain_to_split min_split_gain min_sum_hessian_in_leaf monotone_constraints n_estimators
    n_jobs num_class num_leaves num_threads objective path_smooth random_state reg_alpha reg_lambda
    scale_pos_weight seed subsample_for_bin subsample_freq tweedie_variance_power verbose verbosity
"""
LIGHTGBM_SAMPLING = """
    bagging_fraction bagging_freq bagging_seed colsample_bynode colsample_bytree extra_trees
    feature_fraction feature_fraction_bynode feature_fraction_seed subsample
"""
XGBOOST_KEYWORDS = """
    alpha eta huber_slope lambda min_split_loss nthread num_class quantile_alpha seed
    tweedie_variance_power use_label_encoder
"""
CATBOOST_SETTINGS = """
    allow_writing_files auto_class_weights bagging_temperature boost_from_average boosting_type
    bootstrap_type border_count cat_features class_names class_weights classes_count
    colsample_bylevel depth eta eval_metric grow_policy has_time l2_leaf_reg learning_rate
    leaf_estimation_iterations leaf_estimation_method logging_level loss_function max_bin
    max_ctr_complexity max_depth max_leaves metric_period min_child_samples min_data_in_leaf
    nan_mode num_leaves objective one_hot_max_size random_seed random_state random_strength
    reg_lambda rsm scale_pos_weight silent subsample thread_count train_dir verbose
"""
CATBOOST_SIZES = ("iterations", "n_estimators", "num_boost_round", "num_trees")
CATBOOST_LEAST_LONG_RUN = 200  # a shorter one may get other defaults
# scikit-learn's histogram boosting stops early above the first, and bins a sample above the second.
MOST_ROWS_WITHOUT_STOPPING, MOST_ROWS_WITHOUT_SAMPLING = 10_000, 200_000

Fit = Callable[[Any], float]  # fits a model on the fold, and gives the seconds taken


class Family(NamedTuple):
    """A classifier and a regressor that come in sizes."""

    is_nested: Callable[[Any, int], bool]  # with these settings, on at most so many rows
    # Given the largest model, fitted, and the sizes from its own down, return a fitted model for
    # each. It may stop short, and the next size is then fitted as the largest of the rest.
    cut: Callable[[Any, list[int], Fit], list[Any]]
    size_names: tuple[str, ...] = ("n_estimators",)
    time_grows: bool = True  # in step with the size


def key_without_size(candidate: Candidate, n_rows: int) -> str | None:
    """Return a key for all but the model's size, or `None` if a larger one cannot serve it."""
    model, family = candidate.model, _family_of(candidate.model)
    if family is None or set(candidate.params) - HARMLESS_FIT_PARAMS or has_callbacks(model):
        return None
    params = model.get_params(deep=False)
    sizes = [params.pop(name) for name in family.size_names if name in params]
    has_size = len(sizes) == 1 and isinstance(sizes[0], Integral) and int(sizes[0]) >= 1
    if not (has_size and family.is_nested(model, n_rows)):
        return None
    return fingerprint(type(model), params, candidate.params)


def size_of(model: Any) -> int:
    """Return the size of a model that has such a key."""
    params = model.get_params(deep=False)
    return int(next(params[name] for name in _family_of(model).size_names if name in params))


class NestedSizes(FitStrategy):
    """Candidates that differ only in size, from the smallest up."""

    def shortcut(self, inputs: Inputs, data: FoldData, spent: float) -> Results:
        """Fit the largest, and another wherever that one does not serve."""
        waiting, y = self.candidates[::-1], data.y("fit")
        family = _family_of(waiting[0].model)
        # An oversampler may hand on more rows than the input has.
        if y is None or not family.is_nested(waiting[0].model, count_rows(y, "y")):
            return
        taken_once = cache(inputs)  # none of these models alters what it predicts from

        def fit_on_fold(model: Any) -> float:
            return fit(model, inputs("fit"), data, self.candidates[0].params)

        while waiting:
            sizes = [size_of(candidate.model) for candidate in waiting]
            try:
                largest = clone(waiting[0].model)
                seconds = fit_on_fold(largest)
                models = family.cut(largest, sizes, fit_on_fold)
            except Exception:
                return
            for model, size in zip(models, sizes, strict=False):
                share = seconds * size / sizes[0] if family.time_grows else seconds
                yield waiting.pop(0).number, finish(model, taken_once, data, spent + share)


def _copy_with(model: Any, **attributes: Any) -> Any:
    changed = copy.copy(model)
    vars(changed).update(attributes)
    return changed


def _predicting_with(model: Any, **options: Any) -> Any:
    """Return a copy of a fitted model that passes these options whenever it predicts."""
    names = [n for n in ("predict", "predict_proba", "decision_function") if hasattr(model, n)]
    return _copy_with(model, **{name: partial(getattr(model, name), **options) for name in names})


def _trees_are_nested(model: Any, n_rows: int) -> bool:
    stops_early = getattr(model, "n_iter_no_change", None) is not None
    return isinstance(model.random_state, Integral) and not stops_early


def _cut_trees(largest: Any, sizes: list[int], fit: Fit) -> list[Any]:
    return [_copy_with(largest, n_estimators=n, estimators_=largest.estimators_[:n]) for n in sizes]


def _histogram_is_nested(model: Any, n_rows: int) -> bool:
    auto = model.early_stopping == "auto"
    stops_early = n_rows > MOST_ROWS_WITHOUT_STOPPING if auto else model.early_stopping
    draws = model.max_features != 1 or n_rows > MOST_ROWS_WITHOUT_SAMPLING
    return not stops_early and (isinstance(model.random_state, Integral) or not draws)


def _cut_histogram(largest: Any, sizes: list[int], fit: Fit) -> list[Any]:
    return [_copy_with(largest, _predictors=private(largest, "_predictors")[:n]) for n in sizes]


def _is_repeatable(params: dict[str, Any]) -> bool:
    """Whether a booster always grows the same trees. Each library has a fixed default seed."""
    named = all(isinstance(params.get(loss), str | None) for loss in ("objective", "loss_function"))
    return named and isinstance(params.get("random_state"), Integral | None)


def _lightgbm_is_nested(model: Any, n_rows: int) -> bool:
    params = model.get_params()
    known = params.keys() <= {*LIGHTGBM_FIXED.split(), *LIGHTGBM_SAMPLING.split()}
    return known and model.boosting_type in ("gbdt", "goss") and _is_repeatable(params)


def _cut_lightgbm(largest: Any, sizes: list[int], fit: Fit) -> list[Any]:
    # A round that finds no split adds no tree. Without sampling, no later round finds one either.
    params = largest.get_params()
    sampling = {name: params[name] for name in LIGHTGBM_SAMPLING.split() if name in params}
    samples = largest.boosting_type == "goss" or sampling != {"colsample_bytree": 1, "subsample": 1}
    if samples and largest.booster_.current_iteration() != sizes[0]:
        return [largest]
    return [_predicting_with(largest, num_iteration=size) for size in sizes]


def _xgboost_is_nested(model: Any, n_rows: int) -> bool:
    known = set(getattr(model, "kwargs", None) or ()) <= set(XGBOOST_KEYWORDS.split())
    watched = model.early_stopping_rounds or model.callbacks
    plain = model.booster in (None, "gbtree") and not watched
    return known and plain and _is_repeatable(model.get_params())


def _cut_xgboost(largest: Any, sizes: list[int], fit: Fit) -> list[Any]:
    return [_predicting_with(largest, iteration_range=(0, size)) for size in sizes]


def _catboost_is_nested(model: Any, n_rows: int) -> bool:
    params = model.get_params()
    known = params.keys() <= {*CATBOOST_SETTINGS.split(), *CATBOOST_SIZES}
    has_rate = bool(params.get("learning_rate") or params.get("eta"))
    return known and has_rate and _is_repeatable(params)


def _cut_catboost(largest: Any, sizes: list[int], fit: Fit) -> list[Any]:
    if sizes[-1] < CATBOOST_LEAST_LONG_RUN <= sizes[0]:
        # A run of one tree shows whether short runs get the defaults that the long one got.
        one_tree = dict.fromkeys(largest.get_params().keys() & CATBOOST_SIZES, 1)
        short = clone(largest).set_params(**one_tree)
        fit(short)
        if short.get_all_params() != {**largest.get_all_params(), "iterations": 1}:
            sizes = [size for size in sizes if size >= CATBOOST_LEAST_LONG_RUN]
    models = [largest.copy() for _ in sizes]
    for model, size in zip(models, sizes, strict=True):
        model.shrink(size)
    return models


# By module and name, so that a library is used only if the user's model has imported it.
FAMILIES = {
    ("sklearn.ensemble", "RandomForest"): Family(_trees_are_nested, _cut_trees),
    ("sklearn.ensemble", "ExtraTrees"): Family(_trees_are_nested, _cut_trees),
    ("sklearn.ensemble", "GradientBoosting"): Family(_trees_are_nested, _cut_trees),
    ("sklearn.ensemble", "HistGradientBoosting"): Family(
        _histogram_is_nested, _cut_histogram, ("max_iter",)
    ),
    ("sklearn.neighbors", "KNeighbors"): Family(
        neighbours_are_nested, cut_neighbours, ("n_neighbors",), time_grows=False
    ),
    ("lightgbm", "LGBM"): Family(_lightgbm_is_nested, _cut_lightgbm),
    ("xgboost", "XGB"): Family(_xgboost_is_nested, _cut_xgboost),
    ("catboost", "CatBoost"): Family(_catboost_is_nested, _cut_catboost, CATBOOST_SIZES),
}


def _family_of(model: Any) -> Any:
    """Return the family of this exact type, or `None`. A subclass may do anything."""
    name = type(model).__name__
    for (module, stem), family in FAMILIES.items():
        exported = getattr(sys.modules.get(module), name, None)
        if name in (f"{stem}Classifier", f"{stem}Regressor") and type(model) is exported:
            return family
    return None
