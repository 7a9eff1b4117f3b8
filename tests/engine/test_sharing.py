"""Shared steps fit less, and predict exactly what the plain route does."""

import threading
from functools import partial, update_wrapper
from itertools import count

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import ensemble
from sklearn import model_selection as ms
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFECV
from sklearn.linear_model import LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, KernelCenterer, StandardScaler, TargetEncoder
from sklearn.svm import SVC

import cvagg

from ..support import Centre, Fragile, Spy, classes, quietly
from .watching import before_each_call

X, y = classes()
FINALS = [GaussianNB(), LogisticRegression(), RidgeClassifier()]
# Its `fit_transform` is not `fit` and then `transform`.
ENCODER = (
    TargetEncoder(shuffle=False) if sklearn.__version__ < "1.9" else TargetEncoder(cv=ms.KFold(2))
)


def assert_plain(models, X=X, y=y, **options):
    results = cvagg.compare(dict(enumerate(models)), X, y, cv=2, **options).results
    for number, model in enumerate(models):
        alone = cvagg.evaluate(model, X, y, cv=2, **options)
        pd.testing.assert_frame_equal(
            results[number].predictions, alone.predictions, check_exact=True
        )


def fits_of_centre(calls, models, **options):
    calls.clear()
    cvagg.compare(dict(enumerate(models)), X, y, cv=2, **options)
    return calls["centre"] // 2


def test_identical_leading_steps_are_fitted_once(calls):
    models = [make_pipeline(Centre(), Centre(s), final) for s in (1, 2) for final in FINALS]
    assert fits_of_centre(calls, models) == 3
    assert_plain(models)


def test_fit_params_reach_shared_steps(calls):
    models = [Pipeline([("a", Centre()), ("b", "passthrough"), ("z", final)]) for final in FINALS]
    params = {"a__sample_weight": X[:, 3], "z__sample_weight": 1 - X[:, 3]}
    assert fits_of_centre(calls, models, params=params) == 1
    assert_plain(models, params=params)
    with pytest.raises(ValueError, match="typo"):
        cvagg.compare(dict(enumerate(models)), X, y, params={"typo__sample_weight": y})


class Subclass(Pipeline):
    pass


class Jitter(Centre):
    def transform(self, X):
        return X

    def fit_transform(self, X, y):
        return self.fit(X).transform(X) + np.random.normal(size=X.shape)  # noqa: NPY002


class Unseeded(Centre):
    def __init__(self, random_state=None):
        super().__init__()
        self.random_state = random_state


@pytest.mark.parametrize(
    "make",
    [
        lambda final: Subclass([("c", Centre()), ("f", final)]),
        lambda final: make_sampling_pipeline(RandomUnderSampler(), Centre(), final),
        lambda final: make_pipeline(Unseeded(), final),
        lambda final: make_pipeline(Jitter(), final),
    ],
)
def test_when_in_doubt_each_is_fitted_alone(calls, make):
    assert fits_of_centre(calls, [make(final) for final in FINALS]) == 3


def double_in_place(X):
    X *= 2
    return X


@pytest.mark.parametrize(
    "models",
    [
        [
            make_pipeline(Centre(), FunctionTransformer(double_in_place), FINALS[0]),
            *(make_pipeline(Centre(), final) for final in FINALS),
        ],
        [make_pipeline(StandardScaler(copy=False), PCA(2), final) for final in FINALS],
        [make_pipeline(FunctionTransformer(np.round), ENCODER, final) for final in FINALS],
        [make_pipeline(FunctionTransformer(lambda X, k=k: X**k), FINALS[0]) for k in (1, 2)],
        [make_pipeline(Centre(), SVC(C=C)) for C in (1, 9)],
    ],
)
def test_awkward_steps_give_the_plain_predictions(models):
    assert_plain(models)


def test_search_with_shared_steps_matches_sklearn(calls):
    model = Pipeline(
        [("c", Centre()), ("p", PCA()), ("m", ensemble.GradientBoostingClassifier(random_state=0))]
    )
    grid = {"p__n_components": [2, 99], "m__n_estimators": [1, 3, 0]}
    options = {"cv": 2, "scoring": "neg_log_loss", "return_train_score": True, "refit": False}
    ours = quietly(cvagg.PooledGridSearchCV(model, grid, **options).fit, X, y).cv_results_
    assert calls["centre"] == 2 * (1 + 4)  # each of the four that fail is also tried on its own
    theirs = quietly(ms.GridSearchCV(model, grid, **options).fit, X, y).cv_results_
    for key in ("split1_test_score", "split1_train_score"):
        np.testing.assert_allclose(ours[key], theirs[key])


