import io
import re
import tracemalloc
import warnings
from itertools import count

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import cvagg

from .support import Fragile, Spy, classes, numbers, quietly

X, y = classes()
NB = GaussianNB()
PLAIN = ms.cross_val_predict(NB, X, y)
WORDS = np.array(["no", "yes"], dtype=object)
GROUPS = np.arange(len(y)) // 6


def test_one_fit_a_fold_and_rows_right_under_shuffling(calls):
    cv = ms.StratifiedKFold(4, shuffle=True, random_state=1)
    result = cvagg.evaluate(Spy(), X, y, cv=cv)
    result.summary(["f1", "roc_auc", "roc_auc_ovo"])
    assert calls == {"fit": 4, "predict": 4, "predict_proba": 5}  # once on training rows
    frame = result.predictions
    assert frame["y_pred"].tolist() == ms.cross_val_predict(NB, X, y, cv=cv).tolist()
    expected = ms.cross_val_predict(NB, X, y, cv=cv, method="predict_proba")[:, 1]
    assert frame["y_score"].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("cv", "never", "again", "said"),
    [
        (ms.TimeSeriesSplit(3), 30, 0, "never tested.*30 of 120.*earlier"),
        (ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2), 0, 120, "6 folds.*2 repeats"),
        (ms.ShuffleSplit(1, test_size=20), 100, 0, "never tested.*100 of 120(?!.*earlier)"),
    ],
)
def test_splitters_that_are_not_partitions(cv, never, again, said):
    result = cvagg.evaluate(NB, X, y, cv=cv)
    assert result.coverage == {"n_rows": 120, "never_tested": never, "tested_again": again}
    assert re.search(said, str(result), re.IGNORECASE)
    frame = result.predictions
    assert frame["y_true"].tolist() == y[frame["row"]].tolist()
    assert result.pooled("f1") == pytest.approx(metrics.f1_score(frame["y_true"], frame["y_pred"]))


def test_leave_one_out_headline_is_pooled():
    X, y = classes(60, signal=4)
    f1 = cvagg.evaluate(NB, X, y, cv=ms.LeaveOneOut()).summary().loc["f1"]
    predicted = ms.cross_val_predict(NB, X, y, cv=ms.LeaveOneOut())
    assert f1["headline"] == pytest.approx(metrics.f1_score(y, predicted))
    assert f1["mean"] < 0.3 < 0.8 < f1["pooled"]
    assert f1["n_undefined"] == np.sum((y == 0) & (predicted == 0))


