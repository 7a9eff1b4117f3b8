import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier, LocalOutlierFactor

import cvagg

from ..support import classes, tagged


def scored(seed, n=40, weighted=False, **options):
    rng = np.random.default_rng(seed)
    true = np.r_[np.repeat([0, 1], 4), rng.integers(0, 2, n - 8)]
    score = np.round((rng.uniform(size=n) + 0.3 * true) / 1.3, 1)
    weight = rng.choice([0.5, 1, 4], n) if weighted else np.ones(n)
    options = {"fold": np.arange(n) % 4, "sample_weight": weight if weighted else None, **options}
    return cvagg.from_predictions(true, y_score=score, **options), true, score, weight


def cells(true, said, weight):
    return [weight[(true == t) & (said == s)].sum() for t, s in [(1, 1), (0, 1), (1, 0), (0, 0)]]


def best_cut(merit, true, score, weight):
    cuts = [*np.unique(score)[::-1], np.inf]
    merits = [merit(*cells(true, score >= cut, weight)) for cut in cuts]
    return cuts[np.argmax(merits)]


@given(seed=st.integers(0, 999), weighted=st.booleans())
def test_counts_at_every_threshold(seed, weighted):
    result, true, score, weight = scored(seed, weighted=weighted)
    table = result.thresholds("mcc")
    assert table["threshold"].tolist() == np.unique(score)[::-1].tolist()
    expected = [cells(true, score >= cut, weight) for cut in table["threshold"]]
    assert table[["tp", "fp", "fn", "tn"]].to_numpy().tolist() == expected
    row = table.iloc[len(table) // 2]
    said = score >= row["threshold"]
    assert row["mcc"] == pytest.approx(metrics.matthews_corrcoef(true, said, sample_weight=weight))


GOALS = [
    ({}, lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn)),
    ({"metric": "accuracy"}, lambda tp, fp, fn, tn: tp + tn),
    ({"cost": {"fp": 1, "fn": 10}}, lambda tp, fp, fn, tn: -fp - 10 * fn),
    ({"cost": {"fp": 50, "fn": 1}}, lambda tp, fp, fn, tn: -50 * fp - fn),
    ({"min_recall": 0.8}, lambda tp, fp, fn, tn: tp / (tp + fp) if tp / (tp + fn) >= 0.8 else -1),
    ({"min_precision": 0.2}, lambda tp, fp, fn, tn: tp if tp and tp / (tp + fp) >= 0.2 else -1),
    (
        {"min_specificity": 0.7},
        lambda tp, fp, fn, tn: tp or -0.5 * (fp > 0) if tn / (tn + fp) >= 0.7 else -1,
    ),
    ({"top": 0.4}, lambda *c: c[0] + c[1] if c[0] + c[1] <= 0.4 * sum(c) + 1e-9 else -1),
]


@given(seed=st.integers(0, 999), weighted=st.booleans(), goal=st.sampled_from(GOALS))
def test_optimum_and_held_out_cut_offs_equal_brute_force(seed, weighted, goal):
    result, true, score, weight = scored(seed, weighted=weighted)
    tuned, fold = result.tune_threshold(**goal[0]), np.arange(40) % 4
    assert tuned.threshold == best_cut(goal[1], true, score, weight)
    cuts = [best_cut(goal[1], *(a[fold != k] for a in (true, score, weight))) for k in range(4)]
    assert tuned.fold_thresholds.tolist() == cuts
    assert tuned.held_out.predictions["y_pred"].tolist() == (score >= np.take(cuts, fold)).tolist()


def test_held_out_score_is_at_chance_on_noise():
    rng, scores = np.random.default_rng(0), []
    for _ in range(60):
        result = cvagg.from_predictions(
            np.arange(100) < 30, y_score=rng.uniform(size=100), fold=np.arange(100) % 5
        )
        tuned = result.tune_threshold("balanced_accuracy")
        scores.append((tuned.tuned_score, tuned.held_out.pooled("balanced_accuracy")))
    optimistic, held_out = np.mean(scores, axis=0)
    assert optimistic > 0.55
    assert held_out == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("pos_label", ["a", "b"])
