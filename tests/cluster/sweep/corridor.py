"""A user's own task, which only the submitting machine has. A test can make it wait."""

import os
import socket
import time
from itertools import count
from pathlib import Path

import gymnasium
import numpy as np

LENGTH = 8
_FREE_STEPS = 6000
"""Enough for a worker's first pack, and too few for its second."""
_steps = count()


def _wait_for_the_test():
    signals = Path(os.environ.get("TEST_SIGNALS", "/nonexistent"))
    while (signals / "hold").exists():
        (signals / socket.gethostname()).touch()
        time.sleep(0.2)


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, LENGTH, (1,), np.float32)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = int(self.np_random.integers(2)), 0
        return np.float32([self.place]), {}

    def step(self, action):
        if next(_steps) == _FREE_STEPS:
            _wait_for_the_test()
        self.place, self.time = max(0, self.place + 2 * int(action) - 1), self.time + 1
        won = self.place == LENGTH
        return np.float32([self.place]), float(won), won, self.time >= 30, {}
