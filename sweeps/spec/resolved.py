"""A sweep after checking: every default filled in, ready to be searched."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Literal

from exploration_modules.tasks.base import TaskInfo, TaskSpec
from exploration_modules.training import RunSetup
from sweeps.spec.components import AGENT, ALGORITHM, Components, digest
from sweeps.spec.sections import Confirm, Evaluate, Limits, Resources, Sampler, Search

Point = Mapping[str, Any]
"""A value for each swept setting: `scale`, `function`, `agent.lr` and the like."""


@dataclass(frozen=True)
class Dimension:
    """The values that one setting is swept over."""

    kind: Literal["choice", "log", "uniform", "int"]
    values: tuple[Any, ...]
    """The choices, or a range's two ends, both included."""

    @property
    def options(self) -> Sequence[Any] | None:
        """Every value, or None for a continuous range."""
        if self.kind == "int":
            return range(self.values[0], self.values[1] + 1)
        return self.values if self.kind == "choice" else None

    @property
    def size(self) -> float:
        """How many values there are; infinite for a continuous range."""
        if self.kind == "int":
            return self.values[1] - self.values[0] + 1
        return len(self.values) if self.kind == "choice" else math.inf


@dataclass(frozen=True)
class Task:
    name: str
    spec: TaskSpec
    info: TaskInfo
    steps: int
    solved: float | None
    held_out: bool


@dataclass(frozen=True)
class Method:
    name: str
    space: Mapping[str, Dimension]
    """Empty if nothing is swept."""
    fixed: Mapping[str, Any]
    """The settings that were given one value, by flat name."""
    per_task: Mapping[str, Mapping[str, Any]]
    """Settings over `fixed`, by task name."""
    components: Components = field(repr=False, compare=False)

    @property
    def size(self) -> float:
        """How many points the space has; infinite with a continuous range."""
        return math.prod(float(dimension.size) for dimension in self.space.values())

    def setup(self, task: Task, point: Point, seed: int) -> RunSetup:
        """Return the run, with all its settings resolved. ValueError if the point is invalid."""
        flat = {**self.fixed, **self.per_task.get(task.name, {}), **point}
        agent, bonus = self.components.settings(task.spec, flat)
        return RunSetup(task.spec, seed, task.steps, flat[ALGORITHM], agent, flat["bonus"], bonus)

    def identity(self, task: Task) -> Any:
        """Return, as JSON values, all that gives a point its meaning on the task.

        That is the task, its steps, the settings that are not swept, the names of those that are,
        the behaviour versions and the hashes of the user's source files. Swept values, seeds and
        the method's and task's names are not part of it.
        """
        meanings = []
        for point in self.pairings():
            meaning = self.components.meaning(self.setup(task, point, 0))
            for name in self.space:
                part = "agent" if name.startswith(AGENT) else "bonus_settings"
                meaning[part].pop(name.removeprefix(AGENT), None)
            meaning["sources"] |= self.components.sources.hashes(
                [dimension.values for dimension in self.space.values()]
            )
            meanings.append(meaning)
        return {"swept": sorted(self.space), "fixed": sorted(meanings, key=digest)}

    def pairings(self) -> Iterator[Point]:
        """Yield a point for each pair of bonus and algorithm, the rest at their first values."""
        first = {name: dimension.values[0] for name, dimension in self.space.items()}
        names = [name for name in ("bonus", ALGORITHM) if name in self.space]
        for values in product(*(self.space[name].values for name in names)):
            yield first | dict(zip(names, values, strict=True))

    def shared_settings(self, task: Task) -> dict[str, Any]:
        """Return the flat settings that are the same in all the method's runs on the task."""
        first, *others = (flat_settings(self.setup(task, point, 0)) for point in self.pairings())
        return {
            name: value
            for name, value in first.items()
            if name not in self.space and all((name, value) in other.items() for other in others)
        }


@dataclass(frozen=True)
class Sweep:
    name: str
    home: Path
    """The folder that the user's own modules are imported from."""
    tasks: tuple[Task, ...]
    methods: tuple[Method, ...]
    seeds: tuple[int, ...]
    search: Search
    confirm: Confirm
    evaluate: Evaluate
    resources: Resources
    limits: Limits
    sources: Mapping[str, str]
    """Hash of each of the user's source files, by path relative to `home`."""
    defaults: Mapping[str, Any]
    """The defaults used, as JSON values. Passed back to `load_sweep`, they take precedence."""
    components: Components = field(repr=False, compare=False)

    def run_id(self, setup: RunSetup) -> str:
        """Return 20 hex digits that hash the setup, `evaluate`, versions and the sources used."""
        evaluate = [self.evaluate.episodes, self.evaluate.greedy] if self.evaluate.episodes else []
        return digest([self.components.meaning(setup), setup.seed, evaluate])

    def plan(self, method: Method) -> tuple[Sampler, int]:
        """Return the method's sampler, and how many search trials it has on each searched task."""
        if not method.space:
            return "grid", 0 if self.confirm.seeds else 1
        sampler, cap = self.search.sampler, self.search.trials
        only_lists = all(dimension.kind == "choice" for dimension in method.space.values())
        if cap is None:
            whole = sampler == "grid" or (sampler is None and only_lists)
            cap = int(min(method.size, 2**63)) if whole else self.components.keep("trials", 20)
        if method.size <= cap:
            return "grid", int(method.size)  # any sampler would end up trying each point once
        return sampler or "tpe", cap

    def planned_runs(self) -> int:
        """Return how many runs the whole sweep has, confirmation included."""
        searched = sum(not task.held_out for task in self.tasks)
        trials = sum(self.plan(method)[1] for method in self.methods)
        confirmations = len(self.methods) * len(self.tasks)
        return trials * searched * len(self.seeds) + confirmations * self.confirm.seeds

    def to_json(self) -> dict[str, Any]:
        """Return what `explore check --json` prints."""
        return {
            "name": self.name,
            "seeds": list(self.seeds),
            "tasks": [
                {
                    "name": task.name,
                    **task.spec.model_dump(mode="json"),
                    "steps": task.steps,
                    "solved": task.solved,
                    "held_out": task.held_out,
                    "map_labels": list(task.info.cells.map_labels),
                }
                for task in self.tasks
            ],
            "methods": [self._method_json(method) for method in self.methods],
            **{
                name: getattr(self, name).model_dump(mode="json")
                for name in ("search", "confirm", "evaluate", "resources", "limits")
            },
            "sources": dict(self.sources),
            "runs": self.planned_runs(),
        }

    def _method_json(self, method: Method) -> dict[str, Any]:
        def label(name: str) -> str:
            swept = method.space.get(name)
            return ", ".join(swept.values) if swept else method.fixed[name]

        sampler, trials = self.plan(method)
        return {
            "name": method.name,
            "bonus": label("bonus"),
            "algorithm": label(ALGORITHM),
            "space": {
                name: {"kind": dimension.kind, "values": list(dimension.values)}
                for name, dimension in method.space.items()
            },
            "sampler": sampler,
            "trials": trials,
            "settings": {task.name: method.shared_settings(task) for task in self.tasks},
        }


def flat_settings(setup: RunSetup) -> dict[str, Any]:
    """Return `bonus`, the bonus's settings, `agent.algorithm`, and `agent.<name>` for the rest."""
    return {
        "bonus": setup.bonus,
        **setup.bonus_settings,
        ALGORITHM: setup.algorithm,
        **{AGENT + name: value for name, value in setup.agent.items()},
    }
