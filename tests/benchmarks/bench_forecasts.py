"""Scaled errors of many series, and errors by horizon."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from utilsforecast import losses

import cvagg
from cvagg.core import series

from .race import Race

N_SERIES, N_DAYS, SEASON = 10_000, 200, 7


def backtest(n_splits):
    """Return a result, and its predictions and the whole panel in utilsforecast's layout."""
    names, days = [f"shop {n}" for n in range(N_SERIES)], pd.date_range("2024", periods=N_DAYS)
    panel = pd.MultiIndex.from_product([names, days], names=["unique_id", "ds"]).to_frame(False)
    panel["y"] = np.random.default_rng(0).gamma(2, 10, len(panel))
    cv = cvagg.WalkForward(panel.ds, period="2 weeks", n_splits=n_splits)
    result = cvagg.evaluate(DummyRegressor(), panel[["y"]], panel.y, cv=cv, groups=panel.unique_id)
    table = result.predictions
    tested = panel.loc[table.index].assign(model=table.y_pred)
    if n_splits == 1:  # it is quicker without cut-offs
        return result, tested, panel.drop(table.index)
    return result, tested.assign(cutoff=table.fold.map(cv.describe().train_end)), panel


def by_series(result, name):
    series._HISTORIES.clear()  # or only the first call would sort the rows and find the scales
    return result.by("group", name)


def by_horizon(tested):
    return losses.mae(tested[["y", "model"]].assign(unique_id=tested.ds - tested.cutoff), ["model"])


def races():
    for n_splits in 1, 5:
        result, tested, panel = backtest(n_splits)
        theirs = {
            f"mase_{SEASON}": partial(losses.mase, tested, ["model"], SEASON, panel),
            f"rmsse_{SEASON}": partial(losses.rmsse, tested, ["model"], SEASON, panel),
        }
        for name, call in theirs.items():
            work = f"{name} by series, 10,000 x 200 days, {n_splits} fold{'s' * (n_splits > 1)}"
            yield Race(work, "utilsforecast", partial(by_series, result, name), call, goal=2)
    smape = partial(losses.smape, tested, ["model"])
    for form, ours in {"pooled": result.pooled, "by series": partial(result.by, "group")}.items():
        work = f"smape of the same, 5 folds, {form}"
        yield Race(work, "utilsforecast", partial(ours, "smape"), smape, goal=2)
    yield Race(
        "mae of the same, 5 folds, by horizon",
        "utilsforecast",
        partial(result.by, "horizon", "mae"),
        partial(by_horizon, tested),
        goal=2,
    )
