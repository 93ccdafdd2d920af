"""What a task is, and the one vector-env interface that agents step."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Env, Space
from numpy.typing import NDArray

from exploration_modules.settings import Settings


class WrapperSpec(Settings):
    """A wrapper around a task."""

    id: str
    """A built-in wrapper, or `module:Class` for a Gymnasium wrapper."""
    kwargs: dict[str, Any] = {}  # noqa: RUF012
    """Keyword arguments for the wrapper."""


class TaskSpec(Settings):
    """Everything that decides how a task behaves."""

    id: str
    """A built-in id, an envpool id, any Gymnasium id, or `module:Id`."""
    kwargs: dict[str, Any] = {}  # noqa: RUF012
    """Keyword arguments for the environment."""
    wrappers: tuple[WrapperSpec, ...] = ()
    """Wrappers, innermost first."""


@dataclass(frozen=True)
class Cells:
    """A fixed partition of a task's states, so that coverage means the same for every method."""

    count: int
    locate: Callable[[Any, Mapping[str, NDArray[Any]]], NDArray[np.integer]]
    """Maps a rollout's (next observations, infos), [time, envs, ...], to cells [time, envs]."""
    map_shape: tuple[int, int] | None = None
    """(rows, columns) where the cells form a picture, in row-major order with row 0 on top."""
    map_labels: tuple[str, str] = ("x", "y")
    """What the picture's horizontal and vertical axes show."""


@dataclass(frozen=True)
class TaskInfo:
    """What is known of a task before training."""

    observation_space: Space[Any]
    action_space: Space[Any]
    cells: Cells
    solved: float | None = None
    """A final return above this counts as solved."""
    episodic: bool = True
    """False where episodes never end, so that the score is the total reward."""
    agent_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings by algorithm name, over the algorithm's own defaults."""
    bonus_defaults: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Settings by bonus name, over the bonus's own defaults."""
    version: int = 1
    """Raised when behaviour changes, so that stored runs are not mistaken for new ones."""
    max_steps: int | None = None
    """The time limit of an episode, where it is known."""
    info_keys: tuple[str, ...] = ()
    """The keys of every step's `infos`."""
    solved_per_step: float | None = None
    """Replaces `solved` where episodes never end, because the total grows with the budget."""
    env_bytes: int = 0
    """The memory that one environment takes, where that is enough to bound a pack."""
    mdp: Any = None
    """The task's tables, a `finite.FiniteMDP`, where it has them."""

    def solved_at(self, steps: int) -> float | None:
        """Return the final return above which a run of `steps` steps counts as solved."""
        return self.solved if self.solved_per_step is None else self.solved_per_step * steps


class Step(NamedTuple):
    """One step of every environment, as arrays [envs, ...]."""

    observations: Any
    rewards: NDArray[np.floating]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    infos: Mapping[str, NDArray[Any]]
    """The same keys on every step. `success`, if present, replaces "the reward is positive"."""


class VectorEnv(ABC):
    """Environments stepped together, one seed each, with next-step autoreset.

    The step that ends an episode returns its final observation. The next one is filler: it
    ignores its action and returns the new episode's first observation, reward 0 and no done flag.
    An environment's stream depends on its own seed and actions alone.
    """

    num_envs: int

    @abstractmethod
    def reset(self) -> Any:
        """Start every environment and return the observations. Called once."""

    @abstractmethod
    def step(self, actions: Any) -> Step:
        """Apply one action to each environment. The arrays returned are the caller's to keep."""

    def _check_count(self, actions: NDArray[Any]) -> None:
        """Compiled code checks no bounds, and would read past the end of too few actions."""
        if len(actions) != self.num_envs:
            raise ValueError(f"expected {self.num_envs} actions, got {len(actions)}")

    def get_state(self, envs: slice) -> Any | None:
        """Return a copy of these environments' state, or None if it cannot be saved."""
        return None

    def set_state(self, envs: slice, state: Any) -> None:
        """Put back what `get_state` returned, after `reset`; the slice may lie elsewhere."""
        raise NotImplementedError(f"{type(self).__name__} cannot restore its state")

    def render(self) -> NDArray[np.uint8]:
        """Return a picture of the first environment, [rows, columns, 3]."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Release what the environments hold."""


@dataclass(frozen=True)
class Source:
    """A checked task, and the means to build it."""

    info: TaskInfo
    vector: Callable[[Sequence[int], bool], VectorEnv]
    """Builds one environment for each seed; the flag says whether they will be rendered."""
    single: Callable[[bool], Env[Any, Any]] | None = None
    """Builds one Gymnasium environment, where that is the task's own form."""
