"""From a task's id, keyword arguments and wrappers to the task."""

import importlib
import inspect
import sys
import warnings
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
from gymnasium import Env

from exploration_modules.settings import import_object, match_name, suggestion
from exploration_modules.tasks.base import Source, TaskInfo, TaskSpec, VectorEnv, WrapperSpec
from exploration_modules.tasks.catalogue import CATALOGUE, atari_entry, minigrid_entry
from exploration_modules.tasks.checking import blaming, gym_source
from exploration_modules.tasks.gym_envs import EndsInSuccess, FirstSeed, SingleEnv
from exploration_modules.tasks.keywords import call_checked
from exploration_modules.tasks.pools import pool_families, pool_source
from exploration_modules.tasks.wrappers import WRAPPERS

NAMESPACE = "explore"
"""Gymnasium knows our ids as `explore/<id>`, since some are also its own."""

_ALSO_IN_GYMNASIUM = ("MountainCar-v0", "MountainCarContinuous-v0", "CartPole-v1")
_NEEDS_NO_EXTRAS = ("gymnasium.envs.classic_control", "gymnasium.envs.toy_text")

_sources: dict[tuple[Any, ...], Source] = {}


def describe(spec: TaskSpec | str) -> TaskInfo:
    """Return what is known of a task, or raise ValueError with what is wrong with it."""
    return _source(spec).info


def make_vector_env(spec: TaskSpec | str, seeds: Sequence[int], render: bool = False) -> VectorEnv:
    """Return one environment for each seed, stepped together."""
    return _source(spec).vector(seeds, render)


def make_env(spec: TaskSpec | str, seed: int = 0, render: bool = False) -> Env[Any, Any]:
    """Return one Gymnasium environment. `seed` serves the first reset, unless that has its own."""
    return FirstSeed(_single(_source(spec), render), seed)


def only_known_here(task_id: str) -> bool:
    """Return whether the id would be unknown to a new process: this one has registered it."""
    entry = gymnasium.registry.get(task_id)
    if entry is None or task_id in CATALOGUE or str(entry.entry_point).startswith("gymnasium."):
        return False
    return task_id not in pool_families()


def register_tasks() -> None:
    """Register the built-in tasks with Gymnasium, as `explore/<id>` and, where free, as `<id>`.

    Other processes have not made this call: give them `exploration_modules.tasks.gym:<id>`.
    """
    for task_id in CATALOGUE:
        for name in (f"{NAMESPACE}/{task_id}", task_id):
            if name not in gymnasium.registry:
                gymnasium.register(name, _Registered(task_id), disable_env_checker=True)


class _Registered:
    metadata = SingleEnv.metadata

    def __init__(self, task_id: str) -> None:
        self._task_id = task_id

    def __call__(
        self, render_mode: str | None = None, wrappers: Any = (), **kwargs: Any
    ) -> Env[Any, Any]:
        # gymnasium.make keeps this argument for an outer limit, which cannot lengthen our own.
        limit = sys._getframe(1).f_locals.get("max_episode_steps")
        if limit and limit > 0 and self._has_time_limit():
            kwargs["max_episode_steps"] = limit
        spec = TaskSpec(id=self._task_id, kwargs=kwargs, wrappers=wrappers)
        return _single(_source(spec), render_mode == "rgb_array")

    def _has_time_limit(self) -> bool:
        info = describe(self._task_id)
        return bool(info.max_steps) and info.mdp is None


def _single(source: Source, render: bool) -> Env[Any, Any]:
    return source.single(render) if source.single else SingleEnv(source, render)


def _source(spec: TaskSpec | str) -> Source:
    spec = TaskSpec(id=spec) if isinstance(spec, str) else spec
    if _cache_key(spec) not in _sources:
        try:
            source = _base(spec)
        except _UnknownTask:
            raise
        except ValueError as error:
            raise ValueError(f"task {spec.id!r}: {error}") from error
        for wrapper in spec.wrappers:
            source = _wrap(source, wrapper)
        _sources[_cache_key(spec)] = source
    return _sources[_cache_key(spec)]


def _cache_key(spec: TaskSpec) -> tuple[Any, ...]:
    """A user's module of the same name may since have been loaded from another folder."""
    references = [spec.id, *(wrapper.id for wrapper in spec.wrappers)]
    return repr(spec), *(sys.modules.get(_module_name(reference)) for reference in references)


def _module_name(reference: str) -> str:
    return reference.rpartition(":")[0].removesuffix(".py")


class _UnknownTask(ValueError):
    pass


