"""A study's table: our figures beside the published ones."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd

from sweeps.analysis import estimates
from sweeps.records import RunRecord
from sweeps.result import SweepResult
from sweeps.studies.measures import ACROSS_TASKS, PER_TASK
from sweeps.studies.study import Study
from sweeps.studies.verdict import compare

Form = Literal["full", "quick", "changed"]
COLUMNS = (
    *("task", "method", "ours", "ours_low", "ours_high", "published", "source", "verdict"),
    *("margin", "measure", "seeds", "form"),
)
ALL_TASKS = "all"


def row_name(method: str, point: Mapping[str, Any]) -> str:
    """Return a row's name in the `method` column, such as `ucb c=2`."""
    values = (f"{value:g}" if isinstance(value, float) else value for value in point.values())
    names = (name.removeprefix("agent.") for name in point)
    return " ".join([method, *(f"{n}={v}" for n, v in zip(names, values, strict=True))])


def study_table(study: Study, result: SweepResult, form: Form) -> pd.DataFrame:
    """Return table.csv's rows. Only the full form, with every run finished, gets verdicts."""
    cells = _cells(result)
    confirmed = result.sweep["confirm"]["seeds"]
    seeds = confirmed or len(result.sweep["seeds"])
    rows = []
    for index, measure in enumerate(study.measures):
        for task, method, scores in _scores(cells, measure, len(result.sweep["tasks"])):
            complete = len(scores) == seeds
            # Failed seeds are not averaged away: a row that lacks one has no figure.
            ours = estimates.Estimate()
            if complete:
                ours = estimates.bootstrap(estimates.mean, [scores], np.random.default_rng(0))
            row: dict[str, Any] = {
                "task": task,
                "method": f"{method} ({measure})" if index else method,
                **dict(zip(("ours", "ours_low", "ours_high"), ours, strict=True)),
                "measure": measure,
                "seeds": len(scores),
                "form": form,
            }
            judged = form == "full" and complete and seeds > 1
            row |= _against_published(study, task, row["method"], scores if judged else None)
            rows.append(row if complete else row | {"verdict": "incomplete"})
    return pd.DataFrame(rows, columns=COLUMNS)


def _cells(result: SweepResult) -> dict[tuple[str, str], list[RunRecord]]:
    """Return the finished runs by task and row: each winner's confirmation, or else each trial."""
    confirming = result.sweep["confirm"]["seeds"] > 0
    runs: dict[tuple[str, str], list[RunRecord]] = defaultdict(list)
    for run in result.runs[result.runs["status"] == "finished"].itertuples():
        runs[run.trial_id, run.task].append(result.records[run.run_id])
    cells: dict[tuple[str, str], list[RunRecord]] = {}
    for task in result.sweep["tasks"]:
        for method in result.sweep["methods"]:
            trials = result.trials[
                (result.trials["task"] == task["name"])
                & (result.trials["method"] == method["name"])
                & (result.trials["phase"] == ("confirm" if confirming else "search"))
            ]
            if trials.empty:
                cells[task["name"], method["name"]] = []
            for trial in sorted(trials.itertuples(), key=lambda t: _order(t.point, method)):
                name = row_name(method["name"], {} if confirming else trial.point)
                cells[task["name"], name] = runs[trial.trial_id, task["name"]]
    return cells


def _order(point: Mapping[str, Any], method: Mapping[str, Any]) -> list[float]:
    """Return what sorts trials as the file lists their values."""
    return [
        part["values"].index(point[name]) if part["kind"] == "choice" else point[name]
        for name, part in method["space"].items()
    ]


def _scores(
    cells: Mapping[tuple[str, str], list[RunRecord]], measure: str, tasks: int
) -> Iterator[tuple[str, str, list[float]]]:
    if measure in PER_TASK:
        for (task, method), runs in cells.items():
            scores = map(PER_TASK[measure], runs)
            yield task, method, [score for score in scores if score is not None]
        return
    by_seed: dict[str, dict[int, list[RunRecord]]] = {method: {} for _, method in cells}
    for (_, method), runs in cells.items():
        for run in runs:
            by_seed[method].setdefault(run.seed, []).append(run)
    for method, seeds in by_seed.items():
        whole = (runs for runs in seeds.values() if len(runs) == tasks)
        yield ALL_TASKS, method, list(map(ACROSS_TASKS[measure], whole))


def _against_published(
    study: Study, task: str, method: str, scores: list[float] | None
) -> dict[str, Any]:
    for source in study.published:
        if (figure := source.figures.get(task, {}).get(method)) is not None:
            mean, spread = figure if isinstance(figure, tuple) else (figure, None)
            label = source.cite + (" (read from a plot)" if source.read == "plot" else "")
            row = {"published": mean, "source": label}
            if scores is not None:
                precision = source.precision + source.relative_precision * abs(mean)
                verdict, margin = compare(scores, mean, spread, source.runs, precision)
                row |= {"verdict": verdict, "margin": margin}
            return row
    return {}


def side_by_side(table: pd.DataFrame) -> list[list[str]]:
    """Return the table as text under a header, with a column for each measure."""
    measures = list(table["measure"].unique())
    extras = [name for name in ("published", "verdict") if table[name].notna().any()]
    header = ["task", "method", measures[0], *extras, *measures[1:]]
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for row in table.itertuples():
        method = row.method.removesuffix(f" ({row.measure})")
        line = lines.setdefault((row.task, method), {"task": row.task, "method": method})
        line[row.measure] = _figure(row.ours)
        if row.ours_low < row.ours_high:
            line[row.measure] += f" ({_figure(row.ours_low)} to {_figure(row.ours_high)})"
        if row.measure == measures[0]:
            line["published"] = _figure(row.published)
            line["verdict"] = "-" if pd.isna(row.verdict) else row.verdict
    return [header, *([line.get(name, "-") for name in header] for line in lines.values())]


def _figure(value: float) -> str:
    """Return a number to three significant digits, or whole from 100 on."""
    if pd.isna(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3) + 0:.3g}"
