import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..support import classes

X, Y = classes(400)
rng = np.random.default_rng(0)
ABOUT = pd.DataFrame({"sex": rng.choice(["f", "m"], 400), "site": rng.integers(3, size=400)})
WOMEN = (ABOUT.sex == "f").to_numpy()


def test_several_columns_give_each_combination():
    result = cvagg.evaluate(GaussianNB(), X, Y)
    table, said = result.by(ABOUT, "recall"), result.predictions
    assert table.index.names == ["sex", "site"]
    for key, rows in said.groupby([ABOUT.sex, ABOUT.site]):
        expected = [len(rows), rows.y_true.sum(), recall_score(rows.y_true, rows.y_pred)]
        assert table.loc[key, ["n_rows", "n_1", "recall"]].tolist() == pytest.approx(expected)
    for key in [ABOUT.sex, ABOUT.site], dict(ABOUT), pl.DataFrame(ABOUT.to_dict("list")):
        pd.testing.assert_frame_equal(result.by(key, "recall"), table)


def test_repeats_add_no_rows_and_no_precision():
    cv = RepeatedStratifiedKFold(n_repeats=5, random_state=0)
    once, again = (
        cvagg.evaluate(GaussianNB(), X, Y, cv=cv).by(ABOUT.sex, "recall", intervals=True)
        for cv in (5, cv)
    )
    assert again.n_rows.tolist() == once.n_rows.tolist() == [WOMEN.sum(), (~WOMEN).sum()]
    assert again.n_1.tolist() == [Y[WOMEN].sum(), Y[~WOMEN].sum()]
    ratio = (again.recall_high - again.recall_low) / (once.recall_high - once.recall_low)
    assert ratio.between(0.75, 1.25).all()


def test_a_ranking_metric_is_averaged_over_folds_within_each_subgroup():
    fold = np.arange(400) % 4
    score = X[:, 0] + 10 * fold  # each model has a scale of its own
    result = cvagg.from_predictions(Y, y_score=score, fold=fold)
    parts = [WOMEN & (fold == k) for k in range(4)]
    expected = np.mean([roc_auc_score(Y[rows], score[rows]) for rows in parts])
    assert result.by(ABOUT.sex, "roc_auc").roc_auc["f"] == pytest.approx(expected)
    assert result.subset(WOMEN).summary("roc_auc").headline.item() == pytest.approx(expected)


def test_a_subgroup_without_positives_has_no_average_precision():
    result = cvagg.from_predictions(Y, y_score=X[:, 0])
    assert np.isnan(result.by(Y, "average_precision").average_precision[0])


@pytest.mark.parametrize(
    "design", [{}, {"groups": np.arange(400) // 10}, {"time": np.arange(400)}], ids=str
)
def test_a_subset_is_the_result_of_those_rows(design, tmp_path):
    columns = {"y_true": Y, "y_pred": X[:, 0] > 1, "y_score": X[:, 0], "fold": np.arange(400) // 80}
    columns |= design
    whole = cvagg.from_predictions(**columns)
    alone = cvagg.from_predictions(**{name: values[WOMEN] for name, values in columns.items()})
    whole.subset(WOMEN).save(tmp_path / "women.cvagg")
    part = cvagg.load(tmp_path / "women.cvagg")
    pd.testing.assert_frame_equal(part.summary(["f1", "mcc"]), alone.summary(["f1", "mcc"]))
    assert part.coverage == alone.coverage
    assert part.predictions.index.tolist() == np.flatnonzero(WOMEN).tolist()
    for sites in ABOUT.site, ABOUT.site[WOMEN]:
        pd.testing.assert_frame_equal(
            part.by(sites, "f1"), alone.by(ABOUT[WOMEN].reset_index().site, "f1")
        )
    ends = whole.by(ABOUT.sex, "f1", intervals=True).loc["f", ["f1_low", "f1_high"]]
    assert ends.tolist() == pytest.approx(alone.interval("f1"))


def test_a_fold_that_a_subset_empties_is_left_out_of_the_mean():
    fold = np.arange(400) % 4
    part = cvagg.from_predictions(Y, Y, fold=fold).subset(fold > 0)
    assert part.summary("f1").loc["f1", ["mean", "n_undefined"]].tolist() == [1, 0]


def test_a_subset_does_not_inherit_scores_of_all_rows():
    result = cvagg.evaluate(GaussianNB(), X, Y, scoring={"own": lambda model, X, y: 0.5})
    assert np.isnan(result.subset(WOMEN).fold_scores("own")).all()


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.arange(400), "True or False"),
        (WOMEN[:10], "number of rows"),
        (np.zeros(400, dtype=bool), "marks no row"),
        (pd.array([None, *WOMEN[1:]], dtype="boolean"), "missing value"),
        (pd.Series(WOMEN)[1:], "lacks the row 0"),
    ],
)
def test_a_bad_mask_is_refused(mask, message):
    with pytest.raises(ValueError, match=message):
        cvagg.from_predictions(pd.Series(Y), Y).subset(mask)


