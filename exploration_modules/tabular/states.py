"""Observations as the row numbers of a table."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from exploration_modules.spaces import leaf_arrays, leaf_spaces


def _digits(space: Space[Any]) -> list[tuple[int, int]]:
    """Return the lowest value and the number of values of each entry."""
    digits = []
    for leaf in leaf_spaces(space):
        low: Any
        high: Any
        if isinstance(leaf, spaces.Discrete):
            low, high = int(leaf.start), int(leaf.start) + int(leaf.n) - 1
        elif isinstance(leaf, spaces.MultiDiscrete):
            low, high = leaf.start, leaf.start + leaf.nvec - 1
        elif isinstance(leaf, spaces.MultiBinary):
            low, high = np.zeros(leaf.shape), np.ones(leaf.shape)
        elif leaf.dtype.kind in "iub":
            low, high = leaf.low, leaf.high
        else:
            raise ValueError(f"a tabular agent needs whole-numbered observations, not {leaf}")
        bounds = zip(np.ravel(low), np.ravel(high), strict=True)
        digits += [(int(first), int(last) - int(first) + 1) for first, last in bounds]
    return digits


def state_count(space: Space[Any]) -> int:
    """Return how many observations there are, or raise ValueError if no table can hold them."""
    sizes = [size for _, size in _digits(space)]
    if sum(map(math.log2, sizes)) > 32:
        raise ValueError("the task has too many distinct observations for a table; try ppo")
    return math.prod(sizes)


class StateIndex:
    """Numbers observations [envs, ...] from 0 to `state_count(space) - 1`."""

    def __init__(self, space: Space[Any]) -> None:
        self._space = space
        self._low, self._sizes = np.array(_digits(space)).T

    def __call__(self, observations: Any) -> NDArray[np.intp]:
        if isinstance(self._space, spaces.Discrete):
            return observations - self._low[0]
        parts = [part.reshape(len(part), -1) for part in leaf_arrays(self._space, observations)]
        digits = np.concatenate(parts, axis=1, dtype=np.intp) - self._low
        return np.ravel_multi_index(tuple(digits.T), self._sizes)
