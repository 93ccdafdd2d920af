"""An empty MLflow database, made by MLflow itself once per release of it."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from sweeps.store.files import Files

_CREATE = """
from mlflow import MlflowClient
MlflowClient("sqlite:///empty.db").search_experiments()
"""


def empty_database() -> bytes:
    """Return the file's content. Making it takes MLflow's import and all its migrations."""
    cache, name = Files(user_cache_path("exploration-sweeps")), f"mlflow-{version('mlflow')}.db"
    with suppress(OSError):
        if cached := cache.read(name):
            return cached
    with tempfile.TemporaryDirectory() as scratch:
        # A process of its own takes the memory and the log lines away with it.
        subprocess.run(
            [sys.executable, "-c", _CREATE],
            cwd=scratch,
            env=os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"},
            capture_output=True,
            check=True,
        )
        content = Path(scratch, "empty.db").read_bytes()
    with suppress(OSError):  # a read-only home only costs time
        cache.write(name, content, durable=True)
    return content
