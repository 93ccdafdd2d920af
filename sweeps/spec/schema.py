"""The JSON Schema of a sweep file, for editors, made from the settings classes."""

import json
from itertools import count
from typing import Any

from pydantic import BaseModel

from exploration_modules.agents import ALGORITHMS, settings_class
from exploration_modules.bonuses import BONUSES, bonus_class
from exploration_modules.tasks import TASKS
from sweeps.spec.fields import COUNT, kind_of
from sweeps.spec.methods import RANGES
from sweeps.spec.sections import Confirm, Evaluate, Limits, Resources, Search, TaskEntry

Schema = dict[str, Any]


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _any(*schemas: Schema) -> Schema:
    return {"anyOf": list(schemas)}


def _one_or_more(schema: Schema) -> Schema:
    return _any(schema, {"type": "array", "items": schema, "minItems": 1})


def _closed(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _properties(model: type[BaseModel], shared: Schema, *, sweepable: bool = False) -> Schema:
    """Return the schema of each of a model's fields, adding the models they use to `shared`."""
    whole = model.model_json_schema()
    shared |= whole.pop("$defs", {})
    properties = {}
    for name, schema in whole["properties"].items():
        notes = {note: schema.pop(note) for note in ("description", "default") if note in schema}
        schema.pop("title", None)
        types = kind_of(model, name).types
        if int in types:
            schema = _any(schema, _ref("count"))
        if sweepable:
            schema = _one_or_more(schema)
            schema["anyOf"] += [_ref("range")] if types & {int, float} else []
        properties[name] = notes | schema
        if sweepable:
            properties[name] = _share(properties[name], name, shared)
    return properties


def _share(schema: Schema, name: str, shared: Schema) -> Schema:
    """Return a reference to a setting's schema. Most recur, and each is written once."""
    labels = (f"{name}.{number}" for number in count(1))
    return _ref(next(label for label in labels if shared.setdefault(label, schema) == schema))


def _when(name: str, value: str, properties: Schema) -> Schema:
    """Return a rule that holds a mapping to `properties` where its `name` is `value`."""
    return {
        "if": {"type": "object", "properties": {name: {"const": value}}, "required": [name]},
        "then": _closed(properties),
    }


def sweep_schema() -> Schema:
    """Return the schema. `explore check` is more lenient on spelling, and stricter on values."""
    shared: Schema = {}
    ends = {"type": "array", "items": _any({"type": "number"}, _ref("count"))}
    agents: dict[str, Schema] = {
        name: {"algorithm": {}} | _properties(settings_class(name), shared, sweepable=True)
        for name in ALGORITHMS
    }
    method = {
        "bonus": {"description": "A bonus, or `module:Class`."} | _one_or_more(_ref("bonus")),
        "agent": _ref("agent"),
        "per_task": {
            "description": "Fixed settings for single tasks, by task name.",
            "additionalProperties": {"type": "object"},
        },
    }
    bonuses = {
        name: dict.fromkeys(method, True)
        | _properties(bonus_class(name).Settings, shared, sweepable=True)
        for name in BONUSES
    }
    task = _properties(TaskEntry, shared)
    task["wrappers"] = {"description": task["wrappers"]["description"]} | _one_or_more(
        _any({"type": "string"}, _ref("WrapperSpec"))
    )
    confirm = _properties(Confirm, shared) | {
        "tasks": {"description": "Held-out tasks, which the search never sees."} | _ref("tasks")
    }
    switch = {"type": ["integer", "boolean"]}
    properties = {
        "$schema": {"type": "string"},
        "name": {"description": "Default: the file's name.", "type": "string"},
        "tasks": _ref("tasks"),
        "steps": {"description": "Environment steps per run."}
        | _any({"type": "number", "minimum": 1}, _ref("count")),
        "seeds": {"description": "A count, or a list of seeds.", "default": 5}
        | _one_or_more(_any({"type": "integer", "minimum": 0}, _ref("count"))),
        "agent": _ref("agent"),
        "methods": {
            "description": "What is compared, by name.",
            "type": "object",
            "minProperties": 1,
            "additionalProperties": _ref("method"),
        },
        "search": _closed(_properties(Search, shared)),
        "confirm": _any(switch, _closed(confirm)),
        "evaluate": _any(switch, _closed(_properties(Evaluate, shared))),
        "resources": _closed(_properties(Resources, shared)),
        "limits": _closed(_properties(Limits, shared)),
    }
    shared |= {
        "count": {"type": "string", "pattern": f"^{COUNT}$", "examples": ["200k", "2M"]},
        "range": _closed(dict.fromkeys(RANGES, ends | {"minItems": 2, "maxItems": 2}))
        | {"minProperties": 1, "maxProperties": 1},
        "tasks": _one_or_more(
            _any({"type": "string", "examples": list(TASKS)}, _closed(task) | {"required": ["id"]})
        ),
        "bonus": _any({"enum": [*BONUSES, None]}, {"type": "string", "pattern": "[:+*]"}),
        "algorithm": _one_or_more({"enum": list(ALGORITHMS)}),
        "agent": _any(
            _ref("algorithm"), {"type": "object", "properties": {"algorithm": _ref("algorithm")}}
        )
        | {"allOf": [_ref(f"agent.{name}") for name in agents]},
        "method": _any(_one_or_more(_ref("bonus")), {"type": "object", "properties": method})
        | {"allOf": [_ref(f"bonus.{name}") for name in bonuses]},
        **{f"agent.{name}": _when("algorithm", name, fields) for name, fields in agents.items()},
        **{f"bonus.{name}": _when("bonus", name, fields) for name, fields in bonuses.items()},
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Sweep file",
        **_closed(properties),
        "patternProperties": {"^x-": {}},
        "required": ["tasks", "methods"],
        "$defs": shared,
    }


def schema_text() -> str:
    """Return the schema with a line for each key and each definition, so that changes stand out."""

    def entries(mapping: Schema, indent: str) -> str:
        lines = (
            f'{indent}"{name}": '
            + (entries(value, "    ") if name in ("properties", "$defs") else json.dumps(value))
            for name, value in mapping.items()
        )
        return "{\n" + ",\n".join(lines) + f"\n{indent[2:]}}}"

    return entries(sweep_schema(), "  ")
