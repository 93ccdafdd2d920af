"""MiniGrid through envpool, observed as the agent's 7 x 7 view."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from exploration_modules.tasks.base import Source, Step, TaskInfo
from exploration_modules.tasks.cells import grid_cells
from exploration_modules.tasks.pools import PoolEnv, check_options, open_pool

# Rows, columns and time limit. Listing them spares `explore check` the import of envpool.
LAYOUTS = {
    **{f"MiniGrid-DoorKey-{n}x{n}-v0": (n, n, 10 * n * n) for n in (5, 6, 8, 16)},
    **{
        f"MiniGrid-KeyCorridorS{s}R{r}-v0": (r * (s - 1) + 1, 3 * s - 2, 30 * s * s)
        for s, r in [(3, 1), (3, 2), (3, 3), (4, 3), (5, 3), (6, 3)]
    },
    "MiniGrid-MultiRoom-N2-S4-v0": (25, 25, 40),
    "MiniGrid-MultiRoom-N6-v0": (25, 25, 120),
    **{f"MiniGrid-ObstructedMaze-1{name}-v0": (16, 16, 288) for name in ("Dl", "Dlh", "Dlhb")},
    **{f"MiniGrid-ObstructedMaze-2{name}-v0": (16, 16, 576) for name in ("Dl", "Dlh")},
    "MiniGrid-ObstructedMaze-2Dlhb-v1": (16, 16, 576),
    "MiniGrid-ObstructedMaze-Full-v1": (16, 16, 3600),
}
# The sizes in figure 3 of Raileanu and Rocktäschel (2020), which MiniGrid does not register.
_MULTI_ROOMS = {
    f"MiniGrid-MultiRoom-N{rooms}-S{size}-v0": {
        "min_num_rooms": rooms,
        "max_num_rooms": rooms,
        "max_room_size": size,
        "max_episode_steps": 20 * rooms,
    }
    for rooms, size in [(7, 4), (10, 4), (7, 8), (12, 10)]
}
LAYOUTS |= {name: (25, 25, rooms["max_episode_steps"]) for name, rooms in _MULTI_ROOMS.items()}

_HIGHEST_CODES = np.array([10, 5, 2], np.uint8)  # object, colour, door state


class MiniGridEnv(PoolEnv):
    def __init__(self, pool: Any) -> None:
        super().__init__(pool, ["agent_pos"])

    def observe(self, arrays: list[NDArray[Any]]) -> NDArray[Any]:
        return arrays[self._observed["image"]]

    def step(self, actions: NDArray[Any]) -> Step:
        step = super().step(actions)
        if not np.count_nonzero(step.truncated):
            return step
        # envpool reports success on the last allowed step as running out of time.
        late = step.truncated & (step.rewards > 0)
        return step._replace(terminated=step.terminated | late, truncated=step.truncated > late)


def minigrid(task_id: str, options: Mapping[str, Any]) -> Source:
    """Return a MiniGrid or BabyAI task. The mission's text is not observed."""
    pool_id = "MiniGrid-MultiRoom-N6-v0" if task_id in _MULTI_ROOMS else task_id
    settings = {**_MULTI_ROOMS.get(task_id, {}), **options}
    if task_id in LAYOUTS and not options:
        (rows, columns, limit), view, actions = LAYOUTS[task_id], 7, 7
    else:
        check_options(pool_id, settings, options)
        pool = open_pool(pool_id, settings, [0])
        pool.reset()
        grid = pool.debug_states()[0]
        rows, columns, limit = grid.height, grid.width, grid.max_steps
        view, actions = pool.config["agent_view_size"], grid.action_max + 1
    info = TaskInfo(
        spaces.Box(0, np.tile(_HIGHEST_CODES, (view, view, 1)), dtype=np.uint8),
        spaces.Discrete(actions),
        grid_cells(rows, columns, lambda _, infos: infos["agent_pos"]),
        max_steps=limit,
        info_keys=("agent_pos",),
    )
    return Source(
        info, lambda seeds, render: MiniGridEnv(open_pool(pool_id, settings, seeds, render))
    )
