"""Warnings about a task's runs, in plain words, each with what to do about it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweeps.records import RunRecord
from sweeps.report import words
from sweeps.report.entries import FINAL_RETURN, FIRST_REWARD, Entry, Task, average

EDGE = 0.1
"""A value within this share of a range's end is on its edge."""
DROWNING = 10
"""A bonus this many times the best setting's task reward drowns it, unless every run is solved."""
FINE_SHARE = 0.5
"""A hash is too fine if more than this share of steps lands in a cell never seen before."""
COARSE_CELLS = 16
"""A hash is too coarse with fewer cells than this and under a quarter of the states' coverage."""


@dataclass(frozen=True)
class Caution:
    title: str
    cases: list[str]
    advice: str


def cautions(task: Task) -> list[Caution]:
    ended = [run for run in task.all_runs if run.status != "failed"]
    rewarded = any(run.first_reward_step is not None for run in ended)
    flat = len({run.final_return for run in ended}) < 2
    entries = [entry for entry in task.entries if entry.finished]
    found = [
        Caution(
            "No run was ever rewarded",
            [f"None of {words.plural(len(ended), 'run')} reached a positive task reward."]
            * bool(ended and not rewarded),
            "Give the runs more steps, widen the search, or start from an easier task."
            if flat
            else "Returns do differ, so this matters only if the task has a goal to reach.",
        ),
        Caution(
            "The bonus drowns the reward",
            list(_drowned(task)),
            "Exploring may be worth more to the agent than doing the task. Try a smaller scale.",
        ),
        Caution(
            "The hash is too fine",
            [case for entry in entries for case in _too_fine(entry)],
            "When nearly every state is new, all are paid alike. Use fewer bits or bins.",
        ),
        Caution(
            "The hash is too coarse",
            [case for entry in entries for case in _too_coarse(entry)],
            "States that differ share a count, so new ones earn nothing. Use more bits or bins.",
        ),
        Caution(
            "The best value is on the edge of its range",
            _on_edges(entries) if rewarded or not flat else [],
            "A better one may lie beyond. Widen the range, raise search.trials if it caps the "
            "search, and run again: finished runs are kept.",
        ),
    ]
    return [caution for caution in found if caution.cases]


def _late(runs: Sequence[RunRecord], name: str) -> float:
    """Return the size of a per-step curve over the last fifth of the runs; 0 if it is absent."""
    curves = [run.curves.get(name) or [0.0] for run in runs]
    late = [np.array(curve[len(curve) * 4 // 5 :], float) for curve in curves]
    return float(np.nan_to_num(average(np.abs(np.concatenate(late)))))


def _unsolved(runs: Sequence[RunRecord], task: Task) -> float:
    """Return the share of runs that did not solve the task; all, if it has no threshold."""
    threshold = math.inf if task.solved is None else task.solved
    return float(np.mean(FINAL_RETURN.values(runs, task) <= threshold))


def _drowned(task: Task) -> Iterator[str]:
    """Sparse rewards are outpaid by any bonus until they are learned, so size alone is no proof."""
    trials = [trial.finished for e in task.entries for trial in e.trials if trial.finished]
    reward = max((_late(runs, "reward") for runs in trials), default=0)
    episode = max((abs(run.final_return or 0) for runs in trials for run in runs), default=0)
    learnable = task.solved is None or any(_unsolved(runs, task) < 1 for runs in trials)
    for entry in (entry for entry in task.entries if entry.finished):
        bonus, unsolved = _late(entry.finished, "bonus"), _unsolved(entry.finished, task)
        early = np.mean(FIRST_REWARD.values(entry.finished, task) < task.steps / 2)
        found_and_left = task.solved is not None and early > 0.5 and unsolved > 0.5
        outpaid = learnable and unsolved > 0 and bonus > DROWNING * reward > 0
        if (found_and_left and bonus > reward) or outpaid or bonus > episode > 0:
            yield (
                f"{entry.name} still pays {words.number(bonus, 2)} a step at the end, where the "
                f"best setting earns {words.number(reward, 2)} a step from the task."
            )


def _diagnostic(entry: Entry, name: str) -> float:
    """Counts that start afresh each episode are meant to see few cells and many new ones."""
    lifelong = [run for run in entry.finished if run.settings.get("memory") != "episodic"]
    return average(np.array([run.diagnostics.get(name) for run in lifelong], float))


def _too_fine(entry: Entry) -> Iterator[str]:
    if (share := _diagnostic(entry, "first_visit_share")) > FINE_SHARE:
        yield f"{entry.name} puts {share:.0%} of steps in a cell never seen before."


def _too_coarse(entry: Entry) -> Iterator[str]:
    cells = _diagnostic(entry, "cells")
    coverage = float(np.mean([run.coverage for run in entry.finished]))
    if cells < min(COARSE_CELLS, coverage / 4):
        yield (
            f"{entry.name} tells only {words.plural(round(cells), 'cell')} apart, "
            f"where its runs visit {coverage:,.0f}."
        )


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _on_edges(entries: Sequence[Entry]) -> list[str]:
    methods = defaultdict(list)
    for entry in entries:
        for choice in _edges(entry):
            methods[choice].append(entry.name)
    return [f"{words.listed(names)} chose {choice}." for choice, names in methods.items()]


def _edges(entry: Entry) -> Iterator[str]:
    for name, dimension in entry.space.items() if entry.search else ():
        values, best = dimension["values"], entry.point.get(name)
        if dimension["kind"] != "choice":  # what was tried: a range may since have been widened
            values = [trial.point[name] for trial in entry.search]
        if best is None or not all(map(is_number, values)) or min(values) == max(values):
            continue
        low, high = min(values), max(values)
        warp = math.log if dimension["kind"] == "log" else float
        place = (warp(best) - warp(low)) / (warp(high) - warp(low))
        margin = 0 if dimension["kind"] == "choice" else EDGE
        from_zero = min(dimension["values"]) == 0  # nothing lies below "off"
        if place >= 1 - margin or (place <= margin and not from_zero):
            yield (
                f"{name} {words.setting(best)}, at the "
                f"{'top' if place > 0.5 else 'bottom'} of "
                f"{words.setting(low)} to {words.setting(high)}"
            )