def _base(spec: TaskSpec) -> Source:
    module, _, name = spec.id.rpartition(":")
    if module == "envpool":
        return _pool(name, spec.kwargs)
    if module:
        return gym_source(partial(_users_factory(spec.id), spec.kwargs), spec.id)
    if name in CATALOGUE:
        entry = CATALOGUE[name]
        needs_original = set(spec.kwargs) - {"max_episode_steps"} or any(
            ":" in wrapper.id for wrapper in spec.wrappers
        )
        if name in _ALSO_IN_GYMNASIUM and needs_original:
            make = _make_car if "MountainCar" in name else _make_registered
            return entry.complete(gym_source(partial(make, name, spec.kwargs), name))
        return entry.complete(entry.build(spec.kwargs))
    registered = gymnasium.registry.get(name)
    light = registered and str(registered.entry_point).startswith(_NEEDS_NO_EXTRAS)
    if registered and (light or name not in pool_families()):
        return gym_source(partial(_make_registered, name, spec.kwargs), name)
    return _pool(name, spec.kwargs)


def _pool(name: str, kwargs: Mapping[str, Any]) -> Source:
    families = pool_families()
    if name not in families:
        hint = suggestion(name, [*families, *gymnasium.registry, *CATALOGUE])
        if not hint.startswith("did you mean"):
            hint = "`explore list` shows ours; name one from your own file as module:Id"
        raise _UnknownTask(f"unknown task {name!r}; {hint}")
    make_entry = {"minigrid": minigrid_entry, "atari": atari_entry}.get(families[name])
    if make_entry is None:
        return pool_source(name, kwargs)
    entry = make_entry(name)
    return entry.complete(entry.build(kwargs))


def _make_registered(name: str, kwargs: Mapping[str, Any], render: bool) -> Env[Any, Any]:
    rendering = {"render_mode": "rgb_array"} if render else {}
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return gymnasium.make(name, **{**kwargs, **rendering, "disable_env_checker": True})


def _make_car(name: str, kwargs: Mapping[str, Any], render: bool) -> Env[Any, Any]:
    return EndsInSuccess(_make_registered(name, kwargs, render))


def _make_directly(factory: Any, kwargs: Mapping[str, Any], render: bool) -> Env[Any, Any]:
    parameters = inspect.signature(factory, annotation_format=Format.STRING).parameters
    kwargs = deepcopy(dict(kwargs))  # environments must not share a list that they change
    limit = None if "max_episode_steps" in parameters else kwargs.pop("max_episode_steps", None)
    takes_any = any(part.kind is part.VAR_KEYWORD for part in parameters.values())
    if render and ("render_mode" in parameters or takes_any):
        kwargs["render_mode"] = "rgb_array"
    env = factory(**kwargs)
    return env if limit is None else gymnasium.wrappers.TimeLimit(env, limit)


def _users_factory(reference: str) -> Callable[[Mapping[str, Any], bool], Env[Any, Any]]:
    """Return what builds `module:Id`: a class or function there, or an id that it registers."""
    module_name, name = _module_name(reference), reference.rpartition(":")[2]
    with blaming(f"importing {module_name!r}"):
        module = importlib.import_module(module_name)
    if callable(getattr(module, name, None)):
        return partial(_make_directly, getattr(module, name))
    if name in gymnasium.registry:
        return partial(_make_registered, name)
    classes = [key for key, value in vars(module).items() if isinstance(value, type)]
    hint = suggestion(name, [*gymnasium.registry, *classes])
    hint = f"; {hint}" if hint.startswith("did you mean") else ""
    raise ValueError(f"{module_name!r} neither defines nor registers {name!r}{hint}")


def _wrap(source: Source, wrapper: WrapperSpec) -> Source:
    name = wrapper.id if ":" in wrapper.id else match_name(wrapper.id, WRAPPERS, "wrapper")
    try:
        if name in WRAPPERS:
            return call_checked(WRAPPERS[name], wrapper.kwargs, source)
        return _wrap_with_gymnasium(source, import_object(name), wrapper)
    except ValueError as error:
        raise ValueError(f"wrapper {name!r}: {error}") from error


def _wrap_with_gymnasium(source: Source, apply: Any, wrapper: WrapperSpec) -> Source:
    wrapped = gym_source(
        lambda render: apply(_single(source, render), **deepcopy(wrapper.kwargs)), wrapper.id
    )
    inner, outer = source.info, wrapped.info
    same_view = outer.observation_space == inner.observation_space
    same_cells = same_view and set(inner.info_keys) <= set(outer.info_keys)
    limits = [limit for limit in (inner.max_steps, outer.max_steps) if limit]
    episodic = inner.episodic or bool(outer.max_steps)
    info = replace(
        outer,
        cells=inner.cells if same_cells else outer.cells,
        solved=inner.solved,
        solved_per_step=None if episodic else inner.solved_per_step,
        episodic=episodic,
        max_steps=min(limits, default=None),
        agent_defaults=inner.agent_defaults,
        bonus_defaults=inner.bonus_defaults,
    )
    return replace(wrapped, info=info)
