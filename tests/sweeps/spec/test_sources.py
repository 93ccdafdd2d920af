"""The user's own task, wrapper, bonus and function, from files beside the sweep."""

import os
import sys

import gymnasium
import pytest

from exploration_modules.tasks import make_env
from sweeps.errors import InputError
from sweeps.spec import load_sweep

FILES = {
    "sweep.yaml": """
        tasks: {id: "own_task:Line", kwargs: {length: 7}, wrappers: "own_task:Doubled"}
        steps: 100
        methods:
          baseline: {bonus: none}
          own: {bonus: "own_bonus.py:Flat", height: [1, 2]}
          summed: {bonus: "count + own_bonus:Flat"}
          function: {bonus: count, function: ["own_functions:steep", beb]}
    """,
    "own_task.py": """
        import gymnasium

        class Line(gymnasium.Env):
            def __init__(self, length=3):
                self.observation_space = gymnasium.spaces.Discrete(length)
                self.action_space = gymnasium.spaces.Discrete(2)

            def reset(self, *, seed=None, options=None):
                return 0, {}

            def step(self, action):
                return 1, 1.0, True, False, {}

        class Doubled(gymnasium.RewardWrapper):
            def reward(self, reward):
                return 2 * reward
    """,
    "own_bonus.py": """
        import numpy as np
        from exploration_modules import Bonus
        from own_tools.constants import WIDTH

        class Flat(Bonus):
            class Settings(Bonus.Settings):
                height: float = 1.0
                width: int = WIDTH

            @classmethod
            def check(cls, settings, observation_space, action_space):
                if observation_space.n > 10:
                    raise ValueError("it has room for 10 states")

            def reward(self, steps):
                return np.full(len(steps), self.settings.height)
    """,
    "own_tools/__init__.py": "",
    "own_tools/constants.py": "from .deeper import WIDTH",
    "own_tools/deeper.py": "WIDTH = 3",
    "own_functions.py": "def steep(visits): return visits ** -3",
    "unused.py": "VALUE = 3",
}


@pytest.fixture
def project(write):
    def project(folder="a"):
        return [write(text, f"{folder}/{name}") for name, text in FILES.items()][0]  # noqa: RUF015

    return project


def edit(path, old, new):
    """Edit a file and keep its time, as a quick edit does: cached bytecode then looks current."""
    before = path.stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def width(sweep):
    return sweep.methods[1].shared_settings(sweep.tasks[0])["width"]


def test_own_code_is_found_beside_the_sweep(project):
    sweep = load_sweep(project())

    env = make_env(sweep.tasks[0].spec)
    env.reset()
    assert (env.observation_space.n, env.step(0)[1]) == (7, 2)
    assert sweep.methods[1].fixed["bonus"] == "own_bonus:Flat"
    assert sweep.methods[1].space["height"].values == (1.0, 2.0)
    assert set(sweep.sources) == set(FILES) - {"sweep.yaml", "unused.py"}


def test_own_code_may_annotate_with_names_imported_only_for_type_checkers(project):
    path = project()
    edit(path.with_name("own_task.py"), "length=3", "length: Length = 3")
    edit(path.with_name("own_functions.py"), "(visits)", "(visits: NDArray) -> NDArray")

    sweep = load_sweep(path)

    assert make_env(sweep.tasks[0].spec).observation_space.n == 7
    assert "own_functions:steep" in sweep.methods[3].space["function"].values


def test_a_sweep_without_own_code_lets_no_file_beside_it_be_imported(write):
    path = write("{tasks: CartPole-v1, steps: 9, methods: {plain: none}}")

    load_sweep(path)

    assert str(path.parent) not in sys.path


def test_a_mapping_finds_own_code_in_the_current_directory(project, monkeypatch):
    monkeypatch.chdir(project().parent)

    sweep = load_sweep({"tasks": "own_task:Line", "steps": 9, "methods": {"plain": None}})

    assert set(sweep.sources) == {"own_task.py"}


@pytest.mark.parametrize(
    ("file", "changed"),
    [
        ("own_task.py", {"baseline", "own", "summed", "function"}),
        ("own_tools/deeper.py", {"own", "summed"}),
        ("own_functions.py", {"function"}),
        ("unused.py", set()),
    ],
)
def test_an_edit_renews_just_the_runs_that_use_the_file(project, run_ids, file, changed):
    path = project()
    first = load_sweep(path)
    before = run_ids(first)
    identities = {method.name: method.identity(first.tasks[0]) for method in first.methods}

    edit(path.parent / file, "3", "4")

    second = load_sweep(path, defaults=first.defaults)
    after = run_ids(second)
    assert {name for name in before if before[name] != after[name]} == changed
    assert changed == {
        method.name
        for method in second.methods
        if method.identity(second.tasks[0]) != identities[method.name]
    }


