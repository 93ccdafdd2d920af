import numpy as np
import pytest

from exploration_modules.agents import settings_class
from exploration_modules.settings import import_object
from exploration_modules.tasks import TaskSpec, describe
from exploration_modules.training import RunSetup

SEEDS = range(1000, 1016)  # the defaults were chosen on seeds 100 to 111


def train(bonus):
    """Return how many seeds solve the task at its defaults, and the median first reward."""
    spec = TaskSpec(id="SparseMountainCar-v0")
    task = describe(spec)
    agent, settings = task.agent_defaults.get("ppo", {}), task.bonus_defaults.get(bonus, {})
    runs = [RunSetup(spec, seed, 200_000, "ppo", agent, bonus, settings) for seed in SEEDS]
    pack = import_object(settings_class("ppo").pack)(runs, [None] * len(runs), "cpu")
    while any(member.training for member in pack.members):
        pack.step()
    outcomes = [member.recorder.outcome() for member in pack.members]
    solved = sum(outcome.final_return > 0.5 for outcome in outcomes)
    first = np.median([outcome.first_reward_step or np.inf for outcome in outcomes])
    print(f"{bonus}: {solved} solved, first rewarded at {first}")
    return solved, first


@pytest.fixture(scope="module")
def baseline():
    return train("none")


@pytest.mark.slow
@pytest.mark.parametrize("bonus", ["count", "simhash", "pseudo-count", "rnd"])
def test_the_main_bonuses_solve_sparse_mountain_car_and_the_baseline_does_not(bonus, baseline):
    solved, first = train(bonus)
    assert solved >= 14 > baseline[0]
    assert first < baseline[1]
