"""Cross-validation, 10 folds, with the pooled values read."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial

from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .data import EIGHT, as_users_have_it, many_classes, rare_class
from .race import Race

MACRO = ["accuracy", "precision_macro", "recall_macro", "f1_macro", "roc_auc_ovr", "neg_log_loss"]


def drop_in(work, model, X, y, scoring, goal=None, **options):
    name = "cross_val_score" if isinstance(scoring, str) else "cross_validate"
    ours, theirs = (
        partial(getattr(module, name), model, X, y, scoring=scoring, **{"cv": 10, **options})
        for module in (cvagg, ms)
    )
    return Race(f"`{name}`, {work}", "scikit-learn", lambda: ours().pooled, theirs, goal)


def evaluate(work, model, X, y, scoring):
    return Race(
        f"`evaluate` and `summary`, {work}",
        "`cross_validate`",
        lambda: cvagg.evaluate(model, X, y, cv=10, scoring=scoring).summary(),
        lambda: ms.cross_validate(model, X, y, cv=10, scoring=scoring),
    )


def own_loop(X, y):
    def ours():
        cv = cvagg.PooledCV(10)
        for fold in cv.folds(X, y):
            model = GaussianNB().fit(X[fold.train], y[fold.train])
            fold.record(model.predict(X[fold.test]), y_score=model.predict_proba(X[fold.test]))
        return cv.result().summary(EIGHT)

    def theirs():
        return ms.cross_validate(GaussianNB(), X, y, cv=10, scoring=EIGHT)

    return Race(f"`PooledCV` loop, 8 metrics, {len(y):,} rows", "`cross_validate`", ours, theirs)


def bare_loop(race, model, X, y, methods):
    """Race against the floor: fit and predict, and score nothing."""

    def theirs():
        for train, test in ms.StratifiedKFold(10).split(X, y):
            fitted = clone(model).fit(X[train], y[train])
            for method in methods:
                getattr(fitted, method)(X[test])

    return replace(race, peer="a bare fit-and-predict loop", theirs=theirs, goal=None)


def default_report(X, y):
    import skore

    def theirs():
        with redirect_stdout(io.StringIO()):  # its progress bars
            report = skore.CrossValidationReport(LogisticRegression(), X, y, splitter=10)
            return report.metrics.summarize().frame()

    def ours():
        return str(cvagg.evaluate(LogisticRegression(), X, y, cv=10))

    race = Race(f"Default report, logistic, {len(y):,} rows", "skore", ours, theirs, 3)
    yield race
    yield bare_loop(race, LogisticRegression(), X, y, ["predict", "predict_proba"])


def races():
    nb = GaussianNB()
    for n, f1_goal, eight_goal in [(800, 2, 5), (20_000, None, 2), (200_000, None, None)]:
        X, y = rare_class(n)
        yield drop_in(f"F1, naive Bayes, {n:,} rows", nb, X, y, "f1", f1_goal)
        yield drop_in(f"8 metrics, naive Bayes, {n:,} rows", nb, X, y, EIGHT, eight_goal)
        yield drop_in(
            f"8 metrics, logistic, {n:,} rows", LogisticRegression(), X, y, EIGHT, eight_goal
        )
        yield evaluate(f"8 metrics, naive Bayes, {n:,} rows", nb, X, y, EIGHT)
        yield own_loop(X, y)
    X, y = rare_class(800)
    yield drop_in("F1, logistic, 800 rows", LogisticRegression(), X, y, "f1", 2)
    for work, model, n, scoring, methods in [
        ("F1, logistic", LogisticRegression(), 800, "f1", ["predict"]),
        ("8 metrics, logistic", LogisticRegression(), 800, EIGHT, ["predict", "decision_function"]),
        ("F1, naive Bayes", nb, 200_000, "f1", ["predict"]),
    ]:
        race = drop_in(f"{work}, {n:,} rows", model, *rare_class(n), scoring)
        yield bare_loop(race, model, *rare_class(n), methods)
    yield drop_in("F1, leave-one-out, 200 rows", nb, X[:200], y[:200], "f1", cv=ms.LeaveOneOut())
    yield drop_in("R², ridge, 800 rows", Ridge(), X[:, 1:], X[:, 0] + y, "r2")
    pipeline = make_pipeline(StandardScaler(), nb)
    for n in (800, 20_000):
        frame, words = as_users_have_it(*rare_class(n))
        yield drop_in(
            f"6 metrics, pipeline, DataFrame, text labels, {n:,} rows",
            pipeline,
            frame,
            words,
            MACRO,
        )
    yield drop_in("6 metrics, 100 classes, 20,000 rows", nb, *many_classes(20_000, 100), MACRO)
    forest, (X, y) = RandomForestClassifier(30, random_state=0), rare_class(2_000)
    yield drop_in("F1, forest (`fit` dominates)", forest, X, y, "f1", 0.97)
    yield drop_in("F1, forest, `n_jobs=2`", forest, X, y, "f1", 0.97, n_jobs=2)
    yield from default_report(*rare_class(20_000))
