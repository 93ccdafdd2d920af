"""Acts with a pack's policies, and replays a stored one without Ray or pickle."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exploration_modules.rllib.ppo import objective
from exploration_modules.rllib.ppo.actions import Actions
from exploration_modules.rllib.ppo.architecture import Architecture
from exploration_modules.rllib.ppo.networks import make_networks
from exploration_modules.rllib.ppo.scaling import Scaling
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.seeding import derive_seeds
from exploration_modules.spaces import map_arrays
from exploration_modules.tasks import TaskInfo, describe, make_vector_env
from exploration_modules.training import RunSetup

_EVALUATION_ENVS = 64
_EVALUATION_STEPS = 100_000
"""An evaluation episode is cut off here, so that a task with no time limit cannot hang it."""


class Policies:
    """The policies of `count` runs: observations go in, the policy's actions come out."""

    def __init__(self, task: TaskInfo, settings: PPOSettings, count: int, device: str) -> None:
        space = task.observation_space
        self.actions = Actions(task.action_space)
        self.architecture = Architecture(settings, space, self.actions)
        self.networks = make_networks(self.architecture, settings, count, device)
        self.fields = objective.ACTION + self.actions.size
        self.scaling = Scaling(space, self.architecture, count)

    def act(
        self,
        runs: Any,
        inputs: Any,
        rows: Any,
        noise: Any,
        greedy: bool,
        outputs: Any,
        samples: Any,
    ) -> None:
        """Write the runs' outputs and samples; see `Networks.predict` and `objective.sample`."""
        self.networks.predict(runs, inputs, rows, outputs)
        weights, choices = self.networks.weights, self.actions.choices
        objective.sample(outputs, weights, runs, choices, noise, greedy, samples)

    def arrays(self, run: int) -> dict[str, NDArray[Any]]:
        """Return what `Policy` needs to act as this run does."""
        weights, scaling = self.networks.weights[run], self.scaling.table[run]
        return {"weights": weights.copy(), "scaling": scaling.copy()}


class Policy:
    """One run's policy, frozen, with random numbers of its own."""

    def __init__(self, arrays: Mapping[str, Any], setup: RunSetup, device: str = "cpu") -> None:
        self._setup, self._task = setup, describe(setup.task)
        self._policies = policies = Policies(self._task, PPOSettings(**setup.agent), 1, device)
        policies.networks.set_state(0, {"weights": arrays["weights"]})
        if not policies.architecture.coded:  # a file must not widen the clip that guards a lookup
            policies.scaling.table[0] = arrays["scaling"]
        self._rng = np.random.default_rng(derive_seeds(setup.seed, "evaluation actions"))

    def __call__(self, observation: Any, greedy: bool = False) -> Any:
        """Return the action for one observation: the likeliest if `greedy`, or else a draw."""
        batch = map_arrays(lambda part: np.asarray(part)[None], observation)
        return self._act(batch, 1, greedy)[0]

    def _act(self, observations: Any, envs: int, greedy: bool) -> NDArray[Any]:
        policies, shape = self._policies, self._policies.architecture
        inputs = np.empty((1, envs, shape.input_size), policies.scaling.dtype)
        outputs = np.empty((1, shape.output_size, envs), np.float32)
        samples = np.empty((1, envs, policies.fields), np.float32)
        noise = policies.actions.noise(self._rng, 1, envs)
        policies.scaling.encode(observations, inputs)
        runs, rows = np.arange(1), np.arange(envs)[None]
        policies.act(runs, inputs[0], rows, noise, greedy, outputs, samples)
        return policies.actions.for_task(samples[0, :, objective.ACTION :])

    def evaluate(self, episodes: int, greedy: bool) -> float:
        """Return the mean return of the first episodes of environments that training never saw."""
        seeds = derive_seeds(self._setup.seed, "evaluation", episodes)
        # Where episodes never end, the score is the total reward over a run's length.
        horizon = _EVALUATION_STEPS
        if not self._task.episodic and self._setup.steps:
            horizon = min(horizon, self._setup.steps)
        total = 0.0
        for start in range(0, episodes, _EVALUATION_ENVS):
            envs = make_vector_env(self._setup.task, seeds[start : start + _EVALUATION_ENVS])
            try:
                observations, playing = envs.reset(), np.ones(envs.num_envs, bool)
                for _ in range(horizon):
                    step = envs.step(self._act(observations, envs.num_envs, greedy))
                    total += float(step.rewards[playing].sum(dtype=np.float64))
                    observations = step.observations
                    playing &= ~(step.terminated | step.truncated)
                    if not playing.any():
                        break
            finally:
                envs.close()
        return total / episodes


def load_policy(arrays: Mapping[str, Any], setup: RunSetup) -> Callable[[Any, bool], Any]:
    """Return `policy(observation, greedy) -> action` from the arrays of `Pack.policy`."""
    return Policy(arrays, setup)
