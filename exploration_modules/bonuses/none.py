"""The baseline."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules import settings
from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.transitions import Transitions


class NoBonus(Bonus):
    """Pays nothing: the baseline."""

    class Settings(settings.Settings):
        scale: float = Field(0.0, ge=0)
        """Has no effect."""

    @classmethod
    def check(cls, settings: Any, observation_space: Space[Any], action_space: Space[Any]) -> None:
        """Accept every space."""

    def _rewards(self, batch: Transitions, learn: bool) -> NDArray[np.float64]:
        return np.zeros(np.shape(batch.dones))
