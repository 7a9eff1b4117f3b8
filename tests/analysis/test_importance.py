import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import cvagg

from ..support import CALLS, Fragile, Spy, classes, numbers, quietly, tagged

X, y = classes(150)
CV = ms.KFold(3)


def kept(model, X=X, y=y, cv=CV, **options):
    return cvagg.evaluate(model, X, y, cv=cv, keep_models=True, **options)


def brute_force(result, X, y, score, columns, rows=None, n_repeats=2):
    """Shuffle and predict fold by fold. `score` takes each fold's model, rows and truth."""
    rng = np.random.default_rng(0)
    folds = [
        (model, test if rows is None else test[rows[test]])
        for model, (_, test) in zip(result.models, CV.split(X), strict=True)
        if model is not None
    ]
    scores = []
    for _ in range(n_repeats):
        shuffled = X.copy()
        for _, test in folds:
            shuffled[np.ix_(test, columns)] = X[np.ix_(rng.permutation(test), columns)]
        scores.append(score([(model, shuffled[test], y[test]) for model, test in folds]))
    return score([(model, X[test], y[test]) for model, test in folds]) - np.mean(scores)


def pooled(function, method="predict", sign=1):
    def score(folds):
        said = np.concatenate([getattr(model, method)(rows) for model, rows, _ in folds])
        return sign * function(np.concatenate([truth for *_, truth in folds]), said)

    return score


def mean_auc(folds):
    return np.mean([metrics.roc_auc_score(t, m.decision_function(rows)) for m, rows, t in folds])


def macro_f1(truth, said):
    return metrics.f1_score(truth, said, average="macro")


CASES = {
    "f1": (GaussianNB(), (X, y), pooled(metrics.f1_score)),
    "log_loss": (GaussianNB(), (X, y), pooled(metrics.log_loss, "predict_proba", -1)),
    "neg_log_loss": (GaussianNB(), (X, y), pooled(metrics.log_loss, "predict_proba", -1)),
    "roc_auc": (LogisticRegression(), (X, y), mean_auc),
    "f1_macro": (DecisionTreeClassifier(random_state=0), tagged(), pooled(macro_f1)),
    "rmse": (LinearRegression(), numbers(), pooled(metrics.root_mean_squared_error, sign=-1)),
    "neg_median_absolute_error": (
        LinearRegression(),
        numbers(),
        pooled(metrics.median_absolute_error, sign=-1),
    ),
}


@pytest.mark.parametrize("most_rows", [1, 150, 2**14])
@pytest.mark.parametrize("metric", CASES)
def test_against_brute_force(metric, most_rows, monkeypatch):
    monkeypatch.setattr("cvagg.analysis.importance.MOST_ROWS", most_rows)
    model, data, score = CASES[metric]
    result, sets = kept(model, *data), {"first": [0], "second": [1], "both": [0, 1]}
    frame = result.importance(data[0], metric, features=sets, n_repeats=2)
    expected = {name: brute_force(result, *data, score, columns) for name, columns in sets.items()}
    assert frame["importance"].to_dict() == pytest.approx(expected)
    assert frame["importance"].is_monotonic_decreasing
    assert (frame["ci_low"] < frame["importance"]).all()
    assert (frame["importance"] < frame["ci_high"]).all()
    assert frame.attrs["metric"] == metric


def test_a_subset_and_a_failed_fold_use_their_own_rows():
    rows, score = X[:, 1] > -0.5, pooled(metrics.f1_score)
    result = quietly(kept, Fragile(), error_score=np.nan)
    frame = result.subset(rows).importance(X, "f1", features=[0], n_repeats=2)
    assert frame["importance"].item() == pytest.approx(brute_force(result, X, y, score, [0], rows))
    assert frame.attrs["partial"]