class Echo(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict(self, X):
        return X[:, 0]


@pytest.mark.parametrize(
    ("n_rows", "n_classes", "cv"), [(2000, 2, ms.LeaveOneOut()), (20_000, 1000, ms.KFold(100))]
)
def test_memory_is_not_quadratic(n_rows, n_classes, cv):
    y = np.arange(n_rows) % n_classes
    tracemalloc.start()
    summary = cvagg.evaluate(Echo(), y[:, None], y, cv=cv, scoring="f1_macro").summary()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary["pooled"].item() == 1
    assert peak < 16e6  # listing the training rows would take 32 MB, and fold matrices 800 MB


def test_prior_only_model_has_headline_auc_one_half():
    X, y = classes(50, (0.5, 0.5))
    result = cvagg.evaluate(DummyClassifier(), X, y, cv=ms.KFold(10, shuffle=True, random_state=0))
    auc = result.summary().loc["roc_auc"]
    assert auc["headline"] == 0.5
    assert auc["pooled"] < 0.4
    assert "merged-auc-gap" in [finding.code for finding in result.checks()]


def test_class_missing_from_a_training_fold():
    labels = np.array(["b", "c", "a"], dtype=object)[np.where(np.arange(120) == 5, 2, y)]
    result = cvagg.evaluate(LogisticRegression(), X, labels, cv=ms.KFold(3))
    frame = result.predictions
    assert (frame.loc[frame["fold"] == 0, "score_a"] == 0).all()
    assert frame.loc[frame["fold"] == 0, "margin_a"].isna().all()
    expected = metrics.log_loss(labels, frame[["score_a", "score_b", "score_c"]])
    assert result.pooled("log_loss") == pytest.approx(expected)
    assert np.isfinite([result.fold_scores(m) for m in ("log_loss", "roc_auc_ovr")]).all()
    assert re.search(r"fold 0 .*'a'", str(result))


def test_matrix_of_a_one_class_fold_spans_all_labels():
    order = np.argsort(y, kind="stable")
    result = cvagg.evaluate(NB, X[order], y[order], cv=ms.KFold(10))
    assert result.confusion_matrix(fold=0).shape == (2, 2)
    total = sum(result.confusion_matrix(fold=fold) for fold in range(10))
    pd.testing.assert_frame_equal(total, result.confusion_matrix())


@pytest.mark.parametrize(("labels", "positive"), [(y + 1, 2), (WORDS[y], "yes")])
def test_positive_class_is_asked_for_before_any_fit(calls, labels, positive):
    for scoring in ("f1", metrics.make_scorer(metrics.fbeta_score, beta=1)):
        with pytest.raises(ValueError, match="pos_label"):
            cvagg.evaluate(Spy(), X, labels, scoring=scoring)
        assert not calls
        result = cvagg.evaluate(NB, X, labels, scoring=scoring, pos_label=positive)
        assert result.summary()["pooled"].item() == pytest.approx(metrics.f1_score(y, PLAIN))
    assert f"positive class {positive!r}" in str(result)
    assert "f1_macro" in cvagg.evaluate(NB, X, labels).summary().index


def test_first_label_as_positive_class():
    model = LogisticRegression()
    result = cvagg.evaluate(model, X, y, pos_label=0)
    mirrored = cvagg.evaluate(model, X, 1 - y)
    pd.testing.assert_frame_equal(result.summary(), mirrored.summary(), atol=1e-6)
    assert result.predictions["margin"].to_numpy() == pytest.approx(mirrored.predictions["margin"])


@pytest.mark.parametrize("label", ["no", "yes"])
def test_positive_class_can_be_named_afterwards(label):
    result = cvagg.evaluate(LogisticRegression(), X, WORDS[y])
    with pytest.raises(ValueError, match="with_scoring"):
        result.pooled("f1")
    expected = cvagg.evaluate(LogisticRegression(), X, WORDS[y], pos_label=label)
    assert str(result.with_scoring(pos_label=label)) == str(expected)


def test_groups_stay_whole():
    frame = cvagg.evaluate(NB, X, y, groups=GROUPS).predictions
    assert (frame.groupby("group")["fold"].nunique() == 1).all()
    with pytest.raises(ValueError, match=r"group \d+.*both.*GroupKFold"):
        cvagg.evaluate(NB, X, y, groups=GROUPS, cv=ms.KFold(3, shuffle=True))
    panel = cvagg.evaluate(NB, X, y, groups=np.arange(120) % 4, cv=ms.TimeSeriesSplit(3))
    assert len(panel.by("group")) == 4


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_same_index_in_another_order_is_refused(name):
    given = {"y": pd.Series(y), name: pd.Series(y).sample(frac=1, random_state=0)}
    with pytest.raises(ValueError, match=rf"{name}.reindex\(X.index\).*to_numpy"):
        cvagg.evaluate(NB, pd.DataFrame(X), **given)


@pytest.mark.parametrize("when", ["fit", "predict"])
def test_failed_fold(when):
    with pytest.raises(ValueError, match="fold 0: ArithmeticError") as raised:
        cvagg.evaluate(Fragile(when), X, y)
    assert isinstance(raised.value.__cause__, ArithmeticError)
    with pytest.warns(FitFailedWarning, match="1 of 5 folds"):
        result = cvagg.evaluate(Fragile(when), X, y, error_score=0)
    assert result.partial
    assert str(result).startswith("PARTIAL")
    assert result.fold_scores("accuracy")[0] == 0
    assert (result.summary()["n_failed"] == 1).all()
    assert result.confusion_matrix().attrs["partial"]
    kept = result.predictions["row"]
    with pytest.warns(UserWarning, match="partial"):
        assert result.pooled("f1") == pytest.approx(metrics.f1_score(y[kept], PLAIN[kept]))


def test_scorer_that_reads_x_is_never_pooled():
    def profit(model, X, y):
        return float(X[:, 1] @ model.predict(X))

    result = cvagg.evaluate(NB, X, y, scoring=[profit, "f1"])
    expected = ms.cross_val_score(NB, X, y, scoring=profit)
    assert result.fold_scores("profit") == pytest.approx(expected)
    assert np.isnan(result.summary().loc["profit", "pooled"])
    assert result.summary().loc["profit", "headline"] == pytest.approx(expected.mean())
    assert re.search(r"(?i)no pooled.*profit", str(result))


def test_weights_weigh_scores_and_params_weigh_fits():
    weight = np.random.default_rng(0).uniform(size=120)
    result = cvagg.evaluate(NB, X, y, sample_weight=weight)
    assert result.pooled("f1") == pytest.approx(metrics.f1_score(y, PLAIN, sample_weight=weight))
    assert "weighted" in str(result)
    params = {"sample_weight": weight}
    fitted = cvagg.evaluate(NB, X, y, params=params).predictions["y_pred"]
    assert fitted.tolist() == ms.cross_val_predict(NB, X, y, params=params).tolist()


@pytest.mark.parametrize(
    "labels",
    [
        y.astype(bool),
        y.astype(float),
        y.astype(np.int8) * 2 - 1,
        y * 10**12 + 7,
        WORDS[y].astype(str),
        WORDS[y].tolist(),
        pd.Series(y, dtype="Int64"),
        pd.Series(y, dtype="boolean"),
        pd.Series(y, dtype="int64[pyarrow]"),
        pd.Series(WORDS[y], dtype="string[pyarrow]"),
        pd.Series(pd.Categorical(WORDS[y], ["yes", "unused", "no"])),
        pl.Series(WORDS[y].tolist()),
        pl.Series(y),
    ],
    ids=lambda labels: f"{type(labels).__name__}-{getattr(labels, 'dtype', '')}",
)
def test_labels_keep_their_type(labels):
    result = cvagg.evaluate(NB, X, labels)
    own = [np.asarray(labels).tolist()[np.argmax(y == code)] for code in (0, 1)]
    assert [(label, type(label)) for label in result.labels] == [(v, type(v)) for v in own]
    assert result.predictions["y_pred"].tolist() == [own[code] for code in PLAIN]


@pytest.mark.parametrize(
    ("model", "features"),
    [
        (NB, pd.DataFrame(X, pd.MultiIndex.from_product([range(60), ["a", "b"]]), list("abcd"))),
        (NB, pd.DataFrame(X, [7] * 120).convert_dtypes(dtype_backend="pyarrow")),
        (NB, pl.DataFrame(X)),
        (LogisticRegression(), sparse.coo_array(X)),
        (SVC(kernel="precomputed"), X @ X.T),
        (make_pipeline(CountVectorizer(), MultinomialNB()), [f"w{x:.0f}x ab" for x in X[:, 0]]),
        (make_pipeline(StandardScaler(copy=False), LogisticRegression()), X),
        (
            make_sampling_pipeline(
                RandomOverSampler(random_state=0), StandardScaler(copy=False), NB
            ),
            X,
        ),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), X),
        (ms.GridSearchCV(NB, {"var_smoothing": [0.1, 1]}, cv=2), X),
    ],
)
def test_models_and_features(model, features):
    frame = cvagg.evaluate(model, features, y, cv=3).predictions
    method = "predict_proba" if hasattr(model, "predict_proba") else "decision_function"
    scores = ms.cross_val_predict(model, features, y, cv=3, method=method).reshape(120, -1)
    assert frame["y_pred"].tolist() == ms.cross_val_predict(model, features, y, cv=3).tolist()
    assert frame["y_score"].tolist() == scores[:, -1].tolist()
    if isinstance(features, pd.DataFrame):
        assert frame.index.equals(features.index)


