"""Serve models that differ only in size from one fit: the smaller are cut from the largest.

That takes *nested* models, of which a smaller is the start of a larger. LightGBM, XGBoost and
CatBoost take hundreds of settings under several names each, and some make early trees depend on
later ones (DART, shrinkage) or on their number (early stopping, CatBoost's automatic learning
rate). So the settings known to do neither are listed, and any other rules the shortcut out.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from numbers import Integral
from typing import Any

from ...core.columns import count_rows
from ...core.fingerprint import fingerprint
from ...core.sklearn_private import private
from ..estimators import has_callbacks
from ..spec import FoldData, Inputs
from ..worker import finish, fit
from .neighbours import cut_neighbours
from .plain import Candidate, FitStrategy, Results, copy_with

# A family is a classifier and a regressor whose names start alike. Each is looked up in its module,
# so that a library is used only if the user's model has imported it.
FAMILIES = {
    "sklearn.ensemble": ["RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"],
    "sklearn.neighbors": ["KNeighbors"],
    "lightgbm": ["LGBM"],
    "xgboost": ["XGB"],
    "catboost": ["CatBoost"],
}
SIZES = {"n_estimators", "max_iter", "n_neighbors", "iterations", "num_boost_round", "num_trees"}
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
CATBOOST_LEAST_LONG_RUN = 200  # a shorter one may get other defaults
# scikit-learn's histogram boosting stops early above the first, and bins a sample above the second.
MOST_ROWS_WITHOUT_STOPPING, MOST_ROWS_WITHOUT_SAMPLING = 10_000, 200_000


def key_without_size(candidate: Candidate, n_rows: int) -> str | None:
    """Return a key for all but the model's size, or `None` if a larger one cannot serve it."""
    model = candidate.model
    if not _family_of(model) or set(candidate.params) - HARMLESS_FIT_PARAMS or has_callbacks(model):
        return None
    params = model.get_params(deep=False)
    sizes = [params.pop(name) for name in SIZES & params.keys()]
    has_size = len(sizes) == 1 and isinstance(sizes[0], Integral) and int(sizes[0]) >= 1
    if not (has_size and _is_nested(model, n_rows)):
        return None
    return fingerprint(type(model), params, candidate.params)


def size_of(candidate: Candidate) -> int:
    """Return the size of a candidate that has such a key."""
    return next(int(n) for name, n in candidate.model.get_params().items() if name in SIZES)


class NestedSizes(FitStrategy):
    """Candidates that differ only in size, from the smallest up."""

    def shortcut(self, inputs: Inputs, data: FoldData, spent: float) -> Results:
        """Fit the largest, and another wherever that one does not serve."""
        waiting = self.candidates[::-1]
        # An oversampler may hand on more rows than the input has.
        if not _is_nested(waiting[0].model, count_rows(data.y("fit"), "y")):
            return
        taken_once = cache(inputs)  # none of these models alters what it predicts from

        def fit_on_fold(model: Any) -> float:
            return fit(model, inputs("fit"), data, self.candidates[0].params)

        while waiting:
            sizes = [*map(size_of, waiting)]
            largest = waiting[0].unfitted()
            seconds = fit_on_fold(largest)
            for model, size in zip(_cut(largest, sizes, fit_on_fold), sizes, strict=False):
                share = seconds if hasattr(model, "n_neighbors") else seconds * size / sizes[0]
                yield waiting.pop(0).number, finish(model, taken_once, data, spent + share)


def _family_of(model: Any) -> str | None:
    """Return the family of this exact type. A subclass may do anything."""
    name = type(model).__name__
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    modules = (sys.modules.get(module) for module in FAMILIES if family in FAMILIES[module])
    is_exact = any(type(model) is getattr(module, name, None) for module in modules)
    return family if is_exact and family != name else None


def _is_nested(model: Any, n_rows: int) -> bool:
    """Whether a smaller model with these settings is the start of a larger, on so many rows."""
    seeded = isinstance(getattr(model, "random_state", None), Integral)
    match _family_of(model):
        case "RandomForest" | "ExtraTrees" | "GradientBoosting":
            return seeded and getattr(model, "n_iter_no_change", None) is None
        case "HistGradientBoosting":
            auto = model.early_stopping == "auto"
            stops_early = n_rows > MOST_ROWS_WITHOUT_STOPPING if auto else model.early_stopping
            draws = model.max_features != 1 or n_rows > MOST_ROWS_WITHOUT_SAMPLING
            return not stops_early and (seeded or not draws)
        case "KNeighbors":  # a precomputed graph may hold no spare neighbours
            return not callable(model.weights) and model.metric != "precomputed"
        case "LGBM":
            unknown = model.get_params().keys() - (LIGHTGBM_FIXED + LIGHTGBM_SAMPLING).split()
            plain = model.boosting_type in ("gbdt", "goss")
        case "XGB":
            unknown = set(getattr(model, "kwargs", None) or ()) - set(XGBOOST_KEYWORDS.split())
            watched = model.early_stopping_rounds or model.callbacks
            plain = model.booster in (None, "gbtree") and not watched
        case "CatBoost":
            unknown = model.get_params().keys() - SIZES - set(CATBOOST_SETTINGS.split())
            plain = any(map(model.get_params().get, ["learning_rate", "eta"]))
    params = model.get_params()
    named = all(isinstance(params.get(loss), str | None) for loss in ("objective", "loss_function"))
    repeatable = isinstance(params.get("random_state"), Integral | None)  # None is a fixed seed
    return plain and named and repeatable and not unknown


def _cut(largest: Any, sizes: list[int], fit: Callable[[Any], float]) -> list[Any]:
    """Return a fitted model for each size, from the largest's own down, as far as it can serve."""
    match _family_of(largest):
        case "KNeighbors":
            return cut_neighbours(largest, sizes)
        case "HistGradientBoosting":
            trees = private(largest, "_predictors")
            return [copy_with(largest, _predictors=trees[:n]) for n in sizes]
        case "XGB":
            return [_predicting_with(largest, iteration_range=(0, n)) for n in sizes]
        case "LGBM":
            # A round that finds no split adds no tree. Without sampling, no later one does either.
            params = largest.get_params()
            rates = {name: params[name] for name in LIGHTGBM_SAMPLING.split() if name in params}
            takes_all = rates == {"colsample_bytree": 1, "subsample": 1}
            samples = largest.boosting_type == "goss" or not takes_all
            if samples and largest.booster_.current_iteration() != sizes[0]:
                return [largest]
            return [_predicting_with(largest, num_iteration=n) for n in sizes]
        case "CatBoost":
            if sizes[-1] < CATBOOST_LEAST_LONG_RUN <= sizes[0]:
                # A run of one tree shows whether short runs get the defaults of the long one.
                one_tree = dict.fromkeys(largest.get_params().keys() & SIZES, 1)
                short = type(largest)().set_params(**largest.get_params() | one_tree)
                fit(short)
                if short.get_all_params() != {**largest.get_all_params(), "iterations": 1}:
                    sizes = [size for size in sizes if size >= CATBOOST_LEAST_LONG_RUN]
            models = [largest.copy() for _ in sizes]
            for model, size in zip(models, sizes, strict=True):
                model.shrink(size)
            return models
    return [copy_with(largest, n_estimators=n, estimators_=largest.estimators_[:n]) for n in sizes]


def _predicting_with(model: Any, **options: Any) -> Any:
    """Return a copy of a fitted model that passes these options whenever it predicts."""
    names = [n for n in ("predict", "predict_proba", "decision_function") if hasattr(model, n)]
    return copy_with(model, **{name: partial(getattr(model, name), **options) for name in names})
