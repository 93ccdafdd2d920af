"""The figures that a study's table can hold, each computed from one seed's runs."""

from collections.abc import Callable, Sequence

import numpy as np

from sweeps.records import RunRecord

BSUITE_GOOD_SHARE = 0.1
"""bsuite calls a size solved once fewer than 90% of all episodes so far have been bad."""
_BSUITE_LOGGED = np.outer([1, 10, 100, 1000, 10_000], [10, 12, 14, 17, 20, 25, *range(30, 100, 10)])
_DEEP_SEA_BEST = 0.99


def _regret_growth(run: RunRecord) -> float | None:
    """Return the regret added in the second half of a run, as a share of that in the first."""
    if "regret" not in run.curves:
        return None
    steps, regret = (np.array(run.curves[name], float) for name in ("step", "regret"))
    half = float(np.interp(run.steps / 2, steps, regret))
    return regret[-1] / half - 1 if half else 0.0


def _last_reward_per_step(run: RunRecord) -> float:
    """Return the mean reward over the last tenth of a run."""
    steps, rewards = (np.array(run.curves[name], float) for name in ("step", "reward"))
    return float(rewards[steps > run.steps * 9 // 10].mean())


def deep_sea_solved(run: RunRecord) -> bool:
    """Return whether a run meets bsuite's rule before dithering would, at 2^size + 100 episodes.

    A good episode returns 0.99 and a bad one at most 0, so the mean return over 0.99 bounds the
    share of good episodes from below, to within 0.01. It is known at the curve's points.
    """
    size = _size(run)
    steps, rewards = (np.array(run.curves[name], float) for name in ("step", "reward"))
    episodes = steps / size
    good_share = np.cumsum(rewards * np.diff(steps, prepend=0)) / episodes / _DEEP_SEA_BEST
    counts = np.isin(episodes * 10, _BSUITE_LOGGED) & (episodes < 2.0**size + 100)
    return bool((good_share[counts] > BSUITE_GOOD_SHARE).any())


def _size(run: RunRecord) -> int:
    return run.task["kwargs"].get("size", 10)


PER_TASK: dict[str, Callable[[RunRecord], float | None]] = {
    "final_return": lambda run: run.final_return,
    "eval_return": lambda run: run.eval_return,
    "area_under_curve": lambda run: run.area_under_curve,
    "coverage": lambda run: run.coverage,
    "first_reward_step": lambda run: run.first_reward_step or run.budget,
    "reward_per_step": lambda run: (run.final_return or 0) / run.steps,
    "last_reward_per_step": _last_reward_per_step,
    "regret": lambda run: run.regret,
    "regret_growth": _regret_growth,
}
ACROSS_TASKS: dict[str, Callable[[Sequence[RunRecord]], float]] = {
    "largest_size_solved": lambda runs: max(map(_size, filter(deep_sea_solved, runs)), default=0),
    "bsuite_score": lambda runs: sum(map(deep_sea_solved, runs)) / len(runs),
}
MEASURES = (*PER_TASK, *ACROSS_TASKS)
