"""A batch as a bonus sees it: the valid steps in a row, each knowing its episode."""

from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.bonuses.transitions import Transitions
from exploration_modules.settings import suggestion
from exploration_modules.spaces import map_arrays


class Steps:
    """The valid steps of a batch as arrays [steps, ...], earliest time first, then by column.

    Arrays are gathered on first use. They may be the caller's own: never write to them, and copy
    what you keep.
    """

    def __init__(
        self, batch: Transitions, open_episodes: dict[Hashable, int], first_unused: int
    ) -> None:
        """Number the batch's episodes, going on from those that earlier batches left open."""
        self._batch = batch
        dones = np.asarray(batch.dones, dtype=bool)
        if dones.ndim != 2:
            raise ValueError(f"dones must have shape [time, envs], got {dones.shape}")
        self.shape: tuple[int, int] = dones.shape
        """The batch's [time, envs]."""
        self.valid = np.ones_like(dones) if batch.valid is None else np.asarray(batch.valid, bool)
        """Which places of the batch hold a step, [time, envs]."""
        if self.valid.shape != self.shape:
            raise ValueError(f"valid has shape {self.valid.shape}, but dones has {self.shape}")
        self._places = np.flatnonzero(self.valid)
        self._ends = dones & self.valid
        if batch.truncated is not None:
            self._ends |= self.valid & np.asarray(batch.truncated, bool)
        self.open_episodes = dict(open_episodes)
        """The number of each environment's unfinished episode, once this batch is over."""
        self.first_unused = first_unused
        if len(self):
            self._number_episodes()

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def observations(self) -> Any:
        """The states in which the actions were taken."""
        return map_arrays(self.gather, self._batch.observations)

    @cached_property
    def actions(self) -> Any:
        return map_arrays(self.gather, self._batch.actions)

    @cached_property
    def next_observations(self) -> Any:
        """The states arrived in."""
        return map_arrays(self.gather, self._batch.next_observations)

    @cached_property
    def dones(self) -> NDArray[np.bool_]:
        return self.gather(self._ends)

    @cached_property
    def episodes(self) -> NDArray[np.int64]:
        """A number for each step's episode: the same in later batches, and never used again."""
        ended = np.cumsum(self._ends, axis=0) - self._ends
        return self.gather(np.where(ended == 0, self._continued, self._fresh + ended))

    def info(self, name: str) -> NDArray[Any]:
        """Return what the task's infos say of the states arrived in."""
        infos = self._batch.infos or {}
        if name not in infos:
            hint = suggestion(name, infos) if infos else "it gives none"
            raise ValueError(f"the task's infos have no {name!r}; {hint}")
        return self.gather(infos[name])

    def by_episode(self) -> Iterator[tuple[int, NDArray[np.intp]]]:
        """Yield each episode's number and the indices of its steps, in order."""
        order = np.argsort(self.episodes, kind="stable")
        for indices in np.split(order, np.flatnonzero(np.diff(self.episodes[order])) + 1):
            yield int(self.episodes[indices[0]]), indices

    def still_open(self, by_episode: Mapping[int, Any]) -> dict[int, Any]:
        """Return the entries, keyed by episode number, of the episodes that outlast this batch."""
        return {n: by_episode[n] for n in self.open_episodes.values() if n in by_episode}

    def gather(self, values: Any) -> NDArray[Any]:
        """Turn [time, envs, ...] into [steps, ...]."""
        values = np.asarray(values)
        if values.shape[:2] != self.shape:
            raise ValueError(
                f"every array of a batch must start with the [time, envs] of dones, {self.shape}; "
                f"got one of shape {values.shape}"
            )
        rows = values.reshape(self.valid.size, *values.shape[2:])
        return rows if len(self) == self.valid.size else rows.take(self._places, axis=0)

    def scatter(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Turn [steps] into [time, envs], with 0 where there is no step."""
        spread = np.zeros(self.valid.size)
        spread[self._places] = values
        return spread.reshape(self.shape)

    def _number_episodes(self) -> None:
        time, envs = self.shape
        names = self._batch.env_ids
        if names is None:
            names = range(envs)
        elif isinstance(names, np.ndarray):
            names = names.tolist()
        if len(names) != envs:
            raise ValueError(f"env_ids has {len(names)} names for {envs} columns")
        columns = np.arange(envs)
        last = time - 1 - self.valid[::-1].argmax(axis=0)
        stepped, closed = self.valid[last, columns].tolist(), self._ends[last, columns].tolist()
        self._continued: list[int] = []
        self._fresh: list[int] = []
        for column, ends in enumerate(self._ends.sum(axis=0).tolist()):
            name, fresh = names[column], self.first_unused
            self.first_unused += ends + 1
            self._fresh.append(fresh)
            self._continued.append(self.open_episodes.get(name, fresh))
            if closed[column]:
                self.open_episodes.pop(name, None)
            elif stepped[column]:
                self.open_episodes[name] = fresh + ends if ends else self._continued[-1]
