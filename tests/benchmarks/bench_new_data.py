"""Fitted models on new rows, unpaired results, sites, and ranks that are centred by fold."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import cvagg

from .data import rare_class, stored_predictions
from .race import Race

SCORING = ["f1", "roc_auc", "neg_log_loss"]


def delong(true, score):
    """Return ROC AUC and its variance, from ranks."""
    ranks, sides = stats.rankdata(score), (true == 1, true == 0)
    places = [(ranks[own] - stats.rankdata(score[own])) / (~own).sum() for own in sides]
    return places[0].mean(), sum(own.var(ddof=1) / len(own) for own in places)


def prefit(n):
    X, y = rare_class(n)
    model = LogisticRegression().fit(X[:1000], y[:1000])
    return Race(
        f'`cv="prefit"`, 3 metrics with intervals, {n:,} rows',
        "scikit-learn's scorers, without",
        lambda: cvagg.evaluate(model, X, y, cv="prefit", scoring=SCORING).summary(),
        lambda: metrics.check_scoring(model, SCORING)(model, X, y),
    )


def on_stored(n, n_sites):
    true, _, score, _ = stored_predictions(n)
    site = pd.Series(np.arange(n) % n_sites).map("site {}".format)
    frame = pd.DataFrame({"true": true, "a": score, "b": score.round(1), "site": site})
    halves = {"old": slice(n // 2), "new": slice(n // 2, None)}

    def result(model="a", rows=slice(None)):
        return cvagg.from_predictions(true[rows], y_score=frame[model][rows], scoring="roc_auc")

    def by_site(score_of, model):
        return [score_of(own["true"].values, own[model].values) for _, own in frame.groupby("site")]

    yield Race(
        f"`paired=False`, ROC AUC, {n:,} rows",
        "DeLong's test on `rankdata`",
        lambda: cvagg.compare(
            {name: result(rows=rows) for name, rows in halves.items()}, paired=False
        ).pairwise(),
        lambda: [delong(true[rows], score[rows]) for rows in halves.values()],
    )
    yield Race(
        f"`comparison.by`, 2 models, {n_sites} sites, {n:,} rows",
        "`groupby` and `roc_auc_score`",
        lambda: cvagg.compare({model: result(model) for model in "ab"}).by(site),
        lambda: [by_site(metrics.roc_auc_score, model) for model in "ab"],
        2,
    )
    yield Race(
        f"`heterogeneity`, {n_sites} sites, {n:,} rows",
        "`groupby` and DeLong's variance",
        lambda: result().heterogeneity("roc_auc", by=site),
        lambda: by_site(delong, "a"),
    )


def centred(model, n, n_groups=None):
    X, y = rare_class(n)
    options = {"cv": ms.LeaveOneOut()}
    if n_groups:
        options = {"cv": ms.LeaveOneGroupOut(), "groups": np.arange(n) % n_groups}
    predict = partial(ms.cross_val_predict, model, X, y, method="predict_proba", **options)
    return Race(
        f"Centred ROC AUC, {type(model).__name__}, leave one of "
        + (f"{n_groups} groups out, {n:,} rows" if n_groups else f"{n:,} rows out"),
        "`cross_val_predict`, not centred",
        lambda: cvagg.evaluate(model, X, y, scoring="roc_auc", **options).summary(),
        lambda: metrics.roc_auc_score(y, predict()[:, 1]),
    )


def races():
    for scale in 1, 100:
        yield prefit(2_000 * scale)
    yield from on_stored(3_000, 10)
    yield from on_stored(1_000_000, 100)
    for model in GaussianNB(), LogisticRegression():
        yield from (centred(model, n) for n in (200, 1_000))
        yield from (centred(model, *size) for size in ((2_000, 10), (20_000, 50)))
