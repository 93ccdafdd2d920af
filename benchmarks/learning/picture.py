"""A vector observation as a small picture, so that models for images can be tried cheaply."""

import gymnasium
import numpy as np

WIDTH = 20


class Picture(gymnasium.ObservationWrapper):
    """Draws each entry of a bounded vector as a bar, in a row of its own."""

    def __init__(self, env):
        super().__init__(env)
        box = env.observation_space
        self._marks = np.linspace(box.low, box.high, WIDTH, endpoint=False, axis=1)
        self.observation_space = gymnasium.spaces.Box(0, 1, self._marks.shape, np.uint8)

    def observation(self, observation):
        return (observation[:, None] > self._marks).astype(np.uint8)
