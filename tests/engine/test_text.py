"""Tokenising once gives scikit-learn's matrices and models, and steps aside when in doubt."""

import pickle
import random
import re
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import cvagg

from ..support import quietly
from .test_sharing import watched

WORDS = np.array([f"{a}{b}" for a in "zéAb_中" for b in ("a", "B", "10", "9", "ß", "the")])


def corpus(n=60, seed=0):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 2
    picks = [(rng.zipf(1.3, rng.integers(1, 9)) + 3 * label) % len(WORDS) for label in y]
    return [" ".join([*WORDS[words], f"only{row}"]) for row, words in enumerate(picks)], y


TEXTS, y = corpus()
FRAME = pd.DataFrame({"title": TEXTS[::-1], "size": np.arange(60.0), "body": TEXTS})


@pytest.fixture
def readings(monkeypatch):
    """The texts that any vectoriser tokenised."""
    seen, decode = [], CountVectorizer.decode
    monkeypatch.setattr(
        CountVectorizer, "decode", lambda v, doc: seen.append(doc) or decode(v, doc)
    )
    return seen


def assert_identical(ours, theirs):
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    for name in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), strict=True)


def assert_plain(model, X=TEXTS, **options):
    ours = cvagg.evaluate(model, X, y, **options).predictions.sort_index()
    theirs = ms.cross_val_predict(model, X, y, method="predict_proba")
    np.testing.assert_array_equal(ours.filter(regex="proba|score").iloc[:, -1], theirs[:, 1])


COUNTING = {
    "min_df": st.sampled_from([1, 2, 0.0, 0.1]),
    "max_df": st.sampled_from([1.0, 0.3, 9, 1]),
    "max_features": st.none() | st.integers(1, 60),
    "binary": st.booleans(),
    "ngram_range": st.sampled_from([(1, 1), (1, 2), (2, 3)]),
    "analyzer": st.sampled_from(["word", "char_wb"]),
    "lowercase": st.booleans(),
}
VECTORIZERS = st.builds(
    CountVectorizer, dtype=st.sampled_from([np.int64, np.uint8, np.float32]), **COUNTING
) | st.builds(
    TfidfVectorizer,
    dtype=st.sampled_from([np.float64, np.float32]),
    norm=st.sampled_from(["l1", "l2", None]),
    **dict.fromkeys(["use_idf", "smooth_idf", "sublinear_tf"], st.booleans()),
    **COUNTING,
)


@given(VECTORIZERS, st.integers(0, 999))
def test_matrices_are_those_of_a_fit_on_the_training_texts_alone(readings, vectorizer, seed):
    texts, matrices = [*corpus(40, seed)[0], "", ""], []
    train = np.random.default_rng(seed).choice(texts, 30).tolist()

    class Last(DummyClassifier):
        def fit(self, X, y):
            matrices.append(X)
            return super().fit(X, y)

        def predict(self, X):
            matrices.append(X)
            return super().predict(X)

    model, cv = make_pipeline(vectorizer, Last()), [(np.arange(30), np.arange(30, 72))] * 2
    options = {"cv": cv, "scoring": "accuracy", "error_score": "raise"}
    run = partial(cvagg.cross_validate, model, train + texts, np.arange(72) % 2, **options)
    theirs = clone(vectorizer)
    try:
        expected = theirs.fit_transform(train)
    except ValueError as error:
        with pytest.raises(ValueError, match=str(error)):
            run()
        return
    readings.clear()
    run()
    assert len(readings) < 72  # so no fold read its own
    assert_identical(matrices[0], expected)
    assert_identical(matrices[1], theirs.transform(texts))
    ours = run(return_estimator=True)["estimator"][0][0]
    assert list(ours.vocabulary_.items()) == list(theirs.vocabulary_.items())
    for new in (texts, ["za zB never counted"]):
        assert_identical(ours.transform(new), theirs.transform(new))


