"""The verdict on a change: from one data set to another, or from fewer training rows to more."""

from typing import Any

import numpy as np
import pandas as pd

from ..analysis.comparisons import ComparisonRecord
from .cells import number, span
from .document import Verbatim


def on_other_rows(
    order: list[Any], ranking: pd.DataFrame, pairs: pd.DataFrame, metric: str
) -> list[str]:
    """Say whether each result holds up to the first."""
    first, *others = order
    words = {1: "That is clearly better.", -1: "That is clearly worse.", 0: "That could be chance."}
    lines: list[str] = []
    for other in others:
        change, side = _change(ranking, pairs, first, other, "p_adjusted")
        lines.append(
            Verbatim(f"From {first} to {other}, {metric} {change} {words.get(side, '')}".strip())
        )
    adjusted = ", and Holm-adjusted" if others[1:] else ""
    return [*lines, f"The tests are unpaired, at the 5% level{adjusted}."]


def on_more_rows(
    record: ComparisonRecord, ranking: pd.DataFrame, pairs: pd.DataFrame, metric: str
) -> list[str]:
    """Say whether the last doubling helped, or the step that comes nearest to one."""
    rows, lines = record.training_rows, []
    complete: list[Any] = []
    for size, table in record.tables.items():
        if failed := table.folds.failed:
            fault = f"failed on {len(failed)} of {len(table.folds)} folds"
            lines.append(f"Size {size} is not tested, as it {fault}. {failed[min(failed)][:300]}")
        else:
            complete.append(size)
    if len(complete) < 2:
        return lines
    *smaller, most = complete
    half = min(smaller, key=lambda size: abs(np.log(2 * rows[size] / rows[most])))
    change, side = _change(ranking, pairs, half, most, "p_value")
    doubled = np.isclose(2 * rows[half], rows[most], rtol=0.1)
    step = "The last doubling" if doubled else "The last increase"
    words = {
        1: f"{step} still helped, so more data is likely to help too.",
        -1: f"{step} made it worse. Check whether the added rows are like those that are tested.",
        0: f"{step} brought no clear gain.",
    }
    start = f"From {rows[half]:,} to {rows[most]:,} training rows, {metric}"
    return [f"{start} {change} {words.get(side, '')}".strip(), *lines]


def _change(
    ranking: pd.DataFrame, pairs: pd.DataFrame, old: Any, new: Any, p_column: str
) -> tuple[str, Any]:
    """Describe a change. With it comes 1 for a clear gain, -1 for a clear loss, 0 or `None`."""
    pair = next(p for p in pairs.itertuples() if {p.model_a, p.model_b} == {old, new})
    scores, side = ranking["headline"].to_dict(), 1 if pair.model_a == new else -1
    text = f"goes from {number(scores[old])} to {number(scores[new])}."
    if np.isnan(p_value := getattr(pair, p_column)):
        return " ".join([text, "There is no test.", *pairs.attrs["reasons"]]), None
    low, high = sorted([side * pair.ci_low, side * pair.ci_high])
    ends = span(low, high, 4, 1e-4)
    return f"{text} The 95% interval of the change is {ends}.", side * int(p_value < 0.05)
