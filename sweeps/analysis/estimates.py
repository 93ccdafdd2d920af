"""Point estimates with 95% intervals. A stratum is one task's scores, a value per seed."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Statistic = Callable[[Floats], Floats]
"""Reduces the last axis, so that all resamples are done in one call."""

TAIL = 0.025
RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value and its interval; all NaN where there are no data."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def mean(scores: Floats) -> Floats:
    return np.mean(scores, axis=-1)


def median(scores: Floats) -> Floats:
    return np.median(scores, axis=-1)


def iqm(scores: Floats) -> Floats:
    """Return the interquartile mean: the mean without the lowest and highest n // 4 scores."""
    count = np.shape(scores)[-1]
    return mean(np.sort(scores, axis=-1)[..., count // 4 : count - count // 4])


def _resample(strata: Sequence[ArrayLike], rng: np.random.Generator, resamples: int) -> Floats:
    """Return [resamples, all seeds]. Sorting first makes the order of the seeds irrelevant."""
    ordered = [np.sort(np.asarray(scores, float)) for scores in strata]
    return np.hstack([rng.choice(scores, (resamples, scores.size)) for scores in ordered])


def _percentiles(value: float, replicas: Floats) -> Estimate:
    low, high = np.quantile(replicas, [TAIL, 1 - TAIL])
    return Estimate(float(value), float(low), float(high))


def bootstrap(
    statistic: Statistic,
    strata: Sequence[ArrayLike],
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Estimate:
    """Return the statistic of the pooled scores, with a stratified percentile bootstrap interval.

    Seeds are resampled within each task. A single seed in every task gives no interval.
    """
    if not any(np.size(scores) for scores in strata):
        return Estimate()
    value = float(statistic(np.sort(np.hstack(strata).astype(float))))
    if all(np.size(scores) < 2 for scores in strata):
        return Estimate(value)
    return _percentiles(value, statistic(_resample(strata, rng, resamples)))


def wins(ours: ArrayLike, theirs: ArrayLike) -> Floats:
    """Return [ours, theirs]: 1 where our run scored higher, 1/2 where the two tie, else 0."""
    return (np.greater.outer(ours, theirs) + 1.0 * np.greater_equal.outer(ours, theirs)) / 2


def probability_of_improvement(
    ours: Sequence[ArrayLike],
    theirs: Sequence[ArrayLike],
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
) -> Estimate:
    """Return P(X > Y) + P(X = Y) / 2, averaged over tasks, with a stratified bootstrap interval."""
    values, replicas = [], []
    for our_scores, their_scores in zip(ours, theirs, strict=True):
        table = wins(np.sort(our_scores), np.sort(their_scores))
        if not table.size:
            return Estimate()
        left, right = (rng.multinomial(n, np.full(n, 1 / n), resamples) / n for n in table.shape)
        values.append(table.mean())
        replicas.append((left @ table * right).sum(axis=1))
    value = float(np.mean(values))
    if all(np.size(scores) < 2 for scores in ours):
        return Estimate(value)
    return _percentiles(value, np.mean(replicas, axis=0))


def _binomial_cdf(trials: int, chance: float) -> Floats:
    """Return P(K <= k) for k = 0..trials. Importing SciPy for it would slow every report."""
    k = np.arange(trials)
    log_ratios = np.log((trials - k) / (k + 1) * chance / (1 - chance))
    return np.cumsum(np.exp(trials * math.log1p(-chance) + np.append(0, np.cumsum(log_ratios))))


def _highest_rate(successes: int, trials: int) -> float:
    """Return the rate at which so few successes have probability TAIL, by bisection."""
    if successes == trials:
        return 1.0
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        plausible = _binomial_cdf(trials, middle)[successes] > TAIL
        low, high = (middle, high) if plausible else (low, middle)
    return high


def rate(successes: int, trials: int) -> Estimate:
    """Return a share with its Clopper-Pearson interval, which never covers less than 95%."""
    if not trials:
        return Estimate()
    low = 1 - _highest_rate(trials - successes, trials)
    return Estimate(successes / trials, low, _highest_rate(successes, trials))


def median_time(times: ArrayLike) -> Estimate:
    """Return the median time to an event, with the distribution-free order-statistic interval.

    A run that never saw the event is censored at the budget that all runs share, and is given as
    infinity. An infinite result means "beyond the budget". Below 6 seeds the interval is [0, inf].
    """
    ordered = np.sort(np.asarray(times, float))
    if not ordered.size:
        return Estimate()
    outside = int(np.count_nonzero(_binomial_cdf(ordered.size, 0.5) <= TAIL))
    padded = np.concatenate([[0], ordered, [np.inf]])
    return Estimate(float(np.median(ordered)), float(padded[outside]), float(padded[-1 - outside]))


def share_reached(times: ArrayLike, steps: ArrayLike) -> Floats:
    """Return the share of runs with the event by each step.

    With one budget for all runs this is one minus the Kaplan-Meier estimate.
    """
    return np.less_equal.outer(times, steps).mean(axis=0)


def mean_band(
    strata: Sequence[Floats], rng: np.random.Generator, resamples: int = RESAMPLES
) -> Floats:
    """Return [3, points]: the mean of curves, each stratum [seeds, points], and a pointwise band.

    Whole curves are resampled within their stratum, and every stratum weighs the same.
    """
    replicas = np.zeros((resamples, strata[0].shape[1]))
    for curves in strata:
        seeds = len(curves)
        replicas += rng.multinomial(seeds, np.full(seeds, 1 / seeds), resamples) @ curves / seeds
    centre = np.mean([curves.mean(axis=0) for curves in strata], axis=0)
    return np.vstack([centre, np.quantile(replicas / len(strata), [TAIL, 1 - TAIL], axis=0)])


def performance_profile(
    strata: Sequence[ArrayLike], thresholds: ArrayLike, rng: np.random.Generator
) -> Floats:
    """Return [3, thresholds]: the share of runs that score above each threshold, and its band."""
    return mean_band([np.greater.outer(scores, thresholds) for scores in strata], rng)


def normalise(scores: ArrayLike, among: ArrayLike) -> Floats:
    """Map the lowest of `among` to 0 and the highest to 1; everything to 0 if those are equal."""
    among = np.asarray(among, float)
    return (np.asarray(scores, float) - among.min()) / (np.ptp(among) or np.inf)
