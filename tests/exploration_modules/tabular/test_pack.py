"""What the runner relies on: a run is the same in any pack, and after any resume."""

import pickle
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from exploration_modules import Bonus
from exploration_modules.agents import ALGORITHMS, settings_class
from exploration_modules.tabular import pack as pack_module
from exploration_modules.tabular.pack import TabularPack
from exploration_modules.tasks import TaskSpec, describe

GAUSSIAN, BERNOULLI = "GaussianBandit-v0", "BernoulliBandit-v0"
CASES = {  # the task, and a neighbour's settings
    "greedy": (GAUSSIAN, {"initial": 2}),
    "epsilon-greedy": (GAUSSIAN, {"epsilon": 0.5}),
    "optimistic": (GAUSSIAN, {"step_size": None}),
    "standard-errors": (GAUSSIAN, {"min_pulls": 2}),
    "ucb": (GAUSSIAN, {"c": 2}),
    "ucb1": (BERNOULLI, {"function": "beb"}),
    "ucb1-tuned": (BERNOULLI, {}),
    "thompson": (BERNOULLI, {"rewards": "gaussian"}),
    "gradient-bandit": (GAUSSIAN, {"baseline": False}),
    "linucb": ("LinearBandit-v0", {"ridge": 3}),
    "q-learning": ("DeepSea-v0", {"initial_per_step": 1}),
    "sarsa": ("Chain-v0", {"epsilon": 0.5}),
    "sarsa-sr": ("RiverSwim-v0", {"beta": 1}),
    "mbie-eb": ("SixArms-v0", {"function": "ucb"}),
    "r-max": ("RiverSwim-v0", {"m": 2}),
    "beb": ("Chain-v0", {"function": "mbie-eb", "known_rewards": False}),
    "psrl": ("Chain-v0", {"every": 3}),
}


class Broken(Bonus):
    def reward(self, steps):
        raise RuntimeError("no luck")


class Grid(gymnasium.Env):
    """Actions -1 and 0 move along a row of a grid whose state cannot be saved."""

    observation_space = spaces.Dict(at=spaces.MultiDiscrete([2, 4], start=[5, 1]))
    action_space = spaces.Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        self.column, self.time = 1, 0
        return {"at": np.array([6, 1])}, {}

    def step(self, action):
        self.column = max(1, self.column + {-1: 1, 0: -1}[int(action)])
        self.time += 1
        done = self.column == 4
        return {"at": np.array([6, self.column])}, float(done), done, self.time == 9, {}


def result(pack, index):
    tables = pack.learner.get_state(index)["tables"]
    return (
        replace(pack.members[index].recorder.outcome(), train_seconds=0),
        {name: table.tolist() for name, table in tables.items()},
        pack.evaluate(index, 3, greedy=False),
    )


def state_after_one_step(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pack_module, "_ITERATION_STEPS", 37)
        pack = TabularPack([run], [None], "cpu")
        pack.step()
    assert 0 < pack.members[0].recorder.steps < run.steps
    return pickle.loads(pickle.dumps(pack.get_state(0)))


def test_every_small_agent_has_a_case():
    assert set(CASES) == {name for name, home in ALGORITHMS.items() if ".tabular." in home}


@pytest.mark.parametrize("copies", [1, 3])
@pytest.mark.parametrize("algorithm", CASES)
def test_a_run_alone_equals_the_run_resumed_among_others(
    runs, train, monkeypatch, algorithm, copies
):
    task, other_settings = CASES[algorithm]
    run, other_seed = runs(task, algorithm, 200, seeds=2, copies=copies)
    neighbour = replace(run, agent={"copies": copies, **other_settings})

    alone = train([run])
    among = train(
        [other_seed, neighbour, run], [None, None, state_after_one_step(run, monkeypatch)]
    )

    assert result(among, 2) == result(alone, 0) != result(among, 0)
    assert result(among, 1) == result(train([neighbour]), 0)
    assert result(alone, 0)[0].steps == 200


