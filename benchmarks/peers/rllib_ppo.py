"""Stock RLlib's PPO, with its env runner and learner in this process. Argument: task.

Only this process is timed, so Ray's own daemons do not count against it.
"""

import sys
import tempfile

import gymnasium
import numpy as np
from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.tune.trainable import trainable

from benchmarks.peers import contender as equal
from exploration_modules.rllib.quiet import start_quiet_ray
from exploration_modules.tasks import make_env

BATCH = equal.NUM_ENVS * equal.ROLLOUT


def flat_env(task: str) -> gymnasium.Env:
    if task in gymnasium.registry:
        return gymnasium.make(task, disable_env_checker=True)
    flat = gymnasium.wrappers.FlattenObservation(make_env(task))
    return gymnasium.wrappers.DtypeObservation(flat, np.float32)


def equal_config(task: str) -> PPOConfig:
    tune.register_env("task", lambda _: flat_env(task))
    model = DefaultModelConfig(fcnet_hiddens=list(equal.HIDDEN), vf_share_layers=False)
    return (
        PPOConfig()
        .environment("task")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=equal.NUM_ENVS)
        .training(
            train_batch_size_per_learner=BATCH,
            num_epochs=equal.EPOCHS,
            minibatch_size=equal.MINIBATCH,
            lr=equal.LR,
            gamma=equal.GAMMA,
            lambda_=equal.GAE_LAMBDA,
            clip_param=equal.CLIP,
            entropy_coeff=equal.ENTROPY,
            grad_clip=equal.MAX_GRAD_NORM,
            use_kl_loss=False,
        )
        .rl_module(model_config=model)
        .debugging(log_sys_usage=False)
    )


def main(task: str) -> None:
    start_quiet_ray(1, log_to_driver=False)
    with tempfile.TemporaryDirectory() as trainable.DEFAULT_STORAGE_PATH:
        algorithm = equal_config(task).build_algo()
        equal.serve(lambda: algorithm.train()["env_runners"]["num_env_steps_sampled"])


if __name__ == "__main__":
    main(*sys.argv[1:])
