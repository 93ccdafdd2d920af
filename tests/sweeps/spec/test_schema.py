"""The shipped JSON Schema, and the sweep files that the project shows to users."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from exploration_modules.agents import ALGORITHMS
from sweeps.spec import load_sweep
from sweeps.spec.loading import KEYS
from sweeps.spec.schema import sweep_schema
from sweeps.spec.sections import Confirm, Evaluate, Limits, Resources, Search, TaskEntry
from sweeps.studies.study import FILES

ROOT = Path(__file__).parents[3]
SWEEP_FILES = sorted([*ROOT.glob("examples/**/*.yaml"), *FILES.glob("*.yaml")])
MANUAL = (ROOT / "docs/sweep-file.md").read_text(encoding="utf-8")
SMALLEST = {"tasks": "SparseMountainCar-v0", "steps": "1k", "methods": {"plain": None}}
SHIPPED = json.loads(files("sweeps.spec").joinpath("sweep.schema.json").read_bytes())
validator = Draft202012Validator(SHIPPED)


def test_the_shipped_schema_is_current(monkeypatch):
    monkeypatch.delitem(ALGORITHMS, "scripted", raising=False)

    current = sweep_schema() == SHIPPED

    assert current, "run: explore schema > sweeps/spec/sweep.schema.json"
    assert set(SHIPPED["properties"]) == {"$schema", *KEYS}
    Draft202012Validator.check_schema(SHIPPED)


@pytest.mark.parametrize("path", SWEEP_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_shipped_sweep_fits_the_schema_and_survives_resaving(path, monkeypatch):
    data = YAML(typ="safe").load(path)
    validator.validate(data)
    monkeypatch.chdir(path.parent)

    assert load_sweep({"name": path.stem} | data).to_json() == load_sweep(path).to_json()


@pytest.mark.parametrize(
    "change",
    [
        {"stesp": 1},
        {"steps": "many"},
        {"search": {"sampler": "best"}},
        {"agent": {"algorithm": "ppo", "bits": 3}},
        {"methods": {"m": {"bonus": "simhsh"}}},
        {"methods": {"m": {"bonus": "rnd", "bits": 3}}},
        {"methods": {"m": {"bonus": "rnd", "scale": {"log": [1]}}}},
        {"methods": {"m": {"bonus": "rnd", "scale": [-1]}}},
    ],
    ids=str,
)
def test_the_schema_marks_mistakes(change):
    assert validator.is_valid(SMALLEST)
    assert not validator.is_valid(SMALLEST | change)


def test_the_manuals_examples_are_valid():
    blocks = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
    examples = [YAML(typ="safe").load(block) for block in blocks if not block.startswith("#")]
    assert len(examples) >= 4
    for example in examples:
        validator.validate(SMALLEST | example)
        if "maze:Maze" not in str(example):
            load_sweep(SMALLEST | example)


def test_the_manual_names_every_key():
    sections = (Search, Confirm, Evaluate, Resources, Limits)
    keys = [f"{part.__name__.lower()}.{name}" for part in sections for name in part.model_fields]

    assert [
        key for key in (*KEYS, *TaskEntry.model_fields, *keys) if f"`{key}`" not in MANUAL
    ] == []
