import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB

import cvagg

from .support import CALLS, Fragile, Spy, classes, quietly

X, y = classes(300, signal=2.5)
MODELS = {"guess": DummyClassifier(), "nb": GaussianNB(), "lr": LogisticRegression()}


def test_summary_and_pairs():
    comparison = cvagg.compare(MODELS, X, y)
    expected = {n: metrics.f1_score(y, ms.cross_val_predict(m, X, y)) for n, m in MODELS.items()}
    summary, pairs = comparison.summary(), comparison.pairwise()
    assert summary["pooled"].to_dict() == pytest.approx(expected)
    assert summary["pooled"].is_monotonic_decreasing
    assert pairs["difference"].tolist() == pytest.approx(
        [expected[a] - expected[b] for a, b in pairs.iloc[:, :2].values]
    )
    assert ((pairs["ci_low"] > 0) == (pairs["p_value"] < 0.05)).all()
    assert pairs["p_adjusted"].min() == pytest.approx(3 * pairs["p_value"].min())
    first, second, _ = summary.index
    said = " ".join(str(comparison).split())
    assert re.search(rf"{first} leads[^.]*pooled f1.*clearly ahead of guess", said)
    assert f"cannot be told from {second}" in said


def test_lower_is_better_ranks_the_right_way():
    comparison = cvagg.compare(MODELS, X, y, scoring="log_loss")
    assert comparison.summary()["pooled"].is_monotonic_increasing
    assert comparison.summary("neg_log_loss").index.equals(comparison.summary().index)


def test_an_unseeded_splitter_is_drawn_once():
    twins = {"a": GaussianNB(), "b": GaussianNB()}
    comparison = cvagg.compare(twins, X, y, cv=ms.KFold(5, shuffle=True))
    assert comparison.pairwise()[["difference", "p_value"]].to_numpy().tolist() == [[0, 1]]
    assert "a ties with b" in str(comparison)
    apart = {n: cvagg.evaluate(m, X, y, cv=ms.KFold(5, shuffle=True)) for n, m in twins.items()}
    with pytest.raises(ValueError, match=r"'a' and 'b'.*compared.*folds"):
        cvagg.compare(apart)


def test_says_when_the_fold_mean_would_pick_another():
    true, fold = np.tile([1, 1, 0, 0, 0, 0, 0, 0, 0, 0], 3), np.repeat([0, 1, 2], 10)
    steady, swingy = true.copy(), true.copy()
    steady[[2, 12, 22, 23]] = 1
    swingy[22:] = 1
    results = {
        n: cvagg.from_predictions(true, p, fold=fold)
        for n, p in [("swingy", swingy), ("steady", steady)]
    }
    assert "steady leads" in str(cvagg.compare(results))
    assert re.search(r"fold mean[^.]*picked swingy", str(cvagg.compare(results)))


def test_paired_test_with_twenty_positives():
    true = np.arange(200) < 20
    good, poor = (
        np.isin(np.arange(200), [*range(tp), *range(20, 20 + fp)]) for tp, fp in [(12, 2), (6, 3)]
    )
    results = {
        n: cvagg.from_predictions(true, p, fold=np.arange(200) % 10)
        for n, p in [("good", good), ("poor", poor)]
    }
    comparison = cvagg.compare(results)
    assert comparison.summary()["pooled"].round(2).tolist() == [0.71, 0.41]
    pair = comparison.pairwise().iloc[0]
    assert pair["ci_low"] < pair["difference"] < pair["ci_high"]
    assert 0.01 < pair["p_value"] < 0.3


