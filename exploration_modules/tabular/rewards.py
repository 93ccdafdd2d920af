"""The bonuses of a tabular pack: one for each lane."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exploration_modules.bonuses import Bonus, Transitions, bonus_class, bonus_settings, make_bonus
from exploration_modules.seeding import derive_seeds
from exploration_modules.spaces import map_arrays
from exploration_modules.tabular.learner import Array, Experience, LaneFunctions
from exploration_modules.tabular.settings import action_count
from exploration_modules.tabular.states import state_count
from exploration_modules.tasks.base import TaskInfo
from exploration_modules.training import RunSetup

_PLAIN = {
    "memory": "lifelong",
    "info": None,
    "gate": "none",
    "normalise": "none",
    "schedule": "constant",
}


def plain_count_settings(run: RunSetup) -> Any | None:
    """Return the run's bonus settings if `PlainCounts` pays exactly what its bonus would."""
    if run.bonus != "count":
        return None
    settings = bonus_settings(bonus_class("count"), run.bonus_settings)
    return settings if all(getattr(settings, k) == v for k, v in _PLAIN.items()) else None


class PlainCounts:
    """The `count` bonus without modifiers, for all lanes at once."""

    def __init__(self, settings: Sequence[Any | None], task: TaskInfo, copies: int) -> None:
        self._actions = action_count(task)
        cells = state_count(task.observation_space) * self._actions
        self.visits = np.zeros((len(settings) * copies, cells))
        self.totals = np.zeros(len(self.visits))
        self._scale = np.repeat([run.scale if run else 0.0 for run in settings], copies)
        pairs = [bool(run and run.inputs == "state-action") for run in settings]
        self._counts_pairs = np.repeat(pairs, copies)
        usual = next(run.function for run in settings if run)
        self._function = LaneFunctions([run.function if run else usual for run in settings], copies)

    def pay(self, step: Experience) -> Array:
        lanes = step.lanes
        pairs = step.states * self._actions + step.actions
        cells = lanes, np.where(self._counts_pairs[lanes], pairs, step.next_states)
        self.visits[cells] = visits = self.visits[cells] + 1
        self.totals[lanes] = totals = self.totals[lanes] + 1
        return self._scale[lanes] * self._function(visits, totals, lanes)


def lane_bonuses(run: RunSetup, task: TaskInfo, copies: int, device: str) -> list[Bonus]:
    """Return a bonus for each of the run's lanes."""
    return [
        make_bonus(
            run.bonus,
            task.observation_space,
            task.action_space,
            seed=seed,
            total_steps=-(-run.steps // copies),
            device=device,
            **run.bonus_settings,
        )
        for seed in derive_seeds(run.seed, "lane bonuses", copies)
    ]


def one_lane(batch: Transitions, lane: int) -> Transitions:
    """Return one column of a batch."""
    fields = {name: value for name, value in vars(batch).items() if value is not None}
    return Transitions(**map_arrays(lambda values: values[:, lane : lane + 1], fields))
