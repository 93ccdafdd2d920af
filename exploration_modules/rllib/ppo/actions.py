"""Translates between the policy's actions and a task's action space."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exploration_modules.spaces import bounded


def centre_and_radius(space: spaces.Box) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the middle and half the width of each entry; 0 and 1 where a bound is missing."""
    known = bounded(space)
    low = np.where(known, space.low.astype(float), -1)
    high = np.where(known, space.high.astype(float), 1)
    return (low + high) / 2, (high - low) / 2


class Actions:
    """The policy's action is a row of floats: indices of choices, or Gaussian samples.

    Samples are in units where a bounded entry spans [-1, 1]. They are clipped for the task only;
    the policy learns from what it drew.
    """

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        self.size = int(np.prod(space.shape or ()))
        self.choices = np.zeros(0, np.int64)
        """How many choices each entry has. Empty for continuous actions."""
        self._start: Any = 0
        if isinstance(space, spaces.Box):
            self._start, self._radius = centre_and_radius(space)
        elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
            sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
            self.choices, self._start = np.ravel(sizes).astype(np.int64), space.start
        else:
            self.choices = np.full(self.size, 2, np.int64)
        self.outputs = int(self.choices.sum()) or self.size
        self._shifted = bool(np.any(self._start))

    def noise(self, rng: np.random.Generator, *shape: int) -> NDArray[np.float32]:
        """Draw the random numbers that `objective.sample` turns into actions."""
        draw = rng.random if self.choices.size else rng.standard_normal
        return draw((*shape, self.size), dtype=np.float32)

    def for_task(self, actions: NDArray[np.float32]) -> NDArray[Any]:
        """Turn the policy's actions, [..., size], into the task's, [..., *space.shape]."""
        space: Any = self._space
        shaped = actions.reshape(actions.shape[:-1] + space.shape)
        if self.choices.size:
            return (shaped + self._start if self._shifted else shaped).astype(space.dtype)
        scaled = np.minimum(np.maximum(shaped * self._radius + self._start, space.low), space.high)
        return (scaled if space.dtype.kind == "f" else np.rint(scaled)).astype(space.dtype)
