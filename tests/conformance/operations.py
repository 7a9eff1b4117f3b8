"""What can be done with a result. To test a new feature, add one operation.

An operation takes a `Subject`, Hypothesis's `draw` and the source of the result. It does the
same to the result and to the oracle's predictions, and returns the new `Subject`, which is then
checked in full. One that only reads numbers checks them, and returns nothing.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import note
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

import cvagg
from cvagg.metrics.centring import can_centre
from cvagg.result import record_of

from . import oracle, sources
from .cases import N_ROWS, OUTPUTS
from .checks import (
    assert_close,
    check,
    check_predictions,
    check_scores,
    intervals,
    scores_in,
    unless_refused,
)

OPERATIONS = {}
FORMS = ["array", "list", "the input's index", "the predictions' index", "shuffled"]


def operation(when=lambda subject: True):
    def register(function):
        OPERATIONS[function.__name__] = (function, when)
        return function

    return register


def applicable(subject):
    return [name for name, (_, when) in OPERATIONS.items() if when(subject)]


def has_scores(subject):
    return subject.expected.scores is not None


def draw_rng(draw):
    return np.random.default_rng(draw(st.integers(0, 9), label="seed"))


def with_values(subject, draw, values, call):
    """Call with a value for each of the case's rows, in one of the forms that a user may have."""
    form = draw(st.sampled_from(FORMS), label="form")
    array = values[subject.input_rows]
    if form in ("array", "list"):
        return call(array if form == "array" else array.tolist())
    if form == "the predictions' index":
        table = subject.result.predictions
        column = pd.Series(values[subject.rows_of(table)], table.index)
    else:
        column = pd.Series(array, subject.input_index)
    if form == "shuffled":
        column = column.sample(frac=1, random_state=0)
    if not _may_refuse(subject, form):
        return call(column)
    answer = unless_refused(lambda: call(column))
    return call(array) if answer is None else answer


def _may_refuse(subject, form):
    index, table = subject.input_index, subject.result.predictions
    if form == "the input's index" and index is not None and not isinstance(index, pd.RangeIndex):
        return False
    if form == "shuffled" and (index is None or not index.is_unique):
        return True
    # With `row=`, one label may name a line of the input and also the id of another row.
    index = pd.RangeIndex(len(subject.input_rows)) if index is None else index
    by_id = dict(zip(table.index, subject.rows_of(table), strict=True))
    by_line = zip(index, subject.input_rows, strict=True)
    has_own_ids = not set(table.index) <= set(index) or subject.knows_training_rows is False
    if form == "the input's index" and subject.input_index is None and has_own_ids:
        return True  # the input had no labels, and these are not the ids
    return has_own_ids and any(by_id.get(label, row) != row for label, row in by_line)


@operation()
def by(subject, draw, source):
    expected = subject.expected
    key = draw_rng(draw).choice(["north", "south", "west"], N_ROWS)
    metrics = oracle.pooled_metrics(expected)
    table = with_values(subject, draw, key, lambda key: subject.result.by(key, metrics))
    _check_subgroups(table, expected, key[expected.row], metrics)


@operation()
def by_design(subject, draw, source):
    expected, groups = subject.expected, subject.case.groups
    keys = {"repeat": expected.repeat} if groups is None else {"group": groups[expected.row]}
    metrics = oracle.pooled_metrics(expected)[:1]
    for name, key in keys.items():
        table = subject.result.by(name, metrics).rename(index=int)
        _check_subgroups(table, expected, key, metrics)


