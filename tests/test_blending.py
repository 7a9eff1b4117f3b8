import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import cvagg

from .support import classes, numbers, quietly, tagged

N = 240
FOLD = np.arange(N) % 4
GRID = np.array([(a, b, 50 - a - b) for a in range(51) for b in range(51 - a)]) / 50


def members(task, seed=0, **options):
    """The truth, three models' predictions along the last axis, and their results."""
    rng = np.random.default_rng(seed)
    if task == "regression":
        y = rng.normal(size=N)
        said = y[:, None] + rng.normal(size=(N, 3)) * [0.5, 1, 3]
    else:
        y = rng.integers(2 if task == "binary" else 3, size=N)
        odds = np.exp(
            np.eye(y.max() + 1)[y][..., None] * [2, 1, 0] + rng.normal(size=(N, y.max() + 1, 3)) * 2
        )
        said = odds / odds.sum(axis=1, keepdims=True)
        said[..., 1] = said[..., 1] == said[..., 1].max(axis=1, keepdims=True)  # as a tree's
    key, options = "y_pred" if task == "regression" else "y_score", {"fold": FOLD} | options
    results = {
        n: cvagg.from_predictions(y, **{key: said[..., k]}, **options) for k, n in enumerate("abc")
    }
    return y, said, results


def log_loss(y, mix, weight):
    return np.average(-np.log(mix[np.arange(len(y)), y].clip(1e-16)), weights=weight)


def brier(y, mix, weight):
    return np.average(((mix - np.eye(mix.shape[1])[y]) ** 2).sum(axis=1), weights=weight)


def squares(y, mix, weight):
    return np.average((mix - y) ** 2, weights=weight)


def absolute(y, mix, weight):
    return np.average(abs(mix - y), weights=weight)


@pytest.mark.parametrize("weight", [None, np.arange(N) % 7 * 1.0])
@pytest.mark.parametrize(
    ("task", "scoring", "loss", "slack"),
    [
        ("binary", None, log_loss, 1e-9),
        ("multiclass", "neg_log_loss", log_loss, 1e-9),
        ("binary", "brier", brier, 1e-9),
        ("multiclass", "brier", brier, 1e-9),
        ("regression", None, squares, 1e-9),
        ("regression", "r2", squares, 1e-9),
        ("regression", "mae", absolute, 1e-3),
    ],
)
def test_no_weights_on_a_grid_do_better(task, scoring, loss, slack, weight):
    y, said, results = members(task, sample_weight=weight)
    weights = cvagg.blend(results, scoring).weights
    assert weights.index.tolist() == ["a", "b", "c"]
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    best = min(loss(y, said @ point, weight) for point in GRID)
    assert loss(y, said @ weights.to_numpy(), weight) <= best + slack


@pytest.mark.parametrize(
    "scoring", ["roc_auc", "f1", metrics.make_scorer(metrics.hamming_loss, greater_is_better=False)]
)
def test_any_metric_gets_at_least_its_best_member(scoring):
    y, said, results = members("binary")
    weights = cvagg.blend(results, scoring).weights.to_numpy()

    def score(mix):
        result = cvagg.from_predictions(y, mix.argmax(axis=1), y_score=mix, fold=FOLD)
        return result.summary(scoring)["headline"].item()

    assert score(said @ weights) >= max(score(said[..., k]) for k in range(3))


def test_a_wild_or_perfect_member_does_no_harm():
    y, said, results = members("regression")
    alone = cvagg.blend(results).weights
    wild = cvagg.from_predictions(y, np.where(np.arange(N) == 0, 1e12, said[:, 0]), fold=FOLD)
    twin = {"wild": wild, "twin": results["b"]}
    weights = cvagg.blend(results | twin).weights
    assert weights["a"] == pytest.approx(alone["a"], abs=0.01)
    assert weights["b"] + weights["twin"] == pytest.approx(alone["b"], abs=0.01)
    perfect = cvagg.from_predictions(y, y, fold=FOLD)
    assert cvagg.blend(results | {"perfect": perfect}).weights["perfect"] == 1


def weights_on(rows, y, said):
    results = {k: cvagg.from_predictions(y[rows], said[rows, k]) for k in range(3)}
    return cvagg.blend(results).weights.to_numpy()


