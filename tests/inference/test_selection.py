import numpy as np
import pytest
from sklearn.metrics import make_scorer, roc_auc_score

import cvagg

N = 120
ROWS = np.arange(N)
THRICE = np.tile(ROWS, 3)
WINDOWS = (np.arange(0, N - 11, 4)[:, None] + np.arange(12)).ravel()
# Which row each prediction is of, and the design. Predictions of one row are the same.
DESIGNS = {
    "folds": (ROWS, {"fold": ROWS // 24}),
    "leave one out": (ROWS, {"fold": ROWS}),
    "leave one group out": (THRICE, {"fold": THRICE, "groups": THRICE}),
    "repeats": (THRICE, {"fold": THRICE // 5 ** (np.arange(3 * N) // N) % 3, "row": THRICE}),
    "overlap": (WINDOWS, {"fold": np.arange(len(WINDOWS)) // 12, "time": WINDOWS}),
}
DESIGNS["repeats"][1]["repeat"] = np.arange(3 * N) // N
OWN = make_scorer(lambda y, said: np.mean(y == said))


def pick(results, name):
    """Return the best headline, and the corrected score."""
    comparison = cvagg.compare(dict(enumerate(results)), scoring=name)
    best = min if name == "brier" else max
    return best(result.headline(name) for result in results), comparison.corrected_score


def candidates(seed, design="folds", skills=(0,) * 8):
    rng, (rows, options) = np.random.default_rng(seed), DESIGNS[design]
    y = rng.permutation(ROWS % 2)[rows]
    scores = (rng.random(N)[rows] * (1 - skill) + skill * y for skill in skills)
    return [cvagg.from_predictions(y, (s > 0.5) * 1, y_score=s, **options) for s in scores]


@pytest.mark.parametrize("design", DESIGNS)
def test_on_noise_the_corrected_score_is_at_chance(design):
    searches = [candidates(seed, design) for seed in range(10)]
    for name in "accuracy", "roc_auc", OWN:
        best, corrected = np.mean([pick(results, name) for results in searches], axis=0)
        assert best > 0.54
        assert corrected - 0.5 == pytest.approx(0, abs=(best - 0.5) / 2), name


@pytest.mark.parametrize("design", ["folds", "leave one out"])
@pytest.mark.parametrize("name", ["f1", "roc_auc", "average_precision", "brier", "neg_brier", OWN])
def test_a_clear_winner_keeps_its_score_in_either_direction(name, design):
    best, corrected = pick(candidates(0, design, skills=(0, 0.4, 0)), name)
    assert corrected == pytest.approx(best, abs=0.02)


def test_a_metric_with_an_ideal_picks_the_nearest():
    y = np.random.default_rng(0).normal(size=N)
    results = [cvagg.from_predictions(y, y + shift) for shift in (-2, 0.1, 3)]
    assert abs(pick(results, "bias")[1]) == pytest.approx(0.1)


def test_a_comparison_corrects_its_leader_by_the_first_metric():
    results = candidates(0)
    comparison = cvagg.compare(dict(enumerate(results)), scoring=["brier", "f1"])
    best, corrected = pick(results, "brier")
    assert comparison.corrected_score == corrected > best


def test_resamples_without_a_positive_do_not_count():
    y = (ROWS < 2).astype(int)
    assert pick(2 * [cvagg.from_predictions(y, y)], "f1")[1] == 1


def test_a_negated_ranking_metric_is_corrected_alike():
    results = candidates(0)
    negated = make_scorer(roc_auc_score, response_method="predict_proba", greater_is_better=False)
    turned = [  # their AUC is 1 less that of the results
        cvagg.from_predictions(rows.y_true, y_score=1 - rows.y_score, fold=rows.fold)
        for rows in (result.predictions for result in results)
    ]
    assert pick(results, negated)[1] == pytest.approx(pick(turned, "roc_auc")[1] - 1)


def test_fold_scores_serve_only_where_folds_are_apart_or_nothing_else_is_left(tmp_path):
    when = (np.arange(0, 90, 10)[:, None] + np.arange(30)).ravel()
    result = cvagg.from_predictions(when / 10, when / 10, fold=np.arange(270) // 30, time=when)
    # The folds score 0 to 8, and any larger part scores 1.
    result = result.with_scoring({"own": make_scorer(lambda y, _: y.min() if len(y) == 30 else 1)})
    assert cvagg.compare({"a": result, "b": result}).corrected_score == 1
    result.save(tmp_path / "run.cvagg")
    kept = cvagg.load(tmp_path / "run.cvagg")
    assert 0 < abs(cvagg.compare({"a": kept, "b": kept}).corrected_score - 1) < 0.3
