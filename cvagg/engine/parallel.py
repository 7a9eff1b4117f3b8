"""Map jobs over any joblib backend."""

import os
import pickle
import socket
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any, Self

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

# The arguments and attributes of each warning, by its category, text, file and line.
Warnings = dict[tuple[type[Warning], str, str, int], tuple[tuple[Any, ...], dict[str, Any]]]
MOST_RETRIES = 3


class Workers(ExitStack):
    """joblib's workers, which keep the large arrays that they were sent until this is closed."""

    def __init__(self, n_jobs: int | None, **options: Any) -> None:
        super().__init__()
        self.count = int(effective_n_jobs(n_jobs))
        self._options, self._parallel = options | {"n_jobs": n_jobs}, None
        self._relayed: set[tuple[Any, ...]] = set()

    def __enter__(self) -> Self:
        if self.count > 1 or self._options.get("verbose"):
            try:
                parallel = Parallel(**self._options, return_as="generator_unordered")
            except ValueError:  # this backend returns only whole lists
                parallel = Parallel(**self._options)
            self._parallel = self.enter_context(parallel)
        return self

    def map(
        self, function: Callable[..., Any], common: Any, jobs: Sequence[tuple[Any, ...]]
    ) -> Generator[tuple[int, Any]]:
        """Yield each job's position and `function(common, *job)`, as jobs finish.

        Each distinct warning from another process is raised here, once.
        """
        if self._parallel is None:
            yield from ((position, function(common, *job)) for position, job in enumerate(jobs))
            return
        waiting, here, retries = dict(enumerate(jobs)), _process(), 0
        batch = len(jobs) if self._parallel.return_generator else 8 * self.count
        while waiting:
            calls = [delayed(_call)(function, common, here, *j) for j in [*waiting.items()][:batch]]
            try:
                stream = self._parallel(calls)
                if self._parallel.return_generator:
                    self.callback(_cancel, stream)
                for position, result, caught in stream:
                    del waiting[position]
                    self._relay(caught)
                    yield position, result
            except CancelledError:
                # A Dask worker died with the only copy of the data. A new call sends it again.
                if (retries := retries + 1) > MOST_RETRIES:
                    raise

    def _relay(self, caught: Warnings) -> None:
        """Raise each new warning here. Its constructor may take anything, and is not called."""
        for key in [key for key in caught if key not in self._relayed]:
            self._relayed.add(key)
            category, _, filename, lineno = key
            message = Warning.__new__(category, *caught[key][0])
            vars(message).update(caught[key][1])
            warnings.warn_explicit(message, category, filename, lineno)


def _cancel(stream: Generator[Any]) -> None:
    with warnings.catch_warnings(action="ignore"):  # joblib warns of the jobs that were not read
        stream.close()


def _process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _call(
    function: Callable[..., Any], common: Any, caller: Any, position: int, job: tuple[Any, ...]
) -> tuple[int, Any, Warnings]:
    if _process() == caller:
        return position, function(common, *job), {}
    with warnings.catch_warnings(record=True) as caught:
        result = function(common, *job)
    return position, result, dict(map(_picklable, caught))


def _picklable(caught: Any) -> tuple[Any, Any]:
    """Return a warning's key and state. If it cannot be pickled, keep its text and a base class."""
    category, text = caught.category, str(caught.message)
    try:
        state = pickle.loads(pickle.dumps((caught.message.args, vars(caught.message))))
    except Exception:
        category = next(kind for kind in category.__mro__ if kind.__str__ is Warning.__str__)
        state = (text,), {}
    return (category, text, caught.filename, caught.lineno), state
