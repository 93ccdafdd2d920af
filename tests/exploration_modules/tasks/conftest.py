import numpy as np
import pytest

from exploration_modules.spaces import map_arrays
from exploration_modules.tasks.gym_envs import stack


class Play:
    """Random actions, and whole rollouts as arrays [time, envs, ...]."""

    @staticmethod
    def actions(space, steps, envs, seed=0):
        space.seed(seed)
        choices = stack(space, [space.sample() for _ in range(64)])
        return choices[np.random.default_rng(seed).integers(64, size=(steps, envs))]

    @staticmethod
    def rollout(env, actions):
        steps = [env.step(action) for action in actions]
        return type(steps[0])(*map_arrays(lambda *parts: np.stack(parts), *map(tuple, steps)))

    @staticmethod
    def columns(rollout, envs):
        return map_arrays(lambda values: values[:, envs], tuple(rollout))


@pytest.fixture
def play():
    return Play
