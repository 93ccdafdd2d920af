"""Turns a run's settings into a config of RLlib's PPO, DQN or SAC."""

import math
from typing import Any

from ray.rllib.algorithms import AlgorithmConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from exploration_modules.rllib.stock.settings import (
    ReplaySettings,
    StockDQNSettings,
    StockPPOSettings,
    StockSACSettings,
    StockSettings,
)

_CONVOLUTIONS = [(32, 8, 4, "valid"), (64, 4, 2, "valid"), (64, 3, 1, "valid")]
_UPDATES_PER_ITERATION = 16


def stock_config(settings: StockSettings, picture: bool) -> AlgorithmConfig:
    """Return the config, which has one local env runner and no environment yet."""
    config: AlgorithmConfig
    match settings:
        case StockPPOSettings():
            config, activation = _ppo(settings), "tanh"
        case StockDQNSettings():
            config, activation = _dqn(settings), "relu"
        case StockSACSettings():
            config, activation = _sac(settings), "relu"
    layers = list(settings.hidden)
    network: dict[str, Any] = {"fcnet_hiddens": layers, "vf_share_layers": False}
    if picture:
        network = {"conv_filters": _CONVOLUTIONS, "head_fcnet_hiddens": layers}
    return (
        config.training(gamma=settings.gamma)
        .rl_module(model_config=DefaultModelConfig(fcnet_activation=activation, **network))
        .env_runners(
            num_env_runners=0,
            num_envs_per_env_runner=settings.num_envs,
            rollout_fragment_length=settings.rollout,
        )
        .debugging(log_sys_usage=False)
    )


def _ppo(settings: StockPPOSettings) -> AlgorithmConfig:
    return PPOConfig().training(
        train_batch_size_per_learner=settings.num_envs * settings.rollout,
        minibatch_size=settings.minibatch,
        num_epochs=settings.epochs,
        lr=settings.lr,
        lambda_=settings.gae_lambda,
        clip_param=settings.clip,
        entropy_coeff=settings.entropy,
        vf_loss_coeff=settings.value_weight / 2,  # RLlib does not halve the squared error
        vf_clip_param=math.inf,
        use_kl_loss=False,
        grad_clip=settings.max_grad_norm,
    )


def _dqn(settings: StockDQNSettings) -> AlgorithmConfig:
    return _replay(DQNConfig(), settings).training(
        lr=settings.lr,
        epsilon=[(0, 1.0), (settings.epsilon_steps, settings.epsilon)],
        target_network_update_freq=settings.target_every,
    )


def _sac(settings: StockSACSettings) -> AlgorithmConfig:
    return _replay(SACConfig(), settings).training(
        actor_lr=settings.lr,
        critic_lr=settings.lr,
        alpha_lr=settings.lr,
        initial_alpha=settings.temperature,
        tau=settings.tau,
    )


def _replay(config: AlgorithmConfig, settings: ReplaySettings) -> AlgorithmConfig:
    round_steps = settings.num_envs * settings.rollout
    rounds = max(1, _UPDATES_PER_ITERATION // settings.updates)
    return config.training(
        train_batch_size_per_learner=settings.minibatch,
        training_intensity=settings.updates * settings.minibatch / round_steps,
        replay_buffer_config={"type": "EpisodeReplayBuffer", "capacity": settings.buffer},
        num_steps_sampled_before_learning_starts=settings.warmup,
        n_step=settings.n_step,
    ).reporting(
        min_time_s_per_iteration=None, min_sample_timesteps_per_iteration=rounds * round_steps
    )
