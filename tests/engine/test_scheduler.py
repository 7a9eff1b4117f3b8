"""A race's rounds run only the cells asked for, and go on sharing work."""

import gc
import io
from collections import Counter

import joblib
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from ..support import classes
from .watching import before_each_call

X, y = classes(400)
SHARES = [1e-9, 0.25, 1 - 1e-9, 0.32]  # the prior of the second class, whose true share is 0.25
GRID = {"gaussiannb__priors": [[1 - share, share] for share in SHARES]}
RACED = [1, 5, 1, 3]  # the folds that each lasts


def search(**options):
    model = make_pipeline(StandardScaler(), GaussianNB())
    options |= {"cv": KFold(5), "scoring": "neg_brier_score", "refit": False}
    return cvagg.PooledGridSearchCV(model, GRID, **options).fit(X, y).cv_results_


def by_fold(results):
    return np.array([results[f"split{fold}_test_score"] for fold in range(5)])


@pytest.fixture
def fits(monkeypatch):
    """The shared step's fits, and each last step's candidate and fold. Workers are threads."""
    shared, cells = [], []

    def note(model, X, y):
        cells.append((SHARES.index(model.priors[1]), y.tobytes()))

    before_each_call(monkeypatch, StandardScaler, "fit", lambda *args: shared.append(1))
    before_each_call(monkeypatch, GaussianNB, "fit", note)
    with joblib.parallel_config(backend="threading"):
        yield shared, cells


def folds_of_each(cells):
    assert len(set(cells)) == len(cells)  # no cell ran twice
    counts = Counter(number for number, _ in cells)
    return [counts[number] for number in range(len(SHARES))]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_rounds_give_the_cells_asked_for_however_many_workers(n_jobs):
    raced = search(race=True, n_jobs=n_jobs)
    assert raced["n_folds"].tolist() == RACED
    asked = np.arange(5)[:, None] < RACED
    np.testing.assert_array_equal(by_fold(raced), np.where(asked, by_fold(search()), np.nan))


def test_survivors_go_on_sharing(fits):
    shared, cells = fits
    search(race=True)
    assert (len(shared), folds_of_each(cells)) == (5, RACED)


def test_spare_workers_work_ahead_and_no_cell_runs_twice(fits):
    shared, cells = fits
    assert search(race=True, n_jobs=3)["n_folds"].tolist() == RACED
    assert (len(shared), folds_of_each(cells)) == (5, [3, 5, 3, 3])


def test_rounds_use_the_cache(tmp_path, fits):
    shared, cells = fits
    search(race=True, memory=tmp_path)
    shared.clear()
    cells.clear()
    whole = search(memory=tmp_path)
    assert (len(shared), folds_of_each(cells)) == (4, [5 - n for n in RACED])
    np.testing.assert_array_equal(by_fold(whole), by_fold(search()))


def test_shared_work_is_split_to_keep_workers_busy(fits):
    shared, cells = fits
    search(n_jobs=10)
    assert (len(shared), folds_of_each(cells)) == (10, [5] * 4)


@pytest.mark.parametrize(("n_rows", "shares"), [(1000, 1), (45_000, 2)])
def test_shared_work_is_split_to_bound_memory(fits, n_rows, shares):
    """With 100 classes, the probabilities of four models for 45,000 rows take 144 MB."""
    rows, (shared, _) = np.arange(n_rows), fits
    model = make_pipeline(StandardScaler(), DummyClassifier())
    grid, options = {"dummyclassifier__random_state": range(4)}, {"cv": 2, "refit": False}
    found = cvagg.PooledGridSearchCV(model, grid, scoring="neg_log_loss", **options)
    found.fit(rows[:, None], rows % 100)
    assert len(shared) == 2 * shares


# On a busy machine, joblib's own thread can trip over the jobs that it has just cancelled.
@pytest.mark.filterwarnings("error", "ignore:Exception in thread ExecutorManagerThread")
def test_a_parallel_run_that_is_stopped_halfway_ends_quietly(monkeypatch):
    class Pipe(io.StringIO):
        def write(self, text):
            if "END" in text:  # of the first fold, in scikit-learn's words
                raise BrokenPipeError("enough")

    grid = {"var_smoothing": range(1, 21)}
    monkeypatch.setattr("sys.stdout", Pipe())
    with pytest.raises(BrokenPipeError, match="enough"):
        cvagg.PooledGridSearchCV(GaussianNB(), grid, n_jobs=2, verbose=2).fit(X, y)
    gc.collect()
