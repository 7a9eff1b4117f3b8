"""Steps and `CrossFit`. A new kind of step reaches into the package, as its author would."""

import json
import zipfile
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import cvagg
from cvagg.core.steps import STEPS, Step, outputs_from
from cvagg.decisions import CrossFit, part_by_part
from cvagg.report.document import names, numbers
from cvagg.report.layouts import as_text
from cvagg.result import record_of
from cvagg.result.models import models_of

from .support import classes


@dataclass(frozen=True, kw_only=True)
class Sigmoid(Step):
    """Platt scaling of a binary model's scores. Its parameters are a slope and an intercept."""

    method: str

    kind = "sigmoid"

    def source(self, output):
        return self.method

    def transform(self, outputs, design=None):
        scores = outputs.values[self.method]
        scores = scores if scores.ndim == 1 else scores[:, 1]
        slope, intercept = self.parameters_for(design).T
        return outputs_from(outputs.task, expit(slope * scores + intercept))


def calibrate(result):
    """Return the held-out result of Platt scaling, and its printout."""
    record = record_of(result)
    table, metric = record.table, record.metric("log_loss")
    method = table.require(["decision_function", "predict_proba"], "Calibration")
    scores = table.class_scores(method, 1)[:, None]

    def learn(marked):
        weight = None if table.weight is None else table.weight[marked]
        fitted = unpenalised().fit(scores[marked], table.y_true[marked], weight)
        return np.append(fitted.coef_, fitted.intercept_)

    make_step = partial(Sigmoid, "A sigmoid.", method=method)
    found = CrossFit(table, partial(part_by_part, learn), make_step)
    notes = []
    if table.proba is not None:
        notes = [found.verdict(metric, "sigmoid", found.on_tested(table), "the model")]
    columns = [names("", ["slope", "intercept"]), numbers("final", found.step.parameters)]
    held_out = cvagg.CVResult(found.record(record, metric), models_of(result))
    return held_out, as_text(found.printout("Calibration", columns, notes))


def unpenalised():
    return LogisticRegression(C=1e12, tol=1e-10)


X, y = classes(240)
X = np.c_[X, np.ones(len(X))]
NEW = X[:40] + 0.3
SHARED_ROWS = ms.ShuffleSplit(3, test_size=0.8, random_state=0)


def kept(model, cv=3, X=X, y=y, **options):
    return cvagg.evaluate(model, X, y, cv=cv, keep_models=True, **options)


def sigmoid_on(margins, truth):
    fitted = unpenalised().fit(margins[:, None], truth)
    return lambda new: fitted.predict_proba(new[:, None])[:, 1]


@pytest.mark.parametrize("cv", [ms.KFold(3), ms.TimeSeriesSplit(4)], ids=["folds", "time"])
def test_a_new_step_is_held_out_and_applied_to_the_fold_models(cv):
    splits = list(cv.split(X))
    models = [RidgeClassifier().fit(X[train], y[train]) for train, _ in splits]
    tests = [test for _, test in splits]
    margins = [model.decision_function(X[test]) for model, test in zip(models, tests, strict=True)]

    def learnt_on(folds):
        truth = np.concatenate([y[tests[k]] for k in folds])
        return sigmoid_on(np.concatenate([margins[k] for k in folds]), truth)

    if isinstance(cv, ms.KFold):
        sigmoids = {k: learnt_on({0, 1, 2} - {k}) for k in range(3)}
    else:
        sigmoids = {k: learnt_on(range(k)) for k in range(1, 4)}
    truth = np.concatenate([y[tests[k]] for k in sigmoids])
    expected = np.concatenate([sigmoid(margins[k]) for k, sigmoid in sigmoids.items()])

    held_out, _ = calibrate(kept(RidgeClassifier(), cv))
    np.testing.assert_allclose(held_out.predictions["y_score"], expected, atol=1e-6)
    assert held_out.summary().index[0] == "log_loss"
    assert held_out.pooled("log_loss") == pytest.approx(metrics.log_loss(truth, expected))

    asked = models if isinstance(cv, ms.KFold) else models[-1:]
    mean_margin = np.mean([model.decision_function(NEW) for model in asked], axis=0)
    final = learnt_on(range(len(splits)))(mean_margin)
    np.testing.assert_allclose(held_out.predict_proba(NEW)[:, 1], final, atol=1e-6)
    np.testing.assert_array_equal(held_out.at_threshold(0.2).predict(NEW), final >= 0.2)

    rng, rows = np.random.default_rng(0), np.concatenate([tests[k] for k in sigmoids])
    within = tests if isinstance(cv, ms.KFold) else [rows]
    shuffled = X.copy()
    shuffled[rows, 0] = X[np.concatenate([rng.permutation(own) for own in within]), 0]
    after = [own(models[k].decision_function(shuffled[tests[k]])) for k, own in sigmoids.items()]
    loss = metrics.log_loss(truth, np.concatenate(after)) - metrics.log_loss(truth, expected)
    found = held_out.importance(X, features=[0], n_repeats=1)["importance"].item()
    assert found == pytest.approx(loss, abs=1e-6)


