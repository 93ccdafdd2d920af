"""Reads a method: which settings are fixed, which are swept, and whether all of them fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from math import prod
from typing import Any

from pydantic import BaseModel

from exploration_modules.agents import ALGORITHMS, settings_class
from exploration_modules.bonuses import BONUSES, bonus_class, bonus_name
from exploration_modules.settings import match_name, suggestion
from sweeps.spec.components import AGENT, ALGORITHM, BadSetting, Components, canonical
from sweeps.spec.document import Key, Mistake, blame
from sweeps.spec.fields import Kind, as_mapping, field_defaults, kind_of, refuse_unknown, tidy
from sweeps.spec.resolved import Dimension, Method, Point, Task, flat_settings
from sweeps.spec.sources import without_suffix

RANGES = ("log", "uniform", "int")
COMBINATIONS_CHECKED = 256
"""Up to this many, every combination of a method's listed values and range ends is checked."""

Written = dict[str, tuple[Any, Key]]
"""Each setting's value as written, and where, by flat name."""


@dataclass(frozen=True)
class Draft:
    """A method whose values have not been tried on the tasks yet."""

    method: Method
    key: Key
    places: Mapping[str, Key]
    places_per_task: Mapping[str, Mapping[str, Key]]


def agent_settings(value: Any, key: Key) -> Written:
    return {AGENT + name: (item, (*key, name)) for name, item in as_mapping(value, key).items()}


def read_method(
    name: str, value: Any, key: Key, shared: Written, tasks: Sequence[Task], components: Components
) -> Draft:
    """Return the method at `key`, over the `shared` settings of the sweep's agent."""
    given = dict(as_mapping(value, key))
    overrides = as_mapping(given.pop("per_task", None), (*key, "per_task"))
    written = shared | _flatten(given, key)
    algorithms, algorithm_key = written.pop(ALGORITHM, (components.keep("algorithm", "ppo"), key))
    if "bonus" not in written:
        _refuse_forgotten_bonus(name, written, key)
    bonuses, bonus_key = written.pop("bonus", (None, key))

    fixed: dict[str, Any] = {}
    space: dict[str, Dimension] = {}
    models: dict[str, dict[str, type[BaseModel]]] = {"bonus": {}, ALGORITHM: {}}
    for flat, names, at in (("bonus", bonuses, bonus_key), (ALGORITHM, algorithms, algorithm_key)):
        listed = _listed(names, at) if isinstance(names, list) else [(names, at)]
        found = [_find(flat, item, item_key, components) for item, item_key in listed]
        models[flat] = dict(found)
        if isinstance(names, list):
            space[flat] = Dimension("choice", tuple(name for name, _ in found))
        else:
            fixed[flat] = found[0][0]
    for flat, (item, at) in written.items():
        setting = _read_setting(item, _kind(flat, models, at), at, components)
        (space if isinstance(setting, Dimension) else fixed)[flat] = setting

    refuse_unknown(overrides, [task.name for task in tasks], (*key, "per_task"), "unknown task")
    per_task: dict[str, dict[str, Any]] = {task: {} for task in overrides}
    places_per_task: dict[str, dict[str, Key]] = {task: {} for task in overrides}
    for task, settings in overrides.items():
        task_key = (*key, "per_task", task)
        for flat, (item, at) in _flatten(as_mapping(settings, task_key), task_key).items():
            if flat in space or flat in models:
                raise Mistake(at, f"{flat} is the same on all tasks; make a second method")
            setting = _read_setting(item, _kind(flat, models, at), at, components)
            if isinstance(setting, Dimension):
                raise Mistake(at, "a setting under per_task takes one value, and is not swept")
            per_task[task][flat], places_per_task[task][flat] = setting, at

    places = {flat: at for flat, (_, at) in written.items()}
    places |= {"bonus": bonus_key, ALGORITHM: algorithm_key}
    # Sorted, so that the order of keys in the file decides nothing about the search.
    method = Method(name, dict(sorted(space.items())), fixed, per_task, components)
    return Draft(method, key, places, places_per_task)


def _flatten(given: Mapping[str, Any], key: Key) -> Written:
    written = agent_settings(given.get("agent"), (*key, "agent"))
    for name, item in given.items():
        if name in written:
            raise Mistake((*key, name), "duplicate key, also given under agent")
        if name != "agent":
            written[name] = (item, (*key, name))
    return written


def _refuse_forgotten_bonus(name: str, written: Written, key: Key) -> None:
    """A method without `bonus` has none, which is a slip if it is named or set up like one."""
    for flat, (_, at) in written.items():
        if not flat.startswith(AGENT):
            hint = suggestion(flat, ["bonus", "agent", "per_task"])
            raise Mistake(at, f"{flat!r} is unknown in a method that names no bonus; {hint}")
    try:
        bonus = match_name(name, BONUSES, "bonus")
    except ValueError:
        return
    if bonus != "none":
        raise Mistake(key, f"the method names no bonus; add `bonus: {bonus}` or `bonus: none`")


def _listed(values: list[Any], key: Key) -> list[tuple[Any, Key]]:
    if not values:
        raise Mistake(key, "the list is empty, so there is nothing to sweep")
    return [(value, (*key, index)) for index, value in enumerate(values)]


def _find(flat: str, name: Any, key: Key, components: Components) -> tuple[str, type[BaseModel]]:
    """Return the one spelling of a bonus or an algorithm, and its settings class."""
    if name is None and flat == "bonus":
        name = "none"
    if not isinstance(name, str):
        raise Mistake(key, f"expected a name or a list of names, got {name!r:.80}")
    with blame(key):
        if flat == ALGORITHM:
            return match_name(name, ALGORITHMS, "algorithm"), settings_class(name)
        name = without_suffix(bonus_name(name))
        components.sources.hashes(name)
        model = bonus_class(name).Settings
        field_defaults(model)
        return name, model


