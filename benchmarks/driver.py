"""What a run costs the driver, and how many workers one driver keeps busy.

`flat` sends 10,000 trivial runs, each in a pack of its own, through the real scheduler, workers,
store and tracker. `crowd` keeps the real driver but has 1,000 workers played by one process, in
which a run sleeps for a minute and is then trained and stored for real.
"""

import argparse
import asyncio
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import psutil
import ray
from ray.air.execution.resources.request import AcquiredResources

import sweeps
from sweeps.runner.messages import Briefing, Orders, Report
from sweeps.runner.worker import Worker
from sweeps.terminal import LiveProgress

SEEDS = 5
RUN_SECONDS = 60


class Sample(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the whole driver process, with the tracker's thread and Ray's."""
    megabytes: float


def sweep_of(runs: int, cpus: float) -> dict[str, Any]:
    values = [index / runs for index in range(runs // SEEDS)]
    agent = {"algorithm": "epsilon-greedy", "epsilon": values}
    return {
        "tasks": ["GaussianBandit-v0"],
        "steps": 50,  # so that curves have their full length
        "seeds": SEEDS,
        "methods": {"trivial": {"bonus": "none", "agent": agent}},
        "confirm": {"seeds": 0},
        "resources": {"pack": 1, "cpus": cpus},
    }


def measure(runs: int, workers: int) -> list[Sample]:
    """Run the sweep on one core's worth of workers, and sample the driver as each run ends."""
    samples: list[Sample] = []
    driver = psutil.Process()

    def note(progress: LiveProgress, run: Any) -> None:
        megabytes = driver.memory_info().rss / 1e6 if len(samples) % 100 == 99 else 0.0
        samples.append(Sample(time.monotonic(), time.process_time(), megabytes))

    with tempfile.TemporaryDirectory() as out, patch.object(LiveProgress, "run_ended", note):
        result = sweeps.run(sweep_of(runs, 1 / workers), out, cpus=1, quiet=True)
        tracked = result.runs["mlflow_run_id"].nunique()
        if result.has_failures or tracked != runs:
            raise RuntimeError(f"{tracked} of {runs} runs are in MLflow")
        stored = sum(file.stat().st_size for file in Path(out).rglob("*")) / runs / 1e3
        print(f"{runs:,} runs, {stored:.0f} kB each with MLflow's share")
    return samples


def milliseconds_per_run(samples: list[Sample], first: int, last: int) -> float:
    return (samples[last].cpu_seconds - samples[first].cpu_seconds) / (last - first) * 1e3


def flat(runs: int) -> None:
    samples = measure(runs, workers=2)
    tenth = runs // 10
    for middle in (tenth, runs // 2, runs - tenth // 2 - 1):
        cost = milliseconds_per_run(samples, middle - tenth // 2, middle + tenth // 2)
        memory = max(sample.megabytes for sample in samples[: middle + tenth // 2 + 1])
        print(f"  around run {middle:>6,}: {cost:.2f} ms of the driver a run, {memory:.0f} MB")


class Crowd:
    """Answers for every worker."""

    def __init__(self) -> None:
        # Queues, since an async actor, unlike a real worker, may take calls out of order.
        self._orders: dict[int, asyncio.Queue[Orders]] = defaultdict(asyncio.Queue)
        self._held: dict[int, tuple[Orders, float]] = {}
        self._worker: Worker

    async def call(self, seat: int, method: str, *arguments: Any) -> Any:
        if method == "brief":
            briefing: Briefing = arguments[0]
            self._worker = Worker(briefing)
        elif method == "receive":
            self._orders[seat].put_nowait(arguments[0])
        elif method == "train":
            orders = await self._orders[seat].get()
            times = {"training_iteration": 1, "time_this_iter_s": 1.0, "time_total_s": 1.0}
            report = await self._work(seat, orders)
            return {"report": report, "done": orders.leave, "node": "crowd", **times}
        return {}

    async def _work(self, seat: int, orders: Orders) -> Report:
        if orders.jobs:
            self._held[seat] = orders, time.monotonic() + RUN_SECONDS
        pack, due = self._held.get(seat, (None, float("inf")))
        await asyncio.sleep(0 if orders.leave else min(orders.seconds, due - time.monotonic()))
        if pack is None:
            return Report()
        if (left := due - time.monotonic()) > 0:
            return Report(progress=1 - left / RUN_SECONDS)
        del self._held[seat]
        return self._worker.work(Orders(pack.jobs, seconds=3600))


@contextmanager
def played_by_one_process() -> Iterator[None]:
    """Have Tune reserve each worker's resources as ever, but start no process for it."""
    seats, crowd = count(), []

    class Handle:
        def __init__(self, **kwargs: Any) -> None:
            self._seat = next(seats)

        def __getattr__(self, method: str) -> Any:
            if method.startswith("_") and not method.startswith("__ray"):
                raise AttributeError(method)
            if not crowd:
                crowd.append(ray.remote(num_cpus=0, max_concurrency=10**5)(Crowd).remote())
            call = crowd[0].call.remote
            return SimpleNamespace(remote=lambda *values, **_: call(self._seat, method, *values))

    classes = [SimpleNamespace(remote=Handle)]
    with (
        patch.object(AcquiredResources, "annotate_remote_entities", return_value=classes),
        patch.object(ray, "kill"),
    ):
        yield


def crowd(workers: int) -> None:
    with played_by_one_process():
        samples = measure(4 * workers, workers)
    first, last = workers, 3 * workers  # all have started, and none has run out of work
    seconds = samples[last].seconds - samples[first].seconds
    busy = (last - first) * RUN_SECONDS / seconds / workers
    cost = milliseconds_per_run(samples, first, last)
    print(f"  {workers:,} workers with one-minute runs: {busy:.0%} busy")
    print(f"  {cost:.1f} ms of the driver a run, reports included")
    print(f"  the driver used {cost / 1e3 * (last - first) / seconds:.0%} of a core")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["flat", "crowd"], default="flat")
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--workers", type=int, default=1_000)
    arguments = parser.parse_args()
    os.environ.setdefault("RAY_worker_niceness", "0")
    if arguments.part == "flat":
        flat(arguments.runs)
    else:
        crowd(arguments.workers)


if __name__ == "__main__":
    main()
