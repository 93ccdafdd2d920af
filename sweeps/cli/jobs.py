"""`explore job`, and what `explore run` does with the address of a job server."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeps.cli.columns import columns
from sweeps.errors import InputError


class Action(StrEnum):
    STATUS = "status"
    LOGS = "logs"
    STOP = "stop"


def job(
    action: Annotated[Action, typer.Argument(help="What to do.")],
    address: Annotated[str, typer.Option(help="Ray's job server, like http://HEAD:8265.")],
    job_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Without it, status lists every sweep.")
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="With logs: go on until the sweep ends.")
    ] = False,
) -> None:
    """Show the status or logs of a sweep that was submitted to a cluster, or stop it."""
    from sweeps.runner.jobs import Jobs

    if job_id is None and action != Action.STATUS:
        raise InputError(f"name the sweep: explore job {action} ID")
    jobs = Jobs(address)
    if job_id is None or action == Action.STATUS:
        found = [jobs.find(job_id)] if job_id else jobs.submissions()
        rows = [(s.id, s.name, s.state, f"{s.started:%Y-%m-%d %H:%M}", s.folder) for s in found]
        print(*columns([("id", "sweep", "state", "started", "folder"), *rows]), sep="\n")
    elif action == Action.STOP:
        jobs.stop(job_id)
        print(f"{job_id} saves its runs and stops. Submit it again to continue.")
    elif follow:
        raise typer.Exit(jobs.follow(job_id, _write))
    else:
        _write(jobs.logs(job_id))


def submit(address: str, file: Path, out: str, *, detach: bool, **options: Any) -> int:
    """Submit the sweep and, unless detached, show its output. Return the exit status."""
    from sweeps.runner.jobs import Jobs
    from sweeps.tracking.destination import check_tracking_uri

    if options["tracking_uri"]:  # the server itself may be in reach of the cluster alone
        check_tracking_uri(options["tracking_uri"])
    jobs = Jobs(address)
    job_id = jobs.submit(file, out, **options)
    commands = f"explore job status|logs|stop {job_id} --address {shlex.quote(address)}"
    _write(f"Submitted as {job_id}. To come back to it: {commands}\n")
    try:
        return 0 if detach else jobs.follow(job_id, _write)
    except KeyboardInterrupt:
        typer.echo(f"The sweep goes on: {commands}", err=True)
        return 130


def _write(text: str) -> None:
    print(text, end="", flush=True)