@pytest.mark.parametrize(
    "cv",
    [
        ms.KFold(4, shuffle=True, random_state=0),
        ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
)
def test_results_from_any_source_are_paired(cv):
    direct = cvagg.compare(MODELS, X, y, cv=cv)
    frame = direct.results["lr"].predictions
    outside = cvagg.from_predictions(
        *(frame[c].to_numpy() for c in ("y_true", "y_pred")),
        fold=frame["fold"] + 1,
        repeat=frame["repeat"],
    )
    mixed = cvagg.compare({**direct.results, "lr": outside})
    same = ["model_a", "model_b", "difference"]
    pd.testing.assert_frame_equal(mixed.pairwise()[same], direct.pairwise()[same])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y_true": [0, 1, 1, 1]}, "true values differ"),
        ({"y_true": pd.Series([0, 1, 0, 1], [5, 6, 7, 8])}, "different rows"),
        ({"fold": [0, 1, 0, 1]}, "folds differ"),
        ({"pos_label": 0}, "positive class.*1 and 0"),
        ({"sample_weight": [1, 2, 1, 1]}, "weights differ"),
        ({"groups": [1, 1, 2, 2]}, "groups or times differ"),
    ],
)
def test_results_that_do_not_match_are_refused(changes, message):
    given = {"y_true": pd.Series([0, 1, 0, 1]), "y_pred": [0, 1, 1, 1], "fold": [0, 0, 1, 1]}
    with pytest.raises(ValueError, match=message):
        cvagg.compare(
            {"a": cvagg.from_predictions(**given), "b": cvagg.from_predictions(**given | changes)}
        )


def test_a_model_with_a_failed_fold_cannot_lead():
    models = {"fragile": Fragile(), "guess": DummyClassifier()}
    comparison = quietly(cvagg.compare, models, X, y, error_score=np.nan)
    assert comparison.summary().index.tolist() == ["guess", "fragile"]
    assert comparison.pairwise()["p_value"].isna().all()
    assert "some folds failed: fragile" in str(comparison)


@pytest.mark.parametrize(
    ("models", "message"),
    [([GaussianNB()] * 2, "by name"), ({"a": GaussianNB(), "b": Ridge()}, "Pass one kind")],
)
def test_bad_models(models, message):
    with pytest.raises(ValueError, match=message):
        cvagg.compare(models, X, y)


def test_one_name_for_two_metrics_is_refused():
    def result(scorer):
        return cvagg.evaluate(GaussianNB(), X, y, scoring={"m": scorer})

    for pair in [
        ("f1", metrics.make_scorer(metrics.f1_score, pos_label=0)),
        ("rand_score", "adjusted_rand_score"),
    ]:
        with pytest.raises(ValueError, match=r"different.*'m'"):
            cvagg.compare(dict(enumerate(map(result, pair))))
    for name in ("f1", "roc_auc", "neg_log_loss", "matthews_corrcoef"):
        same = cvagg.compare({"name": result(name), "scorer": result(metrics.get_scorer(name))})
        assert same.pairwise()["difference"].item() == 0


def test_an_estimator_beside_a_result_is_fitted_and_scored_as_that_was(tmp_path):
    words, groups, weight = np.array(["a", "b"])[y], np.arange(300) // 5, 1 + np.arange(300) % 3
    splits = list(ms.GroupShuffleSplit(3, train_size=0.4, test_size=0.3).split(X, groups=groups))
    options = {"cv": splits, "groups": groups, "sample_weight": weight, "pos_label": "a"}
    options["scoring"] = ["f2", "neg_log_loss"]
    cvagg.evaluate(GaussianNB(), X, words, tags={"data": "v1"}, **options).save(tmp_path / "old")
    models = {"new": LogisticRegression(), "old": cvagg.load(tmp_path / "old")}
    mixed = cvagg.compare(models, X, words, tags={"data": "v2"})
    direct = cvagg.compare({"new": LogisticRegression(), "old": GaussianNB()}, X, words, **options)
    assert list(mixed.results) == ["new", "old"]
    pd.testing.assert_frame_equal(mixed.pairwise(), direct.pairwise())
    pd.testing.assert_frame_equal(mixed.results["new"].summary(), direct.results["new"].summary())
    assert mixed.summary()["data"].to_dict() == {"new": "v2", "old": "v1"}


@pytest.mark.parametrize(
    "scoring", ["rand_score", metrics.make_scorer(metrics.hamming_loss, greater_is_better=False)]
)
def test_a_scorer_of_the_result_scores_the_estimator_too(scoring):
    old = cvagg.evaluate(GaussianNB(), X, y, scoring=scoring)
    comparison = cvagg.compare({"new": GaussianNB(), "old": old}, X, y)
    assert comparison.metric == old.summary().index[0]
    assert comparison.pairwise()["difference"].item() == 0