def test_each_fold_is_mixed_by_the_weights_of_the_others():
    y, said, results = members("regression")
    held_out = cvagg.blend(results).held_out
    expected = np.array([weights_on(fold != FOLD, y, said) for fold in range(4)])
    np.testing.assert_allclose(held_out.fold_params[["a", "b", "c"]], expected, atol=1e-9)
    np.testing.assert_allclose(held_out.predictions["y_pred"], (said * expected[FOLD]).sum(axis=1))


def test_over_time_weights_come_from_the_past_and_the_first_fold_is_untested():
    fold = np.arange(N) // 60
    y, said, results = members("regression", fold=fold, time=np.arange(N))
    blended = cvagg.blend(results)
    assert blended.held_out.predictions["row"].tolist() == list(range(60, N))
    for k in (1, 2, 3):
        own = blended.held_out.fold_params.loc[k]
        np.testing.assert_allclose(own, weights_on(fold < k, y, said), atol=1e-9)
    text = " ".join(str(blended).split())
    assert "60 predictions" in text
    assert f"{metrics.root_mean_squared_error(y[60:], said[60:, 0]):.4f}" in text


def test_many_folds_are_held_out_twenty_at_a_time():
    y, said, results = members("regression", fold=np.arange(N))
    weights = cvagg.blend(results).held_out.fold_params
    assert len(weights.drop_duplicates()) == 20
    np.testing.assert_allclose(weights.loc[0], weights_on(np.arange(N) >= 12, y, said), atol=1e-9)


def test_a_leak_in_a_member_is_a_finding_of_the_blend():
    X, y = classes()
    frozen, options = FrozenEstimator(GaussianNB().fit(X, y)), {"scoring": "neg_log_loss"}
    models = {"honest": GaussianNB(), "frozen": frozen}
    results = {
        n: quietly(cvagg.cross_val_score, m, X, y, **options).result for n, m in models.items()
    }
    assert "frozen-model" in [finding.code for finding in cvagg.blend(results).held_out.checks()]


def test_one_fold_has_no_held_out_result():
    blended = cvagg.blend(members("binary", fold=None)[2])
    assert blended.held_out is None
    assert "no held-out score" in str(blended)


@pytest.mark.parametrize("design", ["folds", "repeats", "groups across folds"])
def test_no_skill_on_noise(design):
    """Forty models of noise that repeat themselves for a unit. Its weights must not know it."""
    fitted, held_out = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        unit = np.tile(np.arange(60), 1 if design == "folds" else 4)
        y, said = rng.integers(2, size=60)[unit], rng.random((60, 40))[unit]
        options = {"fold": rng.permutation(len(unit)) % 5}
        if design == "repeats":
            options |= {"repeat": np.arange(len(unit)) // 60, "groups": unit}
        elif design != "folds":
            options |= {"groups": unit}
        results = {k: cvagg.from_predictions(y, y_score=said[:, k], **options) for k in range(40)}
        blended = cvagg.blend(results)
        fitted.append(metrics.roc_auc_score(y, said @ blended.weights.to_numpy()))
        held_out.append(blended.held_out.pooled("roc_auc"))
    assert np.mean(fitted) > 0.7
    assert np.mean(held_out) < 0.57


def test_printout_says_whether_blending_helped():
    y, _, results = members("regression")
    close = " ".join(str(cvagg.blend({n: results[n] for n in "ac"})).split())
    assert re.search(r"best member, a\b.*could be chance", close)
    apart = {
        n: cvagg.from_predictions(y, y + s + y**2 / 9, fold=FOLD)
        for n, s in [("up", 1), ("down", -2)]
    }
    text = " ".join(str(cvagg.blend(apart)).split())
    assert re.search(r"lower \(better\).*best member, up\b.*more than chance", text)


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (GaussianNB(), TypeError, "blend takes results"),
        ({"y_score": np.linspace(-2, 2, N)}, ValueError, "margins but no probabilities"),
        ({"y_pred": np.ones(N, dtype=int)}, ValueError, "needs probabilities"),
        (
            {"y_score": np.ones(N), "fold": np.arange(N) % 3},
            ValueError,
            "blended.*folds",
        ),
    ],
)
def test_members_that_cannot_be_blended(other, error, message):
    y, _, results = members("binary")
    if isinstance(other, dict):
        other = cvagg.from_predictions(y, **{"fold": FOLD} | other)
    with pytest.raises(error, match=message):
        cvagg.blend({"a": results["a"], "other": other})
    with pytest.raises(ValueError, match="two or more results"):
        cvagg.blend({"a": results["a"]})


