"""What no public call can show. These tests follow the modules that they import."""

import numpy as np
import pytest

from cvagg.report import cells
from cvagg.report.plots import thinning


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
    header = ["site", *"abcdefgh"]
    rows = [[f"site {k}", *(f"{name}{k}".ljust(20) for name in header[1:])] for k in range(6)]
    first, second = cells.Table(header, rows).narrow()
    assert [*first.header, *second.header[1:]] == header
    assert [[*a, *b[1:]] for a, b in zip(first.rows, second.rows, strict=True)] == rows


@pytest.mark.parametrize("direction", [1, -1])
def test_thinning_keeps_the_ends_and_narrow_spikes(direction):
    x, y = direction * np.arange(100_000.0), np.zeros(100_000)
    y[[31_415, 31_416]] = 7, -3
    kept, _ = thinning.thin(x, y)
    assert {0, 31_415, 31_416, 99_999} <= set(abs(kept))
    assert len(kept) <= 4 * thinning.COLUMNS
