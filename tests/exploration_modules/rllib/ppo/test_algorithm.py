"""The fast PPO as users of RLlib meet it."""

import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import ray
from gymnasium import spaces
from ray import tune
from ray.rllib.algorithms import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback

from exploration_modules.rllib.callback import ExplorationCallback, with_bonus
from exploration_modules.rllib.ppo import FastPPO, FastPPOConfig
from exploration_modules.rllib.ppo.settings import PPOSettings
from exploration_modules.rllib.quiet import start_quiet_ray
from exploration_modules.tasks import describe
from tests.exploration_modules.rllib.ppo.toys import HERE, SMALL, finish, run, start


def config(task="CartPole-v1", **options):
    return FastPPOConfig().environment(task).training(**SMALL | options).debugging(seed=0)


def weights(algorithm):
    return algorithm.policies.networks.weights.tobytes()


def test_train_reports_the_task_s_return_and_ends_on_the_budget():
    plain = config(f"{HERE}:Steady", steps=100).environment(env_config={"reward": 0.5})
    algorithm = with_bonus(plain, "count", scale=100).build_algo()
    first, second = algorithm.train(), algorithm.train()

    assert isinstance(algorithm, Algorithm)
    assert first["env_runners"] == {"num_env_steps_sampled_lifetime": 60, "episode_return_mean": 2}
    assert (first["done"], second["done"], second["training_iteration"]) == (False, True, 2)
    assert second["num_env_steps_sampled_lifetime"] == 100
    assert ExplorationCallback.of(algorithm).bonus.steps_seen == 100
    assert algorithm.evaluate(episodes=3)["env_runners"]["episode_return_mean"] == 2


def test_direct_use_learns_what_a_sweep_s_pack_does():
    algorithm = with_bonus(config(steps=500, seeds=[4, 0]), "simhash").build_algo()
    while not algorithm.train()["done"]:
        pass
    pack = finish(start(run(algorithm.runs[1].task, bonus="simhash", **algorithm.runs[1].agent)))
    assert np.array_equal(algorithm.policies.arrays(1)["weights"], pack.policy(0)["weights"])


@pytest.mark.parametrize("how", ["restore", "from_checkpoint"])
@pytest.mark.parametrize("bonus", [None, "simhash"])
def test_a_checkpoint_goes_on_bit_for_bit(tmp_path, how, bonus):
    chosen = with_bonus(config(), bonus) if bonus else config()
    algorithm = chosen.build_algo()
    algorithm.train()
    algorithm.save(str(tmp_path))
    expected = algorithm.train()

    if how == "restore":
        restored = chosen.build_algo()
        restored.restore(str(tmp_path))
    else:
        restored = Algorithm.from_checkpoint(str(tmp_path))
    found = restored.train()

    assert weights(restored) == weights(algorithm)
    for key in ("env_runners", "runs", "training_iteration"):
        assert found[key] == expected[key]


def test_a_checkpoint_of_another_network_is_refused(tmp_path):
    config().build_algo().save(str(tmp_path))
    with pytest.raises(ValueError, match="saved network has"):
        config(hidden=[128]).build_algo().restore(str(tmp_path))


def test_other_callbacks_are_called():
    class Stamp(RLlibCallback):
        def on_train_result(self, *, algorithm, result, **kwargs):
            result["stamp"] = algorithm.iteration

    assert with_bonus(config().callbacks(Stamp), "count").build_algo().train()["stamp"] == 1


def test_a_failure_is_raised_when_no_run_is_left():
    algorithm = with_bonus(config(), f"{HERE}:Faulty").build_algo()
    algorithm.train()
    with pytest.raises(RuntimeError, match="second batch"):
        algorithm.train()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda c: c.training(minibatch_size=8), "did you mean 'minibatch'"),
        (lambda c: c.update_from_dict({"entropy_coeff": 0.1}), "did you mean 'entropy'"),
        (lambda c: c.update_from_dict({"num_epochs": 3}), "did you mean 'epochs'"),
        (lambda c: c.training(gamma=2), "gamma"),
        (lambda c: c.training(steps=0), "positive integer"),
        (lambda c: c.training(anneal_lr=True), "steps="),
        (lambda c: c.training(network="conv"), "use network: mlp"),
        (lambda c: c.training(num_envs=4096, rollout=65536), "GiB, over the limit"),
        (lambda c: c.env_runners(num_env_runners=2), "num_envs"),
        (lambda c: c.environment(gymnasium.Env), "module:Id"),
    ],
)
def test_a_bad_config_is_refused_with_the_cause(edit, message):
    with pytest.raises(ValueError, match=message):
        edit(config()).build_algo()


@pytest.mark.parametrize(
    ("space", "kind"),
    [
        (describe("MiniGrid-DoorKey-5x5-v0").observation_space, "grid"),
        (spaces.Box(0, 255, (4, 84, 84), np.uint8), "pixels"),
        (spaces.Box(0, 255, (64, 64), np.uint8), "pixels"),
        (spaces.Box(0, 255, (8, 8, 3), np.uint8), "mlp"),
        (spaces.Box(0, 1, (7, 7, 3)), "mlp"),
        (spaces.Box(0, 255, (128,), np.uint8), "mlp"),
        (spaces.Discrete(9), "mlp"),
    ],
)
def test_the_network_follows_from_the_observations(space, kind):
    assert PPOSettings().network_kind(space) == kind
    assert PPOSettings(network="mlp").network_kind(space) == "mlp"


def test_packs_shrink_as_environments_and_networks_grow():
    task = describe("CartPole-v1")
    assert PPOSettings().pack_limit(task) == 32
    assert PPOSettings().pack_limit(replace(task, env_bytes=16 * 2**20)) == 1
    assert PPOSettings(hidden=(4096, 4096)).pack_limit(task) == 1


@pytest.mark.slow
def test_tune_sweeps_it_like_any_algorithm(tmp_path):
    space = config(steps=200, epochs=tune.grid_search([1, 3]))
    space = with_bonus(space, "count", scale=tune.grid_search([0.1, 1]))
    at_end = tune.CheckpointConfig(checkpoint_at_end=True)
    options = tune.RunConfig(storage_path=str(tmp_path), checkpoint_config=at_end, verbose=0)
    start_quiet_ray(2)
    try:
        results = tune.Tuner(FastPPO, param_space=space, run_config=options).fit()
    finally:
        ray.shutdown()

    assert not results.errors
    assert {result.metrics["num_env_steps_sampled_lifetime"] for result in results} == {200}
    assert len({weights(Algorithm.from_checkpoint(result.checkpoint)) for result in results}) == 4


QUIET = """
import sys
from exploration_modules.rllib.ppo.settings import PPOSettings
assert not {"torch", "ray", "numba"} & sys.modules.keys()
import ray, threading
from exploration_modules.rllib.ppo import FastPPOConfig
calls = []
sys.addaudithook(lambda event, _: event == "socket.connect" and calls.append(event))
threads = threading.active_count()
FastPPOConfig().environment("CartPole-v1").build_algo().train()
assert not calls and not ray.is_initialized() and threading.active_count() == threads
"""


def test_training_starts_no_ray_connects_nowhere_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    subprocess.run([sys.executable, "-c", QUIET], check=True)
    assert not (tmp_path / "ray_results").exists()
