"""Splits give back the rows that they were given, however they are held."""

import tracemalloc
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Perceptron

import cvagg

from ..engine.watching import Saved
from ..support import classes


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3) | st.integers(0, 2**17)))
def test_time_order_keeps_ties_in_order(values):
    assume(len(set(values)) > 1)
    ((train, test),) = cvagg.WalkForward(np.array(values, dtype=np.int64), n_splits=1).split()
    assert [*train, *test] == sorted(range(len(values)), key=values.__getitem__)


def only_fold(train, test, n_rows):
    """Start a loop over one split of rows whose dates run backwards."""
    X = pd.DataFrame({"x": range(n_rows)}, pd.date_range("2024", periods=n_rows)[::-1])
    loop = cvagg.PooledCV([(train, test)])
    (fold,) = loop.folds(X, np.arange(n_rows) / 3)
    return loop, fold


@pytest.mark.parametrize(
    ("train", "on_rest"),
    [([0, 2, 3, 4], True), ([0, 3], False), ([4, 2, 0], False), ([3, 0, 0, 4], False)],
)
def test_training_rows_come_back_in_their_order(train, on_rest):
    loop, fold = only_fold(np.array(train), np.array([1]), 5)
    fold.train[:] = 0
    fold.record([0.5])
    form = Saved(loop.result()).training["forms"][0, 0]
    assert (fold.train.tolist(), form == 0) == (train, on_rest)


ROWS = np.arange(70_000)


def test_many_shuffled_splits_take_little_memory():
    cv = ms.ShuffleSplit(100, test_size=100, random_state=0)
    loop = cvagg.PooledCV(cv)
    tracemalloc.start()
    folds = list(loop.folds(ROWS[:, None], ROWS % 2))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 25 * ROWS.nbytes  # as arrays, they would take 100 times
    for fold, (train, test) in reversed([*zip(folds, cv.split(ROWS), strict=True)]):
        np.testing.assert_array_equal(fold.train, train, strict=True)
        np.testing.assert_array_equal(fold.test, test, strict=True)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_run_gets_back_the_shuffled_rows_that_left_memory(n_jobs):
    class Checksum(DummyClassifier):
        def fit(self, X, y):
            self.trained_ = zlib.crc32(X.tobytes())
            return super().fit(X, y)

        def score(self, X, y):
            return zlib.crc32(X.tobytes(), self.trained_)

    given = Checksum(), ROWS[:, None], ROWS % 2
    cv = ms.ShuffleSplit(20, random_state=0)  # over a million positions
    ours = cvagg.cross_val_score(*given, cv=cv, n_jobs=n_jobs)
    assert ours.tolist() == ms.cross_val_score(*given, cv=cv).tolist()


def test_too_many_shuffled_splits_are_refused_at_the_first():
    class OnlyOne(ms.ShuffleSplit):
        def split(self, X, y=None, groups=None):
            yield next(super().split(X))
            pytest.fail("a second split was drawn")

    with pytest.raises(ValueError, match="fewer splits"):
        cvagg.evaluate(Perceptron(), *classes(), cv=OnlyOne(10**8, random_state=0))


@pytest.mark.parametrize(
    ("rows", "error", "words"),
    [
        ([0.0, 1.0], ValueError, "test set.*positions"),
        ([True, False], ValueError, "mask.*3 booleans"),
        ([[0, 1]], ValueError, "test set.*positions"),
        ([0, 3], IndexError, "test set.* 3.* 3 rows"),
        ([-4], IndexError, "test set.*-4"),
    ],
)
def test_rows_that_are_not_positions_are_refused(rows, error, words):
    with pytest.raises(error, match=words):
        only_fold([2], rows, 3)


def test_masks_and_negative_positions_are_read():
    assert only_fold([1], [True, False, True], 3)[1].test.tolist() == [0, 2]
    assert only_fold([1], [-1, 0], 3)[1].test.tolist() == [2, 0]
