import io
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

from exploration_modules.rllib.ppo.pack import PPOPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup
from sweeps.cli import build_app
from sweeps.errors import InputError
from sweeps.records import Manifest, RunRecord, TrialRecord
from sweeps.replay import film, typical_winner
from sweeps.store import Folder

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_task"
SEA = TaskSpec(id="DeepSea-v0", kwargs={"size": 6})


def policy(task, steps):
    pack = PPOPack([RunSetup(task, 0, steps, agent={"hidden": [32]}, bonus="count")], [None], "cpu")
    while steps > 1 and pack.members[0].training:
        pack.step()
    arrays = pack.policy(0)
    pack.close()
    return arrays


@pytest.fixture(scope="module")
def trained():
    return policy(SEA, 40_000)


@pytest.fixture
def folder(tmp_path):
    folder = Folder(tmp_path / "results")
    tasks, methods = [{"name": "sea", "solved": 0.5}], [{"name": "a"}, {"name": "b"}]
    sweep = {"name": "test", "tasks": tasks, "methods": methods}
    folder.write_manifest(Manifest(sweep_id="0", sweep=sweep, defaults={}))
    return folder


def store(folder, run_id, arrays, task=SEA, final_return=0.0):
    run = RunRecord(
        run_id=run_id,
        status="finished",
        seed=0,
        budget=1,
        task=task.model_dump(),
        settings={"bonus": "count", "agent.algorithm": "ppo", "agent.hidden": [32]},
        final_return=final_return,
    )
    folder.write_run(run)
    if arrays:
        folder.write_policy(run_id, arrays)
    return run


def explore(*args):
    return CliRunner().invoke(build_app(), ["replay", *map(str, args)], catch_exceptions=False)


def test_the_gif_shows_the_trained_policy(folder, trained):
    good = film(folder, store(folder, "good", trained), episodes=2, greedy=True)
    control = film(folder, store(folder, "raw", policy(SEA, 1)), episodes=2, greedy=True)
    assert good.returns == pytest.approx([0.99, 0.99])
    assert max(control.returns) <= 0

    frames = [
        np.array(f.convert("RGB"), int)
        for f in ImageSequence.Iterator(Image.open(io.BytesIO(good.gif)))
    ]
    for step, frame in enumerate(frames[:6]):
        agent = np.argwhere(frame[..., 2] - frame[..., 0] > 100).mean(axis=0)
        np.testing.assert_allclose(agent, (step + 0.5) * len(frame) / 6, atol=2)


def test_the_default_is_the_best_winners_median_confirmation_run(folder, trained):
    trials = [
        ("search", "a", True, [9, 9, 9]),
        ("confirm", "a", True, [0, 1, 2]),
        ("search", "b", False, [8, 8, 8]),
        ("confirm", "b", True, [5, 0, 3]),
    ]
    for index, (phase, method, winner, returns) in enumerate(trials):
        ids = [store(folder, f"r{index}{i}", trained, SEA, r).run_id for i, r in enumerate(returns)]
        names = {"trial_id": f"t{index}", "search_id": method, "method": method, "phase": phase}
        folder.write_trial(
            TrialRecord(**names, number=0, point={}, runs={"sea": ids}, winner=winner)
        )

    assert typical_winner(folder, None, "a")[0].run_id == "r11"
    assert "Run r32, 'b' on 'sea', the median run of 3" in explore(folder.path).stdout
    assert Image.open(folder.path / "replays" / "r32.gif").n_frames > 6


def test_a_run_by_the_start_of_its_id(folder, trained, tmp_path):
    store(folder, "abc123", trained)
    output = explore(folder.path, "abc", "--out", tmp_path / "x.gif", "--max-steps", 3).stdout
    assert "cut short" in output
    assert Image.open(tmp_path / "x.gif").n_frames == 4


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["zzz"], "no run ids start with"),
        (["bare"], "stored no policy"),
        (["changed"], "does not fit the task"),
        (["--method", "c"], "has no method 'c'"),
        ([], "no such run has stored a policy"),
    ],
)
def test_mistakes_are_named(folder, trained, args, message):
    store(folder, "bare", None)
    store(folder, "changed", trained, TaskSpec(id="DeepSea-v0"))
    with pytest.raises(InputError, match=message):
        explore(folder.path, *args)


@pytest.mark.parametrize(
    "task",
    [
        {"id": "marker:Env"},
        {"id": "DeepSea-v0", "wrappers": [{"id": "marker:Wrapper"}]},
        {"id": "gymnasium:make", "kwargs": {"id": "marker:Env-v0"}},
        {"id": "FrozenLake-v1", "kwargs": {"inner": ["marker:Env-v0"]}},
    ],
)
def test_stored_names_are_not_imported_unasked(task, folder, trained, tmp_path, monkeypatch):
    (tmp_path / "marker.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    store(folder, "run", trained, TaskSpec(**task))
    with pytest.raises(InputError, match="--allow marker:"):
        explore(folder.path, "run", "--allow", "other:Env")
    assert not (tmp_path / "marker.py.ran").exists()


@pytest.mark.parametrize(("name", "home"), [("marker:Env", "results"), ("results.marker:Env", ".")])
def test_nothing_is_imported_from_the_sweep_folder(name, home, folder, trained, tmp_path):
    (folder.path / "marker.py").write_text("open(__file__ + '.ran', 'w').close()")
    store(folder, "run", trained, TaskSpec(id=name))
    with pytest.raises(InputError, match="inside the sweep folder"):
        explore(folder.path, "run", "--allow", name, "--from", tmp_path / home)
    assert not (folder.path / "marker.py.ran").exists()


def test_an_allowed_task_is_imported_from_the_current_folder(folder, tmp_path, monkeypatch):
    shutil.copy(EXAMPLE / "locked_room.py", tmp_path / "room_copy.py")
    task = TaskSpec(id="room_copy:LockedRoom", kwargs={"max_episode_steps": 9})
    with monkeypatch.context() as training:
        training.syspath_prepend(tmp_path)
        store(folder, "run", policy(task, 1), task)
    del sys.modules["room_copy"]
    monkeypatch.chdir(tmp_path)
    assert "Returns: 0, 0, 0\n" in explore(folder.path, "run", "--allow", task.id).stdout
    assert str(tmp_path) not in sys.path
    del sys.modules["room_copy"]
