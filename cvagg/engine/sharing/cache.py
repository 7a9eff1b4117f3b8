"""Keep finished folds on disk, so that a rerun fits only what is missing."""

import os
import warnings
from copy import deepcopy
from dataclasses import fields
from itertools import compress, product
from operator import eq
from typing import Any

import joblib
import numpy as np
import sklearn
from numpy.random.mtrand import get_bit_generator

from ...core.fingerprint import CodeFingerprint, fingerprint, installed_release
from ...core.provenance import VERSIONS
from ...core.splits import Split
from ..estimators import parts_of
from ..spec import FitSpec, FoldResult
from .plain import Candidate, RandomStates

UNSEEDED = "unseeded"
FURTHEST_DRAW = 2**22  # beyond this many, the same seed is taken for a new one
_seeded: list[np.random.BitGenerator] = []  # NumPy's generator when its latest seed was first met


def _stored_fold(key: tuple[Any, ...], entry: Any = None) -> Any:
    """Return the entry, which joblib then remembers under the key."""
    return entry


class FoldCache:
    """Fold results by data, model, code, fold and seed. joblib writes each one atomically."""

    def __init__(
        self,
        memory: Any,
        spec: FitSpec,
        candidates: list[Candidate],
        splits: list[Split],
        parallel: bool,
    ) -> None:
        if isinstance(memory, str | os.PathLike):
            memory = joblib.Memory(os.fspath(memory), verbose=0)
        if not isinstance(memory, joblib.Memory):
            raise TypeError(f"memory must be a folder or a joblib.Memory, not {memory!r}.")
        self._entry = memory.cache(_stored_fold, ignore=["entry"], verbose=0)
        self._models = {} if memory.location is None else _model_keys(spec, candidates)
        self._splits = [fingerprint(split.train, split.test, split.probe) for split in splits]
        self._start = self._states = RandomStates.now()
        # Workers draw numbers of their own, unseen, which must not pass for those of a seed.
        self._draws_unseen = {
            candidate.number
            for candidate in (candidates if parallel else ())
            if any(getattr(p, "random_state", 0) is None for p, *_ in parts_of(candidate.model))
        }
        seed = _numpy_seed()
        self._seeds = (seed, parallel and seed != UNSEEDED), fingerprint(self._start.python)
        self._replaying = True  # nothing has been fitted yet

    def load(self, candidate: int, fold: int) -> FoldResult | None:
        """Return a stored result, if there is one."""
        # A fit may have drawn from NumPy's generator, from Python's, from both or from neither.
        for drew in product([False, True], repeat=2) if candidate in self._models else ():
            key = self._key(candidate, fold, drew)
            if self._entry.check_call_in_cache(key) and (entry := self._entry(key)):
                result, start, end = entry
                if end and self._replaying:  # a seeded program goes on as it did the first time
                    end.restore(*map(eq, start, self._start))
                    self._states = RandomStates.now()
                return result
        return None

    def save(self, candidate: int, fold: int, result: FoldResult) -> None:
        """Store a result, with the generators before its run and after it, unless it failed."""
        self._replaying = False
        if candidate in self._models and not result.failures:
            # Fits finish in batches, so once one has drawn, any later one may have.
            now = RandomStates.now()
            drew_numpy = now.numpy != self._states.numpy or candidate in self._draws_unseen
            key = self._key(candidate, fold, (drew_numpy, now.python != self._states.python))
            self._entry.call(key, (result, self._start, None if now == self._states else now))

    def _key(self, candidate: int, fold: int, drew: tuple[bool, ...]) -> tuple[Any, ...]:
        return self._models[candidate], self._splits[fold], drew, *compress(self._seeds, drew)


def _numpy_seed() -> str | None:
    """Name the seed of NumPy's global generator, however far it has run since.

    Without a seed one draw is as good as another, so all unseeded processes get the same name.
    """
    generator = get_bit_generator()
    entropy = getattr(generator.seed_seq, "entropy", None)  # `np.random.seed` leaves none
    if isinstance(entropy, int) and entropy > 2**64:
        return UNSEEDED
    upcoming = deepcopy(generator).random_raw(3).tobytes()
    # The short look comes first because it mostly succeeds.
    streams = (deepcopy(s).random_raw(n).tobytes() for s in _seeded for n in (2**16, FURTHEST_DRAW))
    if not any(upcoming in stream for stream in streams):
        _seeded[:] = [deepcopy(generator)]
    return fingerprint(_seeded[0].state)


def _model_keys(spec: FitSpec, candidates: list[Candidate]) -> dict[int, str]:
    """Hash all that decides each candidate's fits. Warn once of those that cannot be hashed."""
    apart = {"rows", "fit_params", "needed", "optional", "scorers", "error_score", "on_failure"}
    settings = (
        (VERSIONS, sklearn.get_config(), spec.rows.task.name, spec.rows.task.positive),
        spec.rows.task.quantiles,
        {*spec.optional}.union(*spec.needed),
        [(name, s.call, s.params, spec.rows.weight) for name, s in spec.scorers.items()],
        [getattr(spec, field.name) for field in fields(spec) if field.name not in apart],
    )
    installed_release.cache_clear()
    keys, reasons, common = {}, [], None
    for candidate in candidates:
        params = {argument: spec.fit_params[name] for argument, name in candidate.params.items()}
        try:
            common = common or CodeFingerprint().of(settings)
            keys[candidate.number] = CodeFingerprint().of((common, candidate.unfitted(), params))
        except Exception as error:  # pickling can raise anything
            reasons.append((type(candidate.model).__name__, error))
    if reasons:
        name, why = reasons[0]
        who = f"{name} and {len(reasons) - 1} more" if reasons[1:] else name
        warnings.warn(
            f"The folds of {who} are not cached, and will be fitted on every run, because a change "
            f"to the {'model' if common else 'data or the scoring'} could go unnoticed: {why}.",
            stacklevel=2,
        )
    return keys
