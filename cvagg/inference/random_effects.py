"""The random-effects model of meta-analysis: estimates whose true values differ at random."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from .variance import Spread


def random_effects(values: np.ndarray, variances: np.ndarray, level: float) -> pd.Series:
    """Fit the model to three or more estimates, by restricted maximum likelihood (REML).

    The mean's interval is Hartung and Knapp's, but never narrower than the plain one. `tau` is the
    spread of the true values. The prediction interval is Higgins, Thompson and Spiegelhalter's.
    """
    count = len(values)

    def fit(tau: float) -> tuple[np.ndarray, float, float]:
        weights = 1 / (variances + tau**2)
        mean = weights @ values / weights.sum()
        return weights, mean, weights @ (values - mean) ** 2

    def deviance(tau: float) -> float:
        weights, _, squares = fit(tau)
        return float(squares + np.log(weights.sum()) - np.log(weights).sum())

    # The likelihood may have two peaks, so a grid finds the higher one first.
    grid = np.ptp(values) * np.linspace(0, 1, 33) ** 2
    best = int(np.argmin([*map(deviance, grid)]))
    around = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(deviance, bounds=around, options={"xatol": 1e-9 * grid[-1]})
    tau = min(0.0, float(found.x), key=deviance)
    weights, mean, squares = fit(tau)
    of_mean = max(squares / (count - 1), 1) / weights.sum()
    # An estimate of tau² below its own standard error is often 0 by chance. Taken at its word, it
    # gives a range that holds only 83 to 88% of new values.
    of_new = of_mean + max(tau**2, np.sqrt(2 / (weights @ weights)))
    ci, pi = (
        Spread(variance, dof).quantile(level) * np.sqrt(variance)
        for variance, dof in [(of_mean, count - 1), (of_new, count - 2)]
    )
    precision = fit(0)[0]
    typical = (count - 1) / (precision.sum() - precision @ precision / precision.sum())
    i_squared = tau**2 / (tau**2 + typical)
    return pd.Series(
        [mean, mean - ci, mean + ci, tau, i_squared, mean - pi, mean + pi],
        ["mean", "ci_low", "ci_high", "tau", "i_squared", "pi_low", "pi_high"],
    )
