"""Random network distillation (Burda et al. 2018)."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.counting import NoveltyBonus
from exploration_modules.bonuses.encoders import Features
from exploration_modules.bonuses.neural import NeuralBonus
from exploration_modules.bonuses.steps import Steps


class RND(NeuralBonus, NoveltyBonus):
    """The error of a network trained to match a frozen random one on the states seen."""

    class Settings(NeuralBonus.Settings, NoveltyBonus.Settings):
        scale: float = Bonus.Settings.default("scale", 3.0)

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        Features(cls.space_of(settings, observation_space, action_space))

    def setup(self) -> None:
        from exploration_modules.bonuses.distillation import Distillation
        from exploration_modules.bonuses.networks import Inputs

        self._inputs = Inputs(self.input_space, self.device)
        self._distillation = Distillation(self._inputs, self.settings, self.rng)
        self._error = 0.0

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        (rows,) = self._inputs(self.inputs(steps), learn=learn)
        errors = self._distillation.errors(rows, self.rng if learn else None)
        if learn:
            self._error = float(errors.mean())
        return errors

    def diagnostics(self) -> dict[str, float]:
        return {"prediction_error": self._error}
