"""What a sweep will cost, from a few seconds of training each method on each task."""

import math
import pickle
import time
from dataclasses import dataclass

from exploration_modules.agents import settings_class
from exploration_modules.recorder import CURVE_POINTS
from exploration_modules.settings import import_object
from exploration_modules.training import Pack
from sweeps.errors import InputError
from sweeps.spec.resolved import Method, Sweep, Task

SECONDS_PER_TRIAL = 1.0
_BYTES_PER_RUN = 12_000
_BYTES_PER_POINT = 300
"""What a run's settings, and each point of its curves, take in its record and in MLflow."""


@dataclass(frozen=True)
class Cost:
    """Of all one method's runs on one task, if none is pruned."""

    task: str
    method: str
    runs: int
    steps_per_second: float
    """Of one worker, summed over its pack."""
    core_hours: float
    stored_bytes: int
    checkpoint_bytes: int
    """Of one worker's pack, so far; a table of counts or a replay buffer will grow."""


def estimate(sweep: Sweep) -> list[Cost]:
    """Train in this process, with a worker's threads, and store nothing."""
    import torch

    if sweep.resources.gpus and not torch.cuda.is_available():
        raise InputError("the sweep asks for a GPU, so it can only be timed on a machine with one")
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, int(sweep.resources.cpus)))
    try:
        costs = (_cost(sweep, task, method) for task in sweep.tasks for method in sweep.methods)
        return [cost for cost in costs if cost]
    finally:
        torch.set_num_threads(threads)


def _cost(sweep: Sweep, task: Task, method: Method) -> Cost | None:
    searched = 0 if task.held_out else sweep.plan(method)[1] * len(sweep.seeds)
    runs = searched + sweep.confirm.seeds
    if not runs:
        return None
    point = next(method.pairings())
    first = method.setup(task, point, 0)
    kind = settings_class(first.algorithm)
    size = min(runs, sweep.resources.pack or kind.model_validate(first.agent).pack_limit(task.info))
    setups = [method.setup(task, point, seed) for seed in range(size)]
    device = "cuda" if sweep.resources.gpus else "cpu"
    pack: Pack = import_object(kind.pack)(setups, [None] * size, device)
    try:
        rate = _steps_per_second(pack, warmup=first.agent.get("warmup", 0))
        if error := next((member.error for member in pack.members if member.error), None):
            raise InputError(f"{method.name} fails on {task.name}: {error.splitlines()[0]}")
        policy = sum(array.nbytes for array in (pack.policy(0) or {}).values())
        curves = len(pack.members[0].recorder.outcome().curves) - 1
        checkpoint = len(pickle.dumps(pack.get_state(0)))
    finally:
        pack.close()
    record = _BYTES_PER_RUN + _BYTES_PER_POINT * curves * min(CURVE_POINTS, task.steps)
    return Cost(
        task=task.name,
        method=method.name,
        runs=runs,
        steps_per_second=rate,
        core_hours=runs * task.steps / rate * sweep.resources.cpus / 3600,
        stored_bytes=runs * (record + policy) + sweep.confirm.seeds * policy,
        checkpoint_bytes=size * checkpoint,
    )


def _steps_per_second(pack: Pack, warmup: int) -> float:
    """Return the rate after the first iteration, and after a replay buffer has filled."""
    recorders = [member.recorder for member in pack.members]
    marks = [(0, 0.0)]
    deadline = math.inf
    while any(member.training for member in pack.members) and time.monotonic() < deadline:
        pack.step()
        marks.append((sum(r.steps for r in recorders), sum(r.train_seconds for r in recorders)))
        if deadline == math.inf and recorders[0].steps > warmup and len(marks) > 2:
            deadline, marks = time.monotonic() + SECONDS_PER_TRIAL, marks[-2:]
    (steps_before, seconds_before), (steps, seconds) = marks[0], marks[-1]
    return (steps - steps_before) / max(seconds - seconds_before, 1e-9)
