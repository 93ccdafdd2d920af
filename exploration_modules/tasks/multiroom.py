"""MiniGrid's MultiRoom as compiled array code.

envpool 1.4.0 has the task, but lets doors open into walls: 95% of its N7-S4 layouts have no path
to the goal.
"""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from exploration_modules.tasks import drawing
from exploration_modules.tasks.arrays import ArrayEnv
from exploration_modules.tasks.minigrid import ROOMS_GRID, VIEW

_compiled: Any = numba.njit(cache=True)

# A square is MiniGrid's three codes: object, colour and state.
_FLOOR, _WALL, _DOOR, _GOAL = 1, 2, 4, 8
_GREEN, _GREY, _COLOURS = 1, 5, 6
_LEFT, _RIGHT, _FORWARD, _TOGGLE = 0, 1, 2, 5
_HEADINGS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
_SMALLEST_ROOM = 4
_TRIES_A_ROOM = 8
_TRIES_A_LAYOUT = 1_000_000


@_compiled
def _draw(stream: Any, low: int, stop: int) -> int:
    """Return a whole number from `low` up to but not including `stop`, by Knuth's generator."""
    stream[0] = stream[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return low + int(stream[0] >> np.uint64(33)) % (stop - low)


@_compiled
def _try_room(stream: Any, rooms: Any, index: int, largest: int) -> bool:
    """Draw a room behind a door of the one before, and return whether it fits.

    A room is (corner x, y, size x, y, entry x, y, heading on entering).
    """
    room = rooms[index]
    room[2] = _draw(stream, _SMALLEST_ROOM, largest + 1)
    room[3] = _draw(stream, _SMALLEST_ROOM, largest + 1)
    if index == 0:
        room[0], room[1] = _draw(stream, 0, ROOMS_GRID - 2), _draw(stream, 0, ROOMS_GRID - 2)
        room[6] = 0
    else:
        last = rooms[index - 1]
        room[6] = heading = (last[6] + _draw(stream, -1, 2)) % 4
        ahead, aside = heading % 2, 1 - heading % 2
        wall = last[ahead] + (last[2 + ahead] - 1 if heading < 2 else 0)
        door = last[aside] + _draw(stream, 1, last[2 + aside] - 1)
        room[4 + ahead], room[4 + aside] = wall, door
        room[ahead] = wall if heading < 2 else wall - room[2 + ahead] + 1
        room[aside] = door - _draw(stream, 1, room[2 + aside] - 1)
    x, y, right, bottom = room[0], room[1], room[0] + room[2], room[1] + room[3]
    # These margins are lopsided in MiniGrid too, and they shape how the layouts are distributed.
    if x < 0 or y < 0 or right > ROOMS_GRID or bottom >= ROOMS_GRID:
        return False
    for other in rooms[: max(index - 1, 0)]:
        if other[0] <= right and x < other[0] + other[2]:  # noqa: SIM102
            if other[1] <= bottom and y < other[1] + other[3]:
                return False
    return True


@_compiled
def _try_chain(stream: Any, rooms: Any, largest: int) -> bool:
    for index in range(len(rooms)):
        for _ in range(_TRIES_A_ROOM if index else 1):
            if _try_room(stream, rooms, index, largest):
                break
        else:
            return False
    return True


@_compiled
def _spot(stream: Any, room: Any) -> tuple[int, int]:
    x = room[0] + _draw(stream, 1, room[2] - 1)
    return x, room[1] + _draw(stream, 1, room[3] - 1)


@_compiled
def _build(grid: Any, seed: int, count: int, largest: int) -> tuple[int, int, int]:
    """Fill the grid with a new layout, and return the agent's place and heading."""
    stream, rooms = np.full(1, seed, np.uint64), np.zeros((count, 7), np.int64)
    for _ in range(_TRIES_A_LAYOUT):
        if _try_chain(stream, rooms, largest):
            break
    else:
        raise ValueError("that many rooms do not fit")
    grid[:] = 0
    grid[:, :, 0] = _FLOOR
    for room in rooms:
        for x in range(room[0], room[0] + room[2]):
            for y in range(room[1], room[1] + room[3]):
                if not (0 < x - room[0] < room[2] - 1 and 0 < y - room[1] < room[3] - 1):
                    grid[x, y] = _WALL, _GREY, 0
    colour = _draw(stream, 0, _COLOURS)
    for room in rooms[1:]:
        colour = (colour + _draw(stream, 1, _COLOURS)) % _COLOURS  # never twice in a row
        grid[room[4], room[5]] = _DOOR, colour, 1
    grid[_spot(stream, rooms[-1])] = _GOAL, _GREEN, 0
    x, y = _spot(stream, rooms[0])
    return x, y, _draw(stream, 0, 4)


@_compiled
def _blocks(square: Any) -> bool:
    return bool(square[0] == _WALL or square[2])


@_compiled
def _move(grids: Any, state: Any, actions: Any) -> Any:
    """Apply the actions, and return which agents have reached the goal."""
    reached = np.zeros(len(grids), np.bool_)
    for env, action in enumerate(actions):
        heading = state[2, env]
        x, y = state[0, env] + _HEADINGS[heading, 0], state[1, env] + _HEADINGS[heading, 1]
        ahead = grids[env, x, y]
        if action == _LEFT or action == _RIGHT:  # noqa: SIM109
            state[2, env] = (heading + 2 * action - 1) % 4
        elif action == _FORWARD and not _blocks(ahead):
            state[0, env], state[1, env] = x, y
            reached[env] = ahead[0] == _GOAL
        elif action == _TOGGLE and ahead[0] == _DOOR:
            ahead[2] = 1 - ahead[2]
        state[3, env] += 1
    return reached


@_compiled
def _look(grids: Any, state: Any) -> Any:
    """Return the views, [envs, across, towards the agent, codes], with 0 for what is hidden."""
    views = np.zeros((len(grids), VIEW, VIEW, 3), np.uint8)
    lit, middle = np.empty((VIEW + 2, VIEW + 1), np.bool_), VIEW // 2
    for env in range(len(grids)):
        dx, dy = _HEADINGS[state[2, env], 0], _HEADINGS[state[2, env], 1]
        lit[:] = False  # [across + 1, depth], with margins
        lit[middle + 1, 0] = True
        for depth in range(VIEW):
            # Light spreads along the row to the right, then to the left, and on to the next row.
            for sweep in range(2 * VIEW):
                across, way = (sweep, 1) if sweep < VIEW else (2 * VIEW - 1 - sweep, -1)
                if not lit[across + 1, depth]:
                    continue
                x = state[0, env] + depth * dx - (across - middle) * dy
                y = state[1, env] + depth * dy + (across - middle) * dx
                seen = views[env, across, VIEW - 1 - depth]
                if 0 <= x < ROOMS_GRID and 0 <= y < ROOMS_GRID:
                    for code in range(3):
                        seen[code] = grids[env, x, y, code]
                else:
                    seen[0], seen[1] = _WALL, _GREY
                if not _blocks(seen) and 0 <= across + way < VIEW:
                    lit[across + 1 + way, depth] = True
                    lit[across + 1 + way, depth + 1] = lit[across + 1, depth + 1] = True
        views[env, middle, VIEW - 1] = _FLOOR, 0, 0  # the agent's own square shows what it carries
    return views


class MultiRoomEnv(ArrayEnv):
    """The state is the agent's x, y and heading, the episode's steps, and the layout's seed."""

    def __init__(self, rooms: int, largest: int, seeds: Sequence[int], max_steps: int) -> None:
        self._shape = rooms, largest
        self.grids = np.zeros((len(seeds), ROOMS_GRID, ROOMS_GRID, 3), np.uint8)
        super().__init__(seeds, max_steps)

    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        return np.pad((draws * 2**53).astype(np.int64), [(4, 0), (0, 0)])

    def _restart(self, envs: NDArray[np.intp]) -> None:
        super()._restart(envs)
        for env in envs:
            self.state[:3, env] = _build(self.grids[env], self.state[4, env], *self._shape)

    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        if len(actions) != self.num_envs:  # the kernel checks no bounds
            raise ValueError(f"expected {self.num_envs} actions, got {len(actions)}")
        reached = _move(self.grids, self.state, np.ascontiguousarray(actions, np.int64))
        return (reached * (1 - 0.9 * self.state[3] / self._limit)).astype(np.float32), reached

    def observe(self) -> NDArray[Any]:
        return _look(self.grids, self.state)

    def infos(self, rewards: NDArray[Any], terminated: NDArray[np.bool_]) -> dict[str, Any]:
        return {"agent_pos": self.state[:2].T.astype(np.int32, order="C")}

    def get_state(self, envs: slice) -> dict[str, Any]:
        return super().get_state(envs) | {"grids": self.grids[envs].copy()}

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        super().set_state(envs, state)
        self.grids[envs] = state["grids"]

    def render(self) -> NDArray[np.uint8]:
        objects, _, closed = self.grids[0].transpose(2, 0, 1)
        squares = objects == _WALL, closed == 1, objects == _GOAL
        return drawing.rooms(*squares, self.state[:2, 0], _HEADINGS[self.state[2, 0]])
