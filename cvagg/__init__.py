"""Pooled cross-validation for scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import __version__ as __version__

if TYPE_CHECKING:
    from .blending import Blend as Blend
    from .blending import blend as blend
    from .comparison import compare as compare
    from .core.design import Finding as Finding
    from .core.steps import Rule as Rule
    from .decisions.calibrating import Calibrated as Calibrated
    from .decisions.conformal import PredictionIntervals as PredictionIntervals
    from .decisions.shipped import ShippedModel as ShippedModel
    from .decisions.tuning import TunedThreshold as TunedThreshold
    from .engine.stopping import EarlyStopping as EarlyStopping
    from .evaluation import evaluate as evaluate
    from .learning_curve import compare_sizes as compare_sizes
    from .pooled_cv import PooledCV as PooledCV
    from .result import CVResult as CVResult
    from .result.comparison import Comparison as Comparison
    from .sklearn_api.drop_in import cross_val_score as cross_val_score
    from .sklearn_api.drop_in import cross_validate as cross_validate
    from .sklearn_api.search import PooledGridSearchCV as PooledGridSearchCV
    from .sklearn_api.search import PooledRandomizedSearchCV as PooledRandomizedSearchCV
    from .sources import from_counts as from_counts
    from .sources import from_predictions as from_predictions
    from .sources import load as load
    from .temporal.walk_forward import WalkForward as WalkForward

# Names load on first use, so that `cvagg --help` need not import scikit-learn or pandas.
_NAMES_BY_MODULE = {
    "comparison": ["compare"],
    "result.comparison": ["Comparison"],
    "sklearn_api.drop_in": ["cross_val_score", "cross_validate"],
    "evaluation": ["evaluate"],
    "learning_curve": ["compare_sizes"],
    "pooled_cv": ["PooledCV"],
    "result": ["CVResult"],
    "decisions.calibrating": ["Calibrated"],
    "decisions.shipped": ["ShippedModel"],
    "decisions.conformal": ["PredictionIntervals"],
    "decisions.tuning": ["TunedThreshold"],
    "core.steps": ["Rule"],
    "core.design": ["Finding"],
    "engine.stopping": ["EarlyStopping"],
    "blending": ["Blend", "blend"],
    "sklearn_api.search": ["PooledGridSearchCV", "PooledRandomizedSearchCV"],
    "sources": ["from_counts", "from_predictions", "load"],
    "temporal.walk_forward": ["WalkForward"],
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module 'cvagg' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
