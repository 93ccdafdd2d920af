"""Keeps MLflow up with a running sweep, from a thread that the sweep never waits for."""

import logging
import shlex
import threading
import time
from collections.abc import Iterator

from sweeps.errors import SweepStopped
from sweeps.records import TrialRecord
from sweeps.store import Folder
from sweeps.tracking.destination import check_tracker, choose_sink
from sweeps.tracking.mirror import Mirror
from sweeps.tracking.sink import Sink

_log = logging.getLogger(__name__)

GATHER_SECONDS = 1.0
"""News is gathered for this long, so that a busy sweep pays for few transactions."""
LONGEST_PAUSE_SECONDS = 30.0
PATIENCE_SECONDS = 20.0
"""How long the end of a sweep waits for a tracker that makes no progress."""
HURRY_SECONDS = 2.0
"""How long an interrupted sweep waits at all."""
_LAST_TRIES = 3


class Tracker:
    """The caller holds the folder's lease, and has stored its manifest."""

    def __init__(self, folder: Folder, tracking_uri: str | None = None) -> None:
        self._folder = folder
        self._uri = tracking_uri
        self._sink = choose_sink(folder, tracking_uri)
        self._mirror = Mirror(folder, self._sink)
        self._state = threading.Condition()
        self._news: dict[str, TrialRecord] = {}
        self._asked = self._answered = 0
        """Calls of `flush` and `close` that were made, and that the thread has dealt with."""
        self._closing = self._hurry = self._warned = self._flushed = False
        self._abandoned = False
        """Nobody waits any more, and the lease is about to go: the thread must stop writing."""
        self._error: Exception | None = None
        self._progress = 0.0
        self._ids: dict[str, str] | None = None
        self._thread = threading.Thread(target=self._work, name="tracker", daemon=True)
        self._thread.start()

    def notify(self, trial: TrialRecord) -> None:
        """Note that the trial's record was stored."""
        trial = trial.model_copy(deep=True)
        with self._state:
            self._news[trial.trial_id] = trial
            self._flushed = False

    def flush(self) -> dict[str, str]:
        """Wait until MLflow has caught up, or is found down; store and return its run ids."""
        self._flushed = self._ask()
        if self._ids is None:
            return self._folder.read_mlflow_ids()
        self._folder.write_mlflow_ids(self._ids)
        return self._ids

    def close(self) -> None:
        """Attach the report and policies, end what is RUNNING, and stop.

        Unless it follows a successful `flush`, this takes a moment at most.
        """
        if not self._closing:
            with self._state:
                self._hurry = not self._flushed
                self._closing = True
                self._abandoned = not self._ask()

    def _ask(self) -> bool:
        with self._state:
            self._asked += 1
            self._state.notify_all()
            start = time.monotonic()
            while self._answered < self._asked:
                latest = max(start, self._progress, self._sink.last_answer)
                deadline = start + HURRY_SECONDS if self._hurry else latest + PATIENCE_SECONDS
                if deadline <= time.monotonic():
                    self._warn("there was no time to finish" if self._hurry else "it is silent")
                    return False
                self._state.wait(deadline - time.monotonic())
            if self._error:
                self._warn(_cause(self._error))
            return self._error is None

    def _warn(self, cause: str) -> None:
        if not self._warned:
            self._warned = True
            command = ["explore", "sync", self._folder.location]
            command += ["--tracking-uri", self._uri] if self._uri else []
            _log.warning(
                "MLflow is behind: %s. No result is lost; to catch up, run: %s",
                cause,
                shlex.join(command),
            )

    def _work(self) -> None:
        is_open, failures, tries = False, 0, 0
        while not self._abandoned:
            with self._state:
                asked, closing = self._asked, self._closing
                news, self._news = list(self._news.values()), {}
            waited_for = asked > self._answered
            error = None
            try:
                for _ in self._pass(news if is_open else None, waited_for, closing):
                    if self._abandoned:
                        break
                    self._progress = time.monotonic()
                    if self._hurry and not closing:
                        self._sink.end_running()  # this cannot wait behind a backlog
                        self._mirror.live = False
                is_open, failures = True, 0
            except Exception as caught:  # whatever went wrong, the folder has it all
                _log.debug("MLflow could not be written", exc_info=True)
                error, is_open, failures = caught, False, failures + 1
            with self._state:
                tries += waited_for
                if waited_for and (not error or tries >= _LAST_TRIES or self._hurry):
                    if closing:
                        self._sink.close()
                    self._answered, self._error, tries = asked, error, 0
                    self._state.notify_all()
                    if closing:
                        return
                if tries:
                    self._state.wait(GATHER_SECONDS / 2)
                elif self._asked == self._answered:
                    self._state.wait(
                        min(GATHER_SECONDS * 2 ** min(failures, 9), LONGEST_PAUSE_SECONDS)
                    )

    def _pass(self, news: list[TrialRecord] | None, settle: bool, closing: bool) -> Iterator[None]:
        """Send the news; with None, all that the folder holds."""
        if news is None:
            self._sink.open(self._folder.require_manifest())
            yield
            news = _in_order(self._folder)
        if closing:
            self._mirror.live = False
            if self._hurry:
                self._sink.end_running()
        yield from self._mirror.send(news)
        if settle:
            yield from self._mirror.settle()
            self._ids = _run_ids(self._sink)
        if closing:
            yield from _finish(self._mirror, self._sink)


def sync(folder: Folder, tracking_uri: str | None = None) -> dict[str, str]:
    """Bring MLflow up with a folder whose lease the caller holds; store and return the run ids."""
    check_tracker(tracking_uri)
    ids = copy_folder(folder, choose_sink(folder, tracking_uri))
    folder.write_mlflow_ids(ids)
    return ids


def copy_folder(folder: Folder, sink: Sink, *, live: bool = False) -> dict[str, str]:
    """Bring the sink up with all that the folder holds, and return MLflow's run ids."""
    mirror = Mirror(folder, sink)
    mirror.live = live
    manifest, trials = folder.require_manifest(), _in_order(folder)
    try:
        sink.open(manifest)
        for steps in (mirror.send(trials), mirror.settle(), _finish(mirror, sink)):
            for _ in steps:
                pass
    except Exception as error:
        raise SweepStopped(f"MLflow has not caught up: {_cause(error)}") from error
    finally:
        sink.close()
    return _run_ids(sink)


def _finish(mirror: Mirror, sink: Sink) -> Iterator[None]:
    if not mirror.live:
        sink.end_running()
    yield from mirror.attach_files()
    sink.save()


def _in_order(folder: Folder) -> list[TrialRecord]:
    return sorted(folder.read_trials(), key=lambda trial: (trial.phase != "search", trial.number))


def _run_ids(sink: Sink) -> dict[str, str]:
    return {key: run.id for key, run in sink.stored.items() if "/" in key}


def _cause(error: Exception) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0].rstrip(".")
