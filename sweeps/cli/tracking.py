"""`explore ui` and `explore sync`."""

from typing import Annotated

import typer


def ui(
    folder: Annotated[str, typer.Argument(help="The sweep folder.")],
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The port on 127.0.0.1.  [default: 5000, if free]"),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if run from a terminal.")] = True,
) -> None:
    """Browse a sweep's runs in MLflow."""
    import sys
    import warnings
    from contextlib import suppress

    from sweeps.store import Folder
    from sweeps.tracking.ui import serve

    def announce(address: str) -> None:
        print(f"MLflow is at {address} (Ctrl-C stops it)", flush=True)
        if browser and sys.stdout.isatty():
            typer.launch(address)

    warnings.filterwarnings("ignore", module="mlflow")
    with suppress(KeyboardInterrupt):
        serve(Folder(folder), port, announce)


def sync(
    folder: Annotated[str, typer.Argument(help="The sweep folder.")],
    tracking_uri: Annotated[
        str | None, typer.Option(help="An MLflow server.  [default: mlflow.db in the folder]")
    ] = None,
) -> None:
    """Bring MLflow up with a sweep folder: catch up, rebuild, or copy to a server."""
    from sweeps import tracking
    from sweeps.result import SweepResult
    from sweeps.store import Folder
    from sweeps.store.lease import hold

    place = Folder(folder)
    place.require_manifest()
    with hold(place):
        ids = tracking.sync(place, tracking_uri)
        SweepResult(place).write_tables()
    print(f"{len(ids)} runs are in {tracking_uri or f'{place.location}/mlflow.db'}")
