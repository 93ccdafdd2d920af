"""What a density model provides, and the pseudo-count that follows from it."""

from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from exploration_modules.bonuses.state import Stateful

Floats = NDArray[np.float64]


def pseudo_count(log_after: Floats, gain: Floats) -> Floats:
    """Return N = p * n, where n = (1 - p') / (p' - p) (Bellemare et al. 2016).

    Args:
        log_after: log p', a state's log density after one update on that state.
        gain: log p' - log p. Given apart, since the difference of two logs loses its digits.

    Returns:
        (1 - p') / (exp(gain) - 1): 0 where p is 0, and infinite where the model learned nothing.
    """
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return np.where(gain <= 0, np.inf, -np.expm1(log_after) / np.expm1(gain))


class Density(Stateful):
    """A model of the states seen, trained on one state at a time."""

    def __init__(self, space: Space[Any], settings: Any, rng: np.random.Generator) -> None:
        raise NotImplementedError

    @classmethod
    def check(cls, space: Space[Any], settings: Any) -> None:
        """Raise ValueError, with the reason, if the model does not fit the space."""

    def update(self, states: Any, seen: Floats, learn: bool) -> tuple[Floats, Floats]:
        """Train on states [n, ...] in order, and return each one's `log_after` and `gain`.

        `seen` is the number of states that came before each. Without `learn` the model ends as
        it began.
        """
        raise NotImplementedError
