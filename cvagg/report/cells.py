"""Numbers and names as they are written in every format."""

from collections.abc import Iterable

import numpy as np

LONGEST_NAME = 200
LONGEST_SENTENCE = 2000


def number(value: float, digits: int = 4, least: float = 1e-3) -> str:
    """Write a score with fixed decimals from `least` up, and a dash for NaN."""
    if np.isnan(value):
        return "-"
    if value == 0 or least <= abs(value) < 1e3:
        return f"{value:z.{digits}f}"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.2e}"


def span(low: float, high: float, digits: int = 3, least: float = 1e-3) -> str:
    """Write an interval, or a dash if there is none."""
    return "-" if np.isnan(low) else " to ".join(number(end, digits, least) for end in (low, high))


def estimate(value: float, low: float, high: float) -> str:
    """Write "0.76 (0.63 to 0.85)", with other decimals where two are too few or too many."""
    size = np.nanmax(np.abs([0, value, low, high]))
    short_of_one = 1 - value if 0.995 <= value < 1 and not high > 1 else 0  # "1.00" is perfect
    two_digits = (size if low <= 0 else abs(value)) / 10  # a difference may be next to nothing
    steps = [step for step in (high - low, two_digits, short_of_one) if 0 < step < 0.01]
    digits = min(6, int(np.ceil(-np.log10(min(steps, default=0.01)))))
    if size >= 10 and high - low >= 1:
        digits = int(high - low < 10)
    least = 0 if size >= 1e-4 else 1
    interval = "" if np.isnan(low) else f" ({span(low, high, digits, least)})"
    return number(value, digits, least) + interval


def p_value(p: float) -> str:
    """Write a p-value, which is never shown as 0."""
    return "< 0.0001" if p < 1e-4 else number(p, least=1e-4)


def printable(value: object, most: int = LONGEST_NAME) -> str:
    """Write a user's label on one line, with control characters spelled out."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
    return text if len(text) <= most else f"{text[: most - 3]}..."


def count_of(count: float, noun: str) -> str:
    """Write "1 fold" or "1,200 folds"."""
    plural = f"{noun}es" if noun.endswith("s") else f"{noun}s"
    return f"{count:,.0f} {noun if count == 1 else plural}"


def listed(names: Iterable[object]) -> str:
    """Write "a, b and c"."""
    *first, last = map(str, names)
    return f"{', '.join(first)} and {last}" if first else last
