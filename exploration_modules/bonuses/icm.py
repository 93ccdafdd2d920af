"""The intrinsic curiosity module (Pathak et al. 2017)."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.neural import DynamicsBonus
from exploration_modules.bonuses.steps import Steps


class ICM(DynamicsBonus):
    """Half the squared error of predicting the next state, in features that actions affect."""

    class Settings(DynamicsBonus.Settings):
        forward_weight: float = Field(0.2, gt=0, lt=1)
        """The forward model's share of the loss; the rest goes to guessing the action. Near 1 the
        features collapse to a constant."""

    def setup(self) -> None:
        from exploration_modules.bonuses.dynamics import Embedding

        super().setup()
        self._embedding = Embedding(
            self._inputs, self._actions, self.settings, self.rng, self.settings.forward_weight
        )

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        transitions = self.rows(steps, learn)
        errors = self._embedding.errors(*transitions)
        if learn:
            self._embedding.fit(*transitions, self.rng)
        return errors * self.settings.features / 2