@operation(when=lambda subject: subject.case.is_over_time)
def forecast(subject, draw, source):
    result, expected, case = subject.result, subject.expected, subject.case
    starts = np.array([case.time[test].min() for _, test in case.splits])
    metrics = ["smape"] if case.is_regression else oracle.pooled_metrics(expected)[:1]
    if case.is_regression and subject.knows_training_rows is False:
        assert unless_refused(lambda: result.pooled("mase")) is None
    elif case.is_regression:
        metrics += ["mase", "rmsse_3"]
        last = np.array([oracle.training_truth(case, fold)[-1] for fold in expected.fold])
        check_scores(result.naive(), replace(expected, predicted=last, levels=None))
    horizon = case.time[expected.row] - starts[expected.fold] + 1
    _check_subgroups(result.by("horizon", metrics), expected, horizon, metrics)


def _check_subgroups(table, expected, key, metrics):
    assert sorted(table.index[table.n_rows > 0]) == sorted(set(key))
    for name in set(key):
        own = expected.take(key == name)
        assert table.n_rows[name] == len(set(own.row))
        scores = [oracle.subgroup_score(own, metric) for metric in metrics]
        assert_close(table.loc[name, metrics], scores, f"{metrics} of subgroup {name}")


@operation()
def values_of_another_length(subject, draw, source):
    expected = subject.expected
    lengths = {len(expected.row), len(set(expected.row)), len(expected.known_rows), N_ROWS + 1}
    for length in lengths - {len(subject.input_rows)}:
        for method in (subject.result.by, subject.result.subset):
            with pytest.raises(ValueError, match=r"\w"):
                method(np.arange(length) % 2 == 0)


@operation()
def subset(subject, draw, source):
    is_kept = draw_rng(draw).random(N_ROWS) < 0.75
    result = with_values(subject, draw, is_kept, subject.result.subset)
    expected = subject.expected.subset(is_kept)
    if not np.array_equal(expected.known_rows, np.unique(expected.row)):
        expected = _with_untested_rows_of(result, expected)
    knows = False if subject.knows_training_rows is False else None
    return replace(subject, result=result, expected=expected, knows_training_rows=knows)


def _with_untested_rows_of(result, expected):
    """A mask on the predictions' index says nothing of untested rows, so they may be left out."""
    tested = np.unique(expected.row)
    return expected if result.coverage["never_tested"] else replace(expected, known_rows=tested)


@operation()
def save_and_load(subject, draw, source):
    loaded = sources.reopened(subject)
    metrics = oracle.pooled_metrics(subject.expected)
    assert_close(intervals(loaded.result, metrics), intervals(subject.result, metrics), "intervals")
    return loaded


def _priced(subject, draw, call):
    """Call with no costs, or with costs of some kind. Return the answer and the prices."""
    kinds = ["none", "scalar", "per row"] if subject.case.task == "binary" else ["none"]
    kind = draw(st.sampled_from(kinds), label="costs")
    if kind == "none":
        return call(None), None
    if kind == "scalar":
        return call({"fp": 2, "fn": 3}), {"fp": np.full(N_ROWS, 2), "fn": np.full(N_ROWS, 3)}
    amount = draw_rng(draw).lognormal(1, 1, N_ROWS)
    answer = with_values(subject, draw, amount, lambda amount: call({"fp": 2, "fn": amount}))
    return answer, {"fp": np.full(N_ROWS, 2), "fn": amount}


@operation(when=has_scores)
def at_threshold(subject, draw, source):
    given = cut_offs = draw(st.sampled_from([0.3, 0.6]), label="threshold")
    if subject.case.task == "multiclass":
        cut_offs = np.array([cut_offs, 0.2, 0.4])
        given = pd.Series(cut_offs, subject.expected.classes).iloc[[2, 0, 1]]
    result, prices = _priced(
        subject, draw, lambda cost: subject.result.at_threshold(given, cost=cost)
    )
    expected = replace(oracle.cut(subject.expected, cut_offs), prices=prices)
    return replace(subject, result=result, expected=expected)