def test_a_mix_is_refused_before_any_fit():
    fold = np.arange(300) % 3
    outside = cvagg.from_predictions(y, y, fold=fold)
    own = cvagg.evaluate(GaussianNB(), X, y, scoring={"mine": lambda model, X, y: 0.0})
    CALLS.clear()
    for old, options, message in [
        (outside, {}, "trained on"),
        (outside, {"cv": 3}, "'old' and 'new'.*compared.*folds"),
        (own, {}, "code.*scoring"),
        (own, {"scoring": "f1", "pos_label": 0}, "positive class.*1 and 0"),
        (own, {"scoring": "f1", "params": {"old": {"a": 1}}}, "is not fitted again"),
    ]:
        with pytest.raises(ValueError, match=message):
            cvagg.compare({"old": old, "new": Spy()}, X, y, **options)
    assert not CALLS
    known = cvagg.compare({"old": outside, "new": Spy()}, X, y, cv=ms.PredefinedSplit(fold)).results
    assert len(cvagg.compare({**known, "newer": Spy()}, X, y).results) == 3


@pytest.mark.parametrize("groups", [None, np.arange(300) % 20])
def test_a_fixed_model_leaves_the_folds_to_the_default(groups):
    in_use = cvagg.from_predictions(y, y_score=X[:, 0], groups=groups)
    found = cvagg.compare({"in use": in_use, "new": GaussianNB()}, X, y, scoring="roc_auc")
    alone = cvagg.evaluate(GaussianNB(), X, y, groups=groups)
    assert found.results["new"].predictions.equals(alone.predictions)


def test_fit_parameters_for_one_model():
    few, many = 1 + 4 * y, 1 + 20 * y
    models = {name: GaussianNB() for name in ("shared", "few", "none")}
    params = {"sample_weight": many, "few": {"sample_weight": few}, "none": {"sample_weight": None}}
    results = cvagg.compare(models, X, y, params=params).results
    for name, weight in [("shared", many), ("few", few), ("none", None)]:
        given = {} if weight is None else {"sample_weight": weight}
        expected = ms.cross_val_predict(GaussianNB(), X, y, params=given, method="predict_proba")
        np.testing.assert_allclose(results[name].predictions["y_score"], expected[:, 1])


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"eval_set": [(X, y)]}, "EarlyStopping"),
        ({"sample_weight": pd.Series(1.0, np.arange(300)[::-1])}, "in another order"),
    ],
)
def test_one_models_parameters_are_checked_as_all_are(own, message):
    with pytest.raises(ValueError, match=message):
        cvagg.compare(MODELS, pd.DataFrame(X), y, params={"lr": own})


def test_a_saved_comparison_comes_back(tmp_path):
    comparison = cvagg.compare(MODELS, X, y, scoring="log_loss", keep_models=True, tags={"v": 1})
    comparison.save(tmp_path / "c")
    loaded = cvagg.load(tmp_path / "c")
    assert isinstance(loaded, cvagg.Comparison)
    pd.testing.assert_frame_equal(loaded.summary(), comparison.summary())
    pd.testing.assert_frame_equal(loaded.pairwise("f1"), comparison.pairwise("f1"))
    assert loaded.corrected_score == comparison.corrected_score
    assert not hasattr(loaded.results["lr"], "models")


def test_the_corrected_score_takes_the_luck_out_of_the_leader():
    leaders, corrected = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        truth, fold = rng.integers(2, size=100), np.arange(100) % 5
        noise = {
            k: cvagg.from_predictions(truth, rng.integers(2, size=100), fold=fold)
            for k in range(20)
        }
        comparison = cvagg.compare(noise, scoring="accuracy")
        leaders.append(comparison.summary()["headline"].iloc[0])
        corrected.append(comparison.corrected_score)
    assert np.mean(leaders) > 0.57
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.03)
    clear = cvagg.compare({n: MODELS[n] for n in ("guess", "lr")}, X, y, scoring="log_loss")
    assert clear.corrected_score == pytest.approx(clear.summary()["headline"]["lr"], abs=0.01)


def test_rows_with_the_same_labels_are_paired_in_any_order():
    frame = cvagg.evaluate(GaussianNB(), X, y).predictions.set_axis(np.arange(300) * 7)
    results = {
        name: cvagg.from_predictions(own["y_true"], own["y_pred"], fold=own["fold"])
        for name, own in [("sorted", frame), ("shuffled", frame.sample(frac=1, random_state=0))]
    }
    assert cvagg.compare(results).pairwise()[["difference", "p_value"]].values.tolist() == [[0, 1]]


