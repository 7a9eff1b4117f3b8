"""Comparing, tuning and searching."""

import tempfile
from functools import partial

import numpy as np
from sklearn import model_selection as ms
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import ComplementNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .data import as_users_have_it, documents, rare_class
from .race import Race

TEXT_MODELS = [
    MultinomialNB(),
    ComplementNB(),
    LogisticRegression(),
    RidgeClassifier(),
    SGDClassifier(random_state=0),
]


def search(work, model, grid, X, y, goal=None, scoring="f1"):
    ours, theirs = (
        partial(kind(model, grid, scoring=scoring).fit, X, y)
        for kind in (cvagg.PooledGridSearchCV, ms.GridSearchCV)
    )
    return Race(f"Grid search, {work}", "`GridSearchCV`", ours, theirs, goal)


def threshold(X, y, goal):
    def theirs():
        return ms.TunedThresholdClassifierCV(GaussianNB(), scoring="f1", cv=10, refit=True).fit(
            X, y
        )

    return Race(
        f"`evaluate` and `tune_threshold`, {len(y):,} rows",
        "`TunedThresholdClassifierCV`",
        lambda: cvagg.evaluate(GaussianNB(), X, y, cv=10).tune_threshold("f1"),
        theirs,
        goal,
    )


def text_races(n_rows, n_words):
    X, y = documents(n_rows, n_words)

    def pipelines(memory=None):
        return [make_pipeline(TfidfVectorizer(), model, memory=memory) for model in TEXT_MODELS]

    def ours():
        return str(cvagg.compare(dict(enumerate(pipelines())), X, y, scoring="f1"))

    def loop(memory=None):
        return [ms.cross_val_score(model, X, y, scoring="f1") for model in pipelines(memory)]

    def cached_loop():
        with tempfile.TemporaryDirectory() as folder:
            return loop(folder)

    work = f"`compare`, 5 classifiers behind TF-IDF, {n_rows:,} texts of {n_words} words"
    yield Race(work, "a `cross_val_score` loop", ours, loop, 4)
    yield Race(work, "`Pipeline(memory=...)`", ours, cached_loop, 2)


def races():
    smoothing = {"var_smoothing": np.logspace(-9, 0, 20)}
    for n, tune_goal, search_goal in [(1_000, 10, 2), (20_000, 10, 1), (200_000, None, 1)]:
        X, y = rare_class(n)
        yield threshold(X, y, tune_goal)
        yield search(f"20 naive Bayes, {n:,} rows", GaussianNB(), smoothing, X, y, search_goal)
    X, y = rare_class(1_000)
    pipeline, strengths = (
        make_pipeline(StandardScaler(), LogisticRegression()),
        np.logspace(-3, 2, 10),
    )
    yield search("10 logistic, 1,000 rows", LogisticRegression(), {"C": strengths}, X, y, 2)
    grid, data = {"logisticregression__C": strengths}, as_users_have_it(X, y)
    yield search("10 pipelines, DataFrame, text labels", pipeline, grid, *data, 2, "f1_macro")
    sizes = {"n_estimators": [10, 20, 30, 40, 50]}
    yield search("5 boosting sizes", GradientBoostingClassifier(random_state=0), sizes, X, y, 2.5)
    yield search("5 forest sizes", RandomForestClassifier(random_state=0), sizes, X, y)
    forest, depths = RandomForestClassifier(30, random_state=0), {"max_depth": [4, 8, None]}
    yield search("3 forest depths (nothing to share)", forest, depths, X, y, 0.97)
    yield from text_races(4_000, 80)
    yield from text_races(2_000, 300)
