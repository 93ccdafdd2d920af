"""Mean totals against those of an independent simulation of the same agents and tasks."""

import numpy as np
import pytest

PAIR_COUNT = ("count", {"scale": 1000, "inputs": "state-action", "function": "beb"})


def totals(pack, measure="final_return"):
    return np.array([getattr(member.recorder.outcome(), measure) for member in pack.members])


@pytest.mark.parametrize(
    ("task", "algorithm", "steps", "settings", "mean", "spread"),
    [
        ("RiverSwim-v0", "sarsa", 5000, {"step_size": 0.005, "epsilon": 0.01}, 24.9e3, 5.5e3),
        ("RiverSwim-v0", "sarsa", 5000, {"bonus": PAIR_COUNT}, 1470e3, 500e3),
        ("RiverSwim-v0", "sarsa-sr", 5000, {}, 1214e3, 572e3),
        ("RiverSwim-v0", "sarsa-sr", 5000, {"beta": 0}, 23e3, 20e3),
        ("RiverSwim-v0", "mbie-eb", 5000, {}, 3.12e6, 0.26e6),
        ("RiverSwim-v0", "r-max", 5000, {}, 2.97e6, 0.5e6),
        ("SixArms-v0", "r-max", 5000, {"m": 6}, 2.47e6, 2.39e6),
        ("Chain-v0", "beb", 1000, {"beta": 0}, 2184, 769),
        ("Chain-v0", "beb", 1000, {"beta": 30}, 3413, 315),
        ("Chain-v0", "psrl", 1000, {"prior": 0.2}, 3125, 486),
    ],
)
def test_totals(runs, train, task, algorithm, steps, settings, mean, spread):
    pack = train(runs(task, algorithm, steps, seeds=100, **settings))

    assert totals(pack).mean() == pytest.approx(mean, abs=3.3 * spread / 10)


@pytest.mark.parametrize(
    ("algorithm", "settings", "reward"),
    [
        ("epsilon-greedy", {"epsilon": 1 / 128}, 1.16),
        ("epsilon-greedy", {"epsilon": 1 / 16}, 1.33),
        ("ucb", {"c": 1}, 1.47),
        ("ucb", {"c": 4}, 1.17),
        ("optimistic", {"initial": 1}, 1.46),
    ],
)
def test_the_ten_armed_testbed(runs, train, algorithm, settings, reward):
    pack = train(runs("GaussianBandit-v0", algorithm, 2_000_000, copies=2000, **settings))

    assert totals(pack).item() / 2_000_000 == pytest.approx(reward, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "mean", "spread"), [("ucb1", 624, 39), ("ucb1-tuned", 83, 19)]
)
def test_regret_on_ten_bernoulli_arms(runs, train, algorithm, mean, spread):
    arms = {"means": [0.9] + [0.6] * 9}
    pack = train(runs("BernoulliBandit-v0", algorithm, 100_000, seeds=100, kwargs=arms))

    assert totals(pack, "regret").mean() == pytest.approx(mean, abs=4 * spread / 10)


def test_an_optimistic_count_solves_a_deep_sea_that_dithering_does_not(runs, train):
    def solved(**settings):
        size = {"kwargs": {"size": 20}, "step_size": 1, "gamma": 1}
        pack = train(runs("DeepSea-v0", "q-learning", 12_000, seeds=10, **size, **settings))
        return sum(
            member.recorder.outcome().first_reward_step is not None for member in pack.members
        )

    count = ("count", {"scale": 0.1, "inputs": "state-action"})
    assert solved(bonus=count, epsilon=0, initial=1, initial_per_step=0.1) == 10
    assert solved(epsilon=0.1) == 0
