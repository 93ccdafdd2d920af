"""`explore run` and `explore status`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from sweeps.cli.jobs import submit


def run(
    file: Annotated[Path, typer.Argument(help="The sweep file, YAML or JSON.")],
    out: Annotated[str, typer.Option(help="The sweep folder: a path or s3://bucket/prefix.")],
    cpus: Annotated[
        int | None, typer.Option(min=1, help="Use at most this many cores.  [default: all]")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            help="A Ray cluster: HEAD:6379 or auto on one of its machines, "
            "http://HEAD:8265 to submit the sweep from anywhere."
        ),
    ] = None,
    tracking_uri: Annotated[
        str | None, typer.Option(help="An MLflow server.  [default: mlflow.db in the folder]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Override the file, as in steps=1M."),
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try failed runs again.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", help="Return once the sweep is submitted to a cluster.")
    ] = False,
) -> None:
    """Run a sweep. Run it again to resume or extend it."""
    import sweeps

    options: dict[str, Any] = {
        "cpus": cpus,
        "tracking_uri": tracking_uri,
        "overrides": overrides or (),
        "retry_failed": retry_failed,
    }
    if address and address.startswith(("http://", "https://")):
        raise typer.Exit(submit(address, file, out, detach=detach, **options))
    if detach:
        raise sweeps.InputError("--detach needs a job server: --address http://HEAD:8265")
    try:
        result = sweeps.run(file, out, address=address, **options)
    except KeyboardInterrupt as interruption:
        typer.echo("Interrupted. The same command continues the sweep.", err=True)
        raise typer.Exit(getattr(interruption, "exit_status", 130)) from None
    raise typer.Exit(1 if result.has_failures else 0)


def status(folder: Annotated[str, typer.Argument(help="The sweep folder.")]) -> None:
    """Show how far a sweep has come."""
    from rich.console import Console

    import sweeps
    from sweeps.terminal import print_status

    print_status(sweeps.load(folder), Console())