def test_threshold_suits_fixed_threshold_classifier(model, pos_label):
    X, y = classes()
    y, train, test = np.array(["a", "b"])[y], np.arange(60), np.arange(60, 120)
    tuned = cvagg.evaluate(model, X, y, cv=[(train, test)]).tune_threshold(pos_label=pos_label)
    frozen = FrozenEstimator(model.fit(X[train], y[train]))
    fixed = ms.FixedThresholdClassifier(frozen, threshold=tuned.threshold, pos_label=pos_label)
    assert (
        metrics.f1_score(y[test], fixed.predict(X[test]), pos_label=pos_label) == tuned.tuned_score
    )
    assert (tuned.classifier(frozen).fit(X, y).predict(X) == fixed.predict(X)).all()
    assert tuned.held_out is None
    assert "no held-out score" in str(tuned)


def test_one_class_against_the_rest():
    X, y = classes(shares=(0.5, 0.3, 0.2))
    result = cvagg.evaluate(LogisticRegression(), X, y)
    with pytest.raises(ValueError, match="pos_label"):
        result.tune_threshold("f1")
    expected = best_cut(GOALS[0][1], y == 1, result.predictions["score_1"].to_numpy(), np.ones(120))
    assert result.tune_threshold(pos_label=1).threshold == expected
    as_columns = cvagg.from_predictions(
        np.eye(3)[y], y_score=result.predictions.filter(like="score_")
    )
    assert as_columns.tune_threshold(pos_label=1).threshold == expected


def test_printout_leads_with_the_held_out_score(tmp_path):
    tuned = scored(0)[0].tune_threshold(cost={"fp": 1, "fn": 3})
    assert str(tuned).splitlines()[1].split()[-1] == f"{tuned.held_out_score:.4f}"
    tuned.held_out.save(tmp_path / "tuned")
    assert cvagg.load(tmp_path / "tuned").pooled("cost_per_row") == tuned.held_out_score


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_precision": 0.9}, r"precision 0\.9.*0\.6667"),
        ({"min_precision": 0.6, "min_recall": 1}, r"recall.*0\.5000"),
        ({"min_recall": 90}, "from 0 to 1"),
        ({"metric": "roc_auc"}, "roc_auc.*count metric"),
        ({"cost": {"false_positive": 1}}, "cost must price"),
        ({"cost": {"fp": 1}, "metric": "f1"}, "not both"),
        ({"metric": ["f1", "mcc"]}, "one metric"),
        ({"min_specificity": 1, "min_recall": 0.5}, "specificity 1.*recall"),
        ({"top": 0.2, "min_recall": 0.5}, r"top.*0\.0000"),
        ({"top": 0.1}, "as few"),
        ({"top": 50}, "from 0 to 1"),
        ({"cost": {"tp": 5}}, "rewards wrong"),
        ({"cost": {"fp": 1, "tp": [1, 2, 3, 4, 5, 6]}}, "rewards wrong"),
        ({"metric": metrics.make_scorer(metrics.f1_score, greater_is_better=False)}, "its sign"),
        ({"cost": {"fn": 5}}, "false alarms free"),
        ({"cost": {"fp": 0}}, "same whatever"),
        ({"cost": {"fn": [1, 0, 0, 1, 1, 0]}}, "same whatever"),
        ({"cost": {"fp": np.nan}}, "finite number"),
        ({"cost": {"fn": [1, 2]}}, "6"),
        ({"cost": {"fn": [1, 2, np.nan, 4, 5, 6]}}, "cost"),
    ],
)
def test_goals_that_cannot_be_met(options, message):
    result = cvagg.from_predictions([0, 1, 1, 0, 0, 1], y_score=[6, 5, 4, 3, 2, 1])
    with pytest.raises(ValueError, match=message):
        result.tune_threshold(**options)


def test_a_name_means_what_it_means_in_the_result():
    scorer = metrics.make_scorer(metrics.f1_score, pos_label=0)
    result = cvagg.evaluate(LogisticRegression(), *classes(), scoring={"other": scorer, "f1": "f1"})
    assert result.tune_threshold("other").default_score == result.pooled(scorer)
    assert result.tune_threshold("f1", pos_label=0).default_score == result.pooled(scorer)


