"""Made-up transitions on every kind of observation, for checking and timing bonuses."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from exploration_modules.bonuses.transitions import Transitions
from exploration_modules.spaces import bounded, map_arrays

_VECTOR = spaces.Box(np.array([-1.2, -0.07], "f4"), np.array([0.6, 0.07], "f4"))

SPACES: dict[str, tuple[Space[Any], Space[Any]]] = {
    "vector": (_VECTOR, spaces.Discrete(3)),
    "unbounded": (spaces.Box(-np.inf, np.inf, (5,), np.float64), spaces.Box(-1, 1, (2,))),
    "discrete": (spaces.Discrete(50, start=-5), spaces.Discrete(2)),
    "multi-discrete": (spaces.MultiDiscrete([12, 9, 6]), spaces.MultiDiscrete([2, 3])),
    "multi-binary": (spaces.MultiBinary(20), spaces.MultiBinary(3)),
    "tuple": (spaces.Tuple((spaces.Discrete(9), _VECTOR)), spaces.Discrete(3)),
    "dict": (
        spaces.Dict(key=spaces.MultiBinary(2), speed=spaces.Box(0, np.inf, (3,)), view=_VECTOR),
        spaces.Box(-2, 2, (1,)),
    ),
    "grid": (
        spaces.Box(0, np.tile(np.array([10, 5, 2], "u1"), (7, 7, 1)), dtype=np.uint8),
        spaces.Discrete(7),
    ),
    "image": (spaces.Box(0, 255, (4, 40, 40), np.uint8), spaces.Discrete(4)),
}
"""(observation space, action space) by kind."""


def draw(
    space: Any, shape: tuple[int, ...], rng: np.random.Generator, part: tuple[float, float] = (0, 1)
) -> Any:
    """Return values [*shape, ...], uniform over a part of each entry's range."""
    if isinstance(space, spaces.Dict):
        return {key: draw(inner, shape, rng, part) for key, inner in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(draw(inner, shape, rng, part) for inner in space)
    low: Any
    span: Any
    whole = not np.issubdtype(space.dtype, np.floating)
    if isinstance(space, spaces.Box):
        open_low = np.maximum(np.minimum(space.high - 6.0, -3), space.low)
        low = np.where(bounded(space), space.low, open_low)
        span = np.where(bounded(space), space.high - low + whole, 6)
    elif isinstance(space, spaces.MultiBinary):
        low, span = np.array(0), np.array(2)
    else:
        low, span = space.start, space.n if isinstance(space, spaces.Discrete) else space.nvec
    values = low + span * rng.uniform(*part, (*shape, *space.shape))
    return (np.floor(values) if whole else values).astype(space.dtype)


def tour(states: Any, actions: Any, route: Any, **fields: Any) -> Transitions:
    """Return the batch that visits `states` in the order of `route`, [time + 1, envs].

    `actions` holds the one action taken in each state. No episode ends unless `dones` is given.
    """
    return Transitions(
        map_arrays(lambda array: array[route[:-1]], states),
        map_arrays(lambda array: array[route[:-1]], actions),
        map_arrays(lambda array: array[route[1:]], states),
        **{"dones": np.zeros(route[1:].shape, bool), **fields},
    )


def random_batch(
    observation_space: Space[Any],
    action_space: Space[Any],
    rng: np.random.Generator,
    shape: tuple[int, int] = (12, 4),
    distinct: int = 20,
    episode_length: float = 8,
) -> Transitions:
    """Return steps among a few random states, with episode ends and the filler after each."""
    dones = rng.random(shape) < 1 / episode_length
    valid = np.ones(shape, bool)
    valid[1:] = ~dones[:-1]
    return tour(
        draw(observation_space, (distinct,), rng),
        draw(action_space, (distinct,), rng),
        rng.integers(distinct, size=(shape[0] + 1, shape[1])),
        dones=dones & valid,
        valid=valid,
        truncated=np.zeros(shape, bool),
    )
