"""Steps per second of a pack on one core, with and without a GPU. Needs CUDA.

OMP_NUM_THREADS=1 python -m benchmarks.gpu
"""

import statistics
import time
from typing import Any

import torch

from exploration_modules.rllib.ppo.pack import PPOPack
from exploration_modules.tasks import TaskSpec
from exploration_modules.training import RunSetup

TURNS = 3
CAR, GRID, ATARI = "MountainCar-v0", "MiniGrid-DoorKey-8x8-v0", "MontezumaRevenge-v5"
SHORT = {"num_envs": 8, "rollout": 64}
CASES: list[tuple[str, str, dict[str, Any]]] = [
    *((CAR, "none", {"hidden": [width, width]}) for width in (64, 256, 512, 1024)),
    (CAR, "rnd", {}),
    (GRID, "none", {}),
    (GRID, "icm", {}),
    *((ATARI, bonus, SHORT) for bonus in ("none", "rnd", "icm")),
]


def rate(pack: PPOPack) -> float:
    recorder = pack.members[0].recorder
    steps, started = recorder.steps, time.perf_counter()
    while time.perf_counter() - started < 0.3:
        pack.step()
    torch.cuda.synchronize()
    return (recorder.steps - steps) / (time.perf_counter() - started)


def compare(task: str, bonus: str, agent: dict[str, Any]) -> str:
    run = RunSetup(TaskSpec(id=task), 0, 10**8, agent=agent, bonus=bonus)
    packs = [PPOPack([run], [None], device) for device in ("cpu", "cuda")]
    for pack in packs:
        pack.step()
    turns = [[rate(pack) for pack in packs] for _ in range(TURNS)]
    cpu, gpu = (statistics.median(rates) for rates in zip(*turns, strict=True))
    ratios = sorted(with_gpu / without for without, with_gpu in turns)
    weights = packs[0].algorithm.policies.architecture.size
    for pack in packs:
        pack.close()
    return (
        f"| {task} | {weights:,} | {bonus} | {cpu:,.0f} | {gpu:,.0f} "
        f"| {statistics.median(ratios):.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f}) |"
    )


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| task | weights | bonus | one core | with the GPU | ratio |\n|---|--:|---|--:|--:|--:|")
    for case in CASES:
        print(compare(*case), flush=True)


if __name__ == "__main__":
    main()
