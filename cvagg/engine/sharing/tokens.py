"""Tokenise each text once, for all folds, candidates and rounds.

A text's tokens depend on that text alone. All that a vectoriser learns, its vocabulary and its
weights, is derived from the counts of the texts that it is fitted on. The matrices are
scikit-learn's bit for bit, down to the order of the entries in a row: sums depend on that order,
and ties among neighbours on the sums.
"""

from collections import Counter, defaultdict
from itertools import accumulate, count
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer

from ...core.fingerprint import fingerprint
from ...core.sklearn_private import private, take_rows
from ...core.splits import Split
from ..estimators import has_callbacks
from ..parallel import Workers
from ..spec import FitSpec
from .plain import RandomStates
from .stand_ins import Columns, StandIn

WEIGHTING = ("norm", "use_idf", "smooth_idf", "sublinear_tf")
AFTER_COUNTING = ("min_df", "max_df", "max_features", "binary", "dtype", *WEIGHTING)
LEAST_READINGS = 1.5  # of the average row over all folds, for counting every text to pay
MOST_TEXTS_IN_A_TRIAL = 32
LEAST_CHARACTERS_FOR_A_WORKER = 200_000


class SharedTokens:
    """Makes stand-ins for vectorisers, and counts tokens when first needed."""

    def __init__(self, spec: FitSpec, splits: list[Split], workers: Workers) -> None:
        self._spec, self._splits, self._workers = spec, splits, workers
        self._counts: dict[str | None, TokenCounts] = {}

    def suits(self, step: Any, columns: Columns) -> bool:
        """Whether it learns a vocabulary from texts in memory."""
        return (
            type(step) in (CountVectorizer, TfidfVectorizer)
            and step.vocabulary is None
            and step.input == "content"
            and not has_callbacks(step)
        )

    def stand_in(self, vectorizer: Any, columns: Columns) -> "CountedVectorizer | None":
        """Return a stand-in, if it gives what the vectoriser gives on a few of the texts."""
        private(vectorizer, "_validate_params")()  # the trial replaces its limits
        readings = accumulate(len(split.train) + len(split.test) for split in self._splits)
        if not any(total >= LEAST_READINGS * len(self._spec.rows) for total in readings):
            return None
        X, columns = self._spec.X, tuple(c for c in columns if c is not None)
        for column in columns:
            X = take_rows(X if hasattr(X, "shape") else np.asarray(X, object), column, axis=1)
        texts = X.tolist() if hasattr(X, "tolist") else list(X)
        if len(texts) != len(X) or not all(isinstance(text, str) for text in texts):
            return None
        settings = {**vectorizer.get_params(deep=False), **dict.fromkeys(AFTER_COUNTING)}
        if (key := fingerprint(sorted(settings.items()), columns)) not in self._counts:
            self._counts[key] = TokenCounts(texts, vectorizer, self._workers)
        few = texts[:: max(10, len(texts) // MOST_TEXTS_IN_A_TRIAL)]
        most = vectorizer.max_features and min(vectorizer.max_features, len(few))
        real = clone(vectorizer).set_params(min_df=1, max_df=1.0, max_features=most)
        expected = real.fit_transform(few)
        trial = CountedVectorizer(clone(real), self._counts[key], type(expected))
        agrees = (
            fingerprint(trial.fit_transform(few)) == fingerprint(expected)
            and trial.real().vocabulary_ == real.vocabulary_
            and fingerprint(trial.transform(few)) == fingerprint(trial.real().transform(few))
        )
        return CountedVectorizer(vectorizer, trial.counts, type(expected)) if agrees else None


class TokenCounts:
    """How often each distinct text holds each term. Each worker tokenises a share of the texts."""

    def __init__(self, texts: list[str], vectorizer: CountVectorizer, workers: Workers) -> None:
        distinct = list(dict.fromkeys(texts))
        n_shares = min(workers.count, sum(map(len, distinct)) // LEAST_CHARACTERS_FOR_A_WORKER)
        if n_shares > 1:
            jobs = [(share,) for share in np.array_split(np.array(distinct, object), n_shares)]
            shares = [share for _, share in sorted(workers.map(_count, vectorizer, jobs))]
        else:
            shares = [_count(vectorizer, distinct)]
        # The columns are in sorted order, and a row lists its terms as they occur in the text.
        self.terms = pa.concat_arrays([terms for terms, *_ in shares]).unique().sort()
        blocks = []
        for terms, counts, places, starts in shares:
            entries = counts, pc.index_in(terms, self.terms).to_numpy()[places], starts
            blocks.append(sparse.csr_array(entries, (len(starts) - 1, len(self.terms))))
        self.matrix = sparse.vstack(blocks, format="csr")
        self._row_of = {text: row for row, text in enumerate(distinct)}

    def take(self, texts: Any) -> sparse.csr_array:
        """Return the rows of these texts. One that was not counted is a `KeyError`."""
        listed = texts.tolist() if hasattr(texts, "tolist") else texts
        return self.matrix[np.fromiter(map(self._row_of.__getitem__, listed), np.intp)]


def _count(vectorizer: CountVectorizer, texts: list[str]) -> tuple[Any, ...]:
    """Return the terms, and the three arrays of a sparse matrix of their counts in each text."""
    analyze, states = clone(vectorizer).build_analyzer(), RandomStates.now()
    place_of: dict[str, int] = defaultdict(count().__next__)
    counts, places, starts = list[int](), list[int](), [0]
    for text in texts:
        tokens = Counter(iter(analyze(text)))
        places += map(place_of.__getitem__, tokens)
        counts += tokens.values()
        starts.append(len(places))
    if RandomStates.now() != states:
        states.restore()
        raise ValueError("The tokens are drawn at random.")
    terms = pa.array(list(place_of), pa.large_string())
    return terms, *(np.fromiter(part, np.int32, len(part)) for part in (counts, places, starts))


class CountedVectorizer(StandIn):
    """Stands in for a vectoriser. If the counts cannot answer, it fails and the plain fit runs."""

    def __init__(self, step: CountVectorizer, counts: TokenCounts, container: type) -> None:
        super().__init__(step)
        self.counts, self.container = counts, container

    def fit_transform(self, texts: Any, y: Any = None) -> Any:
        """Learn the vocabulary and the weights from these texts alone, and return their matrix."""
        counts = self.counts.take(texts)
        if not len(kept := self._vocabulary(counts)):
            raise ValueError("No terms remain.")
        # scikit-learn lists a row's entries in the order in which the fit first met their terms.
        first_met = np.full(counts.shape[1], counts.nnz, dtype=counts.indptr.dtype)
        np.minimum.at(first_met, counts.indices, np.arange(counts.nnz, dtype=first_met.dtype))
        self.kept_, self.order_met_ = kept, np.argsort(first_met[kept]).astype(np.int32)
        X = counts.tocsc()[:, kept[self.order_met_]].tocsr()  # far faster than sorting each row
        X.indices = self.order_met_[X.indices]
        X, self.weights_ = self._as_output(X), None
        if type(self.step) is not TfidfVectorizer:
            return X
        self.weights_ = TfidfTransformer(**{n: getattr(self.step, n) for n in WEIGHTING})
        return self.weights_.fit(X).transform(X, copy=False)

    def transform(self, texts: Any) -> Any:
        """Return the matrix of these texts, under the fitted vocabulary and weights."""
        X = self._as_output(self.counts.take(texts).tocsc()[:, self.kept_].tocsr())
        return X if self.weights_ is None else self.weights_.transform(X, copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the vocabulary."""
        return self.real().get_feature_names_out(input_features)

    def real(self) -> CountVectorizer:
        """Return the user's kind of vectoriser, fitted if this one is."""
        real = clone(self.step)
        if hasattr(self, "kept_"):
            terms = self.counts.terms.take(self.kept_[self.order_met_]).to_pylist()
            real.vocabulary_ = dict(zip(terms, self.order_met_.tolist(), strict=True))
            real.fixed_vocabulary_ = False
            if self.weights_ is not None:
                vars(real)["_tfidf"] = self.weights_  # a private name, which the trial checks
        return real

    def _vocabulary(self, counts: sparse.csr_array) -> np.ndarray:
        """Return the columns that `min_df`, `max_df` and `max_features` leave."""
        limits = self.step.min_df, self.step.max_df
        low, high = (int(n) if isinstance(n, Integral) else n * counts.shape[0] for n in limits)
        n_texts = np.bincount(counts.indices, minlength=counts.shape[1])
        kept = np.flatnonzero((n_texts > 0) & (n_texts >= low) & (n_texts <= high))
        if (most := self.step.max_features) is not None and len(kept) > most:
            totals = np.asarray(self._as_output(counts).sum(axis=0)).ravel()
            # The very sort that scikit-learn calls, on the same values, breaks ties as it does.
            kept = np.sort(kept[(-totals[kept]).argsort()[:most]])
        return kept

    def _as_output(self, counts: sparse.csr_array) -> Any:
        values = np.ones_like(counts.data) if self.step.binary else counts.data
        entries = values.astype(self.step.dtype), counts.indices, counts.indptr
        return self.container(entries, shape=counts.shape)
