"""The driver's side of the sweep: which worker trains what, and what happens when one is lost."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from sweeps.errors import SweepStopped
from sweeps.records import RunRecord
from sweeps.runner.messages import Orders, Report
from sweeps.runner.packing import PackQueue
from sweeps.store import Folder
from sweeps.work import Job, JobSource

CRASHES_TO_FAIL = 3
"""A run fails once it has taken this many workers down while training alone."""
FALSE_STARTS_TO_STOP = 5
"""The sweep stops once this many workers in a row have died before their first report."""
SECONDS_TO_CHECKPOINT = 20
"""How long workers get to save their runs when the sweep stops."""
IDLE_SECONDS_TO_LEAVE = 60
"""A worker with nothing to do for this long is let go, so that a cluster can shrink."""
REPORTS_PER_SECOND = 50
"""Stretches of work lengthen with the number of workers, to keep the driver at this rate."""


@dataclass
class _Seat:
    """What the driver knows of one worker."""

    last_heard: float
    last_busy: float
    jobs: dict[str, Job] = field(default_factory=dict)
    alone: bool = False
    pruned: set[str] = field(default_factory=set)
    progress: float = 0.0
    hung: bool = False


class Dispatcher:
    def __init__(
        self,
        source: JobSource,
        folder: Folder,
        hang_seconds: float,
        on_run: Callable[[RunRecord], None] = lambda run: None,
    ) -> None:
        self.capacity = 1
        """How many workers the machines can hold now."""
        self.stop_reason: BaseException | None = None
        self._source = source
        self._folder = folder
        self._hang_seconds = hang_seconds
        self._on_run = on_run
        self._queue = PackQueue()
        self._seats: dict[str, _Seat] = {}
        self._crashes: Counter[str] = Counter()
        self._false_starts = 0
        self._clock = 0.0
        self._last_tick = time.monotonic()
        self._stopped_at = 0.0

    @property
    def finished(self) -> bool:
        if self.stop_reason and self._clock - self._stopped_at > SECONDS_TO_CHECKPOINT:
            return True
        if any(seat.jobs for seat in self._seats.values()):
            return False
        return self.stop_reason is not None or self._source.done

    @property
    def progress(self) -> float:
        """How many runs' worth of steps the runs in training have taken."""
        return sum(seat.progress for seat in self._seats.values())

    def workers_wanted(self) -> int:
        """Return how many workers could be busy. Above `capacity`, only full packs count."""
        if self.stop_reason:
            return 0
        busy = sum(bool(seat.jobs) for seat in self._seats.values())
        within = min(busy + len(self._queue), self.capacity)
        return max(within, busy + int(self._queue.full_packs()))

    def refill(self) -> None:
        """Start trials until every worker has two full packs waiting, or no trial can start."""
        while not self.stop_reason and self._queue.full_packs() < 2 * self.capacity:
            jobs = self._source.next_jobs()
            if jobs is None:
                return
            self._queue.add(jobs)

    def stop(self, reason: BaseException) -> None:
        """Have the workers checkpoint and leave."""
        if not self.stop_reason:
            self.stop_reason, self._stopped_at = reason, self._clock

    def tick(self) -> list[str]:
        """Advance the clock, and return the workers that have newly been silent for too long."""
        now = time.monotonic()
        # A driver that was itself held up, by Ctrl-Z say, must not find everyone hung.
        self._clock += min(now - self._last_tick, 1.0)
        self._last_tick = now
        deadline = self._clock - self._hang_seconds - self._stretch()
        silent = [
            name
            for name, seat in self._seats.items()
            if seat.jobs and not seat.hung and seat.last_heard < deadline
        ]
        for name in silent:
            self._seats[name].hung = True
        return silent

    def joined(self, worker: str) -> Orders:
        self._seats[worker] = _Seat(self._clock, self._clock)
        return self._orders(worker)

    def reported(self, worker: str, report: Report, leaving: bool = False) -> Orders | None:
        """Take in a worker's report, and return its next orders unless it is leaving."""
        seat = self._seats[worker]
        seat.last_heard, seat.progress, self._false_starts = self._clock, report.progress, 0
        if seat.jobs:
            seat.last_busy = self._clock
        for run in report.ended:
            seat.jobs.pop(run.run_id)
            self._ended(run)
        for run in report.at_rung:
            self._source.run_reached_rung(run)
        if report.fatal:
            self.stop(SweepStopped(report.fatal))
        if report.split or report.fatal:
            self._queue.add_singly(self._take_back(seat))
        if pruned := self._source.take_pruned():
            self._queue.remove(pruned)
            for other in self._seats.values():
                other.pruned |= pruned & other.jobs.keys()
        if leaving:
            del self._seats[worker]
            return None
        return self._orders(worker)

    def lost(self, worker: str, cause: str, *, with_machine: bool = False) -> None:
        """Deal with a worker that died. A lost machine is never a run's fault."""
        seat = self._seats.pop(worker, None)
        if seat is None:
            self._false_starts += not with_machine
            if self._false_starts >= FALSE_STARTS_TO_STOP:
                self.stop(SweepStopped(f"workers die as they start: {cause}"))
            return
        if self.stop_reason:
            return
        for job in self._take_back(seat):
            if run := self._finished_run(job):  # stored, but never reported
                self._ended(run)
            elif with_machine:
                self._queue.add([job])
            elif seat.alone and seat.hung:
                self._fail(job, f"hung: no sign of life for {self._hang_seconds:g} seconds")
            else:
                self._crashes[job.run_id] += seat.alone
                if self._crashes[job.run_id] >= CRASHES_TO_FAIL:
                    self._fail(job, f"its worker died {CRASHES_TO_FAIL} times: {cause}")
                else:
                    self._queue.add_singly([job])
        self.refill()

    def _finished_run(self, job: Job) -> RunRecord | None:
        run = self._folder.read_run(job.run_id)
        return run if run and run.status == "finished" else None

    def _take_back(self, seat: _Seat) -> list[Job]:
        jobs = [job for run_id, job in seat.jobs.items() if run_id not in seat.pruned]
        seat.jobs, seat.pruned, seat.progress = {}, set(), 0.0
        return jobs

    def _fail(self, job: Job, cause: str) -> None:
        run = job.blank.model_copy(update={"error": cause, "ended": time.time()})
        self._folder.write_run(run)
        self._ended(run)

    def _ended(self, run: RunRecord) -> None:
        self._crashes.pop(run.run_id, None)
        self._on_run(run)
        self._source.run_ended(run)
        # Failures end sooner than successes, so a run that is still getting on is a sign of hope.
        if run.status == "failed" and not self.progress and self._source.hopeless:
            cause = (run.error or "").partition("\n")[0]
            self.stop(SweepStopped(f"stopped early, as every run so far has failed: {cause}"))

    def _orders(self, worker: str) -> Orders:
        seat = self._seats[worker]
        if self.stop_reason:
            return Orders(pruned=seat.pruned, leave=True)
        if seat.jobs:
            return Orders(pruned=seat.pruned, seconds=self._stretch())
        self.refill()
        in_training = sum(len(other.jobs) - other.progress for other in self._seats.values())
        jobs = self._queue.take(self.capacity, in_training)
        seat.jobs, seat.pruned = {job.run_id: job for job in jobs}, set()
        seat.alone = len(jobs) == 1
        if jobs:
            return Orders(jobs, seconds=self._stretch())
        idle = self._clock - seat.last_busy
        return Orders(seconds=self._stretch() / 10, leave=idle > IDLE_SECONDS_TO_LEAVE)

    def _stretch(self) -> float:
        return max(1.0, len(self._seats) / REPORTS_PER_SECOND)
