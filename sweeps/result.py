"""A sweep folder as DataFrames. Reading one runs none of its code."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweeps.records import RunRecord, TrialRecord
from sweeps.store import Folder
from sweeps.store.tables import to_csv

LEADING_COLUMNS = (
    "phase",
    "task",
    "method",
    "seed",
    "status",
    "steps",
    "final_return",
    "first_reward_step",
    "train_seconds",
    "run_id",
    "trial",
    "mlflow_run_id",
)
TRAILING_COLUMNS = (
    "solved",
    "steps_to_solve",
    "area_under_curve",
    "eval_return",
    "coverage",
    "regret",
    "restarts",
    "winner",
    "trial_id",
    "error",
)
_COLUMN_TYPES = {
    "first_reward_step": "Int64",
    "steps_to_solve": "Int64",
    "solved": "boolean",
    "winner": "bool",
    "final_return": "float64",
    "area_under_curve": "float64",
    "eval_return": "float64",
    "regret": "float64",
}


class SweepResult:
    """The sweep in a folder, finished or not."""

    def __init__(self, folder: Folder | str | os.PathLike[str]) -> None:
        self.folder = folder if isinstance(folder, Folder) else Folder(folder)
        self.manifest = self.folder.require_manifest()
        self.sweep: Mapping[str, Any] = self.manifest.sweep
        """The resolved sweep, as `explore check --json` prints it."""
        self.name: str = self.sweep["name"]
        self.complete = self.manifest.complete
        tasks = {task["name"]: index for index, task in enumerate(self.sweep["tasks"])}
        methods = {method["name"]: index for index, method in enumerate(self.sweep["methods"])}
        self._trials = sorted(
            self.folder.read_trials(),
            key=lambda trial: (
                trial.phase != "search",
                min((tasks.get(task, len(tasks)) for task in trial.runs), default=0),
                methods.get(trial.method, len(methods)),
                trial.number,
            ),
        )
        self._current = [trial for trial in self._trials if not trial.superseded]
        self.records = self._read_runs(self._current)
        """The sweep's ended runs by run id, with visit maps, diagnostics and provenance."""
        self.runs = self._run_table(self._current, self.records)
        """runs.csv: LEADING_COLUMNS, the settings, then TRAILING_COLUMNS."""

    def __repr__(self) -> str:
        return f"<SweepResult {self.name!r}: {len(self.runs)} runs in {self.folder.location}>"

    @property
    def has_failures(self) -> bool:
        failed_trial = any(trial.state == "failed" for trial in self._current)
        return failed_trial or any(run.status == "failed" for run in self.records.values())

    @cached_property
    def superseded(self) -> pd.DataFrame:
        """Like `runs`, for trials that the sweep file or a new winner has since replaced."""
        trials = [trial for trial in self._trials if trial.superseded]
        table = self._run_table(trials, self._read_runs(trials))
        table = table[~table["run_id"].isin(self.runs["run_id"])]
        return table.drop_duplicates(["task", "method", "run_id"], ignore_index=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row per trial and task; `point` is a dict of the swept settings' values."""
        fields = ("method", "phase", "state", "value", "winner", "point", "trial_id", "error")
        rows = [
            (task, trial.number, *(getattr(trial, name) for name in fields))
            for trial in self._current
            for task in trial.runs
        ]
        return pd.DataFrame(rows, columns=["task", "trial", *fields]).astype({"value": "float64"})

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row per run and point: `run_id`, `step`, `return`, `reward`, `coverage` and so on.

        `return` is the mean over the episodes that ended since the point before, and NaN if none
        did. `reward` and `bonus` are means per step; `coverage` and `regret` are cumulative.
        """
        runs = self.records.values()
        lengths = [len(run.curves.get("step", ())) for run in runs]
        names = dict.fromkeys(["step", "return", *(name for run in runs for name in run.curves)])
        columns: dict[str, NDArray[Any]] = {
            "run_id": np.repeat(np.array(list(self.records), object), lengths)
        }
        for name in names:
            values: list[float | None] = []
            for run, length in zip(runs, lengths, strict=True):
                values += run.curves.get(name) or [None] * length
            columns[name] = np.array(values, np.float64)
        return pd.DataFrame(columns).astype({"step": "int64"})

    def reload_mlflow_ids(self) -> None:
        """Fill in the ids of runs that the tracker has logged since this was read."""
        ids = self.folder.read_mlflow_ids()
        for table in (self.runs, self.superseded):
            table["mlflow_run_id"] = _mlflow_ids(table, ids)

    def write_tables(self) -> None:
        """Store runs.csv and, if anything was replaced, superseded.csv."""
        self.folder.write("runs.csv", to_csv(self.runs))
        if self.superseded.empty:
            self.folder.delete("superseded.csv")
        else:
            self.folder.write("superseded.csv", to_csv(self.superseded))

    def _read_runs(self, trials: Iterable[TrialRecord]) -> dict[str, RunRecord]:
        stored = set(self.folder.run_ids())
        wanted = dict.fromkeys(i for trial in trials for ids in trial.runs.values() for i in ids)
        runs = (self.folder.read_run(run_id) for run_id in wanted if run_id in stored)
        return {run.run_id: run for run in runs if run is not None}

    def _run_table(
        self, trials: Iterable[TrialRecord], records: Mapping[str, RunRecord]
    ) -> pd.DataFrame:
        thresholds = {task["name"]: task["solved"] for task in self.sweep["tasks"]}
        rows = [
            _row(trial, task, records[run_id], thresholds.get(task))
            for trial in trials
            for task, run_ids in trial.runs.items()
            for run_id in run_ids
            if run_id in records
        ]
        names = dict.fromkeys(name for run in records.values() for name in run.settings)
        settings = [
            name
            for name in sorted(names, key=lambda name: name.startswith("agent."))
            if name not in LEADING_COLUMNS + TRAILING_COLUMNS
        ]
        columns = [*LEADING_COLUMNS, *settings, *TRAILING_COLUMNS]
        table = pd.DataFrame(rows, columns=columns).astype(_COLUMN_TYPES)
        return table.assign(mlflow_run_id=_mlflow_ids(table, self.folder.read_mlflow_ids()))


def _mlflow_ids(table: pd.DataFrame, ids: Mapping[str, str]) -> list[str | None]:
    pairs = zip(table["trial_id"], table["run_id"], strict=True)
    return [ids.get(f"{trial_id}/{run_id}") for trial_id, run_id in pairs]


def _row(
    trial: TrialRecord,
    task: str,
    run: RunRecord,
    threshold: float | None,
) -> dict[str, Any]:
    solved = None
    if threshold is not None and run.final_return is not None and run.status == "finished":
        solved = run.final_return > threshold
    return {
        **run.settings,
        **{name: value for name, value in vars(run).items() if name in _FROM_RECORD},
        "phase": trial.phase,
        "task": task,
        "method": trial.method,
        "trial": trial.number,
        "trial_id": trial.trial_id,
        "winner": trial.winner,
        "solved": solved,
        "steps_to_solve": run.steps_to_solve(threshold),
        "error": run.error and run.error.splitlines()[0],
    }


_FROM_RECORD = RunRecord.model_fields.keys() & {*LEADING_COLUMNS, *TRAILING_COLUMNS}
