"""What a sweep means: its spaces, its plan, and the ids of its runs."""

import json

import pytest

from exploration_modules.agents import ALGORITHMS, settings_class
from sweeps.errors import InputError
from sweeps.spec import Dimension, flat_settings, load_sweep

TASK = "SparseMountainCar-v0"
PPOSettings = settings_class("ppo")


def sweep_of(method=None, defaults=None, **keys):
    methods = {"m": {"bonus": "simhash"} | (method or {})}
    return load_sweep({"tasks": TASK, "steps": 1000, "methods": methods} | keys, (), defaults)


def first_run(sweep, task=0):
    method = sweep.methods[0]
    return method.setup(sweep.tasks[task], next(method.pairings()), 0)


def test_the_sweeps_agent_applies_to_every_method_unless_it_has_its_own():
    methods = {"plain": {}, "own": {"bonus": "count", "agent": {"lr": 0.5}}}

    sweep = sweep_of(agent={"lr": [0.1, 0.2], "gamma": 0.5}, methods=methods)

    plain, own = sweep.methods
    assert plain.space == {"agent.lr": Dimension("choice", (0.1, 0.2))}
    assert plain.setup(sweep.tasks[0], {"agent.lr": 0.2}, 7).bonus == "none"
    assert own.space == {}
    flat = flat_settings(own.setup(sweep.tasks[0], {}, 7))
    assert (flat["bonus"], flat["agent.algorithm"]) == ("count", "ppo")
    assert (flat["agent.lr"], flat["agent.gamma"]) == (0.5, 0.5)


def test_a_list_valued_setting_is_swept_by_a_list_of_lists():
    one = sweep_of(agent={"hidden": [8, 16]})
    two = sweep_of(agent={"hidden": [[8], [8, 16]]})

    assert one.methods[0].space == {}
    assert first_run(one).agent["hidden"] == [8, 16]
    assert two.methods[0].space["agent.hidden"].values == ([8], [8, 16])


def test_bonuses_can_be_listed_where_the_settings_fit_each():
    sweep = sweep_of({"bonus": ["Count", "rnd"], "scale": [1, 2]})

    assert sweep.methods[0].space["bonus"].values == ("count", "rnd")
    assert sweep.plan(sweep.methods[0]) == ("grid", 4)
    with pytest.raises(InputError, match="'rnd' has no setting 'bits'"):
        sweep_of({"bonus": ["simhash", "rnd"], "bits": 8})


def test_per_task_settings_reach_their_task_alone():
    tasks = [TASK, {"id": TASK, "name": "long", "steps": "2k"}]

    sweep = sweep_of({"scale": 1, "per_task": {"long": {"scale": 3}}}, tasks=tasks)

    runs = [first_run(sweep, task) for task in (0, 1)]
    assert [(run.steps, run.bonus_settings["scale"]) for run in runs] == [(1000, 1), (2000, 3)]


def test_an_invalid_point_raises_value_error():
    sweep = sweep_of({"scale": [1, 2]})

    with pytest.raises(ValueError, match="scale"):
        sweep.methods[0].setup(sweep.tasks[0], {"scale": -1}, 0)


LISTS = {"scale": [1, 2, 3], "bits": [8, 16]}
RANGE = {"scale": {"log": [1, 2]}}


@pytest.mark.parametrize(
    ("method", "search", "plan"),
    [
        (LISTS, {}, ("grid", 6)),
        (LISTS, {"trials": 4}, ("tpe", 4)),
        (LISTS, {"trials": 4, "sampler": "grid"}, ("grid", 4)),
        (LISTS, {"trials": 4, "sampler": "random"}, ("random", 4)),
        (LISTS, {"trials": 50, "sampler": "tpe"}, ("grid", 6)),
        ({"scale": list(range(30))}, {}, ("grid", 30)),
        ({"scale": list(range(30))}, {"sampler": "tpe"}, ("tpe", 20)),
        ({"bits": {"int": [4, 8]}}, {}, ("grid", 5)),
        ({"bits": {"int": [1, 64]}}, {}, ("tpe", 20)),
        ({"bits": {"int": [1, 64]}}, {"sampler": "grid"}, ("grid", 64)),
        (RANGE, {}, ("tpe", 20)),
        (RANGE, {"sampler": "random", "trials": 3}, ("random", 3)),
        ({}, {"trials": 9}, ("grid", 0)),
    ],
)
def test_plan(method, search, plan):
    sweep = sweep_of(method, search=search, seeds=2, confirm=3)

    assert sweep.plan(sweep.methods[0]) == plan
    assert sweep.planned_runs() == plan[1] * 2 + 3


@pytest.mark.parametrize("off", [0, {"seeds": 0}, False])
def test_without_confirmation_a_fixed_method_runs_on_the_search_seeds(off):
    assert sweep_of(seeds=4, confirm=off).planned_runs() == 4


def test_confirmation_has_at_least_as_many_seeds_as_the_search():
    assert [sweep_of(seeds=seeds).confirm.seeds for seeds in (2, 30)] == [10, 30]


