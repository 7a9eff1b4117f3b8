"""What no public call can show. These tests follow the modules that they import."""

import numpy as np
import pytest

from cvagg.core.design import Finding
from cvagg.report import cells, layouts
from cvagg.report.document import Document, Section, Table, Verbatim, names
from cvagg.report.plots import draw


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((0.761, 0.629, 0.853), "0.76 (0.63 to 0.85)"),
        ((0.7612, 0.7591, 0.7633), "0.761 (0.759 to 0.763)"),
        ((0.0377, 0.028, 0.051), "0.038 (0.028 to 0.051)"),
        ((0.0821, 0.051, 0.132), "0.082 (0.051 to 0.132)"),
        ((0.9972, 0.95, 0.9991), "0.997 (0.950 to 0.999)"),
        ((-0.001, -0.2, 0.2), "0.00 (-0.20 to 0.20)"),
        ((58.48, 55.21, 61.96), "58.5 (55.2 to 62.0)"),
        ((1138.2, 925.3, 1250.9), "1,138 (925 to 1,251)"),
        ((2e-7, 1e-7, 3e-7), "2.00e-07 (1.00e-07 to 3.00e-07)"),
        ((0.5, np.nan, np.nan), "0.50"),
        ((np.inf, np.nan, np.nan), "inf"),
        ((np.nan, np.nan, np.nan), "-"),
    ],
)
def test_an_estimate_has_the_decimals_that_it_needs(numbers, expected):
    assert cells.estimate(*numbers) == expected


def test_a_wide_table_of_many_subgroups_is_split_and_loses_no_cell():
    columns = [names(name, (f"{name}{k}".ljust(20) for k in range(6))) for name in "sabcdefgh"]
    first, second = Table(columns).narrow()
    assert [*first.columns, *second.columns[1:]] == columns
    assert second.columns[0] == columns[0]


@pytest.mark.parametrize(
    "layout", [layouts.as_text, layouts.as_markdown, layouts.as_json, layouts.as_html]
)
def test_rewording_reaches_notes_and_findings_but_no_label(layout):
    def document(word):
        finding = Finding("code", f"Seen: {word}.", {}, f"Try {word}.")
        section = Section(
            "By old",
            [Table([names("old", ["old"])])],
            notes=[f"Pass {word}.", Verbatim("old leads.")],
            findings=[(["old", "older"], finding)],
        )
        return Document("old", [section], models={"old": Document("old", [section])})

    reworded = document("old").reworded(lambda text: text.replace("old", "new"))
    assert layout(reworded) == layout(document("new")) != layout(document("old"))


@pytest.mark.parametrize("direction", [1, -1])
def test_thinning_keeps_the_ends_and_narrow_spikes(direction):
    x, y = direction * np.arange(100_000.0), np.zeros(100_000)
    y[[31_415, 31_416]] = 7, -3
    kept, _ = draw.thin(x, y)
    assert {0, 31_415, 31_416, 99_999} <= set(abs(kept))
    assert len(kept) <= 4 * draw.COLUMNS