@operation(when=has_scores)
def tune_threshold(subject, draw, source):
    metric = "f1" if subject.case.task == "binary" else "f1_macro"

    def tune(cost):
        return subject.result.tune_threshold(None if cost else metric, cost=cost)

    tuned, prices = _priced(subject, draw, tune)
    expected = replace(subject.expected, prices=prices)
    _check_cut_off(np.asarray(tuned.threshold), expected, "all rows")
    cut_offs = np.asarray(tuned.fold_thresholds)
    learnt = _folds_that_learn(expected)
    for fold in np.unique(expected.fold):
        if fold in learnt:
            _check_cut_off(cut_offs[fold], learnt[fold], f"fold {fold}")
        else:
            assert np.isnan(cut_offs[fold]).all()
    expected = expected.take(np.isin(expected.fold, [*learnt]))
    # Scores that went through a file or a blend may differ from the oracle's in their last bit.
    return _held_out(subject, tuned.held_out, oracle.cut(expected, cut_offs[expected.fold] - 1e-12))


def _check_cut_off(found, evidence, where):
    if evidence.case.task == "multiclass":  # only a local search is promised
        tuned, usual = (oracle.score(oracle.cut(evidence, own), "f1_macro") for own in (found, 1))
        assert tuned >= usual - 1e-9, where
    else:
        assert_close(found, oracle.best_cut_off(evidence), f"the cut-off for {where}")


def _folds_that_learn(expected):
    evidence = {fold: oracle.evidence_for(expected, fold) for fold in np.unique(expected.fold)}
    return {fold: own for fold, own in evidence.items() if own is not None}


def _held_out(subject, result, expected):
    if not len(expected.row):
        assert result is None
        return None
    knows = False if subject.knows_training_rows is False else None
    return replace(subject, result=result, expected=expected, knows_training_rows=knows)


def _has_clear_order(subject):
    """Scores that differ only in their last bits, as calibrated ones may, can tie or not."""
    return has_scores(subject) and (np.diff(np.unique(subject.expected.scores)) > 1e-13).all()


@operation(when=_has_clear_order)
def calibrate(subject, draw, source):
    expected, learnt = subject.expected, _folds_that_learn(subject.expected)
    held_out = subject.result.calibrate("isotonic").held_out
    expected = expected.take(np.isin(expected.fold, [*learnt]))
    if not learnt:
        return _held_out(subject, held_out, expected)
    table = held_out.predictions
    order = np.lexsort((pd.factorize(table.fold, sort=True)[0], subject.rows_of(table)))
    scores = scores_in(table).to_numpy()[order]
    # The oracle has no fold models to centre their scores by. test_centring.py checks those curves.
    for fold, evidence in () if can_centre(record_of(subject.result).table) else learnt.items():
        own = expected.fold == fold
        assert_close(scores[own], _isotonic(evidence, expected.scores[own]), f"fold {fold}")
    # The curves tie many scores, and the last bit decides how those rank and which label wins.
    labels = table.filter(like="y_pred").to_numpy()[order].reshape(expected.predicted.shape)
    expected = replace(expected, scores=scores)
    low, high = (oracle.cut(expected, 0.5 + 1e-9 * side).predicted for side in (-1, 1))
    assert ((labels == low) | (labels == high)).all()
    return _held_out(subject, held_out, replace(expected, predicted=labels))


def _isotonic(evidence, scores):
    case, truth = evidence.case, evidence.truth
    if case.has_classes:
        truth = truth[:, None] == (evidence.classes if scores.ndim == 2 else case.labels[0])
    curves = []
    for known, inside, new in zip(
        *(np.c_[a].T for a in (evidence.scores, truth == 1, scores)), strict=True
    ):
        weights = np.ones(len(inside)) if evidence.weights is None else evidence.weights
        one_row = min(weights[side].mean() for side in (inside, ~inside) if side.any())
        n_in, n_out = (weights[side].sum() / one_row for side in (inside, ~inside))
        target = np.where(inside, 1 - 1 / (n_in + 2), 1 / (n_out + 2))
        curve = IsotonicRegression(out_of_bounds="clip").fit(known, target, evidence.weights)
        curves.append(curve.predict(new))
    curves = np.array(curves) / (np.sum(curves, axis=0) if case.task == "multiclass" else 1)
    return curves.T.reshape(scores.shape)


