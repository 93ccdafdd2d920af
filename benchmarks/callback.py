"""What a bonus costs on stock RLlib: CPU time per step, as a ratio to the same run without one.

python -m benchmarks.callback

The algorithms take turns, one iteration each, so that a change in the machine's load falls on all
alike. Episodes have a fixed length, so that what is learned cannot change the cost. Whole
iterations vary by more than a cheap bonus costs, so the time spent paying it is given as well.
"""

import logging
import statistics
import tempfile
import time
import warnings
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from ray.rllib.algorithms import Algorithm, AlgorithmConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from exploration_modules import with_bonus
from exploration_modules.rllib.quiet import start_quiet_ray
from exploration_modules.rllib.stock.hooks import Hooks

REPEATS = 15
BONUSES = ("count", "simhash", "pseudo-count", "rnd")


def configs() -> dict[str, AlgorithmConfig]:
    small = DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False)
    ppo = (
        PPOConfig()
        .environment("MountainCar-v0")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=4)
        .rl_module(model_config=small)
    )
    sea = ppo.copy().environment("exploration_modules.tasks.gym:DeepSea-v0")
    replay = {
        "DQN, an update each step": DQNConfig().environment("MountainCar-v0"),
        "SAC, an update each step": SACConfig()
        .environment("Pendulum-v1")
        .training(train_batch_size_per_learner=32),
    }
    return {
        "PPO, MountainCar": ppo,
        "PPO, DeepSea, flattening connector": sea.env_runners(
            env_to_module_connector=lambda *_: FlattenObservations()
        ),
    } | {
        name: config.rl_module(model_config=small)
        .training(num_steps_sampled_before_learning_starts=0)
        .reporting(min_sample_timesteps_per_iteration=10, min_time_s_per_iteration=None)
        for name, config in replay.items()
    }


def seconds_per_step(algorithm: Algorithm) -> tuple[float, float]:
    """Return the time of the whole iteration, and of gathering, paying and handing back steps."""
    pay, paying = Hooks._paid, []

    def timed(hooks: Hooks, episodes: Any) -> Any:
        entered = time.thread_time()
        paid = pay(hooks, episodes)
        paying.append(time.thread_time() - entered)
        return paid

    with patch.object(Hooks, "_paid", timed):
        started = time.thread_time()  # Ray's background threads would count in the process's time
        steps = algorithm.train()["env_runners"]["num_env_steps_sampled"]
        return (time.thread_time() - started) / steps, sum(paying) / steps


def compare(name: str, config: AlgorithmConfig) -> None:
    config = config.debugging(seed=0, log_sys_usage=False)
    algorithms = [each.build_algo() for each in (config, *(with_bonus(config, b) for b in BONUSES))]
    rounds = [[seconds_per_step(algorithm) for algorithm in algorithms] for _ in range(REPEATS + 1)]
    wholes, payments = np.array(rounds[1:]).T
    plain = wholes[0]
    print(f"{name}: {1 / statistics.median(plain):,.0f} steps per second without a bonus")
    for bonus, whole, paying in zip(BONUSES, wholes[1:], payments[1:], strict=True):
        low, median, high = statistics.quantiles(whole / plain)
        added = np.median(paying / (whole - paying))
        ratio = f"{median:.2f} (quartiles {low:.2f} to {high:.2f})"
        print(f"  {bonus:13} {ratio}; paying adds {added:.1%}", flush=True)
    for algorithm in algorithms:
        algorithm.stop()


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    start_quiet_ray(1)
    with (
        tempfile.TemporaryDirectory() as logs,
        patch("ray.tune.trainable.trainable.DEFAULT_STORAGE_PATH", logs),
    ):
        for name, config in configs().items():
            compare(name, config)


if __name__ == "__main__":
    main()
