"""The headline's rule: when a metric that prefers the fold mean must be pooled after all.

Ranking metrics prefer it, because the fold models' scores may differ in scale. The rule reads only
the design, so all models of a comparison share it. `docs/why-pool.md` tests the constants.
"""

import numpy as np
from scipy.special import chdtrc

from ..core.design import Design

FEWEST_FOR_PRECISION = 25  # positives in a fold; with fewer, its average precision is too high
FEWEST_GROUPS = 9.5  # in a fold; with fewer, too many of its pairs lie within one group
FEWEST_GROUPS_TO_POOL = 3  # in all; with two, the models share no rows to be centred on
# So many folds, and so small, may each be one patient or one day.
MANY_FOLDS, SMALL_FOLD = 20, 200


def why_not_fold_mean(design: Design, classes: list[int], fewest_positives: int) -> str:
    """Say why the ranking of these classes cannot be averaged over folds, or nothing if it can."""
    if not classes:
        return ""
    sides = design.sides[:, design.sides[:, :, 0].any(axis=0)][:, :, classes]
    if sides.shape[1] < 2:
        return ""
    sides = sides[:, :, sides.any(axis=1).all(axis=0)]
    ranked = (sides * sides.all(axis=0)).sum(axis=1) / sides.sum(axis=1)
    if (ranked.max(axis=0) < 0.5).any():
        return "too few folds hold rows both in and out of a class"
    if (sides[0] < fewest_positives).any():
        return f"some folds have fewer than {fewest_positives} positives"
    if design.groups_per_fold < FEWEST_GROUPS and design.n_groups >= FEWEST_GROUPS_TO_POOL:
        return "each fold has too few groups for a score of its own"
    if design.unit != "group" and _are_clusters(*sides):
        return "the folds are small, and their class shares differ by more than chance"
    return ""


def needs_centring(design: Design) -> bool:
    """Whether ROC AUC is pooled over fold models whose training rows differ in their class shares.

    Over time, a model's level may rightly follow the population's, so it is left alone.
    """
    classes = list(range(len(design.task.labels)))
    return not design.folds.temporal and bool(why_not_fold_mean(design, classes, 0))


def _are_clusters(inside: np.ndarray, outside: np.ndarray) -> bool:
    """Test whether many small folds differ in some class's share."""
    sizes = inside + outside
    if len(sizes) < MANY_FOLDS or not sizes.size or sizes.mean() >= SMALL_FOLD:
        return False
    return bool(chdtrc(len(sizes) - 1, chi_squared(inside, outside)).min() < 0.001 / sizes.shape[1])


def chi_squared(inside: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """Pearson's statistic for each class's share, from rows `(folds, classes)` in and out of it."""
    sizes = inside + outside
    share = inside.sum(axis=0) / sizes.sum(axis=0)
    with np.errstate(invalid="ignore"):  # NaN for a class that no row has, or every row
        return ((inside - sizes * share) ** 2 / sizes).sum(axis=0) / (share * (1 - share))