@pytest.mark.parametrize("routing", [False, True])
def test_nested_search_gets_the_groups(routing):
    search = ms.GridSearchCV(NB, {"var_smoothing": [0.1, 1]}, cv=ms.GroupKFold(2))
    outer = ms.GroupKFold(3)
    with sklearn.config_context(enable_metadata_routing=routing):
        result = cvagg.evaluate(search, X, y, groups=GROUPS, cv=outer)
    options = {"groups": GROUPS, "cv": outer, "params": {"groups": GROUPS}}
    assert result.fold_scores("accuracy") == pytest.approx(
        ms.cross_val_score(search, X, y, **options)
    )


class Abstains(GaussianNB):
    def predict(self, X):
        return np.where(X[:, 3] < 0.05, -5, super().predict(X))


def test_predicted_label_that_the_truth_lacks():
    result = cvagg.evaluate(Abstains(), X, y, scoring="f1")
    predicted = np.where(X[:, 3] < 0.05, -5, PLAIN)
    assert result.labels == [-5, 0, 1]
    assert result.pooled("f1") == metrics.f1_score(y, predicted, labels=[1], average="macro")


def test_regression_and_clustering():
    Xr, yr = numbers()
    summary = cvagg.evaluate(Ridge(), Xr, yr).summary()
    predicted = ms.cross_val_predict(Ridge(), Xr, yr)
    functions = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    assert summary["pooled"].tolist() == pytest.approx([f(yr, predicted) for f in functions])
    model = KMeans(2, random_state=0)
    assert cvagg.evaluate(model, X).fold_scores("score") == pytest.approx(
        ms.cross_val_score(model, X)
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.where(np.arange(120) == 7, np.nan, y)}, "y .*missing.*row 7"),
        ({"y": [*WORDS[y][:-1], None]}, "y .*missing.*row 119"),
        ({"y": [*WORDS[y][:-1], 1]}, "y .*text.*row 119"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.arange(120) * 1000}, "continuous"),
        ({"y": y[1:]}, "X .*120.*y .*119"),
        ({"y": None}, "y is missing"),
        ({"y": "target"}, "y .*per row"),
        ({"y": np.zeros(120)}, "only one class"),
        ({"scoring": "F1"}, "'F1'.*'f1'"),
        ({"scoring": "f1_samples"}, "f1_samples.*binary"),
        ({"scoring": metrics.f1_score}, "make_scorer"),
        ({"scoring": []}, "scoring is empty"),
        ({"scoring": "rand_score", "sample_weight": y + 1}, "rand_score.*sample_weight"),
        ({"estimator": RidgeClassifier(), "scoring": "log_loss"}, "log_loss.*predict_proba"),
        ({"estimator": Spy}, r"instance.*Spy\(\)"),
        ({"estimator": FrozenEstimator(GaussianNB().fit(X, y))}, "is frozen"),
        ({"estimator": StandardScaler()}, "pipeline.*classifier"),
        ({"cv": ms.KFold}, r"instance.*KFold\(\)"),
        ({"X": y, "y": X}, "swapped"),
        ({"scoring": "msle"}, "neg_mean_squared_log_error"),
        ({"pos_label": "1"}, "'1'.*labels.*0, 1"),
        ({"sample_weight": y - 0.5}, "sample_weight.*negative.*row"),
        ({"cv": [(np.arange(100), np.arange(90, 120))]}, "trains.*row 90.*tests"),
        ({"cv": [(np.arange(100), np.arange(100, 130))]}, "129.*positions"),
        ({"cv": ms.RepeatedKFold(n_repeats=10**7)}, "predictions.*limit"),
        ({"cv": iter([])}, "no splits"),
        ({"error_score": "nan"}, "error_score.*'nan'"),
        ({"progress": "yes"}, "progress.*'yes'"),
        ({"tags": "v1"}, "tags.*dict"),
    ],
)
def test_bad_input_is_refused_before_any_fit(calls, changes, message):
    with pytest.raises((ValueError, TypeError, IndexError), match=message):
        cvagg.evaluate(**{"estimator": Spy(), "X": X, "y": y, **changes})
    assert not calls


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize(
    ("stream", "tick", "shown"),
    [(Terminal, 10, True), (Terminal, 0.01, False), (io.StringIO, 10, False)],
)
def test_progress_bar_only_on_long_work_in_a_terminal(monkeypatch, stream, tick, shown):
    monkeypatch.setattr("sys.stderr", stderr := stream())
    monkeypatch.setattr("tqdm.std.time", count(step=tick).__next__)  # seconds between its looks
    cvagg.evaluate(NB, X, y)
    assert ("/5" in stderr.getvalue()) == shown


def test_scores_that_nothing_needs_do_not_fail_the_run():
    constant = np.ones((120, 1))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = cvagg.evaluate(NB, constant, y, scoring="accuracy")
    assert any("no predict_proba scores" in str(w.message) for w in caught)
    assert "y_score" not in result.predictions
    with pytest.raises(ValueError, match=r"predict_proba.*missing"):
        quietly(cvagg.evaluate, NB, constant, y, scoring="roc_auc")


@pytest.mark.parametrize("other", ["f1", lambda *_: {"a": 0.5}])
def test_one_score_cannot_replace_another_of_its_name(other):
    with pytest.raises(ValueError, match="Two scores are named 'a'"):
        cvagg.evaluate(GaussianNB(), X, y, scoring={"a": other, "several": lambda *_: {"a": 1}})
