"""What a place that stores MLflow runs must offer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sweeps.records import Manifest
from sweeps.tracking.entries import Entry
from sweeps.tracking.views import view_tags

SWEEP_TAG = "explore.sweep"
KEY_TAG = "explore.key"
DATA_TAG = "explore.data"
WHOLE_TAG = "explore.whole"
FILES_TAG = "explore.files"
PARENT_TAG = "mlflow.parentRunId"
NAME_TAG = "mlflow.runName"
STORED_TAGS = (PARENT_TAG, DATA_TAG, WHOLE_TAG, FILES_TAG)


class Stored(NamedTuple):
    """What MLflow holds of an entry. The fields after `status` are `STORED_TAGS`."""

    id: str
    status: str
    parent: str = ""
    data: str = ""
    whole: str = ""
    files: str = ""


class Sink(ABC):
    """One sweep's experiment. After any exception, `open` it again before going on.

    All state is read back from MLflow itself, so no crash can make the two disagree.
    """

    stored: dict[str, Stored]
    """By the entry's key."""
    experiment_id: str
    last_answer = 0.0
    """When, by `time.monotonic`, a server last answered."""

    @abstractmethod
    def open(self, manifest: Manifest) -> None:
        """Find or create the experiment, and fill `stored`."""

    @abstractmethod
    def put(self, entries: Sequence[Entry]) -> None:
        """Create or update the entries that differ. Parents come before their children."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """Mark the entry as deleted, which MLflow can undo."""

    @abstractmethod
    def attach(self, key: str, files: Mapping[str, bytes], version: str) -> None:
        """Store the files as the entry's artifacts, then `version` as its `files`."""

    @abstractmethod
    def end_running(self) -> None:
        """Mark whatever is RUNNING as KILLED."""

    def save(self) -> None:  # noqa: B027
        """Hand over what was written, if it was written to a copy."""

    def close(self) -> None:  # noqa: B027
        """Release what `open` took."""

    def parent_id(self, entry: Entry) -> str:
        return self.stored[entry.parent].id if entry.parent else ""

    def is_current(self, entry: Entry) -> bool:
        old = self.stored.get(entry.key)
        wanted = entry.status, entry.whole, self.parent_id(entry)
        return old is not None and (old.status, old.whole, old.parent) == wanted


def experiment_names(manifest: Manifest) -> tuple[str, str]:
    """Return the sweep's name, and the one to use if another sweep has taken that."""
    name = str(manifest.sweep["name"])[:200]
    return name, f"{name} ({manifest.sweep_id[:8]})"


def experiment_tags(manifest: Manifest) -> dict[str, str]:
    # Without its kind, MLflow's pages ask whether the experiment is about language models.
    kind = {"mlflow.experimentKind": "custom_model_development"}
    return {SWEEP_TAG: manifest.sweep_id} | kind | view_tags(now())


def now() -> int:
    return round(time.time() * 1000)