def test_margins_are_not_tuned_for_a_model_with_probabilities():
    result = cvagg.cross_val_score(LogisticRegression(), *classes(), scoring="roc_auc").result
    with pytest.raises(ValueError, match="only margins"):
        result.tune_threshold()


def test_printout_shows_how_each_limit_held_up():
    result = scored(0)[0]
    tuned = result.tune_threshold(min_recall=0.8, top=0.9)
    header, *rows = str(tuned).splitlines()[:4]
    assert header.split("  ")[-2:] == ["recall (floor 0.8)", "flagged (top 90%)"]
    cuts = tuned.held_out, result.at_threshold(0.5), result.at_threshold(tuned.threshold)
    for row, cut in zip(rows, cuts, strict=True):
        expected = [f"{cut.pooled('recall'):.4f}", f"{cut.predictions['y_pred'].mean():.2%}"]
        assert row.split()[-2:] == expected


def test_the_held_out_result_keeps_the_metrics_and_the_names_that_were_asked_for():
    scoring = {"gini": "gini", "sensitivity": "tpr", "own": lambda model, X, y: 1.0}
    result = cvagg.evaluate(LogisticRegression(), *classes(), scoring=scoring)
    shown = result.tune_threshold(min_recall=0.8).held_out.summary().index
    assert shown.tolist() == ["precision", "sensitivity", "gini"]
    assert result.tune_threshold(min_specificity=0.8).metric == "sensitivity"
    assert "sensitivity" not in result.tune_threshold(pos_label=0).held_out.summary().index
    blended = cvagg.blend({"a": result, "b": result}).held_out
    assert blended.summary().index.tolist() == ["log_loss", "gini", "sensitivity"]


@pytest.mark.parametrize("miss", [4, np.arange(40)])
def test_a_fixed_threshold_can_be_priced(miss):
    result, true, score, _ = scored(0)
    cut = result.at_threshold(0.6, cost={"fp": 3, "fn": miss})
    summary, typical = cut.summary(), np.broadcast_to(miss, 40)[true == 1].mean()
    assert re.search(rf"false alarm\D*3\b.*miss\D*{typical:.3g}", str(cut.rule))
    expected = np.where(true, miss * (score < 0.6), 3 * (score >= 0.6)).mean()
    assert summary["headline"].iloc[0] == pytest.approx(expected)
    three = cvagg.from_predictions([0, 1, 2], y_score=np.eye(3))
    with pytest.raises(ValueError, match="two classes"):
        three.at_threshold(0.3, cost={"fp": 1}, pos_label=1)


@pytest.mark.parametrize(
    "name", ["f0.5", "mcc", "kappa", "npv", "fnr", "f1_macro", "jaccard_weighted"]
)
@pytest.mark.parametrize("pos_label", [0, 1])
def test_pruned_search_finds_what_listing_every_threshold_finds(name, pos_label, monkeypatch):
    monkeypatch.setattr(
        "cvagg.decisions.cut_search.MOST_RUNS", 256
    )  # so that the folds are searched in batches
    rng, fold = np.random.default_rng(1), np.arange(6000) % 500
    true = (rng.uniform(size=6000) < 0.2).astype(int)
    score, weight = rng.normal(size=6000) + true, rng.lognormal(size=6000)
    result = cvagg.from_predictions(true, y_score=score, fold=fold, sample_weight=weight)
    tuned = result.tune_threshold(name, pos_label=pos_label)
    for k in (0, 250, 499):
        table = result.subset(fold != k).thresholds(name, pos_label=pos_label)
        reached = table.set_index("threshold")[name]
        best = reached.min() if name == "fnr" else reached.max()
        assert reached[tuned.fold_thresholds[k]] == pytest.approx(best, abs=1e-12)


def test_a_cut_off_is_always_a_score_that_the_fold_learnt_from():
    rng, fold = np.random.default_rng(0), np.arange(3000) % 300
    score, weight = rng.uniform(size=3000), rng.uniform(size=3000)
    result = cvagg.from_predictions(score > weight, y_score=score, fold=fold, sample_weight=weight)
    for k, cut in enumerate(result.tune_threshold().fold_thresholds):
        assert cut in score[fold != k]


