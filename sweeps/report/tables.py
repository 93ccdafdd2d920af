"""What the report's tables hold."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from sweeps.analysis import estimates
from sweeps.analysis.effects import importance, quantile_groups
from sweeps.analysis.estimates import Estimate, Statistic
from sweeps.report import words
from sweeps.report.comparisons import Comparison
from sweeps.report.entries import FINAL_RETURN, FIRST_REWARD, REGRET, Entry, Measure, Task, average
from sweeps.report.formats import Cell, Table
from sweeps.report.verdicts import standing

SUMMARY_COLUMNS = ("task", "method", "seeds", "mean", "iqm", "iqm_low", "iqm_high", "solve_rate")
RANGE_GROUPS = 4
"""To judge its importance, a setting drawn from a range is cut into this many groups."""


def _estimate_cell(key: str, estimate: Estimate, write: Callable[[float], str]) -> Cell:
    value, low, high = estimate
    # Resampling equal scores gives an interval of no width, which would claim certainty.
    flat = "no spread" if math.isfinite(low) else ""
    note = f"{write(low)} to {write(high)}" if low < high else flat
    return Cell(write(value), note, {key: value, f"{key}_low": low, f"{key}_high": high})


def _scores(comparison: Comparison, statistic: Statistic, measure: Measure, key: str) -> list[Cell]:
    column = [comparison.estimate(statistic, measure, name) for name in comparison.methods]
    means = [average(np.hstack(comparison.scores(measure, name))) for name in comparison.scored]
    write = partial(words.fixed, places=words.decimals(means))  # the same for every statistic
    return [_estimate_cell(key, estimate, write) for estimate in column]


def _times(comparison: Comparison, measure: Measure) -> list[Cell]:
    write = partial(words.time_to, budget=comparison.tasks[0].steps)
    times = (comparison.median_time(measure, name) for name in comparison.methods)
    return [_estimate_cell(f"median_{measure.key}", time, write) for time in times]


def _solved(comparison: Comparison, name: str) -> Cell:
    solved, runs = comparison.solved(name)
    cell = _estimate_cell("solve_rate", estimates.rate(solved, runs), "{:.0%}".format)
    cell.text = f"{solved}/{runs}" if runs else words.MISSING
    return cell


def _standing(comparison: Comparison, name: str) -> Cell:
    marks = standing(comparison, name)
    data: dict[str, Any] = {"verdict": ", ".join(marks)}
    for measure, finding in comparison.findings.items():
        data[f"p_{measure.key}"] = finding.p_baseline.get(name)
        data[f"p_{measure.key}_needed"] = finding.level
    return Cell("".join(marks[:1]), ", ".join(marks[1:]), data)


def _method(name: str, note: str = "") -> Cell:
    return Cell(name, note, {"method": name})


def _from_columns(columns: dict[str, list[Cell]]) -> Table:
    rows = zip(*columns.values(), strict=True)
    return Table([dict(zip(columns, row, strict=True)) for row in rows])


def results(comparison: Comparison) -> Table:
    """A row per method: its headline figures with their intervals."""
    methods, objective, across = comparison.methods, comparison.objective, comparison.across
    shown = objective if across else FINAL_RETURN
    seeds = [min(len(entry.finished) for entry in entries) for entries in methods.values()]
    columns = {
        "Method": [
            _method(name, "" if across else words.settings(entries[0].point))
            for name, entries in methods.items()
        ],
        "Seeds": [Cell(str(count), data={"seeds": count}) for count in seeds],
    }
    if not across and objective not in (FINAL_RETURN, FIRST_REWARD, REGRET):
        columns[words.capital(objective.label)] = (
            _times(comparison, objective)
            if objective.is_time
            else _scores(comparison, estimates.mean, objective, objective.key)
        )
    columns["Mean score" if across else "Mean return"] = _scores(
        comparison, estimates.mean, shown, "mean"
    )
    columns["Median"] = _scores(comparison, estimates.median, shown, "median")
    columns["IQM"] = _scores(comparison, estimates.iqm, shown, "iqm")
    if any(task.solved is not None for task in comparison.tasks):
        columns["Solved"] = [_solved(comparison, name) for name in methods]
    if not across and comparison.tasks[0].has_regret:
        columns["Regret"] = _scores(comparison, estimates.mean, REGRET, "regret")
    elif not across:
        columns["First reward"] = _times(comparison, FIRST_REWARD)
    if any(comparison.baselines(name) for name in comparison.scored):
        write = partial(words.fixed, places=2)
        columns["P(better)"] = [
            _estimate_cell("probability_of_improvement", comparison.improvement(name), write)
            for name in methods
        ]
    columns["Verdict"] = [_standing(comparison, name) for name in methods]
    return _from_columns(columns)


def summary(comparisons: Sequence[Comparison]) -> Table:
    """A row per task and method, narrow enough for a paper."""
    rows = []
    for comparison in (comparison for comparison in comparisons if not comparison.across):
        (task,) = comparison.tasks
        means = _scores(comparison, estimates.mean, FINAL_RETURN, "mean")
        iqms = _scores(comparison, estimates.iqm, FINAL_RETURN, "iqm")
        for entry, mean, iqm in zip(task.entries, means, iqms, strict=True):
            seeds = len(entry.finished)
            method = _method(entry.name, words.settings(entry.point))
            flags = [f"{entry.failed} failed"] * bool(entry.failed)
            flags += ["optimistic"] * entry.optimistic
            rows.append(
                {
                    "Task": Cell(task.name, "held out" * task.held_out, {"task": task.name}),
                    "Method": method,
                    "Seeds": Cell(str(seeds), ", ".join(flags), {"seeds": seeds}),
                    "Mean": mean,
                    "IQM": iqm,
                    "Solved": _solved(comparison, entry.name),
                }
            )
    return Table(rows)


def summary_frame(comparisons: Sequence[Comparison]) -> pd.DataFrame:
    """Return summary.csv: SUMMARY_COLUMNS, the chosen settings, then `failed` and `phase`."""
    entries = [e for c in comparisons if not c.across for e in c.tasks[0].entries]
    figures = summary(comparisons).frame().reindex(columns=list(SUMMARY_COLUMNS))
    source = pd.DataFrame(
        {
            "failed": [entry.failed for entry in entries],
            "phase": [entry.headline and entry.headline.phase for entry in entries],
        }
    )
    # As objects, or whole numbers would turn into floats wherever a method lacks the setting.
    chosen = pd.DataFrame([e.runs[0].settings if e.runs else {} for e in entries], dtype=object)
    names = sorted(chosen.columns, key=lambda name: name.startswith("agent."))
    names = [name for name in names if name not in (*SUMMARY_COLUMNS, *source.columns)]
    return pd.concat([figures, chosen[names], source], axis="columns")


def search(task: Task, objective: Measure) -> Table:
    """What each method spent, and how its winner's score held up on fresh seeds."""
    means = [
        [average(objective.capped(t.runs if t else [], task)) for t in (e.best, e.confirmation)]
        for e in task.entries
    ]
    places = words.decimals([mean for pair in means for mean in pair])
    write = words.count if objective.is_time else partial(words.fixed, places=places)
    rows = []
    for entry, (before, after) in zip(task.entries, means, strict=True):
        states = [trial.state for trial in entry.search]
        stopped = {state: states.count(state) for state in ("pruned", "failed")}
        runs = {run.run_id: run for trial in entry.trials for run in trial.runs}.values()
        steps, seconds = sum(run.steps for run in runs), sum(run.train_seconds for run in runs)
        change = after - before
        sign = "+" * (change > 0 and write(change) != write(0))
        note = ", ".join(f"{count} {state}" for state, count in stopped.items() if count)
        rows.append(
            {
                "Method": _method(entry.name),
                "Trials": Cell(str(len(states)), note, {"trials": len(states), **stopped}),
                "Runs": Cell(f"{len(runs):,}", data={"runs": len(runs)}),
                "Steps": Cell(words.count(steps), data={"steps": steps}),
                "Training": Cell(words.duration(seconds), data={"train_seconds": seconds}),
                "In search": Cell(write(before), data={"search": before}),
                "Confirmed": Cell(write(after), data={"confirmed": after}),
                "Change": Cell(sign + write(change), data={"change": change}),
            }
        )
    return Table(rows)


