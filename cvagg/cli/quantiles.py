"""Predicted quantiles in a table: a line for each, or columns beside the point prediction."""

import re
from argparse import Namespace
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..core.columns import encode, joint_codes, read_numbers
from ..core.predictions import Predictions
from ..io.tables.table import InputTable, name_key
from .wording import translating

PROPHET_INTERVAL = 0.8  # its default `interval_width`, which its output does not record
PROPHET_NOTE = (
    "yhat_lower and yhat_upper are read as Prophet's default interval, of 80%. If you set "
    "interval_width, pass it as --interval."
)


def quantile_columns(
    header: list[str], roles: Mapping[str, list[str]], options: Namespace
) -> list[str]:
    """List the columns that hold any model's quantiles. --task regression leaves them out."""
    if options.task or "quantile" in roles or len(roles.get("true", ())) > 1:
        return []
    predictions = roles.get("pred", [] if "score" in roles else ["y_pred"])
    columns = [name for pred in predictions for name in _levels_of(header, pred, options).values()]
    if options.interval and not any(name_key(name).endswith("lower") for name in columns):
        raise ValueError("--interval needs columns named after --pred, with _lower and _upper.")
    return columns


def read_quantiles(
    table: InputTable, roles: Mapping[str, list[str]], alike: list[str], options: Namespace
) -> tuple[InputTable, dict[float, np.ndarray]]:
    """Return a table with one line for each forecast, and their quantiles, if any, by level."""
    pred, *_ = roles["pred"] or ["y_pred"]
    if "quantile" not in roles:
        columns = _levels_of(roles["quantile_columns"], pred, options)
        return table, {level: _finite(table, name) for level, name in sorted(columns.items())}
    lines, values = _lines_by_level(table, roles, alike), _finite(table, pred)
    return table.take(lines[min(lines)]), {level: values[own] for level, own in lines.items()}


def with_forecast(
    pooled: Predictions, table: InputTable, pred: list[str], options: Namespace
) -> Predictions:
    """Add the point prediction that stands beside the ends of an interval."""
    if [*map(name_key, pred)] == ["yhat"] and not options.interval:
        pooled = pooled.with_folds(notes=(PROPHET_NOTE,))
    return pooled.with_values("predict", _finite(table, pred[0])) if pred else pooled


def _levels_of(columns: Sequence[str], pred: str, options: Namespace) -> dict[float, str]:
    """Find the columns whose names declare them quantiles of a prediction, by level."""
    levels, stem = {}, re.escape(name_key(pred).removesuffix("-median"))
    interval = options.interval or (PROPHET_INTERVAL if stem == "yhat" else None)
    for name, key in zip(columns, map(name_key, columns), strict=True):
        # Nixtla writes "ARIMA-lo-80", which R turns into "ARIMA.lo.80".
        if match := re.fullmatch(rf"{stem}[-.]?(lo|hi)[-.]?(\d+(?:\.\d+)?)", key):
            levels[0.5 + float(match[2]) / (200 if match[1] == "hi" else -200)] = name
        elif interval and key in (f"{name_key(pred)}lower", f"{name_key(pred)}upper"):
            levels[0.5 + interval / (2 if key.endswith("upper") else -2)] = name
        elif stem == "ypred" and (match := re.fullmatch(r"quantile(0\.\d+|\de-\d+)", key)):
            levels[float(match[1])] = name  # as in CVResult.predictions
    return levels


def _lines_by_level(
    table: InputTable, roles: Mapping[str, list[str]], alike: list[str]
) -> dict[float, np.ndarray]:
    """Return the lines of each level, in one order of the forecasts.

    The lines of one forecast agree in the truth and in the columns `alike`. Where those do not
    tell the forecasts apart, every level must list them in the same order.
    """
    column, truth = roles["quantile"][0], pd.factorize(_finite(table, roles["true"][0]))[0]
    levels, level = encode(_finite(table, column), column)
    files = [] if table.files is None else [table.files.codes]
    forecast = joint_codes(truth, *map(table.codes, alike), *files)
    lines, is_even = np.argsort(level, kind="stable"), np.ptp(np.bincount(level)) == 0
    if not is_even or np.ptp(forecast[lines].reshape(len(levels), -1), axis=0).any():
        own = pd.Series(level).groupby(forecast)
        sizes = own.transform("size")
        odd = (sizes != len(levels)) | (own.transform("nunique") != len(levels))
        if odd.any():
            worst = np.argmax(odd * (1 + (sizes % len(levels) > 0)))  # not two that only look alike
            raise ValueError(
                f"The forecast at {table.place(worst)} needs one line for each of the "
                f"{len(levels):,} levels in {column!r}. If it has them, name each forecast with "
                "--id or --time. For several models, run cvagg compare with --model."
            )
        lines = np.lexsort((forecast, level))
    return dict(zip(levels.tolist(), np.split(lines, len(levels)), strict=True))


def _finite(table: InputTable, column: str) -> np.ndarray:
    """Read a column of numbers, and name the line of one that is missing or infinite."""
    numbers = table.numbers(column)
    with translating(table.place):
        return read_numbers(numbers, f"Column {column!r}")
