"""`explore check-bonus`."""

import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer


def check_bonus(
    bonus: Annotated[
        str, typer.Argument(help="module:Class, in the current folder or a path, or one of ours.")
    ],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the bonus. Repeatable."),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(help="Check on this task's spaces alone, not on every kind of observation."),
    ] = None,
) -> None:
    """Test a bonus's shapes, seeding, scoring, saved state and sense of novelty."""
    from exploration_modules.bonuses import bonus_class, bonus_settings
    from exploration_modules.bonuses.conformance import CHECKS, Subject, failures
    from exploration_modules.bonuses.samples import SPACES
    from sweeps.errors import InputError

    sys.path.insert(0, str(Path.cwd()))
    if Path(bonus).parent != Path():
        sys.path.insert(0, str(Path(bonus).parent.resolve()))
    try:
        kind, values = bonus_class(Path(bonus).name), _read_settings(settings or [])
        checked = bonus_settings(kind, values)
        kinds, infos = _read_task(task) if task else (SPACES, {})
    except ValueError as error:
        raise InputError(str(error)) from error

    failed: dict[str, dict[str, str]] = defaultdict(dict)
    passed = 0
    for name, (observations, actions) in kinds.items():
        try:
            kind.check(checked, observations, actions)
        except ValueError as error:
            print(f"{name:<15} refused: {error}")
            continue
        problems = dict(failures(Subject(kind, observations, actions, values, infos)))
        print(f"{name:<15} {'FAILED ' + ', '.join(problems) if problems else 'ok'}")
        passed += not problems
        for check, reason in problems.items():
            failed[check][name] = reason

    for check, reasons in failed.items():
        name, reason = next(iter(reasons.items()))
        print(f"\n{check}: {CHECKS[check].__doc__}\n  On {name}: {reason}")
    if failed and passed:
        print("\nTo refuse a kind of observation, raise ValueError in the classmethod `check`.")
    if failed or not passed:
        print(f"\n{bonus} {'failed' if failed else 'refused everything, so was not checked'}.")
        raise typer.Exit(1)
    print(f"\n{bonus} passed: {', '.join(CHECKS)}.")


def _read_settings(pairs: list[str]) -> dict[str, Any]:
    from ruamel.yaml import YAML, YAMLError

    values = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"--set {pair}: expected KEY=VALUE")
        try:
            values[key.strip()] = YAML(typ="safe").load(text)
        except YAMLError as error:
            raise ValueError(f"--set {pair}: the value is not valid YAML") from error
    return values


def _read_task(task: str) -> tuple[dict[str, Any], dict[str, tuple[int, ...]]]:
    """Return the task's spaces under its name, and the shapes of its infos."""
    import numpy as np

    from exploration_modules.bonuses.samples import draw
    from exploration_modules.tasks import describe, make_vector_env

    info = describe(task)
    with closing(make_vector_env(task, [0])) as env:
        env.reset()
        infos = env.step(draw(info.action_space, (1,), np.random.default_rng(0))).infos
    shapes = {name: values.shape[1:] for name, values in infos.items()}
    return {task: (info.observation_space, info.action_space)}, shapes
