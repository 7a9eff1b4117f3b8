"""The drop-ins against scikit-learn's functions: values, errors and warnings."""

import copy
import inspect
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier, RidgeClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import cvagg

from ..support import Fragile, Noisy, Spy, classes, numbers, quietly, tagged

X, y = classes()
X3, y3 = classes(shares=(0.5, 0.3, 0.2))
Xr, yr = numbers()
WORDS = np.array(["no", "yes"], dtype=object)[y]
LONELY = np.where(np.arange(len(y)) == 5, 2, y)
WEIGHT = np.random.default_rng(0).uniform(size=len(y))
GROUPS = np.arange(len(y)) // 6
NB, LR = GaussianNB(), LogisticRegression()
MANY = [
    "accuracy",
    "f1",
    "precision",
    "roc_auc",
    "neg_log_loss",
    "balanced_accuracy",
    "roc_auc_ovo",
]
OWN_WARNING = "cvagg.evaluate would refuse"


def reads_x(model, X, y):
    return float(X[:, 0] @ model.predict(X))


def two_scores(model, X, y):
    return {"a": model.score(X, y), "b": 1}


class Odd(GaussianNB):
    """Gives scores that scikit-learn's scorers object to."""

    def __init__(self, how):
        super().__init__()
        self.how = how

    def decision_function(self, X):
        return np.where(X[:, 0] > 1, np.inf, X[:, 0])

    def predict_proba(self, X):
        proba = super().predict_proba(X)
        return proba * 3 - 1 if self.how == "above" else proba * 0.9


class Fickle(GaussianNB):
    """Answers another way in the fold that tests the first row."""

    def fit(self, X, y):
        self.odd_ = X[:, 3].min() > 0
        if self.odd_:
            self.decision_function = self._margins
        return super().fit(X, y)

    def _margins(self, X):
        return X[:, 1]

    _margins.__name__ = "decision_function"

    def predict(self, X):
        return np.where(self.odd_ & (X[:, 1] > 0), -1, super().predict(X))


