"""From a sweep file, or a mapping like one, to a checked Sweep."""

import math
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from exploration_modules.settings import Settings, match_name
from exploration_modules.tasks import WRAPPERS, TaskSpec, WrapperSpec
from sweeps.errors import InputError
from sweeps.spec.components import Components
from sweeps.spec.document import Document, Key, Mistake, blame
from sweeps.spec.fields import as_mapping, field_defaults, read_model, refuse_unknown
from sweeps.spec.methods import Draft, agent_settings, check_method, count_probes, read_method
from sweeps.spec.resolved import Sweep, Task
from sweeps.spec.sections import (
    FIRST_CONFIRM_SEED,
    Confirm,
    Evaluate,
    Limits,
    Resources,
    Search,
    TaskEntry,
)
from sweeps.spec.sources import Sources, without_suffix

MAX_RUNS = 200_000
MAX_TASKS = 500
MAX_CHECKS = 200_000
"""The most settings that are validated, summed over methods and tasks."""

KEYS = (
    *("name", "tasks", "steps", "seeds", "agent", "methods"),
    *("search", "confirm", "evaluate", "resources", "limits"),
)
_loading = ContextVar("loading", default=False)


class _Head(Settings):
    name: str = Field(min_length=1, max_length=200)
    steps: int | None = Field(None, ge=1, le=10**12)


class _Seeds(Settings):
    seeds: int | tuple[int, ...]


def load_sweep(
    source: str | PathLike[str] | Mapping[str, Any],
    overrides: Sequence[str] = (),
    defaults: Mapping[str, Any] | None = None,
) -> Sweep:
    """Return the sweep, or raise InputError with the file, line and cause of its first mistake.

    Args:
        source: A YAML or JSON file, or a mapping with the same content. The user's own modules
            are imported from beside the file, or else from the current directory.
        overrides: Assignments such as `search.trials=5`, whose values are YAML.
        defaults: `Sweep.defaults` of an earlier load, to be used instead of today's.
    """
    if _loading.get():
        raise InputError(
            'importing it starts a sweep; put that call under `if __name__ == "__main__":`'
        )
    document = Document("sweep" if isinstance(source, Mapping) else str(source))
    token = _loading.set(True)
    try:
        if isinstance(source, Mapping):
            name, home = "sweep", Path.cwd()
            document.adopt(source)
        else:
            path = Path(source).expanduser()
            name, home = path.stem, path.parent.resolve()
            document.read(path)
        if not isinstance(document.data, dict):
            raise Mistake((), "expected a sweep: `tasks`, `steps` and `methods`, each with a colon")
        for assignment in overrides:
            _expand_short_forms(document.data)
            document.override(assignment)
        _expand_short_forms(document.data)
        return _read_sweep(document.data, name, Components(Sources(home), defaults))
    except Mistake as mistake:
        raise document.explain(mistake) from mistake.__cause__
    finally:
        _loading.reset(token)


def _expand_short_forms(data: dict[str, Any]) -> None:
    """Write `confirm: 0`, `agent: ppo` and the like in full, so that overrides can reach in."""

    def expand(holder: Any, name: str, inner: str) -> None:
        if isinstance(holder, dict) and not isinstance(holder.get(name), dict | None):
            value = holder[name]
            holder[name] = {} if value is True else {inner: 0 if value is False else value}

    if data.get("evaluate") is True:
        data["evaluate"] = {"greedy": False}
    for name, inner in (("confirm", "seeds"), ("evaluate", "episodes"), ("agent", "algorithm")):
        expand(data, name, inner)
    for holder in (data, data.get("confirm")):
        if isinstance(holder, dict) and holder.get("tasks") is not None:
            listed = holder["tasks"] if isinstance(holder["tasks"], list) else [holder["tasks"]]
            holder["tasks"] = [{"id": task} if isinstance(task, str) else task for task in listed]
    if isinstance(methods := data.get("methods"), dict):
        for name in methods:
            expand(methods, name, "bonus")
            expand(methods[name], "agent", "algorithm")


