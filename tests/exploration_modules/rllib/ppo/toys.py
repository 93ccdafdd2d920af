"""Tasks and bonuses with known answers, and short ways to train on them."""

import pickle
from typing import ClassVar

import gymnasium
import numpy as np
from gymnasium import spaces

from exploration_modules.bonuses import Bonus
from exploration_modules.rllib.ppo.pack import PPOPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup

HERE = "tests.exploration_modules.rllib.ppo.toys"
CAR = TaskSpec(id="SparseMountainCar-v0", kwargs={"max_episode_steps": 30})
SMALL = {"num_envs": 3, "rollout": 25, "minibatch": 32, "epochs": 2}


class Steady(gymnasium.Env):
    """Pays the same on every step, and ends after four, by a time limit or by termination."""

    observation_space = spaces.Box(0, 1, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, terminates=False, reward=1.0):
        self.terminates, self.reward = terminates, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.time += 1
        ended = self.time == 4
        return (
            np.ones(1, np.float32),
            self.reward,
            ended and self.terminates,
            ended and not self.terminates,
            {},
        )


OBSERVATIONS = {
    "discrete": (spaces.Discrete(2, start=3), lambda cue: 3 + cue),
    "unbounded": (spaces.Box(-np.inf, np.inf, (1,)), lambda cue: np.float32([5000 + cue])),
    "nested": (
        spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.Tuple([spaces.MultiBinary(1)])),
        lambda cue: {"a": np.zeros(2, np.float32), "b": (np.int8([cue]),)},
    ),
    "grid": (spaces.Box(0, 3, (5, 5, 2), np.uint8), lambda cue: np.full((5, 5, 2), cue, np.uint8)),
    "pixels": (
        spaces.Box(0, 255, (36, 36, 1), np.uint8),
        lambda cue: np.full((36, 36, 1), 255 * cue, np.uint8),
    ),
}
ACTIONS = {
    "discrete": (spaces.Discrete(2, start=1), lambda action: action - 1),
    "multi": (spaces.MultiDiscrete([2, 3]), lambda action: action[0] if action[1] == 2 else -1),
    "binary": (spaces.MultiBinary(2), lambda action: action[0] if action[0] != action[1] else -1),
    "box": (spaces.Box(10, 20, (1,)), lambda action: int(action[0] > 15)),
}


class Cue(gymnasium.Env):
    """Shows a coin, and pays 1 for naming it. No policy that ignores it earns above 1/2."""

    def __init__(self, sees="discrete", does="discrete"):
        self.sees, self.does = sees, does
        self.observation_space, self.action_space = OBSERVATIONS[sees][0], ACTIONS[does][0]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return OBSERVATIONS[self.sees][1](self.cue), {}

    def step(self, action):
        reward = float(ACTIONS[self.does][1](action) == self.cue)
        return OBSERVATIONS[self.sees][1](self.cue), reward, True, False, {}


class Constant(Bonus):
    """Pays its scale on every step, and keeps the batches that it is shown."""

    shown: ClassVar[list] = []

    def observe(self, batch):
        self.shown.append(pickle.loads(pickle.dumps(batch)))
        return super().observe(batch)

    def reward(self, steps):
        return np.ones(len(steps))


class Faulty(Bonus):
    def reward(self, steps):
        if self.steps_seen:
            raise KeyError("second batch")
        return np.zeros(len(steps))


def toy(name, **kwargs):
    return TaskSpec(id=f"{HERE}:{name}", kwargs=kwargs)


def run(task=CAR, seed=0, steps=500, bonus="none", scale=None, **agent):
    settings = {} if scale is None else {"scale": scale}
    return RunSetup(task, seed, steps, agent=SMALL | agent, bonus=bonus, bonus_settings=settings)


def start(*runs, states=None):
    return PPOPack(runs, states or [None] * len(runs), "cpu")


def finish(pack):
    while any(member.training for member in pack.members):
        pack.step()
    return pack


def result(pack, index=0):
    """Return all that a run learned and measured, in a form that compares bit for bit."""
    assert pack.members[index].error is None
    arrays = {name: values.tobytes() for name, values in pack.policy(index).items()}
    return arrays | vars(pack.members[index].recorder.outcome()) | {"train_seconds": None}
