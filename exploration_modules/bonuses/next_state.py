"""The error of predicting the next state."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.neural import DynamicsBonus
from exploration_modules.bonuses.steps import Steps


class NextState(DynamicsBonus):
    """The error of a model that predicts the next state's fixed features. Noise attracts it."""

    class Settings(DynamicsBonus.Settings):
        target: Literal["random-features", "observation"] = "random-features"
        """Predict a frozen random network's features (the Dynamics baseline of Burda et al.
        2018), or the normalised observation."""

    def setup(self) -> None:
        from exploration_modules.bonuses.dynamics import ForwardModels

        super().setup()
        encode = self.settings.target == "random-features"
        self._model = ForwardModels(self._inputs, self._actions, self.settings, self.rng, 1, encode)

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, actions, after = self.rows(steps, learn)
        transitions = self._model.features(before), actions, self._model.features(after)
        errors = self._model.errors(*transitions)
        if learn:
            self._model.fit(*transitions, self.rng)
        return errors