def on_columns(body="body", title="title", size="size"):
    nested = make_pipeline(CountVectorizer(min_df=2), FunctionTransformer(abs))
    parts = (TfidfVectorizer(), body), (MinMaxScaler(clip=True), [size]), (nested, title)
    return make_column_transformer(*parts)


@pytest.mark.parametrize(
    ("step", "X", "n_vectorizers"),
    [
        (TfidfVectorizer(max_features=20), TEXTS, 1),
        (CountVectorizer(stop_words="english"), np.array(TEXTS), 1),
        (TfidfVectorizer(tokenizer=str.split, token_pattern=None), FRAME["body"], 1),
        (make_union(TfidfVectorizer(), CountVectorizer(analyzer="char")), TEXTS, 2),
        (on_columns(), FRAME, 2),
        (on_columns(2, 0, 1), FRAME, 2),
        (on_columns(2, 0, 1), FRAME.to_numpy(), 2),
    ],
)
def test_each_text_is_read_once(readings, step, X, n_vectorizers):
    model = make_pipeline(step, KNeighborsClassifier())  # whose ties show the last bit
    cvagg.cross_val_score(model, X, y)
    assert len(readings) <= 1.2 * n_vectorizers * len(y)
    assert_plain(model, X)


def test_a_search_reads_each_text_once_for_each_way_to_tokenise(readings):
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    grid = {
        "tfidfvectorizer__min_df": [1, 2],
        "tfidfvectorizer__ngram_range": [(1, 1), (1, 2)],
        "multinomialnb__alpha": [0.1, 1],
    }
    options = {"scoring": "neg_log_loss", "refit": False, "return_train_score": True}
    ours = cvagg.PooledGridSearchCV(model, grid, **options).fit(TEXTS, y).cv_results_
    assert len(readings) < 3 * len(y)
    theirs = ms.GridSearchCV(model, grid, **options).fit(TEXTS, y).cv_results_
    for key in ("mean_test_score", "mean_train_score"):
        np.testing.assert_allclose(ours[key], theirs[key], rtol=1e-12)


@pytest.mark.parametrize(("step", "X"), [(TfidfVectorizer(min_df=2), TEXTS), (on_columns(), FRAME)])
def test_kept_models_are_real(readings, step, X):
    model = make_pipeline(step, RidgeClassifier())
    ours = cvagg.cross_validate(model, X, y, return_estimator=True)["estimator"]
    assert len(readings) <= 2.2 * len(y) * (1 + (X is FRAME))
    theirs = ms.cross_validate(model, X, y, return_estimator=True)["estimator"]
    for our, their in zip(ours, theirs, strict=True):
        assert b"cvagg" not in pickle.dumps(our)
        np.testing.assert_array_equal(our.decision_function(X), their.decision_function(X))
    assert vars(step).keys().isdisjoint({"vocabulary_", "transformers_"})


def test_a_scorer_sees_a_real_model():
    def n_terms(model, X, y):
        return len(model[0].vocabulary_) + len(model[0].idf_) + len(X[0])

    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    ours, theirs = (m.cross_val_score(model, TEXTS, y, scoring=n_terms) for m in (cvagg, ms))
    assert ours.tolist() == theirs.tolist()


def test_workers_count_a_share_each(readings):
    long = [text.ljust(7000) for text in TEXTS]  # enough to be worth sending to two workers
    model = make_pipeline(TfidfVectorizer(), MultinomialNB())
    shared = cvagg.cross_validate(model, long, y, n_jobs=2, return_estimator=True)["estimator"]
    assert len(readings) < len(y)  # in this process
    alone = cvagg.cross_validate(model, long, y, return_estimator=True)["estimator"]
    for ours, theirs in zip(shared, alone, strict=True):
        assert list(ours[0].vocabulary_.items()) == list(theirs[0].vocabulary_.items())
        np.testing.assert_array_equal(ours[1].feature_count_, theirs[1].feature_count_)
    assert_plain(model, long, n_jobs=2)


