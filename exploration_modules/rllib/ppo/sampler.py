"""Steps a pack's environments with its policies, and keeps each rollout in arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.rllib.ppo.architecture import VALUES
from exploration_modules.rllib.ppo.objective import ACTION
from exploration_modules.rllib.ppo.policy import Policies
from exploration_modules.spaces import map_arrays
from exploration_modules.tasks import TaskSpec, make_vector_env


@dataclass
class Rollout:
    """One run's steps, as arrays [time, envs, ...]."""

    observations: Any
    next_observations: Any
    actions: NDArray[Any]
    rewards: NDArray[Any]
    terminated: NDArray[np.bool_]
    dones: NDArray[np.bool_]
    filler: NDArray[np.bool_]
    """True on the step after an episode's last, which only resets the environment."""
    infos: Mapping[str, NDArray[Any]]
    samples: NDArray[np.float32]
    """The policy's own actions and their log-probabilities, as the fields of `objective`."""
    values: NDArray[np.float32]
    """[value head, time + 1, envs]."""
    rows: NDArray[np.int64]
    """Where each observation lies in the sampler's `inputs`."""


class Sampler:
    """One vector environment for all runs. Run r owns the r-th block of `num_envs` of them."""

    def __init__(
        self, task: TaskSpec, seeds: Sequence[Sequence[int]], horizon: int, policies: Policies
    ) -> None:
        self._policies = policies
        runs, self._num_envs = len(seeds), len(seeds[0])
        self._envs = make_vector_env(task, [seed for of_run in seeds for seed in of_run])
        self._observations = map_arrays(np.array, self._envs.reset())
        self._ended = np.zeros(runs * self._num_envs, bool)
        self._parked: dict[int, Any] = {}
        shape, block = policies.architecture, (runs, self._num_envs)
        self._inputs = np.zeros((horizon + 1, *block, shape.input_size), policies.scaling.dtype)
        self.inputs = self._inputs.reshape(-1, shape.input_size)
        """What the networks saw in the latest rollout, a row for each observation."""
        self._rows = np.arange(len(self.inputs)).reshape(horizon + 1, *block)
        self._rows_by_run = self._rows.swapaxes(0, 1).reshape(runs, -1).copy()
        self._outputs = np.zeros((horizon + 1, runs, shape.output_size, self._num_envs), np.float32)
        self._samples = np.zeros((horizon, *block, policies.fields), np.float32)
        self._noise = np.zeros((horizon, *block, policies.actions.size), np.float32)

    def _columns(self, run: int) -> slice:
        return slice(run * self._num_envs, (run + 1) * self._num_envs)

    def get_state(self, run: int) -> Any | None:
        """Return where a run's environments stand, or None if the task cannot save that."""
        if run in self._parked:
            return self._parked[run]
        columns = self._columns(run)
        if (envs := self._envs.get_state(columns)) is None:
            return None
        observations = map_arrays(lambda part: part[columns].copy(), self._observations)
        return {"envs": envs, "observations": observations, "ended": self._ended[columns].copy()}

    def set_state(self, run: int, state: Any) -> None:
        columns = self._columns(run)
        self._envs.set_state(columns, state["envs"])
        self._ended[columns] = state["ended"]
        saved = state["observations"]
        map_arrays(lambda part, kept: np.copyto(part[columns], kept), self._observations, saved)

    def _park(self, active: Mapping[int, Any]) -> None:
        """An idle run's environments step along with the others, so note where they stood."""
        for run in range(len(self._rows_by_run)):
            if run not in active:
                self._parked[run] = self.get_state(run)
            elif run in self._parked:
                if self._parked[run] is None:
                    raise RuntimeError("on this task, a stopped run can only go on in a new pack")
                self.set_state(run, self._parked.pop(run))

    def collect(self, rngs: Mapping[int, np.random.Generator]) -> dict[int, Rollout]:
        """Return a rollout for each run in `rngs`. The next call overwrites parts of it."""
        self._park(rngs)
        policies, runs, horizon = self._policies, np.array(list(rngs)), len(self._samples)
        for run, rng in rngs.items():
            self._noise[:, run] = policies.actions.noise(rng, horizon, self._num_envs)
        drawn = self._samples.reshape(horizon, len(self._ended), -1)[..., ACTION:]
        seen, steps = [self._observations], []
        for inputs, rows, noise, outputs, samples, actions in zip(
            self._inputs, self._rows, self._noise, self._outputs, self._samples, drawn, strict=False
        ):
            policies.scaling.encode(seen[-1], inputs)
            policies.act(runs, self.inputs, rows, noise, False, outputs, samples)
            steps.append(self._envs.step(policies.actions.for_task(actions)))
            seen.append(steps[-1].observations)
        policies.scaling.encode(seen[-1], self._inputs[-1])
        values = self._values(runs)

        _, *streams, step_infos = zip(*steps, strict=True)
        rewards, terminated, truncated = map(np.array, streams)
        observations, infos = map_arrays(_stack, *seen), map_arrays(_stack, *step_infos)
        actions = policies.actions.for_task(drawn)
        ended = np.concatenate([self._ended[None], terminated | truncated])
        self._observations = map_arrays(lambda part: part[-1].copy(), observations)
        self._ended = ended[-1].copy()

        def of_run(run: int) -> Rollout:
            def cut(array: NDArray[Any]) -> NDArray[Any]:
                return np.ascontiguousarray(array[:, self._columns(run)])

            own, own_ended = map_arrays(cut, observations), cut(ended)
            return Rollout(
                observations=map_arrays(lambda part: part[:-1], own),
                next_observations=map_arrays(lambda part: part[1:], own),
                actions=cut(actions),
                rewards=cut(rewards),
                terminated=cut(terminated),
                dones=own_ended[1:],
                filler=own_ended[:-1],
                infos=map_arrays(cut, infos),
                samples=self._samples[:, run].copy(),
                values=values[run],
                rows=self._rows_by_run[run, : -self._num_envs].reshape(horizon, -1),
            )

        return {run: of_run(run) for run in rngs}

    def _values(self, runs: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the values of the rollout's observations, [runs, value head, time + 1, envs]."""
        networks, (times, count, size, envs) = self._policies.networks, self._outputs.shape
        if networks.architecture.shared:  # acting gave all but the last
            networks.predict(runs, self.inputs, self._rows[-1], self._outputs[-1], values=True)
            return self._outputs[:, :, -VALUES:].transpose(1, 2, 0, 3)
        outputs = np.empty((count, size, times * envs), np.float32)
        networks.predict(runs, self.inputs, self._rows_by_run, outputs, values=True)
        return outputs.reshape(count, size, times, envs)[:, -VALUES:]

    def close(self) -> None:
        self._envs.close()


def _stack(*arrays: Any) -> NDArray[Any]:
    return np.array(arrays)
