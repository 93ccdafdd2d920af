"""Turns a tracking URI into the place that is written to."""

import os
from pathlib import Path
from urllib.parse import urlsplit

from sweeps.errors import InputError
from sweeps.store.files import Files
from sweeps.store.mounts import on_local_disk
from sweeps.tracking.database import DATABASE, Database, LocalCopy
from sweeps.tracking.server import Server, ServerError
from sweeps.tracking.sink import Sink

_SQLITE = "sqlite:///"
_CREDENTIALS = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"


def choose_sink(folder: Files, tracking_uri: str | None) -> Sink:
    if tracking_uri is not None:
        return _named_sink(tracking_uri)
    if folder.path and on_local_disk(folder.path):
        return Database(folder.path / DATABASE, disposable=True)
    return LocalCopy(folder, upload=True)


def check_tracker(tracking_uri: str | None) -> None:
    """Raise InputError if the tracker cannot be used: a server that is down or refuses, say."""
    sink = None if tracking_uri is None else _named_sink(tracking_uri)
    if isinstance(sink, Server):
        try:
            sink.request("experiments/search", seconds=15, max_results=1)
        except ServerError as error:
            advice = f". Set {_CREDENTIALS}" if error.status in (401, 403) else ""
            raise InputError(f"cannot use MLflow at {tracking_uri}: {error}{advice}") from None


def check_tracking_uri(uri: str) -> None:
    """Raise InputError if the URI is malformed or holds a secret, which no message repeats."""
    if uri.startswith(_SQLITE):
        return
    if not uri.lower().startswith(("http://", "https://")):
        raise InputError(
            "the tracking URI must be an MLflow server's, like http://HOST:5000, or sqlite:///FILE"
        )
    if any(mark in uri for mark in "@?#"):
        raise InputError(
            f"the tracking URI must hold no credentials and no query. Set {_CREDENTIALS} instead"
        )
    try:
        urlsplit(uri).port  # noqa: B018
    except ValueError:
        raise InputError("the tracking URI's host or port is not valid") from None


def _named_sink(uri: str) -> Sink:
    check_tracking_uri(uri)
    if not uri.startswith(_SQLITE):
        return Server(uri)
    path = Path(uri.removeprefix(_SQLITE)).expanduser().resolve()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if path.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write an MLflow database at {path}")
    if not on_local_disk(path):
        raise InputError(f"{path} is on a network file system, where SQLite can be corrupted")
    return Database(path, disposable=False)
