import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

import cvagg

from ..support import quietly


def formed(result, name):
    """Return which of the summary's columns the headline equals."""
    row = result.summary(name).iloc[0]
    (column,) = (c for c in ("pooled", "mean") if row[c] == pytest.approx(row.headline, abs=1e-12))
    return column


def patients(n=120, visits=4, seed=0):
    """The first feature is the patient's, and tells the risk. The second is noise."""
    rng = np.random.default_rng(seed)
    group = np.arange(n * visits) // visits
    X = np.column_stack([rng.normal(size=n)[group], rng.normal(size=len(group))])
    return X, (rng.random(len(group)) < expit(1.6 * X[:, 0])).astype(int), group


def column(X, number):
    return X[:, [number]]


def test_leaving_one_patient_out_gives_the_auc_on_new_patients():
    X, y, group = patients()
    new_X, new_y, _ = patients(5000, seed=1)
    true = roc_auc_score(new_y, new_X[:, 0])
    result = cvagg.evaluate(
        LogisticRegression(), X[:, :1], y, cv=ms.LeaveOneGroupOut(), groups=group
    )
    row = result.summary("roc_auc").iloc[0]
    assert row["mean"] == 0.5
    assert row.headline == pytest.approx(true, abs=0.04)
    assert row.ci_low < true < row.ci_high
    assert not any("fold mean" in finding.advice for finding in result.checks())


def test_a_search_over_patients_picks_the_useful_feature():
    X, y, group = patients(40)
    model = make_pipeline(FunctionTransformer(column), LogisticRegression())
    grid = {"functiontransformer__kw_args": [{"number": 1}, {"number": 0}]}
    search = cvagg.PooledGridSearchCV(model, grid, scoring="roc_auc", cv=ms.LeaveOneGroupOut())
    assert quietly(search.fit, X, y, groups=group).best_index_ == 1


@pytest.mark.parametrize(
    ("n_groups", "n_folds", "expected"),
    [(40, 40, "pooled"), (45, 5, "pooled"), (50, 5, "mean"), (3, 3, "pooled"), (2, 2, "mean")],
)
def test_folds_of_few_groups_are_pooled_if_there_are_enough_groups(n_groups, n_folds, expected):
    rng, group = np.random.default_rng(0), np.arange(n_groups * 30) % n_groups
    y = rng.integers(2, size=len(group))
    score = y + rng.normal(size=len(y))
    result = cvagg.from_predictions(y, y_score=score, fold=group % n_folds, groups=group)
    assert formed(result, "roc_auc") == expected


@pytest.mark.parametrize(
    ("n_folds", "size", "differ", "expected"),
    [(20, 199, 1, "pooled"), (19, 199, 1, "mean"), (20, 200, 1, "mean"), (20, 199, 0, "mean")],
)
def test_many_small_folds_that_differ_are_pooled(n_folds, size, differ, expected):
    rng, day = np.random.default_rng(0), np.arange(n_folds * size) // size
    risk = differ * rng.normal(size=n_folds)[day] + rng.normal(size=len(day))
    y = rng.random(len(day)) < expit(risk)
    assert (
        formed(cvagg.from_predictions(y, y_score=risk, fold=day, time=day), "roc_auc") == expected
    )


@pytest.mark.parametrize(("positives", "expected"), [(24, "pooled"), (25, "mean")])
def test_average_precision_needs_enough_positives_in_each_fold(positives, expected):
    y, fold = np.tile(np.arange(100) < positives, 3), np.arange(300) // 100
    result = cvagg.from_predictions(
        y, y_score=np.random.default_rng(0).random(300) + y / 2, fold=fold
    )
    assert (formed(result, "average_precision"), formed(result, "roc_auc")) == (expected, "mean")


def test_under_leave_one_out_the_better_model_wins():
    X, y, _ = patients(60, 1)
    models = {
        n: make_pipeline(FunctionTransformer(column, kw_args={"number": n}), LogisticRegression())
        for n in (1, 0)
    }
    comparison = cvagg.compare(models, X, y, cv=ms.LeaveOneOut(), scoring="average_precision")
    assert comparison.summary()["rank"].to_dict() == {0: 1, 1: 2}
    auc = comparison.results[0].summary("roc_auc").iloc[0]
    assert auc.pooled < auc.headline < auc.pooled + 0.03


