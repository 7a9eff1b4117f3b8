"""How each boosting library is given validation rows. None is imported until its model is met."""

import warnings
from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.class_weight import compute_sample_weight

from ..estimators import check_clones, class_names


class Data(NamedTuple):
    """Some rows as a step receives them, with their share of the step's fit parameters."""

    X: Any
    y: Any
    params: dict[str, Any]


def _weights(booster: Any, train: Data, valid: Data) -> Any:
    """Return the validation weights with the class weights, which `fit` gives only to training.

    Judged without them, a booster that is told to favour a rare class seems to get worse at once.
    """
    weight, settings = valid.params.get("sample_weight"), booster.get_params()
    balances = any(map(settings.get, ["is_unbalance", "unbalance", "unbalanced_sets"]))
    by_class, scale = settings.get("class_weight"), settings.get("scale_pos_weight") or 1
    if not is_classifier(booster) or (by_class is None and not balances and scale == 1):
        return weight
    y = np.concatenate([train.y, valid.y])  # the validation rows may lack a class
    factor = compute_sample_weight(by_class, y)
    if y.size == len(y) and len(labels := np.unique(y)) == 2:
        factor *= compute_sample_weight("balanced" if balances else {labels[1]: scale}, y)
    return factor[len(train.y) :] * (1 if weight is None else np.asarray(weight))


def _lightgbm(booster: Any, train: Data, valid: Data, patience: int) -> int:
    from lightgbm import early_stopping

    stop = early_stopping(patience, verbose=False)
    params = train.params | {
        "callbacks": [*(train.params.get("callbacks") or ()), stop],
        "eval_sample_weight": [_weights(booster, train, valid)],
        "eval_init_score": [valid.params.get("init_score")],
    }
    X = np.asarray(valid.X) if isinstance(valid.X, list) else valid.X  # `fit` converts only its own
    with warnings.catch_warnings():
        # Its successor, `eval_y`, does not encode class labels in LightGBM 4.7.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        booster.fit(train.X, train.y, eval_set=[(X, valid.y)], **params)
    return int(booster.best_iteration_)


def _xgboost(booster: Any, train: Data, valid: Data, patience: int) -> int:
    booster.set_params(early_stopping_rounds=patience).fit(
        train.X,
        train.y,
        eval_set=[(valid.X, valid.y)],
        sample_weight_eval_set=[_weights(booster, train, valid)],
        base_margin_eval_set=[valid.params.get("base_margin")],
        **{"verbose": False} | train.params,
    )
    return int(booster.best_iteration) + 1


def _catboost(booster: Any, train: Data, valid: Data, patience: int) -> int:
    from catboost import Pool

    given = booster.get_params() | valid.params
    about = ["cat_features", "text_features", "embedding_features", "baseline"]
    about_rows = {name: given.get(name) for name in about}
    pool = Pool(valid.X, valid.y, weight=given.get("sample_weight"), **about_rows)
    stopping = {"eval_set": pool, "early_stopping_rounds": patience, "use_best_model": True}
    return int(booster.fit(train.X, train.y, **train.params | stopping).tree_count_)


def _histogram(booster: Any, train: Data, valid: Data, patience: int) -> int:
    if "X_val" not in signature(booster.fit).parameters:
        raise ValueError(
            f"{type(booster).__name__} takes validation rows only from scikit-learn 1.7 on. "
            "Upgrade, or use its own early_stopping=True, which ignores groups and time."
        )
    booster.set_params(early_stopping=True, n_iter_no_change=patience).fit(
        train.X,
        train.y,
        X_val=valid.X,
        y_val=valid.y,
        sample_weight_val=_weights(booster, train, valid),
        **train.params,
    )
    # It keeps the rounds after its best, and only a second fit would drop them in public.
    best = int(booster.validation_score_[1:].argmax()) + 1
    del booster._predictors[best:]  # noqa: SLF001
    return best


def library_of(booster: Any) -> Callable[[Any, Data, Data, int], int]:
    """Return what fits a booster with some patience, and gives the number of rounds kept."""
    libraries = {  # by a base class of the library's models
        "LGBMModel": _lightgbm,
        "XGBModel": _xgboost,
        "CatBoost": _catboost,
        "BaseHistGradientBoosting": _histogram,
    }
    found = [libraries[name] for name in class_names(booster) if name in libraries]
    if not found or not (is_classifier(booster) or is_regressor(booster)):
        raise TypeError(
            "EarlyStopping takes a classifier or regressor of LightGBM, XGBoost or CatBoost, "
            f"a HistGradientBoosting model, or a pipeline that ends in one, not {booster!r}."
        )
    check_clones(booster)
    kinds = [*map(booster.get_params().get, ["boosting_type", "boosting", "boost", "booster"])]
    if "dart" in kinds or "gblinear" in kinds:
        raise ValueError(
            "DART and gblinear cannot go back to their best round. Choose n_estimators by a search."
        )
    return found[0]
