"""The main job, through the command line, with real Ray, PPO and MLflow."""

import re
import shutil
import subprocess
import time

import pandas as pd
import pytest

import sweeps
from sweeps.result import LEADING_COLUMNS
from sweeps.store import Folder
from tests.sweeps import scripted
from tests.sweeps.command import Explore, assert_mlflow_mirrors, read_runs, write_sweep

METHODS = {
    "baseline": {"bonus": "none"},
    "simhash": {"bonus": "simhash", "function": ["mbie-eb", "beb"]},
    "rnd": {"bonus": "rnd", "scale": {"log": [0.01, 1]}},
}

# A machine with a LAN address and a default route, but alone in its own network namespace.
ALONE_ON_A_LAN = (
    "ip link set lo up && ip link add lan type veth peer name nowhere && ip link set lan up"
    " && ip link set nowhere up && ip address add 192.0.2.2/24 dev lan"
    ' && ip route add default dev lan && exec "$@"'
)

MISBEHAVING = """
import os, time
import numpy as np
from exploration_modules import Bonus

class Misbehaving(Bonus):
    class Settings(Bonus.Settings):
        how: str = "well"

    def reward(self, steps):
        how = self.settings.how
        if how == "raise":
            raise RuntimeError("my bonus is [broken]")
        if how == "crash":
            os._exit(3)
        if how == "hang":
            time.sleep(3600)
        return np.full(len(steps), np.nan if how == "not-finite" else 0.0)
"""


def test_a_sweep_leaves_its_tables_report_and_tracker_and_is_not_done_twice(tmp_path):
    out = tmp_path / "résultats 1"
    file = write_sweep(tmp_path / "my sweep.json", methods=METHODS, search={"trials": 2}, confirm=3)
    first = Explore("run", file.name, "--out", out.name, cwd=tmp_path).wait()

    assert first.status == 0, first.output
    assert not re.search(r"WARNING|INFO|ERROR|Warning|pid=", first.output)
    assert not first.left_behind()
    assert {path.name for path in tmp_path.iterdir()} == {file.name, out.name}
    runs = read_runs(out)
    assert tuple(runs.columns[: len(LEADING_COLUMNS)]) == LEADING_COLUMNS
    assert runs.groupby("phase").size().to_dict() == {"search": 8, "confirm": 9}
    assert set(runs.steps) == {5000}
    assert (runs.train_seconds > 0).all()
    assert pd.read_csv(out / "report/summary.csv").seeds.tolist() == [3] * 3
    assert_mlflow_mirrors(out)

    stored = {path: path.stat().st_mtime_ns for path in out.glob("runs/*")}
    again = sweeps.run(file, out=out, quiet=True)
    assert again.runs.mlflow_run_id.tolist() == runs.mlflow_run_id.tolist()
    assert {path: path.stat().st_mtime_ns for path in out.glob("runs/*")} == stored
    assert again.curves.groupby("run_id").step.max().eq(5000).all()
    assert "complete, 17 of 17" in Explore("status", out).wait().output


def test_a_mistake_stops_with_status_2_and_nothing_made(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text("tasks: [SparseMountainCar-v0]\nsteps: 1k\nmethods:\n  a: {bonus: simhsh}\n")
    refused = Explore("run", file, "--out", tmp_path / "out").wait()
    assert refused.status == 2
    assert re.search(r"sweep\.yaml\D+4\b.*'simhash'", refused.output)
    assert not (tmp_path / "out").exists()


def test_each_kind_of_failure_marks_only_its_own_run_and_a_busy_folder_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text(MISBEHAVING)
    hows = ["well", "raise", "not-finite", "crash", "hang"]
    file = write_sweep(
        tmp_path / "sweep.json",
        seeds=1,
        methods={"mine": {"bonus": "mine:Misbehaving", "how": hows}},
        resources={"pack": 2},
        limits={"hang_seconds": 30},
    )
    sweep = Explore("run", file, "--out", tmp_path / "out")
    while not sweep.workers() and sweep.process.poll() is None:
        time.sleep(0.2)
    with pytest.raises(sweeps.InputError, match="another sweep"):
        sweeps.run(file, out=tmp_path / "out")
    # Workers that start later must still see the file as it was when the sweep began.
    (tmp_path / "mine.py").write_text("raise ImportError('edited during the sweep')")

    assert sweep.wait().status == 1, sweep.output
    runs = read_runs(tmp_path / "out").set_index("how")
    assert runs.status.to_dict() == dict.fromkeys(hows, "failed") | {"well": "finished"}
    for how, cause in {
        "raise": "[broken]",
        "not-finite": "NaN",
        "crash": "died",
        "hang": "hung",
    }.items():
        assert cause in runs.error[how]
        assert cause in sweep.output
    assert not sweep.left_behind()


def test_a_local_sweep_stays_on_loopback(tmp_path):
    alone = ["unshare", "--net", "--map-root-user", "sh", "-c", ALONE_ON_A_LAN, "sh"]
    if not all(map(shutil.which, ["strace", "ip", "unshare"])) or subprocess.call([*alone, "true"]):
        pytest.skip("needs strace, iproute2 and network namespaces")
    trace = tmp_path / "trace"
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    strace = ["strace", "--follow-forks", "--seccomp-bpf", "-s0", "-e", calls, "-o", trace]
    file = write_sweep(tmp_path / "sweep.json", methods={"count": {"bonus": "count"}})

    sweep = Explore("run", file, "--out", tmp_path / "out", prefix=[*alone, *strace]).wait()

    assert sweep.status == 0, sweep.output
    addresses = set(
        re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace.read_text())
    )
    assert addresses  # Ray's processes do talk to each other, so the trace must show some
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def test_a_refused_request_leaves_a_finished_folder_as_it_was(tmp_path):
    file, out = tmp_path / "sweep.yaml", tmp_path / "out"
    file.write_text("tasks: Chain-v0\nsteps: 50\nagent: sarsa\nmethods: {a: none}\nconfirm: 0")
    scripted.run(file, out)
    (out / "thesis.pdf.partial").write_text("mine")
    before = {path: path.read_bytes() for path in out.rglob("*.json")}

    changes = "--set", "steps=60", "--set", "resources.gpus=99"
    assert Explore("run", file, "--out", out, *changes).wait().status == 2
    assert {path: path.read_bytes() for path in before} == before
    Folder(out).remove_partial_files()
    assert (out / "thesis.pdf.partial").exists()
