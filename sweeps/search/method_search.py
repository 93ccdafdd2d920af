"""One method's search on one task, or on all tasks at once, and the confirmation of its winner."""

import hashlib
import itertools
import json
from collections import deque
from collections.abc import Sequence
from typing import Any

from sweeps.records import Phase, TrialRecord
from sweeps.search import proposals, pruning
from sweeps.search.scores import rank
from sweeps.search.trial import Trial
from sweeps.spec.resolved import Method, Point, Sweep, Task
from sweeps.spec.sections import FIRST_CONFIRM_SEED

SEEDS_PER_CONFIRMATION = 1_000_000
"""Each new winner of a search is confirmed on the next block of this many seeds."""


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


class MethodSearch:
    """Proposes trials one by one. Those stored by earlier calls are proposed again, first."""

    def __init__(
        self, sweep: Sweep, method: Method, tasks: Sequence[Task], stored: Sequence[TrialRecord]
    ) -> None:
        self.method = method
        self.tasks = tasks
        self.trials: list[Trial] = []
        self.confirmation: Trial | None = None
        self.concluded = False
        """Whether the winner is chosen and its confirmation, if any, has been proposed."""
        self.search_id = digest(method.name, [(t.name, method.identity(t)) for t in tasks])
        self._sweep = sweep
        self._running: set[Trial] = set()
        self._stored = {
            proposals.point_key(trial.point): trial
            for trial in sorted(stored, key=lambda trial: trial.number)
            if trial.phase == "search" and trial.trial_id == self._trial_id(trial.point)
        }
        self._numbers = itertools.count(
            max((t.number for t in self._stored.values()), default=-1) + 1
        )
        self._confirmations = [
            trial
            for trial in stored
            if trial.phase == "confirm" and trial.trial_id == self._confirmation_id(trial.number)
        ]
        sampler, self._cap = sweep.plan(method)
        self._points = deque(self._known_points(sampler))
        kept = (self._stored.get(proposals.point_key(point)) for point in self._points)
        self._pruning_stands = any(t and t.state in ("running", "finished") for t in kept)
        """False once the sweep has lost every trial that the pruned ones could have lagged."""

    def _known_points(self, sampler: str) -> list[Point]:
        space = self.method.space
        if self._cap >= self.method.size:
            return proposals.grid_points(space)
        if sampler == "tpe":
            stored = (t.point for t in self._stored.values() if proposals.contains(space, t.point))
            return list(itertools.islice(stored, self._cap))
        # A capped grid is sampled too: its first points would leave one setting unvaried.
        points = proposals.random_points(space, self._sweep.search.seed)
        return list(itertools.islice(points, self._cap))

    def kept_trial_ids(self) -> set[str]:
        """Return, before the first proposal, the ids of stored trials that may still stand."""
        kept = {self._trial_id(point) for point in self._points}
        if self._sweep.confirm.seeds:
            kept |= {t.trial_id for t in self._confirmations if t.search_id == self.search_id}
        return kept

    def seeds(self, phase: Phase, number: int) -> Sequence[int]:
        if phase == "search":
            return self._sweep.seeds
        first = FIRST_CONFIRM_SEED + number * SEEDS_PER_CONFIRMATION
        return range(first, first + self._sweep.confirm.seeds)

    def tasks_of(self, phase: Phase) -> list[Task]:
        held_out = [task for task in self._sweep.tasks if task.held_out and phase == "confirm"]
        return [*self.tasks, *held_out]

    def propose(self) -> Trial | None:
        """Return the next search trial, or None if there is none or it must wait for others."""
        if len(self.trials) == self._cap:
            return None
        if self._points:
            point = self._points.popleft()
        else:
            # TPE learns only from trials that have ended, so few may be open at once.
            if len(self._still_running()) >= max(
                proposals.startup_trials(self._cap), self._cap // 4
            ):
                return None
            history = zip(
                (trial.record.point for trial in self.trials), self._merits(), strict=True
            )
            seed = self._sweep.search.seed
            point = proposals.tpe_point(self.method.space, list(history), self._cap, seed)
        stored = self._stored.get(proposals.point_key(point))
        number = stored.number if stored else next(self._numbers)
        trial = self._make_trial("search", self._trial_id(point), number, point)
        if stored:
            trial.change(winner=stored.winner and not stored.superseded)
        self.trials.append(trial)
        self._running.add(trial)
        return trial

    def was_pruned(self, trial: Trial) -> bool:
        """Return whether an earlier call pruned this trial, on these very runs."""
        stored = self._stored.get(proposals.point_key(trial.record.point))
        same = trial.prunable and stored is not None and stored.runs == trial.record.runs
        return bool(same and stored and stored.state == "pruned" and self._pruning_stands)

    def laggards(self) -> list[Trial]:
        """Return the running trials to prune. One trial that could win is always left."""
        sound = [t for t in self.trials if t.prunable and t.record.state != "failed"]
        lagging = []
        for trial in sorted(self._still_running(), key=lambda trial: trial.record.number):
            if not trial.prunable or not trial.standings:
                continue
            rung = len(trial.standings) - 1
            others = [t for t in sound if t is not trial and len(t.standings) > rung]
            alive = any(t.record.state != "pruned" and t not in lagging for t in others)
            dropped = sum(t.record.state == "pruned" and len(t.standings) <= rung for t in sound)
            standings = [other.standings[rung] for other in others]
            if alive and pruning.lags(trial.standings[rung], standings, rung, dropped):
                lagging.append(trial)
        return lagging

    @property
    def searched(self) -> bool:
        return len(self.trials) == self._cap and not self._still_running()

    def conclude(self) -> list[TrialRecord]:
        """Mark the winner and make its confirmation. Return the confirmations it replaces."""
        self.concluded = True
        ranked = [
            (merit, -trial.record.number, trial)
            for trial, merit in zip(self.trials, self._merits(), strict=True)
            if trial.record.state == "finished"
        ]
        winner = max(ranked, key=lambda entry: entry[:2])[2] if ranked else None
        for trial in self.trials:
            trial.change(winner=trial is winner)
        if self._sweep.confirm.seeds and (winner or not self.trials):
            point = winner.record.point if winner else {}
            number = self._confirmation_number(point)
            self.confirmation = self._make_trial(
                "confirm", self._confirmation_id(number), number, point
            )
            self.confirmation.change(winner=True)
        current = self.confirmation and self.confirmation.record.trial_id
        return [trial for trial in self._confirmations if trial.trial_id != current]

    def _confirmation_number(self, point: Point) -> int:
        """A winner that was confirmed before keeps its seeds; any other gets unused ones."""
        for earlier in self._confirmations:
            seed = self.seeds("confirm", earlier.number)[0]
            first_runs = {task: run_ids[:1] for task, run_ids in earlier.runs.items()}
            if all(
                self._run_ids(task, point, [seed]) == first_runs.get(task.name)
                for task in self.tasks
            ):
                return earlier.number
        return max((earlier.number for earlier in self._confirmations), default=-1) + 1

    def _make_trial(self, phase: Phase, trial_id: str, number: int, point: Point) -> Trial:
        tasks, error = self.tasks_of(phase), None
        try:
            runs = {t.name: self._run_ids(t, point, self.seeds(phase, number)) for t in tasks}
        except ValueError as misfit:
            runs, error = {task.name: [] for task in tasks}, str(misfit)
        record = TrialRecord(
            trial_id=trial_id,
            search_id=self.search_id,
            number=number,
            phase=phase,
            method=self.method.name,
            point=dict(point),
            runs=runs,
            error=error,
        )
        search = self._sweep.search
        return Trial(record, tasks, search.objective, search.prune and phase == "search")

    def _run_ids(self, task: Task, point: Point, seeds: Sequence[int]) -> list[str]:
        return [self._sweep.run_id(self.method.setup(task, point, seed)) for seed in seeds]

    def _merits(self) -> list[float | None]:
        """Return each trial's rank: None while it runs, and below all others if it has no score."""
        ranks = iter(rank([trial.scores for trial in self.trials if trial.scores]))
        return [
            None if trial.running else next(ranks) if trial.scores else -1 for trial in self.trials
        ]

    def _still_running(self) -> set[Trial]:
        self._running = {trial for trial in self._running if trial.running}
        return self._running

    def _trial_id(self, point: Point) -> str:
        return digest(self.search_id, point)

    def _confirmation_id(self, number: int) -> str:
        # By name, not by search id: whatever changes, one name never uses a block of seeds twice.
        return digest("confirm", self.method.name, [task.name for task in self.tasks], number)
