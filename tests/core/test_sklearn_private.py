"""A release of scikit-learn that renames a private name breaks only what needs it."""

import re
from functools import partial
from pathlib import Path

import pytest
from sklearn import metrics
from sklearn import model_selection as ms
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..support import classes

X, y = classes()


def test_no_private_name_is_imported_with_the_package():
    source = "".join(path.read_text() for path in Path(cvagg.__file__).parent.rglob("*.py"))
    imports = re.findall(r"^from sklearn\S* import (?:\([^)]*\)|.*)", source, re.MULTILINE)
    private = {name for line in imports for name in re.findall(r"\b_\w+", line)}
    assert private == {"_safe_indexing"}  # which scikit-learn documents


def test_a_rename_spares_evaluate_and_is_named_by_the_others(monkeypatch):
    monkeypatch.delattr("sklearn.metrics._scorer._MultimetricScorer")
    scoring = ["f1", "rand_score", lambda model, X, y: 1]
    assert len(cvagg.evaluate(GaussianNB(), X, y, scoring=scoring).summary()) == 3
    message = "_MultimetricScorer.*scikit-learn.*cvagg.evaluate"
    with pytest.raises(ImportError, match=message):
        cvagg.cross_validate(GaussianNB(), X, y)
    with pytest.raises(ImportError, match=message):
        cvagg.PooledGridSearchCV(GaussianNB(), {}).fit(X, y)


@pytest.mark.parametrize("part", ["_score_func", "_sign", "_response_method", "_kwargs"])
def test_a_scorer_whose_parts_are_renamed_still_has_fold_scores(monkeypatch, part):
    scorer, intact = (metrics.make_scorer(metrics.f1_score) for _ in range(2))
    expected = ms.cross_val_score(GaussianNB(), X, y, scoring=scorer)
    # It works as before, but no longer by way of that name.
    delattr(scorer, part)
    for name in ("__call__", "__repr__"):
        method = getattr(type(scorer), name)
        monkeypatch.setattr(type(scorer), name, staticmethod(partial(method, intact)))
    result = cvagg.evaluate(GaussianNB(), X, y, scoring={"own": scorer})
    assert result.fold_scores("own") == pytest.approx(expected)
