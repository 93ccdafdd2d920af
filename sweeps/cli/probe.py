"""`explore probe`."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from exploration_modules.probe import BonusFit, Probe
    from exploration_modules.tasks import TaskInfo, TaskSpec

_DEFAULT_STEPS, _DEFAULT_SECONDS = 200_000, 5


def probe(
    task: Annotated[
        str,
        typer.Argument(
            help="An id, module:Id in the current folder, or a mapping as in a sweep file, "
            "such as '{id: DeepSea-v0, kwargs: {size: 20}}'."
        ),
    ],
    steps: Annotated[
        int | None,
        typer.Option(min=1, help="Random steps.  [default: 200000, or what 5 s of stepping allow]"),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the task and the actions.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Show how sparse and how fast a task is, which bonuses fit it, and scales to try."""
    from exploration_modules import probe as probing
    from exploration_modules.tasks import describe

    with redirect_stdout(sys.stderr):  # the user's modules may print
        spec = _read_task(task)
        seconds = float("inf") if steps else _DEFAULT_SECONDS
        result = probing.probe(spec, steps or _DEFAULT_STEPS, seed, seconds)
    if as_json:
        print(json.dumps({"task": spec.model_dump(), **asdict(result)}, indent=2))
    else:
        print(spec.id, *_report(describe(spec), result), sep="\n")


def _read_task(text: str) -> TaskSpec:
    from pydantic import ValidationError
    from ruamel.yaml import YAML, YAMLError

    from exploration_modules.tasks import TaskSpec, describe
    from sweeps.errors import InputError

    try:
        fields = YAML(typ="safe").load(text) if text.lstrip().startswith("{") else {"id": text}
        wrappers = fields.get("wrappers", [])
        fields["wrappers"] = [
            {"id": wrapper} if isinstance(wrapper, str) else wrapper
            for wrapper in (wrappers if isinstance(wrappers, list) else [wrappers])
        ]
        spec = TaskSpec.model_validate(fields)
        if ":" in spec.id or any(":" in wrapper.id for wrapper in spec.wrappers):
            sys.path.insert(0, str(Path.cwd()))
        describe(spec)
    except ValidationError as error:
        mistake = error.errors()[0]
        raise InputError(f"{'.'.join(map(str, mistake['loc']))}: {mistake['msg']}") from error
    except (ValueError, YAMLError) as error:
        raise InputError(str(error)) from error
    return spec


def _report(task: TaskInfo, result: Probe) -> Iterator[str]:
    for label, space in ("observations", task.observation_space), ("actions", task.action_space):
        text = " ".join(str(space).split())
        brief = f"{type(space).__name__} of shape {space.shape}, {space.dtype}"
        yield f"  {label:<13} {brief if len(text) > 80 and space.shape else text}"
    speed = float(f"{result.steps_per_second:.2g}")
    yield f"  speed         {speed:,.0f} steps a core-second, at 16 environments"
    yield f"\nA random policy, over {result.steps:,} steps"
    goal = "succeeded" if "success" in task.info_keys else "rewarded"
    if result.successes:
        every = result.steps / result.successes
        yield f"  {goal:<13} on {result.successes:,} steps: once in {every:,.{int(every < 10)}f}"
    else:
        # The rule of three: no event in n tries puts its chance below 3 / n, at 95% confidence.
        yield f"  {goal:<13} never: probably less than once in {result.steps // 3:,} steps"
    if result.episodes:
        share = result.successful_episodes / result.episodes
        yield (
            f"  episodes      {result.episodes:,} ended; {result.successful_episodes:,} {goal} "
            f"({100 * share:.3g}%); mean return {result.mean_return:.4g}"
        )
    else:
        yield f"  episodes      {'none ended' if task.episodic else 'the task has none'}"
    yield f"  reward not 0  on {100 * result.nonzero_rewards / result.steps:.3g}% of steps"
    yield f"  coverage      {result.cells_visited:,} of {task.cells.count:,} cells"
    yield f"\n  {'bonus':<14}{'pays a step':<13}{'default':<9}scales to try"
    yield from map(_bonus_line, result.bonuses)
    yield (
        "\n'pays a step' is at scale 1. At the top of a range, the bonus over the agent's horizon\n"
        f"is worth a task reward of {result.goal_worth:.4g}. That is a rule of thumb: sweep it."
    )


def _bonus_line(fit: BonusFit) -> str:
    if fit.refusal:
        return f"  {fit.name:<14}does not fit: {fit.refusal}"
    scales = "{{log: [{:g}, {:g}]}}".format(*fit.scales) if fit.scales else "none: it pays nothing"
    too_fine = (fit.first_visit_share or 0) > 0.9
    note = "  nearly every state is new to it, so it cannot tell them apart" * too_fine
    return f"  {fit.name:<14}{fit.mean:<13.2g}{fit.default_scale:<9g}{scales}{note}"
