"""How far a score differs from site to site, and what a new site can expect."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..core.columns import show
from ..core.predictions import Predictions
from ..inference.intervals import check_level, interval_of, uncertainty_of, widest_spread
from ..inference.random_effects import random_effects
from ..inference.variance import variance_factor
from ..metrics.metric import Metric, gradient
from .subgroups import divided, parts_with_intervals

FEWEST_SITES = 3


def _unbounded_scale(metric: Metric) -> tuple[str, Callable[..., Any], Callable[..., Any]]:
    """Name a scale on which the metric's errors can be normal, with the maps to it and back."""
    low, high = metric.bounds
    if np.isfinite(high - low):
        return (
            "logit",
            lambda x: np.log((x - low) / (high - x)),
            lambda z: low + (high - low) * expit(z),
        )
    if np.isfinite(low):
        return "log", lambda x: np.log(x - low), lambda z: low + np.exp(z)
    if np.isfinite(high):
        return "log", lambda x: -np.log(high - x), lambda z: high - np.exp(-z)
    return "identity", np.positive, np.positive


def heterogeneity(
    table: Predictions, metric: Metric, key: Any, level: float = 0.95
) -> tuple[pd.Series, pd.DataFrame]:
    """Return the random-effects summary, and each site's score and interval.

    The summary's `attrs["left_out"]` says for each site that it lacks why it does.
    """
    check_level(level)
    metric.require_predictions("each site")
    index, segments = divided(table, key)
    scale, forward, back = _unbounded_scale(metric)
    sites = np.full((len(index), 5), np.nan)
    reasons = ["A single group, or no weight, gives no interval."] * len(index)
    for site, part in parts_with_intervals(table, segments):
        own = uncertainty_of(part, metric)
        low, high, reasons[site] = interval_of(own, level)
        if own.influence is None or reasons[site]:
            continue
        # A perfect score is infinite on the scale, so it gets the usual half count on each side.
        at = metric.sign * own.influence.smoothed if own.headline in metric.bounds else own.headline
        slope = gradient(forward, np.array([[at]])).item()
        factor = slope**2 * variance_factor((part, metric))
        variance = factor * widest_spread(part, metric, own.influence, level).variance
        sites[site] = own.headline, low, high, forward(at), variance
    left_out = {name: why for name, why in zip(index.tolist(), reasons, strict=True) if why}
    values, variances = sites[~np.isnan(sites[:, 0]), 3:].T
    if len(values) < FEWEST_SITES:
        raise ValueError(
            f"Heterogeneity takes at least {FEWEST_SITES} sites with a score, and there are "
            f"{len(values)}. {without_score(left_out, metric.name)}".strip()
        )
    summary = random_effects(values, variances, level).rename(metric.name)
    summary.update(back(summary.drop(["tau", "i_squared"])))
    summary.attrs = {"scale": scale, "left_out": left_out}
    return summary, pd.DataFrame(sites[:, :3], index, ["headline", "ci_low", "ci_high"])


def without_score(left_out: Mapping[Any, str], metric: str) -> str:
    """Name the sites that were left out for each reason."""
    return " ".join(
        f"Not counted for {metric}: {show([s for s in left_out if left_out[s] == why], 20)}. {why}"
        for why in dict.fromkeys(left_out.values())
    )
