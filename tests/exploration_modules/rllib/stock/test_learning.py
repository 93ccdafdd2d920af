"""With a count bonus, stock PPO, DQN and SAC solve sparse tasks that they fail without.

The settings were chosen on seeds from 100 up. `pytest -s` prints each seed's return.
"""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from exploration_modules import with_bonus
from exploration_modules.rllib.stock.pack import StockPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup

pytestmark = pytest.mark.slow

SEEDS = range(4)
REPLAY = {"buffer": 2000, "warmup": 200, "lr": 0.003, "gamma": 0.9}


class Headwind(gymnasium.Env):
    """Cross a square against the wind. Of 30 steps, each one in the far corner pays 1."""

    observation_space = Box(0, 1, (2,))
    action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.position, self.time = np.zeros(2, np.float32), 0
        return self.position, {}

    def step(self, action):
        self.position = np.clip(self.position + 0.15 * action - 0.03, 0, 1, dtype=np.float32)
        self.time += 1
        return self.position, float(self.position.min() > 0.85), False, self.time == 30, {}


class Lure(Headwind):
    """Four compass moves, and 0.05 for each step at the start.

    Without that small sure reward, DQN's dithering often finds the far corner with no bonus.
    """

    action_space = Discrete(4)

    def step(self, action):
        position, reward, *rest = super().step(np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])[action])
        return position, reward + 0.05 * (position.max() < 0.1), *rest


def assert_only_the_bonus_solves(final_return, solved):
    returns = {bonus: [final_return(bonus, seed) for seed in SEEDS] for bonus in ("count", "none")}
    print({bonus: np.round(values, 2).tolist() for bonus, values in returns.items()})
    assert sum(value > solved for value in returns["count"]) >= 3
    assert not any(value > solved for value in returns["none"])


def pack_return(task, algorithm, steps, agent, scale, bonus, seed):
    settings = {"scale": scale, "bins": 10} if bonus == "count" else {}
    spec = TaskSpec(id=f"{__name__}:{task.__name__}")
    pack = StockPack(
        [RunSetup(spec, seed, steps, algorithm, agent, bonus, settings)], [None], "cpu"
    )
    while pack.members[0].training:
        pack.step()
    pack.close()
    return pack.members[0].recorder.outcome().final_return


def test_ppo_with_two_env_runners_solves_deep_sea(build):
    config = (
        PPOConfig()
        .environment("exploration_modules.tasks.gym:DeepSea-v0", env_config={"size": 12})
        .env_runners(
            num_env_runners=2,
            num_envs_per_env_runner=8,
            env_to_module_connector=lambda *_: FlattenObservations(),
        )
        .training(
            train_batch_size_per_learner=512,
            minibatch_size=128,
            num_epochs=4,
            lr=1e-3,
            lambda_=0.95,
            entropy_coeff=0.01,
        )
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False))
    )

    def final_return(bonus, seed):
        algorithm = build(with_bonus(config.debugging(seed=seed), bonus, scale=0.1))
        results = [algorithm.train() for _ in range(30)]
        algorithm.stop()
        return results[-1]["env_runners"]["episode_return_mean"]

    assert_only_the_bonus_solves(final_return, solved=0.5)


def test_dqn_leaves_a_small_sure_reward():
    agent = REPLAY | {"epsilon_steps": 500, "target_every": 64}

    assert_only_the_bonus_solves(partial(pack_return, Lure, "rllib-dqn", 20_000, agent, 3.0), 3)


def test_sac_crosses_against_the_wind():
    agent = REPLAY | {"rollout": 2, "minibatch": 48, "tau": 0.1, "temperature": 0.05}

    assert_only_the_bonus_solves(partial(pack_return, Headwind, "rllib-sac", 6000, agent, 1.0), 3)
