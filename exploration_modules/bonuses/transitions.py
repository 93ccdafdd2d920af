"""The batch that every bonus reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Transitions:
    """Steps of several environments, as arrays [time, envs, ...].

    Observations may be dicts or tuples of such arrays. A bonus must copy what it keeps: the
    caller reuses these arrays.
    """

    observations: Any
    actions: Any
    next_observations: Any
    """The state arrived in; on an episode's last step, its final observation."""
    dones: NDArray[Any]
    """True where the episode ended, by termination or by truncation."""
    valid: NDArray[Any] | None = None
    """False on autoreset filler and padding, which is neither paid nor learned from."""
    truncated: NDArray[Any] | None = None
    """True where a time limit, not the task, ended the episode."""
    env_ids: Any = None
    """A stable name for each column, [envs], for episodic state. Default: the column's index."""
    infos: Mapping[str, NDArray[Any]] | None = None
    """Extra arrays about the state arrived in, [time, envs, ...] each."""
