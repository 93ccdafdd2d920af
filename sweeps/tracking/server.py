"""Writes a sweep to an MLflow server, with whatever credentials MLflow finds in the environment.

MLflow's client repeats a request whose answer was lost, which creates a run twice. Here nothing is
repeated: after an error the experiment is read again, and only what is missing is sent.
"""

import math
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from sweeps.records import Manifest
from sweeps.tracking import sink
from sweeps.tracking.entries import Entry
from sweeps.tracking.sink import Sink, Stored

_CONNECTIONS = 4
_CONNECT_SECONDS, _ANSWER_SECONDS = 5, 60
_PAGE = 500
_LIMITS = {"params": 100, "metrics": 800, "tags": 100}  # a request holds 1,000 items at most


class ServerError(OSError):
    """A request failed. The message holds no credential."""

    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class Server(Sink):
    def __init__(self, uri: str) -> None:
        self._uri = uri.rstrip("/")

    def request(
        self, endpoint: str, method: str = "POST", seconds: float = _ANSWER_SECONDS, **body: Any
    ) -> Any:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # read when mlflow is imported
        from mlflow.exceptions import MlflowException
        from mlflow.utils.credentials import get_default_host_creds
        from mlflow.utils.rest_utils import http_request

        try:
            response = http_request(
                get_default_host_creds(self._uri),
                f"/api/2.0/mlflow/{endpoint}",
                method,
                max_retries=0,
                raise_on_status=False,
                timeout=(_CONNECT_SECONDS, seconds),
                **{"params" if method == "GET" else "json": body},
            )
        except MlflowException as error:
            # Only the kind of error is kept: its text can quote a header, and so a token.
            cause = type(error.__context__ or error).__name__
            raise ServerError(f"it does not answer ({cause})") from None
        is_json = "json" in response.headers.get("Content-Type", "")
        if not response.ok:
            code = response.json().get("error_code", "") if is_json else ""
            message = f"it answers {response.status_code} {code or response.reason}"
            raise ServerError(message, response.status_code, code)
        if not is_json:
            raise ServerError("it answers, but not as an MLflow server does")
        self.last_answer = time.monotonic()
        return response.json()

    def open(self, manifest: Manifest) -> None:
        self.experiment_id = self._open_experiment(manifest)
        self.stored = {}
        twins = []
        for run in self._runs():
            info = run["info"]
            tags = {tag["key"]: tag.get("value", "") for tag in run["data"].get("tags", [])}
            if key := tags.get(sink.KEY_TAG):
                own = (tags.get(name, "") for name in sink.STORED_TAGS)
                new = Stored(info["run_id"], info["status"], *own)
                old = self.stored.setdefault(key, new)
                if old.id != new.id:  # a request that had timed out went through after all
                    twin, self.stored[key] = sorted([old, new], key=lambda run: run.whole)
                    twins.append(twin.id)
        for run_id in twins:
            self.request("runs/delete", run_id=run_id)

    def _open_experiment(self, manifest: Manifest) -> str:
        for name in sink.experiment_names(manifest):
            if found := self._find_experiment(manifest.sweep_id):
                return found
            try:
                tags = _pairs(sink.experiment_tags(manifest))
                return self.request("experiments/create", name=name, tags=tags)["experiment_id"]
            except ServerError as error:
                if error.code != "RESOURCE_ALREADY_EXISTS":
                    raise
        raise ServerError("the experiment's name is taken")

    def _find_experiment(self, sweep_id: str) -> str | None:
        found = self.request(
            "experiments/search",
            filter=f"tags.`{sink.SWEEP_TAG}` = '{sweep_id}'",
            view_type="ALL",
            max_results=_PAGE,
        ).get("experiments")
        if not found:
            return None
        if found[0]["lifecycle_stage"] != "active":
            self.request("experiments/restore", experiment_id=found[0]["experiment_id"])
        return found[0]["experiment_id"]

    def _runs(self) -> Iterator[Any]:
        page: dict[str, Any] = {}
        while True:
            answer = self.request(
                "runs/search", experiment_ids=[self.experiment_id], max_results=_PAGE, **page
            )
            yield from answer.get("runs", [])
            if not answer.get("next_page_token"):
                return
            page = {"page_token": answer["next_page_token"]}

    def put(self, entries: Sequence[Entry]) -> None:
        waiting = {entry.key: entry for entry in entries}
        with ThreadPool(_CONNECTIONS) as pool:  # its threads, unlike an executor's, never hold exit
            while waiting:
                ready = [entry for entry in waiting.values() if entry.parent not in waiting]
                pool.map(self._put, [entry for entry in ready if not self.is_current(entry)])
                for entry in ready:
                    del waiting[entry.key]

    def _put(self, entry: Entry) -> None:
        old = self.stored.get(entry.key)
        if old and old.data and entry.data not in ("", old.data):
            # A server can change neither a setting nor a point, so the run gives way to a new one.
            self.remove(entry.key)
            old = None
        parent = {sink.PARENT_TAG: self.parent_id(entry)} if entry.parent else {}
        # The hash of the data goes before the data, and the hash of the whole after everything.
        if old is None:
            created = self.request(
                "runs/create",
                experiment_id=self.experiment_id,
                run_name=entry.name,
                start_time=entry.started or sink.now(),
                tags=_pairs({sink.KEY_TAG: entry.key, sink.DATA_TAG: entry.data} | parent),
            )
            old = Stored(created["run"]["info"]["run_id"], "RUNNING", data=entry.data)
        elif entry.data and not old.data:
            self._log(old.id, tags=_pairs({sink.DATA_TAG: entry.data}))
        tags = {**entry.tags, **parent, sink.NAME_TAG: entry.name, sink.WHOLE_TAG: entry.whole}
        # The server drops a point that it already has, since time stamps come from the folder.
        self._log(old.id, params=_pairs(entry.params), metrics=_points(entry), tags=_pairs(tags))
        if old.status != entry.status:
            self._set_status(old.id, entry.status, entry.started and entry.ended)
        self.stored[entry.key] = Stored(
            old.id,
            entry.status,
            self.parent_id(entry),
            entry.data or old.data,
            entry.whole,
            old.files,
        )

    def _log(self, run_id: str, **items: list[Any]) -> None:
        """Send the items in as few requests as fit, the last tag in the last."""
        count = max(math.ceil(len(values) / _LIMITS[kind]) for kind, values in items.items())
        for left in reversed(range(count)):
            batch = {
                kind: values[::-1][left * _LIMITS[kind] : (left + 1) * _LIMITS[kind]][::-1]
                for kind, values in items.items()
            }
            self.request("runs/log-batch", "POST", _ANSWER_SECONDS, run_id=run_id, **batch)

    def _set_status(self, run_id: str, status: str, ended: int | None = None) -> None:
        end: dict[str, Any] = {} if status == "RUNNING" else {"end_time": ended or sink.now()}
        self.request("runs/update", run_id=run_id, status=status, **end)

    def remove(self, key: str) -> None:
        self.request("runs/delete", run_id=self.stored.pop(key).id)

    def attach(self, key: str, files: Mapping[str, bytes], version: str) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        stored = self.stored[key]
        uri = self.request("runs/get", "GET", run_id=stored.id)["run"]["info"]["artifact_uri"]
        repository = get_artifact_repository(uri, tracking_uri=self._uri)
        with tempfile.TemporaryDirectory() as scratch:
            for name, content in files.items():
                path = Path(scratch, Path(name).name)
                path.write_bytes(content)
                try:
                    repository.log_artifact(str(path), name.rpartition("/")[0] or None)
                except Exception as error:  # the text can hold a signed address
                    raise ServerError(f"it takes no artifacts ({type(error).__name__})") from None
                self.last_answer = time.monotonic()
        self._log(stored.id, tags=_pairs({sink.FILES_TAG: version}))
        self.stored[key] = stored._replace(files=version)

    def end_running(self) -> None:
        def end(key: str) -> None:
            self._set_status(self.stored[key].id, "KILLED")
            self.stored[key] = self.stored[key]._replace(status="KILLED")

        with ThreadPool(_CONNECTIONS) as pool:
            pool.map(end, [key for key, run in self.stored.items() if run.status == "RUNNING"])


def _pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in values.items()]


def _points(entry: Entry) -> list[dict[str, Any]]:
    return [
        {
            "key": name,
            "value": value if math.isfinite(value) else "NaN",
            "timestamp": entry.ended,
            "step": step,
        }
        for name, points in entry.metrics.items()
        for step, value in points
    ]
