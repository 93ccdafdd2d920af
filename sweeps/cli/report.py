"""`explore report`."""

from pathlib import Path
from typing import Annotated

import typer

from sweeps.errors import InputError


def report(
    folders: Annotated[
        list[str], typer.Argument(metavar="DIR...", help="One sweep folder, or several to compare.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            help="Where to write it. Default, for one local sweep: DIR/report, with runs.csv."
        ),
    ] = None,
) -> None:
    """Rebuild the report of a sweep, finished or not, or of several sweeps together."""
    from rich.console import Console

    from sweeps.report import print_summary, write_report
    from sweeps.result import SweepResult
    from sweeps.store import Folder
    from sweeps.terminal import print_failures

    distinct = {folder.location: folder for folder in map(Folder, folders)}
    results = [SweepResult(folder) for folder in distinct.values()]
    in_place = out is None
    if out is None:
        home = results[0].folder.path
        if len(results) > 1 or home is None:
            what = "several sweeps" if len(results) > 1 else "a sweep in an object store"
            raise InputError(f"the report of {what} needs a directory to go in: give --out")
        out = home / "report"
    try:
        write_report(results, out)
        if in_place:
            results[0].write_tables()
    except OSError as error:
        raise InputError(f"cannot write the report to {out}: {error}") from error
    console = Console()
    print_summary(results, console)
    for result in results:
        print_failures(result, console)
    typer.echo(f"\nReport: {out / 'index.html'}")
