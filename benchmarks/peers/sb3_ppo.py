"""Stable-Baselines3's PPO on envpool. Argument: task."""

import sys

import envpool
import numpy as np
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

from benchmarks.peers import contender as equal


class Pool(VecEnv):
    """envpool as the same-step autoreset environment that Stable-Baselines3 expects."""

    def __init__(self, task: str) -> None:
        self.pool = envpool.make_gymnasium(task, num_envs=equal.NUM_ENVS, num_threads=1)
        size = self.flatten(self.pool.reset()[0]).shape[1]
        super().__init__(
            equal.NUM_ENVS, spaces.Box(-np.inf, np.inf, (size,)), self.pool.action_space
        )

    @staticmethod
    def flatten(observations):
        array = observations["image"] if isinstance(observations, dict) else observations
        return array.reshape(len(array), -1).astype(np.float32)

    def reset(self):
        return self.flatten(self.pool.reset()[0])

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observations, rewards, terminated, truncated, _ = self.pool.step(self.actions)
        observations, dones = self.flatten(observations), terminated | truncated
        infos = [{} for _ in dones]
        if (ended := np.flatnonzero(dones)).size:
            for env in ended:
                infos[env]["terminal_observation"] = observations[env].copy()
                infos[env]["TimeLimit.truncated"] = truncated[env]
            observations[ended] = self.flatten(self.pool.reset(ended.astype(np.int32))[0])
        return observations, rewards, dones, infos

    def get_attr(self, attr_name, indices=None):
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def main(task: str) -> None:
    model = PPO(
        "MlpPolicy",
        Pool(task),
        n_steps=equal.ROLLOUT,
        n_epochs=equal.EPOCHS,
        batch_size=equal.MINIBATCH,
        learning_rate=equal.LR,
        gamma=equal.GAMMA,
        gae_lambda=equal.GAE_LAMBDA,
        clip_range=equal.CLIP,
        ent_coef=equal.ENTROPY,
        max_grad_norm=equal.MAX_GRAD_NORM,
        policy_kwargs={"net_arch": list(equal.HIDDEN)},
        device="cpu",
    )

    def iterate() -> int:
        before = model.num_timesteps
        model.learn(equal.NUM_ENVS * equal.ROLLOUT, reset_num_timesteps=False)
        return model.num_timesteps - before

    equal.serve(iterate)


if __name__ == "__main__":
    main(*sys.argv[1:])
