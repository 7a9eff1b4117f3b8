"""What no public call can show. These tests follow the modules that they import."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

import cvagg
from cvagg.result import record_of

from .test_archive import DAYS, INDEXES, every_kind, on_index


def assert_same(found, expected):
    if hasattr(expected, "__dataclass_fields__"):
        for field in fields(expected):
            assert_same(getattr(found, field.name), getattr(expected, field.name))
    elif isinstance(expected, list):  # the splits
        for split, original in zip(found, expected, strict=True):
            np.testing.assert_equal((split.train, split.test), (original.train, original.test))
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(found, expected, exact=True)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(found, expected, strict=True)
    else:
        np.testing.assert_equal(found, expected)


def test_every_field_of_a_table_comes_back(tmp_path):
    timed = cvagg.from_predictions(DAYS, DAYS, fold=DAYS, groups=DAYS, time=INDEXES["zoned"])
    for result in [*every_kind(), timed, *map(on_index, INDEXES.values())]:
        result.save(tmp_path / "a")
        table = record_of(result).table
        if not table.is_whole:  # then its folds cannot be fitted again, and are not saved
            table = table.with_folds(splits=None)
        if table.in_sample:  # a file holds the folds once
            table = replace(table, in_sample=replace(table.in_sample, folds=table.folds))
        assert_same(record_of(cvagg.load(tmp_path / "a")).table, table)


def test_a_table_that_would_not_load_is_not_saved(tmp_path):
    record = record_of(on_index(DAYS))
    broken = cvagg.CVResult(
        replace(record, table=replace(record.table, y_true=record.table.y_true[1:]))
    )
    with pytest.raises(ValueError, match="number of rows"):
        broken.save(tmp_path / "a")
