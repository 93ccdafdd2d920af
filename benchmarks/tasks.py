"""What a step of a task costs: ours, and as a ratio to envpool's and Gymnasium's vector envs.

python -m benchmarks.tasks
"""

import time
import warnings
from typing import Any

import envpool
import gymnasium
import numpy as np

from exploration_modules.tasks import describe, make_vector_env

TASKS = (
    "MountainCar-v0",
    "CartPole-v1",
    "SparseCartPoleSwingup-v0",
    "DeepSea-v0",
    "RiverSwim-v0",
    "MiniGrid-KeyCorridorS3R3-v0",
    "gymnasium:FrozenLake-v1",
)
BATCHES = (16, 512)
REPEATS = 3


def microseconds(env: Any, actions: Any) -> float:
    env.reset()
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        for action in actions:
            env.step(action)
        times.append(time.process_time() - started)
    env.close()
    return 1e6 * min(times) / len(actions)


def main() -> None:
    warnings.simplefilter("ignore")
    print(f"{'task':<30}{'envs':>5}{'us a step':>11}{'envpool':>9}{'Gymnasium':>11}")
    for task in TASKS:
        space, name = describe(task).action_space, task.rpartition(":")[2]
        space.seed(0)
        choices = np.array([space.sample() for _ in range(256)])
        for envs in BATCHES:
            actions = choices[np.random.default_rng(0).integers(256, size=(250, envs))]
            ours = microseconds(make_vector_env(task, range(envs)), actions)
            pool = loop = "-"
            if name in envpool.list_all_envs():
                peer = envpool.make_gymnasium(name, num_envs=envs, num_threads=1)
                pool = f"{microseconds(peer, actions) / ours:.1f}x"
            if name in gymnasium.registry:
                peer = gymnasium.make_vec(name, envs, vectorization_mode="sync")
                loop = f"{microseconds(peer, actions[:50]) / ours:.1f}x"
            print(f"{task:<30}{envs:>5}{ours:>11.1f}{pool:>9}{loop:>11}")


if __name__ == "__main__":
    main()
