"""An untidy panel of daily series, and a backtest on it."""

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import cvagg

SIX_DAYS = 6


def panel(seed=0):
    """Shuffled rows of shops that differ in size. Some have gaps, one opens late, one is flat."""
    rng = np.random.default_rng(seed)
    days = pd.date_range("2024-01-01", periods=8 * SIX_DAYS)
    shops = pd.MultiIndex.from_product([["big", "flat", "gaps", "late", "small"], days])
    data = shops.to_frame(index=False, name=["shop", "day"])
    data["x"] = rng.normal(size=len(data))
    size = data.shop.map({"big": 30, "flat": 0, "gaps": 3, "late": 2, "small": 0.5})
    data["y"] = 1 + size * (data.x + rng.normal(size=len(data)))
    data["weight"] = rng.integers(0, 4, len(data)) / 2
    missing = (data.shop == "gaps") & (rng.random(len(data)) < 0.3)
    missing |= (data.shop == "late") & (data.day < days[29])
    return data[~missing].sample(frac=1, random_state=seed)


def folds_of(data, **options):
    return cvagg.WalkForward(data.day, period=f"{SIX_DAYS} days", n_splits=5, **options)


def backtest(data, model=None, **options):
    options = {"cv": folds_of(data), "groups": data.shop, **options}
    return cvagg.evaluate(model or Ridge(), data[["x"]], data.y, **options)
