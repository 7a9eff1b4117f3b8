import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import cvagg

PLOTS = {"roc_auc": "roc", "average_precision": "precision_recall"}


def drawn(result, area):
    """Return a plot's pooled curve, its fold mean or None, and the curves of its folds."""
    lines = getattr(result.plot, PLOTS[area])(Figure().add_subplot()).lines
    named = {line.get_label().split(",")[0]: line for line in lines}
    folds = [line for line in lines if line.get_alpha() is not None]
    return named["pooled"], named.get("fold mean"), folds


def enclosed(line):
    return metrics.auc(*line.get_path().vertices.T)


def points(x, y):
    return set(zip(x.round(9), y.round(9), strict=True))


def scored(n_rows):
    rng = np.random.default_rng(0)
    proba = rng.random(n_rows).round(2)
    return rng.random(n_rows) < proba, proba, np.arange(n_rows) % 4


@pytest.mark.parametrize("weighted", [False, True])
def test_curves_enclose_the_areas_of_scikit_learn_and_turn_at_its_points(weighted):
    y, proba, fold = scored(400)
    weight = np.arange(400) % 3 * 1.0 if weighted else np.ones(400)
    result = cvagg.from_predictions(
        y, y_score=proba, fold=fold, sample_weight=weight if weighted else None
    )
    (roc, _, roc_folds), (pr, mean, pr_folds) = (drawn(result, area) for area in PLOTS)
    parts = [slice(None), *(fold == k for k in range(4))]
    for rows, own_roc, own_pr in zip(parts, [roc, *roc_folds], [pr, *pr_folds], strict=True):
        data = {"y_true": y[rows], "y_score": proba[rows], "sample_weight": weight[rows]}
        fpr, tpr, _ = metrics.roc_curve(**data, drop_intermediate=False)
        precision, recall, _ = metrics.precision_recall_curve(**data)
        for own, theirs in [(own_roc, (fpr, tpr)), (own_pr, (recall, precision))]:
            assert points(*own.get_data()) <= points(*theirs)
        assert enclosed(own_roc) == pytest.approx(metrics.roc_auc_score(**data))
        assert enclosed(own_pr) == pytest.approx(metrics.average_precision_score(**data))
    assert enclosed(mean) == pytest.approx(result.headline("average_precision"), abs=1e-3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_areas_are_the_headlines_where_margins_and_probabilities_differ(n_classes):
    X, y = make_classification(150, n_classes=n_classes, n_informative=4, random_state=0)
    result = cvagg.evaluate(LogisticRegression(), X, y, pos_label=1)
    for area in PLOTS:
        pooled, mean, folds = drawn(result, area)
        assert enclosed(pooled) == pytest.approx(result.pooled(area))
        assert np.mean([*map(enclosed, folds or [pooled])]) == pytest.approx(result.headline(area))
        assert (mean or pooled).get_label().endswith(f"{result.headline(area):.3f}")


def test_folds_that_are_too_small_for_the_headline_get_no_curves():
    y, proba, _ = scored(200)
    result = cvagg.from_predictions(y, y_score=proba, fold=np.arange(200) // 10)
    assert drawn(result, "average_precision")[1:] == (None, [])
