import subprocess
import sys
from contextlib import contextmanager

import pytest

from sweeps.tracking import tracker
from tests.sweeps.tracking.folders import new_folder


@pytest.fixture
def folder(tmp_path):
    return new_folder(tmp_path / "sweep é")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(tracker, "GATHER_SECONDS", 0.01)
    monkeypatch.setattr(tracker, "PATIENCE_SECONDS", 300)
    monkeypatch.setattr(tracker, "HURRY_SECONDS", 300)


@pytest.fixture(scope="session")
def explore_ui():
    @contextmanager
    def start(folder):
        command = "from sweeps.cli import main; main()"
        arguments = [sys.executable, "-c", command, "ui", folder.location, "--port", "0"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().split()[3]
            finally:
                process.terminate()

    return start


@pytest.fixture(scope="session")
def server(explore_ui, tmp_path_factory):
    """A real MLflow server's address."""
    with explore_ui(new_folder(tmp_path_factory.mktemp("server"), "server", "taken")) as address:
        yield address.removesuffix("/sweep")
