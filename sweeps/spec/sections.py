"""The parts of a sweep file that have fixed keys."""

from typing import Literal

from pydantic import Field

from exploration_modules.settings import Settings
from exploration_modules.tasks.base import TaskSpec

FIRST_CONFIRM_SEED = 1_000_000_000
"""Search seeds lie below this, confirmation seeds from it on."""

Sampler = Literal["grid", "random", "tpe"]
Objective = Literal[
    "final_return", "area_under_curve", "steps_to_solve", "first_reward_step", "eval_return"
]


class TaskEntry(TaskSpec):
    """A task in full."""

    name: str | None = Field(None, min_length=1, max_length=200)
    """What tables call it. Default: its id."""
    steps: int | None = Field(None, ge=1, le=10**12)
    """Environment steps per run. Default: the sweep's `steps`."""
    solved: float | None = None
    """A final return above this counts as solved. Default: the task's own threshold."""


class Search(Settings):
    """How each method's settings are searched."""

    sampler: Sampler | None = None
    """Default: `grid` for a method that sweeps only lists and fits in `trials`, else `tpe`."""
    trials: int | None = Field(None, ge=1)
    """The cap on each method's trials. Default: the whole grid, or 20 with a range or sampler."""
    objective: Objective = "final_return"
    """What a trial is judged by, as the mean over its seeds."""
    winner: Literal["per-task", "across-tasks"] = "per-task"
    """Whether a method gets a winning setting for each task, or one for all."""
    prune: bool = False
    """Stop trials that lag clearly behind."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the sampler."""


class Confirm(Settings):
    """How each method's winner is rerun."""

    seeds: int = Field(10, ge=0)
    """Fresh seeds for each winner; 0 turns it off. Default: 10, or as many as `seeds` if more."""


class Evaluate(Settings):
    """Separate episodes after training."""

    episodes: int = Field(0, ge=0)
    """How many; 0 turns it off. Default: 20 with `greedy` or the objective `eval_return`."""
    greedy: bool = False
    """Take the most likely action instead of sampling one."""


class Resources(Settings):
    """What one worker, which trains one pack of runs at a time, reserves."""

    cpus: float = Field(1, gt=0)
    """Cores."""
    gpus: float = Field(0, ge=0, le=1)
    """A GPU or a fraction of one; above 0 the agent trains on CUDA."""
    memory_gb: float = Field(0, ge=0)
    """Memory; 0 reserves none."""
    pack: int | None = Field(None, ge=1)
    """The most runs in one pack. Default: what the agent finds fit for the task."""


class Limits(Settings):
    """When runs are saved and given up on."""

    checkpoint_seconds: float = Field(60, gt=0)
    """Time between checkpoints of a run."""
    hang_seconds: float = Field(600, gt=0)
    """A worker that is silent for this long counts as hung."""
