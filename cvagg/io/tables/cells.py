"""What the text of a cell means: a number, a time, a label, or a slip that is none of these."""

import difflib
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# By decimal mark. The other mark, a space or an apostrophe may set thousands apart.
NUMBER = {
    mark: rf"^[+-]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d{1,3}| ?%)?$"
    for mark, other in [(".", ","), (",", ".")]
}
_PLAIN_NUMBER = r"[+-]?\d+(\.\d*)?"
CODE = r"^[+-]?(0\d|\d{16,}$)"  # as a number it would lose its zeros or its last digits
MISSING = (
    r"(?i)^(n\.?/?a\.?|<na>|nan|nat|null|none|nil|missing|undefined|\\n|\?+|-{2,}|\."
    "|\N{EN DASH}|\N{EM DASH}"
    r"|#(n/a|(value|ref|num|null|div/0)!|name\?))$"
)
NUMBER_OR_TRUTH = r"(?i)^(true|false|[+-]?[\d.,]*\d[.,]?)$"
TRUTH_VALUES = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}
# Spaces and marks that make no other label, unlike those of "A-", "1.5" and "1_23".
_MEANINGLESS = r"""['"]|(?<!\d)[\s_]|[\s_](?!\d)|(?<=[^\W\d])(-(?=[^\W\d])|[.!]+$)"""
# A label is common with this share of a column's rows, or this part of a typical class's.
COMMON_SHARE, COMMON_PART = 0.05, 0.25
# Among classes that all have many cells, a near twin with a cell or two is a typing error.
MOST_TYPOS, MANY_CELLS = 2, 20


def matches(texts: Any, pattern: str) -> np.ndarray:
    """Mark the cells in which a regular expression is found."""
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def tidy(texts: Any) -> Any:
    """Drop differences that nobody can see: outer spaces, kinds of space, forms of accent."""
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        full_width = matches(texts, "^[\uff0b-\uff0e\uff10-\uff19]+$")  # digits and signs
        forms = np.where(full_width, "NFKC", "NFC").tolist()
        texts = pa.array([*map(unicodedata.normalize, forms, texts.to_pylist())])
        texts = pc.replace_substring_regex(texts, r"\p{Zs}", " ")
        texts = pc.replace_substring_regex(texts, "^ *\N{MINUS SIGN}(\\d)", r"-\1")
    return pc.utf8_trim(texts, " \t\r\n\0\ufeff\u200b")


