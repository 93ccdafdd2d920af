"""All of a sweep's searches: hands out the runs that the folder lacks, and stores the trials."""

from collections import Counter, deque
from collections.abc import Callable, Mapping

from exploration_modules.agents import settings_class
from sweeps.records import RunRecord, TrialRecord
from sweeps.search.method_search import MethodSearch, digest
from sweeps.search.pruning import rung_steps
from sweeps.search.trial import Trial
from sweeps.spec import flat_settings
from sweeps.spec.resolved import Sweep, Task
from sweeps.store import Folder
from sweeps.work import Job

FAILURES_TO_GIVE_UP = 12
"""A search is hopeless once it has failed this many runs, if no run at all has finished."""


class Campaign:
    def __init__(
        self,
        sweep: Sweep,
        folder: Folder,
        *,
        retry_failed: bool = False,
        provenance: Mapping[str, str] | None = None,
        on_trial: Callable[[TrialRecord], None] = lambda trial: None,
    ) -> None:
        self.counts: Counter[str] = Counter()
        """Runs by status, and `stored` for those among them that an earlier call made."""
        self._sweep = sweep
        self._folder = folder
        self._retry_failed = retry_failed
        self._provenance = dict(provenance or {})
        self._on_trial = on_trial
        self._written = {trial.trial_id: trial for trial in folder.read_trials()}
        self._stored_runs = set(folder.run_ids())
        self._failed_now: set[str] = set()
        self._failures: Counter[str] = Counter()
        self._owners: dict[str, list[tuple[MethodSearch, Trial]]] = {}
        self._pruned: set[str] = set()

        tasks = [task for task in sweep.tasks if not task.held_out]
        groups = [tasks] if sweep.search.winner == "across-tasks" else [[task] for task in tasks]
        stored = list(self._written.values())
        self.searches = [
            MethodSearch(sweep, method, group, stored)
            for group in groups
            for method in sweep.methods
        ]
        self._turns = deque(self.searches)
        kept = set().union(*(search.kept_trial_ids() for search in self.searches))
        for trial in stored:
            if trial.trial_id not in kept:
                self._supersede(trial)

    @property
    def done(self) -> bool:
        return not self._turns and not self._owners

    @property
    def hopeless(self) -> bool:
        if self.counts["finished"] or not self._failed_now:
            return False
        unfinished = {search for owners in self._owners.values() for search, _ in owners}
        unfinished.update(s for s in self._turns if not s.searched or not s.trials)
        return bool(unfinished) and all(
            self._failures[search.search_id] >= FAILURES_TO_GIVE_UP for search in unfinished
        )

    def next_jobs(self) -> list[Job] | None:
        # Searches take turns, so that an unfinished sweep says something of every method.
        for _ in range(len(self._turns)):
            search = self._turns[0]
            if search.searched:
                self._turns.popleft()
                return self._conclude(search)
            self._turns.rotate(-1)
            if trial := search.propose():
                return self._start(search, trial)
        return None

    def run_reached_rung(self, run: RunRecord) -> None:
        for search, trial in list(self._owners.get(run.run_id, ())):
            rungs = len(trial.standings)
            trial.note_progress(run)
            if len(trial.standings) > rungs:
                self._prune_laggards(search)

    def run_ended(self, run: RunRecord) -> None:
        self._stored_runs.add(run.run_id)
        if run.status == "pruned":  # its trial has already let go of it
            return
        owners = self._owners.pop(run.run_id, [])
        for search, trial in owners:
            self.counts[run.status] += 1
            self._failures[search.search_id] += run.status == "failed"
            trial.note_end(run)
            trial.settle()
            self._write(trial.record)
        if run.status == "failed":
            self._failed_now.add(run.run_id)

    def take_pruned(self) -> set[str]:
        pruned, self._pruned = self._pruned, set()
        return pruned

    def _conclude(self, search: MethodSearch) -> list[Job]:
        for replaced in search.conclude():
            self._supersede(replaced)
        # The old winner first: a kill in between must not leave two.
        for trial in sorted(search.trials, key=lambda trial: trial.record.winner):
            self._write(trial.record)
        return self._start(search, search.confirmation) if search.confirmation else []

    def _start(self, search: MethodSearch, trial: Trial) -> list[Job]:
        record, jobs = trial.record, []
        was_pruned = record.phase == "search" and search.was_pruned(trial)
        seeds = search.seeds(record.phase, record.number)
        for task in search.tasks_of(record.phase):
            missing = {}
            for seed, run_id in zip(seeds, record.runs[task.name], strict=False):
                run = self._folder.read_run(run_id) if run_id in self._stored_runs else None
                if run and (was_pruned or self._stands(run)):
                    trial.note_end(run)
                    self.counts.update([run.status, "stored"])
                elif was_pruned:
                    self.counts.update(["pruned", "stored"])
                else:
                    if run_id not in self._owners:  # two methods can ask for the very same run
                        missing[seed] = run_id
                    self._owners.setdefault(run_id, []).append((search, trial))
            jobs += self._jobs(search, trial, task, missing)
        if was_pruned:
            trial.prune()
        trial.settle()
        self._write(trial.record)
        return jobs

    def _stands(self, run: RunRecord) -> bool:
        if run.status == "failed":
            return not self._retry_failed or run.run_id in self._failed_now
        return run.status == "finished"

    def _jobs(
        self, search: MethodSearch, trial: Trial, task: Task, run_ids: Mapping[int, str]
    ) -> list[Job]:
        setups = [search.method.setup(task, trial.record.point, seed) for seed in run_ids]
        if not setups:
            return []
        first = setups[0]
        agent = settings_class(first.algorithm)(**first.agent)
        limit = self._sweep.resources.pack or agent.pack_limit(task.info)
        if agent.pack_limit(task.info) == 1:  # such an agent cannot train more at once
            limit = 1
        blank = RunRecord(
            run_id="blank",
            status="failed",
            seed=0,
            budget=first.steps,
            task=task.spec.model_dump(mode="json"),
            settings=flat_settings(first),
            provenance=self._provenance,
        )
        shape = (task.name, first.algorithm, agent.shape())
        rungs = rung_steps(first.steps) if trial.prunable else ()
        return [
            Job(
                run_id,
                setup,
                blank.model_copy(update={"run_id": run_id, "seed": setup.seed}),
                shape,
                limit,
                rungs,
            )
            for setup, run_id in zip(setups, run_ids.values(), strict=True)
        ]

    def _prune_laggards(self, search: MethodSearch) -> None:
        for trial in search.laggards():
            for run_id in trial.waiting:
                self.counts["pruned"] += 1
                self._owners[run_id].remove((search, trial))
                if not self._owners[run_id]:
                    del self._owners[run_id]
                    self._pruned.add(run_id)
            trial.prune()
            self._write(trial.record)

    def _supersede(self, trial: TrialRecord) -> None:
        self._write(trial.model_copy(update={"superseded": True}))

    def _keep_dropped_runs(self, old: TrialRecord, new: TrialRecord) -> None:
        """Give the runs that a trial no longer asks for a superseded trial of their own."""
        dropped = {
            task: [i for i in ids if i in self._stored_runs and i not in new.runs.get(task, ())]
            for task, ids in old.runs.items()
        }
        if runs := {task: ids for task, ids in dropped.items() if ids}:
            own = {"trial_id": digest(old.trial_id, runs), "runs": runs, "value": None}
            self._supersede(old.model_copy(update=own | {"winner": False}))

    def _write(self, trial: TrialRecord) -> None:
        written = self._written.get(trial.trial_id)
        if written is not trial and written != trial:
            if written and written.runs != trial.runs:
                self._keep_dropped_runs(written, trial)
            self._folder.write_trial(trial)
            self._on_trial(trial)
        self._written[trial.trial_id] = trial