CASES = {
    "default": (NB, X, y, {}),
    "f1": (NB, X, y, {"scoring": "f1", "cv": 10}),
    "many": (LR, X, y, {"scoring": MANY, "return_train_score": True}),
    "dict": (LR, X, y, {"scoring": {"a": "f1", "b": reads_x, "c": None}}),
    "callable": (NB, X, y, {"scoring": reads_x}),
    "callable dict": (NB, X, y, {"scoring": two_scores, "return_train_score": True}),
    "callable list": (NB, X, y, {"scoring": lambda model, X, y: [1, 2]}),
    "callable raises": (NB, X, y, {"scoring": lambda model, X, y: 1 / 0}),
    "undefined": (DummyClassifier(), X, y, {"scoring": MANY}),
    "leave one out": (NB, X[:20], y[:20], {"scoring": [*MANY, "f1_macro"], "cv": ms.LeaveOneOut()}),
    "multiclass": (LR, X3, y3, {"scoring": ["f1_macro", "roc_auc_ovr", "roc_auc_ovo"]}),
    "multiclass f1": (NB, X3, y3, {"scoring": "f1"}),
    "multiclass auc": (NB, X3, y3, {"scoring": "roc_auc", "error_score": "raise"}),
    "lonely class": (NB, X, LONELY, {"scoring": ["neg_log_loss", "roc_auc_ovr", "f1_macro"]}),
    "one class in training": (
        NB,
        X[np.argsort(y)],
        np.sort(y),
        {"scoring": "f1", "cv": ms.KFold(2)},
    ),
    "words": (NB, X, WORDS, {"scoring": ["f1", "roc_auc", "neg_log_loss", "neg_brier_score"]}),
    "one and two": (LR, X, y + 1, {"scoring": [*MANY, "neg_brier_score"]}),
    "words, precision": (NB, X, WORDS, {"scoring": "average_precision"}),
    "one and two, precision": (LR, X, y + 1, {"scoring": "average_precision"}),
    "multilabel": (KNeighborsClassifier(), *tagged(), {"scoring": ["f1_samples", "roc_auc"]}),
    "multioutput": (DecisionTreeClassifier(random_state=0), X, np.c_[y, y3], {"scoring": reads_x}),
    "column y": (NB, X, y[:, None], {"scoring": "f1"}),
    "regression": (Ridge(), Xr, yr, {"scoring": ["r2", "neg_max_error"]}),
    "two outputs": (Ridge(), Xr, np.c_[yr, -yr], {}),
    "regression one row": (Ridge(), Xr[:9], yr[:9], {"cv": ms.LeaveOneOut()}),
    "regressor on classes": (Ridge(), X, y, {"scoring": "accuracy"}),
    "classifier on numbers": (NB, Xr, yr, {}),
    "no y": (PCA(2), X, None, {}),
    "clusters": (KMeans(2, random_state=0), X, y, {"scoring": "adjusted_rand_score"}),
    "outliers": (
        IsolationForest(n_estimators=3, random_state=0),
        X,
        1 - 2 * y,
        {"scoring": ["f1", "roc_auc"]},
    ),
    "own score": (RidgeClassifierCV(), X, y, {}),
    "no such method": (RidgeClassifier(), X, y, {"scoring": "neg_log_loss"}),
    "no such method of two": (RidgeClassifier(), X, y, {"scoring": ["f1", "neg_log_loss"]}),
    "no score": (StandardScaler(), X, y, {}),
    "sparse": (LR, sparse.coo_matrix(X), y, {}),
    "index with a total": (
        NB,
        pd.DataFrame(X, [*pd.date_range("2020", periods=119), "total"]),
        y,
        {},
    ),
    "pairs of classes": (
        SVC(decision_function_shape="ovo"),
        X3,
        y3,
        {"scoring": ["top_k_accuracy", "accuracy"]},
    ),
    "lists": (NB, X.tolist(), y.tolist(), {}),
    "frame": (NB, pd.DataFrame(X), pd.Series(y, dtype="Int64"), {"scoring": MANY}),
    "categorical": (NB, X, pd.Series(WORDS, dtype="category"), {"scoring": "f1_macro"}),
    "kernel": (SVC(kernel="precomputed"), X @ X.T, y, {"return_train_score": True}),
    "bad kernel": (SVC(kernel="precomputed"), X, y, {}),
    "pipeline": (make_pipeline(StandardScaler(copy=False), LR), X, y, {"scoring": "roc_auc"}),
    "search": (ms.GridSearchCV(NB, {"var_smoothing": [0.1, 1]}, cv=2, scoring="f1"), X, y, {}),
    "fit params": (NB, X, y, {"params": {"sample_weight": WEIGHT}}),
    "groups": (NB, X, y, {"groups": GROUPS, "cv": ms.GroupKFold(3)}),
    "groups ignored": (NB, X, y, {"groups": GROUPS}),
    "no groups": (NB, X, y, {"cv": ms.GroupKFold(3)}),
    "time": (NB, X, y, {"cv": ms.TimeSeriesSplit(3), "return_indices": True}),
    "shuffled": (LR, X, y, {"cv": ms.ShuffleSplit(3, random_state=0), "return_estimator": True}),
    "masks": (NB, X, y, {"cv": [(GROUPS < 12, GROUPS >= 12)]}),
    "overlap": (NB, X, y, {"cv": [(list(range(100)), list(range(-40, 0)))]}),
    "fit fails": (Fragile(), X, y, {"scoring": ["f1", "recall"], "return_train_score": True}),
    "fit fails, number": (Fragile(), X, y, {"error_score": -1, "scoring": two_scores}),
    "fit fails, raise": (Fragile(), X, y, {"error_score": "raise"}),
    "predict fails": (Fragile("predict"), X, y, {"scoring": ["f1", "roc_auc"]}),
    "predict fails, raise": (Fragile("predict"), X, y, {"error_score": "raise"}),
    "all fail": (LogisticRegression(C=-1), X, y, {}),
    "missing y": (NB, X, np.where(GROUPS == 3, np.nan, y), {}),
    "missing y and group": (
        NB,
        X,
        np.where(GROUPS == 3, np.nan, y),
        {"groups": np.where(GROUPS == 3, np.nan, GROUPS), "cv": ms.KFold()},
    ),
    "fit warns": (Noisy(), X, y, {}),
    "margins past all bounds": (Odd("infinite"), X, y, {"scoring": "roc_auc"}),
    "probabilities past 1": (Odd("above"), X, y, {"scoring": ["neg_log_loss", "neg_brier_score"]}),
    "probabilities short of 1": (Odd("short"), X3, y3, {"scoring": "roc_auc_ovr"}),
    "list of weights": (NB, X, y, {"params": {"sample_weight": WEIGHT.tolist()}}),
    "too few weights": (NB, X, y, {"params": {"sample_weight": WEIGHT[:50]}}),
    "a label more in one fold": (Fickle(), X, y, {"scoring": ["f1_macro", "accuracy"]}),
    "margins in one fold": (Fickle(), X, y, {"scoring": "roc_auc"}),
    "two jobs": (NB, X, y, {"scoring": ["f1", "roc_auc"], "n_jobs": 2}),
    "bad name": (NB, X, y, {"scoring": "f11"}),
    "bare metric": (NB, X, y, {"scoring": metrics.f1_score}),
    "bad cv": (NB, X, y, {"cv": 1}),
    "bad error_score": (NB, X, y, {"error_score": "ignore"}),
    "bad length": (NB, X, y[1:], {}),
    "not an estimator": ("model", X, y, {}),
}


