"""RLlib's own PPO, with two env runners and a count bonus, finds DeepSea's treasure.

python examples/stock_rllib.py [ITERATIONS]
"""

import sys
import tempfile

from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations

from exploration_modules import ExplorationCallback, with_bonus
from exploration_modules.rllib.quiet import start_quiet_ray

start_quiet_ray(cpus=2)  # ray.init, on loopback only

config = (
    PPOConfig()
    .environment("exploration_modules.tasks.gym:DeepSea-v0", env_config={"size": 10})
    .env_runners(
        num_env_runners=2,
        num_envs_per_env_runner=8,
        env_to_module_connector=lambda env, spaces, device: FlattenObservations(),
    )
    .training(train_batch_size_per_learner=512, num_epochs=4, lr=1e-3, entropy_coeff=0.01)
    .rl_module(model_config={"fcnet_hiddens": [64, 64], "vf_share_layers": False})
    .debugging(seed=0)
)
algorithm = with_bonus(config, "count", scale=0.1).build_algo()

for _ in range(int(sys.argv[1]) if sys.argv[1:] else 25):
    result = algorithm.train()
    print(
        f"steps {result['num_env_steps_sampled_lifetime']:6.0f}",
        f"task return {result['env_runners']['episode_return_mean']:5.2f}",
        f"bonus per step {result['exploration']['bonus_mean']:.4f}",
        f"states seen {result['exploration']['cells']:.0f}",
        sep="   ",
    )

with tempfile.TemporaryDirectory() as checkpoint:
    algorithm.save_to_path(checkpoint)
    algorithm.train()
    algorithm.restore_from_path(checkpoint)
print("steps counted at the checkpoint:", ExplorationCallback.of(algorithm).bonus.steps_seen)
algorithm.stop()