LABELLED = pd.DataFrame(X, [f"id{n}" for n in range(300)])
TRUTH = pd.Series(y, LABELLED.index)
DAYS = pd.date_range("2024", periods=300)


@pytest.mark.parametrize(
    "design",
    [
        {"groups": np.arange(300) // 5},
        {"cv": ms.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)},
        {"cv": cvagg.WalkForward(DAYS, n_splits=4)},
    ],
)
def test_a_fixed_model_is_scored_on_the_others_folds(design, tmp_path):
    score = 1 / (1 + np.exp(-LABELLED[0]))
    in_use = cvagg.from_predictions(TRUTH[::-1], y_score=score[::-1])
    new = cvagg.evaluate(GaussianNB(), LABELLED, TRUTH, **design)
    comparison = cvagg.compare({"in use": in_use, "new": new}, scoring="roc_auc")
    by_fold = new.predictions.groupby("fold").groups.values()
    expected = [metrics.roc_auc_score(TRUTH[rows], score[rows]) for rows in by_fold]
    assert comparison.results["in use"].fold_scores("roc_auc") == pytest.approx(expected)
    assert comparison.pairwise()["p_value"].notna().all()

    rivals = {"in use": in_use, "new": GaussianNB()}
    mixed = cvagg.compare(rivals, LABELLED, TRUTH, scoring="roc_auc", **{"cv": 5} | design)
    mixed.save(tmp_path / "c")
    pd.testing.assert_frame_equal(cvagg.load(tmp_path / "c").pairwise(), comparison.pairwise())
    assert cvagg.blend({"in use": in_use, "new": new}).weights.sum() == pytest.approx(1)


def test_a_fixed_model_must_have_every_tested_row():
    new = cvagg.evaluate(GaussianNB(), X, y)
    for part in (
        cvagg.from_predictions(y[1:], y[1:]),
        cvagg.from_predictions(y, y).subset(y >= X[:, 1]),
    ):
        with pytest.raises(ValueError, match="on the same rows"):
            cvagg.compare({"in use": part, "new": new})


def test_one_split_of_a_validation_is_no_fixed_model():
    once = cvagg.evaluate(GaussianNB(), X, y, cv=[(np.arange(100), np.arange(100, 300))])
    halves = [(np.arange(100), np.arange(start, start + 100)) for start in (100, 200)]
    with pytest.raises(ValueError, match="folds differ"):
        cvagg.compare({"once": once, "twice": cvagg.evaluate(GaussianNB(), X, y, cv=halves)})


def test_tuned_results_need_their_held_out_scores_and_the_same_prices():
    result = cvagg.evaluate(GaussianNB(), X, y)
    tuned = {k: result.tune_threshold(cost={"fp": 1, "fn": k + X[:, 3]}) for k in (1, 2)}
    with pytest.raises(TypeError, match=r"1.*TunedThreshold.*\.held_out"):
        cvagg.compare(tuned)
    with pytest.raises(ValueError, match=r"prices.*differ"):
        cvagg.compare({name: own.held_out for name, own in tuned.items()})


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match=r"compare\(\).*'folds'"):
        cvagg.compare(MODELS, X, y, folds=3)


def test_a_held_out_result_is_compared_on_the_time_folds_that_it_tested():
    plain = cvagg.evaluate(GaussianNB(), X, y, cv=ms.TimeSeriesSplit(4), keep_models=True)
    comparison = cvagg.compare({"plain": plain, "tuned": plain.tune_threshold().held_out})
    later = plain.predictions.query("fold > 0")
    expected = metrics.f1_score(later["y_true"], later["y_pred"])
    assert comparison.summary().loc["plain", "pooled"] == pytest.approx(expected)
    assert comparison.results["plain"].models == plain.models
    assert "3 of 4 folds" in " ".join(str(comparison).split())


