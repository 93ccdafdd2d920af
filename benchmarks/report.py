"""Times `sweeps.load` and the report on made-up sweep folders, in CPU seconds.

python -m benchmarks.report
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sweeps.records import Manifest, Phase, RunRecord, TrialRecord
from sweeps.store import Folder

STEPS = 200_000
GRID = {"function": ["mbie-eb", "beb", "ucb"], "scale": [0.01, 0.1, 1.0]}

Edit = Callable[[RunRecord, TrialRecord], None]


def _run(rng: np.random.Generator, skill: float, **fields: Any) -> RunRecord:
    """Return a run that finds the goal after about STEPS / skill steps, then learns to reach it."""
    steps = np.arange(1, 51) * STEPS // 50
    found = int(rng.exponential(STEPS / skill)) + 1 if skill else STEPS + 1
    returns = np.clip((steps - found) / 60_000, 0, rng.uniform(0.9, 1))
    coverage = np.round(300 * (1 - np.exp(-steps * (1 + skill) / 400_000)))
    curves = {"step": steps, "return": returns, "reward": returns / 120, "coverage": coverage}
    if "scale" in fields["settings"]:
        curves["bonus"] = fields["settings"]["scale"] / np.sqrt(steps / 100)
    distance = np.hypot(*(np.indices((20, 20)) - 9.5))
    return RunRecord(
        status="finished",
        budget=STEPS,
        steps=STEPS,
        final_return=returns[-5:].mean(),
        first_reward_step=found if found <= STEPS else None,
        area_under_curve=returns.mean(),
        coverage=coverage[-1],
        train_seconds=1.0,
        curves={name: curve.tolist() for name, curve in curves.items()},
        visits=rng.poisson(3000 * np.exp(-distance * 3 / (2 + skill) ** 0.5)).tolist(),
        **fields,
    )


def made_up_sweep(
    path: Path,
    skills: Mapping[str, float],
    *,
    tasks: Sequence[str] = ("Valley-v0",),
    held_out: Sequence[str] = (),
    baselines: Sequence[str] = ("baseline",),
    grid: Mapping[str, Sequence[Any]] = GRID,
    seeds: int = 3,
    confirm: int = 10,
    objective: str = "final_return",
    solved: float | None = 0.5,
    complete: bool = True,
    edit: Edit = lambda run, trial: None,
) -> Folder:
    """Write a sweep folder without training. Each method's best point is its grid's middle."""
    folder, rng, ids = Folder(path), np.random.default_rng(0), itertools.count()
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    middle = points[len(points) // 2]
    space = {name: {"kind": "choice", "values": list(values)} for name, values in grid.items()}
    bonuses = {name: "none" if name in baselines else "simhash" for name in skills}

    def trial(task: str, method: str, phase: Phase, number: int, point: dict[str, Any]) -> None:
        best = point in (middle, {})
        run_seeds = range(seeds) if phase == "search" else range(10**9, 10**9 + confirm)
        record = TrialRecord(
            trial_id=f"{path.name}-{next(ids)}",
            search_id="made-up",
            number=number,
            phase=phase,
            method=method,
            point=point,
            runs={task: [f"{path.name}-{next(ids)}" for _ in run_seeds]},
            state="finished",
            winner=best,
        )
        settings = {"bonus": bonuses[method], **point, "agent.algorithm": "ppo"}
        for seed, run_id in zip(run_seeds, record.runs[task], strict=True):
            skill = skills[method] / (1 if best else 4)
            run = _run(rng, skill, run_id=run_id, seed=seed, task={"id": task}, settings=settings)
            edit(run, record)
            folder.write_run(run)
        folder.write_trial(record)

    for task, method in itertools.product([*tasks, *held_out], skills):
        plain = method in baselines
        searched = [] if task in held_out or (plain and confirm) else [{}] if plain else points
        for number, point in enumerate(searched):
            trial(task, method, "search", number, point)
        if confirm:
            trial(task, method, "confirm", 0, {} if plain else middle)
    task_fields = {"kwargs": {}, "wrappers": [], "steps": STEPS, "solved": solved}
    sweep = {
        "name": path.name,
        "tasks": [
            {"name": task, "id": task, "held_out": task in held_out, "map_labels": ["x", "y"]}
            | task_fields
            for task in [*tasks, *held_out]
        ],
        "methods": [
            {"name": name, "bonus": bonus, "algorithm": "ppo", "space": {} if plain else space}
            for name, bonus in bonuses.items()
            for plain in [name in baselines]
        ],
        "search": {"objective": objective},
        "confirm": {"seeds": confirm},
    }
    runs = len(folder.run_ids())
    folder.write_manifest(
        Manifest(sweep_id="0", sweep=sweep, defaults={}, planned_runs=runs, complete=complete)
    )
    return folder


def _measure(path: str) -> None:
    """Runs in a fresh process, so that imports count."""
    import sweeps

    result = sweeps.load(path)
    loaded = time.process_time()
    from sweeps.report import write_report

    write_report([result], Path(path, "report"))
    report = time.process_time() - loaded
    size = Path(path, "report", "index.html").stat().st_size / 1e6
    print(f"{len(result.runs):6} runs: load {loaded:.1f} s, report {report:.1f} s, {size:.1f} MB")


def main() -> None:
    skills = {"baseline": 0.8, "count": 14, "simhash": 14, "pseudo-count": 12, "rnd": 6}
    shapes: dict[str, dict[str, Any]] = {
        "1 task, 4 seeds": {"seeds": 4},
        "1 task, 250 seeds": {"seeds": 250, "confirm": 250},
        "20 tasks, 12 seeds": {"seeds": 12, "confirm": 14, "tasks": list(map(str, range(20)))},
        "100 tasks, 2 seeds": {"seeds": 2, "confirm": 6, "tasks": list(map(str, range(100)))},
    }
    for label, shape in shapes.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = made_up_sweep(Path(scratch, "sweep"), skills, **shape)
            print(f"{label:20}", end="", flush=True)
            subprocess.run([sys.executable, "-m", "benchmarks.report", folder.location], check=True)


if __name__ == "__main__":
    _measure(sys.argv[1]) if sys.argv[1:] else main()
