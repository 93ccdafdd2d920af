"""Tasks with known answers, each beside a control that must miss."""

import io

import numpy as np
import pytest

from exploration_modules.rllib.ppo.policy import load_policy
from exploration_modules.tasks import TaskSpec, make_env
from exploration_modules.training import RunSetup
from tests.exploration_modules.rllib.ppo.toys import HERE, finish, result, run, start, toy


def values(pack):
    outputs = np.zeros((1, 4, 1), np.float32)
    inputs, first = np.ones((1, 1), np.float32), np.zeros((1, 1), np.int64)
    pack.algorithm.policies.networks.predict(first[0], inputs, first, outputs, values=True)
    return outputs[0, 2:, 0]


def mean_return(gamma):
    """Return the mean over an episode's four steps of the discounted count of steps left."""
    return np.mean([(1 - gamma**left) / (1 - gamma) for left in (1, 2, 3, 4)])


@pytest.mark.parametrize(
    ("terminates", "bonus_episodic", "expected"),
    [
        pytest.param(False, True, [1 / (1 - 0.8), 0.5 / (1 - 0.6)], id="time-limit-bootstraps"),
        pytest.param(True, True, [mean_return(0.8), 0.5 * mean_return(0.6)], id="termination-ends"),
        pytest.param(True, False, [mean_return(0.8), 0.5 / (1 - 0.6)], id="bonus-runs-on"),
    ],
)
def test_each_head_learns_its_own_discounted_value(terminates, bonus_episodic, expected):
    setup = run(
        toy("Steady", terminates=terminates),
        steps=4000,
        bonus=f"{HERE}:Constant",
        scale=0.5,
        gamma=0.8,
        bonus_gamma=0.6,
        bonus_episodic=bonus_episodic,
        gae_lambda=1,
        minibatch=60,
        lr=0.01,
        anneal_lr=True,
        normalise_rewards=False,
    )
    pack = finish(start(setup))
    assert values(pack) == pytest.approx(expected, rel=0.02)
    assert result(pack)["final_return"] == 4


def test_large_rewards_and_the_bonus_are_scaled_down_together_and_small_ones_not_at_all():
    def learned(reward, **agent):
        task = toy("Steady", reward=reward)
        setup = run(
            task,
            steps=3000,
            bonus=f"{HERE}:Constant",
            scale=reward / 2,
            gamma=0.5,
            bonus_gamma=0.5,
            lr=0.01,
            anneal_lr=True,
            **agent,
        )
        return values(finish(start(setup)))

    spread = np.std([1, 1.5, 1.75, 1.875])  # of the discounted sums within an episode
    assert learned(1000) == pytest.approx([2 / spread, 1 / spread], rel=0.02)
    assert learned(1) == pytest.approx([2, 1], rel=0.02)
    assert learned(1, min_reward_spread=0.5) == pytest.approx([2 / 0.5, 1 / 0.5], rel=0.02)
    assert learned(3, clip_rewards=True) == pytest.approx([2, 3], rel=0.02)


@pytest.mark.parametrize(
    ("sees", "does", "agent", "learns"),
    [
        ("discrete", "discrete", {}, True),
        ("discrete", "discrete", {"compile": False}, True),
        ("nested", "multi", {}, True),
        ("grid", "binary", {}, True),
        ("pixels", "discrete", {"lr": 1e-3}, True),
        ("unbounded", "box", {}, True),
        pytest.param("unbounded", "box", {"normalise_observations": "none"}, False, id="control"),
    ],
)
def test_every_kind_of_space_is_learned_and_replays_from_plain_arrays(sees, does, agent, learns):
    setup = run(toy("Cue", sees=sees, does=does), steps=800, **{"lr": 3e-3} | agent)
    pack = finish(start(setup))
    file = io.BytesIO()
    np.savez(file, **pack.policy(0))
    file.seek(0)
    policy, env = load_policy(np.load(file, allow_pickle=False), setup), make_env(setup.task)

    replayed = np.mean([env.step(policy(env.reset()[0], True))[1] for _ in range(20)])

    assert (replayed == 1) == learns
    assert (pack.evaluate(0, 20, greedy=True) == 1) == learns
    assert (result(pack)["final_return"] > 0.75) == learns


@pytest.mark.parametrize(("value_init", "moves"), [("zero", False), ("random", True)])
def test_with_zero_values_nothing_is_learned_before_the_first_reward(value_init, moves):
    pack = start(run(value_init=value_init, entropy=0))
    before = pack.policy(0)["weights"]
    assert (finish(pack).policy(0)["weights"] != before).any() == moves


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_reward_that_is_not_finite_is_named():
    pack = finish(start(run(toy("Steady", reward=1e39))))
    assert "reward" in pack.members[0].error


def outcomes(task, steps, seeds, bonus="none", **agent):
    runs = [
        RunSetup(TaskSpec(id=task), seed, steps, agent=agent, bonus=bonus) for seed in range(seeds)
    ]
    return [member.recorder.outcome() for member in finish(start(*runs)).members]


def test_cart_pole_is_learned():
    assert all(outcome.final_return > 400 for outcome in outcomes("CartPole-v1", 80_000, 3))
    assert outcomes("CartPole-v1", 80_000, 1, lr=1e-9)[0].final_return < 40


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "steps", "bonus"),
    [("CartPole-v1", 50_000, "none"), ("SparseMountainCar-v0", 80_000, "simhash")],
)
def test_the_kernels_learn_as_eager_torch_does(task, steps, bonus):
    kernels, eager = (
        np.array(
            [run.area_under_curve for run in outcomes(task, steps, 20, bonus, compile=compiled)]
        )
        for compiled in (True, False)
    )
    print(task, *(f"{a.mean():.4g} +- {a.std(ddof=1) / 20**0.5:.2g}" for a in (kernels, eager)))
    assert kernels.mean() == pytest.approx(eager.mean(), rel=0.05)