def gist(text):
    """Drop tracebacks' frames, which differ, and unordered sets of options."""
    lines = (line for line in str(text).splitlines() if not line.startswith(("  ", "Traceback")))
    return re.sub(r"\{.*\}|0x\w+", "", "\n".join(lines))


def observe(function, *args, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            value = function(*args, **options)
        except Exception as error:
            return None, (type(error), gist(error)), None
    said = [(w.category, gist(w.message)) for w in caught if OWN_WARNING not in str(w.message)]
    return value, None, sorted(said, key=str)


def assert_same(name, *args, **options):
    ours, *our_noise = observe(getattr(cvagg, name), *args, **options)
    theirs, *their_noise = observe(getattr(ms, name), *args, **options)
    assert our_noise == their_noise
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        for key, values in theirs.items():
            assert type(ours[key]) is type(values)
            if key.startswith(("test_", "train_")):
                assert ours[key].dtype == values.dtype
                np.testing.assert_allclose(ours[key], values, rtol=1e-10, atol=1e-12)
            elif key == "indices":
                np.testing.assert_equal(ours[key], values)
            else:
                assert len(ours[key]) == len(values)
    elif theirs is not None:
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-12)
    return ours


@pytest.mark.parametrize("name", ["cross_validate", "cross_val_score"])
@pytest.mark.parametrize("case", CASES)
def test_same_values_errors_and_warnings(name, case):
    *args, options = CASES[case]
    accepted = inspect.signature(getattr(ms, name)).parameters
    ours = assert_same(name, *args, **{k: v for k, v in options.items() if k in accepted})
    if ours is not None:
        pooled = quietly(getattr, ours, "pooled")
        assert isinstance(pooled, dict if name == "cross_validate" else float)
        assert quietly(repr, ours.result)
        with warnings.catch_warnings(action="error"):
            assert repr(ours)


@pytest.mark.parametrize("name", ["cross_validate", "cross_val_score"])
def test_same_signature(name):
    ours, theirs = (inspect.signature(getattr(m, name)).parameters.values() for m in (cvagg, ms))
    assert [(p.name, p.kind, repr(p.default)) for p in ours] == [
        (p.name, p.kind, repr(p.default)) for p in theirs
    ]


@pytest.mark.parametrize("scoring", [None, ["f1", "recall"]])
def test_same_verbose_lines(capsys, scoring):
    lines = []
    for module in (cvagg, ms):
        module.cross_validate(NB, X, y, scoring=scoring, verbose=3, return_train_score=True)
        lines.append(re.sub(r"time=.*", "", capsys.readouterr().out))
    assert lines[0] == lines[1]
    assert lines[0].count("[CV] END") == 5


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        model = GaussianNB().set_fit_request(sample_weight="fit_weight")
        scoring = {
            "weighted": metrics.make_scorer(metrics.f1_score).set_score_request(sample_weight=True),
            "plain": metrics.make_scorer(metrics.f1_score).set_score_request(sample_weight=False),
        }
        params = {"fit_weight": WEIGHT**2, "sample_weight": WEIGHT, "groups": GROUPS}
        options = {"cv": ms.GroupKFold(3), "params": params}
        out = assert_same("cross_validate", model, X, y, scoring=scoring, **options)
        with pytest.raises(UnsetMetadataPassedError, match=r"within cross_validate\. "):
            cvagg.cross_validate(NB, X, y, params={"sample_weight": WEIGHT})
        assert assert_same("cross_val_score", NB, X, y, groups=GROUPS) is None
    predicted = out.result.predictions["y_pred"]
    assert out.pooled == pytest.approx(
        {
            "weighted": metrics.f1_score(y, predicted, sample_weight=WEIGHT),
            "plain": metrics.f1_score(y, predicted),
        }
    )


