import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import cvagg

from .uncertain import arrays, reach, spread

rng = np.random.default_rng(0)
ROWS = np.arange(600)
y = (rng.random(600) < 0.4).astype(int)
X = rng.normal(size=(600, 4)) + np.outer(y, [1, 1, 0, 0])
LDA, MEMORISER = LinearDiscriminantAnalysis(), KNeighborsClassifier(1)


def bare(result, folds="fold"):
    """Return the same predictions, with no evidence of how stable their model is."""
    frame = result.predictions.rename(columns={"group": "groups"})
    columns = frame.reset_index(drop=True).filter(
        ["y_true", "y_pred", "y_score", "groups", "repeat", "row"]
    )
    return cvagg.from_predictions(**columns, fold=frame[folds].to_numpy())


def factor(name, *results, folds="fold"):
    """Return the factor on the variance, by the known factor of the bare predictions."""
    cautious = 1.6 if name == "f1" else 2
    without = (bare(result, folds) for result in results)
    return cautious * (reach(name, *results) / reach(name, *without)) ** 2


def influence(name, result):
    """Return how far each prediction moves the headline, by the textbook's formulas."""
    frame = result.predictions
    true, said, score = (np.asarray(frame.get(own)) for own in ("y_true", "y_pred", "y_score"))
    if name == "f1":
        f1 = 2 * true @ said / (true + said).sum()
        return (2 * true * said - f1 * (true + said)) / (true + said).sum()
    if name != "roc_auc":
        loss = abs(true - said) if name == "mae" else (true - score) ** 2
        return (loss - loss.mean()) / len(loss)
    moves, folds = np.zeros(len(true)), frame["fold"].unique()
    for fold in folds:
        ones, zeros = ((frame["fold"] == fold).to_numpy() & (true == k) for k in (1, 0))
        wins = (1 + np.sign(score[ones, None] - score[zeros])) / 2
        # Each side also takes a share of the fold's deviation, and the smaller side takes more.
        deviation = (wins.mean() - result.headline(name)) / sum(wins.shape)
        moves[ones] = (wins.mean(axis=1) - wins.mean() + deviation * zeros.sum()) / ones.sum()
        moves[zeros] = (wins.mean(axis=0) - wins.mean() + deviation * ones.sum()) / zeros.sum()
    return moves / len(folds)


def textbook_factor(name, *results, units=None):
    """Return the factor on the textbook's variance, over rows or else over these units."""
    first, *others = (influence(name, result) for result in results)
    moves, (variance, dof) = first - sum(others), spread(name, *results)
    if units is None or dof > len(set(units)):
        return variance / (np.bincount(results[0].predictions["row"], moves) ** 2).sum()
    return variance / (np.bincount(units, moves) ** 2).sum() * dof / (dof + 1)


def on(*columns):
    return make_pipeline(FunctionTransformer(lambda X: X[:, columns]), LDA)


@pytest.fixture(scope="module")
def linear():
    return cvagg.evaluate(LDA, X, y)


