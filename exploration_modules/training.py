"""The contract between an agent and whoever trains it: runs go in, a pack steps them together."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from numpy.typing import NDArray

from exploration_modules.recorder import Recorder
from exploration_modules.settings import Settings
from exploration_modules.tasks.base import TaskInfo, TaskSpec


@dataclass(frozen=True)
class RunSetup:
    """One agent, with one setting, on one task, from one seed. Settings are plain JSON values."""

    task: TaskSpec
    seed: int
    steps: int
    algorithm: str = "ppo"
    agent: Mapping[str, Any] = field(default_factory=dict)
    bonus: str = "none"
    bonus_settings: Mapping[str, Any] = field(default_factory=dict)


class AgentSettings(Settings):
    """Base of an algorithm's settings. Its module must import neither torch nor Ray."""

    version: ClassVar[int] = 1
    """Raised when behaviour changes, so that stored runs are not mistaken for new ones."""
    pack: ClassVar[str]
    """`module:Class` of the `Pack` that trains this algorithm."""

    def check(self, task: TaskInfo, bonus: str) -> None:
        """Raise ValueError, with the reason, if this cannot train on the task with the bonus."""

    def shape(self) -> Hashable:
        """Return what must be equal, besides task and steps, for runs to share a pack."""
        return self.model_dump_json()

    def pack_limit(self, task: TaskInfo) -> int:
        """Return how many runs one pack should hold at most."""
        return 1


@dataclass
class Member:
    """One run of a pack, as seen from outside."""

    recorder: Recorder
    error: str | None = None
    """Why the run failed. The rest of the pack goes on."""
    stopped: bool = False
    """Set from outside to take the run out of training."""

    @property
    def training(self) -> bool:
        return not (self.stopped or self.error or self.recorder.done)


class Pack(ABC):
    """Runs of one shape, task and budget, trained in lock-step.

    A run's result never depends on which other runs share its pack.
    """

    members: list[Member]
    """In the order of the runs."""

    @abstractmethod
    def __init__(self, runs: Sequence[RunSetup], states: Sequence[Any | None], device: str) -> None:
        """Build the runs on `device`. A run with a state from `get_state` goes on from it."""

    @abstractmethod
    def step(self) -> None:
        """Advance every member that is `training` by one iteration, of well under a minute.

        Adds each member's share of the stepping and learning time to its recorder. An exception
        means that the culprit is unknown, and the caller trains the runs again singly.
        """

    @abstractmethod
    def get_state(self, index: int) -> Any:
        """Return everything that one run needs to go on, its recorder included, for pickling."""

    @abstractmethod
    def evaluate(self, index: int, episodes: int, greedy: bool) -> float:
        """Return one run's mean return over fresh episodes, with no effect on training."""

    def policy(self, index: int) -> dict[str, NDArray[Any]] | None:
        """Return the arrays from which one run's policy can be replayed, if it has any."""
        return None

    def engine(self) -> dict[str, str]:
        """Return how the pack computes (device, precision, compiled), to record with its runs."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release the environments."""
