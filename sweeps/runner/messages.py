"""What passes between the driver and a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sweeps.records import RunRecord
from sweeps.runner.requirements import Requirements
from sweeps.spec.sections import Evaluate
from sweeps.store import Folder
from sweeps.work import Job


@dataclass(frozen=True)
class Briefing:
    """What a worker is told once, when it starts."""

    folder: Folder
    home: str
    sources: Mapping[str, bytes]
    """The user's source files as they were when the sweep began, by path relative to `home`."""
    device: str
    evaluate: Evaluate
    checkpoint_seconds: float
    requirements: Requirements | None = None
    """On a cluster, what the worker checks of its machine before it trains."""


@dataclass
class Orders:
    """What a worker is told before each stretch of work."""

    jobs: list[Job] = field(default_factory=list)
    """A new pack, for a worker that has none."""
    pruned: set[str] = field(default_factory=set)
    seconds: float = 1.0
    """How long to work, or to wait if there is no work, before reporting."""
    leave: bool = False
    """Checkpoint what is in training, and end."""


@dataclass
class Report:
    """What a worker says after each stretch of work."""

    ended: list[RunRecord] = field(default_factory=list)
    """These runs are now stored."""
    at_rung: list[RunRecord] = field(default_factory=list)
    progress: float = 0.0
    """The sum, over the runs still in training, of the share of its budget that each has used."""
    split: bool = False
    """The pack failed and the culprit is unknown: its remaining runs must be trained singly."""
    fatal: str | None = None
    """Why no run can be trained or stored. The runs are not at fault."""
