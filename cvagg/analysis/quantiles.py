"""Whether predicted quantiles hold the shares of the rows that they should, and stand in order."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..core.design import Finding
from ..core.predictions import Predictions
from ..core.steps import Conformal
from ..core.task import QUANTILES
from ..inference.intervals import interval
from ..metrics.metric import Metric
from ..metrics.quantile_metrics import covered, mean_over_rows

CLEARLY = 3.5  # standard errors, were the rows independent
LEAST_GAP = 0.02  # between a share and its nominal value
GROSS_GAP = 0.15  # is worth a finding even where there are too few groups or periods to be sure


def _share(levels: tuple[float, ...], *, with_ties: bool = True) -> Metric:
    """Make the metric of the share of rows below one quantile, or between two."""

    def marked(truth: np.ndarray, ends: np.ndarray, at: np.ndarray) -> np.ndarray:
        if len(levels) == 1:
            return truth <= ends if with_ties else truth < ends
        return covered(truth, ends, at) & (with_ties | (truth != ends).all(axis=1, keepdims=True))

    return mean_over_rows(marked, levels)


def shares_below(table: Predictions) -> pd.DataFrame:
    """By level, list the share of true values at or below the quantile, and its interval."""
    shares = {level: _share((level,)) for level in sorted(table.task.quantiles)}
    rows = [(share.pooled_score(table), *interval(table, share)[:2]) for share in shares.values()]
    return pd.DataFrame(rows, [*shares], ["observed", "ci_low", "ci_high"])


def quantile_findings(table: Predictions) -> Iterator[Finding]:
    """Find quantiles that cross, and the first interval or quantile whose coverage is off."""
    if QUANTILES not in table.outputs:
        return
    levels = sorted(table.task.quantiles)
    in_order = table.outputs[QUANTILES][:, np.argsort(table.task.quantiles)]
    if n_crossed := int((np.diff(in_order) < 0).any(axis=1).sum()):
        yield Finding(
            "crossed-quantiles",
            f"In {n_crossed:,} of {len(table):,} predictions, a quantile is above that of a higher "
            "level.",
            {"n_crossed": n_crossed, "share": n_crossed / len(table)},
            "Check that quantiles= lists the levels in the order of the columns. If it does, sort "
            "each row's quantiles, which never makes the pinball loss worse.",
        )
    nominals = {table.task.outermost: table.task.nominal_coverage} if levels[1:] else {}
    for ends, nominal in [*nominals.items(), *(((level,), level) for level in levels)]:
        if (observed := _share_if_off(table, ends, nominal)) is not None:
            place = f"between the quantiles {ends[0]} and" if ends[1:] else "below the quantile"
            yield Finding(
                "coverage-off",
                f"{observed:.1%} of the true values lie {place} {ends[-1]}, and {100 * nominal:g}% "
                "should.",
                {"quantiles": list(ends), "nominal": nominal, "observed": observed},
                "The errors differ between folds. by('fold') shows how."
                if any(isinstance(step, Conformal) for step in table.steps)
                else "Check the levels in quantiles=. conformalize(level) corrects an interval.",
            )
            return


def _share_if_off(table: Predictions, ends: tuple[float, ...], nominal: float) -> float | None:
    """Return the share that some quantiles hold, if it is clearly not the nominal one."""
    share = _share(ends)
    # Counts often equal their quantile. Such a row is as much on one side of it as on the other.
    if (observed := share.pooled_score(table)) > nominal:
        share = _share(ends, with_ties=False)
        observed = max(share.pooled_score(table), nominal)
    gap, error = abs(observed - nominal), np.sqrt(nominal * (1 - nominal) / len(table))
    if gap <= max(LEAST_GAP, CLEARLY * error * np.sqrt(table.times_tested)):
        return None
    low, high, _ = interval(table, share)
    is_gross = gap > GROSS_GAP and table.unit != "row"
    return observed if is_gross or nominal < low or nominal > high else None
