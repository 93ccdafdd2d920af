"""Runs `explore` as a user would, in a process of its own."""

import json
import os
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing, suppress

import pandas as pd
import psutil

PATIENCE = 600
"""Seconds after which a test gives up on a command, however busy the machine."""


def user_environment():
    """Drop what keeps the tests' own Ray and MLflow quiet: the product must do that itself."""
    ours = ("RAY_ENABLE_", "RAY_USAGE_", "TUNE_", "MLFLOW_", "PYTEST_", "OMP_")
    return {k: v for k, v in os.environ.items() if not k.startswith(ours) and k != "CI"}


class Explore:
    def __init__(self, *arguments, prefix=(), cwd=None):
        self._mark = uuid.uuid4().hex
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "sweeps", *map(str, arguments)],
            env=user_environment() | {"STARTED_BY_TEST": self._mark, "SPT_NOENV": "1"},
            cwd=cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,
        )

    def wait(self):
        try:
            self.output = self.process.communicate(timeout=PATIENCE)[0]
        finally:
            self.process.kill()
        self.status = self.process.returncode
        return self

    def processes(self):
        """Return the command's processes, orphans included."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("STARTED_BY_TEST") == self._mark:
                    found.append(process)
        return found

    def workers(self):
        found = []
        for process in self.processes():
            with suppress(psutil.Error):
                if "PackTrainer" in " ".join(process.cmdline()):
                    found.append(process)
        return found

    def left_behind(self):
        psutil.wait_procs(self.processes(), timeout=30)
        alive = self.processes()
        names = [process.cmdline()[:3] for process in alive]
        for process in alive:
            process.kill()
        return names


def write_sweep(file, **sections):
    small = {
        "name": "test",
        "tasks": ["SparseMountainCar-v0"],
        "steps": 5000,
        "seeds": 2,
        "confirm": 0,
    }
    file.write_text(json.dumps(small | sections))
    return file


def read_runs(out):
    return pd.read_csv(out / "runs.csv", dtype={"run_id": str, "mlflow_run_id": str})


def assert_mlflow_mirrors(out):
    """Each run stands once in runs.csv and in MLflow, with no point twice and nothing RUNNING."""
    runs = read_runs(out)
    with closing(sqlite3.connect(out / "mlflow.db")) as db:
        statuses = dict(db.execute("SELECT run_uuid, status FROM runs WHERE name != 'report'"))
        parents = {
            row[0] for row in db.execute("SELECT value FROM tags WHERE key = 'mlflow.parentRunId'")
        }
        twice = db.execute(
            "SELECT 1 FROM metrics GROUP BY run_uuid, key, step HAVING COUNT(*) > 1"
        ).fetchall()
    assert runs.run_id.is_unique
    assert sorted(runs.mlflow_run_id) == sorted(statuses.keys() - parents)
    assert "RUNNING" not in statuses.values()
    assert not twice
