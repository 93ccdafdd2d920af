"""A real MLflow server, with requests and answers lost on the way."""

import random
import socket
import threading
import uuid
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import chain
from pathlib import Path

import pytest

from sweeps.errors import InputError, SweepStopped
from sweeps.tracking import Tracker, check_tracker, sync, tracker
from sweeps.tracking.server import Server, ServerError
from tests.sweeps.tracking.folders import (
    client_of,
    new_folder,
    read_back,
    store_run,
    store_sweep,
    store_trial,
)


@pytest.fixture
def folder(tmp_path):
    return new_folder(tmp_path / "sweep", uuid.uuid4().hex, "taken")


def rebuilt(folder):
    """What a database made from scratch shows."""
    (folder.path / "mlflow.db").unlink(missing_ok=True)
    sync(folder)
    return read_back(folder)


def test_a_server_shows_what_the_database_does(folder, server):
    store_sweep(folder)
    curves = {"step": list(range(1, 1001)), "return": [0.5] * 1000, "a=b (c)": [1.0] * 1000}
    store_run(folder, "rnd-search-1-0", 0, curves=curves, diagnostics={"../x@": 1.0})
    store_trial(
        folder, "count", method="<b>" + "é" * 300, runs={"a%": ["count-search-0-0"], "b": []}
    )
    ids = sync(folder, server)
    assert read_back(folder, server) == rebuilt(folder)
    assert sync(folder, server) == ids

    client = client_of(folder, server)
    run = client.get_run(ids["rnd-confirm-0/rnd-confirm-0-10"])
    assert [file.path for file in client.list_artifacts(run.info.run_id)] == ["policy.npz"]
    (report,) = client.search_runs([run.info.experiment_id], "tags.level = 'report'")
    page = client.download_artifacts(report.info.run_id, "index.html")
    assert "verdict" in Path(page).read_text()


def test_lost_requests_and_answers_duplicate_nothing(folder, server, monkeypatch):
    request, losses = Server.request, []
    # Threads call in any order, so each endpoint has its own luck, and starts with both losses.
    draws = defaultdict(lambda: chain([0.15, 0.05], iter(random.Random(0).random, None)))

    def unreliable(self, endpoint, *args, **body):
        luck = next(draws[endpoint]) if endpoint.startswith("runs/") else 1
        answer = None if luck < 0.1 else request(self, endpoint, *args, **body)
        if luck < 0.2:
            losses.append(endpoint)
            raise ServerError("lost")
        return answer

    def sync_until_done():
        with monkeypatch.context() as patch:
            patch.setattr(Server, "request", unreliable)
            for _ in range(500):
                try:
                    sync(folder, server)
                    break
                except SweepStopped:
                    continue
        assert read_back(folder, server) == rebuilt(folder)

    store_trial(folder, state="running", ended=[0])
    store_trial(folder, number=1, winner=True)
    store_run(folder, "rnd-search-1-1", 1, status="pruned", curves={"step": [100], "return": [9]})
    sync_until_done()
    # Other seeds, a run done again and a new winner replace figures on all three levels.
    store_trial(folder, seeds=(0, 1, 2), winner=True)
    store_trial(folder, number=1, seeds=(1,))
    sync_until_done()
    assert {"runs/create", "runs/log-batch", "runs/update"} <= set(losses)


def test_a_creation_that_lands_late_is_removed(folder, server):
    store_trial(folder)
    ids = sync(folder, server)
    key, run_id = next(iter(ids.items()))
    client = client_of(folder, server)
    client.create_run(client.get_run(run_id).info.experiment_id, tags={"explore.key": key})
    assert sync(folder, server) == ids
    assert read_back(folder, server) == rebuilt(folder)


def test_the_tracker_catches_up_after_an_outage(folder, server, monkeypatch, caplog):
    def refuse(*args, **body):
        raise ServerError("it does not answer")

    keeper = Tracker(folder, server)
    keeper.notify(store_trial(folder, state="running", ended=[]))
    keeper.flush()
    with monkeypatch.context() as patch:
        patch.setattr(Server, "request", refuse)
        keeper.notify(store_trial(folder))
        assert keeper.flush() == {}
    assert f"explore sync {folder.location} --tracking-uri {server}" in caplog.text
    assert len(keeper.flush()) == 2
    keeper.close()
    assert read_back(folder, server) == rebuilt(folder)


def test_a_silent_server_holds_nothing_up(folder, monkeypatch, caplog):
    monkeypatch.setattr(tracker, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(tracker, "HURRY_SECONDS", 0.05)
    answered = threading.Event()
    monkeypatch.setattr(Server, "request", lambda *args, **body: answered.wait() / 0)
    keeper = Tracker(folder, "http://127.0.0.1:1")
    keeper.notify(store_trial(folder))
    assert keeper.flush() == {}
    keeper.close()
    answered.set()
    keeper._thread.join()
    assert len(caplog.messages) == 1


def test_a_server_that_is_down_is_refused(server):
    check_tracker(server)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="does not answer"):
            check_tracker(f"http://127.0.0.1:{unused.getsockname()[1]}")


def test_a_refusal_names_the_variables_and_no_secret(monkeypatch):
    class Refuse(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            sent.append(self.headers["Authorization"])
            self.send_error(401, explain=sent[0])

    sent = []
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "hunter2")
    with HTTPServer(("127.0.0.1", 0), Refuse) as guard:
        threading.Thread(target=guard.handle_request).start()
        with pytest.raises(InputError, match=r"401.*MLFLOW_TRACKING_PASSWORD") as refusal:
            check_tracker(f"http://127.0.0.1:{guard.server_port}")
    assert sent == ["Bearer hunter2"]
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "uri",
    [
        "http://me:hunter2@127.0.0.1:1",
        "http://127.0.0.1:1?token=hunter2",
        "postgresql://me:hunter2@127.0.0.1:1/mlflow",
        "http://me:hunter2",
        "hunter2",
    ],
)
def test_a_bad_uri_is_refused_without_being_repeated(uri):
    with pytest.raises(InputError) as refusal:
        check_tracker(uri)
    assert "hunter2" not in str(refusal.value)
