"""Sorts the runs of one or more sweeps by task and method, and picks each one's headline runs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sweeps.analysis.estimates import Floats
from sweeps.records import RunRecord
from sweeps.result import SweepResult


@dataclass(frozen=True)
class Measure:
    """Something that methods are judged by."""

    key: str
    label: str
    is_time: bool = False

    @property
    def sign(self) -> int:
        """1 if more is better, else -1."""
        return -1 if self.is_time or self.key == "regret" else 1

    def values(self, runs: Sequence[RunRecord], task: Task) -> Floats:
        """Return a value per run: NaN unless it finished, and infinity for a time never reached."""
        values = np.full(len(runs), np.nan)
        for index, run in enumerate(runs):
            if run.status != "finished":
                continue
            solving = self.key == "steps_to_solve"
            value = run.steps_to_solve(task.solved) if solving else getattr(run, self.key)
            if value is not None or self.is_time:
                values[index] = np.inf if value is None else value
        return values

    def capped(self, runs: Sequence[RunRecord], task: Task) -> Floats:
        """Return `values`, with a time never reached put just past the budget."""
        values = self.values(runs, task)
        return np.minimum(values, task.steps + 1) if self.is_time else values

    def scores(self, runs: Sequence[RunRecord], task: Task) -> Floats:
        """Return `capped`, signed so that higher is better."""
        return self.capped(runs, task) * self.sign


FINAL_RETURN = Measure("final_return", "final return")
FIRST_REWARD = Measure("first_reward_step", "time to first reward", is_time=True)
REGRET = Measure("regret", "regret")
OBJECTIVES = {
    measure.key: measure
    for measure in (
        FINAL_RETURN,
        FIRST_REWARD,
        Measure("area_under_curve", "area under the curve"),
        Measure("steps_to_solve", "time to solve", is_time=True),
        Measure("eval_return", "evaluation return"),
    )
}


def known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def average(values: Floats) -> float:
    """Return the mean of the values that are known, or NaN."""
    return float(known(values).mean()) if known(values).size else np.nan


@dataclass
class Trial:
    """One setting of one method on one task, with those of its runs that have ended."""

    number: int
    phase: str
    state: str
    winner: bool
    point: Mapping[str, Any]
    error: str | None
    runs: list[RunRecord]

    @property
    def finished(self) -> list[RunRecord]:
        return [run for run in self.runs if run.status == "finished"]


@dataclass
class Entry:
    """One method on one task."""

    name: str
    sweep: str
    bonus: str
    algorithm: str
    space: Mapping[str, Mapping[str, Any]]
    provisional: bool
    """True while its sweep is unfinished."""
    search: list[Trial]
    confirmation: Trial | None
    best: Trial | None = None
    """The search's winner, or its best trial so far."""
    headline: Trial | None = None
    """The trial that its figures come from."""

    @property
    def runs(self) -> list[RunRecord]:
        return self.headline.runs if self.headline else []

    @property
    def finished(self) -> list[RunRecord]:
        return self.headline.finished if self.headline else []

    @property
    def failed(self) -> int:
        return sum(run.status == "failed" for run in self.runs)

    @property
    def point(self) -> Mapping[str, Any]:
        return self.headline.point if self.headline else {}

    @property
    def optimistic(self) -> bool:
        return self.headline is not None and self.headline.phase == "search"

    @property
    def trials(self) -> list[Trial]:
        return self.search + ([self.confirmation] if self.confirmation else [])


@dataclass
class Task:
    name: str
    steps: int
    solved: float | None
    held_out: bool
    map_labels: Sequence[str]
    entries: list[Entry] = field(default_factory=list)

    @property
    def all_runs(self) -> list[RunRecord]:
        return [run for entry in self.entries for trial in entry.trials for run in trial.runs]

    @property
    def has_regret(self) -> bool:
        return any(run.regret is not None for entry in self.entries for run in entry.finished)


def objective_of(results: Sequence[SweepResult]) -> Measure:
    """Return what the sweeps searched for; the final return if they differ."""
    keys = {result.sweep["search"]["objective"] for result in results}
    return OBJECTIVES[keys.pop()] if len(keys) == 1 else FINAL_RETURN


def _trials(result: SweepResult) -> dict[tuple[str, str], list[Trial]]:
    runs = defaultdict(list)
    columns = (result.runs[name].tolist() for name in ("trial_id", "task", "run_id"))
    for trial_id, task, run_id in zip(*columns, strict=True):
        runs[trial_id, task].append(result.records[run_id])
    trials = defaultdict(list)
    for row in result.trials.to_dict("records"):
        error = row["error"] if isinstance(row["error"], str) else None
        described = (row[name] for name in ("trial", "phase", "state", "winner", "point"))
        trial = Trial(*described, error=error, runs=runs[row["trial_id"], row["task"]])  # type: ignore[misc]
        trials[row["task"], row["method"]].append(trial)
    return trials


def _entry(
    result: SweepResult, sweep: str, task: Task, method: Mapping[str, Any], trials: list[Trial]
) -> Entry:
    entry = Entry(
        name=method["name"],
        sweep=sweep,
        bonus=method["bonus"],
        algorithm=method["algorithm"],
        space=method["space"],
        provisional=not result.complete,
        search=[trial for trial in trials if trial.phase == "search"],
        confirmation=next((trial for trial in trials if trial.phase == "confirm"), None),
    )
    objective = objective_of([result])
    entry.best = max(
        (trial for trial in entry.search if trial.finished),
        key=lambda trial: (
            trial.winner,
            trial.state == "finished",
            average(objective.scores(trial.runs, task)),
        ),
        default=None,
    )
    if entry.confirmation and entry.confirmation.runs:
        entry.headline = entry.confirmation
    elif entry.provisional or not result.sweep["confirm"]["seeds"]:
        entry.headline = entry.best
    return entry


def _numbered(names: Sequence[str]) -> list[str]:
    """Return the names, with a number after each that is repeated."""
    return [
        f"{name} {names[: index + 1].count(name)}" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def gather(results: Sequence[SweepResult]) -> list[Task]:
    """Return the tasks with their entries. Sweeps share a task if they define it alike."""
    tasks: dict[str, tuple[str, Task]] = {}
    for result, sweep in zip(results, _numbered([r.name for r in results]), strict=True):
        trials = _trials(result)
        for spec in result.sweep["tasks"]:
            fields = ("name", "steps", "solved", "held_out", "map_labels")
            identity = repr([spec[name] for name in (*fields, "id", "kwargs", "wrappers")])
            _, task = tasks.setdefault(identity, (sweep, Task(*(spec[name] for name in fields))))
            for method in result.sweep["methods"]:
                entry = _entry(result, sweep, task, method, trials[spec["name"], method["name"]])
                # The same runs in two folders are one piece of evidence, not two rivals.
                if not any(_same(entry, other) for other in task.entries):
                    task.entries.append(entry)
    task_names = Counter(task.name for _, task in tasks.values())
    clashes = {
        name
        for _, task in tasks.values()
        for name, count in Counter(entry.name for entry in task.entries).items()
        if count > 1
    }
    for sweep, task in tasks.values():
        if task_names[task.name] > 1:
            task.name += f" ({sweep})"
        for entry in task.entries:
            if entry.name in clashes:
                entry.name += f" ({entry.sweep})"
    return [task for _, task in tasks.values()]


def _same(entry: Entry, other: Entry) -> bool:
    return entry.name == other.name and (
        [run.run_id for run in entry.runs] == [run.run_id for run in other.runs]
    )
