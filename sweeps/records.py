"""What a sweep folder stores. Every change here is a change of format: see docs/sweep-folder.md."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT_VERSION = 1

Id = Annotated[str, Field(pattern=r"^[\w-]+$")]
"""Ids become file names, so a folder from elsewhere must not hide a path in one."""
Phase = Literal["search", "confirm"]
Status = Literal["finished", "pruned", "failed"]


class RunRecord(BaseModel):
    """One run that has ended: runs/<run_id>.json."""

    run_id: Id
    status: Status
    seed: int
    budget: int
    task: dict[str, Any]
    """The task's id, kwargs and wrappers."""
    settings: dict[str, Any]
    """Flat: `bonus`, the bonus's settings, `agent.algorithm`, and `agent.<name>` for the rest."""
    steps: int = 0
    final_return: float | None = None
    first_reward_step: int | None = None
    area_under_curve: float | None = None
    eval_return: float | None = None
    coverage: int = 0
    regret: float | None = None
    train_seconds: float = 0.0
    restarts: int = 0
    curves: dict[str, list[float | None]] = {}
    visits: list[list[int]] | None = None
    diagnostics: dict[str, float | None] = {}
    error: str | None = None
    """The cause in one line, then the traceback if there is one."""
    ended: float = 0.0
    """Seconds since the epoch."""
    provenance: dict[str, str] = {}
    """Device, precision, compiling, commit and library versions."""

    def steps_to_solve(self, threshold: float | None) -> int | None:
        """Return the first step of the curve at which the return is above the threshold."""
        if threshold is None:
            return None
        points = zip(self.curves.get("step", ()), self.curves.get("return", ()), strict=True)
        above = (step for step, value in points if value is not None and value > threshold)
        return int(next(above, None) or 0) or None


class TrialRecord(BaseModel):
    """One setting of one method over several seeds: trials/<trial_id>.json."""

    trial_id: Id
    search_id: str
    """Names a method on its task, with all that is not swept; trials of one search compete."""
    number: int
    """Counts from 0 within the search and phase."""
    phase: Phase
    method: str
    point: dict[str, Any]
    """The swept settings' values."""
    runs: dict[str, list[Id]]
    """Run ids by task name, in the order of the seeds."""
    state: Literal["running"] | Status = "running"
    value: float | None = None
    """The objective's mean over the runs."""
    error: str | None = None
    """Why the trial has no runs: its swept values do not fit together."""
    winner: bool = False
    """True for the search's best trial, and for its confirmation."""
    superseded: bool = False
    """True once the sweep file, or the search's winner, has moved on from this trial."""


class Manifest(BaseModel):
    """The sweep as it was last run: sweep.json."""

    format: int = FORMAT_VERSION
    sweep_id: Id
    """Random, and fixed when the folder is made."""
    sweep: dict[str, Any]
    """The resolved sweep, as `explore check --json` prints it."""
    defaults: dict[str, Any]
    """The defaults that the folder was made with."""
    planned_runs: int = 0
    complete: bool = False
