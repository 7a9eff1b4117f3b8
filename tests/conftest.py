import gc
import os

# Tests run side by side; native thread pools would fight over the same cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_THREAD_LIMIT", "1")  # LightGBM asks for all cores regardless
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("quick"), max_examples=10)
settings.load_profile("quick")


def pytest_collection_finish():
    """Spare the garbage collector from going through all the imported libraries again and again."""
    gc.freeze()


@pytest.fixture
def calls():
    """What the estimators in `support` were asked to do during this test."""
    from .support import CALLS

    CALLS.clear()
    return CALLS
