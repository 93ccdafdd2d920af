"""Random numbers as a pure function of (seed, position), so that no batch can disturb them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_NUMBERS = 32_768


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return SplitMix64's finaliser, a bijection in which every bit affects every other."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def stream_keys(seeds: Sequence[int], stream: int) -> NDArray[np.uint64]:
    """Return a key for each seed. Keys of different seeds or streams are unrelated."""
    return _mix(_mix(np.array(seeds, np.uint64) + _GOLDEN) + np.uint64(stream))


def uniform(keys: NDArray[np.uint64], start: NDArray[np.uint64], count: int) -> NDArray[np.float64]:
    """Return numbers `start` to `start + count - 1` of each stream, in [0, 1): [count, envs]."""
    positions = start + np.arange(1, count + 1, dtype=np.uint64)[:, None]
    return (_mix(keys + positions * _GOLDEN) >> np.uint64(11)) * 2.0**-53


class StepNoise:
    """`width` uniform numbers a step for each environment, computed many steps at a time."""

    def __init__(self, seeds: Sequence[int], stream: int, width: int = 1) -> None:
        self._keys = stream_keys(seeds, stream)
        self._width = width
        self._block_steps = int(np.clip(_BLOCK_NUMBERS // (width * len(seeds)), 1, 256))
        self._block_start = np.zeros(len(seeds), np.uint64)
        self._block = np.empty((0, width, len(seeds)))
        self._used = 0

    def draw(self) -> NDArray[np.float64]:
        """Return the next step's numbers, [width, envs]."""
        if self._used == len(self._block):
            self._drop_block()
            numbers = uniform(self._keys, self._block_start, self._block_steps * self._width)
            self._block = numbers.reshape(self._block_steps, self._width, -1)
        self._used += 1
        return self._block[self._used - 1]

    def _drop_block(self) -> None:
        self._block_start += np.uint64(self._used * self._width)
        self._block, self._used = self._block[:0], 0

    def get_state(self, envs: slice) -> NDArray[np.uint64]:
        positions = self._block_start[envs] + np.uint64(self._used * self._width)
        return np.stack([self._keys[envs], positions])

    def set_state(self, envs: slice, state: NDArray[np.uint64]) -> None:
        self._drop_block()
        self._keys[envs], self._block_start[envs] = state
