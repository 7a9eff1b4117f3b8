"""Fold scores, pooled scores and faster routes, each against scikit-learn's plain way."""

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .support import classes, numbers, quietly, tagged

TASKS = {
    "binary": (classes, LogisticRegression()),
    "multiclass": (lambda n, seed: classes(n, (0.5, 0.3, 0.2), seed), GaussianNB()),
    "multilabel": (tagged, KNeighborsClassifier(3)),
    "regression": (numbers, Ridge()),
}
SPLITTERS = [
    ms.KFold(4, shuffle=True, random_state=0),
    ms.KFold(12),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(3, test_size=0.3, random_state=0),
    ms.TimeSeriesSplit(2),
]


class Lookup(BaseEstimator):
    """Answers with the stacked responses of real fold models."""

    def __init__(self, models, tests):
        self.models, self.tests = models, tests
        if hasattr(models[0], "classes_"):
            self.classes_ = models[0].classes_

    def __getattr__(self, method):
        if method not in ("predict", "predict_proba", "decision_function"):
            raise AttributeError(method)
        calls = [getattr(model, method) for model in self.models]

        def answer(X):
            parts = [call(test) for call, test in zip(calls, self.tests, strict=True)]
            if isinstance(parts[0], list):
                return [np.concatenate(column) for column in zip(*parts, strict=True)]
            return np.concatenate(parts)

        answer.__name__ = method
        return answer


class LookupClassifier(ClassifierMixin, Lookup):
    pass


class LookupRegressor(RegressorMixin, Lookup):
    pass


def attempt(scorer, model, X, y, weight):
    try:
        return quietly(scorer, model, X, y, sample_weight=weight)
    except (ValueError, TypeError, AttributeError, IndexError):
        return np.nan


def check_against_sklearn(task, scorings, cv, n, seed, weighted):
    """Return how many numbers were compared."""
    make, model = TASKS[task]
    X, y = make(n, seed=seed)
    weight = np.random.default_rng(seed).choice([0, 0.5, 1, 3.3], n) if weighted else None
    splits = list(cv.split(X))
    models = [clone(model).fit(X[train], y[train]) for train, _ in splits]
    tests = [test for _, test in splits]
    rows = np.concatenate(tests)
    stacked = (LookupRegressor if task == "regression" else LookupClassifier)(
        models, [X[test] for test in tests]
    )
    result = cvagg.evaluate(model, X, y, cv=cv, sample_weight=weight)
    compared = 0
    for scoring in scorings:
        scorer = metrics.get_scorer(scoring)
        weights = [None if weight is None else weight[at] for at in [rows, *tests]]
        pooled = attempt(scorer, stacked, X[rows], y[rows], weights[0])
        if np.isnan(pooled):
            continue
        assert result.pooled(scoring) == pytest.approx(pooled, rel=1e-9, abs=1e-12), scoring
        folds = np.array(
            [
                attempt(scorer, fitted, X[test], y[test], own)
                for fitted, test, own in zip(models, tests, weights[1:], strict=True)
            ]
        )
        known = ~np.isnan(folds)
        assert result.fold_scores(scoring)[known] == pytest.approx(folds[known], abs=1e-9), scoring
        compared += 1
    return compared


def test_every_scorer_name_is_pooled_for_some_task():
    for name in metrics.get_scorer_names():
        tasks = ["regression"] if "neg_m" in name else ["binary", "multiclass", "multilabel"]
        assert any(check_against_sklearn(t, [name], ms.KFold(2), 60, 0, False) for t in tasks), name


NATIVE = {
    "binary": "f1 precision recall jaccard accuracy balanced_accuracy matthews_corrcoef roc_auc "
    "average_precision neg_log_loss neg_brier_score f1_macro roc_auc_ovr",
    "multiclass": "f1_macro f1_weighted f1_micro precision_macro recall_weighted jaccard_macro "
    "accuracy balanced_accuracy matthews_corrcoef roc_auc_ovr roc_auc_ovr_weighted "
    "average_precision neg_log_loss neg_brier_score",
    "multilabel": "f1_macro f1_micro f1_samples precision_weighted recall_samples jaccard_samples "
    "accuracy roc_auc average_precision",
    "regression": "r2 neg_mean_squared_error neg_root_mean_squared_error neg_mean_absolute_error",
}


@pytest.mark.parametrize("task", TASKS)
@given(
    data=st.data(), cv=st.sampled_from(SPLITTERS), seed=st.integers(0, 999), weighted=st.booleans()
)
def test_fold_and_pooled_scores_equal_sklearn(task, data, cv, seed, weighted):
    names = data.draw(st.lists(st.sampled_from(NATIVE[task].split()), min_size=3, max_size=3))
    assert check_against_sklearn(task, names, cv, 72, seed, weighted)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("task", "function", "options"),
    [
        ("binary", metrics.fbeta_score, {"beta": 2}),
        ("binary", metrics.fbeta_score, {"beta": 0.5, "pos_label": 0}),
        ("binary", metrics.precision_score, {"zero_division": 1}),
        ("binary", metrics.zero_one_loss, {"greater_is_better": False}),
        ("binary", metrics.f1_score, {"greater_is_better": False}),
        ("binary", metrics.roc_auc_score, {}),
        ("binary", metrics.roc_auc_score, {"response_method": "predict_proba", "max_fpr": 0.2}),
        (
            "binary",
            metrics.average_precision_score,
            {"response_method": "decision_function", "pos_label": 0},
        ),
        ("binary", metrics.hinge_loss, {"response_method": "decision_function"}),
        ("binary", metrics.brier_score_loss, {"response_method": "predict_proba", "pos_label": 0}),
        ("multiclass", metrics.cohen_kappa_score, {}),
        ("multiclass", metrics.cohen_kappa_score, {"weights": "quadratic"}),
        ("multiclass", metrics.f1_score, {"average": "macro", "labels": [1, 2]}),
        ("multiclass", metrics.mean_absolute_error, {}),
        ("multilabel", metrics.hamming_loss, {}),
        (
            "multilabel",
            metrics.roc_auc_score,
            {"response_method": "predict_proba", "average": "micro"},
        ),
        ("regression", metrics.mean_pinball_loss, {"alpha": 0.9}),
    ],
)
def test_make_scorer_objects_equal_sklearn(task, function, options, weighted):
    scorer = metrics.make_scorer(function, **options)
    assert check_against_sklearn(task, [scorer], ms.KFold(8), 72, 1, weighted)


@given(seed=st.integers(0, 999), n_jobs=st.sampled_from([1, 2]))
def test_shared_and_threaded_routes_give_the_plain_predictions(seed, n_jobs):
    X, y = classes(50, seed=seed)
    finals = [RidgeClassifier(), *(RandomForestClassifier(n, random_state=seed) for n in (1, 2))]
    models = {str(n): make_pipeline(StandardScaler(), final) for n, final in enumerate(finals)}
    with joblib.parallel_config(backend="threading"):
        results = cvagg.compare(models, X, y, cv=2, n_jobs=n_jobs).results
    for name, model in models.items():
        plain = ms.cross_val_predict(model, X, y, cv=2)
        assert results[name].predictions["y_pred"].tolist() == plain.tolist()


def test_parallel_and_cached_routes_give_the_plain_predictions(tmp_path):
    X, y = classes()
    plain = cvagg.evaluate(LogisticRegression(), X, y).predictions
    for options in [{"n_jobs": 2}, {"memory": tmp_path}, {"memory": tmp_path}]:
        other = cvagg.evaluate(LogisticRegression(), X, y, **options).predictions
        pd.testing.assert_frame_equal(other, plain, check_exact=True)
