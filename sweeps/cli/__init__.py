"""The `explore` command. Commands import what they need when they run, so that --help is quick."""

import sys
from importlib import import_module

import typer

from sweeps.errors import InputError, SweepStopped

COMMANDS = {
    "run": "run:run",
    "status": "run:status",
    "probe": "probe:probe",
    "replay": "replay:replay",
    "report": "report:report",
    "check": "check:check",
    "list": "check:list_all",
    "check-bonus": "check_bonus:check_bonus",
    "schema": "check:schema",
    "reproduce": "reproduce:reproduce",
    "ui": "tracking:ui",
    "sync": "tracking:sync",
    "job": "jobs:job",
}
"""`module:function` under sweeps.cli, by command name."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Which exploration bonus, at what scale, and is the gain real?",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name, reference in COMMANDS.items():
        module, function = reference.split(":")
        app.command(name)(getattr(import_module(f"{__name__}.{module}"), function))
    return app


def main() -> None:
    """Exit with 0 when done, 1 if runs failed or the sweep stopped, and 2 on bad input."""
    try:
        build_app()(prog_name="explore")
    except (InputError, SweepStopped) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
