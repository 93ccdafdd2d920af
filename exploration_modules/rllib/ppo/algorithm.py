"""The fast PPO as an RLlib `Algorithm`: rollouts stay in arrays, and runs train in lock-step."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any
from unittest import mock

import numpy as np
import ray
from numpy.typing import NDArray
from ray.rllib.algorithms import Algorithm
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.utils import force_list
from ray.rllib.utils.checkpoints import Checkpointable
from ray.tune import PlacementGroupFactory

from exploration_modules.bonuses import Transitions
from exploration_modules.recorder import Recorder
from exploration_modules.rllib.callback import ExplorationCallback
from exploration_modules.rllib.ppo.config import FastPPOConfig
from exploration_modules.rllib.ppo.learner import Learner
from exploration_modules.rllib.ppo.policy import Policies, Policy
from exploration_modules.rllib.ppo.sampler import Rollout, Sampler
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.seeding import derive_seeds
from exploration_modules.tasks import describe
from exploration_modules.training import Member

STATE_FORMAT = 1
_NO_BUDGET = 10**15


class FastPPO(Algorithm):
    """PPO for one run or a pack of them, in this process. It neither needs nor starts Ray."""

    @classmethod
    def get_default_config(cls) -> FastPPOConfig:
        return FastPPOConfig()

    @classmethod
    def default_resource_request(cls, config: Any) -> PlacementGroupFactory:
        return PlacementGroupFactory([{"CPU": 1, "GPU": int(config.get("device", "cpu") != "cpu")}])

    def __init__(self, config: Any = None, **kwargs: Any) -> None:
        # Outside Ray, a Trainable finds its address by opening a socket towards a public server.
        offline = mock.patch("ray.util.get_node_ip_address", lambda: "127.0.0.1")
        with nullcontext() if ray.is_initialized() else offline:
            super().__init__(config, **kwargs)

    def _setup_logdir(self) -> None:
        if self._storage:  # outside Tune this would leave an empty folder in ~/ray_results
            super()._setup_logdir()

    def setup(self, config: FastPPOConfig) -> None:
        self.env_runner_group = None
        self.runs = config.resolve_runs()
        self.task = describe(self.runs[0].task)
        self._settings = [PPOSettings(**run.agent) for run in self.runs]
        pairs = list(zip(self.runs, self._settings, strict=True))
        if any(
            (run.task, settings.shape()) != (self.runs[0].task, self._settings[0].shape())
            for run, settings in pairs
        ):
            raise ValueError("the runs of a pack must have the same task and shape")
        self._settings[0].check(self.task, self.runs[0].bonus)
        self.policies = Policies(self.task, self._settings[0], len(self.runs), config.device)
        self.members = [
            Member(Recorder(run.steps or _NO_BUDGET, settings.num_envs, self.task))
            for run, settings in pairs
        ]
        self._learners = [
            Learner(index, run.seed, settings, self.policies)
            for index, (run, settings) in enumerate(pairs)
        ]
        self._sampler: Sampler | None = None
        self._open_returns = np.zeros((len(self.runs), self._settings[0].num_envs))
        self._recent_returns: list[list[float]] = [[] for _ in self.runs]
        self.callbacks = [kind() for kind in force_list(config.callbacks_class)]
        self._exploration = next(
            (found for found in self.callbacks if isinstance(found, ExplorationCallback)), None
        )
        self._notify("on_algorithm_init", metrics_logger=self.metrics)

    def _notify(self, event: str, **arguments: Any) -> None:
        functions = getattr(self.config, f"callbacks_{event}")
        make_callback(event, self.callbacks, functions, kwargs={"algorithm": self, **arguments})

    def start(self, states: Sequence[Any | None]) -> Sampler:
        """Open the environments. A run with a state from `get_run_state` goes on from it."""
        self.cleanup()
        seeds = []
        for index, (run, state) in enumerate(zip(self.runs, states, strict=True)):
            stream = "envs"
            if state is not None:
                self._load(index, state)
                recorder = self.members[index].recorder
                if state["envs"] is None and recorder.steps and not recorder.done:
                    stream = f"envs from step {recorder.steps}"
                    self._restart_episodes(index)
            seeds.append(derive_seeds(run.seed, stream, self._settings[0].num_envs))
        self._sampler = Sampler(self.runs[0].task, seeds, self._settings[0].rollout, self.policies)
        for index, state in enumerate(states):
            if state is not None and state["envs"] is not None:
                self._sampler.set_state(index, state["envs"])
        return self._sampler

    @property
    def sampler(self) -> Sampler:
        return self._sampler or self.start([None] * len(self.runs))

    def _load(self, index: int, state: Any) -> None:
        if state["format"] > STATE_FORMAT:
            raise ValueError("this checkpoint is from a newer release; upgrade to open it")
        self._learners[index].set_state(state["learner"])
        member = self.members[index]
        member.recorder.load_state_dict(state["recorder"])
        member.error = state["error"]
        if self._exploration and state["bonus"] is not None:
            self._exploration.bonuses[index].load_state_dict(state["bonus"])

    def _restart_episodes(self, index: int) -> None:
        self.members[index].recorder.restart_episodes()
        self._learners[index].restart_episodes()
        self._open_returns[index] = 0
        if self._exploration:
            self._exploration.bonuses[index].end_episodes()

    def get_run_state(self, index: int) -> dict[str, Any]:
        """Return everything that one run needs to go on, in this pack or any other."""
        return {
            "format": STATE_FORMAT,
            "learner": self._learners[index].get_state(),
            "envs": self.sampler.get_state(index),
            "recorder": self.members[index].recorder.state_dict(),
            "error": self.members[index].error,
            "bonus": self._exploration and self._exploration.bonuses[index].state_dict(),
        }

    def training_step(self) -> dict[int, Rollout]:
        """Give every run that is still training one rollout and one update."""
        active = [index for index, member in enumerate(self.members) if member.training]
        if not active:
            return {}
        sampler, started = self.sampler, time.perf_counter()
        rollouts = sampler.collect({index: self._learners[index].rng for index in active})
        batches: list[Transitions | None] = [None] * len(self.runs)
        valid = {}
        for index, rollout in rollouts.items():
            valid[index] = self.members[index].recorder.within_budget(~rollout.filler)
            batches[index] = Transitions(
                rollout.observations,
                rollout.actions,
                rollout.next_observations,
                rollout.dones,
                valid=valid[index],
                truncated=rollout.dones & ~rollout.terminated,
                infos=rollout.infos,
            )
        paid = self._exploration.on_rollout(batches) if self._exploration else [None] * len(batches)
        self._learn(rollouts, valid, paid)
        share = (time.perf_counter() - started) / len(active)
        for index in active:
            self.members[index].recorder.train_seconds += share
        return rollouts

    def _learn(
        self, rollouts: dict[int, Rollout], valid: dict[int, NDArray[np.bool_]], paid: Sequence[Any]
    ) -> None:
        # Stage by stage, not run by run: training drives numpy's code out of the core's caches.
        updates = {}
        for index, rollout in rollouts.items():
            member = self.members[index]
            if isinstance(paid[index], Exception):
                member.error = _describe_error(paid[index])
                continue
            progress = member.recorder.steps / member.recorder.budget
            updates[index] = self._learners[index].plan(
                self.sampler.inputs, rollout, valid[index], paid[index], progress
            )
        for index, update in updates.items():
            try:
                if update is not None:
                    self._learners[index].learn(update, rollouts[index], valid[index])
            except FloatingPointError as error:
                self.members[index].error = _describe_error(error)
        for index, rollout in rollouts.items():
            if not self.members[index].error:
                self._record(index, rollout, valid[index], paid[index])

    def _record(
        self, index: int, rollout: Rollout, valid: NDArray[np.bool_], bonuses: NDArray[Any] | None
    ) -> None:
        recorder = self.members[index].recorder
        recorder.record(
            rollout.rewards, rollout.dones, valid, rollout.next_observations, rollout.infos, bonuses
        )
        if self._exploration and bonuses is not None:
            recorder.diagnostics.update(self._exploration.bonuses[index].diagnostics())

    def step(self) -> dict[str, Any]:
        """Train for one iteration and report it under RLlib's usual names."""
        for index, rollout in self.training_step().items():
            running, recent = self._open_returns[index], self._recent_returns[index]
            for rewards, dones in zip(rollout.rewards, rollout.dones, strict=True):
                running += rewards
                recent += running[dones].tolist()
                running[dones] = 0
            del recent[:-100]
        if all(member.error for member in self.members):
            raise RuntimeError(f"training failed: {self.members[0].error}")
        runs: list[dict[str, Any]] = [
            {
                "seed": run.seed,
                "steps": member.recorder.steps,
                "episode_return_mean": float(np.mean(recent)) if recent else np.nan,
                "error": member.error,
                **member.recorder.diagnostics,
            }
            for run, member, recent in zip(
                self.runs, self.members, self._recent_returns, strict=True
            )
        ]
        steps = {"num_env_steps_sampled_lifetime": max(run["steps"] for run in runs)}
        # A failed run makes the mean NaN rather than leaving the survivors to flatter it.
        mean = np.mean([np.nan if run["error"] else run["episode_return_mean"] for run in runs])
        return {
            **steps,
            "env_runners": {**steps, "episode_return_mean": float(mean)},
            "runs": runs,
            "done": not any(member.training for member in self.members),
        }

    def get_policy(self, index: int = 0) -> Policy:
        """Return a frozen copy of a run's policy: `policy(observation, greedy) -> action`."""
        return Policy(self.policies.arrays(index), self.runs[index], self.config.device)

    def evaluate(self, episodes: int = 10, greedy: bool = False) -> dict[str, Any]:
        """Return the mean return over fresh episodes, and over runs. Training is not affected."""
        means = [self.get_policy(i).evaluate(episodes, greedy) for i in range(len(self.runs))]
        return {"env_runners": {"episode_return_mean": float(np.mean(means))}, "runs": means}

    def get_state(self, components: Any = None, **kwargs: Any) -> dict[str, Any]:
        return {
            "training_iteration": self.training_iteration,
            "runs": [self.get_run_state(index) for index in range(len(self.runs))],
            "open_returns": self._open_returns.copy(),
            "recent_returns": [list(recent) for recent in self._recent_returns],
        }

    def set_state(self, state: dict[str, Any]) -> None:
        if len(state["runs"]) != len(self.runs):
            raise ValueError(f"the checkpoint has {len(state['runs'])} runs, not {len(self.runs)}")
        self._iteration = state["training_iteration"]
        self._open_returns = state["open_returns"].copy()
        self._recent_returns = [list(recent) for recent in state["recent_returns"]]
        self.start(state["runs"])

    # The stock versions of the rest lean on env runners and on Ray's metrics exporter.

    def get_checkpointable_components(self) -> list[Any]:
        return []

    def restore_from_path(self, path: Any, *args: Any, **kwargs: Any) -> None:
        Checkpointable.restore_from_path(self, path, *args, **kwargs)

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        self.save_to_path(checkpoint_dir)

    def load_checkpoint(self, checkpoint_dir: str) -> None:
        self.restore_from_path(checkpoint_dir)
        self._notify("on_checkpoint_loaded")

    def log_result(self, result: dict[str, Any]) -> None:
        self._notify("on_train_result", metrics_logger=self.metrics, result=result)

    def cleanup(self) -> None:
        if self._sampler:
            self._sampler.close()
            self._sampler = None


def _describe_error(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"
