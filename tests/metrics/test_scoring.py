"""One scoring for every entry point, bound to the positive class."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..support import classes, numbers, quietly

X, y = classes(200)
WORDS = np.array(["good", "bad"], dtype=object)[y]
LR, NB = LogisticRegression(), GaussianNB()
BAD = ms.cross_val_predict(LR, X, WORDS, method="predict_proba")[:, 0]
OF_CLASSES = (
    "f1 hmean precision ppv recall sensitivity tpr jaccard specificity tnr npv fpr fnr accuracy "
    "balanced_accuracy mcc matthews_corrcoef kappa cohen_kappa kappa_linear kappa_quadratic "
    "roc_auc roc_auc_ovr average_precision gini ks log_loss brier brier_score calibration_slope "
    "calibration_intercept observed_expected roc_auc_macro f2_weighted"
)
ERRORS = "rmse root_mean_squared_error mse mean_squared_error mae mean_absolute_error mape wape"
OF_NUMBERS = [*ERRORS.split(), "bias", "r2"]
LOSSES = [*ERRORS.split(), "fpr", "fnr", "log_loss", "brier", "brier_score"]


@pytest.mark.parametrize("name", [*OF_CLASSES.split(), *OF_NUMBERS])
def test_every_name_means_the_same_in_evaluate_and_in_a_search(name):
    of_numbers = name in OF_NUMBERS
    model, data = (Ridge(), numbers(60)) if of_numbers else (NB, classes(60))
    if name in LOSSES:
        name = f"neg_{name}"
    result = cvagg.evaluate(model, *data, cv=2, scoring=name)
    picker = "r2" if of_numbers else "accuracy"
    search = cvagg.PooledGridSearchCV(model, {}, cv=2, scoring={"m": name, "p": picker}, refit="p")
    scores = search.fit(*data).cv_results_
    assert scores["pooled_test_m"][0] == pytest.approx(result.pooled(name))
    assert scores["split1_test_m"][0] == pytest.approx(result.fold_scores(name)[1])
    train, test = next(ms.check_cv(2, data[1], classifier=not of_numbers).split(*data))
    fitted = search.best_estimator_.fit(data[0][train], data[1][train])
    alone = search.scorer_["m"](fitted, data[0][test], data[1][test])
    assert alone == pytest.approx(result.fold_scores(name)[0])


def top_share(truth, scores):
    return np.mean(truth[np.argsort(-scores, kind="stable")[:10]] == "bad")


@pytest.mark.parametrize("method", ["predict_proba", "decision_function"])
def test_a_function_without_pos_label_gets_the_positive_class_s_scores(method):
    scorer = metrics.make_scorer(top_share, response_method=method)
    result = cvagg.evaluate(LR, X, WORDS, scoring=scorer, pos_label="bad")
    assert result.pooled("top_share") == top_share(WORDS, BAD) > 0.7
    search = cvagg.PooledGridSearchCV(LR, {}, scoring=scorer, pos_label="bad").fit(X, WORDS)
    assert search.best_score_ == top_share(WORDS, BAD)
    assert search.score(X, WORDS) == top_share(WORDS, search.predict_proba(X)[:, 0])


@pytest.mark.parametrize(
    ("function", "options", "expected"),
    [
        (lambda y, p: metrics.roc_auc_score(y, p), {}, metrics.roc_auc_score(y, BAD)),
        (metrics.roc_auc_score, {"max_fpr": 0.2}, metrics.roc_auc_score(y, BAD, max_fpr=0.2)),
        (
            metrics.log_loss,
            {"labels": ["bad", "good"], "greater_is_better": False},
            -metrics.log_loss(y, BAD),
        ),
        (lambda y, p: p.mean(), {}, BAD.mean()),
    ],
)
def test_a_function_built_on_sklearn_is_not_turned_round(function, options, expected):
    scorer = metrics.make_scorer(function, response_method="predict_proba", **options)
    assert cvagg.evaluate(LR, X, WORDS, pos_label="bad").pooled(scorer) == pytest.approx(expected)


def test_an_average_over_text_labels_needs_no_pos_label():
    options = {"average": "macro", "zero_division": np.nan}
    scorer = metrics.make_scorer(metrics.f1_score, **options)
    expected = metrics.f1_score(WORDS, ms.cross_val_predict(NB, X, WORDS), **options)
    result = cvagg.evaluate(NB, X, WORDS, scoring=scorer)
    dropped_in = cvagg.cross_val_score(NB, X, WORDS, scoring=scorer)
    assert result.pooled(scorer) == dropped_in.pooled == pytest.approx(expected)
    assert dropped_in == pytest.approx(ms.cross_val_score(NB, X, WORDS, scoring="f1_macro"))


def above(cut):
    return lambda model, X, y: np.mean(model.predict_proba(X)[:, 1] > cut)


def total(model, X, y, values):
    return values.sum()


def agreement(truth, said, power=1):
    return np.mean(truth == said) ** power


def test_a_saved_scorer_is_told_from_any_that_differs(tmp_path):
    def saved():
        scorers = [
            above(0.1),
            above(0.2),
            lambda model, X, y: 1,
            lambda model, X, y: 2,
            partial(total, values=np.arange(2000)),
            partial(total, values=np.arange(2000) % 1999),
            metrics.make_scorer(agreement),
            metrics.make_scorer(agreement, greater_is_better=False),
            metrics.make_scorer(agreement, power=2),
            metrics.make_scorer(agreement, power=3),
            metrics.make_scorer(metrics.fbeta_score, beta=2),
            metrics.make_scorer(metrics.fbeta_score, beta=3),
        ]
        own_scores = [(model, metrics.check_scoring(model)) for model in (NB, LR)]
        for model, scorer in [*((NB, scorer) for scorer in scorers), *own_scores]:
            cvagg.evaluate(model, X, y, cv=2, scoring={"m": scorer}).save(tmp_path / "run")
            yield cvagg.load(tmp_path / "run")

    first = list(saved())
    for a, b in zip(first, saved(), strict=True):
        assert cvagg.compare({"a": a, "b": b}).metric == "m"
    for a, b in combinations(first, 2):
        with pytest.raises(ValueError, match=r"different.*'m'"):
            cvagg.compare({"a": a, "b": b})


@pytest.mark.parametrize(
    ("one", "other"),
    [("rand_score", "d2_absolute_error_score"), (above(0.1), above(0.2)), ("f1", above(0.1))],
)
def test_saved_drop_in_results_are_compared_only_on_one_metric(tmp_path, one, other):
    def saved(model, scoring):
        cvagg.cross_val_score(model, X, y, scoring=scoring).result.save(tmp_path / "run")
        return cvagg.load(tmp_path / "run")

    assert len(quietly(cvagg.compare({"a": saved(NB, one), "b": saved(LR, one)}).summary)) == 2
    with pytest.raises(ValueError, match="different things"):
        cvagg.compare({"a": saved(NB, one), "b": saved(LR, other)})


def test_a_wrapped_average_precision_is_pooled_where_folds_have_few_positives():
    function = partial(metrics.average_precision_score, pos_label=1)
    scorer = metrics.make_scorer(function, response_method="predict_proba")
    for cv, headline in [(2, "mean"), (5, "pooled")]:
        row = cvagg.evaluate(NB, X, y, cv=cv, scoring=scorer).summary().iloc[0]
        assert row["headline"] == row[headline]
        assert row["mean"] != row["pooled"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (y, {"scoring": "positive_likelihood_ratio", "pos_label": 0}, "always treats 1"),
        (np.arange(200) % 3, {"scoring": metrics.make_scorer(metrics.f1_score)}, "two classes"),
        (y, {"scoring": metrics.make_scorer(metrics.f1_score, pos_label=2)}, "not one of"),
        (y, {"scoring": [above(0.1), above(0.2)]}, "Two metrics.*named"),
        (y, {"scoring": y}, "order of arguments"),
        (y, {"scoring": 5}, "names.*scorers"),
    ],
)
def test_a_scoring_that_cannot_mean_what_was_asked_is_refused(labels, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cvagg.evaluate(NB, X, labels, **options)
