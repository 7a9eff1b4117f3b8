"""Results that know their time. The splitter itself is tested in `temporal/`."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import model_selection as ms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB

import cvagg

from .support import classes

features, y = classes(300)
DATES = pd.date_range("2024-01-01", periods=150, tz="Europe/Oslo").repeat(2)
SHUFFLE = np.random.default_rng(1).permutation(300)
X = pd.DataFrame(features, DATES[SHUFFLE].rename("day"))
MONTHLY = cvagg.WalkForward("day", period="month")


def test_table_over_time():
    result = cvagg.evaluate(GaussianNB(), X, y, cv=MONTHLY)
    table = result.by("fold")
    assert table.index.tolist() == ["2024-02", "2024-03", "2024-04", "2024-05"]
    shares = pd.Series(y).groupby(X.index.month).mean()
    assert table["positive_share"].tolist() == pytest.approx(shares[1:].tolist())
    assert table.loc["2024-03", "end"] == pd.Timestamp("2024-03-31", tz="Europe/Oslo")
    assert table["f1"].tolist() == pytest.approx(
        ms.cross_val_score(GaussianNB(), X, y, cv=MONTHLY, scoring="f1")
    )
    assert re.search(r"(?i)never tested.*62 of 300.*earlier", str(result))
    assert result.confusion_matrix("2024-03").equals(result.confusion_matrix(1))


@pytest.mark.parametrize(("model", "target"), [(GaussianNB(), y), (Ridge(), features[:, 0] + y)])
@pytest.mark.parametrize("by_period", [False, True])
def test_from_predictions_gives_the_same(model, target, by_period):
    result = cvagg.evaluate(model, X, target, cv=MONTHLY)
    frame = result.predictions
    twin = cvagg.from_predictions(
        frame["y_true"],
        frame["y_pred"],
        y_score=frame.get("y_score"),
        fold="month" if by_period else frame["fold"],
        time=frame["time"],
    )
    pd.testing.assert_frame_equal(twin.by("fold"), result.by("fold"))
    # Only `evaluate` has evidence of the model's stability, which the intervals use.
    pd.testing.assert_frame_equal(*(r.summary().filter(regex="^(?!ci_)") for r in (twin, result)))


def test_folds_are_put_in_time_order():
    result = cvagg.from_predictions(
        [0, 1, 1], [0, 1, 0], fold=["Jan", "Feb", "Mar"], time=[1, 2, 3]
    )
    assert result.by("fold")["accuracy"].to_dict() == {"Jan": 1, "Feb": 1, "Mar": 0}
    assert result.fold_scores("accuracy").tolist() == [1, 1, 0]


def test_a_month_without_rows_is_reported():
    kept = X.index.month != 3
    result = cvagg.evaluate(GaussianNB(), X[kept], y[kept], cv=MONTHLY)
    assert "2024-03" not in result.by("fold").index
    assert "2024-03" in str(result)


@pytest.mark.parametrize("wrap", [lambda cv: cv, cvagg.PooledCV, lambda cv: list(cv.split(X))])
def test_time_series_split_on_unsorted_dates_is_refused(wrap):
    cv = wrap(ms.TimeSeriesSplit(3))
    for call in [
        lambda: cvagg.evaluate(GaussianNB(), X, y, cv=cv),
        lambda: cvagg.PooledCV(cv).folds(X, y),
        lambda: cvagg.PooledGridSearchCV(GaussianNB(), {}, cv=cv).fit(X, y),
    ]:
        with pytest.raises(ValueError, match=r"time order.*sort_index.*WalkForward"):
            call()
    assert "3 time folds" in str(cvagg.evaluate(GaussianNB(), X.sort_index(), y, cv=cv))


def test_nested_search_over_time():
    inner = cvagg.WalkForward("day", n_splits=2)
    search = cvagg.PooledGridSearchCV(GaussianNB(), {"var_smoothing": [1e-9, 1]}, cv=inner)
    result = cvagg.evaluate(search, X, y, cv=MONTHLY)
    assert result.fold_scores("accuracy") == pytest.approx(
        ms.cross_val_score(search, X, y, cv=MONTHLY)
    )


def date_findings(X, cv, **options):
    checks = cvagg.evaluate(DummyClassifier(), X, y, cv=cv, **options).checks()
    return [(f.code, f.evidence.get("dates")) for f in checks if f.code.endswith("-dates")]


DAYS = pd.date_range("2024-01-01", periods=100)
PANEL = pd.DataFrame({"city": np.arange(300) // 100, "sold": DAYS.append([DAYS, DAYS])})
BIRTHS = pd.Timestamp("1970") + pd.to_timedelta(SHUFFLE * 30, "D")


@pytest.mark.parametrize("cv", [ms.TimeSeriesSplit(3), 5])
@pytest.mark.parametrize(
    "form",
    [
        lambda panel: panel,
        lambda panel: panel.astype({"sold": str}),
        lambda panel: panel.assign(sold=panel["sold"].dt.date),
        lambda panel: panel.assign(sold=panel["sold"].mask(panel.index % 50 == 0)),
        lambda panel: panel.assign(born=BIRTHS)[["born", "sold"]],
        pl.from_pandas,
    ],
)
def test_a_panel_out_of_time_order_gives_a_finding_that_names_the_column(form, cv):
    assert date_findings(form(PANEL), cv) == [("unsorted-dates", "the column 'sold'")]
    assert date_findings(form(PANEL.sort_values("sold")), cv) == []


def test_other_folds_over_dates():
    shuffled = ms.KFold(3, shuffle=True, random_state=0)
    assert date_findings(X, 5) == [("unsorted-dates", "the index of X ['day']")]
    assert date_findings(X.sort_index(), 5) == []
    assert date_findings(PANEL, shuffled) == [("shuffled-dates", "the column 'sold'")]
    assert date_findings(PANEL, 3, groups=PANEL["city"]) == []
    assert date_findings(PANEL.assign(born=BIRTHS), cvagg.WalkForward("sold")) == []
    assert date_findings(pd.DataFrame({"born": BIRTHS}), 5) == []
    few = pd.DataFrame({"batch": BIRTHS.sort_values()[np.arange(300) // 25 % 6]})
    assert date_findings(few, 5) == []
    assert date_findings(pd.DataFrame({"date": [pd.NaT] * 300}), 5) == []
    assert date_findings(pd.DataFrame({"Date": BIRTHS}), 5) == []
    months = pd.DataFrame({"billed": DAYS[np.arange(300) // 100 * 31]})
    assert date_findings(months, shuffled) == [("shuffled-dates", "the column 'billed'")]


def test_overlapping_test_windows_are_time_folds_and_no_repeats():
    splits = [(np.arange(cut), np.arange(cut, cut + 70)) for cut in range(100, 230, 10)]
    printed = str(cvagg.evaluate(GaussianNB(), features, y, cv=splits))
    assert re.search(r"13 overlapping.*folds", printed)
    assert "repeat" not in printed


def test_the_times_are_read_once():
    reads = []

    class Times(list):
        def __array__(self, dtype=None, copy=None):
            reads.append(1)
            return np.array(self[:], dtype)

    cv = cvagg.WalkForward(Times(SHUFFLE), n_splits=4)
    reads.clear()
    list(cv.split(features))
    to_split = len(reads)
    reads.clear()
    cvagg.evaluate(GaussianNB(), features, y, cv=cv)
    assert len(reads) == to_split > 0


@pytest.mark.parametrize("form", [lambda days: days, lambda days: days.astype(str)])
def test_a_model_that_cannot_read_the_time_column_is_told_to_drop_it(form):
    with pytest.raises(ValueError, match=r"dates.*drop.*pipeline"):
        cvagg.evaluate(
            Ridge(), PANEL.assign(sold=form(PANEL["sold"])), y, cv=cvagg.WalkForward("sold")
        )


@pytest.mark.parametrize(
    ("inner", "outer", "found"),
    [(3, MONTHLY, True), (MONTHLY, cvagg.WalkForward("day", n_splits=1), False), (3, 2, False)],
)
def test_a_search_that_ignores_time_within_time_folds_gives_a_finding(inner, outer, found):
    search = ms.GridSearchCV(GaussianNB(), {}, cv=inner)
    checks = cvagg.evaluate(search, X, y, cv=outer).checks()
    assert ("tuned-out-of-time" in [finding.code for finding in checks]) == found
