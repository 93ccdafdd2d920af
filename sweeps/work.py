"""What the search hands to the runner, and hears back."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol

from exploration_modules.training import RunSetup
from sweeps.records import RunRecord


@dataclass(frozen=True)
class Job:
    """A run to train."""

    run_id: str
    setup: RunSetup
    blank: RunRecord
    """The run's record, less what training will measure."""
    shape: Hashable
    """Jobs of equal shape can share a pack."""
    pack_limit: int
    rungs: tuple[int, ...] = ()
    """Steps at which the search wants to see the run, to judge whether to prune it."""


class JobSource(Protocol):
    @property
    def done(self) -> bool:
        """Whether every run has ended and no more will come."""

    @property
    def hopeless(self) -> bool:
        """Whether runs are left, and so many have failed that those will most likely fail too."""

    def next_jobs(self) -> list[Job] | None:
        """Return the next trial's jobs, or None if no trial can start until more runs end."""

    def run_reached_rung(self, run: RunRecord) -> None:
        """Hear what a run has measured so far."""

    def run_ended(self, run: RunRecord) -> None:
        """Hear of a run that is now stored."""

    def take_pruned(self) -> set[str]:
        """Return the ids of the jobs that have become needless since the last call."""