@pytest.mark.parametrize(
    ("options", "units", "expected"),
    [
        ({}, None, [(1.6, 1.8), (2, 2), (2, 2)]),
        ({"groups": ROWS // 10}, ROWS // 10, [(1.6, 2), (2, 2.4), (2, 2)]),
        ({"time": ROWS}, ROWS // 120, [(1.3, 1.6), (2, 1.6), (2, 1.6)]),
        ({"time": ROWS - ROWS // 120 * 60}, ROWS // 240, [(2, 2), (2, 2), (2, 2)]),
    ],
)
def test_predictions_alone_get_the_cautious_factors(options, units, expected):
    # The folds are copies of one another, so that they show no luck of the fits.
    copies = ([np.tile(column, 5) for column in arrays("binary", 120, model)] for model in (0, 1))
    options = {"fold": ROWS // 120, **options}
    two = [cvagg.from_predictions(*own[:2], y_score=own[2], **options) for own in copies]
    found = [
        [textbook_factor(name, *two[:count], units=units) for count in (1, 2)]
        for name in ("f1", "roc_auc", "brier")
    ]
    np.testing.assert_allclose(found, expected, rtol=0.04)


@pytest.mark.parametrize("n_folds", [3, 10])
@pytest.mark.parametrize("groups", [None, ROWS // 5])
def test_the_factor_follows_how_far_two_fold_models_disagree(n_folds, groups):
    level = np.random.default_rng(1).normal(size=(120, 5))[ROWS // 5]
    features, truth = level[:, 1:], level.sum(axis=1) + X[:, 3]
    cv = KFold(n_folds) if groups is None else GroupKFold(n_folds)
    probes = {}

    class Probed(LinearRegression):
        """Notes what it says of rows that it trained on. The first column numbers the rows."""

        def fit(self, X, y):
            self.rows_ = set(X[:, 0])
            return super().fit(X[:, 1:], y)

        def predict(self, X):
            said = super().predict(X[:, 1:])
            probes.update(
                {int(r): s for r, s in zip(X[:, 0], said, strict=True) if r in self.rows_}
            )
            return said

    result = cvagg.evaluate(Probed(), np.c_[ROWS, features], truth, cv=cv, groups=groups)
    rows, again = np.array([*probes]), np.array([*probes.values()])
    tested = result.predictions.sort_values("row")["y_pred"].to_numpy()[rows]
    own, second = ((truth[rows] - said) ** 2 for said in (tested, again))
    own, second = own - own.mean(), second - second.mean()
    share = max(
        (np.bincount(units, own - second) ** 2).sum() / (np.bincount(units, own) ** 2).sum()
        for units in (rows, rows if groups is None else groups[rows])
    )
    least = 1.25 if groups is None else 1.25 + 15 / 120
    assert factor("mse", result) == pytest.approx(least + (n_folds - 1) / 2 * share)


@pytest.mark.parametrize("name", ["f1", "roc_auc", "average_precision", "brier"])
def test_a_stable_learner_gains_and_one_that_memorises_does_not(linear, name):
    assert factor(name, linear) < 1.5
    memorised = cvagg.evaluate(MEMORISER, X, y)
    assert memorised.interval(name) == pytest.approx(bare(memorised).interval(name))


def test_a_single_split_shares_no_training():
    result = cvagg.evaluate(MEMORISER, X, y, cv=[(ROWS[:400], ROWS[400:])])
    found = [textbook_factor(name, result) for name in ("roc_auc", "brier", "f1")]
    assert found == pytest.approx([1, 1, 1], rel=0.02)


@pytest.mark.parametrize(("name", "least"), [("roc_auc", 1.15), ("brier", 1.25), ("f1", 1.35)])
def test_a_model_that_learns_nothing_has_the_least_factor(name, least):
    class Stubborn(LinearDiscriminantAnalysis):
        def fit(self, *_):
            return super().fit(X, y)

    assert factor(name, cvagg.evaluate(Stubborn(), X, y)) == pytest.approx(least)


def test_a_difference_is_judged_by_its_own_stability():
    results = cvagg.compare({n: on(*n) for n in [(0, 1, 2), (0, 1, 3), (0,)]}, X, y).results
    assert factor("roc_auc", results[0, 1, 2], results[0,]) < 1.4
    assert factor("roc_auc", results[0, 1, 2], results[0, 1, 3]) > 1.9  # they differ by noise alone


def test_repeats_are_evidence_only_if_their_folds_differ_and_their_rows_are_known():
    def outside(model, cv, known=True):
        frame = cvagg.evaluate(model, X, y, cv=cv).predictions
        columns = {name: frame[name].to_numpy() for name in ("y_true", "y_score", "fold", "repeat")}
        return cvagg.from_predictions(**columns, row=frame["row"].to_numpy() if known else None)

    cv = RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    assert textbook_factor("roc_auc", outside(LDA, cv)) < 1.3
    assert (
        textbook_factor("roc_auc", outside(LDA, ShuffleSplit(10, test_size=0.3, random_state=0)))
        < 1.3
    )
    assert textbook_factor("roc_auc", outside(MEMORISER, cv)) > 1.7
    # Unknown rows are taken to be the same in both repeats, which doubles the variance again.
    unknown = outside(LDA, cv, known=False)
    assert textbook_factor("roc_auc", unknown) == pytest.approx(2 * 2, rel=0.04)
    alike = outside(MEMORISER, 2 * list(KFold(5).split(X)))
    assert textbook_factor("roc_auc", alike) == pytest.approx(2, rel=0.04)


def test_the_evidence_follows_a_result_or_is_dropped(linear, tmp_path):
    linear.save(tmp_path / "result.cvagg")
    assert cvagg.load(tmp_path / "result.cvagg").interval("f1") == linear.interval("f1")
    assert factor("f1", linear.at_threshold(0.3)) == pytest.approx(factor("f1", linear))
    assert factor("f1", linear.subset(X[:, 2] > 0)) < 1.55
    assert factor("f1", linear.subset(ROWS % 10 == 0)) == pytest.approx(1.6)  # too few were probed
    held_out = linear.tune_threshold().held_out
    assert factor("f1", held_out) == pytest.approx(1.6)
    assert held_out.interval("roc_auc") == linear.interval("roc_auc")


def test_one_class_against_the_rest_keeps_the_evidence_of_its_own_scores():
    result = cvagg.evaluate(GaussianNB(), X, y + (X[:, 3] > 1))
    held_out = result.tune_threshold(pos_label=1).held_out
    assert 1.15 < factor("roc_auc", held_out) < 1.6


def twice(n_again):
    """Return 60 rows in three folds, of which some are tested again, and the errors of both."""
    rows, noise = np.r_[:60, :n_again], np.random.default_rng(0).normal(size=(2, 120))
    errors = 5 + noise[0, rows] + noise[1, : len(rows)] / 10
    fold = np.r_[ROWS[:60] // 20, ROWS[:n_again] % 2 + 3]
    result = cvagg.from_predictions(
        rows / 7, rows / 7 - errors, fold=fold, repeat=fold // 3, row=rows
    )
    return result, errors[60:], errors[:n_again]


def test_rows_that_were_tested_twice_are_the_evidence():
    result, *errors = twice(30)
    last, first = (own - own.mean() for own in errors)
    others = 4 / (5 / 3)  # the other folds, over the tests of a typical prediction's row
    instability = others / 2 * np.sum((last - first) ** 2) / np.sum(last**2)
    assert factor("mae", result, folds="repeat") == pytest.approx(1.25 + instability)
    median = make_scorer(lambda y, said: np.median(y - said))
    assert factor(median, result, folds="repeat") == pytest.approx(1.35 + instability)
    assert textbook_factor("mae", twice(19)[0]) == pytest.approx(2)


def test_later_forecasts_of_a_row_are_no_evidence():
    fold, step = np.divmod(np.arange(1160), 20)
    day = 10 * fold + step  # two folds forecast each day, and agree
    result = cvagg.from_predictions(X[day, 2], X[day, 3], fold=fold, time=day, row=day)
    blocks = result.predictions["fold"] // 2
    assert textbook_factor("mae", result, units=blocks) == pytest.approx(2)


def test_a_model_without_errors_shows_no_stability():
    perfect = cvagg.evaluate(MEMORISER, X + 20 * y[:, None], y)
    assert perfect.interval("roc_auc") == pytest.approx(bare(perfect).interval("roc_auc"))