def _read_sweep(data: dict[str, Any], name: str, components: Components) -> Sweep:
    # Keys that begin with x- are the user's own, as a place for anchors.
    own = [key for key in data if not key.startswith("x-") and key != "$schema"]
    refuse_unknown(own, KEYS, (), "unknown key")
    for required in ("tasks", "methods"):
        if not data.get(required):
            raise Mistake((required,), "is missing or empty; a sweep needs at least one")
    head = read_model(_Head, {"name": data.get("name") or name, "steps": data.get("steps")}, ())
    seeds = _read_seeds(data.get("seeds", components.keep("seeds", 5)))

    def section[Model: BaseModel](model: type[Model], key: str, given: Mapping[str, Any]) -> Model:
        kept = components.keep(key, field_defaults(model))
        known = {name: value for name, value in kept.items() if name in model.model_fields}
        return read_model(model, known | dict(given), (key,))

    search = section(Search, "search", as_mapping(data.get("search"), ("search",)))
    confirming = dict(as_mapping(data.get("confirm"), ("confirm",)))
    refuse_unknown(confirming, [*Confirm.model_fields, "tasks"], ("confirm",), "unknown key")
    held_out = confirming.pop("tasks", None) or []
    confirm = section(Confirm, "confirm", confirming)
    if "seeds" not in confirming:
        confirm = Confirm(seeds=max(confirm.seeds, len(seeds)))
    evaluating = as_mapping(data.get("evaluate"), ("evaluate",))
    if evaluating or search.objective == "eval_return":
        evaluating = {"episodes": components.keep("episodes", 20)} | evaluating
    evaluate = section(Evaluate, "evaluate", evaluating)
    resources = read_model(Resources, data.get("resources"), ("resources",))
    limits = read_model(Limits, data.get("limits"), ("limits",))

    entries: dict[Key, Any] = {("tasks", index): task for index, task in enumerate(data["tasks"])}
    entries |= {("confirm", "tasks", index): task for index, task in enumerate(held_out)}
    tasks = _read_tasks(entries, head.steps, components)
    drafts = _read_methods(data, tasks, components)
    sweep = Sweep(
        name=head.name,
        home=components.sources.home,
        tasks=tasks,
        methods=tuple(draft.method for draft in drafts),
        seeds=seeds,
        search=search,
        confirm=confirm,
        evaluate=evaluate,
        resources=resources,
        limits=limits,
        sources={},
        defaults=components.defaults,
        components=components,
    )
    _check_protocol(sweep)
    _check_size(sweep)
    methods = tuple(check_method(draft, tasks) for draft in drafts)
    return replace(sweep, methods=methods, sources=dict(sorted(components.sources.beside.items())))


def _read_seeds(value: Any) -> tuple[int, ...]:
    key = ("seeds",)
    seeds = read_model(_Seeds, {"seeds": value}, ()).seeds
    count = seeds if isinstance(seeds, int) else len(seeds)
    if count < 1:
        raise Mistake(key, "a sweep needs at least one seed; for seed 0 alone, write [0]")
    if count > MAX_RUNS:
        raise Mistake(key, f"{count:,} seeds are more than the limit of {MAX_RUNS:,} runs")
    if isinstance(seeds, int):
        return tuple(range(seeds))
    seen = set()
    for index, seed in enumerate(seeds):
        if seed in seen:
            raise Mistake((*key, index), f"seed {seed} is repeated")
        if not 0 <= seed < FIRST_CONFIRM_SEED:
            cause = f"a seed lies from 0 to {FIRST_CONFIRM_SEED - 1:,}; higher ones confirm winners"
            raise Mistake((*key, index), cause)
        seen.add(seed)
    return seeds


