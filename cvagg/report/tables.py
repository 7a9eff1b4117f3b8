"""DataFrames as the tables of a document."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from .cells import LONGEST_SENTENCE, estimate, number, p_value, printable, span
from .document import Column, Table, names, numbers

HEADLINE = ["headline", "ci_low", "ci_high"]


def estimates(header: object, frame: pd.DataFrame, metric: str | None = None) -> Column:
    """Write scores with their intervals: a summary's headlines, or one metric of `by`."""
    parts = [metric, f"{metric}_low", f"{metric}_high"] if metric else HEADLINE
    return Column(printable(header), [estimate(*row) for row in frame[parts].to_numpy()])


def summary(frame: pd.DataFrame) -> Table:
    """Write a result's summary, or a comparison's ranking."""
    failed = frame.index[frame["n_failed"] > 0] if "rank" in frame and "n_failed" in frame else []
    labels = [printable(name) + (" (partial)" if name in failed else "") for name in frame.index]
    rows = frame[HEADLINE].to_numpy()
    intervals = [span(low, high, 4 if 0 < abs(value) < 0.01 else 3) for value, low, high in rows]
    columns = [
        Column(frame.index.name, labels, "name"),
        Column("headline", [*map(number, frame["headline"])], "headline"),
        Column("95% interval", intervals),
    ]
    if frame.index.name == "size":
        columns.insert(1, numbers("training rows", frame["training_rows"], _count))
    # The other columns say nothing where there is one fold, and its score is defined.
    by_fold = frame["std"].notna() | (frame["mean"] != frame["headline"])
    if by_fold.any() or frame["n_undefined"].any():
        columns += [
            numbers("pooled", frame["pooled"]),
            numbers("fold mean", frame["mean"]),
            numbers("variance", frame["var"], _variance),
        ]
    if frame["n_undefined"].any():
        columns.append(numbers("folds with 0/0", frame["n_undefined"], str))
    return Table(columns)


def confusion_matrix(matrix: pd.DataFrame) -> Table:
    """Write true classes against predicted ones, or each label's four counts."""
    corner, counts = "true \\ predicted" if matrix.columns.name else "label", matrix.to_numpy()
    columns = [numbers(label, column, _count) for label, column in matrix.items()]
    return Table([names(corner, matrix.index), *columns], np.sqrt(counts / (counts.max() or 1)))


def classes(report: pd.DataFrame) -> Table:
    """Write a class report."""
    scores = [
        numbers("fold mean" if name.endswith("_mean") else name, report[name])
        for name in report.columns.drop("support")
    ]
    support = numbers("support", report["support"], _count)
    return Table([names("class", report.index), *scores, support])


def pairs(frame: pd.DataFrame) -> Table:
    """Write the paired tests of a comparison."""
    intervals = [span(low, high, 4, 1e-4) for low, high in frame[["ci_low", "ci_high"]].to_numpy()]
    columns = [
        names("model a", frame["model_a"]),
        names("model b", frame["model_b"]),
        numbers("a - b", frame["difference"], partial(number, least=1e-4)),
        Column("95% interval", intervals),
        numbers("p", frame["p_value"], p_value),
        numbers("p, adjusted", frame["p_adjusted"], p_value),
    ]
    return Table(columns)


def subgroups(frame: pd.DataFrame, header: object = None, scores: Sequence[Column] = ()) -> Table:
    """Write what `by` returned with intervals: the sizes, and its scores or else these."""
    metrics = [name for name in frame if f"{name}_low" in frame and f"{name}_high" in frame]
    scores = scores or [estimates(name, frame, name) for name in metrics]
    headers = {"n_rows": "rows", "n_groups": "groups"}
    rows, *sizes = (
        numbers(headers.get(name, f"class {name[2:]}"), frame[name], _count)
        for name in frame
        if name.startswith("n_") and frame[name].dtype.kind == "i"
    )
    # The counts of many classes must not push the scores out of sight.
    columns = [*sizes, *scores] if len(sizes) <= 3 else [*scores, *sizes]
    return Table([_index(frame, header), rows, *columns], may_split=True)


def plain(frame: pd.DataFrame, column: Callable[..., Column]) -> Table:
    """Write any table as it is, in columns of `names` or of `numbers`."""
    return Table([_index(frame), *(column(name, cells, _cell) for name, cells in frame.items())])


def _index(frame: pd.DataFrame, header: object = None) -> Column:
    levels = ", ".join(str(name) for name in frame.index.names if name is not None)
    return names(levels if header is None else header, frame.index, _row_name)


def _row_name(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return printable(", ".join("(missing)" if pd.isna(part) else str(part) for part in parts))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if np.isnan(value) else f"{value:.6g}"
    return printable(value, LONGEST_SENTENCE)


def _count(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _variance(value: float) -> str:
    """Write a variance, which is in squared units and so is often huge or tiny."""
    return f"{value:.2e}" if value >= 1e4 else number(value, 6 if value < 1 else 2, least=1e-6)
