"""Exploration via elliptical episodic bonuses (Henaff et al. 2022)."""

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from exploration_modules.bonuses.base import Bonus
from exploration_modules.bonuses.neural import DynamicsBonus
from exploration_modules.bonuses.steps import Steps

_BLOCK = 48


def elliptical_bonuses(
    features: NDArray[np.float64], inverse: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return b[t] = f[t]' inv(C + sum over u < t of f[u] f[u]') f[t], and the final inverse.

    `inverse` is inv(C). With L L' = I + F inv(C) F', b[t] is L[t, t]^2 - 1, so one factorisation
    does a block of the paper's rank-one updates.
    """
    bonuses = []
    for start in range(0, len(features), _BLOCK):
        block = features[start : start + _BLOCK]
        projected = block @ inverse
        gram = projected @ block.T
        gram.flat[:: len(block) + 1] += 1
        bonuses.append(np.linalg.cholesky(gram).diagonal() ** 2 - 1)
        inverse = inverse - projected.T @ np.linalg.solve(gram, projected)
    return np.concatenate(bonuses), inverse


class E3B(DynamicsBonus):
    """How far a state's features lie outside the ellipse of those seen earlier in the episode."""

    class Settings(DynamicsBonus.Settings):
        scale: float = Bonus.Settings.default("scale", 0.1)
        ridge: float = Field(0.1, ge=1e-4)
        """Lambda in C = lambda I + sum of f f'. Lower pays more for a new direction."""

    def setup(self) -> None:
        from exploration_modules.bonuses.dynamics import Embedding

        super().setup()
        self._embedding = Embedding(self._inputs, self._actions, self.settings, self.rng)
        self._inverses: dict[int, NDArray[np.float64]] = {}

    def pay(self, steps: Steps, learn: bool) -> NDArray[np.float64]:
        before, actions, after = self.rows(steps, learn)
        features = self._embedding.embed(after)
        empty = np.eye(self.settings.features) / self.settings.ridge
        bonuses, inverses = np.empty(len(steps)), dict(self._inverses)
        for episode, rows in steps.by_episode():
            inverse = inverses.get(episode, empty)
            bonuses[rows], inverses[episode] = elliptical_bonuses(features[rows], inverse)
        if learn:
            self._inverses = steps.still_open(inverses)
            self._embedding.fit(before, actions, after, self.rng)
        return bonuses
