import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import model_selection as ms
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import cvagg

from .support import classes, numbers

X, y = classes()


def scores_of(result):
    """Intervals differ, as only `evaluate` can measure how stable the model is."""
    return result.summary().drop(columns=["ci_low", "ci_high"])


@pytest.mark.parametrize("cv", [3, ms.TimeSeriesSplit(3), ms.ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize("batches", [1, 4])
def test_own_loop_equals_evaluate(cv, batches):
    pooled = cvagg.PooledCV(cv)
    for fold in pooled.folds(X, y):
        model = GaussianNB().fit(X[fold.train], y[fold.train])
        for rows in np.array_split(fold.test[::-1], batches):
            fold.record(model.predict(X[rows]), y_score=model.predict_proba(X[rows]), rows=rows)
    expected = cvagg.evaluate(GaussianNB(), X, y, cv=cv)
    pd.testing.assert_frame_equal(pooled.result().predictions, expected.predictions)
    pd.testing.assert_frame_equal(scores_of(pooled.result()), scores_of(expected))
    assert pooled.result().checks() == expected.checks()


def test_regression_on_whole_numbers():
    X, y = numbers()
    counts = np.round(y * 3).astype(int)
    pooled = cvagg.PooledCV(ms.KFold(3))
    for fold in pooled.folds(X, counts):
        fold.record(Ridge().fit(X[fold.train], counts[fold.train]).predict(X[fold.test]))
    expected = cvagg.evaluate(Ridge(), X, counts, cv=3)
    pd.testing.assert_frame_equal(scores_of(pooled.result()), scores_of(expected))


def test_batches_are_pooled_not_averaged():
    truth = np.array([1, 0, 0, 0, 0, 1, 0, 1])
    pooled = cvagg.PooledCV([([6, 7], np.arange(6))])
    (fold,) = pooled.folds(truth, truth)
    fold.record([1, 0], rows=[0, 1])
    fold.record([0, 0, 1, 0], rows=[2, 3, 4, 5])
    assert (pooled.result().pooled("f1"), pooled.result().pooled("f1_macro")) == (0.5, 0.625)


def test_mistakes_are_refused_and_lose_nothing():
    pooled = cvagg.PooledCV(ms.KFold(2))
    with pytest.raises(ValueError, match="Nothing is recorded"):
        pooled.result()
    first, second = pooled.folds(X, y)
    first.record(y[:50], rows=range(50))
    for call, message in [
        (lambda: first.record(y[49:51], rows=[49, 50]), "49 .*twice"),
        (lambda: first.record([0, 0], rows=[55, 55]), "55 .*twice"),
        (lambda: first.record([0], rows=[60]), "60 .*test row.*fold 0"),
        (lambda: first.record([0.3], rows=[55]), "y_score"),
        (lambda: first.record(y_score=[0.3], rows=[55]), "same.*each time"),
        (lambda: second.record(y[:10]), "tests 60 rows"),
        (pooled.result, "[Ff]old 0 .*10 .*60 .*row 50"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    first.record(y[50:60], rows=range(50, 60))
    second.record(y[second.test])
    assert pooled.result().pooled("accuracy") == 1


def test_a_reused_buffer_is_copied():
    pooled, buffer = cvagg.PooledCV(ms.KFold(2)), np.empty(60)
    for fold in pooled.folds(X, y):
        buffer[:] = X[fold.test, 0]
        fold.record(y_score=buffer)
    assert pooled.result().predictions["y_score"].tolist() == X[:, 0].tolist()


def test_valid_as_cv_in_sklearn():
    model, groups = GaussianNB(), np.arange(120) // 6
    assert ms.cross_val_score(model, X, y, cv=cvagg.PooledCV(4)) == pytest.approx(
        ms.cross_val_score(model, X, y, cv=4)
    )
    expected = ms.cross_val_score(model, X, y, cv=ms.GroupKFold(3), groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        search = ms.GridSearchCV(model, {}, cv=cvagg.PooledCV(ms.GroupKFold(3)))
        assert sklearn.clone(search).fit(X, y, groups=groups).best_score_ == pytest.approx(
            expected.mean()
        )


@pytest.mark.parametrize("cv", [None, 3])
def test_split_gives_the_folds_of_the_loop(cv):
    pooled = cvagg.PooledCV(cv)
    tested = [test.tolist() for _, test in pooled.split(X, y)]
    assert tested == [fold.test.tolist() for fold in pooled.folds(X, y)]


def test_early_stopping_on_training_rows_is_at_chance_on_noise():
    def best_round(rounds, y, rows):
        return rounds[np.abs(rounds[:, rows] - y[rows]).mean(axis=1).argmin()]

    rng, scores = np.random.default_rng(0), []
    for _ in range(20):
        rounds, y = rng.uniform(size=(10, 200)), np.arange(200) % 2
        honest, peeking = cvagg.PooledCV(5), cvagg.PooledCV(5)
        for fold in honest.folds(y, y):
            fold.record(y_score=best_round(rounds, y, fold.train[-40:])[fold.test])
        for fold in peeking.folds(y, y):
            fold.record(y_score=best_round(rounds, y, fold.test)[fold.test])
        scores.append([cv.result().fold_scores("roc_auc").mean() for cv in (honest, peeking)])
    assert np.mean(scores, axis=0) == pytest.approx([0.5, 0.64], abs=0.03)


def test_a_wrapped_result_is_a_splitter_of_its_folds():
    first = cvagg.evaluate(GaussianNB(), X, y, cv=ms.KFold(3, shuffle=True))
    pooled = cvagg.PooledCV(first)
    assert ms.cross_val_score(GaussianNB(), X, y, cv=pooled).tolist() == pytest.approx(
        first.fold_scores("accuracy")
    )
    assert repr(pooled) == "PooledCV(<3 splits>)"


@pytest.mark.parametrize(
    "cv", [4, ms.TimeSeriesSplit(3), ms.RepeatedKFold(n_splits=2, n_repeats=2)]
)
def test_a_loop_has_a_partial_result_after_each_fold(cv, tmp_path):
    pooled, truth, predicted = cvagg.PooledCV(cv), [], []
    for fold in (folds := pooled.folds(X, y)):
        labels = GaussianNB().fit(X[fold.train], y[fold.train]).predict(X[fold.test])
        fold.record(labels)
        truth, predicted = [*truth, *y[fold.test]], [*predicted, *labels]
        pooled.result().save(tmp_path / "so_far.cvagg")
        for result in (pooled.result(), cvagg.load(tmp_path / "so_far.cvagg")):
            assert result.pooled("f1") == pytest.approx(sklearn.metrics.f1_score(truth, predicted))
            assert result.partial == (fold is not folds[-1]) == ("not yet recorded" in str(result))


@pytest.mark.parametrize("given_up", [0, 1, 2])
def test_a_fold_that_the_loop_gave_up_is_an_error(given_up):
    pooled = cvagg.PooledCV(3)
    for fold in pooled.folds(X, y):
        model = GaussianNB().fit(X[fold.train], y[fold.train])
        if fold.index != given_up:
            fold.record(model.predict(X[fold.test]))
    with pytest.raises(ValueError, match=f"Fold {given_up} lacks predictions"):
        pooled.result()
