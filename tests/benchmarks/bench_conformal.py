"""Prediction intervals for new rows, fits included."""

from functools import partial

from .conformal import MODELS, halves, mapie, ours
from .race import Race


def races():
    for name in ("SaratogaHouses", "deliveries"):
        X, y, new, _ = halves(name)
        for label, model in MODELS.items():
            sides = (partial(method, model, X, y, new) for method in (ours, mapie))
            yield Race(f"90% intervals, {label}, {len(y):,} rows", "MAPIE's CV+", *sides, 3)
