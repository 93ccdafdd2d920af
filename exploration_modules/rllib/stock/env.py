"""A task's vector env as RLlib expects one, and its observations as RLlib's networks do."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray
from ray.rllib.connectors.connector_v2 import ConnectorV2

from exploration_modules.recorder import Recorder
from exploration_modules.spaces import Flattener, channels_first, map_arrays
from exploration_modules.tasks import describe, make_vector_env
from exploration_modules.tasks.base import Step, TaskSpec


class TaskEnv(gymnasium.vector.VectorEnv):
    """Steps a task for RLlib's local runner, and keeps the steps until a recorder takes them."""

    def __init__(self, config: dict[str, Any]) -> None:
        spec = TaskSpec(**config["task"])
        task = describe(spec)
        self.task_env = make_vector_env(spec, config["seeds"])
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = self.task_env.num_envs
        self.single_observation_space = task.observation_space
        self.single_action_space = task.action_space
        self.observation_space = batch_space(task.observation_space, self.num_envs)
        self.action_space = batch_space(task.action_space, self.num_envs)
        self.ended = np.zeros(self.num_envs, bool)
        """Whose next step is filler."""
        self._passes_infos = config["infos"]
        self._steps: list[tuple[Step, NDArray[np.bool_]]] = []

    def reset(self, **kwargs: Any) -> Any:
        return self.task_env.reset(), {}

    def step(self, actions: Any) -> Any:
        if isinstance(self.single_action_space, Discrete | MultiDiscrete):
            actions = actions + self.single_action_space.start  # RLlib counts from 0
        step = self.task_env.step(np.asarray(actions))
        self._steps.append((step, ~self.ended))
        self.ended = step.terminated | step.truncated
        return *step[:-1], dict(step.infos) if self._passes_infos else {}

    def take_steps(self) -> tuple[Step, NDArray[np.bool_]]:
        """Return the steps since the last call as [time, envs], and which are not filler."""
        steps, valid = map_arrays(lambda *parts: np.array(parts), *self._steps)
        self._steps = []
        return Step(*steps), valid

    def record(self, recorder: Recorder, paid: NDArray[Any] | None = None) -> None:
        """Hand new steps to the recorder. `paid` holds their bonuses, one env after another."""
        if not self._steps:
            return
        steps, valid = self.take_steps()
        bonuses = None
        if paid is not None:
            bonuses = np.zeros(valid.shape)
            bonuses.T[valid.T] = paid
        dones = steps.terminated | steps.truncated
        recorder.record(steps.rewards, dones, valid, steps.observations, steps.infos, bonuses)

    def close_extras(self, **kwargs: Any) -> None:
        self.task_env.close()


class NetworkInput(ConnectorV2):
    """Rewrites observations as floats in [-1, 1]: flat, or a picture with its channels last."""

    def __init__(self, space: gymnasium.Space[Any], picture: bool) -> None:
        self._flatten = Flattener(space)
        self._shape = space.shape if picture and space.shape else (self._flatten.size,)
        self._move_channels = picture and channels_first(space)
        super().__init__()

    def recompute_output_observation_space(self, *spaces: Any, **named_spaces: Any) -> Box:
        shape = (*self._shape[1:], self._shape[0]) if self._move_channels else self._shape
        return Box(-np.inf, np.inf, shape, np.float32)

    def convert(self, observations: Any) -> NDArray[np.float32]:
        """Return the networks' input for observations [envs, ...]."""
        inputs = self._flatten(observations).reshape(-1, *self._shape)
        return np.moveaxis(inputs, 1, -1) if self._move_channels else inputs

    def __call__(self, *, batch: Any, episodes: Sequence[Any], **kwargs: Any) -> Any:
        latest = [episode.observations.data[-1] for episode in episodes]
        inputs = self.convert(map_arrays(lambda *parts: np.array(parts), *latest))
        for episode, row in zip(episodes, inputs, strict=True):
            episode.observations.data[-1] = row
            episode.observation_space = self.observation_space
        return batch
