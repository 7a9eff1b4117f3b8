"""Keep finished folds on disk, so that a rerun fits only what is missing."""

import os
import warnings
from copy import deepcopy
from dataclasses import fields
from itertools import product
from typing import Any, NamedTuple

import joblib
import numpy as np
import sklearn
from numpy.random.mtrand import get_bit_generator
from sklearn.base import clone

from ...core.fingerprint import CodeFingerprint, Releases, fingerprint
from ...core.provenance import VERSIONS
from ...core.splits import Split
from ..estimators import parts_of
from ..spec import FitSpec, FoldResult
from .plain import Candidate, RandomStates

UNSEEDED = "unseeded"
FURTHEST_DRAW = 2**22  # beyond this many, the same seed is taken for a new one
_seeded: list[np.random.BitGenerator] = []  # NumPy's generator when its latest seed was first met


class _Entry(NamedTuple):
    result: FoldResult
    start: RandomStates  # the global generators when its run began
    end: RandomStates | None  # how the fit left them, if it drew from them


def _stored_fold(key: tuple[Any, ...], entry: _Entry | None = None) -> _Entry | None:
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
        self._draws_unseen = {c.number for c in candidates if parallel and _is_unseeded(c.model)}
        seed = _numpy_seed()
        self._seeds = (seed, parallel and seed != UNSEEDED), fingerprint(self._start.python)
        self._replaying = True  # nothing has been fitted yet

    def load(self, candidate: int, fold: int) -> FoldResult | None:
        """Return a stored result, if there is one."""
        if candidate not in self._models:
            return None
        for drew in product([False, True], repeat=2):  # from NumPy's generator, and Python's
            key = self._key(candidate, fold, drew)
            if self._entry.check_call_in_cache(key) and (entry := self._entry(key)):
                # A seeded program goes on with the random numbers that it had the first time.
                if entry.end and self._replaying:
                    entry.end.restore(
                        numpy=entry.start.numpy == self._start.numpy,
                        python=entry.start.python == self._start.python,
                    )
                    self._states = RandomStates.now()
                return entry.result
        return None

    def save(self, candidate: int, fold: int, result: FoldResult) -> None:
        """Store a result. A failure is not stored, since its cause may pass."""
        self._replaying = False
        if candidate in self._models and not result.failures:
            # Fits finish in batches, so once one has drawn, any later one may have.
            now = RandomStates.now()
            entry = _Entry(result, self._start, None if now == self._states else now)
            drew_numpy = now.numpy != self._states.numpy or candidate in self._draws_unseen
            drew = drew_numpy, now.python != self._states.python
            self._entry.call(self._key(candidate, fold, drew), entry)

    def _key(self, candidate: int, fold: int, drew: tuple[bool, ...]) -> tuple[Any, ...]:
        seeds = [seed if used else None for seed, used in zip(self._seeds, drew, strict=True)]
        return self._models[candidate], self._splits[fold], *seeds


def _numpy_seed() -> str | None:
    """Name the seed of NumPy's global generator, however far it has run since.

    Without a seed one draw is as good as another, so all unseeded processes get the same name.
    """
    generator = get_bit_generator()
    entropy = getattr(generator.seed_seq, "entropy", None)  # `np.random.seed` leaves none
    if isinstance(entropy, int) and entropy > 2**64:
        return UNSEEDED
    upcoming = _next_draws(generator, 3)
    # The short look comes first because it mostly succeeds.
    if not any(upcoming in _next_draws(s, n) for s in _seeded for n in (2**16, FURTHEST_DRAW)):
        _seeded[:] = [deepcopy(generator)]
    return fingerprint(_seeded[0].state)


def _next_draws(generator: np.random.BitGenerator, n: int) -> bytes:
    return deepcopy(generator).random_raw(n).tobytes()


def _is_unseeded(model: Any) -> bool:
    return any(getattr(part, "random_state", 0) is None for part, *_ in parts_of(model))


def _model_keys(spec: FitSpec, candidates: list[Candidate]) -> dict[int, str]:
    """Hash all that decides each candidate's fits. Warn once of those that cannot be hashed."""
    keys, reasons, common, releases = {}, [], None, Releases()
    for candidate in candidates:
        params = {argument: spec.fit_params[name] for argument, name in candidate.params.items()}
        try:
            common = common or CodeFingerprint(releases).of(_common(spec))
            fit = common, clone(candidate.model), params
            keys[candidate.number] = CodeFingerprint(releases).of(fit)
        except Exception as error:  # pickling can raise anything
            reasons.append((type(candidate.model).__name__, error))
    if reasons:
        (name, why), others = reasons[0], len(reasons) - 1
        who = f"{name} and {others} more" if others else name
        what = "the model" if common else "the data or the scoring"
        warnings.warn(
            f"The folds of {who} are not cached, and will be fitted on every run, because a "
            f"change to {what} could go unnoticed: {why}.",
            stacklevel=2,
        )
    return keys


def _common(spec: FitSpec) -> tuple[Any, ...]:
    """Return what decides every candidate's results. A new field of the spec counts by default."""
    apart = {"rows", "fit_params", "needed", "optional", "scorers", "error_score", "on_failure"}
    task = spec.rows.task
    return (
        VERSIONS,
        sklearn.get_config(),
        (task.name, task.positive),
        {*spec.optional}.union(*spec.needed),
        [(name, s.call, s.params, spec.rows.weight) for name, s in spec.scorers.items()],
        [getattr(spec, field.name) for field in fields(spec) if field.name not in apart],
    )
