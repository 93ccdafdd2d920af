import pytest

from exploration_modules.tabular.pack import TabularPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup


@pytest.fixture
def runs():
    """Returns one run for each seed. Keywords are the agent's settings."""

    def runs(task, algorithm, steps, seeds=1, kwargs=None, bonus=("none", {}), **agent):
        spec = TaskSpec(id=task, kwargs=kwargs or {})
        return [RunSetup(spec, seed, steps, algorithm, agent, *bonus) for seed in range(seeds)]

    return runs


@pytest.fixture
def train():
    def train(runs, states=None):
        pack = TabularPack(runs, states or [None] * len(runs), "cpu")
        while any(member.training for member in pack.members):
            pack.step()
        return pack

    return train
