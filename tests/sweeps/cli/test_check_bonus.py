import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sweeps.cli import build_app
from sweeps.errors import InputError
from tests.sweeps import scripted

EXAMPLE = Path(__file__).parents[3] / "examples" / "own_bonus"


@pytest.fixture
def check(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    yield lambda *arguments: CliRunner().invoke(build_app(), ["check-bonus", *arguments])
    for module in "fading", "mine":
        sys.modules.pop(module, None)


def test_the_example_passes(check):
    result = check(f"{EXAMPLE}/fading.py:FadingCount", "--set", "keep=0.9")
    assert result.exit_code == 0, result.output
    assert result.output.count(" ok\n") == 9


def test_a_setting_that_breaks_the_example_fails_it(check):
    result = check(f"{EXAMPLE}/fading:FadingCount", "--set", "scale=0", "--task", "DeepSea-v0")
    assert result.exit_code == 1
    assert "DeepSea-v0      FAILED novelty" in result.output


def test_a_crash_is_shown_with_its_line(check, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from exploration_modules import Bonus\n"
        "class Mine(Bonus):\n"
        "    def reward(self, steps):\n"
        "        return steps.next_obs\n"
    )
    result = check("mine:Mine")
    assert result.exit_code == 1
    assert "no attribute 'next_obs' (mine.py, line 4)" in result.output


def test_a_bonus_that_reads_infos_is_checked_with_the_tasks(check, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from exploration_modules.bonuses.count import Count\n"
        "class Mine(Count):\n"
        "    def keys(self, steps, learn):\n"
        "        return (steps.info('agent_pos') @ [100, 1]).astype('uint64')\n"
    )
    assert "infos have no 'agent_pos'" in check("mine:Mine").output
    assert check("mine:Mine", "--task", "MiniGrid-DoorKey-5x5-v0").exit_code == 0


def test_refusing_a_kind_of_observation_is_no_failure_but_refusing_all_is(check):
    some = check("pseudo-count", "--set", "density=cts")
    assert some.exit_code == 0
    assert "vector          refused: density cts needs" in some.output
    assert check("pseudo-count", "--set", "density=cts", "--task", "DeepSea-v0").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing:Bonus"], "cannot import 'missing'"),
        (["count", "--set", "bims=3"], "did you mean 'bins'"),
        (["count", "--set", "bins"], "expected KEY=VALUE"),
        (["count", "--task", "DeepSee-v0"], "DeepSea-v0"),
    ],
)
def test_bad_input_is_an_input_error(check, arguments, message):
    error = check(*arguments).exception
    assert isinstance(error, InputError)
    assert message in str(error)


def test_the_example_sweep_trains_every_setting(check, tmp_path, monkeypatch):
    from sweeps.spec import load_sweep

    small = ["steps=4096", "seeds=1", "confirm.seeds=0"]
    monkeypatch.setattr(scripted, "load_sweep", lambda file, **_: load_sweep(file, small))
    runs = scripted.run(EXAMPLE / "sweep.yaml", tmp_path / "out", workers=1).runs
    assert set(runs.status) == {"finished"}
    assert sorted(runs.keep.dropna()) == [0.9, 0.9, 0.99, 0.99]
    assert set(runs.function.dropna()) == {"mbie-eb", "fading:cube_root"}
