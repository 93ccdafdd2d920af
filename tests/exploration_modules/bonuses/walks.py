"""Batches written out by hand."""

import numpy as np
from gymnasium import spaces

from exploration_modules import Transitions, make_bonus

ACTIONS = spaces.Discrete(3)
STATES = spaces.Discrete(100)
PLANE = spaces.Box(-1, 1, (2,))


def arriving(states, dones=None, **fields):
    """Return the batch that arrives in `states`, [time, envs, ...], from the ones before them."""
    states = np.asarray(states)
    shape = states.shape[:2]
    dones = np.zeros(shape, bool) if dones is None else np.asarray(dones, bool)
    return Transitions(np.roll(states, 1, axis=0), np.zeros(shape, int), states, dones, **fields)


def column(values):
    return np.asarray(values)[:, None]


def unscaled(name, space=STATES, **settings):
    return make_bonus(name, space, ACTIONS, **{"scale": 1, "normalise": "none", **settings})
