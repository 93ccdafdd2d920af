import json

import numpy as np
import pytest
from typer.testing import CliRunner

from exploration_modules import probe as probing
from exploration_modules.bonuses import BONUSES
from exploration_modules.tasks import TaskSpec
from sweeps.cli import build_app
from sweeps.errors import InputError


@pytest.fixture
def counts_only(monkeypatch):
    monkeypatch.setattr(probing, "BONUSES", ["none", "count"])


def test_deep_sea_is_rewarded_once_in_2_to_the_size_episodes(counts_only):
    result = probing.probe(TaskSpec(id="DeepSea-v0", kwargs={"size": 5}), steps=80_000)
    assert result.steps == 80_000
    assert 16_000 - 16 <= result.episodes <= 16_000
    error = np.sqrt(1 / 32 * 31 / 32 / result.episodes)
    assert result.successful_episodes / result.episodes == pytest.approx(1 / 32, abs=3 * error)
    assert result.successes == result.successful_episodes
    # Half of the five moves go right, at 0.01 / 5 each.
    assert result.mean_return == pytest.approx(result.successes / result.episodes - 0.005, abs=1e-4)
    assert result.cells_visited == 15


def test_the_range_of_scales_follows_from_what_the_bonus_pays(counts_only):
    result = probing.probe(TaskSpec(id="SparseMountainCar-v0"), steps=40_000)
    (fit,) = result.bonuses
    assert (result.successes, result.goal_worth) == (0, 1)
    assert fit.scales[1] == pytest.approx(1 / (100 * fit.mean), rel=0.5)
    assert fit.scales[0] < fit.default_scale < fit.scales[1]


def test_a_bonus_that_does_not_fit_gives_its_reason(counts_only, monkeypatch):
    def refuse(*args):
        raise ValueError("needs images")

    monkeypatch.setattr("exploration_modules.bonuses.count.Count.check", refuse)
    output = CliRunner().invoke(build_app(), ["probe", "Chain-v0", "--steps", "100"]).stdout
    assert "does not fit: needs images" in output
    assert "the task has none" in output


def test_a_slow_task_is_cut_short(counts_only):
    result = probing.probe(TaskSpec(id="FrozenLake-v1"), steps=10**9, seconds=1e-9)
    assert 0 < result.steps <= 2048


def test_the_command_takes_a_mapping_and_covers_every_bonus():
    task = "{id: DeepSea-v0, kwargs: {size: 4}, wrappers: [noisy-tv]}"
    done = CliRunner().invoke(build_app(), ["probe", task, "--steps", "1000", "--json"])
    figures = json.loads(done.stdout)
    assert figures["steps"] == 1000
    assert [fit["name"] for fit in figures["bonuses"]] == [n for n in BONUSES if n != "none"]


@pytest.mark.parametrize(
    ("task", "message"),
    [("DeepSee-v0", "did you mean"), ("{id: [}", "expected"), ("{task: x}", "id: Field required")],
)
def test_bad_input_is_refused(task, message):
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(build_app(), ["probe", task], catch_exceptions=False)