CLASSIFIERS = {
    "knn": KNeighborsClassifier(),
    "tree": DecisionTreeClassifier(max_depth=2, random_state=0),
}
REGRESSORS = {
    "ridge": Ridge(),
    "tree": DecisionTreeRegressor(random_state=0),
    "knn": KNeighborsRegressor(),
}


@pytest.mark.parametrize(
    ("models", "data"),
    [
        (CLASSIFIERS, classes()),
        (CLASSIFIERS, classes(shares=(0.4, 0.3, 0.3))),
        (CLASSIFIERS, tagged()),
        (REGRESSORS, numbers()),
        (REGRESSORS, (numbers()[0], numbers()[0][:, :2] ** 2)),
    ],
    ids=["binary", "multiclass", "multilabel", "regression", "two outputs"],
)
def test_new_rows_get_the_weighted_average_of_the_members(models, data):
    X, y = data
    results = cvagg.compare(models, X, y, cv=3, keep_models=True).results
    blended, new = pickle.loads(pickle.dumps(cvagg.blend(results))), X[:30] + 0.3
    method = "predict" if models is REGRESSORS else "predict_proba"
    expected = sum(w * getattr(results[name], method)(new) for name, w in blended.weights.items())
    np.testing.assert_allclose(getattr(blended, method)(new), expected)
    if models is CLASSIFIERS:
        labels = expected > 0.5 if y.ndim == 2 else expected.argmax(axis=1)
        np.testing.assert_array_equal(blended.predict(new), labels)
    assert blended.held_out.importance(X, n_repeats=1).index[0] in (0, 1, 2)


def test_members_with_their_own_features_and_order_of_folds():
    X, y = classes()
    X = pd.DataFrame(X, columns=list("abcd"))
    splits = list(ms.KFold(3).split(X))
    first = cvagg.evaluate(GaussianNB(), X[["a"]], y, cv=splits, keep_models=True)
    second = cvagg.evaluate(LogisticRegression(), X, y, cv=splits[::-1], keep_models=True)
    blended = cvagg.blend({"first": first, "second": second})
    assert blended.held_out.models[0] == {"first": first.models[0], "second": second.models[2]}
    expected = np.dot(
        np.dstack([first.predict_proba(X[["a"]]), second.predict_proba(X)]), blended.weights
    )
    own = {"first": X[["a"]], "second": X}
    np.testing.assert_allclose(blended.predict_proba(own), expected)
    np.testing.assert_array_equal(
        blended.held_out.at_threshold(0.2).predict(own), expected[:, 1] >= 0.2
    )
    with pytest.raises(ValueError, match=r"features.*'second'"):
        blended.predict({"first": X[["a"]]})
    bare = cvagg.evaluate(DummyClassifier(), X, y, cv=first)
    with pytest.raises(ValueError, match=r"fold models.*'bare'"):
        cvagg.blend({"first": first, "bare": bare}).predict(X)


def test_a_comparison_of_regressors_is_blended_for_its_own_metric():
    comparison = cvagg.compare(REGRESSORS, *numbers(), scoring=["bias", "wape"])
    blended = cvagg.blend(comparison)
    assert blended.weights.equals(cvagg.blend(comparison.results, "wape").weights)
    assert blended.held_out.summary().index.tolist() == ["wape", "bias"]
    first = f"Blend of {blended.weights.max():.2f} {blended.weights.idxmax()}"
    assert blended.held_out.provenance["estimator"].startswith(first)


def test_one_sure_mistake_among_many_rows_keeps_some_weight_on_the_cautious_member():
    y = np.arange(5000) % 2
    said = np.column_stack([np.r_[1, y[1:]], np.full(5000, 0.5)])
    results = {k: cvagg.from_predictions(y, y_score=said[:, k]) for k in range(2)}
    assert cvagg.blend(results).weights[1] == pytest.approx(2 / 5000, rel=1e-3)


