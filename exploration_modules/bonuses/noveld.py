"""Novelty difference (Zhang et al. 2021)."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.modifiers import Gate
from exploration_modules.bonuses.neural import NeuralBonus
from exploration_modules.bonuses.steps import Steps


class NovelD(NeuralBonus):
    """How far a step raises RND's error, paid on a state's first visit in each episode."""

    class Settings(NeuralBonus.Settings):
        gate: Gate = NeuralBonus.Settings.default("gate", "first-visit")
        alpha: float = Field(0.5, ge=0)
        """The bonus is max(e(s') - alpha * e(s), 0), e being the norm of RND's error."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        Features(observation_space)

    def setup(self) -> None:
        from exploration_modules.bonuses.distillation import Distillation
        from exploration_modules.bonuses.networks import Inputs

        self._inputs = Inputs(self.observation_space, self.device)
        self._distillation = Distillation(self._inputs, self.settings, self.rng)

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, after = self._inputs(steps.observations, steps.next_observations, learn=learn)
        # The states left come first, so that one predictor judges both before it is trained.
        left = self._distillation.errors(before)
        reached = self._distillation.errors(after, self.rng if learn else None)
        left, reached = np.sqrt(self.settings.features * np.array([left, reached]))
        return np.maximum(reached - self.settings.alpha * left, 0)
