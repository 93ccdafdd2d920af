"""A sweep with the stock tools: Tune, RLlib's PPO at our settings, and Ray's MLflow callback."""

import os
import sys
from pathlib import Path

from exploration_modules.rllib.quiet import start_quiet_ray


def main(out: Path, runs: int, steps: int) -> None:
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    out.mkdir()
    os.chdir(out)  # MLflow puts artifacts in the working directory
    start_quiet_ray()

    from ray import tune
    from ray.air.integrations.mlflow import MLflowLoggerCallback
    from ray.rllib.algorithms.ppo import PPOConfig

    config = (
        PPOConfig()
        .environment("MountainCar-v0")
        .env_runners(num_env_runners=0, num_envs_per_env_runner=16)
        .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=4)
        .rl_module(model_config={"fcnet_hiddens": [64, 64], "vf_share_layers": False})
        .debugging(seed=tune.grid_search(list(range(runs))))
    )
    tracker = MLflowLoggerCallback(f"sqlite:///{out}/mlflow.db", experiment_name="stock")
    stop = {"num_env_steps_sampled_lifetime": steps}
    run = tune.RunConfig(storage_path=str(out), stop=stop, callbacks=[tracker], verbose=0)
    results = tune.Tuner("PPO", param_space=config, run_config=run).fit()
    if results.errors:
        raise results.errors[0]


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
