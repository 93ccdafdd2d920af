"""Drives the fast PPO as a `Pack`."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from exploration_modules.rllib.callback import ExplorationCallback
from exploration_modules.rllib.ppo.algorithm import FastPPO
from exploration_modules.rllib.ppo.config import FastPPOConfig
from exploration_modules.training import Pack, RunSetup


class PPOPack(Pack):
    """One `FastPPO` algorithm that holds all the runs."""

    def __init__(self, runs: Sequence[RunSetup], states: Sequence[Any | None], device: str) -> None:
        config = FastPPOConfig().training(device=device).callbacks(ExplorationCallback)
        config.runs = runs
        self.algorithm = FastPPO(config)
        self.algorithm.start(states)
        self.members = self.algorithm.members

    def step(self) -> None:
        # Not `train()`, which copies the whole config into each result.
        self.algorithm.training_step()

    def get_state(self, index: int) -> Any:
        return self.algorithm.get_run_state(index)

    def evaluate(self, index: int, episodes: int, greedy: bool) -> float:
        return self.algorithm.get_policy(index).evaluate(episodes, greedy)

    def policy(self, index: int) -> dict[str, NDArray[Any]]:
        return self.algorithm.policies.arrays(index)

    def engine(self) -> dict[str, str]:
        return self.algorithm.policies.networks.engine

    def close(self) -> None:
        self.algorithm.stop()
