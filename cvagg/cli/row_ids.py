"""Rows by their ids: explain why some recur, and pair those of two tables."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..core.columns import encode, first_repeated, joint_codes, plain, show
from ..io.tables.cells import Cells
from ..io.tables.table import Table


def refuse_recurring(keys: pd.DataFrame, table: Table, others: Callable[[], Cells]) -> None:
    """Refuse a row that recurs with the same id, repeat and fold, and name the column to blame."""
    key = joint_codes(*(encode(own, "key")[1] for _, own in keys.items()))
    if (row := first_repeated(key)) is None:
        return
    cells, key = others(), pd.factorize(key)[0]
    most = np.bincount(key).max()
    columns = {name: pd.factorize(cells.segments(name))[0] for name in cells.table.columns}

    def left_by(names: list[str]) -> int:
        return int(pd.Index(joint_codes(key, *(columns[n] for n in names))).duplicated().sum())

    # A model's name or setting takes a value for each test of the row, and no more.
    few = [name for name in columns if columns[name].max() < most and left_by([name]) < left_by([])]
    cause = next(([name] for name in few if not left_by([name])), few)
    fix = "Give --id a column that names each row. If such rows belong together, use --group."
    if cause and not left_by(cause):
        fix = (
            f"The rows differ in {show(cause)}. To compare such models, run cvagg compare with "
            f"--model {' '.join(cause)}. For repeats of one model, pass --repeat."
        )
    elif len(keys.columns) == 1:
        fix += " If they were tested again, pass --fold or --repeat."
    raise ValueError(f"{_spelt_out(keys, row)} occurs again at {table.place(row)}. {fix}")


def order_like(first: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """Return the order of rows in which `keys` agree with those of the first model."""
    fix = "Compare predictions for the same rows."
    if len(first) != len(keys):
        counts = [f"{len(k):,} rows of {k.iloc[:, 0].nunique():,} ids" for k in (keys, first)]
        raise ValueError(f"It has {counts[0]}, but the first model has {counts[1]}. {fix}")
    # Folds may go by other names in each table, so they count only where ids alone recur.
    width = next(
        n for n in range(1, first.shape[1] + 1) if not first.iloc[:, :n].duplicated().any()
    )
    wanted, own = (pd.MultiIndex.from_frame(k.iloc[:, :width]) for k in (first, keys))
    if not own.is_unique or own.nlevels < width:
        raise ValueError(f"Its rows recur in another way than those of the first model. {fix}")
    if (absent := (order := own.get_indexer(wanted)) < 0).any():
        missing = _spelt_out(first.iloc[:, :width], int(absent.argmax()))
        raise ValueError(f"It lacks {missing}. {fix}")
    return order


def _spelt_out(keys: pd.DataFrame, row: int) -> str:
    return ", ".join(f"{name.lstrip('-')} {plain(own.iloc[row])!r}" for name, own in keys.items())
