"""A task of your own is an ordinary Gymnasium environment in a file beside the sweep."""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])


class LockedRoom(gymnasium.Env):
    """The key lies in the far corner, and the door that it opens in another."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, size=12, render_mode=None):
        self.size, self.render_mode = size, render_mode
        self.key, self.door = (size - 1, size - 1), (size - 1, 0)
        self.action_space = spaces.Discrete(len(MOVES))
        self.observation_space = spaces.Dict(
            position=spaces.Box(0, size - 1, (2,), np.int64), has_key=spaces.Discrete(2)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.has_key = self.np_random.integers(2, size=2), False
        return self._observe(), {}

    def step(self, action):
        self.position = np.minimum(np.maximum(self.position + MOVES[action], 0), self.size - 1)
        self.has_key |= tuple(self.position) == self.key
        opened = self.has_key and tuple(self.position) == self.door
        return self._observe(), float(opened), opened, False, {}

    def _observe(self):
        return {"position": self.position, "has_key": int(self.has_key)}

    def render(self):
        """Only `explore replay` needs this."""
        picture = np.full((self.size, self.size, 3), 230, np.uint8)
        picture[self.door[::-1]] = (0, 158, 115)
        if not self.has_key:
            picture[self.key[::-1]] = (230, 159, 0)
        picture[tuple(self.position[::-1])] = (0, 114, 178)
        return picture.repeat(24, axis=0).repeat(24, axis=1)
