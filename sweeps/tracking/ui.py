"""MLflow's pages for one sweep folder, served on loopback by this process."""

import os
import socket
from collections.abc import Callable

from sweeps.errors import InputError
from sweeps.store import Folder
from sweeps.store.lease import hold, is_held
from sweeps.store.mounts import on_local_disk
from sweeps.tracking.database import ARTIFACTS, DATABASE, Database, LocalCopy
from sweeps.tracking.tracker import copy_folder

HOST = "127.0.0.1"
USUAL_PORT = 5000


def serve(folder: Folder, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` is given the address of the sweep's runs."""
    folder.require_manifest()
    with _listen(port) as listener:
        database = _current_database(folder)
        # What `mlflow server` tells its workers. That command starts five processes besides.
        os.environ.update(
            MLFLOW_DISABLE_TELEMETRY="true",
            MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
            MLFLOW_ENABLE_AI_GATEWAY="false",
            MLFLOW_LOGGING_LEVEL="ERROR",
            _MLFLOW_SGI_NAME="uvicorn",
            _MLFLOW_SERVER_ARTIFACT_ROOT=(database.path.parent / ARTIFACTS).as_uri(),
        )
        import uvicorn
        from sqlalchemy import URL

        uri = URL.create("sqlite", database=str(database.path)).render_as_string()
        os.environ.update(_MLFLOW_SERVER_FILE_STORE=uri, _MLFLOW_SERVER_REGISTRY_STORE=uri)
        from mlflow.server.fastapi_app import app
        from mlflow.server.handlers import initialize_backend_stores

        initialize_backend_stores()  # before requests race to do it
        address = f"http://{HOST}:{listener.getsockname()[1]}"
        on_ready(f"{address}/#/experiments/{database.experiment_id}/runs")
        config = uvicorn.Config(app, log_level="error", timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return socket.create_server((HOST, 0))
        raise InputError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def _current_database(folder: Folder) -> Database:
    """Return the folder's own database, caught up, or a copy where that cannot be written."""
    busy = is_held(folder)
    if folder.path and on_local_disk(folder.path) and os.access(folder.path, os.W_OK):
        database = Database(folder.path / DATABASE, disposable=True)
        if not busy:
            with hold(folder):
                copy_folder(folder, database)
            return database
        if database.holds(folder.require_manifest()):
            return database  # the running sweep keeps it up to date
    copy = LocalCopy(folder, upload=False)
    copy_folder(folder, copy, live=busy)
    return copy
