"""The built-in tasks: how each is built, what counts as solved, and the defaults it brings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from exploration_modules.tasks import bandits, classic, defaults, finite, maze, minigrid, pools
from exploration_modules.tasks.base import Source
from exploration_modules.tasks.keywords import call_checked


@dataclass(frozen=True)
class Entry:
    summary: str
    build: Callable[[Mapping[str, Any]], Source]
    """Takes the task's keyword arguments."""
    defaults: defaults.Defaults
    solved: float | None = None
    solved_per_step: float | None = None

    def complete(self, source: Source) -> Source:
        """Return the task with this entry's threshold and defaults."""
        info = replace(
            source.info,
            solved=self.solved,
            solved_per_step=self.solved_per_step or source.info.solved_per_step,
            agent_defaults=self.defaults.agent,
            bonus_defaults=self.defaults.bonus,
        )
        return replace(source, info=info)


def _ours(function: Callable[..., Source]) -> Callable[[Mapping[str, Any]], Source]:
    return partial(call_checked, function)


_MINIGRID_SUMMARIES = {
    "DoorKey": "find a key, unlock a door, reach the goal",
    "KeyCorridor": "find a key behind one door to fetch a ball behind another",
    "MultiRoom": "open the doors of a chain of rooms to reach the goal",
    "ObstructedMaze": "fetch a ball from behind locked, and perhaps blocked, doors",
}
# A score that plain PPO stays below or only just reaches in Burda et al. (2018), table 1;
# Freeway's is most of the possible crossings, and Pitfall's is any treasure at all.
_ATARI_SOLVED = {
    "Freeway-v5": 25,
    "Gravitar-v5": 3426,
    "MontezumaRevenge-v5": 2500,
    "Pitfall-v5": 0,
    "PrivateEye-v5": 1000,
    "Solaris-v5": 3387,
    "Venture-v5": 1000,
}


def minigrid_entry(task_id: str) -> Entry:
    known = (text for family, text in _MINIGRID_SUMMARIES.items() if family in task_id)
    return Entry(next(known, ""), partial(minigrid.minigrid, task_id), defaults.MINIGRID, 0.5)


def atari_entry(task_id: str) -> Entry:
    build = partial(pools.atari, task_id)
    return Entry("Atari with sticky actions", build, defaults.ATARI, _ATARI_SOLVED.get(task_id))


CATALOGUE: Mapping[str, Entry] = {
    "SparseMountainCar-v0": Entry(
        "rock a weak car up a hill; reward 1 at the top",
        _ours(classic.SparseMountainCar.source),
        defaults.GENERAL,
        0.5,
    ),
    "SparseMountainCarContinuous-v0": Entry(
        "the same with a continuous force",
        _ours(classic.SparseContinuousMountainCar.source),
        defaults.GENERAL,
        0.5,
    ),
    "SparseCartPoleSwingup-v0": Entry(
        "swing a hanging pole up; reward 1 a step near the top",
        _ours(classic.SparseSwingup.source),
        defaults.SWINGUP,
        200,  # a pole that merely spins earns about 100
    ),
    "MountainCar-v0": Entry(
        "Gymnasium's: -1 a step until the top",
        _ours(classic.MountainCar.source),
        defaults.DENSE_CAR,
        -160,
    ),
    "MountainCarContinuous-v0": Entry(
        "Gymnasium's: 100 at the top, less the effort spent",
        _ours(classic.ContinuousMountainCar.source),
        defaults.DENSE_CAR,
        90,
    ),
    "CartPole-v1": Entry(
        "Gymnasium's: a dense reward, as a control",
        _ours(classic.CartPole.source),
        defaults.GENERAL,
        475,
    ),
    "DeepSea-v0": Entry(
        "one of 2^size paths leads to the treasure", _ours(finite.deep_sea), defaults.GENERAL, 0.5
    ),
    "RiverSwim-v0": Entry(
        "swim against the current, past a small sure reward",
        _ours(finite.river_swim),
        defaults.RIVER_SWIM,
        solved_per_step=334,
    ),
    "SixArms-v0": Entry(
        "the room that pays most is the hardest to enter",
        _ours(finite.six_arms),
        defaults.SIX_ARMS,
        solved_per_step=3000,
    ),
    "Chain-v0": Entry(
        "a slippery chain with the large reward at its far end",
        _ours(finite.chain),
        defaults.CHAIN,
    ),
    "BernoulliBandit-v0": Entry(
        "arms that pay 1 with given probabilities", _ours(bandits.bernoulli), defaults.GENERAL
    ),
    "GaussianBandit-v0": Entry(
        "the ten-armed testbed: each seed draws the arms' means",
        _ours(bandits.gaussian),
        bandits.GAUSSIAN_REWARDS,
    ),
    "LinearBandit-v0": Entry(
        "a contextual bandit whose arms' means are linear in the context",
        _ours(bandits.linear),
        bandits.GAUSSIAN_REWARDS,
    ),
    **{
        f"SparsePointMaze-{name}-v0": Entry(
            "roll a ball through a maze; reward 1 at the goal",
            partial(call_checked, partial(maze.point_maze, name)),
            defaults.POINT_MAZE,
            0.8,
        )
        for name in maze.LAYOUTS
    },
    **{
        task_id: minigrid_entry(task_id)
        for task_id in sorted(minigrid.LAYOUTS | minigrid.MULTI_ROOMS)
    },
    **{task_id: atari_entry(task_id) for task_id in _ATARI_SOLVED},
}

TASKS: Mapping[str, str] = {task_id: entry.summary for task_id, entry in CATALOGUE.items()}
"""The built-in ids, each with a line on what the task is."""
