"""Tasks whose whole state is an array: time limits, autoreset and saving, written once."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from exploration_modules.tasks.base import Step, VectorEnv
from exploration_modules.tasks.streams import stream_keys, uniform

_NO_LIMIT = 2**62


class ArrayEnv(VectorEnv):
    """A subclass gives the first state, the dynamics and the observation.

    A step of a few hundred environments costs little more than its numpy calls, about half a
    microsecond each, so whatever is not needed on every step is kept off that path.
    """

    start_draws: ClassVar[int] = 1
    """How many uniform numbers `start` needs."""
    ends_in_success: ClassVar[bool] = False
    """Whether termination means that the goal was reached."""

    def __init__(self, seeds: Sequence[int], max_steps: int | None) -> None:
        self.num_envs = len(seeds)
        self._limit = max_steps or _NO_LIMIT
        self._keys = stream_keys(seeds, 0)
        self._drawn = np.zeros(self.num_envs, np.uint64)
        self._starts = self._next_starts()
        self._start_spent = np.zeros(self.num_envs, bool)
        self.state: NDArray[Any] = self._starts.copy()
        """[variables, envs]"""
        self._time = 0
        self._deadlines = np.zeros(self.num_envs, np.int64)
        self._ended = np.empty(0, np.intp)

    @abstractmethod
    def start(self, draws: NDArray[np.float64]) -> NDArray[Any]:
        """Return first states, [variables, envs], from uniform numbers [start_draws, envs]."""

    @abstractmethod
    def advance(self, actions: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Move `state` on, in place, and return new arrays of rewards and terminations."""

    def observe(self) -> NDArray[Any]:
        """Return a new array of observations."""
        return self.state.T.astype(np.float32, order="C")

    def infos(self, rewards: NDArray[Any], terminated: NDArray[np.bool_]) -> dict[str, Any]:
        return {"success": terminated.copy()} if self.ends_in_success else {}

    def reset(self) -> NDArray[Any]:
        self._restart(np.arange(self.num_envs))
        return self.observe()

    def step(self, actions: NDArray[Any]) -> Step:
        self._check_count(actions)
        rewards, terminated = self.advance(actions)
        self._time += 1
        if self._ended.size:
            self._restart(self._ended)
            rewards[self._ended] = 0
            terminated[self._ended] = False
        truncated = self._deadlines <= self._time
        self._ended = (terminated | truncated).nonzero()[0]
        if self._ended.size:
            truncated = truncated > terminated
        return Step(self.observe(), rewards, terminated, truncated, self.infos(rewards, terminated))

    def _next_starts(self) -> NDArray[Any]:
        return self.start(uniform(self._keys, self._drawn, self.start_draws))

    def _restart(self, envs: NDArray[np.intp]) -> None:
        # Drawing every environment's next start at once costs about as much as drawing one.
        if np.count_nonzero(self._start_spent[envs]):
            self._drawn[self._start_spent] += np.uint64(self.start_draws)
            self._start_spent[:] = False
            self._starts = self._next_starts()
        self.state[:, envs] = self._starts.take(envs, axis=1)
        self._start_spent[envs] = True
        self._deadlines[envs] = self._time + self._limit

    def _ended_mask(self) -> NDArray[np.bool_]:
        ended = np.zeros(self.num_envs, bool)
        ended[self._ended] = True
        return ended

    def get_state(self, envs: slice) -> dict[str, Any]:
        return {
            "state": self.state[:, envs].copy(),
            "keys": self._keys[envs].copy(),
            "drawn": self._drawn[envs] + self._start_spent[envs] * np.uint64(self.start_draws),
            "steps_left": self._deadlines[envs] - self._time,
            "ended": self._ended_mask()[envs],
        }

    def set_state(self, envs: slice, state: dict[str, Any]) -> None:
        self.state[:, envs] = state["state"]
        self._keys[envs] = state["keys"]
        self._drawn[envs] = state["drawn"]
        self._start_spent[envs] = False
        self._starts = self._next_starts()
        self._deadlines[envs] = state["steps_left"] + self._time
        ended = self._ended_mask()
        ended[envs] = state["ended"]
        self._ended = ended.nonzero()[0]
