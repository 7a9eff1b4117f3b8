"""Files: saved results, and other tools' tables and predictions."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def refusing_damage(file: str, fix: str) -> Iterator[None]:
    """Turn any fault into a `ValueError`. Each library has exceptions of its own."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        fault = f"no entry {error}" if isinstance(error, KeyError) else str(error) or repr(error)
        raise ValueError(
            f"{file} is damaged, or of a kind that cannot be read: {fault[:200].rstrip('.')}. {fix}"
        ) from error
