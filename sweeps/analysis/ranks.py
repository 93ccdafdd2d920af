"""The one-sided Mann-Whitney test with ties, stratified by task, and the seeds that it needs."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from sweeps.analysis.estimates import Floats, wins

EXACT_LIMIT = 60
"""The test is exact up to this many scores that differ from their task's most common one."""

POWER = 0.8


class _Stratum:
    """Two methods' scores on one task, as doubled midranks, which are whole numbers.

    They are shifted so that the most common score, often 0, has rank 0. However many runs share
    that score, they then add nothing to a rank sum and cost the exact test nothing.
    """

    def __init__(self, ours: ArrayLike, theirs: ArrayLike) -> None:
        _, group, ties = np.unique(np.append(ours, theirs), return_inverse=True, return_counts=True)
        doubled = 2 * np.cumsum(ties) - ties
        ranks = (doubled - doubled[ties.argmax()])[group]
        self.drawn, self.total = int(np.size(ours)), ranks.size
        self.uncommon = tuple(sorted(ranks[ranks != 0].tolist()))
        self.rank_sum = int(ranks[: self.drawn].sum())
        self.excess = self.rank_sum - self.drawn * float(ranks.mean())
        self.variance = float(ranks.var()) * self.drawn * np.size(theirs) / (self.total - 1)


@lru_cache(maxsize=1024)
def _null(uncommon: tuple[int, ...], drawn: int, total: int) -> Floats:
    """Return the chance of each rank sum, from the sum of the negative ranks up, by counting."""
    most = min(drawn, len(uncommon))
    ways = np.zeros((most + 1, sum(map(abs, uncommon)) + 1))  # [uncommon ranks drawn, their sum]
    ways[0, -sum(rank for rank in uncommon if rank < 0)] = 1
    for rank in uncommon:
        ways[1:] += np.roll(ways[:-1], rank, axis=1)
    common, draws = total - len(uncommon), math.comb(total, drawn)
    return np.array([math.comb(common, drawn - k) / draws for k in range(most + 1)]) @ ways


def rank_test(ours: Sequence[ArrayLike], theirs: Sequence[ArrayLike]) -> float:
    """Return the chance that our scores rank this high if the methods' labels mean nothing.

    Labels are permuted within each task. Infinite scores are fine: only their order counts.
    """
    strata = [_Stratum(*pair) for pair in zip(ours, theirs, strict=True)]
    if sum(len(stratum.uncommon) for stratum in strata) > EXACT_LIMIT:
        spread = math.sqrt(sum(stratum.variance for stratum in strata))
        excess = sum(stratum.excess for stratum in strata) - 1  # continuity: half a rank
        return math.erfc(excess / spread / math.sqrt(2)) / 2
    null = reduce(np.convolve, (_null(s.uncommon, s.drawn, s.total) for s in strata))
    lowest = sum(rank for stratum in strata for rank in stratum.uncommon if rank < 0)
    return min(1.0, float(null[sum(stratum.rank_sum for stratum in strata) - lowest :].sum()))


def seeds_needed(ours: Sequence[ArrayLike], theirs: Sequence[ArrayLike], level: float) -> float:
    """Return about how many seeds each method needs for `rank_test` to reach `level` 4 times in 5.

    It takes the observed gap for the true one, so it is infinite unless our scores rank higher.
    With gap d = P(X > Y) - 1/2, and s0 and s1 its deviations at one seed without and with the gap,
    n = ((z(1 - level) s0 + z(0.8) s1) / d)^2.
    """
    gap = null_variance = variance = 0.0
    for our_scores, their_scores in zip(ours, theirs, strict=True):
        table, pooled = wins(our_scores, their_scores), np.append(our_scores, their_scores)
        gap += table.mean() - 0.5
        null_variance += 2 * wins(pooled, pooled).mean(axis=1).var()
        variance += table.mean(axis=0).var() + table.mean(axis=1).var()
    if gap <= 1e-12:
        return math.inf
    z = NormalDist().inv_cdf
    reach = z(1 - level) * math.sqrt(null_variance) + z(POWER) * math.sqrt(variance)
    return math.ceil((reach / gap) ** 2)
