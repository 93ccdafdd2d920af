"""MiniGrid, observed as the agent's 7 x 7 view."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import PositiveInt

from exploration_modules.tasks.base import Source, Step, TaskInfo, VectorEnv
from exploration_modules.tasks.cells import grid_cells
from exploration_modules.tasks.keywords import call_checked
from exploration_modules.tasks.pools import PoolEnv, check_options, open_pool

# Rows, columns and time limit. Listing them spares `explore check` the import of envpool.
LAYOUTS = {
    **{f"MiniGrid-DoorKey-{n}x{n}-v0": (n, n, 10 * n * n) for n in (5, 6, 8, 16)},
    **{
        f"MiniGrid-KeyCorridorS{s}R{r}-v0": (r * (s - 1) + 1, 3 * s - 2, 30 * s * s)
        for s, r in [(3, 1), (3, 2), (3, 3), (4, 3), (5, 3), (6, 3)]
    },
    **{f"MiniGrid-ObstructedMaze-1{name}-v0": (16, 16, 288) for name in ("Dl", "Dlh", "Dlhb")},
    **{f"MiniGrid-ObstructedMaze-2{name}-v0": (16, 16, 576) for name in ("Dl", "Dlh")},
    "MiniGrid-ObstructedMaze-2Dlhb-v1": (16, 16, 576),
    "MiniGrid-ObstructedMaze-Full-v1": (16, 16, 3600),
}
# Rooms, and their largest size.
MULTI_ROOMS = {
    "MiniGrid-MultiRoom-N2-S4-v0": (2, 4),
    "MiniGrid-MultiRoom-N4-S5-v0": (6, 5),  # six rooms, as in MiniGrid
    "MiniGrid-MultiRoom-N6-v0": (6, 10),
    # The sizes in figure 3 of Raileanu and Rocktäschel (2020), which MiniGrid does not register.
    **{f"MiniGrid-MultiRoom-N{n}-S{s}-v0": (n, s) for n, s in [(7, 4), (10, 4), (7, 8), (12, 10)]},
}
VIEW, ROOMS_GRID = 7, 25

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


def _info(rows: int, columns: int, limit: int, view: int = VIEW, actions: int = 7) -> TaskInfo:
    return TaskInfo(
        spaces.Box(0, np.tile(_HIGHEST_CODES, (view, view, 1)), dtype=np.uint8),
        spaces.Discrete(actions),
        grid_cells(rows, columns, lambda _, infos: infos["agent_pos"]),
        max_steps=limit,
        info_keys=("agent_pos",),
    )


def _multi_room(rooms: int, largest: int, max_episode_steps: PositiveInt | None = None) -> Source:
    limit = max_episode_steps or 20 * rooms

    def build(seeds: Sequence[int], render: bool) -> VectorEnv:
        from exploration_modules.tasks.multiroom import MultiRoomEnv  # numba takes 0.3 s to load

        return MultiRoomEnv(rooms, largest, seeds, limit)

    return Source(_info(ROOMS_GRID, ROOMS_GRID, limit), build)


def minigrid(task_id: str, options: Mapping[str, Any]) -> Source:
    """Return a MiniGrid or BabyAI task. The mission's text is not observed."""
    if task_id in MULTI_ROOMS:
        return call_checked(_multi_room, options, *MULTI_ROOMS[task_id])
    if task_id in LAYOUTS and not options:
        info = _info(*LAYOUTS[task_id])
    else:
        check_options(task_id, options, options)
        pool = open_pool(task_id, options, [0])
        pool.reset()
        grid, view = pool.debug_states()[0], pool.config["agent_view_size"]
        info = _info(grid.height, grid.width, grid.max_steps, view, grid.action_max + 1)
    return Source(
        info, lambda seeds, render: MiniGridEnv(open_pool(task_id, options, seeds, render))
    )
