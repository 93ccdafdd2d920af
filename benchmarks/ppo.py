"""Steps per CPU second of our PPO beside stock RLlib, Stable-Baselines3 and rejax.

python -m benchmarks.ppo

Each contender is a process of its own, held to one core, with the settings in peers/contender.py.
They take turns, so that a change in the machine's load falls on all alike. Ours counts only real
steps; the step that resets an environment is not one.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import venv
from contextlib import ExitStack
from operator import truediv
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.peers.contender import REPLY

ROOT = Path(__file__).parent.parent
REPEATS, SECONDS = 25, 0.25
STOCK, REJAX = "stock RLlib", "rejax, 8 seeds"


class Contender(NamedTuple):
    name: str
    script: str
    arguments: tuple[str, ...] = ()
    apart: bool = False
    """Whether it runs in the peers' environment."""


def ours(name: str, runs: int, bonus: str = "none", **settings: object) -> Contender:
    return Contender(f"ours, {name}", "ours_ppo", (str(runs), bonus, json.dumps(settings)))


STOCK_AND_SB3 = [
    Contender("Stable-Baselines3, envpool", "sb3_ppo", apart=True),
    Contender(STOCK, "rllib_ppo"),
]
TASKS = {
    "MountainCar-v0": [
        ours("8 seeds (first use: compiles)", 8),
        Contender(REJAX, "rejax_ppo", ("8",), apart=True),
        ours("32 seeds", 32),
        ours("8 seeds, SimHash", 8, "simhash"),
        ours("1 seed", 1),
        Contender("rejax, 1 seed", "rejax_ppo", ("1",), apart=True),
        ours("1 seed, compile: false", 1, compile=False),
        *STOCK_AND_SB3,
    ],
    "MiniGrid-DoorKey-8x8-v0": [
        ours("8 seeds", 8),
        ours("1 seed", 1),
        ours("8 seeds, network: conv", 8, network="conv"),
        *STOCK_AND_SB3,
    ],
}


def peers_python() -> Path:
    """Return the Python of the peers' environment, installing them if need be."""
    folder, wanted = ROOT / ".venv-peers", ROOT / "benchmarks" / "peers.txt"
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-qq", "-r", wanted], check=True)
    return python


def read_reply(process: subprocess.Popen[str]) -> float:
    for line in process.stdout or ():
        if line.startswith(REPLY):
            return json.loads(line.removeprefix(REPLY))
    raise RuntimeError(f"{process.args!r} ended without a result")


def compare(task: str, contenders: list[Contender], peers: Path, cache: str) -> None:
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | threads | {"NUMBA_CACHE_DIR": cache, "JAX_PLATFORMS": "cpu"}
    processes, cold, rates = {}, {}, {contender.name: [] for contender in contenders}
    with ExitStack() as stack:
        for name, script, arguments, apart in contenders:
            command = [peers if apart else sys.executable, "-m", f"benchmarks.peers.{script}"]
            process = subprocess.Popen(
                [*command, task, *arguments],
                cwd=ROOT,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            processes[name] = stack.enter_context(process)
            cold[name] = read_reply(process)
        for _ in range(REPEATS):
            for name, process in processes.items():
                print(SECONDS, file=process.stdin, flush=True)
                rates[name].append(read_reply(process) / 1000)

    bases = [name for name in (REJAX, STOCK) if name in rates]
    header = ["k steps per CPU s", "range", *(f"x {name}" for name in bases), "cold start, CPU s"]
    print(f"\n| {task} | {' | '.join(header)} |\n|---|{'--:|' * len(header)}")
    for name, measured in rates.items():
        # Turn by turn: the medians of two contenders may come from a fast and a slow spell.
        ratios = (statistics.median(map(truediv, measured, rates[b], strict=True)) for b in bases)
        cells = [
            f"{statistics.median(measured):.1f}",
            f"{min(measured):.1f} to {max(measured):.1f}",
            *(f"{ratio:.3g}" for ratio in ratios),
            f"{cold[name]:.1f}",
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    peers = peers_python()
    if hasattr(process := psutil.Process(), "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[-1:])
    with tempfile.TemporaryDirectory() as cache:
        for task, contenders in TASKS.items():
            compare(task, contenders, peers, cache)


if __name__ == "__main__":
    main()