def test_each_scorer_is_pooled_with_its_own_weights():
    weights = {"a": WEIGHT, "b": WEIGHT[::-1]}
    with sklearn.config_context(enable_metadata_routing=True):
        scoring = {
            name: metrics.make_scorer(metrics.f1_score).set_score_request(sample_weight=name)
            for name in weights
        }
        out = assert_same("cross_validate", NB, X, y, scoring=scoring, params=weights)
    predicted = ms.cross_val_predict(NB, X, y)
    expected = {k: metrics.f1_score(y, predicted, sample_weight=w) for k, w in weights.items()}
    assert out.pooled == pytest.approx(expected)


@pytest.mark.parametrize("function", [cvagg.cross_val_score, cvagg.cross_validate])
def test_an_objection_points_at_the_caller(function):
    with pytest.warns(UserWarning, match=OWN_WARNING) as caught:
        function(NB, X, y + 1, scoring="f1")
    assert [warning.filename for warning in caught] == [__file__]


def test_a_score_does_not_depend_on_the_other_scorers():
    # scikit-learn reuses one scorer's margins for the next, even if its positive class differs.
    out = quietly(cvagg.cross_validate, LR, X, y + 1, scoring=["roc_auc", "average_precision"])
    alone = ms.cross_val_score(LR, X, y + 1, scoring="average_precision")
    assert out["test_average_precision"] == pytest.approx(alone)


def test_one_shot_splits():
    ours = cvagg.cross_val_score(NB, X, y, cv=ms.KFold(4).split(X))
    assert ours == pytest.approx(ms.cross_val_score(NB, X, y, cv=ms.KFold(4)))


def test_pooled_is_the_scorer_on_all_predictions():
    predicted = ms.cross_val_predict(NB, X, y)
    assert cvagg.cross_val_score(NB, X, y, scoring="f1").pooled == metrics.f1_score(y, predicted)
    assert cvagg.cross_val_score(NB, X, y).pooled == metrics.accuracy_score(y, predicted)


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        (["f1", "accuracy", "rand_score"], {"fit": 5, "predict": 5}),
        (["roc_auc", "neg_log_loss"], {"fit": 5, "predict_proba": 5}),
    ],
)
def test_only_needed_methods_are_called_once_a_fold(calls, scoring, expected):
    cvagg.cross_validate(Spy(), X, y, scoring=scoring)
    assert calls == expected


def test_a_scorer_that_reads_x_has_no_pooled_value():
    scores = cvagg.cross_val_score(NB, X, y, scoring=reads_x)
    with pytest.warns(UserWarning, match="predictions.*make_scorer"):
        assert np.isnan(scores.pooled)


@pytest.mark.parametrize(
    ("args", "options", "cause"),
    [
        ((X, y + 1), {"scoring": "f1"}, "pos_label"),
        ((pd.DataFrame(X), pd.Series(y)[::-1]), {}, "another order"),
        ((X, y), {"cv": [(np.arange(100), np.arange(90, 120))]}, "tests it too"),
        ((X, np.c_[y, y3]), {"scoring": lambda *_: 1}, "other than 0 and 1"),
    ],
)
def test_warns_where_evaluate_would_refuse(args, options, cause):
    with pytest.warns(UserWarning, match=f"{OWN_WARNING}.*{cause}"):
        scores = cvagg.cross_val_score(DummyClassifier(), *args, **options)
    assert any(cause in str(finding) for finding in scores.result.checks())


def test_time_folds_that_train_on_the_future_are_refused(calls):
    newest_first = pd.DataFrame(X, pd.date_range("2020", periods=120)[::-1])
    with pytest.raises(ValueError, match="time order"):
        cvagg.cross_val_score(Spy(), newest_first, y, cv=ms.TimeSeriesSplit(2))
    assert not calls


def test_derived_values_are_plain():
    scores = cvagg.cross_val_score(NB, X, y, scoring="f1")
    derived = [-scores, scores * 2, scores[1:], scores[scores > 0], scores.round(2)]
    copies = [np.sort(scores), scores.copy(), scores.reshape(-1, 1), scores.astype("float32")]
    assert not any(hasattr(array, "pooled") for array in copies)
    assert {type(array) for array in derived} == {np.ndarray}
    assert {type(value) for value in (scores.mean(), scores.std(), scores[0])} == {np.float64}
    alias = scores
    scores *= -1
    assert type(scores) is np.ndarray
    assert not hasattr(alias, "pooled")


