"""Gives an environment that draws from `np.random` or `random` generators of its own.

Otherwise its episodes would ignore the run's seed and depend on the other runs in the process.
"""

import pickle
import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Env
from numpy.random.mtrand import get_bit_generator, set_bit_generator


def global_random_state() -> Any:
    """Return a value that changes whenever either global generator is used."""
    return pickle.dumps(get_bit_generator().state), random.getstate()


class OwnGlobalRandom(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Swaps the global generators for this environment's own during every call."""

    def __init__(self, factory: Callable[[bool], Env[Any, Any]], render: bool) -> None:
        self._seed_generators(0)  # what the constructor draws, such as a map, is part of the task
        super().__init__(self._call(factory, render))

    def _seed_generators(self, seed: int | None) -> None:
        self._numpy = np.random.MT19937(seed)
        self._python = random.Random(seed).getstate()

    def _call(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        outer_numpy, outer_python = get_bit_generator(), random.getstate()
        set_bit_generator(self._numpy)
        random.setstate(self._python)
        try:
            return function(*args, **kwargs)
        finally:
            self._python = random.getstate()
            set_bit_generator(outer_numpy)
            random.setstate(outer_python)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._seed_generators(seed)
        return self._call(self.env.reset, seed=seed, options=options)

    def step(self, action: Any) -> Any:
        return self._call(self.env.step, action)
