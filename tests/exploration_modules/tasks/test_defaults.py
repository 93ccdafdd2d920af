from pathlib import Path

import pytest
from ruamel.yaml import YAML

from exploration_modules.agents import settings_class
from exploration_modules.bonuses import bonus_class, bonus_settings
from exploration_modules.tasks import TaskSpec, describe
from exploration_modules.tasks.catalogue import CATALOGUE
from exploration_modules.training import RunSetup
from sweeps.spec import load_sweep
from tests.sweeps import scripted

EXAMPLES = Path(__file__).parents[3] / "examples"
FAMILIES = {id(entry.defaults): task for task, entry in CATALOGUE.items()}.values()


@pytest.mark.parametrize("task", FAMILIES)
def test_defaults_are_valid_settings(task):
    info = describe(task)
    for algorithm, settings in info.agent_defaults.items():
        settings_class(algorithm)(**settings).check(info, "none")
    for bonus, settings in info.bonus_defaults.items():
        kind = bonus_class(bonus)
        kind.check(bonus_settings(kind, settings), info.observation_space, info.action_space)


def solved_runs(task, steps, bonus):
    from exploration_modules.rllib.ppo.pack import PPOPack

    info = describe(task)
    agent, settings = info.agent_defaults.get("ppo", {}), info.bonus_defaults.get(bonus, {})
    runs = [RunSetup(task, seed, steps, "ppo", agent, bonus, settings) for seed in range(4)]
    pack = PPOPack(runs, [None] * 4, "cpu")
    while any(member.training for member in pack.members):
        pack.step()
    pack.close()
    return sum(m.recorder.outcome().final_return > info.solved_at(steps) for m in pack.members)


@pytest.mark.parametrize(
    ("task", "steps"),
    [
        (TaskSpec(id="RiverSwim-v0"), 100_000),
        pytest.param(
            TaskSpec(id="DeepSea-v0", kwargs={"size": 20}), 200_000, marks=pytest.mark.slow
        ),
        pytest.param(TaskSpec(id="MiniGrid-KeyCorridorS3R3-v0"), 1_500_000, marks=pytest.mark.slow),
    ],
    ids=lambda value: getattr(value, "id", value),
)
def test_counts_solve_at_the_defaults_what_the_baseline_does_not(task, steps):
    assert solved_runs(task, steps, "count") >= 3
    assert solved_runs(task, steps, "none") <= 1


def test_the_minigrid_example_is_valid():
    assert load_sweep(EXAMPLES / "minigrid.yaml").planned_runs() > 0


def test_the_own_task_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "own_task")
    sweep = YAML(typ="safe").load(Path("sweep.yaml"))
    runs = scripted.run(sweep | {"steps": 3000, "seeds": 1, "confirm": {"seeds": 1}}, tmp_path).runs
    assert set(runs["status"]) == {"finished"}
    assert set(runs["method"]) == {"baseline", "count"}
    assert (runs["coverage"] > 20).all()
