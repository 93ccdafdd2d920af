"""The bonus of Never Give Up (Badia et al. 2020)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.neighbours import nearest
from exploration_modules.bonuses.neural import DynamicsBonus
from exploration_modules.bonuses.normalisers import Moments
from exploration_modules.bonuses.steps import Steps

# The paper's constants, as rlax's episodic_memory_intrinsic_rewards has them.
_KERNEL_EPSILON = 1e-4
_CLUSTER_DISTANCE = 8e-3
_FLOOR = 1e-3
_MOST_SIMILAR = 8


def episodic_novelty(distances: NDArray[np.float64], mean: float) -> NDArray[np.float64]:
    """Return 1 / (sqrt(sum of kernels) + c), from squared distances to neighbours, [n, k]."""
    relative = np.maximum(distances / (mean + 1e-8) - _CLUSTER_DISTANCE, 0)
    similarity = np.sqrt((_KERNEL_EPSILON / (relative + _KERNEL_EPSILON)).sum(axis=1)) + _FLOOR
    return np.where(similarity > _MOST_SIMILAR, 0, 1 / similarity)


class NGU(DynamicsBonus):
    """Distance from this episode's earlier states, multiplied up where RND finds the state new."""

    class Settings(DynamicsBonus.Settings):
        scale: float = Bonus.Settings.default("scale", 0.1)
        neighbours: int = Field(10, ge=1, le=100)
        """How many of the episode's nearest states are compared."""
        capacity: int = Field(1024, ge=1, le=1 << 20)
        """How many of an episode's latest states are kept from one batch to the next."""
        most_boost: float = Field(5.0, ge=1)
        """The episodic bonus is multiplied by 1 + RND's standardised error, held between 1 and
        this."""

    def setup(self) -> None:
        from exploration_modules.bonuses.distillation import Distillation
        from exploration_modules.bonuses.dynamics import Embedding

        super().setup()
        self._embedding = Embedding(self._inputs, self._actions, self.settings, self.rng)
        self._distillation = Distillation(self._inputs, self.settings, self.rng)
        self._distances, self._errors = Moments(), Moments()
        self._memories: dict[int, NDArray[np.float64]] = {}

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, actions, after = self.rows(steps, learn)
        distances = self._neighbours(steps, before, after, learn)
        errors = self._distillation.errors(after, self.rng if learn else None)
        if learn:
            self._embedding.fit(before, actions, after, self.rng)
        typical = self._distances.including(distances[np.isfinite(distances)], learn)
        spread = self._errors.including(errors, learn)
        boost = 1 + (errors - spread.mean) / np.sqrt(spread.variance + 1e-12)
        novelty = episodic_novelty(distances, typical.mean)
        return novelty * np.clip(boost, 1, self.settings.most_boost)

    def _neighbours(self, steps: Steps, before: Any, after: Any, learn: bool) -> NDArray[Any]:
        """Return squared distances to the nearest earlier states of each step's episode."""
        left, reached = self._embedding.embed(before), self._embedding.embed(after)
        k, memories = self.settings.neighbours, dict(self._memories)
        distances = np.empty((len(steps), k))
        for episode, rows in steps.by_episode():
            earlier = memories.get(episode, left[rows[:1]])
            memory = np.concatenate([earlier, reached[rows]])
            distances[rows] = nearest(reached[rows], memory, k, len(earlier) + np.arange(len(rows)))
            memories[episode] = memory[-self.settings.capacity :]
        if learn:
            self._memories = steps.still_open(memories)
        return distances
