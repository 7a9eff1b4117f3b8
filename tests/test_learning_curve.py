"""`compare_sizes`: the learning curve."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error
from sklearn.model_selection import KFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import cvagg
from cvagg.cli import main

from .support import CALLS, Spy, classes, numbers

X, y = classes(200, (0.9, 0.1))
SIZES = (0.1, 0.25, 0.5, 1.0)


class Remembers(KNeighborsClassifier):
    def fit(self, X, y):
        self.rows_ = np.rint(X[:, 3] * 200).astype(int)
        return super().fit(X, y)


def training_sets(y=y, **options):
    """Return the rows that were fitted on, by fold and then by size."""
    curve = cvagg.compare_sizes(Remembers(1), X, y, keep_models=True, **options)
    folds = list(
        zip(*([m.rows_ for m in own.models] for own in curve.results.values()), strict=True)
    )
    assert all(set(small) <= set(large) for fold in folds for small, large in pairwise(fold))
    return folds


def test_training_sets_are_nested_and_stratified():
    folds = training_sets()
    for fold in folds:
        assert [len(rows) for rows in fold] == [16, 40, 80, 160]
        assert [y[rows].sum() for rows in fold] == [2, 4, 8, 16]
    assert len(set(folds[0][0]) & set(folds[1][0])) < 8  # each fold draws on its own


def test_the_rarest_label_keeps_its_share():
    for fold in training_sets(np.column_stack([np.arange(200) % 2, y]), sizes=[0.25, 0.5, 1]):
        assert [y[rows].mean() for rows in fold] == pytest.approx(
            [y[fold[-1]].mean()] * 3, abs=0.025
        )


def test_groups_stay_whole():
    groups = np.random.default_rng(0).integers(50, size=200)
    for fold in training_sets(groups=groups):
        for size, rows in zip(SIZES, fold, strict=True):
            assert np.isin(groups, groups[rows]).sum() == len(rows)
            assert len(rows) == pytest.approx(size * len(fold[-1]), abs=5)
            assert y[rows].any()


@pytest.mark.parametrize("is_sorted", [True, False])
def test_time_folds_keep_the_latest_rows(is_sorted):
    time = np.arange(200) if is_sorted else np.random.default_rng(0).permutation(200)
    cv = TimeSeriesSplit(3) if is_sorted else cvagg.WalkForward(time, period=50)
    for start, fold in zip([50, 100, 150], training_sets(cv=cv, sizes=[10, 40]), strict=True):
        assert [sorted(time[rows]) for rows in fold] == [
            [*range(start - n, start)] for n in (10, 40)
        ]


def test_each_size_is_scored_on_the_same_rows_by_models_of_its_own():
    features, target = numbers(200)
    features = np.column_stack([features, np.arange(200)])

    class Recalls(Ridge):
        def fit(self, X, y):
            self.rows_ = X[:, 3].astype(int)
            return super().fit(X, y)

    curve = cvagg.compare_sizes(Recalls(), features, target, scoring="mae", keep_models=True)
    for size, result in curve.results.items():
        predicted = np.empty(200)
        for model, (_, test) in zip(result.models, KFold().split(features), strict=True):
            refit = Ridge().fit(features[model.rows_], target[model.rows_])
            predicted[test] = refit.predict(features[test])
        assert curve.summary()["headline"][size] == pytest.approx(
            mean_absolute_error(target, predicted)
        )
    whole = cvagg.evaluate(Ridge(), features, target, scoring="mae")
    pd.testing.assert_frame_equal(curve.results[1.0].summary(), whole.summary())
    again = cvagg.evaluate(Ridge(), features, target, cv=curve.results[0.1])
    assert again.headline("mae") == pytest.approx(curve.results[0.1].headline("mae"))


def test_the_printout_says_whether_the_last_doubling_helped(tmp_path, capsys):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(200, 60))
    target = wide.sum(axis=1) + rng.normal(size=200)
    curve = cvagg.compare_sizes(Ridge(), wide, target, sizes=[0.25, 0.5, 0.75, 1.0])
    pair = curve.pairwise().set_index(["model_a", "model_b"]).loc[1.0, 0.5]
    text = " ".join(str(curve).split())
    assert "From 80 to 160 training rows, rmse goes from" in text
    assert f"{pair.ci_low:.4f} to {pair.ci_high:.4f}. The last doubling still helped" in text
    curve.save(tmp_path / "curve.cvagg")
    assert str(cvagg.load(tmp_path / "curve.cvagg")) == str(curve)
    assert main(["report", str(tmp_path / "curve.cvagg")]) == 0
    assert capsys.readouterr().out.strip() == str(curve)
    flat = cvagg.compare_sizes(Ridge(), wide[:, :1], target, sizes=[140, 160])
    assert "The last increase brought no clear gain." in " ".join(str(flat).split())


def test_a_size_that_is_too_small_is_reported_and_the_others_run():
    with pytest.warns(FitFailedWarning, match=r"at size 0.1 failed on 5 of 5 folds.*n_neighbors"):
        curve = cvagg.compare_sizes(
            KNeighborsClassifier(20), X, y, scoring="roc_auc", keep_models=True
        )
    summary = curve.summary().sort_index()
    assert summary["n_failed"].tolist() == [5, 0, 0, 0]
    assert "Size 0.1 is not tested, as it failed" in str(curve)
    (line,) = curve.plot.learning_curve().lines
    np.testing.assert_array_equal(line.get_xydata(), summary[["training_rows", "headline"]])
    assert "Learning curve" in curve.to_html()
    with pytest.raises(ValueError, match=r"failed on fold 0.*n_neighbors"):
        cvagg.compare_sizes(KNeighborsClassifier(170), X, y)


def test_a_cache_tells_the_sizes_apart(tmp_path):
    plain = cvagg.compare_sizes(GaussianNB(), X, y, sizes=[0.25, 0.5]).summary()
    cvagg.compare_sizes(GaussianNB(), X, y, sizes=[0.25, 1.0], memory=tmp_path)
    cached = cvagg.compare_sizes(GaussianNB(), X, y, sizes=[0.25, 0.5], memory=tmp_path).summary()
    pd.testing.assert_frame_equal(cached, plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"sizes": sizes}, "two or more shares")
            for sizes in (5, [0.5], [0, 1], [0.5, 20], "ab")
        ),
        ({"sizes": [50, 161]}, "161 rows, but a fold trains on only 160"),
        ({"cv": "prefit"}, "Leave out cv"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, message):
    CALLS.clear()
    with pytest.raises(ValueError, match=message):
        cvagg.compare_sizes(Spy(), X, y, **options)
    assert not CALLS


def test_all_sizes_scale_their_errors_by_the_whole_past():
    cv = cvagg.WalkForward(np.arange(120), period=30)
    curve = cvagg.compare_sizes(Ridge(), *numbers(), cv=cv, sizes=[0.2, 1.0])
    small, large = (
        own.fold_scores("mase") / own.fold_scores("mae") for own in curve.results.values()
    )
    np.testing.assert_allclose(small, large)
    with pytest.raises(ValueError, match="does not keep its own training rows"):
        cvagg.evaluate(Ridge(), *numbers(), cv=curve.results[0.2])


@pytest.mark.parametrize("scoring", ["r2", lambda model, X, y: model.score(X, y)])
def test_a_size_that_always_fails_has_no_score(scoring):
    with pytest.warns(FitFailedWarning):
        curve = cvagg.compare_sizes(KNeighborsRegressor(15), *numbers(), scoring=scoring)
    assert curve.summary()["headline"].isna().to_dict() == {size: size == 0.1 for size in SIZES}
