"""A worker's side of the sweep: trains one pack at a time, and stores its runs."""

import errno
import math
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from exploration_modules.agents import settings_class
from exploration_modules.settings import import_object
from exploration_modules.training import Pack
from sweeps.errors import SweepStopped
from sweeps.records import RunRecord, Status
from sweeps.runner.messages import Briefing, Orders, Report
from sweeps.work import Job

CHECKPOINT_SHARE = 0.05
"""Checkpoints are spaced so that they take at most this share of the time."""


def _describe(error: BaseException) -> str:
    cause = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{cause}\n{''.join(traceback.format_exception(error, limit=-12))}"


@contextmanager
def _storage() -> Iterator[None]:
    """Marks trouble with the folder, which must never be blamed on a run."""
    try:
        yield
    except OSError as error:
        raise SweepStopped(f"a worker cannot use the sweep folder: {error}") from error


class Worker:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing = briefing
        self._folder = briefing.folder
        self._unchecked = briefing.requirements
        self._pack: Pack | None = None
        self._open: dict[int, Job] = {}
        """The pack's runs that are not yet stored, by their index in it."""
        self._rungs_reported: dict[int, int] = {}
        self._pack_size = 0
        self._checkpoint_due = 0.0

    def work(self, orders: Orders) -> Report:
        report = Report()
        try:
            if orders.jobs:
                self._build(orders.jobs)
            if self._pack:
                self._train(self._pack, orders, report)
            elif not orders.leave:
                time.sleep(orders.seconds)
        except SweepStopped as error:
            report.fatal = str(error)
        except (Exception, SystemExit) as error:  # a user's task may even call sys.exit
            self._handle(error, report)
        if not self._open or report.fatal:
            self._close()
        return report

    def _build(self, jobs: list[Job]) -> None:
        if self._unchecked and (cause := self._unchecked.unmet()):
            raise SweepStopped(cause)
        self._unchecked = None
        self._open, self._pack_size, self._rungs_reported = dict(enumerate(jobs)), len(jobs), {}
        with _storage():
            states = [self._folder.read_checkpoint(job.run_id) for job in jobs]
        pack_class = import_object(settings_class(jobs[0].setup.algorithm).pack)
        self._pack = pack_class([job.setup for job in jobs], states, self._briefing.device)
        self._checkpoint_due = time.monotonic() + self._briefing.checkpoint_seconds

    def _train(self, pack: Pack, orders: Orders, report: Report) -> None:
        deadline = time.monotonic() + orders.seconds
        for index, job in self._open.items():
            if job.run_id in orders.pruned:
                pack.members[index].stopped = True
        while True:
            if not orders.leave and any(pack.members[index].training for index in self._open):
                pack.step()
            for index in [index for index in self._open if not pack.members[index].training]:
                report.ended.append(self._store(pack, index))
                # Long evaluations must not look like a hang.
                if self._briefing.evaluate.episodes and time.monotonic() > deadline:
                    break
            if orders.leave or time.monotonic() >= self._checkpoint_due:
                self._checkpoint(pack)
            self._report_rungs(pack, report)
            if not self._open or orders.leave or report.at_rung or time.monotonic() >= deadline:
                break
        recorders = (pack.members[index].recorder for index in self._open)
        report.progress = sum(recorder.steps / recorder.budget for recorder in recorders)

    def _report_rungs(self, pack: Pack, report: Report) -> None:
        """Report once the whole pack is past a rung, so that its trials are judged together."""
        passed = {
            index: sum(rung <= pack.members[index].recorder.steps for rung in job.rungs)
            for index, job in self._open.items()
            if job.rungs
        }
        if passed and min(passed.values()) > min(self._rungs_reported.get(i, 0) for i in passed):
            self._rungs_reported = passed
            report.at_rung = [self._record(pack, index, "pruned") for index in passed]

    def _checkpoint(self, pack: Pack) -> None:
        started = time.monotonic()
        for index, job in self._open.items():
            if pack.members[index].error is None and pack.members[index].recorder.steps:
                state = pack.get_state(index)
                with _storage():
                    self._folder.write_checkpoint(job.run_id, state)
        now = time.monotonic()
        pause = max(self._briefing.checkpoint_seconds, (now - started) / CHECKPOINT_SHARE)
        self._checkpoint_due = now + pause

    def _store(self, pack: Pack, index: int) -> RunRecord:
        member, evaluate = pack.members[index], self._briefing.evaluate
        if member.error:
            return self._write(index, self._record(pack, index, "failed", error=member.error))
        if not member.recorder.done:
            return self._write(index, self._record(pack, index, "pruned"))
        run = self._record(pack, index, "finished")
        if evaluate.episodes:
            run.eval_return = pack.evaluate(index, evaluate.episodes, evaluate.greedy)
        returns = (run.final_return, run.area_under_curve, run.eval_return or 0.0)
        if not all(value is not None and math.isfinite(value) for value in returns):
            run.status, run.error = "failed", "the task's rewards are NaN or infinite"
        elif (policy := pack.policy(index)) is not None:
            with _storage():
                self._folder.write_policy(run.run_id, policy)
        return self._write(index, run)

    def _record(self, pack: Pack, index: int, status: Status, **fields: Any) -> RunRecord:
        blank = self._open[index].blank
        measured = vars(pack.members[index].recorder.outcome())
        provenance = blank.provenance | pack.engine()
        return blank.model_copy(
            update=measured | fields | {"status": status, "provenance": provenance}
        )

    def _write(self, index: int, run: RunRecord) -> RunRecord:
        run.ended = time.time()
        with _storage():
            self._folder.write_run(run)
            self._folder.delete_checkpoint(run.run_id)
        del self._open[index]
        return run

    def _handle(self, error: BaseException, report: Report) -> None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            report.fatal = f"a worker's disk is full: {error}"
        elif self._pack_size > 1 or not self._open:
            report.split = True
        else:
            fields = {"status": "failed", "error": _describe(error)}
            run = self._open[0].blank.model_copy(update=fields)
            if self._pack:
                run = self._record(self._pack, 0, "failed", error=run.error)
            try:
                report.ended.append(self._write(0, run))
            except SweepStopped as stop:
                report.fatal = str(stop)
        self._open = {}

    def _close(self) -> None:
        if self._pack:
            with suppress(Exception):  # its runs are settled, and a broken task may fail again here
                self._pack.close()
        self._pack, self._open = None, {}
