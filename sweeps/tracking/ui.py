"""MLflow's pages for one sweep folder, served on loopback by this process."""

import logging
import os
import socket
from collections.abc import Callable

from flask import Flask
from sqlalchemy import URL
from werkzeug.serving import make_server

from sweeps.errors import InputError
from sweeps.store import Folder
from sweeps.store.lease import hold, is_held
from sweeps.store.mounts import on_local_disk
from sweeps.tracking.database import ARTIFACTS, DATABASE, Database, LocalCopy
from sweeps.tracking.tracker import copy_folder
from sweeps.tracking.views import FIRST_VIEW

HOST = "127.0.0.1"
USUAL_PORT = 5000
# Left alone, the pages open on language models, beside an assistant that is not served here.
_LANDING = """<!doctype html><script>
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
location.replace("{runs}");
</script>"""


def serve(folder: Folder, port: int | None, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` is given the address of the sweep's runs."""
    folder.require_manifest()
    with _listen(port) as listener:
        database = _current_database(folder)
        server = make_server(HOST, 0, _app(database), threaded=True, fd=listener.fileno())
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        on_ready(f"http://{HOST}:{listener.getsockname()[1]}/sweep")
        server.serve_forever()


def _app(database: Database) -> Flask:
    """Return MLflow's tracking pages and API, without its gateway, jobs and assistant."""
    uri = URL.create("sqlite", database=str(database.path)).render_as_string()
    # What `mlflow server` tells its workers. That command starts several processes besides.
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
        MLFLOW_ENABLE_AI_GATEWAY="false",
        MLFLOW_LOGGING_LEVEL=os.environ.get("MLFLOW_LOGGING_LEVEL", "CRITICAL"),
        _MLFLOW_SERVER_FILE_STORE=uri,
        _MLFLOW_SERVER_REGISTRY_STORE=uri,
        _MLFLOW_SERVER_ARTIFACT_ROOT=(database.path.parent / ARTIFACTS).as_uri(),
    )
    from mlflow.server import app
    from mlflow.server.handlers import initialize_backend_stores

    initialize_backend_stores()  # before requests race to do it
    runs = f"/#/experiments/{database.experiment_id}/runs?viewStateShareKey={FIRST_VIEW}"
    app.add_url_rule("/sweep", "sweep", lambda: _LANDING.format(runs=runs))
    return app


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
