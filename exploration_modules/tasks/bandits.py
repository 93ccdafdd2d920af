"""Bandits: one endless episode, in which each step's `regret` is the gap of the arm pulled.

The gaps sum, in expectation, to the best arm's mean times the steps less the reward earned, and
they carry none of the rewards' noise. Success is pulling a best arm.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.tasks import drawing
from exploration_modules.tasks.arrays import ArrayEnv
from exploration_modules.tasks.base import Cells, Source, TaskInfo
from exploration_modules.tasks.defaults import Defaults
from exploration_modules.tasks.streams import StepNoise

Arms = Annotated[int, Field(ge=2, le=1000)]
Noise = Annotated[float, Field(ge=0, allow_inf_nan=False)]

GAUSSIAN_REWARDS = Defaults(agent={"thompson": {"rewards": "gaussian"}})


def _normal(draws: NDArray[np.float64]) -> NDArray[np.float64]:
    """Turn 2n rows of uniform numbers into n of normal ones (Box and Muller)."""
    return np.sqrt(-2 * np.log1p(-draws[::2])) * np.cos(2 * np.pi * draws[1::2])


class Bandit(ArrayEnv):
    """Unless a subclass says otherwise, the state is each arm's mean, and the observation is 0."""

    def __init__(self, seeds: Sequence[int], draws: int) -> None:
        self._noise = StepNoise(seeds, stream=1, width=draws)
        self._envs = np.arange(len(seeds))
        self._arms = np.zeros(len(seeds), np.int64)
        super().__init__(seeds, None)

    def means(self) -> NDArray[np.float64]:
        """Return each arm's expected reward now, [arms, envs]."""
        return self.state

    @abstractmethod
    def pay(self, means: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[Any]:
        """Return rewards with these means."""

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        means = self.means()
        pulled = means[actions, self._envs]
        self._arms, self._gaps = np.array(actions, np.int64), means.max(axis=0) - pulled
        rewards = self.pay(pulled, self._noise.draw()).astype(np.float32)
        return rewards, np.zeros(self.num_envs, bool)

    def observe(self) -> NDArray[Any]:
        return np.zeros(self.num_envs, np.int64)

    def infos(self, rewards: NDArray[Any], terminated: NDArray[np.bool_]) -> dict[str, Any]:
        gaps = self._gaps
        return {"regret": gaps.astype(np.float32), "success": gaps == 0, "arm": self._arms}

    def get_state(self, envs: slice) -> dict[str, Any]:
        return super().get_state(envs) | {"noise": self._noise.get_state(envs)}

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        super().set_state(envs, state)
        self._noise.set_state(envs, state["noise"])

    def render(self) -> NDArray[np.uint8]:
        means = self.means()[:, 0]
        return drawing.states((1, len(means)), self._arms[0], np.flatnonzero(means == means.max()))


class BernoulliBandit(Bandit):
    def __init__(self, seeds: Sequence[int], means: Sequence[float]) -> None:
        self._means = np.array(means)
        super().__init__(seeds, draws=1)

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return self._means[:, None].repeat(self.num_envs, axis=1)

    def pay(self, means: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[Any]:
        return draws[0] < means


class GaussianBandit(Bandit):
    def __init__(self, seeds: Sequence[int], arms: int, noise: float) -> None:
        self.start_draws = 2 * arms  # type: ignore[misc]
        self._spread = noise
        super().__init__(seeds, draws=2)

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return _normal(draws)

    def pay(self, means: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[Any]:
        return means + self._spread * _normal(draws)[0]


class LinearBandit(Bandit):
    """The state is the context, then each arm's weights."""

    def __init__(self, seeds: Sequence[int], arms: int, features: int, noise: float) -> None:
        self.start_draws = features + 2 * arms * features  # type: ignore[misc]
        self._features, self._spread = features, noise
        super().__init__(seeds, draws=features + 2)

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        size = self._features
        return np.concatenate([2 * draws[:size] - 1, _normal(draws[size:]) / np.sqrt(size)])

    def means(self) -> NDArray[np.float64]:
        context, weights = np.split(self.state, [self._features])
        terms = weights.reshape(-1, *context.shape) * context
        return terms.cumsum(axis=1)[:, -1]  # unlike `sum`, it adds in one order at any width

    def pay(self, means: NDArray[np.float64], draws: NDArray[np.float64]) -> NDArray[Any]:
        self.state[: self._features] = 2 * draws[2:] - 1
        return means + self._spread * _normal(draws[:2])[0]

    def observe(self) -> NDArray[Any]:
        return self.state[: self._features].T.astype(np.float32, order="C")


def _source(observations: Space[Any], arms: int, make: Callable[[Any], Bandit]) -> Source:
    info = TaskInfo(
        observations,
        spaces.Discrete(arms),
        Cells(arms, lambda _, infos: infos["arm"], (1, arms), ("arm", "")),
        episodic=False,
        info_keys=("regret", "success", "arm"),
    )
    return Source(info, lambda seeds, render: make(seeds))


def bernoulli(
    means: Annotated[
        tuple[Annotated[float, Field(ge=0, le=1)], ...], Field(min_length=2, max_length=1000)
    ] = (0.9, 0.6),
) -> Source:
    """Arm i pays 1 with probability `means[i]`."""
    return _source(spaces.Discrete(1), len(means), lambda seeds: BernoulliBandit(seeds, means))


def gaussian(arms: Arms = 10, noise: Noise = 1.0) -> Source:
    """Sutton and Barto's testbed: each seed draws the arms' means from N(0, 1)."""
    return _source(spaces.Discrete(1), arms, lambda seeds: GaussianBandit(seeds, arms, noise))


def linear(
    arms: Arms = 5, features: Annotated[int, Field(ge=1, le=100)] = 5, noise: Noise = 0.1
) -> Source:
    """An arm's mean is linear in a context that is uniform in [-1, 1]; each seed draws weights."""
    contexts = spaces.Box(-1, 1, (features,))
    return _source(contexts, arms, lambda seeds: LinearBandit(seeds, arms, features, noise))