def test_repeats_that_were_only_stacked_stay_repeats_in_a_subset():
    said, thrice = X[:, 0] > 1, np.arange(1200) % 400
    fold, repeat = np.arange(400) // 200, np.arange(1200) // 400
    stacked = cvagg.from_predictions(Y[thrice], said[thrice], fold=fold[thrice], repeat=repeat)
    alone = cvagg.from_predictions(Y[WOMEN], said[WOMEN], fold=fold[WOMEN])
    assert stacked.subset(WOMEN[thrice]).interval("f1") == pytest.approx(alone.interval("f1"))
    assert stacked.by(WOMEN[thrice], "f1").n_rows[True] == WOMEN.sum()


def test_a_stacked_table_takes_a_value_for_each_prediction():
    twice = np.arange(800) % 400
    result = cvagg.from_predictions(Y[twice], Y[twice], fold=np.arange(800) // 100, row=twice)
    assert result.by(WOMEN[twice], "f1").n_rows.tolist() == [(~WOMEN).sum(), WOMEN.sum()]
    assert result.subset(WOMEN[twice]).coverage["n_rows"] == WOMEN.sum()


@pytest.mark.parametrize("n_repeats", [1, 3])
def test_a_repeat_has_the_mean_of_its_recorded_fold_scores(n_repeats):
    cv = RepeatedStratifiedKFold(n_splits=2, n_repeats=n_repeats, random_state=0)
    result = cvagg.evaluate(GaussianNB(), X, Y, cv=cv, scoring={"own": lambda m, X, y: X[0, 0]})
    expected = result.fold_scores("own").reshape(n_repeats, 2).mean(axis=1)
    assert result.by("repeat").own.tolist() == pytest.approx(expected)


def test_a_subgroup_has_no_score_where_it_is_0_over_0_but_a_fold_has_scikit_learns():
    result = cvagg.from_predictions([1, 1, 0, 0], [1, 1, 0, 0], fold=[0, 0, 1, 1])
    table = result.by(list("aabb"), ["recall", "specificity", "f1_macro"])
    expected = [[1, np.nan, 1], [np.nan, 1, 1]]
    np.testing.assert_array_equal(table[["recall", "specificity", "f1_macro"]], expected)
    assert result.by("fold", "recall").recall.tolist() == [1, 0]
    assert np.isnan(cvagg.from_predictions([0.5, 0.5], [1.0, 2.0]).by([0, 0], "r2").r2[0])


def test_groups_are_counted_in_each_subgroup():
    groups = np.arange(400) // 3
    table = cvagg.from_predictions(Y, Y, groups=groups).by(ABOUT.sex)
    assert table.n_groups.tolist() == [len(set(groups[rows])) for rows in (WOMEN, ~WOMEN)]


@pytest.mark.parametrize(("n_classes", "counted"), [(30, 30), (31, 1)])
def test_past_thirty_classes_only_the_positive_is_counted(n_classes, counted):
    y = np.arange(400) % n_classes
    table = cvagg.from_predictions(y, y, pos_label=7).by(WOMEN, "f1")
    assert table.filter(regex=r"^n_\d").shape[1] == counted


def test_a_matrix_divides_by_each_of_its_columns():
    result = cvagg.from_predictions(Y, X[:, 0] > 0)
    by_matrix = result.by(np.column_stack([WOMEN, ABOUT.site]), "f1")
    assert sorted(by_matrix["f1"]) == sorted(result.by(ABOUT, "f1")["f1"])
    with pytest.raises(ValueError, match="no columns"):
        result.by(ABOUT[[]])
