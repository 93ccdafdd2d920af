import errno
import random
import time

import pytest

from sweeps.errors import SweepStopped
from sweeps.runner import dispatch
from sweeps.store import Folder

AGENT = {"quality": [0.25, 0.5, 1.0], "noise": 0.1}
MEASURES = ["phase", "run_id", "status", "steps", "final_return"]


def test_an_exception_fails_one_run_and_not_its_pack(scripted, tmp_path):
    result = scripted.run(scripted.sweep_of({"raises_on_seed": 2}, seeds=6), tmp_path, workers=1)
    assert result.runs.status.tolist() == ["finished"] * 2 + ["failed"] + ["finished"] * 3
    assert result.runs.error[2] == "RuntimeError: the scripted failure"
    assert "scripted.py" in result.records[result.runs.run_id[2]].error


def test_a_stopped_sweep_goes_on_from_its_checkpoints(scripted, tmp_path):
    bench = scripted.Bench(scripted.sweep_of(AGENT), tmp_path)
    for _ in range(7):
        bench.turn()
    bench.dispatcher.stop(KeyboardInterrupt())
    assert bench.finish().runs.empty

    assert len(scripted.run(scripted.sweep_of(AGENT), tmp_path).runs) == 9
    assert set(scripted.steps_taken.values()) == {1000}
    assert not list(tmp_path.glob("checkpoints/*"))


@pytest.mark.parametrize("seed", range(8))
def test_random_deaths_of_workers_and_driver_change_no_result(scripted, tmp_path, seed):
    spec = scripted.sweep_of(AGENT, steps=300, confirm=3)
    expected = scripted.run(spec, tmp_path / "calm").runs[MEASURES]
    chance = random.Random(seed)
    for _ in range(4):
        bench = scripted.Bench(spec, tmp_path / "stormy", workers=chance.randint(1, 3))
        for kill in range(2):
            for _ in range(chance.randint(1, 6)):
                bench.turn()
            bench.kill(chance.choice(list(bench.workers)), with_machine=bool(kill))
    assert bench.finish().runs[MEASURES].equals(expected)


@pytest.mark.parametrize(("with_machine", "status"), [(False, "failed"), (True, "finished")])
def test_a_run_that_keeps_killing_workers_fails_unless_machines_are_lost(
    scripted, tmp_path, with_machine, status
):
    bench = scripted.Bench(scripted.sweep_of(seeds=1), tmp_path, workers=1)
    for _ in range(dispatch.CRASHES_TO_FAIL):
        bench.turn()
        bench.kill(*bench.workers, with_machine=with_machine)
    assert bench.finish().runs.status.tolist() == [status]


def test_silence_is_a_hang_but_a_suspended_driver_is_not(scripted, tmp_path, monkeypatch):
    spec = scripted.sweep_of(seeds=1, limits={"hang_seconds": 10})
    bench = scripted.Bench(spec, tmp_path, workers=1)
    bench.turn()
    now = time.monotonic() + 3600
    monkeypatch.setattr(dispatch.time, "monotonic", lambda: now)
    assert bench.dispatcher.tick() == []

    silent = []
    for _ in range(12):
        now += 1
        silent += bench.dispatcher.tick()
    bench.kill(*silent)
    assert bench.finish().runs.error[0].startswith("hung")


def test_a_full_disk_stops_the_sweep_and_fails_no_run(scripted, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Folder, "write_run", full)
        bench = scripted.Bench(scripted.sweep_of(), tmp_path)
        bench.finish()
    assert isinstance(bench.dispatcher.stop_reason, SweepStopped)
    assert set(scripted.run(scripted.sweep_of(), tmp_path).runs.status) == {"finished"}


def test_few_runs_are_spread_over_the_workers(scripted, tmp_path):
    bench = scripted.Bench(scripted.sweep_of(seeds=8), tmp_path, workers=4)
    assert [len(bench.dispatcher.joined(str(worker)).jobs) for worker in range(4)] == [2] * 4