def _importance(entry: Entry, name: str, task: Task, measure: Measure) -> float:
    trials = [trial for trial in entry.search if trial.finished and name in trial.point]
    values = [trial.point[name] for trial in trials for _ in trial.finished]
    scores = measure.scores([run for trial in trials for run in trial.finished], task)
    if entry.space[name]["kind"] == "choice":
        return importance([repr(value) for value in values], scores)
    return importance(quantile_groups(np.array(values, float), RANGE_GROUPS), scores)


def importances(task: Task, objective: Measure) -> Table:
    """A row per method and swept setting: how much of the search's spread it explains."""
    measures = dict.fromkeys([objective] if task.has_regret else [objective, FIRST_REWARD])
    rows = []
    for entry in task.entries:
        for name in entry.space:
            shares = {measure: _importance(entry, name, task, measure) for measure in measures}
            if all(map(math.isnan, shares.values())):
                continue
            row = {"Method": _method(entry.name), "Settings": Cell(name, data={"setting": name})}
            for measure, share in shares.items():
                cell = Cell(words.MISSING, data={measure.key: share})
                if not math.isnan(share):
                    cell.text, cell.bar = f"{share:.0%}", share
                row[words.capital(measure.label)] = cell
            rows.append(row)
    return Table(rows)


def failures(tasks: Sequence[Task]) -> Table:
    """A row per task, method, phase and cause."""
    found: dict[tuple[str, str, str, str], list[tuple[str, str]]] = defaultdict(list)
    for task in tasks:
        for entry in task.entries:
            for trial in entry.trials:
                failed = [(r.error, r.run_id) for r in trial.runs if r.status == "failed"]
                for error, run_id in failed or [(trial.error, "")] * (trial.state == "failed"):
                    if run_id or trial.error:
                        cause = (error or "no cause was recorded").splitlines()[0]
                        key = (task.name, entry.name, trial.phase, cause)
                        found[key].append((words.settings(trial.point), run_id))
    rows = []
    for (task_name, method, phase, cause), cases in found.items():
        points = list(dict.fromkeys(point for point, _ in cases))
        run_ids = [run_id for _, run_id in cases if run_id]
        more = f" and {words.plural(len(points) - 1, 'other setting')}" if points[1:] else ""
        rows.append(
            {
                "Task": Cell(task_name, data={"task": task_name}),
                "Method": _method(method, points[0] + more),
                "Runs": Cell(str(len(run_ids)), phase, {"runs": len(run_ids), "phase": phase}),
                "Cause": Cell(
                    cause,
                    f"runs/{run_ids[0]}.json" if run_ids else "the trial could not start",
                    {"cause": cause, "run_ids": " ".join(run_ids)},
                ),
            }
        )
    return Table(rows)
