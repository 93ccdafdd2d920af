"""One tick of the cars and cart-poles, compiled. Each function changes `state` in place."""

from functools import partial
from typing import Any

import numba
import numpy as np

# With its signature, a function is ready on import rather than in the first step.
_compiled: Any = partial(numba.njit, cache=True, error_model="numpy")
_TICK = 0.02


@_compiled("(float64[:, ::1], float64[::1], float64)")
def drive(state: Any, pushes: Any, goal: float) -> Any:
    """Move each car's (position, velocity), and return which arrived."""
    arrived = np.empty(state.shape[1], np.bool_)
    for env in range(len(arrived)):
        position, velocity = state[0, env], state[1, env]
        velocity += pushes[env] - 0.0025 * np.cos(3.0 * position)
        velocity = np.minimum(np.maximum(velocity, -0.07), 0.07)
        position = np.minimum(position + velocity, 0.6)
        if position <= -1.2:
            position, velocity = -1.2, 0.0
        state[0, env], state[1, env] = position, velocity
        arrived[env] = position >= goal and velocity >= 0
    return arrived


@_compiled("(float64[:, ::1], float64[::1], boolean)")
def push_cart(state: Any, forces: Any, velocities_first: bool) -> None:
    """Move each 1 kg cart with its 0.1 kg pole of half-length 0.5 m; see `CartPole` for `state`."""
    for env in range(state.shape[1]):
        speed, angle, spin = state[1, env], state[2, env], state[3, env]
        cos, sin = np.cos(angle), np.sin(angle)
        free = (forces[env] + 0.05 * spin * spin * sin) / 1.1
        coupling = 0.05 / 1.1 * cos
        pole = (9.8 * sin - cos * free) / (2 / 3 - coupling * cos)
        state[1, env] += _TICK * (free - coupling * pole)
        state[3, env] += _TICK * pole
        state[0, env] += _TICK * (state[1, env] if velocities_first else speed)
        state[2, env] += _TICK * (state[3, env] if velocities_first else spin)
