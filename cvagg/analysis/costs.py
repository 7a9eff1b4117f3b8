"""Prices of right and wrong decisions, and the metric `cost_per_row`."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..core.columns import read_numbers, show
from ..core.counts import CELLS
from ..core.predictions import Predictions
from ..core.types import PerRow
from ..metrics.catalogue import cost_name
from ..metrics.metric import Metric
from ..metrics.scoring import Record

Cost = Mapping[str, float | PerRow]
OUTCOMES = "a true alarm", "a false alarm", "a miss", "a true negative"  # as in CELLS


class Priced(NamedTuple):
    """A table with any prices for each row, the metric of their mean, and a sentence on them."""

    table: Predictions
    metric: Metric
    words: str


def priced(table: Predictions, cost: Cost, *, sole_goal: bool = False) -> Priced:
    """Price a binary table. The `sole_goal` of a search must hold it back from both sides."""
    if not table.task.is_binary:
        raise ValueError(
            f"A cost is for two classes, and this task is {table.task.name}. To price one class "
            "against the rest, use tune_threshold(cost=..., pos_label=...)."
        )
    given = {str(k).lower(): v for k, v in cost.items()} if isinstance(cost, Mapping) else {}
    if not given or not set(given) <= set(CELLS):
        raise ValueError(f"cost must price some of {show(CELLS)}, as in {{'fp': 1, 'fn': 10}}.")
    prices = [_read_price(table, given.get(cell, 0), f"cost[{cell!r}]") for cell in CELLS]
    (tp, fp, fn, tn), by_row = prices, any(map(np.ndim, prices))
    is_positive = table.is_class(table.task.scored) if by_row else np.array([True, False])
    right, wrong = np.where(is_positive, tp, tn), np.where(is_positive, fn, fp)
    _check_errors(wrong - right, is_positive, sole_goal)
    table = replace(table, cost=np.column_stack([right, wrong]) if by_row else None)
    metric = Record(table, {}, {}).metric("cost_per_row" if by_row else cost_name(np.array(prices)))
    each = map(_in_words, prices, [is_positive, ~is_positive] * 2, OUTCOMES)
    words = f"{', and '.join(filter(None, each)).capitalize()}."
    return Priced(table, replace(metric, name="cost_per_row"), words)


def _read_price(table: Predictions, price: float | PerRow, name: str) -> float | np.ndarray:
    if isinstance(price, Real) and np.isfinite(float(price)):
        return float(price)
    if np.ndim(price) != 1:
        raise ValueError(f"{name} must be a finite number, or one for each row of the input.")
    return read_numbers(price, name).astype(np.float64)[table.align(price, name)]


def _check_errors(extra: np.ndarray, is_positive: np.ndarray, sole_goal: bool) -> None:
    """Refuse prices under which errors do no harm. `extra` is what being wrong adds."""
    if not extra.any():
        raise ValueError("cost is the same whatever is predicted. Give an error a price.")
    sides = {"misses": extra[is_positive], "false alarms": extra[~is_positive]}
    harmless = {errors: own for errors, own in sides.items() if len(own) and own.max() <= 0}
    if any(own.any() for own in harmless.values()):
        raise ValueError("cost rewards wrong predictions. Give a gain as a negative price.")
    if sole_goal and harmless:
        raise ValueError(
            f"cost makes {next(iter(harmless))} free, so the cheapest cut-off would ignore the "
            "model. Price both 'fp' and 'fn', or add a limit such as top or min_recall."
        )


def _in_words(price: float | np.ndarray, possible: np.ndarray, outcome: str) -> str:
    if not isinstance(price, np.ndarray):
        return f"{outcome} costs {price:,.12g}" if price else ""
    if not price[possible].any():
        return ""
    return f"{outcome} costs {float(f'{price[possible].mean():.3g}'):,.12g} on average"
