import json

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.metrics import make_scorer

import cvagg

from ..inference.uncertain import sample
from ..io.test_untrusted_archives import MEMBERS, rewritten
from ..support import Fragile, classes, quietly

FOLD = np.arange(240) % 4


def test_each_models_influence_is_found_once():
    def calls_for(count):
        calls = []
        scorer = make_scorer(lambda y, said: calls.append(len(y)) or np.mean(y == said))
        models = {model: sample("binary", 240, model, fold=FOLD) for model in range(count)}
        pairs = cvagg.compare(models, scoring=scorer).pairwise()
        assert pairs["p_value"].count() == count * (count - 1) / 2
        return len(calls)

    assert calls_for(5) / 5 == calls_for(2) / 2


def test_tags_become_columns_and_replace_none():
    tags = [None, {"rank": "top", "data": "v2"}]
    models = {n: sample("binary", 240, n, fold=FOLD, tags=own) for n, own in enumerate(tags)}
    ranking = cvagg.compare(models).summary()
    assert sorted(ranking["rank"]) == [1, 2]
    assert ranking.loc[1, ["tag_rank", "data"]].tolist() == ["top", "v2"]


def test_a_model_with_failed_folds_cannot_be_the_corrected_winner():
    guess = DummyClassifier(strategy="uniform", random_state=0)
    both, alone = (
        quietly(cvagg.compare, {"a": guess, "b": other}, *classes(signal=9), error_score=np.nan)
        for other in (Fragile(), guess)
    )
    assert quietly(both.results["b"].pooled, "f1") == 1
    assert both.corrected_score == alone.corrected_score


def test_old_scores_are_taken_at_their_name_unless_it_says_nothing(tmp_path):
    def compare(name):
        recorded = json.loads(MEMBERS["manifest.json"])["metrics"][-1]
        old = cvagg.load(rewritten(tmp_path, ("metrics",), [recorded | {"name": name}]))
        return cvagg.compare({"a": old, "b": old})

    assert compare("gain").metric == "gain"
    with pytest.raises(ValueError, match=r"different.*'score'"):
        compare("score")
