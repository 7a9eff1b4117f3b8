"""Refuse a table that holds several models' predictions, where one model's are expected."""

import numpy as np
import pandas as pd

from ..core.columns import encode, first_repeated, joint_codes, nested_in, show
from ..io.tables.table import InputTable, TableFile, join_tables, name_key
from .roles import Roles, columns_of

# Columns without a role that may show stacked models. pandas and R write an index as one of these.
ID_HINTS = ("id", "", "Unnamed: 0", "__index_level_0__")
MODEL_HINTS = ("model", ".config", "quantile")


def refuse_stacked_models(table: InputTable, roles: Roles, files: dict[str, TableFile]) -> None:
    """Refuse a table that tests a row twice in one fold, and name the columns that tell why."""
    spare = {} if "group" in roles else table.columns.keys() - columns_of(roles)
    hints = [name for name in ID_HINTS + MODEL_HINTS if name in spare and _recurs(table, name)]
    if "id" not in roles and not hints:
        return
    row = _rows_in_folds(table, roles, hints)
    if (again := first_repeated(row)) is None:
        return
    # One hint is believed only if all rows recur equally often. After a race they do not.
    has_both = {*hints} & {*ID_HINTS} and {*hints} & {*MODEL_HINTS}
    if "id" not in roles and not has_both and pd.Series(row).value_counts().nunique() > 1:
        return
    settings = _model_settings(pd.factorize(row)[0], files, columns_of(roles))
    if "quantile" in map(name_key, settings):
        fix = "If each line holds one quantile, pass --quantile quantile."
    elif settings:
        fix = (
            f"The rows differ in {show(settings)}. To compare such models, run cvagg compare with "
            f"--model {' '.join(settings)}."
        )
    elif "id" in roles:
        fix = f"The id {roles['id'][0]!r} must name each row."
    else:
        return
    raise ValueError(
        f"One row is tested at {table.place(np.argmax(row == row[again]))}, and again at "
        f"{table.place(again)}. {fix} For repeats, pass --fold or --repeat. If such rows only "
        "belong together, use --group."
    )


def _recurs(table: InputTable, name: str) -> bool:
    """Whether a column's first cell comes again. That quickly clears most tables."""
    first = table.columns[name][0]
    return first.as_py() != "" and table.columns[name][1:].index(first).as_py() >= 0


def _rows_in_folds(table: InputTable, roles: Roles, hints: list[str]) -> np.ndarray:
    """Give one code to the lines that test one row in one fold."""
    design = [*map(table.codes, columns_of(roles, "model", "time", "repeat", "fold", "quantile"))]
    design += [] if table.files is None else [table.files.codes]
    if "id" in roles:
        return joint_codes(encode(table.names(roles["id"][0], are_ids=True), "id")[1], *design)
    alike, hint = joint_codes(table.codes(roles["true"][0]), *design), table.codes(hints[0])
    if hints[0] in ID_HINTS:
        return joint_codes(alike, hint)
    # Without ids, lines with the same truth and fold are paired in the order that each model has.
    return joint_codes(alike, pd.Series(alike).groupby([alike, hint]).cumcount().to_numpy())


def _model_settings(row: np.ndarray, files: dict[str, TableFile], used: list[str]) -> list[str]:
    """Find one column without a role, or else several, whose values tell a row's tests apart."""
    header = next(iter(files.values())).header
    spare = [name for name in header if name_key(name) not in map(name_key, ["", *used])]
    others = join_tables({path: file.read(used[:1], spare) for path, file in files.items()})
    columns = {name: others.codes(name) for name in spare if name in others.columns}
    tests = np.bincount(row).max()
    varying = [n for n in columns if columns[n].max() < tests and not nested_in(row, columns[n])]
    for names in filter(None, [*([name] for name in varying), varying]):
        model = joint_codes(*(columns[name] for name in names))
        if len(pd.unique(model)) == tests and first_repeated(joint_codes(row, model)) is None:
            return names
    return []