def test_a_new_step_is_printed_with_its_gain():
    _, text = calibrate(kept(GaussianNB(), ms.TimeSeriesSplit(4)))
    text = " ".join(text.split())
    assert "log_loss is" in text
    assert "95% interval" in text
    assert "leaves out 96 rows" in text


def chain(cv):
    """Cut one member, calibrate another, blend them, calibrate the blend, and cut that."""
    plain = kept(GaussianNB(), cv)
    members = {
        "cut": plain.at_threshold(0.9),
        "calibrated": calibrate(kept(RidgeClassifier(), plain))[0],
    }
    blended = cvagg.blend(members).held_out
    return calibrate(blended.at_threshold(0.1))[0].tune_threshold("f1").held_out


def test_a_chain_is_saved_without_the_steps_that_were_replaced(tmp_path, monkeypatch):
    result = chain(3)
    result.save(tmp_path / "chain")
    with pytest.raises(ValueError, match="no step 'sigmoid'"):
        cvagg.load(tmp_path / "chain")
    monkeypatch.setitem(STEPS, Sigmoid.kind, Sigmoid)
    again = cvagg.load(tmp_path / "chain")
    steps = record_of(again).table.steps
    assert [step.kind for step in steps] == ["mix", "sigmoid", "cut-off"]
    assert steps == record_of(result).table.steps
    assert again.rule == result.rule
    pd.testing.assert_frame_equal(again.summary(), result.summary())


@pytest.mark.parametrize("cv", [3, SHARED_ROWS], ids=["by fold", "by unit"])
@pytest.mark.parametrize("metric", ["f1", "log_loss"])
def test_the_fold_models_repeat_a_whole_chain(cv, metric):
    frame = chain(cv).importance(X, metric, features=[0, 4], n_repeats=2)["importance"]
    assert frame[0] > 0.05
    assert frame[4] == pytest.approx(0, abs=1e-12)  # the constant column


def test_members_that_hold_the_rows_in_another_order_keep_their_own_parts():
    table = pd.DataFrame(X, [f"row {k}" for k in range(len(X))])
    truth, splits = pd.Series(y, table.index), list(SHARED_ROWS.split(X))
    mirrored = [(len(X) - 1 - train, len(X) - 1 - test) for train, test in splits]
    members = {
        "a": kept(GaussianNB(), splits, table, truth),
        "b": calibrate(kept(RidgeClassifier(), mirrored, table[::-1], truth[::-1]))[0],
    }
    blended = cvagg.blend(members)
    assert blended.weights["b"] > 0
    frame = blended.held_out.importance(table, features=[4], n_repeats=1)
    assert frame["importance"].item() == pytest.approx(0, abs=1e-12)


def test_one_class_stays_against_the_rest_through_later_steps():
    rows, labels = classes(240, shares=(0.4, 0.3, 0.3))
    result = kept(KNeighborsClassifier(15), 3, rows, labels)
    held_out, _ = calibrate(result.tune_threshold(pos_label=2).held_out)
    assert held_out.rule is None
    assert held_out.at_threshold(0.3).rule.one_class == 2
    own = result.predict_proba(rows)[:, 2]
    expected = sigmoid_on(result.predictions["score_2"].to_numpy(), labels == 2)(own)
    np.testing.assert_allclose(held_out.predict_proba(rows)[:, 1], expected, atol=1e-6)


def test_a_held_out_rule_of_format_2_opens_whole(tmp_path):
    rows, labels = classes(240, shares=(0.4, 0.3, 0.3))
    held_out = kept(GaussianNB(), SHARED_ROWS, rows, labels).tune_threshold(pos_label=0).held_out
    held_out.save(tmp_path / "new")
    rule = held_out.rule

    def floats(values):
        return ["tuple", *(["float", repr(value)] for value in values)]

    fields = vars(rule) | {
        "thresholds": floats(rule.thresholds),
        "fold_thresholds": ["tuple", *map(floats, rule.fold_thresholds)],
    }
    with zipfile.ZipFile(tmp_path / "new") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        manifest = json.loads(new.read("manifest.json"))
        del manifest["steps"]
        manifest |= {"version": 2, "rule": ["dict", *(["tuple", *p] for p in fields.items())]}
        for name in new.namelist():
            old.writestr(name, json.dumps(manifest) if name == "manifest.json" else new.read(name))
    again = cvagg.load(tmp_path / "old")
    assert again.rule == rule
    assert (rule.held_out, rule.by_unit, rule.one_class) == (True, True, 0)
    assert again.at_threshold(0.3).rule.one_class == 0
