import pytest

from sweeps.errors import InputError
from sweeps.runner.estimate import estimate
from sweeps.spec import load_sweep
from sweeps.tracking import sync


@pytest.fixture
def timed(scripted, monkeypatch):
    """Each run's iteration of 50 steps counts as half a second, and its first as ten."""
    step = scripted.ScriptedPack.step

    def timed_step(pack):
        for member in pack.members:
            member.recorder.train_seconds += 0.5 if member.recorder.steps else 10
        step(pack)

    monkeypatch.setattr(scripted.ScriptedPack, "step", timed_step)
    return scripted


def test_core_hours_follow_from_the_warm_rate(timed):
    spec = timed.sweep_of({"quality": [0, 1]}, confirm={"seeds": 4}, resources={"cpus": 2})
    (cost,) = estimate(load_sweep(spec))
    assert (cost.runs, cost.steps_per_second) == (2 * 3 + 4, 100)
    assert cost.core_hours == pytest.approx(10 * 1000 / 100 * 2 / 3600)


def test_storage_is_within_a_third_of_what_the_sweep_then_takes(timed, tmp_path):
    spec = timed.sweep_of({"quality": [0, 0.5, 1], "noise": 0.1}, seeds=40, steps=100)
    (cost,) = estimate(load_sweep(spec))
    sync(timed.run(spec, tmp_path).folder)
    stored = sum(file.stat().st_size for file in tmp_path.rglob("*"))
    assert cost.stored_bytes == pytest.approx(stored, rel=1 / 3)


def test_a_method_that_fails_is_named(timed):
    with pytest.raises(InputError, match=r"m fails on .*NaN"):
        estimate(load_sweep(timed.sweep_of({"nan_on_seed": 0})))