def test_each_fold_keeps_its_own_held_out_threshold():
    result = kept(GaussianNB())
    tuned = result.tune_threshold("f1")
    for ruled, cuts in [
        (tuned.held_out, tuned.fold_thresholds),
        (result.at_threshold(0.1), [0.1] * 3),
    ]:

        def score(folds, cuts=cuts):
            said = [
                m.predict_proba(rows)[:, 1] >= cut
                for (m, rows, _), cut in zip(folds, cuts, strict=True)
            ]
            return metrics.f1_score(y, np.concatenate(said))

        found = ruled.importance(X, "f1", features=[0], n_repeats=2)["importance"].item()
        assert found == pytest.approx(brute_force(result, X, y, score, [0]))


def test_one_class_against_the_rest():
    rows, labels = classes(150, shares=(0.4, 0.3, 0.3))
    held_out = kept(GaussianNB(), rows, labels).tune_threshold("f1", pos_label=2).held_out
    assert held_out.importance(rows).index[0] == 0


def test_a_model_that_memorises_noise_shows_no_importance():
    noise = np.random.default_rng(0).permutation(y)
    result = kept(
        DecisionTreeClassifier(random_state=0),
        y=noise,
        cv=ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    )
    frame = result.importance(X, "accuracy")
    assert frame["importance"].abs().max() < 0.05
    assert (frame["ci_low"] < 0).all()


@pytest.mark.parametrize(
    "other", [X[::-1], X[:100], X[:, ::-1], np.where(X[7, 2] == X, 0, X)], ids=range(4)
)
def test_other_data_are_refused(other):
    with pytest.raises(ValueError, match=r"data.*evaluated"):
        kept(GaussianNB()).importance(other)


@pytest.mark.parametrize("design", ["one row", "one group", "one period"])
def test_a_feature_that_is_constant_in_each_fold_still_counts(design):
    rng, unit = np.random.default_rng(0), np.arange(600) // 25
    rows = np.c_[rng.normal(size=24)[unit], rng.normal(size=600)]
    options = {"cv": ms.LeaveOneGroupOut(), "groups": unit}
    if design == "one row":
        rows, options = rows[::25], {"cv": ms.LeaveOneOut()}
    elif design == "one period":
        options = {"cv": ms.TimeSeriesSplit(20, test_size=25)}
    frame = kept(LinearRegression(), rows, rows[:, 0], **options).importance(rows, "mse")
    assert frame["importance"][0] == pytest.approx(2 * rows[:, 0].var(), rel=0.25)


def test_the_interval_covers_the_importance_on_new_rows():
    """A row counts twice: by its own error, and by the value that it gives to another row."""
    covered = []
    for seed in range(60):
        rows = np.random.default_rng(seed).normal(size=(200, 1))
        frame = kept(LinearRegression(), rows, rows[:, 0], cv=2).importance(
            rows, "mse", n_repeats=10
        )
        covered.append(frame["ci_low"].item() < 2 < frame["ci_high"].item())
    assert np.mean(covered) >= 0.9


def test_a_metric_whose_ideal_is_in_the_middle():
    frame = kept(LogisticRegression()).importance(X, "calibration_slope", features=[0])
    assert 0.3 < frame["importance"].item() < frame["ci_high"].item()


def test_containers_agree():
    polars = pytest.importorskip("polars")
    rows = np.where(abs(X) < 0.3, 0, X)
    expected = kept(LogisticRegression(), rows).importance(rows, "brier", features=[[0, 2], 1])
    assert expected.index.tolist() == ["0 + 2", 1]
    for make in (
        pd.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        np.ndarray.tolist,
        polars.DataFrame,
    ):
        frame = kept(LogisticRegression(), make(rows)).importance(
            make(rows), "brier", features=[[0, 2], 1]
        )
        np.testing.assert_allclose(frame, expected, atol=1e-6)


