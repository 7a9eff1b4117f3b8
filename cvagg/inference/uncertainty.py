"""What intervals and paired tests start from: a headline and its influence."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from ..core.predictions import Predictions
from ..metrics import assessment
from ..metrics.calibration import Recalibration
from ..metrics.kinds import CountMetric, MeanMetric, Metric, RankMetric, Recorded
from .influence import Influence, of_counts, of_means
from .placements import SLOPES, of_ranks
from .resampling import of_any

FEWEST_UNITS = 3


class Uncertainty(NamedTuple):
    """A model's headline and its influence, which serves any number of paired tests."""

    table: Predictions
    metric: Metric
    headline: float
    influence: Influence | None = None
    reason: str = ""  # why there is no influence


def check_level(level: float) -> None:
    """Refuse a confidence level that is not a share."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def uncertainty_of(
    table: Predictions, metric: Metric, headline: float | None = None, *, aligned: bool = True
) -> Uncertainty:
    """Find how far each prediction moves the headline. A paired test needs it `aligned`."""
    headline = assessment.headline(table, metric) if headline is None else headline
    if reason := _obstacle(table, metric, headline):
        return Uncertainty(table, metric, headline, reason=reason)
    found = by_formula(table, metric, headline, aligned) or of_any(table, metric, headline)
    if isinstance(found, str):
        return Uncertainty(table, metric, headline, reason=found)
    return Uncertainty(table, metric, headline, found)


def by_formula(
    table: Predictions, metric: Metric, headline: float, aligned: bool = True
) -> Influence | None:
    """Take the influence from the slopes of the metric's formula, if it has any."""
    if isinstance(metric, CountMetric):
        return of_counts(table, metric, aligned)
    if isinstance(metric, MeanMetric):
        return of_means(table, metric, aligned)
    if isinstance(metric, RankMetric) and metric.formula in SLOPES:
        return of_ranks(table, metric, headline, aligned)
    if isinstance(metric, Recalibration):
        return Influence(metric.influence(table), headline)
    return None


def _obstacle(table: Predictions, metric: Metric, headline: float) -> str:
    if isinstance(metric, Recorded):
        return "Only its scores were kept, so it cannot be scored on parts of the rows."
    # An average over classes stays meaningful when some of its parts are 0/0.
    single = isinstance(metric, CountMetric) and metric.average not in ("macro", "weighted")
    if not np.isfinite(headline) or (single and metric.score(table, table.pool).undefined[0]):
        return "The score is undefined on these predictions."
    if (design := table).n_units >= FEWEST_UNITS:
        return ""
    units = "time folds that do not overlap" if design.overlaps else f"{design.unit}s"
    return f"It takes at least {FEWEST_UNITS} {units}, and this result has {int(design.n_units)}."
