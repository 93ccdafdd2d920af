"""A trial while the sweep runs: its record, and what its runs have scored so far."""

from collections.abc import Sequence

import numpy as np

from sweeps.records import RunRecord, TrialRecord
from sweeps.search import pruning
from sweeps.search.scores import MINIMISED, Score, mean_score, score_run
from sweeps.spec.resolved import Task
from sweeps.spec.sections import Objective


class Trial:
    def __init__(
        self, record: TrialRecord, tasks: Sequence[Task], objective: Objective, prunable: bool
    ) -> None:
        self.record = record
        self.prunable = prunable
        self.scores: dict[str, Score] = {}
        """By task, once every run has finished."""
        self.standings: list[dict[str, pruning.Standing]] = []
        """By rung and task, as far as every run has come."""
        self.waiting = {run_id for run_ids in record.runs.values() for run_id in run_ids}
        self._objective = objective
        self._solved = {run_id: task.solved for task in tasks for run_id in record.runs[task.name]}
        self._scores: dict[str, Score] = {}
        self._progress: dict[str, list[float]] = {}
        self._failed = record.error is not None

    @property
    def running(self) -> bool:
        return self.record.state == "running"

    def note_progress(self, run: RunRecord) -> None:
        if not self.prunable or not self._solved:
            return
        self._progress[run.run_id] = pruning.progress(
            run, self._objective, self._solved[run.run_id]
        )
        reached = min(len(self._progress.get(run_id, ())) for run_id in self._solved)
        for rung in range(len(self.standings), reached):
            self.standings.append(
                {
                    task: pruning.standing([self._progress[run_id][rung] for run_id in run_ids])
                    for task, run_ids in self.record.runs.items()
                }
            )

    def note_end(self, run: RunRecord) -> None:
        self.waiting.discard(run.run_id)
        if run.status == "failed":
            # Its other seeds still run, so that what is stored does not depend on timing.
            self._failed, self.prunable = True, False
        else:
            self.note_progress(run)
        if run.status == "finished":
            self._scores[run.run_id] = score_run(run, self._objective, self._solved[run.run_id])

    def settle(self) -> None:
        """End the trial if no run is left. With a failed seed it has no score, and cannot win."""
        if self.waiting or not self.running:
            return
        if self._failed:
            self._end(state="failed")
            return
        self.scores = {
            task: mean_score([self._scores[run_id] for run_id in run_ids])
            for task, run_ids in self.record.runs.items()
        }
        value = float(np.mean([score.objective for score in self.scores.values()]))
        self._end(state="finished", value=-value if self._objective in MINIMISED else value)

    def prune(self) -> None:
        self._end(state="pruned")

    def change(self, **fields: object) -> None:
        self.record = self.record.model_copy(update=fields)

    def _end(self, **fields: object) -> None:
        self.change(**fields)
        self._solved, self._scores, self._progress = {}, {}, {}
