"""One call of a sweep, from its file to its report."""

import os
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from sweeps.errors import InputError, SweepStopped
from sweeps.provenance import provenance
from sweeps.records import Manifest
from sweeps.result import SweepResult
from sweeps.runner.dispatch import Dispatcher
from sweeps.runner.messages import Briefing
from sweeps.runner.requirements import Requirements
from sweeps.search import Campaign
from sweeps.search.studies import write_studies
from sweeps.signals import abort, on_signal
from sweeps.spec import load_sweep
from sweeps.spec.resolved import Sweep
from sweeps.store import Folder
from sweeps.store.lease import hold
from sweeps.terminal import LiveProgress, print_failures
from sweeps.tracking import Tracker, check_tracker


@dataclass(frozen=True)
class Options:
    """How a sweep is run, as opposed to what it is: none of this changes a result."""

    cpus: int | None = None
    address: str | None = None
    tracking_uri: str | None = None
    retry_failed: bool = False
    quiet: bool = False


def run_sweep(
    source: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    overrides: Sequence[str],
    options: Options,
) -> SweepResult:
    folder = Folder(out)
    with ExitStack() as stack:
        stack.enter_context(on_signal(abort))
        try:
            earlier = folder.read_manifest()
            sweep = load_sweep(source, overrides, earlier.defaults if earlier else None)
            if options.cpus is not None and options.cpus < sweep.resources.cpus:
                raise InputError(
                    f"a worker needs {sweep.resources.cpus:g} cores, but --cpus is {options.cpus}"
                )
            if earlier is None:
                folder.require_unused()
            if options.tracking_uri:
                check_tracker(options.tracking_uri)
            stack.enter_context(hold(folder))
        except OSError as error:
            raise InputError(
                f"cannot use {folder.location} as the sweep folder: {error}"
            ) from error
        try:
            with _Ray(folder, sweep, options) as ray:
                return _run_in(folder, sweep, options, ray)
        except OSError as error:
            raise SweepStopped(
                f"{error}. Once that is mended, the same command continues."
            ) from error


class _Ray(ExitStack):
    """Connects on first need, since a sweep whose runs are all stored has none."""

    def __init__(self, folder: Folder, sweep: Sweep, options: Options) -> None:
        super().__init__()
        self._arguments = options.address, sweep, folder, options.cpus

    @cached_property
    def requirements(self) -> Requirements | None:
        from sweeps.runner.cluster import connect

        return self.enter_context(connect(*self._arguments))


def _run_in(folder: Folder, sweep: Sweep, options: Options, ray: _Ray) -> SweepResult:
    asked = sweep.resources
    if options.address or asked.gpus or asked.memory_gb or asked.cpus > 1:
        _ = ray.requirements  # it may refuse, and a refusal must leave the folder as it was
    earlier = folder.read_manifest()
    manifest = Manifest(
        sweep_id=earlier.sweep_id if earlier else uuid.uuid4().hex,
        sweep=sweep.to_json(),
        defaults=dict(sweep.defaults),
        planned_runs=sweep.planned_runs(),
    )
    folder.write_manifest(manifest)
    folder.remove_partial_files()
    tracker = Tracker(folder, options.tracking_uri)
    try:
        campaign = Campaign(
            sweep,
            folder,
            retry_failed=options.retry_failed,
            provenance=provenance(sweep.home),
            on_trial=tracker.notify,
        )
        try:
            with ray:
                _train(campaign, sweep, folder, options, ray)
        except SweepStopped, KeyboardInterrupt:
            with suppress(OSError):  # a full disk may be why we stop
                SweepResult(folder).write_tables()
                write_studies(folder, campaign.searches, sweep.search.objective)
            raise
        folder.write_manifest(manifest.model_copy(update={"complete": True}))
        write_studies(folder, campaign.searches, sweep.search.objective)
        return _publish(folder, tracker, Console(quiet=options.quiet))
    finally:
        tracker.close()


def _train(campaign: Campaign, sweep: Sweep, folder: Folder, options: Options, ray: _Ray) -> None:
    console = Console(stderr=True, quiet=options.quiet, highlight=False)
    progress = LiveProgress(console, sweep.name, sweep.planned_runs())
    dispatcher = Dispatcher(campaign, folder, sweep.limits.hang_seconds, progress.run_ended)
    dispatcher.refill()
    if dispatcher.finished:  # everything was stored already, so Ray is not needed
        return
    briefing = Briefing(
        folder=folder,
        home=str(sweep.home),
        sources={name: (sweep.home / name).read_bytes() for name in sweep.sources},
        device="cuda" if sweep.resources.gpus else "cpu",
        evaluate=sweep.evaluate,
        checkpoint_seconds=sweep.limits.checkpoint_seconds,
    )
    with progress:
        with on_signal(dispatcher.stop):  # Ray can crash if it is interrupted as it starts
            from sweeps.runner.tuning import run_workers

            briefing = replace(briefing, requirements=ray.requirements)
        if dispatcher.stop_reason:
            raise dispatcher.stop_reason
        # Ray has installed a SIGTERM handler, so ours goes in again.
        with on_signal(dispatcher.stop):
            run_workers(
                dispatcher,
                briefing,
                sweep.resources,
                most_workers=options.cpus and int(options.cpus / sweep.resources.cpus),
                on_tick=lambda: progress.update(campaign.counts, dispatcher.progress),
            )
    if dispatcher.stop_reason:
        raise dispatcher.stop_reason
    if not campaign.done:
        raise SweepStopped("Ray Tune ended before the sweep did. The same command continues.")


def _publish(folder: Folder, tracker: Tracker, console: Console) -> SweepResult:
    from sweeps.report import print_summary, write_report

    result = SweepResult(folder)
    result.write_tables()
    if folder.path:
        write_report([result], folder.path / "report")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            write_report([result], Path(scratch))
            folder.upload(Path(scratch), "report")
    print_summary(result, console)
    print_failures(result, console)
    tracker.flush()  # it has been catching up meanwhile
    result.reload_mlflow_ids()
    result.write_tables()
    console.print(Text(f"Report: {folder.location}/report/index.html"), soft_wrap=True)
    return result
