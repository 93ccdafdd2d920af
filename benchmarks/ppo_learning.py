"""How fast our PPO learns CartPole-v1 per step, beside stock RLlib's.

python -m benchmarks.ppo_learning  (about 7 CPU-minutes, nearly all of it stock PPO)

All are scored alike: by the mean return of the episodes that end in each sixth of the run.
"""

import tempfile
from collections.abc import Callable

import gymnasium
import numpy as np
import torch
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.trainable import trainable

from benchmarks.peers.rllib_ppo import equal_config
from exploration_modules.rllib.ppo import FastPPOConfig
from exploration_modules.rllib.quiet import start_quiet_ray
from exploration_modules.seeding import derive_seeds

STEPS, PARTS, SEEDS = 60_000, 6, 4
TASK = "Watched-v0"


class Watched(gymnasium.Wrapper):
    """Gymnasium's CartPole-v1, noting each episode's end, in steps of all copies, and return."""

    steps = 0
    episodes: list[tuple[int, float]] = []  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))
        self.total = 0.0

    def step(self, action):
        _, reward, terminated, truncated, _ = step = self.env.step(action)
        Watched.steps += 1
        self.total += reward
        if terminated or truncated:
            Watched.episodes.append((Watched.steps, self.total))
            self.total = 0.0
        return step


def curve(config, seed: int) -> np.ndarray:
    algorithm = config.debugging(
        seed=derive_seeds(seed, "run")[0], log_sys_usage=False
    ).build_algo()
    Watched.steps, Watched.episodes = 0, []
    while Watched.steps < STEPS:
        algorithm.train()
    algorithm.stop()
    ends, returns = np.transpose(Watched.episodes)
    parts = (ends - 1) * PARTS // STEPS
    return np.array([returns[parts == part].mean() for part in range(PARTS)])


def main() -> None:
    torch.set_num_threads(1)
    start_quiet_ray(1, log_to_driver=False)
    gymnasium.register(TASK, lambda: Watched())
    tune.register_env(TASK, lambda _: Watched())
    contenders: dict[str, Callable] = {
        "ours": lambda: FastPPOConfig().environment(TASK),
        "stock, our settings": lambda: equal_config(TASK).training(vf_clip_param=np.inf),
        "stock, its defaults": lambda: PPOConfig().environment(TASK).env_runners(num_env_runners=0),
    }
    ends = " | ".join(f"{STEPS * (part + 1) // PARTS // 1000}k" for part in range(PARTS))
    print(f"| return by | {ends} | mean (range over {SEEDS} seeds) |\n|---|{'--:|' * (PARTS + 1)}")
    with tempfile.TemporaryDirectory() as trainable.DEFAULT_STORAGE_PATH:
        for name, config in contenders.items():
            curves = np.array([curve(config(), seed) for seed in range(SEEDS)])
            cells, means = " | ".join(f"{value:.0f}" for value in curves.mean(0)), curves.mean(1)
            spread = f"{means.min():.0f} to {means.max():.0f}"
            print(f"| {name} | {cells} | {means.mean():.0f} ({spread}) |", flush=True)


if __name__ == "__main__":
    main()