class Subclass(TfidfVectorizer):
    pass


class MarksRepeats:
    """A tokeniser with a memory."""

    def __init__(self):
        self.seen = set()

    def __call__(self, text):
        tokens = [word + "!" * (word in self.seen) for word in text.split()]
        self.seen.update(text.split())
        return tokens


@pytest.mark.parametrize(
    "steps",
    [
        [Subclass()],
        [CountVectorizer(analyzer=MarksRepeats())],
        [FunctionTransformer(np.char.upper), CountVectorizer(lowercase=False)],
    ],
)
def test_when_in_doubt_each_fold_reads_its_texts(readings, steps):
    model = make_pipeline(*steps, MultinomialNB())
    cvagg.cross_val_score(model, TEXTS, y, error_score="raise")
    assert len(readings) >= 5 * len(y)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(watched(CountVectorizer()), MultinomialNB()),
        make_pipeline(watched(make_union(CountVectorizer())), MultinomialNB()),
        make_pipeline(CountVectorizer(), MultinomialNB(), memory=joblib.Memory(None)),
    ],
)
def test_a_watched_or_cached_vectoriser_keeps_its_place(readings, model):
    for own, kept in [(model, True), (make_pipeline(CountVectorizer(), MultinomialNB()), False)]:
        readings.clear()
        cvagg.cross_val_score(own, TEXTS, y, error_score="raise")
        assert (len(readings) >= 5 * len(y)) == kept


def test_random_tokens_are_drawn_as_they_would_be():
    def drop_some(text):
        return [word for word in text.split() if random.random() > 0.002]

    model, scores = make_pipeline(CountVectorizer(analyzer=drop_some), MultinomialNB()), []
    for module in (cvagg, ms):
        random.seed(0)
        found = module.cross_val_score(model, TEXTS, y, scoring="neg_log_loss")
        scores.append([*found, random.random()])
    assert scores[0] == pytest.approx(scores[1])


def test_files_are_read_by_the_vectoriser(tmp_path, readings):
    paths = [tmp_path / str(row) for row in range(len(y))]
    for path, text in zip(paths, TEXTS, strict=True):
        path.write_text(text, encoding="utf-8")
    model = make_pipeline(CountVectorizer(input="filename"), MultinomialNB())
    cvagg.cross_val_score(model, [*map(str, paths)], y)
    assert len(readings) == 5 * len(y)


def test_a_fixed_vocabulary_is_left_to_the_vectoriser(readings):
    model = make_pipeline(CountVectorizer(vocabulary=["za", "zb"]), MultinomialNB())
    cvagg.cross_val_score(model, TEXTS, y)
    assert len(readings) == 5 * len(y)


def test_texts_that_few_folds_read_are_not_counted(readings):
    cv = ms.ShuffleSplit(2, train_size=10, test_size=5, random_state=0)
    cvagg.cross_val_score(make_pipeline(CountVectorizer(), MultinomialNB()), TEXTS, y, cv=cv)
    assert len(readings) == 30


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    ("settings", "X"),
    [
        ({"min_df": 0}, TEXTS),
        ({"max_df": 1.5}, TEXTS),
        ({"max_features": 25.5}, TEXTS),
        ({"max_features": 0}, TEXTS),
        ({"norm": "l3"}, TEXTS),
        ({"min_df": 59}, TEXTS),
        ({}, [*TEXTS[1:], np.nan]),
    ],
)
def test_errors_are_scikit_learns(settings, X, keep):
    model, messages = make_pipeline(TfidfVectorizer(**settings), MultinomialNB()), []
    for module in (cvagg, ms):
        with pytest.raises(ValueError) as caught:  # noqa: PT011
            quietly(module.cross_validate, model, X, y, error_score="raise", return_estimator=keep)
        messages.append(re.sub(r"parameter of \w+", "", str(caught.value)))
    assert messages[0] == messages[1]