@operation(when=lambda subject: has_scores(subject) or subject.case.is_regression)
def to_estimator(subject, draw, source):
    """Blend, calibrate and cut, and compare the shipped model with one that is put together."""
    case, variants = subject.case, {"own": 0, "rival": draw(st.integers(1, 9), label="rival")}
    blended = cvagg.blend({name: source(case, own).result for name, own in variants.items()})
    models = {name: case.model(own).fit(case.X, case.y) for name, own in variants.items()}
    method, result = "predict" if case.is_regression else "predict_proba", blended.held_out
    expected = sum(w * getattr(models[name], method)(case.X) for name, w in blended.weights.items())
    if result is None:
        result = blended
    elif not case.is_regression:
        result = result.calibrate(draw(st.sampled_from(["sigmoid", "isotonic", "temperature"])))
        expected = result.apply(expected)
        if result.held_out is not None and case.task != "multiclass":
            result = sources.reopened(replace(subject, result=result.held_out.at_threshold(0.4)))
            result = result.result
    final = result.to_estimator(models).fit(case.X, case.truth)
    assert_close(getattr(final, method)(case.X), expected, "the shipped model")
    if final.rule and case.task == "binary":
        flagged = expected[:, final.classes_.tolist().index(case.pos_label)] >= 0.4
        assert final.predict(case.X).tolist() == np.where(flagged, *case.labels).tolist()


def _is_conformal(subject):
    return subject.expected.levels != subject.case.quantiles


def _can_conformalize(subject):
    has_one_output = subject.case.task in ("regression", "quantiles")
    return has_one_output and not _is_conformal(subject) and len(set(subject.expected.row)) >= 9


@operation(when=_can_conformalize)
def conformalize(subject, draw, source):
    learnt = _folds_that_learn(subject.expected)
    learnt = {fold: own for fold, own in learnt.items() if len(set(own.row)) >= 9}
    expected = subject.expected.take(np.isin(subject.expected.fold, [*learnt]))
    ends = oracle.conformal_ends(expected, learnt)
    held_out = subject.result.conformalize(0.8).held_out
    return _held_out(subject, held_out, replace(expected, quantiles=ends, levels=(0.1, 0.9)))


def _rival(subject, draw, source):
    """Return another model's result, from the same source and on the same rows."""
    rival = source(subject.case, draw(st.integers(1, 9), label="rival"))
    is_kept = np.isin(np.arange(N_ROWS), subject.expected.known_rows)
    if is_kept[rival.input_rows].all():
        return rival
    result = rival.result.subset(is_kept[rival.input_rows])
    return replace(rival, result=result, expected=rival.expected.subset(is_kept))


def _tests_every_fold(subject):
    return len(set(subject.expected.fold)) == len(subject.case.splits)


def _can_blend(subject):
    if _is_conformal(subject):  # its rival predicts other quantiles, or none
        return False
    return (has_scores(subject) or subject.case.is_regression) and _tests_every_fold(subject)


@operation(when=_can_blend)
def blend(subject, draw, source):
    rival, case = _rival(subject, draw, source), subject.case
    metric = "mse" if case.is_regression else "log_loss" if case.has_classes else "f1_micro"
    blended = cvagg.blend({"own": subject.result, "rival": rival.result}, metric)
    own, other = subject.expected, rival.expected
    assert_close(blended.weights.sum(), 1, "the sum of the weights")
    _check_share(blended.weights["own"], own, other, metric)

    learnt, rivals_learnt = _folds_that_learn(own), _folds_that_learn(other)
    if not learnt:
        return _held_out(subject, blended.held_out, own.take([]))
    shares = blended.held_out.fold_params["own"].to_numpy()
    for fold in learnt:
        _check_share(shares[fold], learnt[fold], rivals_learnt[fold], metric)
    is_tested = np.isin(own.fold, [*learnt])
    own, other = own.take(is_tested), other.take(is_tested)
    return _held_out(subject, blended.held_out, oracle.mixed(own, other, shares[own.fold]))


