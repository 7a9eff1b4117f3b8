"""Aligned text for a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

WIDTH = 100
MOST_CLASSES_SHOWN = 12


def number(value: float, digits: int = 4) -> str:
    """Write a score with fixed decimals where they suit it, and a dash for NaN."""
    if np.isnan(value):
        return "-"
    if value == 0 or 10.0 ** (1 - digits) <= abs(value) < 1e3:
        return f"{value + 0.0:.{digits}f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.2e}"


def printable(value: Any, most: int = 40) -> str:
    """Write a user's label on one line, with control characters spelled out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
    return text if len(text) <= most else f"{text[: most - 3]}..."


def grid(rows: Sequence[Sequence[str]]) -> str:
    """Align cells: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            c.rjust(w) if n else c.ljust(w)
            for n, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)


def paragraphs(lines: Iterable[str], bullet: str = "") -> str:
    """Wrap each line to the terminal's usual width."""
    indents = {"initial_indent": bullet, "subsequent_indent": " " * len(bullet)}
    return "\n".join(
        textwrap.fill(printable(line, 2000), WIDTH, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
        for line in lines
    )


def summary_cells(summary: pd.DataFrame, headlines: Sequence[str]) -> list[list[str]]:
    """Write out a summary under its header row. A star marks each metric's headline."""
    header = ["metric", "pooled ", "fold mean ", "std", "variance", "undefined"]
    rows = [header]
    for (name, row), headline in zip(summary.iterrows(), headlines, strict=True):
        marked = [
            number(row[key]) + ("*" if key == headline else " ") for key in ("pooled", "mean")
        ]
        spread = [number(row["std"]), number(row["var"], 6), f"{row['n_undefined']:.0f}"]
        rows.append([printable(name), *marked, *spread])
    return rows


def matrix_text(matrix: pd.DataFrame) -> str:
    """Write a confusion matrix, or say where to find one that is too large to read."""
    if len(matrix) > MOST_CLASSES_SHOWN:
        return f"For all {len(matrix):,} classes, see confusion_matrix() and class_report()."
    crossed = matrix.columns.name is not None
    header = ["true \\ predicted" if crossed else "label", *(printable(c, 16) for c in matrix)]
    whole = matrix.to_numpy().dtype.kind == "i"
    rows = [
        [printable(label), *(f"{cell:,}" if whole else f"{cell:,.2f}" for cell in cells)]
        for label, cells in zip(matrix.index, matrix.to_numpy(), strict=True)
    ]
    return f"Pooled confusion {'matrix' if crossed else 'counts'}\n{grid([header, *rows])}"
