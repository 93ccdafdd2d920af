"""How much a swept setting matters."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def quantile_groups(values: ArrayLike, most: int) -> NDArray[np.intp]:
    """Return a group number for each value: its own if few differ, else its quantile's."""
    distinct, groups = np.unique(values, return_inverse=True)
    return groups * min(most, distinct.size) // max(distinct.size, 1)


def importance(groups: ArrayLike, scores: ArrayLike) -> float:
    """Return the share of the scores' variance that the groups explain, less what chance would.

    This is Kelley's epsilon squared, 1 - (variance within groups) / (total variance), floored at 0.
    It is NaN where it cannot be told: one group, one score a group, or equal scores.
    """
    values = np.asarray(scores, float)
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not 1 < sizes.size < values.size or np.ptp(values) == 0:
        return float("nan")
    residuals = values - (np.bincount(group, values) / sizes)[group]
    within = (residuals**2).sum() / (values.size - sizes.size)
    return max(0.0, float(1 - within / values.var(ddof=1)))