def test_a_sweep_of_100_000_runs_is_allowed():
    assert sweep_of(seeds="100k", confirm=0).planned_runs() == 100_000


def test_held_out_tasks_are_only_confirmed_and_need_one_winner():
    confirm = {"seeds": 3, "tasks": ["CartPole-v1"]}
    two = [TASK, "Acrobot-v1"]

    sweep = sweep_of(LISTS, tasks=two, seeds=2, confirm=confirm, search={"winner": "across_tasks"})

    assert [task.held_out for task in sweep.tasks] == [False, False, True]
    assert sweep.planned_runs() == 6 * 2 * 2 + 3 * 3
    with pytest.raises(InputError, match="one winner"):
        sweep_of(LISTS, tasks=two, confirm=confirm)
    with pytest.raises(InputError, match="same task"):
        sweep_of(LISTS, confirm={"tasks": {"id": TASK, "name": "unseen"}})


def test_objectives_get_what_they_need():
    assert sweep_of().evaluate.episodes == 0
    assert sweep_of(search={"objective": "eval_return"}).evaluate.episodes == 20
    with pytest.raises(InputError, match="needs episodes"):
        sweep_of(search={"objective": "eval_return"}, evaluate=0)
    search = {"objective": "steps_to_solve"}
    assert sweep_of(tasks={"id": "Pendulum-v1", "solved": -200}, search=search)
    with pytest.raises(InputError, match="needs a threshold"):
        sweep_of(tasks="Pendulum-v1", search=search)


def test_an_agent_that_cannot_take_the_task_is_refused():
    with pytest.raises(InputError, match=r"'rllib-dqn' cannot train on Pendulum-v1: .*"):
        sweep_of(tasks="Pendulum-v1", agent="rllib-dqn")


def test_run_ids_follow_meaning_and_not_wording(run_ids):
    base = run_ids(sweep_of({"scale": 1}))["m"]
    default_lr = first_run(sweep_of()).agent["lr"]
    same = [
        sweep_of({"scale": [1.0, 2]}, name="other", seeds=9, resources={"pack": 2}),
        sweep_of({"scale": 1}, agent={"lr": default_lr}),
        sweep_of({"scale": 1}, tasks={"id": TASK, "name": "hill", "solved": 0.9}),
    ]
    different = [
        sweep_of({"scale": 2}),
        sweep_of({"scale": 1, "bonus": "count"}),
        sweep_of({"scale": 1}, steps=1001),
        sweep_of({"scale": 1}, agent={"lr": default_lr / 2}),
        sweep_of({"scale": 1}, evaluate=5),
        sweep_of({"scale": 1}, tasks="CartPole-v1"),
    ]

    assert {run_ids(sweep)["m"] for sweep in same} == {base}
    assert len({base, *(run_ids(sweep)["m"] for sweep in different)}) == 1 + len(different)


def test_identity_ignores_swept_values_but_not_fixed_ones():
    def identity(method):
        sweep = sweep_of(method)
        return json.dumps(sweep.methods[0].identity(sweep.tasks[0]))

    assert identity({"scale": [1, 2]}) == identity({"scale": {"log": [3, 4]}})
    assert identity({"scale": [1, 2]}) != identity({"scale": [1, 2], "bits": 7})
    assert identity({"scale": [1, 2]}) != identity({"scale": 1})


class NewDefault(PPOSettings):
    gamma: float = 0.123


class NewSetting(PPOSettings):
    momentum: float = 0.0


class NewBehaviour(PPOSettings):
    version = PPOSettings.version + 1


@pytest.fixture
def release(monkeypatch):
    """Stand in for a later release, whose PPO has the given settings class."""

    def release(model):
        monkeypatch.setattr("exploration_modules.agents.Later", model, raising=False)
        monkeypatch.setitem(ALGORITHMS, "ppo", "exploration_modules.agents:Later")

    return release


@pytest.mark.parametrize("model", [NewDefault, NewSetting])
def test_a_folder_keeps_its_run_ids_through_a_release(release, run_ids, model):
    old = sweep_of(tasks="Pendulum-v1")
    old_ids, stored = run_ids(old), json.loads(json.dumps(old.defaults))

    release(model)

    assert run_ids(sweep_of(tasks="Pendulum-v1")) != old_ids
    again = sweep_of(tasks="Pendulum-v1", defaults=stored)
    assert run_ids(again) == old_ids
    assert run_ids(sweep_of(tasks="Pendulum-v1", defaults=again.defaults)) == old_ids


def test_using_a_later_setting_or_behaviour_makes_new_runs(release, run_ids):
    old = sweep_of()
    old_ids = run_ids(old)

    release(NewSetting)
    assert run_ids(sweep_of(defaults=old.defaults, agent={"momentum": 0.9})) != old_ids
    release(NewBehaviour)
    assert run_ids(sweep_of(defaults=old.defaults)) != old_ids