@pytest.mark.parametrize(
    ("task", "scoring"), [("binary", None), ("binary", "f1"), ("regression", None)]
)
def test_the_order_of_the_members_changes_nothing(task, scoring):
    results = members(task)[2]
    results["twin"] = results["a"]
    if task == "regression":
        results |= {"b": results["b"].with_scoring("mae"), "c": results["c"].with_scoring("r2")}
    one, other = (cvagg.blend(dict([*results.items()][::way]), scoring) for way in (1, -1))
    assert other.weights.index.tolist() == ["twin", "c", "b", "a"]
    assert one.weights.to_dict() == other.weights.to_dict()
    assert one.held_out.fold_params.to_dict() == other.held_out.fold_params.to_dict()
    assert one.held_out.predictions.equals(other.held_out.predictions)
    assert str(one.held_out) == str(other.held_out)
    assert sorted(str(one).splitlines()) == sorted(str(other).splitlines())


def test_members_features_in_different_orders_are_refused():
    X, y = classes()
    X = pd.DataFrame(X)
    blended = cvagg.blend(cvagg.compare(CLASSIFIERS, X, y, keep_models=True))
    with pytest.raises(ValueError, match=r"X\['tree'\].*another order"):
        blended.predict({"knn": X, "tree": X[::-1]})
    with pytest.raises(ValueError, match="number of rows"):
        blended.predict({"knn": X, "tree": X[:1]})


def test_a_held_out_blend_over_time_can_be_blended_again():
    X, y = numbers()
    options = {"cv": ms.TimeSeriesSplit(4), "keep_models": True}
    results = cvagg.compare(REGRESSORS, X, y, **options).results
    inner = cvagg.blend({name: results[name] for name in ("tree", "knn")})
    outer = cvagg.blend({"inner": inner.held_out, "ridge": results["ridge"]})
    expected = np.c_[inner.predict(X), results["ridge"].predict(X)] @ outer.weights
    np.testing.assert_allclose(outer.predict(X), expected)
    assert outer.held_out.predictions["fold"].unique().tolist() == [2, 3]
    assert outer.held_out.importance(X, n_repeats=1).index[0] in (0, 1, 2)


def test_a_member_is_printed_with_the_score_of_the_probabilities_that_are_blended():
    class Contrary(GaussianNB):
        def decision_function(self, X):
            return X[:, -1]

    X, y = classes()
    plain = cvagg.evaluate(GaussianNB(), X, y)
    other = cvagg.evaluate(DummyClassifier(), X, y, cv=plain)
    contrary = cvagg.evaluate(Contrary(), X, y, cv=plain)
    assert contrary.pooled("roc_auc") < plain.pooled("roc_auc") - 0.1
    expected = repr(cvagg.blend({"a": plain, "b": other}, "roc_auc"))
    assert repr(cvagg.blend({"a": contrary, "b": other}, "roc_auc")) == expected


def test_members_need_no_labels_of_their_own():
    y = np.arange(N) % 2
    scores = np.random.default_rng(0).uniform(0, 0.7, (2, N)) + 0.3 * y
    results = {
        k: cvagg.from_predictions(y, y_score=scores[k], fold=np.arange(N) // 60) for k in (0, 1)
    }
    assert f"{metrics.f1_score(y, scores[0] > 0.5):.4f}" in str(cvagg.blend(results, "f1"))


@pytest.mark.parametrize("positive", ["a", "b"])
def test_where_members_agree_the_blend_says_exactly_that(positive):
    rng = np.random.default_rng(0)
    truth = rng.random(N) < 0.4
    y = np.where(truth, positive, "b" if positive == "a" else "a")
    chances = (0.3 + 0.3 * truth[:, None] + rng.normal(0, 0.3, (N, 3))).clip(0.05, 0.95)
    chances[:120] = np.repeat([0, 1e-30, 0.1, 0.3, 0.7, 1], 20)[:, None]
    results = {
        k: cvagg.from_predictions(y, y_score=chances[:, k], fold=FOLD, pos_label=positive)
        for k in range(3)
    }
    blended = cvagg.blend(results, "brier")
    assert (blended.weights > 0).all()
    for cut in 1e-30, 0.1, 0.3, 0.7, 1:
        said = blended.held_out.at_threshold(cut).predictions.y_pred.sort_index()[:120]
        np.testing.assert_array_equal(said == positive, chances[:120, 0] >= cut)
