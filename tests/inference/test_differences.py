import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import cvagg

from .uncertain import NAMES, arrays, pair, sample, spread

ROWS = np.arange(240)
UNITS = [{}, {"groups": ROWS // 10, "sample_weight": 1 + ROWS % 3}, {"time": ROWS}]
TEST = ["difference", "ci_low", "ci_high", "p_value"]


@pytest.mark.parametrize("options", UNITS)
@pytest.mark.parametrize("task", NAMES)
def test_the_test_is_symmetric_and_agrees_with_its_interval(task, options):
    a, b = (sample(task, 240, model, fold=ROWS // 60, **options) for model in (0, 1))
    twins, forth, back = (cvagg.compare(dict(enumerate(two))) for two in [(a, a), (a, b), (b, a)])
    for name in NAMES[task].split()[::2]:
        same = twins.pairwise(name).iloc[0]
        assert (same.difference, same.p_value) == (0, 1)
        found = forth.pairwise(name).iloc[0]
        assert back.pairwise(name).iloc[0][TEST].tolist() == pytest.approx(found[TEST].tolist())
        if found.difference:
            touching = forth.pairwise(name, level=1 - found.p_value).iloc[0]
            assert min(abs(touching.ci_low), abs(touching.ci_high)) == pytest.approx(0, abs=1e-7)


def test_a_mean_loss_has_the_paired_t_test_with_twice_the_variance():
    (y, first, _), (_, second, _) = (arrays("regression", 240, model) for model in (0, 1))
    second = second + 0.3
    found = pair(
        *(cvagg.from_predictions(y, said, fold=ROWS % 2) for said in (first, second)), "mae"
    )
    gaps = abs(y - first) - abs(y - second)
    t = stats.ttest_1samp(gaps, 0).statistic * np.sqrt(240 / 239 / 2)
    assert found.difference == pytest.approx(gaps.mean())
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(t), 239))


def test_f1_has_the_variance_of_a_paired_bootstrap():
    (y, first, _), (_, second, _) = (arrays("binary", 3000, model) for model in (0, 1))
    cells = np.bincount(4 * y + 2 * first + second)
    draws = np.random.default_rng(0).multinomial(3000, cells / 3000, 20_000)
    true, *said = np.arange(8) >> np.array([[2], [1], [0]]) & 1
    f1_a, f1_b = (2 * draws @ (true * one) / (draws @ (true + one)) for one in said)
    found = pair(cvagg.from_predictions(y, first), cvagg.from_predictions(y, second), "f1")
    expected = 1.96 * (f1_a - f1_b).std()
    assert found.ci_high - found.difference == pytest.approx(expected, rel=0.02)


def test_a_lead_in_one_group_is_no_evidence():
    y = ROWS % 2
    worse = np.where(ROWS < 40, 1 - y, y)

    def p_value(**options):
        two = (cvagg.from_predictions(y, said, **options) for said in (y, worse))
        return pair(*two, "f1").p_value

    assert p_value() < 0.001
    assert p_value(groups=ROWS // 40) > 0.3


def test_a_few_disagreements_are_no_evidence():
    y = (ROWS < 3).astype(int)
    found = pair(cvagg.from_predictions(y, y), cvagg.from_predictions(y, 0 * y), "accuracy")
    assert found.ci_low < 0 < found.difference
    assert found.p_value > 0.15  # the exact sign test gives 0.25, and McNemar's 0.08


def test_a_label_that_only_one_model_predicts():
    y, predicted, _ = arrays("multiclass", 240)

    def against_stray(label):
        stray = cvagg.from_predictions(y, np.where(ROWS < 5, label, predicted))
        return pair(cvagg.from_predictions(y, predicted), stray, "f1_macro")

    assert against_stray(-5).model_a == "a"
    assert against_stray(-5).difference > 0
    assert against_stray(-5)[TEST].tolist() == pytest.approx(against_stray(99)[TEST].tolist())


def test_a_missing_test_keeps_the_difference_and_has_a_reason():
    a, b = (sample("binary", 240, model, groups=ROWS % 2) for model in (0, 1))
    found = cvagg.compare({"a": a, "b": b}).pairwise("f1")
    assert found["difference"].item() == abs(a.pooled("f1") - b.pooled("f1"))
    assert found[TEST[1:]].isna().all(axis=None)
    assert "3 groups" in found.attrs["reasons"][0]
    counted = cvagg.from_counts([[[5, 2], [1, 4]]], labels=[0, 1])
    with pytest.raises(ValueError, match=r"counts.*no rows"):
        pair(counted, counted, "f1")
    with pytest.raises(ValueError, match="level"):
        pair(a, b, "f1", level=95)


@given(st.lists(st.sampled_from([0, 5, 10, 20, 60, None]), min_size=2, max_size=5))
def test_holm_follows_its_definition(errors):
    y = ROWS % 2  # a model that predicts no positives has no precision, and so no test
    said = [0 * y if count is None else y ^ (count > ROWS) for count in errors]
    results = {number: cvagg.from_predictions(y, own) for number, own in enumerate(said)}
    found = cvagg.compare(results, scoring="precision").pairwise()
    known = found["p_value"].dropna().tolist()
    assert (len(known) < len(found)) == (None in errors)
    expected = [
        max((min(1, q * sum(r >= q for r in known)) for q in known if q <= p), default=np.nan)
        for p in found["p_value"]
    ]
    np.testing.assert_allclose(found["p_adjusted"], expected)


@pytest.mark.parametrize(("name", "factor", "rows"), [("accuracy", 1.8, 2), ("brier", 2, 0.5)])
def test_equal_models_could_still_disagree_on_unseen_rows(name, factor, rows):
    same = sample("binary", 240, fold=ROWS % 2)
    assert spread(name, same, same).variance / factor * 240**2 == pytest.approx(rows, rel=0.03)