@pytest.mark.parametrize("pos_label", [0, 1])
def test_costs_for_each_row_follow_the_input_through_repeats_and_a_file(pos_label, tmp_path):
    X, y = classes()
    amount = pd.Series(np.random.default_rng(0).lognormal(2, size=120), np.arange(120)[::-1])
    cv = ms.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)
    result = cvagg.evaluate(
        LogisticRegression(), pd.DataFrame(X, amount.index), y, cv=cv, pos_label=pos_label
    )
    tuned = result.tune_threshold(cost={"fp": 3, "fn": amount, "tp": -amount / 10})
    frame = result.predictions
    true, price = (frame["y_true"] == pos_label).to_numpy(), amount.to_numpy()[frame["row"]]

    def cost(flagged):
        return np.where(true, np.where(flagged, -price / 10, price), 3 * flagged).mean()

    best = min([*frame["y_score"], np.inf], key=lambda cut: cost(frame["y_score"] >= cut))
    assert tuned.threshold == best
    assert tuned.tuned_score == pytest.approx(cost(frame["y_score"] >= best))
    tuned.held_out.save(tmp_path / "held")
    again = cvagg.load(tmp_path / "held")
    assert again.pooled("cost_per_row") == pytest.approx(
        cost(again.predictions["y_pred"] == pos_label)
    )
    assert again.at_threshold(best).pooled("cost_per_row") == pytest.approx(tuned.tuned_score)
    with pytest.raises(ValueError, match="index"):
        result.tune_threshold(cost={"fn": amount.iloc[1:]})


def test_fixed_prices_keep_their_formula_in_a_file(tmp_path):
    held_out = scored(0)[0].tune_threshold(cost={"fp": 0.1, "fn": 1e-5, "tp": -2}).held_out
    held_out.save(tmp_path / "held")
    again = cvagg.load(tmp_path / "held")
    assert again.interval("cost_per_row") == held_out.interval("cost_per_row")
    assert again.by(np.arange(40) < 9).equals(held_out.by(np.arange(40) < 9))
    assert again.rule == held_out.rule


def test_a_fixed_threshold_gives_a_result_that_knows_its_rule(tmp_path):
    result, true, score, _ = scored(0)
    cut = result.at_threshold(0.3)
    assert result.rule is None
    assert cut.pooled("f1") == metrics.f1_score(true, score >= 0.3)
    other = result.at_threshold(0.3, pos_label=0)
    assert other.pooled("recall") == metrics.recall_score(true == 0, 1 - score >= 0.3)
    assert re.search(r"\b1\b.*probability.* 0\.3 or more", str(cut))
    assert "0.666666 or more" in str(result.at_threshold(2 / 3).rule)
    cut.save(tmp_path / "cut")
    assert cvagg.load(tmp_path / "cut").rule == cut.rule
    in_float32 = cvagg.from_predictions([0, 1], y_score=np.float32([0.1, 0.7]))
    assert in_float32.at_threshold(0.7).pooled("recall") == 1


