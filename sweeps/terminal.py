"""What the terminal shows of a sweep: live progress, failures and status."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.table import Table
from rich.text import Text

from sweeps.records import RunRecord
from sweeps.result import SweepResult
from sweeps.store.lease import is_held

_SECONDS_BETWEEN_REDRAWS = 0.5
_SECONDS_BETWEEN_LOG_LINES = 15.0
_CAUSES_SHOWN = 5


class LiveProgress:
    """A bar on a terminal; in a log file, a line now and then."""

    def __init__(self, console: Console, name: str, planned: int) -> None:
        self._console = console
        self._planned = planned
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[detail]}"),
            console=console,
            auto_refresh=False,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(name, total=planned, detail="starting workers")
        self._pause = (
            _SECONDS_BETWEEN_REDRAWS if console.is_terminal else _SECONDS_BETWEEN_LOG_LINES
        )
        self._due = time.monotonic() + self._pause
        self._first_progress: tuple[float, float] | None = None
        self._causes: set[str] = set()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def update(self, counts: Mapping[str, int], in_training: float) -> None:
        now = time.monotonic()
        ended = counts["finished"] + counts["failed"] + counts["pruned"]
        trained = ended - counts["stored"] + in_training
        if self._first_progress is None and trained > 0:  # start-up says nothing of the pace
            self._first_progress = (now, trained)
        if now < self._due:
            return
        self._due = now + self._pause
        parts = [f"{ended}/{self._planned} runs"]
        parts += [f"{counts[status]} {status}" for status in ("pruned", "failed") if counts[status]]
        if self._first_progress is None:
            parts.append("starting workers")
        elif trained > self._first_progress[1]:
            pace = (now - self._first_progress[0]) / (trained - self._first_progress[1])
            left = max(0.0, self._planned - ended - in_training) * pace
            parts.append(f"{timedelta(seconds=round(left))} left")
        detail = ", ".join(parts)
        self._bar.update(self._task, completed=ended + in_training, detail=detail, refresh=True)
        if not self._console.is_terminal:
            self._console.print(detail)

    def run_ended(self, run: RunRecord) -> None:
        """Show each new cause of failure at once, so that nobody waits for a doomed sweep."""
        cause = (run.error or "").partition("\n")[0]
        if cause and cause not in self._causes and len(self._causes) < _CAUSES_SHOWN:
            self._causes.add(cause)
            self._console.print(Text(f"run {run.run_id} failed: {cause}", "red"), soft_wrap=True)


def print_failures(result: SweepResult, console: Console) -> None:
    """Print why runs failed, grouped by cause."""
    causes: Counter[tuple[str, str, str]] = Counter()
    for kind, table, state in (("run", result.runs, "status"), ("trial", result.trials, "state")):
        failed = table[(table[state] == "failed") & table["error"].notna()]
        causes.update((kind, *pair) for pair in zip(failed["method"], failed["error"], strict=True))
    for (kind, method, cause), count in causes.most_common(_CAUSES_SHOWN):
        line = f"{count} {kind}{'s' * (count > 1)} of {method} failed: {cause}"
        console.print(Text(line, "red"), soft_wrap=True)
    if causes:
        where = f"{result.folder.location}/runs/<run_id>.json"
        hint = f"Tracebacks are in {where}. --retry-failed tries failed runs again."
        console.print(Text(hint), soft_wrap=True)


def print_status(result: SweepResult, console: Console) -> None:
    planned = result.manifest.planned_runs
    state = (
        "complete" if result.complete else "running" if is_held(result.folder) else "interrupted"
    )
    console.print(
        Text(f"{result.name}: {state}, {len(result.runs)} of {planned} runs ended", "bold")
    )
    table = Table("task", "method", box=None)
    for heading in ("trials", "finished", "pruned", "failed", "confirmed", "core-seconds"):
        table.add_column(heading, justify="right")
    for (task, method), trials in result.trials.groupby(["task", "method"], sort=False):
        runs = result.runs[(result.runs["task"] == task) & (result.runs["method"] == method)]
        searched = trials[trials["phase"] == "search"]
        statuses = Counter(runs["status"])
        table.add_row(
            Text(str(task)),
            Text(str(method)),
            str((searched["state"] != "running").sum()),
            *(str(statuses[status]) for status in ("finished", "pruned", "failed")),
            str(((runs["phase"] == "confirm") & (runs["status"] == "finished")).sum()),
            f"{runs['train_seconds'].sum():.0f}",
        )
    console.print(table)
    print_failures(result, console)
