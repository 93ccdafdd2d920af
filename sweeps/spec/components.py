"""Turns the settings that a user gave into a run's complete settings, and says what a run means."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import chdir
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from exploration_modules.agents import settings_class
from exploration_modules.bonuses import bonus_class, check_infos
from exploration_modules.settings import suggestion
from exploration_modules.tasks import describe, only_known_here
from exploration_modules.tasks.base import TaskInfo, TaskSpec
from exploration_modules.training import RunSetup
from sweeps.spec.fields import field_defaults, objection
from sweeps.spec.sources import Sources

AGENT = "agent."
ALGORITHM = "agent.algorithm"

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=dict).encode


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:20]


class BadSetting(ValueError):
    """A setting, by its flat name, that a run cannot take."""

    def __init__(self, name: str | None, cause: str) -> None:
        super().__init__(f"{name}: {cause}" if name else cause)
        self.name = name
        self.cause = cause


@dataclass(frozen=True)
class Component:
    """An algorithm or a bonus on one task, with the defaults that the sweep's folder keeps."""

    name: str
    prefix: str
    """What its settings' flat names begin with."""
    source: type[Any]
    """The bonus's class, or the algorithm's settings class."""
    model: type[Any]
    original: Mapping[str, Any]
    """Its defaults when the folder first used it."""
    added: Mapping[str, Any]
    """Defaults of the settings that later releases brought, which leave behaviour as it was."""

    def validate(self, given: Mapping[str, Any]) -> Any:
        known = self.model.model_fields
        for name in given.keys() - known.keys():
            cause = f"{self.name!r} has no setting {name!r}; {suggestion(name, known)}"
            raise BadSetting(self.prefix + name, cause)
        kept = {name: value for name, value in self.original.items() if name in known}
        kept |= {name: value for name, value in self.added.items() if name in known}
        try:
            return self.model.model_validate(kept | dict(given))
        except ValidationError as error:
            where, cause = objection(error)
            raise BadSetting(f"{self.prefix}{where[0]}" if where else None, cause) from error
        except Exception as error:  # a user's validator can raise anything
            raise BadSetting(None, f"{self.name}: {type(error).__name__}: {error}") from error

    def meaning(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return the settings in the terms of the release that made the folder."""
        known = self.model.model_fields
        dropped = {name: value for name, value in self.original.items() if name not in known}
        meant = dropped | dict(settings)
        for name, default in self.added.items():
            if name in meant and meant[name] == default:
                del meant[name]
        return meant


class Components:
    """The tasks, algorithms and bonuses of one sweep."""

    def __init__(self, sources: Sources, defaults: Mapping[str, Any] | None) -> None:
        self.sources = sources
        self.defaults: dict[str, Any] = deepcopy(dict(defaults or {}))
        self._tasks: dict[str, tuple[TaskInfo, str]] = {}
        self._components: dict[tuple[str, str, str], Component] = {}

    def keep(self, name: str, default: Any) -> Any:
        """Return one of the sweep's own defaults: the folder's if it has one."""
        return self.defaults.setdefault("sweep", {}).setdefault(name, default)

    def task(self, spec: TaskSpec) -> tuple[TaskInfo, str]:
        """Return what is known of a task, and a hash of its spec and the user's files for it."""
        wrappers = [[wrapper.id, wrapper.kwargs] for wrapper in spec.wrappers]
        parts = [spec.id, spec.kwargs, wrappers]
        text = canonical(parts)
        if text not in self._tasks:
            if only_known_here(spec.id):
                raise ValueError(
                    f"workers would not know {spec.id!r}, which this program has registered; "
                    f"name the module that registers it, as in my_module:{spec.id}"
                )
            hashes = self.sources.data_hashes([spec.kwargs, *(w.kwargs for w in spec.wrappers)])
            hashes |= self.sources.hashes(parts)
            # Workers run in that folder, so a relative path must mean the same here.
            with chdir(self.sources.home):
                info = describe(spec)
            self._tasks[text] = info, digest([parts, hashes])
        return self._tasks[text]

    def settings(
        self, spec: TaskSpec, flat: Mapping[str, Any]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the complete settings of the agent and the bonus, checked against the task."""
        info, task_key = self.task(spec)
        bonus, algorithm = flat["bonus"], flat[ALGORITHM]
        for_agent, for_bonus = {}, {}
        for name, value in flat.items():
            if name.startswith(AGENT):
                for_agent[name.removeprefix(AGENT)] = value
            else:
                for_bonus[name] = value
        del for_agent["algorithm"], for_bonus["bonus"]
        self.sources.hashes(dict(flat))
        agent = self._component(info, task_key, AGENT, algorithm).validate(for_agent)
        component = self._component(info, task_key, "", bonus)
        settings = component.validate(for_bonus)
        try:
            agent.check(info, bonus)
        except ValueError as error:
            raise BadSetting(None, f"{algorithm!r} cannot train on {spec.id}: {error}") from error
        try:
            component.source.check(settings, info.observation_space, info.action_space)
            check_infos(settings, info.info_keys)
        except Exception as error:  # a user's check can raise anything
            raise BadSetting("bonus", f"{bonus!r} cannot take {spec.id}: {error}") from error
        return agent.model_dump(mode="json"), settings.model_dump(mode="json")

    def meaning(self, setup: RunSetup) -> dict[str, Any]:
        """Return all that decides a run's result, its seed aside. Stored run ids hash this."""
        info, task_key = self.task(setup.task)
        agent = self._component(info, task_key, AGENT, setup.algorithm)
        bonus = self._component(info, task_key, "", setup.bonus)
        return {
            "task": [task_key, info.version],
            "steps": setup.steps,
            "algorithm": [agent.name, agent.source.version],
            "agent": agent.meaning(setup.agent),
            "bonus": [bonus.name, bonus.source.version],
            "bonus_settings": bonus.meaning(setup.bonus_settings),
            "sources": self.sources.hashes([setup.bonus, setup.bonus_settings, setup.agent]),
        }

    def _component(self, info: TaskInfo, task_key: str, prefix: str, name: str) -> Component:
        if (task_key, prefix, name) not in self._components:
            source: type[Any] = settings_class(name) if prefix else bonus_class(name)
            model = source if prefix else source.Settings
            for_task = (info.agent_defaults if prefix else info.bonus_defaults).get(name, {})
            own = field_defaults(model)
            kept = {"original": own | json.loads(canonical(for_task)), "added": {}}
            if ":" not in name:  # the defaults in the user's own class are theirs to change
                by_name = self.defaults.setdefault("tasks", {}).setdefault(task_key, {})
                kept = by_name.setdefault(prefix + name, kept)
                for setting in own.keys() - kept["original"].keys():
                    kept["added"].setdefault(setting, own[setting])
            self._components[task_key, prefix, name] = Component(
                name, prefix, source, model, kept["original"], kept["added"]
            )
        return self._components[task_key, prefix, name]
