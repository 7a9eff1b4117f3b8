"""Pooled cross-validation for scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import __version__ as __version__

if TYPE_CHECKING:
    from .blending import Blend, blend
    from .comparison import compare
    from .core.design import Finding
    from .core.steps import Rule
    from .decisions.tuning import TunedThreshold
    from .engine.stopping import EarlyStopping
    from .evaluation import evaluate
    from .pooled_cv import PooledCV
    from .result import CVResult
    from .result.comparison import Comparison
    from .sklearn_api.drop_in import cross_val_score, cross_validate
    from .sklearn_api.search import PooledGridSearchCV, PooledRandomizedSearchCV
    from .sources import from_counts, from_predictions, load
    from .temporal.walk_forward import WalkForward

__all__ = [
    "Blend",
    "CVResult",
    "Comparison",
    "EarlyStopping",
    "Finding",
    "PooledCV",
    "PooledGridSearchCV",
    "PooledRandomizedSearchCV",
    "Rule",
    "TunedThreshold",
    "WalkForward",
    "blend",
    "compare",
    "cross_val_score",
    "cross_validate",
    "evaluate",
    "from_counts",
    "from_predictions",
    "load",
]

# Names load on first use, so that `cvagg --help` need not import scikit-learn or pandas.
_NAMES_BY_MODULE = {
    "comparison": ["compare"],
    "result.comparison": ["Comparison"],
    "sklearn_api.drop_in": ["cross_val_score", "cross_validate"],
    "evaluation": ["evaluate"],
    "pooled_cv": ["PooledCV"],
    "result": ["CVResult"],
    "decisions.tuning": ["TunedThreshold"],
    "core.steps": ["Rule"],
    "core.design": ["Finding"],
    "engine.stopping": ["EarlyStopping"],
    "blending": ["Blend", "blend"],
    "sklearn_api.search": ["PooledGridSearchCV", "PooledRandomizedSearchCV"],
    "sources": ["from_counts", "from_predictions", "load"],
    "temporal.walk_forward": ["WalkForward"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{module}", __name__), name)
            return globals()[name]
    raise AttributeError(f"module 'cvagg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