def test_a_threshold_drops_scores_of_the_old_labels_and_shows_the_new():
    scoring = {"own": lambda model, X, y: model.score(X, y), "roc_auc": "roc_auc"}
    result = cvagg.evaluate(LogisticRegression(), *classes(), scoring=scoring)
    shown = result.at_threshold(0.1).summary().index
    assert "own" not in shown
    assert {"f1", "roc_auc"} <= set(shown)


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        (30, "between 0 and 1"),
        (np.nan, "must be a number"),
        ("0.3", "must be a number"),
        (0.3, "pos_label"),
        ({0: 0.5, 1: 0.5}, "one for each"),
        ({0: 0.5, 1: 0.5, 2: 0}, "between 0 and 1"),
        ({0: 0.5, 1: 0.5, 7: 0.5}, "7.*labels"),
    ],
)
def test_thresholds_that_make_no_sense(threshold, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions([0, 1, 2], y_score=np.eye(3)).at_threshold(threshold)


def three_classes(n=600):
    X, y = classes(n, shares=(0.8, 0.14, 0.06), signal=0.9)
    return X, np.array(["c", "a", "b"])[y]


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()])
@pytest.mark.parametrize("goal", [{"metric": "f1_macro"}, {"pos_label": "b"}])
def test_multiclass_classifier_fits_on_the_original_labels(model, goal):
    X, y = three_classes()
    train, test = np.arange(300), np.arange(300, 600)
    result = cvagg.evaluate(model, X, y, cv=[(train, test)])
    tuned = result.tune_threshold(**goal)
    said = tuned.classifier(model).fit(X[train], y[train]).predict(X[test])
    labels = ["b"] if "pos_label" in goal else None
    assert metrics.f1_score(y[test], said, average="macro", labels=labels) == tuned.tuned_score
    assert tuned.tuned_score > tuned.default_score
    cut = result.at_threshold(tuned.threshold, pos_label=tuned.pos_label)
    assert cut.predictions["y_pred"].tolist() == said.tolist()
    with pytest.raises(ValueError, match=r"labels.*evaluated"):
        tuned.classifier(model).fit(X, y == "b")


@pytest.mark.parametrize("model", [KNeighborsClassifier(), RidgeClassifier()])
def test_multiclass_classifier_has_the_scores_of_its_estimator(model):
    X, y = three_classes()
    wrapped = cvagg.evaluate(model, X, y).tune_threshold().classifier(model).fit(X, y)
    alone = wrapped.estimator_
    assert wrapped.classes_.tolist() == ["a", "b", "c"]
    for method in ("predict_proba", "decision_function"):
        assert hasattr(wrapped, method) == hasattr(alone, method)
        if hasattr(alone, method):
            np.testing.assert_array_equal(getattr(wrapped, method)(X), getattr(alone, method)(X))


def test_class_cut_offs_come_near_the_best_of_a_grid_and_are_held_out():
    X, y = three_classes()
    result = cvagg.evaluate(LogisticRegression(), X, y, cv=ms.KFold(3))
    tuned, steps = result.tune_threshold("balanced_accuracy"), np.geomspace(0.02, 1, 12)
    grid = [result.at_threshold({"a": a, "b": b, "c": 1}) for a in steps for b in steps]
    assert tuned.tuned_score >= max(own.pooled("balanced_accuracy") for own in grid) - 0.005
    assert tuned.held_out_score > tuned.default_score + 0.1
    others = result.subset(np.arange(600) >= 200).tune_threshold("balanced_accuracy").threshold
    assert tuned.fold_thresholds[0] == pytest.approx(others.to_numpy())
    own = result.at_threshold(others).predictions["y_pred"][:200]
    assert tuned.held_out.predictions["y_pred"][:200].equals(own)


def test_a_sample_of_large_classes_stands_for_them(monkeypatch):
    result = cvagg.evaluate(LogisticRegression(), *three_classes(6000), cv=2)
    on_all = result.tune_threshold("f1_macro").tuned_score
    monkeypatch.setattr("cvagg.decisions.cut_search.MOST_ROWS", 1500)
    assert 0 < abs(result.tune_threshold("f1_macro").tuned_score - on_all) < 0.015


def test_too_many_classes_are_not_tuned():
    result = cvagg.from_predictions(np.arange(201), y_score=np.eye(201))
    with pytest.raises(ValueError, match=r"201 classes.*200.*pos_label"):
        result.tune_threshold("f1_macro")


@pytest.mark.parametrize("goal", [{}, {"min_recall": 0.9}, {"top": 0.3}])
def test_each_label_gets_the_cut_off_that_it_would_get_alone(goal):
    X, Y = tagged()
    Y, model = pd.DataFrame(Y, columns=["x", "y", "z"]), KNeighborsClassifier(15)
    result = cvagg.evaluate(model, X, Y)
    tuned = result.tune_threshold(**goal)
    for column, label in enumerate(Y):
        alone = result.tune_threshold(**goal, pos_label=label)
        assert tuned.threshold[label] == alone.threshold
        assert tuned.fold_thresholds[:, column].tolist() == alone.fold_thresholds.tolist()
    proba = np.column_stack([own[:, 1] for own in model.fit(X, Y).predict_proba(X)])
    said = tuned.classifier(model).fit(X, Y).predict(X)
    assert (said == (proba >= tuned.threshold.to_numpy())).all()
    assert "held out" in str(tuned)


