"""Does a search with pruning find as good a setting as the full grid, in fewer steps?

Each repeat searches on its own seeds. Both winners are judged on the same confirmation seeds.
"""

import argparse
import tempfile

import pandas as pd

import sweeps
from exploration_modules.rllib.quiet import start_quiet_ray

SEEDS = 4
CONFIRMATIONS = 32
METHOD = {
    "bonus": "simhash",
    "function": ["mbie-eb", "beb", "ucb"],
    "scale": [0.0001, 0.001, 0.01, 0.1, 1, 10],
}


def search(repeat: int, prune: bool) -> dict[str, object]:
    sweep = {
        "tasks": ["SparseMountainCar-v0"],
        "steps": "200k",
        "seeds": [1000 + repeat * SEEDS + index for index in range(SEEDS)],
        "methods": {"simhash": METHOD},
        "search": {"prune": prune},
        "confirm": CONFIRMATIONS,
    }
    with tempfile.TemporaryDirectory() as out:
        runs = sweeps.run(sweep, out, quiet=True).runs
    confirmed = runs[runs.phase == "confirm"]
    return {
        "repeat": repeat,
        "search": "pruned" if prune else "full",
        "steps": runs[runs.phase == "search"].steps.sum(),
        "winner": f"{confirmed.function.iloc[0]} {confirmed.scale.iloc[0]:g}",
        "confirmed": confirmed.final_return.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats = range(parser.parse_args().repeats)
    start_quiet_ray(log_to_driver=False)
    rows = [search(repeat, prune) for repeat in repeats for prune in (False, True)]
    table = pd.DataFrame(rows).pivot(index="repeat", columns="search")
    table["share of steps", ""] = table["steps", "pruned"] / table["steps", "full"]
    print(table.drop(columns="steps", level=0).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
