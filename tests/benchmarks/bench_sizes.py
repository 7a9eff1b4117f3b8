"""Learning curves."""

from functools import partial

from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import learning_curve
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cvagg

from .race import Race

SIZES = [0.1, 0.25, 0.5, 1.0]
CASES = {  # the model, the rows, and the goal
    "naive Bayes, 1,000 rows": (GaussianNB(), 1_000, 2),
    "naive Bayes, 100,000 rows": (GaussianNB(), 100_000, 2),
    "logistic pipeline, 10,000 rows": (
        make_pipeline(StandardScaler(), LogisticRegression()),
        10_000,
        1,
    ),
    "boosting, 5,000 rows": (HistGradientBoostingClassifier(max_iter=20), 5_000, 1),
}


def with_intervals(model, X, y):
    return cvagg.compare_sizes(model, X, y, sizes=SIZES, scoring="f1").summary()


def races():
    for title, (model, n_rows, goal) in CASES.items():
        X, y = make_classification(n_rows, random_state=0)
        peer = partial(learning_curve, model, X, y, train_sizes=SIZES, scoring="f1", shuffle=True)
        ours = partial(with_intervals, model, X, y)
        yield Race(f"Four sizes, five folds: {title}", "learning_curve", ours, peer, goal)