def _check_share(share, own, other, metric):
    assert 0 <= share <= 1
    found = oracle.signed_loss(oracle.mixed(own, other, share), metric)
    assert found <= oracle.loss_to_match(own, other, metric) + 1e-7


@operation(when=lambda subject: subject.case.is_over_time or _tests_every_fold(subject))
def compare(subject, draw, source):
    rival = _rival(subject, draw, source)
    shared = rival.expected.take(np.isin(rival.expected.fold, subject.expected.fold))
    expected = {"own": subject.expected, "rival": shared}
    models = {"own": subject.result, "rival": rival.result}
    one, other = cvagg.compare(models), cvagg.compare(dict(reversed(models.items())))
    _check_comparison(one, expected)
    _check_order_changes_nothing(one, other, oracle.pooled_metrics(shared)[0])


def _check_comparison(comparison, expected):
    metric = oracle.pooled_metrics(expected["rival"])[0]
    scores = pd.Series({name: oracle.score(own, metric) for name, own in expected.items()})
    assert_close(comparison.summary(metric).headline[scores.index], scores, "headlines")
    pair = comparison.pairwise(metric).iloc[0]
    assert_close(pair.difference, scores[pair.model_a] - scores[pair.model_b], "the difference")
    assert pair.difference * (-1 if metric in oracle.LOSSES else 1) >= -1e-12
    check_scores(comparison.results["rival"], expected["rival"])


def _check_order_changes_nothing(one, other, metric):
    assert one.metric == other.metric
    numbers = ["headline", "ci_low", "ci_high", "pooled", "mean"]
    summaries = [own.summary().sort_index()[numbers] for own in (one, other)]
    assert_close(*summaries, "the summary in either order")
    tests = [own.pairwise(metric)[["difference", "p_value"]] for own in (one, other)]
    assert_close(*tests, "the paired test in either order")


@operation(when=lambda subject: subject.knows_training_rows)
def compare_with_estimator(subject, draw, source):
    case, variant = subject.case, draw(st.integers(1, 9), label="rival")
    models = {"own": subject.result, "rival": case.model(variant)}
    one = cvagg.compare(models, case.X, case.y)
    other = cvagg.compare(dict(reversed(models.items())), case.X, case.y)
    rival = replace(oracle.cross_validated(case, variant), prices=subject.expected.prices)
    _check_comparison(one, {"own": subject.expected, "rival": rival})
    _check_order_changes_nothing(one, other, oracle.pooled_metrics(rival)[0])


@operation(when=lambda subject: subject.knows_training_rows is not None)
def reuse_folds(subject, draw, source):
    case, variant = subject.case, draw(st.integers(1, 9), label="model")
    if not subject.knows_training_rows:
        assert unless_refused(lambda: sources.evaluate(case, variant, cv=subject.result)) is None
        return
    check(sources.evaluate(case, variant, cv=subject.result, groups=None))
    if case.index is not None:
        note("with X and y shuffled")
        moved = {"X": case.X, "y": case.y, "sample_weight": None, "groups": None}
        moved |= {name: moved[name].sample(frac=1, random_state=0) for name in ("X", "y")}
        unweighted = replace(case, is_weighted=False)
        new = unless_refused(
            lambda: sources.evaluate(unweighted, variant, cv=subject.result, **moved)
        )
        if new is not None:
            check_scores(new.result, new.expected)


