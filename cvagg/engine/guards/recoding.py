"""Recognise rows by their truth, even after it was encoded, scaled or cut into classes."""

from typing import Any

import numpy as np
import pandas as pd

from ...core.columns import as_array


def ranks(y: Any) -> np.ndarray:
    """Return a column of dense ranks for each output: encoding and scaling leave those alone."""
    values = np.asarray(as_array(y, "y"))
    columns = values.reshape(len(values), -1).T
    return np.column_stack([pd.factorize(column, sort=True)[0] for column in columns])


def recodes(seen: np.ndarray, truth: np.ndarray) -> bool:
    """Whether `seen` is the truth recoded: by a monotone function, or by merging classes."""
    _, first, codes = np.unique(truth, return_index=True, return_inverse=True)
    recoded = seen[first]
    steps = np.diff(recoded)
    # Without many ties, any values at all would pass for a recoding.
    telling = 2 * len(first) <= len(truth) or (steps >= 0).all() or (steps <= 0).all()
    return bool(telling) and np.array_equal(recoded[codes], seen)
