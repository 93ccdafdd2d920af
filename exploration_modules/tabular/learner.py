"""The base of the small agents. A lane is one learner with its environment; a run has `copies`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.functions import count_function
from exploration_modules.seeding import derive_seeds
from exploration_modules.tabular.settings import action_count
from exploration_modules.tasks.base import TaskInfo

Array = NDArray[Any]


class Experience(NamedTuple):
    """One step of some lanes, as arrays [lanes]."""

    lanes: Array
    states: Array
    actions: Array
    rewards: Array
    next_states: Array
    terminated: Array
    draws: Array
    """Uniform numbers, [lanes, draws]; `act` has used the first two."""


class Learner(ABC):
    """Many independent learners in one set of arrays. No lane's result depends on another's."""

    tables: ClassVar[tuple[str, ...]]
    """The attributes that hold all that is learned."""
    lane_axis: ClassVar[int] = -1
    """Last where it can be, since numpy is slow along a short last axis."""
    draws: ClassVar[int] = 2
    """Uniform numbers that a lane uses in each step."""

    def __init__(
        self, settings: Sequence[Any], task: TaskInfo, seeds: Sequence[int], copies: int
    ) -> None:
        self.settings, self.task, self.copies = settings, task, copies
        self.actions = action_count(task)
        self.lanes = np.arange(len(settings) * copies)
        self.rngs = [np.random.default_rng(derive_seeds(seed, "posterior", 4)) for seed in seeds]
        """One for each run, for draws that are not uniform."""
        self.setup()

    @abstractmethod
    def setup(self) -> None:
        """Create the tables, and read the settings into arrays."""

    @abstractmethod
    def encode(self, observations: Any) -> Array:
        """Return the states that `act` and `learn` take, [lanes, ...]."""

    @abstractmethod
    def values(self, states: Array) -> Array:
        """Return what each action is thought to be worth, [actions, lanes]."""

    def act(self, states: Array, draws: Array) -> Array:
        """Return each lane's action, given uniform numbers [draws, lanes]."""
        return choose_best(self.values(states), draws[0])

    @abstractmethod
    def learn(self, step: Experience) -> None: ...

    def failure(self, run: int, rewards: Array) -> str | None:
        """Return why a run cannot learn from these rewards, if it cannot."""
        return None if np.isfinite(rewards).all() else "the task's rewards are NaN or infinite"

    def setting(self, name: str) -> Array:
        """Return a numeric setting for each lane; None becomes NaN."""
        return np.array([getattr(run, name) for run in self.settings], float).repeat(self.copies)

    def lanes_of(self, run: int) -> slice:
        return slice(run * self.copies, (run + 1) * self.copies)

    def get_state(self, run: int) -> dict[str, Any]:
        """Return a copy of one run's tables, lanes first."""
        tables = {name: self._by_lane(name)[self.lanes_of(run)].copy() for name in self.tables}
        return {"tables": tables, "rng": deepcopy(self.rngs[run])}

    def set_state(self, run: int, state: dict[str, Any]) -> None:
        for name, table in state["tables"].items():
            self._by_lane(name)[self.lanes_of(run)] = table
        self.rngs[run] = deepcopy(state["rng"])

    def _by_lane(self, name: str) -> Array:
        return np.moveaxis(getattr(self, name), self.lane_axis, 0)


class LaneFunctions:
    """Applies each lane's own function of a count."""

    def __init__(self, names: Sequence[str], copies: int) -> None:
        self._functions = [count_function(name) for name in dict.fromkeys(names)]
        self._choice = np.repeat([list(dict.fromkeys(names)).index(n) for n in names], copies)

    def __call__(self, visits: Array, totals: Array, lanes: Array) -> Array:
        """Take N, and n to broadcast against it, each with a last axis that matches `lanes`."""
        if len(self._functions) == 1:
            return self._functions[0](visits, totals)
        paid = np.empty(visits.shape)
        for index, function in enumerate(self._functions):
            mine = self._choice[lanes] == index
            paid[..., mine] = function(visits[..., mine], totals[..., mine])
        return paid


def choose_among(allowed: Array, draws: Array) -> Array:
    """Return one of each lane's allowed actions, [actions, lanes], each as likely as the next."""
    ranks = allowed.cumsum(axis=0, dtype=np.int32)
    return np.add.reduce(ranks[:-1] <= (draws * ranks[-1]).astype(np.int32), axis=0, dtype=np.intp)


def choose_best(values: Array, draws: Array) -> Array:
    """Return each lane's best action, breaking ties at random."""
    return choose_among(values == values.max(axis=0), draws)


def choose_epsilon_greedy(values: Array, epsilon: Array, draws: Array) -> Array:
    """Return the best action or, with chance epsilon, any. Takes two rows of draws."""
    return choose_among((values == values.max(axis=0)) | (draws[1] < epsilon), draws[0])