def test_labels_share_a_cut_off_under_a_micro_average_and_a_lone_label_keeps_the_usual():
    X, Y = tagged()
    score, fold = 1 / (1 + np.exp(-X)), np.arange(120) % 3
    tuned = cvagg.from_predictions(Y, y_score=score, fold=fold).tune_threshold("f1_micro")
    flat = cvagg.from_predictions(Y.ravel(), y_score=score.ravel(), fold=fold.repeat(3))
    assert set(tuned.threshold) == {flat.tune_threshold().threshold}
    assert tuned.held_out_score == flat.tune_threshold().held_out_score
    Y[fold != 0, 2] = 0
    assert (
        cvagg.from_predictions(Y, y_score=score, fold=fold).tune_threshold().fold_thresholds[0, 2]
        == 0.5
    )


def test_a_limit_can_stand_in_for_one_price():
    tuned = scored(0)[0].tune_threshold(cost={"fn": 5}, top=0.5)
    assert tuned.threshold == scored(0)[0].tune_threshold("recall", top=0.5).threshold
    y = np.arange(40) % 2
    sure = cvagg.from_predictions(y, y_score=y * 0.8, fold=np.arange(40) // 10)
    assert re.search(r"[Ee]very fold.* 0\.8\b", str(sure.tune_threshold()))


def test_a_detector_is_told_how_to_apply_its_threshold():
    (X, y), model = classes(), LocalOutlierFactor(novelty=True)
    result = cvagg.evaluate(model, X, y, cv=[(np.arange(60), np.arange(60, 120))])
    tuned = result.tune_threshold()
    with pytest.raises(ValueError, match=r"-decision_function\(X\) reaches"):
        tuned.classifier(model)
    flagged = -model.fit(X[:60]).decision_function(X[60:]) >= tuned.threshold
    assert metrics.f1_score(y[60:], flagged) == tuned.tuned_score


def test_one_class_alone_cannot_be_tuned():
    with pytest.raises(ValueError, match="in and out"):
        cvagg.from_predictions([0, 0], y_score=[0.1, 0.2]).tune_threshold()


@pytest.mark.parametrize("cut_for", [0, 1])
def test_a_metric_of_the_other_class_is_tuned_as_itself(cut_for):
    scorer = metrics.make_scorer(metrics.f1_score, pos_label=1 - cut_for)
    result = cvagg.evaluate(
        LogisticRegression(), *classes(shares=(0.5, 0.5), signal=0.8), pos_label=cut_for
    )
    listed = result.thresholds({"other": scorer}).set_index("threshold")["other"]
    assert listed.idxmax() != result.tune_threshold("f1").threshold
    assert result.tune_threshold(scorer).threshold == listed.idxmax()


def test_one_class_stays_the_class_when_its_held_out_result_is_cut_again():
    X, y = classes(300, shares=(0.5, 0.3, 0.2))
    model = LogisticRegression()
    first = cvagg.evaluate(model, X, y).tune_threshold(pos_label=2)
    again = first.held_out.tune_threshold()
    said = [tuned.classifier(model).fit(X, y).predict(X) for tuned in (first, again)]
    assert said[0].tolist() == said[1].tolist()
    with pytest.raises(ValueError, match="2 against the rest"):
        first.held_out.at_threshold(0.3, pos_label=False)


def test_a_named_label_is_cut_alone():
    X, Y = tagged()
    model, train, test = KNeighborsClassifier(15), np.arange(60), np.arange(60, 120)
    result = cvagg.evaluate(model, X, Y, cv=[(train, test)])
    tuned = result.tune_threshold(min_recall=1, pos_label=1)
    said = tuned.classifier(model).fit(X[train], Y[train]).predict(X[test])
    cut = result.at_threshold(tuned.threshold, pos_label=1)
    assert cut.predictions.filter(like="y_pred").to_numpy().tolist() == said.tolist()


def test_new_prices_replace_the_old_ones():
    held_out = scored(0)[0].tune_threshold(cost={"fp": 1, "fn": np.arange(40)}).held_out
    fixed = held_out.tune_threshold(cost={"fp": 1, "fn": 2}).held_out
    same = fixed.with_scoring("cost_per_row", pos_label=1)
    assert same.pooled("cost_per_row") == fixed.pooled("cost_per_row")
    with pytest.raises(ValueError, match="needs prices"):
        fixed.with_scoring("f1").pooled("cost_per_row")


def test_another_positive_class_changes_neither_labels_nor_prices():
    held_out = scored(0)[0].tune_threshold(cost={"fp": 9, "fn": np.arange(40)}).held_out
    turned, said = held_out.with_scoring(pos_label=0), held_out.predictions
    assert turned.rule == held_out.rule
    assert turned.pooled("recall") == held_out.pooled("specificity")
    price = np.where(said.y_true, np.arange(40), 9) * (said.y_true != said.y_pred)
    part = turned.subset(np.arange(40) > 9)
    assert part.pooled("cost_per_row") == pytest.approx(price[10:].mean())


def test_finding_nothing_wins_no_tie():
    result = cvagg.from_predictions([0, 1, 0, 0], y_score=[4, 3, 2, 1])
    assert result.tune_threshold("accuracy").threshold == 3


def test_rounding_takes_no_row_from_a_budget():
    result = cvagg.from_predictions(np.arange(100) % 2, y_score=-np.arange(100))
    assert result.tune_threshold(top=0.29).threshold == -28  # 0.29 * 100 is under 29


def test_a_margin_that_some_fold_lacks_is_not_cut():
    X, y = classes(shares=(0.4, 0.3, 0.3))
    result = cvagg.evaluate(RidgeClassifier(), X, np.r_[3, y[1:]], cv=ms.KFold(3))
    with pytest.raises(ValueError, match="no margin"):
        result.tune_threshold("f1_macro")


def test_class_cut_offs_undo_a_shift_of_each_classs_margins():
    rng, true = np.random.default_rng(0), np.arange(1200) % 6
    margins = rng.uniform(size=(1200, 6)) + 0.4 * np.eye(6)[true]
    best = cvagg.from_predictions(true, y_score=margins).pooled("accuracy")
    shifted = cvagg.from_predictions(true, y_score=margins + np.arange(6) / 3)
    assert shifted.tune_threshold("accuracy").tuned_score > best + 0.01  # it fits noise too


def test_the_smallest_probabilities_give_cut_offs_that_can_be_divided_by():
    true = np.arange(30) % 3
    proba = np.eye(3)[true % 2] + 1e-320 * np.eye(3)[2] * (1 + true[:, None])
    tuned = cvagg.from_predictions(true, y_score=proba).tune_threshold("f1_macro")
    assert np.isfinite(1 / tuned.threshold.to_numpy()).all()


def test_a_sample_keeps_a_small_class_whole(monkeypatch):
    result = cvagg.evaluate(LogisticRegression(), *three_classes(), cv=2)
    on_all = result.tune_threshold("f1_macro").threshold
    monkeypatch.setattr("cvagg.decisions.cut_search.MOST_ROWS", 30)
    assert result.tune_threshold("f1_macro").threshold.equals(on_all)


def test_only_a_metric_of_all_classes_overrides_the_positive_class():
    X, y = classes()
    result = cvagg.evaluate(LogisticRegression(), X, y + (X[:, 1] > 0), pos_label=2)
    assert result.tune_threshold().pos_label == result.tune_threshold("f1").pos_label == 2
    assert result.tune_threshold("f1_macro").threshold.index.tolist() == [0, 1, 2]


def test_a_rule_lists_only_the_first_of_many_cut_offs():
    result = cvagg.from_predictions(np.arange(10), y_score=np.eye(10))
    assert str(result.at_threshold(dict.fromkeys(range(10), 0.5)).rule).endswith("and 2 more.")
