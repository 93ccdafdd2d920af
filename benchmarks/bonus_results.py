"""Run the sweeps in benchmarks/learning, and print the table of docs/bonus-results.md.

python -m benchmarks.bonus_results [FOLDER]     (default: results/bonuses; it resumes)
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import sweeps

FILES = [Path(__file__).parent / "learning" / name for name in ("vectors.yaml", "pictures.yaml")]


def cell(runs: pd.DataFrame) -> str:
    """Return the seeds solved, and the median step of the first reward."""
    if runs.empty:
        return ""
    first = np.median(runs.first_reward_step.astype(float).fillna(np.inf))
    found = f"{first / 1000:.0f}k" if np.isfinite(first) else "never"
    return f"{(runs.final_return > 0.5).sum()}/{len(runs)}, {found}"


def print_table(runs: pd.DataFrame) -> None:
    if (runs.status != "finished").any():
        sys.exit("some runs did not finish")
    tasks = runs.task.unique()
    print(f"| method | {' | '.join(tasks)} |\n{'|---' * (len(tasks) + 1)}|")
    for method, own in runs.groupby("method", sort=False):
        print(f"| {method} | {' | '.join(cell(own[own.task == task]) for task in tasks)} |")


if __name__ == "__main__":
    out = Path(sys.argv[1] if sys.argv[1:] else "results/bonuses")
    print_table(pd.concat([sweeps.run(file, out=out / file.stem).runs for file in FILES]))
