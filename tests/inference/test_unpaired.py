"""`compare(..., paired=False)`: results of different rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import cvagg
from cvagg.cli import main

from ..support import classes


def with_errors(errors, **design):
    zeros = np.zeros(len(errors))
    return cvagg.from_predictions(zeros, errors, task="regression", scoring="mae", **design)


def unpaired(old, new, **options):
    return cvagg.compare({"validation": old, "live": new}, paired=False, **options)


def p_value(old, new):
    return unpaired(old, new).pairwise()["p_value"].item()


@pytest.mark.parametrize(("spread", "is_pooled"), [(2, False), (0.5, True)])
def test_two_fixed_models_get_the_more_cautious_of_welchs_and_students_test(spread, is_pooled):
    rng = np.random.default_rng(0)
    old, new = rng.normal(10, 1, 900), rng.normal(10.3, spread, 300)
    pair = unpaired(with_errors(old), with_errors(new)).pairwise(level=0.9).iloc[0]
    expected = stats.ttest_ind(old, new, equal_var=is_pooled).confidence_interval(0.9)
    assert (pair.model_a, pair.difference) == ("validation", pytest.approx(old.mean() - new.mean()))
    assert pair.ci_high - pair.ci_low == pytest.approx(expected.high - expected.low, rel=0.02)


@pytest.mark.parametrize("design", ["time", "groups"])
def test_one_new_month_may_differ_as_much_as_the_validations_months_did(design):
    rng, month = np.random.default_rng(0), np.arange(2400) // 200
    errors = rng.normal(10, 1, 2400) + np.resize([-1, 1], 12)[month]
    old = with_errors(errors, fold=month, **{design: month})
    assert p_value(old, with_errors(rng.normal(11, 1, 200))) > 0.3
    assert p_value(old, with_errors(rng.normal(15, 1, 20))) < 0.05  # a day is not less than a month
    assert p_value(with_errors(errors), with_errors(rng.normal(11, 1, 200))) < 0.001


def test_a_few_easy_positives_raise_no_alarm():
    old = cvagg.from_counts([[[9000, 100], [30, 70]]], labels=[0, 1]).with_scoring("recall")
    assert p_value(old, cvagg.from_counts([[[450, 5], [0, 5]]], labels=[0, 1])) > 0.1
    assert p_value(old, cvagg.from_counts([[[450, 5], [5, 0]]], labels=[0, 1])) < 0.05


def test_the_printout_and_the_page_tell_the_change_from_the_first_result(tmp_path, capsys):
    rng = np.random.default_rng(0)
    old = with_errors(rng.normal(10, 1, 400), fold=np.arange(400) % 4)
    for mean, verdict in (
        (11, "is clearly worse"),
        (9, "is clearly better"),
        (10, "could be chance"),
    ):
        comparison = unpaired(old, new := with_errors(rng.normal(mean, 1, 100)))
        pair, text = comparison.pairwise().iloc[0], " ".join(str(comparison).split())
        low, high = sorted(np.array([pair.ci_low, pair.ci_high]) * (pair.model_a == "live" or -1))
        assert f"mae goes from {old.headline('mae'):.4f} to {new.headline('mae'):.4f}" in text
        assert f"{low:.4f} to {high:.4f}. That {verdict}." in text
    comparison.save(tmp_path / "both.cvagg")
    assert str(cvagg.load(tmp_path / "both.cvagg")) == str(comparison)
    assert main(["report", str(tmp_path / "both.cvagg"), "--html", str(tmp_path / "a.html")]) == 0
    assert capsys.readouterr().out.strip() == str(comparison)
    page = comparison.to_html()
    assert [words for words in ("400 rows", "100 rows", verdict) if words not in page] == []


def test_a_fitted_model_beside_a_result_takes_its_metric_and_positive_class():
    (X, y), new = classes(), classes(90, seed=1)
    old, model = cvagg.evaluate(GaussianNB(), X, y, scoring="recall", pos_label=0), GaussianNB()
    both = unpaired(old, model.fit(X, y), X=new[0], y=new[1], cv="prefit")
    assert both.summary()["headline"]["live"] == np.mean(model.predict(new[0])[new[1] == 0] == 0)
    legend = both.plot.precision_recall(pos_label=1).get_legend_handles_labels()[1]
    assert {"chance 0.250", f"chance {new[1].mean():.3f}"} <= set(legend)


def test_what_needs_the_same_rows_or_task_is_refused():
    old, new = (cvagg.evaluate(GaussianNB(), *classes(seed=seed)) for seed in (0, 1))
    both, key = unpaired(old, new), pd.Series(np.arange(120) % 2)
    for call in (
        lambda: both.by(key),
        lambda: both.to_html(segments={"sex": key}),
        lambda: both.corrected_score,
        both.plot.decision_curve,
    ):
        with pytest.raises(ValueError, match="these are unpaired"):
            call()
    with pytest.raises(ValueError, match="paired=False"):
        cvagg.compare({"validation": old, "live": new})
    with pytest.raises(ValueError, match="positive classes are 1 and 0"):
        unpaired(old, new.with_scoring("f1", pos_label=0))
    with pytest.raises(ValueError, match="tasks are binary and regression"):
        unpaired(old, with_errors(np.ones(5)))


def test_too_few_units_give_no_test():
    few = with_errors(np.arange(20.0), groups=np.arange(20) % 2)
    assert "There is no test. It takes at least 3 groups" in " ".join(
        str(unpaired(with_errors(np.arange(30.0)), few)).split()
    )


def test_one_fit_may_differ_as_much_as_the_fold_models_did():
    rng, fold = np.random.default_rng(0), np.arange(2000) % 10
    errors, live = rng.normal(10, 1, 2000), with_errors(rng.normal(10.4, 1, 2000))
    assert p_value(with_errors(errors + fold % 2 - 0.5, fold=fold), live) > 0.3
    assert p_value(with_errors(errors, fold=fold), live) < 0.01


def test_one_new_site_is_one_site_however_large():
    rng, site = np.random.default_rng(0), np.arange(1200) // 100
    old, errors = with_errors(rng.normal(9 + site % 2 * 2), groups=site), rng.normal(12, 1, 1200)
    assert (
        p_value(old, with_errors(errors, groups=np.zeros(1200)))
        > 0.1
        > p_value(old, with_errors(errors))
    )