class Relabels(Centre):
    def fit(self, X, y):
        y[X[:, 1] > 1] = 1
        return super().fit(X)


def test_later_steps_see_what_a_step_did_to_y():
    assert_plain([make_pipeline(Relabels(), final) for final in FINALS])


@pytest.mark.parametrize("y", [y, pd.Series(y).map({0: "no", 1: "yes"})])
def test_seeded_samplers_are_shared(calls, y):
    steps = Centre(), SMOTE(random_state=0), Centre(2), RandomUnderSampler(random_state=0)
    models = [make_sampling_pipeline(*steps, final) for final in FINALS]
    assert fits_of_centre(calls, models) == 2
    assert_plain(models, y=y)


def test_training_scores_behind_a_sampler_are_on_the_original_rows():
    model = make_sampling_pipeline(SMOTE(random_state=0), LogisticRegression())
    options = {"cv": 2, "return_train_score": True, "refit": False}
    ours, theirs = (
        kind(model, {"logisticregression__C": [0.01, 1]}, **options).fit(X, y).cv_results_
        for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
    )
    assert ours["mean_train_score"] == pytest.approx(theirs["mean_train_score"])


def test_a_sampler_still_fails_in_scikit_learns_pipeline():
    models = {n: make_pipeline(SMOTE(random_state=0), final) for n, final in enumerate(FINALS)}
    with pytest.raises(ValueError, match="should be transformers"):
        cvagg.compare(models, X, y)


class Callback:
    def setup(self, estimator, context):
        pass

    teardown = on_fit_task_begin = on_fit_task_end = setup


def watched(estimator):
    estimator._skl_callbacks = [Callback()]
    return estimator


class Locked:
    """Can be cloned, but not pickled."""

    def __init__(self):
        self.lock = threading.Lock()

    def __deepcopy__(self, memo):
        return self

    def __call__(self, X):
        return X


@pytest.mark.parametrize(
    "make",
    [
        lambda final: watched(make_pipeline(Centre(), final)),
        lambda final: make_pipeline(watched(Centre()), final),
        lambda final: make_pipeline(make_pipeline(watched(Centre())), final),
        lambda final: make_pipeline(Centre(), final, verbose=True),
        lambda final: make_pipeline(Centre(), final, memory=joblib.Memory(None)),
        lambda final: make_pipeline(Centre(), final, transform_input=["X_val"]),
        lambda final: make_pipeline(FunctionTransformer(Locked()), Centre(), final),
    ],
)
def test_a_pipeline_that_does_more_than_chain_steps_shares_none(calls, make):
    with sklearn.config_context(enable_metadata_routing=True):  # which transform_input needs
        assert fits_of_centre(calls, [make_pipeline(Centre(), final) for final in FINALS]) == 1
        assert fits_of_centre(calls, [make(final) for final in FINALS]) == 3


def test_steps_of_one_name_still_fail(calls):
    models = [Pipeline([("twin", Centre()), ("twin", final)]) for final in FINALS]
    with pytest.raises(ValueError, match="not unique"):
        fits_of_centre(calls, models)


def test_nothing_is_shared_where_models_are_kept_or_parameters_routed(calls):
    models = [Pipeline([("a", Centre()), ("z", final)]) for final in FINALS]
    assert fits_of_centre(calls, models, params={"z__sample_weight": y + 1}) == 1
    assert fits_of_centre(calls, models, keep_models=True) == 3
    with sklearn.config_context(enable_metadata_routing=True):
        first = Centre().set_fit_request(sample_weight=False)
        models = [
            make_pipeline(first, sklearn.clone(final).set_fit_request(sample_weight=True))
            for final in FINALS
        ]
        assert fits_of_centre(calls, models, params={"sample_weight": y + 1}) == 3


def test_a_precomputed_kernel_is_cut_on_both_sides(monkeypatch):
    models = [make_pipeline(KernelCenterer(), SVC(kernel="precomputed", C=C)) for C in (1, 9)]
    assert_plain(models, X @ X.T)
    shapes = []
    before_each_call(monkeypatch, KernelCenterer, "fit", lambda _, K, y: shapes.append(K.shape))
    cvagg.compare(dict(enumerate(models)), X @ X.T, y, cv=2)
    assert shapes == [(60, 60)] * 4


class Power:
    def __init__(self, by):
        self.by = by

    def __call__(self, X):
        return X**self.by

    def apply(self, X):
        return self(X)


def power(X, k=None):
    return X ** (k or 1)


def with_attribute(k):
    def raised(X):
        return X**raised.k

    raised.k = k
    return raised


def wrapping(k):
    power_of = Power(k)
    power_of.__wrapped__ = power
    return power_of


