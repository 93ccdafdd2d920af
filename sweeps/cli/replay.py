"""`explore replay`."""

from pathlib import Path
from typing import Annotated

import typer


def replay(
    folder: Annotated[str, typer.Argument(help="The sweep folder.")],
    run_id: Annotated[
        str | None,
        typer.Argument(help="A run's id, or its start.  [default: the best winner's median run]"),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="The GIF.  [default: FOLDER/replays/RUN_ID.gif]"),
    ] = None,
    task: Annotated[
        str | None, typer.Option(help="The winner's task.  [default: the first]")
    ] = None,
    method: Annotated[str | None, typer.Option(help="The winner's method.")] = None,
    episodes: Annotated[int, typer.Option(min=1, max=100, help="Episodes to show.")] = 3,
    max_steps: Annotated[
        int, typer.Option(min=1, max=100_000, help="Stop after this many steps in all.")
    ] = 600,
    greedy: Annotated[bool, typer.Option("--greedy", help="Take the likeliest actions.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Chooses the episodes.")] = 0,
    fps: Annotated[float | None, typer.Option(min=1, max=50, help="Frames a second.")] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:NAME", help="A task or wrapper of your own that may be run."),
    ] = None,
    home: Annotated[
        Path, typer.Option("--from", exists=True, file_okay=False, help="Where its file lies.")
    ] = Path(),
) -> None:
    """Write a GIF of a trained policy."""
    from sweeps.errors import InputError
    from sweeps.replay import film, find_run, typical_winner
    from sweeps.store import Folder

    if run_id is not None and (task or method):
        raise InputError("give either a run id or --task and --method")
    if out is not None and not out.parent.is_dir():
        raise InputError(f"there is no folder {out.parent} to write {out.name} in")
    store = Folder(folder)
    if run_id is None:
        run, label = typical_winner(store, task, method)
    else:
        run, label = find_run(store, run_id), "as asked"
    result = film(
        store,
        run,
        episodes=episodes,
        max_steps=max_steps,
        greedy=greedy,
        seed=seed,
        fps=fps,
        allowed=allow or (),
        home=home,
    )
    name = f"replays/{run.run_id}.gif"
    if out is None:
        store.write(name, result.gif)
    else:
        out.write_bytes(result.gif)
    returns = ", ".join(f"{value:,.6g}" for value in result.returns)
    print(f"Run {run.run_id}, {label}.")
    print(f"Returns: {returns}" + " (the last cut short by --max-steps)" * result.cut_short)
    print(f"Wrote {out or f'{store.location}/{name}'}")