def test_rare_labels_stay_in_the_macro_average():
    rng, fold = np.random.default_rng(0), np.arange(600) % 10
    rare = [rng.permutation(600) < 3 for _ in range(7)]
    y = np.column_stack([rng.random((600, 3)) < 0.4, *rare])
    score = rng.normal(size=y.shape) + 3 * y * (np.arange(10) < 3)
    by_label = [
        np.mean([roc_auc_score(t[fold == k], s[fold == k]) for k in np.unique(fold[t])])
        for t, s in zip(y.T, score.T, strict=True)
    ]
    row = cvagg.from_predictions(y, y_score=score, fold=fold).summary("roc_auc").iloc[0]
    assert row.headline == pytest.approx(np.mean(by_label))
    assert row.headline < 0.7 < row["mean"]


def test_a_class_that_its_fold_never_saw_counts_as_chance():
    y = np.r_[np.arange(90) % 3, 3]
    result = quietly(cvagg.evaluate, LinearSVC(), np.eye(4)[y], y, cv=ms.KFold(3))
    assert result.summary("roc_auc_ovr").headline.item() == pytest.approx((1 + 1 + 1 + 0.5) / 4)


def test_sites_without_positives_do_not_count_as_zero():
    site = np.arange(1000) // 100
    y = (site < 4) & (np.arange(1000) % 3 == 0)
    result = cvagg.from_predictions(y, y_score=y * 1.0, fold=site, groups=site)
    row = result.summary("average_precision").iloc[0]
    assert (row["mean"], row.headline) == pytest.approx((0.4, 1))


def test_random_scores_in_daily_folds_have_the_precision_of_chance():
    rng, day = np.random.default_rng(0), np.arange(55 * 200) // 55
    y, score = rng.random(len(day)) < 0.03, rng.random(len(day))
    row = cvagg.from_predictions(y, y_score=score, fold=day, time=day).summary("average_precision")
    assert row.headline.item() == pytest.approx(average_precision_score(y, score))
    assert row.headline.item() < 0.04 < 0.06 < row["mean"].item()


class Oracle(ClassifierMixin, BaseEstimator):
    """Reads the class from X if it `knows`, and otherwise says the same of every row."""

    def __init__(self, knows=True, n_classes=2):
        self.knows, self.n_classes = knows, n_classes

    def fit(self, X, y):
        self.classes_ = np.arange(self.n_classes)
        return self

    def predict_proba(self, X):
        sure = np.eye(self.n_classes)[np.asarray(X)[:, 0].astype(int)]
        return sure if self.knows else np.full_like(sure, 1 / self.n_classes)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


SPLITTERS = {
    "plain": ms.KFold(5),
    "tiny folds": ms.KFold(30, shuffle=True, random_state=0),
    "leave one out": ms.LeaveOneOut(),
    "repeats": ms.RepeatedKFold(n_splits=4, n_repeats=2, random_state=0),
    "shuffled": ms.ShuffleSplit(12, test_size=0.3, random_state=0),
    "groups": ms.GroupKFold(4),
    "leave one group out": ms.LeaveOneGroupOut(),
    "time": ms.TimeSeriesSplit(8),
    "days": cvagg.WalkForward("day", period=1),
}


@given(
    design=st.sampled_from(sorted(SPLITTERS)),
    n_classes=st.sampled_from([2, 3]),
    rare=st.integers(2, 25),
    clumped=st.booleans(),
    weighted=st.booleans(),
    metric=st.sampled_from(["roc_auc", "average_precision", "f1", "balanced_accuracy"]),
    seed=st.integers(0, 100),
)
def test_under_any_design_a_perfect_model_is_perfect_and_wins(
    design, n_classes, rare, clumped, weighted, metric, seed
):
    rng = np.random.default_rng(seed)
    tail = np.r_[np.ones(rare), np.full(4 * (n_classes - 2), 2)].astype(int)
    late = np.r_[np.zeros(48 - len(tail), dtype=int), tail]
    y = np.r_[np.arange(12) % n_classes, late if clumped else rng.permutation(late)]
    X = pd.DataFrame({"class": y, "day": np.arange(60) // 4})
    if n_classes > 2 and metric != "balanced_accuracy":
        metric = {"roc_auc": "roc_auc_ovr"}.get(metric, f"{metric}_macro")
    options = {"cv": SPLITTERS[design], "scoring": metric}
    groups = X.day if "group" in design else None
    weights = rng.lognormal(size=60) if weighted else None
    models = {knows: Oracle(knows, n_classes) for knows in (False, True)}
    ranking = cvagg.compare(models, X, y, groups=groups, sample_weight=weights, **options).summary()
    assert ranking.headline[True] == pytest.approx(1)
    assert ranking["rank"].to_dict() == {True: 1, False: 2}
    search = cvagg.PooledGridSearchCV(models[True], {"knows": [False, True]}, **options)
    quietly(search.fit, X, y, **({} if groups is None else {"groups": groups}))
    assert (search.best_params_, search.best_score_) == ({"knows": True}, pytest.approx(1))
