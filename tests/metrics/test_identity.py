"""Saved files describe a scorer in text, which later versions must give that scorer too."""

import json
from functools import partial

import pytest
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB

import cvagg

from ..engine.watching import Saved
from ..support import classes


def hits(y_true, y_pred, worth=1):
    return worth * (y_true == y_pred).mean()


def own_score(model, X, y, worth):
    return worth * model.score(X, y)


@pytest.mark.parametrize(
    ("scorer", "text"),
    [
        (make_scorer(hits, worth=2), "make_scorer(hits, 1, ['predict'], {worth=2})"),
        (partial(own_score, worth=2), "partial(own_score, worth=2)"),
    ],
)
def test_a_scorer_is_described_as_in_format_2(scorer, text):
    result = cvagg.evaluate(GaussianNB(), *classes(), cv=2, scoring={"mine": scorer})
    assert f'"identity": "{text}"' in json.dumps(Saved(result).manifest)
