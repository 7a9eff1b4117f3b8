"""How often the 95% interval of `importance` covers the same models' importance on new rows.

Run with `python -m tests.benchmarks.simulation_importance [runs]`.
"""

import sys

import numpy as np
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import cvagg

SLOPES = {"strong": 2.0, "weak": 0.5, "noise": 0.0}
CELLS = [  # its name, the model, the metric, rows, rows in a group, the offset that sets the share
    ("linear regression", LinearRegression(), "mse", 300, 1, 0),
    ("linear regression, 60 groups", LinearRegression(), "mse", 300, 5, 0),
    ("logistic regression", LogisticRegression(), "roc_auc", 300, 1, 0),
    ("logistic regression, 5% positive", LogisticRegression(), "f1", 600, 1, -4.6),
    ("a full tree", DecisionTreeClassifier(random_state=0), "f1", 300, 1, 0),
]


def sample(rng, n_rows, group_size, offset, regression):
    groups = np.arange(n_rows) // group_size
    X = rng.normal(size=(n_rows, len(SLOPES)))[groups]
    signal = X @ list(SLOPES.values()) + offset
    y = (
        signal + rng.normal(size=n_rows)[groups]
        if regression
        else signal > rng.logistic(size=n_rows)
    )
    return X, y, groups if group_size > 1 else None


def score(metric, model, X, y):
    if metric == "mse":
        return -np.mean((model.predict(X) - y) ** 2)
    if metric == "f1":
        predicted = model.predict(X)
        return 2 * (predicted & y).sum() / (predicted.sum() + y.sum())
    return (rankdata(model.decision_function(X))[y].mean() - (y.sum() + 1) / 2) / (~y).sum()


def covered(rng, model, metric, n_rows, group_size, offset):
    X, y, groups = sample(rng, n_rows, group_size, offset, metric == "mse")
    result = cvagg.evaluate(model, X, y, groups=groups, keep_models=True)
    found = result.importance(X, metric).sort_index()
    true = np.zeros(len(SLOPES))
    for fitted in result.models:
        new, truth, _ = sample(rng, 10_000, 1, offset, metric == "mse")
        intact = score(metric, fitted, new, truth)
        for column in range(len(SLOPES)):
            shuffled = new.copy()
            shuffled[:, column] = np.roll(new[:, column], 1)
            true[column] += (intact - score(metric, fitted, shuffled, truth)) / len(result.models)
    return ((found["ci_low"] <= true) & (true <= found["ci_high"])).to_numpy()


def main(runs=200):
    print(f"| Model | Metric | Rows | {' | '.join(SLOPES)} |\n|---|---|--:|--:|--:|--:|")
    for name, *cell in CELLS:
        rng = np.random.default_rng(0)
        shares = np.mean([covered(rng, *cell) for _ in range(runs)], axis=0)
        cells = " | ".join(f"{share:.1%}" for share in shares)
        print(f"| {name} | `{cell[1]}` | {cell[2]} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
