"""Rewarding impact-driven exploration (Raileanu and Rocktäschel 2020)."""

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.icm import ICM
from exploration_modules.bonuses.modifiers import Gate
from exploration_modules.bonuses.steps import Steps


class RIDE(ICM):
    """How far a step moves ICM's features, over the root of the state's visits this episode."""

    class Settings(ICM.Settings):
        scale: float = Bonus.Settings.default("scale", 0.1)
        gate: Gate = ICM.Settings.default("gate", "inverse-sqrt")

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, actions, after = self.rows(steps, learn)
        impacts = self._embedding.impacts(before, after)
        if learn:
            self._embedding.fit(before, actions, after, self.rng)
        return impacts
