import numpy as np
import pytest
from sklearn import ensemble, linear_model
from sklearn import model_selection as ms
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.feature_selection import RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import cvagg

from ..support import classes

X, y = classes(90)


def run(model):
    """Fit one fold. The drop-in takes a frozen step, which `evaluate` refuses."""
    split = [(np.arange(80), np.arange(80, 90))]
    return cvagg.cross_validate(model, X, y, cv=split, return_estimator=True, error_score="raise")


def search(depths=(1, 2, 3)):
    return ms.GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": depths}, cv=2)


def lasso():
    return SelectFromModel(linear_model.LassoCV(cv=2, eps=0.1))


CASES = {
    "search": (search(), lambda m: m.best_params_),
    "pipeline": (make_pipeline(StandardScaler(), search()), lambda m: m[-1].best_params_),
    "target": (
        TransformedTargetRegressor(linear_model.RidgeCV()),
        lambda m: {"alpha": m.regressor_.alpha_},
    ),
    "threshold of a search": (
        ms.TunedThresholdClassifierCV(search([2]), cv=2, thresholds=5),
        lambda m: {"best_threshold": m.best_threshold_, "max_depth": 2},
    ),
    "column": (
        make_pipeline(
            make_column_transformer((RFECV(DecisionTreeClassifier(), cv=2), [0, 1])), GaussianNB()
        ),
        lambda m: {"n_features": m[0].named_transformers_["rfecv"].n_features_},
    ),
    "two steps": (
        make_pipeline(lasso(), linear_model.RidgeCV()),
        lambda m: {"lassocv__alpha": m[0].estimator_.alpha_, "ridgecv__alpha": m[1].alpha_},
    ),
    "two branches": (
        ensemble.VotingClassifier([("low", search([1])), ("high", search([5]))]),
        lambda m: {"low__max_depth": 1, "high__max_depth": 5},
    ),
    "calibrated": (
        CalibratedClassifierCV(search([2]), cv=2),
        lambda m: {"0__max_depth": 2, "1__max_depth": 2},
    ),
    "one against the rest": (OneVsRestClassifier(search([2])), lambda m: {"max_depth": 2}),
    "histogram": (
        ensemble.HistGradientBoostingClassifier(early_stopping=True, n_iter_no_change=1),
        lambda m: {"n_iter": m.n_iter_},
    ),
    "boosting": (
        ensemble.GradientBoostingClassifier(n_iter_no_change=1),
        lambda m: {"n_estimators": m.n_estimators_},
    ),
}


@pytest.mark.parametrize(("model", "read"), CASES.values(), ids=CASES)
def test_choices_are_found_at_any_depth(model, read):
    found = run(model)
    assert found.result.fold_params.to_dict("records") == [read(found["estimator"][0])]


class Looped(GaussianNB):
    def fit(self, X, y):
        self.steps, self.model_ = 100, self
        return super().fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        linear_model.BayesianRidge(),
        ensemble.RandomForestClassifier(3),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        make_pipeline(FrozenEstimator(lasso().fit(X, y)), GaussianNB()),
        Looped(),
    ],
)
def test_estimates_and_fixed_settings_are_not_choices(model):
    assert run(model).result.fold_params.shape == (1, 0)


def test_values_are_plain():
    grid = {
        "step": [DecisionTreeClassifier(max_depth=2)],
        "step__min_samples_leaf": np.arange(3, 4),
    }
    pipeline = make_pipeline(GaussianNB()).set_params(steps=[("step", GaussianNB())])
    result = run(ms.GridSearchCV(pipeline, grid, cv=2)).result
    assert result.fold_params["step"].item().startswith("DecisionTreeClassifier(max_depth=2")
    assert type(result.provenance["params"]["step__min_samples_leaf"]) is int
