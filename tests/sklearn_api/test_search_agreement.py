"""What runs in `GridSearchCV` runs in a pooled search, and what is shipped holds no rows."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import cvagg
from cvagg.engine.sharing.tokens import TokenCounts

from ..engine.watching import before_each_call
from ..support import classes, quietly

X, y = classes()
CAT = CatBoostClassifier(verbose=0, allow_writing_files=False, depth=2, thread_count=1)
LOG_SCORE = make_scorer(lambda y, p: np.mean(y * p.clip(-9)), response_method=["predict_log_proba"])
GRID = {"var_smoothing": [1e-9, 1]}


def scaled(model):
    return Pipeline([("first", StandardScaler()), ("last", model)])


def assert_agrees(model, grid, X=X, **options):
    searches = [
        quietly(kind(model, grid, cv=2, **options).fit, X, y)
        for kind in (ms.GridSearchCV, cvagg.PooledGridSearchCV)
    ]
    np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
    assert np.isfinite(searches[1].best_score_)


@pytest.mark.parametrize(
    ("model", "grid", "scoring"),
    [
        (CAT, {"iterations": [2, 4], "learning_rate": [None, 0.5]}, "neg_log_loss"),
        (
            scaled(CAT),
            {"last__iterations": [2], "last__class_weights": [[1, 3], {0: 2, 1: 1}]},
            None,
        ),
        (
            cvagg.EarlyStopping(CAT),
            {"model__iterations": [2], "model__class_weights": [[1, 3]]},
            None,
        ),
        (
            Pipeline(
                [
                    ("first", KNeighborsTransformer(n_neighbors=9)),
                    ("last", KNeighborsClassifier(metric="precomputed")),
                ]
            ),
            {"last__n_neighbors": [1, 9, 12]},
            None,
        ),
        (RandomForestClassifier(random_state=0), {"n_estimators": [1, 3]}, LOG_SCORE),
        (scaled(LogisticRegression()), {"last": [Ridge(), GaussianNB()]}, "neg_mean_squared_error"),
        (scaled(Ridge()), {"last": [Ridge(), GaussianNB()]}, None),
    ],
)
def test_awkward_grids_give_scikit_learn_s_scores(model, grid, scoring):
    assert_agrees(model, grid, scoring=scoring)


def test_classifiers_among_regressors_keep_groups_whole():
    search = cvagg.PooledGridSearchCV(scaled(Ridge()), {"last": [Ridge(), GaussianNB()]}, cv=2)
    groups = np.arange(120) % 10
    scores = quietly(search.fit, X, y, groups=groups).cv_results_["mean_test_score"]
    plain = ms.cross_val_score(scaled(Ridge()), X, y, groups=groups, cv=ms.GroupKFold(2))
    assert scores[0] == pytest.approx(plain.mean())


@pytest.mark.parametrize("error_score", ["raise", np.nan])
@pytest.mark.parametrize(
    "stage", ["key_without_size", "_fit_first_step", "sizes._cut", "neighbours.Search.predict"]
)
def test_a_shortcut_that_fails_gives_way_to_the_plain_fit(monkeypatch, stage, error_score):
    monkeypatch.setattr(f"cvagg.engine.sharing.{stage}", None)
    assert_agrees(
        scaled(KNeighborsClassifier()), {"last__n_neighbors": [1, 3]}, error_score=error_score
    )


def test_token_counts_that_fail_give_way_to_the_vectoriser(monkeypatch):
    def past_the_trial(counts, texts):
        if len(texts) > 32:
            raise MemoryError

    before_each_call(monkeypatch, TokenCounts, "take", past_the_trial)
    texts = [f"word{int(value)} word{row % 3}" for row, value in enumerate(X[:, 0])]
    model = Pipeline([("first", CountVectorizer()), ("last", MultinomialNB())])
    assert_agrees(model, {"last__alpha": [1, 9]}, texts, error_score="raise")


def test_a_model_that_cannot_be_cloned_is_not_copied_with_what_it_has_learnt():
    class Altering(GaussianNB):
        def __init__(self, priors=(0.5, 0.5)):
            super().__init__(priors=list(priors))

    with pytest.raises(RuntimeError, match="Cannot clone"):
        cvagg.evaluate(Altering().fit(X, y), X, y)


@pytest.mark.parametrize("folds", ["number", "result", "dates"])
def test_a_pickle_holds_no_rows_and_a_copy_holds_all(folds):
    sizes = []
    for n_rows in (100, 1000):
        X, y = classes(n_rows)
        X = pd.DataFrame(X, [f"patient{row}" for row in range(n_rows)])
        cv = (
            cvagg.WalkForward(pd.Series(range(n_rows), X.index), n_splits=2)
            if folds == "dates"
            else 2
        )
        cv = cvagg.evaluate(GaussianNB(), X, y, cv=cv) if folds == "result" else cv
        search = cvagg.PooledGridSearchCV(GaussianNB(), GRID, cv=cv).fit(X, y)
        sizes.append(len(shipped := pickle.dumps(search)))
    assert sizes[1] - sizes[0] < 50
    assert b"patient" not in shipped
    loaded = pickle.loads(shipped)
    assert loaded.predict(X).tolist() == search.predict(X).tolist()
    with pytest.raises(AttributeError, match=r"pickled.*save"):
        _ = loaded.best_result_
    if folds != "number":
        with pytest.raises(ValueError, match="set cv again"):
            clone(loaded).fit(X, y)
    for twin in (
        copy.copy(search),
        copy.deepcopy(search),
        clone(loaded).set_params(cv=cv).fit(X, y),
        pickle.loads(pickle.dumps(clone(search))).fit(X, y),
    ):
        assert twin.best_result_.predictions.equals(search.best_result_.predictions)
    assert copy.deepcopy(search).best_estimator_ is not search.best_estimator_


@pytest.mark.parametrize("entry", ["workers", "cache"])
def test_a_nested_search_comes_back_whole(entry, tmp_path):
    model = scaled(cvagg.PooledGridSearchCV(GaussianNB(), GRID, cv=2))
    if entry == "workers":
        models = cvagg.cross_validate(model, X, y, cv=2, n_jobs=2, return_estimator=True)[
            "estimator"
        ]
    else:
        for _ in range(2):
            models = cvagg.evaluate(model, X, y, cv=2, memory=tmp_path, keep_models=True).models
    assert [len(fitted[-1].best_result_.predictions) for fitted in models] == [60, 60]
