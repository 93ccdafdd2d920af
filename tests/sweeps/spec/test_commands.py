"""`explore check` and `explore list`."""

import json
import subprocess
import sys

from typer.testing import CliRunner

from exploration_modules.bonuses import BONUSES
from sweeps.cli import build_app
from sweeps.studies import study_names

SWEEP = """
    tasks: SparseMountainCar-v0
    steps: 1k
    seeds: 2
    methods:
      "[bold]plain\\e[2J": none
      hashed: {bonus: simhash, scale: [0.1, 1, 10]}
      distilled: rnd
    confirm: {seeds: 3, tasks: {id: MiniGrid-DoorKey-5x5-v0, steps: 10k}}
"""
HEAVY = ("torch", "ray", "pandas", "mlflow", "optuna", "envpool")
PROGRAM = f"""
import atexit, sys
atexit.register(lambda: print([name for name in {HEAVY} if name in sys.modules], file=sys.stderr))
from sweeps.cli import main
main()
"""


def explore(*arguments):
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_check_prints_the_size_and_loads_nothing_heavy(write):
    done = explore("check", write(SWEEP))

    assert (done.returncode, done.stderr) == (0, "[]\n")
    # 3 trials x 2 seeds of 1k, then 3 methods x 3 seeds on each of 1k and 10k.
    assert "24 runs, 105,000 environment steps" in done.stdout
    assert r"[bold]plain\x1b[2J" in done.stdout


def test_a_mistake_exits_with_2_and_no_traceback(write):
    path = write(SWEEP.replace("scale", "scael"))

    done = explore("check", path)

    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.splitlines()[:-1] == [
        f"error: {path}, line 7: methods.hashed.scael: "
        "'simhash' has no setting 'scael'; did you mean 'scale'?"
    ]


def test_json_is_all_that_goes_to_standard_output(write):
    write("print('hello')\ndef half(visits): return visits / 2", "chatty.py")
    overrides = ["--set", "methods.hashed.function=chatty:half", "--set", "confirm=0"]

    done = CliRunner().invoke(build_app(), ["check", str(write(SWEEP)), "--json", *overrides])

    sweep = json.loads(done.stdout)
    assert sweep["runs"] == (1 + 3 + 1) * 2
    assert sweep["methods"][1]["settings"]["SparseMountainCar-v0"]["function"] == "chatty:half"


def test_list_names_what_exists():
    listed = CliRunner().invoke(build_app(), ["list"]).stdout.split()
    settings = CliRunner().invoke(build_app(), ["list", "SimHash"]).stdout

    assert {*BONUSES, *study_names(), "beb", "ppo", "DeepSea-v0", "sparse"} <= set(listed)
    assert "\nbits " in settings
