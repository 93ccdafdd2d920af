"""The commands that start nothing: `explore check`, `explore list` and `explore schema`."""

import inspect
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from sweeps.cli.columns import columns, printable


def check(
    file: Annotated[Path, typer.Argument(help="The sweep file, YAML or JSON.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print every setting, as JSON.")] = False,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="Override a value, as key=value.")
    ] = None,
    estimating: Annotated[
        bool,
        typer.Option(
            "--estimate",
            help="Train each method for a second or two, and estimate core-hours and storage.",
        ),
    ] = False,
) -> None:
    """Validate a sweep file, and print the resolved sweep and its size. Starts nothing."""
    from sweeps.spec import load_sweep

    with redirect_stdout(sys.stderr):  # the user's modules may print
        sweep = load_sweep(file, overrides or ())
        facts = sweep.to_json()
        if estimating:
            from sweeps.runner.estimate import estimate

            facts["estimate"] = [asdict(cost) for cost in estimate(sweep)]
    print(json.dumps(facts, indent=2) if as_json else "\n".join(_describe(facts)))


def _describe(sweep: Mapping[str, Any]) -> Iterable[str]:
    seeds, confirm_seeds = len(sweep["seeds"]), sweep["confirm"]["seeds"]
    yield printable(f"{sweep['name']}: valid\n")
    yield from columns(
        [("task", "steps", "solved above", "")]
        + [
            (task["name"], f"{task['steps']:,}", task["solved"], "held out" * task["held_out"])
            for task in sweep["tasks"]
        ]
    )
    rows: list[Sequence[Any]] = [("method", "bonus", "algorithm", "search", "swept")]
    for method in sweep["methods"]:
        swept = "; ".join(
            f"{name} {'' if part['kind'] == 'choice' else part['kind'] + ' '}"
            + json.dumps(part["values"], ensure_ascii=False).replace('"', "")
            for name, part in method["space"].items()
        )
        search = f"{method['sampler']}, {_counted(method['trials'], 'trial')}" if swept else None
        rows.append((method["name"], method["bonus"], method["algorithm"], search, swept))
    yield ""
    yield from columns(rows)
    search_runs = seeds * sum(method["trials"] for method in sweep["methods"])
    steps = sum(
        task["steps"] * (search_runs * (not task["held_out"]) + len(rows[1:]) * confirm_seeds)
        for task in sweep["tasks"]
    )
    confirmed = f"confirmed on {_counted(confirm_seeds, 'fresh seed')}"
    yield (
        f"\nTrials are judged by {sweep['search']['objective']} over {_counted(seeds, 'seed')}; "
        f"winners are {confirmed if confirm_seeds else 'not confirmed'}."
    )
    yield f"{_counted(sweep['runs'], 'run')}, {steps:,} environment steps."
    if "estimate" in sweep:
        yield from _describe_costs(sweep["estimate"])


def _describe_costs(costs: Sequence[Mapping[str, Any]]) -> Iterable[str]:
    rows = [
        (
            *(cost["task"], cost["method"], f"{cost['runs']:,}"),
            *(f"{cost['steps_per_second']:,.0f}", f"{cost['core_hours']:,.3f}"),
            *(f"{cost[name] / 1e6:,.1f}" for name in ("stored_bytes", "checkpoint_bytes")),
        )
        for cost in costs
    ]
    header = ("task", "method", "runs", "steps/s", "core-hours", "stored MB", "checkpoint MB")
    yield ""
    yield from columns([header, *rows])
    hours, stored = (sum(cost[name] for cost in costs) for name in ("core_hours", "stored_bytes"))
    yield (
        f"\nAbout {hours:,.3f} core-hours and {stored / 1e6:,.1f} MB if nothing is pruned, "
        "without start-up. Each worker also holds one checkpoint."
    )


def list_all(
    name: Annotated[
        str | None, typer.Argument(help="A bonus or an algorithm, to see its settings.")
    ] = None,
) -> None:
    """List the bonuses, functions of a count, algorithms, tasks, wrappers and studies."""
    from exploration_modules.agents import ALGORITHMS, settings_class
    from exploration_modules.bonuses import BONUSES, bonus_class
    from exploration_modules.bonuses.functions import FUNCTIONS
    from exploration_modules.settings import match_name
    from exploration_modules.tasks import TASKS, WRAPPERS
    from sweeps.errors import InputError
    from sweeps.spec.fields import field_defaults
    from sweeps.studies import load_study, study_names

    if name is not None:
        try:
            name = match_name(name, [*BONUSES, *ALGORITHMS], "bonus or algorithm")
        except ValueError as error:
            raise InputError(str(error)) from error
        model = bonus_class(name).Settings if name in BONUSES else settings_class(name)
        defaults = field_defaults(model)
        rows = [
            (
                setting,
                json.dumps(defaults.get(setting)),
                " ".join((field.description or "").split()),
            )
            for setting, field in model.model_fields.items()
        ]
        print(*columns([("setting", "default", "meaning"), *rows]), sep="\n")
        print("\nA task may bring other defaults; `explore check FILE --json` shows those in use.")
        return
    groups: dict[str, list[Sequence[str]]] = {
        "Bonuses": [(name, _summary(bonus_class(name))) for name in BONUSES],
        "Functions of a count": [(name, _summary(body)) for name, body in FUNCTIONS.items()],
        "Algorithms": [(name, _summary(settings_class(name))) for name in ALGORITHMS],
        "Tasks (envpool ids, Gymnasium ids and module:Id work too)": list(TASKS.items()),
        "Wrappers": [(name, _summary(body)) for name, body in WRAPPERS.items()],
        "Studies, and what each costs in full": [
            row
            for study in map(load_study, study_names())
            for row in ((study.name, study.shows), ("", study.cost))
        ],
    }
    for title, entries in groups.items():
        print(title, *(f"  {line}" for line in columns(entries)), "", sep="\n")
    print("`explore list NAME` shows the settings of a bonus or an algorithm.")


def schema() -> None:
    """Print the JSON Schema of a sweep file, for editors."""
    from sweeps.spec.schema import schema_text

    print(schema_text())


def _summary(documented: Any) -> str:
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
