"""Files as people save and type them: the same sweep, or the line and the cause."""

import json
import re

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from sweeps.errors import InputError
from sweeps.spec import load_sweep
from sweeps.spec.document import MAX_BYTES
from sweeps.spec.loading import KEYS

CLEAN = """\
name: café
tasks: [SparseMountainCar-v0]
steps: 1000000
seeds: 3
agent: {algorithm: ppo, lr: 0.001}
methods:
  baseline: {bonus: none}
  hashed:
    bonus: simhash
    bits: 32
    function: [mbie-eb, beb]
    scale: [0.01, 1.0]
  density: {bonus: pseudo-count, scale: {log: [0.01, 10]}}
search: {sampler: tpe, trials: 6}
confirm: {seeds: 4}
"""
DATA = YAML(typ="safe").load(CLEAN)

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


SAME = {
    "exponent": edited("0.001", "1e-3"),
    "quoted-number": edited("0.001", "'0.001'"),
    "steps-exponent": edited("1000000", "1e6"),
    "steps-underscores": edited("1000000", "1_000_000"),
    "steps-k": edited("1000000", "1000k"),
    "steps-M": edited("1000000", "1M"),
    "steps-fraction": edited("1000000", "1.0 M"),
    "whole-number": edited("1.0]", "1]"),
    "float-for-int": edited("32", "32.0"),
    "no-space-after-comma": edited("[0.01, 10]", "[0.01,10]"),
    "seed-list": edited("seeds: 3", "seeds: [0,1,2]"),
    "byte-order-mark": b"\xef\xbb\xbf" + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "document-markers": f"---\n{CLEAN}...\n",
    "json": json.dumps(DATA),
    "json-with-tabs": json.dumps(DATA, indent="\t"),
    "sorted-keys": json.dumps(DATA | {"agent": {"lr": 0.001, "algorithm": "ppo"}}),
    "camel-case": edited("simhash", "SimHash"),
    "underscore": edited("pseudo-count", "pseudo_count"),
    "upper-case": edited("mbie-eb", "MBIE_EB").replace("tpe", "TPE").replace("ppo", "PPO"),
    "one-task": edited("[SparseMountainCar-v0]", "SparseMountainCar-v0"),
    "task-mapping": edited("[SparseMountainCar-v0]", "{id: SparseMountainCar-v0}"),
    "bare-confirm": edited("{seeds: 4}", "4"),
    "null-bonus": edited("{bonus: none}", "{bonus: null}"),
    "empty-method": edited("{bonus: none}", ""),
    "bare-bonus": edited("{bonus: none}", "none"),
    "merge": "x-hash: &hash {bonus: simhash, bits: 8}\n" + edited("bonus: simhash", "<<: *hash"),
    "alias": edited("[0.01, 1.0]", "[&low 0.01, 1.0]").replace("[0.01, 10]", "[*low, 10]"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_another_spelling_is_the_same_sweep(write, run_ids, text):
    clean = load_sweep(write(CLEAN))
    other = load_sweep(write(text, "my résultats/a b.yaml"))

    assert json.dumps(other.to_json()) == json.dumps(clean.to_json())
    assert run_ids(other) == run_ids(clean)


def test_a_mapping_may_hold_numpy_values_and_ranges(write):
    hashed = DATA["methods"]["hashed"] | {"scale": np.array([0.01, 1]), "bits": np.int64(32)}
    data = DATA | {"seeds": range(3), "methods": DATA["methods"] | {"hashed": hashed}}

    assert load_sweep(data).to_json() == load_sweep(write(CLEAN)).to_json()


@pytest.mark.parametrize("name", ["2024", "1.10", "true", "2024-01-02", "🧭"])
def test_names_stay_as_written(write, name):
    sweep = load_sweep(write(edited("café", name).replace("baseline", name)))
    from_json = load_sweep(write(json.dumps(DATA | {"name": name})))

    assert sweep.name == sweep.methods[0].name == from_json.name == name


def test_a_keyword_called_name_keeps_its_type(write):
    write("import gymnasium\ndef make(name): return gymnasium.make('CartPole-v1')", "named.py")

    sweep = load_sweep(write(edited("SparseMountainCar-v0", "{id: named:make, kwargs: {name: 3}}")))

    assert sweep.tasks[0].spec.kwargs == {"name": 3}


MISTAKES = [
    ("steps:", "stesp:", 3, "did you mean 'steps'"),
    ("bits:", "bitz:", 10, "did you mean 'bits'"),
    ("bits: 32", "lr: 0.1", 10, "write `agent: {lr"),
    ("lr: 0.001", "lrr: 0.001", 5, "did you mean 'lr'"),
    ("lr: 0.001", "lr:0.001", 5, "space after the colon"),
    ("simhash", "simhsh", 9, "did you mean 'simhash'"),
    ("bonus: simhash", "bonsu: simhash", 9, "did you mean 'bonus'"),
    ("beb", "bebb", 11, "did you mean 'beb'"),
    ("ppo", "pop", 5, "unknown algorithm"),
    ("tpe", "tpee", 14, "did you mean 'tpe'"),
    ("trials", "trails", 14, "did you mean 'trials'"),
    ("{log:", "{lgo:", 13, "did you mean 'log'"),
    ("MountainCar", "MountianCar", 2, "did you mean 'SparseMountainCar-v0'"),
    ("SparseMountainCar-v0", "not_installed:Maze-v0", 2, "No module named 'not_installed'"),
    ("simhash", "not_installed:Bonus", 9, "No module named 'not_installed'"),
    ("bonus: simhash", "bonus: rnd", 10, "'rnd' has no setting 'bits'"),
    ("baseline: {bonus: none}", "rnd: {}", 7, "add `bonus: rnd`"),
    ("seeds: 3", "steps: 3", 4, "duplicate key, first given on line 3"),
    ("density:", "hashed:", 13, "duplicate key"),
    ("[0.01, 10]", "[10, 0.01]", 13, "reversed"),
    ("[0.01, 10]", "[0, 10]", 13, "must start above 0"),
    ("[0.01, 10]", "[1, 1]", 13, "both ends"),
    ("[0.01, 10]", "[0.01]", 13, "two ends"),
    ("{log: [0.01, 10]}", "{uniform: [-1, 1]}", 13, "greater than or equal to 0"),
    ("bits: 32", "bits: {log: [8, 64]}", 10, "whole number"),
    ("bits: 32", "bits: 32.5", 10, "integer"),
    ("bits: 32", "bits: true", 10, "expected a number"),
    ("[0.01, 1.0]", ".nan", 12, "NaN is not a finite number"),
    ("[0.01, 1.0]", "NaN", 12, "finite"),
    ("[0.01, 1.0]", "[]", 12, "empty"),
    ("[0.01, 1.0]", "[1, 1.0]", 12, "listed twice"),
    ("[0.01, 1.0]", "\n    - 0.1\n    - -1", 14, "greater than or equal to 0"),
    ("[0.01, 1.0]", "0,1", 12, "decimal point"),
    ("[0.01, 1.0]", "[0,5, 1]", 12, "decimal point"),
    ("[0.01, 1.0]", "[0,01]", 12, "decimal point"),
    ("[0.01, 10]", "[0,01, 10]", 13, "decimal point"),
    ("lr: 0.001", "lr: 0,001", 5, "decimal point"),
    ("1000000", "1,000,000", 3, "200_000"),
    ("1000000", "200.000", 3, "ambiguous"),
    ("1000000", "2m", 3, "integer"),
    ("1000000", "0", 3, "greater than or equal to 1"),
    ("seeds: 3", "seeds: [1, 2, 1]", 4, "seed 1 is repeated"),
    ("seeds: 3", "seeds: [1_000_000_000]", 4, "higher ones confirm"),
    ("seeds: 3", "seeds: 0", 4, "at least one seed"),
    ("seeds: 3", "seeds: [1, x]", 4, "got 'x'"),
    ("tpe", "grid", 14, "a grid cannot cover the range of scale"),
    ("seeds: 3", "seeds:\xa03", 5, "line 4 has a no-break space"),
    ("    bits", "\tbits", 10, "not tabs"),
    ("[0.01, 1.0]", "[0.01, 1.0", 13, "from line 12"),
    ("{seeds: 4}", "*nowhere", 15, "undefined alias"),
    ("seeds: 3", "seeds: !!python/name:os.getcwd ''", 4, "not supported"),
    ("seeds: 3", "seeds: 1e9", 4, "limit of 200,000 runs"),
    ("trials: 6", "trials: 1M", 6, "limit of 200,000"),
]


@pytest.mark.parametrize(("old", "new", "line", "cause"), MISTAKES)
def test_a_mistake_is_named_with_its_line(write, old, new, line, cause):
    path = write(edited(old, new).encode())

    with pytest.raises(InputError) as refusal:
        load_sweep(path)

    assert str(refusal.value).startswith(f"{path}, line {line}: ")
    assert cause in str(refusal.value)


def _laughs(template):
    levels = (f"x-{n}: &a{n} " + template % ", ".join([f"*a{n - 1}"] * 9) for n in range(1, 12))
    return "x-0: &a0 {a: 1}\n" + "\n".join(levels)


UNREADABLE = {
    "empty": ("", "expected a sweep"),
    "latin-1": (CLEAN.encode("latin-1"), "UTF-8"),
    "two-documents": (f"{CLEAN}---\n{CLEAN}", "single document"),
    "too-large": (CLEAN + "#" * MAX_BYTES, "256 kB at most"),
    "alias-expansion": (_laughs("[%s]"), "aliases are expanded"),
    "merge-expansion": (_laughs("{<<: [%s]}"), "aliases are expanded"),
    "holds-itself": ("tasks: &a [*a]", "holds itself"),
    "merges-itself": ("tasks: &a {<<: *a}", "holds itself"),
    "too-deep": ("[" * 100_000, "depth"),
    "no-steps": (edited("steps: 1000000", ""), "steps: is missing"),
}


@pytest.mark.parametrize(("text", "cause"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_file_that_is_no_sweep_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        load_sweep(write(text))


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path):
        with pytest.raises(InputError, match="cannot read the file"):
            load_sweep(path)


def test_overrides_reach_into_short_forms_lists_and_dotted_names(write):
    text = edited("{seeds: 4}", "0").replace("hashed", "k-0.5")
    changes = ["confirm.seeds=7", "tasks.0.steps=2k", "methods.k-0.5.scale=[1e-3, 2]"]

    sweep = load_sweep(write(text), [*changes, "methods.new.bonus=rnd"])

    assert (sweep.confirm.seeds, sweep.tasks[0].steps) == (7, 2000)
    assert sweep.methods[1].space["scale"].values == (0.001, 2.0)
    assert sweep.methods[-1].fixed["bonus"] == "rnd"


@pytest.mark.parametrize(
    "override", ["steps", "steps.x=1", "tasks.5.steps=1", "serach.trials=2", "seeds=[1", "steps=-1"]
)
def test_a_bad_override_is_blamed_instead_of_the_file(write, override):
    with pytest.raises(InputError, match=f"^--set {re.escape(override)}: "):
        load_sweep(write(CLEAN), [override])


def loads_or_refuses(source, overrides=()):
    try:
        sweep = load_sweep(source, overrides)
    except InputError as error:
        assert str(error)
    else:
        assert json.loads(json.dumps(sweep.to_json(), allow_nan=False))["runs"] > 0


WORDS = [*KEYS, "bonus", "scale", "log", "int", "id", "kwargs", "wrappers", "per_task", "hidden"]
WORDS += ["none", "count", "ppo", "200k", "0,1", "1e99", "a:b", "SparseMountainCar-v0", ""]
words = st.sampled_from(WORDS) | st.text(max_size=4)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=5,
)
PLACES = [
    *KEYS,
    *(f"tasks.0.{key}" for key in ("id", "name", "kwargs", "wrappers", "steps", "solved")),
    *(f"agent.{key}" for key in ("algorithm", "lr", "hidden", "num_envs")),
    *(f"methods.hashed.{key}" for key in ("bonus", "bits", "function", "agent", "per_task")),
    *("methods.hashed", "methods.density.scale.log", "confirm.tasks", "confirm.seeds"),
    *("search.trials", "search.objective", "evaluate.episodes", "resources.gpus"),
]


@given(st.sampled_from(PLACES), values)
@settings(seeded, max_examples=500)
def test_no_value_ends_in_a_traceback(place, value):
    text = json.dumps(value).replace("NaN", ".nan").replace("Infinity", ".inf")
    loads_or_refuses(DATA, [f"{place}={text}"])


PIECES = [*"[]{},:-&*!|>'\"#%@?\n\t \\0", "<<: ", "&a ", "*a", "!!int ", "\\U", "---", "\x00"]
edits = st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 8), st.sampled_from(PIECES) | words)


@given(st.lists(edits, min_size=1, max_size=3))
@settings(seeded, max_examples=400)
def test_no_slip_of_the_keyboard_ends_in_a_traceback(write, changes):
    text = CLEAN
    for start, length, piece in changes:
        text = text[:start] + piece + text[start + length :]
    loads_or_refuses(write(text.encode()))


@given(st.binary(max_size=60))
@seeded
def test_no_bytes_end_in_a_traceback(write, content):
    loads_or_refuses(write(content))