@operation(when=lambda subject: not _is_conformal(subject))
def on_new_rows(subject, draw, source):
    """Test a model that was fitted on other data, and compare the two results unpaired."""
    case = subject.case
    other = replace(case, seed=case.seed + 100)
    model = case.model().fit(other.features, other.truth)
    arguments = {**case.declared, **sources.row_arguments(case)}
    live = cvagg.evaluate(model, case.X, case.y, cv="prefit", **arguments)
    expected = oracle.cross_validated(case, fitted=model)
    check_predictions(sources.of_rows(live, expected))
    both = cvagg.compare({"validation": subject.result, "live": live}, paired=False)
    for metric in set(oracle.pooled_metrics(expected)) & set(
        oracle.pooled_metrics(subject.expected)
    ):
        scores = {"validation": subject.expected, "live": expected}
        scores = {name: oracle.score(own, metric) for name, own in scores.items()}
        pair = both.pairwise(metric).iloc[0]
        assert_close(pair.difference, scores[pair.model_a] - scores[pair.model_b], metric)
        assert (pair.p_value < 0.05) == (pair.ci_low * pair.ci_high > 0)


@operation(when=lambda subject: subject.knows_training_rows)
def compare_sizes(subject, draw, source):
    """The full size is the plain result, and a smaller one tests the same rows."""
    case = subject.case
    arguments = {**case.declared, **sources.row_arguments(case), "cv": subject.result}
    curve = cvagg.compare_sizes(case.model(), case.X, case.y, sizes=[0.75, 1.0], **arguments)
    whole = oracle.cross_validated(case, 0)
    check(sources.of_rows(curve.results[1.0], whole))
    assert curve.results[0.75].coverage == whole.coverage()
    if again := unless_refused(lambda: sources.evaluate(case, cv=curve.results[0.75])):
        pd.testing.assert_frame_equal(again.result.predictions, curve.results[0.75].predictions)


@operation(when=lambda subject: subject.case.groups is None and not subject.case.is_over_time)
def heterogeneity(subject, draw, source):
    """The mean lies among the sites' scores, and a new site's range holds its interval."""
    expected, key = subject.expected, draw_rng(draw).permutation(N_ROWS) % 3
    metric, sites = oracle.pooled_metrics(expected)[0], key[expected.row]
    if min(len(set(expected.row[sites == site])) for site in range(3)) < 8:
        return
    found = with_values(subject, draw, key, lambda key: subject.result.heterogeneity(metric, key))
    scores = [oracle.score(expected.take(sites == site), metric) for site in range(3)]
    assert min(scores) - 0.05 <= found["mean"] <= max(scores) + 0.05  # a perfect one is smoothed
    assert found[["pi_low", "ci_low", "mean", "ci_high", "pi_high"]].is_monotonic_increasing


@operation(when=lambda subject: subject.case.task == "multiclass" and has_scores(subject))
def one_against_the_rest(subject, draw, source):
    """The class keeps its own label, though 0 equals False and 1 equals True."""
    label, other = draw(st.permutations(subject.case.labels), label="classes")[:2]
    held_out = subject.result.tune_threshold("f1", pos_label=label).held_out
    if held_out is not None:
        result = sources.reopened(replace(subject, result=held_out)).result
        assert result.with_scoring(pos_label=label).pooled("f1") == held_out.pooled("f1")
        assert unless_refused(lambda: result.with_scoring(pos_label=other)) is None


@operation(when=lambda subject: subject.case.task == "multi-output" and subject.case.is_over_time)
def outputs_in_another_order(subject, draw, source):
    """Scales follow the outputs' names, and a comparison leaves its results as they were."""
    case = subject.case
    own = sources.evaluate(case, y=pd.DataFrame(case.truth, case.index, OUTPUTS)).result
    truth = pd.DataFrame(case.truth, case.index, OUTPUTS)[OUTPUTS[::-1]]
    weights = sources.row_arguments(case)["sample_weight"]
    fixed = cvagg.from_predictions(truth, 0 * truth, sample_weight=weights)
    cvagg.compare({"fixed": fixed, "own": own}, scoring="mase").summary()
    assert_close(own.pooled("mase"), sources.evaluate(case).result.pooled("mase"), "mase")