def test_a_table_keeps_its_types():
    table = pd.DataFrame(
        {
            "kind": pd.Categorical(np.where(X[:, 0] > 0.7, "high", "low")),
            "text": pd.Series(np.where(X[:, 1] > 0, "a", "b"), dtype=object),
            "count": pd.array(np.where(X[:, 2] > 1, None, 1), dtype="Int64"),
            "when": pd.date_range("2024-01-01", periods=150, tz="UTC")[np.argsort(X[:, 1])],
        }
    ).set_axis(np.arange(150) // 2)

    def same_types(rows):
        pd.testing.assert_series_equal(rows.dtypes, table.dtypes)
        return rows

    columns = make_column_transformer(
        (OneHotEncoder(), ["kind", "text"]), (SimpleImputer(), ["count"])
    )
    model, before = (
        make_pipeline(FunctionTransformer(same_types), columns, LogisticRegression()),
        table.copy(),
    )
    frame = kept(model, table).importance(table, "log_loss")
    assert frame.index[0] == "kind"
    assert frame["ci_low"]["kind"] > 0
    assert frame["importance"]["when"] == pytest.approx(0, abs=1e-12)
    pd.testing.assert_frame_equal(table, before)


def test_a_model_that_looks_at_neighbouring_rows_gets_one_copy_at_a_time():
    model = make_pipeline(
        FunctionTransformer(lambda X: X + np.cumsum(X, axis=0) / 50), GaussianNB()
    )
    result, score = kept(model), pooled(metrics.log_loss, "predict_proba", -1)
    found = result.importance(X, "log_loss", features=[0], n_repeats=2)["importance"].item()
    assert found == pytest.approx(brute_force(result, X, y, score, [0]))


def test_copies_are_stacked_into_few_calls_and_bounded_memory(monkeypatch):
    result = kept(Spy())
    CALLS.clear()
    result.importance(X, "f1")
    assert CALLS == {"predict": 3 + 2}
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 400)))
    result = kept(LogisticRegression(), wide)
    monkeypatch.setattr("cvagg.analysis.importance.MOST_CELLS", 2**16)
    tracemalloc.start()
    result.importance(wide, "f1", features=range(20))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6  # all copies of one fold would take 16 MB


def test_the_seed_decides():
    result = kept(GaussianNB())
    pd.testing.assert_frame_equal(result.importance(X), result.importance(X))
    assert not result.importance(X).equals(result.importance(X, random_state=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["agee"]}, "'agee'.*'age'"),
        ({"features": [True, False]}, "holds True and False"),
        ({"features": [9]}, "no column 9"),
        ({"features": {"none": []}}, "empty set"),
        ({"n_repeats": 0}, "n_repeats.* 1"),
        ({"level": 95}, "level must lie between"),
        ({"metric": "own"}, "from predictions"),
    ],
)
def test_refusals(options, message):
    table = pd.DataFrame(X, columns=["age", "b", "c", "d"])
    result = kept(GaussianNB(), table, scoring={"f1": "f1", "own": lambda model, X, y: 0.0})
    with pytest.raises(ValueError, match=message):
        result.importance(table, **options)


def test_text_has_no_columns():
    texts = [f"word{label} other" for label in y]
    with pytest.raises(TypeError, match="Importance shuffles columns"):
        kept(make_pipeline(CountVectorizer(), LogisticRegression()), texts).importance(texts)


def test_columns_that_share_a_name_are_named_by_position():
    class ByPosition(GaussianNB):  # scikit-learn's own models refuse such a table
        def fit(self, X, y):
            return super().fit(np.asarray(X), y)

        def _check_X(self, X):
            return np.asarray(X)

    twins = pd.DataFrame(X, columns=[*"aabc"])
    result = kept(ByPosition(), twins)
    with pytest.raises(ValueError, match="share a name"):
        result.importance(twins)
    expected = kept(GaussianNB()).importance(X, features=[1])
    np.testing.assert_allclose(result.importance(twins, features=[1]), expected)


def test_a_model_that_needs_a_unique_index_gets_one_shuffle_at_a_time():
    frame = pd.DataFrame(X)
    reindex = FunctionTransformer(lambda rows: rows.reindex(rows.index[::-1])[::-1])
    found = kept(make_pipeline(reindex, GaussianNB()), frame).importance(frame)
    np.testing.assert_allclose(found, kept(GaussianNB(), frame).importance(frame))