@pytest.mark.parametrize("rollout", [1, 4])
def test_runs_with_different_bonuses_share_a_pack_and_resume(runs, train, monkeypatch, rollout):
    bonuses = [("none", {}), ("count", {}), ("count", {"function": "ucb"}), ("simhash", {})]
    mixed = [
        runs("DeepSea-v0", "sarsa", 120, bonus=bonus, rollout=rollout, copies=2)[0]
        for bonus in bonuses
    ]

    pack = train(mixed, [state_after_one_step(run, monkeypatch) for run in mixed])

    for index, run in enumerate(mixed):
        assert result(pack, index) == result(train([run]), 0)
    assert "bonus" not in result(pack, 0)[0].curves


@pytest.mark.parametrize("task", ["DeepSea-v0", f"{__name__}:Grid"])
@pytest.mark.parametrize("settings", [{}, {"inputs": "state-action", "function": "ucb"}])
def test_the_vectorised_count_pays_what_the_count_bonus_does(runs, train, task, settings):
    def trained(name):
        pack = train(runs(task, "q-learning", 150, bonus=(name, settings)))
        return pack.learner.q, pack.members[0].recorder.outcome().curves["bonus"]

    fast, general = trained("count"), trained("exploration_modules.bonuses.count:Count")

    np.testing.assert_array_equal(fast[0], general[0])
    assert fast[1] == general[1]


def test_a_users_task_with_nested_observations_is_learned_and_resumed(runs, train, monkeypatch):
    (run,) = runs(f"{__name__}:Grid", "q-learning", 400, step_size=1, gamma=0.5, initial=1)

    pack = train([run], [state_after_one_step(run, monkeypatch)])

    assert pack.learner.q[0, 4:7, 0].tolist() == [0.25, 0.5, 1]
    assert pack.evaluate(0, 2, greedy=True) == 1


def test_a_failing_run_leaves_the_rest_of_its_pack_alone(runs, train):
    (good,) = runs("Chain-v0", "sarsa", 50)
    pack = train([replace(good, bonus=f"{__name__}:Broken"), good])
    assert pack.members[0].error == "RuntimeError: no luck"
    assert result(pack, 1) == result(train([good]), 0)

    (good,) = runs(GAUSSIAN, "thompson", 50, rewards="gaussian")
    pack = train([replace(good, agent={}), good])
    assert "rewards in [0, 1]" in pack.members[0].error
    assert pack.members[1].error is None


@pytest.mark.parametrize(
    ("algorithm", "task", "bonus", "settings", "reason"),
    [
        ("ucb1", BERNOULLI, "count", {}, "takes no bonus"),
        ("ucb1", BERNOULLI, "none", {"function": "cube"}, "unknown function"),
        ("ucb1", "MountainCarContinuous-v0", "none", {}, "Discrete actions"),
        ("q-learning", "CartPole-v1", "none", {}, "whole-numbered"),
        ("q-learning", "MiniGrid-DoorKey-5x5-v0", "none", {}, "too many"),
        ("q-learning", "Chain-v0", "none", {"initial_per_step": 1}, "terminal state"),
        ("r-max", f"{__name__}:Grid", "none", {}, "set r_max"),
        ("psrl", "DeepSea-v0", "none", {"copies": 10_000}, "the limit is"),
    ],
)
def test_what_cannot_train_is_refused(algorithm, task, bonus, settings, reason):
    with pytest.raises(ValueError, match=reason):
        settings_class(algorithm)(**settings).check(describe(TaskSpec(id=task)), bonus)


def test_learning_once_an_episode_changes_nothing_on_deep_sea(runs, train):
    count = ("count", {"inputs": "state-action"})
    stepwise, episodic = (
        train(runs("DeepSea-v0", "q-learning", 500, bonus=count, rollout=rollout))
        for rollout in (1, 11)
    )

    assert result(stepwise, 0) == result(episodic, 0)