def _read_tasks(
    entries: Mapping[Key, Any], steps: int | None, components: Components
) -> tuple[Task, ...]:
    if len(entries) > MAX_TASKS:
        raise Mistake(("tasks",), f"{len(entries):,} tasks are more than the limit of {MAX_TASKS}")
    tasks: list[Task] = []
    for key, value in entries.items():
        given = dict(without_suffix(as_mapping(value, key)))
        wrappers = given.pop("wrappers", None) or []
        given["wrappers"] = [
            _read_wrapper(wrapper, (*key, "wrappers", index))
            for index, wrapper in enumerate(wrappers if isinstance(wrappers, list) else [wrappers])
        ]
        entry = read_model(TaskEntry, given, key)
        spec = TaskSpec(id=entry.id, kwargs=entry.kwargs, wrappers=entry.wrappers)
        with blame(key):
            info, _ = components.task(spec)
        name, budget = entry.name or entry.id, entry.steps or steps
        if budget is None:
            raise Mistake(("steps",), "is missing; give the steps per run, as in `steps: 200k`")
        solved = info.solved_at(budget) if entry.solved is None else entry.solved
        for other in tasks:
            if (other.spec, other.steps) == (spec, budget):
                raise Mistake(key, f"this is the same task as {other.name!r}")
            if other.name == name:
                raise Mistake(key, f"two tasks are called {name!r}; give each its own `name`")
        tasks.append(Task(name, spec, info, budget, solved, held_out=key[0] == "confirm"))
    return tuple(tasks)


def _read_wrapper(value: Any, key: Key) -> WrapperSpec:
    wrapper = read_model(WrapperSpec, {"id": value} if isinstance(value, str) else value, key)
    if ":" in wrapper.id:
        return wrapper
    with blame(key):
        return WrapperSpec(id=match_name(wrapper.id, WRAPPERS, "wrapper"), kwargs=wrapper.kwargs)


def _read_methods(
    data: Mapping[str, Any], tasks: Sequence[Task], components: Components
) -> list[Draft]:
    if not isinstance(data["methods"], dict):
        raise Mistake(("methods",), "give each method a name, as in `baseline: {bonus: none}`")
    shared = agent_settings(data.get("agent"), ("agent",))
    drafts = []
    for name, value in data["methods"].items():
        if not 0 < len(name.strip()) <= 200:
            raise Mistake(("methods", name), "a method's name needs 1 to 200 characters")
        drafts.append(read_method(name, value, ("methods", name), shared, tasks, components))
    return drafts


def _check_protocol(sweep: Sweep) -> None:
    """Refuse sections that contradict each other."""
    searched = [task for task in sweep.tasks if not task.held_out]
    if len(searched) < len(sweep.tasks):
        if not sweep.confirm.seeds:
            raise Mistake(("confirm", "tasks"), "held-out tasks need `confirm.seeds` above 0")
        if len(searched) > 1 and sweep.search.winner == "per-task":
            cause = "held-out tasks need one winner per method; set `search.winner: across-tasks`"
            raise Mistake(("confirm", "tasks"), cause)
    if sweep.search.objective == "eval_return" and not sweep.evaluate.episodes:
        raise Mistake(("evaluate", "episodes"), "the objective eval_return needs episodes above 0")
    for task in searched:
        if sweep.search.objective == "steps_to_solve" and task.solved is None:
            cause = f"steps_to_solve needs a threshold; give the task {task.name!r} a `solved`"
            raise Mistake(("search", "objective"), cause)
    for method in sweep.methods:
        for name, dimension in method.space.items():
            if sweep.search.sampler == "grid" and math.isinf(dimension.size):
                cause = (
                    f"a grid cannot cover the range of {name} in {method.name!r}; "
                    "list its values, or use random or tpe"
                )
                raise Mistake(("search", "sampler"), cause)


def _check_size(sweep: Sweep) -> None:
    if (runs := sweep.planned_runs()) > MAX_RUNS:
        cause = (
            f"the sweep has {runs:,} runs, more than the limit of {MAX_RUNS:,}; "
            "cap it with `search.trials`, or use fewer seeds"
        )
        raise Mistake(("methods",), cause)
    checks = len(sweep.tasks) * sum(map(count_probes, sweep.methods))
    if checks > MAX_CHECKS:
        cause = f"{checks:,} settings would need checking, over the limit of {MAX_CHECKS:,}"
        raise Mistake(("methods",), cause)
