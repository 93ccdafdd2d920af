"""Whole commands: start-up, the share of core time spent training, memory, and the stock tools."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

EXPLORE = [sys.executable, "-m", "sweeps"]
QUICKSTART = str(Path(__file__).parent.parent / "examples" / "quickstart.yaml")
TINY_RUNS, TINY_STEPS = 24, 20_000


def seconds(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} s ({min(values):.2f} to {max(values):.2f})"


def start_up(scratch: Path) -> None:
    for arguments in (["--help"], ["check", QUICKSTART]):
        print(f"explore {arguments[0]}: {spread([seconds(EXPLORE + arguments) for _ in range(5)])}")


def tiny(scratch: Path) -> None:
    """24 runs of 20k steps, command to result, beside Tune, RLlib and Ray's MLflow callback."""
    sweep: dict[str, Any] = {
        "tasks": ["MountainCar-v0"],
        "steps": TINY_STEPS,
        "seeds": TINY_RUNS,
        "methods": {"baseline": {"bonus": "none"}},
        "confirm": 0,
    }
    file = scratch / "tiny.json"
    file.write_text(json.dumps(sweep))

    def ours(name: str) -> float:
        return seconds([*EXPLORE, "run", str(file), "--out", str(scratch / name)])

    before = [ours("tiny-1"), ours("tiny-2")]
    arguments = [str(scratch / "stock"), str(TINY_RUNS), str(TINY_STEPS)]
    stock = seconds([sys.executable, "-m", "benchmarks.peers.stock_sweep", *arguments])
    times = [*before, ours("tiny-3")]
    ratio = stock / statistics.median(times)
    print(f"{TINY_RUNS} short runs: ours {spread(times)}, stock {stock:.0f} s: {ratio:.1f}x")


def quickstart(times: int, out: Path) -> list[str]:
    larger = ["--set", f"seeds={4 * times}", "--set", f"confirm.seeds={16 * times}"]
    return [*EXPLORE, "run", QUICKSTART, "--out", str(out), *larger]


def busy(scratch: Path) -> None:
    """The quickstart with three times its seeds, about five minutes on two cores."""
    elapsed = seconds(quickstart(3, scratch / "busy"))
    runs = pd.read_csv(scratch / "busy" / "runs.csv")
    share = runs.train_seconds.sum() / (elapsed * len(os.sched_getaffinity(0)))
    print(f"{len(runs)} runs in {elapsed:.0f} s; cores training {share:.1%} of the time")


def memory(scratch: Path) -> None:
    """The quickstart with ten times its seeds."""
    driver = psutil.Popen(quickstart(10, scratch / "long"), **_SILENT)
    samples = []
    while driver.poll() is None:
        with suppress(psutil.Error):
            workers = [p for p in driver.children(recursive=True) if "PackTrainer" in p.name()]
            if workers:
                largest = max(worker.memory_info().rss for worker in workers)
                samples.append((driver.memory_info().rss, largest))
        time.sleep(2)
    print(f"{len(pd.read_csv(scratch / 'long' / 'runs.csv'))} runs")
    fifths = defaultdict(list)
    for index, sample in enumerate(samples):
        fifths[5 * index // len(samples)].append(sample)
    for column, name in enumerate(("driver", "largest worker")):
        peaks = (max(sample[column] for sample in fifth) / 2**20 for fifth in fifths.values())
        print(f"{name}, peak MB in each fifth: {', '.join(f'{peak:.0f}' for peak in peaks)}")


_SILENT: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
PARTS = {"start-up": start_up, "tiny": tiny, "busy": busy, "memory": memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    with tempfile.TemporaryDirectory() as scratch:
        for name in parser.parse_args().only:
            PARTS[name](Path(scratch))


if __name__ == "__main__":
    main()
