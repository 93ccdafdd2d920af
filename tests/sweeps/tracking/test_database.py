"""The default tracker, read back through MLflow's own client."""

import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from sweeps.errors import InputError, SweepStopped
from sweeps.result import SweepResult
from sweeps.tracking import Tracker, check_tracker, destination, mirror, sync
from sweeps.tracking.database import Database
from tests.sweeps.tracking.folders import (
    STEPS,
    client_of,
    new_folder,
    read_back,
    store_run,
    store_sweep,
    store_trial,
)


def test_runs_nest_and_parents_carry_means(folder):
    tracker = Tracker(folder, None)
    for trial in store_sweep(folder):
        tracker.notify(trial)
    ids = tracker.flush()
    tracker.close()

    shown = read_back(folder)
    seed = shown["rnd-search-1/rnd-search-1-1"]
    assert seed["name"] == "rnd scale=0.1 seed 1"
    assert seed["params"] == {
        "bonus": "rnd",
        "scale": "0.1",
        "agent.hidden": "[64, 64]",
        "method": "rnd",
        "task": "Maze",
        "seed": "1",
        "budget": "400",
    }
    assert seed["return"] == list(zip(STEPS, [0, 2, 4, 6], strict=True))
    assert seed["metrics"]["final_return"] == 6
    assert {"phase": "search", "commit": "c0ffee", "torch": "2.13.0"}.items() <= seed[
        "tags"
    ].items()
    trial = shown[seed["parent"]]
    assert trial["return"] == list(zip(STEPS, [0, 1.5, 3, 4.5], strict=True))
    method = shown[trial["parent"]]
    assert (method["name"], method["parent"]) == ("rnd on Maze", None)
    assert method["metrics"]["final_return"] == (33 + 36) / 2  # the confirmation's seeds
    assert {entry["status"] for entry in shown.values()} == {"FINISHED"}
    assert sorted(SweepResult(folder).runs["mlflow_run_id"]) == sorted(ids.values())
    assert len(set(ids.values())) == 12


def test_a_failed_seed_shows_its_cause_and_is_not_averaged_away(folder):
    trial = store_trial(folder, state="failed")
    store_run(folder, "rnd-search-0-1", 1, status="failed", error="NaN loss")
    sync(folder)
    shown = read_back(folder)
    failed = shown[f"{trial.trial_id}/rnd-search-0-1"]
    assert (failed["status"], failed["tags"]["error"]) == ("FAILED", "NaN loss")
    assert shown[trial.trial_id]["metrics"] == {}

    store_trial(folder)
    store_run(folder, "rnd-search-0-1", 1, ended=1_800_000_000)
    sync(folder)
    retried = read_back(folder)[f"{trial.trial_id}/rnd-search-0-1"]
    assert (retried["status"], len(retried["return"])) == ("FINISHED", 4)
    assert "error" not in retried["tags"]


def test_an_interrupted_sweep_leaves_nothing_running(folder):
    tracker = Tracker(folder, None)
    tracker.notify(store_trial(folder, state="running", ended=[0]))
    tracker.flush()
    assert read_back(folder)["rnd-search-0"]["status"] == "RUNNING"
    tracker.notify(store_trial(folder, number=1, state="running", ended=[]))
    tracker.close()
    assert {key: entry["status"] for key, entry in read_back(folder).items()} == {
        "method:rnd": "KILLED",
        "rnd-search-0": "KILLED",
        "rnd-search-0/rnd-search-0-0": "FINISHED",
        "rnd-search-1": "KILLED",
    }


def test_a_rebuilt_database_is_the_same_and_an_up_to_date_one_is_left_alone(folder):
    store_sweep(folder)
    ids, shown = sync(folder), read_back(folder)
    path = folder.path / "mlflow.db"
    with closing(sqlite3.connect(path)) as db:
        before = list(db.iterdump())
        sync(folder)
        assert list(db.iterdump()) == before
    path.unlink()
    assert (sync(folder), read_back(folder)) == (ids, shown)

    path.write_bytes(path.read_bytes()[:50_000])
    assert (sync(folder), read_back(folder)) == (ids, shown)
    assert len(list(folder.path.glob("mlflow.db.*.old"))) == 1


def test_seeds_that_are_dropped_leave_and_can_return(folder):
    shown = []
    for seeds in ((0, 1), (0,), (0, 1)):
        store_trial(folder, seeds=seeds)
        assert len(sync(folder)) == len(seeds)
        shown.append(read_back(folder))
    assert shown[0] == shown[2] and len(shown[1]) == len(shown[0]) - 1


def test_notes_typed_into_mlflow_outlive_an_update(folder):
    store_trial(folder)
    run_id = sync(folder)["rnd-search-0/rnd-search-0-0"]
    client_of(folder).set_tag(run_id, "note", "odd")
    store_trial(folder, winner=True)
    sync(folder)
    tags = client_of(folder).get_run(run_id).data.tags
    assert (tags["note"], tags["winner"]) == ("odd", "true")