@pytest.mark.parametrize(
    "function",
    [
        lambda k: update_wrapper(partial(power, k=k), power),
        lambda k: Power(k).apply,
        wrapping,
        with_attribute,
    ],
)
def test_steps_that_only_look_alike_are_not_shared(function):
    assert_plain([make_pipeline(FunctionTransformer(function(k)), FINALS[0]) for k in (1, 2)])


def test_what_a_shared_step_chose_is_recorded():
    models = [
        make_pipeline(RFECV(RidgeClassifier(), cv=2), f) for f in (FINALS[0], RidgeClassifierCV())
    ]
    shared = cvagg.compare(dict(enumerate(models)), X, y, cv=2).results[1].fold_params
    assert list(shared) == ["n_features", "alpha"]
    pd.testing.assert_frame_equal(shared, cvagg.evaluate(models[1], X, y, cv=2).fold_params)


def test_a_sampler_is_not_shared_with_a_step_that_reads_the_design(calls):
    finals = [CalibratedClassifierCV(final, cv=2) for final in FINALS]
    models = [make_sampling_pipeline(SMOTE(random_state=0), Centre(), final) for final in finals]
    assert fits_of_centre(calls, models) == 1
    assert quietly(fits_of_centre, calls, models, groups=np.arange(120) // 6) == 3


def test_steps_are_shared_under_a_models_own_score(calls):
    model, grid = make_pipeline(Centre(), KMeans(random_state=0)), {"kmeans__n_clusters": [2, 3]}
    ours = cvagg.PooledGridSearchCV(model, grid, cv=2, refit=False).fit(X).cv_results_
    assert calls["centre"] == 2
    theirs = ms.GridSearchCV(model, grid, cv=2).fit(X).cv_results_
    assert ours["mean_test_score"] == pytest.approx(theirs["mean_test_score"])


class Flips(GaussianNB):
    def fit(self, X, y):
        super().fit(X, y)
        y[:] = 1 - y
        return self


def test_each_model_behind_a_sampler_gets_its_own_y():
    finals = [Flips(), *FINALS]
    assert_plain([make_sampling_pipeline(SMOTE(random_state=0), final) for final in finals])


class SamplesToo(Centre):
    def fit_resample(self, X, y):
        return X, y


def test_a_step_that_also_samples_is_left_to_its_pipeline(calls):
    assert fits_of_centre(calls, [make_pipeline(SamplesToo(), final) for final in FINALS]) == 1
    models = [make_sampling_pipeline(SamplesToo(), final) for final in FINALS]
    with pytest.raises(ValueError, match="implements both"):
        fits_of_centre(calls, models)


class Bare:
    def fit(self, X, y):
        return self

    def transform(self, X):
        return X


@pytest.mark.filterwarnings("ignore:.*__sklearn_tags__:DeprecationWarning")  # scikit-learn 1.7
def test_a_lone_step_or_one_that_is_no_estimator_is_not_shared(calls):
    fits_of_centre(calls, [make_pipeline(Spy())] * 2)
    assert calls["fit"] == 2 * 2
    assert fits_of_centre(calls, [make_pipeline(Bare(), Centre(), final) for final in FINALS]) == 3


@pytest.mark.parametrize(("weight", "fits_a_fold"), [(None, 1), (y + 1, 3)])
def test_a_score_method_with_parameters_gets_the_whole_pipeline(calls, weight, fits_a_fold):
    models = {k: make_pipeline(Centre(), KMeans(k, random_state=0)) for k in (2, 3, 4)}
    cvagg.compare(models, X, None, cv=2, sample_weight=weight)
    assert calls["centre"] == 2 * fits_a_fold


def test_a_failed_fit_records_no_choice():
    select = RFECV(RidgeClassifier(), min_features_to_select=4, cv=2)
    models = {when: make_pipeline(select, Fragile(when)) for when in ("never", "fit")}
    results = quietly(cvagg.compare, models, X, y, cv=ms.KFold(2), error_score=0).results
    chose = [results[when].fold_params["n_features"].notna().tolist() for when in models]
    assert chose == [[True, True], [False, True]]


class Seeds(GaussianNB):
    draws = count(1)

    def __sklearn_clone__(self):
        return Seeds(var_smoothing=next(self.draws))


def test_each_fold_gets_a_clone_of_its_own():
    first, second = cvagg.evaluate(Seeds(), X, y, cv=2, keep_models=True).models
    assert first.var_smoothing != second.var_smoothing
    first, second = cvagg.evaluate(SVC(class_weight={0: 2}), X, y, cv=2, keep_models=True).models
    assert first.class_weight is not second.class_weight
