"""Interrupts real sweeps at random moments; the same command must always finish them rightly."""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import time

import psutil
import pytest

from tests.sweeps.command import Explore, assert_mlflow_mirrors, read_runs, write_sweep

MEANS = ("ctrl-c", "sigterm", "kill-9", "dead-worker", "full-disk")
MEASURES = [
    "phase",
    "method",
    "seed",
    "run_id",
    "status",
    "steps",
    "final_return",
    "first_reward_step",
    "coverage",
]


@pytest.fixture
def disk(tmp_path):
    """A small disk of its own where we may mount one, so that it can be filled."""
    path = tmp_path / "disk"
    path.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", path]
    mounted = os.geteuid() == 0 and subprocess.run(command, check=False).returncode == 0
    yield path
    if mounted:
        subprocess.run(["umount", "--lazy", path], check=True)


def interrupt(sweep, means, disk):
    if means == "ctrl-c":
        os.killpg(sweep.process.pid, signal.SIGINT)  # a terminal signals the whole group
    elif means == "sigterm":
        sweep.process.terminate()
    elif means == "kill-9":
        sweep.process.kill()
    elif means == "dead-worker":
        while not (workers := sweep.workers()):
            if sweep.process.poll() is not None:
                return False
            time.sleep(0.1)
        with contextlib.suppress(psutil.NoSuchProcess):
            workers[0].kill()
    else:
        with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
            while True:
                ballast.write(bytes(2**20))
    return True


def survive(disk, sampler, means, steps, seed):
    """Interrupt by each of the means in turn, starting a new folder whenever one is complete."""
    scale = [0.03, 0.3] if sampler == "grid" else {"log": [0.01, 1]}
    file = write_sweep(
        disk.parent / "sweep.json",
        steps=steps,
        methods={"none": {}, "count": {"bonus": "count", "scale": scale}},
        search={"sampler": sampler, "trials": 4},
        confirm=2,
        limits={"checkpoint_seconds": 0.2},
        resources={"pack": 3},
    )
    started = time.monotonic()
    calm = Explore("run", file, "--out", disk / "calm", "--cpus", 2).wait()
    assert calm.status == 0, calm.output
    duration, expected = time.monotonic() - started, read_runs(disk / "calm")

    def check(sweep, out):
        assert sweep.status == 0, sweep.output
        runs = read_runs(out)
        if sampler == "tpe":
            assert (
                runs.groupby(["phase", "method"])
                .size()
                .equals(expected.groupby(["phase", "method"]).size())
            )
            assert set(runs.status) == {"finished"}
        else:
            assert runs[MEASURES].equals(expected[MEASURES])
        assert_mlflow_mirrors(out)
        assert not list(out.glob("**/*.partial"))

    chance, folders = random.Random(seed), (disk / f"stormy-{n}" for n in itertools.count())
    out, waiting = next(folders), [m for m in means if m != "full-disk" or disk.is_mount()]
    while waiting:
        fresh, started = not out.exists(), time.monotonic()
        sweep = Explore("run", file, "--out", out, "--cpus", 2)
        moment = chance.uniform(0.05, 0.95) * duration
        with contextlib.suppress(subprocess.TimeoutExpired):
            sweep.process.wait(moment)
        if sweep.process.poll() is None and interrupt(sweep, waiting[0], disk):
            print(f"{waiting.pop(0)} at {moment:.1f} of {duration:.1f} s:", sweep.wait().status)
        else:
            sweep.wait()
            if fresh:  # the machine has become faster, so aim earlier
                duration = time.monotonic() - started
        (disk / "ballast").unlink(missing_ok=True)
        assert "Traceback" not in sweep.output or "KeyboardInterrupt" in sweep.output, sweep.output
        assert not sweep.left_behind()
        if sweep.status == 0 or not waiting:
            # Also after a success: a disk that filled at the very end leaves MLflow behind.
            check(Explore("run", file, "--out", out, "--cpus", 2).wait(), out)
            out = next(folders)


def test_one_interruption_of_each_kind(disk):
    survive(
        disk, "grid", ["kill-9", "ctrl-c", "full-disk", "sigterm", "dead-worker"], "100k", seed=0
    )


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "rounds"), [("grid", 4), ("random", 3), ("tpe", 3)])
def test_fifty_interruptions(disk, sampler, rounds):
    means = random.Random(sampler).sample(MEANS * rounds, k=len(MEANS) * rounds)
    survive(disk, sampler, means, "200k", seed=sampler)
