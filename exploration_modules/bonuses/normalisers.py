"""Running statistics, and the scaling of a bonus by its own spread."""

import copy
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.state import Stateful
from exploration_modules.bonuses.steps import Steps


class Moments(Stateful):
    """Mean and variance, along the first axis, of everything seen."""

    def __init__(self) -> None:
        self.count = 0
        self.mean: Any = 0.0
        self.variance: Any = 0.0

    def update(self, values: NDArray[Any]) -> Moments:
        """Merge a batch in (Chan et al.'s pairwise update), and return self."""
        mean = values.mean(axis=0, dtype=np.float64)
        centred = values - mean.astype(values.dtype)
        variance = np.einsum("i...,i...->...", centred, centred) / len(values)
        self.count += len(values)
        share, shift = len(values) / self.count, mean - self.mean
        self.mean = self.mean + share * shift
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * variance
        return self

    def including(self, values: NDArray[Any], keep: bool) -> Moments:
        """Return the moments with a batch merged in; only with `keep` do they stay so."""
        return (self if keep else copy.copy(self)).update(values)


def discounted_sums(
    rewards: NDArray[np.float64], valid: NDArray[np.bool_], start: NDArray[Any], gamma: float
) -> NDArray[np.float64]:
    """Return R[t] = gamma * R[t - 1] + rewards[t] along time, [time, envs], from R[-1] = start.

    R holds its value where a step is not valid; `rewards` must be 0 there.
    """
    sums = np.empty_like(rewards)
    block = max(int(200 / -math.log(gamma)), 1)  # gamma**block stays far from underflow
    for first in range(0, len(rewards), block):
        rows = slice(first, first + block)
        decay = np.exp(np.cumsum(valid[rows], axis=0) * math.log(gamma))
        sums[rows] = decay * (start + np.cumsum(rewards[rows] / decay, axis=0))
        start = sums[rows][-1]
    return sums


class RewardNormaliser(Stateful):
    """Divides a bonus by the running standard deviation of itself, or of its discounted sum.

    The sum runs along time in each column and ignores episode ends, as in Burda et al. 2018.
    """

    unsaved = ("_gamma",)
    _ENOUGH = 100

    def __init__(self, gamma: float | None) -> None:
        self._gamma = gamma
        self._moments = Moments()
        self._sums = np.zeros(0)

    def __call__(self, rewards: NDArray[np.float64], steps: Steps, learn: bool) -> NDArray[Any]:
        moments = self._moments
        if learn or not moments.count:
            moments = moments.including(self._measure(rewards, steps, learn), learn)
        spread = math.sqrt(moments.variance)
        size = math.hypot(spread, moments.mean)
        # A few values, or equal ones, have almost no spread, and dividing by it would pay millions.
        if moments.count < self._ENOUGH or spread < 1e-3 * size:
            spread = size
        return rewards / spread if spread else rewards

    def _measure(self, rewards: NDArray[np.float64], steps: Steps, learn: bool) -> NDArray[Any]:
        if self._gamma is None:
            return rewards
        envs = steps.shape[1]
        latest = np.append(self._sums, np.zeros(max(envs - len(self._sums), 0)))
        sums = discounted_sums(steps.scatter(rewards), steps.valid, latest[:envs], self._gamma)
        if learn:
            latest[:envs] = sums[-1]
            self._sums = latest
        return steps.gather(sums)
