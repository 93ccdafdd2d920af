"""RLlib's own PPO, DQN and SAC as agents of a sweep: packs of one run."""

import copy
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import ray
import torch
from numpy.typing import NDArray
from ray.rllib.core import DEFAULT_MODULE_ID, Columns
from ray.rllib.utils.spaces.space_utils import unsquash_action

from exploration_modules.agents import settings_class
from exploration_modules.bonuses import Transitions
from exploration_modules.cudnn import exact_cudnn
from exploration_modules.recorder import Recorder
from exploration_modules.rllib.callback import ExplorationCallback, with_bonus
from exploration_modules.rllib.quiet import start_quiet_ray
from exploration_modules.rllib.stock.configs import stock_config
from exploration_modules.rllib.stock.env import NetworkInput, TaskEnv
from exploration_modules.rllib.stock.settings import StockSACSettings, StockSettings
from exploration_modules.seeding import derive_seeds
from exploration_modules.spaces import is_image
from exploration_modules.tasks import describe
from exploration_modules.training import Member, Pack, RunSetup

_RUNNER_STATE = ("_ongoing_episodes", "_cached_to_module", "_shared_data", "_needs_initial_reset")


class _RecordingCallback(ExplorationCallback):
    """Tells the run's recorder what each step was paid."""

    env: TaskEnv
    recorder: Recorder

    def on_rollout(
        self, batches: Sequence[Transitions | None]
    ) -> list[NDArray[Any] | Exception | None]:
        (batch,), (paid,) = batches, super().on_rollout(batches)
        if batch is not None and batch.valid is not None and isinstance(paid, np.ndarray):
            self.env.record(self.recorder, paid.T[batch.valid.T])
        return [paid]


class _GlobalRandomness:
    """A run's own copy of the process-wide generators, from which RLlib draws."""

    def __init__(self, seed: int) -> None:
        self.numpy: Any = np.random.RandomState(seed).get_state()
        self.torch = torch.Generator().manual_seed(seed).get_state()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        held = self.numpy, self.torch
        self.numpy, self.torch = np.random.get_state(), torch.get_rng_state()  # noqa: NPY002
        np.random.set_state(held[0])  # noqa: NPY002
        torch.set_rng_state(held[1])