def _kind(flat: str, models: Mapping[str, Mapping[str, type[BaseModel]]], key: Key) -> Kind:
    """Return what a setting holds, if every bonus or algorithm of the method has it."""
    name = flat.removeprefix(AGENT)
    of_agent = flat.startswith(AGENT)
    for owner, model in models[ALGORITHM if of_agent else "bonus"].items():
        if name in model.model_fields:
            continue
        others = ["algorithm"] if of_agent else ["bonus", "agent", "per_task"]
        hint = suggestion(name, [*model.model_fields, *others])
        if ":" in name:
            hint = "put a space after the colon"
        elif any(name in agent.model_fields for agent in models[ALGORITHM].values()):
            hint = hint if of_agent else f"the agent has one: write `agent: {{{name}: ...}}`"
        raise Mistake(key, f"{owner!r} has no setting {name[:200]!r}; {hint}")
    return kind_of(model, name)


def _read_setting(value: Any, kind: Kind, key: Key, components: Components) -> Any:
    """Return a setting's one value, or the Dimension that it is swept over."""
    with blame(key):
        components.sources.hashes(value)
    if isinstance(value, dict):
        if len(value) == 1 and next(iter(value)) in RANGES:
            return _read_range(value, kind, key)
        if not kind.types & {dict, Any}:
            refuse_unknown(value, RANGES, key, "unknown kind of range")
            raise Mistake(key, "a range is one of {log: [a, b]}, {uniform: [a, b]}, {int: [a, b]}")
    if isinstance(value, list):
        is_one_list = kind.types == {list} and not any(isinstance(item, list) for item in value)
        if not is_one_list:
            choices = (tidy(without_suffix(item), kind, at) for item, at in _listed(value, key))
            return Dimension("choice", tuple(choices))
    return tidy(without_suffix(value), kind, key)


def _read_range(value: dict[Any, Any], kind: Kind, key: Key) -> Dimension:
    [(shape, ends)] = value.items()
    if not kind.types & {int, float, Any}:
        raise Mistake(key, "only a number can have a range; list the values instead")
    if shape != "int" and not kind.types & {float, Any}:
        raise Mistake(key, "this is a whole number; write {int: [a, b]}, or list the values")
    key = (*key, shape)
    if not isinstance(ends, list) or len(ends) != 2:
        raise Mistake(key, f"a range needs its two ends, as in [1, 10]; got {ends!r:.80}")
    ends = [tidy(end, Kind(frozenset([float]), (), None), key) for end in ends]
    for end in ends:
        if not isinstance(end, int | float) or (shape == "int" and end != int(end)):
            what = "whole numbers" if shape == "int" else "numbers"
            raise Mistake(key, f"the ends of this range must be {what}, got {end!r:.80}")
    low, high = map(int if shape == "int" else float, ends)
    if low > high:
        raise Mistake(key, f"the range is reversed; write [{ends[1]}, {ends[0]}]")
    if low == high and shape != "int":
        raise Mistake(key, f"both ends of the range are {ends[0]}; give that value alone")
    if shape == "log" and low <= 0:
        raise Mistake(key, f"a log range must start above 0, not at {ends[0]}; or use uniform")
    return Dimension(shape, (low, high))


def check_method(draft: Draft, tasks: Sequence[Task]) -> Method:
    """Try the method's values on every task, and return it with its values normalised."""
    method = draft.method
    normal: dict[tuple[str, str], Any] = {}
    for task in tasks:
        for point in _probes(method):
            try:
                settings = flat_settings(method.setup(task, point, 0))
            except BadSetting as error:
                raise _locate(error, draft, task, point) from error
            for name, value in point.items():
                normal.setdefault((name, repr(value)), settings[name])
    space = dict(method.space)
    for name, dimension in method.space.items():
        if dimension.kind == "choice":
            values = tuple(normal[name, repr(value)] for value in dimension.values)
            seen = set()
            for index, text in enumerate(map(canonical, values)):
                if text in seen:
                    raise Mistake((*draft.places[name], index), f"{text} is listed twice")
                seen.add(text)
            space[name] = Dimension("choice", values)
    return replace(method, space=space)


def count_probes(method: Method) -> int:
    """Return how many points `check_method` tries on each task."""
    sizes = {name: len(dimension.values) for name, dimension in method.space.items()}
    if (combinations := prod(sizes.values())) <= COMBINATIONS_CHECKED:
        return combinations
    return sizes.get("bonus", 1) * sizes.get(ALGORITHM, 1) * sum(sizes.values())


def _probes(method: Method) -> Iterator[Point]:
    values = {name: dimension.values for name, dimension in method.space.items()}
    if prod(map(len, values.values())) <= COMBINATIONS_CHECKED:
        return (dict(zip(values, point, strict=True)) for point in product(*values.values()))
    return chain.from_iterable(
        ({**first, name: value} for name in values for value in values[name])
        for first in method.pairings()
    )


def _locate(error: BadSetting, draft: Draft, task: Task, point: Point) -> Mistake:
    places = {**draft.places, **draft.places_per_task.get(task.name, {})}
    if error.name not in places:
        swept = ", ".join(f"{name} {value}" for name, value in point.items())
        return Mistake(draft.key, f"{error} (with {swept})" if swept else str(error))
    key, dimension = places[error.name], draft.method.space.get(error.name)
    if dimension and dimension.kind == "choice":
        key = (*key, dimension.values.index(point[error.name]))
    return Mistake(key, error.cause)
