"""What a density model provides, and the pseudo-count that follows from it."""

import copy
from typing import Any

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from exploration_modules.bonuses.encoders import Symbols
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


class SequentialDensity(Density):
    """A model of symbols whose updates must be made one after another."""

    _symbols: Symbols

    def train(self, symbols: NDArray[np.int64], seen: float) -> tuple[float, float]:
        """Train on one state's symbols, and return its `log_after` and `gain`."""
        raise NotImplementedError

    def update(self, states: Any, seen: Floats, learn: bool) -> tuple[Floats, Floats]:
        model = self if learn else copy.deepcopy(self)
        pairs = zip(self._symbols(states), seen.tolist(), strict=True)
        log_after, gain = np.array([model.train(*pair) for pair in pairs]).T
        return log_after, gain
