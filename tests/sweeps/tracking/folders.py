"""Small sweep folders, and what MLflow's own client reads back of them."""

import os
from collections import Counter

import numpy as np

from sweeps.records import Manifest, RunRecord, TrialRecord
from sweeps.store import Folder

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

STEPS = [100, 200, 300, 400]


def new_folder(path, sweep_id="abc123", name="demo"):
    folder = Folder(path)
    sweep = {"name": name, "tasks": [{"name": "Maze", "solved": 0.5}], "methods": []}
    folder.write_manifest(Manifest(sweep_id=sweep_id, sweep=sweep, defaults={}))
    return folder


def store_run(folder, run_id, seed, bonus="rnd", scale=0.1, **changes):
    """Store a run whose return at its k-th point is k * (seed + 1)."""
    fields = {
        "status": "finished",
        "budget": 400,
        "steps": 400,
        "task": {"id": "Maze"},
        "settings": {"bonus": bonus, "scale": scale, "agent.hidden": [64, 64]},
        "final_return": 3.0 * (seed + 1),
        "curves": {"step": STEPS, "return": [k * (seed + 1) for k in range(4)]},
        "ended": 1_700_000_000 + seed,
        "train_seconds": 0.5,
        "provenance": {"commit": "c0ffee", "torch": "2.13.0"},
    }
    folder.write_run(RunRecord(run_id=run_id, seed=seed, **fields | changes))


def store_trial(folder, bonus="rnd", number=0, seeds=(0, 1), ended=None, **changes):
    """Store a trial and its runs, or only the runs of the seeds in `ended`."""
    phase, scale = changes.get("phase", "search"), 10.0**-number
    trial_id = f"{bonus}-{phase}-{number}"
    for seed in seeds if ended is None else ended:
        store_run(folder, f"{trial_id}-{seed}", seed, bonus, scale)
        folder.write_policy(f"{trial_id}-{seed}", {"weights": np.full(3, seed)})
    fields = {
        "search_id": bonus,
        "phase": phase,
        "method": bonus,
        "point": {"scale": scale},
        "runs": {"Maze": [f"{trial_id}-{seed}" for seed in seeds]},
        "state": "finished",
    }
    trial = TrialRecord(trial_id=trial_id, number=number, **fields | changes)
    folder.write_trial(trial)
    return trial


def store_sweep(folder):
    """Two methods, each with two trials and a confirmation of two seeds: twelve runs."""
    trials = [
        store_trial(folder, bonus, number, seeds, phase=phase, winner=number == 0)
        for bonus in ("rnd", "simhash")
        for phase, number, seeds in (
            ("search", 0, (0, 1)),
            ("search", 1, (0, 1)),
            ("confirm", 0, (10, 11)),
        )
    ]
    folder.write("report/index.html", b"<h1>The verdict</h1>")
    folder.write("report/figures/curves.pdf", b"%PDF")
    return trials


def client_of(folder, uri=None):
    from mlflow import MlflowClient

    # MLflow keeps a connection per URI, which would outlive a file that is replaced.
    return MlflowClient(uri or f"sqlite:///{folder.path}/mlflow.db?timeout={next(_TIMEOUTS)}")


_TIMEOUTS = iter(range(20, 10**6))


def read_back(folder, uri=None):
    """Return all that MLflow shows, by entry, having checked that nothing stands twice."""
    client = client_of(folder, uri)
    query = f"tags.`explore.sweep` = '{folder.require_manifest().sweep_id}'"
    (experiment,) = client.search_experiments(filter_string=query)
    runs = client.search_runs([experiment.experiment_id])
    keys = {run.info.run_id: run.data.tags["explore.key"] for run in runs}
    assert set(Counter(keys.values()).values()) <= {1}
    shown = {}
    for run in runs:
        history = client.get_metric_history(run.info.run_id, "return")
        assert len({point.step for point in history}) == len(history)
        tags = dict(run.data.tags)
        parent = tags.pop("mlflow.parentRunId", None)
        shown[keys[run.info.run_id]] = {
            "name": run.info.run_name,
            "status": run.info.status,
            "parent": parent and keys[parent],
            "params": run.data.params,
            "metrics": run.data.metrics,
            "return": sorted((point.step, point.value) for point in history),
            "tags": {
                name: value
                for name, value in tags.items()
                if not name.startswith("explore.") and name != "mlflow.user"
            },
        }
    return shown
