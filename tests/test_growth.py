"""Ten times the splits, groups or bins take about ten times the work, and no more."""

import tracemalloc

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_recall_curve

import cvagg
from cvagg.decisions import HoldOut

N_ROWS, N_TESTED = 120, 40


def random_splits(n_splits, *, grouped=False, flipped=()):
    """Two classifiers and a regressor on the same splits, and the rows that each split tests."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, N_ROWS))
    y = (x + noise) * np.where(np.isin(range(N_ROWS), flipped), -1, 1)
    pairs = np.array([rng.permutation(N_ROWS // 2)[: N_TESTED // 2] for _ in range(n_splits)])
    tested = np.hstack([2 * pairs, 2 * pairs + 1])
    row, fold = tested.ravel(), np.arange(n_splits).repeat(N_TESTED)
    design = {"row": row, "fold": fold, "repeat": fold, "groups": row // 2 if grouped else None}
    a, b = x[row] + rng.normal(size=(2, len(row)))
    results = {
        "a": cvagg.from_predictions(y[row] > 0, y_score=expit(a), **design),
        "b": cvagg.from_predictions(y[row] > 0, y_score=expit(b), **design),
        "numbers": cvagg.from_predictions(y[row], a, **design),
    }
    return results, tested


STEPS = {
    "blend": lambda own: cvagg.blend({"a": own["a"], "b": own["b"]}),
    "tune_threshold": lambda own: own["a"].tune_threshold(),
    "calibrate": lambda own: own["a"].calibrate(),
    "conformalize": lambda own: own["numbers"].conformalize(0.8),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_split_reads_no_more_when_there_are_more_splits(step, monkeypatch):
    read, evidence = [], HoldOut.evidence

    def counted(*arguments):
        for own in evidence(*arguments):
            read.append(len(own.stage))
            yield own

    monkeypatch.setattr(HoldOut, "evidence", counted)
    STEPS[step](random_splits(100)[0])
    assert len(read) == 100
    assert 2 * N_ROWS <= min(read) <= max(read) <= 20 * N_TESTED


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("step", STEPS)
def test_one_of_many_splits_learns_nothing_from_the_units_that_it_tests(step, grouped):
    results, tested = random_splits(24, grouped=grouped)
    changed, _ = random_splits(24, grouped=grouped, flipped=tested[7])
    before, after = (STEPS[step](own).held_out.predictions for own in (results, changed))
    made = before.filter(regex="y_pred|proba|score|quantile").columns
    differs = (before[made] != after[made]).any(axis=1)
    assert differs.any()
    assert not differs[before["fold"] == 7].any()


def test_twenty_splits_learn_from_all_predictions_of_other_rows():
    results, tested = random_splits(20)
    table, cuts = results["a"].predictions, results["a"].tune_threshold().fold_thresholds
    for own, cut in zip(tested, cuts, strict=True):
        rest = table[~table.index.isin(own)]
        precision, recall, tried = precision_recall_curve(rest["y_true"], rest["y_score"])
        f1 = 2 * precision * recall / (precision + recall).clip(1e-12)
        assert f1[tried.searchsorted(cut)] == pytest.approx(f1.max())


def in_pairs(n_rows, design):
    rng = np.random.default_rng(0)
    row = np.tile(np.arange(n_rows), 2 if design == "repeats" else 1)
    known = {"groups": row // 2}
    if design == "repeats":
        known = {"row": row, "repeat": np.arange(len(row)) // n_rows}
    score = expit(row % 2 + rng.normal(size=len(row)))
    return cvagg.from_predictions(row % 2, y_score=score, fold=row // 2 % 2, **known), row


SUBGROUPS = {
    "by": lambda result, key: result.by(key, "brier", intervals=True),
    "comparison.by": lambda result, key: cvagg.compare({"a": result, "b": result}).by(
        key, "brier", intervals=True
    ),
    "heterogeneity": lambda result, key: result.heterogeneity("roc_auc", by=key),
}


@pytest.mark.parametrize("design", ["groups", "repeats"])
@pytest.mark.parametrize("call", SUBGROUPS)
def test_a_subgroup_does_not_count_through_the_units_of_the_others(call, design, monkeypatch):
    cells, bincount = [], np.bincount

    def counted(*arguments, **options):
        cells[-1] += len(counts := bincount(*arguments, **options))
        return counts

    for n_rows in 480, 4800:
        result, row = in_pairs(n_rows, design)
        cells.append(0)
        with monkeypatch.context() as patch:
            patch.setattr(np, "bincount", counted)
            SUBGROUPS[call](result, row // 120)
    assert cells[1] < 12 * cells[0]


def test_many_bins_of_many_groups_take_no_more_memory_than_a_few():
    result, peaks = in_pairs(10_000, "groups")[0], []
    for bins in 10, 500:
        tracemalloc.start()
        table = result.calibration(bins)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]
    scores = np.sort(result.predictions["y_score"])
    assert table["predicted"].to_numpy() == pytest.approx(scores.reshape(500, -1).mean(axis=1))
