"""A plan's folds again, with smaller training sets that lie one within another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..core.rows import Rows
from ..core.splits import Bins, RowOrder, RowStore, Split, kept_splits
from .plan import Plan


def smaller_plans(plan: Plan, sizes: Sequence[float]) -> list[Plan]:
    """Return a plan for each size: a share of each fold's training rows, or a whole number."""
    rows, task, n_rows = plan.rows, plan.rows.task, len(plan.rows)
    by_time = None if rows.time is None else RowOrder.by(rows.steps)
    bins, store, strata = Bins(n_rows, by_time), RowStore(n_rows), _strata(rows)
    # Each fold draws on its own. One draw for all would be luck that no interval could see.
    rng, parts = np.random.default_rng(0), []
    for split in plan.splits:
        train, test = split.train, split.test
        if plan.folds.temporal:  # rows of one time are taken at random
            places = np.lexsort((rng.random(len(train)), -rows.steps[train])).argsort()
        else:
            places = _places(strata[train], None if rows.group is None else rows.group[train], rng)
        for size in sizes:
            count = size if isinstance(size, int) else max(round(size * len(train)), 1)
            own = train[places < count]
            lacks = np.delete(task.labels, rows.truth[own]) if task.has_classes else ()
            parts.append((Split.of(own, test, n_rows, by_time, store), bins.percent(own), lacks))
    plans = []
    for start in range(len(sizes)):
        splits, trained, lacking = map(list, zip(*parts[start :: len(sizes)], strict=True))
        folds = replace(
            plan.folds,
            # Over time, all sizes keep the whole past, so that MASE has one scale for them all.
            splits=plan.folds.splits if plan.folds.temporal else kept_splits(splits),
            layout=np.stack([trained, np.asarray(plan.folds.layout)[:, 1]], axis=1),
            unseen={fold: labels for fold, labels in enumerate(lacking) if len(labels)},
        )
        plans.append(replace(plan, splits=splits, folds=folds).with_probes())
    return plans


def _strata(rows: Rows) -> np.ndarray:
    """Give each row the rank of its class, or of its rarest label, from the rarest."""
    if rows.task.has_classes:
        return np.bincount(rows.truth).argsort().argsort()[rows.truth]
    if rows.task.is_multilabel:
        ranks = rows.truth.sum(axis=0).argsort().argsort()
        return np.where(rows.truth, ranks, len(ranks)).min(axis=1)
    return np.zeros(len(rows), dtype=np.intp)


def _places(strata: np.ndarray, group: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Shuffle rows, or whole groups, so that every prefix holds each stratum's share.

    Return the place of each row, or of the middle of its group. The first one's is 0.
    """
    unit = np.arange(len(strata)) if group is None else pd.factorize(group)[0]
    unit = rng.permutation(unit.max() + 1)[unit]
    sizes = np.bincount(unit)
    stratum = np.full(len(sizes), strata.max())
    np.minimum.at(stratum, unit, strata)  # a group goes with its rarest class
    before = pd.Series(sizes).groupby(stratum).cumsum().to_numpy() - sizes
    order = np.argsort(before / np.bincount(stratum, sizes)[stratum], kind="stable")
    places = np.zeros(len(sizes))
    places[order[1:]] = (np.cumsum(sizes[order]) - sizes[order] / 2)[1:]
    return places[unit]
