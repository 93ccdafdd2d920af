"""`with_bonus` on RLlib's own algorithms, on a task whose every visit is known in advance."""

import math
from collections import Counter

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from ray import tune
from ray.rllib.algorithms import Algorithm
from ray.rllib.algorithms.appo import APPOConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.impala import IMPALAConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.sac import SACConfig
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

from exploration_modules import Bonus, ExplorationCallback, Transitions, with_bonus
from exploration_modules.rllib.ppo.config import FastPPOConfig

LENGTH = 7
KINDS = {
    "box": (spaces.Box(0, LENGTH, (1,)), lambda t: np.float32([t])),
    "discrete": (spaces.Discrete(LENGTH + 1), int),
    "multi-discrete": (spaces.MultiDiscrete([4, 2]), lambda t: np.array(divmod(t, 2))),
    "multi-binary": (spaces.MultiBinary(3), lambda t: np.int8([t & 1, t >> 1 & 1, t >> 2])),
    "nested": (
        spaces.Dict(
            a=spaces.Discrete(2), b=spaces.Tuple([spaces.Box(0, 3, (1,)), spaces.Discrete(3)])
        ),
        lambda t: {"a": t % 2, "b": (np.float32([t // 2]), 1)},
    ),
}


class Corridor(gymnasium.Env):
    """Walks through states 1 to LENGTH whatever the action, and pays 1 at the end."""

    def __init__(self, config):
        self.observation_space, self._observe = KINDS[config.get("kind", "box")]
        self.action_space = spaces.Box(2, 6, (1,)) if config.get("force") else spaces.Discrete(2)
        self.actions = []

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self._observe(0), {}

    def step(self, action):
        self.time += 1
        self.actions.append(action)
        done = self.time == LENGTH
        return self._observe(self.time), int(done), done, False, {"half": self.time // 4}


class Spy(Bonus):
    """Pays nothing and keeps the actions."""

    def setup(self):
        self.actions = []

    def reward(self, steps):
        return np.zeros(len(steps))

    def learn(self, steps):
        self.actions += steps.actions.ravel().tolist()


def small(algorithm, **env):
    if algorithm == "ppo":
        config = PPOConfig().training(
            train_batch_size_per_learner=40, minibatch_size=20, num_epochs=1
        )
    else:
        config = DQNConfig() if algorithm == "dqn" else SACConfig()
        config.training(train_batch_size_per_learner=8, num_steps_sampled_before_learning_starts=10)
        config.reporting(min_sample_timesteps_per_iteration=40, min_time_s_per_iteration=None)
    return (
        config.environment(Corridor, env_config={"force": algorithm == "sac", **env})
        .env_runners(num_env_runners=0, num_envs_per_env_runner=2, rollout_fragment_length=5)
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[8]))
        .debugging(seed=0)
    )


def bonus_of(algorithm):
    return ExplorationCallback.of(algorithm).bonus


def visits(algorithm, kind="box"):
    """Read N of states 0 to LENGTH from a `count` bonus of scale 1, which pays 1 / sqrt(N + 1)."""
    space, observe = KINDS[kind]
    counts = []
    for state in range(LENGTH + 1):
        batched = gymnasium.vector.utils.batch_space(space, 1)
        empty = gymnasium.vector.utils.create_empty_array
        one = gymnasium.vector.utils.concatenate(space, [observe(state)], empty(space, 1))
        one = gymnasium.vector.utils.concatenate(batched, [one], empty(batched, 1))
        batch = Transitions(one, np.zeros((1, 1), int), one, np.zeros((1, 1), bool))
        counts.append(round(bonus_of(algorithm).score(batch).item() ** -2) - 1)
    return counts


def corridor_visits(steps_of_each_env):
    """An env that took n steps has passed state s once for each lap that got that far."""
    return [0] + [
        sum((steps - state) // LENGTH + 1 for steps in steps_of_each_env)
        for state in range(1, LENGTH + 1)
    ]


def sampled(result):
    return int(result["env_runners"]["num_env_steps_sampled_lifetime"])


def weights(algorithm):
    module = algorithm.learner_group._learner.module["default_policy"]
    return torch.nn.utils.parameters_to_vector(module.parameters())


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_each_training_step_is_counted_once_and_the_return_stays_the_tasks(build, name):
    config = small(name).evaluation(evaluation_interval=1, evaluation_duration=2)
    algorithm = build(with_bonus(config, "count", scale=1.0))

    result = [algorithm.train() for _ in range(2)][-1]

    assert visits(algorithm) == corridor_visits([sampled(result) // 2] * 2)
    assert result["env_runners"]["episode_return_mean"] == 1
    assert result["evaluation"]["env_runners"]["episode_return_mean"] == 1
    assert result["exploration"]["steps_lifetime"] == sampled(result)
    assert result["exploration"]["cells"] == LENGTH
    assert 0 < result["exploration"]["bonus_mean"] < 1


@pytest.mark.parametrize("to_numpy", [True, False])
def test_replay_holds_the_task_reward_plus_what_each_visit_earned(build, to_numpy):
    config = small("dqn").env_runners(num_envs_per_env_runner=1, episodes_to_numpy=to_numpy)
    algorithm = build(with_bonus(config, "count", scale=0.5, function="beb"))

    algorithm.train()

    laps = [episode.get_rewards() for episode in algorithm.local_replay_buffer.episodes]
    assert len(laps) > 5
    for lap, rewards in enumerate(laps[:-1], 1):
        np.testing.assert_allclose(rewards, np.eye(LENGTH)[-1] + 0.5 / lap)


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_scale_zero_learns_as_with_no_bonus_and_a_real_scale_does_not(build, name):
    def trained(config):
        algorithm = build(config)
        algorithm.train()
        return weights(algorithm)

    # RLlib leaves replay unseeded, so DQN's baseline is the bonus `none`, which seeds it.
    plain = trained(small(name) if name == "ppo" else with_bonus(small(name), "none"))

    assert torch.equal(plain, trained(with_bonus(small(name), "count", scale=0)))
    assert not torch.equal(plain, trained(with_bonus(small(name), "count", scale=1)))


@pytest.mark.parametrize("name", ["ppo", pytest.param("dqn", marks=pytest.mark.slow)])
def test_remote_runners_share_one_table_and_it_survives_a_checkpoint(build, tmp_path, name):
    config = small(name).env_runners(
        num_env_runners=2, env_to_module_connector=lambda *_: MeanStdFilter()
    )
    algorithm = build(with_bonus(config, "count", scale=1.0))
    result = [algorithm.train() for _ in range(2)][-1]
    saved = visits(algorithm)
    algorithm.save_to_path(tmp_path)
    algorithm.train()
    assert saved == corridor_visits([sampled(result) // 4] * 4) != visits(algorithm)

    algorithm.restore_from_path(tmp_path)

    assert visits(algorithm) == saved


@pytest.mark.parametrize("name", ["ppo", "dqn", "sac"])
def test_from_checkpoint_brings_back_the_bonus_and_goes_on_counting(build, tmp_path, name):
    first = build(with_bonus(small(name), "count", scale=1.0))
    first.train()
    first.save(str(tmp_path))

    second = Algorithm.from_checkpoint(str(tmp_path))

    assert visits(second) == visits(first) != [0] * (LENGTH + 1)
    assert sampled(second.train()) == sum(visits(second)) > sum(visits(first))
    second.stop()


def test_a_checkpoint_of_another_bonus_is_refused(build, tmp_path):
    build(with_bonus(small("ppo"), "count")).save_to_path(tmp_path)

    with pytest.raises(ValueError, match=r"Count.*SimHash"):
        build(with_bonus(small("ppo"), "simhash")).restore_from_path(tmp_path)


def test_episodic_counts_span_samples_and_start_afresh_after_a_restore(build, tmp_path):
    """No state repeats within an episode, so every step must be paid as a first visit."""
    config = with_bonus(small("ppo"), "count", scale=1.0, memory="episodic")
    first, second = build(config), build(config)
    assert first.train()["exploration"]["bonus_mean"] == 1
    first.save_to_path(tmp_path)
    second.restore_from_path(tmp_path)
    assert second.train()["exploration"]["bonus_mean"] == 1

    # By `half`, an episode is 3 visits to one cell and 4 to the other, however it is cut.
    config = with_bonus(small("dqn"), "count", scale=1.0, memory="episodic", info="half")
    algorithm = build(config)
    algorithm.train()
    expected = np.eye(LENGTH)[-1] + 1 / np.sqrt([1, 2, 3, 1, 2, 3, 4])
    ended = [episode for episode in algorithm.local_replay_buffer.episodes if episode.is_done]
    assert len(ended) >= 4
    for episode in ended:
        np.testing.assert_allclose(episode.get_rewards(), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_the_bonus_sees_past_flattening_and_normalising_connectors(build, kind):
    config = with_bonus(small("ppo", kind=kind), "count", scale=1.0).env_runners(
        env_to_module_connector=lambda *_: [FlattenObservations(), MeanStdFilter()]
    )
    algorithm = build(config)

    result = [algorithm.train() for _ in range(2)][-1]

    assert visits(algorithm, kind) == corridor_visits([sampled(result) // 2] * 2)


@pytest.mark.parametrize("bonus", ["simhash", "pseudo-count", "rnd", "count+rnd"])
def test_other_bonuses_pay_on_nested_observations(build, bonus):
    config = small("dqn", kind="nested").env_runners(
        env_to_module_connector=lambda *_: FlattenObservations()
    )
    result = build(with_bonus(config, bonus)).train()

    assert result["exploration"]["bonus_mean"] > 0
    assert result["env_runners"]["episode_return_mean"] == 1


def test_the_bonus_sees_the_actions_that_the_environment_got(build):
    config = small("ppo", force=True).env_runners(num_envs_per_env_runner=1)
    algorithm = build(with_bonus(config, Spy))

    algorithm.train()

    taken = algorithm.env_runner.env.unwrapped.envs[0].unwrapped.actions
    np.testing.assert_allclose(bonus_of(algorithm).actions, np.ravel(taken), rtol=1e-6)


def test_the_users_callbacks_are_kept_and_the_original_config_is_untouched(build):
    calls = Counter()

    class Mine(RLlibCallback):
        def on_train_result(self, *, result, **kwargs):
            result["mine"] = result["exploration"]["cells"]

    original = small("ppo").callbacks(Mine, on_algorithm_init=lambda **_: calls.update(["init"]))
    algorithm = build(with_bonus(with_bonus(original, "rnd"), "count"))

    assert algorithm.train()["mine"] == LENGTH
    assert calls == {"init": 1}
    assert len(algorithm.callbacks) == 2
    assert original.callbacks_class is Mine


def test_replacing_the_callbacks_afterwards_is_an_error_not_a_run_without_the_bonus(build):
    with pytest.raises(ValueError, match=r"after config.callbacks"):
        build(with_bonus(small("ppo"), "count").callbacks(RLlibCallback))
    with pytest.raises(ValueError, match="no bonus is named"):
        build(small("ppo").callbacks(ExplorationCallback))


def test_the_value_clamp_is_lifted_unless_the_user_chose_one():
    assert with_bonus(PPOConfig(), "count").vf_clip_param == math.inf
    assert with_bonus(PPOConfig().training(vf_clip_param=3), "count").vf_clip_param == 3


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("simhsh", {}, "did you mean 'simhash'"),
        ("count", {"scal": 1}, "did you mean 'scale'"),
        ("count", {"scale": -1}, "scale"),
        ("count", {"scale": tune.grid_search([1, -1])}, "scale"),
        ("count", {"function": "cube"}, "unknown function"),
        ("count", {"schedule": "linear"}, "pass total_steps"),
    ],
)
def test_bad_settings_fail_at_once(name, settings, message):
    with pytest.raises(ValueError, match=message):
        with_bonus(PPOConfig(), name, **settings)


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        (APPOConfig, "asynchronously"),
        (IMPALAConfig, "asynchronously"),
        (lambda: PPOConfig().multi_agent(policies={"a", "b"}), "multi-agent"),
        (lambda: PPOConfig().api_stack(False, False), "old API stack"),
        (lambda: SACConfig().offline_data(input_="local://recorded"), "offline"),
    ],
)
def test_what_cannot_be_supported_is_refused_with_the_reason(config, reason):
    with pytest.raises(ValueError, match=reason):
        with_bonus(config(), "count")


def test_environments_that_would_mislead_the_bonus_are_refused(build):
    class Drifting(gymnasium.wrappers.NormalizeObservation):
        def __init__(self, config):
            super().__init__(Corridor(config))

    class SameStep(SyncVectorEnv):
        def __init__(self, config):
            super().__init__([lambda: Corridor(config)] * 2, autoreset_mode=AutoresetMode.SAME_STEP)

    config = with_bonus(small("ppo"), "count")
    with pytest.raises(ValueError, match="running statistics"):
        build(config.environment(Drifting))
    config.environment(SameStep).env_runners(gym_env_vectorize_mode="vector_entry_point")
    with pytest.raises(ValueError, match="autoreset mode"):
        build(config)


@pytest.mark.slow
def test_tune_sweeps_the_scale_and_its_checkpoints_hold_the_counts(build, tmp_path):
    config = with_bonus(small("ppo"), "count", scale=tune.grid_search([1.0, 2.0]))
    run = tune.RunConfig(storage_path=str(tmp_path), stop={"training_iteration": 2}, verbose=0)

    results = tune.Tuner("PPO", param_space=config, run_config=run).fit()

    single, double = sorted(results, key=lambda result: result.metrics["exploration"]["bonus_mean"])
    paid = [result.metrics["exploration"]["bonus_mean"] for result in (single, double)]
    assert paid[1] == pytest.approx(2 * paid[0])
    algorithm = build(with_bonus(small("ppo"), "count", scale=1.0))
    algorithm.restore(single.checkpoint)
    assert sum(visits(algorithm)) == sampled(single.metrics)


def test_the_fast_ppo_takes_the_same_line(build):
    config = (
        FastPPOConfig().environment("DeepSea-v0").training(num_envs=2, rollout=22, compile=False)
    )
    algorithm = build(with_bonus(config, "count", scale=1.0))

    algorithm.train()

    assert bonus_of(algorithm).steps_seen == 40  # two of each env's 22 steps are resets
