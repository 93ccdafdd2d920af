"""Disagreement within an ensemble (Pathak et al. 2019)."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.neural import DynamicsBonus
from exploration_modules.bonuses.steps import Steps


class Disagreement(DynamicsBonus):
    """The variance among several next-state models, which fades under noise as they agree."""

    class Settings(DynamicsBonus.Settings):
        members: int = Field(5, ge=2, le=64)
        """Models in the ensemble."""

    def setup(self) -> None:
        from exploration_modules.bonuses.dynamics import ForwardModels

        super().setup()
        self._models = ForwardModels(
            self._inputs, self._actions, self.settings, self.rng, self.settings.members
        )

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, actions, after = self.rows(steps, learn)
        before = self._models.features(before)
        variances = self._models.variances(before, actions)
        if learn:
            self._models.fit(before, actions, self._models.features(after), self.rng)
        return variances
