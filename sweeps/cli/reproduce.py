"""`explore reproduce`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from sweeps.cli.columns import columns, printable

if TYPE_CHECKING:
    from sweeps.studies.reproduce import Part

_FORMS = {
    "quick": "Quick form: smaller than the study, so it gets no verdict.",
    "changed": "Changed with --set: not the study as it was fixed, so it gets no verdict.",
}


def reproduce(
    study: Annotated[str, typer.Argument(help="A study from `explore list`, or a study's file.")],
    out: Annotated[str | None, typer.Option(help="The folder for the sweep and table.csv.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run a smaller form, which gets no verdict.")
    ] = False,
    show: Annotated[
        bool, typer.Option("--show", help="Print the study's file, to copy it, and run nothing.")
    ] = False,
    cpus: Annotated[
        int | None, typer.Option(min=1, help="Use at most this many cores.  [default: all]")
    ] = None,
    address: Annotated[str | None, typer.Option(help="A running Ray cluster to use.")] = None,
    tracking_uri: Annotated[
        str | None, typer.Option(help="An MLflow server.  [default: mlflow.db in the folder]")
    ] = None,
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change the study; it gets no verdict."),
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="Try failed runs again.")
    ] = False,
) -> None:
    """Rerun a published table, and set our figures beside the published ones."""
    from sweeps.errors import InputError
    from sweeps.studies import load_study

    chosen = load_study(study)
    if show:
        print(chosen.path.read_text(encoding="utf-8"), end="")
        return
    if out is None:
        raise InputError("give --out, the folder for the results")
    from sweeps.studies.reproduce import reproduce as run_study

    if not quick:
        typer.echo(f"{chosen.name} in full: {chosen.cost}", err=True)
    parts = run_study(
        chosen,
        out,
        quick=quick,
        overrides=overrides or (),
        cpus=cpus,
        address=address,
        tracking_uri=tracking_uri,
        retry_failed=retry_failed,
    )
    for part in parts:
        print(printable("\n".join(_describe(part))))
    print(f"\nTable: {out}/table.csv")
    raise typer.Exit(int(any(part.result.has_failures for part in parts)))


def _describe(part: Part) -> Iterator[str]:
    from sweeps.studies.table import side_by_side

    study, table = part.study, part.table
    yield f"\n{study.name}: {study.shows}\n"
    yield from columns(side_by_side(table))
    yield "\nEach figure is a mean over seeds, with its 95% interval."
    if part.form in _FORMS:
        yield _FORMS[part.form]
    yield from study.notes
    yield from (f"Source: {source}" for source in table["source"].dropna().unique())
    if study.differences:
        yield "Differences from the source:"
        yield from (f"- {difference}" for difference in study.differences)