def test_a_built_in_function_listed_beside_an_own_one_keeps_its_runs(project):
    def beb_run(sweep):
        return sweep.run_id(sweep.methods[3].setup(sweep.tasks[0], {"function": "beb"}, 0))

    path = project()
    before = beb_run(load_sweep(path))
    edit(path.parent / "own_functions.py", "3", "4")

    assert beb_run(load_sweep(path)) == before


def test_a_data_file_that_a_task_names_is_read_beside_the_sweep_and_hashed(project, write, run_ids):
    path = project()
    write("4", "a/length.txt")
    edit(path, "length: 7", "length: length.txt")
    edit(path.parent / "own_task.py", "Discrete(length)", "Discrete(int(open(length).read()))")
    first = load_sweep(path)

    write("5", "a/length.txt")

    second = load_sweep(path)
    assert [sweep.tasks[0].info.observation_space.n for sweep in (first, second)] == [4, 5]
    assert run_ids(second)["baseline"] != run_ids(first)["baseline"]


def test_a_second_load_sees_the_edited_code(project):
    path = project()
    first = load_sweep(path)
    assert width(first) == 3

    edit(path.parent / "own_tools/deeper.py", "3", "4")
    edit(path.parent / "own_task.py", "Discrete(2)", "Discrete(5)")

    second = load_sweep(path, defaults=first.defaults)
    assert (width(second), second.tasks[0].info.action_space.n) == (4, 5)


def test_each_folder_gets_its_own_modules(project, run_ids):
    first, copy, other, lacking = (project(folder) for folder in "abcd")
    edit(other.parent / "own_tools/deeper.py", "3", "4")
    (lacking.parent / "own_bonus.py").unlink()
    task = copy.parent / "own_task.py"
    task.write_bytes(task.read_bytes().replace(b"\n", b"\r\n"))

    assert run_ids(load_sweep(first)) == run_ids(load_sweep(copy))
    assert width(load_sweep(other)) == 4
    with pytest.raises(InputError, match="No module named 'own_bonus'"):
        load_sweep(lacking)


def test_code_elsewhere_on_the_path_is_hashed_too(project, run_ids, monkeypatch, tmp_path):
    library = project().parent
    path = (library / "sweep.yaml").rename(project("b"))
    for name in FILES.keys() - {"sweep.yaml"}:
        (path.parent / name).unlink()
    monkeypatch.syspath_prepend(library)
    before = run_ids(load_sweep(path))

    edit(library / "own_tools/deeper.py", "3", "4")

    after = run_ids(load_sweep(path))
    assert {name for name in before if before[name] != after[name]} == {"own", "summed"}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("sweep.yaml", "length: 7", "length: 11", "line 6: .*cannot take .*room for 10 states"),
        ("sweep.yaml", "length", "lenght", "line 2: .*lenght"),
        ("sweep.yaml", "py:Flat", "py:Flatt", "line 6: .*did you mean 'Flat'"),
        ("sweep.yaml", "own_bonus.py", "__main__", "line 6: .*a file of its own"),
        ("own_bonus.py", "import numpy", "import absent_package", "line 6: .*absent_package"),
        ("own_bonus.py", "class Flat", "class class", "line 6: .*SyntaxError"),
        ("own_bonus.py", "observation_space.n", "observation_space.high", "line 6: .*'high'"),
        ("own_bonus.py", "int = WIDTH", "int = object()", "line 6: .*plain JSON value"),
        ("own_functions.py", "visits ** -3", "1 / 0", "line 8: .*ZeroDivisionError"),
    ],
)
def test_a_fault_in_own_code_is_refused_with_its_cause(project, file, old, new, message):
    path = project()
    edit(path.parent / file, old, new)

    with pytest.raises(InputError, match=message):
        load_sweep(path)


def test_an_id_that_only_this_process_knows_is_refused(monkeypatch):
    car = gymnasium.envs.registration.EnvSpec("Mine-v0", lambda: gymnasium.make("CartPole-v1"))
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", car)
    with pytest.raises(InputError, match="my_module:Mine-v0"):
        load_sweep({"tasks": "Mine-v0", "steps": 100, "methods": {"baseline": "none"}})


def test_a_module_that_sweeps_as_it_is_imported_is_refused(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text("tasks: eager:Room\nsteps: 100\nmethods: {baseline: none}")
    (tmp_path / "eager.py").write_text("import sweeps\nsweeps.run('sweep.yaml', 'out')")
    with pytest.raises(InputError, match="__main__"):
        load_sweep(file)
