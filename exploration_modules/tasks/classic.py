"""Mountain car and cart-pole as array code, with Gymnasium's physics."""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import PositiveInt

from exploration_modules.tasks import drawing
from exploration_modules.tasks.arrays import ArrayEnv
from exploration_modules.tasks.base import Cells, Source, TaskInfo
from exploration_modules.tasks.cells import plane_cells

_CAR_LOW, _CAR_HIGH = (-1.2, -0.07), (0.6, 0.07)
_POLE_LIMIT = 12 * 2 * np.pi / 360
_SWINGUP_HIGH = np.array([3.5, 10, 1, 1, 20], np.float32)


@cache
def _physics() -> Any:
    from exploration_modules.tasks import physics  # numba takes 0.3 s to load

    return physics


def _force(actions: NDArray[Any]) -> NDArray[np.float64]:
    return np.minimum(np.maximum(actions[:, 0], -1.0, dtype=np.float64), 1.0)


class ClassicEnv(ArrayEnv):
    observation_space: ClassVar[spaces.Box]
    action_space: ClassVar[spaces.Space[Any]]
    cells: ClassVar[Cells]
    max_steps: ClassVar[int]

    def __init__(self, seeds: Sequence[int], max_steps: int | None) -> None:
        super().__init__(seeds, max_steps)
        _physics()  # now, so that whoever times the steps does not time the loading

    @classmethod
    def source(cls, max_episode_steps: PositiveInt | None = None) -> Source:
        limit = max_episode_steps or cls.max_steps

        def vector(seeds: Sequence[int], render: bool) -> ArrayEnv:
            return cls(seeds, limit)

        keys = ("success",) if cls.ends_in_success else ()
        info = TaskInfo(
            cls.observation_space, cls.action_space, cls.cells, max_steps=limit, info_keys=keys
        )
        return Source(info, vector)


class SparseMountainCar(ClassicEnv):
    """State: position, velocity. Pays 1 at the goal."""

    observation_space = spaces.Box(np.array(_CAR_LOW, np.float32), np.array(_CAR_HIGH, np.float32))
    action_space: ClassVar[spaces.Space[Any]] = spaces.Discrete(3)
    cells = plane_cells(_CAR_LOW, _CAR_HIGH, ("position", "velocity"))
    max_steps = 200
    ends_in_success = True
    goal = 0.5
    _pushes = np.array([-0.001, 0, 0.001])

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return np.stack([draws[0] * 0.2 - 0.6, np.zeros(self.num_envs)])

    def push(self, actions: NDArray[Any]) -> NDArray[np.float64]:
        return self._pushes.take(actions)

    def pay(self, actions: NDArray[Any], arrived: NDArray[np.bool_]) -> NDArray[Any]:
        return arrived.astype(np.float32)

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        arrived = _physics().drive(self.state, self.push(actions), self.goal)
        return self.pay(actions, arrived), arrived

    def render(self) -> NDArray[np.uint8]:
        return drawing.mountain_car(self.state[0, 0], self.goal)


class MountainCar(SparseMountainCar):
    def pay(self, actions: NDArray[Any], arrived: NDArray[np.bool_]) -> NDArray[Any]:
        return np.full(self.num_envs, -1, np.float32)


class SparseContinuousMountainCar(SparseMountainCar):
    action_space = spaces.Box(-1, 1, (1,))
    max_steps = 500
    goal = 0.45

    def push(self, actions: NDArray[Any]) -> NDArray[np.float64]:
        return 0.0015 * _force(actions)


class ContinuousMountainCar(SparseContinuousMountainCar):
    max_steps = 999

    def pay(self, actions: NDArray[Any], arrived: NDArray[np.bool_]) -> NDArray[Any]:
        return (100.0 * arrived - 0.1 * np.square(actions[:, 0])).astype(np.float32)


class CartPole(ClassicEnv):
    """State: position, velocity, angle from upright, angular velocity."""

    _high = np.array([4.8, np.inf, 2 * _POLE_LIMIT, np.inf], np.float32)
    observation_space = spaces.Box(-_high, _high)
    action_space = spaces.Discrete(2)
    cells = plane_cells(
        (-2.4, -_POLE_LIMIT), (2.4, _POLE_LIMIT), ("position", "angle"), lambda o, _: o[..., ::2]
    )
    max_steps = 500
    start_draws = 4
    _forces = np.array([-10.0, 10.0])

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return draws * 0.1 - 0.05

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        state = self.state
        _physics().push_cart(state, self._forces.take(actions), velocities_first=False)
        fallen = (np.abs(state[0]) > 2.4) | (np.abs(state[2]) > _POLE_LIMIT)
        return np.ones(self.num_envs, np.float32), fallen

    def render(self) -> NDArray[np.uint8]:
        return drawing.cart_pole(self.state[0, 0], self.state[2, 0], 2.4)


def _position_and_angle(observations: NDArray[Any], infos: Any) -> NDArray[Any]:
    angle = np.arctan2(observations[..., 3], observations[..., 2])
    return np.stack([observations[..., 0], angle], axis=-1)


class SparseSwingup(ClassicEnv):
    """The pole starts hanging. Pays 1 a step while cos(angle) > 0.8; ends off the track."""

    observation_space = spaces.Box(-_SWINGUP_HIGH, _SWINGUP_HIGH)
    action_space = spaces.Box(-1, 1, (1,))
    cells = plane_cells((-3, -np.pi), (3, np.pi), ("position", "angle"), _position_and_angle)
    max_steps = 500
    start_draws = 4

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return draws * 0.1 - 0.05 + np.array([0, 0, np.pi, 0])[:, None]

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        state = self.state
        # With plain Euler steps a free pole gains energy and rises unaided.
        _physics().push_cart(state, 10.0 * _force(actions), velocities_first=True)
        return (np.cos(state[2]) > 0.8).astype(np.float32), np.abs(state[0]) > 3.0

    def observe(self) -> NDArray[Any]:
        state = self.state
        parts = np.array([state[0], state[1], np.cos(state[2]), np.sin(state[2]), state[3]])
        observations = parts.T.astype(np.float32, order="C")
        return np.minimum(np.maximum(observations, self.observation_space.low), _SWINGUP_HIGH)

    def render(self) -> NDArray[np.uint8]:
        return drawing.cart_pole(self.state[0, 0], self.state[2, 0], 3.0)
