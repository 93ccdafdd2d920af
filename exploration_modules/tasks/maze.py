"""Gymnasium-Robotics' PointMaze through envpool, ending at the goal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import PositiveInt

from exploration_modules.tasks import drawing
from exploration_modules.tasks.base import Source, TaskInfo
from exploration_modules.tasks.cells import plane_cells
from exploration_modules.tasks.pools import MUJOCO_BYTES, PoolEnv, open_pool

# A square is 1 m wide and the origin is the middle. The walls are only drawn from here.
LAYOUTS: Mapping[str, Sequence[str]] = {
    "UMaze": (
        "#####",
        "#...#",
        "###.#",
        "#...#",
        "#####",
    ),
    "Medium": (
        "########",
        "#..##..#",
        "#..#...#",
        "##...###",
        "#..#...#",
        "#.#..#.#",
        "#...#..#",
        "########",
    ),
    "Large": (
        "############",
        "#....#.....#",
        "#.##.#.#.#.#",
        "#......#...#",
        "#.####.###.#",
        "#..#.#.....#",
        "##.#.#.#.###",
        "#..#...#...#",
        "############",
    ),
}
_TIME_LIMITS = {"UMaze": 300, "Medium": 600, "Large": 800}
_TOP_SPEED = 5.0  # the simulator's own limit, which it applies just before each step


class MazeEnv(PoolEnv):
    """Observes the position, the velocity and the goal, (x, y) each."""

    def __init__(self, pool: Any, layout: Sequence[str]) -> None:
        super().__init__(pool, ["success"])
        self._layout = layout

    def observe(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        parts = [arrays[self._observed[key]] for key in ("observation", "desired_goal")]
        self._shown = parts[0][0], parts[1][0]
        observations = np.concatenate(parts, axis=1, dtype=np.float32)
        observations[:, 2:4].clip(-_TOP_SPEED, _TOP_SPEED, out=observations[:, 2:4])
        return observations

    def render(self) -> NDArray[np.uint8]:
        return drawing.maze(self._layout, *self._shown)


def point_maze(name: str, max_episode_steps: PositiveInt | None = None) -> Source:
    """Return the maze with a new start and goal each episode, and reward 1 at the goal."""
    layout = LAYOUTS[name]
    limit = max_episode_steps or _TIME_LIMITS[name]
    options = {"continuing_task": False, "max_episode_steps": limit}
    rows, columns = len(layout), len(layout[0])
    x, y = columns / 2, rows / 2
    high = np.array([x, y, _TOP_SPEED, _TOP_SPEED, x, y], np.float32)
    info = TaskInfo(
        spaces.Box(-high, high),
        spaces.Box(-1, 1, (2,)),
        plane_cells((-x, -y), (x, y), shape=(4 * rows, 4 * columns)),
        max_steps=limit,
        info_keys=("success",),
        env_bytes=MUJOCO_BYTES,
    )
    return Source(
        info, lambda seeds, _: MazeEnv(open_pool(f"PointMaze_{name}-v3", options, seeds), layout)
    )