def test_the_repr_adds_the_pooled_score_and_print_does_not():
    scores, theirs = (m.cross_val_score(NB, X, y, scoring="f1") for m in (cvagg, ms))
    assert repr(scores) == f"{repr(theirs)[:-1]}, pooled={scores.pooled:.6g})"
    assert str(scores) == f"{scores}" == str(theirs)
    assert repr(scores.copy()) == repr(theirs)


def test_the_repr_of_the_dict_adds_each_pooled_score_and_print_does_not():
    out = cvagg.cross_validate(NB, X, y, scoring={"own": reads_x, "f1": "f1", "auc": "roc_auc"})
    *entries, last = repr(out).splitlines()
    f1, auc = map(out.result.pooled, ["f1", "auc"])
    assert last == f"pooled: own=nan, f1={f1:.6g}, auc={auc:.6g}"
    assert re.findall(r"'(\w+)':", "".join(entries)) == list(out)
    assert str(out) == f"{out}" == str(dict(out)) == repr(type(out)(out.items()))


@pytest.mark.parametrize("function", [cvagg.cross_val_score, cvagg.cross_validate])
def test_the_repr_marks_a_partial_score_and_survives_one_that_cannot_be_pooled(function):
    assert "(partial)" in repr(quietly(function, Fragile(), X, y))
    broken = metrics.make_scorer(lambda true, predicted: 1 / 0)
    assert "=nan" in repr(quietly(function, NB, X, y, scoring=broken))


def test_scores_that_were_overwritten_have_no_pooled_value():
    scores = cvagg.cross_val_score(NB, X, y)
    scores[0] = 0
    assert not hasattr(scores, "pooled")
    assert repr(scores).startswith("array([0.")
    assert type(copy.deepcopy(scores)) is np.ndarray


def test_results_pickle_even_with_a_lambda():
    scorer = metrics.make_scorer(lambda true, predicted: float(np.mean(true == predicted)))
    scores = cvagg.cross_val_score(NB, X, y, scoring=scorer)
    out = cvagg.cross_validate(NB, X, y, scoring={"own": scorer, "f1": "f1"})
    for original in (scores, out):
        for twin in (pickle.loads(pickle.dumps(original)), copy.deepcopy(original)):
            assert twin.pooled == original.pooled
            assert twin.result.pooled("f1") == original.result.pooled("f1")


def test_a_nested_search_is_scored_for_its_own_positive_class():
    search = cvagg.PooledGridSearchCV(NB, {}, scoring="f1", pos_label=0, cv=2)
    expected = ms.cross_val_score(NB, X, 1 - y, scoring="f1", cv=2)
    assert cvagg.cross_val_score(search, X, y, cv=2) == pytest.approx(expected)


@pytest.mark.parametrize("scoring", ["f1", "roc_auc", "neg_log_loss", "accuracy"])
def test_results_advise_only_calls_that_work_on_them(scoring):
    timid, data = LogisticRegression(C=0.01), classes(300, (0.9, 0.1), signal=3)
    search = cvagg.PooledGridSearchCV(timid, {}, scoring=scoring).fit(*data)
    for result in (
        cvagg.cross_val_score(timid, *data, scoring=scoring).result,
        search.best_result_,
    ):
        printed = str(result)
        for call in re.findall(r"\b\w+\([^()]*\)", printed):
            if hasattr(result, call.partition("(")[0]):
                eval(f"result.{call}")
        assert "score" in printed


def test_log_loss_in_single_precision():
    X, y = classes(400, signal=5)
    X, y = X.astype(np.float32), np.where(np.arange(400) % 20, y, 1 - y)
    model = GaussianNB(var_smoothing=0)
    X = np.repeat(X[:, :1], 12, axis=1)  # so that many probabilities round to 0 or 1
    ours, theirs = (m.cross_val_score(model, X, y, scoring="neg_log_loss") for m in (cvagg, ms))
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_a_search_that_tunes_out_of_time_is_found_as_evaluate_finds_it():
    search, cv = ms.GridSearchCV(NB, {}, cv=2), ms.TimeSeriesSplit(2)
    checks = cvagg.cross_val_score(search, X, y, cv=cv).result.checks()
    assert "tuned-out-of-time" in [finding.code for finding in checks]


def test_a_nested_search_without_scoring_is_pooled_as_accuracy():
    search = ms.GridSearchCV(NB, {"var_smoothing": [0.1, 1]}, cv=2)
    expected = metrics.accuracy_score(y, ms.cross_val_predict(search, X, y))
    assert cvagg.cross_val_score(search, X, y).pooled == pytest.approx(expected)
