"""State entropy under a random encoder (Seo et al. 2021)."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.modifiers import Normalise
from exploration_modules.bonuses.neighbours import nearest
from exploration_modules.bonuses.neural import NeuralBonus
from exploration_modules.bonuses.steps import Steps


class RE3(Bonus):
    """log(1 + the distance to the k-th nearest earlier state), in frozen random features."""

    class Settings(Bonus.Settings):
        scale: float = Bonus.Settings.default("scale", 0.1)
        normalise: Normalise = Bonus.Settings.default("normalise", "return")
        hidden: int = NeuralBonus.Settings.default("hidden", 64)
        features: int = NeuralBonus.Settings.default("features", 32)
        neighbours: int = Field(3, ge=1, le=100)
        """k."""
        capacity: int = Field(1024, ge=128, le=1 << 20)
        """The states remembered: a uniform sample of the whole run. Time grows in step with it."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        Features(observation_space)

    def setup(self) -> None:
        from exploration_modules.bonuses.networks import FixedInputs

        self._inputs = FixedInputs(self.observation_space, self.device)
        self._encoder = self._inputs.network(
            [self.settings.hidden, self.settings.features], self.rng
        )
        self._memory = np.zeros((0, self.settings.features))

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        from exploration_modules.bonuses.networks import to_numpy

        features = to_numpy(self._encoder.predict(self._inputs.rows(steps.next_observations)))
        k, known = self.settings.neighbours, len(self._memory)
        # While there is room, each state joins the memory in time for the next one.
        room = self.settings.capacity - known
        memory = np.concatenate([self._memory, features[:room]])
        visible = known + np.arange(len(steps)) if room else None
        distances = nearest(features, memory, k, visible)[:, -1]
        if learn:
            self._memory = memory
            self._sample(features[room:], self.steps_seen + room)
        return np.log1p(np.sqrt(np.where(np.isinf(distances), 0, distances)))

    def _sample(self, features: NDArray[np.float64], seen: int) -> None:
        """Keep the n-th state with probability capacity / n (reservoir sampling)."""
        places = self.rng.integers(seen + 1 + np.arange(len(features)))
        kept = places < len(self._memory)
        self._memory[places[kept]] = features[kept]
