"""Search for neighbours once, and let models of every `n_neighbors` vote on what was found.

Which of several equally near rows a search returns depends on how many it seeks. Where that could
change an answer, the smaller model's own search is run.
"""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ...core.sklearn_private import private, take_rows
from .plain import copy_with

SPARE_NEIGHBOURS = 4  # to see where a tie at the last place ends
TIE = 1e-9  # a relative gap that rounding might close


def cut_neighbours(largest: Any, sizes: list[int]) -> list[Any]:
    """Return a fitted model of each size. They share one search for each X."""
    if sizes[0] >= largest.n_samples_fit_ // (2 if largest.algorithm == "auto" else 1):
        return [largest]  # it may lack rows, or fewer might be sought with another algorithm
    y = private(largest, "_y")
    codes = np.unique(y, axis=0 if y.size > len(y) else None, return_inverse=True)[1].ravel()
    by_tree = private(largest, "_fit_method") in ("kd_tree", "ball_tree")
    searches: dict[int, Search] = {}

    def answer(method: str, k: int, X: Any, **options: Any) -> Any:
        if id(X) not in searches:
            searches[id(X)] = Search(largest, X, codes, by_tree)
        return getattr(searches[id(X)], method)(k, **options)

    methods = ["kneighbors"]
    equal_votes = is_classifier(largest) and largest.weights == "uniform" and y.ndim == 1
    # With other metrics, scikit-learn's brute force may vote without calling `kneighbors`.
    if equal_votes and (by_tree or largest.effective_metric_ == "euclidean"):
        methods += ["predict", "predict_proba"]
    return [
        copy_with(largest, n_neighbors=k, **{name: partial(answer, name, k) for name in methods})
        for k in sizes
    ]


class Search:
    """The neighbours of some queries, and what a model of `k` neighbours would answer for them.

    `codes` numbers the truth of each training row. A tie matters if its rows differ in their
    truth, or if it may go on past the last neighbour found.
    """

    def __init__(self, largest: Any, X: Any, codes: np.ndarray, by_tree: bool) -> None:
        self._largest, self._X, self._codes, self._by_tree = largest, X, codes, by_tree
        self._search_again = lru_cache(1)(partial(largest.kneighbors, X))
        n_sought = min(largest.n_neighbors + SPARE_NEIGHBOURS, len(codes))
        self._distances, self._rows = distances, rows = largest.kneighbors(X, n_sought)
        tied, mixed = np.ones((2, *rows.shape), dtype=bool)  # each neighbour with the next
        tied[:, :-1] = ~(np.diff(distances) > TIE * distances[:, 1:])
        mixed[:, :-1] = np.diff(codes[rows]) != 0
        cell = np.arange(rows.size).reshape(rows.shape)
        starts_a_tie = np.insert(~tied[:, :-1], 0, True, axis=1)
        first = np.maximum.accumulate(cell * starts_a_tie, axis=1)  # the cell that starts it
        matters = np.isin(first, first[tied & mixed], kind="table")
        # Of the neighbours up to this one, how many a tie might replace.
        self._n_doubtful = (cell - first + 1) * (tied & matters)

    def kneighbors(self, k: int, return_distance: bool = True) -> Any:
        """Return each query's `k` neighbours."""
        if return_distance:  # weighted votes round differently in another order, so all ties count
            return self._nearest(k, self._n_doubtful[:, :k].any(axis=1))
        return self._nearest(k, self._n_doubtful[:, k - 1] > 0)[1]

    def predict_proba(self, k: int) -> np.ndarray:
        """Return each class's share of the votes."""
        return self._votes(self.kneighbors(k, return_distance=False)) / k

    def predict(self, k: int) -> np.ndarray:
        """Return the class with the most votes."""
        doubtful = self._n_doubtful[:, k - 1] > 0
        if doubtful.any():  # a class that leads by more than the doubtful votes wins anyway
            n_open = self._n_doubtful[doubtful, k - 1]
            sure = np.arange(k) < k - n_open[:, None]
            votes = np.sort(self._votes(self._rows[doubtful, :k], sure.ravel()), axis=1)
            doubtful[doubtful] = votes[:, -1] - votes[:, -2:][:, 0] <= n_open
        return self._largest.classes_[self._votes(self._nearest(k, doubtful)[1]).argmax(axis=1)]

    def _votes(self, rows: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
        n_classes = len(self._largest.classes_)
        cells = self._codes[rows] + n_classes * np.arange(len(rows))[:, None]
        return np.bincount(cells.ravel(), counted, len(rows) * n_classes).reshape(-1, n_classes)

    def _nearest(self, k: int, doubtful: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return distances and rows, from a search for just `k` for the doubtful queries."""
        distances, rows = self._distances[:, :k].copy(), self._rows[:, :k].copy()
        if doubtful.any():
            if not self._by_tree:  # brute force works in blocks, whose size may decide a tie
                return self._search_again(k)
            queries = take_rows(self._X, np.flatnonzero(doubtful))
            distances[doubtful], rows[doubtful] = self._largest.kneighbors(queries, k)
        return distances, rows
