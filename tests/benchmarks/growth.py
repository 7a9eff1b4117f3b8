"""CPU seconds at two sizes, one ten times the other: `python -m tests.benchmarks.growth`."""

import time
from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB

import cvagg

from .data import rare_class, stored_predictions
from .race import seconds


def jobs(scale):
    X, y = rare_class(2_000)
    cv = ShuffleSplit(100 * scale, test_size=0.2, random_state=0)
    both = cvagg.compare({"bayes": GaussianNB(), "linear": LogisticRegression()}, X, y, cv=cv)
    true, _, score, _ = stored_predictions(40_000 * scale)
    pair = np.arange(len(true)) // 2
    grouped = cvagg.from_predictions(true, y_score=score, groups=pair, fold=pair % 5)
    return {
        "blend": partial(cvagg.blend, both),
        "tune_threshold": both.results["linear"].tune_threshold,
        "calibrate": both.results["linear"].calibrate,
        "conformalize": cvagg.evaluate(Ridge(), X[:, 1:], X[:, 0], cv=cv).conformalize,
        "by": partial(grouped.by, pair // 200, "roc_auc", intervals=True),
        "heterogeneity": partial(grouped.heterogeneity, "roc_auc", by=pair // 200),
        "calibration": partial(grouped.calibration, 100 * scale),
    }


if __name__ == "__main__":
    times = {
        scale: {name: seconds(job, time.process_time) for name, job in jobs(scale).items()}
        for scale in (1, 10)
    }
    print(pd.DataFrame(times).round(3))
