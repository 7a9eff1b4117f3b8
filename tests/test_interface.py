"""What all public calls do alike."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import cvagg

from .support import classes

X, y = classes()
SITE = np.arange(len(y)) % 4


@pytest.fixture(scope="module")
def comparison():
    models = {"a": GaussianNB(), "b": LogisticRegression()}
    return cvagg.compare(models, X, y, keep_models=True)


CALLS = {
    "headline": lambda c, **o: c.results["a"].headline(**o),
    "pooled": lambda c, **o: c.results["a"].pooled(**o),
    "fold_scores": lambda c, **o: c.results["a"].fold_scores(**o),
    "interval": lambda c, **o: c.results["a"].interval(**o),
    "heterogeneity": lambda c, **o: c.results["a"].heterogeneity(by=SITE, **o),
    "importance": lambda c, **o: c.results["a"].importance(X, **o),
    "tune_threshold": lambda c, **o: c.results["a"].tune_threshold(**o),
    "plot": lambda c, **o: c.plot.intervals(Figure().add_subplot(), **o).get_xlabel(),
    "summary": lambda c, **o: c.summary(**o),
    "pairwise": lambda c, **o: c.pairwise(**o),
    "blend": lambda c, **o: cvagg.blend(c, **o),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_one_metric_goes_by_either_name(comparison, call):
    by_scoring = str(call(comparison, scoring="mcc"))
    assert by_scoring == str(call(comparison, metric="mcc")) != str(call(comparison, metric="f1"))
    with pytest.raises(TypeError, match="scoring"):
        call(comparison, metric="f1", scoring="mcc")


def test_a_warning_points_at_the_callers_line():
    result = cvagg.evaluate(GaussianNB(), X, y, scoring={"own": lambda model, X, y: 1.0})
    with pytest.warns(UserWarning, match="no pooled value") as caught:
        result.pooled("own")
    assert caught[0].filename == __file__


def test_compare_names_what_is_no_model(comparison):
    result = comparison.results["a"]
    for wrong in ([result, result], result.predictions, comparison):
        with pytest.raises(TypeError, match=f"'b' is a {type(wrong).__name__}, and not an"):
            cvagg.compare({"a": result, "b": wrong})