@pytest.mark.parametrize("names", ["ab", "ba"])
@pytest.mark.parametrize("fold", [None, np.arange(300) % 3])
def test_a_refusal_names_a_row_that_one_side_lacks(names, fold):
    whole = cvagg.from_predictions(TRUTH, TRUTH, fold=np.arange(300) % 3)
    part = cvagg.from_predictions(TRUTH, TRUTH, fold=fold).subset(TRUTH.index != "id7")
    with pytest.raises(ValueError, match="different rows") as refusal:
        cvagg.compare(dict(zip(names, [whole, part], strict=True)))
    said = re.match(r"'(.)' and '(.)'.*the (first|second) lacks 'id7'", str(refusal.value))
    assert said[1 if said[3] == "first" else 2] == names[1]


def test_not_even_a_tie_depends_on_the_order_of_the_models():
    mistakes = {"b": np.arange(300) < 60, "a": np.arange(300) >= 240, "c": np.arange(300) < 70}
    results = {
        name: cvagg.from_predictions(y, y ^ wrong, fold=np.arange(300) % 5, tags={name: 1})
        for name, wrong in mistakes.items()
    }
    one = cvagg.compare(results, scoring="accuracy")
    other = cvagg.compare(dict(reversed(results.items())), scoring="accuracy")
    pd.testing.assert_frame_equal(one.summary(), other.summary())
    pd.testing.assert_frame_equal(one.pairwise(), other.pairwise())
    assert (str(one), one.corrected_score) == (str(other), other.corrected_score)


def test_time_folds_that_overlap_are_paired_in_any_order_of_the_lines():
    lines = pd.concat(
        pd.DataFrame({"row": np.arange(start, start + 100), "fold": start})
        for start in range(0, 201, 50)
    ).reset_index(drop=True)
    lines = lines.assign(y=y[lines.row], said=np.arange(500) % 3 % 2, day=DAYS[lines.row])
    results = {
        name: cvagg.from_predictions(t.y, t.said, fold=t.fold, row=t.row, time=t.day)
        for name, t in [("sorted", lines), ("shuffled", lines.sample(frac=1, random_state=0))]
    }
    assert cvagg.compare(results).pairwise()[["difference", "p_value"]].values.tolist() == [[0, 1]]


def test_results_whose_keys_recur_are_paired_in_their_order():
    panel = pd.DataFrame(X, DAYS[:100].repeat(3))
    fitted = cvagg.evaluate(GaussianNB(), panel, y, cv=ms.TimeSeriesSplit(4))
    t = fitted.predictions
    stored = cvagg.from_predictions(t.y_true, t.y_pred, fold=t.fold, time=t.index)
    assert cvagg.compare({"a": fitted, "b": stored}).pairwise()["difference"].item() == 0


@pytest.mark.parametrize("options", [{}, {"cv": None}])
def test_the_fixed_model_that_has_times_is_named_and_needs_a_cv(options):
    models = {
        "keyed": cvagg.from_predictions(y, y),
        "timed": cvagg.from_predictions(y, y, time=DAYS),
        "new": GaussianNB(),
    }
    with pytest.raises(ValueError, match="'timed' has times"):
        cvagg.compare(models, X, y, **options)


def test_a_fixed_leader_does_not_hide_that_time_folds_were_left_out():
    plain = cvagg.evaluate(GaussianNB(), X, y, cv=ms.TimeSeriesSplit(4))
    models = {"plain": plain, "tuned": plain.tune_threshold().held_out}
    comparison = cvagg.compare(models | {"oracle": cvagg.from_predictions(y, y)})
    assert "3 of 4 folds" in " ".join(str(comparison).split())


def test_a_fixed_model_need_not_know_a_class_that_was_never_tested(tmp_path):
    truth = TRUTH.map({0: "b", 1: "c"}).mask(np.arange(300) < 9, "a")
    truth[100::7] = "d"
    new = cvagg.evaluate(DummyClassifier(), LABELLED, truth, cv=ms.TimeSeriesSplit(2))
    in_use = cvagg.from_predictions(truth[100:], truth[100:])
    cvagg.compare({"new": new, "in use": in_use}).save(tmp_path / "c")
    assert cvagg.load(tmp_path / "c").summary()["headline"]["in use"] == 1


def test_two_subsets_of_one_length_are_not_the_same_rows():
    line = np.arange(40)
    result = cvagg.from_predictions(line % 2, line % 3 % 2, repeat=line // 20)
    with pytest.raises(ValueError, match="different rows"):
        cvagg.compare({"a": result.subset(line % 20 < 10), "b": result.subset(line % 20 >= 10)})