def evident_mark(texts: Any) -> str | None:
    """Return the decimal mark that more cells are numbers with. "1,234" speaks for neither."""
    point, comma = (matches(texts, NUMBER[mark]).sum() for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def parse_numbers(texts: Any, mark: str) -> np.ndarray:
    """Return numbers, and NaN for other text."""
    texts = pc.if_else(pc.match_substring_regex(texts, NUMBER[mark]), texts, "nan")
    texts = pc.replace_substring_regex(texts, "[,. ']".replace(mark, ""), "")  # thousands
    texts = pc.replace_substring(pc.replace_substring(texts, mark, "."), "%", "e-2")
    return texts.cast(pa.float64()).to_numpy(zero_copy_only=False)


def truth_values(texts: pa.Array) -> np.ndarray | None:
    """Return booleans, if all cells are such."""
    values = [TRUTH_VALUES.get(text.lower()) for text in texts.to_pylist()]
    return None if None in values else np.array(values)


def time_formats(example: str) -> list[str]:
    """List the layouts that a time may be in. Nobody writes year-day-month or month.day."""
    # pandas knows a 12-hour clock only at an hour that a 24-hour clock writes the same way.
    example = re.sub(r"(?i)\d\d?((:\d\d)+(\.\d+)? ?)[ap]m", r"11\1AM", example)
    with warnings.catch_warnings(action="ignore"):  # pandas warns when only one order fits
        guesses = {pd.tseries.api.guess_datetime_format(example, first) for first in (False, True)}
    layouts = {g for g in guesses if g and not re.match(r"%Y.?%d|%m\.%d", g)}
    layouts |= {layout.replace("%B", "%b") for layout in layouts}  # "May" is both
    return sorted(layouts) or ["%Y-%m-%d"]


def find_label(text: str, labels: Sequence[Any]) -> Any:
    """Return the label that a user means by this text, or else the text."""
    typed = tidy(pa.array([text]))
    if len(labels) and isinstance(labels[0], str):
        return spelt_as(pa.array(list(labels)), typed)[0].as_py()
    value = TRUTH_VALUES.get(typed[0].as_py().lower(), _exact_value(typed[0].as_py()))
    if value is None:
        return text
    return float(value) if value % 1 else int(value)


def spelt_as(truth: pa.Array, predicted: pa.Array) -> pa.Array:
    """Spell a predicted "1.0" or "1" as the truth spells that number, if it has one spelling."""
    numbers = {*truth.filter(matches(truth, f"^{_PLAIN_NUMBER}$")).to_pylist()}
    n_spellings = Counter(map(_exact_value, numbers))
    only = {_exact_value(text): text for text in numbers if n_spellings[_exact_value(text)] == 1}
    return pa.array([only.get(_exact_value(text), text) for text in predicted.to_pylist()])


def _exact_value(text: str) -> Decimal | None:
    return Decimal(text) if re.fullmatch(_PLAIN_NUMBER, text) else None


def odd_labels(columns: Sequence[pd.Categorical]) -> Iterator[tuple[str, str]]:
    """Yield each label of the truth or the predictions that looks like a slip, and its fault."""
    counts = [column.value_counts() for column in columns]
    table = pd.concat(counts, axis=1, ignore_index=True).fillna(0)
    total = table.sum(axis=1).sort_values(ascending=False, kind="stable")
    words = [label for label in total.index if not re.match(NUMBER_OR_TRUTH, label)]
    frequent = total.index[total > MOST_TYPOS]
    frequent = frequent if total[frequent].min() >= MANY_CELLS else []
    dashes = [] if "+" in total else ["-"]  # beside "+", "-" is a class
    for label, usual in usual_spellings(total[words]):
        meant = _resembled(label, frequent) if total[label] <= MOST_TYPOS else None
        faults = {
            f"is another spelling of {usual!r}": usual != label,
            "looks like a missing value": re.match(MISSING, label) or label in dashes,
            "is a word, and the other labels are not": len(words) < len(total) / 2,
            "is neither of the two true classes": len(counts[0]) == 2 and label not in counts[0],
            f"may be a slip for {meant!r}": meant,
        }
        if fault := next(filter(faults.get, faults), None):
            enough = np.fmin(COMMON_SHARE * table.sum(), COMMON_PART * table.drop(label).median())
            is_rare = (table.loc[label] < enough.clip(lower=1)).any()
            # "a" and "A" may be two classes. "yes" and "Yes" are not, however many rows each has.
            if is_rare or (usual != label and len(label) > 1):
                yield label, fault


def usual_spellings(counts: pd.Series) -> Iterator[tuple[str, str]]:
    """Pair each label with the commonest that differs from it only in case, spaces or marks."""
    usual: dict[str, str] = {}
    for label in counts.sort_values(ascending=False, kind="stable").index:
        gist = re.sub(_MEANINGLESS, "", unicodedata.normalize("NFKC", label).casefold())
        yield label, usual.setdefault(gist, label)


def _resembled(label: str, others: Iterable[str]) -> str | None:
    """Return a label that this one nearly is. "grade 4" is no slip for "grade 3"."""
    others = [o for o in others if len(o) > 2 and re.sub(r"\d", "", o) != re.sub(r"\d", "", label)]
    within = [other for other in others if re.search(rf"(?<![^\W\d]){re.escape(other)}\b", label)]
    return next(iter(within or difflib.get_close_matches(label, others, cutoff=0.65)), None)
