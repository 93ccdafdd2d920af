"""What each bonus costs: time a step, its share of a training run, and memory over a long run.

python -m benchmarks.bonuses [time] [share] [memory]     (default: all three)
"""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import sys
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium import spaces

from exploration_modules.agents import settings_class
from exploration_modules.bonuses import BONUSES, Transitions, make_bonus
from exploration_modules.bonuses.samples import SPACES, draw, random_batch, tour
from exploration_modules.settings import import_object
from exploration_modules.tasks import TaskSpec, describe
from exploration_modules.training import RunSetup

ROLLOUT = (128, 16)
INPUTS = {
    "vector": (SPACES["vector"], ROLLOUT),
    "grid": (SPACES["grid"], ROLLOUT),
    "image": ((spaces.Box(0, 255, (4, 84, 84), np.uint8), spaces.Discrete(18)), (16, 16)),
}
VARIANTS: list[tuple[str, dict[str, Any]]] = [
    ("count", {"gate": "first-visit"}),
    ("simhash", {"features": "autoencoder"}),
    ("pseudo-count", {"density": "histogram"}),
    ("pseudo-count", {"density": "cts"}),
    ("pseudo-count", {"density": "neural"}),
]


def label(name: str, settings: dict[str, Any]) -> str:
    return ", ".join([name, *(f"{key}: {value}" for key, value in settings.items())])


def cpu_seconds(work: Callable[..., Any], *arguments: Any) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def microseconds_a_step(
    name: str, settings: dict[str, Any], batches: list[Transitions], kind: str
) -> str:
    try:
        bonus = make_bonus(name, *INPUTS[kind][0], **settings)
    except ValueError:
        return "refused"
    bonus.observe(batches[0])
    times: list[float] = []
    for batch in cycle(batches):
        times.append(cpu_seconds(bonus.observe, batch))
        if len(times) >= 3 and sum(times) > 0.3:
            break
    return f"{float(f'{np.median(times) / batch.dones.size * 1e6:.2g}'):g}"


def time_each() -> None:
    rng = np.random.default_rng(0)
    batches = {
        kind: [random_batch(*pair, rng, shape, shape[0] * 4, episode_length=200) for _ in range(4)]
        for kind, (pair, shape) in INPUTS.items()
    }
    print("CPU microseconds a step to pay and learn (median over batches)\n")
    print("| bonus | vector | grid | image |\n|---|---|---|---|")
    for name, settings in [(name, {}) for name in BONUSES if name != "none"] + VARIANTS:
        cells = [microseconds_a_step(name, settings, batches[kind], kind) for kind in INPUTS]
        print(f"| {label(name, settings)} | {' | '.join(cells)} |", flush=True)


def share_of_a_run() -> None:
    """Step a pack with each bonus and one without by turns, so that both meet the same noise."""
    names = ["none", "count", "simhash", "pseudo-count", "rnd"]
    print("\nTime added to a run of the fast PPO, 8 seeds (median and quartiles over rollouts)\n")
    print(f"| task | us a step without | {' | '.join(names[1:])} |\n{'|---' * (len(names) + 1)}|")
    pack_class = import_object(settings_class("ppo").pack)
    for task_id, rollouts in ("SparseMountainCar-v0", 60), ("MiniGrid-KeyCorridorS3R3-v0", 30):
        spec = TaskSpec(id=task_id)
        task, packs = describe(spec), []
        agent = task.agent_defaults.get("ppo", {})
        for name in names:
            settings = task.bonus_defaults.get(name, {})
            runs = [RunSetup(spec, seed, 10**7, "ppo", agent, name, settings) for seed in range(8)]
            packs.append(pack_class(runs, [None] * len(runs), "cpu"))
            packs[-1].step()
        times = np.array([[cpu_seconds(pack.step) for pack in packs] for _ in range(rollouts)])
        steps = sum(member.recorder.steps for member in packs[0].members) / (rollouts + 1)
        added = np.percentile(times[:, 1:] / times[:, :1] - 1, [50, 25, 75], axis=0).T
        cells = " | ".join("{:.0%} ({:.0%} to {:.0%})".format(*figures) for figures in added)
        print(f"| {task_id} | {np.median(times[:, 0]) / steps * 1e6:.1f} | {cells} |", flush=True)
        for pack in packs:
            pack.close()


def memory(total_steps: int = 10_000_000) -> None:
    """Trace the arrays that a bonus holds, but for torch's tensors, whose sizes are fixed."""
    observations, actions = SPACES["vector"]
    shape = (512, 16)
    print("\nMegabytes held, on a 2-dimensional state that never repeats exactly\n")
    print("| bonus | at 1M steps | at 10M steps | cells |\n|---|---|---|---|")
    cases: list[tuple[str, dict[str, Any]]] = [
        *((name, {}) for name in ("count", "simhash", "pseudo-count", "rnd", "e3b", "re3", "ngu")),
        ("count", {"bins": 10_000, "memory": "episodic"}),
        ("count", {"bins": 10_000}),
    ]
    for name, settings in cases:
        rng = np.random.default_rng(0)
        route = np.arange((shape[0] + 1) * shape[1]).reshape(-1, shape[1])
        moves = draw(actions, (route.size,), rng)
        if "epochs" in make_bonus(name, observations, actions).Settings.model_fields:
            settings = {"epochs": 0.01}  # how much is trained on does not change what is held
        tracemalloc.start()
        bonus, held = make_bonus(name, observations, actions, **settings), []
        for mark in total_steps // 10, total_steps:
            while bonus.steps_seen < mark:
                batch = tour(draw(observations, (route.size,), rng), moves, route)
                bonus.observe(replace(batch, dones=rng.random(shape) < 1 / 200))
            del batch
            held.append(f"{tracemalloc.get_traced_memory()[0] / 1e6:.1f}")
        tracemalloc.stop()
        cells = bonus.diagnostics().get("cells")
        shown = label(name, {} if "epochs" in settings else settings)
        print(f"| {shown} | {' | '.join(held)} | {f'{cells:,.0f}' if cells else ''} |", flush=True)


if __name__ == "__main__":
    PARTS = {"time": time_each, "share": share_of_a_run, "memory": memory}
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