class StockPack(Pack):
    """Trains one run with a local env runner and a local learner."""

    def __init__(self, runs: Sequence[RunSetup], states: Sequence[Any | None], device: str) -> None:
        (self._run,), (state,) = runs, states
        self._device = device
        self._task = describe(self._run.task)
        settings = settings_class(self._run.algorithm)(**self._run.agent)
        assert isinstance(settings, StockSettings)
        settings.check(self._task, self._run.bonus)
        recorder = Recorder(self._run.steps, settings.num_envs, self._task)
        self.members = [Member(recorder)]
        if state is not None:
            recorder.load_state_dict(state["recorder"])

        if not ray.is_initialized():  # RLlib needs Ray, and would start it open to the network
            start_quiet_ray(1)
        # RLlib's own seeding is left off: it would switch torch's algorithms for the whole worker.
        self._randomness = _GlobalRandomness(derive_seeds(self._run.seed, "agent")[0])
        with self._randomness.in_use():
            self._algorithm = self._build(settings)
        self._env: TaskEnv = self._algorithm.env_runner.env.unwrapped
        callback = _RecordingCallback.of(self._algorithm)
        callback.env, callback.recorder = self._env, recorder
        self._bonus = callback.bonus
        if state is not None:
            self._set_state(copy.deepcopy(state))

    def _build(self, settings: StockSettings) -> Any:
        run, space = self._run, self._task.observation_space
        picture = is_image(space) and sorted(space.shape or ())[1] >= 36
        picture = picture and not isinstance(settings, StockSACSettings)  # its critic takes vectors
        self._input = NetworkInput(space, picture)
        # A resumed run whose environments could not be saved must not replay its first episodes.
        seeds = derive_seeds(run.seed, f"envs/{self.members[0].recorder.steps}", settings.num_envs)
        config = (
            stock_config(settings, picture)
            .environment(TaskEnv, env_config=self._env_config(seeds, infos=run.bonus != "none"))
            .env_runners(
                gym_env_vectorize_mode="vector_entry_point",
                env_to_module_connector=lambda env, spaces, device: NetworkInput(space, picture),
            )
            .learners(num_gpus_per_learner=int(self._device != "cpu"))
            .callbacks(_RecordingCallback)
        )
        config = with_bonus(
            config, run.bonus, seed=run.seed, total_steps=run.steps, **run.bonus_settings
        )

        stock_class: Any = config.algo_class

        class Algorithm(stock_class):
            def _setup_logdir(self) -> None:
                # Nothing is logged, yet by default each run leaves a folder in ~/ray_results.
                self._logdir = tempfile.gettempdir()

        return Algorithm(config)

    def _env_config(self, seeds: list[int], infos: bool) -> dict[str, Any]:
        return {"task": self._run.task.model_dump(), "seeds": seeds, "infos": infos}

    def step(self) -> None:
        (member,) = self.members
        if not member.training:
            return
        started = time.perf_counter()
        if self._device != "cpu":  # SAC's learner draws from the GPU's own generator
            torch.cuda.manual_seed(derive_seeds(self._run.seed, f"gpu/{member.recorder.steps}")[0])
        with self._randomness.in_use(), exact_cudnn():
            self._algorithm.train()
        self._env.record(member.recorder)
        member.recorder.diagnostics = self._bonus.diagnostics()
        member.recorder.train_seconds += time.perf_counter() - started
        if not self.weights().isfinite().all():
            member.error = "the network's weights are no longer finite; try a lower lr or scale"

    def weights(self) -> torch.Tensor:
        """Return all of the learner's weights in a row."""
        module = self._learner.module[DEFAULT_MODULE_ID]
        return torch.nn.utils.parameters_to_vector(module.parameters()).detach()

    @property
    def _learner(self) -> Any:
        return self._algorithm.learner_group._learner

    def get_state(self, index: int) -> Any:
        algorithm, learner, runner = self._algorithm, self._learner, self._algorithm.env_runner
        state = {
            "recorder": self.members[0].recorder.state_dict(),
            "algorithm": algorithm.get_state(),
            "randomness": vars(self._randomness),
            "sampled": runner.num_env_steps_sampled_lifetime,
        }
        # RLlib's own state lacks the rest.
        if (buffer := algorithm.local_replay_buffer) is not None:
            state["replay"] = buffer.get_state(), buffer.rng
            state["target_updates"] = dict(learner.last_update_ts_by_mid)
        if hasattr(learner, "curr_log_alpha"):
            state["log_temperature"] = learner.curr_log_alpha[DEFAULT_MODULE_ID].item()
        envs = self._env.task_env.get_state(slice(None)) if state["sampled"] else None
        if envs is not None:
            state["envs"] = envs, self._env.ended
            state["runner"] = {name: getattr(runner, name) for name in _RUNNER_STATE}
        return copy.deepcopy(state)

    def _set_state(self, state: dict[str, Any]) -> None:
        algorithm, learner, runner = self._algorithm, self._learner, self._algorithm.env_runner
        algorithm.set_state(state["algorithm"])
        vars(self._randomness).update(state["randomness"])
        runner.num_env_steps_sampled_lifetime = state["sampled"]
        if "replay" in state:
            contents, algorithm.local_replay_buffer.rng = state["replay"]
            algorithm.local_replay_buffer.set_state(contents)
            learner.last_update_ts_by_mid.update(state["target_updates"])
        if "log_temperature" in state:
            learner.curr_log_alpha[DEFAULT_MODULE_ID].data.fill_(state["log_temperature"])
        if "envs" in state:
            envs, self._env.ended = state["envs"]
            self._env.reset()
            self._env.task_env.set_state(slice(None), envs)
            vars(runner).update(state["runner"])
        elif state["sampled"]:
            self.members[0].recorder.restart_episodes()

    def evaluate(self, index: int, episodes: int, greedy: bool) -> float:
        run = self._run
        env = TaskEnv(self._env_config(derive_seeds(run.seed, "evaluation", episodes), False))
        returns, playing = np.zeros(episodes), np.ones(episodes, bool)
        with _GlobalRandomness(derive_seeds(run.seed, "evaluation actions")[0]).in_use():
            observations, _ = env.reset()
            for _ in range(run.steps):  # bounds a task whose episodes never end
                observations, rewards, *_ = env.step(self._act(observations, greedy))
                env.take_steps()
                returns += np.where(playing, rewards, 0)
                playing &= ~env.ended
                if not playing.any():
                    break
        env.close()
        return float(returns.mean())

    @torch.no_grad()
    def _act(self, observations: Any, greedy: bool) -> NDArray[Any]:
        module = self._algorithm.env_runner.module
        batch = {Columns.OBS: torch.from_numpy(self._input.convert(observations))}
        if greedy:
            output = module.forward_inference(batch)
        else:
            output = module.forward_exploration(batch, t=self.members[0].recorder.steps)
        if Columns.ACTIONS not in output:  # DQN chooses; the others give a distribution
            choices = module.get_exploration_action_dist_cls().from_logits(
                output[Columns.ACTION_DIST_INPUTS]
            )
            output[Columns.ACTIONS] = (choices.to_deterministic() if greedy else choices).sample()
        return unsquash_action(output[Columns.ACTIONS].numpy(), self._task.action_space)

    def engine(self) -> dict[str, str]:
        return {
            "device": self._device,
            "precision": "float32",
            "compiled": "no",
            "streams": "summed",
        }

    def close(self) -> None:
        self._algorithm.stop()
