"""The one rule by which every figure of ours is set against a published one."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import t

Verdict = Literal["matches", "inconclusive", "higher", "lower"]

CONFIDENCE = 0.99
"""A table has many rows, so at 95% a faithful reproduction would often miss one by chance."""
CLOSE = 0.1
"""Noisy runs have a margin that would let anything match, so a match must also be this close."""


def compare(
    scores: ArrayLike, published: float, spread: float | None, runs: int, precision: float
) -> tuple[Verdict, float]:
    """Return the verdict on our mean, and the margin beyond which it is higher or lower.

    margin = t * sqrt(s^2 / n + spread^2 / runs) + precision, with s the standard deviation of our
    n scores and t the two-sided quantile of Student's distribution at n - 1 degrees of freedom.
    A mean within the margin matches if it is also within 10% of the published one, plus the
    precision, and is inconclusive otherwise.

    Args:
        scores: Ours, one per seed; at least two.
        published: The published mean.
        spread: Its standard deviation across runs. Where none is published, ours stands in.
        runs: How many runs the published mean is of.
        precision: How far rounding, or reading a plot, may have moved it.
    """
    ours = np.asarray(scores, float)
    variance = float(ours.var(ddof=1))
    error = math.sqrt(variance / ours.size + (variance if spread is None else spread**2) / runs)
    margin = float(t.ppf((1 + CONFIDENCE) / 2, ours.size - 1)) * error + precision
    gap = float(ours.mean()) - published
    if abs(gap) > margin:
        return "higher" if gap > 0 else "lower", margin
    return "matches" if abs(gap) <= CLOSE * abs(published) + precision else "inconclusive", margin