def test_a_moved_folder_opens_with_its_artifacts(folder, tmp_path):
    store_sweep(folder)
    sync(folder)
    moved = type(folder)(shutil.move(folder.path, tmp_path / "50% moved"))
    ids = sync(moved)

    client = client_of(moved, "sqlite:///" + str(moved.path / "mlflow.db").replace("%", "%25"))
    policy = client.download_artifacts(ids["rnd-confirm-0/rnd-confirm-0-11"], "policy.npz")
    assert np.load(policy)["weights"].tolist() == [11] * 3
    assert client.list_artifacts(ids["rnd-search-1/rnd-search-1-0"]) == []
    (report,) = client.search_runs(["1"], "tags.level = 'report'")
    assert Path(client.download_artifacts(report.info.run_id, "figures/curves.pdf")).exists()
    assert not folder.path.exists()


def test_a_full_disk_warns_once_and_is_caught_up_with(folder, tmp_path, monkeypatch, caplog):
    def fill_disk(self, manifest):
        real_open(self, manifest)
        self._db.execute("PRAGMA max_page_count = 1")  # the file cannot grow

    real_open = Database.open
    store_sweep(folder)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "open", fill_disk)
        tracker = Tracker(folder, None)
        assert tracker.flush() == {}
        tracker.close()
        with pytest.raises(SweepStopped, match="disk is full"):
            sync(folder)
    (warning,) = caplog.messages
    assert "disk is full" in warning and "explore sync" in warning

    sync(folder)
    clean = new_folder(tmp_path / "clean")
    store_sweep(clean)
    sync(clean)
    assert read_back(folder) == read_back(clean)


KILLED_SYNC = """
import os, sqlite3, sys
from sweeps.store import Folder
from sweeps.tracking import mirror, sync

def connect(*args, real=sqlite3.connect, **kwargs):
    db = real(*args, **kwargs)
    db.execute("PRAGMA cache_size = 1")  # so that half-done work reaches the file
    db.set_trace_callback(lambda _: next(left, None) is None and os.kill(os.getpid(), 9))
    return db

mirror._BATCH, sqlite3.connect = 5, connect
for statements in sys.argv[2:]:
    if not os.fork():
        left = iter(range(int(statements)))
        sync(Folder(sys.argv[1]))
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_kill_9_at_any_statement_duplicates_nothing(folder, tmp_path):
    clean = new_folder(tmp_path / "clean")
    for place in (folder, clean):
        store_sweep(place)
    sync(clean)
    moments = sorted(random.Random(0).sample(range(1, 70), 25))
    command = [sys.executable, "-c", KILLED_SYNC, folder.location, *map(str, moments)]
    ends = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert ends.count("-9") >= 15 and set(ends) <= {"-9", "0"}
    sync(folder)
    assert read_back(folder) == read_back(clean)
    assert not list(folder.path.glob("*.old"))


def test_sqlite_is_never_opened_on_a_network_file_system(folder, monkeypatch):
    opened, connect = [], sqlite3.connect
    store_sweep(folder)
    with monkeypatch.context() as patch:
        patch.setattr(destination, "on_local_disk", lambda path: False)
        patch.setattr(sqlite3, "connect", lambda p, **k: opened.append(p) or connect(p, **k))
        assert sync(folder) == sync(folder)
        with pytest.raises(InputError, match="network file system"):
            check_tracker(f"sqlite:///{folder.path}/other.db")
    assert opened and not any(Path(path).is_relative_to(folder.path) for path in opened)
    assert len(read_back(folder)) == 12 + 6 + 2 + 1


def test_sweeps_of_one_name_share_a_database(tmp_path):
    uri = f"sqlite:///{tmp_path}/lab/all.db"
    for sweep_id in ("first", "second"):
        place = new_folder(tmp_path / sweep_id, sweep_id)
        store_trial(place)
        sync(place, uri)
        assert len(read_back(place, uri)) == 4
    names = {experiment.name for experiment in client_of(place, uri).search_experiments()}
    assert names == {"Default", "demo", "demo (second)"}


def test_work_per_run_does_not_grow_with_the_sweep(folder):
    """Counts SQLite's own instructions, which a missing index would multiply."""
    sink, ticks = Database(folder.path / "mlflow.db", disposable=True), []
    sink.open(folder.require_manifest())
    sink._db.set_progress_handler(lambda: ticks.append(None), 100)
    copier, costs = mirror.Mirror(folder, sink), []
    for number in range(200):
        ticks.clear()
        list(copier.send([store_trial(folder, number=number)]))
        costs.append(len(ticks))
    sink.close()
    assert 0 < sum(costs[-20:]) < 1.2 * sum(costs[20:40])
